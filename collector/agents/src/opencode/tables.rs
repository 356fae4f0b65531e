//! Every query of the agent's database. A value of an unexpected type reads as absent.

use driga_host::files::Stamp;
use driga_host::pulse;
use driga_proto::time::{self, Millis, SECOND};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::connections::Database;

/// About how much there is to read for one message and its parts.
pub const BYTES_PER_MESSAGE: u64 = 4096;
/// The rest of a user's message is a summary of the turn's changes, which can be huge.
const USER_MESSAGE: &str = r#"{"role":"user"}"#;
/// A message's id is made no longer than this before the message.
const ID_PRECEDES_BY: Millis = 2 * SECOND;

pub struct Session {
    pub parent_id: String,
    pub directory: String,
    pub title: String,
    pub version: String,
    pub created_at: Millis,
    pub messages: u64,
    pub stamp: Stamp,
    /// The journal's number for the last time that a message was deleted.
    pub last_removal: Option<i64>,
}

pub struct Message {
    pub id: String,
    pub created_at: Millis,
    pub data: String,
    /// What the request cost, if `data` may say more than that.
    pub own_cost: Option<f64>,
}

pub struct Part {
    pub updated_at: Millis,
    pub data: String,
}

/// Selects what [`Database::stamp_in`] reads, and then `$columns`, from sessions named `s`.
/// Without a number in the journal, a change in place shows only in the times of the last messages and their parts.
macro_rules! select_stamp {
    ($sequence:literal, $columns:expr, $condition:literal) => {
        concat!(
            "SELECT s.time_updated, (SELECT count(*) FROM message WHERE session_id = s.id),
                (SELECT time_updated FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1),
                coalesce(",
            $sequence,
            ", (SELECT -sum(m.time_updated % 1000000007 + (SELECT coalesce(sum(time_updated % 1000000007), 0) FROM part
                    WHERE message_id = m.id))
                FROM (SELECT id, time_updated FROM message WHERE session_id = s.id
                    ORDER BY time_created DESC, id DESC LIMIT 4) m)), ",
            $columns,
            " FROM session s ",
            $condition
        )
    };
    ($database:expr, $columns:literal, $journal_column:literal, $condition:literal) => {
        if $database.has_journal {
            select_stamp!(
                "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)",
                concat!($columns, ", ", $journal_column),
                $condition
            )
        } else {
            select_stamp!("NULL", concat!($columns, ", NULL"), $condition)
        }
    };
}

pub fn has_table(connection: &Connection, name: &str) -> Result<bool> {
    connection.prepare_cached("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])
}

impl Database {
    /// Empty for a file that the agent has yet to set up, or that is not its own.
    pub fn stamps(&self) -> Result<Vec<(String, Stamp)>> {
        if !has_table(&self.connection, "session")? {
            return Ok(Vec::new());
        }
        self.all(select_stamp!(self, "s.id", "NULL", ""), [], |row| {
            // A large database on a cold disk must not be taken for one that hangs.
            pulse::beat();
            (text(row, 4), self.stamp_in(row))
        })
    }

    pub fn session(&self, id: &str) -> Result<Session> {
        let sql = select_stamp!(
            self,
            "s.parent_id, s.directory, s.title, s.version, s.time_created",
            "(SELECT max(seq) FROM event WHERE aggregate_id = s.id AND type = 'message.removed.1')",
            "WHERE s.id = ?"
        );
        self.connection.prepare_cached(sql)?.query_row([id], |row| {
            Ok(Session {
                parent_id: text(row, 4),
                directory: text(row, 5),
                title: text(row, 6),
                version: text(row, 7),
                created_at: millis(row, 8),
                messages: row.get::<_, u32>(1)?.into(),
                stamp: self.stamp_in(row),
                last_removal: row.get(9).ok(),
            })
        })
    }

    /// The sessions that own the newest rows. Work on a session adds a row at every step.
    pub fn sessions_written_last(&self) -> Result<Vec<String>> {
        let sql = "SELECT * FROM (SELECT session_id FROM part ORDER BY rowid DESC LIMIT 32)
            UNION SELECT * FROM (SELECT session_id FROM message ORDER BY rowid DESC LIMIT 16)
            UNION SELECT * FROM (SELECT id FROM session ORDER BY rowid DESC LIMIT 2)";
        self.all(sql, [], |row| text(row, 0))
    }

    /// The newest first.
    pub fn leads_in(&self, directory: &str, updated_since: Millis, most: u32) -> Result<Vec<String>> {
        let sql = "SELECT id FROM session WHERE directory = ? AND +parent_id IS NULL AND time_updated >= ?
            ORDER BY time_updated DESC LIMIT ?";
        self.all(sql, (directory, updated_since, most), |row| text(row, 0))
    }

    /// A lead's workers and theirs.
    pub fn workers_of(&self, lead: &str, updated_since: Millis) -> Result<Vec<String>> {
        let sql = "WITH RECURSIVE family(id) AS (SELECT ?1 UNION
                SELECT session.id FROM family JOIN session ON parent_id = family.id WHERE time_updated >= ?2)
            SELECT id FROM family WHERE id <> ?1";
        self.all(sql, (lead, updated_since), |row| text(row, 0))
    }

    /// A session's messages in order, after the first `skipped`.
    pub fn messages(&self, session: &str, skipped: u64, most: u32) -> Result<Vec<Message>> {
        let sql = "SELECT id, time_created, data FROM message WHERE session_id = ?
            ORDER BY time_created, id LIMIT ? OFFSET ?";
        self.all(sql, (session, most, skipped.cast_signed()), |row| {
            let is_users = bytes(row, 2).starts_with(USER_MESSAGE.trim_end_matches('}').as_bytes());
            let data = if is_users { USER_MESSAGE.into() } else { text(row, 2) };
            Message { id: text(row, 0), created_at: millis(row, 1), data, own_cost: None }
        })
    }

    /// Sets the own cost of the messages that may have started or continued a worker.
    pub fn find_own_costs(&self, session: &str, messages: &mut [Message]) -> Result<()> {
        let prompts = "SELECT message.time_created FROM session JOIN message ON session_id = session.id
            WHERE parent_id = ?";
        let is_own = |at: &Millis| messages.first().is_some_and(|first| first.created_at <= *at);
        let times: Vec<_> = self.all(prompts, [session], |row| millis(row, 0))?.into_iter().filter(is_own).collect();
        for at in times {
            let earlier = messages.partition_point(|message| message.created_at <= at);
            let asker = messages[..earlier].iter_mut().rfind(|message| message.data != USER_MESSAGE);
            if let Some(asker) = asker.filter(|asker| asker.own_cost.is_none()) {
                let sql = "SELECT total(data ->> 'cost') FROM part
                    WHERE message_id = ? AND json_valid(data) AND data ->> 'type' = 'step-finish'";
                asker.own_cost = Some(self.connection.prepare_cached(sql)?.query_row([&asker.id], |row| row.get(0))?);
            }
        }
        Ok(())
    }

    /// Every state of the messages that `/undo` has deleted, from the journal.
    pub fn removed_messages(&self, session: &str) -> Result<Vec<Message>> {
        let steps = "SELECT data ->> '$.part.messageID', data ->> '$.part.cost' FROM event
            WHERE aggregate_id = ? AND type = 'message.part.updated.1' AND instr(data, 'step-finish')
                AND json_valid(data) AND data ->> '$.part.type' = 'step-finish'";
        let costs: FxHashMap<_, _> =
            self.all(steps, [session], |row| (text(row, 0), row.get(1).ok()))?.into_iter().collect();
        let sql = "SELECT data ->> '$.info.id', data ->> '$.info.time.created', data ->> '$.info' FROM event
            WHERE aggregate_id = ?1 AND type = 'message.updated.1' AND json_valid(data)
                AND data ->> '$.info.role' = 'assistant' AND data ->> '$.info.id' IN
                (SELECT data ->> 'messageID' FROM event
                    WHERE aggregate_id = ?1 AND type = 'message.removed.1' AND json_valid(data))";
        self.all(sql, [session], |row| {
            let own_cost = costs.get(&text(row, 0)).copied().flatten();
            Message { id: text(row, 0), created_at: millis(row, 1), data: text(row, 2), own_cost }
        })
    }

    /// The session that made the message of which a fork has a copy. A copy keeps its time and gets a new id, and an
    /// id begins with the time at which it was made.
    pub fn maker_of(&self, copy: &Message) -> Result<Option<String>> {
        let id_at = |at: Millis| format!("msg_{:012x}", (at << 12) & 0xffff_ffff_ffff);
        let sql = "SELECT session_id FROM message JOIN session ON session.id = session_id
            WHERE message.id BETWEEN ?1 AND ?2 AND message.time_created = ?3 AND session.time_created <= ?3
                AND parent_id IS NULL";
        let at = copy.created_at;
        let bounds = (id_at(at - ID_PRECEDES_BY), id_at(at + 1), at);
        self.connection.prepare_cached(sql)?.query_row(bounds, |row| Ok(text(row, 0))).optional()
    }

    pub fn parts(&self, message: &str) -> Result<Vec<Part>> {
        let sql = "SELECT time_updated, data FROM part WHERE message_id = ? ORDER BY id";
        self.all(sql, [message], |row| Part { updated_at: millis(row, 0), data: text(row, 1) })
    }

    /// The data of a session's parts for which `is_wanted` holds.
    pub fn parts_where(&self, session: &str, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<String>> {
        let wanted = |row: &Row| is_wanted(bytes(row, 0)).then(|| text(row, 0));
        Ok(self.all("SELECT data FROM part WHERE session_id = ?", [session], wanted)?.into_iter().flatten().collect())
    }

    fn all<T>(&self, sql: &str, values: impl Params, read: impl Fn(&Row) -> T) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_map(values, |row| Ok(read(row)))?.collect()
    }

    /// Times are in milliseconds, which two changes can share, so the nanoseconds are a hash of all that is known.
    /// The size grows with every change in the journal, so that a change in place counts as a small one.
    fn stamp_in(&self, row: &Row) -> Stamp {
        let numbers @ [_, messages, _, sequence] = [0, 1, 2, 3].map(|column| row.get(column).unwrap_or(0_i64));
        let hash = xxh3_64(numbers.map(i64::to_le_bytes).as_flattened()) % 1_000_000;
        let modified_at = millis(row, 0).max(millis(row, 2));
        Stamp {
            inode: self.inode,
            size: (messages.unsigned_abs() + 1) * BYTES_PER_MESSAGE + u64::from(u32::try_from(sequence).unwrap_or(0)),
            modified_ns: modified_at.saturating_mul(1_000_000).saturating_add(hash.cast_signed()),
        }
    }
}

fn bytes<'a>(row: &'a Row, column: usize) -> &'a [u8] {
    row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default()
}

fn text(row: &Row, column: usize) -> String {
    bstr::ByteSlice::to_str_lossy(bytes(row, column)).into_owned()
}

fn millis(row: &Row, column: usize) -> Millis {
    row.get(column).ok().filter(|&at| time::is_possible(at)).unwrap_or(0)
}
