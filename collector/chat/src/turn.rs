//! One turn: the reply as it streams, and each tool call from its judgment to its result.

use std::time::Duration;

use driga_agents::chat::policy::{Class, Verdict, judge};
use driga_agents::chat::protocol::{Call, Cause, Event, Failure, Tool};
use driga_agents::chat::{Run, tools};
use driga_model::config::chat::Chat as Settings;
use driga_proto::time::{SECOND, now, timestamp};
use driga_proto::v1::{Card, CardStatus, Decider, EntryKind, EntryState, Trust};
use driga_wire::errors::blocking;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::chat::Chat;
use crate::conversation::{Conversation, Message};
use crate::host::{Action, Host, Outcome, ToolGrant};
use crate::{mentions, prompt};

/// A conversation's running program.
pub struct Process {
    pub run: Run,
    pub grant: Box<dyn ToolGrant>,
    /// The program's name, and the settings that it was started with.
    pub name: &'static str,
    pub settings: Settings,
}

/// A call that the program waits to hear about.
struct Request {
    id: String,
    index: usize,
    action: Option<Action>,
}

/// A call that has a card and has yet to return.
struct OpenCall {
    index: usize,
    tool: Tool,
    /// Set for one of Driga's actions.
    outcome: Option<Outcome>,
}

impl OpenCall {
    /// Words for a result that is JSON. Any other result, such as an error, is readable as it is.
    fn describe(&self, failed: bool) -> Option<String> {
        match (&self.outcome, &self.tool) {
            (Some(outcome), _) => outcome.get().cloned(),
            (None, Tool::Driga(name)) if !failed => Some(format!("Read Driga's {} view.", name.replace('_', " "))),
            _ => None,
        }
    }
}

pub struct Turn<'a> {
    chat: &'a Chat,
    host: &'a dyn Host,
    process: &'a mut Process,
    message: &'a Message,
    /// The entry that is streaming.
    reply: Option<usize>,
    /// Calls, by id, that the program has not asked about.
    unasked: FxHashMap<String, Call>,
    /// Calls, by id, that it has asked about.
    cards: FxHashMap<String, OpenCall>,
    requests: Vec<Request>,
}

impl<'a> Turn<'a> {
    pub fn new(chat: &'a Chat, host: &'a dyn Host, process: &'a mut Process, message: &'a Message) -> Self {
        let (unasked, cards, requests) = Default::default();
        Self { chat, host, process, message, reply: None, unasked, cards, requests }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Conversation) -> T) -> T {
        self.chat.change(self.host, change)
    }

    pub async fn follow(mut self) -> Result<(), Failure> {
        loop {
            self.answer_decided();
            // Timers stand still while the machine sleeps, so the wall clock is read again now and then.
            let left = self.chat.read(Conversation::next_expiry).map(|(at, _)| (at - now()).clamp(0, 10 * SECOND));
            tokio::select! {
                event = self.process.run.next() => match event {
                    Event::Started { session, has_tools } => self.started(session, has_tools),
                    Event::Text(more) => self.text(&more),
                    Event::Said(whole) => self.said(&whole).await,
                    Event::Called(call) => drop(self.unasked.insert(call.id.clone(), call)),
                    Event::Asked { request, call } => self.asked(request, call).await,
                    Event::Returned { call_id, text, failed } => self.returned(&call_id, &text, failed)?,
                    Event::Finished(outcome) => return outcome,
                    Event::Exited(failure) => return Err(failure),
                },
                () = self.chat.wake.notified() => {}
                () = tokio::time::sleep(Duration::from_millis(left.unwrap_or(0).cast_unsigned())), if left.is_some() => {
                    self.change(|conversation| conversation.expire_cards(now()));
                }
            }
        }
    }

    fn started(&self, session: Option<String>, has_tools: bool) {
        self.change(|conversation| {
            conversation.header.session = session.or(conversation.header.session.take());
            if !has_tools {
                let name = self.message.backend.name();
                let error =
                    format!("{name} could not start Driga's tools, so it cannot see your sessions. Run `driga doctor`");
                conversation.add(EntryKind::Error, EntryState::Done, Some(error), now());
            }
        });
    }

    /// Another program's session can be resumed until this one adds a reply or a call that the session lacks.
    fn drop_outdated_session(&self) {
        if !self.message.backend.can_resume() && self.chat.read(|it| it.header.session.is_some()) {
            self.change(|conversation| conversation.header.session = None);
        }
    }

    fn text(&mut self, more: &str) {
        self.drop_outdated_session();
        self.reply = Some(self.change(|conversation| {
            let index = self.reply.unwrap_or_else(|| conversation.begin_reply(self.message.backend.name(), now()));
            conversation.extend_reply(index, more);
            index
        }));
    }

    async fn said(&mut self, whole: &str) {
        if let Some(index) = self.reply.take() {
            let ids = mentions::possible_ids(whole);
            let sessions = if ids.is_empty() { Vec::new() } else { self.host.find_sessions(ids).await };
            self.change(|conversation| conversation.finish_reply(index, whole, sessions));
        }
    }

    async fn asked(&mut self, request: String, call: Call) {
        self.drop_outdated_session();
        let (card, action, refusal) = match self.judge_call(&call).await {
            Ok((card, action)) => (card, action, None),
            Err(why) => (
                Card { status: CardStatus::Failed.into(), result: Some(why.clone()), ..Card::default() },
                None,
                Some(why),
            ),
        };
        let index = self.change(|conversation| conversation.open_card(&call, card, now()));
        let outcome = action.as_ref().map(|action| action.outcome.clone());
        self.cards.insert(call.id, OpenCall { index, tool: call.tool, outcome });
        match refusal {
            Some(why) => self.process.run.answer(&request, Err(&why)),
            None => self.requests.push(Request { id: request, index, action }),
        }
    }

    /// Applies the policy, and prepares the card. An error says why the call cannot run in any mode.
    async fn judge_call(&self, call: &Call) -> Result<(Card, Option<Action>), String> {
        let input: Value = serde_json::from_str(&call.input).map_err(|_| prompt::UNREADABLE)?;
        loop {
            let (trust, header) = self.chat.read(|it| (it.trust(now()), it.header.clone()));
            let directory = header.directory.clone();
            let class = match &call.tool {
                Tool::Driga(name) => Ok(self.process.grant.class(name)),
                Tool::Own(name) => {
                    let (name, input) = (name.clone(), input.clone());
                    let bounds = self.message.bounds.clone();
                    blocking(move || tools::classify(&name, &input, &bounds.workplace(&header, trust == Trust::Auto)))
                        .await
                }
            };
            let verdict = class.as_ref().map_or(Verdict::Refuse, |&class| judge(trust, class));
            let action = match &call.tool {
                Tool::Driga(name) if verdict != Verdict::Refuse && !matches!(class, Ok(Class::Read)) => {
                    Some(self.process.grant.prepare(name, &input).await.map_err(|status| status.message().to_owned())?)
                }
                _ => None,
            };
            let preview = match &call.tool {
                Tool::Own(name) => tools::preview(name, &call.input, &directory, self.message.backend.matching()).await,
                Tool::Driga(_) => None,
            };
            // Preparing an action can take seconds, in which the user may have changed the mode.
            if self.chat.read(|conversation| conversation.trust(now())) != trust {
                continue;
            }
            let (status, decided_by) = match verdict {
                Verdict::Run => (CardStatus::Running, Decider::Mode),
                Verdict::Refuse => (CardStatus::Denied, Decider::Mode),
                Verdict::Ask => (CardStatus::Pending, Decider::Unspecified),
            };
            let asked = verdict == Verdict::Ask;
            let card = Card {
                status: status.into(),
                decided_by: decided_by.into(),
                trust: trust.into(),
                asked,
                preview,
                expires_at: asked.then(|| timestamp(now() + self.message.settings.card_expiry.millis())),
                target: action.as_ref().map(|action| action.target.clone()),
                ..Card::default()
            };
            return Ok((card, action));
        }
    }

    /// Tells the program of each decision. Allowing a call never changes the input, so what runs is what was shown.
    fn answer_decided(&mut self) {
        for request in std::mem::take(&mut self.requests) {
            let card = self.chat.read(|it| it.card(request.index).map(|card| (card.status(), card.decided_by())));
            let verdict = match card.unwrap_or_default() {
                (CardStatus::Pending, _) => {
                    self.requests.push(request);
                    continue;
                }
                (CardStatus::Running, _) => Ok(()),
                (_, Decider::Mode) => Err(prompt::REFUSED),
                (_, Decider::Expiry) => Err(prompt::EXPIRED),
                _ => Err(prompt::DENIED),
            };
            if let Some(action) = request.action.filter(|_| verdict.is_ok()) {
                (action.approve)();
            }
            self.process.run.answer(&request.id, verdict);
        }
    }

    fn returned(&mut self, call_id: &str, text: &str, failed: bool) -> Result<(), Failure> {
        let (known, unasked) = (self.cards.remove(call_id), self.unasked.remove(call_id));
        // The program fails a call without asking when its input is wrong, or the user's own rules deny it.
        let running = Card { status: CardStatus::Running.into(), ..Card::default() };
        let open = || unasked.map(|call| self.change(|conversation| conversation.open_card(&call, running, now())));
        let Some(index) = known.as_ref().map(|call| call.index).or_else(open) else { return Ok(()) };
        let was_allowed = self.change(|conversation| {
            let status = conversation.card(index).map(Card::status);
            conversation.record_result(index, text, known.as_ref().and_then(|call| call.describe(failed)), failed);
            known.is_some() && status == Some(CardStatus::Running)
        });
        let name = self.message.backend.name();
        let escaped = format!("{name} ran a tool without asking Driga, so it was stopped. Check its managed settings");
        (failed || was_allowed).then_some(()).ok_or(Cause::Other.saying(escaped))
    }
}
