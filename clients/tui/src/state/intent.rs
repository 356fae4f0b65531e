//! What a key with consequences would do, and doing it once Enter confirms.

use driga_connect::{Tone, inbox_words};
use driga_proto::text::count;
use driga_proto::v1::*;

use super::guard::Verdict;
use super::{App, Dialog, Entry, Keys, Pane, Purpose, Subject, prompts};
use crate::keys::Action;
use crate::link::Request;

/// A key that waits for Enter.
#[derive(Debug, PartialEq)]
pub struct Armed {
    pub action: Action,
    /// The place of the chosen mode in `Prompt.plan_modes`.
    plan_mode: usize,
    pub intent: Intent,
}

#[derive(Debug, PartialEq)]
pub struct Intent {
    deed: Deed,
    /// What the user was shown of the effect, which can change while a prompt waits.
    preview: Option<Preview>,
    /// Names the deed beside a key, as in "enter allow".
    pub label: String,
    /// Completes "Enter …", and names what is acted on.
    pub sentence: String,
    /// For approving a plan: the mode that Claude goes on in.
    pub plan_mode: Option<PlanMode>,
}

#[derive(Debug, PartialEq)]
enum Deed {
    Ask(Request),
    AskForReason(Box<Prompt>),
}

impl Intent {
    pub(super) fn new(request: Request, label: impl Into<String>, sentence: String) -> Self {
        Self { deed: Deed::Ask(request), preview: None, label: label.into(), sentence, plan_mode: None }
    }

    /// The id of the prompt or card that it decides, and how to open that in full.
    fn decides(&self) -> Option<(&str, Subject)> {
        match &self.deed {
            Deed::Ask(Request::Decide(it)) => Some((&it.id, Subject::Prompt(it.id.clone()))),
            Deed::Ask(Request::DecideCard(it)) => Some((&it.card_id, Subject::Card(it.card_id.clone()))),
            _ => None,
        }
    }
}

impl App {
    /// Takes a key with consequences. `stands_alone` is false when the key may be part of a word.
    pub(super) fn arm(&mut self, action: Action, stands_alone: bool) {
        let intent = match self.intent(action, 0) {
            Ok(intent) if stands_alone => intent,
            Ok(_) => return self.keys = Keys::Typing,
            Err(why) => {
                self.keys = if stands_alone { Keys::Unarmed(action) } else { Keys::AfterShortcut };
                return self.say(Tone::Caution, why);
            }
        };
        self.keys = Keys::Unarmed(action);
        if self.was_seen(action, &intent) {
            self.keys = Keys::Armed(Armed { action, plan_mode: 0, intent }.into());
        }
    }

    pub(super) fn change_plan_mode(&mut self, armed: &Armed, steps: isize) {
        let (action, plan_mode) = (armed.action, armed.plan_mode.wrapping_add_signed(steps));
        let chosen = [plan_mode, armed.plan_mode].into_iter().find_map(|it| Some((it, self.intent(action, it).ok()?)));
        if let Some((plan_mode, intent)) = chosen {
            self.keys = Keys::Armed(Armed { action, plan_mode, intent }.into());
        }
    }

    /// Drops the arming once its key would do anything else, because the selection or what it stood for has changed.
    pub(super) fn check_armed(&mut self) {
        if let Some(armed) = self.keys.armed()
            && !self
                .intent(armed.action, armed.plan_mode)
                .is_ok_and(|it| it.deed == armed.intent.deed && it.preview == armed.intent.preview)
        {
            self.keys = Keys::Unarmed(armed.action);
            self.say(Tone::Caution, "Cancelled: what you selected has changed.");
        }
    }

    pub(super) fn carry_out(&mut self, Armed { action, intent, .. }: Armed) {
        if !self.was_seen(action, &intent) {
            return;
        }
        match intent.deed {
            Deed::AskForReason(prompt) => self.dialog = Some(Dialog::Entry(Entry::new(Purpose::Reason(prompt), ""))),
            Deed::Ask(request @ Request::Jump(_)) => self.ask(request),
            Deed::Ask(request) => {
                self.dialog = None;
                self.guard.reset();
                self.ask(request);
            }
        }
    }

    /// Whether the user has had the chance to read what is decided. Input that is partly hidden is opened.
    fn was_seen(&mut self, action: Action, intent: &Intent) -> bool {
        let Some((id, subject)) = intent.decides() else { return true };
        match self.guard.press(id, self.clock.now) {
            Verdict::Approve => return true,
            Verdict::Unread if action == Action::Deny => return true,
            Verdict::TooSoon => self.say(Tone::Caution, "It has only just appeared. Press the key again."),
            Verdict::Unread if self.dialog.is_some() && !matches!(self.subject(), Some(Subject::Session(_))) => {
                self.say(Tone::Caution, "Not allowed: the window is too small to show it.")
            }
            Verdict::Unread => {
                (self.dialog, self.keys) = (Some(Dialog::reader(subject)), Keys::Ready);
                self.say(Tone::Plain, "Not allowed yet: part of it was hidden. Read it here, then press y again.");
            }
        }
        false
    }

    /// The error tells the user why the key does nothing here.
    fn intent(&self, action: Action, plan_mode: usize) -> Result<Intent, String> {
        let is_in_chat = self.chat.has_keys && self.dialog.is_none();
        match (action, self.subject()) {
            (Action::Jump, _) => self.jump_intent(),
            (Action::Snooze, _) => self.snooze_intent(),
            (Action::Mute, _) => self.mute_intent(),
            (Action::OpenTool, _) => {
                let request = self.diff.as_ref().ok_or("Open a diff first.")?.open_request();
                let what = if request.path.is_empty() { "the checkout" } else { &request.path };
                let sentence = format!("opens {what} in your Git tool or editor");
                Ok(Intent::new(Request::OpenDiff(request), "open", sentence))
            }
            (Action::StopConversation, _) => {
                let id = self.chat.id().ok_or("There is no conversation to stop.")?;
                Ok(Intent::new(Request::StopConversation(id), "stop", "stops Chat".into()))
            }
            (Action::Allow | Action::Deny, subject) if is_in_chat || matches!(subject, Some(Subject::Card(_))) => {
                self.card_intent(action == Action::Allow)
            }
            (Action::Allow | Action::Deny | Action::DenyWithReason, _) if self.selected_prompt().is_some() => {
                prompt_intent(self.selected_prompt().ok_or(GONE)?, action, plan_mode)
            }
            _ if self.dialog.is_none() && self.pane != Pane::Shelf => Err(self.shelf_is_elsewhere()),
            (Action::AcknowledgeAll, _) => self.acknowledge_all_intent(),
            (Action::Acknowledge, Some(Subject::Prompt(_))) => Err("A prompt needs an answer.".into()),
            (_, Some(Subject::Prompt(_))) => Err(GONE.into()),
            (Action::Acknowledge, Some(Subject::Item(id))) => acknowledge_intent(self.item(&id).ok_or(GONE)?),
            (_, Some(Subject::Item(id))) => Err(prompts::advice(self.item(&id).ok_or(GONE)?)),
            _ if self.selected_conversation().is_some() => Err("Answer it in Chat. Press c to go there.".into()),
            _ => Err("Nothing here needs an answer.".into()),
        }
    }

    /// A jump is armed like a decision, since the rest of "Just do it" would go to the agent's own dialog.
    fn jump_intent(&self) -> Result<Intent, String> {
        let session_id = self.session_id();
        let name = session_id
            .as_ref()
            .and_then(|id| self.session(id))
            .map_or("the session".into(), |it| it.display_name.clone());
        let request = match (self.subject(), session_id) {
            (Some(Subject::Prompt(id) | Subject::Item(id)), _) => {
                JumpRequest { item_id: Some(id), ..Default::default() }
            }
            (_, None) => return Err("Select a session first.".into()),
            (_, session_id) => JumpRequest { session_id, ..Default::default() },
        };
        Ok(Intent::new(Request::Jump(request), "jump", format!("jumps to the terminal of {name}")))
    }

    fn card_intent(&self, allow: bool) -> Result<Intent, String> {
        let (id, card) =
            self.chat.id().zip(self.chat.pending_card()).ok_or("No action is waiting in this conversation.")?;
        let request = Request::DecideCard(DecideCardRequest { id, card_id: card.id.clone(), allow });
        let (label, verb) = if allow { ("allow", "allows") } else { ("deny", "denies") };
        Ok(Intent {
            preview: card.preview.clone(),
            ..Intent::new(request, label, format!("{verb} {} for Chat", card.tool))
        })
    }

    /// By id, so that nothing is cleared that was not listed: another project's, or one that has only just come.
    fn acknowledge_all_intent(&self) -> Result<Intent, String> {
        let items = self.known.inbox.iter().flat_map(|inbox| &inbox.items);
        let unread = items.filter(|it| it.can_acknowledge && it.section() == Section::Unread);
        let ids: Vec<_> = unread.map(|it| it.id.clone()).collect();
        if ids.is_empty() {
            return Err("There is nothing to acknowledge.".into());
        }
        let sentence = format!("acknowledges {}, and leaves those that wait for an answer", count(ids.len(), "item"));
        let request = Request::Acknowledge(AcknowledgeRequest { ids, ..Default::default() });
        Ok(Intent::new(request, "acknowledge all", sentence))
    }
}

const GONE: &str = "That is no longer waiting.";

fn acknowledge_intent(item: &InboxItem) -> Result<Intent, String> {
    if !item.can_acknowledge {
        return Err(prompts::advice(item));
    }
    let request = Request::Acknowledge(AcknowledgeRequest { ids: vec![item.id.clone()], ..Default::default() });
    let name = Some(item.display_names.clone()).filter(|names| !names.is_empty()).unwrap_or(item.machine.clone());
    Ok(Intent::new(request, "acknowledge", format!("acknowledges {name} ({})", inbox_words::kind(item))))
}

fn prompt_intent(prompt: &Prompt, action: Action, plan_mode: usize) -> Result<Intent, String> {
    if !prompt.answerable {
        return Err(prompts::where_to_answer(&prompt.session));
    }
    let Prompt { display_accept: allow, display_accepts: allows, display_asker: asker, .. } = prompt;
    let Prompt { display_refuse: deny, display_refuses: denies, display_object: object, .. } = prompt;
    let what =
        format!("{object} {}", if matches!(prompt.kind(), Reason::Plan | Reason::Question) { "of" } else { "for" });
    let decide =
        |decision, plan_mode| Request::Decide(DecideRequest { plan_mode, ..prompts::decide(prompt, decision) });
    Ok(match action {
        Action::Deny => Intent::new(decide(Decision::Deny, None), deny, format!("{denies} {what} {asker}")),
        Action::DenyWithReason => Intent {
            deed: Deed::AskForReason(prompt.clone().into()),
            preview: None,
            label: "write a reason".into(),
            sentence: format!("asks for a reason to {deny} {what} {asker}"),
            plan_mode: None,
        },
        _ if prompt.kind() == Reason::Question => return Err("A question needs an answer.".into()),
        _ if !prompts::can_allow(prompt) => {
            return Err("Not allowed: its input cannot be shown whole. Press J to go to its terminal.".into());
        }
        _ if prompt.plan_modes.is_empty() => {
            let intent = Intent::new(decide(Decision::Allow, None), allow, format!("{allows} {what} {asker}"));
            Intent { preview: prompt.preview.clone(), ..intent }
        }
        _ => {
            let mode = prompt.plan_modes.get(plan_mode).ok_or(GONE)?;
            let request = decide(Decision::Allow, Some(mode.id.clone()));
            let intent = Intent::new(request, allow, format!("{allows} {what} {asker}"));
            Intent { plan_mode: Some(mode.clone()), ..intent }
        }
    })
}
