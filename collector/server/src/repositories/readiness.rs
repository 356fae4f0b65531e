//! Decides whether a worktree may be removed. Listing and removing share this, and any doubt is a reason not to.

use std::path::{Path, PathBuf};

use driga_agents::AGENTS;
use driga_host::git::{Checkout, Contents, Examples};
use driga_model::evidence::{ItemKey, SessionKey, digest};
use driga_proto::text::count;
use driga_proto::time::{
    timestamp, {self},
};
use driga_proto::v1::{Candidate, CandidateKind, DirtyCounts};

use super::written::WrittenFiles;
use super::{Activity, Occupants};
use crate::records::Records;

/// Each live session with its directory, links resolved.
pub fn live_directories(records: &Records) -> Vec<(SessionKey, PathBuf)> {
    let live = records.sessions.values().filter(|session| session.is_live());
    let resolve = |cwd: &String| records.directories.real_path(Path::new(cwd));
    let mut directories: Vec<_> = live.filter_map(|session| Some((session.key, resolve(session.cwd()?)))).collect();
    directories.sort();
    directories
}

pub fn key(worktree: &Checkout) -> ItemKey {
    ItemKey(digest(&["worktree", &worktree.repository.to_string_lossy(), &worktree.path.to_string_lossy()]))
}

pub struct Judge<'a> {
    records: &'a Records,
    activity: &'a Activity,
    live: Vec<(SessionKey, PathBuf)>,
    occupants: Option<&'a Occupants>,
    written: Option<&'a WrittenFiles>,
}

impl<'a> Judge<'a> {
    pub fn new(
        records: &'a Records,
        activity: &'a Activity,
        occupants: Option<&'a Occupants>,
        written: Option<&'a WrittenFiles>,
    ) -> Self {
        Self { records, activity, live: live_directories(records), occupants, written }
    }

    /// `obstacle` is a reason that the caller already has.
    pub fn judge(&self, worktree: &Checkout, obstacle: Option<String>) -> Candidate {
        let mut reasons: Vec<_> = obstacle.into_iter().chain(self.users(&worktree.path)).collect();
        reasons.extend(git_reasons(worktree));
        match &worktree.contents {
            Some(contents) => {
                reasons.extend(content_reasons(contents).chain(self.written_in(&worktree.path, contents)))
            }
            None => reasons.extend(worktree.failure.is_none().then(|| "its files have not been checked yet".into())),
        }
        let session_at = self.activity.latest_in(&worktree.path);
        let active_at = worktree.contents.as_ref().map(|contents| contents.modified_at).max(session_at);
        let idle = &self.records.config.cleanup.worktree_idle;
        if active_at.is_some_and(|at| time::now().saturating_sub(at) < idle.millis) {
            reasons.push(format!("used within the last {}", String::from(idle.clone())));
        }
        Candidate {
            id: key(worktree).to_string(),
            kind: CandidateKind::Worktree.into(),
            path: worktree.path.to_string_lossy().into_owned(),
            ready: reasons.is_empty(),
            reasons,
            repository: worktree.repository.to_string_lossy().into_owned(),
            branch: worktree.branch.clone(),
            head: worktree.commits.head.clone(),
            size_bytes: worktree.contents.as_ref().map(|contents| contents.bytes),
            active_at: active_at.map(timestamp),
            machine: self.records.machine().into(),
            ..Candidate::default()
        }
    }

    fn users(&self, path: &Path) -> impl Iterator<Item = String> {
        let session = self.live.iter().find(|(_, cwd)| cwd.starts_with(path));
        let process = match self.occupants {
            Some(occupants) => occupants.inside(path).map(|pid| format!("process {pid} is running in it")),
            None => Some("the processes running in it are unknown".into()),
        };
        session.map(|(key, _)| format!("session {key} is live in it")).into_iter().chain(process)
    }

    /// Outside build output, a file that Git does not hold is already a reason.
    fn written_in(&self, worktree: &Path, contents: &Contents) -> Option<String> {
        let Some(written) = self.written else { return Some("the files that sessions wrote are unknown".into()) };
        let later = written.range(worktree.to_path_buf()..);
        let inside = later.map_while(|(path, session)| Some((path.strip_prefix(worktree).ok()?, session)));
        let mut files = inside.filter(|(path, _)| contents.is_in_build_output(path));
        let (first, session) = files.next()?;
        let (first, others) = (first.to_string_lossy(), files.count() as u32);
        Some(format!("ignored, and written by session {session}: {}", and_more(&first, others)))
    }
}

fn is_abandoned(lock: &str) -> bool {
    AGENTS.iter().any(|agent| agent.has_abandoned_worktree_lock(lock))
}

fn git_reasons(worktree: &Checkout) -> impl Iterator<Item = String> {
    let DirtyCounts { staged, modified, untracked, conflicted, unknown } = worktree.dirty;
    let some = |number: u32, noun, rest| (number > 0).then(|| format!("{}{rest}", count(number, noun)));
    let reasons = [
        (!worktree.is_linked).then(|| "it is the main checkout".into()),
        worktree.failure.clone(),
        worktree.lock.as_deref().filter(|reason| !is_abandoned(reason)).map(|_| "it is locked".into()),
        worktree.operation.map(|operation| format!("a {operation} is in progress")),
        some(staged + modified + conflicted, "uncommitted change", ""),
        some(untracked, "untracked file", ""),
        some(unknown, "file", " that cannot be compared without running a filter"),
        some(worktree.filtered, "file", " with a filter that may keep content out of Git"),
        some(worktree.hidden, "path", " hidden by assume-unchanged or skip-worktree"),
        some(worktree.commits.unshared, "commit", " neither merged nor pushed"),
        worktree.commits.stranded.as_ref().map(|id| format!("commit {id:.10} was left here and is on no branch")),
    ];
    reasons.into_iter().flatten()
}

fn content_reasons(contents: &Contents) -> impl Iterator<Item = String> {
    let some = |examples: &Examples, what| {
        examples.first.as_ref().map(|first| format!("{what}: {}", and_more(first, examples.count - 1)))
    };
    let reasons = [
        some(&contents.unexplained, "ignored, and not known build output"),
        some(&contents.keys, "ignored, and looks like a key"),
        some(&contents.databases, "ignored, and looks like a database"),
        some(&contents.repositories, "nested repository"),
        some(&contents.mounts, "another file system"),
        some(&contents.unreadable, "cannot be read"),
    ];
    reasons.into_iter().flatten()
}

fn and_more(first: &str, others: u32) -> String {
    if others > 0 { format!("{first} and {others} more") } else { first.into() }
}
