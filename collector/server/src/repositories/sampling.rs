//! Decides which samples are due, and starts their readings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use driga_engine::Handle;
use driga_host::git::{self, Checkout, Scope, layout};
use driga_host::guarded_folders;
use driga_model::evidence::State;
use driga_proto::time::{self, Millis};
use driga_proto::v1::HistorySize;
use parking_lot::Mutex;

use super::pool::Pool;
use super::sampled::{PATIENCE, Pending, Sampled};
use super::{Activity, Occupants, Samples, written};
use crate::records::Records;
use crate::tasks;

pub const WATCHED: Duration = Duration::from_secs(30);
pub const UNWATCHED: Duration = Duration::from_secs(300);
const OCCUPANTS: Duration = Duration::from_secs(5);
const HISTORY_SIZES: Duration = Duration::from_secs(600);
/// A watch builds its view at each heartbeat, so its interest never lapses.
pub const INTEREST_LASTS: Duration = Duration::from_secs(40);

/// How much is sampled. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// The repositories of live sessions.
    Live,
    /// Also those of earlier sessions and under the roots.
    Projects,
    /// Also the contents of worktrees, the processes in them, what sessions wrote there, and the agents' histories.
    Cleanup,
}

pub struct Repositories {
    engine: Handle,
    samples: Mutex<Arc<Samples>>,
    /// When a view last had each interest.
    shown: Mutex<BTreeMap<Interest, Instant>>,
    /// The repositories that a query named by path, and when.
    named: Mutex<BTreeMap<PathBuf, Instant>>,
    /// The repositories that live sessions edit from outside.
    visited: Mutex<BTreeSet<PathBuf>>,
    /// The lock is held while the history is read, so that two requests do not both read it.
    activity_read_at: Mutex<Option<Instant>>,
    pool: Pool,
}

impl Repositories {
    pub fn new(engine: Handle) -> Arc<Self> {
        let (samples, shown, named, visited, activity_read_at, pool) = Default::default();
        Arc::new(Self { engine, samples, shown, named, visited, activity_read_at, pool })
    }

    pub fn samples(&self) -> Arc<Samples> {
        self.samples.lock().clone()
    }

    /// Changes the samples, and then wakes every watch.
    pub fn change(&self, change: impl FnOnce(&mut Samples)) {
        change(Arc::make_mut(&mut self.samples.lock()));
        self.engine.announce_change();
    }

    /// Keeps what a view needs current for a while.
    pub fn note_shown(&self, interest: Interest, repository: Option<&str>) {
        self.shown.lock().insert(interest, Instant::now());
        self.named.lock().extend(repository.map(|path| (path.into(), Instant::now())));
    }

    /// Has these sampled as the repositories of live sessions are.
    pub fn note_visited(&self, repositories: BTreeSet<PathBuf>) {
        *self.visited.lock() = repositories;
    }

    pub fn interest(&self) -> Interest {
        let shown = self.shown.lock();
        let current = shown.iter().filter(|(_, at)| at.elapsed() < INTEREST_LASTS);
        current.map(|(interest, _)| *interest).max().unwrap_or(Interest::Live)
    }

    /// Reads where sessions have worked, unless that was done within `keeps_for`.
    pub fn renew_activity(&self, records: &Records, keeps_for: Duration) -> Result<()> {
        let mut read_at = self.activity_read_at.lock();
        if read_at.is_none_or(|at| at.elapsed() >= keeps_for) {
            let activity = Arc::new(Activity::read(records)?);
            *read_at = Some(Instant::now());
            self.change(|samples| samples.activity = activity);
        }
        Ok(())
    }

    /// Starts the samples that are older than `keeps_for`, and returns all those under way that this interest needs.
    /// Of the repositories, only those that `is_asked_for` accepts count. If it accepts none, all do: the name that
    /// was asked for may be a worktree's, which only a sample shows.
    pub fn renew(
        self: &Arc<Self>,
        records: &Records,
        interest: Interest,
        keeps_for: Duration,
        is_asked_for: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Pending>> {
        let live = records.sessions.values().filter(|session| session.is_live()).filter_map(|session| session.cwd());
        let mut wanted: BTreeSet<PathBuf> = live.map(|cwd| records.project_of(cwd).path.into()).collect();
        wanted.extend(self.visited.lock().iter().cloned());
        let turn_ends = latest_turn_ends(records);
        let mut pending = Vec::new();
        // These take longest, so they start first.
        if interest == Interest::Cleanup {
            pending.extend(self.measure_for_cleanup(records, keeps_for)?);
        }
        if interest > Interest::Live {
            self.renew_activity(records, keeps_for)?;
            let roots: Vec<_> =
                records.config.project_roots.iter().map(|it| it.expand(&records.paths().home)).collect();
            pending.extend(self.begin(
                |all| &mut all.under_roots,
                roots,
                keeps_for,
                |roots| Ok(layout::discover(&roots)),
            ));
        }

        let scope =
            Scope { policy: records.policy(), with_contents: interest.max(self.interest()) == Interest::Cleanup };
        let suffices = |had: &Scope| had.policy == scope.policy && (had.with_contents || interest < Interest::Cleanup);
        let (mut named, mut samples) = (self.named.lock(), self.samples.lock());
        let all = Arc::make_mut(&mut samples);
        named.retain(|_, at| at.elapsed() < UNWATCHED);
        let under_roots = all.under_roots.value.as_deref().into_iter().flatten();
        let mut others: BTreeSet<_> =
            all.activity.recent.iter().chain(under_roots).chain(named.keys()).cloned().collect();
        all.dormant = all.activity.earlier.difference(&others).filter(|it| !wanted.contains(*it)).cloned().collect();
        others.extend(all.dormant.iter().cloned());
        // A reading that hangs is remembered, so that it never takes a second thread.
        all.repositories.retain(|path, it| wanted.contains(path) || others.contains(path) || it.pending().is_some());
        wanted.extend(others.into_iter().filter(|_| interest > Interest::Live));
        if wanted.iter().any(|path| is_asked_for(path)) {
            wanted.retain(|path| is_asked_for(path));
        }
        for path in wanted {
            let sample = all.repositories.entry(path.clone()).or_default();
            let (since, ends) = (sample.sampled_at, turn_ends.get(&path).map_or(&[][..], Vec::as_slice));
            let whole = sample.begin_unless(scope, keeps_for, suffices).map(|job| (job, None));
            let after_turns = || {
                let directories = ends.iter().filter(|(at, _)| Some(*at) >= since).map(|(_, it)| it.clone());
                Some((sample.begin_partial(ends.iter().map(|(at, _)| *at).max()?)?, Some(Vec::from_iter(directories))))
            };
            if let Some((job, directories)) = whole.or_else(after_turns) {
                let (earlier, key) = (sample.value.clone().unwrap_or_default(), path.clone());
                let scope = sample.asked().copied().unwrap_or(scope);
                let directory = Some(path.clone());
                let read = move || {
                    let checkouts = directories.map(|it| checkouts_holding(&it, &earlier));
                    git::read(&path, scope, &earlier, |checkout| {
                        checkouts.as_ref().is_none_or(|it| it.contains(checkout))
                    })
                };
                self.run(job, directory, read, move |all| all.repositories.get_mut(&key));
            }
            pending.extend(sample.pending());
        }
        Ok(pending)
    }

    fn measure_for_cleanup(self: &Arc<Self>, records: &Records, keeps_for: Duration) -> Result<Vec<Pending>> {
        let roots = records.roots.iter().filter(|(source, _)| !source.is_spooled());
        let roots: Vec<_> = roots.map(|(source, root)| (source.name(), root.clone())).collect();
        let written = Arc::new(written::read(records)?);
        let pending = [
            self.begin(|all| &mut all.occupants, (), OCCUPANTS, |()| Occupants::read()),
            self.begin(|all| &mut all.histories, roots, HISTORY_SIZES, |roots| Ok(history_sizes(&roots))),
            self.begin(|all| &mut all.written, written, keeps_for, |files| Ok(written::existing(&files))),
        ];
        Ok(pending.into_iter().flatten().collect())
    }

    /// Starts a reading for `asked` if it is due, and returns the one that is under way.
    fn begin<T: Send + 'static, A: Clone + PartialEq + Send + 'static>(
        self: &Arc<Self>,
        place: fn(&mut Samples) -> &mut Sampled<T, A>,
        asked: A,
        keeps_for: Duration,
        read: impl FnOnce(A) -> Result<T> + Send + 'static,
    ) -> Option<Pending> {
        let mut samples = self.samples.lock();
        let sampled = place(Arc::make_mut(&mut samples));
        if let Some(job) = sampled.begin_unless(asked.clone(), keeps_for, |earlier| *earlier == asked) {
            self.run(job, None, move || read(asked), move |all| Some(place(all)));
        }
        sampled.pending()
    }

    /// Runs `read` once `directory` answers, and stores its result in the sample that `place` returns.
    fn run<T: Send + 'static, A>(
        self: &Arc<Self>,
        job: Pending,
        directory: Option<PathBuf>,
        read: impl FnOnce() -> Result<T> + Send + 'static,
        place: impl FnOnce(&mut Samples) -> Option<&mut Sampled<T, A>> + Send + 'static,
    ) {
        let repositories = self.clone();
        tasks::spawn(async move {
            // A directory that does not answer waits here, where it holds none of the pool's turns.
            let pulse = job.pulse;
            let mut permission = Ok(());
            if let Some(directory) = directory {
                pulse.expect_within(Some(PATIENCE));
                let open = move || guarded_folders::check(&directory).inspect(|()| drop(directory.read_dir()));
                permission = tokio::task::spawn_blocking(open).await.unwrap_or(Ok(()));
                pulse.expect_within(None);
            }
            let reading =
                repositories.pool.run(move || pulse.run(|| permission.map_err(Into::into).and_then(|()| read()))).await;
            repositories.change(|all| place(all).map_or((), |sampled| sampled.finish(reading)));
            job.done.cancel();
        });
    }
}

/// By repository, when and where turns have ended. People look then, so an earlier sample is stale however young it is.
fn latest_turn_ends(records: &Records) -> BTreeMap<PathBuf, Vec<(Millis, PathBuf)>> {
    let (now, mut ends) = (time::now(), BTreeMap::<_, Vec<_>>::new());
    let recent = now - UNWATCHED.as_millis() as Millis..now;
    for session in records.sessions.values() {
        let is_at_rest = matches!(session.verdict.state, State::Idle | State::Failed | State::Ended | State::Dead);
        if let (Some(at), Some(cwd)) =
            (session.verdict.since.filter(|at| is_at_rest && recent.contains(at)), session.cwd())
        {
            ends.entry(records.project_of(cwd).path.into()).or_default().push((at, cwd.into()));
        }
    }
    ends
}

/// Sessions in a main checkout often work in its worktrees too, so a turn there counts for all of them.
fn checkouts_holding(directories: &[PathBuf], checkouts: &[Checkout]) -> BTreeSet<PathBuf> {
    let worktree = |directory: &PathBuf| {
        let directory = directory.canonicalize().ok()?;
        let around = checkouts.iter().filter(|it| it.is_linked && directory.starts_with(&it.path));
        around.map(|it| it.path.clone()).max()
    };
    let worktrees: Option<_> = directories.iter().map(worktree).collect();
    worktrees.unwrap_or_else(|| checkouts.iter().map(|it| it.path.clone()).collect())
}

fn history_sizes(roots: &[(&'static str, PathBuf)]) -> Vec<HistorySize> {
    let size = |(agent, root): &(&str, PathBuf)| {
        let path = root.to_string_lossy().into_owned();
        Some(HistorySize { agent: (*agent).into(), path, size_bytes: git::size_of_tree(root)? })
    };
    roots.iter().filter_map(size).collect()
}
