//! Does for installed hooks what the user would do at Codex's review screen.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::lab::Lab;
use super::{Running, list};

impl Lab {
    /// Trusts every hook that Codex does not trust yet, with the keys and hashes that it reports itself.
    pub fn trust_codex_hooks(&self) {
        let listed = self.codex_hooks();
        assert!(!list(&listed["hooks"]).is_empty(), "Codex sees no hooks: {listed}");
        for hook in list(&listed["hooks"]).iter().filter(|hook| hook["trustStatus"] == "untrusted") {
            let review = format!("\n[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
            self.home.append(".codex/config.toml", review);
        }
    }

    /// Codex's own account of the project's `hooks`, with its `warnings` and `errors`.
    pub fn codex_hooks(&self) -> Value {
        let mut command = self.home.command("codex");
        command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = Running(command.spawn().unwrap());
        let mut requests = server.0.stdin.take().unwrap();
        for request in [
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "lab", "version": "1"}}}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": "hooks/list", "params": {"cwds": [self.home.join("project")]}}),
        ] {
            writeln!(requests, "{request}").unwrap();
        }
        let lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
        let mut answers = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let answer = answers.find(|answer| answer["id"] == 2).expect("Codex ended without listing its hooks");
        // It exits at the end of its input, where a kill would reach only its launcher.
        drop(requests);
        server.status();
        answer["result"]["data"][0].clone()
    }
}
