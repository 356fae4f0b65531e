//! A collector that is simply left running, for a machine with no service manager.
//!
//! Its standard input is a locked file that holds its pid. The system releases the lock when the process ends, so a
//! pid that has since been reused is never signalled.

use std::cell::RefCell;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use driga_proto::paths::Paths;
use rustix::process::{Pid, Signal, kill_process};

use super::{Activity, Definition, LOOK_EVERY, Manager, remove_file, tail};

/// How long the collector may take to exit after each signal.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

pub struct Background {
    paths: Paths,
    file: PathBuf,
    log: PathBuf,
    /// The collector that this command has started, whose failure can therefore be seen.
    started: RefCell<Option<Child>>,
}

impl Background {
    pub fn new(paths: &Paths) -> Self {
        let (file, log) = (paths.data_dir.join("background.pid"), paths.data_dir.join("background.log"));
        Self { paths: paths.clone(), file, log, started: RefCell::default() }
    }

    fn running_pid(&self) -> Option<u32> {
        let file = File::open(&self.file).ok()?;
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(())?;
        io::read_to_string(file).ok()?.trim().parse().ok()
    }

    fn spawn(&self, definition: &Definition) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.paths.data_dir)?;
        let open = |path: &Path| File::options().read(true).append(true).create(true).mode(0o600).open(path);
        let (mut pid_file, log) = (open(&self.file)?, open(&self.log)?);
        pid_file.try_lock().context("another command is starting one")?;
        pid_file.set_len(0).and_then(|()| log.set_len(0))?;
        let mut command = Command::new(&definition.program);
        // The definition's variables are absolute, so they still hold in another working directory.
        command.envs(definition.environment.iter().cloned()).current_dir(&self.paths.home);
        command.stdin(pid_file.try_clone()?).stdout(Stdio::null()).stderr(log);
        let mut child = detached(&mut command).spawn()?;
        // A collector whose pid is not on record could not be stopped.
        writeln!(pid_file, "{}", child.id()).inspect_err(|_| _ = child.kill())?;
        self.started.replace(Some(child));
        Ok(())
    }
}

/// Gives the command a session of its own, so that closing the terminal does not end it.
#[allow(unsafe_code)]
fn detached(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

impl Manager for Background {
    fn name(&self) -> &'static str {
        "background"
    }

    fn file(&self) -> &Path {
        &self.file
    }

    /// No file defines this collector: it has the environment of the command that starts it.
    fn render(&self, _: &Definition) -> Result<String> {
        Ok(String::new())
    }

    fn probe(&self) -> Result<()> {
        Ok(())
    }

    fn install(&self, definition: &Definition) -> Result<()> {
        self.stop()?;
        self.spawn(definition).context("cannot start a collector in the background")
    }

    fn enable(&self) -> Result<()> {
        self.restart()
    }

    fn remove(&self) -> Result<()> {
        self.stop()?;
        let _ = fs::remove_file(&self.log);
        remove_file(&self.file)
    }

    fn start(&self) -> Result<()> {
        if self.running_pid().is_some() { Ok(()) } else { self.restart() }
    }

    fn stop(&self) -> Result<()> {
        for signal in [Signal::TERM, Signal::KILL] {
            let Some(pid) = self.running_pid().and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) else {
                return Ok(());
            };
            kill_process(pid, signal).with_context(|| format!("cannot stop the collector, process {pid}"))?;
            let deadline = Instant::now() + STOP_PATIENCE;
            while self.running_pid().is_some() && Instant::now() < deadline {
                std::thread::sleep(LOOK_EVERY);
            }
        }
        self.running_pid().map_or(Ok(()), |pid| bail!("the collector, process {pid}, does not stop"))
    }

    fn restart(&self) -> Result<()> {
        self.install(&Definition::from_env()?)
    }

    fn activity(&self) -> Result<Activity> {
        let exit = self.started.borrow_mut().as_mut().map(Child::try_wait).transpose()?.flatten();
        Ok(match self.running_pid() {
            Some(pid) => Activity::Running { pid },
            None if exit.is_some_and(|status| !status.success()) => Activity::Failed,
            None => Activity::Stopped,
        })
    }

    fn logs(&self, lines: u32, follow: bool) -> Command {
        tail(&self.log, lines, follow)
    }
}
