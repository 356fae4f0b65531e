//! The texts of a conversation that a search looks at, each with the entry that shows it. This is live text.

use std::io;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use driga_model::evidence::{EntryId, Locator};
use driga_model::history::{Detail, Event};
use driga_proto::time::Millis;
use driga_proto::v1::ExcerptKind;

use super::Amount;
use super::fold::{Fold, Target};
use crate::reading::json::{self, Json};
use crate::reading::{Reader, Sieve};

/// A call's result is looked for among this many of the entries after it.
const RECENT: Amount = Amount { entries: 256, details: false };
/// How many bytes before a record each attempt to replay it starts. The first usually reaches from a result to its call.
const LEAD_INS: [u64; 4] = [4 * 1024, 24 * 1024, 96 * 1024, 512 * 1024];
/// After this many records, one replay of the whole transcript is likely to cost less than one for each of the rest.
const MOST_SINGLE_REPLAYS: usize = 16;
const DEEPEST_INPUT: usize = 16;

/// Which texts are wanted.
#[derive(Clone, Copy, Default)]
pub struct Scope {
    /// Messages, replies and the user's commands.
    pub said: bool,
    pub tools: bool,
    /// The paths of completed edits.
    pub edits: bool,
}

pub struct Passage<'a> {
    pub kind: ExcerptKind,
    pub text: &'a str,
    /// A call's input and its results have the same entry.
    pub entry: EntryId,
    pub at: Option<Millis>,
    pub tool: Option<&'a str>,
}

impl Scope {
    pub fn text_of(self, event: &Event) -> Option<(ExcerptKind, String)> {
        Some(match *event {
            Event::Prompt(text) if self.said => (ExcerptKind::Message, text()?),
            Event::Reply(text) if self.said => (ExcerptKind::Reply, text()?),
            Event::Detail(Detail::Command(text)) if self.said => (ExcerptKind::Command, text()?),
            Event::Call { input, .. } if self.tools => (ExcerptKind::Call, without_keys(input()?)),
            Event::Detail(Detail::CallResult { output, .. }) if self.tools => (ExcerptKind::Result, output()?),
            Event::FileChanged(path) if self.edits => (ExcerptKind::Edit, path.into()),
            _ => return None,
        })
    }
}

/// Takes a transcript's passages in order, and may be given one twice.
pub trait Visitor {
    /// Whether a text is worth the replay that finds its entry. `at` is None if its own record does not say.
    fn wants(&self, text: &str, record: Locator, at: Option<Millis>) -> bool;

    fn visit(&mut self, passage: Passage);

    fn is_done(&self) -> bool;
}

/// The passages of one transcript. What the conversation does not show, such as a repeated reply, is not one.
pub struct Passages<'a> {
    pub reader: &'a dyn Reader,
    pub path: &'a Path,
    pub scope: Scope,
}

impl Passages<'_> {
    pub fn visit_all(&self, visitor: &mut dyn Visitor) -> io::Result<()> {
        self.replay(Locator::default(), 0..=u64::MAX, visitor).map(drop)
    }

    /// Visits at least the passages that pass the sieve and are wanted. `from` is a record that [`Reader::sift`]
    /// found, before which there are none.
    pub fn visit_wanted(
        &self,
        from: Locator,
        sieve: &Sieve,
        buffer: &mut Vec<u8>,
        visitor: &mut dyn Visitor,
    ) -> io::Result<()> {
        if !self.reader.can_replay_a_part(self.path) {
            return self.visit_all(visitor);
        }
        let (mut time, mut last_replayed, mut replays, mut rest_from) = (None, None, 0, None);
        self.reader.sift(self.path, from, sieve, buffer, &mut |record, event| {
            if let Event::Activity(at) = *event {
                time = Some((record, at));
            }
            let at = time.filter(|(of, _)| *of == record).and_then(|(_, at)| at);
            let is_wanted = || self.scope.text_of(event).is_some_and(|(_, text)| visitor.wants(&text, record, at));
            if last_replayed != Some(record) && is_wanted() {
                (last_replayed, replays) = (Some(record), replays + 1);
                // An error comes again from the replay of the rest.
                if replays > MOST_SINGLE_REPLAYS || !self.replay_one(record, visitor).unwrap_or(false) {
                    rest_from = Some(record.offset);
                }
            }
            if rest_from.is_some() || visitor.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        rest_from.map_or(Ok(()), |first| self.replay(Locator::default(), first..=u64::MAX, visitor).map(drop))
    }

    /// Returns false if no lead-in was long enough.
    fn replay_one(&self, record: Locator, visitor: &mut dyn Visitor) -> io::Result<bool> {
        for bytes in LEAD_INS {
            let lead_in = Locator { offset: record.offset.saturating_sub(bytes) };
            if self.replay(lead_in, record.offset..=record.offset, visitor)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Visits the records at these offsets. Returns false if it stopped at one that needs a longer lead-in.
    fn replay(&self, lead_in: Locator, offsets: RangeInclusive<u64>, visitor: &mut dyn Visitor) -> io::Result<bool> {
        let Self { reader, path, scope } = *self;
        let starts_at_beginning = lead_in == Locator::default();
        let mut fold = Fold::new(EntryId::file_of(path), Target::Before(None), RECENT, starts_at_beginning);
        let (mut is_understood, mut knows_turn) = (true, starts_at_beginning);
        let mut first_dated = None;
        reader.replay_from(path, lead_in, &mut |locator, event| {
            if offsets.contains(&locator.offset) {
                is_understood &= match event {
                    Event::Detail(Detail::PerhapsRedundantReply) => knows_turn,
                    // Only earlier records show whether a rewind comes before what the user typed.
                    Event::Prompt(_) | Event::Detail(Detail::Command(_)) => fold.is_past_lead_in(locator.offset),
                    _ => true,
                };
            }
            knows_turn |= matches!(event, Event::TurnStarted);
            first_dated = first_dated.or(matches!(event, Event::Activity(Some(_))).then_some(locator.offset));
            if !is_understood || locator.offset > *offsets.end() || visitor.is_done() {
                return ControlFlow::Break(());
            }
            let earlier = fold.count();
            match *event {
                // The fold would decode and summarise the input, which no passage needs.
                Event::Call { id, ref tool, gate, detached, .. } => {
                    let (tool, input) = (tool.clone(), &|| None);
                    fold.apply(locator, &Event::Call { id, tool, gate, detached, input, edits: None });
                }
                _ => fold.apply(locator, event),
            }
            let Some((kind, text)) = offsets.contains(&locator.offset).then(|| scope.text_of(event)).flatten() else {
                return ControlFlow::Continue(());
            };
            let (text, at) = (text.as_str(), fold.time());
            let entry = match *event {
                Event::FileChanged(_) => {
                    let call = fold.latest(|entry| entry.shown.tool.is_some());
                    let entry = call.map_or_else(|| EntryId::of_record(path, locator), |call| call.id);
                    visitor.visit(Passage { kind, text, entry, at, tool: None });
                    None
                }
                Event::Detail(Detail::CallResult { id, .. }) if !id.is_empty() => {
                    let call = fold.latest(|entry| entry.call_id == id);
                    is_understood = call.is_some() || starts_at_beginning;
                    call
                }
                _ => fold.latest(|_| true).filter(|_| fold.count() > earlier),
            };
            if let Some(entry) = entry {
                // An entry's index depends on the marks that earlier records may put before it.
                let is_unmarked = entry.id.index == 0 && first_dated.is_some_and(|first| first < entry.id.offset);
                is_understood = is_unmarked || fold.is_past_lead_in(entry.id.offset);
                if is_understood {
                    visitor.visit(Passage { kind, text, entry: entry.id, at, tool: entry.shown.tool.as_deref() });
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(is_understood)
    }
}

/// The values in a call's input, each on its own line. An input that is not JSON stays as it is.
fn without_keys(input: String) -> String {
    fn collect(value: Json, depth: usize, values: &mut Vec<String>) {
        let members = match value.raw().as_bytes().first() {
            _ if depth > DEEPEST_INPUT => return,
            Some(b'{') => value.entries().into_iter().map(|(_, member)| member).collect(),
            Some(b'[') => value.items(),
            Some(b'"') => return values.extend(value.string()),
            _ => return values.extend(value.source()),
        };
        members.into_iter().for_each(|member| collect(member, depth + 1, values));
    }
    let Some(value) = json::parse::<Json>(&input).filter(|it| it.raw().starts_with(['{', '['])) else { return input };
    let mut values = Vec::new();
    collect(value, 0, &mut values);
    values.join("\n")
}
