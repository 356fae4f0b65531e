//! Reads which turns and counts a thread's ancestors hold. One thread can have hundreds of children, so both the list
//! of files and what each holds are cached.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bstr::ByteSlice;
use driga_host::files::{Stamp, exists};
use driga_model::evidence::digest;
use driga_model::history::bounded_id;
use driga_proto::time::Millis;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Line, Payload, types_in};
use crate::codex::{Codex, thread_of};
use crate::reading::json::{
    record, {self},
};
use crate::reading::skim;
use crate::walk::walk;

pub const MOST_ANCESTORS: usize = 32;
/// The cache is emptied when its files hold more counts than this, which is a few megabytes.
const MOST_CACHED_COUNTS: usize = 100_000;

/// The files of each thread in one root.
type Listing = FxHashMap<String, Vec<PathBuf>>;

static LISTINGS: LazyLock<Mutex<FxHashMap<PathBuf, Arc<Listing>>>> = LazyLock::new(Mutex::default);
static OUTLINES: LazyLock<Mutex<FxHashMap<PathBuf, Arc<Outline>>>> = LazyLock::new(Mutex::default);

record!(Base { thread_id });

/// What one file holds that a child could copy.
#[derive(Default)]
struct Outline {
    stamp: Stamp,
    began_at: Option<Millis>,
    origin: Option<String>,
    turns: FxHashSet<i64>,
    /// Sorted by fingerprint.
    counts: Vec<Count>,
}

struct Count {
    fingerprint: u64,
    at: Millis,
    turn: Option<i64>,
    line: usize,
}

#[derive(Default)]
pub struct Ancestors {
    /// Nearest first, each with the time at which the line of descent left it.
    files: Vec<(Arc<Outline>, Millis)>,
    /// The nearest ancestor is still on disk, so what the files lack is not a copy.
    pub has_origin: bool,
    last_count: Option<u64>,
}

impl Ancestors {
    /// `child` is the file that began at `began_at`, and `origins` are the ancestors that it names, nearest first.
    pub fn read(child: &Path, origins: &[String], began_at: Millis) -> Self {
        let mut threads: Vec<_> = origins.iter().map(|thread| (thread.clone(), began_at)).collect();
        let (mut ancestors, mut next) = (Self::default(), 0);
        while let Some((thread, left_at)) = threads.get(next).filter(|_| next < MOST_ANCESTORS).cloned() {
            for outline in files_of(&thread, child).iter().filter_map(|path| outline(path)) {
                let origin = outline.origin.clone().filter(|origin| threads.iter().all(|(known, _)| known != origin));
                threads.extend(origin.zip(outline.began_at));
                ancestors.files.push((outline, left_at));
            }
            if ancestors.last_count.is_none() {
                let counts = ancestors
                    .files
                    .iter()
                    .flat_map(|(file, left_at)| file.counts.iter().filter(move |it| it.at <= *left_at));
                ancestors.last_count = counts.max_by_key(|it| (it.at, it.line)).map(|it| it.fingerprint);
            }
            ancestors.has_origin |= next == 0 && !ancestors.files.is_empty();
            next += 1;
        }
        ancestors
    }

    pub fn has_turn(&self, turn: i64) -> bool {
        self.files.iter().any(|(file, _)| file.turns.contains(&turn))
    }

    /// Each time that an ancestor wrote this count: in which turn, and whether that was in time to be copied.
    pub fn counts(&self, fingerprint: u64) -> impl Iterator<Item = (Option<i64>, bool)> {
        self.files.iter().flat_map(move |(file, left_at)| {
            let from = &file.counts[file.counts.partition_point(|count| count.fingerprint < fingerprint)..];
            from.iter().take_while(move |it| it.fingerprint == fingerprint).map(move |it| (it.turn, it.at <= *left_at))
        })
    }

    /// The last count that the child could have started with.
    pub fn last_count(&self) -> Option<u64> {
        self.last_count
    }
}

/// The thread that a header says its own came from. After a rewind, that is the same thread.
pub(super) fn origin_in(header: &Payload) -> Option<String> {
    let named = [header.history_base.fields::<Base>().thread_id, header.forked_from_id, header.parent()];
    named.iter().map(|id| id.word()).find(|id| !id.is_empty()).map(|id| bounded_id(id).into())
}

/// A thread's files in the child's root, other than the child.
fn files_of(thread: &str, child: &Path) -> Vec<PathBuf> {
    let history = child.ancestors().find(|it| it.ends_with("sessions") || it.ends_with("archived_sessions"));
    let Some(root) = history.and_then(Path::parent) else { return Vec::new() };
    // An origin is older than its child, so a listing that has the child has the origin, unless that has moved.
    let serves = |listing: &Arc<Listing>| {
        thread_of(child).and_then(|it| listing.get(it)).is_some_and(|paths| paths.iter().any(|it| it == child))
            && listing.get(thread).into_iter().flatten().all(|path| exists(path))
    };
    let cached = LISTINGS.lock().get(root).cloned();
    let listing = cached.filter(serves).unwrap_or_else(|| {
        let mut listing = Listing::default();
        for path in walk(&Codex, root, root, false).transcripts {
            listing.entry(thread_of(&path).unwrap_or_default().into()).or_default().push(path);
        }
        let listing = Arc::new(listing);
        LISTINGS.lock().insert(root.into(), listing.clone());
        listing
    });
    listing.get(thread).into_iter().flatten().filter(|path| *path != child).cloned().collect()
}

fn outline(path: &Path) -> Option<Arc<Outline>> {
    let stamp = Stamp::at(path)?;
    if let Some(cached) = OUTLINES.lock().get(path).filter(|cached| cached.stamp == stamp) {
        return Some(cached.clone());
    }
    let (mut outline, mut turn) = (Outline { stamp, ..Outline::default() }, None);
    // The lines before any damage still serve.
    let _ = skim(path, |bytes| {
        if !types_in(bytes).any(|it| matches!(it, b"session_meta" | b"task_started" | b"turn_context" | b"token_count"))
        {
            return;
        }
        let text = bytes.to_str_lossy();
        let Some(line) = json::parse::<Line>(text.trim_start_matches('\u{feff}')) else { return };
        let (payload, at) = (&line.payload, line.timestamp.time().unwrap_or_default());
        match (line.kind(), payload.info.fingerprint()) {
            ("session_meta", _) if outline.began_at.is_none() => {
                (outline.began_at, outline.origin) = (Some(at), origin_in(payload))
            }
            ("task_started" | "turn_context", _) if payload.turn_id.exists() => {
                turn = Some(digest(&[payload.turn_id.word()]));
                outline.turns.extend(turn);
            }
            ("token_count", Some(fingerprint)) => {
                outline.counts.push(Count { fingerprint, at, turn, line: outline.counts.len() });
            }
            _ => {}
        }
    });
    outline.began_at?;
    outline.counts.sort_unstable_by_key(|count| count.fingerprint);
    let (outline, mut cache) = (Arc::new(outline), OUTLINES.lock());
    if cache.values().map(|cached| cached.counts.len() + 1).sum::<usize>() > MOST_CACHED_COUNTS {
        cache.clear();
    }
    cache.insert(path.into(), outline.clone());
    Some(outline)
}
