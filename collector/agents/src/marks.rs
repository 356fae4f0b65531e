//! What a process's environment says of where it came from.

use std::path::{Path, PathBuf};

use driga_host::containers;
use driga_host::processes::shared::{Shared, is_driven, shared};
use driga_host::processes::{Environment, same_directory, system};
use driga_model::evidence::{Presence, SessionKey};

use crate::processes::MarkVariables;
use crate::registry::AGENTS;

/// The session that a process's environment names as its origin.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub agent: &'static str,
    pub variable: &'static str,
    pub session: SessionKey,
    /// The agent's process, which outlasts `/clear`.
    pub pid: Option<u32>,
    /// The agent's directory, if it is not the default.
    pub profile: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The process has this collector's user and home directory. Otherwise its marks are not read.
    pub is_ours: bool,
    /// The process has this user and no `HOME`, as after overwriting its environment. Only its parent can say whose it is.
    pub is_bare: bool,
    /// The process is bare because the system hides its environment, as macOS does for Apple's own programs.
    pub is_hidden: bool,
    pub has_other_home: bool,
    pub is_headless: bool,
    pub marks: Vec<Mark>,
    /// The agents that have marked it, but whose marks never name a session.
    pub flagged_by: Vec<&'static str>,
    pub tmux_server: Option<u32>,
}

impl Origin {
    pub fn of(pid: u32, name: &str, own_home: &Path) -> Self {
        if !system::is_own(pid) {
            return Self::default();
        }
        let environment = Environment::of(pid);
        let home = environment.get("HOME");
        let is_headless = shared(name) == Some(Shared::Browser) && is_driven(&system::command_line(pid));
        // A container's marks could name any session, so only descent ties its processes to one.
        if containers::of_process(pid).is_some() {
            return Self { is_ours: true, is_headless, ..Self::default() };
        }
        if !home.is_some_and(|home| is_own_home(Path::new(home), own_home)) {
            return Self {
                is_bare: home.is_none(),
                is_hidden: environment.is_hidden(),
                has_other_home: home.is_some(),
                is_headless,
                ..Self::default()
            };
        }
        let marks = AGENTS.iter().filter_map(|agent| {
            let names = agent.marks();
            let variable = names.session_id?;
            let id = environment.get(variable).filter(|id| !agent.is_chat_session(id))?;
            let named_pid = environment.pid(names.session_pid.or(names.launcher_pid));
            Some(Mark {
                agent: agent.name(),
                variable,
                session: SessionKey::of(agent.name(), id),
                pid: named_pid.and_then(|named| system::outer_pid(named, pid)),
                profile: environment.get(agent.home().variable).map(Into::into),
            })
        });
        // An agent that names its pid says nothing more once that process has gone.
        let may_run =
            |names: MarkVariables| environment.pid(names.session_pid).is_none_or(|it| system::entry(it).is_some());
        let flagging = AGENTS.iter().filter(|it| it.marks().session_id.is_none() && environment.has(it.marks().flag));
        let flagging = flagging.filter(|agent| may_run(agent.marks()));
        Self {
            is_ours: true,
            is_bare: false,
            is_hidden: false,
            has_other_home: false,
            is_headless,
            marks: marks.collect(),
            flagged_by: flagging.map(|agent| agent.name()).collect(),
            tmux_server: environment.get("TMUX").and_then(|tmux| tmux.rsplit(',').nth(1)?.parse().ok()),
        }
    }
}

/// On macOS a sandboxed application's `HOME` is its container. That path is not resolved, because a look into it can
/// make macOS ask the user whether Driga may "access data from other apps".
fn is_own_home(home: &Path, own_home: &Path) -> bool {
    !home.starts_with(own_home.join("Library/Containers")) && same_directory(home, own_home)
}

/// Whether an environment carries the marks of one of these live sessions, or marks that may be those of one.
pub fn is_marked_by(environment: &Environment, live: &[&Presence]) -> bool {
    AGENTS.iter().any(|agent| {
        let names = agent.marks();
        let session =
            names.session_id.and_then(|name| environment.get(name)).map(|id| SessionKey::of(agent.name(), id));
        let session_pid = environment.pid(names.session_pid);
        // A session's id changes when it is cleared, so the flag is ignored only for an agent that names its pid too.
        let is_precise = names.session_pid.is_some() && (session.is_some() || environment.has(names.session_pid));
        let is_flagged = environment.has(names.flag) && !is_precise;
        live.iter().any(|presence| {
            Some(presence.session) == session
                || [presence.process, presence.host].iter().flatten().any(|process| Some(process.pid) == session_pid)
                || (is_flagged && presence.agent == agent.name())
        })
    })
}
