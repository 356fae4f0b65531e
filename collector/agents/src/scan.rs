//! What an agent's monitor is given to find the live sessions with, and what it reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use driga_host::places::Places;
use driga_host::{guarded_folders, tmux};
use driga_model::capture::Policy;
use driga_model::evidence::{Presence, Transcript};
use driga_proto::gap;
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use driga_proto::v1::Gap;

use crate::layout::{Layout, resolve};
use crate::processes::{AgentProcess, Processes};
use crate::prompts::Offer;
use crate::walk;

/// A pane's name changes only when the user moves the pane or renames its session.
const PANE_NAME_FRESH_FOR: Duration = Duration::from_secs(60);

/// Why a directory on a mount that hangs is [`unreadable`].
pub const UNRESPONSIVE: &str = "it does not answer";

/// Finds an agent's live sessions. It runs on the engine's thread, so it never waits for another program.
pub trait Monitor: Send {
    fn observe(&mut self, scan: &mut Scan);

    /// The prompts that have come since the last call, for an agent whose prompts do not come through a hook.
    fn take_offers(&mut self) -> Vec<Offer> {
        Vec::new()
    }
}

/// Brings transcripts up to date and returns those that could be read.
pub type Load<'a> = dyn FnMut(Vec<PathBuf>) -> Vec<Arc<Transcript>> + 'a;

/// What a monitor may look at, and where it leaves what it finds.
pub struct Scan<'a> {
    pub source: &'static dyn Layout,
    pub roots: &'a [PathBuf],
    pub paths: &'a Paths,
    pub policy: Policy,
    pub now: Millis,
    pub stalled_after: Millis,
    /// A transcript may have come or gone since the monitor last ran.
    pub has_new_files: bool,
    /// Only the shared collector answers prompts.
    pub takes_prompts: bool,
    pub processes: &'a mut Processes,
    pub load: &'a mut Load<'a>,
    pub pane_titles: &'a mut tmux::Titles,
    /// Every look into a project's directory goes through this.
    pub places: &'a Places,
    pub found: Observation,
}

#[derive(Default)]
pub struct Observation {
    pub presences: Vec<Presence>,
    pub gaps: Vec<Gap>,
    /// Readings that no transcript holds.
    pub quotas: Vec<driga_model::evidence::Quota>,
    /// [`Place::Workers`] directories to watch.
    pub watch: Vec<PathBuf>,
    /// A report was worked out from a transcript, so the monitor must run again after each new record.
    pub follows_transcripts: bool,
    /// Set while a report can change without any file event, to the time when that began. The engine then polls.
    pub uncertain_since: Option<Millis>,
    /// Until when it is worth waiting for another program that has been asked something.
    pub answer_due_at: Option<Millis>,
}

impl Scan<'_> {
    /// This agent's processes that could be sessions, oldest first.
    pub fn candidates(&self) -> Vec<Arc<AgentProcess>> {
        self.processes.of(self.source.name()).filter(|process| !process.helper).cloned().collect()
    }

    /// Asks tmux for the pane of each session that was found, unless its agent has named one.
    pub fn name_panes(&mut self) {
        let mut presences = std::mem::take(&mut self.found.presences);
        for presence in presences.iter_mut().filter(|it| it.pane.is_none() && !it.is_scripted) {
            let process = self.processes.agents().find(|it| Some(it.id) == presence.process).cloned();
            presence.pane = process.and_then(|it| Policy::name(&self.pane_of(&it, PANE_NAME_FRESH_FOR)?.name));
        }
        self.found.presences = presences;
    }

    /// The process's tmux pane, as tmux last gave it. If that is no longer fresh, tmux is asked again.
    pub(crate) fn pane_of(&mut self, process: &AgentProcess, fresh_for: Duration) -> Option<tmux::Pane> {
        let (socket, tty) = process.tmux_socket.as_ref().zip(process.tty.as_ref())?;
        let (pane, due_at) = self.pane_titles.pane(socket, tty, process.started_at, fresh_for);
        self.await_answer(due_at);
        pane
    }

    pub(crate) fn gap(&mut self, message: String, fix: impl Into<String>) {
        self.found.gaps.push(gap(self.source.name(), message, fix));
    }

    pub(crate) fn note_uncertain(&mut self, since: Millis) {
        self.found.uncertain_since = self.found.uncertain_since.max(Some(since));
    }

    pub(crate) fn await_answer(&mut self, due_at: Option<Millis>) {
        self.found.answer_due_at = self.found.answer_due_at.max(due_at);
    }

    /// Loads these leads' workers, and has their directories watched.
    pub(crate) fn load_workers(&mut self, leads: &[Arc<Transcript>]) -> Vec<Arc<Transcript>> {
        let directories: Vec<_> = leads.iter().filter_map(|lead| self.source.workers_of(lead)).collect();
        let files = directories.iter().flat_map(|directory| self.transcripts_in(directory, true)).collect();
        (self.load)(files)
    }

    /// [`Layout::other_roots`] with their links resolved. A container has none.
    pub(crate) fn other_roots(&self) -> Vec<PathBuf> {
        let on_host = (!self.processes.is_in_container()).then(|| self.source.other_roots(&self.paths.home));
        on_host.into_iter().flatten().map(resolve).collect()
    }

    pub fn transcripts_in(&mut self, directory: &Path, with_workers: bool) -> Vec<PathBuf> {
        let root_among = |roots: &[PathBuf]| roots.iter().find(|root| directory.starts_with(root)).cloned();
        let Some(root) = root_among(self.roots).or_else(|| root_among(&self.other_roots())) else { return Vec::new() };
        let found = walk::walk(self.source, &root, directory, with_workers);
        found.unreadable.iter().for_each(|(path, error)| self.unreadable(path, error));
        self.found.watch.extend(found.worker_directories);
        found.transcripts
    }

    pub(crate) fn list(&mut self, directory: &Path) -> Vec<PathBuf> {
        walk::list(directory).inspect_err(|error| self.unreadable(directory, error)).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn unreadable(&mut self, path: &Path, error: &dyn std::fmt::Display) {
        self.found.gaps.push(unreadable(self.source.name(), &self.paths.abbreviate(path), error));
    }

    /// Lists a process that no transcript could be tied to, and says why.
    pub(crate) fn unmatched(&mut self, process: &AgentProcess) {
        let (agent, pid) = (self.source.name(), process.id.pid);
        let root = self.root_of(process);
        if self.roots.contains(&root) {
            let message =
                format!("process {pid} has no session on disk that Driga can match to it, so its state is unknown");
            self.gap(message, "Look at its terminal: it may be at a start-up dialog, or not yet prompted");
        } else {
            let root = self.paths.abbreviate(root);
            let config = self.paths.abbreviate(&self.paths.config);
            let message = format!("process {pid} keeps its files in {root}, which Driga does not read");
            self.gap(message, format!("Add `{agent} = [{root:?}]` under [roots] in {config}"));
        }
        self.found.follows_transcripts = true;
        self.found.presences.push(process.presence(self.policy));
    }

    /// The processes that keep their files where Driga looks. The others are listed as unmatched.
    pub(crate) fn covered(&mut self, processes: Vec<Arc<AgentProcess>>) -> Vec<Arc<AgentProcess>> {
        let (covered, elsewhere): (Vec<_>, Vec<_>) =
            processes.into_iter().partition(|process| self.roots.contains(&self.root_of(process)));
        elsewhere.iter().for_each(|process| self.unmatched(process));
        covered
    }

    pub(crate) fn root_of(&self, process: &AgentProcess) -> PathBuf {
        if let Some(root) = process.contained.as_ref().and_then(|contained| contained.root.clone()) {
            return root;
        }
        let named = self.source.home().directory_for(process.root_variable.clone(), &self.paths.home);
        if self.roots.contains(&named) { named } else { self.places.real_path(&named).unwrap_or(named) }
    }
}

pub fn unreadable(agent: &str, path: &str, error: &dyn std::fmt::Display) -> Gap {
    let cause = error.to_string();
    let fix = match cause.as_str() {
        UNRESPONSIVE => "Reconnect or unmount that file system",
        cause => {
            guarded_folders::fix_for(cause).unwrap_or("Check its permissions, or remove it if it is not the agent's")
        }
    };
    gap(agent, format!("could not read {path}: {cause}"), fix)
}
