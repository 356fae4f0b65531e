//! Tells a pending approval from a running tool, for a session whose files cannot.

use std::sync::Arc;

use driga_model::evidence::{Call, Gate, HOOK, Reason, Report, Status, Transcript, Turn};
use driga_proto::spool::Kind;
use driga_proto::time::Millis;

use crate::processes::AgentProcess;
use crate::scan::Scan;

/// Within this time, a call that needs no approval has started or finished.
const GRACE: Millis = 300;
/// Process start times are coarse, and a record may be stamped just after its command starts.
const CLOCK_SLACK: Millis = 100;
/// How long after a hook's own start a child process is taken for a command.
pub const AFTER_HOOK: Millis = 20;

/// What an agent's terminal title says.
#[derive(Clone, Copy, PartialEq)]
pub enum Title {
    Asking,
    Working,
}

/// What a process can be asked about its pending calls.
pub struct Probe<'a> {
    pub process: &'a AgentProcess,
    /// Nobody could answer, or everything is approved in advance.
    pub unattended: bool,
    /// Reads the agent's state from its terminal's title, if it shows one there.
    pub read_title: Option<fn(&str) -> Option<Title>>,
    pub covers_workers: bool,
}

impl Probe<'_> {
    /// None when the transcripts alone settle the state.
    pub fn report(&self, scan: &mut Scan, transcripts: &[Arc<Transcript>]) -> Option<Report> {
        scan.found.follows_transcripts = true;
        let open = transcripts.iter().filter(|transcript| transcript.turn == Turn::Open);
        let doubtful = |call: &&Call| matches!(call.gate, Gate::Likely | Gate::Possible);
        let calls: Vec<_> = open.flat_map(|transcript| &transcript.pending).filter(doubtful).collect();
        let issued = calls.iter().map(|call| call.at.unwrap_or(scan.now)).max()?;
        if self.unattended {
            return None;
        }
        scan.note_uncertain(issued);

        let events = transcripts.iter().flat_map(|transcript| scan.hook_events(self.process, &transcript.native_id));
        let events: Vec<_> = events.collect();
        let dialogs = events.iter().filter(|event| event.kind == Kind::AskedPermission);
        let asked_at = dialogs.map(|event| event.at).max().filter(|&at| at >= issued - CLOCK_SLACK);
        let runs_since = asked_at.map_or(issued - CLOCK_SLACK, |at| at + AFTER_HOOK);

        let title = self.pane_title(scan)?;
        let title = self.read_title.and_then(|read| read(&title));
        let (title_asks, title_works) = (title == Some(Title::Asking), title == Some(Title::Working));
        let waiting = Status::Waiting(Reason::Permission);
        let (status, source, detail) = if title_works {
            (Status::Busy, "pane title", "it says Working")
        } else if !title_asks && scan.processes.has_child_since(self.process.id, runs_since) {
            (Status::Busy, "processes", "a command started after the call")
        } else if asked_at.is_some() {
            (waiting, HOOK, "it asked for permission")
        } else if title_asks {
            (waiting, "pane title", "it says Action Required")
        } else if scan.now - issued < GRACE {
            return None;
        } else if calls.iter().any(|call| call.gate == Gate::Likely) {
            (waiting, "processes", "the call has no result, and no command is running")
        } else if !events.is_empty() {
            (Status::Busy, "processes", "its hooks are working, and none has reported a dialog")
        } else {
            (Status::Undecided, "processes", "nothing shows whether the call is running or awaits approval")
        };
        let covers_workers = self.covers_workers;
        Some(Report { status, at: None, source, detail: detail.into(), inferred: source != HOOK, covers_workers })
    }

    /// The title of the process's tmux pane. Empty if it has none, and None until tmux first answers.
    fn pane_title(&self, scan: &mut Scan) -> Option<String> {
        let pane =
            self.process.tmux_socket.as_ref().zip(self.process.tty.as_ref()).filter(|_| self.read_title.is_some());
        let Some((socket, tty)) = pane else { return Some(String::new()) };
        let title = scan.pane_titles.of(socket, tty);
        scan.await_answer(title.due_at);
        title.text
    }
}
