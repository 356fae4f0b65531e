//! Reads a page of a session's conversation from its transcripts. This is live text.
//!
//! Parsers read forwards, so a page is found by replaying a window of records that ends at it. The window grows until
//! it holds the page, and only the page is kept, so neither time nor memory depends on the size of the file.

mod fold;
mod passages;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use driga_model::evidence::{EntryId, Locator, Transcript};

pub use self::fold::Entry;
use self::fold::{Fold, Place, Target};
pub use self::passages::{Passage, Passages, Scope, Visitor};
use crate::Agent;
use crate::reading::Reader;

const FIRST_WINDOW: u64 = 32 * 1024;
const FIRST_WINDOW_PER_ENTRY: u64 = 2 * 1024;

#[derive(Clone, Copy, Debug)]
pub enum Position {
    Start,
    From(EntryId),
    Before(EntryId),
    End,
}

#[derive(Clone, Copy)]
pub struct Amount {
    pub entries: usize,
    /// Adds calls' inputs and results, and keeps more of long texts.
    pub details: bool,
}

#[derive(Default)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub has_earlier: bool,
    pub has_later: bool,
}

pub struct Conversation<'a> {
    reader: &'static dyn Reader,
    /// Oldest first.
    files: Vec<&'a Path>,
}

impl<'a> Conversation<'a> {
    /// `transcripts` are those of one session, newest first.
    pub fn new(agent: &dyn Agent, transcripts: &'a [Arc<Transcript>]) -> Self {
        let mut present: Vec<_> = transcripts.iter().filter(|transcript| !transcript.gone).collect();
        present.truncate(if agent.splits_conversations() { usize::MAX } else { 1 });
        present.sort_by_key(|transcript| (transcript.started_at, EntryId::file_of(&transcript.path)));
        present.dedup_by_key(|transcript| EntryId::file_of(&transcript.path));
        Self { reader: agent.reader(), files: present.into_iter().map(|transcript| &*transcript.path).collect() }
    }

    /// The transcripts that make up the conversation, oldest first.
    pub fn files(self) -> Vec<&'a Path> {
        self.files
    }

    /// Fails with `InvalidInput` if the position names a file that is not one of these.
    pub fn page(&self, position: Position, amount: Amount) -> io::Result<Page> {
        let locate = |id: EntryId| {
            let file = self.files.iter().position(|path| EntryId::file_of(path) == id.file);
            file.map(|file| (file, (id.offset, id.index))).ok_or(io::ErrorKind::InvalidInput)
        };
        match position {
            Position::Start => self.forwards((0, (0, 0)), amount),
            Position::From(id) => self.forwards(locate(id)?, amount),
            Position::Before(id) => locate(id).map(|(file, place)| self.backwards(file + 1, Some(place), amount))?,
            Position::End => self.backwards(self.files.len(), None, amount),
        }
    }

    fn forwards(&self, (first, mut start): (usize, Place), amount: Amount) -> io::Result<Page> {
        let mut page = Page { has_earlier: first > 0, ..Page::default() };
        for path in &self.files[first..] {
            let entries = amount.entries - page.entries.len();
            if entries == 0 || page.has_later {
                return Ok(Page { has_later: true, ..page });
            }
            let part = self.read(path, Target::From(std::mem::take(&mut start)), Amount { entries, ..amount })?;
            page.entries.extend(part.entries);
            (page.has_earlier, page.has_later) = (page.has_earlier || part.has_earlier, part.has_later);
        }
        Ok(page)
    }

    /// Reads back through the first `files` files, from `end` in the last of them.
    fn backwards(&self, files: usize, mut end: Option<Place>, amount: Amount) -> io::Result<Page> {
        let mut page = Page { has_later: end.is_some(), ..Page::default() };
        for path in self.files[..files].iter().rev() {
            let entries = amount.entries - page.entries.len();
            if entries == 0 || page.has_earlier {
                return Ok(Page { has_earlier: true, ..page });
            }
            let part = self.read(path, Target::Before(end.take()), Amount { entries, ..amount })?;
            page.entries.splice(..0, part.entries);
            page.has_earlier = part.has_earlier;
        }
        Ok(page)
    }

    fn read(&self, path: &Path, target: Target, amount: Amount) -> io::Result<Page> {
        let (anchor, entries_behind) = match target {
            Target::Before(end) => (end, amount.entries),
            Target::From(start) => (Some(start), 1),
        };
        let anchor = anchor.map(|(offset, _)| Locator { offset });
        let mut window = FIRST_WINDOW + FIRST_WINDOW_PER_ENTRY * entries_behind as u64;
        loop {
            let from = self.reader.back_from(path, anchor, window)?;
            let mut fold = Fold::new(EntryId::file_of(path), target, amount, from == Locator::default());
            self.reader.replay_from(path, from, &mut |locator, event| {
                fold.apply(locator, event);
                if fold.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            match fold.finish() {
                Ok(page) => return Ok(page),
                Err(found) => {
                    let percent = 125 * (entries_behind + 2 * fold::LEAD_IN) / found.max(1);
                    window = window.saturating_mul(percent.clamp(200, 800) as u64) / 100;
                }
            }
        }
    }
}
