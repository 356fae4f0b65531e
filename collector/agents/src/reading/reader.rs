//! The interface to an agent's history, whether that is in files or in a database.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use driga_host::files::Stamp;
use driga_model::capture::Policy;
use driga_model::evidence::{Locator, Quota, Request, SessionKey, Transcript};
use driga_model::history::{Cursor, Depth, Event, Folded, Listener, Sink};
use driga_proto::time;

use super::sieve::Sieve;

/// A path names one transcript. A session in a database has a path below the database's own.
pub trait Reader: Sync {
    /// Starts at 1. Raise it with any change that reads existing history differently: everything is then read again.
    fn parser_version(&self) -> u32;

    /// Differs whenever the transcript may. Its size must not fall unless records were removed.
    fn stamp(&self, path: &Path) -> Option<Stamp>;

    /// Whether reading a transcript that has grown costs only as much as it grew.
    fn is_incremental(&self, _path: &Path) -> bool {
        true
    }

    /// Fails with `NotFound` if the transcript is gone. `buffer` is scratch space, reused from call to call.
    fn read(&self, job: Job, buffer: &mut Vec<u8>) -> io::Result<Reading>;

    /// Emits the events of one record again. Returns whether any of its text was cut.
    fn replay(&self, path: &Path, locator: Locator, listener: Listener) -> io::Result<bool>;

    /// A place about `bytes` of history before `end`, or before the transcript's end. The default locator is the start.
    fn back_from(&self, _path: &Path, _end: Option<Locator>, _bytes: u64) -> io::Result<Locator> {
        Ok(Locator::default())
    }

    /// Emits the events of the records from a place on, into a [`Sink::for_conversation`].
    fn replay_from(&self, _path: &Path, _from: Locator, _follower: Follower) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Whether [`Self::replay_from`] can go straight to a record that [`Self::sift`] found, and read it right without
    /// the ones far before it.
    fn can_replay_a_part(&self, _path: &Path) -> bool {
        false
    }

    /// Emits at least the texts of the records that pass the sieve, and perhaps some that a conversation leaves out.
    /// Unless [`Self::can_replay_a_part`], the locators only tell records apart, and `from` must be the start.
    fn sift(&self, path: &Path, from: Locator, _: &Sieve, _buffer: &mut Vec<u8>, follower: Follower) -> io::Result<()> {
        self.replay_from(path, from, follower)
    }

    /// Reads as little as it takes to say whose transcript this is. The rest of the digest means nothing.
    fn identify(&self, path: &Path, buffer: &mut Vec<u8>) -> io::Result<Transcript> {
        let job = Job { path, earlier: None, depth: Depth::Usage, policy: Policy::None, is_hurried: false };
        Ok(self.read(job, buffer)?.transcript)
    }

    /// The sessions whose history a fork begins with a copy of, each with the last record that came from it.
    fn copied_history(&self, _path: &Path) -> io::Result<Vec<(SessionKey, Locator)>> {
        Ok(Vec::new())
    }
}

/// A listener that says when it has seen enough. It still gets the rest of that record's events.
pub type Follower<'a> = &'a mut dyn FnMut(Locator, &Event) -> ControlFlow<()>;

pub struct Job<'a> {
    pub path: &'a Path,
    pub earlier: Option<(&'a Cursor, &'a Transcript)>,
    pub depth: Depth,
    pub policy: Policy,
    /// The caller has time for this transcript's new part alone. A reading that needs more fails with `WouldBlock`.
    pub is_hurried: bool,
}

pub struct Reading {
    pub stamp: Stamp,
    pub cursor: Cursor,
    pub transcript: Transcript,
    /// Only those in the part that was new.
    pub requests: Vec<Request>,
    pub quotas: Vec<Quota>,
}

impl Job<'_> {
    /// Where the last reading stopped, if this one may go on from there.
    pub fn position(&self, parser_version: u32) -> Option<&str> {
        self.earlier
            .filter(|(cursor, _)| cursor.serves(parser_version, self.depth))
            .map(|(cursor, _)| &*cursor.position)
    }

    /// `claim` is as in [`Sink::new`].
    pub fn sink(&self, agent: &str, is_resumed: bool, stamp: Stamp, claim: i64) -> Sink<'static> {
        let earlier = self.earlier.filter(|_| is_resumed).map(|(_, transcript)| transcript.clone());
        let start = earlier.unwrap_or_else(|| Transcript { agent: agent.into(), ..Transcript::default() });
        let (path, modified_at) = (self.path.into(), stamp.modified_at());
        let transcript = Transcript { path, modified_at, gone: false, torn: false, ..start };
        Sink::new(transcript, self.depth, self.policy, claim, time::now())
    }
}

impl Reading {
    pub fn new(sink: Sink, stamp: Stamp, parser_version: u32, position: String) -> Self {
        let cursor = Cursor { parser_version, depth: sink.depth(), position: position.into() };
        let Folded { transcript, requests, quotas } = sink.finish();
        Self { stamp, cursor, transcript, requests, quotas }
    }
}
