//! The folders that macOS guards. Opening anything in one blocks until the user has answered a dialog, which for a
//! service may be hours later. So one thread opens the folder and waits, and every other use of it fails meanwhile.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use driga_proto::gap;
use driga_proto::v1::Gap;
use parking_lot::{Condvar, Mutex};

use crate::platform::is_macos;

/// Each is below the home directory, and has the name that System Settings gives it.
const GUARDED: [(&str, &str); 4] = [
    ("Desktop", "Desktop"),
    ("Documents", "Documents"),
    ("Downloads", "Downloads"),
    ("Library/Mobile Documents", "iCloud Drive"),
];
/// With no dialog, macOS answers well within this time.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY_REFUSED_AFTER: Duration = Duration::from_secs(2);
/// A refusal is a gap for this long after something in the folder was last wanted.
const WANTED_FOR: Duration = Duration::from_secs(600);
const UNANSWERED: &str = "macOS is waiting for your permission";
const REFUSED: &str = "macOS has refused permission";
const FIX: &str = "Click Allow in its dialog, or turn the folder on for drigad (or your terminal) in System Settings > \
    Privacy & Security > Files & Folders. After an upgrade of Driga, macOS may ask again";

static FOLDERS: LazyLock<Vec<Folder>> = LazyLock::new(|| {
    let Some(home) = std::env::home_dir().filter(|_| is_macos()) else { return Vec::new() };
    let home = home.canonicalize().unwrap_or(home);
    let folder =
        |(below, name)| Folder { path: home.join(below), name, state: Mutex::default(), answered: Condvar::new() };
    GUARDED.map(folder).into()
});

struct Folder {
    path: PathBuf,
    name: &'static str,
    state: Mutex<State>,
    answered: Condvar,
}

#[derive(Default)]
struct State {
    access: Access,
    wanted_at: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
enum Access {
    #[default]
    Untried,
    AskedAt(Instant),
    RefusedAt(Instant),
    Allowed,
}

/// Fails if the path leads into a folder that macOS does not let Driga open now. Resolving links needs no permission.
pub fn check(path: &Path) -> io::Result<()> {
    if FOLDERS.is_empty() { Ok(()) } else { path.canonicalize().map_or(Ok(()), |real| check_resolved(&real)) }
}

/// Like [`check`], but it follows no link, and so cannot hang on a mount.
pub fn check_resolved(path: &Path) -> io::Result<()> {
    FOLDERS.iter().find(|folder| path.starts_with(&folder.path)).map_or(Ok(()), |folder| folder.access(true))
}

/// The advice for a failure with this cause, if the failure came from [`check`].
pub fn fix_for(cause: &str) -> Option<&'static str> {
    (cause.ends_with(UNANSWERED) || cause.ends_with(REFUSED)).then_some(FIX)
}

/// A gap for each folder that Driga needs and may not open.
pub fn gaps() -> Vec<Gap> {
    let describe = |folder: &'static Folder| {
        let is_wanted = folder.state.lock().wanted_at.is_some_and(|at| at.elapsed() < WANTED_FOR);
        let cause = is_wanted.then(|| folder.access(false).err())??;
        Some(gap("permissions", format!("nothing in your {} folder is read, because {cause}", folder.name), FIX))
    };
    FOLDERS.iter().filter_map(describe).collect()
}

impl Folder {
    /// `is_wanted` is false for a caller that only reports on the folder.
    fn access(&'static self, is_wanted: bool) -> io::Result<()> {
        let mut state = self.state.lock();
        state.wanted_at = is_wanted.then(Instant::now).or(state.wanted_at);
        match state.access {
            Access::Untried => state.access = self.ask(),
            // Nothing tells a program that its permission has changed in System Settings.
            Access::RefusedAt(at) if at.elapsed() >= RETRY_REFUSED_AFTER => state.access = self.ask(),
            _ => {}
        }
        if let Access::AskedAt(at) = state.access {
            self.answered.wait_while_until(&mut state, |it| matches!(it.access, Access::AskedAt(_)), at + PATIENCE);
        }
        match state.access {
            Access::Allowed => Ok(()),
            Access::RefusedAt(_) => Err(io::Error::new(ErrorKind::PermissionDenied, REFUSED)),
            Access::Untried | Access::AskedAt(_) => Err(io::Error::new(ErrorKind::TimedOut, UNANSWERED)),
        }
    }

    fn ask(&'static self) -> Access {
        std::thread::spawn(|| {
            let is_refused = self.path.read_dir().is_err_and(|error| error.raw_os_error() == Some(libc::EPERM));
            self.state.lock().access = if is_refused { Access::RefusedAt(Instant::now()) } else { Access::Allowed };
            self.answered.notify_all();
        });
        Access::AskedAt(Instant::now())
    }
}
