//! A thread whose only tools are those that Driga supplies.

use std::path::PathBuf;
use std::sync::Arc;

use driga_proto::v1;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::server::{Server, Shell};
use super::settings::{self, NAMESPACE};
use crate::chat::protocol::{Call, Cause, Event, Failure, Tool};
use crate::chat::tools::{self, Toolkit};
use crate::chat::{DrigaTools, Launch, Purpose};

/// Codex offers some models `exec` or `apply_patch` whatever its settings are, and then refuses every call of them.
const ONLY_OURS: &str = "Call only the tools in the `driga` namespace, and call them directly. Any other tool fails.";

pub struct Thread {
    server: Server,
    instructions: String,
    directory: PathBuf,
    driga: Option<Arc<dyn DrigaTools>>,
    /// Only a conversation has the shell and file tools.
    toolkit: Option<Toolkit<Shell>>,
    is_sandboxed: bool,
    has_budget: bool,
    /// Set by the first turn.
    id: OnceCell<Value>,
}

impl Thread {
    pub fn new(server: Server, launch: &Launch) -> Self {
        let is_conversation = matches!(launch.purpose, Purpose::Conversation { .. });
        let is_sandboxed = matches!(launch.purpose, Purpose::Conversation { sandbox: true, .. });
        let shell = Shell { server: server.clone(), is_sandboxed };
        Self {
            server,
            instructions: format!("{}\n\n{ONLY_OURS}", launch.instructions),
            directory: launch.directory.clone(),
            driga: launch.tools.clone(),
            toolkit: is_conversation.then(|| Toolkit::new(launch.directory.clone(), shell)),
            is_sandboxed,
            has_budget: matches!(launch.purpose, Purpose::OneShot { budget_usd: Some(_) }),
            id: OnceCell::new(),
        }
    }

    /// Outside a conversation there are only read tools, and nobody to ask.
    pub fn asks(&self) -> bool {
        self.toolkit.is_some()
    }

    pub fn tool_named(&self, name: &str) -> Tool {
        let is_own = self.toolkit.iter().flat_map(|_| tools::list()).any(|tool| tool.name == name);
        if is_own { Tool::Own(name.into()) } else { Tool::Driga(name.into()) }
    }

    pub async fn start_turn(&self, text: &str) -> Result<(), Failure> {
        let id = self.id.get_or_try_init(|| self.open()).await?;
        self.server.link.report(Event::Started { session: None, has_tools: true }).await;
        let turn = json!({"threadId": id, "input": [{"type": "text", "text": text}]});
        self.server.call("turn/start", turn).await.map(drop)
    }

    async fn open(&self) -> Result<Value, Failure> {
        let server = &self.server;
        server.greet().await?;
        if self.is_sandboxed
            && let Some(problem) = (Shell { server: server.clone(), is_sandboxed: true }).problem().await
        {
            return Err(Cause::Other.saying(format!("`chat.sandbox` is on, but Codex has no sandbox here ({problem})")));
        }
        let nowhere = driga_host::neutral_directory::path().to_string_lossy().into_owned();
        let (config, skills, features) = tokio::try_join!(
            server.settings(Some(&nowhere)),
            server.call("skills/list", json!({"cwds": [nowhere]})),
            server.features(),
        )?;
        let mut overrides = settings::of_thread(&config, &skills, &features);
        if self.has_budget {
            settings::lower_effort(&config, &mut overrides);
        }
        // With no environment, Codex has nowhere to run a command, apply a patch or read an image.
        let request = json!({
            "ephemeral": true, "environments": [], "cwd": nowhere, "sandbox": "read-only",
            "baseInstructions": self.instructions, "developerInstructions": "", "dynamicTools": self.describe_tools(),
            "config": overrides,
        });
        let mut thread = server.call("thread/start", request).await?["thread"].take();
        if thread["ephemeral"] != true || thread["environments"] != json!([]) {
            return Err(Cause::Other.saying("Codex did not turn its own tools off. Check its managed settings"));
        }
        Ok(thread["id"].take())
    }

    fn describe_tools(&self) -> Value {
        let describe = |tool: v1::Tool| {
            let schema: Value = serde_json::from_str(&tool.input_schema).unwrap_or_default();
            json!({"type": "function", "name": tool.name, "description": tool.description, "inputSchema": schema})
        };
        let tools = self.driga.iter().flat_map(|it| it.list()).chain(self.toolkit.iter().flat_map(|_| tools::list()));
        let tools: Vec<_> = tools.map(describe).collect();
        let namespace = json!({"type": "namespace", "name": NAMESPACE, "description": "Driga's tools", "tools": tools});
        if tools.is_empty() { json!([]) } else { json!([namespace]) }
    }

    /// Says why a call cannot succeed, before anyone is asked about it.
    pub async fn check(&self, call: &Call) -> Result<(), String> {
        let (Tool::Own(name), Some(toolkit)) = (&call.tool, &self.toolkit) else { return Ok(()) };
        toolkit.check(name, serde_json::from_str(&call.input).unwrap_or_default()).await
    }

    /// Carries out a call that has been allowed.
    pub async fn run(&self, call: &Call) -> Result<String, String> {
        let input: Value = serde_json::from_str(&call.input).map_err(|error| error.to_string())?;
        match (&call.tool, &self.driga, &self.toolkit) {
            (Tool::Driga(name), Some(driga), _) => driga.call(name, input, &self.directory).await,
            (Tool::Own(name), _, Some(toolkit)) => toolkit.call(name, input).await,
            _ => Err("There is no such tool.".into()),
        }
    }
}
