//! One Needs you for all machines.

use driga_proto::time::{Millis, millis};
use driga_proto::v1::*;
use prost::Message;
use tonic::Status;

use super::sessions::live_families;
use super::{Merge, Remote, scope};
use crate::fleet::{Answer, Subject};
use crate::views::agents::counts;
use crate::views::inbox::place;

fn unread(remote: &Remote) -> Vec<InboxItem> {
    let mut items = remote.peer.inbox().items;
    items.retain(|item| remote.admits(item.session.as_ref().and_then(|session| session.project.as_ref())));
    items
}

impl Merge for InboxQuery {
    const SUBJECT: Subject = Subject::Inbox;
    const USES_FOLLOWED: bool = true;

    scope!();

    fn query(&self, project: Option<String>) -> Option<Vec<u8>> {
        self.all.then(|| Self { all: true, project, ..Self::default() }.encode_to_vec())
    }

    fn since(&self) -> Option<(u32, Millis)> {
        Some((2, millis(self.since?)))
    }

    fn part(&self, remote: &Remote, answer: Answer<InboxView>) -> Option<InboxView> {
        let (mut items, mut history) = (unread(remote), answer.data.unwrap_or_default().items);
        items.retain(|item| item.is_wait() || item.at.map(millis) >= self.since.map(millis));
        remote.peer.annotate(&mut history);
        history.retain(|old| old.is_history() && items.iter().all(|item| item.id != old.id));
        items.extend(history);
        Some(InboxView { items, prompts: Vec::new() })
    }

    fn merge(&self, view: &mut InboxView, parts: Vec<InboxView>, _: Vec<MachineBrief>) -> Result<(), Status> {
        view.items.extend(parts.into_iter().flat_map(|part| part.items));
        view.items.iter_mut().for_each(place);
        view.items.sort_by_key(|item| match (item.section(), item.at.map_or(0, millis)) {
            (Section::Prompt | Section::Waiting, at) => (Section::Waiting, at),
            (section, at) => (section, -at),
        });
        Ok(())
    }
}

impl Merge for StatusQuery {
    const SUBJECT: Subject = Subject::Status;
    const USES_FOLLOWED: bool = true;

    scope!();

    fn query(&self, _: Option<String>) -> Option<Vec<u8>> {
        None
    }

    fn part(&self, remote: &Remote, _: Answer<StatusView>) -> Option<StatusView> {
        let (mut waits, others): (Vec<_>, Vec<_>) =
            unread(remote).into_iter().filter(|item| !item.ack_pending).partition(InboxItem::is_wait);
        // A count has no room for a stale mark, and would otherwise pass for the present.
        waits.retain(|wait| wait.stale_since.is_none());
        let states = live_families(remote).into_iter().map(|family| match family[0].state() {
            _ if family[0].stale_since.is_some() => State::Unknown,
            State::Waiting if waits.iter().all(|wait| wait.session_id != family[0].id) => State::Unknown,
            state => state,
        });
        let counts = counts(states);
        Some(StatusView {
            needs_you: counts.waiting,
            counts: Some(counts),
            unread: others.len() as u32,
            oldest_wait_at: waits.iter().filter_map(|wait| wait.at).min_by_key(|at| millis(*at)),
        })
    }

    fn merge(&self, view: &mut StatusView, parts: Vec<StatusView>, _: Vec<MachineBrief>) -> Result<(), Status> {
        let sum = view.counts.get_or_insert_default();
        for part in parts {
            let StateCounts { waiting, working, idle, failed, stalled, unknown, ended, dead } =
                part.counts.unwrap_or_default();
            *sum = StateCounts {
                waiting: sum.waiting + waiting,
                working: sum.working + working,
                idle: sum.idle + idle,
                failed: sum.failed + failed,
                stalled: sum.stalled + stalled,
                unknown: sum.unknown + unknown,
                ended: sum.ended + ended,
                dead: sum.dead + dead,
            };
            view.unread += part.unread;
            view.needs_you += part.needs_you;
            view.oldest_wait_at =
                view.oldest_wait_at.into_iter().chain(part.oldest_wait_at).min_by_key(|at| millis(*at));
        }
        Ok(())
    }
}
