//! Evidence in, sessions out. Nothing here reads a file or a clock.

mod family;
mod order;
pub mod timeline;
mod verdict;

use std::sync::Arc;

use driga_proto::time::Millis;
use driga_proto::v1::{Reason, State};
use rustc_hash::FxHashMap;

pub use self::family::{ancestors, lead_of};
pub use self::order::{arrange, arrange_by, urgency_of};
pub use self::verdict::Verdict;
use crate::evidence::{Call, ItemKey, Presence, ProcessId, SessionKey, Transcript, Turn};

#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Millis,
    pub stalled_after: Millis,
}

/// A prompt that Claude's hook has offered.
pub struct Ask {
    pub prompt: ItemKey,
    pub lead: SessionKey,
    pub asker: SessionKey,
    pub reason: Reason,
    pub at: Millis,
    pub call: Call,
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub key: SessionKey,
    /// Newest first. A rewind, a move or a copy gives one session several.
    pub transcripts: Vec<Arc<Transcript>>,
    /// Its own, live if there is one.
    pub presence: Option<Presence>,
    /// The process of the lead that it runs inside.
    pub host: Option<ProcessId>,
    pub verdict: Verdict,
}

impl Session {
    pub fn transcript(&self) -> Option<&Transcript> {
        self.transcripts.first().map(Arc::as_ref)
    }

    pub fn live_presence(&self) -> Option<&Presence> {
        self.presence.as_ref().filter(|presence| !presence.departed)
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.verdict.state, State::Ended | State::Dead)
    }

    pub fn agent(&self) -> &str {
        self.either(|transcript| Some(&transcript.agent), |presence| Some(&presence.agent)).map_or("", String::as_str)
    }

    pub fn native_id(&self) -> Option<&String> {
        self.either(|transcript| Some(&transcript.native_id), |presence| presence.native_id.as_ref())
    }

    pub fn parent(&self) -> Option<SessionKey> {
        self.either(|transcript| transcript.parent, |presence| presence.parent).filter(|&parent| parent != self.key)
    }

    pub fn cwd(&self) -> Option<&String> {
        let current = self.live_presence().and_then(|presence| presence.cwd.as_ref());
        current.or_else(|| self.either(|transcript| transcript.cwd.as_ref(), |presence| presence.cwd.as_ref()))
    }

    pub fn started_at(&self) -> Option<Millis> {
        let recorded = self.transcripts.iter().filter_map(|transcript| transcript.started_at).min();
        recorded.or_else(|| self.presence.as_ref()?.started_at)
    }

    pub fn active_at(&self) -> Option<Millis> {
        self.either(|transcript| transcript.active_at, |presence| presence.report.as_ref()?.at)
    }

    /// A turn that an earlier process left open is over, though no record says so.
    pub fn turn(&self) -> Turn {
        let Some(transcript) = self.transcript() else { return Turn::New };
        let since = self.live_presence().and_then(|presence| presence.since);
        let is_left_over = transcript.turn == Turn::Open && transcript.turn_at.is_some() && transcript.turn_at < since;
        if is_left_over { Turn::Interrupted } else { transcript.turn }
    }

    pub fn pending(&self) -> &[Call] {
        self.transcript().filter(|_| self.turn() == Turn::Open).map_or(&[], |transcript| &transcript.pending)
    }

    /// Whether nothing tells the two apart but the figures and the running tool of a session at work.
    pub fn is_much_as(&self, earlier: &Self) -> bool {
        let outline = |it: &Self| (it.verdict.state, it.verdict.since, it.transcript().map(|it| it.title.clone()));
        outline(self) == outline(earlier) && (self.verdict.state == State::Working || self.verdict == earlier.verdict)
    }

    /// What the newest transcript that knows says, or else the presence.
    pub fn either<'a, T>(
        &'a self,
        recorded: impl Fn(&'a Transcript) -> Option<T>,
        observed: impl Fn(&'a Presence) -> Option<T>,
    ) -> Option<T> {
        self.transcripts.iter().find_map(|it| recorded(it)).or_else(|| observed(self.presence.as_ref()?))
    }
}

pub type Sessions = FxHashMap<SessionKey, Session>;

/// The result depends on neither the order of the evidence nor on how often it is repeated.
pub fn resolve<'a>(
    transcripts: impl IntoIterator<Item = Arc<Transcript>>,
    presences: impl IntoIterator<Item = &'a Presence>,
    asks: &[Ask],
    clock: Clock,
) -> Sessions {
    let mut sessions = Sessions::default();
    for transcript in transcripts {
        let Some(key) = transcript.session else { continue };
        let known = &mut sessions.entry(key).or_default().transcripts;
        if !known.iter().any(|other| other.path == transcript.path) {
            known.push(transcript);
        }
    }
    // After a kill and a resume, two status files name one session.
    let rank = |it: &Presence| (!it.departed, it.report.as_ref().and_then(|report| report.at), it.process);
    for presence in presences {
        let known = &mut sessions.entry(presence.session).or_default().presence;
        if known.as_ref().is_none_or(|known| rank(known) < rank(presence)) {
            *known = Some(presence.clone());
        }
    }
    for (&key, session) in &mut sessions {
        session.key = key;
        session.transcripts.sort_by(|a, b| {
            (b.active_at, !b.gone, b.is_copy, &b.path).cmp(&(a.active_at, !a.gone, a.is_copy, &a.path))
        });
    }
    family::judge(&mut sessions, asks, clock);
    sessions
}
