//! Turns file events into readings, for a collector that stays up to date.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use driga_agents::reading::sqlite::LOG_SUFFIX;
use driga_agents::walk::{self, Directory, Entry};
use driga_agents::{Agent, Place};
use driga_host::files::{Identity, identity, read_dir};
use driga_host::watcher::Watcher;
use driga_model::state::Sessions;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cadence::LOOKS_AFTER_WRITE;
use crate::live::Live;
use crate::snapshot::{Roots, roots_only_in};

pub struct Follower {
    /// Shared with the watcher, which drops the events that concern no root.
    roots: Arc<Mutex<Arc<Roots>>>,
    pub watcher: Watcher,
    worker_directories: FxHashSet<PathBuf>,
    /// The databases that were written lately, each with the times of the looks that are still to come, last first.
    written: FxHashMap<PathBuf, Vec<Instant>>,
    identities: FxHashMap<PathBuf, Identity>,
}

/// What a batch of file events calls for, besides reading the files.
#[derive(Default)]
pub struct FollowUp {
    /// A session may have started.
    pub sample_processes: bool,
    /// A directory has appeared, or its permissions have changed.
    pub directory_changed: bool,
    /// A watched directory or a database was removed or replaced, perhaps with files in it.
    pub directory_lost: bool,
}

impl Follower {
    /// `report` is as in [`Watcher::new`].
    pub fn start(roots: Arc<Roots>, report: impl FnMut(Option<Vec<PathBuf>>) + Send + 'static) -> Self {
        let shared: Arc<Mutex<Arc<Roots>>> = Arc::default();
        let wanted = shared.clone();
        let is_wanted = move |path: &Path| {
            wanted.lock().iter().any(|&(source, ref root)| walk::classify(source, root, path) != Place::Other)
        };
        let watcher = Watcher::new(is_wanted, report);
        let (worker_directories, written, identities) = Default::default();
        let mut follower = Self { roots: shared, watcher, worker_directories, written, identities };
        follower.change_roots(roots);
        follower
    }

    /// Watches the new roots and lets go of those that have left. The others' watches stay as they are.
    pub fn change_roots(&mut self, roots: Arc<Roots>) {
        let earlier = std::mem::replace(&mut *self.roots.lock(), roots.clone());
        for (_, left) in roots_only_in(&earlier, &roots) {
            self.watcher.remove(|directory| directory.starts_with(&left));
        }
        for (source, root) in roots_only_in(&roots, &earlier) {
            self.watch_below(source, &root, &root, drop);
        }
    }

    fn roots(&self) -> Arc<Roots> {
        self.roots.lock().clone()
    }

    /// A root cannot be watched until its agent first runs.
    pub fn has_new_root(&self) -> bool {
        let is_new = |root: &Path| !self.watcher.is_watching(root) && read_dir(root).is_ok();
        self.watcher.failure.is_none() && self.roots().iter().any(|(_, root)| is_new(root))
    }

    /// How long until a database must be looked at again, even with no event.
    pub fn next_look(&self) -> Option<Duration> {
        self.written.values().flatten().min().map(|at| at.saturating_duration_since(Instant::now()))
    }

    /// Whether a database has come, gone or been swapped since its last event. Every session in it is then suspect.
    fn is_replaced(&mut self, database: &Path) -> bool {
        let now = identity(database);
        self.identities.insert(database.into(), now) != Some(now)
    }

    /// Takes the databases that have been written, or are due another look.
    fn databases_to_read(&mut self, source: &dyn Agent, root: &Path, changed: &FxHashSet<PathBuf>) -> Vec<PathBuf> {
        let (now, mut due) = (Instant::now(), Vec::new());
        for path in changed {
            let database = match walk::classify(source, root, path) {
                Place::Database => path.clone(),
                Place::DatabaseLog => path.to_string_lossy().trim_end_matches(LOG_SUFFIX).into(),
                _ => continue,
            };
            self.written.insert(database, LOOKS_AFTER_WRITE.iter().rev().map(|delay| now + *delay).collect());
        }
        self.written.retain(|database, looks| {
            let is_own = walk::classify(source, root, database) == Place::Database;
            if is_own && looks.extract_if(.., |at| *at <= now).count() > 0 {
                due.push(database.clone());
            }
            !looks.is_empty()
        });
        due
    }

    pub fn apply(&mut self, changed: &FxHashSet<PathBuf>, live: &mut Live, sessions: &Sessions) -> FollowUp {
        let mut follow_up = FollowUp::default();
        for &(source, ref root) in self.roots().iter() {
            let (mut files, mut is_stale, mut has_new_files) = (Vec::new(), false, false);
            for path in changed {
                match walk::classify(source, root, path) {
                    Place::Transcript => files.push(path.clone()),
                    Place::Status => {
                        follow_up.sample_processes |= !source.status_names_process();
                        is_stale = true;
                        // The spool holds what every agent's hooks say.
                        live.mark_stale(|agent| {
                            source.is_spooled() && path.starts_with(root.join(agent.source.name()))
                        });
                    }
                    Place::Directory | Place::Workers => {
                        follow_up.directory_lost |= self.watcher.is_watching(path);
                        self.watcher.remove(|directory| directory.starts_with(path));
                        self.watch_below(source, root, path, |entry| files.push(entry.path()));
                        (has_new_files, follow_up.directory_changed, follow_up.sample_processes) = (true, true, true);
                    }
                    Place::Database if self.is_replaced(path) => (follow_up.directory_lost, is_stale) = (true, true),
                    Place::Database | Place::DatabaseLog | Place::Other => {}
                }
            }
            for database in
                source.databases().map(|_| self.databases_to_read(source, root, changed)).unwrap_or_default()
            {
                files.extend(live.files.changed_in(source, &database));
            }
            let transcripts = live.files.load_changed(source, &files);
            has_new_files |= transcripts.len() < files.len();
            let mut workers = Vec::new();
            for transcript in transcripts {
                let session = transcript.session.and_then(|key| sessions.get(&key)).filter(|it| it.is_live());
                if !session.is_some_and(|session| session.transcripts.iter().any(|it| it.path == transcript.path)) {
                    (has_new_files, follow_up.sample_processes) = (true, true);
                    // Only a live lead's workers are watched.
                    let found = source.workers_of(&transcript).map(|it| walk::walk(source, root, &it, true));
                    workers.extend(found.unwrap_or_default().transcripts);
                }
            }
            live.files.load_changed(source, &workers);
            for agent in live.agents.iter_mut().filter(|agent| agent.source.name() == source.name()) {
                agent.has_new_files |= has_new_files;
                agent.is_stale |= is_stale || has_new_files || (agent.found.follows_transcripts && !files.is_empty());
            }
        }
        follow_up
    }

    /// Watches the directories of live leads' workers and no others. Returns whether any is new.
    pub fn watch_workers(&mut self, live: &Live) -> bool {
        let wanted: FxHashSet<_> = live.observations().flat_map(|found| &found.watch).collect();
        let unwanted: FxHashSet<_> = self.worker_directories.extract_if(|it| !wanted.contains(it)).collect();
        if !unwanted.is_empty() {
            self.watcher.remove(|directory| unwanted.contains(directory));
        }
        let is_new = self.watcher.add(wanted.iter().copied());
        if is_new {
            self.worker_directories.extend(wanted.into_iter().cloned());
        }
        is_new
    }

    /// Follows the files that an agent may write without closing: its live sessions' transcripts, and any that it names.
    pub fn follow_open_files(&mut self, live: &Live) {
        self.watcher.follow_open_files(|| {
            let named = live.roots.iter().flat_map(|(source, root)| source.files_kept_open(root));
            live.agents.iter().flat_map(|agent| agent.loaded.iter().cloned()).chain(named).collect()
        });
    }

    /// Each directory is listed only once its watch is in place, so that nothing falls between the two.
    fn watch_below(&mut self, source: &'static dyn Agent, root: &Path, from: &Path, mut found: impl FnMut(Entry)) {
        let mut level = Vec::from_iter(Directory::at(source, root, from));
        while !level.is_empty() {
            level.retain(|it| (it.place == Place::Directory || from != root) && read_dir(&it.path).is_ok());
            self.watcher.add(level.iter().filter(|it| it.place == Place::Directory).map(|it| &it.path));
            for directory in std::mem::take(&mut level) {
                // The history's scan reports what cannot be read.
                let _ = directory.read(&mut level, &mut found);
            }
        }
    }
}
