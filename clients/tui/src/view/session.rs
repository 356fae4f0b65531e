//! Everything about one session.

use driga_connect::{session_words, words};
use driga_proto::v1::{Session, SessionView, State};

use super::doc::Doc;
use super::text::*;
use super::{approval, chart, markdown};
use crate::link::Watch;
use crate::state::App;

const METER_COLUMNS: usize = 20;

/// Gives its title. The last reply is left out below a completion, which shows its own.
pub fn describe(app: &App, doc: &mut Doc, id: &str, with_reply: bool) -> String {
    let failure = app.known.failures.get(&Watch::Session(id.into()));
    let Some(session) = app.session(id) else {
        doc.text(DIM, failure.map_or("Reading…", String::as_str));
        return id.into();
    };
    let view = app.known.session.as_ref().filter(|view| view.session.as_ref().is_some_and(|it| it.id == id));
    standing(app, doc, session);
    failure.iter().for_each(|why| doc.text(CAUTION, why));
    let has_prompt = approval::of_session(app, doc, id);
    if let Some(view) = view {
        activity(app, doc, session, view, has_prompt, with_reply);
        details(app, doc, session, view);
    }
    session.display_name.clone()
}

fn standing(app: &App, doc: &mut Doc, session: &Session) {
    let age = session.state_since.map(|_| app.clock.age(session.state_since)).unwrap_or_default();
    let state = span(tone(session.state()), session_words::state(session));
    doc.spans(phrases([state, span(PLAIN, session_words::detail(session)), span(DIM, age)]));
    if session.remote {
        doc.spans(phrases([
            span(FOCUS, format!("on {}", session.machine)),
            span(CAUTION, app.clock.stale(session.stale_since)),
        ]));
    }
    let tokens = session.tokens.map(|tokens| format!("{} tokens", words::amount(tokens.total())));
    let cost = session.cost_usd.map(|cost| words::dollars(Some(cost)));
    let facts = [Some(session.agent.clone()), session.model.clone(), tokens, cost];
    doc.spans(phrases(facts.into_iter().flatten().map(|fact| span(PLAIN, fact))));
    if let Some(share) = words::context_share(session) {
        let meter = chart::meter(share, METER_COLUMNS, FOCUS);
        doc.line([meter, cell(DIM, format!(" {} of context", words::context(session)))].concat());
    }
}

fn activity(app: &App, doc: &mut Doc, session: &Session, view: &SessionView, has_prompt: bool, with_reply: bool) {
    let pending = if has_prompt { &[][..] } else { &view.pending_calls };
    for (title, calls) in [(&*view.display_pending, pending), ("In the background", &session.background[..])] {
        if !calls.is_empty() {
            doc.heading(title);
            for call in calls {
                match &call.subject {
                    _ if session.state() == State::Waiting => approval::call(app, doc, call),
                    Some(subject) => doc.line([cell(DIM, format!("{} ", call.tool)), cell(PLAIN, subject)].concat()),
                    None => doc.line(phrases([span(PLAIN, &call.tool), span(DIM, app.clock.age(call.at))])),
                }
            }
        }
    }
    if let Some(error) = &view.error {
        doc.heading("Error");
        error.trim().lines().for_each(|line| doc.text(CAUTION, line));
    }
    if let Some(reply) = view.last_reply.as_ref().filter(|_| with_reply) {
        doc.heading("Last reply");
        doc.add(markdown::reply(&app.memo, reply, doc.width));
        if view.last_reply_cut {
            doc.text(CAUTION, "The reply is too large to show whole.");
        }
    }
    if view.live_text_withheld {
        doc.gap();
        doc.text(DIM, "Replies and tool input are shown to the user only, not to an agent.");
    }
}

fn details(app: &App, doc: &mut Doc, session: &Session, view: &SessionView) {
    if !view.files_changed.is_empty() {
        doc.heading("Files changed");
        let width = doc.width;
        doc.add(app.memo.lines((&view.files_changed, &session.cwd, width), || {
            let files = view
                .files_changed
                .iter()
                .map(|path| span(PLAIN, session_words::file(session.cwd.as_deref(), path, &app.paths)));
            files.flat_map(|file| super::doc::hang(Vec::new(), &[file], width)).collect()
        }));
        if view.files_changed_cut {
            doc.text(CAUTION, "More files were changed than Driga can list.");
        }
    }
    doc.heading("Why it is in this state");
    for evidence in &session.evidence {
        let age = evidence.at.map(|at| format!(" ({} ago)", app.clock.age(Some(at))));
        doc.field(&evidence.source, PLAIN, &format!("{}{}", evidence.detail, age.unwrap_or_default()));
    }
    let loads = app.known.processes.iter().flat_map(|view| &view.machines).flat_map(|machine| &machine.sessions);
    let loads = loads.filter(|load| load.session.as_ref().is_some_and(|it| it.id == session.id));
    for tree in loads.filter_map(|load| load.tree.as_ref()) {
        doc.heading("Processes");
        approval::processes(app, doc, &tree.processes);
    }
    doc.heading("Session");
    app.clock.age(session.started_at);
    session_words::facts(session, &app.paths, app.clock.now)
        .iter()
        .for_each(|(name, value)| doc.field(name, PLAIN, value));
    doc.field("resume", PLAIN, view.resume_command());
}
