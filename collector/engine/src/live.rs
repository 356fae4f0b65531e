//! Runs the agents' monitors, which find the live sessions and their transcripts.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use driga_agents::containment::{is_misplaced, shared_session};
use driga_agents::processes::{Processes, Scope};
use driga_agents::prompts::Offer;
use driga_agents::{AGENTS, Agent, Observation, Scan, programs, unread};
use driga_host::places::Places;
use driga_host::{Waker, containers, tmux};
use driga_model::config::Config;
use driga_model::evidence::{Presence, Quota, Transcript};
use driga_proto::paths::Paths;
use driga_proto::time::{self, Millis};

use crate::live_files::LiveFiles;
use crate::monitored::Monitored;
use crate::snapshot::Roots;

/// The engine waits this long once, when a root stops answering. A hook gives up after three seconds.
const ROOT_PATIENCE: Duration = Duration::from_secs(1);

pub struct Live {
    /// The host's come first, and then those of each container.
    pub agents: Vec<Monitored>,
    /// Only the host's.
    pub roots: Arc<Roots>,
    pub history_roots: Arc<Roots>,
    pub processes: Processes,
    pub files: LiveFiles,
    pub pane_titles: tmux::Titles,
    places: Places,
    /// The configured roots that do not answer. They are left out until they do.
    pub unresponsive_roots: Vec<PathBuf>,
    /// The agents that are known only as processes.
    unread: Arc<Observation>,
}

impl Live {
    pub fn new(paths: &Paths, config: &Config, waker: &Waker, files: LiveFiles) -> Self {
        let places = Places::default();
        let unresponsive_roots = unresponsive_roots(&places, paths, config);
        let (agents, roots) = monitors(paths, config, waker, &unresponsive_roots);
        let history_roots = history_roots(&agents, paths);
        Self {
            processes: processes(paths, config, &roots, &history_roots),
            history_roots,
            agents,
            roots,
            files,
            pane_titles: tmux::Titles::new(waker.clone()),
            places,
            unresponsive_roots,
            unread: Arc::default(),
        }
    }

    pub fn reconfigure(&mut self, paths: &Paths, config: &Config, waker: &Waker) {
        (self.agents, self.roots) = monitors(paths, config, waker, &self.unresponsive_roots);
        self.history_roots = history_roots(&self.agents, paths);
        self.processes = processes(paths, config, &self.roots, &self.history_roots);
        self.files.set_policy(config.capture_text);
    }

    /// Returns whether any configured root has stopped answering, or answers again.
    pub fn check_roots(&mut self, paths: &Paths, config: &Config) -> bool {
        let now = unresponsive_roots(&self.places, paths, config);
        std::mem::replace(&mut self.unresponsive_roots, now) != self.unresponsive_roots
    }

    /// Gives each container's agents their monitors, and drops those of the containers that have gone.
    /// Returns whether the history's roots have changed.
    pub fn follow_containers(&mut self, paths: &Paths, config: &Config, waker: &Waker) -> bool {
        let (open, before) = (containers::all(), self.agents.len());
        open.iter().for_each(|container| container.check_roots());
        self.agents.retain(|agent| {
            let is_open = |container| open.iter().any(|it| Arc::ptr_eq(it, container));
            agent.container().is_none_or(|it| is_open(it) && it.roots_of(agent.source.name()) == agent.roots)
        });
        let kept = self.agents.len();
        for (container, &source) in open.iter().flat_map(|it| AGENTS.iter().map(move |source| (it, source))) {
            let is_it = |agent: &Monitored| {
                agent.source.name() == source.name() && agent.container().is_some_and(|it| Arc::ptr_eq(it, container))
            };
            if !container.roots_of(source.name()).is_empty() && !self.agents.iter().any(is_it) {
                self.agents.push(Monitored::in_container(source, container.clone(), waker, config.capture_text));
            }
        }
        let has_changed = kept != before || kept != self.agents.len();
        if has_changed {
            self.history_roots = history_roots(&self.agents, paths);
        }
        has_changed
    }

    /// Looks for agents in containers without setting the monitors to work, as a sample would.
    pub fn has_contained_agents(&self) -> bool {
        let mut processes = self.processes.clone();
        processes.sample();
        processes.contained().next().is_some() || !processes.unseen.is_empty()
    }

    pub fn sample_processes(&mut self, paths: &Paths, config: &Config) {
        self.processes.sample();
        self.unread = Arc::new(unread::observe(&self.processes, paths, config.capture_text));
        self.mark_stale(|_| true);
    }

    pub fn mark_stale(&mut self, is_wanted: impl Fn(&Monitored) -> bool) {
        self.agents.iter_mut().for_each(|agent| agent.is_stale |= is_wanted(agent));
    }

    pub fn is_stale(&self) -> bool {
        self.agents.iter().any(|agent| agent.is_stale)
    }

    /// For when file events cannot be relied on to say that a transcript has come or gone.
    pub fn invalidate_file_lists(&mut self) {
        self.agents.iter_mut().for_each(|agent| agent.has_new_files = true);
    }

    /// Runs the stale monitors, and returns the transcripts that any monitor has looked at.
    pub fn observe(&mut self, paths: &Paths, config: &Config, takes_prompts: bool) -> Vec<Arc<Transcript>> {
        let mut transcripts = Vec::new();
        for agent in &mut self.agents {
            if std::mem::take(&mut agent.is_stale) {
                let (source, mut loaded, shared) = (agent.source, Vec::new(), RefCell::new(Vec::new()));
                let mut load = |files: Vec<PathBuf>| {
                    let transcripts = self.files.load(source, &files);
                    loaded.extend(files);
                    shared.borrow_mut().extend(transcripts.iter().filter_map(|it| shared_session(it)));
                    transcripts.into_iter().map(|it| it.as_recorded().map_or(it, Arc::new)).collect()
                };
                self.processes.scope = agent.scope.clone();
                let contained =
                    agent.container().and_then(|_| self.processes.of(source.name()).next()?.contained.as_ref());
                let paths_within = agent.paths_within(contained.map(|it| it.home.clone()), paths);
                let mut scan = Scan {
                    source,
                    roots: &agent.roots,
                    paths: paths_within.as_ref().unwrap_or(paths),
                    policy: config.capture_text,
                    now: time::now(),
                    stalled_after: config.stalled_after.millis,
                    has_new_files: std::mem::take(&mut agent.has_new_files),
                    takes_prompts: takes_prompts && paths_within.is_none(),
                    processes: &mut self.processes,
                    load: &mut load,
                    pane_titles: &mut self.pane_titles,
                    places: &self.places,
                    found: Observation::default(),
                };
                agent.monitor.observe(&mut scan);
                scan.place_findings(&shared.borrow());
                scan.name_panes();
                let mut found = scan.found;
                agent.add_titles(&mut found);
                self.processes.scope = Scope::Host;
                let misplaced = self.files.known(&loaded).into_iter().filter(|it| is_misplaced(it));
                self.files.load(source, &misplaced.map(|it| it.path.clone()).collect::<Vec<_>>());
                (agent.found, agent.loaded) = (Arc::new(found), loaded);
            }
            transcripts.extend(self.files.known(&agent.loaded));
        }
        self.files.forget_unused();
        transcripts
    }

    pub fn take_offers(&mut self) -> impl Iterator<Item = Offer> {
        self.agents.iter_mut().flat_map(|agent| agent.monitor.take_offers())
    }

    pub fn observations(&self) -> impl Iterator<Item = &Arc<Observation>> {
        self.agents.iter().map(|agent| &agent.found).chain([&self.unread])
    }

    pub fn presences(&self) -> impl Iterator<Item = &Presence> {
        self.observations().flat_map(|found| &found.presences)
    }

    /// The readings of running sessions, and those that the monitors found.
    pub fn quotas(&self) -> Vec<Quota> {
        self.observations().flat_map(|found| &found.quotas).chain(self.files.quotas.values()).cloned().collect()
    }

    /// Until when it is worth waiting for another program that a monitor has asked something.
    pub fn answer_due_at(&self, now: Millis) -> Option<Millis> {
        self.observations().filter_map(|found| found.answer_due_at).filter(|&at| at > now).max()
    }
}

fn unresponsive_roots(places: &Places, paths: &Paths, config: &Config) -> Vec<PathBuf> {
    let configured = AGENTS.iter().flat_map(|agent| config.roots.of(agent.name())).map(|it| it.expand(&paths.home));
    let open = |root: &PathBuf| places.look(root, ROOT_PATIENCE, |root| root.read_dir().is_ok());
    configured.filter(|root| open(root).is_err_and(|it| it.is_hung())).collect()
}

fn monitors(paths: &Paths, config: &Config, waker: &Waker, unresponsive: &[PathBuf]) -> (Vec<Monitored>, Arc<Roots>) {
    let monitored =
        |source: &'static dyn Agent| Monitored::on_host(source, source.roots(paths, config, unresponsive), waker);
    let agents: Vec<_> = AGENTS.iter().copied().map(monitored).collect();
    let roots = agents.iter().flat_map(|agent| agent.roots.iter().map(|root| (agent.source, root.clone()))).collect();
    (agents, Arc::new(roots))
}

fn history_roots(agents: &[Monitored], paths: &Paths) -> Arc<Roots> {
    let of = |agent @ &Monitored { source, ref roots, .. }: &Monitored| {
        let all = if agent.container().is_some() { roots.clone() } else { source.history_roots(roots, paths) };
        all.into_iter().map(move |root| (source, root))
    };
    Arc::new(agents.iter().flat_map(of).collect())
}

fn processes(paths: &Paths, config: &Config, live: &Roots, history: &Roots) -> Processes {
    let live = live.iter().map(|(source, root)| (source.name().into(), root.clone())).collect();
    let history = history.iter().map(|(_, root)| root.clone()).collect();
    Processes::new(&paths.home, programs(), &config.signatures).with_roots(live, history)
}
