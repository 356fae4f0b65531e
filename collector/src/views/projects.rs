//! Repositories, with their checkouts and the sessions in them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;
use driga_proto::time::timestamp;
use driga_proto::v1::{self, Gap, Project, ProjectsQuery, ProjectsView, Repository};

use super::View;
use super::brief::brief;
use super::envelope::live_gaps;
use super::filter::Filter;
use crate::caller::Caller;
use crate::capture::Policy;
use crate::engine::{Need, Observer};
use crate::evidence::gap;
use crate::repositories::Interest;
use crate::repositories::readiness::live_directories;
use crate::sources::git::Checkout;

impl View for ProjectsQuery {
    type Data = ProjectsView;

    fn need(&self) -> Need {
        Need { live: true, ..Need::default() }
    }

    fn build(&self, observer: &mut Observer, _: Caller, gaps: &mut Vec<Gap>) -> Result<ProjectsView> {
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let paths = select(observer, Interest::Projects, &filter, gaps);
        gaps.extend(observer.repositories.activity.price_gaps.iter().cloned());
        let live = live_directories(observer);
        let mut projects = Vec::new();
        for path in paths {
            let sample = &observer.repositories.samples[&path];
            let (stale, sampled_at) = (sample.staleness().is_some(), sample.sampled_at.map(timestamp));
            let sampled = sample.value.clone().unwrap_or_default();
            let mut checkouts: Vec<_> = sampled.iter().map(|it| describe(observer, it, self.detailed, gaps)).collect();
            for (key, cwd) in &live {
                // A linked worktree may lie inside the main checkout.
                let holders = sampled.iter().enumerate().filter(|(_, checkout)| cwd.starts_with(&checkout.path));
                let Some((index, _)) = holders.max_by_key(|(_, it)| it.path.as_os_str().len()) else { continue };
                checkouts[index].at_risk = false;
                let session = &observer.sessions[key];
                let lead = session.parent().and_then(|parent| live.iter().find(|(key, _)| *key == parent));
                if lead.is_none_or(|(_, lead_cwd)| lead_cwd != cwd) {
                    let agent = session.agent().to_owned();
                    checkouts[index].sessions.push(brief(observer, *key, &agent)?);
                }
            }
            let (recent_sessions, sum) =
                observer.repositories.activity.projects.get(&path).copied().unwrap_or_default();
            let Project { name, path, .. } = project(&path);
            let summary = observer.library.store.summary(&path)?.as_ref().map(Into::into);
            projects.push(Repository {
                name,
                path,
                machine: observer.machine.clone(),
                at_risk: checkouts.iter().any(|checkout| checkout.at_risk),
                checkouts,
                recent_sessions,
                spend: Some(sum.into()),
                stale,
                sampled_at,
                summary,
                ..Repository::default()
            });
        }
        Ok(arrange(projects))
    }
}

pub fn arrange(mut projects: Vec<Repository>) -> ProjectsView {
    projects.sort_by_cached_key(|it| {
        (it.checkouts.iter().all(|checkout| checkout.sessions.is_empty()), Reverse(it.at_risk), it.name.clone())
    });
    ProjectsView { at_risk: projects.iter().filter(|project| project.at_risk).count() as u32, projects }
}

/// The repositories that a query covers. Each that is stale adds a gap.
pub fn select(observer: &mut Observer, interest: Interest, filter: &Filter, gaps: &mut Vec<Gap>) -> Vec<PathBuf> {
    observer.repositories.note_shown(interest, filter.path());
    gaps.extend(live_gaps(observer));
    let fix = "Ask again; a running collector keeps reading it in the background";
    let roots = observer.repositories.under_roots.staleness();
    gaps.extend(roots.map(|cause| gap("git", format!("`project_roots` has not been searched fully: {cause}"), fix)));
    let mut paths = Vec::new();
    for (path, sample) in &observer.repositories.samples {
        let is_repository = sample.staleness().is_some() || sample.value.as_ref().is_some_and(|it| !it.is_empty());
        if is_repository && filter.admits_repository(path) {
            let stale = |cause| gap("git", format!("{} is stale: {cause}", observer.paths.abbreviate(path)), fix);
            gaps.extend(sample.staleness().map(stale));
            paths.push(path.clone());
        }
    }
    paths
}

pub fn project(path: &Path) -> Project {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    Project { name, path: path.to_string_lossy().into_owned(), worktree: None }
}

/// As if no session were in it.
pub fn describe(observer: &Observer, checkout: &Checkout, is_detailed: bool, gaps: &mut Vec<Gap>) -> v1::Checkout {
    gaps.extend(checkout.failure.iter().map(|failure| {
        let message = format!("could not read {}: {failure}", observer.paths.abbreviate(&checkout.path));
        gap("git", message, "See what `git status` says there; `git worktree prune` forgets a deleted worktree")
    }));
    let commits = &checkout.commits;
    let only_here = if checkout.is_linked { commits.unshared } else { commits.unpushed.unwrap_or(0) };
    // A sample can be older than a lowered policy.
    let shows_subjects = observer.library.policy >= Policy::Titles;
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
        changed: if is_detailed { checkout.changed.iter().cloned().collect() } else { Vec::new() },
        operation: checkout.operation.map(Into::into),
        locked: checkout.is_locked,
        failure: checkout.failure.clone(),
    }
}
