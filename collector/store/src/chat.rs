//! Chat's conversations, and what of them may be stored.

use anyhow::Result;
use driga_model::capture::Policy;
use driga_proto::time::{DAY, Millis, millis, timestamp};
use driga_proto::v1::{Card, ChatEntry, Trust};
use rusqlite::{Connection, Row, params};

use crate::rows::readable_rows;

pub const KEPT_FOR: Millis = 30 * DAY;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    pub id: String,
    pub title: Option<String>,
    /// The title is the start of a message, so the policy for messages applies to it.
    pub is_title_quoted: bool,
    pub directory: String,
    /// Driga created the directory, which is not a project.
    pub is_scratch: bool,
    /// Full auto is temporary, and is never stored here.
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
    ChatEntry { text, cut, card, sessions: Vec::new(), answered_by: entry.answered_by.clone(), ..*entry }
}

/// An entry whose index skips more than this many is taken to be damaged.
const WIDEST_GAP: usize = 100_000;

pub(crate) fn put(connection: &Connection, header: &Header, entries: &[ChatEntry]) -> Result<()> {
    let Header { id, title, is_title_quoted, directory, is_scratch, trust, session, is_closed, started_at, active_at } =
        header;
    let trust = i32::from(*trust);
    let row =
        params![id, title, is_title_quoted, directory, is_scratch, trust, session, is_closed, started_at, active_at];
    connection.prepare_cached("REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
    let mut put =
        connection.prepare_cached("REPLACE INTO chat_entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for ChatEntry { index, kind, state, at, text, cut, card, answered_by, .. } in entries {
        let (at, card) = (at.map(millis), card.as_ref());
        let (card_id, asked) = (card.map(|it| &it.id), card.map(|it| it.asked));
        // For a message or a reply, the column `tool` names the program that answered.
        let tool = card.map(|it| &it.tool).or((!answered_by.is_empty()).then_some(answered_by));
        let (status, by, trust) = (card.map(|it| it.status), card.map(|it| it.decided_by), card.map(|it| it.trust));
        put.execute(params![id, index, kind, state, at, text, cut, card_id, tool, status, asked, by, trust])?;
    }
    Ok(())
}

pub(crate) fn all(connection: &Connection) -> Result<Vec<(Header, Vec<ChatEntry>)>> {
    let sql = "SELECT * FROM chat_entries WHERE conversation = ? ORDER BY position";
    let with_entries = |header: Header| {
        let mut found = Vec::<ChatEntry>::new();
        for entry in readable_rows(connection, sql, [&header.id], |row| read_entry(row, &header.directory))? {
            if entry.index as usize > found.len() + WIDEST_GAP {
                break;
            }
            // An entry that was lost leaves a gap, which must not move the entries after it.
            let missing = found.len() as u32..entry.index;
            found.extend(missing.map(|index| ChatEntry { index, at: entry.at, ..ChatEntry::default() }));
            found.push(entry);
        }
        Ok((header, found))
    };
    readable_rows(connection, "SELECT * FROM conversations", [], read_header)?.into_iter().map(with_entries).collect()
}

fn read_header(row: &Row) -> Result<Header> {
    let trust = Trust::try_from(row.get::<_, i32>("trust")?).ok().filter(|&trust| trust != Trust::FullAuto);
    Ok(Header {
        id: row.get("id")?,
        title: row.get("title")?,
        is_title_quoted: row.get("is_title_quoted")?,
        directory: row.get("directory")?,
        is_scratch: row.get("is_scratch")?,
        trust: trust.unwrap_or(Trust::Confirm),
        session: row.get("session")?,
        is_closed: row.get("is_closed")?,
        started_at: row.get("started_at")?,
        active_at: row.get("active_at")?,
    })
}

fn read_entry(row: &Row, directory: &str) -> Result<ChatEntry> {
    let card = |id| {
        anyhow::Ok(Card {
            id,
            tool: row.get("tool")?,
            directory: directory.into(),
            status: row.get("status")?,
            asked: row.get("asked")?,
            decided_by: row.get("decided_by")?,
            trust: row.get("trust")?,
            ..Card::default()
        })
    };
    let card = row.get::<_, Option<String>>("card")?.map(card).transpose()?;
    Ok(ChatEntry {
        answered_by: row.get::<_, Option<String>>("tool")?.filter(|_| card.is_none()).unwrap_or_default(),
        index: row.get("position")?,
        kind: row.get("kind")?,
        state: row.get("state")?,
        at: Some(timestamp(row.get("at")?)),
        text: row.get("text")?,
        cut: row.get("cut")?,
        card,
        ..ChatEntry::default()
    })
}

pub(crate) fn restrict(connection: &Connection, policy: Policy) -> Result<()> {
    if policy < Policy::Snippets {
        connection.execute("UPDATE chat_entries SET text = NULL, cut = 0 WHERE text IS NOT NULL", [])?;
        connection
            .execute("UPDATE conversations SET title = NULL WHERE is_title_quoted OR ?", [policy < Policy::Titles])?;
    }
    Ok(())
}

/// A conversation that is still in use loses only the text of its old messages.
pub(crate) fn prune(connection: &Connection, before: Millis) -> Result<()> {
    for sql in [
        "DELETE FROM chat_entries WHERE conversation IN (SELECT id FROM conversations WHERE active_at < ?)",
        "DELETE FROM conversations WHERE active_at < ?",
        "DELETE FROM chat_entries WHERE at < ? AND conversation NOT IN (SELECT id FROM conversations)",
        "UPDATE chat_entries SET text = NULL, cut = 0 WHERE at < ? AND text IS NOT NULL",
    ] {
        connection.execute(sql, [before])?;
    }
    Ok(())
}
