//! What other threads have to tell the engine. Repeats merge, so a burst costs no more than one.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::Query;
use super::survey::Survey;

/// Waking costs more than reading. So while agents write without pause, their records are taken in this often.
const BATCH_EVERY: Duration = Duration::from_millis(500);
/// Batching starts only once writes have run this far ahead of that rate.
const BURST: Duration = Duration::from_secs(5);
/// No write is held back while a watch with a quicker pace is open.
pub const HASTY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct News {
    pub queries: Vec<Query>,
    pub changed: FxHashSet<PathBuf>,
    /// File events may have been lost, so everything is looked at afresh.
    pub overflowed: bool,
    pub survey: Option<Survey>,
    pub process_exited: bool,
    /// A monitor asked to run again.
    pub monitor_woke: bool,
    pub viewers_change: i32,
    pub stop: bool,
}

#[derive(Default)]
struct Mailbox {
    news: News,
    /// The engine must look now.
    is_due: bool,
    hasty_watches: u32,
    /// When the wakings so far would have ended, had they been `BATCH_EVERY` apart.
    paid_until: Option<Instant>,
}

impl Mailbox {
    /// How much longer writes are held back.
    fn hold(&self) -> Duration {
        let ahead = self.paid_until.map(|until| until.saturating_duration_since(Instant::now()));
        ahead.filter(|_| self.hasty_watches == 0).unwrap_or_default().saturating_sub(BURST)
    }
}

#[derive(Clone, Default)]
pub struct Signals(Arc<(Mutex<Mailbox>, Condvar)>);

impl Signals {
    pub fn send(&self, add: impl FnOnce(&mut News)) {
        let mut mailbox = self.lock();
        add(&mut mailbox.news);
        self.wake(mailbox);
    }

    /// For transcripts that have been written to. Any other signal takes them along at once.
    pub fn send_writes(&self, paths: Vec<PathBuf>) {
        let mut mailbox = self.lock();
        mailbox.news.changed.extend(paths);
        if mailbox.hold().is_zero() {
            self.wake(mailbox);
        }
    }

    pub fn count_hasty_watch(&self, change: i32) {
        let mut mailbox = self.lock();
        mailbox.hasty_watches = mailbox.hasty_watches.saturating_add_signed(change);
    }

    pub fn wait(&self, at_most: Duration) -> News {
        let (began, mut mailbox) = (Instant::now(), self.lock());
        while !mailbox.is_due && began.elapsed() < at_most {
            let (hold, left) = (mailbox.hold(), at_most.saturating_sub(began.elapsed()));
            if hold.is_zero() && !mailbox.news.changed.is_empty() {
                break;
            }
            let rest = if hold.is_zero() { left } else { left.min(hold) };
            mailbox = self.0.1.wait_timeout(mailbox, rest).unwrap_or_else(PoisonError::into_inner).0;
        }
        if !mailbox.news.changed.is_empty() {
            let now = Instant::now();
            mailbox.paid_until = Some(mailbox.paid_until.unwrap_or(now).clamp(now, now + BURST) + BATCH_EVERY);
        }
        mailbox.is_due = false;
        std::mem::take(&mut mailbox.news)
    }

    fn wake(&self, mut mailbox: MutexGuard<'_, Mailbox>) {
        mailbox.is_due = true;
        drop(mailbox);
        self.0.1.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, Mailbox> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_run_of_writes_is_held_back_and_none_is_lost() {
        let signals = Signals::default();
        let is_taken_at_once = || {
            signals.send_writes(vec!["transcript".into()]);
            let is_due = signals.lock().is_due;
            assert_eq!(signals.wait(Duration::from_secs(600)).changed.len(), 1);
            is_due
        };
        assert!((0..10).all(|_| is_taken_at_once()));
        assert!((0..100).any(|_| !is_taken_at_once()));
        signals.count_hasty_watch(1);
        assert!((0..100).all(|_| is_taken_at_once()));
    }
}
