//! Starts work that nobody waits for.

use futures_util::FutureExt;

/// Tokio's task code is compiled again for each type of future. One type for all of them shortens the build.
pub fn spawn<T: 'static>(work: impl Future<Output = T> + Send + 'static) {
    tokio::spawn(work.map(drop).boxed());
}
