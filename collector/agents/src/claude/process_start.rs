//! When a Claude process started, as it records that in its status file and in a worktree's lock.

use driga_host::processes::Entry;
use driga_proto::time::{Millis, SECOND};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// `ps` drops the fraction of a second. No pid comes round again this quickly.
const SLACK: Millis = 2 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProcessStart {
    /// On Linux: ticks since the boot.
    Ticks(u64),
    /// On macOS: what `LC_ALL=C TZ=UTC ps -o lstart=` prints, such as `Sun Sep  6 08:51:47 2026`.
    Clock(Millis),
}

impl ProcessStart {
    pub fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self::Ticks).or_else(|| {
            let time = DateTime::strptime("%a %b %e %T %Y", text.trim()).ok()?;
            Some(Self::Clock(TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond()))
        })
    }

    pub fn is_of(self, process: &Entry) -> bool {
        match self {
            Self::Ticks(ticks) => ticks == process.id.start,
            Self::Clock(at) => (process.started_at - at).abs() < SLACK,
        }
    }

    pub fn ticks(self) -> Option<u64> {
        if let Self::Ticks(ticks) = self { Some(ticks) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_ticks_or_a_time_in_utc() {
        for (text, expected) in [
            ("107364", Some(ProcessStart::Ticks(107_364))),
            ("Sun Sep  6 08:51:47 2026", Some(ProcessStart::Clock(1_788_684_707_000))),
            ("Thu Sep 17 22:42:26 2026    ", Some(ProcessStart::Clock(1_789_684_946_000))),
            ("Do 17 Sep 22:42:26 2026", None),
            ("null", None),
        ] {
            assert_eq!(ProcessStart::parse(text), expected, "{text}");
        }
    }
}
