//! Notices that a client which stays is told to end.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Listens from now on for SIGINT, SIGTERM and SIGHUP.
pub fn told_to_end() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
