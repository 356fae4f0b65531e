//! Compares every transcript on disk with what has been read of it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use driga_agents::reading::Depth;
use driga_agents::walk::{Directory, Entry};
use driga_agents::{Agent, Place, UNRESPONSIVE};
use driga_host::files::Stamp;
use driga_proto::time::{self, HOUR, Millis};
use driga_store::Stamps;
use parking_lot::Mutex;
use rayon::ThreadPool;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::listings::Listings;
use crate::reading::{Pool, start_pool, thread_count};
use crate::snapshot::Roots;

const LOOK_FOR_HANGS_EVERY: Duration = Duration::from_millis(250);

/// The threads of the last scan that finished. A scan that hangs never puts its threads back, so no other waits for them.
static IDLE_LISTERS: Mutex<Option<ThreadPool>> = Mutex::new(None);
/// Waits for the listers on behalf of a caller that cannot. It opens no directory, so it never hangs.
static WAITER: Pool = LazyLock::new(|| start_pool("scan-waiter", 1));

/// The part of the history that a view needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    pub since: Millis,
    pub depth: Depth,
}

impl Reach {
    pub const EVERYTHING: Self = Self { since: Millis::MIN, depth: Depth::Full };

    pub fn covers(self, other: Self) -> bool {
        self.since <= other.since && self.depth >= other.depth
    }
}

/// Files and directories that could not be read, each with its agent and the cause.
pub type Unreadable = BTreeMap<PathBuf, (&'static str, String)>;

pub struct Changed {
    pub source: &'static dyn Agent,
    pub path: PathBuf,
    pub stamp: Stamp,
    pub depth: Depth,
}

#[derive(Default)]
pub struct Scan {
    /// Only the files within reach.
    pub changed: Vec<Changed>,
    /// The files that were known, and were not found.
    pub missing: Vec<PathBuf>,
    /// The files that can change with no event: links, and recently active workers, whose lead may not be live.
    pub unwatched: Vec<(PathBuf, &'static dyn Agent)>,
    pub unreadable: Unreadable,
}

/// One thread's share of one level of directories.
#[derive(Default)]
struct Part<'a> {
    scan: Scan,
    below: Vec<Directory<dyn Agent>>,
    seen: Vec<&'a OsString>,
}

/// Runs a [`scan`] on another thread.
pub fn scan_in_background(
    roots: Arc<Roots>,
    reach: Reach,
    known: Stamps,
    listings: Listings,
    on_finish: impl FnOnce(Scan) + Send + 'static,
) {
    WAITER.spawn(move || on_finish(scan(&roots, reach, known, &listings)));
}

/// A root in which a listing hangs is reported as unreadable, and the scan begins again without it.
pub fn scan(roots: &Roots, reach: Reach, known: Stamps, listings: &Listings) -> Scan {
    let known = Arc::new(known);
    let hung_roots = || {
        let hung = listings.hung();
        let has_hung = |root: &PathBuf| hung.iter().any(|directory| directory.starts_with(root));
        let roots = roots.iter().filter(|(_, root)| has_hung(root));
        roots.map(|(source, root)| (root.clone(), (source.name(), UNRESPONSIVE.into()))).collect::<Unreadable>()
    };
    loop {
        let (left_out, (reply, answer)) = (hung_roots(), mpsc::channel());
        let answering: Roots = roots.iter().filter(|(_, root)| !left_out.contains_key(root)).cloned().collect();
        let (known, listings, unreadable) = (known.clone(), listings.clone(), left_out.clone());
        let idle = IDLE_LISTERS.lock().take();
        let pool = idle.unwrap_or_else(|| start_pool("scan-lister", thread_count()));
        pool.spawn(move || drop(reply.send(list_all(&answering, reach, &known, &listings, unreadable))));
        while hung_roots().keys().all(|root| left_out.contains_key(root)) {
            if let Ok(scan) = answer.recv_timeout(LOOK_FOR_HANGS_EVERY) {
                *IDLE_LISTERS.lock() = Some(pool);
                return scan;
            }
        }
    }
}

fn list_all(roots: &Roots, reach: Reach, known: &Stamps, listings: &Listings, unreadable: Unreadable) -> Scan {
    let mut level: Vec<_> = roots.iter().filter_map(|&(source, ref root)| Directory::at(source, root, root)).collect();
    let (mut scan, mut seen) = (Scan { unreadable, ..Scan::default() }, FxHashSet::default());
    while !level.is_empty() {
        let parts = level.par_iter().fold(Part::default, |part, directory| {
            listings.run(&directory.path, || part.list(directory, reach, known))
        });
        let parts: Vec<_> = parts.collect();
        level.clear();
        for part in parts {
            level.extend(part.below);
            seen.extend(part.seen);
            scan.changed.extend(part.scan.changed);
            scan.unwatched.extend(part.scan.unwatched);
            scan.unreadable.extend(part.scan.unreadable);
        }
    }
    scan.missing = known.keys().filter(|path| !seen.contains(path)).map(PathBuf::from).collect();
    scan.missing.retain(|path| !scan.unreadable.keys().any(|directory| path.starts_with(directory)));
    scan
}

pub fn is_recent(stamp: Stamp) -> bool {
    stamp.modified_at() > time::now() - HOUR
}

impl<'a> Part<'a> {
    fn list(mut self, directory: &Directory<dyn Agent>, reach: Reach, known: &'a Stamps) -> Self {
        let source = directory.source;
        let compare = |entry: Entry| {
            let (path, own) = (entry.path(), entry.stamp());
            let stamp = own.or_else(|| Stamp::at(&path));
            // A file that cannot be examined is read all the same, to learn why.
            let stamp = stamp.unwrap_or(Stamp { modified_ns: i64::MAX, ..Stamp::default() });
            if own.is_none() || (directory.place == Place::Workers && is_recent(stamp)) {
                self.scan.unwatched.push((path.clone(), source));
            }
            let known = known.get_key_value(path.as_os_str());
            self.seen.extend(known.map(|(path, _)| path));
            let is_current = known.is_some_and(|(_, read)| {
                read.stamp == stamp
                    && read.depth >= reach.depth
                    && read.parser_version == source.reader().parser_version()
            });
            if !is_current && stamp.modified_at() >= reach.since {
                self.scan.changed.push(Changed { source, path, stamp, depth: reach.depth });
            }
        };
        if let Err(error) = directory.read(&mut self.below, compare) {
            self.scan.unreadable.insert(directory.path.clone(), (source.name(), error.to_string()));
        }
        self
    }
}
