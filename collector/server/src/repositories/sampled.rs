//! A value that is read in the background, one reading at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use driga_host::git::describe;
use driga_host::guarded_folders;
use driga_host::pulse::Pulse;
use driga_proto::time::{
    Millis, {self},
};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// How long a watch waits for its first samples. One that takes longer is late.
pub const PATIENCE: Duration = Duration::from_secs(2);
const PULSE_CHECKS: Duration = Duration::from_millis(100);

/// A reading that is under way.
#[derive(Clone)]
pub struct Pending {
    pub late_at: Instant,
    pub done: CancellationToken,
    pub pulse: Pulse,
    /// It reads only part of the value, so the rest goes on ageing.
    is_partial: bool,
}

impl Pending {
    pub fn new() -> Self {
        let (done, pulse) = Default::default();
        Self { late_at: Instant::now() + PATIENCE, done, pulse, is_partial: false }
    }

    /// Waits until the reading is done, or hangs.
    pub async fn outcome(&self) {
        while !self.pulse.has_stopped() && timeout(PULSE_CHECKS, self.done.cancelled()).await.is_err() {}
    }
}

/// `A` is what a reading was asked for.
pub struct Sampled<T, A> {
    pub value: Option<Arc<T>>,
    /// When the reading began. The value includes every change before that time.
    pub sampled_at: Option<Millis>,
    began_at: Millis,
    /// Why the last reading failed. The value is then an older one.
    pub failure: Option<String>,
    asked: Option<A>,
    finished: Option<Instant>,
    pending: Option<Pending>,
}

impl<T, A> Default for Sampled<T, A> {
    fn default() -> Self {
        Self { value: None, sampled_at: None, began_at: 0, failure: None, asked: None, finished: None, pending: None }
    }
}

impl<T, A: Clone> Clone for Sampled<T, A> {
    fn clone(&self) -> Self {
        let (value, failure, asked, pending) =
            (self.value.clone(), self.failure.clone(), self.asked.clone(), self.pending());
        Self { value, failure, asked, pending, ..*self }
    }
}

impl<T, A> Sampled<T, A> {
    pub fn begin_unless(&mut self, asked: A, keeps_for: Duration, suffices: impl Fn(&A) -> bool) -> Option<Pending> {
        // Asking macOS again costs nothing, and the user may just have given their permission.
        let lacked_permission = self.failure.as_deref().and_then(guarded_folders::fix_for).is_some();
        let keeps_for = if lacked_permission { keeps_for.min(PATIENCE) } else { keeps_for };
        let is_fresh = self.finished.is_some_and(|at| at.elapsed() < keeps_for);
        if self.pending.is_some() || (is_fresh && self.asked.as_ref().is_some_and(suffices)) {
            return None;
        }
        self.asked = Some(asked);
        self.begin(false)
    }

    /// Begins to read part of the value again, unless the last reading began after `changed_at`.
    pub fn begin_partial(&mut self, changed_at: Millis) -> Option<Pending> {
        if self.pending.is_some() || self.began_at > changed_at { None } else { self.begin(true) }
    }

    fn begin(&mut self, is_partial: bool) -> Option<Pending> {
        (self.began_at, self.pending) = (time::now(), Some(Pending { is_partial, ..Pending::new() }));
        self.pending()
    }

    pub fn finish(&mut self, reading: Result<T>) {
        if self.pending.take().is_none_or(|pending| !pending.is_partial) {
            self.finished = Some(Instant::now());
        }
        match reading {
            Ok(value) => {
                (self.value, self.sampled_at, self.failure) = (Some(Arc::new(value)), Some(self.began_at), None)
            }
            Err(error) => self.failure = Some(describe(&error)),
        }
    }

    /// Marks the sample as due, even if an earlier reading is still running.
    pub fn outdate(&mut self) {
        self.asked = None;
    }

    /// What the last reading was asked for.
    pub fn asked(&self) -> Option<&A> {
        self.asked.as_ref()
    }

    pub fn pending(&self) -> Option<Pending> {
        self.pending.clone()
    }

    /// The value, unless it is stale.
    pub fn current(&self) -> Option<&T> {
        self.value.as_deref().filter(|_| self.staleness().is_none())
    }

    /// Why the value is missing or old, if it is.
    pub fn staleness(&self) -> Option<&str> {
        let is_late = self.pending.as_ref().is_some_and(|it| self.value.is_none() || it.late_at <= Instant::now());
        self.failure.as_deref().or(is_late.then_some("it is taking a long time to read"))
    }
}
