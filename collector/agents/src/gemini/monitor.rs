//! Finds live Gemini sessions. No file ties a process to its transcript, so this goes by directory and time.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use driga_host::files::read_small;
use driga_model::evidence::{Presence, Transcript};
use driga_proto::time::{Millis, SECOND};

use super::project_root;
use crate::hints::{Probe, Title};
use crate::pairing::{HOOKED, Pair, could_belong, is_taken, opened_at, pair};
use crate::processes::AgentProcess;
use crate::reading::json::{
    TextOr, record, {self},
};
use crate::{Monitor, Scan};

/// Commands that leave one session for another, and how long that may take.
const SWITCHES: [(&str, Millis); 4] =
    [("/clear", 10 * SECOND), ("/new", 10 * SECOND), ("/resume", 300 * SECOND), ("/chat", 300 * SECOND)];

record!(Typed { session_id = "sessionId", message, timestamp });

pub struct GeminiMonitor;

impl Monitor for GeminiMonitor {
    fn observe(&mut self, scan: &mut Scan) {
        let processes = scan.covered(scan.candidates());
        if processes.is_empty() {
            return;
        }
        let names_a_session = processes.iter().any(|process| process.resumed_id().is_some());
        let mut files = Vec::new();
        for root in [scan.roots, &scan.other_roots()].concat() {
            for project in scan.list(&root.join("tmp")) {
                let cwd = project_root(&project);
                if names_a_session || processes.iter().any(|process| process.cwd == cwd) {
                    files.extend(scan.transcripts_in(&project.join("chats"), false));
                }
            }
        }
        files.retain(could_belong(&processes));
        let transcripts = (scan.load)(files);

        let mut pairs = pair(scan, processes, &transcripts);
        for index in 0..pairs.len() {
            follow_switches(&mut pairs, index, &transcripts);
        }
        for pair in pairs {
            let (Some(presence), Some(lead)) = (pair.presence(scan.policy), pair.transcript) else {
                scan.unmatched(&pair.process);
                continue;
            };
            let mut family = scan.load_workers(std::slice::from_ref(&lead));
            let since = lead.opened_at;
            family.retain(|worker| worker.active_at >= since);
            // A resumed document stays beside the log that replaces it.
            family.extend(
                transcripts
                    .iter()
                    .filter(|it| it.session == lead.session)
                    .max_by_key(|it| (it.active_at, &it.path))
                    .cloned(),
            );
            let process = &*pair.process;
            let unattended = process.has_argument(&["-p", "--prompt"]) || approves_all(process);
            let report =
                Probe { process, unattended, read_title: Some(read_title), covers_workers: true }.report(scan, &family);
            scan.found.presences.push(Presence { since, report, ..presence });
        }
    }
}

fn approves_all(process: &AgentProcess) -> bool {
    process.has_argument(&["-y", "--yolo"]) || process.option("--approval-mode") == Some("yolo")
}

/// Moves a process on to the session that `/clear` started. The newest file would not do: it may be that of
/// a sibling that has exited. `logs.json` records the command, under the id that the process began with.
fn follow_switches(pairs: &mut [Pair], index: usize, transcripts: &[Arc<Transcript>]) {
    let Some(first) = pairs[index].transcript.clone().filter(|_| pairs[index].tie != HOOKED) else { return };
    let later = |pairs: &[Pair], from: Millis, to: Millis| {
        let free = transcripts.iter().filter(|it| it.cwd == first.cwd && !is_taken(pairs, it));
        let later = free.filter(|it| opened_at(it).is_some_and(|at| (from..to).contains(&at)));
        later.min_by_key(|transcript| opened_at(transcript)).cloned()
    };
    let opened = opened_at(&first).unwrap_or_default();
    if later(pairs, opened, Millis::MAX).is_none() {
        return;
    }
    let is_alone = pairs.iter().filter(|pair| pair.process.cwd == first.cwd).count() == 1;
    let Some(log) = logs_of(&first.path).and_then(|path| read_small(&path).ok()) else {
        // With no log to ask, a lone process is taken to have left a session that went quiet before the next began.
        let mut current = first.clone();
        while let Some(next) = current
            .turn_at
            .filter(|_| is_alone)
            .and_then(|quiet| later(pairs, quiet.max(opened_at(&current)? + 1), Millis::MAX))
        {
            (pairs[index].transcript, pairs[index].guessed, current) = (Some(next.clone()), true, next);
        }
        return;
    };
    let mut own_ids = vec![first.native_id.clone()];
    for typed in json::parse::<TextOr<Typed>>(&log).unwrap_or_default().items {
        let id = typed.session_id.word();
        let is_own = own_ids.iter().any(|own| own == id) || !transcripts.iter().any(|other| other.native_id == id);
        let switch = SWITCHES.iter().find(|(command, _)| typed.message.word().split(' ').next() == Some(command));
        let Some((at, (_, patience))) = typed.timestamp.time().zip(switch).filter(|&(at, _)| is_own && at >= opened)
        else {
            continue;
        };
        if let Some(next) = later(pairs, at, at + patience) {
            own_ids.push(next.native_id.clone());
            (pairs[index].transcript, pairs[index].guessed) = (Some(next), !is_alone);
        }
    }
}

fn logs_of(transcript: &Path) -> Option<PathBuf> {
    Some(transcript.parent()?.with_file_name("logs.json"))
}

fn read_title(title: &str) -> Option<Title> {
    if title.starts_with('✦') {
        Some(Title::Working)
    } else {
        title.contains("Action Required").then_some(Title::Asking)
    }
}
