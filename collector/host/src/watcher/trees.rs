//! The directories that are watched together with everything below them, as FSEvents does best.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

/// Where a directory really is: its path with links resolved, and its device.
type Location = (PathBuf, u64);

#[derive(Default)]
pub struct Trees(FxHashMap<PathBuf, Option<Location>>);

impl Trees {
    /// Makes a directory the top of a new tree, unless a tree covers it already. Returns whether it did.
    /// A tree's watch follows no link and enters no other file system.
    pub fn add_unless_covered(&mut self, directory: &Path) -> bool {
        let location = locate(directory);
        let covers = |top: &Path| {
            let (real_top, device) = self.0.get(top)?.as_ref()?;
            Some((real_top.join(directory.strip_prefix(top).ok()?), *device))
        };
        let is_covered = location.is_some() && directory.ancestors().skip(1).any(|top| covers(top) == location);
        if !is_covered {
            self.0.insert(directory.into(), location);
        }
        !is_covered
    }

    /// Returns whether the directory was the top of a tree.
    pub fn remove(&mut self, directory: &Path) -> bool {
        self.0.remove(directory).is_some()
    }
}

fn locate(directory: &Path) -> Option<Location> {
    Some((directory.canonicalize().ok()?, directory.metadata().ok()?.dev()))
}
