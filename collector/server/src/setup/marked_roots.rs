//! Edits `[roots]` in the text of Driga's configuration.
//!
//! Each list that is added ends in a comment that marks it, and nothing unmarked is ever changed. Lists are found by
//! parsing, because an editor may since have wrapped them, aligned their comments or changed their line ends.

use std::collections::BTreeMap;
use std::ops::Range;

use driga_model::config::Config;
use toml::de::DeTable;
use toml::{Table, Value};

const MARK: &str = "# `driga setup --undo` removes this line";
/// Begins a file that Driga makes. It stands for an empty file, with which a collector would keep its earlier settings.
pub const FIRST_LINE: &str = "# Driga's settings. `driga config show` lists them all.\n";

/// Where `[roots]` is in a text. Each range is of whole lines.
struct Layout {
    header: Range<usize>,
    /// By the agent's name.
    lists: BTreeMap<String, Range<usize>>,
}

impl Layout {
    /// The text must end in a line break.
    fn of(text: &str) -> Option<Self> {
        let lines = |start: usize, end: usize| {
            Some(text[..start].rfind('\n').map_or(0, |it| it + 1)..end + text[end..].find('\n')? + 1)
        };
        let document = DeTable::parse(text).ok()?;
        let (name, table) = document.get_ref().iter().find(|(name, _)| name.get_ref() == "roots")?;
        let lists = table.get_ref().as_table()?.iter();
        let lists =
            lists.map(|(key, list)| Some((key.get_ref().to_string(), lines(key.span().start, list.span().end)?)));
        Some(Self { header: lines(name.span().start, name.span().end)?, lists: lists.collect::<Option<_>>()? })
    }
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

/// None when the user has a list of their own for this agent, or has written the table in another form.
pub fn add(text: &str, agent: &str, root: &str) -> Option<String> {
    let text = edit_lines(if is_blank(text) { FIRST_LINE } else { text }, |text, line_end| {
        let (place, mut list) = match Layout::of(text) {
            None => {
                text.push_str(&format!("[roots] {MARK}{line_end}"));
                (text.len()..text.len(), Vec::new())
            }
            Some(Layout { header, mut lists }) => match lists.remove(agent) {
                None => (header.end..header.end, Vec::new()),
                Some(lines) => {
                    let table: Table = without_mark(&text[lines.clone()])?.parse().ok()?;
                    (lines, table.get(agent)?.as_array()?.clone())
                }
            },
        };
        list.push(root.into());
        text.replace_range(place, &format!("{agent} = {} {MARK}{line_end}", Value::Array(list)));
        Some(())
    })?;
    let config = Config::parse(&text, &driga_agents::names_with_roots()).ok()?;
    (!config.roots.of(agent).is_empty()).then_some(text)
}

/// The header stays if the user has since put lists of their own below it.
pub fn remove_all(text: &str) -> String {
    let edited = edit_lines(text, |text, line_end| {
        let Layout { header, lists } = Layout::of(text)?;
        let (mut added, own): (Vec<_>, Vec<_>) =
            lists.into_values().partition(|lines| without_mark(&text[lines.clone()]).is_some());
        // From the last to the first, so that the other ranges stay valid.
        added.sort_by_key(|lines| lines.start);
        added.into_iter().rev().for_each(|lines| text.replace_range(lines, ""));
        if let Some(bare) = text.get(header.clone()).and_then(without_mark) {
            let kept = if own.is_empty() { String::new() } else { format!("{bare}{line_end}") };
            text.replace_range(header, &kept);
        }
        Some(())
    });
    edited.map_or(text.into(), |edited| if is_blank(&edited) { FIRST_LINE.into() } else { edited })
}

/// None unless these lines end in the mark.
fn without_mark(lines: &str) -> Option<&str> {
    lines.trim_end().strip_suffix(MARK).map(str::trim_end)
}

/// `edit` gets the file's kind of line break, and a text that ends in one. The result ends as the file did.
fn edit_lines(text: &str, edit: impl FnOnce(&mut String, &str) -> Option<()>) -> Option<String> {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let missing = if text.ends_with('\n') { "" } else { line_end };
    let mut edited = format!("{text}{missing}");
    edit(&mut edited, line_end)?;
    Some(edited.strip_suffix(missing).unwrap_or(&edited).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_profiles_are_read_and_removing_them_restores_the_text() {
        for text in [
            FIRST_LINE,
            "retention = '9d'\n[alerts]\ndesktop = false\n",
            "retention = '9d'",
            "retention = '9d'\r\n# no last line break",
            "[roots] # mine\r\ngemini = ['~/g']\r\n[alerts]\r\n",
            "\u{feff}[roots]\ngemini = ['~/g']\n",
            "[ roots ]",
            "# [roots]\n# claude = ['~/example']\n",
            "notify_command = \"\"\"\n[roots]\n\"\"\"\n",
        ] {
            let odd = "~/.claude-\"a\" # b";
            let added = [("claude", "~/.claude-work"), ("codex", "~/.codex-x"), ("claude", odd)];
            let changed = added.iter().fold(text.into(), |it: String, (agent, root)| add(&it, agent, root).unwrap());
            let roots = &changed.parse::<Table>().unwrap()["roots"];
            assert_eq!(
                (&roots["claude"], &roots["codex"]),
                (&vec!["~/.claude-work", odd].into(), &vec!["~/.codex-x"].into())
            );
            assert!([0, changed.matches('\n').count()].contains(&changed.matches('\r').count()), "{changed:?}");
            assert_eq!(remove_all(&changed), text);
        }
    }

    #[test]
    fn the_users_own_lists_are_never_changed() {
        for text in ["[roots]\nclaude = ['~/a']\n", "roots.codex = ['~/a']\n", "roots = { codex = [] }\n"] {
            assert_eq!((add(text, "claude", "~/b"), remove_all(text)), (None, text.into()));
        }
        let edited = add("[alerts]\n", "claude", "~/b").unwrap() + "codex = ['~/mine']\n";
        for text in [edited.replace(" #", "      #"), edited] {
            assert_eq!(remove_all(&text), "[alerts]\n[roots]\ncodex = ['~/mine']\n");
        }
    }

    #[test]
    fn a_list_that_an_editor_has_reformatted_is_still_extended_and_removed() {
        let wrapped = add("[alerts]\n", "claude", "~/b").unwrap().replace(r#"["~/b"]"#, "[\n  \"~/b\",\n]");
        for line_end in ["\n", "\r\n"] {
            let (text, original) = (wrapped.replace('\n', line_end), format!("[alerts]{line_end}"));
            let extended = add(&text, "claude", "~/c").unwrap();
            assert_eq!(extended.parse::<Table>().unwrap()["roots"]["claude"], vec!["~/b", "~/c"].into());
            assert_eq!([remove_all(&text), remove_all(&extended)], [original.as_str(); 2]);
        }
    }

    #[test]
    fn removing_the_only_lists_leaves_the_first_line() {
        let added = add("", "claude", "~/b").unwrap();
        assert_eq!([remove_all(&added), remove_all(&added.replace(FIRST_LINE, ""))], [FIRST_LINE; 2]);
    }
}
