//! Brings a session's terminal to the front. It selects, and never types.

use std::path::Path;

use anyhow::Result;
use driga_host::processes::{tmux_socket, variables};
use driga_host::tmux::{
    Pane, {self},
};
use driga_host::user_command;
use driga_model::config::UserCommand;
use driga_model::evidence::SessionKey;
use driga_model::inbox::{Item, Kind};
use driga_model::state::{Session, lead_of};
use driga_proto::v1::{JumpRequest, Jumped};
use tonic::Status;

use super::acknowledge;
use crate::caller::Caller;
use crate::context::Context;
use crate::errors::{blocking, is_not_found};
use crate::records::filter::Filter;
use crate::records::naming::brief;
use crate::terminals::{InDaemon, TerminalSearch};
use crate::views::inbox::{outline, remote_items, sort};
use crate::views::status::chats_waiting;
use crate::views::{prompts, session};

/// These variables say which terminal a process is in, and are passed on to `jump_command`.
const TERMINAL_VARIABLES: [&str; 9] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "ITERM_SESSION_ID",
    "KITTY_LISTEN_ON",
    "KITTY_WINDOW_ID",
    "WEZTERM_PANE",
    "WEZTERM_UNIX_SOCKET",
    "ZELLIJ_PANE_ID",
    "ZELLIJ_SESSION_NAME",
];

/// What a jump needs from the snapshot. Carrying it out runs other programs.
pub struct Plan {
    /// What to answer if the jump fails.
    failure: Jumped,
    is_live: bool,
    container: Option<String>,
    search: TerminalSearch,
    cwd: String,
    command: Option<UserCommand>,
}

pub fn plan(context: &Context, caller: Caller, request: &JumpRequest) -> Result<Plan> {
    caller.require_user(context, "jump")?;
    let key = target(context, caller, request)?;
    let session = context.recall(key)?.ok_or_else(|| Status::not_found("that session is no longer known"))?;
    // A teammate has a pane of its own, but its prompts open in its lead's.
    let has_own = session.live_presence().is_some_and(|it| it.process.is_some()) && session.verdict.call.is_none();
    let session: Session = if has_own { session } else { lead_of(&context.sessions, &session).clone() };

    let failure = Jumped {
        session: Some(brief(context, session.key, session.agent())?),
        resume_command: session::resume_command(context, caller, &session),
        ..Jumped::default()
    };
    Ok(Plan {
        failure,
        is_live: session.is_live(),
        container: session.container().cloned(),
        search: TerminalSearch::new(context, &session),
        cwd: session.cwd().cloned().unwrap_or_default(),
        command: context.config.jump_command.clone(),
    })
}

fn target(context: &Context, caller: Caller, request: &JumpRequest) -> Result<SessionKey> {
    match (&request.item_id, &request.session_id) {
        (Some(prefix), _) => match acknowledge::find(context, prefix) {
            Err(error) if is_not_found(&error) => {
                let mut listed = prompts::list(context, &Filter::All, caller)?;
                listed.retain(|prompt| prompt.id.starts_with(&prefix.to_lowercase()));
                let name = if let [prompt] = &listed[..] { &prompt.session_id } else { prefix };
                session::find(context, name, true).map_err(|other| if is_not_found(&other) { error } else { other })
            }
            item => session_of(item?),
        },
        (None, Some(prefix)) => session::find(context, prefix, true),
        (None, None) => next(context, caller),
    }
}

/// The first session in Needs you. One that is over has no terminal to go to, so it comes last.
fn next(context: &Context, caller: Caller) -> Result<SessionKey> {
    let is_over = |item: &&Item| !context.sessions.get(&item.session).is_some_and(Session::is_live);
    if let Some(item) = context.inbox.unread().filter(|item| outline(context, item).needs_you).min_by_key(is_over) {
        return session_of(item.clone());
    }
    let mut remote: Vec<_> =
        context.collector.fleet.peers().iter().flat_map(|peer| remote_items(peer, &context.quiet)).collect();
    sort(&mut remote);
    let refusal = match remote.first().filter(|item| item.needs_you) {
        _ if chats_waiting(context, caller) > 0 => "only Chat needs you; open `driga top` or `driga web`".into(),
        Some(item) if item.is_wait() => format!("nobody waits on this machine; answer on {}", item.machine),
        Some(item) => format!("nobody needs you on this machine, but a session on {} does", item.machine),
        None => "nobody is waiting for you".into(),
    };
    Err(Status::failed_precondition(refusal).into())
}

fn session_of(item: Item) -> Result<SessionKey> {
    let refusal = || {
        Status::failed_precondition(match item.kind {
            Kind::CutOff => "sessions were cut off, and have no terminals; `driga restore` reopens them",
            _ => "that item is about the machine; see `driga machines show`",
        })
        .into()
    };
    item.has_session().then_some(item.session).ok_or_else(refusal)
}

impl Plan {
    pub async fn carry_out(self, request: JumpRequest) -> Result<Jumped> {
        let refuse = |why: &str| Ok(Jumped { message: why.into(), ..self.failure.clone() });
        let success =
            |message| Jumped { jumped: true, message, session: self.failure.session.clone(), ..Jumped::default() };
        let search = self.search.clone();
        let terminals = blocking(move || search.candidates()).await?;
        if !terminals.is_empty() && terminals.iter().all(|terminal| terminal.is_tmux_silent) && self.command.is_none() {
            return Ok(Jumped {
                message: "its tmux server does not answer".into(),
                resume_command: None,
                ..self.failure.clone()
            });
        }
        let mut terminals = self.search.narrow(terminals);
        let terminal = match (terminals.pop(), terminals.is_empty(), &self.search.in_daemon) {
            _ if !self.is_live => return refuse("the session is no longer running"),
            (Some(terminal), true, _) => terminal,
            (.., Some(InDaemon { agent_name, .. })) => {
                return refuse(&format!(
                    "it runs in {agent_name}'s daemon, and no single tmux pane has its directory and title"
                ));
            }
            _ if let Some(container) = &self.container => {
                return refuse(&format!(
                    "it runs in the container {container}, and no terminal here is known to show it"
                ));
            }
            _ => return refuse("its process has no terminal"),
        };

        match (terminal.pane, &self.command) {
            (Some((socket, pane)), _) => {
                let (message, id) = (format!("selected tmux pane {}", pane.place), pane.id.clone());
                match blocking(move || select(&socket, &pane, &request)).await? {
                    Some(attach_command) => Ok(Jumped { pane: Some(id), attach_command, ..success(message) }),
                    None => refuse("tmux would not select its pane"),
                }
            }
            (None, Some(command)) => {
                let (mut command, pid) = (user_command::prepare(command), terminal.pid.to_string());
                let inherited = TERMINAL_VARIABLES.into_iter().zip(variables(terminal.pid, TERMINAL_VARIABLES));
                command.envs(inherited.filter_map(|(name, value)| Some((name, value?))));
                let values = [&terminal.tty, &pid, &self.cwd];
                command.args(values).envs(["DRIGA_TTY", "DRIGA_PID", "DRIGA_CWD"].into_iter().zip(values));
                match user_command::run(command, "").await {
                    Ok(()) => Ok(success(format!("ran jump_command for {}", terminal.tty))),
                    Err(error) => refuse(&format!("jump_command did not work: {error:#}")),
                }
            }
            (None, None) => {
                refuse(&format!("it is on {}, which is not a tmux pane, and no jump_command is set", terminal.tty))
            }
        }
    }
}

/// Gives a command that shows the pane, if the caller wants one or no terminal shows it.
fn select(socket: &Path, pane: &Pane, request: &JumpRequest) -> Option<Option<String>> {
    tmux::run(socket, &["select-window", "-t", &pane.id, ";", "select-pane", "-t", &pane.id], None)?;
    let caller = request
        .tmux_pane
        .as_deref()
        .filter(|_| request.tmux.as_deref().and_then(tmux_socket).as_deref() == Some(socket));
    let switch = || tmux::run(socket, &["switch-client", "-t", &pane.id], caller).is_some();
    if !request.will_attach && ((caller.is_none() && pane.is_attached) || switch()) {
        return Some(None);
    }
    Some(shlex::try_join(["tmux", "-S", socket.to_str()?, "attach", "-t", &pane.id]).ok())
}
