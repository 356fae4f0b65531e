//! A made-up Claude session, written record by record in the real format.

use std::path::PathBuf;

use driga_host::processes::system;
use serde_json::{Value, json};

use super::{Home, StandIn, ago};

/// What each reply costs.
pub const REPLY_TOKENS: u64 = 550;

/// What `ps -o lstart=` prints in UTC for a process that started this many seconds before the one with this pid.
pub fn start_as_text(pid: u32, earlier_by: i64) -> String {
    let started_at = system::entry(pid).unwrap().started_at - earlier_by * 1000;
    jiff::Timestamp::from_millisecond(started_at).unwrap().strftime("%a %b %e %T %Y").to_string()
}

pub struct Claude<'a> {
    home: &'a Home,
    pub id: String,
    pub cwd: PathBuf,
    pub transcript: PathBuf,
    pub process: Option<StandIn>,
    /// How old the next records claim to be, in seconds.
    pub age: i64,
    pub model: &'static str,
}

impl<'a> Claude<'a> {
    pub fn ended(home: &'a Home, number: u32) -> Self {
        let id = format!("{number:08x}-0000-4000-8000-000000000000");
        let transcript = home.join(format!(".claude/projects/-any-name/{id}.jsonl"));
        Self { home, id, cwd: home.join("project"), transcript, process: None, age: 0, model: "claude-opus-5-6" }
    }

    pub fn live(home: &'a Home, number: u32) -> Self {
        let claude = Self { process: Some(StandIn::start(home, "claude")), ..Self::ended(home, number) };
        claude.status("idle", None);
        claude
    }

    pub fn status(&self, status: &str, waiting_for: Option<&str>) {
        let (process, at) = (self.process.as_ref().unwrap(), driga_proto::time::now() - self.age * 1000);
        let start = if self.home.is_a_mac() { start_as_text(process.pid(), 0) } else { process.start_ticks() };
        let file = json!({
            "pid": process.pid(), "procStart": start, "sessionId": self.id, "cwd": self.cwd,
            "startedAt": 0, "entrypoint": "cli", "status": status, "waitingFor": waiting_for, "statusUpdatedAt": at,
        });
        self.home.write(format!(".claude/sessions/{}.json", process.pid()), file.to_string());
    }

    pub fn row(&self, kind: &str, message: Value) -> Value {
        json!({
            "parentUuid": null, "type": kind, "message": message, "timestamp": ago(self.age), "sessionId": self.id,
            "cwd": self.cwd, "version": "2.1.358", "gitBranch": "main", "isSidechain": self.transcript.parent().unwrap().ends_with("subagents"),
        })
    }

    pub fn reply_row(&self, block: Value) -> Value {
        let usage = json!({"input_tokens": 100, "output_tokens": 20, "cache_read_input_tokens": 400, "cache_creation_input_tokens": 30});
        let stop_reason = if block["type"] == "text" { "end_turn" } else { "tool_use" };
        let id = format!("msg_{:x}", fastrand::u64(..));
        self.row(
            "assistant",
            json!({"id": id, "model": self.model, "content": [block], "stop_reason": stop_reason, "usage": usage}),
        )
    }

    pub fn write(&self, row: &Value) -> &Self {
        self.home.append(&self.transcript, format!("{row}\n"));
        self
    }

    pub fn title(&self, title: &str) -> &Self {
        self.write(&json!({"type": "ai-title", "aiTitle": title, "sessionId": self.id}))
    }

    pub fn prompt(&self, text: &str) -> &Self {
        self.write(&self.row("user", json!({"role": "user", "content": text})))
    }

    pub fn say(&self, text: &str) -> &Self {
        self.write(&self.reply_row(json!({"type": "text", "text": text})))
    }

    pub fn call(&self, id: &str, tool: &str, input: Value) -> &Self {
        self.write(&self.reply_row(json!({"type": "tool_use", "id": id, "name": tool, "input": input})))
    }

    pub fn result(&self, id: &str, is_error: bool) -> &Self {
        self.write(
            &self.row("user", json!({"content": [{"type": "tool_result", "tool_use_id": id, "is_error": is_error}]})),
        )
    }

    pub fn subagent(&self, id: &str, meta: Value) -> Self {
        let transcript = self.transcript.with_extension("").join(format!("subagents/agent-{id}.jsonl"));
        self.home.write(transcript.with_extension("meta.json"), meta.to_string());
        Self { id: self.id.clone(), cwd: self.cwd.clone(), transcript, process: None, ..*self }
    }
}
