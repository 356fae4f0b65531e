//! The real agent CLIs, in a private tmux server, talking to scripted models.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use driga_host::processes::system;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::chat::Program;
use super::{Home, Output, Running, eventually, list, sessions, text};

const LAB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab");
const KEY: &str = "lab-dummy-key";
const REQUEST_LOG: &str = "requests.jsonl";
const SERVED_LOG: &str = "served.jsonl";
const FIRST_PRESS_AFTER: Duration = Duration::from_millis(500);
const NEXT_PRESS_AFTER: Duration = Duration::from_secs(3);

/// The CLIs are heavy, and starve each other on a small machine.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct Lab {
    _models: [Running; 2],
    pub home: Home,
    /// Where the model of every agent but Claude listens.
    pub model_url: String,
    /// The program that answers in Chat.
    pub answerer: Program,
    _turn: MutexGuard<'static, ()>,
}

impl Lab {
    pub fn new() -> Self {
        Self::answered_by(Program::Claude)
    }

    /// Whichever program answers in Chat follows the scripts of `claude_model.py`.
    pub fn answered_by(answerer: Program) -> Self {
        assert!(std::env::var_os("DRIGA_ISOLATED").is_some(), "run this through tests/run, which isolates it");
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let mut home = Home::new();
        home.git("init -q -b main");
        home.git("commit -q --allow-empty -m Start");

        let python = |script: &str| {
            let mut command = home.command("python3");
            command.arg(format!("{LAB}/{script}")).stdout(Stdio::piped()).stderr(Stdio::null());
            command
        };
        let mut claude_model = python("claude_model.py").arg("--log").arg(home.join(REQUEST_LOG)).spawn().unwrap();
        let claude_url = BufReader::new(claude_model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut other_models = python("other_models.py");
        other_models.args(["--port", &address.port().to_string(), "--served"]).arg(home.join(SERVED_LOG));
        let other_models = other_models.spawn().unwrap();
        eventually(|| TcpStream::connect(address).map_err(|error| error.to_string()));

        let model_url = format!("http://{address}");
        seed(&mut home, &claude_url, &model_url);
        if answerer == Program::Codex {
            let settings = fs::read_to_string(home.join(".codex/config.toml")).unwrap();
            home.write(".codex/config.toml", settings.replace(&model_url, &claude_url));
            home.standing_settings = "chat.backend = 'codex'\n".into();
            home.configure("");
        }
        Self { answerer, _models: [Running(claude_model), Running(other_models)], home, model_url, _turn: turn }
    }

    /// The bodies of the requests that Claude's model has had.
    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.home.join(REQUEST_LOG)).unwrap_or_default();
        log.lines().filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["body"].take())).collect()
    }

    /// The uncached input, cached input and output tokens that the other agents' model has served.
    /// A side request is one that offers no tools, such as for a title.
    pub fn served(&self, counts_side_requests: bool) -> [u64; 3] {
        let log = fs::read_to_string(self.home.join(SERVED_LOG)).unwrap_or_default();
        let replies = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let replies: Vec<_> = replies.filter(|reply| counts_side_requests || reply["side"] == false).collect();
        ["input", "cache_read", "output"].map(|kind| replies.iter().filter_map(|reply| reply[kind].as_u64()).sum())
    }

    /// The text of each tool's result in the newest request.
    pub fn tool_results(&self) -> Vec<String> {
        let request = self.requests().pop().unwrap_or_default();
        let blocks = list(&request["messages"]).iter().flat_map(|message| list(&message["content"]));
        let words = |it: &Value| it["content"].as_str().unwrap_or(text(&it["content"][0]["text"])).to_owned();
        blocks.filter(|block| block["type"] == "tool_result").map(words).collect()
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let output = Output::of(self.home.command("tmux").args(["-u", "-f", "/dev/null"]).args(arguments));
        assert_eq!(output.status, 0, "tmux {arguments:?}: {output:?}");
        output.stdout
    }

    /// Starts a command in a tmux session of that name.
    pub fn open(&self, name: &str, command: &str) -> Terminal<'_> {
        let pane =
            self.tmux(&["new-session", "-d", "-P", "-F", "#{pane_id}", "-s", name, "-x", "140", "-y", "45", command]);
        self.terminal(pane.trim())
    }

    /// The pane that this tmux target names.
    pub fn terminal(&self, target: &str) -> Terminal<'_> {
        Terminal { lab: self, pane: target.into() }
    }

    /// Waits for a session in the live list to pass the test.
    #[track_caller]
    pub fn session(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let answer = self.home.json("agents");
            sessions(&answer).iter().find(|it| is_wanted(it)).cloned().ok_or_else(|| answer.to_string())
        })
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let panes = "tmux list-panes -a -F '#{pane_id}' | xargs -n1 tmux -u capture-pane -p -J -t | cat -s";
            eprintln!("{}", Output::of(self.home.command("sh").args(["-c", panes])).stdout);
        }
        eventually(|| {
            let left = processes_of(&self.home);
            left.iter().for_each(|&pid| kill(pid));
            if left.is_empty() { Ok(()) } else { Err(format!("{left:?}")) }
        });
    }
}

pub fn kill(pid: u64) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
}

/// Only what a test started can have its scratch home.
pub fn processes_of(home: &Home) -> Vec<u64> {
    let mark = format!("HOME={}", home.path.display());
    let pids = system::table().unwrap().into_iter().map(|entry| entry.id.pid);
    pids.filter(|&pid| system::environment(pid).is_some_and(|it| it.contains(&mark))).map(u64::from).collect()
}

pub struct Terminal<'a> {
    lab: &'a Lab,
    pub pane: String,
}

impl Terminal<'_> {
    pub fn screen(&self) -> String {
        self.lab.tmux(&["capture-pane", "-p", "-J", "-t", &self.pane]).trim_end().to_owned() + "\n"
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        eventually(|| {
            Some(self.screen())
                .filter(|screen| !screen.contains(text))
                .map_or(Ok(()), |screen| Err(format!("no {text:?} in:\n{screen}")))
        });
        self
    }

    pub fn press(&self, key: &str) -> &Self {
        self.lab.tmux(&["send-keys", "-t", &self.pane, key]);
        self
    }

    /// Presses a key at a dialog, and again if it came too soon after the dialog to count.
    #[track_caller]
    pub fn answer(&self, dialog: &str, key: &str) {
        self.shows(dialog).press_until(key, || !self.screen().contains(dialog));
    }

    /// Types a line at the agent's prompt. An Enter that comes with the text is taken for part of a paste.
    #[track_caller]
    pub fn submit(&self, line: &str, is_taken: impl Fn() -> bool) {
        self.lab.tmux(&["send-keys", "-t", &self.pane, "-l", line]);
        self.shows(&line[..line.len().min(40)]).press_until("Enter", is_taken);
    }

    #[track_caller]
    pub fn press_until(&self, key: &str, is_taken: impl Fn() -> bool) {
        let mut next_press = Instant::now() + FIRST_PRESS_AFTER;
        eventually(|| {
            if is_taken() {
                return Ok(());
            }
            // The key may have closed the pane since, so neither command has to succeed.
            let tmux = |arguments: &[&str]| Output::of(self.lab.home.command("tmux").arg("-u").args(arguments)).stdout;
            if Instant::now() >= next_press {
                tmux(&["send-keys", "-t", &self.pane, key]);
                next_press = Instant::now() + NEXT_PRESS_AFTER;
            }
            Err(tmux(&["capture-pane", "-p", "-J", "-t", &self.pane]))
        });
    }
}

/// Settles onboarding and trust, and points each CLI at its scripted model.
fn seed(home: &mut Home, claude_url: &str, url: &str) {
    let project = home.join("project").display().to_string();
    let claude_state = json!({
        "hasCompletedOnboarding": true, "theme": "dark", "hasSeenAutoDefaultNudge": true,
        "customApiKeyResponses": {"approved": [KEY], "rejected": []},
        "projects": {&project: {"hasTrustDialogAccepted": true}},
    });
    let gemini_settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
    });
    home.write(".claude.json", claude_state.to_string());
    home.write(".claude/settings.json", json!({"permissions": {"defaultMode": "default"}}).to_string());
    home.write(".gemini/settings.json", gemini_settings.to_string());
    home.write(".gemini/trustedFolders.json", json!({&project: "TRUST_FOLDER"}).to_string());
    home.write(".copilot/config.json", json!({"trustedFolders": [&project]}).to_string());
    let codex_config = fs::read_to_string(format!("{LAB}/codex.toml")).unwrap();
    home.write(".codex/config.toml", codex_config.replace("$URL", url).replace("$PROJECT", &project));
    // Login shells would otherwise reset the PATH.
    home.write(".profile", format!("export PATH='{}'", std::env::var("PATH").unwrap()));

    let (tmux_directory, provider) = (home.path.display().to_string(), format!("{url}/v1"));
    for (name, value) in [
        ("SHELL", "/bin/bash"),
        ("TERM", "xterm-256color"),
        ("TMUX_TMPDIR", &tmux_directory),
        ("ANTHROPIC_BASE_URL", claude_url),
        ("ANTHROPIC_API_KEY", KEY),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("LAB_API_KEY", KEY),
        ("GEMINI_API_KEY", KEY),
        ("GOOGLE_GEMINI_BASE_URL", url),
        ("COPILOT_OFFLINE", "true"),
        ("COPILOT_AUTO_UPDATE", "false"),
        ("COPILOT_MODEL", "lab-model"),
        ("COPILOT_PROVIDER_BASE_URL", &provider),
        ("COPILOT_PROVIDER_API_KEY", KEY),
    ] {
        home.set(name, value);
    }
}
