//! Keeps the store in step with the transcripts on disk.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::Result;
use driga_proto::time::{self, DAY, HOUR, MINUTE, Millis};
use driga_proto::v1::Progress;
use rustc_hash::FxHashMap;

use crate::capture::Policy;
use crate::evidence::Transcript;
use crate::inbox::NEWS_FOR;
use crate::sources::reading::file::Stamp;
use crate::sources::reading::{Depth, Job, Reading};
use crate::sources::{Source, walk};
use crate::store::{File, Store};

/// The backlog is read in slices of about this size, with requests and events served in between.
pub const SLICE_BYTES: u64 = 8 * 1024 * 1024;
const SLICE_FILES: usize = 400;
/// Below this, starting threads costs more than it saves.
const BYTES_WORTH_THREADS: u64 = 256 * 1024;
const MOST_THREADS: usize = 8;

/// The part of the history that a view needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    pub since: Millis,
    pub depth: Depth,
}

impl Reach {
    pub const EVERYTHING: Self = Self { since: Millis::MIN, depth: Depth::Full };

    pub fn covers(self, other: Self) -> bool {
        self.since <= other.since && self.depth >= other.depth
    }
}

struct Task {
    source: &'static Source,
    path: PathBuf,
    stamp: Stamp,
    depth: Depth,
}

pub struct Library {
    pub store: Box<dyn Store>,
    pub policy: Policy,
    /// Files and directories that could not be read, each with its agent and the cause.
    pub unreadable: BTreeMap<PathBuf, (&'static str, String)>,
    /// Transcripts read in full, and active lately, that the inbox has yet to see.
    pub news: Vec<Arc<Transcript>>,
    /// Grows with any change that could alter the usage of past hours, or whose it is.
    pub past_revision: u64,
    /// Files that can change with no event: links, and workers lately active whose lead may not be live.
    unwatched: FxHashMap<PathBuf, &'static Source>,
    /// The last is read first.
    backlog: Vec<Task>,
    backlog_bytes: u64,
    /// The furthest that a sweep has reached, and from when on its files have all been read.
    swept_since: Millis,
    read_since: Millis,
    buffer: Vec<u8>,
}

impl Library {
    pub fn new(store: Box<dyn Store>, policy: Policy) -> Self {
        Self {
            store,
            policy,
            unreadable: BTreeMap::new(),
            news: Vec::new(),
            past_revision: 0,
            unwatched: FxHashMap::default(),
            backlog: Vec::new(),
            backlog_bytes: 0,
            swept_since: Millis::MAX,
            read_since: Millis::MAX,
            buffer: Vec::new(),
        }
    }

    /// Brings these files up to date now, and returns those that are there.
    pub fn load(&mut self, source: &'static Source, paths: &[PathBuf]) -> Result<Vec<Arc<Transcript>>> {
        let task = |path: &PathBuf| Task {
            source,
            path: path.clone(),
            stamp: Stamp::at(path).unwrap_or_default(),
            depth: Depth::Full,
        };
        self.read(paths.iter().map(task).collect())?;
        self.known(paths)
    }

    /// What was last read of these files, without looking at the disk.
    pub fn known(&mut self, paths: &[PathBuf]) -> Result<Vec<Arc<Transcript>>> {
        let files = paths.iter().map(|path| self.store.file(path)).collect::<Result<Vec<_>>>()?;
        Ok(files.into_iter().flatten().map(|file| file.transcript.clone()).filter(|it| !it.gone).collect())
    }

    /// Adds every file within reach that has changed to the backlog, and notices those that have gone.
    pub fn sweep(&mut self, roots: &[(&'static Source, PathBuf)], reach: Reach) -> Result<()> {
        let mut known = self.store.stamps()?;
        self.unreadable.clear();
        self.swept_since = self.swept_since.min(reach.since);
        for &(source, ref root) in roots {
            let found = walk::walk(source, root, root, true);
            self.unreadable
                .extend(found.unreadable.into_iter().map(|(path, error)| (path, (source.agent, error.to_string()))));
            for path in found.transcripts {
                // One that cannot be examined is read all the same, to learn why.
                let own = path.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink());
                let stamp = own.as_ref().map(Stamp::of).or_else(|| Stamp::at(&path));
                let stamp = stamp.unwrap_or(Stamp { modified_ns: i64::MAX, ..Stamp::default() });
                if own.is_none()
                    || (is_lately(stamp) && found.worker_directories.iter().any(|it| path.parent() == Some(it)))
                {
                    self.unwatched.insert(path.clone(), source);
                }
                let is_current = known.remove(&path).is_some_and(|known| known.0 == stamp && known.1 >= reach.depth);
                if !is_current && stamp.modified_at() >= reach.since {
                    self.backlog.push(Task { source, path, stamp, depth: reach.depth });
                }
            }
        }
        for path in known.into_keys() {
            if !self.unreadable.keys().any(|directory| path.starts_with(directory)) {
                self.mark_gone(&path)?;
            }
        }
        // Recent files first, for the views that need no others. Files of a size go together, so threads end together.
        let recent = time::now() - 2 * DAY;
        self.backlog
            .sort_by_key(|task| (task.stamp.modified_at() >= recent, task.stamp.size, task.stamp.inode, task.depth));
        self.backlog.dedup_by(|a, b| a.depth == b.depth && a.stamp == b.stamp && a.path == b.path);
        self.backlog_bytes = self.backlog_bytes.max(self.bytes_left());
        Ok(())
    }

    pub fn check_unwatched(&mut self) -> Result<()> {
        let mut tasks = Vec::new();
        self.unwatched.retain(|path, source| {
            let Some(stamp) = Stamp::at(path) else { return false };
            tasks.push(Task { source, path: path.clone(), stamp, depth: Depth::Full });
            is_lately(stamp) || path.is_symlink()
        });
        // One that is still in the backlog is read from there.
        if self.backlog.is_empty() { self.read(tasks) } else { Ok(()) }
    }

    pub fn has_backlog(&self, since: Millis) -> bool {
        self.backlog.iter().rev().any(|task| task.stamp.modified_at() >= since)
    }

    /// Once true, it stays so: a later backlog holds only what has just been written.
    pub fn has_read(&mut self, since: Millis) -> bool {
        if since < self.read_since && self.swept_since <= since && !self.has_backlog(since) {
            self.read_since = since;
        }
        self.read_since <= since
    }

    pub fn progress(&self) -> Option<Progress> {
        let total_bytes = self.backlog_bytes;
        (!self.backlog.is_empty()).then(|| Progress { done_bytes: total_bytes - self.bytes_left(), total_bytes })
    }

    pub fn read_slice(&mut self, enough_bytes: u64) -> Result<()> {
        let (mut slice, mut bytes) = (Vec::new(), 0);
        // At least a few files, so that one large file does not leave the other threads idle.
        while (bytes < enough_bytes || slice.len() < MOST_THREADS)
            && slice.len() < SLICE_FILES
            && let Some(task) = self.backlog.pop()
        {
            bytes += task.stamp.size;
            slice.push(task);
        }
        if self.backlog.is_empty() {
            (self.backlog, self.backlog_bytes) = (Vec::new(), 0);
        }
        self.read(slice)
    }

    fn bytes_left(&self) -> u64 {
        self.backlog.iter().map(|task| task.stamp.size).sum()
    }

    fn read(&mut self, mut tasks: Vec<Task>) -> Result<()> {
        tasks.sort_by(|a, b| (b.stamp.size, &b.path, b.depth).cmp(&(a.stamp.size, &a.path, a.depth)));
        tasks.dedup_by(|a, b| a.path == b.path);
        let (mut jobs, mut new_bytes) = (Vec::new(), 0);
        for mut task in tasks {
            let earlier = self.store.file(&task.path)?;
            let cursor = earlier.as_ref().filter(|file| !file.transcript.gone).map(|file| &file.cursor);
            if cursor
                .is_none_or(|cursor| cursor.stamp != task.stamp || cursor.depth < task.depth || task.stamp.inode == 0)
            {
                task.depth = task.depth.max(cursor.map_or(task.depth, |cursor| cursor.depth));
                new_bytes += task.stamp.size.abs_diff(cursor.map_or(0, |cursor| cursor.stamp.size));
                jobs.push((task, earlier));
            }
        }

        let policy = self.policy;
        let read = |(task, earlier): &(Task, Option<Arc<File>>), buffer: &mut Vec<u8>| {
            let earlier = earlier.as_ref().map(|file| (&file.cursor, &*file.transcript));
            (task.source.reader.read)(Job { path: &task.path, earlier, depth: task.depth, policy }, buffer)
        };
        if jobs.len() == 1 || new_bytes < BYTES_WORTH_THREADS {
            for job in &jobs {
                let reading = read(job, &mut self.buffer);
                self.keep(job, reading)?;
            }
            self.buffer.truncate(BYTES_WORTH_THREADS as usize);
            self.buffer.shrink_to_fit();
            return Ok(());
        }
        // Each thread keeps its own readings. Passing them on would wake another thread for every file.
        let helpers = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(jobs.len()) - 1;
        let (queue, library) = (Mutex::new(jobs.iter()), Mutex::new(self));
        let work = || {
            let mut buffer = Vec::new();
            std::iter::from_fn(|| queue.lock().ok()?.next()).try_for_each(|job| {
                let reading = read(job, &mut buffer);
                library.lock().unwrap_or_else(PoisonError::into_inner).keep(job, reading)
            })
        };
        thread::scope(|scope| {
            let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(work)).collect();
            let outcomes = helpers.into_iter().map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)));
            outcomes.fold(work(), Result::and)
        })
    }

    fn keep(&mut self, (task, earlier): &(Task, Option<Arc<File>>), reading: io::Result<Reading>) -> Result<()> {
        self.unreadable.remove(&task.path);
        match reading {
            Ok(Reading { cursor, transcript, requests, quotas }) => {
                let is_named_alike = |it: &Transcript| {
                    (&it.title, &it.cwd, &it.role) == (&transcript.title, &transcript.cwd, &transcript.role)
                };
                let lately = time::now() - 10 * MINUTE;
                let only_goes_on = earlier.as_ref().is_some_and(|earlier| is_named_alike(&earlier.transcript))
                    && requests.iter().all(|request| request.at > lately);
                self.past_revision += u64::from(!only_goes_on);
                if let Some(session) = transcript.session.filter(|_| !requests.is_empty()) {
                    self.store.record(session, task.source.agent, requests)?;
                }
                quotas.into_iter().for_each(|quota| self.store.put_quota(quota));
                if cursor.depth == Depth::Full
                    && is_lately(cursor.stamp)
                    && (transcript.hosted || task.path.is_symlink())
                {
                    self.unwatched.insert(task.path.clone(), task.source);
                }
                let transcript = Arc::new(transcript);
                if cursor.depth == Depth::Full && transcript.active_at > Some(time::now() - NEWS_FOR) {
                    self.news.push(transcript.clone());
                }
                self.store.put_file(Arc::new(File { cursor, transcript }));
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !task.path.is_symlink() => {
                self.mark_gone(&task.path)?
            }
            Err(error) => drop(self.unreadable.insert(task.path.clone(), (task.source.agent, error.to_string()))),
        }
        Ok(())
    }

    /// The session's digest and its requests outlive the file.
    fn mark_gone(&mut self, path: &Path) -> Result<()> {
        if let Some(file) = self.store.file(path)?.filter(|file| !file.transcript.gone) {
            let transcript = Arc::new(Transcript { gone: true, ..Transcript::clone(&file.transcript) });
            self.store.put_file(Arc::new(File { cursor: file.cursor.clone(), transcript }));
        }
        Ok(())
    }
}

fn is_lately(stamp: Stamp) -> bool {
    stamp.modified_at() > time::now() - HOUR
}
