//! Pi.

mod extension;
mod ids;
mod monitor;
mod reopening;
mod ties;
mod tools;
mod transcript;

use std::path::{Path, PathBuf};

use driga_host::Waker;
use driga_host::files::read_small;
use driga_model::evidence::Transcript;
use driga_proto::paths::variable;

use crate::hooks::Plugin;
use crate::messages::Messages;
use crate::processes::{MarkVariables, Program, Sighted};
use crate::reading::json::{self, record};
use crate::reading::{Reader, json_files};
use crate::relay::RelayedMessages;
use crate::reopening::Reopening;
use crate::{Agent, Home, Layout, Monitor, Place};

const AGENT: &str = "pi";
const SESSIONS: &str = "sessions";
/// Pi sets this for each command that the model runs.
const SESSION_VARIABLE: &str = "PI_SESSION_ID";
/// Pi overwrites its command line, so Driga's own command names the session in the environment too.
const RESUMED_VARIABLE: &str = "DRIGA_RESUMED";

record!(Settings { session_dir = "sessionDir" });

pub struct Pi;

impl Layout for Pi {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn home(&self) -> Home {
        Home { directory: ".pi/agent", variable: "PI_CODING_AGENT_DIR", variable_is_home: false }
    }

    /// The directory that holds every project's sessions, for a user who has chosen one.
    fn other_roots(&self, user_home: &Path) -> Vec<PathBuf> {
        let configured = || {
            let root = self.home().directory_for(variable(self.home().variable), user_home);
            json::parse::<Settings>(&read_small(&root.join("settings.json")).ok()?)?.session_dir.string()
        };
        let chosen = std::env::var("PI_CODING_AGENT_SESSION_DIR").ok().into_iter().chain(configured());
        let expand = |path: String| path.strip_prefix("~/").map_or_else(|| (&path).into(), |it| user_home.join(it));
        chosen.map(expand).filter(|path: &PathBuf| path.is_absolute()).collect()
    }

    fn classify(&self, names: &[&str]) -> Place {
        let (name, below) = match names {
            [] | [SESSIONS] | [SESSIONS, _] => return Place::Directory,
            [SESSIONS, _, name, below @ ..] | [name, below @ ..] => (name, below),
        };
        // Extensions that run subagents keep those sessions in a directory that is named after the lead's file.
        match below {
            _ if ids::in_file_name(name).is_none() || below.len() > 3 => Place::Other,
            [] if name.ends_with(".jsonl") => Place::Transcript,
            _ if name.contains(".jsonl") => Place::Other,
            [.., last] if last.ends_with(".jsonl") => Place::Transcript,
            [.., last] if last.contains('.') => Place::Other,
            _ => Place::Workers,
        }
    }

    fn workers_of(&self, lead: &Transcript) -> Option<PathBuf> {
        (!lead.hosted).then(|| lead.path.with_extension(""))
    }
}

impl Agent for Pi {
    fn display_name(&self) -> &'static str {
        "Pi"
    }

    fn tested_version(&self) -> &'static str {
        "1.11.0"
    }

    /// The arguments can be read only in the moment before Pi renames its process.
    fn program(&self) -> Program {
        Program {
            executable: "pi",
            installations: &["/pi-coding-agent/dist/cli.js", "/pi-coding-agent/dist/bundle/cli.js"],
            helper_arguments: "auth config install list mcp remove uninstall update --export --list-models",
            options_with_values: None,
        }
    }

    /// A program that prints digits of the number is called `pi` too, and is given their count.
    fn confirm(&self) -> Option<fn(&Sighted) -> bool> {
        Some(|it| it.is_interpreted() || it.arguments.first().is_none_or(|word| word.parse::<u64>().is_err()))
    }

    fn marks(&self) -> MarkVariables {
        MarkVariables { session_id: Some(SESSION_VARIABLE), flag: Some("PI_CODING_AGENT"), ..MarkVariables::default() }
    }

    fn plugin(&self) -> Option<&'static dyn Plugin> {
        Some(&extension::Extension)
    }

    fn messages(&self) -> Option<&'static dyn Messages> {
        Some(&RelayedMessages {
            without_plugin: "it has not loaded Driga's extension, so run `driga hooks install pi` and then `/reload` in Pi",
        })
    }

    fn leaves_commands_on_sigkill(&self) -> bool {
        true
    }

    fn reopening(&self) -> Option<&'static dyn Reopening> {
        Some(&reopening::PiReopening)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("{RESUMED_VARIABLE}={id} pi --session {id}")
    }

    fn resumes_from_other_roots(&self) -> bool {
        true
    }

    fn reader(&self) -> &'static dyn Reader {
        json_files::<transcript::PiParser>()
    }

    fn monitor(&self, _: Waker) -> Box<dyn Monitor> {
        Box::<monitor::PiMonitor>::default()
    }
}

/// Where Pi keeps the sessions that were begun in a directory.
fn project_directory(root: &Path, cwd: &str) -> PathBuf {
    root.join(SESSIONS).join(format!("--{}--", cwd.strip_prefix('/').unwrap_or(cwd).replace(['/', '\\', ':'], "-")))
}
