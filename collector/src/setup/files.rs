//! Reads and replaces a user's file without changing what kind of file it is.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

const LARGEST: u64 = 4 * 1024 * 1024;
const MOST_LINKS: usize = 40;
const DRAFT_PREFIX: &str = ".driga-";

/// None when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    // Opening a pipe would block.
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= LARGEST, "it is too large to be settings");
    String::from_utf8(fs::read(path)?).map(Some).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        anyhow!("line {}: it is not UTF-8", 1 + memchr::memchr_iter(b'\n', valid).count())
    })
}

/// Where a path leads, even when nothing is there yet.
pub fn destination(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    let last = || std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default();
    path.canonicalize().unwrap_or_else(|_| last())
}

/// Writes through links, and keeps the mode and the owner.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = destination(path);
    write_atomically(&path, text, fs::metadata(&path).ok())
}

/// Writes a file that only its owner can read, in place of whatever has that name.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    write_atomically(path, text, None)
}

/// Removes what writes that were cut off left in a directory. Nobody may be writing there.
pub fn remove_drafts(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn write_atomically(path: &Path, text: &str, like: Option<Metadata>) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let mut next = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(directory)?;
    next.write_all(text.as_bytes())?;
    if let Some(like) = like {
        // Only root can give a file away, and anyone else's file is already theirs.
        let _ = fchown(next.as_file(), Some(like.uid()), Some(like.gid()));
        next.as_file().set_permissions(like.permissions())?;
    }
    next.as_file().sync_all()?;
    next.persist(path)?;
    // The file is in place, and some file systems cannot sync a directory.
    let _ = File::open(directory).and_then(|directory| directory.sync_all());
    Ok(())
}
