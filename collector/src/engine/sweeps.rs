//! Holds the queries about the history until it has been surveyed and read. The engine goes on meanwhile.

use std::thread;

use anyhow::Result;

use super::cadence::Last;
use super::library::Library;
use super::signals::Signals;
use super::survey::{Survey, survey};
use super::{Observer, Query, Reach};

#[derive(Default)]
pub struct Sweeps {
    /// What sweeps have covered, and events have kept current since.
    covered: Vec<Reach>,
    pub last: Last,
    running: Option<Running>,
    /// Those that no sweep covers yet.
    waiting: Vec<Query>,
    /// Those that wait only for the backlog.
    parked: Vec<Query>,
}

struct Running {
    reach: Reach,
    queries: Vec<Query>,
    /// It may miss a change that came after it began, so it serves only the queries that it already has.
    is_outdated: bool,
}

impl Sweeps {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// The next query needs a new sweep.
    pub fn doubt(&mut self) {
        self.covered.clear();
        self.running.iter_mut().for_each(|running| running.is_outdated = true);
    }

    /// So does every query that is held, as the store or the roots may be other ones.
    pub fn start_over(&mut self) {
        self.doubt();
        self.waiting.append(&mut self.parked);
        self.running.iter_mut().for_each(|running| self.waiting.append(&mut running.queries));
    }

    pub fn finish(&mut self, survey: Survey, observer: &mut Observer) -> Result<()> {
        let Some(Running { reach, queries, is_outdated }) = self.running.take() else { return Ok(()) };
        self.parked.extend(queries);
        if !is_outdated {
            self.covered.push(reach);
            self.last.mark();
        }
        observer.library.take_in(survey, &observer.roots(), reach)
    }

    /// Takes these queries, and begins a sweep if they or the standing reach need one.
    pub fn admit(
        &mut self,
        queries: &mut Vec<Query>,
        standing: Option<Reach>,
        observer: &mut Observer,
        signals: &Signals,
    ) -> Result<()> {
        self.waiting.append(queries);
        let is_covered = |reach: &Reach| self.covered.iter().any(|covered| covered.covers(*reach));
        self.parked.extend(self.waiting.extract_if(.., |query| query.need.history.as_ref().is_none_or(is_covered)));
        let wanted = standing.filter(|reach| !is_covered(reach)).or_else(|| self.waiting.first()?.need.history);
        if let Some(reach) = wanted.filter(|_| self.running.is_none()) {
            let (roots, known, signals) = (observer.roots(), observer.library.store.stamps()?, signals.clone());
            thread::Builder::new().spawn(move || {
                let survey = survey(&roots, reach, &known);
                drop(known);
                signals.send(|news| news.survey = Some(survey));
            })?;
            self.running = Some(Running { reach, queries: Vec::new(), is_outdated: false });
        }
        if let Some(Running { reach, queries, is_outdated: false }) = &mut self.running {
            queries.extend(self.waiting.extract_if(.., |query| query.need.history.is_none_or(|it| reach.covers(it))));
        }
        Ok(())
    }

    pub fn take_ready(&mut self, library: &Library) -> Vec<Query> {
        let is_ready = |query: &mut Query| query.need.history.is_none_or(|reach| !library.has_backlog(reach.since));
        self.parked.extract_if(.., is_ready).collect()
    }
}
