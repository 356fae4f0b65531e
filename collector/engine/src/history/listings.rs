//! Tracks the directories that scans are listing, so that a root that hangs can be left out of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use driga_host::Waker;
use driga_host::pulse::Pulse;
use parking_lot::Mutex;

#[derive(Clone)]
pub struct Listings {
    running: Arc<Mutex<Vec<Arc<Listing>>>>,
    on_recovery: Waker,
}

struct Listing {
    directory: PathBuf,
    pulse: Pulse,
    /// Once set, it stays so until the listing returns.
    has_hung: AtomicBool,
}

impl Listings {
    /// `on_recovery` is called when a listing that had hung returns after all.
    pub fn new(on_recovery: Waker) -> Self {
        Self { running: Arc::default(), on_recovery }
    }

    /// Runs `list`. It has hung if it goes silent for longer than a [`Pulse`] allows.
    pub fn run<T>(&self, directory: &Path, list: impl FnOnce() -> T) -> T {
        let listing =
            Arc::new(Listing { directory: directory.into(), pulse: Pulse::default(), has_hung: false.into() });
        self.running.lock().push(listing.clone());
        let outcome = listing.pulse.run(list);
        self.running.lock().retain(|other| !Arc::ptr_eq(other, &listing));
        if listing.has_hung.load(Ordering::Relaxed) {
            (self.on_recovery)();
        }
        outcome
    }

    /// The directories whose listings have hung.
    pub fn hung(&self) -> Vec<PathBuf> {
        let has_hung = |listing: &&Arc<Listing>| {
            listing.has_hung.fetch_or(listing.pulse.has_stopped(), Ordering::Relaxed);
            listing.has_hung.load(Ordering::Relaxed)
        };
        self.running.lock().iter().filter(has_hung).map(|listing| listing.directory.clone()).collect()
    }
}
