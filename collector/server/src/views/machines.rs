//! The machine's health, and what each session's processes cost.

use std::cmp::Reverse;

use anyhow::Result;
use driga_proto::gap;
use driga_proto::time::{
    MINUTE, {self},
};
use driga_proto::v1::{Gap, Machine, MachinesQuery, MachinesView, SessionLoad};

use super::View;
use super::envelope::live_gaps;
use crate::caller::Caller;
use crate::context::Context;
use crate::records::Need;
use crate::records::filter::Filter;
use crate::records::naming::brief;

impl View for MachinesQuery {
    type Data = MachinesView;

    fn need(&self) -> Need {
        Need { stored: self.with_history, ..Need::LIVE }
    }

    fn build(&self, context: &Context, _: Caller, gaps: &mut Vec<Gap>) -> Result<MachinesView> {
        let filter = Filter::new(context, self.project.as_deref(), self.machine.as_deref())?;
        let (survey, meter) = context.collector.health.survey(context);
        let mut sessions = Vec::new();
        for (&key, tree) in survey.sessions.iter().filter(|(_, tree)| !tree.is_empty()) {
            let agent = context.sessions.get(&key).map(|session| session.agent().to_owned()).unwrap_or_default();
            let session = brief(context, key, &agent)?;
            if filter.admits_project(session.project.as_ref()) {
                sessions.push(SessionLoad { session: Some(session), tree: Some(meter.describe(tree)) });
            }
        }
        sessions.sort_by_key(|load| Reverse(load.tree.as_ref().and_then(|tree| tree.memory_bytes)));

        let condition = context.collector.health.condition();
        let health = condition.latest;
        gaps.extend(live_gaps(context));
        if health.as_ref().and_then(|it| it.sampled_at).is_none_or(|at| time::now() - time::millis(at) > MINUTE) {
            gaps.push(gap(
                "machine",
                "its figures cannot be read just now",
                "Check for a disk or network mount that does not respond",
            ));
        }
        let machine = Machine {
            name: context.machine().into(),
            local: true,
            reachable: true,
            health,
            warnings: condition.shortages.iter().map(|it| it.detail.clone()).collect(),
            sessions,
            history: if self.with_history {
                context.history.read(|reader| reader.health_history())?
            } else {
                Vec::new()
            },
            orphans: survey.orphans.len() as u32,
            stale_since: None,
        };
        Ok(MachinesView { machines: vec![machine] })
    }
}
