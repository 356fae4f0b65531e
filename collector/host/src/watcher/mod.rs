//! Watches a bounded set of directories.

mod open_files;
#[cfg(all(debug_assertions, target_os = "linux"))]
mod simulated_mac;
mod trees;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Config, ErrorKind, Event, EventHandler, EventKindMask, PathOp, RecommendedWatcher, Watcher as _};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use self::open_files::OpenFiles;
use self::trees::Trees;
use crate::containers::is_inside;
use crate::containers::watches::Watches;
use crate::platform::is_macos;

/// Where each directory takes a watch of its own.
const MOST_WATCHES: usize = 4096;

type Report = Arc<dyn Fn(Option<Vec<PathBuf>>) + Send + Sync>;
type Backend = Box<dyn notify::Watcher + Send>;

pub struct Watcher {
    report: Report,
    /// Started with the first directory that is in a container.
    in_containers: Option<Watches>,
    backend: Option<Backend>,
    /// On macOS, where a process gets as few as 21 watches, but one watch can cover a whole tree.
    trees: Option<Trees>,
    /// On macOS, where a write raises no event until its file is closed.
    open_files: Option<OpenFiles>,
    watched: FxHashSet<PathBuf>,
    /// Why some changes will go unseen unless the engine polls.
    pub failure: Option<String>,
}

impl Watcher {
    /// `report` is given the changed paths that `is_wanted` accepts, or None when the system has dropped events.
    pub fn new(
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        report: impl FnMut(Option<Vec<PathBuf>>) + Send + 'static,
    ) -> Self {
        let report = Mutex::new(report);
        let report: Report = Arc::new(move |mut paths| {
            paths.iter_mut().for_each(|paths| paths.retain(|path| is_wanted(path)));
            if !paths.as_ref().is_some_and(Vec::is_empty) {
                report.lock()(paths);
            }
        });
        let on_event = {
            let report = report.clone();
            move |event: notify::Result<Event>| report(event.ok().filter(|it| !it.need_rescan()).map(|it| it.paths))
        };
        let (backend, on_write) = (start_backend(on_event), report.clone());
        Self {
            trees: is_macos().then(Trees::default),
            open_files: is_macos().then(|| OpenFiles::new(move |paths| on_write(Some(paths)))),
            report,
            in_containers: None,
            failure: backend.as_ref().err().map(ToString::to_string),
            backend: backend.ok(),
            watched: FxHashSet::default(),
        }
    }

    /// What the user can do about a [`Self::failure`].
    pub fn fix(&self) -> &'static str {
        match self.trees {
            Some(_) => "Restart the collector. If this lasts, name fewer directories under [roots]",
            None => "Raise fs.inotify.max_user_watches and max_user_instances, then restart the collector",
        }
    }

    /// Has writes to these files reported while they are still open. `list` is called only on a system that needs it.
    pub fn follow_open_files(&mut self, list: impl FnOnce() -> FxHashSet<PathBuf>) {
        if let Some(open_files) = &mut self.open_files {
            open_files.follow_only(list());
        }
    }

    pub fn is_watching(&self, directory: &Path) -> bool {
        self.watched.contains(directory)
    }

    /// Returns whether any directory was new. Earlier changes in a new directory have raised no event.
    pub fn add<'a>(&mut self, directories: impl IntoIterator<Item = &'a PathBuf>) -> bool {
        let mut fresh: Vec<_> = directories.into_iter().filter(|path| !self.watched.contains(*path)).collect();
        let Some(backend) = self.backend.as_mut().filter(|_| self.failure.is_none() && !fresh.is_empty()) else {
            return false;
        };
        if self.trees.is_none() && self.watched.len() + fresh.len() > MOST_WATCHES {
            self.failure = Some(format!("there are more than {MOST_WATCHES} directories"));
            fresh.truncate(MOST_WATCHES - self.watched.len());
        }
        let before = self.watched.len();
        let contained: Vec<_> = fresh.extract_if(.., |path| is_inside(path)).collect();
        self.watched.extend(fresh.iter().copied().cloned());
        let operation = |directory: &PathBuf| match &mut self.trees {
            Some(trees) => trees.add_unless_covered(directory).then(|| PathOp::watch_recursive(directory)),
            None => Some(PathOp::watch_non_recursive(directory)),
        };
        let mut operations: Vec<_> = fresh.into_iter().filter_map(operation).collect();
        while let Err(error) = backend.update_paths(operations) {
            match error.source.kind {
                // The directory has gone. If it comes back, the next walk adds it again.
                ErrorKind::PathNotFound => {
                    let gone = error.origin.as_ref().map(PathOp::as_path);
                    gone.map(|gone| self.watched.remove(gone));
                    gone.zip(self.trees.as_mut()).map(|(gone, trees)| trees.remove(gone));
                }
                ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {}
                ErrorKind::MaxFilesWatch => self.failure = Some("the system has no file watches left".into()),
                _ => self.failure = Some(error.source.to_string()),
            }
            operations = error.remaining;
            if self.failure.is_some() {
                break;
            }
        }
        for directory in contained {
            match self.add_in_container(directory) {
                Ok(()) => _ = self.watched.insert(directory.clone()),
                Err(error) if self.in_containers.is_none() || error.kind() == io::ErrorKind::StorageFull => {
                    self.failure = Some("the system has no file watches left".into());
                }
                // The directory has gone, or the container has put something else in its place.
                Err(_) => {}
            }
        }
        self.watched.len() > before
    }

    fn add_in_container(&mut self, directory: &Path) -> io::Result<()> {
        let report = self.report.clone();
        let watches = self.in_containers.take().map_or_else(|| Watches::new(move |paths| report(paths)), Ok)?;
        self.in_containers.insert(watches).add(directory)
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&Path) -> bool) {
        for directory in self.watched.extract_if(|directory| is_unwanted(directory)) {
            self.in_containers.iter().for_each(|watches| watches.remove(&directory));
            if self.trees.as_mut().is_none_or(|trees| trees.remove(&directory)) {
                // The system has already dropped the watch of a directory that was deleted.
                let _ = self.backend.as_mut().map(|backend| backend.unwatch(&directory));
            }
        }
    }
}

fn start_backend(on_event: impl EventHandler) -> notify::Result<Backend> {
    // By default opening a file is an event, and reading a transcript would wake its own watcher.
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    #[cfg(all(debug_assertions, target_os = "linux"))]
    if is_macos() {
        return Ok(Box::new(simulated_mac::FsEvents::new(on_event, config)?));
    }
    Ok(Box::new(RecommendedWatcher::new(on_event, config)?))
}
