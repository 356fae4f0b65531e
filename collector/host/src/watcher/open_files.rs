//! Notices writes to files that stay open, which FSEvents reports only when they are closed.
//!
//! The files are compared by their metadata and never opened. Closing a descriptor of an SQLite database, as a
//! kqueue watch would have to, drops every lock that this process holds on it.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use driga_proto::time::{self, Millis, SECOND};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::files::Stamp;

/// A file that was written this recently is looked at every [`BUSY_INTERVAL`], and any other every [`QUIET_INTERVAL`].
const BUSY_FOR: Millis = 300 * SECOND;
const BUSY_INTERVAL: Duration = Duration::from_millis(200);
const QUIET_INTERVAL: Duration = Duration::from_secs(2);

/// Its thread ends when it is dropped.
pub struct OpenFiles {
    files: FxHashSet<PathBuf>,
    updates: mpsc::Sender<FxHashSet<PathBuf>>,
}

impl OpenFiles {
    pub fn new(report: impl Fn(Vec<PathBuf>) + Send + 'static) -> Self {
        let (updates, received) = mpsc::channel();
        std::thread::spawn(move || keep_comparing(&received, report));
        Self { files: FxHashSet::default(), updates }
    }

    /// Each file that is new to the set is reported once, since it may have been written after it was last read.
    pub fn follow_only(&mut self, files: FxHashSet<PathBuf>) {
        if files != self.files {
            let _ = self.updates.send(files.clone());
            self.files = files;
        }
    }
}

fn keep_comparing(updates: &mpsc::Receiver<FxHashSet<PathBuf>>, report: impl Fn(Vec<PathBuf>)) {
    let (mut stamps, mut all_compared) = (FxHashMap::<PathBuf, Option<Stamp>>::default(), Instant::now());
    let is_busy = |stamp: &Option<Stamp>| stamp.is_some_and(|it| it.modified_at() > time::now() - BUSY_FOR);
    loop {
        let interval = if stamps.values().any(is_busy) { BUSY_INTERVAL } else { QUIET_INTERVAL };
        let is_updated = match updates.recv_timeout(if stamps.is_empty() { Duration::MAX } else { interval }) {
            Ok(files) => {
                stamps = files.into_iter().map(|path| (path.clone(), stamps.remove(&path).flatten())).collect();
                true
            }
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let compares_all = is_updated || all_compared.elapsed() >= QUIET_INTERVAL;
        if compares_all {
            all_compared = Instant::now();
        }
        let due = stamps.iter_mut().filter(|(_, stamp)| compares_all || is_busy(stamp));
        let changed = |(path, stamp): (&PathBuf, &mut Option<Stamp>)| {
            (std::mem::replace(stamp, Stamp::at(path)) != *stamp).then(|| path.clone())
        };
        report(due.filter_map(changed).collect());
    }
}
