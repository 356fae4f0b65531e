//! Words for inbox items and prompts.

use driga_proto::v1::{Decided, Decision, InboxItem, InboxView, ItemKind, Prompt, Reason, Section};

use crate::{Tone, words};

/// Whether anyone waits. An older collector gives no sections, and then no item is taken to be harmless.
pub fn is_pressing(inbox: &InboxView) -> bool {
    let may_wait = |item: &InboxItem| matches!(item.section(), Section::Waiting | Section::Unspecified);
    !inbox.prompts.is_empty() || inbox.items.iter().any(may_wait)
}

pub fn tone(item: &InboxItem) -> Tone {
    match (item.section(), item.kind()) {
        (Section::History, _) => Tone::Dim,
        (Section::Prompt | Section::Waiting, _) => Tone::Accent,
        (_, ItemKind::Finished) => Tone::Plain,
        _ => Tone::Caution,
    }
}

/// What an item from a paired machine is waiting for.
pub fn remote_note(item: &InboxItem) -> Option<String> {
    if item.ack_pending {
        return Some("ack pending".into());
    }
    (item.remote && item.section() == Section::Waiting).then(|| format!("answer on {}", item.machine))
}

pub fn kind(item: &InboxItem) -> String {
    format!("{}{}", words::item(item.kind()), if item.inferred { "~" } else { "" })
}

pub fn names(item: &InboxItem) -> String {
    let names = item.session.iter().chain(&item.others).map(|it| words::asker(it, item.worker.as_ref()));
    names.collect::<Vec<_>>().join(" + ")
}

pub fn detail(item: &InboxItem) -> String {
    let subject = item.call.as_ref().and_then(|call| call.subject.as_deref()).or(item.detail.as_deref());
    let tool = item.tool.as_deref().filter(|_| item.kind() == ItemKind::Permission && subject.is_none());
    let detail = [words::reason(item.reason()), tool, subject, item.acknowledged_at.map(|_| "acknowledged")];
    detail.into_iter().flatten().collect::<Vec<_>>().join("  ")
}

/// What a prompt asks about: a tool, a question or a plan.
pub fn topic(prompt: &Prompt) -> &str {
    match prompt.kind() {
        Reason::Question => "question",
        Reason::Plan => "plan",
        _ => &prompt.tool,
    }
}

pub fn decided(decided: &Decided) -> String {
    let prompt = decided.prompt.clone().unwrap_or_default();
    let done = match (decided.decision(), prompt.kind()) {
        (Decision::Allow, Reason::Plan) => "Approved the plan".into(),
        (Decision::Deny, Reason::Plan) => "Rejected the plan".into(),
        (Decision::Deny, Reason::Question) => "Declined the question".into(),
        (Decision::Allow, _) => format!("Allowed {}", prompt.tool),
        (Decision::Deny, _) => format!("Denied {}", prompt.tool),
        _ => format!(
            "Answered {}",
            decided.answers.iter().map(|answer| format!("\"{answer}\"")).collect::<Vec<_>>().join(", ")
        ),
    };
    format!("{done} for {}.", words::asker(&prompt.session.unwrap_or_default(), prompt.worker.as_ref()))
}
