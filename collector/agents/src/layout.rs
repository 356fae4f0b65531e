//! Where an agent keeps its files, and what each of them is.

use std::io;
use std::path::{Path, PathBuf};

use driga_host::files::Stamp;
use driga_model::evidence::Transcript;

/// The part of an agent that is enough to find its files.
pub trait Layout: Sync {
    /// The name in commands, settings and stored data. It must never change.
    fn name(&self) -> &'static str;

    fn home(&self) -> Home;

    /// An environment variable that names a second root, for an agent that can keep its history apart from its settings.
    fn history_variable(&self) -> Option<&'static str> {
        None
    }

    /// Directories where other releases or apps keep the agent's history. Only transcripts are read there.
    fn other_roots(&self, _user_home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Says what a path is from its names below a root, without touching it.
    fn classify(&self, names: &[&str]) -> Place;

    /// The [`Place::Workers`] directory of a lead's transcript.
    fn workers_of(&self, _lead: &Transcript) -> Option<PathBuf> {
        None
    }

    /// The files in a root, other than transcripts, that the agent writes again and again without closing them.
    fn files_kept_open(&self, _root: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// For an agent whose layout has a [`Place::Database`].
    fn databases(&self) -> Option<&'static dyn Databases> {
        None
    }
}

/// Lists the sessions in an agent's database. Each is a transcript, with a path below the database's own.
pub trait Databases: Sync {
    /// All of them, each with the stamp that the agent's reader would give.
    fn transcripts(&self, database: &Path) -> io::Result<Vec<(PathBuf, Stamp)>>;

    /// The few that were added to last. It is asked after every write, so it must not depend on the database's size.
    fn written_last(&self, database: &Path) -> Vec<PathBuf>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A directory that leads to transcripts or status files.
    Directory,
    /// One lead's directory of workers. There are thousands, so only those of live leads are watched.
    Workers,
    Transcript,
    /// An SQLite file that holds many transcripts.
    Database,
    /// The write-ahead log of a [`Self::Database`].
    DatabaseLog,
    /// A file that the agent's monitor reads.
    Status,
    Other,
}

/// Where an agent keeps its files.
#[derive(Clone, Copy)]
pub struct Home {
    /// The default, relative to the user's home directory.
    pub directory: &'static str,
    /// The environment variable that moves the directory.
    pub variable: &'static str,
    /// The variable names the directory above the agent's own: the user's home, or the home of their data.
    pub variable_is_home: bool,
}

impl Home {
    /// The directory of a process that has this value in [`Self::variable`].
    pub fn directory_for(self, value: Option<PathBuf>, user_home: &Path) -> PathBuf {
        match value {
            Some(parent) if self.variable_is_home => parent.join(self.directory.rsplit('/').next().unwrap_or_default()),
            Some(root) => root,
            None => user_home.join(self.directory),
        }
    }

    /// [`Self::directory_for`] with its links resolved.
    pub fn root_for(self, value: Option<PathBuf>, user_home: &Path) -> PathBuf {
        resolve(self.directory_for(value, user_home))
    }
}

/// Open files and file events come with links resolved, so roots must too.
pub fn resolve(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}
