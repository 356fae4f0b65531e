//! Formats inbox items for the terminal.

use driga_proto::text::count;
use driga_proto::time::with_local_times;
use driga_proto::v1::{InboxItem, InboxView, ItemKind, Section};

use crate::{Tone, words};

/// Whether anything is in Needs you.
pub fn is_pressing(inbox: &InboxView) -> bool {
    inbox.prompts.iter().any(|prompt| !prompt.is_quiet())
        || inbox.chats_waiting > 0
        || inbox.items.iter().any(|item| item.needs_you)
}

/// Points to Chat's waiting cards, for a client that cannot show them.
pub fn chats_waiting(conversations: u32) -> Option<String> {
    let conversations = (conversations > 0).then(|| count(conversations, "conversation"))?;
    Some(format!("Chat waits for your decision in {conversations}. Open `driga top` or `driga web`."))
}

pub fn tone(item: &InboxItem) -> Tone {
    match (item.section(), item.kind()) {
        (Section::History | Section::Quiet, _) => Tone::Dim,
        (Section::Prompt | Section::Waiting, _) => Tone::Accent,
        (_, ItemKind::Finished | ItemKind::QuotaReset) => Tone::Plain,
        _ => Tone::Caution,
    }
}

/// Whether an item is snoozed or muted, or what one from a paired machine is waiting for.
pub fn note(item: &InboxItem) -> Option<String> {
    if item.ack_pending {
        return Some("ack pending".into());
    }
    if item.is_quiet() {
        return Some(with_local_times(&item.display_quiet));
    }
    (item.remote && item.section() == Section::Waiting).then(|| format!("answer on {}", item.machine))
}

/// Whether `~` marks the item as inferred. `stalled?` already says that it is unsure.
pub fn is_marked(item: &InboxItem) -> bool {
    item.inferred && item.kind() != ItemKind::Stalled
}

pub fn kind(item: &InboxItem) -> String {
    format!("{} {}{}", words::item_shape(item.kind()), item.display_kind, if is_marked(item) { "~" } else { "" })
}

pub fn detail(item: &InboxItem) -> String {
    let subject = item.call.as_ref().and_then(|call| call.subject.as_deref()).or(item.detail.as_deref());
    let names_tool = matches!(item.kind(), ItemKind::Permission | ItemKind::LongCall) && subject.is_none();
    let tool = item.tool.as_deref().filter(|_| names_tool);
    let acknowledged = if item.acknowledged_at.is_some() { "acknowledged" } else { "" };
    let (tool, subject) = (tool.unwrap_or_default(), subject.unwrap_or_default());
    let [reason, trouble] = [&item.display_reason, &item.display_trouble].map(|words| with_local_times(words));
    let parts = [reason.as_str(), tool, subject, &trouble, &item.display_answer, acknowledged, &item.display_reply];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}
