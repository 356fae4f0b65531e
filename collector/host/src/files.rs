//! Opens files that belong to someone else, who may change them at any moment. A path may be in a container.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{
    Read, {self},
};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use driga_proto::time::Millis;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::containers::{self, path_of};
use crate::guarded_folders;

const LARGEST_SMALL_FILE: u64 = 16 * 1024 * 1024;

/// A file's metadata, which changes whenever its content may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified_ns: i64,
}

/// A device and an inode, which no other file can have while this one is open.
pub type Identity = Option<(u64, u64)>;

pub fn identity(path: &Path) -> Identity {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified_ns = metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec());
        Self { inode: metadata.ino(), size: metadata.len(), modified_ns }
    }

    pub fn at(path: &Path) -> Option<Self> {
        metadata(path).ok().as_ref().map(Self::of)
    }

    pub fn modified_at(&self) -> Millis {
        self.modified_ns / 1_000_000
    }
}

/// Refuses a pipe or a device, which could block for ever or never end.
pub fn open(path: &Path) -> io::Result<(File, Metadata)> {
    if let Some(found) = containers::find(path) {
        return containers::reopen_file(found?);
    }
    guarded_folders::check(path)?;
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = OpenOptions::new().read(true).custom_flags(flags.bits().cast_signed()).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("not a regular file")) }
}

/// Reads a status or metadata file whole.
pub fn read_small(path: &Path) -> io::Result<String> {
    let (file, metadata) = open(path)?;
    let mut bytes = Vec::with_capacity(metadata.len().min(LARGEST_SMALL_FILE) as usize + 1);
    file.take(LARGEST_SMALL_FILE).read_to_end(&mut bytes)?;
    Ok(bytes.to_str_lossy().trim_start_matches('\u{feff}').into())
}

/// The UTF-8 names in a directory. Empty if the directory cannot be read.
pub fn names_in(directory: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// Links are followed.
pub fn metadata(path: &Path) -> io::Result<Metadata> {
    containers::find(path).map_or_else(|| path.metadata(), |found| File::from(found?).metadata())
}

pub fn exists(path: &Path) -> bool {
    metadata(path).is_ok()
}

/// Connects to a socket. A link's own path may be too long for that.
pub fn connect(socket: &Path) -> io::Result<UnixStream> {
    match containers::find(socket) {
        Some(found) => UnixStream::connect(path_of(&found?)),
        None => UnixStream::connect(socket.canonicalize()?),
    }
}

pub struct ReadDir {
    entries: fs::ReadDir,
    /// The name of a directory in a container. It is read through a descriptor, so its entries do not know the name.
    directory: Option<Arc<Path>>,
}

pub struct DirEntry {
    entry: fs::DirEntry,
    directory: Option<Arc<Path>>,
}

pub fn read_dir(directory: &Path) -> io::Result<ReadDir> {
    Ok(match containers::find(directory) {
        Some(found) => ReadDir { entries: fs::read_dir(path_of(&found?))?, directory: Some(directory.into()) },
        None => {
            ReadDir { entries: guarded_folders::check(directory).and_then(|()| directory.read_dir())?, directory: None }
        }
    })
}

impl Iterator for ReadDir {
    type Item = io::Result<DirEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.entries.next()?.map(|entry| DirEntry { entry, directory: self.directory.clone() }))
    }
}

impl DirEntry {
    pub fn path(&self) -> PathBuf {
        self.directory.as_ref().map_or_else(|| self.entry.path(), |directory| directory.join(self.file_name()))
    }

    pub fn file_name(&self) -> OsString {
        self.entry.file_name()
    }

    /// A link is not followed.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.entry.metadata()
    }
}
