//! Finds live Copilot sessions, and says as much of their state as hooks can.

use std::path::Path;
use std::sync::Arc;

use driga_host::files::Stamp;
use driga_host::processes::system;
use driga_model::evidence::{Gate, HOOK, Presence, ProcessId, Reason, Report, SessionKey, Status, Transcript, Turn};
use driga_proto::time::SECOND;

use super::{AGENT, origin};
use crate::hints::AFTER_HOOK;
use crate::pairing::HOOKED;
use crate::processes::AgentProcess;
use crate::{Monitor, Scan};

pub struct CopilotMonitor;

impl Monitor for CopilotMonitor {
    fn observe(&mut self, scan: &mut Scan) {
        let mut files = scan.list(&scan.roots[0].join(AGENT));
        files.retain(|path| writer(scan, path).is_some());
        let mut transcripts = (scan.load)(files);
        transcripts.sort_by_key(|transcript| transcript.active_at);
        scan.found.follows_transcripts = true;

        let mut writers: Vec<_> = transcripts.iter().filter_map(|transcript| writer(scan, &transcript.path)).collect();
        writers.sort();
        writers.dedup();
        for process in scan.candidates() {
            let held = system::open_files(process.id.pid).iter().find_map(|path| held_session(path));
            writers.retain(|writer| *writer != process.id);
            let presence = match current(&transcripts, process.id, held.as_deref()) {
                Some(lead) => hooked(scan, process.presence(scan.policy), process.id, lead, &transcripts),
                None => unheard(scan, &process, held),
            };
            scan.found.presences.push(presence);
        }
        // Hooks may come from a program that no signature matches.
        for writer in writers {
            if let Some(lead) = current(&transcripts, writer, None) {
                let presence = Presence { agent: AGENT.into(), ..Presence::default() };
                let presence = hooked(scan, presence, writer, lead, &transcripts);
                scan.found.presences.push(presence);
            }
        }
    }
}

/// The process whose hooks wrote a file, if it still runs.
fn writer(scan: &Scan, path: &Path) -> Option<ProcessId> {
    let entry = scan.processes.get(origin(path)?.0)?;
    (entry.started_at <= Stamp::at(path)?.modified_at() + SECOND).then_some(entry.id)
}

/// Copilot holds `session-state/<id>/inuse.<pid>.hold` open, so the name gives the id and no file is read.
fn held_session(path: &Path) -> Option<String> {
    let directory = path.parent()?;
    let is_hold = path.extension()? == "hold" && directory.parent()?.ends_with("session-state");
    is_hold.then(|| directory.file_name()?.to_str().map(Into::into))?
}

fn is_from(transcript: &Transcript, process: ProcessId) -> bool {
    origin(&transcript.path).is_some_and(|(pid, _)| pid == process.pid)
}

/// One process has one current session. `transcripts` are oldest first.
fn current<'a>(transcripts: &'a [Arc<Transcript>], process: ProcessId, held: Option<&str>) -> Option<&'a Transcript> {
    let leads = transcripts.iter().filter(|it| is_from(it, process) && !it.hosted);
    let newest = leads.rev().find(|lead| held.is_none_or(|id| lead.native_id == id));
    newest.filter(|lead| !lead.closed || held.is_some()).map(AsRef::as_ref)
}

fn hooked(
    scan: &mut Scan,
    presence: Presence,
    process: ProcessId,
    lead: &Transcript,
    all: &[Arc<Transcript>],
) -> Presence {
    let workers =
        all.iter().map(AsRef::as_ref).filter(|it| it.hosted && is_from(it, process) && it.active_at >= lead.turn_at);
    let family: Vec<_> = workers.chain([lead]).collect();
    let report = (lead.turn == Turn::Open).then(|| report(scan, process, lead, &family)).flatten();
    Presence { session: lead.session.unwrap_or_default(), tie: HOOKED, report, ..presence }
}

/// Neither an answer nor Esc fires a hook, so a dialog is believed only until `stalled_after`.
fn report(scan: &mut Scan, process: ProcessId, lead: &Transcript, family: &[&Transcript]) -> Option<Report> {
    let heard_at = family.iter().filter_map(|it| it.active_at).max()?;
    let calls: Vec<_> = family.iter().flat_map(|it| &it.pending).filter(|call| call.gate != Gate::Never).collect();
    let is_open = |at| at == heard_at || calls.iter().any(|call| call.at <= Some(at));
    let asked = lead.asked.filter(|asked| is_open(asked.at) && lead.turn_at <= Some(asked.at));
    scan.note_uncertain(heard_at);

    let runs_since = asked.map(|asked| asked.at + AFTER_HOOK).or(calls.iter().filter_map(|call| call.at).min());
    let (status, at, source, detail) = match asked {
        _ if runs_since.is_some_and(|since| scan.processes.has_child_since(process, since)) => {
            (Status::Busy, None, "processes", "a command started after the call")
        }
        _ if scan.now - heard_at >= scan.stalled_after => {
            (Status::Undecided, Some(heard_at), HOOK, "no hook has fired since, but pressing Esc fires none")
        }
        Some(asked) if asked.is_question => {
            (Status::Waiting(Reason::Question), Some(asked.at), HOOK, "it put a question")
        }
        Some(asked) => (Status::Waiting(Reason::Permission), Some(asked.at), HOOK, "it asked for permission"),
        None => (Status::Busy, None, HOOK, "no dialog has opened"),
    };
    Some(Report { status, at, source, detail: detail.into(), inferred: source != HOOK, covers_workers: true })
}

/// No hook fires before the first prompt.
fn unheard(scan: &mut Scan, process: &AgentProcess, held: Option<String>) -> Presence {
    let hooks = scan.root_of(process).join("hooks/driga.json");
    let mut presence = process.presence(scan.policy);
    match Stamp::at(&hooks).map(|stamp| stamp.modified_at() <= process.started_at) {
        Some(true) => presence.guessed = true,
        installed => {
            let (message, fix) = match installed {
                None => ("no hooks installed, so its state is unknown", "Run `driga setup`, then restart it"),
                Some(_) => ("a session is older than the hooks, so its state is unknown", "Restart it"),
            };
            scan.gap(message.into(), fix);
            presence.report = Some(Report::undecided("no hook has reported"));
        }
    }
    match held {
        Some(id) => Presence { session: SessionKey::of(AGENT, &id), native_id: Some(id), ..presence },
        None => presence,
    }
}
