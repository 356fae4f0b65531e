//! What the user can have the collector do. Each action checks its caller itself, so every client is held to the same.

pub mod acknowledge;
pub mod decide;
pub mod jump;
pub mod kill;
pub mod remove_worktree;
pub mod user_command;

use tokio::task::spawn_blocking;
use tonic::Status;

pub async fn off_the_engine<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Status> {
    spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}
