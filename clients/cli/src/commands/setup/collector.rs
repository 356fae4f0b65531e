//! Decides what `driga setup` does about the collector, and does it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use driga_proto::paths::Paths;
use serde::Serialize;

use crate::service::{self, Activity, Background, Definition, Manager, collector_pid};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    None,
    InstallService,
    StartInBackground,
    Remove,
}

#[derive(Serialize)]
pub struct CollectorStep {
    pub action: Action,
    /// "systemd", "launchd" or "background".
    pub manager: &'static str,
    /// The service's file, or the background collector's.
    pub path: PathBuf,
    /// What is written to the service's file.
    pub definition: Option<String>,
    /// The collector that answers.
    pub pid: Option<u32>,
    /// Whether that collector was started some other way, such as by `driga collect`. It is never stopped.
    pub is_unmanaged: bool,
    pub error: Option<String>,
}

impl CollectorStep {
    pub async fn plan(paths: &Paths) -> Result<Self> {
        let system = service::system_manager(paths);
        if system.probe().is_err() {
            let step = Self::observe(&Background::new(paths), paths).await;
            return Ok(Self {
                action: if step.pid.is_some() { Action::None } else { Action::StartInBackground },
                ..step
            });
        }
        let (step, wanted) = (Self::observe(&*system, paths).await, system.render(&Definition::from_env()?)?);
        // Installing restarts the collector, which would drop the prompts that it holds.
        let is_current = step.pid.is_some()
            && !Background::new(paths).file().exists()
            && fs::read_to_string(system.file()).is_ok_and(|text| text == wanted);
        Ok(if is_current { step } else { Self { action: Action::InstallService, definition: Some(wanted), ..step } })
    }

    pub async fn to_undo(paths: &Paths) -> Self {
        let manager = service::manager(paths);
        let action = if manager.file().exists() { Action::Remove } else { Action::None };
        Self { action, ..Self::observe(&*manager, paths).await }
    }

    async fn observe(manager: &dyn Manager, paths: &Paths) -> Self {
        let (pid, path) = (collector_pid(paths).await, manager.file().into());
        let (manager, is_unmanaged) = (manager.name(), is_unmanaged(pid, paths));
        Self { action: Action::None, manager, path, definition: None, pid, is_unmanaged, error: None }
    }

    pub async fn apply(&mut self, paths: &Paths) {
        let outcome = match self.action {
            Action::None => return,
            Action::InstallService => start(&*service::system_manager(paths), paths).await,
            Action::StartInBackground => start(&Background::new(paths), paths).await,
            Action::Remove => remove(paths),
        };
        self.error = outcome.err().map(|error| format!("{error:#}"));
        self.pid = collector_pid(paths).await;
        self.is_unmanaged = is_unmanaged(self.pid, paths);
    }
}

fn is_unmanaged(pid: Option<u32>, paths: &Paths) -> bool {
    let manager = service::manager(paths);
    let runs = |pid| manager.file().exists() && manager.activity().is_ok_and(|it| it == Activity::Running { pid });
    pid.is_some_and(|pid| !runs(pid))
}

async fn start(manager: &dyn Manager, paths: &Paths) -> Result<()> {
    service::install(manager, paths)?;
    service::await_start(manager, paths).await
}

/// Both may exist: a collector is left in the background when the service's manager does not answer.
fn remove(paths: &Paths) -> Result<()> {
    let managers = [Box::new(Background::new(paths)), service::system_manager(paths)];
    managers
        .iter()
        .filter(|manager| manager.file().exists())
        .try_for_each(|manager| service::uninstall(&**manager, paths))
}
