//! The live sessions by checkout, each with its last hours.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use driga_agents::hooks::Waits;
use driga_engine::Reach;
use driga_model::evidence::{ACTIVITY_MINUTES, TIMELINE};
use driga_model::state::timeline::{
    OPEN, {self},
};
use driga_model::state::{Session, arrange_by};
use driga_proto::time::{
    MINUTE, Millis, timestamp, {self},
};
use driga_proto::v1::{
    FlowGroup, FlowQuery, FlowRow, FlowView, Gap, MachineBrief, Project, SummaryQuery, {self},
};

use super::agents::{counts, describe_all, session_gaps};
use super::{View, overlaps, projects, summary};
use crate::caller::Caller;
use crate::context::Context;
use crate::records::Need;
use crate::records::filter::Filter;
use crate::setup;
use crate::usage::report::Report;

#[derive(Clone, Default)]
pub struct Flow {
    pub query: FlowQuery,
    pub pace: Duration,
}

impl Flow {
    fn summary(&self) -> SummaryQuery {
        let FlowQuery { project, machine, time_zone } = self.query.clone();
        SummaryQuery { project, machine, time_zone }
    }

    /// What must have been read for `today`. The view itself never waits for it.
    pub fn history(&self) -> Option<Reach> {
        self.summary().need().history
    }
}

impl View for Flow {
    type Data = FlowView;

    fn need(&self) -> Need {
        Need::STORED
    }

    fn pace(&self) -> Duration {
        self.pace
    }

    fn build(&self, context: &Context, caller: Caller, gaps: &mut Vec<Gap>) -> Result<FlowView> {
        let filter = Filter::new(context, self.query.project.as_deref(), self.query.machine.as_deref())?;
        let (sessions, now) = (&context.sessions, time::now());
        let mut arranged = arrange_by(sessions.values().filter(|session| session.is_live()), |_| ());
        filter.keep_families(context, &mut arranged);
        let described = describe_all(context, &arranged, caller)?;
        gaps.extend(session_gaps(context));
        gaps.extend(setup::session_gaps(context, Waits::Omit, |session| {
            session.verdict.prompt.is_none() && arranged.iter().any(|(shown, _)| shown.key == session.key)
        }));
        let counts = counts(described.iter().filter(|it| it.depth == 0).map(v1::Session::state));

        let (mut groups, mut key) = (BTreeMap::<_, FlowGroup>::new(), place(None));
        for (&(session, depth), described) in arranged.iter().zip(described) {
            if depth == 0 {
                key = place(described.project.as_ref());
            }
            let group = groups.entry(key.clone()).or_insert_with(|| FlowGroup {
                checkout: described.project.as_ref().and_then(|project| checkout(context, project)),
                project: described.project.clone(),
                machine: context.machine().into(),
                ..FlowGroup::default()
            });
            group.rows.push(row(context, session, described, now));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        for overlap in overlaps::problems(context, &filter)? {
            let takes_part =
                |row: &FlowRow| row.session.as_ref().is_some_and(|it| overlap.session_ids.contains(&it.id));
            for group in groups.iter_mut().filter(|group| group.rows.iter().any(takes_part)) {
                group.overlaps.push(overlap.clone());
            }
        }

        let usage = summary::today(&self.summary());
        Report::of(&usage)?;
        let is_read = usage.need().history.is_some_and(|reach| context.history.status().read_since <= reach.since);
        Ok(FlowView {
            groups,
            counts: Some(counts),
            quotas: super::quota::current(context),
            today: if is_read { usage.build(context, caller, gaps)?.total } else { None },
            machines: vec![MachineBrief { name: context.machine().into(), local: true, reachable: true }],
            display_setup_hint: setup::hint(context, arranged.iter().map(|(it, _)| *it)).unwrap_or_default(),
            cut_off: context.terminals.cut_off.len() as u32,
            ..FlowView::default()
        })
    }
}

/// What groups are sorted by.
pub fn place(project: Option<&Project>) -> impl Ord + Clone + use<> {
    (project.is_none(), project.map(|it| (it.name.to_lowercase(), it.path.clone(), it.worktree.clone())))
}

fn checkout(context: &Context, project: &Project) -> Option<v1::Checkout> {
    let checkouts = context.samples.repositories.get(Path::new(&project.path))?.value.as_deref()?;
    let found = checkouts.iter().find(|checkout| match &project.worktree {
        Some(name) => checkout.is_linked && checkout.path.ends_with(name),
        None => !checkout.is_linked,
    })?;
    Some(v1::Checkout { at_risk: false, ..projects::describe(context, found, false, &mut Vec::new()) })
}

fn row(context: &Context, session: &Session, described: v1::Session, now: Millis) -> FlowRow {
    let spans = timeline::spans(session, context.inbox.past_waits(session.key), now - TIMELINE);
    let span = |span: timeline::Span| v1::Span {
        state: crate::wire::state(span.state).into(),
        from: Some(timestamp(span.from)),
        to: (span.to != OPEN).then(|| timestamp(span.to)),
    };
    let records = |minute| session.transcripts.iter().filter_map(|it| it.recent.records.get(&minute)).sum();
    let has_process = described.pid.or(described.host_pid).is_some();
    FlowRow {
        spans: spans.into_iter().map(span).collect(),
        activity: (1 - ACTIVITY_MINUTES..=0).map(|back| records(now / MINUTE + back)).collect(),
        can_jump: has_process,
        can_stop: has_process && described.depth == 0,
        session: Some(v1::Session { evidence: Vec::new(), ..described }),
        ..FlowRow::default()
    }
}
