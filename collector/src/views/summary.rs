//! The state of things on one screen.

use std::time::Duration;

use anyhow::Result;
use driga_proto::time::{self, timestamp};
use driga_proto::v1::{AgentsQuery, AgentsView, Gap, Grouping, Quota, Spend, SummaryQuery, SummaryView, UsageQuery};

use super::View;
use super::usage::{Days, time_zone};
use crate::caller::Caller;
use crate::engine::{Need, Observer};

pub fn today(query: &SummaryQuery) -> Result<UsageQuery> {
    let since = Some(timestamp(Days::new(time_zone(query.time_zone.as_deref())?).start_of(time::now())));
    let SummaryQuery { project, machine, time_zone } = query.clone();
    Ok(UsageQuery { by: Grouping::Agent.into(), since, project, machine, time_zone })
}

impl View for SummaryQuery {
    type Data = SummaryView;

    fn need(&self) -> Need {
        Need { live: true, ..today(self).map(|usage| usage.need()).unwrap_or_default() }
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(250)
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<SummaryView> {
        let live = AgentsQuery { since: None, project: self.project.clone(), machine: self.machine.clone() };
        let agents = live.build(observer, caller, gaps)?;
        let usage = today(self)?.build(observer, caller, gaps)?;
        Ok(summarize(agents, usage.total, usage.quotas))
    }
}

pub fn summarize(agents: AgentsView, today: Option<Spend>, quotas: Vec<Quota>) -> SummaryView {
    let leads = agents.sessions.into_iter().filter(|session| session.depth == 0);
    let (needs_you, others) = leads.partition(|lead| lead.needs_look);
    SummaryView { counts: agents.counts, needs_you, others, today, quotas }
}
