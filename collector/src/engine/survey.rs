//! Compares every transcript on disk with what has been read of it.

use std::collections::BTreeMap;
use std::fs::DirEntry;
use std::path::PathBuf;

use super::library::{Reach, Task, is_lately};
use super::threads::share;
use crate::sources::reading::file::Stamp;
use crate::sources::walk::Directory;
use crate::sources::{Place, Source};
use crate::store::Stamps;

pub type Roots = Vec<(&'static Source, PathBuf)>;

#[derive(Default)]
pub struct Survey {
    /// The files within reach that have changed.
    pub changed: Vec<Task>,
    /// Those that were known, and were not found.
    pub missing: Vec<PathBuf>,
    /// Those that can change with no event.
    pub unwatched: Vec<(PathBuf, &'static Source)>,
    pub unreadable: BTreeMap<PathBuf, (&'static str, String)>,
}

/// One thread's share of one level of directories.
#[derive(Default)]
struct Part<'a> {
    survey: Survey,
    below: Vec<Directory>,
    seen: Vec<&'a std::ffi::OsString>,
}

pub fn survey(roots: &Roots, reach: Reach, known: &Stamps) -> Survey {
    let mut level: Vec<_> = roots.iter().filter_map(|(source, root)| Directory::at(source, root, root)).collect();
    let (mut survey, mut seen) = (Survey::default(), Vec::new());
    while !level.is_empty() {
        let parts = share(&level, |directories| {
            let mut part = Part::default();
            directories.for_each(|directory| part.list(directory, reach, known));
            part
        });
        level.clear();
        for part in parts {
            level.extend(part.below);
            seen.extend(part.seen);
            survey.changed.extend(part.survey.changed);
            survey.unwatched.extend(part.survey.unwatched);
            survey.unreadable.extend(part.survey.unreadable);
        }
    }
    let seen: rustc_hash::FxHashSet<_> = seen.into_iter().collect();
    survey.missing = known.keys().filter(|path| !seen.contains(path)).map(PathBuf::from).collect();
    survey.missing.retain(|path| !survey.unreadable.keys().any(|directory| path.starts_with(directory)));
    survey
}

impl<'a> Part<'a> {
    fn list(&mut self, directory: &Directory, reach: Reach, known: &'a Stamps) {
        let source = directory.source;
        let compare = |entry: DirEntry| {
            let path = entry.path();
            let own = entry.metadata().ok().filter(|metadata| !metadata.is_symlink());
            let stamp = own.as_ref().map(Stamp::of).or_else(|| Stamp::at(&path));
            // One that cannot be examined is read all the same, to learn why.
            let stamp = stamp.unwrap_or(Stamp { modified_ns: i64::MAX, ..Stamp::default() });
            if own.is_none() || (directory.place == Place::Workers && is_lately(stamp)) {
                self.survey.unwatched.push((path.clone(), source));
            }
            let known = known.get_key_value(path.as_os_str());
            self.seen.extend(known.map(|(path, _)| path));
            let is_current = known.is_some_and(|(_, &(read, depth))| read == stamp && depth >= reach.depth);
            if !is_current && stamp.modified_at() >= reach.since {
                self.survey.changed.push(Task { source, path, stamp, depth: reach.depth });
            }
        };
        if let Err(error) = directory.read(&mut self.below, compare) {
            self.survey.unreadable.insert(directory.path.clone(), (source.agent, error.to_string()));
        }
    }
}
