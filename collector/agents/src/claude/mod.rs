//! Claude Code.

pub mod approvals;
mod chat;
mod hooks;
mod journal;
mod messages;
mod monitor;
mod other_roots;
mod process_start;
mod program;
mod reopening;
mod startup;
mod status_file;
mod transcript;
mod worktree_lock;
mod writer;

use std::path::{Path, PathBuf};

use driga_host::Waker;
use driga_model::evidence::{SessionKey, Transcript};

#[cfg(test)]
pub use self::status_file::StatusFile;
use crate::chat::ChatProgram;
use crate::hooks::HookSetup;
use crate::messages::Messages;
use crate::processes::{MarkVariables, Program};
use crate::prompts::Approvals;
use crate::reading::json::Json;
use crate::reading::{Reader, json_files};
use crate::reopening::Reopening;
use crate::{Agent, Home, Layout, Monitor, Owner, Place};

pub const AGENT: &str = "claude";
const ID_LENGTH: usize = 36;

pub struct Claude;

impl Layout for Claude {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn home(&self) -> Home {
        Home { directory: ".claude", variable: "CLAUDE_CONFIG_DIR", variable_is_home: false }
    }

    fn other_roots(&self, user_home: &Path) -> Vec<PathBuf> {
        other_roots::all(user_home)
    }

    fn classify(&self, names: &[&str]) -> Place {
        let Some(names) = other_roots::within_profile(names) else { return Place::Other };
        match names {
            [] | ["projects" | "sessions"] | ["projects", _] => Place::Directory,
            ["sessions", name] if name.ends_with(".json") || name.ends_with(".key") => Place::Status,
            ["projects", _, name, ..] if is_own_session(name) => Place::Other,
            ["projects", _, name] if name.ends_with(".jsonl") => Place::Transcript,
            ["projects", _, name] if !name.contains('.') && *name != "memory" => Place::Workers,
            ["projects", _, _, "subagents", .., name] if name.starts_with("agent-") && name.ends_with(".jsonl") => {
                Place::Transcript
            }
            ["projects", _, _, "subagents", "workflows", _, journal::FILE_NAME] => Place::Status,
            ["projects", _, _, "subagents", below @ ..] if below.len() <= 2 && !below.concat().contains('.') => {
                Place::Workers
            }
            _ => Place::Other,
        }
    }

    fn workers_of(&self, lead: &Transcript) -> Option<PathBuf> {
        (!lead.hosted).then(|| lead.path.with_extension(""))
    }
}

impl Agent for Claude {
    fn display_name(&self) -> &'static str {
        "Claude"
    }

    fn tested_version(&self) -> &'static str {
        "2.1.358"
    }

    fn program(&self) -> Program {
        program::PROGRAM
    }

    fn marks(&self) -> MarkVariables {
        program::MARKS
    }

    fn hooks(&self) -> Option<&'static dyn HookSetup> {
        Some(&hooks::ClaudeHooks)
    }

    fn chat(&self) -> Option<&'static dyn ChatProgram> {
        Some(&chat::ClaudeChat)
    }

    fn is_chat_session(&self, id: &str) -> bool {
        is_own_session(id)
    }

    fn approvals(&self) -> Option<&'static dyn Approvals> {
        Some(&approvals::ClaudeApprovals)
    }

    fn has_abandoned_worktree_lock(&self, reason: &str) -> bool {
        worktree_lock::is_abandoned(reason)
    }

    fn leaves_commands_on_sigkill(&self) -> bool {
        true
    }

    fn messages(&self) -> Option<&'static dyn Messages> {
        Some(&messages::ClaudeMessages)
    }

    fn reopening(&self) -> Option<&'static dyn Reopening> {
        Some(&reopening::ClaudeReopening)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("claude --resume {id}")
    }

    fn reader(&self) -> &'static dyn Reader {
        json_files::<transcript::ClaudeParser>()
    }

    fn records_branch(&self) -> bool {
        true
    }

    fn owner_at_a_glance(&self, transcript: &Path) -> Option<Owner> {
        let name = transcript.file_stem()?.to_str()?;
        let Some(worker) = name.strip_prefix("agent-") else {
            let owner = || Owner { session: SessionKey::of(AGENT, name), native_id: name.into(), host: None };
            return (name.len() == ID_LENGTH).then(owner);
        };
        let lead = transcript.ancestors().find(|path| path.ends_with("subagents"))?.parent()?.file_name()?.to_str()?;
        let (session, host) = (SessionKey::of_worker(AGENT, lead, worker), Some(SessionKey::of(AGENT, lead)));
        Some(Owner { session, native_id: worker.into(), host })
    }

    fn monitor(&self, _: Waker) -> Box<dyn Monitor> {
        Box::<monitor::ClaudeMonitor>::default()
    }

    fn status_names_process(&self) -> bool {
        true
    }
}

/// `/branch` makes a title of the first prompt and `(Branch)` or `(Branch 2)`, and records it as the user's.
fn is_made_from_prompt(title: Json) -> bool {
    title
        .word()
        .rsplit_once("(Branch")
        .is_some_and(|(_, rest)| rest.trim_start_matches(|it: char| it == ' ' || it.is_numeric()) == ")")
}

/// Driga chooses the ids of Chat's sessions, so that any collector knows their processes and files without being told.
const OWN_SESSION_PREFIX: &str = "d219ac4a-7d21-4";

/// Takes a session's id, or the name of a file that starts with one.
pub fn is_own_session(id: &str) -> bool {
    id.starts_with(OWN_SESSION_PREFIX)
}
