//! Notices that this program's file has been replaced, so that the collector can become the new one.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use driga_chat::keeper;
use driga_host::files::Stamp;
use driga_host::log;
use driga_host::processes::system;
use driga_proto::programs;
use tokio::time::{Instant, sleep, timeout};

use crate::records::RecordSource;

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// A file that is the same after this long is no longer being written.
const SETTLE: Duration = Duration::from_secs(1);
const TRIAL_PATIENCE: Duration = Duration::from_secs(30);
/// Someone who always has a prompt open must still get the upgrade.
const LONGEST_DELAY: Duration = Duration::from_secs(15 * 60);

pub struct Successor(PathBuf);

impl Successor {
    /// Returns once a different program that runs is in this one's place, and a restart would interrupt nothing.
    pub async fn ready(source: RecordSource) -> Self {
        let (Ok(path), Ok(running)) = (programs::beside("drigad").map(programs::lasting_name), system::own_program())
        else {
            return std::future::pending().await;
        };
        let (running, mut tried, mut has_found) = (Stamp::at(&running), None, None);
        loop {
            sleep(LOOK_EVERY).await;
            let found = Stamp::at(&path);
            if found.is_none() || found == running {
                continue;
            }
            if found != tried {
                sleep(SETTLE).await;
                if Stamp::at(&path) != found {
                    continue;
                }
                (tried, has_found) = (found, None);
                match try_out(&path).await {
                    Ok(version) => {
                        log(&format!("{} is now {version}; restarting when no prompt or chat is open", path.display()));
                        has_found = Some(Instant::now());
                    }
                    Err(error) => log(&format!("{} was replaced, but is not used: {error:#}", path.display())),
                }
            }
            let Some(found_at) = has_found else { continue };
            if found_at.elapsed() > LONGEST_DELAY || !is_in_use(&source) {
                return Self(path);
            }
        }
    }

    /// Keeps the pid, so a service manager sees no exit. Returns only if it fails.
    pub fn take_over(self) -> Result<()> {
        Err(std::process::Command::new(&self.0).exec())
            .with_context(|| format!("cannot restart as {}", self.0.display()))
    }
}

/// Returns the name and version that it gives.
async fn try_out(program: &Path) -> Result<String> {
    let mut command = tokio::process::Command::new(program);
    let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(TRIAL_PATIENCE, output).await.context("it does not answer")?.context("it does not run")?;
    let version = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success() && version.starts_with("drigad "), "it is not drigad");
    Ok(driga_proto::text::visible(version.trim()).into_owned())
}

/// Prompts, a chat's process and changes that are held in memory do not survive a restart.
fn is_in_use(source: &RecordSource) -> bool {
    let mut children = system::children(std::process::id()).into_iter().map(system::command_line);
    children.any(|command| command.get(1).is_some_and(|flag| flag == keeper::FLAG))
        || !source.engine.snapshot().prompts.pending.is_empty()
        || source.history.status().is_behind
}
