//! Turns changes of state into items: one for each event, however often it is seen.

mod answers;
mod closed;
mod cut_off;
mod deaths;
mod item;
mod items;
mod outcomes;
mod quota;
mod stuck;
#[cfg(test)]
mod tests;
mod undelivered;
mod waits;
mod warnings;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use driga_time::{DAY, Millis};
use rustc_hash::FxHashMap;

use self::answers::Awaited;
use self::closed::{Closed, Times};
use self::deaths::Deaths;
pub use self::item::{Answer, Item, Kind, MOST_ALERTS, rank};
pub use self::items::Items;
pub use self::undelivered::Undelivered;
pub use self::warnings::{Overlap, Shortage};
use crate::evidence::{ItemKey, SessionKey, Transcript};
use crate::state::{Clock, Sessions};
pub use crate::terminals::Stops;

/// A session can look finished for a moment: between a worker's end and the turn that it starts, for one.
const SETTLE: Millis = 250;
/// A turn that ended longer ago than this, while no collector ran, is no longer news.
pub const NEWS_FOR: Millis = DAY;

/// A transcript that was last written before then holds no news. `began_at` is when the store was first used.
pub fn news_since(began_at: Millis, now: Millis) -> Millis {
    began_at.clamp(now - NEWS_FOR, now)
}

#[derive(Default)]
pub struct Inbox {
    items: Items,
    closed: Closed,
    /// The items that the store has yet to be given.
    unsaved: BTreeSet<ItemKey>,
    /// A copy of `items` for the views, until one changes.
    published: OnceCell<Arc<Items>>,
    /// When the store first saw the agents' files. What was in them then is history.
    began_at: Millis,
    /// When this collector began to follow the sessions.
    started_at: Millis,
    /// When the machine last woke from sleep, or its clock was set.
    pub woke_at: Millis,
    deaths: Deaths,
    awaited: FxHashMap<ItemKey, Awaited>,
    /// The newest transcript of each live lead, to look at once more when it has gone.
    leads: FxHashMap<SessionKey, Arc<Transcript>>,
    /// Completions that already have their item, for leads that are still live.
    announced: FxHashMap<SessionKey, (ItemKey, Millis)>,
    /// Newest first. A wait can seem to end and begin again.
    just_closed: VecDeque<Item>,
    /// The leads that a limit has stopped.
    stopped: BTreeMap<SessionKey, quota::Stop>,
    /// Grows whenever an item changes.
    pub revision: u64,
    /// When time alone may add an item.
    pub due_at: Option<Millis>,
}

impl Inbox {
    pub fn new(now: Millis) -> Self {
        Self { started_at: now, ..Self::default() }
    }

    /// Takes in what a store holds. An open item that is already here is kept, and is given to that store.
    pub fn restore(&mut self, stored: Vec<Item>, began_at: Millis) {
        let mut unsaved = std::mem::take(&mut self.unsaved);
        unsaved.extend(self.items.open.keys());
        for item in stored {
            if let Some(&Times { acknowledged_at, closed_at, .. }) = self.closed.times.get(&item.key) {
                // The store may have lost the change that closed it.
                self.put(Item { acknowledged_at, closed_at, ..item.clone() });
            }
            match self.get(item.key) {
                Some(known) => unsaved.extend((*known != item).then_some(item.key)),
                None => self.put(item),
            }
        }
        (self.unsaved, self.began_at) = (unsaved, began_at);
    }

    pub fn items(&self) -> Arc<Items> {
        self.published.get_or_init(|| Arc::new(self.items.clone())).clone()
    }

    /// An open item, or one that was closed lately.
    pub fn get(&self, key: ItemKey) -> Option<&Item> {
        self.items.open.get(&key).or_else(|| self.closed.whole.get(&key))
    }

    /// Also knows the outcomes that `get` no longer has.
    fn times_of(&self, key: ItemKey) -> Option<Times> {
        self.get(key).map(Times::from).or_else(|| self.closed.times.get(&key).copied())
    }

    pub fn put(&mut self, item: Item) {
        if self.get(item.key) == Some(&item) {
            return;
        }
        self.remember(&item);
        self.unsaved.insert(item.key);
        (self.revision, self.published) = (self.revision + 1, OnceCell::new());
        if item.is_open() {
            self.closed.remove(item.key);
            self.items.open.insert(item.key, item);
        } else {
            self.items.open.remove(&item.key);
            self.closed.insert(item);
        }
    }

    /// The items that have changed since the last call, for the store.
    pub fn take_changes(&mut self) -> Vec<Item> {
        let changes = std::mem::take(&mut self.unsaved).into_iter().filter_map(|key| self.get(key).cloned()).collect();
        self.closed.trim();
        changes
    }

    /// `read` are the transcripts that have changed since the last update. `may_retry` says whether an agent reports
    /// a failed attempt that it then retries.
    pub fn update(&mut self, sessions: &Sessions, read: &[Arc<Transcript>], may_retry: fn(&str) -> bool, clock: Clock) {
        self.due_at = None;
        self.update_waits(sessions, clock.now);
        self.update_stuck(sessions, clock);
        self.close_resumed(sessions, read, clock.now);
        self.update_outcomes(sessions, read, may_retry, clock.now);
    }

    fn remember(&mut self, item: &Item) {
        self.remember_wait(item);
        self.deaths.remember(item);
    }

    fn wake_by(&mut self, at: Millis) {
        self.due_at = Some(self.due_at.map_or(at, |due_at| due_at.min(at)));
    }

    /// Keeps one item open for each condition of these kinds. `current` is all that holds now.
    fn follow(&mut self, kinds: [Kind; 2], current: Vec<Item>, now: Millis) {
        let open = self.items.open.values().filter(|item| kinds.contains(&item.kind));
        let mut over: FxHashMap<_, _> = open.map(|item| ((item.kind, item.subject), item.clone())).collect();
        for condition in current {
            let known = match over.remove(&(condition.kind, condition.subject)) {
                Some(open) => Some(open),
                None => self.get(condition.key).cloned(),
            };
            let Item { session, agent, others, detail, quota, .. } = condition.clone();
            let item = known.unwrap_or(Item { added_at: now, ..condition });
            self.put(Item { session, agent, others, detail, quota, closed_at: None, ..item });
        }
        over.into_values().for_each(|item| self.put(Item { closed_at: Some(now), ..item }))
    }

    fn close(&mut self, now: Millis, is_over: impl Fn(&Item) -> bool) {
        let over: Vec<_> = self.items.open.values().filter(|item| is_over(item)).cloned().collect();
        over.into_iter().for_each(|item| self.put(Item { closed_at: Some(now), ..item }))
    }
}
