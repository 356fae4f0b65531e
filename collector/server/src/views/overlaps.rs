//! Files that several agents have changed, and whether each checkout merges into the default branch.

use std::collections::hash_map::Entry;
use std::path::Path;

use anyhow::Result;
use driga_host::git::Checkout;
use driga_host::git::merge::{Cause, FileMerge, Outcome};
use driga_host::projects;
use driga_model::state::Session;
use driga_proto::gap;
use driga_proto::time::timestamp;
use driga_proto::v1::{
    DefaultMerge, Gap, MergeOutcome, Overlap, OverlapKind, OverlapSide, OverlapsQuery, OverlapsView,
};
use rustc_hash::FxHashMap;

use super::View;
use super::projects::select;
use crate::caller::Caller;
use crate::context::Context;
use crate::overlaps::{self, PairsOf};
use crate::records::Need;
use crate::records::filter::Filter;
use crate::records::naming::brief;
use crate::repositories::Interest;

const MOST_LISTED: usize = 5000;
const MOST_IN_FLOW: usize = 500;
const MOST_PATHS: usize = 100;
/// No further overlap gets hunks once the earlier ones have this many bytes of them.
const MOST_HUNK_BYTES: usize = 1 << 20;

impl View for OverlapsQuery {
    type Data = OverlapsView;

    fn need(&self) -> Need {
        Need::LIVE
    }

    fn build(&self, context: &Context, caller: Caller, gaps: &mut Vec<Gap>) -> Result<OverlapsView> {
        let filter = Filter::new(context, self.project.as_deref(), self.machine.as_deref())?;
        let repositories = select(context, Interest::Projects, &filter, gaps);
        let is_cut = |it: &&Session| it.is_live() && it.transcripts.iter().any(|it| it.files_changed_cut);
        gaps.extend(context.sessions.values().filter(is_cut).map(|session| {
            let message = format!("{} has changed more files than Driga follows", session.key);
            gap("overlaps", message, "Compare its checkout with `git status`")
        }));

        context.collector.overlaps.warn(context);
        let found = context.collector.overlaps.find(context, PairsOf::LiveAnd(&repositories));
        repositories.iter().for_each(|repository| add_gaps(context, repository, gaps));
        let admitted: Vec<_> = found.overlaps.iter().filter(|it| admits(context, &filter, it)).collect();
        let listed = &admitted[..admitted.len().min(MOST_LISTED)];
        let mut overlaps = describe(context, listed)?;
        let has_hunks = listed.iter().any(|it| matches!(it.outcome, Some(Outcome::Conflict(Cause::Lines { .. }))));
        if has_hunks && caller.require_conversations(context).is_ok() {
            add_hunks(&mut overlaps, listed);
        }
        let left_out: usize =
            found.unlisted.iter().filter(|(path, _)| repositories.contains(path)).map(|it| it.1).sum();
        Ok(OverlapsView { overlaps, unlisted: (left_out + admitted.len() - listed.len()) as u32 })
    }
}

fn add_gaps(context: &Context, repository: &Path, gaps: &mut Vec<Gap>) {
    let name = |path: &Path| context.paths().abbreviate(path);
    gaps.extend(hung_merge_gap(context, repository));
    match context.collector.overlaps.forecasts.of(repository) {
        Some(forecast) => gaps.extend(forecast.failures.iter().map(|(path, cause)| {
            gap("overlaps", format!("could not merge {}: {cause}", name(path)), "See what `git status` says there")
        })),
        None if context.samples.repositories[repository].value.is_none() => {}
        None => gaps.push(gap("overlaps", format!("{} is taking a long time to merge", name(repository)), "Ask again")),
    }
}

pub fn hung_merge_gap(context: &Context, repository: &Path) -> Option<Gap> {
    context.collector.overlaps.forecasts.running(repository).filter(|run| run.pulse.has_stopped())?;
    let message =
        format!("the merges of {} are stale: a checkout does not answer", context.paths().abbreviate(repository));
    Some(gap("overlaps", message, "See what `git status` says in each of its worktrees"))
}

/// The overlaps that live sessions should know of: all but those that merge cleanly.
pub fn problems(context: &Context, filter: &Filter) -> Result<Vec<Overlap>> {
    let found = context.collector.overlaps.find_problems(context);
    let live = found.overlaps.iter().filter(|it| it.sides.iter().any(|side| !side.sessions.is_empty()));
    describe(context, &live.filter(|it| admits(context, filter, it)).take(MOST_IN_FLOW).collect::<Vec<_>>())
}

/// A worktree's name selects the overlaps that it is a side of. A file in no repository goes by its sessions' projects.
fn admits(context: &Context, filter: &Filter, overlap: &overlaps::Overlap) -> bool {
    let repository = &overlap.repository;
    if repository.is_relative() {
        let is_admitted = |key| filter.admits(context, context.sessions.get(key).and_then(Session::cwd));
        return filter.admits_project(None) || overlap.sessions().iter().any(is_admitted);
    }
    let mut checkouts = overlap.sides.iter().filter_map(|side| side.place.checkout.as_ref());
    filter.admits_repository(repository) || checkouts.any(|checkout| filter.admits_worktree(repository, checkout))
}

fn describe(context: &Context, found: &[&overlaps::Overlap]) -> Result<Vec<Overlap>> {
    let (mut overlaps, mut briefs) = (Vec::new(), FxHashMap::default());
    for found in found {
        // The overlaps may be a moment newer than this request's sessions.
        for session in found.sessions().iter().filter_map(|key| context.sessions.get(key)) {
            if let Entry::Vacant(place) = briefs.entry(session.key) {
                place.insert(brief(context, session.key, session.agent())?);
            }
        }
        let sides = found.sides.iter().map(|side| OverlapSide {
            checkout: side.place.checkout.as_ref().map(|path| path.to_string_lossy().into_owned()),
            sessions: side.sessions.iter().filter_map(|key| briefs.get(key).cloned()).collect(),
            branch: side.place.branch.clone(),
            name: side.name(),
        });
        let sides: Vec<_> = sides.collect();
        let (merge, reason) = match &found.outcome {
            Some(Outcome::Conflict(cause)) => {
                (MergeOutcome::Conflict, Some(cause.describe([&sides[0].name, &sides[1].name])))
            }
            Some(Outcome::Unknown(reason)) => (MergeOutcome::Unknown, Some(reason.clone())),
            Some(Outcome::Clean) => (MergeOutcome::Clean, None),
            None => (MergeOutcome::Unknown, Some("one session can undo another's uncommitted work".into())),
        };
        let kind = if found.outcome.is_some() { OverlapKind::AcrossWorktrees } else { OverlapKind::SameCheckout };
        overlaps.push(Overlap {
            session_ids: found.sessions().iter().map(ToString::to_string).collect(),
            kind: kind.into(),
            project: found.repository.is_absolute().then(|| projects::at(&found.repository)),
            sides,
            edited_at: found.edited_at.map(timestamp),
            path: found.path.clone(),
            machine: context.machine().into(),
            merge: merge.into(),
            reason,
            hunk_count: if let Some(Outcome::Conflict(Cause::Lines { count, .. })) = found.outcome { count } else { 0 },
            ..Overlap::default()
        });
    }
    Ok(overlaps)
}

fn add_hunks(overlaps: &mut [Overlap], found: &[&overlaps::Overlap]) {
    let mut bytes = 0;
    for (overlap, found) in overlaps.iter_mut().zip(found) {
        if let (Some(Outcome::Conflict(Cause::Lines { hunks, .. })), ..MOST_HUNK_BYTES) = (&found.outcome, bytes) {
            overlap.hunks = hunks.to_vec();
            bytes +=
                hunks.iter().flat_map(|hunk| &hunk.sides).flat_map(|side| &side.lines).map(String::len).sum::<usize>();
        }
    }
}

pub fn into_default(context: &Context, checkout: &Checkout) -> Option<DefaultMerge> {
    let forecast = context.collector.overlaps.forecasts.of(&checkout.repository)?;
    let (merge, files, reason): (_, Vec<&FileMerge>, _) = match forecast.into_default.get(&checkout.path)? {
        Ok(files) if files.iter().any(FileMerge::is_conflict) => {
            (MergeOutcome::Conflict, files.iter().filter(|file| file.is_conflict()).collect(), None)
        }
        Ok(files) => match files.first().map(|file| &file.outcome) {
            Some(Outcome::Unknown(reason)) => (MergeOutcome::Unknown, files.iter().collect(), Some(reason.clone())),
            _ => (MergeOutcome::Clean, Vec::new(), None),
        },
        Err(reason) => (MergeOutcome::Unknown, Vec::new(), Some(reason.clone())),
    };
    Some(DefaultMerge {
        branch: forecast.default_branch.clone()?,
        merge: merge.into(),
        paths: files.iter().take(MOST_PATHS).map(|file| file.path.clone()).collect(),
        path_count: files.len() as u32,
        reason,
        ..DefaultMerge::default()
    })
}
