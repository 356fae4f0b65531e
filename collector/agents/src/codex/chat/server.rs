//! Requests to a running `codex app-server`, which speaks JSON-RPC.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use driga_host::version::{Version, release};
use driga_model::capture::Policy;
use driga_proto::text::bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::chat::protocol::{Cause, Failure};
use crate::chat::run::Link;
use crate::chat::tools::{Output, Runner};
use crate::codex::approvals::list;

const LOGGED_OUT: &str = "Codex is not logged in. Run `codex login`";
/// The oldest release on which a thread is known to have no tool of its own.
const OLDEST: Version = Version::new(0, 177, 4);
const READ_SETTINGS: &str = "config/read";
const PATIENCE: Duration = Duration::from_secs(30);
/// Codex passes on only the start of an output.
const LONGEST_OUTPUT: usize = 8 << 20;
/// The exit code that Codex gives a command that it has ended for taking too long.
const TIMED_OUT: i64 = 124;

#[derive(Clone)]
pub struct Server {
    pub link: Link,
    requests: Arc<Mutex<Requests>>,
}

#[derive(Default)]
struct Requests {
    last_id: u64,
    unanswered: FxHashMap<u64, oneshot::Sender<Value>>,
    /// What each running command has printed, by the id of its process.
    outputs: FxHashMap<String, Vec<u8>>,
}

impl Server {
    pub fn new(link: Link) -> Self {
        Self { link, requests: Arc::default() }
    }

    /// Passes the server's answer to the request that waits for it.
    pub fn deliver(&self, answer: Value) {
        if let Some(waiting) = answer["id"].as_u64().and_then(|id| self.requests.lock().unanswered.remove(&id)) {
            let _ = waiting.send(answer);
        }
    }

    /// Keeps a piece of a command's output. Every piece comes before the answer that ends the command.
    pub fn deliver_output(&self, piece: &Value) {
        let text = |name: &str| piece[name].as_str().unwrap_or_default();
        if let Some(output) = self.requests.lock().outputs.get_mut(text("processId")) {
            output.extend(BASE64_STANDARD.decode(text("deltaBase64")).unwrap_or_default());
        }
    }

    pub async fn call(&self, method: &str, parameters: Value) -> Result<Value, Failure> {
        self.call_within(PATIENCE, method, parameters).await
    }

    async fn call_within(&self, time: Duration, method: &str, parameters: Value) -> Result<Value, Failure> {
        let (sender, answer) = oneshot::channel();
        {
            let Requests { last_id, unanswered, .. } = &mut *self.requests.lock();
            *last_id += 1;
            unanswered.insert(*last_id, sender);
            self.link.send(json!({"id": last_id, "method": method, "params": parameters}));
        }
        let silent = || Cause::Crashed.saying(format!("Codex did not answer `{method}` in {} seconds", time.as_secs()));
        let mut answer = tokio::time::timeout(time, answer).await.ok().and_then(Result::ok).ok_or_else(silent)?;
        let result = answer.get_mut("result").map(Value::take);
        let problem =
            if method == READ_SETTINGS { "cannot read its settings".into() } else { format!("refused `{method}`") };
        result.ok_or_else(|| Cause::Other.saying(format!("Codex {problem}: {}", reason(&answer["error"]))))
    }

    pub async fn settings(&self, directory: Option<&str>) -> Result<Value, Failure> {
        Ok(self.call(READ_SETTINGS, json!({"cwd": directory})).await?["config"].take())
    }

    pub async fn features(&self) -> Result<Vec<Value>, Failure> {
        let (mut features, mut cursor) = (Vec::new(), Value::Null);
        loop {
            let mut page = self.call("experimentalFeature/list", json!({"cursor": cursor})).await?;
            features.extend_from_slice(list(&page["data"]));
            cursor = page["nextCursor"].take();
            if cursor.is_null() {
                return Ok(features);
            }
        }
    }

    /// Must come first. Returns Codex's version, if it is new enough.
    pub async fn greet(&self) -> Result<String, Failure> {
        let client = json!({"name": "driga", "title": "Driga", "version": driga_proto::VERSION});
        let hello = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        let version = check_version(self.call("initialize", hello).await?["userAgent"].as_str().unwrap_or_default())?;
        self.link.send(json!({"method": "initialized"}));
        Ok(version)
    }

    /// Greets the server, and also checks that it has readable settings, and a login or a provider that needs none.
    pub async fn check(&self) -> Result<String, Failure> {
        let version = self.greet().await?;
        // Codex starts with its defaults when its settings are broken, and says so only here.
        self.settings(None).await?;
        // An answer that cannot be read is no reason to refuse: the turn itself says if there is no login.
        let login = self.call("account/read", json!({})).await.unwrap_or_default();
        let is_logged_out = login["requiresOpenaiAuth"] == true && login["account"].is_null();
        if is_logged_out { Err(Cause::LoggedOut.saying(LOGGED_OUT)) } else { Ok(version) }
    }
}

/// The message of one of Codex's errors, scrubbed and cut short.
pub fn reason(error: &Value) -> String {
    error["message"].as_str().and_then(Policy::name).unwrap_or("no reason".into())
}

/// The user agent starts with the client's name and Codex's version, as in `driga/0.177.4 (Debian 12.0.0; x86_64)`.
fn check_version(user_agent: &str) -> Result<String, Failure> {
    match user_agent.split(['/', ' ']).find_map(release) {
        Some(found) if found >= OLDEST => Ok(found.to_string()),
        Some(found) => Err(Cause::TooOld
            .saying(format!("Codex {found} is too old: Driga needs {OLDEST} or newer. Run `codex update`"))),
        None => Err(Cause::Other.saying("`codex app-server` gave no version. Set `chat.command` to Codex's path")),
    }
}

/// Runs commands as children of the server.
pub struct Shell {
    pub server: Server,
    pub is_sandboxed: bool,
}

impl Shell {
    /// Why no command can run, if that is so.
    pub async fn problem(&self) -> Option<String> {
        self.failure_of(&["sh", "-c", ":"]).await
    }

    /// Why a command fails, if it does.
    pub async fn failure_of(&self, words: &[&str]) -> Option<String> {
        match self.run(words, &driga_host::neutral_directory::path(), PATIENCE).await {
            Ok(Output { status: Some(0), .. }) => None,
            Ok(Output { text, .. }) => Some(Policy::name(text.trim()).unwrap_or("no reason".into())),
            Err(error) => Some(error.to_string()),
        }
    }
}

#[tonic::async_trait]
impl Runner for Shell {
    async fn run(&self, words: &[&str], directory: &Path, time: Duration) -> anyhow::Result<Output> {
        let sandbox = if self.is_sandboxed { "workspaceWrite" } else { "dangerFullAccess" };
        // Codex writes this request to its log, so the command itself goes in through standard input.
        let id = Uuid::new_v4().to_string();
        // The output is streamed as bytes. In its answer, Codex takes text with one stray byte for another encoding.
        let request = json!({
            "command": ["sh", "-c", r#"eval "$(cat)""#], "processId": id, "streamStdin": true, "streamStdoutStderr": true,
            "sandboxPolicy": {"type": sandbox}, "timeoutMs": time.as_millis() as u64, "outputBytesCap": LONGEST_OUTPUT,
        });
        let (directory, words) = (directory.to_string_lossy(), shlex::try_join(words.iter().copied())?);
        let enter = r#"cd "$1" 2>/dev/null || { printf 'There is no directory %s that can be entered' "$1"; exit 2; }"#;
        let script = format!("exec 2>&1; set -- {}; {enter}; exec {words}", shlex::try_quote(&directory)?);
        let input = json!({"processId": id, "deltaBase64": BASE64_STANDARD.encode(script), "closeStdin": true});
        self.server.requests.lock().outputs.insert(id.clone(), Vec::new());
        let began = tokio::time::Instant::now();
        // If the input is refused, the command has failed to start, and its own answer says why.
        let (answer, _) = tokio::join!(
            biased;
            self.server.call_within(time + PATIENCE, "command/exec", request),
            self.server.call("command/exec/write", input),
        );
        let output = self.server.requests.lock().outputs.remove(&id).unwrap_or_default();
        let status = answer?["exitCode"].as_i64().context("Codex gave no exit code")?;
        let mut text = String::from_utf8_lossy(&output).into_owned();
        if output.len() >= LONGEST_OUTPUT {
            text += &format!("\n[The output after the first {} was dropped]", bytes(LONGEST_OUTPUT as u64));
        }
        Ok(Output { status: (status != TIMED_OUT || began.elapsed() < time).then_some(status), text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_codexs_and_not_the_systems() {
        assert_eq!(check_version("driga/0.180.0-alpha.2 (Debian 12.0.0; x86_64)").unwrap(), "0.180.0");
        assert_eq!(check_version("driga/0.129.0 (Debian 12.0.0; x86_64)").unwrap_err().cause, Cause::TooOld);
        assert_eq!(check_version("").unwrap_err().cause, Cause::Other);
    }
}
