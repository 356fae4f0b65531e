//! FSEvents as notify presents it, made from inotify so that tests can run on Linux. No release build has it.
//!
//! It reports a write only when the file is closed, follows no link below a watched directory, and allows the whole
//! process a twelfth of its descriptor limit in watches.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use notify::{Config, Error, ErrorKind, EventHandler, EventKindMask, INotifyWatcher, RecursiveMode, Result};
use notify::{Watcher, WatcherKind};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

static WATCHES_IN_PROCESS: AtomicU64 = AtomicU64::new(0);

pub struct FsEvents {
    inotify: Arc<Mutex<INotifyWatcher>>,
    watches: u64,
}

impl Watcher for FsEvents {
    fn new<F: EventHandler>(mut handler: F, config: Config) -> Result<Self> {
        let kinds = config.event_kinds().difference(EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE;
        let (sender, events) = mpsc::channel();
        let inotify = INotifyWatcher::new(sender, config.with_event_kinds(kinds).with_follow_symlinks(false))?;
        let inotify = Arc::new(Mutex::new(inotify));
        let weak = Arc::downgrade(&inotify);
        std::thread::spawn(move || {
            for event in events {
                // FSEvents covers a new directory from its first moment. inotify does once it has answered a request.
                let _ = weak.upgrade().map(|inotify| inotify.lock().watched_paths());
                handler.handle_event(event);
            }
        });
        Ok(Self { inotify, watches: 0 })
    }

    fn watch(&mut self, path: &Path, mode: RecursiveMode) -> Result<()> {
        if WATCHES_IN_PROCESS.load(SeqCst) >= getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 12 {
            return Err(Error::new(ErrorKind::MaxFilesWatch));
        }
        self.inotify.lock().watch(path, mode)?;
        self.watches += 1;
        WATCHES_IN_PROCESS.fetch_add(1, SeqCst);
        Ok(())
    }

    fn unwatch(&mut self, path: &Path) -> Result<()> {
        let released = self.watches.min(1);
        self.watches -= released;
        WATCHES_IN_PROCESS.fetch_sub(released, SeqCst);
        self.inotify.lock().unwatch(path)
    }

    fn kind() -> WatcherKind {
        WatcherKind::Fsevent
    }
}

impl Drop for FsEvents {
    fn drop(&mut self) {
        WATCHES_IN_PROCESS.fetch_sub(self.watches, SeqCst);
    }
}
