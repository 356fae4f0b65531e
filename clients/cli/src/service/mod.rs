//! Runs the collector under the system's manager of user services. See `docs/configuration.md`.

mod background;
pub mod directories;
mod launchd;
mod systemd;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use driga_connect::Connection;
use driga_proto::paths::{Paths, variable};
use driga_proto::v1::GetCollectorRequest;

pub use self::background::Background;
use self::launchd::Launchd;
use self::systemd::Systemd;

/// With PATH and the agents' directory variables, all that the service is given. Any other could hold a secret.
const DIRECTORY_VARIABLES: [&str; 5] =
    ["DRIGA_DATA_DIR", "DRIGA_CONFIG", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "TMUX_TMPDIR"];
const START_PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub trait Manager {
    fn name(&self) -> &'static str;
    /// Where the service is defined.
    fn file(&self) -> &Path;
    fn render(&self, definition: &Definition) -> Result<String>;
    /// Fails unless the manager answers.
    fn probe(&self) -> Result<()>;
    /// Takes up the file as it is now, to run at once and at each login.
    fn enable(&self) -> Result<()>;
    /// Stops the service and removes its file.
    fn remove(&self) -> Result<()>;
    fn start(&self) -> Result<()>;
    fn stop(&self) -> Result<()>;
    fn restart(&self) -> Result<()>;
    fn activity(&self) -> Result<Activity>;
    /// The command that prints the log.
    fn logs(&self, lines: u32, follow: bool) -> Command;

    fn install(&self, definition: &Definition) -> Result<()> {
        let (file, text) = (self.file(), self.render(definition)?);
        let write = || {
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(file, text)?;
            // launchd refuses a file that the group may write, which is what a umask of 002 gives.
            let mode = file.metadata()?.permissions().mode();
            fs::set_permissions(file, fs::Permissions::from_mode(mode & !0o022))
        };
        write().with_context(|| format!("cannot write {}", file.display()))?;
        self.enable()
    }
}

/// The collector in the background if `driga setup` has started one, and otherwise the system's manager.
pub fn manager(paths: &Paths) -> Box<dyn Manager> {
    let background = Background::new(paths);
    if background.file().exists() { Box::new(background) } else { system_manager(paths) }
}

pub fn system_manager(paths: &Paths) -> Box<dyn Manager> {
    if cfg!(target_os = "macos") {
        Box::new(Launchd::new(&paths.home, rustix::process::getuid().as_raw(), control("launchctl")))
    } else {
        let config_home = variable("XDG_CONFIG_HOME").unwrap_or_else(|| paths.home.join(".config"));
        Box::new(Systemd::new(&config_home, control("systemctl")))
    }
}

/// Installs and starts the service. It takes the place of a collector in the background.
pub fn install(manager: &dyn Manager, paths: &Paths) -> Result<()> {
    let (definition, background) = (Definition::from_env()?, Background::new(paths));
    if background.file().exists() {
        background.remove()?;
    }
    directories::note_missing(manager.file(), paths);
    manager.install(&definition)
}

pub fn uninstall(manager: &dyn Manager, paths: &Paths) -> Result<()> {
    manager.remove().inspect(|()| directories::remove_noted(manager.file(), paths))
}

/// A manager calls a service running as soon as it has forked. Another collector's answer will do: the service takes over.
pub async fn await_start(manager: &dyn Manager, paths: &Paths) -> Result<()> {
    let began = Instant::now();
    while collector_pid(paths).await.is_none() {
        ensure!(manager.activity()? != Activity::Failed, "the collector did not start; see `driga service logs`");
        let waited = START_PATIENCE.as_secs();
        ensure!(
            began.elapsed() < START_PATIENCE,
            "no collector answered in {waited} seconds; see `driga service logs`"
        );
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(())
}

/// The shared collector that answers, however it was started.
pub async fn collector_pid(paths: &Paths) -> Option<u32> {
    let connection = Connection::shared(paths).await?;
    Some(connection.setup().get_collector(GetCollectorRequest {}).await.ok()?.into_inner().data?.pid)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Running {
        pid: u32,
    },
    Stopped,
    /// It ended with an error, and may be about to try again.
    Failed,
}

/// What the service runs, and with which variables.
pub struct Definition {
    program: String,
    environment: Vec<(&'static str, String)>,
}

impl Definition {
    pub fn from_env() -> Result<Self> {
        let drigad = driga_connect::drigad();
        ensure!(drigad.is_absolute(), "cannot find drigad, which must be installed beside driga");
        let path = env::var_os("PATH").map(|value| ("PATH", PathBuf::from(value)));
        let of_agents = driga_agent_facts::ALL.iter().flat_map(|agent| agent.directory_variables).copied();
        let directories = of_agents.chain(DIRECTORY_VARIABLES).filter_map(|name| Some((name, variable(name)?)));
        let environment = path.into_iter().chain(directories).map(|(name, value)| Ok((name, text(&value)?)));
        Ok(Self {
            program: text(&driga_proto::programs::lasting_name(drigad))?,
            environment: environment.collect::<Result<_>>()?,
        })
    }
}

fn text(path: &Path) -> Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.into())
}

/// Runs the manager's own program with these arguments, and returns what it printed.
type Control = Box<dyn Fn(&[&str]) -> Result<String>>;

fn control(program: &'static str) -> Control {
    Box::new(move |arguments| {
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot run {program}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        let cause = if complaint.is_empty() { output.status.to_string() } else { complaint };
        ensure!(output.status.success(), "`{program} {}` failed: {cause}", arguments.join(" "));
        Ok(String::from_utf8_lossy(&output.stdout).into())
    })
}

fn tail(log: &Path, lines: u32, follow: bool) -> Command {
    let mut command = Command::new("tail");
    command.args(["-n", &lines.to_string()]).args(follow.then_some("-F")).arg(log);
    command
}

fn remove_file(file: &Path) -> Result<()> {
    fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))
}
