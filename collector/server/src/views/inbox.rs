//! What needs the user, what is unread, and the history.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use anyhow::Result;
use driga_fleet::Peer;
use driga_model::evidence::SessionKey;
use driga_model::inbox::{Item, Kind, rank};
use driga_model::state::Session;
use driga_proto::time::{millis, timestamp};
use driga_proto::v1::{Gap, InboxItem, InboxQuery, InboxView, ItemKind, Prompt, Reason, Section, SessionBrief};
use driga_store::Items;
use rustc_hash::FxHashMap;

use super::envelope::live_gaps;
use super::status::chats_waiting;
use super::{View, excerpts, live_text, prompts, quiet};
use crate::caller::Caller;
use crate::context::Context;
use crate::quiet::Rules;
use crate::records::Need;
use crate::records::filter::Filter;
use crate::records::naming::brief;
use crate::wire;

impl View for InboxQuery {
    type Data = InboxView;

    fn need(&self) -> Need {
        Need { missed: true, stored: self.all, ..Need::LIVE }
    }

    fn build(&self, context: &Context, caller: Caller, gaps: &mut Vec<Gap>) -> Result<InboxView> {
        gaps.extend(live_gaps(context));
        let filter = Filter::new(context, self.project.as_deref(), self.machine.as_deref())?;
        let mut items: Vec<_> = context.inbox.unread().cloned().collect();
        let is_wanted = |item: &Item| self.id.as_ref().is_none_or(|id| *id == item.key.to_string());
        let is_found = self.id.is_some() && items.iter().any(is_wanted);
        if self.all && !is_found {
            let mut history = context.history.read(|reader| reader.items(Items::ALL))?;
            history.retain(|item| !item.is_unread() && items.iter().all(|unread: &Item| unread.key != item.key));
            history.sort_by_key(|item| Reverse((item.at, item.key)));
            items.extend(history);
        }
        items.retain(is_wanted);
        items.retain(|item| (item.is_wait() && item.is_unread()) || Some(item.at) >= self.since.map(millis));

        let with_input = items.iter().any(Item::is_wait) && caller.is_user(context);
        let (stored, mut items) = (&items, describe(context, &items, with_input)?);
        excerpts::add_to_items(context, caller, &mut items, stored)?;
        let is_admitted = |it: Option<&SessionBrief>| filter.admits_project(it.and_then(|it| it.project.as_ref()));
        items.retain(|item| is_admitted(item.session.as_ref()) || item.others.iter().map(Some).any(is_admitted));
        let prompts = prompts::list(context, &filter, caller)?;
        if !prompts.is_empty() {
            gaps.extend(crate::setup::short_timeout_gaps(context));
        }
        let asker =
            |session: &str, worker: &Option<SessionBrief>| worker.as_ref().map_or(session.into(), |it| it.id.clone());
        for item in items.iter_mut().filter(|item| item.call.is_some()) {
            let own =
                prompts.iter().filter(|it| asker(&it.session_id, &it.worker) == asker(&item.session_id, &item.worker));
            item.prompt_ids = own.map(|prompt| prompt.id.clone()).collect();
            place(item);
        }
        let (chats_waiting, mutes) = (chats_waiting(context, caller), quiet::mutes(context, &filter)?);
        Ok(finish(self, InboxView { items, prompts, chats_waiting, mutes, ..InboxView::default() }))
    }
}

/// Counts what is snoozed or muted in one machine's view, and then moves it down or leaves it out, as the query says.
pub fn finish(query: &InboxQuery, mut view: InboxView) -> InboxView {
    if let Some(id) = &query.id {
        view.items.retain(|item| item.id == *id);
        view.prompts.retain(|prompt| view.items.iter().any(|item| item.prompt_ids.contains(&prompt.id)));
    }
    view.quiet = quiet::counts(&view.items, &view.mutes);
    if query.all || query.with_quiet {
        view.items.sort_by_key(depth);
        view.prompts.sort_by_key(Prompt::is_quiet);
    } else {
        view.items.retain(|item| !item.is_quiet());
        view.prompts.retain(|prompt| !prompt.is_quiet());
    }
    view
}

/// A paired machine's unread items, as this machine shows them.
pub fn remote_items(peer: &Peer, rules: &Rules) -> Vec<InboxItem> {
    let mut items = peer.inbox().items;
    for item in &mut items {
        quiet::mark_remote(rules, item);
        place(item);
    }
    items
}

pub fn describe(context: &Context, items: &[Item], with_input: bool) -> Result<Vec<InboxItem>> {
    let mut briefs = FxHashMap::<SessionKey, SessionBrief>::default();
    let mut described = Vec::new();
    for item in items {
        let own = item.has_session().then_some(item.session).into_iter().chain(item.worker);
        for (key, agent) in own.map(|key| (key, &item.agent)).chain(item.others.iter().map(|it| (it.0, &it.1))) {
            if let Entry::Vacant(place) = briefs.entry(key) {
                place.insert(brief(context, key, agent)?);
            }
        }
        let asker =
            context.sessions.get(&item.worker.unwrap_or(item.session)).filter(|_| item.is_wait() && item.is_open());
        let call =
            |asker: &Session| Some(live_text::call(asker.transcript()?, asker.verdict.call.as_ref()?, with_input));
        described.push(InboxItem {
            session: briefs.get(&item.session).cloned(),
            worker: item.worker.and_then(|worker| briefs.get(&worker).cloned()),
            call: asker.map(|asker| call(asker).unwrap_or_default()),
            others: item.others.iter().map(|(key, _)| briefs[key].clone()).collect(),
            machine: context.machine().into(),
            ..outline(context, item)
        });
    }
    Ok(described)
}

/// What an item itself says, and whether it is snoozed or muted, without describing its sessions.
pub fn outline(context: &Context, item: &Item) -> InboxItem {
    let (kind, reason) = match item.kind {
        Kind::Permission => (ItemKind::Permission, Reason::Unspecified),
        Kind::Question => (ItemKind::Question, Reason::Unspecified),
        Kind::Plan => (ItemKind::Plan, Reason::Unspecified),
        Kind::Finished => (ItemKind::Finished, Reason::Unspecified),
        Kind::Failed => (ItemKind::Failed, Reason::Error),
        Kind::RateLimited => (ItemKind::Failed, Reason::RateLimit),
        Kind::Overlap => (ItemKind::Overlap, Reason::Unspecified),
        Kind::WorktreeOverlap => (ItemKind::WorktreeOverlap, Reason::Unspecified),
        Kind::LowDisk => (ItemKind::LowDisk, Reason::Unspecified),
        Kind::LowMemory => (ItemKind::LowMemory, Reason::Unspecified),
        Kind::Dead => (ItemKind::Dead, Reason::Unspecified),
        Kind::Stalled => (ItemKind::Stalled, Reason::Unspecified),
        Kind::LongCall => (ItemKind::LongCall, Reason::Unspecified),
        Kind::Quota => (ItemKind::Quota, Reason::Unspecified),
        Kind::QuotaReset => (ItemKind::QuotaReset, Reason::Unspecified),
        Kind::Undelivered => (ItemKind::Undelivered, Reason::Unspecified),
        Kind::CutOff => (ItemKind::CutOff, Reason::Unspecified),
    };
    let mut outline = InboxItem {
        id: item.key.to_string(),
        session_id: if item.has_session() { item.session.to_string() } else { String::new() },
        kind: kind.into(),
        acknowledged_at: item.acknowledged_at.map(timestamp),
        at: Some(timestamp(item.at)),
        closed_at: item.closed_at.map(timestamp),
        reason: reason.into(),
        inferred: item.inferred,
        can_acknowledge: item.can_acknowledge(),
        tool: item.tool.clone(),
        detail: item.detail.clone(),
        sides: item.sides.clone(),
        file_count: item.file_count,
        quota: item.quota.as_deref().map(super::quota::describe),
        limit_resets_at: item.resets_at.map(timestamp),
        decision: item.answer.and_then(|it| it.decision).map(wire::decision).unwrap_or_default().into(),
        decided_in: item.answer.map(|it| wire::client(it.client)).unwrap_or_default().into(),
        ..InboxItem::default()
    };
    quiet::mark(context, item, &mut outline);
    place(&mut outline);
    outline
}

/// Sets `needs_you` and the section from the other fields. This is the one definition of Needs you.
pub fn place(item: &mut InboxItem) {
    // What an unreachable machine last said may be long over.
    let is_current = !item.is_history() && !item.ack_pending && item.stale_since.is_none() && !item.is_quiet();
    item.needs_you = is_current && wire::kind_of(item.kind()).needs_user();
    item.set_section(match item.needs_you && item.is_wait() {
        true if item.prompt_ids.is_empty() => Section::Waiting,
        true => Section::Prompt,
        false if item.is_history() && !item.ack_pending => Section::History,
        false if item.is_quiet() && !item.ack_pending => Section::Quiet,
        false => Section::Unread,
    });
}

/// Puts the items of several machines in the inbox's order, with the history last.
pub fn sort(items: &mut [InboxItem]) {
    items
        .sort_by_key(|item| (depth(item), rank(wire::kind_of(item.kind()), item.needs_you, item.at.map_or(0, millis))));
}

/// What is snoozed or muted comes below the inbox, and the history below that.
fn depth(item: &InboxItem) -> (bool, bool) {
    (item.section() == Section::History, item.section() == Section::Quiet)
}
