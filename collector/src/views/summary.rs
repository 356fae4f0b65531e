//! The state of things on one screen.

use anyhow::Result;
use driga_proto::time::{self, timestamp};
use driga_proto::v1::{AgentsQuery, Gap, Grouping, State, SummaryQuery, SummaryView, UsageQuery};
use jiff::tz::TimeZone;

use super::View;
use super::usage::{Days, time_zone};
use crate::caller::Caller;
use crate::engine::{Need, Observer};

fn today(query: &SummaryQuery, zone: TimeZone) -> UsageQuery {
    let SummaryQuery { project, machine, time_zone } = query.clone();
    let since = Some(timestamp(Days::new(zone).start_of(time::now())));
    UsageQuery { by: Grouping::Agent.into(), since, project, machine, time_zone }
}

impl View for SummaryQuery {
    type Data = SummaryView;

    fn need(&self) -> Need {
        Need { live: true, ..today(self, time_zone(self.time_zone.as_deref()).unwrap_or(TimeZone::UTC)).need() }
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<SummaryView> {
        let live = AgentsQuery { since: None, project: self.project.clone(), machine: self.machine.clone() };
        let agents = live.build(observer, caller, gaps)?;
        let usage = today(self, time_zone(self.time_zone.as_deref())?).build(observer, caller, gaps)?;
        let leads = agents.sessions.into_iter().filter(|session| session.depth == 0);
        let (needs_you, others) =
            leads.partition(|lead| matches!(lead.state(), State::Waiting | State::Failed | State::Stalled));
        Ok(SummaryView { counts: agents.counts, needs_you, others, today: usage.total, quotas: usage.quotas })
    }
}
