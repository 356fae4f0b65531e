//! The engine's state at one moment. Views are functions of this and of the stored history.

use std::path::PathBuf;
use std::sync::Arc;

use driga_agents::processes::Processes;
use driga_agents::prompts::Prompts;
use driga_agents::{Agent, Observation};
use driga_model::config::Config;
use driga_model::evidence::{Presence, Quota, Transcript};
use driga_model::inbox::{Items, Stops};
use driga_model::state::{self, Ask, Clock, Sessions};
use driga_model::terminals::Terminals;
use driga_proto::paths::Paths;
use driga_proto::time;
use driga_proto::v1::{Gap, Mode};

/// Each directory that holds an agent's files.
pub type Roots = Vec<(&'static dyn Agent, PathBuf)>;

/// Those of `roots` that `others` lacks.
pub(crate) fn roots_only_in(roots: &Roots, others: &Roots) -> Vec<(&'static dyn Agent, PathBuf)> {
    let is_in_others =
        |agent: &str, root: &PathBuf| others.iter().any(|(it, other)| it.name() == agent && other == root);
    roots.iter().filter(|(source, root)| !is_in_others(source.name(), root)).cloned().collect()
}

/// What stays the same for as long as a collector runs.
pub struct Installation {
    pub paths: Paths,
    pub mode: Mode,
    pub machine: String,
}

pub struct Snapshot {
    /// Grows when a state, a prompt, an item or a sample changes. It stays while working sessions only write.
    pub state_revision: u64,
    /// Grows with each new configuration.
    pub config_revision: u64,
    pub config: Arc<Config>,
    pub roots: Arc<Roots>,
    /// `roots`, and the directories from which only transcripts are read. Most of those do not exist.
    pub history_roots: Arc<Roots>,
    /// The live sessions, with any others that the monitors looked at.
    pub sessions: Arc<Sessions>,
    /// The transcripts that the engine has read lately. The store may not have these readings yet.
    pub fresh_transcripts: Vec<Arc<Transcript>>,
    pub processes: Processes,
    /// The quota readings in `fresh_transcripts`' files.
    pub quotas: Vec<Quota>,
    pub inbox: Arc<Items>,
    pub prompts: Prompts,
    pub terminals: Terminals,
    pub stops: Arc<Stops>,
    /// Gaps in the collector itself, which every answer carries.
    pub own_gaps: Vec<Gap>,
    pub viewers: u32,
    pub(crate) observations: Vec<Arc<Observation>>,
    pub(crate) asks: Vec<Ask>,
}

impl Snapshot {
    pub fn presences(&self) -> impl Iterator<Item = &Presence> {
        self.observations.iter().flat_map(|found| &found.presences)
    }

    /// What the monitors could not see.
    pub fn monitor_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.observations.iter().flat_map(|found| &found.gaps)
    }

    pub fn roots_of<'a>(&'a self, agent: &'a str) -> impl Iterator<Item = &'a PathBuf> + Clone {
        self.roots.iter().filter(move |(source, _)| source.name() == agent).map(|(_, root)| root)
    }

    /// The agent's roots, and those of its other history directories that exist.
    pub fn history_roots_of<'a>(&'a self, agent: &'a str) -> impl Iterator<Item = &'a PathBuf> {
        let all = self.history_roots.iter().filter(move |(source, _)| source.name() == agent).map(|(_, root)| root);
        all.filter(move |&root| self.roots_of(agent).any(|known| known == root) || root.exists())
    }

    /// The live sessions together with those of these stored transcripts.
    pub fn sessions_with(&self, stored: Vec<Arc<Transcript>>) -> Sessions {
        let current = self.sessions.values().flat_map(|session| session.transcripts.iter().cloned());
        let mut sessions = state::resolve(current.chain(stored), self.presences(), &self.asks, self.clock());
        self.stops.date_ends(&mut sessions);
        sessions
    }

    /// The sessions as these transcripts alone describe them, live or not.
    pub fn sessions_of(&self, transcripts: Vec<Arc<Transcript>>) -> Sessions {
        state::resolve(transcripts, [], &[], self.clock())
    }

    fn clock(&self) -> Clock {
        Clock { now: time::now(), stalled_after: self.config.stalled_after.millis }
    }
}
