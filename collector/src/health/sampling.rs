//! When the machine is sampled.

use std::path::PathBuf;
use std::time::Duration;

use driga_proto::time::{self, Millis, SECOND};
use driga_proto::v1::{MachineHealth, Mode};
use tonic::Status;

use super::survey;
use crate::engine::{Handle, Need, Observer};

const WATCHED: Duration = Duration::from_secs(10);
/// A little under the cadence, so that a tick is not missed by a moment.
const STALE_WATCHED: Millis = 9 * SECOND;
const STALE_UNWATCHED: Millis = 55 * SECOND;
/// A hung network disk holds up no answer for longer.
const PATIENCE: Duration = Duration::from_secs(2);

/// Runs until the engine stops. A private collector samples only while a watch is open.
pub async fn keep_sampling(engine: Handle, mode: Mode) {
    let stale_after = move |observer: &Observer| match observer.viewers {
        0 => (mode == Mode::Collector).then_some(STALE_UNWATCHED),
        _ => Some(STALE_WATCHED),
    };
    if mode == Mode::Snapshot {
        tokio::time::sleep(WATCHED).await;
    }
    while sample(&engine, Need::default(), stale_after).await.is_ok() {
        tokio::time::sleep(WATCHED).await;
    }
}

/// For a read, which wants a fresh sample.
pub async fn renew(engine: &Handle) -> Result<(), Status> {
    sample(engine, Need::fresh(None), |_| Some(STALE_WATCHED + 2 * SECOND)).await
}

async fn sample(
    engine: &Handle,
    need: Need,
    stale_after: impl FnOnce(&Observer) -> Option<Millis> + Send + 'static,
) -> Result<(), Status> {
    let prepare = |observer: &mut Observer| {
        let sampled_at = observer.health.latest.as_ref().and_then(|latest| latest.sampled_at).map_or(0, time::millis);
        let is_due = stale_after(observer).is_some_and(|age| (time::now() - sampled_at).abs() >= age);
        Ok(is_due.then(|| (observer.health.gauge.clone(), directories(observer))))
    };
    let Some((gauge, directories)) = engine.ask(need, prepare).await? else { return Ok(()) };
    let engine = engine.clone();
    let read = async move {
        let mut gauge = gauge.lock_owned().await;
        tokio::task::spawn_blocking(move || {
            if let Some(sample) = gauge.read(&directories) {
                engine.tell(|observer| keep(observer, sample));
            }
        })
        .await
    };
    let _ = tokio::time::timeout(PATIENCE, read).await;
    Ok(())
}

fn directories(observer: &Observer) -> Vec<PathBuf> {
    let live = observer.sessions.values().filter(|session| session.is_live());
    let mut places: Vec<PathBuf> = live.filter_map(|session| session.cwd().map(Into::into)).collect();
    places.sort();
    places.dedup();
    places.insert(0, observer.paths.home.clone());
    places
}

fn keep(observer: &mut Observer, sample: MachineHealth) {
    if let Err(error) = observer.library.store.put_health(&sample) {
        crate::log(&format!("drigad: cannot keep the machine's history: {error:#}"));
    }
    observer.health.record(sample, &observer.config.machine, &observer.paths);
    survey::note_descendants(observer);
}
