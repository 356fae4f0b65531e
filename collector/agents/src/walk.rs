//! Finds the transcripts below a root.

use std::io;
use std::path::{Path, PathBuf};

use driga_host::files::{self, DirEntry, ReadDir, Stamp};
use driga_host::pulse;

use crate::layout::{Layout, Place};

#[derive(Default)]
pub struct Found {
    pub transcripts: Vec<PathBuf>,
    pub worker_directories: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// A transcript, as a listing gives it.
pub enum Entry {
    File(DirEntry),
    InDatabase(PathBuf, Stamp),
}

impl Entry {
    pub fn path(&self) -> PathBuf {
        match self {
            Self::File(entry) => entry.path(),
            Self::InDatabase(path, _) => path.clone(),
        }
    }

    /// Asking the open directory is quicker than asking by path. None for a link.
    pub fn stamp(&self) -> Option<Stamp> {
        match self {
            Self::File(entry) => entry.metadata().ok().filter(|it| !it.is_symlink()).as_ref().map(Stamp::of),
            Self::InDatabase(_, stamp) => Some(*stamp),
        }
    }
}

/// A path where an agent's layout has a directory, or a database that is listed like one.
pub struct Directory<L: Layout + ?Sized + 'static> {
    pub source: &'static L,
    pub path: PathBuf,
    pub place: Place,
    /// Those below the root.
    names: Vec<String>,
}

impl<L: Layout + ?Sized> Directory<L> {
    pub fn at(source: &'static L, root: &Path, path: &Path) -> Option<Self> {
        let place = classify(source, root, path);
        let names = path.strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy().into()).collect();
        matches!(place, Place::Directory | Place::Workers).then(|| Self { source, path: path.into(), place, names })
    }

    /// Returns whether it exists. Links are followed; a loop ends because every source bounds the depth of its layout.
    pub fn read(&self, below: &mut Vec<Self>, mut transcript: impl FnMut(Entry)) -> io::Result<bool> {
        if let Some(databases) = self.source.databases().filter(|_| self.place == Place::Database) {
            let Some(listed) = unless_missing(databases.transcripts(&self.path))? else { return Ok(false) };
            listed.into_iter().for_each(|(path, stamp)| transcript(Entry::InDatabase(path, stamp)));
            return Ok(true);
        }
        let Some(entries) = open(&self.path)? else { return Ok(false) };
        for entry in entries {
            // A long listing must not be taken for one that hangs.
            pulse::beat();
            let entry = entry?;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            let names: Vec<_> = self.names.iter().map(String::as_str).chain([&*name]).collect();
            match self.source.classify(&names) {
                Place::Transcript => transcript(Entry::File(entry)),
                place @ (Place::Directory | Place::Workers | Place::Database) => {
                    let names = names.into_iter().map(String::from).collect();
                    below.push(Self { source: self.source, path: entry.path(), place, names });
                }
                Place::DatabaseLog | Place::Status | Place::Other => {}
            }
        }
        Ok(true)
    }
}

pub fn classify(source: &(impl Layout + ?Sized), root: &Path, path: &Path) -> Place {
    let Ok(below) = path.strip_prefix(root) else { return Place::Other };
    let names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
    source.classify(&names.iter().map(AsRef::as_ref).collect::<Vec<_>>())
}

pub fn walk(source: &'static dyn Layout, root: &Path, from: &Path, with_workers: bool) -> Found {
    let (mut found, mut pending) = (Found::default(), Vec::from_iter(Directory::at(source, root, from)));
    while let Some(directory) = pending.pop() {
        let is_workers = directory.place == Place::Workers;
        if is_workers && !with_workers {
            continue;
        }
        match directory.read(&mut pending, |entry| found.transcripts.push(entry.path())) {
            Ok(true) if is_workers => found.worker_directories.push(directory.path),
            Ok(_) => {}
            Err(error) => found.unreadable.push((directory.path, error)),
        }
    }
    found
}

/// Stops at the first one.
pub fn has_transcript(source: &'static dyn Layout, root: &Path) -> bool {
    let (mut is_found, mut pending) = (false, Vec::from_iter(Directory::at(source, root, root)));
    while let Some(directory) = pending.pop().filter(|_| !is_found) {
        let _ = directory.read(&mut pending, |_| is_found = true);
    }
    is_found
}

/// None when there is no such directory.
pub fn list(directory: &Path) -> io::Result<Option<Vec<PathBuf>>> {
    open(directory)?.map(|entries| entries.map(|entry| Ok(entry?.path())).collect()).transpose()
}

fn open(directory: &Path) -> io::Result<Option<ReadDir>> {
    unless_missing(files::read_dir(directory))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}
