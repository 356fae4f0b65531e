//! Folds the events of a window of records into one page of entries.

use std::collections::VecDeque;

use driga_model::evidence::{EntryId, Locator, Turn, digest};
use driga_model::history::{Detail, Event, Outcome, Text};
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::{CallOutcome, InputField, LogEntry, LogKind};

use super::{Amount, Page};
use crate::prompts::call_input;

/// A window's first records may repeat or depend on earlier ones, so the entries of this many are never used.
pub const LEAD_IN: usize = 4;
const LONGEST_TEXT: usize = 32 * 1024;
const LONGEST_TEXT_IN_DETAIL: usize = 1024 * 1024;
const LARGEST_PAGE: usize = 8 * 1024 * 1024;
const LONGEST_TOOL_NAME: usize = 200;
/// How far past a page's end the results of its calls are looked for.
const FURTHEST_RESULT: u64 = 64 * 1024 * 1024;
const CALLS_REMEMBERED: usize = 256;

/// A record's offset, and an entry's index among those of that record.
pub type Place = (u64, u32);

#[derive(Clone, Copy)]
pub enum Target {
    /// The entries before a place, or before the end.
    Before(Option<Place>),
    /// The last entry at or before a place, and those after it.
    From(Place),
}

pub struct Entry {
    pub shown: LogEntry,
    /// The agent's id for a call.
    pub call_id: String,
    /// As in [`Detail::CallSpawned`].
    pub workers: Vec<String>,
    pub(super) id: EntryId,
}

impl Entry {
    pub fn size(&self) -> usize {
        let LogEntry { text, input, result, .. } = &self.shown;
        let input: usize = input.iter().map(|field| field.name.len() + field.value.len()).sum();
        text.len() + input + result.as_ref().map_or(0, String::len)
    }
}

#[derive(Default)]
struct Record {
    offset: u64,
    entries: u32,
    is_shortened: bool,
    has_redundant_reply: bool,
}

pub struct Fold {
    file: u32,
    target: Target,
    amount: Amount,
    starts_at_beginning: bool,
    record: Record,
    at: Option<Millis>,
    entries: VecDeque<Entry>,
    size: usize,
    /// How many entries the window has before the target.
    found: usize,
    has_dropped: bool,
    /// The offsets of the first records that gave entries.
    lead_in: Vec<u64>,
    /// The offset of the first entry after the page.
    ended_at: Option<u64>,
    last_kind: LogKind,
    /// Some agents write a call again whenever it changes.
    recent_calls: VecDeque<i64>,
}

impl Fold {
    pub fn new(file: u32, target: Target, amount: Amount, starts_at_beginning: bool) -> Self {
        Self {
            file,
            target,
            amount,
            starts_at_beginning,
            record: Record::default(),
            at: None,
            entries: VecDeque::new(),
            size: 0,
            found: 0,
            has_dropped: false,
            lead_in: Vec::new(),
            ended_at: None,
            last_kind: LogKind::Unspecified,
            recent_calls: VecDeque::new(),
        }
    }

    pub fn apply(&mut self, locator: Locator, event: &Event) {
        if locator.offset != self.record.offset {
            self.record = Record { offset: locator.offset, ..Record::default() };
        }
        match *event {
            Event::Activity(at) => self.at = at.or(self.at),
            Event::Prompt(text) => self.add_text(LogKind::Message, text),
            Event::Reply(_) if std::mem::take(&mut self.record.has_redundant_reply) => {}
            Event::Reply(text) => self.add_text(LogKind::Reply, text),
            Event::Failure(text) => self.add_text(LogKind::Error, text),
            Event::Call { id, ref tool, input, .. } if !id.is_empty() => self.add_call(id, tool.as_deref(), input),
            Event::TurnStarted => self.abandon_calls(),
            Event::TurnEnded(ending) => {
                self.abandon_calls();
                match (ending, self.last_kind) {
                    (_, LogKind::Interruption) if ending == Turn::Interrupted => {}
                    (Turn::Interrupted, _) => self.add_mark(LogKind::Interruption, "Interrupted"),
                    (_, LogKind::Error) => {}
                    (Turn::Failed | Turn::RateLimited, _) => self.add_mark(LogKind::Error, "The turn failed"),
                    _ => {}
                }
            }
            Event::Detail(ref detail) => self.apply_detail(detail),
            _ => {}
        }
    }

    /// How many entries have come before the target so far.
    pub fn count(&self) -> usize {
        self.found
    }

    /// The time of the current record.
    pub fn time(&self) -> Option<Millis> {
        self.at
    }

    pub fn latest(&self, is_wanted: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| is_wanted(entry))
    }

    /// Whether later records can no longer change the result.
    pub fn is_done(&self) -> bool {
        let is_open = |entry: &Entry| entry.shown.outcome() == CallOutcome::Running;
        self.ended_at.is_some_and(|end| {
            !self.is_window_enough() || self.record.offset - end > FURTHEST_RESULT || !self.entries.iter().any(is_open)
        })
    }

    /// If the window was too short, the error says how many entries it had before the target.
    pub fn finish(self) -> Result<Page, usize> {
        if !self.is_window_enough() {
            return Err(self.found);
        }
        Ok(Page { has_earlier: self.has_dropped, has_later: self.ended_at.is_some(), entries: self.entries.into() })
    }

    /// Whether the record at this offset follows the [`LEAD_IN`], or needs none.
    pub fn is_past_lead_in(&self, offset: u64) -> bool {
        self.starts_at_beginning || self.lead_in.get(LEAD_IN - 1).is_some_and(|&last| offset > last)
    }

    fn is_window_enough(&self) -> bool {
        self.is_past_lead_in(self.entries.front().map_or(0, |first| first.id.offset))
    }

    fn apply_detail(&mut self, detail: &Detail) {
        match *detail {
            Detail::CallResult { id, outcome, output } => self.settle_call(id, outcome, output),
            Detail::CallSpawned { id, worker } => {
                let call = self.entries.iter_mut().rfind(|entry| entry.call_id == id);
                if let Some(call) = call.filter(|_| !id.is_empty() && !worker.is_empty()) {
                    call.workers.push(worker.into());
                }
            }
            Detail::Command(text) => self.add_text(LogKind::Command, text),
            Detail::Notice(text) => self.add_text(LogKind::Notice, text),
            Detail::Compacted => self.add_mark(LogKind::Compaction, "Compacted: the agent goes on from a summary"),
            Detail::Rewound => self.add_mark(LogKind::Rewind, "Rewound to an earlier message"),
            Detail::Forked => self.add_mark(LogKind::Fork, "Forked from another session"),
            Detail::RedundantReply => self.record.has_redundant_reply = true,
            Detail::PerhapsRedundantReply => {}
            Detail::Shortened => self.record.is_shortened = true,
        }
    }

    fn longest_text(&self) -> usize {
        if self.amount.details { LONGEST_TEXT_IN_DETAIL } else { LONGEST_TEXT }
    }

    fn add_mark(&mut self, kind: LogKind, text: &str) {
        self.add(kind, "", LogEntry { text: text.into(), ..LogEntry::default() });
    }

    fn add_text(&mut self, kind: LogKind, text: Text) {
        let Some(mut text) = text().filter(|text| !text.trim().is_empty()) else { return };
        let cut = shorten(&mut text, self.longest_text()) || self.record.is_shortened;
        self.add(kind, "", LogEntry { text, cut, ..LogEntry::default() });
    }

    fn add_call(&mut self, id: &str, tool: Option<&str>, input: Text) {
        let key = digest(&[id]);
        if self.recent_calls.contains(&key) {
            return;
        }
        self.recent_calls.truncate(CALLS_REMEMBERED - 1);
        self.recent_calls.push_front(key);

        let input = input().unwrap_or_default();
        let mut fields = call_input::fields(&input, &[]);
        if fields.is_empty() && !matches!(input.trim(), "" | "{}") {
            fields.push(InputField { name: "input".into(), value: input.clone(), ..InputField::default() });
        }
        let tool = tool.unwrap_or("tool");
        let mut call = LogEntry {
            text: call_input::summary(&input, &fields),
            tool: Some(tool[..tool.floor_char_boundary(LONGEST_TOOL_NAME)].into()),
            outcome: CallOutcome::Running.into(),
            ..LogEntry::default()
        };
        if self.amount.details {
            let cuts = fields.iter_mut().map(|field| shorten(&mut field.value, LONGEST_TEXT_IN_DETAIL));
            call.cut = cuts.fold(self.record.is_shortened, |any, cut| any | cut);
            call.input = fields;
        }
        self.add(LogKind::Call, id, call);
    }

    fn settle_call(&mut self, id: &str, outcome: Outcome, output: Text) {
        let Some(call) = self.entries.iter_mut().rfind(|entry| !id.is_empty() && entry.call_id == id) else { return };
        // Of two records of one result, only one may say that the call went wrong.
        if !matches!(call.shown.outcome(), CallOutcome::Failed | CallOutcome::Denied) {
            call.shown.set_outcome(match outcome {
                Outcome::Succeeded => CallOutcome::Succeeded,
                Outcome::Failed => CallOutcome::Failed,
                Outcome::Denied => CallOutcome::Denied,
                Outcome::Background => CallOutcome::Background,
                Outcome::Interrupted => CallOutcome::Unfinished,
            });
        }
        if let Some(mut result) = self.amount.details.then(output).flatten() {
            self.size -= call.size();
            call.shown.cut |= shorten(&mut result, LONGEST_TEXT_IN_DETAIL) || self.record.is_shortened;
            call.shown.result = Some(result);
            self.size += call.size();
        }
    }

    fn abandon_calls(&mut self) {
        let running = self.entries.iter_mut().filter(|entry| entry.shown.outcome() == CallOutcome::Running);
        running.for_each(|call| call.shown.set_outcome(CallOutcome::Unfinished));
    }

    fn add(&mut self, kind: LogKind, call_id: &str, shown: LogEntry) {
        let place @ (offset, index) = (self.record.offset, self.record.entries);
        self.record.entries += 1;
        self.last_kind = kind;
        if index == 0 && self.lead_in.len() < LEAD_IN {
            self.lead_in.push(offset);
        }
        let is_full = self.entries.len() >= self.amount.entries || self.size > LARGEST_PAGE;
        // How many of the entries before the target are kept, when this is one of them.
        let kept = match self.target {
            Target::Before(end) if end.is_none_or(|end| place < end) => Some(self.amount.entries),
            Target::From(start) if place <= start => Some(1),
            Target::From(_) if !is_full && self.ended_at.is_none() && self.is_start_sure() => None,
            _ => return self.ended_at = self.ended_at.or(Some(offset)),
        };
        let id = EntryId { file: self.file, offset, index };
        let shown = LogEntry { id: id.to_string(), at: self.at.map(timestamp), kind: kind.into(), ..shown };
        let entry = Entry { shown, call_id: call_id.into(), workers: Vec::new(), id };
        self.size += entry.size();
        self.entries.push_back(entry);
        let Some(kept) = kept else { return };
        self.found += 1;
        while self.entries.len() > kept || (self.size > LARGEST_PAGE && self.entries.len() > 1) {
            self.size -= self.entries.pop_front().map_or(0, |entry| entry.size());
            self.has_dropped = true;
        }
    }

    /// Whether the entry that a page begins with is known, so that it is worth reading on.
    fn is_start_sure(&self) -> bool {
        self.starts_at_beginning || (self.found > 0 && self.is_window_enough())
    }
}

/// Returns whether anything was cut.
fn shorten(text: &mut String, longest: usize) -> bool {
    let is_long = text.len() > longest;
    if is_long {
        text.truncate(text.floor_char_boundary(longest));
        text.shrink_to_fit();
    }
    is_long
}
