//! Receives Claude's OTLP export, and adds it to sessions that are already known. See `docs/otlp.md`.

mod attributes;
mod enrich;
mod http;
mod listener;
mod records;
mod settings;

use std::net::SocketAddr;

use driga_proto::v1::{Gap, OtlpCounters};
use tokio::sync::watch;

pub use self::listener::receive;
#[cfg(test)]
pub use self::records::{Signal, parse};
pub use self::settings::Intake;
use crate::evidence::gap;

/// The receiver's state on the engine's thread.
pub struct Receiver {
    /// Where to listen, if anywhere.
    wanted: watch::Sender<Option<SocketAddr>>,
    /// The last attempt to listen, and why it failed if it did.
    attempt: Option<(SocketAddr, Option<String>)>,
    pub counters: OtlpCounters,
}

impl Receiver {
    pub fn new(intake: Intake) -> Self {
        Self { wanted: watch::Sender::new(intake.address()), attempt: None, counters: OtlpCounters::default() }
    }

    pub fn configure(&mut self, intake: Intake) {
        if *self.wanted.borrow() != intake.address() {
            self.wanted.send_replace(intake.address());
        }
    }

    pub fn listening_on(&self) -> Option<SocketAddr> {
        self.attempt.as_ref().filter(|(_, failure)| failure.is_none()).map(|(address, _)| *address)
    }

    pub fn gap(&self) -> Option<Gap> {
        let (address, failure) = self.attempt.as_ref()?;
        let message = format!("cannot listen on {address} ({}), so no telemetry is received", failure.as_ref()?);
        Some(gap("otlp", message, "Free the port, or change `[intake] listen` with `driga config edit`"))
    }
}
