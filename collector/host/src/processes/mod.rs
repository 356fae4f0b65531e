//! The process table. The calls that differ between systems are in `system`.

pub mod darwin;
#[cfg(target_os = "linux")]
mod desktop_linux;
pub mod shared;
#[cfg_attr(all(target_os = "linux", not(debug_assertions)), path = "linux.rs")]
#[cfg_attr(all(target_os = "linux", debug_assertions), path = "simulated_mac.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub mod system;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use driga_model::evidence::ProcessId;
use driga_proto::time::Millis;

use crate::places::Places;

/// Ends a walk up the process table, in which reused pids can make a loop.
pub const MOST_ANCESTORS: usize = 256;

/// One row of the process table.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: ProcessId,
    pub parent: u32,
    pub group: u32,
    pub name: String,
    pub started_at: Millis,
    /// The controlling terminal's device number, or 0.
    pub terminal: u64,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu_millis: u64,
    /// Resident memory.
    pub memory_bytes: u64,
}

/// How sure it is that a process is a desktop application.
#[derive(Clone, Copy, PartialEq)]
pub enum Desktop {
    Certain,
    Possible,
    /// It is no application itself, but one that is still open started it.
    StartedByOne,
}

pub fn applications_among(pids: &[u32]) -> Vec<(u32, Desktop)> {
    #[cfg(target_os = "linux")]
    if !crate::platform::is_macos() {
        return desktop_linux::applications_among(pids);
    }
    darwin::bundles::applications_among(pids)
}

/// A process's environment, read once. It holds secrets, so only named variables come out.
pub struct Environment(Option<Vec<String>>);

impl Environment {
    pub fn of(pid: u32) -> Self {
        Self(system::environment(pid))
    }

    /// Whether the system refuses to show it, as macOS does for Apple's own programs.
    pub fn is_hidden(&self) -> bool {
        self.0.is_none()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.as_ref()?.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        value.filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: Option<&str>) -> bool {
        name.is_some_and(|name| self.get(name).is_some())
    }

    pub fn pid(&self, name: Option<&str>) -> Option<u32> {
        self.get(name?)?.parse().ok()
    }
}

/// The values of the named variables, in order.
pub fn variables<const N: usize>(pid: u32, names: [&str; N]) -> [Option<String>; N] {
    let environment = Environment::of(pid);
    names.map(|name| environment.get(name).map(Into::into))
}

/// `TMUX` holds the socket, the server's pid and a session's number.
pub fn tmux_socket(variable: &str) -> Option<PathBuf> {
    variable.rsplitn(3, ',').last().map(Into::into)
}

/// A process's environment can name a directory on a mount that does not answer.
pub fn same_directory(one: &Path, other: &Path) -> bool {
    static PLACES: LazyLock<Places> = LazyLock::new(Places::default);
    one == other || PLACES.real_path(one).is_some_and(|one| Some(one) == PLACES.real_path(other))
}
