//! What other threads have to tell the engine. Repeats merge, so a burst costs no more than one.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::Query;

#[derive(Default)]
pub struct News {
    pub queries: Vec<Query>,
    pub changed: FxHashSet<PathBuf>,
    /// File events may have been lost, so everything is looked at afresh.
    pub overflowed: bool,
    pub process_exited: bool,
    /// A monitor asked to run again.
    pub monitor_woke: bool,
    pub viewers_change: i32,
    pub stop: bool,
}

#[derive(Clone, Default)]
pub struct Signals(Arc<(Mutex<Option<News>>, Condvar)>);

impl Signals {
    pub fn send(&self, add: impl FnOnce(&mut News)) {
        add(self.lock().get_or_insert_default());
        self.0.1.notify_one();
    }

    pub fn wait(&self, at_most: Duration) -> News {
        let waited = self.0.1.wait_timeout_while(self.lock(), at_most, |news| news.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take().unwrap_or_default()
    }

    fn lock(&self) -> MutexGuard<'_, Option<News>> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
