//! Reads one session from the agent's database. Its path is the database's, followed by the session's id.
//!
//! Rows change in place until a later request begins. So each reading saves the digest as it was before the last
//! request, and the next reading starts there.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use driga_host::files::Stamp;
use driga_model::capture::Policy;
use driga_model::evidence::{Commands, Locator, Recent, SessionKey, Transcript, Turn};
use driga_model::history::{Depth, Detail, Event, Listener, Sink};
use driga_proto::time::Millis;
use serde::{Deserialize, Serialize};

use super::connections::{Database, read};
use super::records::{Message, Narrator, RECORDS_PER_MESSAGE, tell_alone};
use super::tables::{self, BYTES_PER_MESSAGE, Session};
use crate::Databases;
use crate::reading::{Follower, Job, Reader, Reading, Sieve};

const VERSION: u32 = 1;
/// Parts are fetched for this many messages at a time, which bounds both memory and the length of a transaction.
const BATCH: usize = 32;
/// Two processes can work on one session, so a request may still end after this many later messages.
const OVERTAKEN_BY: usize = 16;
/// How a title begins until the agent has made one.
const PLACEHOLDERS: [&str; 2] = ["New session - ", "Child session - "];

pub struct History {
    pub agent: &'static str,
    /// A message that runs a worker has the worker's cost added to its own.
    pub charges_leads_for_workers: bool,
}

/// The position in a cursor. It holds no text.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Position {
    /// How many messages have been read for good, and the id of the one after them.
    settled: u64,
    next_id: String,
    last_removal: Option<i64>,
    narrator: Narrator,
    /// The parts of the digest that reading a message twice would falsify, as they were then.
    turn: Turn,
    turn_at: Option<Millis>,
    #[serde(skip_serializing_if = "Recent::is_empty")]
    recent: Recent,
    commands: Option<Commands>,
    unreadable_lines: u32,
}

impl Position {
    fn save(&mut self, digest: &Transcript) {
        (self.turn, self.turn_at, self.unreadable_lines) = (digest.turn, digest.turn_at, digest.unreadable_lines);
        (self.recent, self.commands) = (digest.recent.clone(), digest.commands.clone());
    }

    fn restore(&self, digest: &Transcript) -> Transcript {
        let Self { turn, turn_at, unreadable_lines, .. } = *self;
        let (recent, commands, pending) = (self.recent.clone(), self.commands.clone(), Vec::new());
        Transcript { turn, turn_at, commands, unreadable_lines, recent, pending, ..digest.clone() }
    }
}

/// A session's row, and its messages from some point on.
struct Rows {
    session: Session,
    skipped: u64,
    messages: Vec<tables::Message>,
}

impl Rows {
    fn fetch(database: &Database, id: &str, skipped: u64, most: u32) -> rusqlite::Result<Self> {
        Ok(Self { session: database.session(id)?, skipped, messages: database.messages(id, skipped, most)? })
    }

    /// A fork begins with copies of its origin's messages, which keep their times.
    fn copies(&self) -> usize {
        self.messages.partition_point(|message| message.created_at < self.session.created_at)
    }

    /// The session that made the last of the copies.
    fn origin(&self, database: &Database) -> rusqlite::Result<Option<String>> {
        self.messages[..self.copies()].last().map_or(Ok(None), |copy| database.maker_of(copy))
    }
}

/// The database's path and the session's id.
fn split(path: &Path) -> io::Result<(&Path, &str)> {
    path.parent().zip(path.file_name().and_then(|id| id.to_str())).ok_or_else(|| ErrorKind::NotFound.into())
}

/// Visits each of the messages with its index and its parts.
fn with_parts(
    database: &Path,
    messages: &[Message],
    mut visit: impl FnMut(usize, &[tables::Part]) -> ControlFlow<()>,
) -> io::Result<()> {
    for (number, batch) in messages.chunks(BATCH).enumerate() {
        let parts: Vec<_> = read(database, |it| batch.iter().map(|message| it.parts(&message.row.id)).collect())?;
        if (number * BATCH..).zip(parts).try_for_each(|(index, parts): (_, Vec<_>)| visit(index, &parts)).is_break() {
            break;
        }
    }
    Ok(())
}

impl History {
    fn introduce(&self, id: &str, session: &Session, out: &mut Sink) {
        out.emit(Event::NativeId(id));
        out.emit(Event::Session(SessionKey::of(self.agent, id)));
        if !session.parent_id.is_empty() {
            out.emit(Event::Parent(SessionKey::of(self.agent, &session.parent_id)));
            out.emit(Event::Hosted);
        }
        fn name(text: &str) -> Option<std::borrow::Cow<'_, str>> {
            (!text.is_empty()).then_some(text.into())
        }
        out.emit(Event::Cwd(name(&session.directory)));
        out.emit(Event::AgentVersion(name(&session.version)));
        out.emit(Event::Title(
            name(&session.title).filter(|it| !PLACEHOLDERS.iter().any(|start| it.starts_with(start))),
        ));
    }

    /// Emits up to `most` messages, from the one that has this record.
    fn tell(
        &self,
        path: &Path,
        from: Locator,
        most: u32,
        out: &mut Sink,
        flow: &Cell<ControlFlow<()>>,
    ) -> io::Result<()> {
        let (database, id) = split(path)?;
        let rows = read(database, |it| Rows::fetch(it, id, from.offset / RECORDS_PER_MESSAGE, most))?;
        let (messages, mut narrator) = (Vec::from_iter(rows.messages.iter().map(Message::of)), Narrator::default());
        self.introduce(id, &rows.session, out);
        with_parts(database, &messages, |index, parts| {
            let ordinal = rows.skipped + index as u64;
            narrator.tell(ordinal, &messages[index], parts, &messages[index + 1..], out);
            if index + 1 == rows.copies() {
                out.locator = last_record_of(ordinal);
                out.emit(Event::Detail(Detail::Forked));
            }
            flow.get()
        })
    }
}

fn last_record_of(ordinal: u64) -> Locator {
    Locator { offset: (ordinal + 1) * RECORDS_PER_MESSAGE - 1 }
}

impl Reader for History {
    fn parser_version(&self) -> u32 {
        VERSION
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        let (database, id) = split(path).ok()?;
        read(database, |it| it.session(id)).ok().map(|session| session.stamp)
    }

    fn read(&self, job: Job, _: &mut Vec<u8>) -> io::Result<Reading> {
        let (database, id) = split(job.path)?;
        let mut saved = job.position(VERSION).and_then(|position| serde_json::from_str::<Position>(position).ok());
        let (rows, origin, removed) = read(database, |it| {
            let mut rows = Rows::fetch(it, id, saved.as_ref().map_or(0, |it| it.settled), u32::MAX)?;
            let is_void = |saved: &mut Position| {
                saved.last_removal != rows.session.last_removal
                    || rows.messages.first().is_none_or(|first| first.id != saved.next_id)
            };
            let starts_over = saved.take_if(is_void).is_some() && rows.skipped > 0;
            let has_new_removals = saved.is_none() && rows.session.last_removal.is_some();
            if job.is_hurried && (starts_over || has_new_removals) {
                return Ok(None);
            }
            if starts_over {
                rows = Rows::fetch(it, id, 0, u32::MAX)?;
            }
            if self.charges_leads_for_workers {
                it.find_own_costs(id, &mut rows.messages)?;
            }
            let (origin, removed) = (rows.origin(it)?, has_new_removals.then(|| it.removed_messages(id)).transpose()?);
            Ok(Some((rows, origin, removed.unwrap_or_default())))
        })?
        .ok_or(ErrorKind::WouldBlock)?;

        let restored = saved.as_ref().zip(job.earlier).map(|(saved, (cursor, digest))| (cursor, saved.restore(digest)));
        let job = Job { earlier: restored.as_ref().map(|(cursor, digest)| (*cursor, digest)), ..job };
        let (session, copies) = (&rows.session, rows.copies());
        let mut out = job.sink(self.agent, saved.is_some(), session.stamp, 0);
        self.introduce(id, session, &mut out);
        origin.inspect(|origin| out.emit(Event::ForkedFrom(SessionKey::of(self.agent, origin))));
        if saved.is_none() {
            out.emit(Event::Activity(Some(session.created_at)));
        }
        // What `/undo` deleted was paid for all the same.
        for row in removed.iter().filter(|row| row.created_at >= session.created_at) {
            out.emit(Event::Activity(Some(row.created_at)));
            Message::of(row).count(self.agent, &mut out);
        }

        let messages: Vec<_> = rows.messages.iter().map(Message::of).collect();
        messages[..copies].iter().for_each(|copy| copy.describe(&mut out));
        let messages = &messages[copies..];
        let lately = messages.len().saturating_sub(OVERTAKEN_BY);
        let unfinished = (lately..messages.len()).find(|&index| messages[index].is_unfinished());
        let unsettled = unfinished.or_else(|| messages.iter().rposition(Message::is_assistants)).unwrap_or(0);
        let mut position = saved.unwrap_or_default();
        let mut narrator = position.narrator;
        let mut take = |index: usize, parts: Option<&[tables::Part]>| {
            let (message, ordinal) = (&messages[index], rows.skipped + (copies + index) as u64);
            if index == unsettled {
                (position.settled, position.next_id, position.narrator) = (ordinal, message.row.id.clone(), narrator);
                position.save(out.transcript());
            }
            match parts {
                Some(parts) => narrator.tell(ordinal, message, parts, &messages[index + 1..], &mut out),
                None => out.emit(Event::Activity(message.completed_at().or(Some(message.row.created_at)))),
            }
            message.describe(&mut out);
            message.count(self.agent, &mut out);
            ControlFlow::Continue(())
        };
        match job.depth {
            Depth::Usage => (0..messages.len()).for_each(|index| _ = take(index, None)),
            Depth::Full => with_parts(database, messages, |index, parts| take(index, Some(parts)))?,
        }
        position.last_removal = session.last_removal;
        Ok(Reading::new(out, session.stamp, VERSION, serde_json::to_string(&position)?))
    }

    fn replay(&self, path: &Path, locator: Locator, listener: Listener) -> io::Result<bool> {
        let mut pick = |at: Locator, event: &Event| {
            if at == locator {
                listener(at, event);
            }
        };
        let mut out = Sink::replaying(Locator::default(), &mut pick);
        self.tell(path, locator, 1, &mut out, &Cell::new(ControlFlow::Continue(()))).map(|()| false)
    }

    fn back_from(&self, path: &Path, end: Option<Locator>, bytes: u64) -> io::Result<Locator> {
        let (database, id) = split(path)?;
        let count = read(database, |it| it.session(id))?.messages;
        let end = end.map_or(count, |end| count.min(end.offset / RECORDS_PER_MESSAGE));
        Ok(Locator { offset: end.saturating_sub(bytes / BYTES_PER_MESSAGE) * RECORDS_PER_MESSAGE })
    }

    fn replay_from(&self, path: &Path, from: Locator, follower: Follower) -> io::Result<()> {
        let flow = Cell::new(ControlFlow::Continue(()));
        let mut listener = |locator: Locator, event: &Event| flow.set(follower(locator, event));
        self.tell(path, from, u32::MAX, &mut Sink::for_conversation(path, &mut listener), &flow)
    }

    fn sift(&self, path: &Path, _: Locator, sieve: &Sieve, _: &mut Vec<u8>, follower: Follower) -> io::Result<()> {
        let (database, id) = split(path)?;
        let passes = |data: &[u8]| sieve.find(data).is_some();
        let (session, parts) = read(database, |it| Ok((it.session(id)?, it.parts_where(id, passes)?)))?;
        let flow = Cell::new(ControlFlow::Continue(()));
        let mut listener = |locator: Locator, event: &Event| flow.set(follower(locator, event));
        let mut out = Sink::for_conversation(path, &mut listener);
        self.introduce(id, &session, &mut out);
        for data in parts.iter().take_while(|_| flow.get().is_continue()) {
            out.locator.offset += 1;
            tell_alone(data, &mut out);
        }
        Ok(())
    }

    fn identify(&self, path: &Path, _: &mut Vec<u8>) -> io::Result<Transcript> {
        let ((database, id), mut out) =
            (split(path)?, Sink::new(Transcript::default(), Depth::Usage, Policy::None, 0, 0));
        self.introduce(id, &read(database, |it| it.session(id))?, &mut out);
        Ok(out.finish().transcript)
    }

    fn copied_history(&self, path: &Path) -> io::Result<Vec<(SessionKey, Locator)>> {
        let (database, id) = split(path)?;
        read(database, |it| {
            let rows = Rows::fetch(it, id, 0, u32::MAX)?;
            let copied =
                |origin: String| (SessionKey::of(self.agent, &origin), last_record_of(rows.copies() as u64 - 1));
            Ok(rows.origin(it)?.map(copied).into_iter().collect())
        })
    }
}

impl Databases for History {
    fn transcripts(&self, database: &Path) -> io::Result<Vec<(PathBuf, Stamp)>> {
        let stamps = read(database, Database::stamps)?.into_iter();
        Ok(stamps.filter_map(|(id, stamp)| Some((path_of(database, &id)?, stamp))).collect())
    }

    fn written_last(&self, database: &Path) -> Vec<PathBuf> {
        paths_of(database, Database::sessions_written_last)
    }
}

/// The sessions that a query finds. The history's scan reports a database that cannot be read.
pub fn paths_of(database: &Path, query: impl FnMut(&Database) -> rusqlite::Result<Vec<String>>) -> Vec<PathBuf> {
    read(database, query).unwrap_or_default().iter().filter_map(|id| path_of(database, id)).collect()
}

/// None for an id that is no name for a file, and would lead elsewhere.
pub fn path_of(database: &Path, id: &str) -> Option<PathBuf> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    ((1..=200).contains(&id.len()) && id.bytes().all(is_plain)).then(|| database.join(id))
}
