//! Gemini CLI.

mod conversation;
mod hooks;
mod monitor;
mod program;
mod reopening;
mod transcript;

use std::path::{Path, PathBuf};

use driga_host::Waker;
use driga_host::files::read_small;
use driga_model::evidence::Transcript;
use driga_proto::paths::variable;

use crate::hooks::HookSetup;
use crate::processes::{MarkVariables, Program};
use crate::reading::json::{
    record, {self},
};
use crate::reading::{Reader, json_files};
use crate::reopening::Reopening;
use crate::{Agent, Home, Layout, Monitor, Place};

const AGENT: &str = "gemini";

pub struct Gemini;

impl Layout for Gemini {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn home(&self) -> Home {
        Home { directory: ".gemini", variable: "GEMINI_CLI_HOME", variable_is_home: true }
    }

    /// The macOS sandbox of `gemini --sandbox` may not write to `~/.gemini`, so Gemini keeps its chats here.
    fn other_roots(&self, user_home: &Path) -> Vec<PathBuf> {
        vec![variable(self.home().variable).as_deref().unwrap_or(user_home).join(".cache/.gemini")]
    }

    fn classify(&self, names: &[&str]) -> Place {
        let is_json = |name: &str| name.ends_with(".jsonl") || name.ends_with(".json");
        match names {
            [] | ["tmp"] | ["tmp", _] | ["tmp", _, "chats"] => Place::Directory,
            ["tmp", _, "chats", name] | ["tmp", _, "chats", _, name] if is_json(name) => Place::Transcript,
            ["tmp", _, "chats", name] if !name.contains('.') => Place::Workers,
            _ => Place::Other,
        }
    }

    fn workers_of(&self, lead: &Transcript) -> Option<PathBuf> {
        (!lead.hosted).then(|| lead.path.with_file_name(&lead.native_id))
    }
}

impl Agent for Gemini {
    fn display_name(&self) -> &'static str {
        "Gemini"
    }

    fn tested_version(&self) -> &'static str {
        "0.72.0"
    }

    fn program(&self) -> Program {
        program::PROGRAM
    }

    fn marks(&self) -> MarkVariables {
        program::MARKS
    }

    fn hooks(&self) -> Option<&'static dyn HookSetup> {
        Some(&hooks::GeminiHooks)
    }

    fn reopening(&self) -> Option<&'static dyn Reopening> {
        Some(&reopening::GeminiReopening)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("gemini --resume {id}")
    }

    fn resumes_from_other_roots(&self) -> bool {
        true
    }

    fn option_for_other_roots(&self) -> Option<&'static str> {
        Some(reopening::SANDBOX)
    }

    fn reader(&self) -> &'static dyn Reader {
        json_files::<transcript::GeminiParser>()
    }

    fn monitor(&self, _: Waker) -> Box<dyn Monitor> {
        Box::new(monitor::GeminiMonitor)
    }
}

record!(Registry { projects });

/// The project that a directory `tmp/<slug>` stands for. Transcripts do not say.
fn project_root(directory: &Path) -> Option<String> {
    let registered = || {
        let registry = read_small(&directory.parent()?.with_file_name("projects.json")).ok()?;
        let slugs = json::parse::<Registry>(&registry)?.projects.entries();
        slugs.into_iter().find(|(_, slug)| slug.exists() && directory.ends_with(slug.word())).map(|(root, _)| root)
    };
    read_small(&directory.join(".project_root"))
        .ok()
        .map(|root| root.trim_end_matches(['\r', '\n']).into())
        .or_else(registered)
}
