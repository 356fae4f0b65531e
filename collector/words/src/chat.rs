//! Words for Chat's entries and time limits, and for what each of its actions did.

use driga_proto::text::count;
use driga_proto::time::{MINUTE, Millis, SECOND};
use driga_proto::v1::{
    Acknowledged, ChatEntry, CleanupAction, CleanupOutcome, EntryKind, Jumped, Killed, Removals, Summaries, Summarized,
};

use crate::AddWords;

impl AddWords for ChatEntry {
    fn add_words(&mut self) {
        self.card.add_words();
        self.sessions.add_words();
        // The capture policy marks its cut with an ellipsis. A reply that was cut for its length has none.
        self.display_text_lost = matches!(self.kind(), EntryKind::User | EntryKind::Reply)
            && self.text.as_ref().is_none_or(|text| self.cut && text.ends_with('…'));
    }
}

/// Such as "30 minutes" or "90 seconds".
pub fn time_limit(length: Millis) -> String {
    if length % MINUTE == 0 { count(length / MINUTE, "minute") } else { count(length / SECOND, "second") }
}

pub fn acknowledged(done: &Acknowledged) -> String {
    format!("Acknowledged {}.", count(done.items.len(), "item"))
}

pub fn jumped(jump: &Jumped) -> String {
    let name = jump.session.as_ref().map_or("the session", |session| &session.display_name);
    match &jump.attach_command {
        Some(command) => format!("No terminal shows {name}. Attach with: {command}"),
        None if jump.jumped => format!("Went to {name}: {}.", jump.message),
        None => format!("Cannot jump to {name}: {}.", jump.message),
    }
}

pub fn summarized(done: &Summaries) -> String {
    let line = |project: &Summarized| match &project.summary {
        Some(summary) if project.failure.is_none() => format!("{}: {}", project.name, summary.text),
        _ => format!("Could not summarize {}: {}", project.name, project.failure()),
    };
    lines(done.projects.iter().map(line))
}

pub fn killed(done: &Killed) -> String {
    let others = [&done.display_survivors, &done.display_left_alone];
    lines(done.display_done.iter().chain(others).chain(&done.display_spared).cloned())
}

pub fn removed(done: &Removals) -> String {
    let line = |action: &CleanupAction| {
        let worktree = action.candidate.clone().unwrap_or_default();
        match action.outcome() {
            CleanupOutcome::Removed => format!("Removed {}. {}", worktree.path, action.display_fate).trim_end().into(),
            _ => format!("Did not remove {}: {}.", worktree.path, worktree.reasons.join("; ")),
        }
    };
    lines(done.actions.iter().map(line))
}

fn lines(sentences: impl Iterator<Item = String>) -> String {
    sentences.filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join("\n")
}
