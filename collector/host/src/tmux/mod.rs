//! Talks to the tmux servers that agents run in.

mod attached;
mod windows;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use driga_proto::time::{self, Millis};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use subprocess::{Exec, Redirection};

pub use self::attached::{Attached, Attachments};
pub use self::windows::{Client, NewPane, Place, Progress, SCRIPT_VARIABLE};
use crate::Waker;

const TIMEOUT: Duration = Duration::from_millis(500);

/// An answer this recent is not asked for again.
const FRESH_FOR: Duration = Duration::from_millis(200);
/// An older title says nothing of what the pane's program is doing now.
const TITLE_HOLDS_FOR: Duration = Duration::from_secs(10);
/// An answer older than this is forgotten.
const KEPT_FOR: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Pane {
    pub tty: String,
    pub id: String,
    pub is_attached: bool,
    /// As people write it: `work:2.1`.
    pub place: String,
    /// By ids, which stay when windows are renumbered: `work:@2.%5`.
    pub name: String,
    pub title: String,
    pub session_name: String,
    pub window_name: String,
    pub window_index: u32,
}

/// The panes' titles and names. Each server is asked on another thread, so one that is stopped holds nobody up.
pub struct Titles {
    servers: FxHashMap<PathBuf, Arc<Mutex<Server>>>,
    /// Called when a server has answered, or has failed to.
    waker: Waker,
}

#[derive(Default)]
struct Server {
    /// When the last request ended, and the panes if it succeeded.
    answer: Option<(Instant, Option<Vec<Pane>>)>,
    /// When the request in progress times out.
    due_at: Option<Millis>,
}

pub struct Title {
    /// None until the server has first answered. Empty if no pane has the terminal.
    pub text: Option<String>,
    /// When the server gave the text.
    pub read_at: Millis,
    /// Until when it is worth waiting for a newer answer.
    pub due_at: Option<Millis>,
}

impl Titles {
    pub fn new(waker: Waker) -> Self {
        Self { servers: FxHashMap::default(), waker }
    }

    /// Goes by the tty, because `TMUX_PANE` is inherited and may name another terminal.
    pub fn of(&mut self, socket: &Path, tty: &str) -> Title {
        let server = self.ask(socket, FRESH_FOR);
        let is_recent = server.answer.as_ref().is_some_and(|(at, _)| at.elapsed() < TITLE_HOLDS_FOR);
        let text = is_recent.then(|| server.pane(tty).map(|pane| pane.title.clone()).unwrap_or_default());
        let read_at = server.answer.as_ref().map_or(0, |(at, _)| time::now() - at.elapsed().as_millis() as Millis);
        Title { text, read_at, due_at: server.worth_waiting_until() }
    }

    /// The pane of a process that started at that time, and until when it is worth waiting for a newer answer.
    pub fn pane(
        &mut self,
        socket: &Path,
        tty: &str,
        started_at: Millis,
        fresh_for: Duration,
    ) -> (Option<Pane>, Option<Millis>) {
        // An answer from around the process's start may lack its pane, or be about an earlier one with the same tty.
        let age = Duration::from_millis((time::now() - started_at).try_into().unwrap_or(0));
        let server = self.ask(socket, (age / 2).min(fresh_for).max(FRESH_FOR));
        (server.pane(tty).cloned(), server.worth_waiting_until())
    }

    /// Gives what the server last said, and asks it again unless that is fresh.
    fn ask(&mut self, socket: &Path, fresh_for: Duration) -> MutexGuard<'_, Server> {
        self.servers.retain(|_, server| {
            let server = server.lock();
            server.due_at.is_some() || server.answer.as_ref().is_some_and(|(at, _)| at.elapsed() < KEPT_FOR)
        });
        let shared = &*self.servers.entry(socket.into()).or_default();
        let mut server = shared.lock();
        if server.due_at.is_none() && server.answer.as_ref().is_none_or(|(at, _)| at.elapsed() > fresh_for) {
            server.due_at = Some(time::now() + TIMEOUT.as_millis() as Millis);
            let (shared, socket, waker) = (shared.clone(), socket.to_owned(), self.waker.clone());
            std::thread::spawn(move || {
                let panes = list(&socket);
                *shared.lock() = Server { answer: Some((Instant::now(), panes)), due_at: None };
                waker();
            });
        }
        server
    }
}

impl Server {
    fn pane(&self, tty: &str) -> Option<&Pane> {
        self.answer.as_ref()?.1.as_ref()?.iter().find(|pane| pane.tty == tty)
    }

    fn worth_waiting_until(&self) -> Option<Millis> {
        self.due_at.filter(|_| !matches!(self.answer, Some((_, None))))
    }
}

pub fn list(socket: &Path) -> Option<Vec<Pane>> {
    let format = "#{pane_tty}\t#{pane_id}\t#{session_attached}\t#{session_name}:#{window_index}.#{pane_index}\t\
                  #{session_name}:#{window_id}.#{pane_id}\t#{session_name}\t#{window_name}\t#{window_index}\t#{pane_title}";
    let pane = |line: &str| {
        let [tty, id, clients, place, name, session_name, window_name, index, title] =
            line.splitn(9, '\t').map(String::from).collect::<Vec<_>>().try_into().ok()?;
        Some(Pane {
            tty,
            id,
            is_attached: clients != "0",
            place,
            name,
            title,
            session_name,
            window_name,
            window_index: index.parse().ok()?,
        })
    };
    Some(run(socket, &["list-panes", "-a", "-F", format], None)?.lines().filter_map(pane).collect())
}

/// Runs a command as if in `from_pane`. None if it fails, or the server does not answer.
pub fn run(socket: &Path, arguments: &[&str], from_pane: Option<&str>) -> Option<String> {
    let command = Exec::cmd("tmux").args(["-u", "-S"]).arg(socket).args(arguments);
    let command = command.env_remove("TMUX").env_remove("TMUX_PANE").env_extend(from_pane.map(|it| ("TMUX_PANE", it)));
    let mut job = command.stdin(Redirection::Null).stdout(Redirection::Pipe).stderr(Redirection::Null).start().ok()?;
    let Ok((output, _)) = job.communicate().and_then(|pipes| pipes.limit_time(TIMEOUT).read()) else {
        // Dropping the job reaps it.
        let _ = job.kill();
        return None;
    };
    job.wait().ok()?.success().then(|| String::from_utf8_lossy(&output).into_owned())
}
