//! Parses `sessions/<pid>.json`, where each Claude process says what it is doing.

use std::io;
use std::path::Path;
use std::time::Duration;

use driga_proto::time::{self, Millis, SECOND};
use driga_proto::v1::Reason;

use super::{AGENT, is_made_from_prompt};
use crate::capture::Policy;
use crate::evidence::{Presence, Report, SessionKey, Status};
use crate::sources::processes::{Entry, system};
use crate::sources::reading::file::{Stamp, read_small};
use crate::sources::reading::json::{self, record};

const LARGEST: u64 = 1024 * 1024;
const RETRIES: usize = 5;
const RETRY_AFTER: Duration = Duration::from_millis(2);

record!(Fields {
    pid, pid_domain = "pidDomain", proc_start = "procStart", session_id = "sessionId", cwd, version, entrypoint, name, name_source = "nameSource",
    tmux, status, waiting_for = "waitingFor", started_at = "startedAt", session_since = "sessionSince",
    status_updated_at = "statusUpdatedAt",
});

#[derive(Clone)]
pub struct StatusFile {
    pub stamp: Stamp,
    pub pid: u32,
    start: Option<u64>,
    /// The process was in another pid namespace, so it may be running unseen.
    pub is_foreign: bool,
    /// With no process yet.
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
        let name = |json: crate::sources::reading::json::Json| Policy::name(&json.text()?);
        let is_titled = matches!(fields.name_source.word(), "auto" | "user") && !is_made_from_prompt(fields.name);
        let started_at: Option<Millis> = fields.started_at.millis();
        let report = report(&fields);
        let unknown_status = name(fields.status).filter(|_| report.is_none() && fields.status.word() != "waiting");
        let presence = Presence {
            session: SessionKey::of(AGENT, &id),
            agent: AGENT.into(),
            native_id: Some(id),
            tie: "its status file names the session",
            since: started_at,
            started_at: fields.session_since.millis().or(started_at),
            is_scripted: fields.entrypoint.word().starts_with("sdk"),
            report,
            cwd: fields.cwd.string(),
            title: fields.name.text().filter(|_| is_titled).and_then(|title| policy.title(&title)),
            version: name(fields.version),
            // A nested `claude -p` repeats its parent's pane.
            pane: name(fields.tmux).filter(|_| fields.entrypoint.word() == "cli"),
            ..Presence::default()
        };
        let start = fields.proc_start.raw().trim_matches('"').parse().ok().filter(|_| system::START_IS_TICKS);
        let domain = fields.pid_domain.word();
        let is_foreign = domain.contains("pid:[") && system::namespace().is_some_and(|own| !domain.ends_with(&own));
        Some(Self { stamp, pid: fields.pid.number()?, start, is_foreign, presence, unknown_status })
    }

    /// A dialog that the user opens hides the status, which is still what it was.
    pub fn after(mut self, earlier: Option<&Self>) -> Self {
        let earlier =
            earlier.filter(|it| it.presence.session == self.presence.session && self.unknown_status.is_none());
        let report = earlier.and_then(|earlier| earlier.presence.report.clone());
        self.presence.report =
            self.presence.report.or(report.filter(|it| matches!(it.status, Status::Idle | Status::Background)));
        self
    }

    /// The process that wrote this file, if it still runs. SIGKILL leaves the file, and pids are reused.
    pub fn process(&self, looks_like_claude: bool) -> Option<Entry> {
        let entry = system::entry(self.pid).filter(|_| system::is_own(self.pid))?;
        let could_have_written = looks_like_claude && entry.started_at <= self.stamp.modified_at() + SECOND;
        self.start.map_or(could_have_written, |start| start == entry.id.start).then_some(entry)
    }
}

fn report(fields: &Fields) -> Option<Report> {
    let (status, inferred) = match (fields.status.word(), fields.waiting_for.word()) {
        ("busy", _) => (Status::Busy, false),
        ("idle", _) => (Status::Idle, false),
        ("shell", _) => (Status::Background, false),
        ("waiting", "permission prompt") => (Status::Waiting(Reason::Permission), false),
        ("waiting", "input needed") => (Status::Waiting(Reason::Question), false),
        // The user may have opened it, so the transcript decides.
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
