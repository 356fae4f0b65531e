//! What installing has done that the settings files do not show, so that uninstalling can take it all back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use driga_host::{json_file, private_files as files};
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use serde::{Deserialize, Serialize};

/// In the data directory.
const FILE: &str = "setup.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The directories that were made to hold Driga's files.
    created_directories: BTreeSet<PathBuf>,
    /// The configuration file, if it held only white space before profiles were added to it.
    pub blank_config: Option<String>,
    /// Each agent and directory that `driga setup` covered. The variable that named one may be unset later.
    pub profiles: BTreeSet<(String, PathBuf)>,
    /// When `driga setup` last changed the hooks of each agent that loads them only as it starts.
    pub changed_at: BTreeMap<String, Millis>,
}

impl Record {
    /// A damaged record counts as empty, because the hooks can be removed without it.
    pub fn read(paths: &Paths) -> Self {
        json_file::read(&paths.data_dir.join(FILE)).ok().flatten().unwrap_or_default()
    }

    /// Errors are ignored: a data directory that cannot be written also fails the backups, and that is reported.
    pub fn update(paths: &Paths, change: impl FnOnce(&mut Self)) {
        let (before, path) = (Self::read(paths), paths.data_dir.join(FILE));
        let mut after = before.clone();
        change(&mut after);
        if after == Self::default() {
            let _ = fs::remove_file(path);
        } else if after != before {
            let _ = json_file::write(&path, &after);
        }
    }

    /// Notes the directories that writing this file is about to make.
    pub fn note_missing_directories(&mut self, file: &Path) {
        let file = files::destination(file);
        self.created_directories.extend(file.ancestors().skip(1).take_while(|it| !it.exists()).map(Into::into));
    }

    /// Removes the directories that Driga made and that are empty again, the deepest first.
    pub fn remove_empty_directories(&mut self) {
        self.created_directories.iter().rev().for_each(|directory| _ = fs::remove_dir(directory));
        self.created_directories.retain(|directory| directory.exists());
    }

    pub fn forget(&mut self, agent: &str) {
        self.profiles.retain(|(name, _)| name != agent);
        self.changed_at.remove(agent);
    }
}
