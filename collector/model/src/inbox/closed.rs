//! The items that are no longer open, kept so that an event that is seen again is not added again.

use std::collections::VecDeque;

use driga_time::Millis;
use rustc_hash::FxHashMap;

use super::Item;
use crate::evidence::ItemKey;

/// Far more than a day's items. Past this, the older half is forgotten.
const MOST_CLOSED: usize = 20_000;
/// Each turn leaves an outcome, so only the newest are kept whole. The store has the others.
pub(super) const MOST_WHOLE_OUTCOMES: usize = 256;

/// What is kept of an older outcome.
#[derive(Clone, Copy)]
pub(super) struct Times {
    pub at: Millis,
    pub acknowledged_at: Option<Millis>,
    pub closed_at: Option<Millis>,
}

impl From<&Item> for Times {
    fn from(&Item { at, acknowledged_at, closed_at, .. }: &Item) -> Self {
        Self { at, acknowledged_at, closed_at }
    }
}

#[derive(Default)]
pub(super) struct Closed {
    pub whole: FxHashMap<ItemKey, Item>,
    pub times: FxHashMap<ItemKey, Times>,
    /// The outcomes among `whole`, in the order in which they closed.
    outcomes: VecDeque<ItemKey>,
}

impl Closed {
    pub fn insert(&mut self, item: Item) {
        self.times.remove(&item.key);
        self.outcomes.extend(item.is_outcome().then_some(item.key));
        self.whole.insert(item.key, item);
    }

    pub fn remove(&mut self, key: ItemKey) {
        self.whole.remove(&key);
        self.times.remove(&key);
    }

    /// Call this only once the store has been given every change.
    pub fn trim(&mut self) {
        let excess = self.outcomes.len().saturating_sub(MOST_WHOLE_OUTCOMES);
        let older = self.outcomes.drain(..excess).filter_map(|key| self.whole.remove(&key));
        self.times.extend(older.map(|item| (item.key, Times::from(&item))));
        forget_older_half(&mut self.times, |times| times.at);
        forget_older_half(&mut self.whole, |item| item.at);
        // A start loads a whole day's items at once.
        self.whole.shrink_to(2 * self.whole.len());
    }
}

fn forget_older_half<T>(items: &mut FxHashMap<ItemKey, T>, at: fn(&T) -> Millis) {
    if items.len() > MOST_CLOSED {
        let mut times: Vec<_> = items.values().map(at).collect();
        let median = *times.select_nth_unstable(MOST_CLOSED / 2).1;
        items.retain(|_, item| at(item) > median);
    }
}
