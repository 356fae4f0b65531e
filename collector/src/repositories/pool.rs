//! Runs readings on a few threads, so that a slow one holds up no other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{Pending, Repositories, Sampled};
use crate::engine::Handle;

const QUICK_READINGS: usize = 2;
/// A reading gives up its turn after this long, and goes on beside the quick ones.
const SLOW_AFTER: Duration = Duration::from_millis(200);
const ALL_READINGS: usize = 8;
/// A thread that is stuck in the kernel cannot be stopped. After this long it is no longer counted.
const HUNG_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Pool {
    runtime: tokio::runtime::Handle,
    quick: Arc<Semaphore>,
    all: Arc<Semaphore>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            runtime: tokio::runtime::Handle::current(),
            quick: Arc::new(Semaphore::new(QUICK_READINGS)),
            all: Arc::new(Semaphore::new(ALL_READINGS)),
        }
    }
}

impl Pool {
    /// Puts what `read` gives in the place that `place` finds.
    pub fn run<T: Send + 'static, A>(
        &self,
        engine: &Handle,
        job: Pending,
        read: impl FnOnce() -> Result<T> + Send + 'static,
        place: impl FnOnce(&mut Repositories) -> Option<&mut Sampled<T, A>> + Send + 'static,
    ) {
        let (pool, engine) = (self.clone(), engine.clone());
        self.runtime.spawn(async move {
            let turns = [(pool.quick.acquire().await, SLOW_AFTER), (pool.all.acquire().await, HUNG_AFTER)];
            let (mut thread, mut early) = (tokio::task::spawn_blocking(read), None);
            for (_turn, length) in turns {
                if early.is_none() {
                    early = timeout(length, &mut thread).await.ok();
                }
            }
            let joined = match early {
                Some(joined) => joined,
                None => thread.await,
            };
            let reading = joined.unwrap_or_else(|error| Err(anyhow!(error)));
            engine.tell(move |observer| {
                if let Some(sampled) = place(&mut observer.repositories) {
                    sampled.finish(reading);
                }
            });
            job.done.cancel();
            if pool.all.available_permits() == ALL_READINGS {
                crate::heap::trim();
            }
        });
    }
}
