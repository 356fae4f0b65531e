//! Adds a batch to the sessions that Driga knows. It never makes one.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::records::Batch;
use crate::engine::{Handle, Need, Observer};
use crate::store::Files;

/// How long the reply waits for a session whose files are behind. An exporter gives up after ten seconds.
const GRACE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(250);

/// Returns how many records were rejected.
pub async fn enrich(mut batch: Batch, engine: &Handle) -> Result<u64, Status> {
    let (deadline, mut need) = (Instant::now() + GRACE, Need::default());
    loop {
        batch = engine.ask(need, |observer| add_known(observer, batch)).await?;
        if batch.sessions.values().all(|records| records.events.is_empty()) || Instant::now() >= deadline {
            break;
        }
        sleep(RETRY).await;
        need = Need { live: true, is_one_off: true, ..need };
    }
    let of_unknown = batch.sessions.values().map(|records| records.events.len() as u64 + records.ignored);
    let rejected = batch.anonymous + of_unknown.sum::<u64>();
    let counted = engine.ask(Need::default(), move |observer| {
        observer.otlp.counters.batches += 1;
        observer.otlp.counters.rejected += rejected;
        Ok(rejected)
    });
    counted.await
}

/// Returns what is left.
fn add_known(observer: &mut Observer, batch: Batch) -> Result<Batch> {
    let (mut left, mut has_added) = (Batch { anonymous: batch.anonymous, ..Batch::default() }, false);
    for (session, records) in batch.sessions {
        let store = &mut observer.library.store;
        if !observer.sessions.contains_key(&session) && store.transcripts(Files::Of(session))?.is_empty() {
            left.sessions.insert(session, records);
            continue;
        }
        let (added, counters) = (store.add_telemetry(session, &records.events)?, &mut observer.otlp.counters);
        counters.accepted += added;
        counters.duplicates += records.events.len() as u64 - added;
        counters.ignored += records.ignored;
        has_added |= added > 0;
    }
    // What has been acknowledged is not sent again, so it must survive a crash.
    if has_added {
        observer.commit()?;
        observer.is_dirty = true;
    }
    Ok(left)
}
