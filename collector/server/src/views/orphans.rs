//! The processes that sessions left behind.

use std::time::Duration;

use anyhow::Result;
use driga_agents::reading::Depth;
use driga_engine::Reach;
use driga_host::processes::system;
use driga_model::state::Session;
use driga_proto::time::{
    HOUR, timestamp, {self},
};
use driga_proto::v1::{
    Gap, Mode, OrphansQuery, OrphansView, SessionBrief, {self},
};

use super::View;
use super::envelope::live_gaps;
use super::excerpts::Namer;
use crate::caller::{Caller, with_ancestors};
use crate::context::Context;
use crate::health::survey::{Orphan, Tree};
use crate::records::Need;
use crate::records::filter::Filter;

/// After this long, an orphan is listed without the name of its session.
const NAMING_PATIENCE: Duration = Duration::from_secs(2);

impl View for OrphansQuery {
    type Data = OrphansView;

    fn need(&self) -> Need {
        Need::LIVE
    }

    fn build(&self, context: &Context, caller: Caller, gaps: &mut Vec<Gap>) -> Result<OrphansView> {
        let filter = Filter::new(context, self.project.as_deref(), self.machine.as_deref())?;
        let (mut orphans, namer) = (Vec::new(), Namer::new(context, caller));
        let (survey, meter) = context.collector.health.survey(context);
        read_their_sessions(context, &survey.orphans);
        for orphan in survey.orphans {
            let cwd = system::cwd(orphan.root.id.pid).map(|cwd| cwd.to_string_lossy().into_owned());
            if filter.admits(context, cwd.as_ref()) && !holds_caller(&orphan.tree, caller) {
                let (session, brief) = (context.recall(orphan.session)?, namer.brief(orphan.session, &orphan.agent)?);
                let terminal = session.as_ref().and_then(|session| last_pane(context, session));
                orphans.push(v1::Orphan {
                    id: orphan.key().to_string(),
                    pid: orphan.root.id.pid,
                    session_id: orphan.session.to_string(),
                    session: Some(SessionBrief { terminal, ..brief }),
                    branch: session.and_then(|session| context.branch_of(&session)),
                    name: orphan.name(),
                    cwd,
                    started_at: Some(timestamp(orphan.root.started_at)),
                    refusal: refusal(context, &orphan),
                    tree: Some(meter.describe(&orphan.tree)),
                    evidence: orphan.evidence,
                    ..v1::Orphan::default()
                });
            }
        }
        gaps.extend(live_gaps(context));
        Ok(OrphansView { orphans })
    }
}

/// A private collector has read no session that has ended. Each was active at about the time that its orphan started.
fn read_their_sessions(context: &Context, orphans: &[Orphan]) {
    let oldest = orphans.iter().map(|orphan| orphan.root.started_at).min();
    if let Some(started_at) = oldest.filter(|_| context.mode() == Mode::Snapshot) {
        let read = context.history.cover(Reach { since: started_at - HOUR, depth: Depth::Full }, false);
        let _ = tokio::runtime::Handle::current().block_on(tokio::time::timeout(NAMING_PATIENCE, read));
    }
}

/// Where a session that has gone ran in tmux. An agent that exits by itself removes the file that names its pane.
fn last_pane(context: &Context, session: &Session) -> Option<String> {
    let recorded = || context.terminals.runs.of(session.key)?.window.as_ref();
    let named = session.presence.as_ref().and_then(|presence| presence.pane.clone());
    named.or_else(|| recorded().map(|window| format!("{}:{}", window.session, window.index)))
}

pub fn refusal(context: &Context, orphan: &Orphan) -> Option<String> {
    let least = &context.config.orphan_min_age;
    ((time::now() - orphan.root.started_at).max(0) < least.millis)
        .then(|| format!("younger than orphan_min_age ({})", least.written))
}

/// Whether the caller or one of its ancestors is in the tree.
pub fn holds_caller(tree: &Tree, caller: Caller) -> bool {
    let mut ancestors = caller.process().into_iter().flat_map(with_ancestors);
    ancestors.any(|ancestor| tree.iter().any(|(entry, _)| entry.id == ancestor.id))
}
