//! Asks before what cannot be undone. The dialog opens on Cancel, and no key that occurs in text leaves that button.

use driga_connect::Tone;
use driga_connect::machine_words::process_count;
use driga_proto::v1::{CleanupAction, Decision, KillPlan, Prompt, SetTrustRequest, Trust};

use super::actions::movement;
use super::guard::Verdict;
use super::{App, Dialog, Keys, ReopenOffer, Scroll, prompts};
use crate::keys::Action;
use crate::link::Request;

pub enum Confirmation {
    /// The plan and, if this is a second try by force, a sentence that names what survived the first.
    Kill(KillPlan, Option<String>),
    Remove(Box<CleanupAction>),
    /// The prompts as they were when the dialog opened, so that one which comes later is not allowed unseen.
    AllowIdentical(Vec<Prompt>),
    Reopen(ReopenOffer),
    FullAuto(String),
    CloseConversation(String),
}

pub struct Confirm {
    pub what: Confirmation,
    /// The selected place in `buttons`.
    pub button: usize,
    pub scroll: Scroll,
}

impl Confirm {
    pub const OFFER: &str = "confirmation";
    pub const CANCEL: usize = 0;
    pub const DELETE_IGNORED: usize = 2;

    pub fn buttons(&self) -> Vec<&'static str> {
        let labels: &[_] = match &self.what {
            Confirmation::Reopen(offer) => {
                return ["Cancel"].into_iter().chain(offer.choices().into_iter().map(|(label, _)| label)).collect();
            }
            Confirmation::Kill(plan, _) if process_count(plan) > 1 => &["Cancel", "Stop them"],
            Confirmation::Kill(..) => &["Cancel", "Stop it"],
            Confirmation::Remove(action) if action.display_ignored.is_empty() => &["Cancel", "Remove"],
            Confirmation::Remove(_) => &["Cancel", "Remove", "Remove and delete for good"],
            Confirmation::AllowIdentical(_) => &["Cancel", "Allow them all"],
            Confirmation::FullAuto(_) => &["Cancel", "Turn it on"],
            Confirmation::CloseConversation(_) => &["Cancel", "Close it"],
        };
        labels.to_vec()
    }

    pub(super) fn act(&mut self, action: Action) {
        let last = self.buttons().len() - 1;
        match action {
            Action::NextPane => self.button = if self.button == last { Self::CANCEL } else { self.button + 1 },
            Action::NextView => self.button = last.min(self.button + 1),
            Action::PreviousPane | Action::PreviousView => self.button = self.button.saturating_sub(1),
            _ => movement(action, &self.scroll).into_iter().for_each(|lines| self.scroll.by(lines)),
        }
    }
}

impl App {
    pub(super) fn confirm(&mut self, what: Confirmation) {
        self.guard.reset();
        self.dialog = Some(Dialog::Confirm(Confirm { what, button: Confirm::CANCEL, scroll: Scroll::default() }));
    }

    pub(super) fn confirm_identical(&mut self) {
        let Some(selected) = self.selected_prompt().filter(|prompt| prompt.identical_group.is_some()) else {
            return self.say(Tone::Plain, "That key allows identical prompts together. Select one of them first.");
        };
        let all = self.known.inbox.iter().flat_map(|inbox| &inbox.prompts);
        let identical = all.filter(|prompt| prompt.identical_group == selected.identical_group).cloned().collect();
        self.confirm(Confirmation::AllowIdentical(identical));
    }

    /// For a plan that arrives from the collector. It must not take the keys from whatever the user has begun since.
    pub(super) fn confirm_unless_busy(&mut self, what: Confirmation) {
        let is_busy = self.has_text_box()
            || matches!(self.keys, Keys::Typing | Keys::Armed(_))
            || !matches!(self.dialog, None | Some(Dialog::Reader(..)));
        match what {
            what if !is_busy => self.confirm(what),
            Confirmation::Reopen(_) => {}
            Confirmation::Kill(_, Some(reason)) => self.say(Tone::Caution, format!("Not stopped. {reason}")),
            _ => self.say(Tone::Plain, "Nothing was stopped or removed, because you pressed other keys meanwhile."),
        }
    }

    pub(super) fn press_button(&mut self) {
        let is_cancel = matches!(&self.dialog, Some(Dialog::Confirm(it)) if it.button == Confirm::CANCEL);
        if is_cancel {
            return self.dialog = None;
        }
        if self.guard.press(Confirm::OFFER, self.clock.now) != Verdict::Approve {
            return self.say(Tone::Caution, "Not confirmed: it has only just appeared, or does not fit the window.");
        }
        let Some(Dialog::Confirm(Confirm { what, button, .. })) = self.dialog.take() else { return };
        self.keys = Keys::Ready;
        if matches!(what, Confirmation::Reopen(_)) {
            self.say(Tone::Plain, "One moment…");
        }
        self.ask(match what {
            Confirmation::Kill(plan, _) => Request::Kill(plan),
            Confirmation::Remove(action) => {
                self.removal(action.candidate.unwrap_or_default().id, false, button == Confirm::DELETE_IGNORED)
            }
            Confirmation::AllowIdentical(all) => {
                Request::DecideSeveral(all.iter().map(|prompt| prompts::decide(prompt, Decision::Allow)).collect())
            }
            Confirmation::Reopen(offer) => offer.choices().swap_remove(button - 1).1,
            Confirmation::FullAuto(id) => {
                Request::SetTrust(SetTrustRequest { id, trust: Trust::FullAuto.into(), confirmed: true })
            }
            Confirmation::CloseConversation(id) => Request::CloseConversation(id),
        });
    }
}
