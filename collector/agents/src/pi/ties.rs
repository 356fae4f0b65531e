//! Ties Pi's processes to their sessions when the extension does not.
//!
//! No file names a process, and Pi overwrites its command line. So each process is first anchored to one session, and
//! is then followed to the later sessions whose ids it made.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use driga_host::files::Stamp;
use driga_host::processes::{system, variables};
use driga_model::evidence::{ProcessId, Transcript, Turn};
use driga_proto::time::{Millis, SECOND};
use rustc_hash::FxHashMap;

use super::ids::share_a_maker;
use super::{RESUMED_VARIABLE, SESSION_VARIABLE};
use crate::pairing::{LAUNCH, Pair, is_taken, opened_at};
use crate::processes::AgentProcess;

/// Processes that start within this time of each other may begin their sessions in any order.
const TOGETHER: Millis = SECOND;
/// A process that started later than this before a session began has not had the time to begin it.
const QUICKEST_LAUNCH: Millis = 20;
/// Linux updates a terminal's modification time only every eight seconds.
const TERMINAL_CLOCK_SLACK: Millis = 10 * SECOND;

#[derive(Clone)]
struct Anchor {
    id: String,
    tie: &'static str,
    guessed: bool,
}

/// What is remembered from one look to the next.
#[derive(Default)]
pub struct Ties {
    anchors: FxHashMap<ProcessId, Anchor>,
    /// Each session's last process, and when that process was first found to be gone.
    holders: FxHashMap<String, (ProcessId, Option<Millis>)>,
}

impl Ties {
    /// Forgets what no running process has to do with.
    pub fn keep_for(&mut self, running: &[Arc<AgentProcess>], now: Millis) {
        let is_running = |id: &ProcessId| running.iter().any(|process| process.id == *id);
        self.anchors.retain(|id, _| is_running(id));
        self.holders.retain(|_, (holder, gone_at)| {
            is_running(holder) || {
                let gone_at = *gone_at.get_or_insert(now);
                running.iter().any(|process| process.started_at < gone_at)
            }
        });
    }

    /// The session that a process may be in although its file has not changed since the process started.
    pub fn anchored_id(&mut self, process: &AgentProcess) -> Option<&str> {
        if let Entry::Vacant(place) = self.anchors.entry(process.id) {
            let [resumed, inside_pi] = variables(process.id.pid, [RESUMED_VARIABLE, "PI_CODING_AGENT"]);
            let id = resumed.filter(|_| inside_pi.is_none())?;
            place.insert(Anchor { id, tie: "Driga resumed the session in it", guessed: false });
        }
        self.anchors.get(&process.id).map(|anchor| &*anchor.id)
    }

    /// Fills in the pairs for which `is_open` holds. `may_guess` is false for a process that need not have a file.
    pub fn tie(
        &mut self,
        pairs: &mut [Pair],
        is_open: impl Fn(&Pair) -> bool,
        may_guess: impl Fn(&AgentProcess) -> bool,
        transcripts: &[Arc<Transcript>],
    ) {
        let open: Vec<_> = (0..pairs.len()).filter(|&index| is_open(&pairs[index])).collect();
        let mut free: Vec<_> = transcripts.iter().filter(|it| !is_taken(pairs, it) && !self.was_left(it)).collect();
        free.sort_by_key(|transcript| opened_at(transcript));
        let processes: Vec<_> = open.iter().map(|&index| pairs[index].process.clone()).collect();
        if free.iter().any(|transcript| !transcript.pending.is_empty()) {
            processes.iter().for_each(|process| self.anchor_by_command(process));
        }
        free.iter().for_each(|transcript| self.anchor_by_launch(transcript, &processes, &free));

        for &index in &open {
            let process = &pairs[index].process;
            let Some(anchor) = self.anchors.get(&process.id) else { continue };
            let own = free.iter().filter(|it| anchor.leads_to(process, it) && !is_taken(pairs, it));
            let transcript = own.max_by_key(|it| (it.active_at, it.native_id == anchor.id)).map(|&it| it.clone());
            pairs[index] = Pair { process: process.clone(), transcript, tie: anchor.tie, guessed: anchor.guessed };
        }
        // A process with no session yet is the likeliest to have resumed one.
        let mut guessers: Vec<_> = open.into_iter().filter(|&index| may_guess(&pairs[index].process)).collect();
        guessers.sort_by_key(|&index| (pairs[index].transcript.is_some(), Reverse(index)));
        for index in guessers {
            let is_anothers = |it: &Transcript| self.anchors.values().any(|anchor| anchor.id == it.native_id);
            let has_been_resumed = |it: &Transcript| it.prompted_at > Some(pairs[index].process.started_at);
            let others = free.iter().filter(|it| !is_taken(pairs, it) && !is_anothers(it) && has_been_resumed(it));
            if let Some(&next) = others.filter(|it| may_have_moved(&pairs[index], it)).max_by_key(|it| it.active_at) {
                let pair = &mut pairs[index];
                (pair.transcript, pair.guessed) = (Some(next.clone()), true);
                pair.tie = "the session has been written to in its directory";
            }
        }
        let held =
            pairs.iter().filter_map(|it| Some((it.transcript.as_ref()?.native_id.clone(), (it.process.id, None))));
        self.holders.extend(held);
    }

    /// Whether the session's process has gone, and nothing has been written to it since.
    fn was_left(&self, transcript: &Transcript) -> bool {
        self.holders.get(&transcript.native_id).is_some_and(|&(_, gone_at)| gone_at >= transcript.active_at)
    }

    fn anchor_by_command(&mut self, process: &AgentProcess) {
        let session_of = |pid| variables(pid, [SESSION_VARIABLE]).into_iter().next().flatten();
        // A Pi that runs inside another hands that one's variable on to children that are not commands.
        let inherited = session_of(process.id.pid);
        let named = system::children(process.id.pid).into_iter().filter_map(session_of);
        for id in named.filter(|id| Some(id) != inherited.as_ref()) {
            self.anchors.retain(|_, anchor| !(anchor.guessed && anchor.id == id));
            self.anchors
                .insert(process.id, Anchor { id, tie: "a command that it started names the session", guessed: false });
        }
    }

    /// Pi notes a new session's time as it starts, though it writes the file only at the first prompt.
    fn anchor_by_launch(&mut self, first: &Transcript, processes: &[Arc<AgentProcess>], all: &[&Arc<Transcript>]) {
        let is_anchored = |it: &Anchor| it.id == first.native_id || share_a_maker(&it.id, &first.native_id);
        let Some(opened) = opened_at(first).filter(|_| !self.anchors.values().any(is_anchored)) else { return };
        let fits = |process: &&Arc<AgentProcess>| {
            process.cwd == first.cwd && (QUICKEST_LAUNCH..LAUNCH).contains(&(opened - process.started_at))
        };
        let launches = processes.iter().filter(fits);
        let Some(latest) = launches.clone().rfind(|it| !self.anchors.contains_key(&it.id)) else { return };
        let together = launches.filter(|it| it.started_at.abs_diff(latest.started_at) < TOGETHER.cast_unsigned());
        let process = together.clone().find(|it| !self.anchors.contains_key(&it.id)).unwrap_or(latest);
        // A process whose session began before this one started is no rival.
        let has_earlier_session = |rival: &AgentProcess| {
            let anchor = self.anchors.get(&rival.id);
            let own = anchor.and_then(|anchor| all.iter().find(|it| it.native_id == anchor.id));
            anchor.is_some_and(|it| !it.guessed) || own.is_some_and(|own| opened_at(own) < Some(process.started_at))
        };
        let guessed = together.filter(|rival| !has_earlier_session(rival)).count() > 1;
        let anchor = Anchor { id: first.native_id.clone(), tie: "its directory and start time match", guessed };
        self.anchors.insert(process.id, anchor);
    }
}

impl Anchor {
    fn leads_to(&self, process: &AgentProcess, transcript: &Transcript) -> bool {
        self.id == transcript.native_id
            || (is_since_launch(process, transcript) && share_a_maker(&self.id, &transcript.native_id))
    }
}

fn is_since_launch(process: &AgentProcess, transcript: &Transcript) -> bool {
    opened_at(transcript) >= Some(process.started_at)
}

/// Whether a process may have taken up a session that nothing ties it to, as with `/resume` or `pi -c`.
fn may_have_moved(Pair { process, transcript: current, .. }: &Pair, next: &Transcript) -> bool {
    let is_free_to_move = current.as_ref().is_none_or(|current| {
        // Had this process begun both sessions, their ids would say so.
        let is_a_siblings = is_since_launch(process, current) && is_since_launch(process, next);
        current.turn != Turn::Open && current.active_at < next.prompted_at && !is_a_siblings
    });
    // Pi draws whatever it records, so a terminal that has been still was not showing that session.
    let drawn_at =
        process.tty.as_ref().and_then(|tty| Path::new(tty).metadata().ok()).map(|it| Stamp::of(&it).modified_at());
    let was_shown =
        drawn_at.map_or(!is_since_launch(process, next), |at| Some(at + TERMINAL_CLOCK_SLACK) >= next.active_at);
    process.cwd == next.cwd && is_free_to_move && was_shown
}
