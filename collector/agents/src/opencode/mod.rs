//! OpenCode, and what its forks share with it.

mod approvals;
mod connections;
mod history;
mod log;
mod monitor;
mod plugin;
mod records;
mod reopening;
mod settings;
mod tables;
#[cfg(test)]
mod tests;
mod ties;

use std::path::{Path, PathBuf};

use driga_host::Waker;
use driga_host::files::names_in;

pub use self::approvals::Prompts;
pub use self::history::History;
pub use self::plugin::PluginFile;
use crate::hooks::Plugin;
use crate::messages::Messages;
use crate::processes::{MarkVariables, Program};
use crate::prompts::Approvals;
use crate::reading::Reader;
use crate::reading::sqlite::{LOG_SUFFIX, beside};
use crate::relay::RelayedMessages;
use crate::reopening::Reopening;
use crate::{Agent, Databases, Home, Layout, Monitor, Place};

const AGENT: &str = "opencode";

pub const OPENCODE: Variant = Variant {
    name: AGENT,
    display_name: "OpenCode",
    tested_version: "1.19.5",
    directory: ".local/share/opencode",
    program: program(
        AGENT,
        &[],
        "\
        acp agent attach auth completion db debug export github import mcp models plug plugin pr providers serve \
        session stats uninstall upgrade web -h -v",
    ),
    pid_variable: "OPENCODE_PID",
    history: &History { agent: AGENT, charges_leads_for_workers: false },
    prompts: &Prompts { agent: AGENT },
    plugin: &PluginFile { agent: AGENT, display_name: "OpenCode", package: "@opencode-ai/plugin" },
    messages: &RelayedMessages {
        without_plugin: "it runs without Driga's plugin; run `driga hooks install opencode`, and restart it",
    },
};

/// OpenCode, or one of its forks.
pub struct Variant {
    pub name: &'static str,
    pub display_name: &'static str,
    pub tested_version: &'static str,
    /// See [`Home::directory`].
    pub directory: &'static str,
    pub program: Program,
    /// The environment variable in which commands get the agent's pid.
    pub pid_variable: &'static str,
    pub history: &'static History,
    pub prompts: &'static Prompts,
    pub plugin: &'static PluginFile,
    pub messages: &'static RelayedMessages,
}

pub const fn program(
    executable: &'static str,
    installations: &'static [&'static str],
    helper_arguments: &'static str,
) -> Program {
    let options = "\
        --log-level --port --hostname --mdns-domain --cors... -m --model -s --session --prompt --agent --replay-limit \
        --worktree";
    Program { executable, installations, helper_arguments, options_with_values: Some(options) }
}

/// Builds outside the usual channels have a database of their own, and a variable can give it any name.
fn is_database(name: &str) -> bool {
    name.ends_with(".db")
}

impl Layout for Variant {
    fn name(&self) -> &'static str {
        self.name
    }

    fn home(&self) -> Home {
        Home { directory: self.directory, variable: "XDG_DATA_HOME", variable_is_home: true }
    }

    fn classify(&self, names: &[&str]) -> Place {
        match names {
            [] | [log::DIRECTORY] => Place::Directory,
            [log::DIRECTORY, log::FILE] => Place::Status,
            [name] if is_database(name) => Place::Database,
            [name] if name.strip_suffix(LOG_SUFFIX).is_some_and(is_database) => Place::DatabaseLog,
            [name, _] if is_database(name) => Place::Transcript,
            _ => Place::Other,
        }
    }

    fn files_kept_open(&self, root: &Path) -> Vec<PathBuf> {
        let in_use =
            |database: PathBuf| [beside(&database, LOG_SUFFIX), database, root.join(log::DIRECTORY).join(log::FILE)];
        databases_in(root).flat_map(in_use).collect()
    }

    fn databases(&self) -> Option<&'static dyn Databases> {
        Some(self.history)
    }
}

fn databases_in(root: &Path) -> impl Iterator<Item = PathBuf> {
    names_in(root).filter(|name| is_database(name)).map(|name| root.join(name))
}

impl Agent for Variant {
    fn display_name(&self) -> &'static str {
        self.display_name
    }

    fn tested_version(&self) -> &'static str {
        self.tested_version
    }

    fn program(&self) -> Program {
        self.program
    }

    /// Kilo sets `OPENCODE` too, so only the pid's variable says which of them ran a command.
    fn marks(&self) -> MarkVariables {
        MarkVariables { session_pid: Some(self.pid_variable), flag: Some(self.pid_variable), ..Default::default() }
    }

    fn resume_command(&self, id: &str) -> String {
        format!("{} --session {id}", self.program.executable)
    }

    fn reopening(&self) -> Option<&'static dyn Reopening> {
        Some(&reopening::OpenCodeReopening)
    }

    fn reader(&self) -> &'static dyn Reader {
        self.history
    }

    fn monitor(&self, _: Waker) -> Box<dyn Monitor> {
        Box::<monitor::OpenCodeMonitor>::default()
    }

    /// The log changes at every step. A new process is looked for when its session reaches the database.
    fn status_names_process(&self) -> bool {
        true
    }

    fn plugin(&self) -> Option<&'static dyn Plugin> {
        Some(self.plugin)
    }

    fn approvals(&self) -> Option<&'static dyn Approvals> {
        Some(self.prompts)
    }

    fn messages(&self) -> Option<&'static dyn Messages> {
        Some(self.messages)
    }

    fn leaves_commands_on_sigkill(&self) -> bool {
        true
    }
}
