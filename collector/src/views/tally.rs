//! Sums requests by group. The settled past is summed once, so a report costs no more as the history grows.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use driga_proto::time::{self, HOUR, Millis};
use driga_proto::v1::{Gap, Grouping, UsageQuery};
use jiff::tz::TimeZone;
use rustc_hash::{FxHashMap, FxHashSet};

use super::agents::label;
use super::filter::Filter;
use super::spend::{Pricer, Sum};
use super::usage::{Days, UNKNOWN, time_zone};
use crate::engine::Observer;
use crate::evidence::SessionKey;
use crate::state::Sessions;
use crate::store::{Files, Requests, Spend};

const MOST_REMEMBERED: usize = 6;
/// Past this many sessions, reading the whole history is quicker than looking each one up.
const MOST_LOOKED_UP: usize = 200;

#[derive(Clone, Default)]
pub struct Tally {
    /// Each key with its sum and its label.
    pub groups: BTreeMap<String, (Sum, Option<String>)>,
    pub gaps: Vec<Gap>,
}

impl Tally {
    fn add(&mut self, other: Self) {
        for (key, (sum, label)) in other.groups {
            let group = self.groups.entry(key).or_default();
            group.0.add(&sum);
            group.1 = label;
        }
        self.gaps.extend(other.gaps);
    }
}

/// The latest tallies of whole hours in the past, each good for as long as `Library::past_revision` stays.
#[derive(Default)]
pub struct Remembered {
    revision: u64,
    tallies: Vec<(UsageQuery, Range<Millis>, Tally)>,
}

pub fn tally(observer: &mut Observer, query: &UsageQuery, since: Millis) -> Result<Tally> {
    let query = UsageQuery { since: None, ..query.clone() };
    let whole_hour = |at: Millis| at - at.rem_euclid(HOUR);
    let past = whole_hour(since.max(0).saturating_add(HOUR - 1))..whole_hour(time::now() - HOUR);
    if past.is_empty() {
        return count(observer, &query, since..Millis::MAX);
    }
    let revision = observer.library.past_revision;
    if observer.tallies.revision != revision {
        observer.tallies = Remembered { revision, tallies: Vec::new() };
    }
    let known = observer.tallies.tallies.iter().position(|known| known.0 == query && known.1 == past);
    let mut tally = match known {
        Some(index) => observer.tallies.tallies.remove(index).2,
        None => count(observer, &query, past.clone())?,
    };
    observer.tallies.tallies.truncate(MOST_REMEMBERED - 1);
    observer.tallies.tallies.insert(0, (query.clone(), past.clone(), tally.clone()));
    tally.add(count(observer, &query, since.max(0)..past.start)?);
    tally.add(count(observer, &query, past.end..Millis::MAX)?);
    tally.gaps.sort_by(|one, other| one.message.cmp(&other.message));
    Ok(tally)
}

fn count(observer: &mut Observer, query: &UsageQuery, span: Range<Millis>) -> Result<Tally> {
    let by = query.by();
    let filter = Filter::new(observer, query.project.as_deref(), query.machine.as_deref())?;
    let needs_sessions = query.project.is_some() || matches!(by, Grouping::Project | Grouping::Session);
    let mut days = Days::new(if by == Grouping::Day { time_zone(query.time_zone.as_deref())? } else { TimeZone::UTC });

    let mut pricer = Pricer::new(&observer.config.prices);
    let mut sums = FxHashMap::<Option<SessionKey>, FxHashMap<String, Sum>>::default();
    observer.library.store.spend(Requests::Between(span.start, span.end), &mut |spend: Spend| {
        let key = match by {
            Grouping::Agent => spend.agent,
            Grouping::Model => spend.model,
            Grouping::Day => days.name(spend.at),
            _ => "",
        };
        let (sums, sum) = (sums.entry(needs_sessions.then_some(spend.session)).or_default(), pricer.sum(&spend));
        match sums.get_mut(key) {
            Some(known) => known.add(&sum),
            None => drop(sums.insert(key.into(), sum)),
        }
    })?;

    let mut tally = Tally { gaps: pricer.gaps().collect(), ..Tally::default() };
    let sessions = look_up(observer, sums.keys().flatten().copied().collect())?;
    for (owner, sums) in sums {
        let session = owner.and_then(|owner| sessions.get(&owner));
        let cwd = session.and_then(|session| session.cwd());
        if !filter.admits(&mut observer.projects, cwd) {
            continue;
        }
        for (key, sum) in sums {
            let (key, label) = match (by, owner) {
                (Grouping::Project, _) => match cwd.map(|cwd| observer.projects.of(cwd)) {
                    Some(project) => (project.path.clone(), Some(project.name.clone())),
                    None => (UNKNOWN.into(), None),
                },
                (Grouping::Session, Some(owner)) => (owner.to_string(), session.map(|it| label(observer, it))),
                _ => (key, None),
            };
            tally.groups.entry(key).or_insert((Sum::default(), label)).0.add(&sum);
        }
    }
    Ok(tally)
}

fn look_up(observer: &mut Observer, keys: FxHashSet<SessionKey>) -> Result<Sessions> {
    if keys.len() > MOST_LOOKED_UP {
        return observer.history_since(Millis::MIN);
    }
    let files = keys.into_iter().map(|key| observer.library.store.transcripts(Files::Of(key)));
    let transcripts = files.collect::<Result<Vec<_>>>()?.concat();
    Ok(observer.history_of(transcripts))
}
