//! Turns changes of state into items: one for each event, however often it is seen.

mod item;
mod warnings;

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use driga_proto::time::{DAY, MINUTE, Millis, SECOND};
use driga_proto::v1::{Reason, State};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::item::{Item, Kind};
use crate::evidence::{HOOK, ItemKey, SessionKey, TIMELINE, Transcript, Turn, digest};
use crate::sources::Source;
use crate::state::{Session, Sessions, lead_of};
use crate::store::{Items, Store};

/// A session can look finished for a moment: between a worker's end and the turn that it starts, for one.
const SETTLE: Millis = 250;
/// A hook reports each failed attempt alike, whether or not another follows.
const RETRY_WITHIN: Millis = 30 * SECOND;
/// A turn that ended longer ago than this, while no collector ran, is no longer news.
pub const NEWS_FOR: Millis = DAY;
/// A record may reach the disk this long after its own time.
const LATE_WRITE: Millis = 5 * MINUTE;
const MOST_JUST_CLOSED: usize = 64;

#[derive(Default)]
pub struct Inbox {
    open: FxHashMap<ItemKey, Item>,
    /// When this store first saw the agents' files. What was in them then is history.
    began_at: Millis,
    /// The newest transcript of each live lead, to look at once more when it has gone.
    leads: FxHashMap<SessionKey, Arc<Transcript>>,
    /// Completions known to be in the store, for leads that are still live.
    announced: FxHashMap<SessionKey, (ItemKey, Millis)>,
    /// Newest first. A wait can seem to end and begin again.
    just_closed: VecDeque<Item>,
    /// When each wait of the last hours began and ended, under its lead and under its worker.
    past_waits: FxHashMap<SessionKey, Vec<(Millis, Millis)>>,
    /// Of the overlaps that the items stand for.
    overlaps_hash: Option<u64>,
    /// Grows whenever an item changes.
    pub revision: u64,
    /// When a completion that has yet to settle will have.
    pub due_at: Option<Millis>,
}

impl Inbox {
    /// Starts from what a store holds. One that replaces another is given the items that are open.
    pub fn take_up(&mut self, store: &mut dyn Store, now: Millis) -> Result<()> {
        self.open.values().try_for_each(|item| store.put_item(item))?;
        self.open = store.items(Items::Open)?.into_iter().map(|item| (item.key, item)).collect();
        self.began_at = store.began_at(now)?;
        self.overlaps_hash = None;
        self.past_waits.clear();
        store.items(Items::Since(now - DAY))?.iter().for_each(|item| self.remember_wait(item));
        self.revision += 1;
        Ok(())
    }

    pub fn past_waits(&self, session: SessionKey) -> &[(Millis, Millis)] {
        self.past_waits.get(&session).map_or(&[], Vec::as_slice)
    }

    fn remember_wait(&mut self, item: &Item) {
        let Some(closed_at) = item.closed_at.filter(|_| item.is_wait()) else { return };
        self.past_waits.retain(|_, waits| {
            waits.retain(|wait| wait.1 > closed_at - TIMELINE);
            !waits.is_empty()
        });
        for session in item.worker.into_iter().chain([item.session]) {
            self.past_waits.entry(session).or_default().push((item.at, closed_at));
        }
    }

    /// Waits, oldest first, and then the rest, newest first.
    pub fn items(&self) -> Vec<&Item> {
        let mut items: Vec<_> = self.open.values().collect();
        items.sort_by_key(|item| (!item.is_wait(), if item.is_wait() { item.at } else { -item.at }, item.key));
        items
    }

    pub fn unread(&self) -> impl Iterator<Item = &Item> {
        self.items().into_iter().filter(|item| item.is_unread())
    }

    /// Alerts name only an item, so its id stands for that of its prompt. The result is in lower case.
    pub fn prompt_id(&self, id: &str) -> String {
        let id = id.to_lowercase();
        let item = self.open.values().find(|item| item.key.to_string() == id);
        item.and_then(|item| item.prompt).map_or(id, |prompt| prompt.to_string())
    }

    pub fn put(&mut self, store: &mut dyn Store, item: Item) -> Result<()> {
        if self.open.get(&item.key) != Some(&item) {
            store.put_item(&item)?;
            self.remember_wait(&item);
            self.revision += 1;
            if item.is_open() {
                self.open.insert(item.key, item)
            } else {
                self.open.remove(&item.key)
            };
        }
        Ok(())
    }

    /// `read` are the transcripts that have changed since the last update.
    pub fn update(
        &mut self,
        store: &mut dyn Store,
        sessions: &Sessions,
        read: Vec<Arc<Transcript>>,
        now: Millis,
    ) -> Result<()> {
        self.update_waits(store, sessions, now)?;
        self.due_at = None;
        let live = |key: &SessionKey| sessions.get(key).filter(|session| session.is_live());
        let current =
            sessions.values().filter(|it| it.is_live()).filter_map(|session| session.transcripts.first().cloned());
        for transcript in read.into_iter().chain(current).filter(|transcript| transcript.parent.is_none()) {
            let Some(key) = transcript.session else { continue };
            if self.leads.get(&key).is_none_or(|known| known.active_at <= transcript.active_at) {
                self.leads.insert(key, transcript);
            }
        }
        for (key, transcript) in self.leads.clone() {
            self.supersede(store, key, &transcript, now)?;
            let settle = settle_time(&transcript);
            match live(&key).map(|session| rests_from(session, sessions)) {
                Some(None) => {}
                Some(Some(since)) if (0..settle).contains(&(now - since)) => {
                    self.due_at = self.due_at.into_iter().chain([since + settle]).min();
                }
                _ => self.complete(store, key, &transcript, now)?,
            }
        }
        self.leads.retain(|key, _| live(key).is_some());
        self.announced.retain(|key, _| live(key).is_some());
        Ok(())
    }

    fn update_waits(&mut self, store: &mut dyn Store, sessions: &Sessions, now: Millis) -> Result<()> {
        let asks = |session: &&Session| session.verdict.is_asking();
        let mut waits: Vec<_> =
            sessions.values().filter(asks).map(|asker| wait(asker, lead_of(sessions, asker), now)).collect();
        waits.sort_by_key(|(wait, _)| (wait.call.is_none(), wait.key));
        let mut current = FxHashSet::default();
        for (wait, is_call_late) in waits {
            let known = match self.same_wait(&wait, is_call_late, &current) {
                Some(known) => Some(known.clone()),
                None => store.item(wait.key)?,
            };
            let item = match known {
                // The status is about to change: its prompt is gone, or this call came after its dialog.
                Some(known)
                    if (known.prompt.is_some() || known.call.is_some())
                        && wait.prompt.is_none()
                        && known.call != wait.call =>
                {
                    Item { closed_at: None, ..known }
                }
                Some(Item { key, at, acknowledged_at, added_at, alerts, alerted_at, call, tool, prompt, .. }) => {
                    // A wait that was dismissed as a guess comes back once it is certain.
                    let acknowledged_at = acknowledged_at.filter(|_| wait.is_dismissible);
                    let (call, tool) = (wait.call.clone().or(call), wait.tool.clone().or(tool));
                    Item {
                        key,
                        at,
                        acknowledged_at,
                        added_at,
                        alerts,
                        alerted_at,
                        call,
                        tool,
                        prompt: wait.prompt.or(prompt),
                        ..wait
                    }
                }
                None => wait,
            };
            current.insert(item.key);
            self.put(store, item)?;
        }
        for over in self.open.values().filter(|item| item.is_wait() && !current.contains(&item.key)) {
            self.just_closed.truncate(MOST_JUST_CLOSED - 1);
            self.just_closed.push_front(over.clone());
        }
        self.close(store, now, |item| item.is_wait() && !current.contains(&item.key))
    }

    /// A dialog's hook, its status and its call arrive apart, so one wait can look different from moment to moment.
    fn same_wait(&self, wait: &Item, is_call_late: bool, taken: &FxHashSet<ItemKey>) -> Option<&Item> {
        let is_other_prompt = |known: &Item| {
            known.prompt.is_some_and(|prompt| wait.prompt.is_some_and(|new| new != prompt) || known.kind != wait.kind)
        };
        let is_free = |known: &&Item| {
            known.is_wait() && known.session == wait.session && !taken.contains(&known.key) && !is_other_prompt(known)
        };
        let (open, closed) = (|| self.open.values().filter(is_free), || self.just_closed.iter().filter(is_free));
        let shares = |known: &&Item| {
            (known.call.is_some() && known.call == wait.call) || (known.prompt.is_some() && known.prompt == wait.prompt)
        };
        let same_call = open().chain(closed()).find(shares);
        let is_unclear = |known: &&Item| known.call.is_none() || wait.call.is_none() || is_call_late;
        let just_before =
            closed().find(|known| is_unclear(known) && known.at.abs_diff(wait.at) <= SETTLE.cast_unsigned());
        same_call.or_else(|| open().filter(is_unclear).min_by_key(|known| known.key)).or(just_before)
    }

    /// A new message from the user shows that they have seen the earlier result, and a later success undoes a failure.
    fn supersede(
        &mut self,
        store: &mut dyn Store,
        key: SessionKey,
        transcript: &Transcript,
        now: Millis,
    ) -> Result<()> {
        let succeeded_at = transcript.turn_at.filter(|_| transcript.turn == Turn::Finished);
        self.close(store, now, |item| {
            // When the clock has gone back, an item is ahead of a transcript that has moved on from it.
            let is_ahead = item.at > now + LATE_WRITE && transcript.turn_at.is_some_and(|at| at <= now);
            let is_older = |time: Option<Millis>| time > Some(item.at) || is_ahead;
            let is_failure = item.kind != Kind::Finished;
            item.session == key
                && item.is_outcome()
                && (is_older(transcript.prompted_at) || (is_failure && is_older(succeeded_at)))
        })
    }

    /// Turns that the agent starts by itself, as when a background command ends, belong to the user's last message.
    /// They are news only when its item has already been acknowledged.
    fn complete(
        &mut self,
        store: &mut dyn Store,
        session: SessionKey,
        transcript: &Transcript,
        now: Millis,
    ) -> Result<()> {
        let (kind, outcome) = match transcript.turn {
            Turn::Finished => (Kind::Finished, "finished"),
            Turn::Failed => (Kind::Failed, "failed"),
            Turn::RateLimited => (Kind::RateLimited, "failed"),
            Turn::New | Turn::Open | Turn::Interrupted => return Ok(()),
        };
        let Some(at) = transcript.turn_at.filter(|at| now - at < NEWS_FOR) else { return Ok(()) };
        let is_late = at >= self.began_at - LATE_WRITE && transcript.modified_at > self.began_at;
        let is_after_clock_went_back = now < self.began_at && (0..LATE_WRITE).contains(&(now - at));
        let is_news = at >= self.began_at || is_late || is_after_clock_went_back;
        let mut key =
            ItemKey(digest(&[&session.0.to_string(), outcome, &transcript.prompted_at.unwrap_or(at).to_string()]));
        if !is_news || self.announced.insert(session, (key, at)) == Some((key, at)) {
            return Ok(());
        }
        while let Some(earlier) = store.item(key)? {
            if earlier.acknowledged_at.is_none_or(|seen_at| seen_at.max(earlier.at) >= at) {
                return Ok(());
            }
            key = ItemKey(digest(&[&key.0.to_string()]));
        }
        self.put(
            store,
            Item { key, kind, at, session, agent: transcript.agent.clone(), added_at: now, ..Item::default() },
        )
    }

    fn close(&mut self, store: &mut dyn Store, now: Millis, is_over: impl Fn(&Item) -> bool) -> Result<()> {
        let over: Vec<_> = self.open.values().filter(|item| is_over(item)).cloned().collect();
        over.into_iter().try_for_each(|item| self.put(store, Item { closed_at: Some(now), ..item }))
    }
}

fn settle_time(transcript: &Transcript) -> Millis {
    let may_retry = Source::named(&transcript.agent).is_some_and(|source| source.is_spooled);
    if may_retry && matches!(transcript.turn, Turn::Failed | Turn::RateLimited) { RETRY_WITHIN } else { SETTLE }
}

/// Since when nothing has happened in a family, if its lead is at rest.
fn rests_from(lead: &Session, sessions: &Sessions) -> Option<Millis> {
    let family = sessions.values().filter(|session| lead_of(sessions, session).key == lead.key);
    let is_at_rest = matches!(lead.verdict.state, State::Idle | State::Failed);
    is_at_rest.then(|| family.filter_map(Session::active_at).max().unwrap_or_default())
}

/// Also says whether the call was made after the wait began, and so may not be what it is about.
fn wait(asker: &Session, lead: &Session, now: Millis) -> (Item, bool) {
    let verdict = &asker.verdict;
    let at = verdict.since.or(asker.active_at()).unwrap_or(now);
    // A lead may know for certain that someone asks, though not who.
    let inferred = verdict.inferred && (lead.verdict.inferred || lead.verdict.state != State::Waiting);
    // Some models use an id more than once, and a hook does not say which of parallel calls it is asking about.
    let asked_at = asker.transcript().and_then(|transcript| transcript.asked.as_ref()).map(|asked| asked.at);
    let call = verdict
        .call
        .as_ref()
        .filter(|call| !call.id.is_empty())
        .map(|call| format!("{} {}", call.id, asked_at.or(call.at).unwrap_or(0)));
    let item = Item {
        key: ItemKey(digest(&[&asker.key.0.to_string(), "wait", &call.clone().unwrap_or_else(|| at.to_string())])),
        kind: match verdict.reason {
            Reason::Question => Kind::Question,
            Reason::Plan => Kind::Plan,
            _ => Kind::Permission,
        },
        at,
        session: lead.key,
        worker: (asker.key != lead.key).then_some(asker.key),
        agent: asker.agent().into(),
        tool: verdict.call.as_ref().map(|call| call.tool.clone()).filter(|tool| !tool.is_empty()),
        call,
        prompt: verdict.prompt,
        inferred,
        is_dismissible: inferred || verdict.notes.iter().any(|note| note.source == HOOK),
        added_at: now,
        ..Item::default()
    };
    (item, verdict.call.as_ref().is_some_and(|call| call.at > Some(at)))
}
