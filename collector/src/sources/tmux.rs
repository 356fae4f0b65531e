//! Talks to the tmux servers that agents run in.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, poll};

use super::processes::AgentProcess;

const PATIENCE: Duration = Duration::from_millis(500);

pub struct Pane {
    pub tty: String,
    pub id: String,
    pub is_attached: bool,
    /// As people write it: `work:2.1`.
    pub place: String,
    pub title: String,
}

/// Asks each server at most once.
#[derive(Default)]
pub struct Panes(FxHashMap<PathBuf, Vec<Pane>>);

impl Panes {
    /// Goes by the tty, because `TMUX_PANE` is inherited and may name another terminal.
    pub fn of(&mut self, process: &AgentProcess) -> Option<&Pane> {
        let (socket, tty) = (process.tmux_socket.as_ref()?, process.tty.as_ref()?);
        let panes = self.0.entry(socket.clone()).or_insert_with(|| list(socket).unwrap_or_default());
        panes.iter().find(|pane| pane.tty == *tty)
    }
}

pub fn list(socket: &Path) -> Option<Vec<Pane>> {
    let format =
        "#{pane_tty}\t#{pane_id}\t#{session_attached}\t#{session_name}:#{window_index}.#{pane_index}\t#{pane_title}";
    let pane = |line: &str| {
        let [tty, id, clients, place, title] =
            line.splitn(5, '\t').map(String::from).collect::<Vec<_>>().try_into().ok()?;
        Some(Pane { tty, id, is_attached: clients != "0", place, title })
    };
    Some(run(socket, &["list-panes", "-a", "-F", format], None)?.lines().filter_map(pane).collect())
}

/// Runs a command as if in `from_pane`. None if it fails, or the server does not answer.
pub fn run(socket: &Path, arguments: &[&str], from_pane: Option<&str>) -> Option<String> {
    let mut command = Command::new("tmux");
    command.args(["-u", "-S"]).arg(socket).args(arguments).env_remove("TMUX").env_remove("TMUX_PANE");
    command.envs(from_pane.map(|pane| ("TMUX_PANE", pane)));
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut stdout, deadline) = (child.stdout.take()?, Instant::now() + PATIENCE);
    let (mut output, mut chunk) = (Vec::new(), [0; 8192]);
    let finished = loop {
        let left = deadline.saturating_duration_since(Instant::now()).try_into().ok();
        if poll(&mut [PollFd::new(&stdout, PollFlags::IN)], left.as_ref()) != Ok(1) {
            break false;
        }
        match stdout.read(&mut chunk) {
            Ok(length @ 1..) => output.extend_from_slice(&chunk[..length]),
            end => break end.is_ok(),
        }
    };
    if !finished {
        let _ = child.kill();
    }
    child.wait().ok()?.success().then(|| String::from_utf8_lossy(&output).into_owned())
}
