//! What an alert says. It may leave the machine, so it holds no live text, and for a wait or warning no title or path.

use anyhow::Result;
use driga_model::inbox::Item;
use driga_proto::text::{count, visible};
use driga_proto::v1::{InboxItem, ItemKind, Reason};
use driga_words::{AddWords, quota};
use serde::Serialize;

use crate::context::Context;
use crate::views::inbox::describe;

#[derive(Serialize)]
pub struct Event {
    pub summary: String,
    pub message: String,
    #[serde(flatten)]
    first: Subject,
    /// Those that the throttle joined to the first.
    more: Vec<Subject>,
}

#[derive(Serialize)]
struct Subject {
    id: String,
    /// Opens the item in a browser that is logged in.
    url: Option<String>,
    session_id: String,
    kind: ItemKind,
    at: Option<String>,
    agent: String,
    machine: String,
    project: Option<String>,
    /// The name of the linked worktree, if the session is in one.
    worktree: Option<String>,
    tool: Option<String>,
    inferred: bool,
    /// It has alerted before: a wait that is unanswered, or an item whose snooze has ended.
    repeat: bool,
    title: Option<String>,
    last_reply: Option<String>,
}

impl Event {
    /// Each remote item comes with its description and its last reply. None if there is no item at all.
    pub fn of(
        context: &Context,
        local: &[Item],
        remote: Vec<(Item, InboxItem, Option<String>)>,
    ) -> Result<Option<Self>> {
        let mut items = Vec::new();
        for (item, described) in local.iter().zip(describe(context, local, false)?) {
            let finished = if item.is_outcome() { context.recall(item.session)? } else { None };
            let reply = finished.and_then(|session| session.transcript()?.reply_snippet.as_ref().map(Into::into));
            items.push((item.clone(), described, reply));
        }
        items.extend(remote);
        items.sort_by_key(|(item, ..)| item.rank());
        let Some((item, described, _)) = items.first() else { return Ok(None) };
        let (what, has_session) = (happening(described, item.alerts > 0), item.has_session());
        let is_conflict = described.kind() == ItemKind::WorktreeOverlap && !described.sides.is_empty();
        let sides = is_conflict.then(|| format!("Between {}", described.sides.join(" and ")));
        let quota = described.quota.clone().map(AddWords::with_words);
        let machine =
            if described.remote && has_session { format!(" on {}", described.machine) } else { String::new() };
        let mut more: Vec<_> = items.into_iter().map(|(item, it, reply)| subject(context, &item, it, reply)).collect();
        let first = more.remove(0);
        let place = match (&first.project, &first.worktree) {
            (Some(project), Some(worktree)) => format!(" in {project} ({worktree})"),
            (Some(project), None) => format!(" in {project}"),
            (None, _) => String::new(),
        };
        let others = (!more.is_empty()).then(|| format!("and {} in `driga inbox`", count(more.len(), "more item")));
        let reset = quota
            .as_ref()
            .map(|quota| driga_proto::time::with_local_times(&quota.display_reset))
            .filter(|reset| !reset.is_empty());
        let details: Vec<_> =
            [first.tool.clone(), first.title.clone(), sides, reset, others].into_iter().flatten().collect();
        let who = if has_session { &first.agent } else { &first.machine };
        let summary = quota.map_or_else(|| format!("{who}{place}{machine} {what}"), |it| quota::warning(&it));
        let summary = visible(&summary).into_owned();
        Ok(Some(Self { summary, message: visible(&details.join(" · ")).into_owned(), first, more }))
    }
}

fn happening(item: &InboxItem, is_repeat: bool) -> &'static str {
    match (item.kind(), item.reason()) {
        _ if is_repeat && item.is_wait() => "is still waiting for you",
        (ItemKind::Question, _) => "has a question",
        (ItemKind::Plan, _) => "has a plan for you",
        (ItemKind::Finished, _) => "has finished",
        (ItemKind::Failed, Reason::RateLimit) => "hit a rate limit",
        (ItemKind::Failed, _) => "has failed",
        (ItemKind::Overlap, _) => "changed the same file as another session",
        (ItemKind::WorktreeOverlap, _) => "has changes that conflict",
        (ItemKind::LowDisk, _) => "is low on disk",
        (ItemKind::LowMemory, _) => "is low on memory",
        (ItemKind::Dead, _) => "died in the middle of a turn",
        (ItemKind::Stalled, _) => "seems to have stalled",
        (ItemKind::LongCall, _) => "has been in one tool call for an hour",
        (ItemKind::Quota, _) => "is close to a quota",
        (ItemKind::QuotaReset, _) => "can go on: its quota has reset",
        (ItemKind::CutOff, _) => "has sessions that were cut off: `driga restore` reopens them",
        (ItemKind::Undelivered, _) => "has not taken your message",
        (ItemKind::Permission | ItemKind::Unspecified, _) => "needs permission",
    }
}

fn subject(context: &Context, item: &Item, described: InboxItem, last_reply: Option<String>) -> Subject {
    let kind = described.kind();
    let session = described.session.unwrap_or_default();
    Subject {
        url: context.collector.web_status.item_url(&context.config.web, &described.id),
        id: described.id,
        session_id: described.session_id,
        kind,
        at: jiff::Timestamp::from_millisecond(item.at).ok().map(|at| at.to_string()),
        agent: session.agent,
        machine: described.machine,
        worktree: session.project.as_ref().and_then(|project| project.worktree.clone()),
        project: session.project.map(|project| project.name),
        tool: described.tool,
        inferred: item.inferred,
        repeat: item.alerts > 0,
        title: session.title.filter(|_| item.is_outcome()),
        last_reply,
    }
}
