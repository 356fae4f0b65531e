//! Tokens, cost and quota.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use driga_proto::time::{self, DAY, Millis, millis, timestamp};
use driga_proto::v1::{self, Gap, Grouping, UsageQuery, UsageRow, UsageView};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use tonic::Status;

use super::envelope::damage_gaps;
use super::filter::Filter;
use super::spend::{Pricer, Sum};
use super::{View, agents, prices};
use crate::caller::Caller;
use crate::engine::{Need, Observer, Reach};
use crate::evidence::{Quota, SessionKey};
use crate::sources::reading::Depth;
use crate::state::Sessions;
use crate::store::{Files, Requests, Spend};

const UNKNOWN: &str = "unknown";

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
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let since = since(self);
        let needs_sessions = self.project.is_some() || matches!(by, Grouping::Project | Grouping::Session);
        let sessions = if needs_sessions { observer.history_since(since)? } else { Sessions::default() };
        let mut days =
            Days::new(if by == Grouping::Day { time_zone(self.time_zone.as_deref())? } else { TimeZone::UTC });

        let Observer { library, projects, config, .. } = observer;
        let (mut pricer, mut groups) = (Pricer::new(&config.prices), FxHashMap::<String, Sum>::default());
        // Requests come in runs of one session, which is looked up once for the run.
        let mut current: Option<(SessionKey, bool, String)> = None;
        library.store.spend(Requests::Since(since), &mut |spend: Spend| {
            if needs_sessions && current.as_ref().is_none_or(|(session, ..)| *session != spend.session) {
                let cwd = sessions.get(&spend.session).and_then(|session| session.cwd());
                let key = match by {
                    Grouping::Project => cwd.map_or(UNKNOWN.into(), |cwd| projects.of(cwd).path.clone()),
                    _ => spend.session.to_string(),
                };
                current = Some((spend.session, filter.admits(projects, cwd), key));
            }
            let key = match (by, &current) {
                (_, Some((_, false, _))) => return,
                (Grouping::Agent, _) => spend.agent,
                (Grouping::Model, _) => spend.model,
                (Grouping::Project | Grouping::Session, Some((.., key))) => key,
                _ => days.name(spend.at),
            };
            let sum = pricer.sum(&spend);
            match groups.get_mut(key) {
                Some(group) => group.add(&sum),
                None => drop(groups.insert(key.into(), sum)),
            }
        })?;
        gaps.extend(pricer.gaps());
        let damaged = observer.library.store.transcripts(Files::DamagedSince(since))?;
        gaps.extend(damage_gaps(observer, damaged.iter().map(AsRef::as_ref)));

        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by(|a, b| a.0.cmp(&b.0));
        if by != Grouping::Day {
            groups.sort_by_key(|(_, sum)| Reverse((sum.cost, sum.tokens.total())));
        }
        let mut total = Sum::default();
        groups.iter().for_each(|(_, sum)| total.add(sum));
        let by_id: FxHashMap<_, _> = sessions.values().map(|session| (session.key.to_string(), session)).collect();
        let row = |(key, sum): (String, Sum)| {
            let label = match by {
                Grouping::Project if key != UNKNOWN => Some(observer.projects.of(&key).name.clone()),
                Grouping::Session => by_id.get(&key).map(|session| agents::label(observer, session)),
                _ => None,
            };
            UsageRow { key, label, spend: Some(sum.into()) }
        };
        Ok(UsageView {
            rows: groups.into_iter().map(row).collect(),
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

    fn name(&mut self, at: Millis) -> &str {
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
