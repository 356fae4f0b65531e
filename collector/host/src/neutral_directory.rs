//! Where to run a program that has no project to work in.

use std::path::{Path, PathBuf};

use crate::platform::is_macos;

const ROOT: &str = "/";

/// A directory that holds no project's settings, and that only root can change. On macOS it is not the root directory:
/// an agent looks through all below its own, and macOS then asks the user to give Driga their photos and music.
pub fn path() -> PathBuf {
    let empty = if cfg!(target_os = "macos") {
        Some("/private/var/empty".into())
    } else {
        // A simulated Mac's is in its scratch home.
        std::env::home_dir().filter(|_| is_macos()).map(|home| home.join("var-empty"))
    };
    empty.filter(|it: &PathBuf| it.is_dir()).unwrap_or_else(|| ROOT.into())
}

/// launchd starts a service in the root directory, and every program that the service runs would inherit that.
pub fn enter_if_in_root() {
    if std::env::current_dir().is_ok_and(|here| here == Path::new(ROOT)) {
        let _ = std::env::set_current_dir(path());
    }
}
