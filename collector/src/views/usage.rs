//! Tokens, cost and quota.

use std::ops::Range;

use anyhow::Result;
use driga_proto::time::{self, DAY, Millis, millis, timestamp};
use driga_proto::v1::{self, Gap, Grouping, UsageQuery, UsageRow, UsageView};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tonic::Status;

use super::envelope::damage_gaps;
use super::spend::Sum;
use super::tally::{Group, tally};
use super::{View, prices};
use crate::caller::Caller;
use crate::engine::{Need, Observer, Reach};
use crate::evidence::Quota;
use crate::sources::reading::Depth;

pub const UNKNOWN: &str = "unknown";

fn since(query: &UsageQuery) -> Millis {
    query.since.map_or_else(|| time::now() - 30 * DAY, millis)
}

impl View for UsageQuery {
    type Data = UsageView;

    fn need(&self) -> Need {
        Need { history: Some(Reach { since: since(self), depth: Depth::Usage }), ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, _: Caller, gaps: &mut Vec<Gap>) -> Result<UsageView> {
        let by = if self.by() == Grouping::Unspecified { Grouping::Day } else { self.by() };
        let since = since(self);
        let tally = tally(observer, &UsageQuery { by: by.into(), ..self.clone() }, since)?;
        gaps.extend(tally.gaps);
        let damaged = observer.library.damaged_since(since)?;
        gaps.extend(damage_gaps(observer, damaged.iter().map(AsRef::as_ref)));

        let mut total = Sum::default();
        tally.groups.iter().for_each(|group| total.add(&group.sum));
        let row = |Group { key, label, sum }| UsageRow { key, label, spend: Some(sum.into()) };
        Ok(UsageView {
            rows: tally.groups.into_iter().map(row).collect(),
            total: Some(total.into()),
            by: by.into(),
            quotas: quotas(observer, since.max(time::now() - Quota::KEEPS_FOR)),
            prices_as_of: prices::AS_OF.into(),
        })
    }
}

/// Older readings are left out, because a private collector would not have read them.
fn quotas(observer: &Observer, since: Millis) -> Vec<v1::Quota> {
    let mut quotas: Vec<_> = observer.library.store.quotas().iter().filter(|quota| quota.at >= since).collect();
    quotas.sort_by_key(|quota| (&quota.agent, &quota.limit));
    let now = time::now();
    let windows = quotas.into_iter().flat_map(|quota| quota.windows.iter().map(move |window| (quota, window)));
    windows
        .map(|(quota, window)| v1::Quota {
            agent: quota.agent.clone(),
            limit: quota.limit.clone(),
            window_minutes: window.minutes,
            used_percent: window.used_percent,
            resets_at: window.resets_at.map(timestamp),
            read_at: Some(timestamp(quota.at)),
            expired: window.resets_at.is_some_and(|reset| reset <= now),
        })
        .collect()
}

pub fn time_zone(name: Option<&str>) -> Result<TimeZone, Status> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    let zone = TimeZone::get(name).or_else(|_| TimeZone::posix(name));
    zone.map_err(|_| Status::invalid_argument(format!("{name:?} is not a time zone, such as Europe/Paris")))
}

/// Names local days. Neighbouring requests mostly share one, so the last is remembered.
pub struct Days {
    zone: TimeZone,
    span: Range<Millis>,
    name: String,
}

impl Days {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, span: 0..0, name: String::new() }
    }

    pub fn start_of(&mut self, at: Millis) -> Millis {
        self.name(at);
        self.span.start
    }

    pub fn name(&mut self, at: Millis) -> &str {
        if !self.span.contains(&at) {
            (self.span, self.name) = self.find(at).unwrap_or((at..at, UNKNOWN.into()));
        }
        &self.name
    }

    fn find(&self, at: Millis) -> Option<(Range<Millis>, String)> {
        let time = Timestamp::from_millisecond(at).ok()?.to_zoned_datetime(self.zone.clone());
        let [start, end] =
            [time.start_of_day().ok()?, time.end_of_day().ok()?].map(|it| it.timestamp().as_millisecond());
        Some((start..end + 1, time.date().to_string()))
    }
}
