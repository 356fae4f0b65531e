//! Reads a session's diff, and says whose each change is known to be.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use driga_host::git::describe;
use driga_host::git::diff::{Comparison, Subject};
use driga_host::git::layout::{checkout_of, leads_to_git_dir, stays_within};
use driga_host::location::Location;
use driga_host::places::Places;
use driga_model::evidence::Placement;
use driga_model::evidence::SessionKey;
use driga_model::state::{Session, Sessions, ancestors, lead_of};
use driga_proto::text::count;
use driga_proto::v1::{DiffQuery, DiffScope, DiffView};
use tonic::Status;

use super::Found;
use crate::context::Context;
use crate::views::excerpts::Namer;

const PATIENCE: Duration = Duration::from_secs(20);
const NAMED_IN_A_NOTE: usize = 3;

/// Runs `work` on the session's checkout, on another thread and with a deadline.
pub fn in_checkout<T: Send + 'static>(
    context: &Context,
    places: &Places,
    (session, found): (&Session, Found),
    scope: DiffScope,
    work: impl FnOnce(Comparison, Instant) -> Result<T> + Send + 'static,
) -> Result<T> {
    let directory = session.cwd().ok_or_else(|| Status::failed_precondition("that session has no known directory"))?;
    let refuse = |why: &str| {
        let place = context.paths().abbreviate(Path::new(directory));
        Status::failed_precondition(format!("no diff for {place}: {why}")).into()
    };
    let mount = match session.placement() {
        Some(Placement { container, mount: None, .. }) => {
            let why = format!("no diff: its checkout is not one that is mounted into the container {container}");
            return Err(Status::failed_precondition(why).into());
        }
        placement => placement.and_then(|it| it.mount.clone()),
    };
    if !context.directories.answers(directory) {
        return Err(refuse("the directory does not answer"));
    }
    let subject = Subject {
        directory: directory.into(),
        branch: session.transcript().and_then(|transcript| transcript.branch.clone()),
        began_at: found.began_at,
        ended_at: session.active_at().filter(|_| !session.is_live()),
    };
    let scope = if scope == DiffScope::Unspecified { DiffScope::Session } else { scope };
    let deadline = Instant::now() + PATIENCE;
    let compare = move |directory: &Path| {
        // The container may have put a link in the directory's place since it was last looked at.
        let outside = "its checkout reaches beyond what is mounted into its container";
        ensure!(mount.as_ref().is_none_or(|mount| stays_within(directory, mount.as_ref())), outside);
        let is_linked_inside =
            |checkout: &Path| checkout.join(".git").is_file() && !leads_to_git_dir(&checkout.join(".git"));
        let unlinked =
            "this worktree names its repository by a path that only the container has; run `git diff` in there";
        ensure!(mount.is_none() || !checkout_of(directory).is_some_and(is_linked_inside), unlinked);
        let comparison = Comparison::open(subject, scope)?;
        ensure!(mount.is_none_or(|mount| comparison.root.starts_with(mount)), outside);
        work(comparison, deadline)
    };
    match places.look(directory.as_ref(), PATIENCE, compare) {
        Ok(outcome) => outcome.map_err(|error| refuse(&describe(&error))),
        Err(_) => Err(refuse(&format!("reading it takes more than {} seconds", PATIENCE.as_secs()))),
    }
}

pub fn session_of(context: &Context, found: Found) -> Result<Session> {
    Ok(context.recall(found.key)?.ok_or_else(|| Status::not_found("that session is no longer known"))?)
}

pub fn read(context: &Context, places: &Places, found: Found, mut query: DiffQuery) -> Result<DiffView> {
    let (session, sessions) = (session_of(context, found)?, context.sessions_since(found.began_at)?);
    let mut edits = edits_by_author(context, &sessions, &session, found);
    let neighbours: Vec<_> = edits.keys().copied().filter(|&key| key != found.key).collect();
    let (scope, own) = (query.scope(), edits.remove(&found.key).unwrap_or_default());

    let mut view = in_checkout(context, places, (&session, found), scope, move |comparison, deadline| {
        let root = comparison.root.clone();
        let inside = |paths: &BTreeSet<String>| BTreeSet::from_iter(paths.iter().filter_map(|it| relative(&root, it)));
        let (edited, others) = (inside(&own), Vec::from_iter(edits.iter().map(|(key, paths)| (key, inside(paths)))));
        query.paths = query.paths.iter().map(|path| from_root(&root, path)).collect::<Result<_>>()?;
        let mut view = comparison.read(&query, |path| edited.contains(path), deadline)?;
        let changed = || view.files.iter().flat_map(|file| [&file.path].into_iter().chain(&file.old_path));
        let unmatched = query.paths.iter().filter(|path| !changed().any(|it| Path::new(it).starts_with(path)));
        let notes: Vec<_> = unmatched.map(|path| format!("No changed file matches {:?}.", root.join(path))).collect();
        view.notes.extend(notes);
        for file in &mut view.files {
            let is_among =
                |paths: &BTreeSet<_>| [&file.path].into_iter().chain(&file.old_path).any(|it| paths.contains(it));
            let editors = others.iter().filter(|(_, paths)| is_among(paths)).map(|(key, _)| key.to_string());
            (file.edited, file.edited_by_others) = (is_among(&edited), editors.collect());
        }
        let outside: Vec<_> = own.into_iter().filter(|path| relative(&root, path).is_none()).collect();
        view.notes.extend(list("The session also edited", &outside, "outside this checkout"));
        Ok(view)
    })?;

    let namer = Namer::new(context, found.caller);
    view.session = Some(namer.brief(found.key, session.agent())?);
    view.shared_with = neighbours.iter().map(|key| namer.brief(*key, sessions[key].agent())).collect::<Result<_>>()?;
    view.notes.extend(list("Left out:", &view.earlier_paths, "changed only before the session began"));
    if view.unlisted_files > 0 {
        let unlisted = count(view.unlisted_files, "more changed file");
        view.notes.push(format!("Left out of the list and of the line counts: {unlisted}."));
    }
    if !neighbours.is_empty() && !view.files.is_empty() {
        let whose = match view.files.iter().any(|file| file.edited) {
            true => "This session is known to have edited the files marked ●; the rest may be someone else's.",
            false => "This session is not known to have edited any of these files, so they may be someone else's.",
        };
        let note = format!("This checkout is shared with {}. {whose}", count(neighbours.len(), "other session"));
        view.notes.insert(0, note);
        view.files.sort_by_key(|file| !file.edited);
    }
    Ok(view)
}

/// The recorded edits of the session and of each other that has worked in its checkout. A worker's count as its lead's.
fn edits_by_author(
    context: &Context,
    sessions: &Sessions,
    session: &Session,
    found: Found,
) -> BTreeMap<SessionKey, BTreeSet<String>> {
    let checkout = |it: &Session| it.cwd().map(|cwd| context.project_of(cwd));
    let (here, mut edits) = (checkout(session), BTreeMap::<_, BTreeSet<_>>::new());
    for other in sessions.values().filter(|it| it.key != found.key).chain([session]) {
        let is_own = other.key == found.key || ancestors(sessions, other).any(|lead| lead.key == found.key);
        // An agent that leaves no record may be at work for as long as it runs.
        let has_worked =
            other.active_at().map_or(other.is_live() && other.native_id().is_none(), |at| at >= found.began_at);
        if is_own || (has_worked && checkout(other) == here) {
            let all = other.transcripts.iter().flat_map(|transcript| &transcript.files_changed);
            let paths = all.filter(|(_, at)| is_own || **at >= found.began_at).map(|(path, _)| path.clone());
            edits.entry(if is_own { found.key } else { lead_of(sessions, other).key }).or_default().extend(paths);
        }
    }
    edits
}

/// A path that the caller gave: absolute, or from the checkout's root already.
fn from_root(root: &Path, path: &str) -> Result<String> {
    if Path::new(path).is_relative() {
        return Ok(path.into());
    }
    relative(root, path).with_context(|| format!("{path} is outside the checkout"))
}

/// None for a path outside the checkout. The disk is asked only about a path that may lead there through a link.
fn relative(root: &Path, path: &str) -> Option<String> {
    match Path::new(path).strip_prefix(root) {
        Ok(rest) if !path.contains("/.") => Some(rest.to_string_lossy().into()),
        _ => Some(Location::of(path.as_ref())).filter(|it| it.checkout == root).map(|it| it.path),
    }
}

/// Such as "Left out: 5 files changed earlier (a, b, c, …)."
fn list(lead: &str, paths: &[String], what: &str) -> Option<String> {
    let named = paths[..paths.len().min(NAMED_IN_A_NOTE)].join(", ");
    let more = if paths.len() > NAMED_IN_A_NOTE { ", …" } else { "" };
    (!paths.is_empty()).then(|| format!("{lead} {} {what} ({named}{more}).", count(paths.len(), "file")))
}
