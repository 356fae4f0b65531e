//! Reads a user's file, and writes files that appear whole or not at all.

use std::fs::{
    DirBuilder, File, Metadata, {self},
};
use std::io::{
    ErrorKind, Write, {self},
};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use tempfile::TempPath;

const LARGEST: u64 = 4 * 1024 * 1024;
const MOST_LINKS: usize = 40;
const DRAFT_PREFIX: &str = ".driga-";
const DRAFT_RANDOM_LETTERS: usize = 6;

/// None when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    // Opening a pipe would block.
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= LARGEST, "it is too large to be settings");
    crate::guarded_folders::check(path)?;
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

/// Writes a file that only its owner can read, in place of whatever has that name.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
    draft(directory, text, None)?.persist(path)?;
    sync_directory(directory);
    Ok(())
}

/// Deletes the temporary files that interrupted writes left in a directory. No write may be in progress there.
pub fn remove_drafts(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if is_draft(&entry.file_name().to_string_lossy()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub fn is_draft(name: &str) -> bool {
    name.strip_prefix(DRAFT_PREFIX).is_some_and(|rest| rest.len() == DRAFT_RANDOM_LETTERS)
}

/// Writes a temporary file, which is deleted when dropped. It is private, or has the mode and owner of `like`.
pub fn draft(directory: &Path, text: &str, like: Option<Metadata>) -> io::Result<TempPath> {
    make_directory(directory)?;
    let mut draft =
        tempfile::Builder::new().prefix(DRAFT_PREFIX).rand_bytes(DRAFT_RANDOM_LETTERS).tempfile_in(directory)?;
    draft.write_all(text.as_bytes())?;
    if let Some(like) = like {
        // Only root can give a file away, and anyone else's file is already theirs.
        let _ = fchown(draft.as_file(), Some(like.uid()), Some(like.gid()));
        draft.as_file().set_permissions(like.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft.into_temp_path())
}

/// Copies a file to a new private one, whose name starts with `label`.
pub fn keep(mut file: File, directory: &Path, label: &str) -> io::Result<PathBuf> {
    make_directory(directory)?;
    let mut copy = tempfile::Builder::new().prefix(&format!("{label}-")).tempfile_in(directory)?;
    io::copy(&mut file, &mut copy)?;
    copy.as_file().sync_all()?;
    let (_, path) = copy.keep()?;
    sync_directory(directory);
    Ok(path)
}

/// Keeps a copy, then removes the file. That works across file systems, and for a link.
pub fn move_into(path: &Path, directory: &Path, label: &str) -> io::Result<PathBuf> {
    let copy = keep(File::open(path)?, directory, label)?;
    fs::remove_file(path).inspect_err(|_| _ = fs::remove_file(&copy))?;
    Ok(copy)
}

pub fn make_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Errors are ignored, because some file systems cannot sync a directory.
pub fn sync_directory(directory: &Path) {
    let _ = File::open(directory).and_then(|directory| directory.sync_all());
}

/// Like [`make_private`], but refuses a link, which another user could have put in /tmp first.
pub fn make_runtime_dir(directory: &Path) -> Result<()> {
    ensure!(!directory.is_symlink(), "its directory is a link");
    make_private(directory)
}

/// Makes a directory that only this user can enter, or restricts an existing one that this user owns.
pub fn make_private(directory: &Path) -> Result<()> {
    make_directory(directory)?;
    ensure!(directory.metadata()?.uid() == rustix::process::geteuid().as_raw(), "it belongs to another user");
    Ok(fs::set_permissions(directory, fs::Permissions::from_mode(0o700))?)
}
