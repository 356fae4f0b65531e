//! Repositories, with their checkouts and the sessions in them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;
use driga_host::git::{Checkout, dotfiles};
use driga_model::capture::Policy;
use driga_proto::gap;
use driga_proto::time::timestamp;
use driga_proto::v1::{
    Gap, Grouping, Project, ProjectsQuery, ProjectsView, Repository, UnpushedBranch, UsageQuery, {self},
};
use rustc_hash::FxHashMap;
use tonic::Status;

use super::View;
use super::envelope::live_gaps;
use crate::caller::Caller;
use crate::context::Context;
use crate::overlaps::PairsOf;
use crate::records::Need;
use crate::records::filter::Filter;
use crate::records::naming::brief;
use crate::repositories::Interest;
use crate::repositories::readiness::live_directories;
use crate::usage::report::Report;
use crate::usage::spend::Sum;
use crate::usage::tally::{Tally, tally};

const MOST_LISTED: usize = 2000;

impl View for ProjectsQuery {
    type Data = ProjectsView;

    fn need(&self) -> Need {
        Need { stored: !self.without_spend, ..Need::LIVE }
    }

    fn build(&self, context: &Context, _: Caller, gaps: &mut Vec<Gap>) -> Result<ProjectsView> {
        let filter = Filter::new(context, self.project.as_deref(), self.machine.as_deref())?;
        let paths = select(context, Interest::Projects, &filter, gaps);
        context.collector.overlaps.renew(context, PairsOf::None);
        let report = spend_report(self)?;
        let spent = if self.without_spend { Tally::default() } else { tally(context, &report, &Filter::All)? };
        gaps.extend(spent.gaps);
        let spends: FxHashMap<_, _> = spent.rows.into_iter().map(|row| (row.key, row.spend)).collect();
        let live = live_directories(context);
        let mut projects = Vec::new();
        for path in paths {
            let sample = &context.samples.repositories[&path];
            let (stale, sampled_at) = (sample.staleness().is_some(), sample.sampled_at.map(timestamp));
            let sampled = sample.value.clone().unwrap_or_default();
            let mut checkouts: Vec<_> = sampled.iter().map(|it| describe(context, it, self.detailed, gaps)).collect();
            for (key, cwd) in &live {
                // A linked worktree may lie inside the main checkout.
                let holders = sampled.iter().enumerate().filter(|(_, checkout)| cwd.starts_with(&checkout.path));
                let Some((index, _)) = holders.max_by_key(|(_, it)| it.path.as_os_str().len()) else { continue };
                let session = &context.sessions[key];
                let is_elsewhere = || context.project_of_session(session).is_none_or(|it| Path::new(&it.path) != path);
                if dotfiles::is_home(&sampled[index].path) && is_elsewhere() {
                    continue;
                }
                checkouts[index].at_risk = false;
                let lead = session.parent().and_then(|parent| live.iter().find(|(key, _)| *key == parent));
                if lead.is_none_or(|(_, lead_cwd)| lead_cwd != cwd) {
                    let agent = session.agent().to_owned();
                    checkouts[index].sessions.push(brief(context, *key, &agent)?);
                }
            }
            let local = sampled.first().map(|checkout| checkout.local_work.clone()).unwrap_or_default();
            gaps.extend(local.failure.iter().map(|cause| {
                let message = format!("could not count the branches of {}: {cause}", context.paths().abbreviate(&path));
                gap("git", message, "See what `git fsck` says there")
            }));
            gaps.extend(super::overlaps::hung_merge_gap(context, &path));
            let unpushed_branches: Vec<_> =
                local.unpushed().map(|(name, commits)| UnpushedBranch { name, commits }).collect();
            let has_local_work = local.stashes > 0 || local.has_no_remote || !unpushed_branches.is_empty();
            let at_risk = has_local_work || checkouts.iter().any(|checkout| checkout.at_risk);
            if !at_risk && self.project.is_none() && context.samples.dormant.contains(&path) {
                continue;
            }
            let recent_sessions = context.samples.activity.sessions_since(&path, report.period.since);
            let Project { name, path, .. } = driga_host::projects::at(&path);
            let summary = context.history.read(|reader| reader.summary(&path))?.as_ref().map(Into::into);
            let spend =
                spends.get(&path).copied().unwrap_or_else(|| (!self.without_spend).then(|| Sum::default().into()));
            projects.push(Repository {
                name,
                path,
                machine: context.machine().into(),
                at_risk,
                stashes: local.stashes,
                unpushed_branches,
                no_remote: local.has_no_remote,
                checkouts,
                recent_sessions,
                spend,
                stale,
                sampled_at,
                summary,
                ..Repository::default()
            });
        }
        Ok(arrange(projects, &report))
    }
}

/// The report that each repository's spend comes from, so that it equals the usage view's.
pub fn spend_report(query: &ProjectsQuery) -> Result<Report, Status> {
    Report::of(&UsageQuery {
        by: Grouping::Project.into(),
        time_zone: query.time_zone.clone(),
        ..UsageQuery::default()
    })
}

pub fn arrange(mut projects: Vec<Repository>, report: &Report) -> ProjectsView {
    projects.sort_by_cached_key(|it| {
        (it.checkouts.iter().all(|checkout| checkout.sessions.is_empty()), Reverse(it.at_risk), it.name.clone())
    });
    let at_risk = projects.iter().filter(|project| project.at_risk).count() as u32;
    ProjectsView { projects, at_risk, period: Some((&report.period).into()) }
}

/// The repositories that a query covers. Each that is stale adds a gap.
pub fn select(context: &Context, interest: Interest, filter: &Filter, gaps: &mut Vec<Gap>) -> Vec<PathBuf> {
    context.collector.repositories.note_shown(interest, filter.path());
    gaps.extend(live_gaps(context));
    let fix = "Ask again; a running collector keeps reading it in the background";
    let roots = context.samples.under_roots.staleness();
    gaps.extend(roots.map(|cause| gap("git", format!("`project_roots` has not been searched fully: {cause}"), fix)));
    let paths = covered(context, filter);
    for path in &paths {
        let stale = |cause| gap("git", format!("{} is stale: {cause}", context.paths().abbreviate(path)), fix);
        // A folder that macOS keeps closed has one gap for all its repositories.
        let cause = context.samples.repositories[path].staleness();
        gaps.extend(cause.filter(|cause| driga_host::guarded_folders::fix_for(cause).is_none()).map(stale));
    }
    paths
}

/// The sampled repositories that a filter names, itself or by one of their worktrees.
pub fn covered(context: &Context, filter: &Filter) -> Vec<PathBuf> {
    let covered = context.samples.repositories.iter().filter(|(path, sample)| {
        let is_repository = sample.staleness().is_some() || sample.value.as_ref().is_some_and(|it| !it.is_empty());
        let mut worktrees = sample.value.as_deref().into_iter().flatten().filter(|checkout| checkout.is_linked);
        is_repository && (filter.admits_repository(path) || worktrees.any(|it| filter.admits_worktree(path, &it.path)))
    });
    covered.map(|(path, _)| path.clone()).collect()
}

/// Describes a checkout as if no session were in it. The caller adds the sessions.
pub fn describe(context: &Context, checkout: &Checkout, is_detailed: bool, gaps: &mut Vec<Gap>) -> v1::Checkout {
    gaps.extend(checkout.failure.iter().map(|failure| {
        let message = format!("could not read {}: {failure}", context.paths().abbreviate(&checkout.path));
        gap("git", message, "See what `git status` says there; `git worktree prune` forgets a deleted worktree")
    }));
    let commits = &checkout.commits;
    let only_here = if checkout.is_linked { commits.unshared } else { commits.unpushed.unwrap_or(0) };
    // The capture policy may have been lowered since the sample was taken.
    let shows_subjects = context.policy() >= Policy::Titles;
    let recent = commits.recent.iter().filter(|_| is_detailed).map(|(id, at, subject)| v1::Commit {
        id: id.clone(),
        subject: subject.as_ref().filter(|_| shows_subjects).map(Into::into),
        at: Some(timestamp(*at)),
    });
    v1::Checkout {
        path: checkout.path.to_string_lossy().into_owned(),
        linked: checkout.is_linked,
        branch: checkout.branch.clone(),
        head: commits.head.clone(),
        upstream: commits.upstream.clone(),
        ahead: commits.ahead_behind.map(|(ahead, _)| ahead),
        behind: commits.ahead_behind.map(|(_, behind)| behind),
        unpushed: commits.unpushed.or((commits.unshared > 0).then_some(commits.unshared)),
        dirty: checkout.failure.is_none().then_some(checkout.dirty),
        at_risk: only_here > 0 || checkout.dirty != v1::DirtyCounts::default(),
        sessions: Vec::new(),
        commits: recent.collect(),
        changed: if is_detailed { checkout.changed.iter().take(MOST_LISTED).cloned().collect() } else { Vec::new() },
        changed_count: checkout.changed_count,
        merged: commits.is_merged,
        operation: checkout.operation.map(Into::into),
        locked: checkout.lock.is_some(),
        into_default: super::overlaps::into_default(context, checkout),
        failure: checkout.failure.clone(),
        ..v1::Checkout::default()
    }
}
