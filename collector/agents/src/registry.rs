//! The list of agents. No other file outside an agent's folder names one.

use std::ops::Deref;
use std::sync::OnceLock;

use crate::agent::Agent;
use crate::hooks::ExportFormat;
use crate::processes::KnownProgram;
use crate::{claude, codex, copilot, gemini, kilo, listed, opencode, pi, qwen};

const BUILT_IN: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &copilot::Copilot,
    &pi::Pi,
    &qwen::Qwen,
    &opencode::OPENCODE,
    &kilo::KILO,
];

/// Every agent whose sessions Driga reads.
pub static AGENTS: &Registry = &REGISTRY;
static REGISTRY: Registry = Registry(OnceLock::new());

pub struct Registry(OnceLock<Vec<&'static dyn Agent>>);

impl Registry {
    /// Lets a test add its own agent. Panics once the list has been read, since the list never changes afterwards.
    pub fn add(&self, agent: &'static dyn Agent) {
        assert!(self.0.set([BUILT_IN, &[agent]].concat()).is_ok(), "the list of agents is already in use");
    }
}

impl Deref for Registry {
    type Target = [&'static dyn Agent];

    fn deref(&self) -> &Self::Target {
        self.0.get_or_init(|| BUILT_IN.into())
    }
}

impl<'a> IntoIterator for &'a Registry {
    type Item = &'a &'static dyn Agent;
    type IntoIter = std::slice::Iter<'a, &'static dyn Agent>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    AGENTS.iter().copied().find(|agent| agent.name() == name)
}

/// Whether an agent reports each failed attempt alike, whether or not another follows.
pub fn may_retry(agent: &str) -> bool {
    named(agent).is_some_and(|agent| agent.is_spooled())
}

/// The keys that `[roots]` accepts in the configuration.
pub fn names_with_roots() -> Vec<&'static str> {
    AGENTS.iter().filter(|agent| !agent.is_spooled()).map(|agent| agent.name()).collect()
}

/// Every program that is recognised in the process table without being configured.
pub fn programs() -> Vec<KnownProgram> {
    let read = AGENTS.iter().map(|agent| KnownProgram {
        agent: agent.name(),
        program: agent.program(),
        root_variable: Some(agent.home().variable),
        home: (!agent.is_spooled()).then(|| agent.home()),
        is_python: false,
        confirm: agent.confirm(),
    });
    read.chain(listed::PROGRAMS.iter().copied()).collect()
}

/// The name of the agent whose OTLP export Driga takes, and that export's format.
pub fn exporter() -> Option<(&'static str, ExportFormat)> {
    AGENTS.iter().find_map(|agent| Some((agent.name(), agent.hooks()?.format().export?)))
}

#[cfg(test)]
mod tests {
    use driga_model::config::Signature;

    use super::*;
    use crate::processes::Signatures;

    #[test]
    fn what_clients_are_told_agrees_with_each_agent() {
        for agent in AGENTS {
            let facts = driga_agent_facts::named(agent.name()).unwrap();
            let format = agent.hooks().map(|hooks| hooks.format());
            assert!(facts.directory_variables.contains(&agent.home().variable), "{}", agent.name());
            assert_eq!(facts.has_hooks, format.is_some() || agent.plugin().is_some());
            if agent.plugin().is_none() {
                assert_eq!(facts.prompt_hook.map(|hook| hook.event), format.and_then(|it| Some(it.prompt_event?.name)));
            }
        }
    }

    #[test]
    fn real_names_are_sessions_and_helpers_are_not() {
        let own = Signature { agent: "own".into(), programs: vec!["own".into()], ignore_args: Vec::new() };
        let signatures = Signatures::new(programs(), &[own]);
        for (name, command, expected) in [
            ("claude", "claude --resume", Some("claude")),
            ("claude", "claude -p update", Some("claude")),
            ("claude.exe", "/lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe", Some("claude")),
            ("2.1.358", "/home/dev/.local/share/claude/versions/2.1.358", Some("claude")),
            ("node", "node /lib/node_modules/@anthropic-ai/claude-code/cli.js", Some("claude")),
            ("node", "/usr/bin/node --max-old-space-size=12051 /usr/local/bin/gemini", Some("gemini")),
            ("MainThread", "/lib/node_modules/@github/copilot-linux-x64/copilot", Some("copilot")),
            ("agy", "/home/dev/.local/bin/agy -p hello", Some("antigravity")),
            ("aider", "/usr/bin/python3 /usr/local/bin/aider", Some("aider")),
            ("Python", "/Python.app/Contents/MacOS/Python /Users/dev/.local/bin/aider", Some("aider")),
            ("own", "/usr/bin/python3 /usr/local/bin/own", Some("own")),
            ("python3", "python3 -m aider --model sonnet", Some("aider")),
            ("node", "node --expose-gc /lib/node_modules/@qwen-code/qwen-code/cli.js -i serve", Some("qwen")),
            ("node", "node /usr/bin/qwen --model m serve", None),
            ("node", "node /usr/bin/amp threads continue", Some("amp")),
            ("amp", "amp notes.txt", None),
            ("MainThread", "agent --use-system-ca /u/.local/share/cursor-agent/versions/1/index.js -f", Some("cursor")),
            ("node", "node /u/.local/share/cursor-agent/versions/1/index.js worker-server", None),
            ("node", "node /usr/bin/cursor-agent", None),
            ("cursor", "/usr/share/cursor/cursor --type=renderer", None),
            ("vim", "vim /u/.local/share/cursor-agent/versions/1/index.js", None),
            ("droid", "droid exec tidy", Some("droid")),
            ("droid", "droid daemon", None),
            ("goose", "goose session --resume", Some("goose")),
            ("goose", "goose -dir migrations postgres dbname=app up", None),
            ("goose", "goose up", None),
            ("kimi-code", "kimi-code", Some("kimi")),
            ("kimi-code-worke", "kimi-code-worker", None),
            ("kiro-cli-chat", "/u/.local/bin/kiro-cli-chat chat --resume", Some("kiro")),
            ("kiro-cli-chat", "kiro-cli-chat acp", None),
            ("kiro", "/usr/share/kiro/kiro .", None),
            ("crush", "crush", None),
            ("claude", "claude daemon run", None),
            ("claude", "claude bg-spare", None),
            ("codex", "/bin/codex app-server --listen unix:// --managed-daemon", None),
            ("codex", "codex-linux-sandbox --sandbox-policy-cwd /home/dev", None),
            ("codex", "codex -c features.x=true app-server --analytics-default-enabled", None),
            ("codex", "codex --oss -cx=1 --config=y=2 -p work remote-control start", None),
            ("codex", "codex --option-of-a-later-release value app-server", None),
            ("codex", "codex -C app-server -p sandbox", Some("codex")),
            ("codex", "codex --search exec help", Some("codex")),
            ("codex", "codex -- app-server", Some("codex")),
            ("claude", "claude --settings s.json --verbose mcp serve", None),
            ("claude", "claude --add-dir docs config -n doctor", Some("claude")),
            ("node", "node /usr/bin/gemini --debug mcp list", None),
            ("node", "node /usr/bin/gemini --yolo fix mcp", Some("gemini")),
            ("copilot", "copilot --log-level all mcp list", None),
            ("copilot", "copilot -p help", Some("copilot")),
            ("agy", "agy -p update", Some("antigravity")),
            ("agy", "agy update", None),
            ("antigravity", "/opt/antigravity", None),
            ("opencode.exe", "/lib/node_modules/opencode-ai/bin/opencode.exe --prompt serve", Some("opencode")),
            ("opencode", "opencode run fix the tests", Some("opencode")),
            ("opencode", "opencode --port 4096 serve", None),
            ("node", "node /usr/local/bin/kilocode -s ses_1", Some("kilo")),
            ("kilo", "kilo daemon start", None),
            ("node", "node /lib/node_modules/@openai/codex/bin/codex.js", Some("codex")),
            ("python3", "python3 own.py", Some("own")),
            ("python3", "python3 qwen.py", None),
            ("python3", "python3 /home/dev/pi.py", None),
            ("python3", "python3 amp.py", None),
            ("python3", "python3 aider.py", None),
            ("python3", "python3 -m qwen", None),
            ("python3", "python3 ./gemini", None),
            ("node", "node scripts/claude.js", None),
            ("bun", "bun pi.mjs", None),
            ("node", "node /usr/bin/pi 314", Some("pi")),
            ("pi", "pi", Some("pi")),
            ("pi", "pi 1000000", None),
            ("vim", "vim claude", None),
            ("node", "node server.js gemini", None),
            ("node", "node", None),
        ] {
            let command: Vec<String> = command.split(' ').map(Into::into).collect();
            let found = signatures.could_match(name).then(|| signatures.find(None, &command)).flatten();
            let session = found.filter(|(signature, arguments)| !signatures.is_helper(signature, arguments));
            assert_eq!(session.map(|(signature, _)| signature.agent.as_str()), expected, "{command:?}");
        }
        assert!(signatures.find(None, &["node", "-e", "watch() // in /src/pi"].map(String::from)).is_none());
    }
}
