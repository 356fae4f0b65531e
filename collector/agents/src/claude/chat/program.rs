//! Checks `claude` without calling a model.

use std::path::{Path, PathBuf};
use std::time::Duration;

use driga_host::version::{Version, release};
use driga_model::capture::Policy;
use driga_proto::paths::variable;
use tokio::io::AsyncReadExt;

use super::NAME;
use super::stream::LOGGED_OUT;
use crate::chat::keeper;
use crate::chat::program::{cannot_run, crashed};
use crate::chat::protocol::{Cause, Failure};
use crate::chat::run::read_stderr;

/// The oldest release on which no call is known to escape approval.
const OLDEST: Version = Version::new(2, 1, 358);
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_ANSWER: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct Claude {
    pub path: PathBuf,
    /// Takes the place of the user's own directory for settings and state.
    pub config_dir: Option<PathBuf>,
}

impl Claude {
    /// Whether Claude has any file that could hold a login. Its first run, even a check, makes some.
    pub fn has_been_used(home: &Path) -> bool {
        let moved = variable("CLAUDE_CONFIG_DIR");
        let (state, directory) = (moved.as_deref().unwrap_or(home), moved.clone().unwrap_or(home.join(".claude")));
        let files = [state.join(".claude.json"), directory.join("settings.json"), directory.join(".credentials.json")];
        files.iter().any(|file| file.exists())
    }

    pub async fn check_version_and_login(&self) -> Result<String, Failure> {
        let (version, login) = tokio::join!(self.output(&["--version"]), self.output(&["auth", "status"]));
        let version = check_version(&version?)?;
        // An answer that cannot be read is no reason to refuse: the turn itself says if there is no login.
        let login = login.ok().and_then(|login| serde_json::from_str::<serde_json::Value>(&login).ok());
        if login.is_some_and(|login| login["loggedIn"] == false) {
            return Err(Cause::LoggedOut.saying(LOGGED_OUT));
        }
        Ok(version)
    }

    /// Why Claude's sandbox cannot be used, if Claude gives a reason.
    pub async fn sandbox_problem(&self) -> Result<Option<String>, Failure> {
        let status = self.output(&["--settings", r#"{"sandbox":{"enabled":true}}"#, "sandbox", "status"]).await?;
        let status: serde_json::Value = serde_json::from_str(&status)
            .map_err(|_| Cause::Other.saying("`claude sandbox status` printed no status"))?;
        // Claude's own advice follows the dot, and is left out.
        Ok(status["unavailableReason"].as_str().and_then(|reason| Policy::name(reason.split(" · ").next()?)))
    }

    async fn output(&self, arguments: &[&str]) -> Result<String, Failure> {
        let run = async {
            let mut child = self.command(&driga_host::neutral_directory::path())?.args(arguments).spawn()?;
            let (_lifeline, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
            let (stdout, stderr) = stdout.zip(stderr).ok_or(std::io::ErrorKind::BrokenPipe)?;
            let (mut stdout, mut text) = (stdout.take(LONGEST_ANSWER), String::new());
            let (_, complaint, status) =
                tokio::join!(stdout.read_to_string(&mut text), read_stderr(stderr), child.wait());
            std::io::Result::Ok((text, complaint, status?))
        };
        let silent = format!("`claude {}` gave no answer in {} seconds", arguments.join(" "), PATIENCE.as_secs());
        match tokio::time::timeout(PATIENCE, run).await.map_err(|_| Cause::Crashed.saying(silent))? {
            Ok((text, complaint, status)) if text.is_empty() => {
                Err(crashed(NAME, &keeper::describe(status), &complaint))
            }
            Ok((text, ..)) => Ok(text),
            Err(error) => Err(cannot_run(&self.path, &error)),
        }
    }
}

/// `claude --version` prints `2.1.358 (Claude Code)`.
fn check_version(printed: &str) -> Result<String, Failure> {
    match printed.split_whitespace().find_map(release) {
        Some(found) if found >= OLDEST => Ok(found.to_string()),
        Some(found) => Err(Cause::TooOld
            .saying(format!("Claude Code {found} is too old: Driga needs {OLDEST} or newer. Run `claude update`"))),
        None => Err(Cause::Other.saying(
            "`claude --version` printed no version. Set `chat.command` to Claude Code's path, or `chat.backend` to the program that it names",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        for new in ["2.1.358 (Claude Code)", "2.1.1000\n", "2.10.0-beta.1", "a warning\n10.0.0 (Claude Code)"] {
            assert!(check_version(new).is_ok(), "{new}");
        }
        for old in ["2.1.99 (Claude Code)", "1.9.999"] {
            assert_eq!(check_version(old).unwrap_err().cause, Cause::TooOld);
        }
        assert_eq!(check_version("usage: claude").unwrap_err().cause, Cause::Other);
    }
}
