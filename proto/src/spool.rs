//! What a lifecycle hook leaves for the collector: one JSON line for each event, in
//! `spool/<agent>/<pid>-<session>.jsonl`. An event holds no free text, so it passes every capture policy.

use serde::{Deserialize, Serialize};

use crate::time::Millis;

pub const DIRECTORY: &str = "spool";
/// The spool of agents in the macOS sandbox of Gemini or Qwen, which may not write to the data directory.
/// It is below the home directory.
pub const IN_SANDBOX: &str = ".cache/driga/spool";
const LONGEST_NAME: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub at: Millis,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The path of a completed edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited: Option<String>,
    /// For a worker: its parent's id, and its own type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

impl Event {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str::<Self>(line).ok().filter(|event| crate::time::is_possible(event.at))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Started,
    Prompted,
    ToolStarted,
    ToolFinished,
    AskedPermission,
    AskedQuestion,
    Finished,
    /// The agent is back at its prompt, however the turn ended.
    AtPrompt,
    Failed,
    RateLimited,
    Ended,
    #[default]
    #[serde(other)]
    Other,
}

pub fn file_name(pid: u32, session: &str) -> String {
    format!("{pid}-{session}.jsonl")
}

/// The agent's pid and its id for the session.
pub fn parse_file_name(name: &str) -> Option<(u32, &str)> {
    let (pid, session) = name.strip_suffix(".jsonl")?.split_once('-')?;
    Some((pid.parse().ok()?, session))
}

/// Safe in a file's name, and not free text.
pub fn is_name(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
