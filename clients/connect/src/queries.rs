//! Turns what people type into query fields.

use driga_proto::time::{self, Millis, parse_duration};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

/// Reads `90m`, `30d`, `today`, `yesterday`, a date, an RFC 3339 time or `all`. Days begin at local midnight.
pub fn since(text: &str) -> Result<Millis, String> {
    let today = || Timestamp::now().to_zoned_datetime(TimeZone::system()).date();
    let midnight = |date: Date| Some(date.to_zoned_datetime(TimeZone::system()).ok()?.timestamp().as_millisecond());
    let parsed = match text.trim().to_lowercase().as_str() {
        "all" => Some(0),
        "today" => midnight(today()),
        "yesterday" => today().yesterday().ok().and_then(midnight),
        word => parse_duration(word)
            .map(|length| (time::now() - length).max(0))
            .or_else(|| text.parse().ok().map(Timestamp::as_millisecond))
            .or_else(|| Date::strptime("%Y-%m-%d", word).ok().and_then(midnight)),
    };
    parsed.ok_or_else(|| "expected a length of time (90m, 30d), today, yesterday, a date (2027-01-02) or all".into())
}

/// A path is made absolute here, since the collector has another working directory. Anything else is a name.
pub fn project(text: &str) -> Result<String, String> {
    if !(text.contains('/') || matches!(text, "" | "." | "..")) {
        return Ok(text.into());
    }
    std::path::absolute(text).map(|path| path.to_string_lossy().into_owned()).map_err(|error| error.to_string())
}

/// This client's zone, which a collector started by a service manager may not share.
pub fn time_zone() -> Option<String> {
    let zone = TimeZone::try_system().ok()?;
    zone.iana_name().map(Into::into).or_else(|| std::env::var("TZ").ok().filter(|rule| TimeZone::posix(rule).is_ok()))
}
