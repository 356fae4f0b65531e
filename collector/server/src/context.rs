//! The running collector's parts, and what one view or action sees of them.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use driga_chat::Conversations;
use driga_engine::Snapshot;
use driga_fleet::{Fleet, LockDataDir};
use driga_proto::v1::Mode;
use parking_lot::Mutex;
use tonic::Status;

use crate::data_dir::DataDir;
use crate::digest_cache::DigestCache;
use crate::errors::{blocking, refused, status_of};
use crate::excerpt_cache::ExcerptCache;
use crate::health::Health;
use crate::otlp::Receiver;
use crate::outbox::Outbox;
use crate::overlaps::Overlaps;
use crate::quiet::{Quiet, Rules};
use crate::records::{Need, RecordSource, Records};
use crate::repositories::{Interest, Repositories, Samples, UNWATCHED, WATCHED};
use crate::web_status::WebStatus;

/// How often the background looks for samples that are due.
const REPOSITORIES_TICK: Duration = Duration::from_secs(5);
/// While someone watches, a change of state has it look too, but no more often than this.
const REPOSITORIES_PACE: Duration = Duration::from_millis(200);
/// While sessions only write, their edits are compared no more often than this. A conflict must show within a second.
const OVERLAPS_PACE: Duration = Duration::from_millis(600);

/// Each part guards its own state, so that a slow one holds up no other.
pub struct Collector {
    pub source: RecordSource,
    pub fleet: Arc<Fleet>,
    pub conversations: Conversations,
    pub repositories: Arc<Repositories>,
    pub health: Arc<Health>,
    pub overlaps: Overlaps,
    pub excerpts: ExcerptCache,
    pub digests: DigestCache,
    pub otlp: Arc<Receiver>,
    pub outbox: Arc<Outbox>,
    pub quiet: Arc<Quiet>,
    pub web_status: WebStatus,
    /// Of the configuration that the parts were last given.
    config_revision: Mutex<u64>,
}

/// The records, the latest samples of the repositories, and the snoozes and mutes, as they were when a request began.
pub struct Context {
    records: Records,
    pub samples: Arc<Samples>,
    pub quiet: Arc<Rules>,
    pub collector: Arc<Collector>,
}

impl Deref for Context {
    type Target = Records;

    fn deref(&self) -> &Records {
        &self.records
    }
}

impl Collector {
    pub fn new(source: RecordSource) -> Arc<Self> {
        let (snapshot, installation) = (source.engine.snapshot(), &source.installation);
        let lock: LockDataDir = |paths| Ok(Box::new(DataDir::hold(paths)?));
        let repositories = Repositories::new(source.engine.clone());
        Arc::new(Self {
            fleet: Fleet::open(&installation.paths, installation.mode, &installation.machine, &snapshot.config, lock),
            conversations: Conversations::default(),
            health: Health::new(source.clone()),
            overlaps: Overlaps::new(source.engine.clone(), repositories.clone()),
            repositories,
            excerpts: ExcerptCache::default(),
            digests: DigestCache::default(),
            otlp: Receiver::new(source.clone()),
            outbox: Outbox::new(source.engine.clone(), installation),
            quiet: Quiet::new(&installation.paths, source.engine.clone()).into(),
            web_status: WebStatus::default(),
            config_revision: Mutex::new(snapshot.config_revision),
            source,
        })
    }

    /// Brings up to date what `need` names, and runs `work` on a thread where it may block.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        need: Need,
        work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.run_on(self.source.read(need).await.map_err(refused)?, work).await
    }

    pub async fn run_on<T: Send + 'static>(
        self: &Arc<Self>,
        records: Records,
        work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.configure(&records.snapshot);
        let (samples, collector) = (self.repositories.samples(), self.clone());
        blocking(move || work(&Context { records, samples, quiet: collector.quiet.reload(), collector }))
            .await?
            .map_err(status_of)
    }

    /// Gives the parts each new configuration, until the engine stops.
    pub async fn follow_configuration(self: Arc<Self>) {
        let mut viewer = self.source.engine.viewer(false);
        loop {
            self.configure(&viewer.read());
            if viewer.state_changed().await.is_err() {
                return;
            }
        }
    }

    /// Samples repositories on the cadence, and when a turn ends. A private collector samples only while it is watched.
    pub async fn sample_repositories(self: Arc<Self>) {
        let mut viewer = self.source.engine.viewer(false);
        loop {
            let is_watched = viewer.read().viewers > 0;
            tokio::time::sleep(if is_watched { REPOSITORIES_PACE } else { REPOSITORIES_TICK }).await;
            if is_watched {
                let _ = tokio::time::timeout(REPOSITORIES_TICK, viewer.state_changed()).await;
            }
            let (interest, keeps_for) = match (self.source.engine.snapshot().viewers, self.source.installation.mode) {
                (0, Mode::Snapshot) => continue,
                (0, _) => (Interest::Live, UNWATCHED),
                _ => (self.repositories.interest(), WATCHED),
            };
            let renew = move |it: &Context| {
                it.collector.repositories.renew(it, interest, keeps_for, |path| !it.samples.is_resting(path))
            };
            // The next read reports a failure.
            let _ = self.run(Need::default(), renew).await;
        }
    }

    /// Keeps the inbox's warnings of overlaps current, until the engine stops.
    pub async fn follow_overlaps(self: Arc<Self>) {
        let mut viewer = self.source.engine.viewer(false);
        loop {
            viewer.read();
            let began = tokio::time::Instant::now();
            let warn = |context: &Context| {
                context.collector.overlaps.warn(context);
                Ok(())
            };
            if self.run(Need::default(), warn).await.is_err() {
                return;
            }
            let forecasts = &self.overlaps.forecasts;
            let scan_at = forecasts.next_scan_at().map(tokio::time::Instant::from_std);
            let paced = async {
                match scan_at {
                    Some(at) => drop(tokio::time::timeout_at(at, forecasts.finished.notified()).await),
                    None => forecasts.finished.notified().await,
                }
                tokio::time::sleep_until(began + OVERLAPS_PACE).await;
            };
            tokio::select! {
                changed = viewer.changed(OVERLAPS_PACE) => if changed.is_err() { return },
                () = paced => {}
            }
        }
    }

    fn configure(&self, snapshot: &Snapshot) {
        let mut applied = self.config_revision.lock();
        if *applied < snapshot.config_revision {
            *applied = snapshot.config_revision;
            self.fleet.configure(&snapshot.config);
            self.otlp.configure(snapshot.config.intake);
            self.conversations.restrict(snapshot.config.capture_text);
        }
    }
}
