use anyhow::Result;
use driga_connect::{session_words, words};
use driga_proto::text::count;
use driga_proto::time::{self, Millis};
use driga_proto::v1::{Call, GetSessionRequest, Session, SessionQuery, SessionView, State, Telemetry, Timing};

use crate::ask::ask;
use crate::ui::{ACCENT, BOLD, CAUTION, DIM, PLAIN, Ui, span};
use crate::{session_table, table};

pub async fn run(id: String, ui: &mut Ui) -> Result<()> {
    let request = GetSessionRequest { query: Some(SessionQuery { id }) };
    let response = ask(ui, async |connection| connection.views().get_session(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        let (session, now) = (view.session.clone().unwrap_or_default(), time::now());
        ui.hanging(&[], BOLD, &session.display_name);
        let reason = session_words::reason(&session).map(|reason| span(PLAIN, reason));
        let age = session.state_since.map(|_| span(PLAIN, words::age(session.state_since, now)));
        ui.phrases([Some(session_table::state(&session)), reason, age].into_iter().flatten());
        print_activity(ui, view, &session);
        if !view.files_changed.is_empty() {
            heading(ui, "Files changed");
            for path in &view.files_changed {
                ui.hanging(&[span(PLAIN, "  ")], PLAIN, &session_words::file(session.cwd.as_deref(), path, &ui.paths));
            }
            note_if(ui, view.files_changed_cut, "More files were changed than Driga can list.");
        }
        if !view.workers.is_empty() {
            heading(ui, "Workers");
            table::print(ui, session_table::COLUMNS, true, session_table::unfolded_rows(&view.workers, now));
        }
        print_evidence(ui, &session, now);
        print_facts(ui, view, &session, now);
        view.telemetry.iter().for_each(|telemetry| print_telemetry(ui, telemetry));
        if let Some(command) = &view.resume_command {
            heading(ui, "Resume");
            // Left for the terminal to wrap, so that it can be copied whole.
            ui.line(&[span(PLAIN, format!("  {command}"))]);
        }
        ui.footer(envelope, session_table::legend([&session].into_iter().chain(&view.workers)));
    })
}

fn heading(ui: &mut Ui, text: &str) {
    ui.line(&[]);
    ui.line(&[span(BOLD, text)]);
}

fn note_if(ui: &mut Ui, applies: bool, note: &str) {
    if applies {
        ui.hanging(&[span(PLAIN, "  ")], CAUTION, note);
    }
}

fn print_activity(ui: &mut Ui, view: &SessionView, session: &Session) {
    let is_waiting = session.state() == State::Waiting;
    for (title, calls) in [(&*view.display_pending, &view.pending_calls), ("In the background", &session.background)] {
        if !calls.is_empty() {
            heading(ui, title);
            calls.iter().for_each(|call| print_call(ui, call, is_waiting));
        }
    }
    if let Some(error) = &view.error {
        heading(ui, "Error");
        ui.block(&[span(DIM, "  │ ")], PLAIN, error.trim());
    }
    if let Some(reply) = &view.last_reply {
        heading(ui, "Last reply");
        ui.block(&[span(DIM, "  │ ")], PLAIN, &reply.trim().replace('\t', "    "));
        note_if(ui, view.last_reply_cut, "The reply is too large to show whole.");
    }
    if session.remote {
        ui.line(&[]);
        let lead = if is_waiting { "Answer on" } else { "Replies and tool input are shown only on" };
        ui.hanging(&[], if is_waiting { ACCENT } else { DIM }, &format!("{lead} {}.", session.machine));
    } else if view.live_text_withheld {
        ui.line(&[]);
        ui.hanging(&[], DIM, "Replies and tool input are shown to the user only, not to an agent.");
    }
}

fn print_call(ui: &mut Ui, call: &Call, is_waiting: bool) {
    let tool = span(if is_waiting { ACCENT } else { PLAIN }, format!("  {} ", call.tool));
    ui.block(&[tool, span(DIM, "│ ")], PLAIN, call.command.as_deref().or(call.input.as_deref()).unwrap_or_default());
    note_if(ui, call.cut, "The input is too large to show whole. Read it in the agent's terminal.");
}

fn print_evidence(ui: &mut Ui, session: &Session, now: Millis) {
    heading(ui, "Why it is in this state");
    for evidence in &session.evidence {
        let age = evidence.at.map(|_| format!(" ({} ago)", words::age(evidence.at, now))).unwrap_or_default();
        field(ui, &evidence.source, Some(format!("{}{age}", evidence.detail)));
    }
}

fn print_facts(ui: &mut Ui, view: &SessionView, session: &Session, now: Millis) {
    heading(ui, "Session");
    for (name, value) in session_words::facts(session, &ui.paths, now) {
        field(ui, name, Some(value));
    }
    field(ui, "transcript", view.transcripts.first().map(|path| ui.paths.abbreviate(path)));
}

fn print_telemetry(ui: &mut Ui, telemetry: &Telemetry) {
    let length = |millis: u64| match millis {
        ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", millis as f64 / 1000.0),
    };
    let timing = |timing: Option<Timing>| {
        timing.map(|timing| format!("mean {}, longest {}", length(timing.mean_ms), length(timing.longest_ms)))
    };
    let errors: Vec<_> = telemetry.errors.iter().map(|error| format!("{} ({})", error.kind, error.count)).collect();
    let cost = telemetry.cost_usd.map(|_| words::dollars(telemetry.cost_usd));

    heading(ui, "Reported by Claude");
    field(ui, "cost", cost.map(|cost| format!("{cost} for {}", count(telemetry.requests, "request"))));
    field(ui, "latency", timing(telemetry.latency));
    field(ui, "first token", timing(telemetry.first_token));
    field(ui, "turns", timing(telemetry.turns));
    field(ui, "tool checks", timing(telemetry.permission_waits));
    field(ui, "API errors", Some(errors.join(" · ")));
    for (index, tool) in telemetry.tools.iter().enumerate() {
        let outcomes = [(tool.succeeded, "succeeded"), (tool.failed, "failed"), (tool.rejected, "rejected")];
        let outcomes = outcomes.iter().filter(|(times, _)| *times > 0).map(|(times, word)| format!("{times} {word}"));
        let parts: Vec<_> = outcomes.chain(timing(tool.duration)).collect();
        field(ui, if index == 0 { "tools" } else { "" }, Some(format!("{}: {}", tool.name, parts.join(" · "))));
    }
}

fn field(ui: &mut Ui, name: &str, value: Option<String>) {
    if let Some(value) = value.filter(|value| !value.is_empty()) {
        ui.hanging(&[span(DIM, format!("  {name:<13}"))], PLAIN, &value);
    }
}
