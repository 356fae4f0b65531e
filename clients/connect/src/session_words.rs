//! Words for one session, and the lines that join a family.

use driga_proto::paths::Paths;
use driga_proto::time::{Millis, with_local_times};
use driga_proto::v1::{Reason, Session, SessionBrief, State};

use crate::width::width;
use crate::words;

/// Deeper workers are drawn at this depth.
const DEEPEST: u32 = 12;

/// The shape and the word, with `~` after a state that is inferred.
pub fn state(session: &Session) -> String {
    let mark = if is_marked(session) { "~" } else { "" };
    format!("{} {}{mark}", words::shape(session), session.display_state)
}

/// `stalled?` and `unknown` already say that they are unsure.
pub fn is_marked(session: &Session) -> bool {
    session.inferred && !matches!(session.state(), State::Stalled | State::Unknown)
}

pub fn reason(session: &Session) -> Option<String> {
    Some(with_local_times(&session.display_reason)).filter(|reason| !reason.is_empty())
}

/// Only for a lead, whose workers are where it is.
pub fn container(session: &Session) -> Option<String> {
    session.container.as_ref().filter(|_| session.depth == 0).map(|name| format!("in {name}"))
}

/// The reason for the state, or what is running, after a lead's container and its mark if it is muted.
pub fn detail(session: &Session) -> String {
    let marks = [container(session), session.muted.then(|| "muted".into())];
    let marks = marks.into_iter().flatten().filter(|_| session.depth == 0);
    marks.chain([activity(session)]).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

fn activity(session: &Session) -> String {
    let reason = reason(session);
    if session.remote && session.state() == State::Waiting {
        return format!("answer on {}: {}", session.machine, reason.as_deref().unwrap_or("waiting"));
    }
    match (session.background.first(), reason, &session.tool) {
        (Some(call), ..) => format!("& {}", call.command.as_ref().unwrap_or(&call.tool)),
        (None, Some(reason), Some(tool)) if session.reason() == Reason::Permission => format!("{reason}: {tool}"),
        (None, Some(reason), _) => reason,
        (None, None, Some(tool)) if !session.display_activity.is_empty() => {
            format!("{tool}: {}", session.display_activity)
        }
        (None, None, tool) => tool.clone().unwrap_or_default(),
    }
}

/// The project, and the container if there is one.
pub fn place(session: &SessionBrief) -> String {
    let project = words::project(session.project.as_ref());
    session.container.as_ref().map_or_else(|| project.clone(), |container| format!("{project} in {container}"))
}

/// As `place`, with the container left out and then the project shortened until it fits.
pub fn place_within(session: &SessionBrief, room: usize) -> String {
    let whole = place(session);
    if width(&whole) <= room { whole } else { words::project_within(session.project.as_ref(), room) }
}

/// A path, relative to the session's directory if it is inside it.
pub fn file(cwd: Option<&str>, path: &str, paths: &Paths) -> String {
    let below = cwd.and_then(|cwd| path.strip_prefix(cwd)?.strip_prefix('/'));
    below.map_or_else(|| paths.abbreviate(path), Into::into)
}

/// The session's known facts, each with a label.
pub fn facts(session: &Session, paths: &Paths, now: Millis) -> Vec<(&'static str, String)> {
    let join = |parts: Vec<Option<String>>| Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    let labelled = |label: &str, value: Option<String>| value.map(|value| format!("{label} {value}"));
    let context = session.context_tokens.map(|used| match session.context_window {
        Some(window) => format!("{}, {} of {}", words::context(session), words::amount(used), words::amount(window)),
        None => format!("{} tokens", words::amount(used)),
    });
    let tokens = session.tokens.map(|tokens| {
        let [input, output, read, written] =
            [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(words::exact);
        format!("{input} in · {output} out · {read} cache read · {written} cache write")
    });
    let (pid, host) = (session.pid.map(|pid| pid.to_string()), session.host_pid.map(|pid| pid.to_string()));
    let directory = session.cwd.as_ref().map(|cwd| paths.abbreviate(cwd));
    let project = session.project.as_ref().map(|project| words::project(Some(project)));
    let facts = [
        ("id", join(vec![Some(session.id.clone()), session.native_id.clone()])),
        ("agent", join(vec![Some(session.agent.clone()), session.agent_version.clone(), session.role.clone()])),
        ("lead", session.parent_id.clone()),
        ("forked from", session.forked_from_id.clone()),
        ("container", session.container.clone()),
        ("model", session.model.clone()),
        ("project", join(vec![project, session.branch.clone(), directory])),
        (
            "process",
            join(vec![pid, labelled("runs in", host), session.tty.clone(), labelled("tmux", session.pane.clone())]),
        ),
        ("started", session.started_at.map(|_| format!("{} ago", words::age(session.started_at, now)))),
        ("context", context),
        ("tokens", tokens),
        ("cost", session.cost_usd.map(|_| format!("{}, estimated", words::dollars(session.cost_usd)))),
        ("last prompt", session.snippets.as_ref().and_then(|snippets| snippets.last_prompt.clone())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?))).collect()
}

/// What is drawn before each name of a family, given the depth of each row.
pub fn twigs(depths: &[u32]) -> Vec<String> {
    let before = |(index, &depth): (usize, &u32)| {
        // A level goes on if a later row is at it before any is above it.
        let goes_on = |level: u32| depths[index + 1..].iter().find(|&&later| later <= level) == Some(&level);
        let twig = |level| match (level == depth.min(DEEPEST), goes_on(level)) {
            (true, true) => "├ ",
            (true, false) => "└ ",
            (false, true) => "│ ",
            (false, false) => "  ",
        };
        (1..=depth.min(DEEPEST)).map(twig).collect()
    };
    depths.iter().enumerate().map(before).collect()
}
