//! What of a conversation may be stored.
//!
//! An entry is stored as a restart would leave it, so work in progress is on disk as interrupted until it ends.

use driga_proto::time::{DAY, Millis};
use driga_proto::v1::{Card, ChatEntry, EntryState, Trust};

use super::Conversation;
use super::conversation::cut_off;
use crate::capture::Policy;

pub const KEPT_FOR: Millis = 30 * DAY;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    pub id: String,
    pub title: Option<String>,
    /// The title is the start of a message, and is kept only as one would be.
    pub is_title_quoted: bool,
    pub directory: String,
    /// The directory is Driga's own making, and no project.
    pub is_scratch: bool,
    /// Never Full auto, which lies over it for a while.
    pub trust: Trust,
    /// The program's own id for the conversation, once it has one.
    pub session: Option<String>,
    pub is_closed: bool,
    pub started_at: Millis,
    pub active_at: Millis,
}

impl Header {
    pub fn under(self, policy: Policy) -> Self {
        let keep = if self.is_title_quoted { Policy::snippet } else { Policy::title };
        Self { title: self.title.and_then(|title| keep(policy, &title)).as_ref().map(Into::into), ..self }
    }
}

/// No policy keeps a tool's input, target or result.
pub fn under(entry: &ChatEntry, policy: Policy) -> ChatEntry {
    let text = entry.text.as_ref().and_then(|text| policy.snippet(text)).as_ref().map(String::from);
    let cut = text.as_ref().is_some_and(|kept| entry.cut || (kept.ends_with('…') && Some(kept) != entry.text.as_ref()));
    let card = entry.card.as_ref().map(|card| Card {
        id: card.id.clone(),
        tool: Policy::name(&card.tool).unwrap_or_default(),
        directory: card.directory.clone(),
        status: card.status,
        asked: card.asked,
        decided_by: card.decided_by,
        trust: card.trust,
        ..Card::default()
    });
    ChatEntry { text, cut, card, sessions: Vec::new(), ..*entry }
}

impl Conversation {
    /// The entries that have changed since they were last taken. They have yet to pass the policy.
    pub(super) fn take_unsaved(&mut self) -> Vec<ChatEntry> {
        let as_after_restart = |index: usize| {
            let mut entry = self.entries[index].clone();
            if entry.state() == EntryState::Streaming || self.is_unanswered(index) {
                cut_off(&mut entry);
            }
            entry
        };
        let entries = self.unsaved.iter().copied().map(as_after_restart).collect();
        self.unsaved.clear();
        entries
    }

    /// Forgets what was read from the store, or from a session, and is no longer allowed. Live text stays.
    pub(super) fn restrict(&mut self, policy: Policy) {
        if self.recalled > 0 {
            self.header = self.header.clone().under(policy);
        }
        for index in 0..self.entries.len() {
            let is_recalled = index < self.recalled;
            let entry = self.edit_unsaved(index);
            if is_recalled {
                *entry = under(entry, policy);
            }
            entry.sessions.iter_mut().for_each(|session| drop(session.title.take_if(|_| policy < Policy::Titles)));
        }
    }
}
