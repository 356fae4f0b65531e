//! Adds profiles under `[roots]` in Driga's own configuration, and removes them again.
//!
//! Each line that is added ends in a comment that marks it. No other line is ever changed.

use std::path::PathBuf;

use anyhow::Result;
use driga_host::private_files as files;
use driga_model::capture::scrub;
use driga_model::config::Config;
use driga_proto::v1::{HookAction, HookChange};
use toml::{Table, Value};

use super::replace::replace;
use super::{Setup, backup, diff};

const MARK: &str = " # `driga setup --undo` removes this line\n";
const HEADER: &str = "[roots]";
/// Stays after undoing, because a collector keeps its earlier settings when the file is missing or empty.
const FIRST_LINE: &str = "# Driga's settings. `driga config show` lists them all.\n";
const OWNER: &str = "driga";

/// None stands for no file.
#[derive(Hash)]
pub struct RootsEdit {
    before: Option<String>,
    after: Option<String>,
    added: Vec<String>,
    warnings: Vec<String>,
}

impl Setup {
    /// None when there is nothing to change or to say.
    pub(super) fn roots_edit(&self, action: HookAction) -> Option<RootsEdit> {
        // The collector has started, so it could read the file.
        let before = files::read(&self.paths.config).ok()?;
        let mut edit = RootsEdit { after: before.clone(), before, added: Vec::new(), warnings: Vec::new() };
        if action == HookAction::Uninstall {
            edit.after = edit.before.as_deref().map(without_added_lines);
        }
        for (agent, root) in self.unread_profiles.iter().filter(|_| action == HookAction::Install) {
            let (agent, root) = (agent.name(), self.shown(root));
            match with_root(edit.after.as_deref().unwrap_or(FIRST_LINE), agent, &root) {
                Some(text) => {
                    edit.after = Some(text);
                    edit.added.push(root);
                }
                None => edit.warnings.push(format!(
                    "{root} is not read until you add it to your `{agent}` list under [roots], with `driga config edit`"
                )),
            }
        }
        (edit.before != edit.after || !edit.warnings.is_empty()).then_some(edit)
    }
}

impl RootsEdit {
    pub fn describe(&self, setup: &Setup) -> HookChange {
        let without_secrets = |text: &str| text.split_inclusive('\n').map(|line| scrub(line).to_string()).collect();
        let path = &setup.paths.config;
        HookChange {
            agent: OWNER.into(),
            path: path.to_string_lossy().into(),
            diff: diff::between(&setup.shown(path), self.before.as_deref(), self.after.as_deref(), without_secrets),
            warnings: self.warnings.clone(),
            display_subject: match &self.added[..] {
                [] => "profiles".into(),
                [root] => format!("the profile {root}"),
                roots => format!("the profiles {}", roots.join(", ")),
            },
            ..HookChange::default()
        }
    }

    pub fn write(&self, setup: &Setup) -> Result<()> {
        let private: PathBuf = backup::directory(&setup.paths.data_dir, OWNER, &setup.paths.config);
        replace(&setup.paths.config, self.before.as_deref(), self.after.as_deref(), &private)?;
        let _ = std::fs::remove_dir(private);
        Ok(())
    }
}

/// None when the user has a list of their own for this agent, or has written the table in another form.
fn with_root(text: &str, agent: &str, root: &str) -> Option<String> {
    let mut lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
    let added_list = |line: &String| line.strip_suffix(MARK)?.parse::<Table>().ok()?.get(agent)?.as_array().cloned();
    let mut list = lines.iter().find_map(added_list).unwrap_or_default();
    lines.retain(|line| added_list(line).is_none());
    list.push(root.into());
    let line = format!("{agent} = {}{MARK}", Value::Array(list));
    match lines.iter().position(|line| line.trim_start().starts_with(HEADER)) {
        Some(header) => lines.insert(header + 1, line),
        None => lines.extend([format!("{HEADER}{MARK}"), line]),
    }
    let text: String = lines.iter().map(|line| format!("{}\n", line.strip_suffix('\n').unwrap_or(line))).collect();
    let config = Config::parse(&text, &driga_agents::names_with_roots()).ok()?;
    (!config.roots.of(agent).is_empty()).then_some(text)
}

/// The header stays if the user has since put lists of their own below it.
fn without_added_lines(text: &str) -> String {
    let header = format!("{HEADER}{MARK}");
    let text: String = text.split_inclusive('\n').filter(|line| !line.ends_with(MARK) || *line == header).collect();
    let is_empty = || Some(text.parse::<Table>().ok()?.get("roots")?.as_table()?.is_empty());
    text.replace(&header, &if is_empty() == Some(true) { String::new() } else { format!("{HEADER}\n") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_profiles_are_read_and_removing_them_restores_the_text() {
        for text in [
            FIRST_LINE,
            "retention = '9d'\n[alerts]\ndesktop = false\n",
            "[roots] # mine\r\ngemini = ['~/g']\r\n[alerts]\r\n",
            "# [roots]\n# claude = ['~/example']\n",
        ] {
            let odd = "~/.claude-\"a\" # b";
            let added = [("claude", "~/.claude-work"), ("codex", "~/.codex-x"), ("claude", odd)];
            let changed =
                added.iter().fold(text.into(), |it: String, (agent, root)| with_root(&it, agent, root).unwrap());
            let roots = &changed.parse::<Table>().unwrap()["roots"];
            assert_eq!(
                (&roots["claude"], &roots["codex"]),
                (&vec!["~/.claude-work", odd].into(), &vec!["~/.codex-x"].into())
            );
            assert_eq!(without_added_lines(&changed), text);
        }
    }

    #[test]
    fn the_users_own_lists_are_never_changed() {
        for text in ["[roots]\nclaude = ['~/a']\n", "roots.codex = ['~/a']\n", "roots = { codex = [] }\n"] {
            assert_eq!(with_root(text, "claude", "~/b"), None, "{text}");
        }
        let edited = with_root("", "claude", "~/b").unwrap() + "codex = ['~/mine']\n";
        assert_eq!(without_added_lines(&edited), "[roots]\ncodex = ['~/mine']\n");
    }
}
