//! How often the engine does what no event asks for.

use std::time::{Duration, Instant};

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// How often something is done: with no viewer, and with one.
#[derive(Clone, Copy)]
pub struct Cadence(pub Duration, pub Duration);

pub const PROCESS_TABLE: Cadence = Cadence(seconds(60), seconds(5));
/// The configuration file, and roots that did not exist.
pub const UNWATCHED: Cadence = Cadence(seconds(5), Duration::from_millis(500));
/// Everything, when the system gives no file events.
pub const POLL: Cadence = Cadence(seconds(5), seconds(1));
/// The longest between looks at a call that may be running or waiting. A new one is looked at sooner.
pub const DOUBT: Cadence = Cadence(seconds(5), seconds(1));
pub const NEW_DOUBT: Duration = Duration::from_millis(350);
/// The least between samples of the process table that events ask for.
pub const RESAMPLE: Duration = Duration::from_millis(250);
pub const COMMIT: Duration = seconds(1);
/// A read of the history checks every file again when the last check is this old, in case an event was missed.
pub const RESWEEP: Duration = seconds(600);
pub const PRUNE: Duration = seconds(24 * 3600);

/// When something was last done.
#[derive(Clone, Copy, Default)]
pub struct Last(Option<Instant>);

impl Last {
    pub fn left_of(self, interval: Duration) -> Duration {
        self.0.map_or(Duration::ZERO, |last| interval.saturating_sub(last.elapsed()))
    }

    pub fn is_older(self, interval: Duration) -> bool {
        self.left_of(interval).is_zero()
    }

    pub fn mark(&mut self) {
        self.0 = Some(Instant::now());
    }
}
