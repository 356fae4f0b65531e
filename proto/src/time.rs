//! Times as the collector and its clients pass them around.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};
use prost_types::Timestamp;

/// Milliseconds: since the Unix epoch for a time, or a length of time.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

pub fn is_possible(time: Millis) -> bool {
    jiff::Timestamp::from_millisecond(time).is_ok()
}

pub fn timestamp(time: Millis) -> Timestamp {
    Timestamp { seconds: time.div_euclid(SECOND), nanos: (time.rem_euclid(SECOND) * 1_000_000) as i32 }
}

pub fn millis(time: Timestamp) -> Millis {
    time.seconds.saturating_mul(SECOND).saturating_add(Millis::from(time.nanos / 1_000_000))
}

/// Reads a positive length of time such as `90s`, `10m`, `1h 30m`, `30d` or `2w`.
pub fn parse_duration(text: &str) -> Option<Millis> {
    let duration = text.trim().parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Millis::try_from(duration.as_millis()).ok().filter(|&length| length > 0)
}

/// Reads `90m`, `30d`, `today`, `yesterday`, a date, an RFC 3339 time or `all`. Days begin at the zone's midnight.
pub fn parse_since(text: &str, zone: &TimeZone) -> Result<Millis, String> {
    let today = || jiff::Timestamp::now().to_zoned_datetime(zone.clone()).date();
    let midnight = |date: Date| Some(date.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond());
    let parsed = match text.trim().to_lowercase().as_str() {
        "all" => Some(0),
        "today" => midnight(today()),
        "yesterday" => today().yesterday().ok().and_then(midnight),
        word => parse_duration(word)
            .map(|length| (now() - length).max(0))
            .or_else(|| text.parse().ok().map(jiff::Timestamp::as_millisecond))
            .or_else(|| Date::strptime("%Y-%m-%d", word).ok().and_then(midnight)),
    };
    parsed.ok_or_else(|| "expected a length of time (90m, 30d), today, yesterday, a date (2027-01-02) or all".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        assert_eq!(parse_duration("90m"), Some(90 * MINUTE));
        assert_eq!(parse_duration("2w"), Some(14 * DAY));
        assert_eq!(parse_duration("1h 30m"), Some(90 * MINUTE));
        for wrong in ["", "10", "-5m", "0s", "soon"] {
            assert_eq!(parse_duration(wrong), None, "{wrong}");
        }
    }
}
