//! Opens sessions in tmux windows, and sees whether their agents start.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use driga_host::private_files::make_private;
use driga_host::processes::{same_directory, system, tmux_socket, variables};
use driga_host::tmux::{self, Client, Place, Progress};
use driga_model::evidence::SessionKey;
use driga_proto::paths::Paths;
use driga_proto::v1::{ReopenRequest, Reopened, Reopening};
use rustc_hash::FxHashMap;
use tonic::Status;

use super::plan::{self, Planned};
use crate::caller::Caller;
use crate::context::Context;
use crate::errors::status_of;
use crate::views::session::Shell;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// An agent that refuses its options, or cannot find its conversation, has exited by then.
const FAILS_WITHIN: Duration = Duration::from_millis(1500);
const STARTS_WITHIN: Duration = Duration::from_secs(20);

pub fn has_tmux() -> bool {
    Client::new(None).is_installed()
}

/// Waits until no other collector, private or shared, is reopening sessions. Dropping the file ends the turn.
pub fn take_turn(paths: &Paths) -> Result<File> {
    make_private(&paths.data_dir)?;
    let path = paths.data_dir.join("reopening.lock");
    let file = File::options().append(true).create(true).mode(0o600).open(&path);
    file.and_then(|file| file.lock().map(|()| file)).with_context(|| format!("cannot lock {}", path.display()))
}

/// The tmux server and session of a caller with these values in `TMUX` and `TMUX_PANE`.
pub fn callers_session(tmux: Option<&str>, pane: Option<&str>) -> Option<(PathBuf, String)> {
    let socket = tmux_socket(tmux?)?;
    let name = tmux::list(&socket)?.into_iter().find(|it| Some(it.id.as_str()) == pane)?.session_name;
    Some((socket, name))
}

/// A new tmux server hands its environment to every window, and a service's has none of the user's variables.
pub fn client_for(context: &Context, caller: Caller) -> Client {
    let shares_home = |pid: &u32| {
        variables(*pid, ["HOME"])[0].as_ref().is_some_and(|it| same_directory(it.as_ref(), &context.paths().home))
    };
    Client::new(caller.process().map(|it| it.id.pid).filter(shares_home).and_then(system::environment))
}

/// Chooses the session's tmux server. Refuses the session if an earlier window is still about to start it.
pub fn choose_place(client: &Client, planned: &mut Planned, beside: Option<&(PathBuf, String)>) {
    let sockets = BTreeSet::from([planned.socket.as_deref(), beside.map(|(socket, _)| socket.as_path())]);
    let reopening = &mut planned.reopening;
    if reopening.command.is_some()
        && let Some(window) = sockets.into_iter().find_map(|socket| client.waiting_window(socket, &reopening.id))
    {
        let problem = format!("tmux window {window} is waiting to start it; answer its shell, or close it");
        (reopening.command, reopening.skipping_command, reopening.problem) = (None, None, Some(problem));
    }
    planned.move_to(beside);
}

/// Also returns the sessions that it reopened. `_turn` is held until their processes can be seen.
pub fn reopen(
    context: &Context,
    caller: Caller,
    request: &ReopenRequest,
    _turn: File,
) -> Result<(Reopened, Vec<SessionKey>)> {
    let client = client_for(context, caller);
    if !client.is_installed() {
        return Err(Status::failed_precondition(
            "tmux is not installed; `driga restore --dry-run` prints the commands",
        )
        .into());
    }
    let beside = callers_session(request.tmux.as_deref(), request.tmux_pane.as_deref());
    let (mut all, mut unknown) = (Vec::<Planned>::new(), Vec::new());
    for name in &request.ids {
        match plan::key_of(context, name).and_then(|key| plan::of(context, caller, key, Shell::Login)) {
            Ok(planned) if all.iter().any(|it| it.key == planned.key) => {}
            Ok(planned) => choose_place(&client, all.push_mut(planned), beside.as_ref()),
            Err(error) => {
                let problem = Some(status_of(error).message().into());
                unknown.push(Reopening { id: name.clone(), problem, ..Reopening::default() });
            }
        }
    }

    let (mut starting, mut windows) = (Vec::new(), FxHashMap::<_, String>::default());
    for Planned { reopening, socket, window_index, .. } in &mut all {
        if request.skipping_ids.contains(&reopening.id) && reopening.skipping_command.is_some() {
            reopening.command = reopening.skipping_command.clone();
        }
        let (Some(command), Some(directory)) = (&reopening.command, &reopening.cwd) else { continue };
        let old_window = window_index.map(|index| (socket.clone(), reopening.tmux_session.clone(), index));
        let place = Place {
            socket: socket.as_deref(),
            session: &reopening.tmux_session,
            window: &reopening.tmux_window,
            beside: old_window.as_ref().and_then(|it| windows.get(it)).map(String::as_str),
            directory,
            subject: &reopening.id,
        };
        match client.open(&place, command) {
            Ok(pane) => {
                windows.extend(old_window.map(|window| (window, pane.id.clone())));
                reopening.reopened = true;
                starting.push((reopening, pane, None::<Instant>));
            }
            Err(error) => reopening.problem = Some(format!("{error:#}")),
        }
    }
    let unseen = starting.iter().filter(|(_, pane, _)| !pane.is_shown).filter_map(|(reopening, pane, _)| {
        shlex::try_join(["tmux", "-S", pane.socket.to_str()?, "attach", "-t", &format!("={}", reopening.tmux_session)])
            .ok()
    });
    let attach_commands = Vec::from_iter(unseen.collect::<BTreeSet<_>>());

    let (began, mut processes) = (Instant::now(), context.processes.clone());
    while !starting.is_empty() {
        std::thread::sleep(LOOK_EVERY);
        processes.sample();
        starting.retain_mut(|(reopening, pane, seen_at)| {
            if processes.agents().any(|it| it.resumed_id() == Some(&reopening.native_id)) {
                return seen_at.get_or_insert_with(Instant::now).elapsed() < FAILS_WITHIN;
            }
            let problem = match client.progress(pane) {
                Progress::Running => return began.elapsed() < STARTS_WITHIN,
                Progress::NotStarted if began.elapsed() < STARTS_WITHIN => return true,
                Progress::NotStarted => {
                    "the shell in its window has not started it, and may be asking a question".into()
                }
                Progress::Exited(127) => "its agent is not on your PATH".into(),
                Progress::Exited(status) => format!("its agent exited with status {status}; its window shows why"),
                Progress::Closed => "its window closed at once".into(),
            };
            (reopening.reopened, reopening.problem) = (false, Some(problem));
            false
        });
    }
    let reopened = all.iter().filter(|it| it.reopening.reopened).map(|it| it.key).collect();
    let sessions = all.into_iter().map(|it| it.reopening).chain(unknown).collect();
    Ok((Reopened { sessions, attach_commands, ..Reopened::default() }, reopened))
}
