//! What has changed in a checkout since a moment in time: its commits, and its uncommitted work.

mod file;
mod hunks;
pub(super) mod objects;
mod pairs;
mod renames;
mod span;
mod syntax;
mod work_tree;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::{Commit, DiffFile, DiffQuery, DiffScope, DiffView};

use self::file::Comparer;
use self::objects::{Listing, Objects};
use self::pairs::{Pair, Pairs};
use self::span::Span;
use super::in_process::InProcess;
use super::layout::checkout_of;
use super::open::reader_for;
use super::reader::{BRANCHES, Head, Id, Reader};
use super::scan::CORES;
use super::status::Status;
use super::submodules::status_with_submodules;

const MOST_FILES: usize = 5000;
const MOST_COMMITS: usize = 100;
const LINES_PER_FILE: usize = 2000;
const LINES_PER_NAMED_FILE: usize = 100_000;
/// No further file gets lines once the earlier ones have used this many bytes.
const MOST_BYTES: usize = 4 << 20;
/// What a line costs besides its text.
const BYTES_PER_LINE: usize = 40;
/// Fewer files do not repay a thread's start.
const FILES_PER_THREAD: usize = 3;
/// The same few commits and trees are looked up several times.
const OBJECT_CACHE_BYTES: usize = 256 << 10;

/// What a transcript says of a session.
pub struct Subject {
    pub directory: PathBuf,
    pub branch: Option<String>,
    pub began_at: Millis,
    pub ended_at: Option<Millis>,
}

impl Subject {
    fn gone(&self) -> anyhow::Error {
        match &self.branch {
            Some(branch) => anyhow!("the directory is gone; its commits may still be on the branch `{branch}`"),
            None => anyhow!("the directory is gone"),
        }
    }
}

/// A session's checkout, ready to be compared.
pub struct Comparison {
    pub root: PathBuf,
    subject: Subject,
    scope: DiffScope,
    objects: Objects,
    reader: Box<dyn Reader>,
    head: Head,
    /// False for a removed worktree that lay inside the main checkout, and has left only its branch there.
    has_checkout: bool,
}

impl Comparison {
    pub fn open(subject: Subject, scope: DiffScope) -> Result<Self> {
        let existing = subject.directory.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
        let is_there = subject.directory.exists();
        let why_not = || if is_there { anyhow!("it is not in a Git repository") } else { subject.gone() };
        let root = checkout_of(&existing).ok_or_else(why_not)?.to_owned();

        let mut gix = InProcess::open(&root)?;
        gix.repository.object_cache_size(OBJECT_CACHE_BYTES);
        super::object_cache::keep_delta_bases(&mut gix.repository);
        let (objects, reader) = (Objects(gix.clone()), reader_for(gix, &root)?);
        ensure!(
            reader.work_tree()?.as_ref() == Some(&root),
            "Git does not recognise {} as a work tree",
            root.display()
        );
        let head = reader.head()?;
        let has_checkout = is_there || (subject.branch.is_some() && subject.branch.as_deref() == head.branch_name());
        Ok(Self { root, subject, scope, objects, reader, head, has_checkout })
    }

    pub fn base(&self) -> Result<Option<Id>> {
        Ok(self.span()?.base)
    }

    fn span(&self) -> Result<Span> {
        let Self { reader, objects, subject, .. } = self;
        if self.has_checkout {
            return Span::of_checkout(&**reader, objects, self.head.id.clone(), subject, self.scope);
        }
        let name = format!("{BRANCHES}{}", subject.branch.as_deref().unwrap_or_default());
        let tip = reader.references()?.into_iter().find(|(other, _)| *other == name);
        Span::of_branch(&**reader, objects, &name, tip.ok_or_else(|| subject.gone())?.1, subject, self.scope)
    }

    /// Reads the commits while another thread examines the work tree. The status is None if it has no part in the diff.
    fn changes(&self) -> Result<(Span, Pairs, Option<Status>)> {
        let (gix, root) = (self.objects.0.clone(), &self.root);
        thread::scope(|threads| {
            let status = || status_with_submodules(&*reader_for(gix, root)?, root);
            let status = self.has_checkout.then(|| threads.spawn(status));
            let span = self.span()?;
            let pairs = Pairs::of_commits(&self.objects, &span)?;
            let status = status.filter(|_| span.has_work_tree).map(finish).transpose()?;
            Ok((span, pairs, status))
        })
    }

    /// `is_edited` says whether the session is known to have edited a path. The result's text has passed no policy.
    pub fn read(self, query: &DiffQuery, is_edited: impl Fn(&str) -> bool, deadline: Instant) -> Result<DiffView> {
        let ((span, mut pairs, status), began_at) = (self.changes()?, self.subject.began_at);
        let mut earlier_paths = Vec::new();
        if let Some(status) = status {
            let is_earlier = |path: &str, head: &mut Listing| {
                self.scope == DiffScope::Session
                    && !is_edited(path)
                    && work_tree::is_untouched_since(&self.root, path, began_at, |it| head.has_directory(it))
            };
            earlier_paths = pairs.add_uncommitted(&self.objects, span.head.as_deref(), &status, is_earlier)?;
        }
        let is_wanted =
            |path: &str| query.paths.is_empty() || query.paths.iter().any(|it| Path::new(path).starts_with(it));
        earlier_paths.retain(|path| is_wanted(path));

        let mut comparer = Comparer::new(&self.objects, &self.root)?;
        let mut pairs = renames::join(pairs.into_sorted(), &mut comparer, deadline);
        pairs.retain(|pair| is_wanted(&pair.path) || pair.old_path.as_deref().is_some_and(is_wanted));
        let unlisted_files = pairs.len().saturating_sub(MOST_FILES) as u32;
        if unlisted_files > 0 {
            // A directory of dependencies that nothing ignores must not crowd out the work.
            pairs.sort_by_cached_key(|pair| (!is_edited(&pair.path), pair.is_untracked));
            pairs.truncate(MOST_FILES);
            pairs.sort_by(|a, b| a.path.cmp(&b.path));
        }
        let files = compare_all(&pairs, comparer, (&self.objects, &self.root), query, deadline)?;

        let commit = |it: &objects::Commit| Commit {
            id: it.id.clone(),
            subject: Some(it.subject.clone()),
            at: Some(timestamp(it.committed_at)),
        };
        let mut notes = span.notes;
        if span.includes_later_work && !files.is_empty() {
            notes.push("The session has ended. Changes made since then are included.".into());
        }
        Ok(DiffView {
            scope: self.scope.into(),
            checkout: self.root.to_string_lossy().into(),
            branch: if self.has_checkout { self.head.branch_name().map(String::from) } else { self.subject.branch },
            since: Some(timestamp(began_at)),
            base: span.base,
            base_inferred: span.is_inferred,
            commits: span.commits.iter().take(MOST_COMMITS).map(commit).collect(),
            commit_count: span.commits.len() as u32,
            added: files.iter().map(DiffFile::added).sum(),
            removed: files.iter().map(DiffFile::removed).sum(),
            files,
            unlisted_files,
            earlier_paths,
            notes,
            ..DiffView::default()
        })
    }
}

/// The files that really differ, in the order of `pairs`.
fn compare_all(
    pairs: &[Pair],
    comparer: Comparer,
    (objects, root): (&Objects, &Path),
    query: &DiffQuery,
    deadline: Instant,
) -> Result<Vec<DiffFile>> {
    let most_lines = if query.paths.is_empty() { LINES_PER_FILE } else { LINES_PER_NAMED_FILE };
    let (next, spent) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = |mut comparer: Comparer| {
        let mut files = Vec::new();
        loop {
            // This is read before a file is taken, so only earlier files have spent anything.
            let has_room = !query.summary_only && spent.load(Ordering::SeqCst) < MOST_BYTES;
            let index = next.fetch_add(1, Ordering::SeqCst);
            let Some(pair) = pairs.get(index) else { return Ok(files) };
            ensure!(Instant::now() < deadline, "it takes too long to compare");
            if let Some(file) = comparer.compare(pair, if has_room { most_lines } else { 0 }, query) {
                spent.fetch_add(bytes_of(&file), Ordering::SeqCst);
                files.push(file);
            }
        }
    };
    let threads = (pairs.len() / FILES_PER_THREAD).min(*CORES);
    let mut files = thread::scope(|scope| {
        let help = |objects: Objects| scope.spawn(move || work(Comparer::new(&objects, root)?));
        let others: Vec<_> = (1..threads).map(|_| help(Objects(objects.0.clone()))).collect();
        let mut files = work(comparer)?;
        for other in others {
            files.extend(finish(other)?);
        }
        anyhow::Ok(files)
    })?;
    files.sort_by(|a, b| a.path.cmp(&b.path));

    // A thread may have passed the limit while another was still at work, and timing must not show in the result.
    let mut spent = 0;
    for file in &mut files {
        if spent >= MOST_BYTES {
            file.omitted_lines += file.hunks.drain(..).map(|hunk| hunks::length(&hunk.lines)).sum::<u32>();
        }
        spent += bytes_of(file);
    }
    Ok(files)
}

fn finish<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn bytes_of(file: &DiffFile) -> usize {
    file.hunks.iter().flat_map(|hunk| &hunk.lines).map(|line| line.text.len() + BYTES_PER_LINE).sum()
}
