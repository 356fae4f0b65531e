//! Finds the transcripts below a root.

use std::io;
use std::path::{Path, PathBuf};

use super::{Place, Source};

#[derive(Default)]
pub struct Found {
    pub transcripts: Vec<PathBuf>,
    pub directories: Vec<PathBuf>,
    pub worker_directories: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

pub fn classify(source: &Source, root: &Path, path: &Path) -> Place {
    let Ok(below) = path.strip_prefix(root) else { return Place::Other };
    let names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
    (source.classify)(&names.iter().map(AsRef::as_ref).collect::<Vec<_>>())
}

/// Links are followed. A loop ends because every source bounds the depth of its layout.
pub fn walk(source: &Source, root: &Path, from: &Path, with_workers: bool) -> Found {
    let mut found = Found::default();
    let mut pending = vec![from.to_owned()];
    while let Some(path) = pending.pop() {
        let listed = match classify(source, root, &path) {
            Place::Transcript => {
                found.transcripts.push(path);
                continue;
            }
            Place::Directory => &mut found.directories,
            Place::Workers if with_workers => &mut found.worker_directories,
            _ => continue,
        };
        match list(&path) {
            Ok(Some(entries)) => {
                pending.extend(entries);
                listed.push(path);
            }
            Ok(None) => {}
            Err(error) => found.unreadable.push((path, error)),
        }
    }
    found
}

/// None when there is no such directory.
pub fn list(directory: &Path) -> io::Result<Option<Vec<PathBuf>>> {
    match directory.read_dir() {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>().map(Some),
    }
}
