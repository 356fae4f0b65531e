//! Holds all that the collector knows, and works out the live sessions from it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use driga_proto::paths::Paths;
use driga_proto::time::{self, Millis};
use driga_proto::v1::{Gap, Mode};
use rustc_hash::FxHashSet;

use super::library::Library;
use crate::capture::Kept;
use crate::config::Config;
use crate::evidence::{Presence, SessionKey, Transcript};
use crate::sources::processes::Processes;
use crate::sources::projects::Projects;
use crate::sources::{Monitor, Observation, SOURCES, Scene, Source, Waker, unread};
use crate::state::{self, Clock, Sessions};
use crate::store::{Files, Store};

pub struct Agent {
    pub source: &'static Source,
    pub roots: Vec<PathBuf>,
    monitor: Box<dyn Monitor>,
    pub found: Observation,
    /// The transcripts that the monitor looked at, which hold every live session's.
    loaded: Vec<PathBuf>,
    /// The monitor must run again.
    pub is_stale: bool,
}

pub struct Observer {
    pub paths: Paths,
    pub mode: Mode,
    pub machine: String,
    pub config: Config,
    pub library: Library,
    pub processes: Processes,
    pub projects: Projects,
    pub agents: Vec<Agent>,
    pub unread: Observation,
    /// The live sessions, with any others that the monitors looked at.
    pub sessions: Sessions,
    /// Gaps in the collector itself, which every answer carries.
    pub own_gaps: Vec<Gap>,
    pub viewers: u32,
}

impl Observer {
    pub fn new(paths: Paths, mode: Mode, config: Config, mut store: Box<dyn Store>, waker: &Waker) -> Result<Self> {
        store.apply_policy(config.capture_text)?;
        Ok(Self {
            machine: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            library: Library::new(store, config.capture_text),
            processes: Processes::new(&paths.home, &config.signatures),
            projects: Projects::default(),
            agents: agents(&paths, &config, waker),
            unread: Observation::default(),
            sessions: Sessions::default(),
            own_gaps: Vec::new(),
            viewers: 0,
            paths,
            mode,
            config,
        })
    }

    pub fn reconfigure(&mut self, config: Config, waker: &Waker) -> Result<()> {
        if config.capture_text != self.library.policy {
            self.library.store.apply_policy(config.capture_text)?;
            self.library.policy = config.capture_text;
        }
        self.processes = Processes::new(&self.paths.home, &config.signatures);
        (self.agents, self.config) = (agents(&self.paths, &config, waker), config);
        Ok(())
    }

    pub fn roots(&self) -> Vec<(&'static Source, PathBuf)> {
        self.agents.iter().flat_map(|agent| agent.roots.iter().map(|root| (agent.source, root.clone()))).collect()
    }

    pub fn sample_processes(&mut self) {
        self.processes.sample();
        self.projects.forget();
        self.unread = unread::observe(&self.processes, self.library.policy);
        self.agents.iter_mut().for_each(|agent| agent.is_stale = true);
    }

    /// Runs the stale monitors, and judges the live sessions again.
    pub fn refresh(&mut self) -> Result<()> {
        let mut transcripts = Vec::new();
        for agent in &mut self.agents {
            if std::mem::take(&mut agent.is_stale) {
                let (source, policy, mut loaded) = (agent.source, self.library.policy, Vec::new());
                let mut load =
                    |paths: Vec<PathBuf>| self.library.load(source, &paths).inspect(|_| loaded.extend(paths));
                let mut scene = Scene {
                    source,
                    roots: &agent.roots,
                    paths: &self.paths,
                    policy,
                    now: time::now(),
                    processes: &mut self.processes,
                    load: &mut load,
                    panes: Default::default(),
                    found: Observation::default(),
                };
                agent.monitor.observe(&mut scene)?;
                (agent.found, agent.loaded) = (scene.found, loaded);
            }
            transcripts.extend(self.library.known(&agent.loaded)?);
        }
        self.sessions = state::resolve(transcripts, self.presences(), self.clock());
        Ok(())
    }

    pub fn observations(&self) -> impl Iterator<Item = &Observation> {
        self.agents.iter().map(|agent| &agent.found).chain([&self.unread])
    }

    pub fn presences(&self) -> impl Iterator<Item = &Presence> {
        self.observations().flat_map(|found| &found.presences)
    }

    pub fn followed_sessions(&self) -> FxHashSet<SessionKey> {
        self.sessions.keys().copied().collect()
    }

    /// The live sessions together with these.
    pub fn sessions_with(&self, more: Vec<Arc<Transcript>>) -> Sessions {
        let current = self.sessions.values().flat_map(|session| session.transcripts.iter().cloned());
        state::resolve(current.chain(more), self.presences(), self.clock())
    }

    pub fn sessions_since(&mut self, since: Millis) -> Result<Sessions> {
        let transcripts = self.library.store.transcripts(Files::ActiveSince(since))?;
        Ok(self.sessions_with(transcripts))
    }

    /// The sessions as their transcripts alone describe them, live or not.
    pub fn history_since(&mut self, since: Millis) -> Result<Sessions> {
        Ok(state::resolve(self.library.store.transcripts(Files::ActiveSince(since))?, [], self.clock()))
    }

    pub fn title_of(&mut self, agent: &str, native_id: &str) -> Option<Kept> {
        let agent = self.agents.iter_mut().find(|known| known.source.agent == agent)?;
        agent.monitor.title(native_id, &agent.roots, self.library.policy)
    }

    pub fn title_gaps(&self) -> impl Iterator<Item = Gap> {
        self.agents.iter().flat_map(|agent| agent.monitor.title_gaps(&self.paths))
    }

    fn clock(&self) -> Clock {
        Clock { now: time::now(), stalled_after: self.config.stalled_after.millis }
    }
}

fn agents(paths: &Paths, config: &Config, waker: &Waker) -> Vec<Agent> {
    let agent = |source: &'static Source| Agent {
        source,
        roots: source.roots(paths, config),
        monitor: (source.monitor)(waker.clone()),
        found: Observation::default(),
        loaded: Vec::new(),
        is_stale: true,
    };
    SOURCES.into_iter().map(agent).collect()
}
