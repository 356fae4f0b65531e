//! Finds the agents and profiles that `driga setup` covers beyond the directories that Driga already reads.

use std::path::{Path, PathBuf};

use driga_agents::Agent;
use driga_host::files::{names_in, read_small};
use driga_proto::programs;
use serde_json::{Map, Value};

use crate::records::Records;
use crate::usage::profiles;

/// A directory with one of these in its name is a copy of a profile, and not a profile in use.
const WORDS_FOR_A_COPY: [&str; 5] = ["bak", "backup", "copy", "old", "orig"];
const COMMON_SETTINGS: [&str; 10] = [
    "$schema",
    "apiKeyHelper",
    "enabledPlugins",
    "env",
    "hooks",
    "mcpServers",
    "model",
    "permissions",
    "statusLine",
    "theme",
];

/// Finds an agent that has never run, and so has no directory. A name that other programs share proves nothing.
pub fn is_on_path(agent: &dyn Agent) -> bool {
    agent.confirm().is_none() && programs::find(agent.program().executable).is_some()
}

/// A profile outside the home directory is left out, because it is likely to be temporary.
pub fn unread_profiles(records: &Records) -> Vec<(&'static dyn Agent, PathBuf)> {
    let home = &records.paths().home;
    let mut found = profiles::unread_profiles(
        records,
        |agent| beside_default(agent, home),
        |agent, root, is_in_use| is_in_use || has_settings(agent, root),
    );
    found.retain(|(_, root)| root.starts_with(home));
    found
}

/// Other programs have directories such as `~/.claude-mem`, with a settings file of the same name and other keys.
fn has_settings(agent: &dyn Agent, root: &Path) -> bool {
    let Some(hooks) = agent.hooks() else { return false };
    let text = read_small(&root.join(hooks.format().file)).unwrap_or_default();
    serde_json::from_str::<Map<String, Value>>(&text)
        .is_ok_and(|it| it.is_empty() || COMMON_SETTINGS.iter().any(|&key| it.contains_key(key)))
}

/// The directories that are named after the default one, such as `~/.claude-work`.
fn beside_default(agent: &dyn Agent, home: &Path) -> Vec<PathBuf> {
    let default = home.join(agent.home().directory);
    let Some((parent, stem)) = default.parent().zip(default.file_name().and_then(|it| it.to_str())) else {
        return Vec::new();
    };
    let names = names_in(parent).filter(|name| is_profile_name(name, stem));
    names.map(|name| agent.home().directory_for(Some(parent.join(name)), home)).collect()
}

fn is_profile_name(name: &str, stem: &str) -> bool {
    let suffix = name.strip_prefix(stem).and_then(|rest| rest.strip_prefix(['-', '_'])).map(str::to_lowercase);
    suffix.is_some_and(|it| !it.split(|letter: char| !letter.is_alphabetic()).any(|it| WORDS_FOR_A_COPY.contains(&it)))
}
