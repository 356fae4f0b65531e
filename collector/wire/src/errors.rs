//! Turns the collector's errors into gRPC statuses.

use std::any::Any;
use std::fmt::Display;

use driga_model::refusal::{Cause, Refusal};
use tokio::task::JoinHandle;
use tonic::{Code, Status};

pub fn refused(Refusal { cause, message }: Refusal) -> Status {
    let code = match cause {
        Cause::InvalidArgument => Code::InvalidArgument,
        Cause::NotFound => Code::NotFound,
        Cause::Precondition => Code::FailedPrecondition,
        Cause::Damaged => Code::DataLoss,
        Cause::Stopping => Code::Unavailable,
    };
    Status::new(code, message)
}

/// A status or a refusal reaches the caller as it is. Any other error is an internal one.
pub fn status_of(error: anyhow::Error) -> Status {
    error.downcast().or_else(|error| error.downcast().map(refused)).unwrap_or_else(internal)
}

pub fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.cause == Cause::NotFound)
}

/// An internal error, whose message has the whole chain of causes.
pub fn internal(error: impl Display) -> Status {
    Status::internal(format!("{error:#}"))
}

pub fn stopping() -> Status {
    refused(Refusal::stopping())
}

/// Runs work that blocks, on a thread that serves no requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Status> {
    let outcome = spawn_erased(Box::new(|| Box::new(work()))).await.map_err(internal)?;
    Ok(*outcome.downcast().expect("the work returns a T"))
}

/// Tokio's task code is compiled again for each type of work. One type for all of it shortens the build.
fn spawn_erased(work: Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>) -> JoinHandle<Box<dyn Any + Send>> {
    tokio::task::spawn_blocking(work)
}
