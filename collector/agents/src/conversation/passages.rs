//! The texts of a conversation that a search looks at, each with the entry that shows it. This is live text.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use driga_model::evidence::{EntryId, Locator};
use driga_model::history::{Detail, Event};
use driga_proto::time::Millis;
use driga_proto::v1::ExcerptKind;

use super::Amount;
use super::fold::{Fold, Target};
use crate::reading::json::{self, Json};
use crate::reading::{Reader, Sieve, Stretch};

/// A call's result is looked for among this many of the entries after it.
const RECENT: Amount = Amount { entries: 256, details: false };
/// How many bytes before its lead-in each attempt at a stretch starts.
const FURTHER_BACK: [u64; 3] = [0, 64 * 1024, 512 * 1024];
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

/// Visits a transcript's passages in order. What the conversation does not show, such as a repeated reply, is not one.
/// Of its texts, only those in a record that passes one of the sieves are sure to be visited.
pub fn visit_passages(
    reader: &dyn Reader,
    path: &Path,
    scope: Scope,
    sieves: &[&Sieve],
    buffer: &mut Vec<u8>,
    is_cancelled: &dyn Fn() -> bool,
    visit: &mut dyn FnMut(Passage),
) -> io::Result<()> {
    let stretches = if scope.edits { vec![Stretch::WHOLE] } else { reader.stretches(path, sieves, buffer)? };
    'stretches: for stretch in stretches {
        // A later attempt skips the passages that the earlier ones delivered.
        let mut visited = 0;
        let mut attempt = |stretch| {
            let mut repeats = visited;
            visit_stretch(reader, path, stretch, scope, is_cancelled, &mut |passage| match repeats {
                0 => {
                    visited += 1;
                    visit(passage);
                }
                _ => repeats -= 1,
            })
        };
        if attempt(Stretch { lead_in: stretch.short_lead_in, ..stretch })? {
            continue;
        }
        for bytes in FURTHER_BACK {
            let lead_in = reader.back_from(path, Some(stretch.lead_in), bytes)?;
            if attempt(Stretch { lead_in, ..stretch })? {
                continue 'stretches;
            }
        }
        // The later stretches are read in the same pass, so that no transcript is read from its start twice.
        return attempt(Stretch { first: stretch.first, ..Stretch::WHOLE }).map(drop);
    }
    Ok(())
}

/// Returns false if it stopped at a record that cannot be understood without a longer lead-in.
fn visit_stretch(
    reader: &dyn Reader,
    path: &Path,
    Stretch { lead_in, first, last, .. }: Stretch,
    scope: Scope,
    is_cancelled: &dyn Fn() -> bool,
    visit: &mut dyn FnMut(Passage),
) -> io::Result<bool> {
    let starts_at_beginning = lead_in == Locator::default();
    let mut fold = Fold::new(EntryId::file_of(path), Target::Before(None), RECENT, starts_at_beginning);
    // Codex repeats a turn's last reply at its end, which is told from a new one by the turn's earlier records.
    let (mut is_understood, mut knows_turn) = (true, starts_at_beginning);
    reader.replay_from(path, lead_in, &mut |locator, event| {
        if (first.offset..=last.offset).contains(&locator.offset) {
            is_understood &= match event {
                Event::Reply(_) => knows_turn && fold.is_past_lead_in(locator.offset),
                Event::Prompt(_) | Event::Detail(Detail::Command(_)) => fold.is_past_lead_in(locator.offset),
                _ => true,
            };
        }
        knows_turn |= matches!(event, Event::TurnStarted | Event::Reply(_));
        if !is_understood || locator.offset > last.offset || is_cancelled() {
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
        let Some((kind, text)) = (locator.offset >= first.offset).then(|| scope.text_of(event)).flatten() else {
            return ControlFlow::Continue(());
        };
        let (text, at) = (text.as_str(), fold.time());
        let entry = match *event {
            Event::FileChanged(_) => {
                let call = fold.latest(|entry| entry.shown.tool.is_some());
                let entry = call.map_or_else(|| EntryId::of_record(path, locator), |call| call.id);
                visit(Passage { kind, text, entry, at, tool: None });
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
            is_understood = fold.is_past_lead_in(entry.id.offset) || entry.id.index == 0;
            if is_understood {
                visit(Passage { kind, text, entry: entry.id, at, tool: entry.shown.tool.as_deref() });
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(is_cancelled() || is_understood)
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
