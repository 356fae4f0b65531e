//! Finds the live sessions, and what they wait for: from Driga's plugin if it runs, and otherwise from the agent's log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use driga_model::evidence::{Call, Gate, Presence, ProcessId, Reason, Report, Status, Transcript, Turn};
use driga_proto::spool::{Event, Kind};
use driga_proto::time::{Millis, SECOND};
use rustc_hash::FxHashMap;

use super::connections::read;
use super::databases_in;
use super::history::{path_of, paths_of};
use super::log::{Log, Run};
use super::records::{EDITS, SHELL};
use super::reopening::{AUTO, OpenCodeReopening};
use super::settings::Settings;
use super::ties::{self, CLOCK_SLACK, Claim, Claims};
use crate::hints::Probe;
use crate::pairing::{HOOKED, pair};
use crate::processes::AgentProcess;
use crate::reopening::Reopening;
use crate::{Monitor, Scan};

/// The subcommands that run sessions for an editor, a browser or another terminal.
const SERVERS: [&str; 3] = ["acp", "serve", "web"];
/// Within this time, a request for permission that the agent answers by itself is over.
const GRACE: Millis = 300;
/// A prompt's first request is recorded well within this time, unless the agent has given up.
const FIRST_REQUEST: Millis = 20 * SECOND;
/// A request for permission may be logged just before its call is recorded.
const ASK_SLACK: Millis = 100;
/// A request that comes before a tool's own work follows the start of its call within this time.
const ASKS_AT_ONCE: Millis = 2 * SECOND;
/// The tools that take a path, besides the edits and the shell.
const READERS: [&str; 5] = ["glob", "grep", "list", "lsp", "read"];
const MOST_CANDIDATES: u32 = 16;

#[derive(Default)]
pub struct OpenCodeMonitor {
    /// By root, while a process uses that root.
    logs: FxHashMap<PathBuf, Log>,
    settings: FxHashMap<ProcessId, Settings>,
}

/// What is known of one process.
struct Evidence<'a> {
    process: &'a AgentProcess,
    databases: &'a [PathBuf],
    /// What its plugin has reported of each session, newest first.
    reported: Vec<(String, Vec<Event>)>,
    run: Option<&'a Run>,
    tie: &'static str,
    guessed: bool,
}

impl Monitor for OpenCodeMonitor {
    fn observe(&mut self, scan: &mut Scan) {
        let mut processes = scan.covered(scan.candidates());
        let is_server = |it: &&Arc<AgentProcess>| it.subcommand().is_some_and(|name| SERVERS.contains(&name));
        processes.extend(
            scan.processes.of(scan.source.name()).filter(is_server).filter(|it| !is_launcher(it, scan)).cloned(),
        );
        self.settings.retain(|id, _| processes.iter().any(|process| process.id == *id));
        for process in &processes {
            self.settings.entry(process.id).or_insert_with(|| Settings::of(process, scan));
        }
        let mut logs = std::mem::take(&mut self.logs);
        for root in scan.roots {
            let here: Vec<_> = processes.iter().filter(|process| scan.root_of(process) == *root).cloned().collect();
            let Some(earliest) = here.iter().map(|process| process.started_at).min() else { continue };
            let mut log = logs.remove(root).unwrap_or_default();
            log.follow(root, earliest - CLOCK_SLACK);
            ties::forget_others(&mut log, &here, scan.now);
            observe_root(scan, root, &here, &self.settings, &mut log);
            self.logs.insert(root.clone(), log);
        }
    }
}

fn is_launcher(process: &AgentProcess, scan: &Scan) -> bool {
    let parent_of = |it: &AgentProcess| scan.processes.get(it.id.pid).map(|entry| entry.parent);
    scan.processes
        .of(&process.agent)
        .any(|it| it.arguments == process.arguments && parent_of(it) == Some(process.id.pid))
}

fn observe_root(
    scan: &mut Scan,
    root: &Path,
    processes: &[Arc<AgentProcess>],
    settings: &FxHashMap<ProcessId, Settings>,
    log: &mut Log,
) {
    scan.found.follows_transcripts = true;
    let in_root: Vec<_> = databases_in(root).collect();
    let mut untied = BTreeMap::<_, Vec<_>>::new();
    for (process, run) in processes.iter().zip(ties::runs_of(processes, log, |it| settings[&it.id].is_logged)) {
        let (settings, run) = (&settings[&process.id], run.map(|(run, guessed)| (&log.runs[run], guessed)));
        if settings.report_if_unread(process, scan) {
            continue;
        }
        let databases = settings.database.as_ref().map_or(&in_root[..], std::slice::from_ref);
        let reported = scan.hooked_sessions(process);
        let (claims, tie, guessed) = match run {
            _ if !reported.is_empty() => (ties::claims_of_plugin(&reported), HOOKED, false),
            Some((run, guessed)) => (run.claims.clone(), "its run in the agent's log names the session", guessed),
            None if ties::named_session(process).is_some() => (Claims::new(), "", false),
            None => {
                untied.entry(databases).or_default().extend((!process.helper).then(|| process.clone()));
                continue;
            }
        };
        let run = run.map(|(run, _)| run);
        Evidence { process, databases, reported, run, tie, guessed }.observe(scan, claims);
    }
    untied.into_iter().for_each(|(databases, processes)| observe_by_directory(scan, processes, databases));
}

/// For processes that the log says nothing of.
fn observe_by_directory(scan: &mut Scan, processes: Vec<Arc<AgentProcess>>, databases: &[PathBuf]) {
    let leads = |process: &Arc<AgentProcess>| leads_in(databases, process, process.started_at, MOST_CANDIDATES);
    let mut candidates = (scan.load)(processes.iter().flat_map(leads).collect());
    candidates.retain(|lead| scan.found.presences.iter().all(|taken| Some(taken.session) != lead.session));
    for pair in pair(scan, processes, &candidates) {
        let (process, tie, guessed) = (&*pair.process, pair.tie, pair.guessed);
        match &pair.transcript {
            Some(lead) => {
                Evidence { process, databases, reported: Vec::new(), run: None, tie, guessed }.add(scan, lead, true)
            }
            None => scan.unmatched(process),
        }
    }
}

/// The latest sessions of the process's directory, up to `most` from each database.
fn leads_in(databases: &[PathBuf], process: &AgentProcess, since: Millis, most: u32) -> Vec<PathBuf> {
    let directory = process.cwd.as_deref().unwrap_or_default();
    let ids = |database: &PathBuf| read(database, |it| it.leads_in(directory, since, most)).unwrap_or_default();
    databases.iter().flat_map(ids).filter_map(|id| newest_copy(databases, &id)).collect()
}

/// A backup of the database has the session too, as it was earlier.
fn newest_copy(databases: &[PathBuf], id: &str) -> Option<PathBuf> {
    if let [only] = databases {
        return path_of(only, id);
    }
    let stamps = databases.iter().filter_map(|path| Some((path, read(path, |it| it.session(id)).ok()?.stamp)));
    path_of(stamps.max_by_key(|(_, stamp)| (stamp.modified_at(), stamp.size))?.0, id)
}

impl Evidence<'_> {
    /// The terminal is taken to show the session that was taken up last. The others go on working behind it.
    fn observe(mut self, scan: &mut Scan, claims: Claims) {
        let mut shown_since = None;
        for Claim { id, taken_at, seen_at } in claims.iter().rev() {
            let Some(lead) = self.load(scan, id) else { continue };
            let Some(shown_since) = shown_since else {
                self.add(scan, &lead, !self.process.helper);
                shown_since = Some(*taken_at);
                continue;
            };
            // A prompt that this process has not seen went to another, which has reopened the session.
            let is_own = lead.prompted_at <= Some(seen_at + FIRST_REQUEST) || lead.turn_at <= Some(*seen_at);
            if is_own && (lead.turn == Turn::Open || lead.active_at > Some(shown_since)) {
                self.add(scan, &lead, false);
            }
        }
        if shown_since.is_some() || self.process.helper {
            return;
        }
        let continues = self.process.has_argument(&["-c", "--continue"]) && !self.process.has_argument(&["--fork"]);
        let reopened = match ties::named_session(self.process) {
            Some(id) => self.load(scan, id),
            None if continues => {
                (scan.load)(leads_in(self.databases, self.process, 0, 1)).into_iter().max_by_key(|it| it.active_at)
            }
            None => None,
        };
        (self.tie, self.guessed) = match continues {
            true => ("it continues its directory's last session", true),
            false => ("its arguments name the session", false),
        };
        match reopened {
            Some(lead) => self.add(scan, &lead, true),
            None => {
                let report = Some(inferred(Status::Idle, None, "it has not begun a session"));
                scan.found.presences.push(Presence { report, ..self.process.presence(scan.policy) });
            }
        }
    }

    fn load(&self, scan: &mut Scan, id: &str) -> Option<Arc<Transcript>> {
        (scan.load)(vec![newest_copy(self.databases, id)?]).pop().filter(|lead| lead.parent.is_none())
    }

    /// Only the session that a terminal shows owns the process. Stopping another would stop that one too.
    fn add(&self, scan: &mut Scan, lead: &Arc<Transcript>, is_shown: bool) {
        let (process, Some(session), Some(database)) = (self.process, lead.session, lead.path.parent()) else { return };
        let mut family = (scan.load)(paths_of(database, |it| it.workers_of(&lead.native_id, process.started_at)));
        family.push(lead.clone());
        family.retain(|it| it.turn == Turn::Open && it.turn_at >= Some(process.started_at));
        let report = match self.reported.is_empty() {
            true => self.infer(scan, lead, &family),
            false => self.report_of_plugin(lead, &family),
        };
        let presence = Presence {
            session,
            native_id: Some(lead.native_id.clone()),
            process: is_shown.then_some(process.id),
            host: (!is_shown).then_some(process.id),
            likely_client: (!is_shown && !process.helper).then_some(process.id),
            tie: self.tie,
            guessed: self.guessed,
            since: Some(process.started_at),
            is_scripted: OpenCodeReopening.is_headless(process),
            report,
            cwd: process.cwd.clone().filter(|_| !process.helper),
            message_socket: scan.relay_of(process),
            ..process.presence(scan.policy)
        };
        scan.found.presences.push(presence);
    }

    /// `open` are the members of the family that are in a turn.
    fn report_of_plugin(&self, lead: &Transcript, open: &[Arc<Transcript>]) -> Option<Report> {
        let last_of = |it: &Transcript| self.reported.iter().find(|(id, _)| *id == it.native_id)?.1.first();
        let wait = |event: &Event| match event.kind {
            Kind::AskedPermission => Some((event.at, Status::Waiting(Reason::Permission), "it asked for permission")),
            Kind::AskedQuestion => Some((event.at, Status::Waiting(Reason::Question), "it asked a question")),
            _ => None,
        };
        let idle = last_of(lead).filter(|event| event.kind == Kind::Finished && Some(event.at) >= lead.active_at);
        let idle =
            idle.filter(|_| lead.turn == Turn::Open).map(|event| (event.at, Status::Idle, "it is at its prompt"));
        let (at, status, detail) = open.iter().filter_map(|it| wait(last_of(it)?)).min_by_key(|it| it.0).or(idle)?;
        let covers_workers = status != Status::Idle;
        Some(Report { status, at: Some(at), source: "plugin", detail: detail.into(), inferred: false, covers_workers })
    }

    fn infer(&self, scan: &mut Scan, lead: &Transcript, open: &[Arc<Transcript>]) -> Option<Report> {
        if let Some(prompted_at) = lead.turn_at.filter(|_| lead.unanswered && !open.is_empty()) {
            if scan.now - prompted_at > FIRST_REQUEST {
                return Some(inferred(Status::Idle, Some(prompted_at), "no request has followed the prompt"));
            }
            scan.note_uncertain(prompted_at);
        }
        let unattended = OpenCodeReopening.is_headless(self.process) || self.process.has_argument(&[AUTO]);
        let Some(run) = self.run else {
            return Probe { process: self.process, unattended, read_title: None, covers_workers: true }
                .report(scan, open);
        };
        if let Some(at) = self.own_question(scan, run, lead) {
            let detail = "the agent has asked a question of its own";
            return Some(inferred(Status::Waiting(Reason::Question), Some(at), detail));
        }
        let calls = || open.iter().flat_map(|it| &it.pending).filter(|_| !unattended);
        let mut asks = run.asks.iter().rev();
        let (at, call) =
            asks.find_map(|(at, permission)| Some((*at, calls().find(|it| asks_for(it, *at, permission))?)))?;
        if scan.now - at < GRACE {
            scan.note_uncertain(at);
            return None;
        }
        // The database shows when a command starts. For other tools it shows only the end.
        let (is_exact, detail) = match call.tool == SHELL {
            true => (true, "it asked for permission, and the command has not started"),
            false => (false, "it asked for permission, and the call has no result"),
        };
        let report = inferred(Status::Waiting(Reason::Permission), Some(at), detail);
        Some(Report { inferred: !is_exact, covers_workers: true, ..report })
    }

    /// When the agent asked a question that belongs to no call, as Kilo does about a slow snapshot. The log names no
    /// session, so this must be the only one that can have asked.
    fn own_question(&self, scan: &mut Scan, run: &Run, lead: &Transcript) -> Option<Millis> {
        let (at, _) = run.questions.last()?;
        let is_held = lead.turn == Turn::Open && lead.pending.is_empty() && lead.active_at <= Some(at + ASK_SLACK);
        let mut others = run.claims.iter().filter(|claim| claim.id != lead.native_id);
        let is_open = |claim: &Claim| self.load(scan, &claim.id).is_some_and(|other| other.turn == Turn::Open);
        (is_held && !others.any(is_open)).then_some(*at)
    }
}

/// Whether a request for this permission, at this time, may be about the call.
fn asks_for(call: &Call, at: Millis, permission: &str) -> bool {
    let (tool, has_just_begun) = (call.tool.as_str(), call.at >= Some(at - ASKS_AT_ONCE));
    let is_its_kind = match permission {
        "external_directory" => call.gate == Gate::Likely || (READERS.contains(&tool) && has_just_begun),
        "doom_loop" => has_just_begun,
        "edit" => EDITS.contains(&tool),
        "sandbox_escalation" => tool == SHELL,
        _ => permission == tool,
    };
    is_its_kind && matches!(call.gate, Gate::Likely | Gate::Possible) && call.at <= Some(at + ASK_SLACK)
}

fn inferred(status: Status, at: Option<Millis>, detail: &str) -> Report {
    Report { status, at, source: "log", detail: detail.into(), inferred: true, covers_workers: false }
}
