//! Finds live Pi sessions: from the extension's events, or else from files and processes.

use std::path::PathBuf;
use std::sync::Arc;

use driga_model::evidence::{Gate, Presence, ProcessId, Reason, Report, SessionKey, Status, Transcript, Turn};
use driga_proto::time::{Millis, SECOND};
use rustc_hash::FxHashMap;

use super::extension::Heard;
use super::ties::Ties;
use super::{AGENT, ids, project_directory};
use crate::hints::Probe;
use crate::pairing::{HOOKED, Pair, could_belong};
use crate::processes::AgentProcess;
use crate::{Monitor, Scan};

/// Most of Pi's users have no dialogs, so a call gets this long to show as a process before it is taken for one.
const CALL_STARTS_WITHIN: Millis = 2 * SECOND;
const MOST_ANCESTORS: usize = 16;

#[derive(Default)]
pub struct PiMonitor {
    ties: Ties,
    /// When each process's calls were made, once they have been seen running. Dialogs come before the first one runs.
    running_calls: FxHashMap<ProcessId, Option<Millis>>,
}

impl Monitor for PiMonitor {
    fn observe(&mut self, scan: &mut Scan) {
        let processes = scan.covered(scan.candidates());
        self.ties.keep_for(&processes, scan.now);
        self.running_calls.retain(|id, _| processes.iter().any(|process| process.id == *id));
        if processes.is_empty() {
            return;
        }
        scan.found.follows_transcripts = true;
        let hear = |process: &Arc<AgentProcess>| {
            // Without a running relay, the last events may be out of date.
            let id = scan.relay_of(process).and_then(|_| scan.hooked_session(process))?;
            Some((process.id, Heard { events: scan.hook_events(process, &id), id }))
        };
        let heard: FxHashMap<_, _> = processes.iter().filter_map(hear).collect();
        let spawners: FxHashMap<_, _> =
            processes.iter().filter_map(|it| Some((it.id, spawner_of(it, &processes, scan)?))).collect();
        let transcripts = self.load(scan, &processes, &heard);

        let hooked = |process: Arc<AgentProcess>| {
            let own = transcripts.iter().filter(|it| heard.get(&process.id).is_some_and(|own| own.id == it.native_id));
            Pair { transcript: own.max_by_key(|it| it.active_at).cloned(), process, tie: HOOKED, guessed: false }
        };
        let mut pairs: Vec<_> = processes.into_iter().map(hooked).collect();
        let is_unheard = |pair: &Pair| !heard.contains_key(&pair.process.id);
        self.ties.tie(&mut pairs, is_unheard, |process| !spawners.contains_key(&process.id), &transcripts);

        let workers = scan.load_workers(&Vec::from_iter(pairs.iter().filter_map(|pair| pair.transcript.clone())));
        // Oldest first, so a spawner's presence comes before its subagents'.
        for pair in pairs {
            let (process, heard) = (&*pair.process, heard.get(&pair.process.id));
            let spawner = spawners.get(&process.id).copied();
            let parent = scan.found.presences.iter().find(|it| spawner.is_some() && it.process == spawner);
            let parent = parent.map(|presence| presence.session);
            let is_its_file = |worker: &Arc<Transcript>| match heard {
                Some(heard) => heard.id == worker.native_id,
                None => worker.parent == parent && worker.opened_at >= Some(process.started_at - SECOND),
            };
            if pair.transcript.is_none() && workers.iter().any(is_its_file) {
                continue;
            }
            let presence = match (heard, pair.presence(scan.policy).zip(pair.transcript.as_ref())) {
                (Some(heard), _) => from_extension(scan, &pair, heard),
                (None, Some((presence, transcript))) => {
                    let native_id = Some(transcript.native_id.clone());
                    Presence { native_id, report: self.infer(scan, process, transcript), ..presence }
                }
                (None, None) if parent.is_some() => {
                    let report = inferred(Status::Busy, "processes", "a subagent exits when its work is done");
                    Presence { report: Some(report), ..process.presence(scan.policy) }
                }
                (None, None) => {
                    scan.unmatched(process);
                    continue;
                }
            };
            let is_scripted = presence.is_scripted || parent.is_some() || !process.has_terminal;
            if presence.unrecorded_turn.is_some() && !is_scripted {
                let pid = process.id.pid;
                let message = format!(
                    "process {pid} keeps no session file that Driga can find, so usage and the inbox miss its turns"
                );
                scan.gap(message, "Leave out `--no-session`, and set `sessionDir` in Pi's global settings in place of `--session-dir`");
            }
            scan.found.presences.push(Presence { parent, is_scripted, since: Some(process.started_at), ..presence });
        }
    }
}

impl PiMonitor {
    /// Reads the sessions that these processes may be in.
    fn load(
        &mut self,
        scan: &mut Scan,
        processes: &[Arc<AgentProcess>],
        heard: &FxHashMap<ProcessId, Heard>,
    ) -> Vec<Arc<Transcript>> {
        let mut directories = scan.other_roots();
        let mut named = Vec::new();
        for process in processes {
            let heard = heard.get(&process.id);
            let cwd = heard.and_then(Heard::cwd).or(process.cwd.as_ref());
            directories.extend(cwd.map(|cwd| project_directory(&scan.root_of(process), cwd)));
            named.extend(heard.map(|it| &*it.id).or_else(|| self.ties.anchored_id(process)).map(String::from));
        }
        directories.sort();
        directories.dedup();
        let unheard: Vec<_> = processes.iter().filter(|it| !heard.contains_key(&it.id)).cloned().collect();
        let is_recent = could_belong(&unheard);
        let is_wanted = |path: &PathBuf| {
            let id = ids::in_path(path).filter(|_| path.extension().is_some_and(|it| it == "jsonl"));
            id.is_some_and(|id| named.iter().any(|it| it == id) || (!unheard.is_empty() && is_recent(path)))
        };
        let files = directories.iter().flat_map(|directory| scan.list(directory)).filter(is_wanted).collect();
        (scan.load)(files).into_iter().filter(|transcript| transcript.session.is_some()).collect()
    }

    /// A running call and one that an extension's dialog holds up look the same in the file.
    fn infer(&mut self, scan: &mut Scan, process: &AgentProcess, transcript: &Arc<Transcript>) -> Option<Report> {
        let calls = Some(&transcript.pending).filter(|_| transcript.turn == Turn::Open)?;
        let called_at = calls.last()?.at;
        if calls.iter().any(|call| call.gate == Gate::Question) {
            return Some(inferred(
                Status::Waiting(Reason::Question),
                "transcript",
                "this tool asks the user a question",
            ));
        }
        if self.running_calls.get(&process.id) == Some(&called_at) {
            return Some(inferred(Status::Busy, "processes", "a command started after the call"));
        }
        let probe = Probe { process, unattended: !process.has_terminal, read_title: None, covers_workers: false };
        let report = probe.report(scan, std::slice::from_ref(transcript))?;
        if report.status == Status::Busy {
            self.running_calls.insert(process.id, called_at);
            return Some(report);
        }
        (called_at < Some(scan.now - CALL_STARTS_WITHIN)).then_some(report)
    }
}

fn from_extension(scan: &Scan, Pair { process, transcript, .. }: &Pair, heard: &Heard) -> Presence {
    Presence {
        session: SessionKey::of(AGENT, &heard.id),
        native_id: Some(heard.id.clone()),
        tie: HOOKED,
        report: heard.report(transcript.as_deref()),
        unrecorded_turn: heard.ended_turn().filter(|_| transcript.is_none()),
        dialog_at: heard.users_dialog_at(),
        is_scripted: heard.is_scripted(),
        cwd: heard.cwd().or(process.cwd.as_ref()).cloned(),
        message_socket: scan.relay_of(process),
        ..process.presence(scan.policy)
    }
}

fn inferred(status: Status, source: &'static str, detail: &str) -> Report {
    Report { status, at: None, source, detail: detail.into(), inferred: true, covers_workers: false }
}

/// The Pi that started this one. Pi has no subagents of its own, so extensions and commands start another Pi.
fn spawner_of(process: &AgentProcess, all: &[Arc<AgentProcess>], scan: &Scan) -> Option<ProcessId> {
    let own = scan.processes.get(process.id.pid)?;
    let ancestors = std::iter::successors(scan.processes.get(own.parent), |entry| scan.processes.get(entry.parent));
    // The user may be typing in a Pi that has a terminal of its own.
    let mut ancestors =
        ancestors.take(MOST_ANCESTORS).take_while(|it| own.terminal == 0 || it.terminal == own.terminal);
    ancestors.find(|entry| all.iter().any(|other| other.id == entry.id)).map(|entry| entry.id)
}
