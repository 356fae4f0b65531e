//! Decides which commits belong to a session's diff.
//!
//! The reflog says where HEAD stood when the session began, and which commits were made here rather than brought in.
//! So the answer does not depend on whether Driga was running. Where the reflog leaves doubt, the commit is included.

use std::collections::HashSet;

use anyhow::Result;
use driga_proto::text::count;
use driga_proto::time::{Millis, SECOND};
use driga_proto::v1::DiffScope;

use super::Subject;
use super::objects::{Commit, Objects};
use crate::git::reader::{Id, Move, Reader};

#[derive(Default)]
pub struct Span {
    pub base: Option<Id>,
    pub is_inferred: bool,
    /// The commit that the changes lead to. It is HEAD, unless the checkout has since moved away from them.
    pub tip: Option<Id>,
    pub head: Option<Id>,
    /// The newest first.
    pub commits: Vec<Commit>,
    /// Other commits lie between `base` and `tip`, so `commits` must be compared one by one.
    pub has_gaps: bool,
    pub has_work_tree: bool,
    /// The session has ended, and the changes lead up to the present all the same.
    pub includes_later_work: bool,
    pub notes: Vec<String>,
}

/// How a reference came to a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Made,
    /// A rebase copied it, from a commit that may be anyone's.
    Copied,
    Switched,
    /// A pull, a reset or the like moved to a commit that already existed.
    Moved,
}

fn cause(why: &str) -> Cause {
    let has_step = |steps: &[&str]| steps.iter().any(|step| why.contains(&format!("({step}): ")));
    match why.split([' ', ':']).next().unwrap_or_default() {
        "checkout" => Cause::Switched,
        "rebase" | "pull" if has_step(&["squash", "fixup", "continue"]) => Cause::Made,
        "rebase" | "pull" if has_step(&["pick", "reword", "edit", "merge"]) => Cause::Copied,
        "merge" | "pull" if why.contains(": Merge made by") => Cause::Made,
        "rebase" | "pull" | "merge" | "reset" | "clone" | "branch" | "Branch" => Cause::Moved,
        _ => Cause::Made,
    }
}

impl Span {
    pub fn of_checkout(
        reader: &dyn Reader,
        objects: &Objects,
        head: Option<Id>,
        subject: &Subject,
        scope: DiffScope,
    ) -> Result<Self> {
        let includes_later_work = subject.ended_at.is_some();
        let mut span = Self { tip: head.clone(), head, has_work_tree: true, includes_later_work, ..Self::default() };
        if scope == DiffScope::Uncommitted || span.head.is_none() {
            return Ok(Self { base: span.head.clone(), ..span });
        }
        let mut moves = timed(reader.reflog("HEAD")?, objects, subject.began_at);
        if scope == DiffScope::Session {
            span.cut(objects, &mut moves, subject)?;
        }
        span.select(objects, &moves, subject.began_at, scope)
    }

    /// Ends the span where the checkout left the session's commits, or else where it first switched after the session.
    fn cut(&mut self, objects: &Objects, moves: &mut Vec<Move>, subject: &Subject) -> Result<()> {
        let with_commit =
            |length: usize| Some((length, moves[length - 1].id.clone())).filter(|(_, id)| objects.has(id));
        let moved_on = moved_on_at(moves, subject).and_then(with_commit);
        let end = moved_on.as_ref().map(|(_, id)| id).or(self.head.as_ref());
        let (length, tip) = if let Some((length, left)) = left_at(moves, subject).and_then(with_commit)
            && !objects.commits_between(end.map(|id| &**id), &left)?.is_empty()
        {
            self.notes.push(format!("The checkout has since left these commits, which end at {left:.8}."));
            (length, left)
        } else if let Some((length, left)) = moved_on {
            self.notes.push(format!(
                "Left out: all that came after the session ended and the checkout switched away from {left:.8}."
            ));
            (length, left)
        } else {
            return Ok(());
        };
        moves.truncate(length);
        (self.tip, self.has_work_tree, self.includes_later_work) = (Some(tip), subject.ended_at.is_none(), false);
        Ok(())
    }

    /// For a worktree that has been removed.
    pub fn of_branch(
        reader: &dyn Reader,
        objects: &Objects,
        branch: &str,
        tip: Id,
        subject: &Subject,
        scope: DiffScope,
    ) -> Result<Self> {
        let notes = vec!["The worktree has been removed, so these are only the commits on its branch.".into()];
        let span = Self { tip: Some(tip), notes, ..Self::default() };
        match scope {
            DiffScope::Uncommitted => Ok(Self { base: span.tip.clone(), ..span }),
            _ => {
                span.select(objects, &timed(reader.reflog(branch)?, objects, subject.began_at), subject.began_at, scope)
            }
        }
    }

    fn select(mut self, objects: &Objects, moves: &[Move], began_at: Millis, scope: DiffScope) -> Result<Self> {
        let Some(tip) = self.tip.clone() else { return Ok(self) };
        let (before, since) = moves.split_at(moves.iter().rposition(|it| it.at <= began_at).map_or(0, |last| last + 1));
        // A clone, a worktree or a branch that is newer than the session starts at its first entry.
        let creation = since.first().filter(|it| it.why.is_empty() || cause(&it.why) == Cause::Moved);
        self.base = match before.last().or(creation) {
            Some(start) if objects.has(&start.id) => Some(start.id.clone()),
            None if since.first().is_some_and(|it| it.why.starts_with("commit (initial)")) => None,
            _ => {
                self.is_inferred = true;
                self.notes.push(
                    "Git's reflog does not reach back to the start, so commits are chosen by their dates.".into(),
                );
                objects.newest_by(&tip, began_at)?
            }
        };
        self.commits = objects.commits_between(self.base.as_deref(), &tip)?;
        let has_merged = self.commits.iter().any(|commit| commit.parents.len() > 1);
        let has_only_committed = !has_merged && since.iter().all(|it| cause(&it.why) == Cause::Made);
        if scope == DiffScope::All || self.is_inferred || has_only_committed {
            return Ok(self);
        }

        let ids = |wanted| since.iter().filter(|it| cause(&it.why) == wanted).map(|it| &it.id).collect::<HashSet<_>>();
        let (made, copied) = (ids(Cause::Made), ids(Cause::Copied));
        let all = self.commits.len();
        // Only copies are new when a rebase has merely rearranged the branch. The two ends then tell the whole story.
        let is_rearranged = self.commits.iter().all(|it| made.contains(&it.id) || copied.contains(&it.id));
        if is_rearranged && !has_switched(before.last().or(creation), since) {
            return Ok(self);
        }
        // An amended commit keeps its author's time, so its copy cannot be told from an earlier commit's.
        let has_amended =
            since.iter().any(|it| it.why.starts_with("commit (amend)") || it.why.starts_with("cherry-pick"));
        let is_new = |commit: &Commit| has_amended || commit.authored_at + SECOND > began_at;
        self.commits.retain(|it| made.contains(&it.id) || (copied.contains(&it.id) && is_new(it)));
        self.has_gaps = true;
        if self.commits.len() < all {
            let others = count(all - self.commits.len(), "commit");
            self.notes.push(format!("Left out: {others} that came by a pull, merge, rebase or change of branch."));
        }
        for [made, left] in since.array_windows() {
            if cause(&made.why) == Cause::Made
                && cause(&left.why) == Cause::Switched
                && objects.commits_between(Some(&tip), &made.id).is_ok_and(|it| !it.is_empty())
            {
                self.notes.push(format!("Left out: what was committed on another branch, up to {:.8}.", made.id));
            }
        }
        self.base = self.commits.last().map_or(Some(tip), |oldest| oldest.parents.first().cloned());
        Ok(self)
    }
}

/// A reflog counts whole seconds. Within the second in which the session began, a new commit's file gives a finer time.
fn timed(mut moves: Vec<Move>, objects: &Objects, began_at: Millis) -> Vec<Move> {
    let second = began_at - began_at.rem_euclid(SECOND);
    let mut latest = second;
    for entry in moves.iter_mut().filter(|entry| entry.at == second) {
        latest = latest.max(objects.written_at(&entry.id).filter(|at| *at < second + SECOND).unwrap_or(second));
        entry.at = latest;
    }
    moves
}

/// Whether a checkout has gone to another commit. A new branch at the same commit changes nothing.
fn has_switched(start: Option<&Move>, since: &[Move]) -> bool {
    let earlier = [start].into_iter().chain(since.iter().map(Some));
    earlier.zip(since).any(|(from, to)| cause(&to.why) == Cause::Switched && from.is_none_or(|from| from.id != to.id))
}

/// How many moves came before the first checkout that followed the session's end, if there was one.
fn moved_on_at(moves: &[Move], subject: &Subject) -> Option<usize> {
    let ended_at = subject.ended_at?;
    let mut at = next_switch(moves, moves.iter().rposition(|it| it.at <= ended_at).unwrap_or(0))?;
    // A look at another branch, and straight back, may carry the session's uncommitted work along.
    while moves.get(at + 1).is_some_and(|back| back.id == moves[at - 1].id) {
        at = next_switch(moves, at + 1)?;
    }
    Some(at)
}

/// How many moves came before the first checkout that followed the session's last commit, if there was one.
fn left_at(moves: &[Move], subject: &Subject) -> Option<usize> {
    let is_during = |it: &Move| it.at > subject.began_at && subject.ended_at.is_none_or(|ended_at| it.at <= ended_at);
    let last = moves.iter().rposition(|it| is_during(it) && cause(&it.why) == Cause::Made)?;
    next_switch(moves, last)
}

fn next_switch(moves: &[Move], after: usize) -> Option<usize> {
    (after + 1..moves.len()).find(|&at| cause(&moves[at].why) == Cause::Switched && moves[at].id != moves[at - 1].id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reflog_message_tells_how_a_commit_came() {
        for (why, expected) in [
            ("commit: merge the checkout (pick): pages", Cause::Made),
            ("commit (amend): Fix", Cause::Made),
            ("pull -q: Merge made by the 'ort' strategy.", Cause::Made),
            ("rebase (fixup): Fix", Cause::Made),
            ("export from another tool", Cause::Made),
            ("pull --rebase https://example.com/r main (pick): Fix", Cause::Copied),
            ("rebase (start): checkout main", Cause::Moved),
            ("pull: Fast-forward", Cause::Moved),
            ("reset: moving to HEAD~", Cause::Moved),
            ("checkout: moving from main to fix", Cause::Switched),
        ] {
            assert_eq!(cause(why), expected, "{why}");
        }
    }
}
