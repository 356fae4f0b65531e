//! One request's looks into projects' directories. A mount that has stopped answering delays it once at most.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use driga_host::git::Branches;
use driga_host::places::{Places, Unresponsive};
use driga_host::{guarded_folders, projects};
use driga_proto::gap;
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use driga_proto::v1::{Gap, Project};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

const PATIENCE: Duration = Duration::from_secs(1);
/// When there is an earlier answer to fall back on, or the request has already waited in vain.
const SHORT_PATIENCE: Duration = Duration::from_millis(10);
const MOST_REMEMBERED: usize = 20_000;

/// What all requests share.
#[derive(Default)]
pub struct KnownDirectories {
    places: Places,
    projects: Remembered<Project>,
    branches: Remembered<Arc<Branches>>,
}

/// What was found in each directory, with the time of the process sample during which it was found.
type Remembered<T> = Mutex<FxHashMap<String, (T, Option<Millis>)>>;

pub struct Directories {
    known: Arc<KnownDirectories>,
    /// Repositories come and go, so a project is looked up again after each sample of the process table.
    sampled_at: Option<Millis>,
    unresponsive: Mutex<BTreeSet<Unresponsive>>,
}

impl Directories {
    pub(super) fn new(known: Arc<KnownDirectories>, sampled_at: Option<Millis>) -> Self {
        Self { known, sampled_at, unresponsive: Mutex::default() }
    }

    /// Runs `look`, which reads in or above `path`. None if that does not answer, which is then a gap.
    pub fn look<T: Send + 'static>(&self, path: &Path, look: impl FnOnce(&Path) -> T + Send + 'static) -> Option<T> {
        let patience = if self.unresponsive.lock().is_empty() { PATIENCE } else { SHORT_PATIENCE };
        self.known.places.look(path, patience, look).map_err(|stuck| self.unresponsive.lock().insert(stuck)).ok()
    }

    /// Whether a directory can be read from without blocking, as far as can be told now.
    pub fn answers(&self, directory: &str) -> bool {
        self.look(directory.as_ref(), |path| path.read_dir().is_ok()).is_some()
    }

    pub fn project_of(&self, directory: &str) -> Project {
        self.recall(&self.known.projects, directory, projects::find).unwrap_or_else(|| projects::at(directory.as_ref()))
    }

    pub fn branches_of(&self, directory: &str) -> Option<Arc<Branches>> {
        self.recall(&self.known.branches, directory, Branches::of)
    }

    /// Looks once for each sample. A directory that is slow to answer keeps what was found there before.
    fn recall<T: Clone + Send + 'static>(
        &self,
        known: &Remembered<T>,
        directory: &str,
        find: fn(&Path) -> T,
    ) -> Option<T> {
        let earlier = known.lock().get(directory).cloned();
        let found = match earlier {
            Some((found, sampled_at)) if sampled_at >= self.sampled_at => return Some(found),
            Some((earlier, _)) => match self.known.places.look(directory.as_ref(), SHORT_PATIENCE, find) {
                Ok(found) => found,
                Err(_) => return Some(earlier),
            },
            None => self.look(directory.as_ref(), find)?,
        };
        let mut known = known.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(directory.into(), (found.clone(), self.sampled_at));
        Some(found)
    }

    /// The path with its links resolved, or as it is if it is not there.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        self.look(path, |path| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.into())
    }

    pub fn gaps(&self, paths: &Paths) -> Vec<Gap> {
        let describe = |Unresponsive(directory): &Unresponsive| {
            let message =
                format!("{} does not answer, so what is shown of it may be stale", paths.abbreviate(directory));
            gap("directories", message, "Reconnect or unmount that file system")
        };
        let unresponsive = self.unresponsive.lock();
        let hung = unresponsive.iter().filter(|it| it.is_hung());
        guarded_folders::gaps().into_iter().chain(hung.map(describe)).collect()
    }
}
