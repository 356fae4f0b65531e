//! What an agent says about its hooks, and the means to read and edit them in its settings.

pub mod command;
pub mod document;
mod entries;
mod format;
mod installed;
pub mod plugin;
pub mod status_line;

use std::path::Path;

use driga_model::state::{Session, Sessions};
use driga_proto::paths::Paths;
use driga_proto::v1::{Finding, Gap};

pub use self::command::Launcher;
pub use self::entries::{Entry, Hooks, Wanted, is_bare};
pub use self::format::{ExportFormat, Format, PromptEvent, TIMEOUT_SECONDS};
pub use self::installed::installed_in;
pub use self::plugin::Plugin;
use crate::processes::Processes;

/// An agent's part in installing and checking Driga's hooks. Its methods may read files.
pub trait HookSetup: Sync {
    fn format(&self) -> &'static Format;

    /// The setting that names the status line's command, for an agent that tells only its status line of quota.
    fn status_line_setting(&self) -> Option<&'static str> {
        None
    }

    /// For an agent that runs a hook only after the user has reviewed it. `own` are Driga's entries in the file.
    fn distrust(&self, _file: &Path, _own: &[Entry]) -> Option<Distrust> {
        None
    }

    /// What an edit does to the user's other hooks, if anything.
    fn warning_for_edit(&self, _before: &[Entry], _after: &[Entry]) -> Option<&'static str> {
        None
    }

    fn step_after_install(&self) -> Option<&'static str> {
        None
    }

    /// For an agent whose hooks can be turned off outside its settings file. `projects` are where it has run lately.
    fn inspect(&self, _running: &Running, _projects: &mut dyn Iterator<Item = String>) -> Option<Box<dyn Inspection>> {
        None
    }

    /// Says why the prompts of the wanted live leads do not reach Driga.
    fn session_gaps(&self, _running: &Running, _is_wanted: &dyn Fn(&Session) -> bool, _waits: Waits) -> Vec<Gap> {
        Vec::new()
    }
}

/// Says whether the hooks in a settings file really run.
pub trait Inspection: Send {
    /// Each switch that turns the hooks off: for everyone, or else in a project.
    fn switches(&self, settings: &Path) -> Vec<Finding>;

    /// Each place where another status line takes the place of the one in this file.
    fn status_line_overrides(&self, _settings: &Path) -> Vec<Finding> {
        Vec::new()
    }

    /// The running sessions whose hooks do not run, for a reason that no other finding gives.
    fn session_findings(&self, settings: &Path) -> Vec<Finding>;

    /// What the user should know of running sessions, just after the hooks were installed.
    fn steps_after_install(&self, settings: &Path) -> Vec<String>;
}

pub struct Distrust {
    /// Completes "the hooks are untrusted, so …".
    pub effect: String,
    pub fix: &'static str,
}

/// Whether a session that waits with no prompt on offer is a gap in itself.
#[derive(Clone, Copy)]
pub enum Waits {
    Report,
    Omit,
}

pub type Job = Box<dyn FnOnce() + Send>;

/// What is running on this machine.
pub struct Running<'a> {
    pub sessions: &'a Sessions,
    pub processes: &'a Processes,
    pub paths: &'a Paths,
    /// Runs a job that reads in a project's directory, and gives up on it if the directory does not answer.
    pub run_in: &'a dyn Fn(&str, Job),
}

impl Running<'_> {
    /// None if the directory does not answer.
    pub fn look<T: Send + 'static>(&self, directory: &str, look: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = std::sync::mpsc::channel();
        (self.run_in)(directory, Box::new(move || drop(reply.send(look()))));
        answer.try_recv().ok()
    }

    pub fn is_readable(&self, directory: &str) -> bool {
        let path = std::path::PathBuf::from(directory);
        self.look(directory, move || path.read_dir().is_ok()).is_some()
    }
}
