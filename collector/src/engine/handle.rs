//! How services reach the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use super::signals::{HASTY, Signals};
use super::{Observer, Reach};

/// What must be current before a query runs.
#[derive(Clone, Copy, Default)]
pub struct Need {
    pub live: bool,
    pub history: Option<Reach>,
    /// What happened while no collector ran, which a new one learns from its first sweep.
    pub missed: bool,
    /// A single read, which renews stale samples. A watch leaves that to the cadence.
    pub is_one_off: bool,
}

impl Need {
    /// Live sessions as they are this moment.
    pub fn fresh(history: Option<Reach>) -> Self {
        Self { live: true, history, missed: false, is_one_off: true }
    }
}

pub struct Query {
    pub need: Need,
    pub run: Box<dyn FnOnce(&mut Observer) + Send>,
}

#[derive(Clone)]
pub struct Handle {
    signals: Signals,
    changes: watch::Receiver<()>,
    /// Those of the changes that are more than a busy session's figures.
    turns: watch::Receiver<()>,
    /// How many viewers one of its watches counts for.
    weight: i32,
    /// Counts the queries that the engine has run.
    answered: Arc<AtomicU64>,
}

impl Handle {
    pub(super) fn new(signals: Signals, changes: watch::Receiver<()>, turns: watch::Receiver<()>) -> Self {
        Self { signals, changes, turns, weight: 1, answered: Arc::default() }
    }

    /// For watches that nobody is looking at. They follow changes, and quicken no sampling.
    pub fn unseen(self) -> Self {
        Self { weight: 0, ..self }
    }

    pub fn is_seen(&self) -> bool {
        self.weight > 0
    }

    /// Has the engine look at its timers again.
    pub fn wake(&self) {
        self.signals.send(|_| {});
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        need: Need,
        query: impl FnOnce(&mut Observer) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let ((sender, answer), answered) = (oneshot::channel(), self.answered.clone());
        let run = Box::new(move |observer: &mut Observer| {
            answered.fetch_add(1, Ordering::Relaxed);
            if !sender.is_closed() {
                let _ = sender.send(query(observer).map_err(|error| observer.note_failure(error)));
            }
        });
        self.signals.send(|news| news.queries.push(Query { need, run }));
        let answer = answer.await.map_err(|_| Status::unavailable("the collector is stopping"))?;
        answer.map_err(|error| error.downcast().unwrap_or_else(|error| Status::internal(format!("{error:#}"))))
    }

    /// Returns once the engine is seen to be at work, however many queries are waiting. False if it has stopped.
    pub async fn is_alive(&self) -> bool {
        let before = self.answered.load(Ordering::Relaxed);
        let has_moved = async {
            while self.answered.load(Ordering::Relaxed) == before {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            answer = self.ask(Need::default(), |_| Ok(())) => answer.is_ok(),
            () = has_moved => true,
        }
    }

    /// Changes something, without waiting.
    pub fn tell(&self, change: impl FnOnce(&mut Observer) + Send + 'static) {
        let run = Box::new(move |observer: &mut Observer| {
            change(observer);
            observer.is_dirty = true;
        });
        self.signals.send(|news| news.queries.push(Query { need: Need::default(), run }));
    }

    /// Counts as an open viewer until it is dropped. Figures alone wake it no sooner than `pace` after its last look.
    pub fn viewer(&self, pace: Duration) -> Viewer {
        let viewer = Viewer { handle: self.clone(), pace, seen_at: Instant::now() };
        viewer.count(1);
        viewer
    }

    pub fn stop(&self) {
        self.signals.send(|news| news.stop = true);
    }
}

pub struct Viewer {
    handle: Handle,
    pace: Duration,
    seen_at: Instant,
}

impl Viewer {
    /// Call before reading a view, so that a change during the read is not missed.
    pub fn mark_seen(&mut self) {
        self.handle.changes.mark_unchanged();
        self.handle.turns.mark_unchanged();
        self.seen_at = Instant::now();
    }

    /// Returns false when the engine has stopped.
    pub async fn changed(&mut self) -> bool {
        if self.seen_at.elapsed() < self.pace
            && let Ok(turned) = timeout_at(self.seen_at + self.pace, self.handle.turns.changed()).await
        {
            return turned.is_ok();
        }
        self.handle.changes.changed().await.is_ok()
    }

    fn count(&self, change: i32) {
        let Handle { signals, weight, .. } = &self.handle;
        signals.count_hasty_watch(if self.pace < HASTY { change } else { 0 });
        signals.send(|news| news.viewers_change += change * weight);
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.count(-1);
    }
}
