//! The machine's health, and what each session's processes cost.

use std::cmp::Reverse;

use anyhow::Result;
use driga_proto::time::{self, MINUTE};
use driga_proto::v1::{Gap, Machine, MachinesQuery, MachinesView, SessionLoad};

use super::View;
use super::brief::brief;
use super::envelope::live_gaps;
use super::filter::Filter;
use crate::caller::Caller;
use crate::engine::{Need, Observer};
use crate::evidence::gap;
use crate::health::survey::{Survey, survey};

impl View for MachinesQuery {
    type Data = MachinesView;

    fn need(&self) -> Need {
        Need { live: true, ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, _: Caller, gaps: &mut Vec<Gap>) -> Result<MachinesView> {
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let survey = measured_survey(observer);
        let mut sessions = Vec::new();
        for (&key, tree) in survey.sessions.iter().filter(|(_, tree)| !tree.is_empty()) {
            let agent = observer.sessions.get(&key).map(|session| session.agent().to_owned()).unwrap_or_default();
            let session = brief(observer, key, &agent)?;
            if filter.admits_project(session.project.as_ref()) {
                sessions.push(SessionLoad { session: Some(session), tree: Some(observer.health.meter.describe(tree)) });
            }
        }
        sessions.sort_by_key(|load| Reverse(load.tree.as_ref().and_then(|tree| tree.memory_bytes)));

        let health = observer.health.latest.clone();
        gaps.extend(live_gaps(observer));
        if health.as_ref().and_then(|it| it.sampled_at).is_none_or(|at| time::now() - time::millis(at) > MINUTE) {
            gaps.push(gap("machine", "its figures cannot be read just now", "Look for a disk that does not answer"));
        }
        let machine = Machine {
            name: observer.machine.clone(),
            local: true,
            reachable: true,
            health,
            warnings: observer.health.shortages().unwrap_or_default().iter().map(|it| it.detail.clone()).collect(),
            sessions,
            history: if self.with_history { observer.library.store.health_history()? } else { Vec::new() },
            orphans: survey.orphans.len() as u32,
            stale_since: None,
        };
        Ok(MachinesView { machines: vec![machine] })
    }
}

/// A survey whose trees the meter can describe.
pub fn measured_survey(observer: &mut Observer) -> Survey {
    let survey = survey(observer);
    observer.health.meter.update(&survey, observer.processes.table_at(), observer.library.policy);
    survey
}
