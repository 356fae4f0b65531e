//! Says why a running Claude session's prompts do not reach Driga.
//!
//! Claude normally loads new hooks within seconds, so starting before they were installed proves nothing. A session
//! needs a restart only when it has since done something that runs a hook, and the spool shows that none ran.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use driga_host::files::{Stamp, names_in};
use driga_model::evidence::{SessionKey, State, Turn};
use driga_model::state::Session;
use driga_proto::gap;
use driga_proto::paths::Paths;
use driga_proto::spool::{DIRECTORY, file_name, parse_file_name};
use driga_proto::time::{
    Millis, SECOND, {self},
};
use driga_proto::v1::Gap;

use super::format::FORMAT;
use super::switches::{Layers, Switch, changed_at};
use crate::claude::AGENT;
use crate::hooks::{Launcher, Running, installed_in};
use crate::processes::{AgentProcess, Processes};

/// How long Claude may take to load changed settings, and a hook to reach the spool.
const DELAY: Millis = 4 * SECOND;
/// A spool with this many files may have lost its oldest, since the hook keeps it bounded.
const FULL_SPOOL: usize = 100;

/// A live session that has a terminal of its own, or a program that drives it.
#[derive(Clone)]
pub struct ClaudeSession {
    pub key: SessionKey,
    pub cwd: Option<String>,
    /// The user's settings file for this session.
    pub(super) settings: PathBuf,
    /// Its id and where it runs.
    pub(super) name: String,
    native_id: String,
    /// None if a program drives it, or its process cannot be seen.
    process: Option<Arc<AgentProcess>>,
    /// Set while it waits for the user.
    pub(super) waits_since: Option<Millis>,
    /// When it last took a message or finished a turn. Each of those runs a hook.
    hook_due_at: Option<Millis>,
}

/// Why a session's hooks do not run.
pub(super) enum Obstacle {
    NotInstalled,
    Off(Switch),
    Stale,
    /// It started before the hooks were installed, and has not loaded them.
    NeedsRestart,
    /// It started with the hooks in place, and runs none.
    Unexplained,
    /// Its dialog opened before the hooks were installed. Nothing says that its next will not be offered.
    AskedEarlier,
}

impl ClaudeSession {
    pub fn all(running: &Running, is_wanted: &dyn Fn(&Session) -> bool) -> Vec<Self> {
        let Running { sessions, processes, paths, .. } = running;
        let is_lead = |it: &&Session| it.agent() == AGENT && it.is_live() && it.parent().is_none() && is_wanted(it);
        // The hooks of a session in a container cannot reach Driga.
        let leads = sessions.values().filter(is_lead).filter(|it| it.placement().is_none());
        let mut all: Vec<_> = leads.map(|it| Self::of(it, processes, paths)).collect();
        all.sort_by_key(|session| session.key);
        all
    }

    fn of(session: &Session, processes: &Processes, paths: &Paths) -> Self {
        let presence = session.live_presence();
        let id = presence.filter(|it| !it.is_scripted).and_then(|it| it.process);
        let process = processes.of(AGENT).find(|it| Some(it.id) == id).cloned();
        let root = process.as_ref().and_then(|it| it.root_variable.clone()).unwrap_or(paths.home.join(".claude"));
        let directory = session.cwd().map(|cwd| format!(" in {}", paths.abbreviate(Path::new(cwd))));
        let terminal = presence.and_then(|it| it.pane.as_ref().or(it.tty.as_ref())).map(|it| format!(" ({it})"));
        let hook_due_at = session.transcript().and_then(|it| match it.turn {
            Turn::Finished => it.turn_at,
            _ => it.prompted_at,
        });
        Self {
            key: session.key,
            cwd: session.cwd().cloned(),
            settings: root.join(FORMAT.file),
            name: format!("session {}{}{}", session.key, directory.unwrap_or_default(), terminal.unwrap_or_default()),
            native_id: session.native_id().cloned().unwrap_or_default(),
            process,
            waits_since: (session.verdict.state == State::Waiting).then(|| session.verdict.since.unwrap_or_default()),
            hook_due_at,
        }
    }

    /// For a session with no prompt on offer: that it waits or needs a restart, and why.
    pub fn gap(&self, running: &Running) -> Option<Gap> {
        let obstacle = self.urgent_obstacle(running);
        self.waits_since.map(|_| self.waiting_gap(obstacle.as_ref())).or_else(|| Some(self.hooks_gap(&obstacle?)))
    }

    /// Reports only hooks that are installed and do not run, for a view that shows the waits anyway.
    pub fn broken_hooks_gap(&self, running: &Running) -> Option<Gap> {
        self.urgent_obstacle(running).filter(Obstacle::is_fault).map(|obstacle| self.hooks_gap(&obstacle))
    }

    fn waiting_gap(&self, obstacle: Option<&Obstacle>) -> Gap {
        let (cause, fix) = obstacle.map(|obstacle| self.explain(obstacle)).unzip();
        let (cause, fix) = (cause.map(|it| format!(": {it}")), fix.flatten().map(|it| format!(". {it}")));
        let message = format!("{} waits, with no prompt to answer here{}", self.name, cause.unwrap_or_default());
        gap("waiting", message, format!("Answer it with `driga agents jump {}`{}", self.key, fix.unwrap_or_default()))
    }

    pub(super) fn hooks_gap(&self, obstacle: &Obstacle) -> Gap {
        let (cause, fix) = self.explain(obstacle);
        gap("hooks", format!("{} cannot be answered from Driga: {cause}", self.name), fix.unwrap_or_default())
    }

    /// The cause, and its fix if it needs one.
    fn explain(&self, obstacle: &Obstacle) -> (String, Option<String>) {
        let install = || Some("To answer from Driga, run `driga setup`".into());
        match obstacle {
            Obstacle::NotInstalled => ("Driga's hooks are not installed".into(), install()),
            Obstacle::Stale => ("the hooks name another binary or data directory".into(), install()),
            Obstacle::Off(switch) => (format!("no hook runs while {}", switch.cause), Some(switch.fix.clone())),
            Obstacle::NeedsRestart => (
                "it needs a restart, because it has not loaded the hooks that were installed after it started".into(),
                Some(format!("To restart session {}, exit it and run `claude --resume {}`", self.key, self.native_id)),
            ),
            Obstacle::Unexplained => (
                "it has run none of the installed hooks".into(),
                Some("Type /status and /hooks in it, to see whether Claude rejects or overrides your settings".into()),
            ),
            Obstacle::AskedEarlier => ("it asked before the hooks were installed".into(), None),
        }
    }

    /// Watches ask often, so a project's settings are read only for a session that waits or has missed a hook.
    fn urgent_obstacle(&self, running: &Running) -> Option<Obstacle> {
        let obstacle = || {
            let (session, paths) = (self.clone(), running.paths.clone());
            running.look(self.cwd.as_deref().unwrap_or("/"), move || session.obstacle(&paths))?
        };
        if self.waits_since.is_some() {
            return obstacle();
        }
        let process = self.process.as_ref().filter(|_| self.hook_due_at.is_some())?;
        let may_need_restart = Stamp::at(&self.settings).is_some()
            && process.started_at < changed_at(&self.settings)
            && !spool(running.paths).join(file_name(process.id.pid, &self.native_id)).exists();
        may_need_restart.then(obstacle)?.filter(|obstacle| matches!(obstacle, Obstacle::NeedsRestart))
    }

    pub(super) fn obstacle(&self, paths: &Paths) -> Option<Obstacle> {
        let process = self.process.as_ref()?;
        let own = installed_in(&self.settings, &FORMAT)?;
        if own.is_empty() {
            return Some(Obstacle::NotInstalled);
        }
        let layers = Layers::read(paths, &self.settings, self.cwd.as_deref().map(Path::new), Some(process));
        let heard_at = self.heard_at(paths, process);
        // A hook that ran outweighs any reading of the settings.
        if let Some(switch) = layers.switch().filter(|switch| heard_at < Some(switch.since + DELAY)) {
            return Some(Obstacle::Off(switch));
        }
        if heard_at.is_some() {
            return None;
        }
        let installed_at = changed_at(&self.settings);
        let is_older = process.started_at < installed_at;
        if !self.has_missed_a_hook(paths, layers.changed_at()) {
            let asked_earlier = is_older && self.waits_since.is_some_and(|since| since < installed_at);
            return asked_earlier.then_some(Obstacle::AskedEarlier);
        }
        let launcher = Launcher::new(paths).ok()?;
        let is_current = own.iter().any(|(event, handler)| handler["command"] == launcher.command(AGENT, event, false));
        Some(match (is_current, is_older) {
            (false, _) => Obstacle::Stale,
            (true, true) => Obstacle::NeedsRestart,
            (true, false) => Obstacle::Unexplained,
        })
    }

    /// When a hook of this process last ran. `/clear` changes the session's id, and a wrapper changes the hook's pid.
    fn heard_at(&self, paths: &Paths, process: &AgentProcess) -> Option<Millis> {
        let is_its = |name: &String| {
            parse_file_name(name).is_some_and(|(pid, id)| pid == process.id.pid || id == self.native_id)
        };
        let spool = spool(paths);
        let times = names_in(&spool).filter(is_its).filter_map(|name| Stamp::at(&spool.join(name)));
        times.map(|stamp| stamp.modified_at()).max().filter(|at| *at >= process.started_at - SECOND)
    }

    fn has_missed_a_hook(&self, paths: &Paths, settings_changed_at: Millis) -> bool {
        let since = self.process.as_ref().map(|it| it.started_at).max(Some(settings_changed_at + DELAY));
        let is_overdue = |at: &Millis| Some(*at) > since && *at + DELAY < time::now();
        self.hook_due_at.filter(is_overdue).is_some_and(|at| spool_reaches_back_to(paths, at))
    }
}

impl Obstacle {
    pub(super) fn is_fault(&self) -> bool {
        !matches!(self, Self::NotInstalled | Self::AskedEarlier)
    }
}

fn spool(paths: &Paths) -> PathBuf {
    paths.data_dir.join(DIRECTORY).join(AGENT)
}

/// Whether a hook that ran then would still be on record. The data directory may have been deleted since.
fn spool_reaches_back_to(paths: &Paths, at: Millis) -> bool {
    let Ok(data_dir) = paths.data_dir.metadata() else { return false };
    let created_at = data_dir.created().ok().and_then(|it| jiff::Timestamp::try_from(it).ok());
    let spool = spool(paths);
    let stamps: Vec<_> = names_in(&spool).filter_map(|name| Stamp::at(&spool.join(name))).collect();
    created_at.is_none_or(|it| it.as_millisecond() < at)
        && (stamps.len() < FULL_SPOOL || stamps.iter().any(|stamp| stamp.modified_at() < at - DELAY))
}
