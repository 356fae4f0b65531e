//! What needs the user: in full, and as a status line.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use anyhow::Result;
use driga_proto::time::{millis, timestamp};
use driga_proto::v1::{
    Gap, InboxItem, InboxQuery, InboxView, ItemKind, Reason, Section, SessionBrief, State, StatusQuery, StatusView,
};
use rustc_hash::FxHashMap;

use super::agents::counts;
use super::brief::brief;
use super::envelope::live_gaps;
use super::filter::Filter;
use super::{View, live_text, prompts};
use crate::caller::Caller;
use crate::engine::{Need, Observer};
use crate::evidence::SessionKey;
use crate::inbox::{Item, Kind};
use crate::state::{Session, lead_of};
use crate::store::Items;

impl View for InboxQuery {
    type Data = InboxView;

    fn need(&self) -> Need {
        Need { live: true, missed: true, ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<InboxView> {
        gaps.extend(live_gaps(observer));
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let mut items: Vec<_> = observer.inbox.unread().cloned().collect();
        if self.all {
            let mut history = observer.library.store.items(Items::ALL)?;
            history.retain(|item| !item.is_unread());
            history.sort_by_key(|item| Reverse((item.at, item.key)));
            items.extend(history);
        }
        items.retain(|item| (item.is_wait() && item.is_unread()) || Some(item.at) >= self.since.map(millis));

        let with_input = items.iter().any(Item::is_wait) && caller.is_user(observer);
        let mut items = describe(observer, &items, with_input)?;
        items.retain(|item| filter.admits_project(item.session.as_ref().and_then(|session| session.project.as_ref())));
        let prompts = prompts::list(observer, &filter, caller)?;
        let asker =
            |session: &str, worker: &Option<SessionBrief>| worker.as_ref().map_or(session.into(), |it| it.id.clone());
        for item in items.iter_mut().filter(|item| item.call.is_some()) {
            let own =
                prompts.iter().filter(|it| asker(&it.session_id, &it.worker) == asker(&item.session_id, &item.worker));
            item.prompt_ids = own.map(|prompt| prompt.id.clone()).collect();
            place(item);
        }
        Ok(InboxView { items, prompts })
    }
}

pub fn describe(observer: &mut Observer, items: &[Item], with_input: bool) -> Result<Vec<InboxItem>> {
    let mut briefs = FxHashMap::<SessionKey, SessionBrief>::default();
    let mut described = Vec::new();
    for item in items {
        let own = item.has_session().then_some(item.session).into_iter().chain(item.worker);
        for (key, agent) in own.map(|key| (key, &item.agent)).chain(item.others.iter().map(|it| (it.0, &it.1))) {
            if let Entry::Vacant(place) = briefs.entry(key) {
                place.insert(brief(observer, key, agent)?);
            }
        }
        let asker =
            observer.sessions.get(&item.worker.unwrap_or(item.session)).filter(|_| item.is_wait() && item.is_open());
        let call =
            |asker: &Session| Some(live_text::call(asker.transcript()?, asker.verdict.call.as_ref()?, with_input));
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
        };
        described.push(InboxItem {
            id: item.key.to_string(),
            session_id: briefs.get(&item.session).map(|it| it.id.clone()).unwrap_or_default(),
            kind: kind.into(),
            acknowledged_at: item.acknowledged_at.map(timestamp),
            at: Some(timestamp(item.at)),
            closed_at: item.closed_at.map(timestamp),
            reason: reason.into(),
            inferred: item.inferred,
            can_acknowledge: item.can_acknowledge(),
            session: briefs.get(&item.session).cloned(),
            worker: item.worker.and_then(|worker| briefs.get(&worker).cloned()),
            tool: item.tool.clone(),
            call: asker.map(|asker| call(asker).unwrap_or_default()),
            detail: item.detail.clone(),
            others: item.others.iter().map(|(key, _)| briefs[key].clone()).collect(),
            machine: observer.machine.clone(),
            ..InboxItem::default()
        });
    }
    described.iter_mut().for_each(place);
    Ok(described)
}

/// Sets the section from the other fields, so it follows any change to them.
pub fn place(item: &mut InboxItem) {
    item.set_section(match (item.is_history(), item.is_wait()) {
        (true, _) if !item.ack_pending => Section::History,
        (false, true) if item.prompt_ids.is_empty() => Section::Waiting,
        (false, true) => Section::Prompt,
        _ => Section::Unread,
    });
}

impl View for StatusQuery {
    type Data = StatusView;
    const RENEWS_SAMPLES: bool = false;

    fn need(&self) -> Need {
        Need { live: true, missed: true, ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<StatusView> {
        gaps.extend(live_gaps(observer));
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let mut unread = Vec::new();
        for item in observer.inbox.unread().cloned().collect::<Vec<_>>() {
            if matches!(filter, Filter::All)
                || filter.admits_project(brief(observer, item.session, "")?.project.as_ref())
            {
                unread.push(item);
            }
        }
        let Observer { sessions, projects, .. } = observer;
        let leads = sessions.values().filter(|it| it.is_live() && lead_of(sessions, it).key == it.key);
        let states = leads.filter(|lead| filter.admits(projects, lead.cwd())).map(|lead| match lead.verdict.state {
            State::Waiting if !unread.iter().any(|item| item.is_wait() && item.session == lead.key) => State::Unknown,
            state => state,
        });
        let (counts, asking) = (counts(states), observer.conversations.asking());
        Ok(StatusView {
            needs_you: counts.waiting + if asking > 0 && caller.is_user(observer) { asking } else { 0 },
            counts: Some(counts),
            unread: unread.iter().filter(|item| !item.is_wait()).count() as u32,
            oldest_wait_at: unread.first().filter(|item| item.is_wait()).map(|item| timestamp(item.at)),
        })
    }
}
