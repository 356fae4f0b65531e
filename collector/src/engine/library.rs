//! Keeps the store in step with the transcripts on disk.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use driga_proto::time::{self, DAY, HOUR, MINUTE, Millis};
use driga_proto::v1::Progress;
use rustc_hash::FxHashMap;

use super::survey::{Roots, Survey};
use super::threads::{MOST_THREADS, share};
use crate::capture::Policy;
use crate::evidence::{Request, Transcript};
use crate::inbox::NEWS_FOR;
use crate::sources::reading::file::Stamp;
use crate::sources::reading::{Depth, Job, Reading};
use crate::sources::{Place, Source, walk};
use crate::store::{File, Files, Requests, Store};

/// The backlog is read in slices of about this size, with requests and events served in between.
pub const SLICE_BYTES: u64 = 8 * 1024 * 1024;
const SLICE_FILES: usize = 400;
/// Below this, starting threads costs more than it saves.
const BYTES_WORTH_THREADS: u64 = 256 * 1024;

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

pub struct Task {
    pub source: &'static Source,
    pub path: PathBuf,
    pub stamp: Stamp,
    pub depth: Depth,
}

pub struct Library {
    pub store: Box<dyn Store>,
    pub policy: Policy,
    /// Files and directories that could not be read, each with its agent and the cause.
    pub unreadable: BTreeMap<PathBuf, (&'static str, String)>,
    /// Transcripts read in full, and active lately, that the inbox has yet to see.
    pub news: Vec<Arc<Transcript>>,
    /// Grows with any change that could alter the sessions or the usage of past hours.
    pub past_revision: u64,
    /// Loaded when first wanted, and then kept current.
    damaged: Option<FxHashMap<PathBuf, Arc<Transcript>>>,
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
            damaged: None,
            unwatched: FxHashMap::default(),
            backlog: Vec::new(),
            backlog_bytes: 0,
            swept_since: Millis::MAX,
            read_since: Millis::MAX,
            buffer: Vec::new(),
        }
    }

    /// For when the store or the settings have changed behind its back.
    pub fn forget_derived(&mut self) {
        (self.past_revision, self.damaged) = (self.past_revision + 1, None);
    }

    pub fn damaged_since(&mut self, since: Millis) -> Result<Vec<Arc<Transcript>>> {
        if self.damaged.is_none() {
            let stored = self.store.transcripts(Files::Damaged)?.into_iter();
            self.damaged = Some(stored.map(|transcript| (transcript.path.clone(), transcript)).collect());
        }
        let damaged = self.damaged.iter().flat_map(FxHashMap::values);
        Ok(damaged.filter(|transcript| transcript.modified_at >= since).cloned().collect())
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

    /// Adds the files that have changed to the backlog, and notes those that have gone.
    pub fn take_in(&mut self, survey: Survey, roots: &Roots, reach: Reach) -> Result<()> {
        self.unreadable = survey.unreadable;
        self.unwatched.extend(survey.unwatched);
        self.backlog.extend(survey.changed);
        self.swept_since = self.swept_since.min(reach.since);
        for path in survey.missing {
            let is_sought = roots.iter().any(|(source, root)| walk::classify(source, root, &path) == Place::Transcript);
            // It may have come back since its directory was listed.
            if !(is_sought && path.exists()) {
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
        if self.is_importing() { Ok(()) } else { self.read(tasks) }
    }

    pub fn is_importing(&self) -> bool {
        !self.backlog.is_empty()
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
        self.is_importing().then(|| Progress { done_bytes: total_bytes - self.bytes_left(), total_bytes })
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
        let library = Mutex::new(self);
        let outcomes = share(&jobs, |mut jobs| {
            let mut buffer = Vec::new();
            (&mut jobs).try_for_each(|job| {
                let reading = read(job, &mut buffer);
                library.lock().unwrap_or_else(PoisonError::into_inner).keep(job, reading)
            })
        });
        outcomes.into_iter().collect()
    }

    fn keep(&mut self, (task, earlier): &(Task, Option<Arc<File>>), reading: io::Result<Reading>) -> Result<()> {
        self.unreadable.remove(&task.path);
        match reading {
            Ok(Reading { cursor, transcript, requests, quotas }) => {
                let earlier = earlier.as_ref().map(|file| &*file.transcript);
                self.past_revision += u64::from(self.alters_past(earlier, &transcript, &requests)?);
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
                self.put(File { cursor, transcript });
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !task.path.is_symlink() => {
                self.mark_gone(&task.path)?
            }
            Err(error) => drop(self.unreadable.insert(task.path.clone(), (task.source.agent, error.to_string()))),
        }
        Ok(())
    }

    /// A session that goes on, or that has only just begun, leaves the past as it was.
    fn alters_past(&mut self, earlier: Option<&Transcript>, read: &Transcript, requests: &[Request]) -> Result<bool> {
        let now = time::now();
        let is_old = |at: Millis| at <= now - 10 * MINUTE;
        let is_named_alike = earlier.is_some_and(|it| {
            (it.session, &it.title, &it.cwd, &it.role) == (read.session, &read.title, &read.cwd, &read.role)
        });
        let mut is_altered = requests.iter().map(|request| request.at).min().is_some_and(is_old)
            || (earlier.map(|it| it.active_at) != Some(read.active_at) && read.active_at.is_some_and(is_old));
        // A request that is seen again keeps its first time.
        for request in requests {
            is_altered = is_altered || self.store.request_time(request.key)?.is_some_and(is_old);
        }
        for session in [earlier.and_then(|it| it.session), read.session].into_iter().flatten() {
            if !is_altered && !is_named_alike {
                self.store.spend(Requests::Of(session), &mut |spend| is_altered |= spend.at < now - HOUR)?;
            }
        }
        Ok(is_altered)
    }

    fn put(&mut self, file: File) {
        if let Some(damaged) = &mut self.damaged {
            match file.transcript.is_damaged() {
                true => damaged.insert(file.transcript.path.clone(), file.transcript.clone()),
                false => damaged.remove(&file.transcript.path),
            };
        }
        self.store.put_file(Arc::new(file));
    }

    /// The session's digest and its requests outlive the file.
    fn mark_gone(&mut self, path: &Path) -> Result<()> {
        if let Some(file) = self.store.file(path)?.filter(|file| !file.transcript.gone) {
            let transcript = Arc::new(Transcript { gone: true, ..Transcript::clone(&file.transcript) });
            self.put(File { cursor: file.cursor.clone(), transcript });
        }
        Ok(())
    }
}

pub fn is_lately(stamp: Stamp) -> bool {
    stamp.modified_at() > time::now() - HOUR
}
