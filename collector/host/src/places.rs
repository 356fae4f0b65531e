//! Looks into projects' directories on other threads and with a deadline, because a network mount can stop answering.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::guarded_folders;

/// A thread that has had no work for this long ends.
const IDLE_FOR: Duration = Duration::from_secs(5);
/// Short enough for the engine, which waits this long once for each mount that hangs.
const RESOLVE_PATIENCE: Duration = Duration::from_millis(250);

type Job = Box<dyn FnOnce() + Send>;

/// The directory that did not answer in time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unresponsive(pub PathBuf);

impl Unresponsive {
    /// Otherwise macOS does not let Driga open the directory, which [`guarded_folders::gaps`] reports.
    pub fn is_hung(&self) -> bool {
        guarded_folders::check_resolved(&self.0).is_ok()
    }
}

#[derive(Clone, Default)]
pub struct Places(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Threads that wait for work. A lookup never queues behind another, which may be stuck.
    idle: Mutex<Vec<mpsc::SyncSender<Job>>>,
    /// The lookups that missed their deadline and have yet to return.
    overdue: Mutex<Vec<Arc<Progress>>>,
}

/// The directory that a lookup has reached, or None once it has returned.
type Progress = Mutex<Option<PathBuf>>;

impl Places {
    /// Runs `look`, which reads at or above `path`. It fails at once below a directory where a lookup is still stuck,
    /// and in a folder that macOS does not let Driga open.
    pub fn look<T: Send + 'static>(
        &self,
        path: &Path,
        patience: Duration,
        look: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> Result<T, Unresponsive> {
        guarded_folders::check_resolved(path).map_err(|_| Unresponsive(path.into()))?;
        self.look_unguarded(path, patience, |path| match guarded_folders::check(path) {
            Ok(()) => Ok(look(path)),
            // A link leads into such a folder.
            Err(_) => Err(Unresponsive(path.canonicalize().unwrap_or_else(|_| path.into()))),
        })?
    }

    /// For a lookup that opens nothing, and so needs no permission from macOS.
    fn look_unguarded<T: Send + 'static>(
        &self,
        path: &Path,
        patience: Duration,
        look: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> Result<T, Unresponsive> {
        if let Some(stuck) = self.stuck_above(path) {
            return Err(stuck);
        }
        let (progress, (reply, answer)) = (Arc::new(Mutex::new(Some(path.to_owned()))), mpsc::sync_channel(1));
        let (reached, owned) = (progress.clone(), path.to_owned());
        self.run(Box::new(move || {
            // From the root down, so that a hang names the mount and not one directory in it.
            for directory in owned.ancestors().collect::<Vec<_>>().into_iter().rev().skip(1) {
                *reached.lock() = Some(directory.into());
                let _ = directory.metadata();
            }
            let found = look(&owned);
            *reached.lock() = None;
            let _ = reply.send(found);
        }));
        answer.recv_timeout(patience).map_err(|_| {
            let stuck = Unresponsive(progress.lock().clone().unwrap_or_else(|| path.into()));
            self.0.overdue.lock().push(progress);
            stuck
        })
    }

    /// The path with its links resolved, or None if it is not there. One that does not answer is returned as it is.
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.look_unguarded(path, RESOLVE_PATIENCE, |path| path.canonicalize().ok())
            .unwrap_or_else(|_| Some(path.into()))
    }

    fn stuck_above(&self, path: &Path) -> Option<Unresponsive> {
        let mut overdue = self.0.overdue.lock();
        overdue.retain(|progress| progress.lock().is_some());
        overdue.iter().find_map(|progress| progress.lock().clone().filter(|it| path.starts_with(it))).map(Unresponsive)
    }

    fn run(&self, mut job: Job) {
        while let Some(thread) = self.take_idle() {
            let Err(mpsc::SendError(refused)) = thread.send(job) else { return };
            job = refused;
        }
        let shared = self.0.clone();
        std::thread::spawn(move || {
            // With no buffer, a job is handed back if this thread ends before it takes it.
            let ((sender, jobs), mut next) = (mpsc::sync_channel(0), Some(job));
            while let Some(job) = next {
                job();
                shared.idle.lock().push(sender.clone());
                next = jobs.recv_timeout(IDLE_FOR).ok();
            }
        });
    }

    fn take_idle(&self) -> Option<mpsc::SyncSender<Job>> {
        self.0.idle.lock().pop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn a_stuck_lookup_holds_up_only_its_own_directory_until_it_returns() {
        let (places, (release, released), (arrive, arrived)) =
            (Places::default(), mpsc::channel::<()>(), mpsc::channel());
        let stuck = places.look(Path::new("/mount"), Duration::ZERO, move |_| (arrive.send(()), released.recv()));
        assert!(stuck.is_err());
        arrived.recv().unwrap();

        assert_eq!(places.look(Path::new("/mount/project"), LONG, |_| ()), Err(Unresponsive("/mount".into())));
        assert_eq!(places.look(Path::new("/mountain"), LONG, Path::to_owned), Ok("/mountain".into()));
        drop(release);
        while places.look(Path::new("/mount/project"), LONG, |_| ()).is_err() {
            std::thread::yield_now();
        }
    }
}
