//! Driga's extension for Pi, and what its events say of a session.

use std::path::{Path, PathBuf};

use driga_model::evidence::{Gate, HOOK, Reason, Report, Status, Transcript, Turn};
use driga_proto::paths::Paths;
use driga_proto::spool::{Event, Kind};
use driga_proto::time::Millis;

use crate::hooks::Plugin;

pub struct Extension;

impl Plugin for Extension {
    fn noun(&self) -> &'static str {
        "extension"
    }

    fn file(&self, root: &Path, _: &Paths) -> PathBuf {
        root.join("extensions/driga.js")
    }

    fn source(&self) -> &'static str {
        include_str!("extension.js")
    }
}

/// What the extension has said of a process's current session.
pub struct Heard {
    pub id: String,
    /// Newest first.
    pub events: Vec<Event>,
}

impl Heard {
    pub fn cwd(&self) -> Option<&String> {
        self.events.iter().find_map(|event| event.cwd.as_ref())
    }

    /// The extension gives Pi's mode as the role.
    pub fn is_scripted(&self) -> bool {
        self.events.iter().find_map(|event| event.role.as_deref()).is_some_and(|mode| mode != "tui")
    }

    /// When a dialog opened between turns. The user has then opened it, with an extension's command.
    pub fn users_dialog_at(&self) -> Option<Millis> {
        self.open_dialog().filter(|_| self.phase().is_none_or(|it| it.kind != Kind::Prompted)).map(|it| it.at)
    }

    /// None leaves the state to the transcript.
    pub fn report(&self, transcript: Option<&Transcript>) -> Option<Report> {
        let phase = self.phase()?;
        let (status, at, detail) = match self.open_dialog() {
            // The transcript can tell of a new turn before the extension's event is in the spool.
            _ if phase.kind != Kind::Prompted
                && transcript.is_some_and(|it| it.turn == Turn::Open && it.turn_at > Some(phase.at)) =>
            {
                return None;
            }
            _ if phase.kind != Kind::Prompted => (Status::Idle, phase.at, "it is at its prompt"),
            Some(dialog) => (Status::Waiting(reason(dialog, transcript)), dialog.at, "an extension's dialog is open"),
            None => (Status::Busy, phase.at, "it is working, and no dialog is open"),
        };
        let detail = detail.into();
        Some(Report { status, at: Some(at), source: HOOK, detail, inferred: false, covers_workers: false })
    }

    /// How the last turn ended, unless another has begun.
    pub fn ended_turn(&self) -> Option<Turn> {
        ending(self.phase()?.kind)
    }

    /// The last event that began or ended some work.
    fn phase(&self) -> Option<&Event> {
        self.events
            .iter()
            .find(|event| matches!(event.kind, Kind::Started | Kind::Prompted) || ending(event.kind).is_some())
    }

    /// [`Kind::Other`] says that a dialog has closed. Pi reports only the outermost of nested ones.
    fn open_dialog(&self) -> Option<&Event> {
        let last = self.events.iter().find(|event| event.kind != Kind::Prompted && ending(event.kind).is_none());
        last.filter(|event| matches!(event.kind, Kind::AskedPermission | Kind::AskedQuestion))
    }
}

fn ending(kind: Kind) -> Option<Turn> {
    match kind {
        Kind::Finished => Some(Turn::Finished),
        Kind::AtPrompt => Some(Turn::Interrupted),
        Kind::Failed => Some(Turn::Failed),
        Kind::RateLimited => Some(Turn::RateLimited),
        _ => None,
    }
}

/// Pi does not say what a dialog is for, so this goes by the call that it holds up.
fn reason(dialog: &Event, transcript: Option<&Transcript>) -> Reason {
    let has_call = |gate| transcript.is_some_and(|it| it.pending.iter().any(|call| call.gate == gate));
    let is_choice = dialog.kind == Kind::AskedPermission && (has_call(Gate::Possible) || has_call(Gate::Never));
    if !has_call(Gate::Question) && (has_call(Gate::Likely) || is_choice) {
        Reason::Permission
    } else {
        Reason::Question
    }
}
