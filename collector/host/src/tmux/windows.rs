//! Runs a command for the user in a new tmux window.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use subprocess::{Exec, Redirection};

use crate::private_files::make_directory;

/// Holds the script that a window runs. No way of quoting it suits every shell, and each of them passes on a variable.
pub const SCRIPT_VARIABLE: &str = "DRIGA_WINDOW_SCRIPT";
/// The pane's option that says what it was opened for.
const SUBJECT_OPTION: &str = "@driga_subject";
/// The pane's option in which the script says that it has started, and then leaves the command's exit status.
const STATUS_OPTION: &str = "@driga_status";
/// A new server runs the user's configuration first.
const PATIENCE: Duration = Duration::from_secs(10);
/// systemd sets this for the processes of a service.
const IN_SERVICE: &str = "INVOCATION_ID";

/// Where a command is to run.
pub struct Place<'a> {
    /// None for the user's default server.
    pub socket: Option<&'a Path>,
    pub session: &'a str,
    pub window: &'a str,
    /// A pane whose window it shares, if there is room.
    pub beside: Option<&'a str>,
    pub directory: &'a str,
    /// What [`Client::waiting_window`] finds the pane by.
    pub subject: &'a str,
}

pub struct NewPane {
    pub socket: PathBuf,
    pub id: String,
    /// Some terminal is attached to its session.
    pub is_shown: bool,
}

pub enum Progress {
    /// The shell is still in its start-up files, which may be asking a question.
    NotStarted,
    Running,
    Exited(u8),
    Closed,
}

/// Runs tmux in the user's environment.
pub struct Client {
    environment: Vec<(OsString, OsString)>,
}

impl Client {
    /// Takes `NAME=value` entries. With none, it has this process's.
    pub fn new(entries: Option<Vec<String>>) -> Self {
        let given = entries.iter().flatten().filter_map(|entry| entry.split_once('='));
        let mut environment: Vec<(OsString, OsString)> =
            given.map(|(name, value)| (name.into(), value.into())).collect();
        if environment.is_empty() {
            environment.extend(std::env::vars_os().filter(|(name, _)| name != IN_SERVICE));
        }
        environment.retain(|(name, _)| name != "TMUX" && name != "TMUX_PANE");
        Self { environment }
    }

    pub fn is_installed(&self) -> bool {
        self.output(Exec::cmd("tmux").arg("-V")).is_ok()
    }

    /// The command is for `/bin/sh`. The window outlasts it, with a shell, so that an error can be read.
    pub fn open(&self, place: &Place, command: &str) -> Result<NewPane> {
        let shell = self.variable("SHELL").unwrap_or("/bin/sh");
        // The system's profile may reset the PATH, so the caller's own comes after the login shell's.
        let path = shlex::try_quote(self.variable("PATH").unwrap_or("/usr/bin"))?;
        let report = format!("tmux set-option -p -t \"$TMUX_PANE\" {STATUS_OPTION}");
        let script = format!(
            "{SCRIPT_VARIABLE}=trap : INT; PATH=$PATH:{path}; {report} started; {command}; {report} $?; \
             unset {SCRIPT_VARIABLE}; exec {} -l",
            shlex::try_quote(shell)?
        );
        // Single quotes mean the same in every shell.
        let start = format!("exec /bin/sh -c 'eval \"${SCRIPT_VARIABLE}\"'");
        // The C shells take `-l` only by itself.
        let options: &[&str] = if shell.ends_with("csh") { &["-i", "-c"] } else { &["-l", "-i", "-c"] };
        let (session, window, directory) = (literal(place.session), literal(place.window), literal(place.directory));
        let create = |how: &[&str], is_first: bool| {
            let report = ["-P", "-F", "#{pane_id} #{session_attached} #{socket_path}", "-c", &directory];
            let arguments = [how, &report, &["--", "env", &script, shell], options, &[&start]].concat();
            let answer = self.tmux(place.socket, &arguments, is_first)?;
            let [id, clients, socket] = answer.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                bail!("tmux named no pane")
            };
            // A pane that has closed already needs no mark.
            let _ = self.tmux(place.socket, &["set-option", "-p", "-t", id, SUBJECT_OPTION, place.subject], false);
            Ok(NewPane { socket: socket.into(), id: id.into(), is_shown: clients != "0" })
        };

        if let Some(pane) = place.beside.and_then(|beside| create(&["split-window", "-d", "-t", beside], false).ok()) {
            // The pane is open whatever its size.
            let _ = self.tmux(place.socket, &["select-layout", "-t", &pane.id, "tiled"], false);
            return Ok(pane);
        }
        // A target by name would also fit a prefix or a pattern.
        let sessions = self.tmux(place.socket, &["list-sessions", "-F", "#{session_id} #{session_name}"], false);
        let mut listed = sessions.iter().flat_map(|it| it.lines()).filter_map(|line| line.split_once(' '));
        if let Some((id, _)) = listed.find(|(_, name)| *name == place.session) {
            return create(&["new-window", "-d", "-t", &format!("{id}:"), "-n", &window], false);
        }
        if let Some(socket) = place.socket.filter(|socket| UnixStream::connect(socket).is_err()) {
            // A reboot empties /tmp.
            socket.parent().map(make_directory).transpose().context("cannot make the directory of tmux's socket")?;
        }
        create(&["new-session", "-d", "-s", &session, "-n", &window], sessions.is_err())
    }

    pub fn progress(&self, pane: &NewPane) -> Progress {
        let format = format!("#{{pane_id}} #{{{STATUS_OPTION}}}");
        let panes = self.tmux(Some(&pane.socket), &["list-panes", "-a", "-F", &format], false).unwrap_or_default();
        match panes.lines().filter_map(|line| line.split_once(' ')).find(|(id, _)| *id == pane.id) {
            Some((_, "")) => Progress::NotStarted,
            Some((_, status)) => status.parse().map_or(Progress::Running, Progress::Exited),
            None => Progress::Closed,
        }
    }

    /// The window that was opened for this subject, if its shell has yet to run the command.
    pub fn waiting_window(&self, socket: Option<&Path>, subject: &str) -> Option<String> {
        let format = format!("#{{{SUBJECT_OPTION}}}/#{{{STATUS_OPTION}}}/#{{session_name}}:#{{window_index}}");
        let panes = self.tmux(socket, &["list-panes", "-a", "-F", &format], false).ok()?;
        panes.lines().find_map(|line| line.strip_prefix(subject)?.strip_prefix("//")).map(Into::into)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().find(|(known, _)| known == name)?.1.to_str().filter(|value| !value.is_empty())
    }

    fn tmux(&self, socket: Option<&Path>, arguments: &[&str], starts_server: bool) -> Result<String> {
        // A server in the collector's own control group would be killed whenever the service stops.
        let in_own_scope = || Exec::cmd("systemd-run").args(["--user", "--scope", "--quiet", "--collect", "--"]);
        let is_service = starts_server && std::env::var_os(IN_SERVICE).is_some();
        let can_leave = is_service && self.output(in_own_scope().arg("true")).is_ok();
        let command = if can_leave { in_own_scope().arg("tmux") } else { Exec::cmd("tmux") };
        let server = socket.into_iter().flat_map(|socket| [Path::new("-S"), socket]);
        self.output(command.arg("-u").args(server).args(arguments))
    }

    fn output(&self, command: Exec) -> Result<String> {
        let command =
            command.env_clear().env_extend(self.environment.iter().cloned()).cwd(crate::neutral_directory::path());
        let command = command.stdin(Redirection::Null).stdout(Redirection::Pipe).stderr(Redirection::Pipe);
        let mut job = command.start().context("cannot run tmux")?;
        let Ok((output, errors)) = job.communicate().and_then(|pipes| pipes.limit_time(PATIENCE).read()) else {
            // Dropping the job reaps it.
            let _ = job.kill();
            bail!("tmux does not answer");
        };
        ensure!(job.wait()?.success(), "tmux: {}", String::from_utf8_lossy(&errors).trim());
        Ok(String::from_utf8_lossy(&output).trim_end_matches('\n').into())
    }
}

/// In a name or a directory, tmux would run `#(…)` as a command, and take a last `;` for the end of its own.
fn literal(text: &str) -> String {
    let text = text.replace('#', "##");
    text.strip_suffix(';').map(|start| format!("{start}\\;")).unwrap_or(text)
}
