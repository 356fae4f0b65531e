//! The optional configuration file.

pub mod chat;
pub mod fleet;
mod intake;
pub mod machine;
mod prompts;
mod roots;
mod values;
mod web;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

pub use self::intake::Intake;
pub use self::prompts::Prompts;
pub use self::roots::Roots;
pub use self::values::{Dollars, Duration, UserCommand, UserPath};
pub use self::web::{Origin, Web};
use crate::capture::Policy;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub capture_text: Policy,
    pub stalled_after: Duration,
    /// How long a session is remembered once its agent has deleted the transcript.
    pub retention: Duration,
    pub orphan_min_age: machine::MinimumAge,
    pub notify_command: Option<UserCommand>,
    pub jump_command: Option<UserCommand>,
    /// Opens a session's checkout in the user's terminal.
    pub diff_command: Option<UserCommand>,
    /// Opens a session's checkout in a window of its own.
    pub open_command: Option<UserCommand>,
    /// Directories to search for repositories, besides those that sessions work in.
    pub project_roots: Vec<UserPath>,
    pub alerts: Alerts,
    pub prompts: Prompts,
    pub machine: machine::Thresholds,
    pub intake: Intake,
    pub fleet: crate::config::fleet::Settings,
    pub cleanup: Cleanup,
    pub web: Web,
    pub chat: chat::Chat,
    pub summaries: chat::Summaries,
    pub roots: Roots,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<Signature>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, Price>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            capture_text: Policy::default(),
            stalled_after: Duration::of("10m"),
            retention: Duration::of("365d"),
            orphan_min_age: machine::MinimumAge::default(),
            notify_command: None,
            jump_command: None,
            diff_command: None,
            open_command: None,
            project_roots: Vec::new(),
            alerts: Alerts::default(),
            prompts: Prompts::default(),
            machine: machine::Thresholds::default(),
            intake: Intake::default(),
            fleet: Default::default(),
            cleanup: Cleanup::default(),
            web: Web::default(),
            chat: chat::Chat::default(),
            summaries: chat::Summaries::default(),
            roots: Roots::default(),
            signatures: Vec::new(),
            prices: BTreeMap::new(),
        }
    }
}

impl Config {
    /// `agents` are the keys that `[roots]` accepts.
    /// Errors give the line's number and not its text, which may hold anything.
    pub fn parse(text: &str, agents: &[&str]) -> Result<Self> {
        let line_at = |offset: usize| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let line = |error: &toml::de::Error| line_at(error.span().map_or(0, |span| span.start));
        let document = toml::de::DeTable::parse(text).map_err(|error| {
            let number = line(&error);
            match text.lines().nth(number - 1).and_then(|line| line.split_once('=')) {
                Some((key, value))
                    if value
                        .trim_start()
                        .starts_with(|first: char| first.is_alphanumeric() || "~/".contains(first)) =>
                {
                    anyhow!(
                        "line {number}: `{}`: {}; words, paths and times must be quoted",
                        key.trim(),
                        error.message()
                    )
                }
                Some((key, _)) => anyhow!("line {number}: `{}`: {}", key.trim(), error.message()),
                None => anyhow!("line {number}: {}", error.message()),
            }
        })?;
        if let Some((offset, mistake)) = Roots::find_mistake(document.get_ref(), agents) {
            bail!("line {}: {mistake}", line_at(offset));
        }
        serde_path_to_error::deserialize(toml::Deserializer::from(document)).map_err(|error| {
            let (key, message) = (error.path().to_string(), error.inner().message());
            let is_split_name = key.starts_with("prices.") && message.starts_with("unknown field");
            let lone_item =
                message.strip_prefix("invalid type: string ").and_then(|it| it.strip_suffix(", expected a sequence"));
            let hint = match lone_item {
                Some(item) => format!("; write it as a list: [{item}]"),
                None if is_split_name => r#"; a model's name with a dot needs quotes, as in [prices."gpt-5.4"]"#.into(),
                None => String::new(),
            };
            anyhow!("line {}: `{key}`: {message}{hint}", line(error.inner()))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table with `desktop`, `completions`, `repeat_after` or `typing_lasts`"
)]
pub struct Alerts {
    pub desktop: bool,
    /// Also for a turn that finished or failed, and not only for a wait.
    pub completions: bool,
    pub repeat_after: Duration,
    /// How long after the last key a tmux pane still counts as the one that the user is typing in.
    pub typing_lasts: Duration,
}

impl Default for Alerts {
    fn default() -> Self {
        Self { desktop: true, completions: true, repeat_after: Duration::of("5m"), typing_lasts: Duration::of("30s") }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `worktree_idle`")]
pub struct Cleanup {
    pub worktree_idle: Duration,
}

impl Default for Cleanup {
    fn default() -> Self {
        Self { worktree_idle: Duration::of("7d") }
    }
}

/// Tells Driga that a program is a coding agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `agent`, `programs` and optionally `ignore_args`")]
pub struct Signature {
    pub agent: String,
    /// Base names of the executable, or of the script that an interpreter runs.
    pub programs: Vec<String>,
    /// A process whose first argument is one of these is not a session.
    #[serde(default)]
    pub ignore_args: Vec<String>,
}

/// US dollars per million tokens. A cache price left out is the input price.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `input`, `output` and optionally `cache_read`, `cache_write`")]
pub struct Price {
    pub input: Dollars,
    pub output: Dollars,
    pub cache_read: Option<Dollars>,
    pub cache_write: Option<Dollars>,
    pub cache_write_1h: Option<Dollars>,
    /// For one search, not for a million.
    pub web_search: Option<Dollars>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text, &["claude", "codex", "gemini"])
    }

    #[test]
    fn a_mistake_names_the_line_the_key_and_what_is_accepted() {
        for (text, expected) in [
            ("capture_text = 'all'", &["line 1", "`capture_text`", "`none`", "`titles`", "`snippets`"][..]),
            ("capture_text = false", &["`capture_text`", "`snippets`"]),
            ("capture_text = none", &["line 1", "`capture_text`", "quoted"]),
            ("\nstalled_after = 10", &["line 2", "`stalled_after`", r#""10m""#]),
            ("retention = '-3d'", &["`retention`", "above zero"]),
            ("stale_after = '1m'", &["`stale_after`", "`stalled_after`"]),
            ("[roots]\nclaude = ['work']", &["`roots.claude[0]`", r#""~/""#]),
            (
                "[roots]\ncursor = []",
                &["line 2: `roots.cursor`: unknown field `cursor`, expected one of `claude`, `codex`, `gemini`"],
            ),
            ("roots = 3", &["`roots`", "expected a table with the lists `claude`, `codex` or `gemini`"]),
            ("[prices.m]\ninput = -1\noutput = 1", &["`prices.m.input`", "0 or more"]),
            ("[prices.m]\ninput = 1", &["`prices.m`", "`output`"]),
            ("[prices.gpt-5.4]", &["needs quotes"]),
            ("[chat]\nfull_auto = '31m'", &["`chat.full_auto`", r#""30m" or less"#]),
            ("[prompts]\nanswerable_for = '25h'", &["`prompts.answerable_for`", r#""1d" or less"#]),
            ("[web]\norigins = ['https://a.test/x']", &["line 2", "`web.origins[0]`", "a path"]),
            ("[web]\nproxy_port = 0", &["`web.proxy_port`", "1 to 65535"]),
            ("notify_command = []", &["`notify_command`", "a program and its arguments"]),
            ("[[signatures]]\nagent = 'aider'", &["`signatures[0]`", "`programs`"]),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(expected.iter().all(|part| message.contains(part)), "{text:?} gave {message:?}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = "capture_text = \"none\"\n[roots]\nclaude = [\"~/work\"]\n";
        let saved = format!("\u{feff}{}", clean.replace('\n', " \r\n"));
        assert_eq!(parse(&saved).unwrap(), parse(clean).unwrap());
    }

    #[test]
    fn printed_settings_read_back_the_same() {
        let text = "web.origins = ['https://a.test']\n[prices.'a.b']\ninput = 1\noutput = 2.5\n[[signatures]]\nagent = 'x'\nprograms = ['y']";
        let config = parse(text).unwrap();
        assert_eq!(parse(&toml::to_string(&config).unwrap()).unwrap(), config);
    }
}
