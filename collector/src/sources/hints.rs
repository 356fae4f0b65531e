//! Tells a pending approval from a running tool, for a session whose files cannot.

use std::sync::Arc;

use driga_proto::time::Millis;
use driga_proto::v1::Reason;

use super::Scene;
use super::processes::AgentProcess;
use crate::evidence::{Call, Gate, Report, Status, Transcript, Turn};

/// A call that needs no approval has started or finished by then.
const GRACE: Millis = 300;
/// Process start times are coarse, and a record may be stamped just after its command starts.
const CLOCK_SLACK: Millis = 100;

/// What a process can be asked about its pending calls.
pub struct Probe<'a> {
    pub process: &'a AgentProcess,
    /// Nobody could answer, or everything is approved in advance.
    pub unattended: bool,
    /// The terminal's title shows the agent's state.
    pub trust_title: bool,
    pub covers_workers: bool,
}

impl Probe<'_> {
    /// None when the transcripts leave no doubt.
    pub fn report(&self, scene: &mut Scene, transcripts: &[Arc<Transcript>]) -> Option<Report> {
        scene.found.follows_transcripts = true;
        let open = transcripts.iter().filter(|transcript| transcript.turn == Turn::Open);
        let doubtful = |call: &&Call| matches!(call.gate, Gate::Likely | Gate::Possible);
        let calls: Vec<_> = open.flat_map(|transcript| &transcript.pending).filter(doubtful).collect();
        let issued = calls.iter().map(|call| call.at.unwrap_or(scene.now)).max()?;
        if self.unattended {
            return None;
        }
        scene.doubt(issued);

        let pane = self.trust_title.then(|| scene.panes.of(self.process)).flatten();
        let title = pane.map_or("", |pane| pane.title.as_str());
        let (status, source, detail) = if title.contains("Action Required") {
            (Status::Waiting(Reason::Permission), "pane title", "it says Action Required")
        } else if title.starts_with('✦') {
            (Status::Busy, "pane title", "it says Working")
        } else if scene.processes.has_child_since(self.process.id, issued - CLOCK_SLACK) {
            (Status::Busy, "processes", "a command started after the call")
        } else if scene.now - issued < GRACE {
            return None;
        } else if calls.iter().any(|call| call.gate == Gate::Likely) {
            (Status::Waiting(Reason::Permission), "processes", "the call has no result, and no command is running")
        } else {
            (Status::Undecided, "processes", "nothing shows whether the call is running or awaits approval")
        };
        let covers_workers = self.covers_workers;
        Some(Report { status, at: None, source, detail: detail.into(), inferred: true, covers_workers })
    }
}
