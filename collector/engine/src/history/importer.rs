//! Keeps the store in step with the transcripts on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use driga_agents::reading::Depth;
use driga_agents::{Agent, Place, walk};
use driga_model::capture::Policy;
use driga_model::evidence::Transcript;
use driga_model::inbox::NEWS_FOR;
use driga_proto::time::{self, DAY, Millis};
use driga_proto::v1::Progress;
use driga_store::{Batch, File, Store};
use rustc_hash::FxHashMap;

use super::projects::ProjectFixer;
use super::reread::reread_part;
use super::scan::{Changed, Reach, Scan, Unreadable, is_recent};
use crate::reading::{Pool, Read, Reading, Task, pool, read_all};
use crate::snapshot::Roots;

const SLICE_FILES: usize = 400;
/// A slice has at least this many files, so that one large file does not leave the other threads idle.
const FEWEST_SLICE_FILES: usize = 8;

static POOL: Pool = pool();

pub struct Importer {
    pub policy: Policy,
    pub unreadable: Unreadable,
    /// The recently active transcripts that have been read in full, for the inbox.
    pub news: Vec<Arc<Transcript>>,
    pub projects: ProjectFixer,
    unwatched: FxHashMap<PathBuf, &'static dyn Agent>,
    /// Read from the end.
    backlog: Vec<Changed>,
    backlog_bytes: u64,
    /// The furthest back that a scan has reached.
    scanned_since: Millis,
}

impl Importer {
    pub fn new(policy: Policy) -> Self {
        let (unreadable, news, unwatched, backlog) = Default::default();
        Self {
            policy,
            unreadable,
            news,
            projects: ProjectFixer::default(),
            unwatched,
            backlog,
            backlog_bytes: 0,
            scanned_since: Millis::MAX,
        }
    }

    /// Adds the files that have changed to the backlog, and notes those that have gone.
    pub fn take_in(&mut self, store: &mut dyn Store, scan: Scan, roots: &Roots, reach: Reach) -> Result<()> {
        self.unreadable = scan.unreadable;
        self.unwatched.extend(scan.unwatched);
        self.backlog.extend(scan.changed);
        self.scanned_since = self.scanned_since.min(reach.since);
        // Recent files first, for the views that need no others. Files of a size go together, so threads end together.
        let recent = time::now() - 2 * DAY;
        self.backlog.sort_by_key(|it| (it.stamp.modified_at() >= recent, it.stamp.size, it.stamp.inode, it.depth));
        self.backlog.dedup_by(|a, b| a.depth == b.depth && a.stamp == b.stamp && a.path == b.path);
        self.backlog_bytes = self.backlog_bytes.max(self.bytes_left());
        for path in scan.missing {
            let mut seekers =
                roots.iter().filter(|&&(source, ref root)| walk::classify(source, root, &path) == Place::Transcript);
            // The file may have come back since its directory was listed.
            if !seekers.any(|(source, _)| source.reader().stamp(&path).is_some()) {
                mark_gone(store, &path)?;
            }
        }
        Ok(())
    }

    pub fn is_importing(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn has_backlog(&self, since: Millis) -> bool {
        self.backlog.iter().rev().any(|file| file.stamp.modified_at() >= since)
    }

    /// The time from which on every transcript that a scan found has been read.
    pub fn read_since(&self) -> Millis {
        let newest_unread = self.backlog.iter().map(|file| file.stamp.modified_at()).max();
        newest_unread.map_or(self.scanned_since, |at| self.scanned_since.max(at + 1))
    }

    pub fn progress(&self) -> Option<Progress> {
        let total_bytes = self.backlog_bytes;
        self.is_importing().then(|| Progress { done_bytes: total_bytes - self.bytes_left(), total_bytes })
    }

    pub fn read_slice(&mut self, store: &mut dyn Store, enough_bytes: u64) -> Result<()> {
        let (mut slice, mut bytes) = (Vec::new(), 0);
        while (bytes < enough_bytes || slice.len() < FEWEST_SLICE_FILES)
            && slice.len() < SLICE_FILES
            && let Some(file) = self.backlog.pop()
        {
            bytes += file.stamp.size;
            slice.push(file);
        }
        if self.backlog.is_empty() {
            (self.backlog, self.backlog_bytes) = (Vec::new(), 0);
        }
        self.read(store, slice)
    }

    /// Reads these files in full, as they are now.
    pub fn load(&mut self, store: &mut dyn Store, files: Vec<(PathBuf, &'static dyn Agent)>) -> Result<()> {
        let changed = |(path, source): (PathBuf, &'static dyn Agent)| Changed {
            source,
            stamp: source.reader().stamp(&path).unwrap_or_default(),
            path,
            depth: Depth::Full,
        };
        self.read(store, files.into_iter().map(changed).collect())
    }

    /// Reads the files that can change with no event. During an import they are in the backlog, or can wait.
    pub fn check_unwatched(&mut self, store: &mut dyn Store) -> Result<()> {
        let mut files = Vec::new();
        self.unwatched.retain(|path, &mut source| {
            let Some(stamp) = source.reader().stamp(path) else { return false };
            files.push(Changed { source, path: path.clone(), stamp, depth: Depth::Full });
            is_recent(stamp) || path.is_symlink()
        });
        if self.is_importing() { Ok(()) } else { self.read(store, files) }
    }

    /// Stores a reading that the engine made. A cursor must never get ahead of its requests, so if the reading began
    /// anywhere but at the stored cursor or the file's start, the file is read again from the stored one.
    pub fn adopt(&mut self, store: &mut dyn Store, mut read: Read) -> Result<()> {
        let stored = store.file(&read.task.path)?;
        let continues = |earlier: &Arc<File>| stored.as_ref().is_some_and(|stored| stored.cursor == earlier.cursor);
        if read.policy != self.policy || !read.task.earlier.as_ref().is_none_or(continues) {
            return self.load(store, vec![(read.task.path, read.task.source)]);
        }
        read.task.earlier = stored;
        self.keep(store, read)
    }

    fn bytes_left(&self) -> u64 {
        self.backlog.iter().map(|file| file.stamp.size).sum()
    }

    fn read(&mut self, store: &mut dyn Store, mut files: Vec<Changed>) -> Result<()> {
        files.sort_by(|a, b| (&a.path, b.depth).cmp(&(&b.path, a.depth)));
        files.dedup_by(|a, b| a.path == b.path);
        let mut tasks = Vec::new();
        for Changed { source, path, stamp, depth } in files {
            let earlier = store.file(&path)?;
            tasks.extend(Task::new(source, path, stamp, depth, earlier));
        }
        let (mut outcome, active_since) = (Ok(()), Some(time::now() - NEWS_FOR));
        read_all(tasks, &POOL, self.policy, |read| {
            let file = read.outcome.as_ref().ok().map(|reading| &reading.file);
            let file = file.filter(|it| it.cursor.depth == Depth::Full && it.transcript.active_at > active_since);
            self.news.extend(file.map(|file| file.transcript.clone()));
            if outcome.is_ok() {
                outcome = self.keep(store, read);
            }
        });
        outcome
    }

    fn keep(&mut self, store: &mut dyn Store, read: Read) -> Result<()> {
        let (is_gone, Task { source, path, earlier, .. }) = (read.is_gone(), read.task);
        self.unreadable.remove(&path);
        match read.outcome {
            Ok(Reading { file, requests, quotas }) => {
                let reread = reread_part(store, earlier.as_deref(), &file, &requests)?;
                let transcript = &file.transcript;
                if let (Some(database), Some(session), Some(cwd)) =
                    (store.database(), transcript.session, &transcript.cwd)
                {
                    // A session in a shared root may have been stored before it was found to be in a container.
                    let is_newly_placed = transcript.placement.is_some()
                        && earlier.as_ref().is_some_and(|it| it.transcript.placement.is_none());
                    if is_newly_placed || !database.has_project(session)? {
                        self.projects.fix(database, session, cwd)?;
                    }
                }
                if let Some(session) = transcript.session.filter(|_| !requests.is_empty()) {
                    let parser_version = file.cursor.parser_version;
                    store.record(Batch { session, agent: source.name(), parser_version, requests })?;
                }
                if let Some(reread) = reread {
                    store.drop_outdated(reread)?;
                }
                quotas.into_iter().for_each(|quota| store.put_quota(quota));
                let is_current = file.cursor.depth == Depth::Full && is_recent(file.stamp);
                if is_current && (transcript.hosted || path.is_symlink()) {
                    self.unwatched.insert(path, source);
                }
                store.put_file(file);
            }
            Err(_) if is_gone => mark_gone(store, &path)?,
            Err(error) => drop(self.unreadable.insert(path, (source.name(), error.to_string()))),
        }
        Ok(())
    }
}

/// The session's digest and its requests outlive the file.
fn mark_gone(store: &mut dyn Store, path: &Path) -> Result<()> {
    if let Some(file) = store.file(path)?.filter(|file| !file.transcript.gone) {
        let transcript = Arc::new(Transcript { gone: true, ..Transcript::clone(&file.transcript) });
        store.put_file(Arc::new(File { transcript, ..File::clone(&file) }));
    }
    Ok(())
}
