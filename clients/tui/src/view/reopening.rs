//! The sessions that are about to be reopened.

use driga_proto::text::count;
use driga_proto::v1::Reopening;

use super::doc::Doc;
use super::text::*;
use crate::state::{App, ReopenOffer};

/// Returns the dialog's title.
pub fn describe(app: &App, doc: &mut Doc, ReopenOffer { plan, is_restore }: &ReopenOffer) -> &'static str {
    let possible = plan.sessions.iter().filter(|it| it.problem.is_none()).count();
    let lead = match (plan.has_tmux, is_restore) {
        (false, false) => "tmux is not installed. Run this command in another terminal.".into(),
        (false, true) => "tmux is not installed. Run each command in a terminal of its own.".into(),
        (true, true) if plan.sessions.is_empty() => "No session is known to be cut off.".into(),
        (true, true) => format!("{} to reopen in tmux. No prompt is sent.", count(possible, "session")),
        (true, false) => "It opens in a new tmux window. No prompt is sent.".into(),
    };
    doc.text(PLAIN, &lead);
    let shows_commands = !plan.has_tmux || !is_restore;
    plan.sessions.iter().for_each(|it| session(app, doc, it, shows_commands, plan.has_tmux));
    if !plan.uncertain.is_empty() {
        doc.gap();
        doc.text(CAUTION, "Driga cannot tell whether you quit these sessions. \"Reopen all\" includes them.");
        plan.uncertain.iter().for_each(|it| session(app, doc, it, shows_commands, plan.has_tmux));
    }
    if *is_restore {
        doc.gap();
        doc.text(DIM, "\"Cancel\" keeps this offer for later. \"Dismiss\" drops it.");
    }
    match (plan.has_tmux, is_restore) {
        (true, true) => "Restore these sessions?",
        (true, false) => "Resume this session?",
        (false, true) => "How to restore these sessions",
        (false, false) => "How to resume this session",
    }
}

fn session(app: &App, doc: &mut Doc, session: &Reopening, shows_command: bool, has_tmux: bool) {
    let brief = session.session.clone().unwrap_or_default();
    doc.gap();
    doc.text(BOLD, &brief.display_name);
    let window = has_tmux.then(|| format!("tmux {}:{}", session.tmux_session, session.tmux_window));
    let facts = [brief.agent, app.paths.abbreviate(session.cwd())].into_iter().chain(window);
    doc.spans(phrases(facts.map(|fact| span(DIM, fact))));
    let (label, what_runs) = if shows_command { ("", session.command()) } else { ("with ", &*session.options) };
    if !what_runs.is_empty() {
        doc.hanging(cell(DIM, label), vec![span(PLAIN, what_runs)]);
    }
    session.problem.iter().for_each(|problem| doc.text(CAUTION, &format!("Cannot be reopened: {problem}.")));
    if let Some(options) = &session.skipping_options {
        doc.text(DANGER, &format!("It ran with {options}. \"Reopen\" leaves that option out."));
    }
}
