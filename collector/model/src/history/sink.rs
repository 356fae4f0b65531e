//! Hands each event to every fold.

use std::path::Path;

use driga_time::Millis;

use super::digest::DigestFold;
use super::usage::UsageFold;
use super::{Depth, Event};
use crate::capture::Policy;
use crate::evidence::{Locator, Quota, Request, Transcript, Turn};

/// Sees every event, with the locator of its record. This is how live text is read.
pub type Listener<'a> = &'a mut dyn FnMut(Locator, &Event);

pub struct Sink<'a> {
    /// Where the current record is. The reader sets this before it emits the record's events.
    pub locator: Locator,
    depth: Depth,
    digest: DigestFold,
    usage: UsageFold,
    listener: Option<Listener<'a>>,
    is_conversation: bool,
    is_tracing_copies: bool,
}

/// The result of a reading.
pub struct Folded {
    pub transcript: Transcript,
    /// Only those of this reading, unlike the digest.
    pub requests: Vec<Request>,
    pub quotas: Vec<Quota>,
}

impl<'a> Sink<'a> {
    /// Goes on from `transcript`. The `claim` is its creation time in microseconds: of two transcripts that hold one
    /// request, the older made it.
    pub fn new(transcript: Transcript, depth: Depth, policy: Policy, claim: i64, now: Millis) -> Self {
        let (digest, usage) = (DigestFold::new(transcript, policy, now), UsageFold::new(claim));
        Self {
            locator: Locator::default(),
            depth,
            digest,
            usage,
            listener: None,
            is_conversation: false,
            is_tracing_copies: false,
        }
    }

    /// For records that are read again without the ones before them.
    pub fn replaying(locator: Locator, listener: Listener<'a>) -> Self {
        Self { locator, listener: Some(listener), ..Self::new(Transcript::default(), Depth::Full, Policy::None, 0, 0) }
    }

    /// For a run of records that is read again as part of a conversation.
    pub fn for_conversation(path: &Path, listener: Listener<'a>) -> Self {
        Self { is_conversation: true, ..Self::replaying(Locator::default(), listener) }.of_file(path)
    }

    /// For a fork that is read again, whole, to learn which of its records are copies.
    pub fn for_tracing_copies(path: &Path, listener: Listener<'a>) -> Self {
        Self { is_tracing_copies: true, ..Self::replaying(Locator::default(), listener) }.of_file(path)
    }

    fn of_file(mut self, path: &Path) -> Self {
        self.digest.transcript.path = path.into();
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn emit(&mut self, event: Event) {
        self.digest.apply(&event, self.locator);
        self.usage.apply(&event, &self.digest);
        if let Some(listener) = &mut self.listener {
            listener(self.locator, &event);
        }
    }

    /// The digest so far, for a record whose meaning depends on the earlier ones.
    pub fn transcript(&self) -> &Transcript {
        &self.digest.transcript
    }

    pub fn is_turn_open(&self) -> bool {
        self.transcript().turn == Turn::Open
    }

    pub fn has_requests(&self) -> bool {
        !self.usage.requests.is_empty()
    }

    /// In a replay, the digest knows nothing of the session.
    pub fn is_replay(&self) -> bool {
        self.listener.is_some()
    }

    /// Whether [`Event::Detail`] is wanted. The parser has seen the first records, and may have missed many since.
    pub fn is_conversation(&self) -> bool {
        self.is_conversation
    }

    /// Whether [`Event::Inherited`] is wanted of every record that is known to be a copy.
    pub fn is_tracing_copies(&self) -> bool {
        self.is_tracing_copies
    }

    pub fn depth(&self) -> Depth {
        self.depth
    }

    pub fn finish(self) -> Folded {
        Folded { transcript: self.digest.finish(), requests: self.usage.requests, quotas: self.usage.quotas }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Tokens;
    use crate::history::Sighting;

    #[test]
    fn an_undated_request_takes_the_latest_time_or_the_files_if_that_is_in_the_future() {
        const MODIFIED_AT: Millis = 1_800_000_000_000;
        for (latest, expected) in [(MODIFIED_AT - 5, MODIFIED_AT - 5), (MODIFIED_AT * 2, MODIFIED_AT)] {
            let transcript = Transcript { modified_at: MODIFIED_AT, ..Transcript::default() };
            let mut sink = Sink::new(transcript, Depth::Full, Policy::None, 0, MODIFIED_AT);
            sink.emit(Event::Activity(Some(latest)));
            sink.emit(Event::Activity(None));
            sink.emit(Event::Request(Sighting::new(1, Tokens { input: 1, ..Tokens::default() })));
            assert_eq!(sink.finish().requests[0].at, expected);
        }
    }
}
