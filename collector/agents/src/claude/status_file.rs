//! Parses `sessions/<pid>.json`, where each Claude process says what it is doing.

use std::io;
use std::path::Path;
use std::time::Duration;

use driga_host::files::{Stamp, read_small};
use driga_model::capture::Policy;
use driga_model::evidence::{Presence, Reason, Report, SessionKey, Status};
use driga_proto::time::{
    Millis, SECOND, {self},
};

use super::process_start::ProcessStart;
use super::writer::{Domain, Writer};
use super::{AGENT, is_made_from_prompt};
use crate::reading::json::{
    record, {self},
};

const LARGEST: u64 = 1024 * 1024;
const RETRIES: usize = 5;
const RETRY_AFTER: Duration = Duration::from_millis(2);

record!(Fields {
    pid, pid_domain = "pidDomain", proc_start = "procStart", session_id = "sessionId", cwd, version, entrypoint, name, name_source = "nameSource",
    tmux, status, waiting_for = "waitingFor", started_at = "startedAt", session_since = "sessionSince",
    status_updated_at = "statusUpdatedAt", parked_job_id = "parkedJobId", spare,
    messaging_socket_path = "messagingSocketPath",
});

#[derive(Clone)]
pub struct StatusFile {
    pub stamp: Stamp,
    pub pid: u32,
    pub start: Option<ProcessStart>,
    pub domain: Option<Domain>,
    /// Set once the monitor has looked for the process that wrote the file.
    pub writer: Option<Writer>,
    pub is_overwritten: bool,
    /// The process runs no session: it moved its own to the background, or is a spare that waits to be given one.
    pub is_vacant: bool,
    /// The session as the file describes it, not yet tied to a process.
    pub presence: Presence,
    /// A status that this release does not know.
    pub unknown_status: Option<String>,
}

impl StatusFile {
    /// The file is rewritten in place, so a fresh one that does not parse gets a moment.
    pub fn read(path: &Path, stamp: Stamp, policy: Policy) -> io::Result<Self> {
        if stamp.size > LARGEST {
            return Err(io::Error::other("it is over 1 MiB, so it is not a status file"));
        }
        for _ in 0..RETRIES {
            if let Some(file) = Self::parse(&read_small(path)?, stamp, policy) {
                return Ok(file);
            }
            if time::now() - stamp.modified_at() > SECOND {
                break;
            }
            std::thread::sleep(RETRY_AFTER);
        }
        Err(io::Error::other("it is not a status file"))
    }

    fn parse(text: &str, stamp: Stamp, policy: Policy) -> Option<Self> {
        let fields: Fields = json::parse(text)?;
        let id = fields.session_id.string().filter(|id| !id.contains('/'))?;
        let name = |json: crate::reading::json::Json| Policy::name(&json.text()?);
        let is_titled = matches!(fields.name_source.word(), "auto" | "user") && !is_made_from_prompt(fields.name);
        let started_at: Option<Millis> = fields.started_at.millis();
        let report = report(&fields);
        let unknown_status = name(fields.status).filter(|_| report.is_none() && fields.status.word() != "waiting");
        let is_dialog = (fields.status.word(), fields.waiting_for.word()) == ("waiting", "dialog open");
        let presence = Presence {
            session: SessionKey::of(AGENT, &id),
            agent: AGENT.into(),
            native_id: Some(id),
            tie: "its status file names the session",
            since: started_at,
            started_at: fields.session_since.millis().or(started_at),
            is_scripted: fields.entrypoint.word().starts_with("sdk"),
            report,
            dialog_at: is_dialog.then(|| fields.status_updated_at.millis().unwrap_or(stamp.modified_at())),
            cwd: fields.cwd.string(),
            title: fields.name.text().filter(|_| is_titled).and_then(|title| policy.title(&title)),
            version: name(fields.version),
            // A nested `claude -p` repeats its parent's pane.
            pane: name(fields.tmux).filter(|_| fields.entrypoint.word() == "cli"),
            message_socket: fields.messaging_socket_path.string().map(Into::into),
            ..Presence::default()
        };
        let start = ProcessStart::parse(fields.proc_start.raw().trim_matches('"'));
        let domain = Domain::parse(fields.pid_domain.word());
        Some(Self {
            stamp,
            pid: fields.pid.number()?,
            start,
            domain,
            writer: None,
            is_overwritten: false,
            is_vacant: !fields.parked_job_id.word().is_empty() || fields.spare.raw() == "true",
            presence,
            unknown_status,
        })
    }

    pub fn is_from_same_process(&self, other: &Self) -> bool {
        (self.pid, self.start, &self.domain) == (other.pid, other.start, &other.domain)
    }

    /// The file still ties the session to its process, but its status is out of date.
    pub fn overwritten(self) -> Self {
        Self { is_overwritten: true, presence: Presence { report: None, dialog_at: None, ..self.presence }, ..self }
    }

    /// Carries over what was known of the same process. A dialog hides the status that came before it.
    pub fn after(mut self, earlier: Option<&Self>) -> Self {
        let Some(earlier) = earlier.filter(|it| self.is_from_same_process(it)) else { return self };
        self.writer =
            earlier.writer.clone().filter(|writer| self.start.is_some() && matches!(writer, Writer::Running(_)));
        if self.presence.dialog_at.is_some() && earlier.presence.session == self.presence.session {
            // A wait shows, as `busy` does, that a turn was in progress.
            let status = |it: Status| if matches!(it, Status::Waiting(_)) { Status::Busy } else { it };
            self.presence.report = earlier.presence.report.clone().map(|it| Report { status: status(it.status), ..it });
        }
        self
    }
}

fn report(fields: &Fields) -> Option<Report> {
    let (status, inferred) = match (fields.status.word(), fields.waiting_for.word()) {
        ("busy", _) => (Status::Busy, false),
        ("idle", _) => (Status::Idle, false),
        ("shell", _) => (Status::Background, false),
        ("waiting", "permission prompt") => (Status::Waiting(Reason::Permission), false),
        ("waiting", "input needed") => (Status::Waiting(Reason::Question), false),
        // The user may have opened this dialog, which only the transcript can show.
        ("waiting", "dialog open") => return None,
        ("waiting", _) => (Status::Waiting(Reason::Permission), true),
        _ => return None,
    };
    // An unfamiliar `waitingFor` could hold the call's input.
    let detail = match status {
        Status::Waiting(_) if !inferred => fields.waiting_for.word(),
        Status::Background => "a background command is running",
        _ => fields.status.word(),
    };
    let at = fields.status_updated_at.millis();
    Some(Report { status, at, source: "status file", detail: detail.into(), inferred, covers_workers: true })
}
