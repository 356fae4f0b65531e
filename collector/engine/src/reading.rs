//! Reads transcripts from where their last readings stopped, on several cores when there is enough to read.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use driga_agents::reading::{Depth, Job};
use driga_agents::{Agent, containment};
use driga_host::files::Stamp;
use driga_model::capture::Policy;
use driga_model::evidence::{Quota, Request};
use driga_store::File;
use parking_lot::Mutex;
use rayon::iter::{ParallelBridge, ParallelIterator};

/// Below this, handing work to other threads costs more than it saves.
const BYTES_WORTH_THREADS: u64 = 256 * 1024;
const MOST_THREADS: usize = 8;

/// Its threads start when it is first used.
pub type Pool = LazyLock<rayon::ThreadPool>;

pub const fn pool() -> Pool {
    LazyLock::new(|| start_pool("reader", thread_count()))
}

pub fn thread_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

pub fn start_pool(name: &'static str, threads: usize) -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(move |_| name.into());
    builder.build().expect("the system has no threads left")
}

/// A file that has changed since it was last read.
pub struct Task {
    pub source: &'static dyn Agent,
    pub path: PathBuf,
    pub earlier: Option<Arc<File>>,
    /// About how much there is to read.
    pub new_bytes: u64,
    /// See [`Job::is_hurried`].
    pub is_hurried: bool,
    depth: Depth,
}

pub struct Read {
    pub task: Task,
    pub policy: Policy,
    pub outcome: io::Result<Reading>,
}

pub struct Reading {
    pub file: Arc<File>,
    /// Only those in the part that was new.
    pub requests: Vec<Request>,
    pub quotas: Vec<Quota>,
}

impl Task {
    /// None if `earlier` already holds all that the file does. A file that could not be examined has the default stamp.
    pub fn new(
        source: &'static dyn Agent,
        path: PathBuf,
        stamp: Stamp,
        depth: Depth,
        earlier: Option<Arc<File>>,
    ) -> Option<Self> {
        let parser_version = source.reader().parser_version();
        let resumed = earlier.as_ref().filter(|it| !it.transcript.gone && it.cursor.serves(parser_version, depth));
        if stamp.inode != 0
            && resumed.is_some_and(|file| file.stamp == stamp && !containment::is_misplaced(&file.transcript))
        {
            return None;
        }
        let depth = resumed.map_or(depth, |file| file.cursor.depth);
        let appended = resumed.filter(|file| file.stamp.inode == stamp.inode && source.reader().is_incremental(&path));
        let grown = appended.and_then(|file| stamp.size.checked_sub(file.stamp.size)).filter(|&bytes| bytes > 0);
        Some(Self { source, path, earlier, new_bytes: grown.unwrap_or(stamp.size), is_hurried: false, depth })
    }

    fn run(self, policy: Policy, buffer: &mut Vec<u8>) -> Read {
        let earlier = self.earlier.as_ref().map(|file| (&file.cursor, &*file.transcript));
        let job = Job { path: &self.path, earlier, depth: self.depth, policy, is_hurried: self.is_hurried };
        let outcome = containment::read(self.source.reader(), job, buffer);
        let outcome = outcome.map(|read| Reading {
            file: Arc::new(File { stamp: read.stamp, cursor: read.cursor, transcript: Arc::new(read.transcript) }),
            requests: read.requests,
            quotas: read.quotas,
        });
        Read { task: self, policy, outcome }
    }
}

impl Read {
    pub fn needs_more_time(&self) -> bool {
        self.task.is_hurried && self.outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// A link that leads nowhere is unreadable rather than gone.
    pub fn is_gone(&self) -> bool {
        self.outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) && !self.task.path.is_symlink()
    }
}

/// Calls `keep` with each reading as it is finished, one at a time. `pool` is used only if there is enough to read.
pub fn read_all(mut tasks: Vec<Task>, pool: &Pool, policy: Policy, mut keep: impl FnMut(Read) + Send) {
    if tasks.len() < 2 || tasks.iter().map(|task| task.new_bytes).sum::<u64>() < BYTES_WORTH_THREADS {
        let mut buffer = Vec::new();
        return tasks.into_iter().for_each(|task| keep(task.run(policy, &mut buffer)));
    }
    // The largest go first, so that the threads finish together.
    tasks.sort_by_key(|task| std::cmp::Reverse(task.new_bytes));
    let keep = Mutex::new(keep);
    pool.install(|| {
        tasks.into_iter().par_bridge().for_each_init(Vec::new, |buffer, task| {
            let read = task.run(policy, buffer);
            keep.lock()(read);
        })
    });
}
