//! The processes that sessions left behind.

use anyhow::Result;
use driga_proto::time::{self, timestamp};
use driga_proto::v1::{self, Gap, OrphansQuery, OrphansView};

use super::View;
use super::brief::brief;
use super::envelope::live_gaps;
use super::filter::Filter;
use super::machines::measured_survey;
use crate::caller::{Caller, with_ancestors};
use crate::engine::{Need, Observer};
use crate::health::survey::{Orphan, Tree};
use crate::sources::processes::system;

impl View for OrphansQuery {
    type Data = OrphansView;

    fn need(&self) -> Need {
        Need { live: true, ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<OrphansView> {
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let mut orphans = Vec::new();
        for orphan in measured_survey(observer).orphans {
            let cwd = system::cwd(orphan.root.id.pid).map(|cwd| cwd.to_string_lossy().into_owned());
            if filter.admits(&mut observer.projects, cwd.as_ref()) && !holds_caller(&orphan.tree, caller) {
                orphans.push(v1::Orphan {
                    id: orphan.key().to_string(),
                    pid: orphan.root.id.pid,
                    session_id: orphan.session.to_string(),
                    session: Some(brief(observer, orphan.session, &orphan.agent)?),
                    name: orphan.name(),
                    cwd,
                    started_at: Some(timestamp(orphan.root.started_at)),
                    refusal: refusal(observer, &orphan),
                    tree: Some(observer.health.meter.describe(&orphan.tree)),
                    evidence: orphan.evidence,
                });
            }
        }
        gaps.extend(live_gaps(observer));
        Ok(OrphansView { orphans })
    }
}

pub fn refusal(observer: &Observer, orphan: &Orphan) -> Option<String> {
    let least = &observer.config.orphan_min_age;
    ((time::now() - orphan.root.started_at).max(0) < least.millis)
        .then(|| format!("younger than orphan_min_age ({})", least.written))
}

/// Whether the caller or one of its ancestors is in the tree.
pub fn holds_caller(tree: &Tree, caller: Caller) -> bool {
    let mut ancestors = caller.process().into_iter().flat_map(with_ancestors);
    ancestors.any(|ancestor| tree.iter().any(|(entry, _)| entry.id == ancestor.id))
}
