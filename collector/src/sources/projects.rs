//! Names the repository that a directory belongs to, without running Git.

use std::path::Path;

use driga_proto::v1::Project;
use rustc_hash::FxHashMap;

use super::git::layout::main_checkout;

#[derive(Default)]
pub struct Projects {
    known: FxHashMap<String, Project>,
}

impl Projects {
    pub fn of(&mut self, directory: &str) -> &Project {
        if !self.known.contains_key(directory) {
            self.known.insert(directory.into(), find(Path::new(directory)));
        }
        &self.known[directory]
    }

    /// Repositories come and go, so answers last only until the next sample.
    pub fn forget(&mut self) {
        self.known.clear();
    }
}

fn find(directory: &Path) -> Project {
    let resolved = directory.canonicalize();
    let directory = resolved.as_deref().unwrap_or(directory);
    let checkout = checkout_of(directory);
    let main = checkout.and_then(main_checkout);
    let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    let path = main.as_deref().or(checkout).unwrap_or(directory);
    Project {
        name: name(path),
        path: path.to_string_lossy().into_owned(),
        worktree: checkout.filter(|_| main.is_some()).map(name),
    }
}

pub fn checkout_of(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|path| path.is_absolute()).find(|path| path.join(".git").exists())
}
