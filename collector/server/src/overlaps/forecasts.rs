//! Runs each repository's predictor on another thread whenever its sample or its sessions have something new.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use driga_engine::Handle;
use driga_host::git::Checkout;
use driga_host::git::merge::{Activity, Forecast, Inputs, Predictor, SeenClean};
use driga_proto::time::Millis;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{Notify, Semaphore};

use super::edits::Edits;
use crate::repositories::{INTEREST_LASTS, Pending, Samples};
use crate::tasks;

/// Scans after shell commands get one part in this many of a core, and may run this far ahead of that.
const SCAN_SHARE: u32 = 200;
const SCAN_BURST: Duration = Duration::from_millis(100);
const AT_ONCE: usize = 2;
/// A repository that is slow, or hangs, keeps the next one waiting no longer than this.
const TURN: Duration = Duration::from_millis(200);

pub struct Forecasts {
    engine: Handle,
    state: Mutex<State>,
    turns: Semaphore,
    /// Signalled after each run, since its inputs may have changed meanwhile.
    pub finished: Notify,
}

#[derive(Default)]
struct State {
    slots: BTreeMap<PathBuf, Slot>,
    /// Someone has asked for the pairs of live sessions' repositories, which are kept current from then on.
    follows_live: bool,
    /// When the scans so far will have used no more than their share of a core.
    scans_within_share_at: Option<Instant>,
    /// Grows whenever a forecast changes.
    revision: u64,
}

#[derive(Default)]
struct Slot {
    /// None until it is first needed, and while it runs.
    predictor: Option<Box<Predictor>>,
    /// What the last run was given.
    given: Option<Given>,
    /// The run that is under way, and its sample.
    running: Option<(Pending, Arc<Vec<Checkout>>)>,
    /// When a view last asked for its pairs.
    pairs_asked_at: Option<Instant>,
    seen_clean: Arc<SeenClean>,
    forecast: Option<Arc<Forecast>>,
}

#[derive(Clone, PartialEq)]
struct Given {
    sampled_at: Millis,
    activity: Arc<BTreeMap<PathBuf, Activity>>,
    with_pairs: bool,
}

impl Given {
    fn inputs<'a>(&'a self, sample: &'a [Checkout], seen_clean: &'a SeenClean) -> Inputs<'a> {
        Inputs {
            sample,
            seen_clean,
            sampled_at: self.sampled_at,
            activity: &self.activity,
            with_pairs: self.with_pairs,
        }
    }
}

/// Whose checkouts are merged with each other, and not only with the default branch.
#[derive(Clone, Copy, PartialEq)]
pub enum PairsOf<'a> {
    None,
    Live,
    LiveAnd(&'a [PathBuf]),
}

impl Forecasts {
    pub fn new(engine: Handle) -> Arc<Self> {
        Arc::new(Self { engine, state: Mutex::default(), turns: Semaphore::new(AT_ONCE), finished: Notify::new() })
    }

    pub fn of(&self, repository: &Path) -> Option<Arc<Forecast>> {
        self.state.lock().slots.get(repository)?.forecast.clone()
    }

    pub fn revision(&self) -> u64 {
        self.state.lock().revision
    }

    /// None for a repository whose first forecast is still awaited.
    pub fn all(&self) -> BTreeMap<PathBuf, Option<Arc<Forecast>>> {
        self.state.lock().slots.iter().map(|(path, slot)| (path.clone(), slot.forecast.clone())).collect()
    }

    /// When a checkout that awaits a scan may have it.
    pub fn next_scan_at(&self) -> Option<Instant> {
        let state = self.state.lock();
        state.slots.values().any(Slot::awaits_scan).then(|| state.may_scan_at())
    }

    /// The run that is under way in a repository.
    pub fn running(&self, repository: &Path) -> Option<Pending> {
        Some(self.state.lock().slots.get(repository)?.running.as_ref()?.0.clone())
    }

    /// Starts the runs that are due.
    pub fn renew(self: &Arc<Self>, samples: &Samples, edits: &Edits, pairs: PairsOf) {
        let state = &mut *self.state.lock();
        state.follows_live |= pairs != PairsOf::None;
        let is_known =
            |path: &PathBuf| samples.repositories.contains_key(path) || edits.repositories.contains_key(path);
        let count = state.slots.len();
        state.slots.retain(|path, slot| is_known(path) || slot.running.is_some());
        state.revision += (count - state.slots.len()) as u64;

        let mut may_scan = state.may_scan_at() <= Instant::now();
        let unsampled =
            edits.repositories.keys().filter(|it| it.is_absolute() && !samples.repositories.contains_key(*it));
        let mut paths: Vec<_> = samples.repositories.keys().chain(unsampled).collect();
        // The repository that has gone longest without a scan has the first claim to the next.
        paths.sort_by_cached_key(|path| {
            state.slots.get(*path).and_then(|it| it.predictor.as_ref()?.awaits_scan_since())
        });
        for path in paths {
            let (sampled, slot) = (samples.repositories.get(path), state.slots.entry(path.clone()).or_default());
            if matches!(pairs, PairsOf::LiveAnd(asked) if asked.contains(path)) {
                slot.pairs_asked_at = Some(Instant::now());
            }
            let sample = sampled.and_then(|it| it.value.clone()).unwrap_or_default();
            slot.abandon_hung_run(&sample);
            if slot.running.is_some() || sampled.is_some_and(|it| it.value.is_none() && it.pending().is_some()) {
                continue;
            }
            let activity = edits.repositories.get(path).map(|it| it.activity.clone()).unwrap_or_default();
            let with_pairs = (state.follows_live && !activity.is_empty())
                || slot.pairs_asked_at.is_some_and(|at| at.elapsed() < INTEREST_LASTS);
            let given = Given { sampled_at: sampled.and_then(|it| it.sampled_at).unwrap_or(0), activity, with_pairs };
            let scans = slot.awaits_scan() && std::mem::take(&mut may_scan);
            if slot.given.replace(given.clone()).as_ref() == Some(&given) && !scans {
                continue;
            }
            Arc::make_mut(&mut slot.seen_clean).update(&sample, &given.activity);
            let seen_clean = slot.seen_clean.clone();
            if let Some(forecast) = given.inputs(&sample, &seen_clean).without_merging() {
                state.revision += u64::from(slot.keep(forecast));
                slot.predictor = None;
            } else {
                let predictor = slot.predictor.take().unwrap_or_else(|| Predictor::new(path).into());
                let (path, job) = (path.clone(), slot.running.insert((Pending::new(), sample.clone())).0.clone());
                tasks::spawn(self.clone().run(Run { path, predictor, sample, seen_clean, given, scans, job }));
            }
        }
    }

    async fn run(self: Arc<Self>, mut run: Run) {
        let _turn = tokio::time::timeout(TURN, self.turns.acquire()).await;
        let (forecasts, pulse, _done) = (self.clone(), run.job.pulse.clone(), run.job.done.clone().drop_guard());
        let work = move || {
            let began = processor_time();
            let scan_cost = run.scans.then(|| {
                run.predictor.scan_one();
                processor_time().saturating_sub(began)
            });
            let forecast = run.predictor.update(&run.given.inputs(&run.sample, &run.seen_clean));
            forecasts.finish(run, forecast, scan_cost);
        };
        let _ = tokio::task::spawn_blocking(move || pulse.run(work)).await;
    }

    fn finish(&self, run: Run, forecast: Forecast, scan_cost: Option<Duration>) {
        let state = &mut *self.state.lock();
        // The run was abandoned, and another has taken its place.
        if run.job.done.is_cancelled() {
            return;
        }
        if let Some(cost) = scan_cost {
            state.scans_within_share_at =
                state.scans_within_share_at.max(Some(Instant::now())).map(|at| at + cost * SCAN_SHARE);
        }
        let slot = state.slots.entry(run.path).or_default();
        (slot.predictor, slot.running) = (Some(run.predictor), None);
        if slot.keep(forecast) {
            state.revision += 1;
            self.engine.announce_change();
        }
        self.finished.notify_one();
    }
}

struct Run {
    path: PathBuf,
    predictor: Box<Predictor>,
    sample: Arc<Vec<Checkout>>,
    seen_clean: Arc<SeenClean>,
    given: Given,
    scans: bool,
    job: Pending,
}

impl State {
    fn may_scan_at(&self) -> Instant {
        let allowed = self.scans_within_share_at.and_then(|at| at.checked_sub(SCAN_BURST * SCAN_SHARE));
        allowed.unwrap_or_else(|| Instant::now() - Duration::from_millis(1))
    }
}

impl Slot {
    /// Gives up on a run that hangs, once a sample has found a checkout unreadable that the run was told to read.
    /// The next run leaves that checkout alone, so one that hangs costs a single thread.
    fn abandon_hung_run(&mut self, sample: &[Checkout]) {
        let has_failed = |checkout: &Checkout| sample.iter().any(|it| it.path == checkout.path && it.failure.is_some());
        let hung = self.running.take_if(|(job, given)| {
            job.pulse.has_stopped() && given.iter().any(|it| it.failure.is_none() && has_failed(it))
        });
        if let Some((job, _)) = hung {
            job.done.cancel();
            self.given = None;
        }
    }

    fn awaits_scan(&self) -> bool {
        self.predictor.as_ref().is_some_and(|predictor| predictor.awaits_scan_since().is_some())
    }

    /// Returns whether the forecast is news.
    fn keep(&mut self, forecast: Forecast) -> bool {
        let is_news = self.forecast.as_deref() != Some(&forecast);
        self.forecast = Some(forecast.into());
        is_news
    }
}

/// Of the whole process, since a scan may use several threads.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_abandoned_only_when_it_hangs_and_a_sample_has_found_where() {
        let checkout = |failure: Option<&str>| Checkout { failure: failure.map(Into::into), ..Checkout::default() };
        let (job, [readable, failed]) = (Pending::new(), [None, Some("no answer")].map(|it| vec![checkout(it)]));
        let mut slot = Slot { running: Some((job.clone(), readable.clone().into())), ..Slot::default() };
        slot.abandon_hung_run(&failed);
        job.pulse.expect_within(Some(Duration::ZERO));
        slot.abandon_hung_run(&readable);
        assert!(slot.running.is_some());
        slot.abandon_hung_run(&failed);
        assert!(slot.running.is_none() && job.done.is_cancelled());
    }
}
