//! Finds live Claude sessions: by status file, and by process for those that have none.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use driga_host::files::{self, Stamp};
use driga_host::processes::system;
use driga_model::capture::Policy;
use driga_model::evidence::{Presence, ProcessId, SessionKey, Status, Transcript};
use driga_proto::time::{DAY, Millis};
use rustc_hash::{FxHashMap, FxHashSet};

use super::status_file::StatusFile;
use super::writer::{
    Writer, {self},
};
use super::{AGENT, journal, startup};
use crate::claude::is_own_session;
use crate::hints::Probe;
use crate::pairing::{could_belong, pair};
use crate::processes::AgentProcess;
use crate::{Monitor, Scan};

/// How long a status file is believed when its process cannot be seen. A killed process leaves its file for ever.
const UNSEEN_LASTS: Millis = DAY;

#[derive(Default)]
pub struct ClaudeMonitor {
    /// Everything in `sessions`, as last listed.
    listed: Option<Vec<PathBuf>>,
    status_files: FxHashMap<PathBuf, StatusFile>,
    /// Files that a process with the same pid in another container has overwritten. Their writers may still run.
    overwritten: Vec<StatusFile>,
    /// A process removes its status file just before it exits, and is then no longer a session.
    registered: FxHashSet<ProcessId>,
}

impl Monitor for ClaudeMonitor {
    fn observe(&mut self, scan: &mut Scan) {
        let listed: Vec<_> = scan.roots.iter().flat_map(|root| scan.list(&root.join("sessions"))).collect();
        // A new file is the only sign of a process at a start-up dialog, and the only clue to one in a container.
        if self.listed.replace(listed.clone()).is_some_and(|earlier| listed.iter().any(|it| !earlier.contains(it))) {
            scan.processes.sample();
        }
        self.read_status_files(scan, &listed);
        self.registered.retain(|id| scan.processes.of(AGENT).any(|process| process.id == *id));

        let projects: Vec<_> = scan.roots.iter().flat_map(|root| scan.list(&root.join("projects"))).collect();
        let mut leads = Vec::new();
        for file in self.status_files.values_mut().chain(&mut self.overwritten).filter(|file| !is_chat(&file.presence))
        {
            let presence = presence_of(scan, file);
            self.registered.extend(presence.process);
            if file.is_vacant {
                continue;
            }
            if !presence.departed {
                leads.extend(locate(&projects, &presence));
            }
            scan.found.presences.push(presence);
        }

        let mut others = scan.candidates();
        others.retain(|it| !self.registered.contains(&it.id) && !it.resumed_id().is_some_and(is_own_session));
        let (teammates, unregistered) = others.into_iter().partition(|it| it.has_argument(&["--parent-session-id"]));
        leads.extend(observe_teammates(scan, &projects, teammates));
        leads.extend(observe_unregistered(scan, &projects, unregistered, &listed));
        let leads = (scan.load)(leads);
        let workers = scan.load_workers(&leads);
        scan.found.presences.extend(workers.iter().filter_map(|worker| journaled(worker)));
        crate::quota::observe_status_lines(scan);
    }
}

impl ClaudeMonitor {
    fn read_status_files(&mut self, scan: &mut Scan, listed: &[PathBuf]) {
        let mut earlier = std::mem::take(&mut self.status_files);
        // The `.key` files beside these hold secrets.
        for path in listed.iter().filter(|path| path.extension().is_some_and(|it| it == "json")) {
            let Some(stamp) = Stamp::at(path) else { continue };
            let file = match earlier.remove(path) {
                Some(known) if known.stamp == stamp => Ok(known),
                known => StatusFile::read(path, stamp, scan.policy)
                    .map(|file| file.after(known.as_ref()))
                    .inspect(|file| {
                        let others = known.iter().filter(|known| known.domain != file.domain);
                        self.overwritten.extend(others.cloned().map(StatusFile::overwritten));
                    })
                    .or_else(|error| known.ok_or(error)),
            };
            match file {
                Ok(file) => drop(self.status_files.insert(path.clone(), file)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => scan.unreadable(path, &error),
            }
        }
        self.overwritten.retain(|old| {
            let is_recent = scan.now - old.stamp.modified_at() < UNSEEN_LASTS;
            let is_back = self.status_files.values().any(|file| file.is_from_same_process(old));
            !is_back && (is_recent || matches!(old.writer, Some(Writer::Running(_))))
        });
    }
}

/// What a status file says, joined with what is known of the process that wrote it.
fn presence_of(scan: &mut Scan, file: &mut StatusFile) -> Presence {
    let writer = writer::find(file, file.writer.as_ref(), scan.processes);
    let mut presence = file.presence.clone();
    match file.writer.insert(writer) {
        Writer::Running(entry) if system::is_own(entry.id.pid) => {
            (presence.process, presence.tty) = (Some(entry.id), system::terminal_name(entry.terminal));
            if let Some(process) = scan.processes.of(AGENT).find(|process| process.id == entry.id) {
                presence.arguments = process.presence(scan.policy).arguments;
                // A script inherits its entrypoint, so that alone does not tell.
                presence.is_scripted |= process.has_argument(&["-p", "--print"]);
            }
        }
        Writer::Running(_) => presence.tie = "its status file names a running process of another user",
        Writer::Gone => presence.departed = true,
        Writer::Unseen => {
            (presence.is_unseen, presence.guessed, presence.pane) = (true, true, None);
            presence.tie = "its status file comes from a container or machine whose processes Driga cannot see";
            presence.departed = file.is_overwritten || scan.now - file.stamp.modified_at() > UNSEEN_LASTS;
            if !presence.departed {
                let message =
                    "a session is in a container or on another machine, where Driga cannot see if it still runs";
                scan.gap(message.into(), "Run Driga there too");
            }
        }
    }
    if let Some(status) = file.unknown_status.as_ref().filter(|_| !presence.departed) {
        let message = format!("process {} reports the unknown status {status:?}", file.pid);
        scan.gap(message, "Update Driga; until then, its state is read from its transcript");
    }
    presence
}

/// A workflow's journal gets a worker's result after the worker's transcript has been read for the last time.
fn journaled(worker: &Transcript) -> Option<Presence> {
    let session = worker.session.filter(|_| journal::has_result(worker))?;
    Some(Presence { session, agent: AGENT.into(), departed: true, has_finished: true, ..Presence::default() })
}

/// The user may reopen one of Chat's conversations in a terminal, and that is a session like any other.
fn is_chat(presence: &Presence) -> bool {
    presence.is_scripted && presence.native_id.as_deref().is_some_and(is_own_session)
}

/// Claude's own encoding is lossy and has changed, so this only says where to look first.
fn is_likely_project(directory: &std::path::Path, cwd: Option<&str>) -> bool {
    let name = directory.file_name().unwrap_or_default().as_encoded_bytes();
    let slug = cwd.unwrap_or_default().chars().map(|it| if it.is_ascii_alphanumeric() { it as u8 } else { b'-' });
    name.iter().copied().eq(slug)
}

fn locate(projects: &[PathBuf], presence: &Presence) -> Option<PathBuf> {
    let name = format!("{}.jsonl", presence.native_id.as_ref()?);
    let likely = projects.iter().filter(|project| is_likely_project(project, presence.cwd.as_deref()));
    // A path that cannot be checked is tried all the same, so that the cause is reported.
    let may_exist = |path: &PathBuf| !files::metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let likely = likely.map(|project| project.join(&name)).find(may_exist);
    likely.or_else(|| projects.iter().map(|project| project.join(&name)).find(|path| files::exists(path)))
}

/// The transcripts that these processes could be writing, except those already tied to a process.
fn unclaimed(scan: &mut Scan, projects: &[PathBuf], processes: &[Arc<AgentProcess>]) -> Vec<Arc<Transcript>> {
    if processes.is_empty() {
        return Vec::new();
    }
    let could_belong = could_belong(processes);
    let is_likely =
        |project: &PathBuf| processes.iter().any(|process| is_likely_project(project, process.cwd.as_deref()));
    // Making a transcript changes its directory too.
    let projects = projects.iter().filter(|project| is_likely(project) || could_belong(project));
    let files = projects.flat_map(|project| scan.transcripts_in(project, false)).filter(&could_belong).collect();
    let mut transcripts = (scan.load)(files);
    let live = || scan.found.presences.iter().filter(|presence| !presence.departed);
    transcripts.retain(|it| !it.hosted && !live().any(|presence| Some(presence.session) == it.session));
    transcripts
}

/// A tmux teammate has a process and a transcript but no status file. Its prompts open in its lead's terminal.
fn observe_teammates(scan: &mut Scan, projects: &[PathBuf], processes: Vec<Arc<AgentProcess>>) -> Vec<PathBuf> {
    let transcripts = unclaimed(scan, projects, &processes);
    let mut paths = Vec::new();
    for process in processes {
        let parent = process.option("--parent-session-id").map(|id| SessionKey::of(AGENT, id));
        let role = process.option("--agent-name").and_then(Policy::name);
        let is_its = |it: &&Arc<Transcript>| it.parent == parent && (it.role == role || role.is_none());
        let transcript = transcripts.iter().filter(is_its).max_by_key(|transcript| transcript.active_at);
        let mut presence = Presence { parent, role, ..process.presence(scan.policy) };
        scan.found.follows_transcripts = true;
        if let Some(transcript) = transcript {
            let probe = Probe { process: &process, unattended: false, read_title: None, covers_workers: false };
            presence.report =
                probe.report(scan, std::slice::from_ref(transcript)).filter(|it| it.status == Status::Busy);
            (presence.session, presence.tie) =
                (transcript.session.unwrap_or_default(), "its arguments name the teammate");
            paths.push(transcript.path.clone());
        }
        scan.found.presences.push(presence);
    }
    paths
}

fn observe_unregistered(
    scan: &mut Scan,
    projects: &[PathBuf],
    processes: Vec<Arc<AgentProcess>>,
    listed: &[PathBuf],
) -> Vec<PathBuf> {
    let covered = scan.covered(processes);
    let mut transcripts = unclaimed(scan, projects, &covered);
    // A status file, even one left behind, shows which process a session had.
    let had_status_file = |it: &Transcript| scan.found.presences.iter().any(|had| Some(had.session) == it.session);
    transcripts.retain(|transcript| !transcript.closed && !had_status_file(transcript));

    let mut paths = Vec::new();
    for pair in pair(scan, covered, &transcripts) {
        let has_begun = pair.transcript.as_ref().is_some_and(|it| it.active_at > Some(pair.process.started_at));
        if !has_begun && let report @ Some(_) = startup::report(scan, &pair.process, listed) {
            scan.found.presences.push(Presence { report, ..pair.process.presence(scan.policy) });
            continue;
        }
        let (Some(presence), Some(transcript)) = (pair.presence(scan.policy), pair.transcript) else {
            scan.unmatched(&pair.process);
            continue;
        };
        let unattended = pair.process.has_argument(&["-p", "--print", "--dangerously-skip-permissions"]);
        let probe = Probe { process: &pair.process, unattended, read_title: None, covers_workers: true };
        let report = probe.report(scan, std::slice::from_ref(&transcript));
        scan.found.presences.push(Presence { report, guessed: true, ..presence });
        let message = format!("process {} has no status file, so its state is inferred", pair.process.id.pid);
        scan.gap(message, "Update Claude Code");
        paths.push(transcript.path.clone());
    }
    paths
}
