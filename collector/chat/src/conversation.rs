//! What a conversation holds, and each way in which it changes. The time is passed in.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use driga_agents::chat::Backend;
use driga_agents::chat::tools::Matching;
use driga_model::capture::Policy;
use driga_model::config::chat::Chat as Settings;
use driga_model::evidence::ItemKey;
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::{self, CardStatus, ChatEntry, ConversationState, Decider, EntryKind, EntryState, Trust};
use driga_store::chat::Header;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::backends;
use crate::directory::{self, Bounds};

/// The longest message that the user may send.
pub const LONGEST_MESSAGE: usize = 100 << 10;
const MOST_QUEUED: usize = 20;
const MOST_ENTRIES: usize = 5000;
const LONGEST_REPLY: usize = 1 << 20;

/// What the user sent, with the settings that held then.
pub struct Message {
    pub text: String,
    /// What the user was looking at, in words for the model.
    pub context: String,
    pub settings: Settings,
    pub bounds: Bounds,
    pub backend: Arc<dyn Backend>,
    /// The program's version and login have just been checked.
    pub is_checked: bool,
}

#[derive(Default)]
pub struct Conversation {
    pub header: Header,
    /// The project of the working directory. A scratch directory has none.
    project: Option<v1::Project>,
    pub(crate) entries: Vec<ChatEntry>,
    /// The name of the program that the newest message went to.
    answerer: String,
    /// How the program of the running turn carries out an Edit.
    pub(crate) matching: Matching,
    /// The revision in which each entry last changed.
    revisions: Vec<u64>,
    revision: u64,
    /// Tells this collector's cursors from an earlier one's.
    epoch: String,
    /// How many entries were read from the store, and so hold only what the capture policy keeps.
    pub(crate) recalled: usize,
    pub(crate) unsaved: BTreeSet<usize>,
    pub(crate) full_auto_until: Option<Millis>,
    queue: VecDeque<(usize, Message)>,
    /// The message that is being answered.
    pub(crate) turn: Option<usize>,
    /// Set while there is a process. Cancelling the token ends the process.
    pub(crate) driver: Option<CancellationToken>,
}

pub(crate) fn new_id() -> String {
    ItemKey(i64::from_ne_bytes(driga_host::random::bytes())).to_string()
}

impl Conversation {
    pub fn has_begun(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Begins a conversation in a directory that [`Bounds::admit`] gave, or else in a scratch directory.
    pub fn begin(
        title: &str,
        directory: Option<String>,
        project_of: impl Fn(&str) -> v1::Project,
        now: Millis,
    ) -> Self {
        let id = new_id();
        let header = Header {
            title: Policy::name(title),
            is_scratch: directory.is_none(),
            directory: directory.unwrap_or_else(|| directory::scratch(&id)),
            trust: Trust::Confirm,
            started_at: now,
            active_at: now,
            id,
            ..Header::default()
        };
        Self::new(header, Vec::new(), project_of)
    }

    pub fn new(header: Header, mut entries: Vec<ChatEntry>, project_of: impl Fn(&str) -> v1::Project) -> Self {
        let recalled = entries.len();
        for unnamed in entries.iter_mut().filter(|it| it.kind() == EntryKind::Reply && it.answered_by.is_empty()) {
            unnamed.answered_by = backends::first_name().into();
        }
        let answerer = entries.iter().map(|entry| entry.answered_by.as_str()).rfind(|name| !name.is_empty());
        Self {
            answerer: answerer.unwrap_or(backends::first_name()).into(),
            matching: Matching::default(),
            project: (!header.is_scratch).then(|| project_of(&header.directory)),
            header,
            entries,
            revisions: vec![1; recalled],
            revision: 1,
            epoch: new_id(),
            recalled,
            ..Self::default()
        }
    }

    pub fn trust(&self, now: Millis) -> Trust {
        if self.full_auto_until.is_some_and(|until| now < until) { Trust::FullAuto } else { self.header.trust }
    }

    pub fn is_busy(&self) -> bool {
        self.turn.is_some() || !self.queue.is_empty()
    }

    pub fn has_process(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| !driver.is_cancelled())
    }

    /// Whether it counts towards the limit on processes: it has one, or a message that is about to start one.
    pub fn holds_slot(&self) -> bool {
        self.has_process() || self.is_busy()
    }

    pub fn summary(&self, now: Millis) -> v1::Conversation {
        let (header, trust) = (&self.header, self.trust(now));
        let pending_cards = self.cards(CardStatus::Pending).count() as u32;
        let state = match pending_cards {
            _ if header.is_closed => ConversationState::Closed,
            1.. => ConversationState::Waiting,
            0 if self.is_busy() => ConversationState::Replying,
            0 => ConversationState::Idle,
        };
        v1::Conversation {
            id: header.id.clone(),
            title: header.title.clone(),
            directory: header.directory.clone(),
            trust: trust.into(),
            full_auto_until: self.full_auto_until.filter(|_| trust == Trust::FullAuto).map(timestamp),
            state: state.into(),
            pending_cards,
            started_at: Some(timestamp(header.started_at)),
            active_at: Some(timestamp(header.active_at)),
            answered_by: self.answerer.clone(),
            project: self.project.clone(),
        }
    }

    /// The entries that changed after a cursor, and the next cursor.
    pub fn since(&self, cursor: &str) -> (Vec<ChatEntry>, String) {
        let seen = cursor.strip_prefix(&self.epoch).and_then(|rest| rest.strip_prefix('-')?.parse().ok());
        let seen = seen.filter(|&seen| seen <= self.revision).unwrap_or(0);
        let changed = self.entries.iter().zip(&self.revisions).filter(|(_, revision)| **revision > seen);
        (changed.map(|(entry, _)| entry.clone()).collect(), format!("{}-{}", self.epoch, self.revision))
    }

    /// Queued messages stay last, so that each message is followed by its own answer.
    pub(crate) fn add(&mut self, kind: EntryKind, state: EntryState, text: Option<String>, now: Millis) -> usize {
        let overtaken = if kind == EntryKind::User { 0 } else { self.queue.len() };
        let (index, at) = (self.entries.len() - overtaken, Some(timestamp(now)));
        self.entries
            .insert(index, ChatEntry { kind: kind.into(), state: state.into(), text, at, ..Default::default() });
        self.revisions.push(0);
        self.queue.iter_mut().take(overtaken).for_each(|(queued, _)| *queued += 1);
        for place in index..self.entries.len() {
            self.edit(place).index = place as u32;
        }
        index
    }

    pub(crate) fn rename(&mut self, title: &str) -> Result<(), Status> {
        let tidy = |title: &str| Policy::name(&title.split_whitespace().collect::<Vec<_>>().join(" "));
        let title = tidy(title).ok_or_else(|| Status::invalid_argument("the title is empty"))?;
        // A title that quotes the first message is still that message's text if the user saves it unchanged.
        if self.header.title.as_deref().and_then(tidy).as_ref() != Some(&title) {
            (self.header.title, self.header.is_title_quoted) = (Some(title), false);
        }
        Ok(())
    }

    pub(crate) fn edit(&mut self, index: usize) -> &mut ChatEntry {
        self.unsaved.insert(index);
        self.edit_unsaved(index)
    }

    pub(crate) fn edit_unsaved(&mut self, index: usize) -> &mut ChatEntry {
        self.revision += 1;
        self.revisions[index] = self.revision;
        &mut self.entries[index]
    }

    pub fn require_open(&self) -> Result<(), Status> {
        let closed = || Status::failed_precondition("this conversation is closed; start a new one");
        (!self.header.is_closed).then_some(()).ok_or_else(closed)
    }

    pub(crate) fn enqueue(&mut self, message: Message, now: Millis) -> Result<(), Status> {
        self.require_open()?;
        if self.queue.len() >= MOST_QUEUED {
            return Err(Status::resource_exhausted(format!(
                "{MOST_QUEUED} messages are queued already; wait, or stop"
            )));
        }
        if self.entries.len() >= MOST_ENTRIES {
            return Err(Status::resource_exhausted(format!(
                "this conversation has {MOST_ENTRIES} entries; start a new one"
            )));
        }
        let state = if self.is_busy() { EntryState::Queued } else { EntryState::Done };
        let index = self.add(EntryKind::User, state, Some(message.text.clone()), now);
        self.answerer = message.backend.name().into();
        self.matching = message.backend.matching();
        self.queue.push_back((index, message));
        self.header.active_at = now;
        Ok(())
    }

    pub(crate) fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether the answer to this message has yet to end.
    pub(crate) fn is_unanswered(&self, index: usize) -> bool {
        self.turn == Some(index) || self.queue.iter().any(|(queued, _)| *queued == index)
    }

    pub(crate) fn begin_turn(&mut self) -> Option<Message> {
        let (index, message) = self.queue.pop_front()?;
        let entry = self.edit(index);
        entry.answered_by = message.backend.name().into();
        entry.set_state(EntryState::Done);
        self.turn = Some(index);
        Some(message)
    }

    /// Whether the previous turn was cut off. The model is told, so that it does not continue that turn.
    pub(crate) fn follows_interruption(&self) -> bool {
        let earlier = self.entries[..self.turn.unwrap_or(0)].iter().rfind(|entry| entry.kind() == EntryKind::User);
        earlier.is_some_and(|entry| entry.state() != EntryState::Done)
    }

    pub(crate) fn begin_reply(&mut self, by: &str, now: Millis) -> usize {
        let index = self.add(EntryKind::Reply, EntryState::Streaming, None, now);
        self.entries[index].answered_by = by.into();
        index
    }

    /// Appends text without saving: a reply is stored only when it begins and when it ends.
    pub(crate) fn extend_reply(&mut self, index: usize, more: &str) {
        let entry = self.edit_unsaved(index);
        let text = entry.text.get_or_insert_default();
        let fits = &more[..more.floor_char_boundary(if entry.cut { 0 } else { LONGEST_REPLY - text.len() })];
        text.push_str(fits);
        entry.cut |= fits.len() < more.len();
    }

    pub(crate) fn finish_reply(&mut self, index: usize, whole: &str, sessions: Vec<v1::SessionBrief>) {
        let entry = self.edit(index);
        (entry.text, entry.cut, entry.sessions) = (None, false, sessions);
        entry.set_state(EntryState::Done);
        self.extend_reply(index, whole);
        if self.header.title.is_none() {
            let first = self.entries.iter().find_map(|it| it.text.as_ref().filter(|_| it.kind() == EntryKind::User));
            self.header.title = first.and_then(|text| Policy::name(text.trim().lines().next()?));
            self.header.is_title_quoted = true;
        }
    }

    /// Leaves the turn's message in this state, and marks whatever the turn left unfinished.
    pub(crate) fn end_turn(&mut self, state: EntryState, now: Millis) {
        let Some(first) = self.turn.take() else { return };
        self.edit(first).set_state(state);
        for index in first..self.entries.len() {
            if self.entries[index].state() == EntryState::Streaming {
                cut_off(self.edit(index));
            }
        }
        self.header.active_at = now;
    }

    pub(crate) fn fail_turn(&mut self, why: String, now: Millis) {
        self.add(EntryKind::Error, EntryState::Done, Some(why), now);
        self.end_turn(EntryState::Failed, now);
    }

    pub(crate) fn stop(&mut self, now: Millis) {
        for index in self.cards(CardStatus::Pending).collect::<Vec<_>>() {
            self.settle(index, CardStatus::Denied, Decider::Stop);
        }
        while let Some((index, _)) = self.queue.pop_front() {
            self.edit(index).set_state(EntryState::Interrupted);
        }
        self.end_turn(EntryState::Interrupted, now);
        self.full_auto_until = None;
        self.driver.iter().for_each(CancellationToken::cancel);
    }
}

pub(crate) fn cut_off(entry: &mut ChatEntry) {
    entry.set_state(EntryState::Interrupted);
    if let Some(card) = &mut entry.card {
        card.set_status(CardStatus::Interrupted);
        card.expires_at = None;
    }
}
