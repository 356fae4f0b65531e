//! The machine that Driga runs on: its processes, files, Git repositories and terminals. Nothing here knows an agent.

pub mod containers;
pub mod exits;
pub mod files;
pub mod gauge;
pub mod git;
pub mod guarded_folders;
pub mod heap;
pub mod json_file;
pub mod location;
pub mod neutral_directory;
pub mod notifications;
pub mod places;
pub mod platform;
pub mod private_files;
pub mod processes;
pub mod projects;
pub mod pulse;
pub mod random;
pub mod tmux;
pub mod user_command;
pub mod version;
pub mod watcher;

use std::io::{self, Write};
use std::sync::Arc;

/// Asks, from any thread, that something be looked at again.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// A closed standard error is no reason to stop collecting.
pub fn log(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
