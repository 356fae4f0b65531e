//! Sums requests by group. The settled past is summed once, so a report costs no more as the history grows.

use std::ops::Range;

use anyhow::Result;
use driga_proto::time::{self, HOUR, Millis};
use driga_proto::v1::{Gap, Grouping, Project, UsageQuery};
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::agents::label;
use super::filter::Filter;
use super::spend::{Pricer, Sum};
use super::usage::{Days, UNKNOWN, time_zone};
use crate::engine::Observer;
use crate::evidence::SessionKey;
use crate::sources::reading::file::Stamp;
use crate::state::Session;
use crate::store::{Files, Requests, Spend};

const MOST_REMEMBERED: usize = 6;
/// Past this many sessions, reading the whole history is quicker than looking each one up.
const MOST_LOOKED_UP: usize = 200;

#[derive(Clone)]
pub struct Group {
    pub key: String,
    pub label: Option<String>,
    pub sum: Sum,
}

#[derive(Clone, Default)]
pub struct Tally {
    /// Days in order, and anything else with the costliest first.
    pub groups: Vec<Group>,
    pub gaps: Vec<Gap>,
}

/// In the order of their keys. Most sessions have only one.
type Sums = Vec<(String, Sum)>;

/// The project of each directory that a tally has met. A `git init` or a removed worktree changes them.
type Places = FxHashMap<String, Project>;

impl Tally {
    /// The sort is quick, since it is given two runs that are mostly in order already.
    fn add(&mut self, other: Self, by: Grouping) {
        let mut others: FxHashMap<_, _> = other.groups.into_iter().map(|group| (group.key.clone(), group)).collect();
        let known: Vec<_> = self.groups.extract_if(.., |group| others.contains_key(&group.key)).collect();
        for group in known {
            others.entry(group.key).and_modify(|other| other.sum.add(&group.sum));
        }
        self.groups.extend(others.into_values());
        self.sort(by);
        self.gaps.extend(other.gaps);
    }

    fn sort(&mut self, by: Grouping) {
        let weight = |group: &Group| (by != Grouping::Day).then(|| (group.sum.cost, group.sum.tokens.total()));
        self.groups.sort_by(|one, other| weight(other).cmp(&weight(one)).then_with(|| one.key.cmp(&other.key)));
    }
}

/// The latest tallies of whole hours in the past, each good for as long as `Library::past_revision` stays.
#[derive(Default)]
pub struct Remembered {
    revision: u64,
    tallies: Vec<(Question, Tally, Places)>,
}

#[derive(PartialEq)]
struct Question {
    query: UsageQuery,
    past: Range<Millis>,
    /// Of the titles that are kept outside transcripts, when the labels hold any.
    title_stamps: Vec<Option<Stamp>>,
}

pub fn tally(observer: &mut Observer, query: &UsageQuery, since: Millis) -> Result<Tally> {
    let query = UsageQuery { since: None, ..query.clone() };
    let whole_hour = |at: Millis| at - at.rem_euclid(HOUR);
    let past = whole_hour(since.max(0).saturating_add(HOUR - 1))..whole_hour(time::now() - HOUR);
    if past.is_empty() {
        return Ok(count(observer, &query, since..Millis::MAX)?.0);
    }
    let revision = observer.library.past_revision;
    if observer.tallies.revision != revision {
        observer.tallies = Remembered { revision, tallies: Vec::new() };
    }
    let title_stamps = if query.by() == Grouping::Session { observer.title_stamps() } else { Vec::new() };
    let question = Question { query: query.clone(), past: past.clone(), title_stamps };
    let known = observer.tallies.tallies.iter().position(|known| known.0 == question);
    let known = known.map(|index| observer.tallies.tallies.remove(index));
    let (settled, places) = match known {
        Some((_, tally, places)) if places.iter().all(|(cwd, was)| observer.projects.of(cwd) == was) => (tally, places),
        _ => count(observer, &query, past.clone())?,
    };
    let mut tally = settled.clone();
    observer.tallies.tallies.truncate(MOST_REMEMBERED - 1);
    observer.tallies.tallies.insert(0, (question, settled, places));
    let mut ends = count(observer, &query, since.max(0)..past.start)?.0;
    ends.add(count(observer, &query, past.end..Millis::MAX)?.0, query.by());
    tally.add(ends, query.by());
    tally.gaps.sort_by(|one, other| one.message.cmp(&other.message));
    Ok(tally)
}

fn count(observer: &mut Observer, query: &UsageQuery, span: Range<Millis>) -> Result<(Tally, Places)> {
    let by = query.by();
    let filter = Filter::new(observer, query.project.as_deref(), query.machine.as_deref())?;
    let needs_sessions = query.project.is_some() || matches!(by, Grouping::Project | Grouping::Session);
    let mut days = Days::new(if by == Grouping::Day { time_zone(query.time_zone.as_deref())? } else { TimeZone::UTC });

    let mut pricer = Pricer::new(&observer.config.prices);
    let mut sums = FxHashMap::<Option<SessionKey>, Sums>::default();
    observer.library.store.spend(Requests::Between(span.start, span.end), &mut |spend: Spend| {
        let key = match by {
            Grouping::Agent => spend.agent,
            Grouping::Model => spend.model,
            Grouping::Day => days.name(spend.at),
            _ => "",
        };
        let (sums, sum) = (
            sums.entry(needs_sessions.then_some(spend.session)).or_insert_with(|| Sums::with_capacity(1)),
            pricer.sum(&spend),
        );
        match sums.binary_search_by(|known| known.0.as_str().cmp(key)) {
            Ok(index) => sums[index].1.add(&sum),
            Err(index) => sums.insert(index, (key.into(), sum)),
        }
    })?;

    let (gaps, mut groups) = (pricer.gaps().collect(), FxHashMap::default());
    let mut places = Places::default();
    let mut add = |observer: &mut Observer, owner: Option<SessionKey>, session: Option<&Session>, sums: Sums| {
        let cwd = session.and_then(Session::cwd);
        if let Some(cwd) = cwd.filter(|cwd| !places.contains_key(*cwd)) {
            places.insert(cwd.into(), observer.projects.of(cwd).clone());
        }
        if !filter.admits(&mut observer.projects, cwd) {
            return;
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
            groups.entry(key).or_insert((label, Sum::default())).1.add(&sum);
        }
    };
    visit_sessions(observer, sums.keys().flatten().copied().collect(), |observer, session| {
        if let Some(sums) = sums.remove(&Some(session.key)) {
            add(observer, Some(session.key), Some(session), sums);
        }
    })?;
    sums.into_iter().for_each(|(owner, sums)| add(observer, owner, None, sums));

    let groups = groups.into_iter().map(|(key, (label, sum))| Group { key, label, sum }).collect();
    let mut tally = Tally { groups, gaps };
    tally.sort(by);
    Ok((tally, places))
}

/// Others may be visited too.
fn visit_sessions(
    observer: &mut Observer,
    keys: Vec<SessionKey>,
    mut visit: impl FnMut(&mut Observer, &Session),
) -> Result<()> {
    if keys.len() > MOST_LOOKED_UP {
        return observer.visit_history(Millis::MIN, visit);
    }
    let files = keys.into_iter().map(|key| observer.library.store.transcripts(Files::Of(key)));
    let transcripts = files.collect::<Result<Vec<_>>>()?.concat();
    observer.history_of(transcripts).values().for_each(|session| visit(observer, session));
    Ok(())
}
