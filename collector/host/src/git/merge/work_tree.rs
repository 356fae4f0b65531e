//! Reads a checkout's files as `git add` would, into memory. It follows no link and runs no filter.

use std::fs::Metadata;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::{BStr, BString, ByteSlice};
use driga_proto::time::{Millis, SECOND};
use gix::index::entry::{Flags, Mode, Stat};
use gix::objs::tree::EntryKind;
use gix::state::InProgress;
use gix::worktree::Stack;
use gix::worktree::stack::state::{attributes, ignore};
use gix::{ObjectId, Repository};

use super::changes::{Entry, parents};
use crate::files::Stamp;
use crate::git::describe;
use crate::git::in_process::InProcess;
use crate::git::open::{open, reader_for};
use crate::git::reader::Reader;

/// File times come from a coarser clock than Driga's, so a file this young may change again and keep its stamp.
pub const CLOCK_TICK: Millis = 20;
pub const LARGEST_FILE: u64 = 16 << 20;
pub const TOO_LARGE: &str = "it is over 16 MiB";

/// What is at a path on the disk.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct OnDisk {
    inode: u64,
    size: u64,
    /// The inode's change time, which a move also sets and no program can put back.
    changed: (i64, i64),
    pub written_at: Millis,
}

impl OnDisk {
    pub fn at(root: &Path, path: &BStr) -> Option<Self> {
        let metadata = join(root, path).symlink_metadata().ok()?;
        let (changed, written_at) = ((metadata.ctime(), metadata.ctime_nsec()), Stamp::of(&metadata).modified_at());
        Some(Self { inode: metadata.ino(), size: metadata.len(), changed, written_at })
    }

    pub fn changed_at(&self) -> Millis {
        self.changed.0.saturating_mul(SECOND).saturating_add(self.changed.1 / 1_000_000)
    }
}

/// A file as it would be committed.
pub struct Version {
    pub entry: Option<Entry>,
    pub content: Vec<u8>,
    /// Why the content is only a stand-in that differs from every other.
    pub unreadable: Option<String>,
}

pub struct WorkTree {
    root: PathBuf,
    gix: InProcess,
    pub attributes: Stack,
}

impl WorkTree {
    pub fn open(root: &Path) -> Result<Self> {
        let mut gix = InProcess::open(root)?;
        gix.repository = gix.repository.with_object_memory();
        let work_tree = gix.repository.workdir().map(Path::canonicalize).transpose()?;
        ensure!(work_tree.as_deref() == Some(root), "Git does not recognise it as a work tree");
        Ok(Self { root: root.into(), attributes: attributes_of(&gix.repository)?, gix })
    }

    pub fn reader(&self) -> Result<Box<dyn Reader>> {
        reader_for(self.gix.clone(), &self.root)
    }

    /// During a merge or a rebase the files hold other people's changes, and conflict markers.
    pub fn is_mid_merge(&self) -> bool {
        self.gix.repository.state().is_some_and(|state| state != InProgress::Bisect)
    }

    pub fn is_ignored(&self, path: &BStr) -> Result<bool> {
        let (repository, source) = (&self.gix.repository, ignore::Source::WorktreeThenIdMappingIfNotSkipped);
        let mut excludes = repository.excludes(&gix::index::State::new(repository.object_hash()), None, source)?;
        Ok(excludes.at_entry(path, None)?.is_excluded())
    }

    /// `committed` is what HEAD has at the path.
    pub fn read(&mut self, path: &BString, committed: Option<Entry>) -> Result<Version> {
        let found = self.try_read(path, committed);
        self.gix.repository.objects.reset_object_memory();
        found.or_else(|error| {
            let content = format!("\0{:?}", join(&self.root, path.as_bstr())).into_bytes();
            let id = gix::objs::compute_hash(self.gix.repository.object_hash(), gix::objs::Kind::Blob, &content)?;
            Ok(Version {
                entry: Some(Entry { kind: EntryKind::Blob, id }),
                content,
                unreadable: Some(describe(&error)),
            })
        })
    }

    fn try_read(&mut self, path: &BString, committed: Option<Entry>) -> Result<Version> {
        let only = |entry| Ok(Version { entry, content: Vec::new(), unreadable: None });
        let (file, repository) = (join(&self.root, path.as_bstr()), &self.gix.repository);
        let metadata = match file.symlink_metadata() {
            Ok(_) if parents(path).any(|parent| join(&self.root, parent).is_symlink()) => return only(None),
            Ok(metadata) => metadata,
            Err(_) if path.contains_str("\u{fffd}") => bail!("its name is not UTF-8"),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return only(None),
            Err(error) => return Err(error).context("it cannot be read"),
        };
        if metadata.is_dir() {
            // A repository that is not a submodule, such as a worktree inside this one, is no part of the work.
            let submodule = committed.filter(|entry| entry.kind == EntryKind::Commit);
            let head = submodule.filter(|_| file.join(".git").exists()).map(|_| open(&file)?.head()).transpose()?;
            let id = head.and_then(|head| head.id).map(|id| ObjectId::from_hex(id.as_bytes())).transpose()?;
            return only(submodule.map(|entry| Entry { id: id.unwrap_or(entry.id), ..entry }));
        }
        ensure!(metadata.len() <= LARGEST_FILE, TOO_LARGE);
        if metadata.is_file() && !self.gix.filters.is_empty() {
            let filter = attribute(repository, &mut self.attributes, path.as_bstr(), "filter")?;
            if let Some(filter) = filter.filter(|name| self.gix.filters.contains(name)) {
                bail!("it needs the filter `{filter}`");
            }
        }
        // Line ends are converted only if the committed version's were.
        let mut index = gix::index::State::new(repository.object_hash());
        if let Some(entry) = committed.filter(|entry| entry.is_file()) {
            index.dangerously_push_entry(Stat::default(), entry.id, Flags::empty(), Mode::FILE, path.as_bstr());
        }
        let mut pipeline = gix::filter::Pipeline::new(repository, self.attributes.clone())?;
        let Some((id, kind, metadata)) = pipeline.worktree_file_to_object(path.as_bstr(), &index)? else {
            return only(None);
        };
        let entry = Entry { kind: self.recorded_kind(kind, &metadata, committed), id };
        Ok(Version { entry: Some(entry), content: repository.find_blob(id)?.take_data(), unreadable: None })
    }

    /// Where the file system's modes or links are not trusted, a file stays what it was.
    fn recorded_kind(&self, found: EntryKind, metadata: &Metadata, committed: Option<Entry>) -> EntryKind {
        let is_off =
            |key: &str| metadata.is_file() && self.gix.repository.config_snapshot().boolean(key) == Some(false);
        match committed.map(|entry| entry.kind) {
            Some(EntryKind::Link) if is_off("core.symlinks") => EntryKind::Link,
            Some(EntryKind::BlobExecutable) if is_off("core.fileMode") => EntryKind::BlobExecutable,
            _ if is_off("core.fileMode") => EntryKind::Blob,
            _ => found,
        }
    }
}

fn join(root: &Path, path: &BStr) -> PathBuf {
    root.join(std::ffi::OsStr::from_bytes(path))
}

/// From the files on the disk. The index is left unread, which in a large repository costs more than a merge.
fn attributes_of(repository: &Repository) -> Result<Stack> {
    let index = gix::index::State::new(repository.object_hash());
    Ok(repository.attributes_only(&index, attributes::Source::WorktreeThenIdMapping)?.detach())
}

/// An attribute's value, which is empty if it is only set or unset. None if nothing mentions it.
pub fn attribute(repository: &Repository, attributes: &mut Stack, path: &BStr, name: &str) -> Result<Option<String>> {
    let mut matches = attributes.selected_attribute_matches([name]);
    attributes.at_entry(path, None, &repository.objects)?.matching_attributes(&mut matches);
    let state = matches.iter_selected().map(|it| it.assignment.state).find(|state| !state.is_unspecified());
    Ok(state.map(|state| state.as_bstr().map(ToString::to_string).unwrap_or_default()))
}
