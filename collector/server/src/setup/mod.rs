//! Installs, removes and checks Driga's hooks in the agents' settings. See `docs/configuration.md`.

mod advice;
mod backup;
mod config_roots;
mod diff;
mod discovery;
mod export;
mod export_status;
mod marked_roots;
mod original;
mod plan;
mod plugins;
mod record;
mod replace;
mod status;
mod status_line;
mod system;
mod timeouts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driga_agents::hooks::{Format, HookSetup, Inspection, Launcher, PromptEvent, Running, Waits, Wanted};
use driga_agents::{AGENTS, Agent};
use driga_host::version::release;
use driga_model::config::Intake;
use driga_model::state::Session;
use driga_proto::paths::{Paths, variable};
use driga_proto::text::visible;
use driga_proto::time::{
    DAY, Millis, {self},
};
use driga_proto::v1::{Gap, Mode};
use driga_store::Files;
use tonic::Status;

pub use self::advice::{hint, sessions_to_restart};
pub use self::plan::{Part, Plan};
use self::plugins::PluginFile;
use self::record::Record;
pub use self::timeouts::short_timeout_gaps;
use crate::records::{RecordSource, Records};

/// An older transcript says little about the release that is installed now.
pub const VERSIONS_LOOK_BACK: Millis = 30 * DAY;

/// All that the work on files needs to know.
pub struct Setup {
    paths: Paths,
    launcher: Launcher,
    intake: Intake,
    answerable_for: Millis,
    /// Whether this is for `driga setup`, which looks further than the directories that Driga reads.
    discovers: bool,
    /// Each agent's name with each of its directories that is covered.
    profiles: Vec<(String, PathBuf)>,
    unread_profiles: Vec<(&'static dyn Agent, PathBuf)>,
    targets: Vec<Target>,
    plugins: Vec<PluginFile>,
    /// The newest release seen of each agent whose hooks depend on its release.
    newest_versions: BTreeMap<&'static str, String>,
    inspections: BTreeMap<&'static str, Box<dyn Inspection>>,
}

/// One agent's settings file in one of its roots.
#[derive(Clone)]
struct Target {
    agent: &'static dyn Agent,
    hooks: &'static dyn HookSetup,
    format: &'static Format,
    path: PathBuf,
    /// The directory, in the data directory, that holds this file's backup.
    backups: PathBuf,
}

impl Setup {
    /// Covers the roots that exist, and a named agent's own directory even if it does not.
    pub fn of(records: &Records, named: Option<&str>) -> Result<Self> {
        Self::covering(records, named, false)
    }

    /// With `discovers`, also covers the agents that have never run and the profiles that Driga does not read yet.
    pub fn covering(records: &Records, named: Option<&str>, discovers: bool) -> Result<Self> {
        let with_hooks = AGENTS.iter().copied().filter(|agent| agent.hooks().is_some() || agent.plugin().is_some());
        let agents: Vec<_> = with_hooks.filter(|agent| named.is_none_or(|name| name == agent.name())).collect();
        if let Some(name) = named.filter(|_| agents.is_empty()) {
            return Err(Status::invalid_argument(format!("Driga has no hooks for {name:?}")).into());
        }
        let mut setup = Self {
            paths: records.paths().clone(),
            launcher: Launcher::new(records.paths()).context("cannot write a command that runs driga")?,
            intake: records.config.intake,
            answerable_for: records.config.prompts.answerable_for(),
            discovers,
            profiles: Vec::new(),
            unread_profiles: if discovers { discovery::unread_profiles(records) } else { Vec::new() },
            targets: Vec::new(),
            plugins: Vec::new(),
            newest_versions: BTreeMap::new(),
            inspections: BTreeMap::new(),
        };
        let recent = records.history.transcripts(Files::ActiveSince(time::now() - VERSIONS_LOOK_BACK))?;
        // A private collector runs in the directory where the user typed the command.
        let here = std::env::current_dir().ok().filter(|_| records.mode() == Mode::Snapshot);
        let here = here.and_then(|here| here.into_os_string().into_string().ok());
        let recorded = Record::read(records.paths()).profiles;
        for agent in agents {
            let may_create = named.is_some() || (discovers && discovery::is_on_path(agent));
            let roots = roots(records, agent).into_iter().enumerate();
            let covered = roots.filter(|(index, root)| root.is_dir() || (may_create && *index == 0));
            let mut covered: Vec<_> = covered.map(|(_, root)| root).collect();
            let unread = setup.unread_profiles.iter().filter(|(it, _)| it.name() == agent.name()).map(|(_, it)| it);
            let earlier = recorded.iter().filter(|(name, _)| name == agent.name()).map(|(_, root)| root);
            for root in unread.chain(earlier.filter(|root| has_hook_file(agent, root, records.paths()))) {
                if !covered.contains(root) {
                    covered.push(root.clone());
                }
            }
            setup.profiles.extend(covered.iter().map(|root| (agent.name().into(), root.clone())));
            setup.plugins.extend(PluginFile::all(agent, &covered, records.paths())?);
            let Some(hooks) = agent.hooks() else { continue };
            let (name, format) = (agent.name(), hooks.format());
            setup.targets.extend(covered.iter().map(|root| root.join(format.file)).map(|path| Target {
                agent,
                hooks,
                format,
                backups: backup::directory(&records.paths().data_dir, name, &path),
                path,
            }));

            let transcripts = || recent.iter().filter(|transcript| transcript.agent == name);
            if format.prompt_event.is_some() {
                let running = records.presences().filter(|it| it.agent == name).map(|it| &it.version);
                let versions = transcripts().map(|it| &it.version).chain(running).flatten();
                let newest = versions.filter(|it| release(it).is_some()).max_by_key(|it| release(it));
                setup.newest_versions.extend(newest.map(|version| (name, version.clone())));
            }
            let leads = transcripts().filter(|transcript| transcript.parent.is_none());
            let mut projects = leads.filter_map(|lead| lead.cwd.clone()).chain(here.clone());
            let inspection = with_running(records, |running| hooks.inspect(running, &mut projects));
            setup.inspections.extend(inspection.map(|inspection| (name, inspection)));
        }
        Ok(setup)
    }

    /// Whether more history could not change which hooks are wanted.
    pub fn is_settled(&self) -> bool {
        self.targets.iter().filter(|target| target.format.prompt_event.is_some()).all(|target| {
            self.newest_versions.contains_key(target.agent.name()) && self.unsupported_event(target).is_none()
        })
    }

    fn wanted(&self, target: &Target) -> Wanted {
        let left_out = self.unsupported_event(target).map(|(event, _)| event.name);
        let events = target.format.events.iter().filter(|&&event| Some(event) != left_out);
        let handler = |event| {
            let timeout =
                target.format.prompt_event.filter(|it| it.name == event).map(|it| it.timeout(self.answerable_for));
            target.format.handler(event, &self.launcher).into_iter().chain(timeout).collect()
        };
        events.map(|&event| (event, handler(event))).collect()
    }

    /// The event that the agent's newest release here is too old for, and that release's version.
    fn unsupported_event(&self, target: &Target) -> Option<(PromptEvent, &String)> {
        let (event, version) = target.format.prompt_event.zip(self.newest_versions.get(target.agent.name()))?;
        (release(version) < release(event.since_version)).then_some((event, version))
    }

    fn inspection(&self, target: &Target) -> Option<&dyn Inspection> {
        self.inspections.get(target.agent.name()).map(Box::as_ref)
    }

    fn shown(&self, path: &Path) -> String {
        self.paths.abbreviate(path)
    }
}

/// Clears Driga's files from beside the settings when a collector starts, since an upgrade may be all that the user does.
pub async fn move_strays(source: RecordSource) {
    tokio::task::spawn_blocking(move || {
        let sentences = Setup::of(&source.latest(), None).map(|setup| setup.move_strays()).unwrap_or_default();
        sentences.iter().for_each(|sentence| driga_host::log(&format!("drigad: {}", visible(sentence))));
    });
}

/// Says why the prompts of the wanted live leads do not reach Driga.
pub fn session_gaps(records: &Records, waits: Waits, is_wanted: impl Fn(&Session) -> bool) -> Vec<Gap> {
    let all = AGENTS.iter().filter_map(|agent| agent.hooks());
    with_running(records, |running| all.flat_map(|hooks| hooks.session_gaps(running, &is_wanted, waits)).collect())
}

fn with_running<T>(records: &Records, work: impl FnOnce(&Running) -> T) -> T {
    let run_in = &|directory: &str, job: Box<dyn FnOnce() + Send>| {
        records.directories.look(directory.as_ref(), |_| job());
    };
    work(&Running { sessions: &records.sessions, processes: &records.processes, paths: records.paths(), run_in })
}

fn has_hook_file(agent: &dyn Agent, root: &Path, paths: &Paths) -> bool {
    let settings = agent.hooks().map(|hooks| root.join(hooks.format().file));
    settings.or_else(|| Some(agent.plugin()?.file(root, paths))).is_some_and(|file| file.exists())
}

/// The directories that hold an agent's settings. A spooled agent's root is the spool, which holds none.
fn roots(records: &Records, agent: &dyn Agent) -> Vec<PathBuf> {
    if agent.is_spooled() {
        return vec![agent.home().directory_for(variable(agent.home().variable), &records.paths().home)];
    }
    records.roots_of(agent.name()).cloned().collect()
}
