//! Runs `driga hook` as an agent would.

use std::io::Write;
use std::process::Stdio;

use driga_connect::Connection;
use driga_proto::v1::{ReportAttentionRequest, WatchPromptsRequest, WatchPromptsResponse};
use serde_json::{Value, json};

use super::claude::Claude;
use super::{Home, Running};

pub struct Hook(pub Running);

impl Hook {
    pub fn start(home: &Home, arguments: &str, payload: impl AsRef<[u8]>) -> Self {
        let mut command = home.driga_command(&format!("hook {arguments}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(payload.as_ref()).unwrap();
        Self(Running(child))
    }

    /// Claude's `PermissionRequest` hook. `more` is added to its payload.
    pub fn ask(home: &Home, claude: &Claude, tool: &str, input: Value, more: Value) -> Self {
        let mut payload = json!({"session_id": claude.id, "transcript_path": claude.transcript, "tool_name": tool, "tool_input": input});
        payload.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        Self::start(home, "claude PermissionRequest", payload.to_string())
    }

    pub fn is_held(&mut self) -> bool {
        self.0.0.try_wait().unwrap().is_none()
    }

    /// Waits for it to exit cleanly. Null means that it printed nothing.
    #[track_caller]
    pub fn decision(mut self) -> Value {
        assert_eq!(self.0.status(), Some(0));
        assert_eq!(std::io::read_to_string(self.0.0.stderr.take().unwrap()).unwrap(), "");
        match std::io::read_to_string(self.0.0.stdout.take().unwrap()).unwrap().as_str() {
            "" => Value::Null,
            output => serde_json::from_str::<Value>(output).unwrap()["hookSpecificOutput"]["decision"].take(),
        }
    }
}

/// A client that the user is in.
pub struct Viewer {
    watch: Option<tonic::Streaming<WatchPromptsResponse>>,
    connection: Connection,
    runtime: tokio::runtime::Runtime,
}

impl Viewer {
    pub fn open(home: &Home) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let connection = runtime.block_on(home.connect());
        let request = WatchPromptsRequest { query: None, viewer_id: Some("test".into()) };
        let watch = runtime.block_on(connection.prompts().watch_prompts(request)).unwrap().into_inner();
        let viewer = Self { watch: Some(watch), connection, runtime };
        viewer.attend(true);
        viewer
    }

    pub fn attend(&self, attending: bool) {
        let request = ReportAttentionRequest { viewer_id: "test".into(), attending };
        self.runtime.block_on(self.connection.prompts().report_attention(request)).unwrap();
    }

    pub fn close_watch(&mut self) {
        self.watch = None;
    }
}
