//! Shares a list of jobs among the cores.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub const MOST_THREADS: usize = 8;

/// Each thread, this one too, takes jobs until none is left, and gives one result. Passing on a result for each job
/// would wake another thread every time.
pub fn share<J: Sync, R: Send>(jobs: &[J], work: impl Fn(&mut dyn Iterator<Item = &J>) -> R + Sync) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(jobs.len());
    let next = AtomicUsize::new(0);
    let work = || work(&mut std::iter::from_fn(|| jobs.get(next.fetch_add(1, Ordering::Relaxed))));
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let others = helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        [work()].into_iter().chain(others).collect()
    })
}
