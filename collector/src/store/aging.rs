//! The time by which stored things grow old. It follows the clock but never leaps, so a wrong clock erases nothing.

use driga_proto::time::{DAY, Millis};
use serde::{Deserialize, Serialize};

const LONGEST_STEP: Millis = 7 * DAY;
/// How much faster than the clock it may run, to make up for a long time with no collector.
const CATCH_UP: Millis = 2;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Aging {
    believed: Millis,
    /// What the clock said when it was last read.
    seen: Millis,
}

impl Aging {
    pub fn from(start: Millis) -> Self {
        Self { believed: start, seen: start }
    }

    /// Returns a time that has surely come.
    pub fn follow(&mut self, clock: Millis) -> Millis {
        let step = ((clock - self.seen).abs() * CATCH_UP).min(LONGEST_STEP);
        let reached = clock.min(self.believed + step);
        // A clock that is years behind is wrong too, and believing it would take years to make up for.
        if reached > self.believed - 2 * LONGEST_STEP {
            self.believed = reached;
        }
        self.seen = clock;
        reached
    }
}

#[cfg(test)]
mod tests {
    use driga_proto::time::HOUR;

    use super::*;

    const START: Millis = 20_000 * DAY;

    #[test]
    fn a_clock_that_is_wrong_at_every_boot_is_never_far_believed() {
        for error in [3650 * DAY, -START] {
            let mut aging = Aging::from(START);
            for now in (0..400).map(|day| START + day * DAY) {
                assert!(aging.follow(now + error) <= now + LONGEST_STEP);
                assert_eq!(aging.follow(now + HOUR), now + HOUR);
            }
        }
    }

    #[test]
    fn restarts_gain_nothing_and_a_long_absence_is_made_up() {
        let (mut aging, back) = (Aging::from(START), START + 90 * DAY);
        assert!((0..1000).all(|_| aging.follow(back) == START + LONGEST_STEP));
        assert_eq!((1..=90).map(|day| aging.follow(back + day * DAY)).last(), Some(back + 90 * DAY));
    }
}
