//! The sessions that the user stopped, restored or dismissed through Driga, whose ends are no news, and when
//! sessions were seen to end, which their own files do not say.
//!
//! They are kept in a file and not in the store, because a private collector can stop a session too.

use std::cmp::Reverse;

use driga_time::Millis;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::OFFERED_FOR;
use crate::evidence::{SessionKey, State};
use crate::state::{Sessions, ancestors};

/// How many ends are remembered. Adding another forgets the oldest.
const MOST_ENDS: usize = 1000;

/// Stored as JSON, so a field may be added but not renamed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stops {
    /// When a collector first kept this record. A session that died before then may have been stopped on purpose.
    pub began_at: Option<Millis>,
    sessions: Vec<(SessionKey, Millis)>,
    /// When each lead last ended, newest first.
    ends: Vec<(SessionKey, Millis)>,
}

impl Stops {
    pub fn add(&mut self, session: SessionKey, now: Millis) {
        self.sessions.retain(|(_, at)| now - at < OFFERED_FOR);
        self.sessions.push((session, now));
    }

    /// Takes in what another collector has recorded.
    pub fn absorb(&mut self, other: Self) {
        self.began_at = self.began_at.or(other.began_at);
        self.sessions.extend(other.sessions);
        self.sessions.sort();
        self.sessions.dedup();
        self.add_ends(other.ends);
    }

    pub fn add_ends(&mut self, ends: impl IntoIterator<Item = (SessionKey, Millis)>) {
        self.ends.extend(ends);
        self.ends.sort_by_key(|&(_, at)| Reverse(at));
        let mut seen = FxHashSet::default();
        self.ends.retain(|&(session, _)| seen.insert(session));
        self.ends.truncate(MOST_ENDS);
    }

    /// Dates each session that is gone from its end, where that is known, and not from its last activity.
    /// A worker that died in the middle of its turn went with its lead.
    pub fn date_ends(&self, sessions: &mut Sessions) {
        let ends: FxHashMap<_, _> = self.ends.iter().copied().collect();
        let gone = sessions.values().filter(|session| !session.is_live());
        let dated: Vec<_> = gone
            .filter_map(|session| {
                let leads = ancestors(sessions, session).filter(|_| session.verdict.state == State::Dead);
                Some((session.key, *leads.chain([session]).find_map(|it| ends.get(&it.key))?))
            })
            .collect();
        for (key, at) in dated {
            sessions.entry(key).and_modify(|session| session.verdict.since = session.verdict.since.max(Some(at)));
        }
    }

    /// When the user last stopped this session.
    pub fn of(&self, session: SessionKey) -> Option<Millis> {
        self.sessions.iter().filter(|(key, _)| *key == session).map(|(_, at)| *at).max()
    }
}
