//! Finds live Claude sessions: by status file, and by process for those that have none.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use driga_proto::time::HOUR;
use rustc_hash::{FxHashMap, FxHashSet};

use super::AGENT;
use super::status_file::StatusFile;
use crate::capture::Policy;
use crate::chat::claude::is_own_session;
use crate::evidence::{Presence, ProcessId, SessionKey, Status, Transcript};
use crate::sources::hints::Probe;
use crate::sources::pairing::{could_belong, pair};
use crate::sources::processes::{AgentProcess, system};
use crate::sources::reading::file::Stamp;
use crate::sources::{Monitor, Scene};

#[derive(Default)]
pub struct ClaudeMonitor {
    status_files: FxHashMap<PathBuf, StatusFile>,
    /// A process removes its status file just before it exits, and is then no longer a session.
    registered: FxHashSet<ProcessId>,
}

impl Monitor for ClaudeMonitor {
    fn observe(&mut self, scene: &mut Scene) -> Result<()> {
        self.read_status_files(scene);
        let known: Vec<_> = scene.processes.of(AGENT).cloned().collect();
        self.registered.retain(|id| known.iter().any(|process| process.id == *id));

        let projects: Vec<_> = scene.roots.iter().flat_map(|root| scene.list(&root.join("projects"))).collect();
        let mut leads = Vec::new();
        for file in self.status_files.values().filter(|file| !is_chat(&file.presence)) {
            let process = known.iter().find(|process| process.id.pid == file.pid);
            let mut presence = file.presence.clone();
            if let Some(entry) = file.process(process.is_some()) {
                (presence.process, presence.tty) = (Some(entry.id), system::terminal_name(entry.terminal));
                presence.arguments = process.and_then(|process| process.presence(scene.policy).arguments);
                leads.extend(locate(&projects, &presence));
                self.registered.insert(entry.id);
                if let Some(status) = &file.unknown_status {
                    let message = format!("process {} reports the unknown status {status:?}", file.pid);
                    scene.gap(message, "Update Driga; until then its transcript decides");
                }
            } else {
                presence.departed = true;
                if file.is_foreign && scene.now - file.stamp.modified_at() < HOUR {
                    let message = "a session ran lately in a container or on another machine, where Driga cannot see if it still does";
                    scene.gap(message.into(), "Run Driga there too");
                }
            }
            scene.found.presences.push(presence);
        }

        let mut others = scene.candidates();
        others.retain(|it| !self.registered.contains(&it.id) && !it.resumed_id().is_some_and(is_own_session));
        let (teammates, unregistered) = others.into_iter().partition(|it| it.has_argument(&["--parent-session-id"]));
        leads.extend(observe_teammates(scene, &projects, teammates)?);
        leads.extend(observe_unregistered(scene, &projects, unregistered)?);
        let leads = (scene.load)(leads)?;
        scene.load_workers(&leads).map(drop)
    }
}

impl ClaudeMonitor {
    fn read_status_files(&mut self, scene: &mut Scene) {
        let mut earlier = std::mem::take(&mut self.status_files);
        for directory in scene.roots.iter().map(|root| root.join("sessions")) {
            // The `.key` files beside these hold secrets.
            for path in
                scene.list(&directory).into_iter().filter(|path| path.extension().is_some_and(|it| it == "json"))
            {
                let Some(stamp) = Stamp::at(&path) else { continue };
                let file = match earlier.remove(&path) {
                    Some(known) if known.stamp == stamp => Ok(known),
                    known => StatusFile::read(&path, stamp, scene.policy)
                        .map(|file| file.after(known.as_ref()))
                        .or_else(|error| known.ok_or(error)),
                };
                match file {
                    Ok(file) => drop(self.status_files.insert(path, file)),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => scene.unreadable(&path, &error),
                }
            }
        }
    }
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
    // One that cannot be checked is tried all the same, so that the cause is reported.
    let likely = likely.map(|project| project.join(&name)).find(|path| path.try_exists().unwrap_or(true));
    likely.or_else(|| projects.iter().map(|project| project.join(&name)).find(|path| path.exists()))
}

/// The transcripts that these processes could be writing, less those already spoken for.
fn unclaimed(scene: &mut Scene, projects: &[PathBuf], processes: &[Arc<AgentProcess>]) -> Result<Vec<Arc<Transcript>>> {
    if processes.is_empty() {
        return Ok(Vec::new());
    }
    let could_belong = could_belong(processes);
    let is_likely =
        |project: &PathBuf| processes.iter().any(|process| is_likely_project(project, process.cwd.as_deref()));
    // Making a transcript changes its directory too.
    let projects = projects.iter().filter(|project| is_likely(project) || could_belong(project));
    let files = projects.flat_map(|project| scene.transcripts_in(project, false)).filter(&could_belong).collect();
    let mut transcripts = (scene.load)(files)?;
    let live = || scene.found.presences.iter().filter(|presence| !presence.departed);
    transcripts.retain(|it| !it.hosted && !live().any(|presence| Some(presence.session) == it.session));
    Ok(transcripts)
}

/// A tmux teammate has a process and a transcript but no status file. Its prompts open in its lead's terminal.
fn observe_teammates(
    scene: &mut Scene,
    projects: &[PathBuf],
    processes: Vec<Arc<AgentProcess>>,
) -> Result<Vec<PathBuf>> {
    let transcripts = unclaimed(scene, projects, &processes)?;
    let mut paths = Vec::new();
    for process in processes {
        let parent = process.option("--parent-session-id").map(|id| SessionKey::of(AGENT, id));
        let role = process.option("--agent-name").and_then(Policy::name);
        let is_its = |it: &&Arc<Transcript>| it.parent == parent && (it.role == role || role.is_none());
        let transcript = transcripts.iter().filter(is_its).max_by_key(|transcript| transcript.active_at);
        let mut presence = Presence { parent, role, ..process.presence(scene.policy) };
        scene.found.follows_transcripts = true;
        if let Some(transcript) = transcript {
            let probe = Probe { process: &process, unattended: false, trust_title: false, covers_workers: false };
            presence.report =
                probe.report(scene, std::slice::from_ref(transcript)).filter(|it| it.status == Status::Busy);
            (presence.session, presence.tie) =
                (transcript.session.unwrap_or_default(), "its arguments name the teammate");
            paths.push(transcript.path.clone());
        }
        scene.found.presences.push(presence);
    }
    Ok(paths)
}

fn observe_unregistered(
    scene: &mut Scene,
    projects: &[PathBuf],
    processes: Vec<Arc<AgentProcess>>,
) -> Result<Vec<PathBuf>> {
    let covered = scene.covered(processes);
    let mut transcripts = unclaimed(scene, projects, &covered)?;
    // A status file, even one left behind, shows which process a session had.
    let had_status_file = |it: &Transcript| scene.found.presences.iter().any(|had| Some(had.session) == it.session);
    transcripts.retain(|transcript| !transcript.closed && !had_status_file(transcript));

    let mut paths = Vec::new();
    for pair in pair(scene, covered, &transcripts) {
        let (Some(presence), Some(transcript)) = (pair.presence(scene.policy), pair.transcript) else {
            scene.unmatched(&pair.process);
            continue;
        };
        let unattended = pair.process.has_argument(&["-p", "--print", "--dangerously-skip-permissions"]);
        let probe = Probe { process: &pair.process, unattended, trust_title: false, covers_workers: true };
        let report = probe.report(scene, std::slice::from_ref(&transcript));
        scene.found.presences.push(Presence { report, guessed: true, ..presence });
        let message = format!("process {} has no status file, so its state is inferred", pair.process.id.pid);
        scene.gap(message, "Update Claude Code");
        paths.push(transcript.path.clone());
    }
    Ok(paths)
}
