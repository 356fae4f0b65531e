//! Files that several agents have changed.

use std::collections::hash_map::Entry;

use anyhow::Result;
use driga_proto::time::timestamp;
use driga_proto::v1::{Gap, Overlap, OverlapKind, OverlapSide, OverlapsQuery, OverlapsView};
use rustc_hash::FxHashMap;

use super::View;
use super::brief::brief;
use super::filter::Filter;
use super::projects::{project, select};
use crate::caller::Caller;
use crate::engine::{Need, Observer};
use crate::evidence::gap;
use crate::repositories::Interest;
use crate::state::Session;

impl View for OverlapsQuery {
    type Data = OverlapsView;

    fn need(&self) -> Need {
        Need { live: true, ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, _: Caller, gaps: &mut Vec<Gap>) -> Result<OverlapsView> {
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        select(observer, Interest::Projects, &filter, gaps);
        let is_cut = |it: &&Session| it.is_live() && it.transcripts.iter().any(|it| it.files_changed_cut);
        gaps.extend(observer.sessions.values().filter(is_cut).map(|session| {
            let message = format!("{} has changed more files than Driga follows", session.key);
            gap("overlaps", message, "Compare its checkout with `git status`")
        }));

        Ok(OverlapsView { overlaps: describe(observer, &filter)? })
    }
}

pub fn describe(observer: &mut Observer, filter: &Filter) -> Result<Vec<Overlap>> {
    observer.find_overlaps();
    let (mut overlaps, mut briefs) = (Vec::new(), FxHashMap::default());
    for found in observer.overlaps.found.clone() {
        let project = found.repository.is_absolute().then(|| project(&found.repository));
        if !filter.admits_project(project.as_ref()) {
            continue;
        }
        for key in found.sessions() {
            if let Entry::Vacant(place) = briefs.entry(key) {
                let agent = observer.sessions[&key].agent().to_owned();
                place.insert(brief(observer, key, &agent)?);
            }
        }
        let sides = found.sides.iter().map(|side| OverlapSide {
            checkout: side.checkout.is_absolute().then(|| side.checkout.to_string_lossy().into_owned()),
            sessions: side.sessions.iter().map(|key| briefs[key].clone()).collect(),
        });
        let kind = if found.is_across_worktrees() { OverlapKind::AcrossWorktrees } else { OverlapKind::SameCheckout };
        overlaps.push(Overlap {
            session_ids: found.sessions().iter().map(ToString::to_string).collect(),
            kind: kind.into(),
            project,
            sides: sides.collect(),
            edited_at: found.edited_at.map(timestamp),
            path: found.path,
            machine: observer.machine.clone(),
            ..Overlap::default()
        });
    }
    Ok(overlaps)
}
