//! `driga mcp`, spoken to as a client would.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::lab::processes_of;
use super::{Home, Running, list, text};

/// The socket and the token that the one `claude` of Driga's in this home was given.
pub fn chat_server(home: &Home) -> (String, String) {
    let read = |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok();
    let command_lines: String = processes_of(home).into_iter().filter_map(read).collect();
    let path = command_lines.split('\0').skip_while(|word| *word != "--mcp-config").nth(1).unwrap();
    let config: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let variable = |name| text(&config["mcpServers"]["driga"]["env"][name]).to_owned();
    let token = variable("DRIGA_TOOLS_TOKEN");
    assert!(token.len() == 32 && !command_lines.contains(&token));
    (variable("DRIGA_TOOLS_SOCKET"), token)
}

pub struct Mcp {
    pub process: Running,
    output: BufReader<ChildStdout>,
}

impl Mcp {
    pub fn start(home: &Home) -> Self {
        Self::of(home.driga_command("mcp"))
    }

    pub fn with_token(home: &Home, socket: &str, token: &str) -> Self {
        let mut command = home.driga_command("mcp");
        command.env("DRIGA_TOOLS_SOCKET", socket).env("DRIGA_TOOLS_TOKEN", token);
        Self::of(command)
    }

    fn of(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut mcp = Self { output: BufReader::new(child.stdout.take().unwrap()), process: Running(child) };
        let client = json!({"name": "test", "version": "1"});
        let greeting = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(mcp.request("initialize", greeting)["result"]["serverInfo"]["name"], "driga");
        mcp.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn send(&mut self, message: Value) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params}));
        serde_json::from_str(&(&mut self.output).lines().next().unwrap().unwrap()).unwrap()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        list(&self.request("tools/list", json!({}))["result"]["tools"]).to_vec()
    }

    /// The result's text, as an error if it is marked as one.
    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({"name": name, "arguments": arguments}))["result"].take();
        let words = text(&result["content"][0]["text"]).to_owned();
        if result["isError"] == true { Err(words) } else { Ok(words) }
    }

    #[track_caller]
    pub fn json(&mut self, name: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(name, arguments).unwrap()).unwrap()
    }
}
