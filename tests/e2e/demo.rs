//! `driga demo`: what it shows, that it can be answered, and that it keeps to itself.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use driga_host::processes::system;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::claude::Claude;
use crate::support::{
    DRIGA, Home, Output, Running, assert_contains, eventually, eventually_eq, gaps, list, sessions, state, text,
};

/// A demo, started by a user whose home holds the temporary directory.
struct Demo {
    process: Running,
    variables: Vec<(String, String)>,
    directory: PathBuf,
}

fn user() -> Home {
    let mut home = Home::new();
    fs::create_dir(home.join("tmp")).unwrap();
    home.set("TMPDIR", home.join("tmp").display());
    home
}

fn launch(home: &Home, arguments: &str) -> (Running, String) {
    let mut command = home.driga_command(&format!("demo {arguments}"));
    let mut process = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let line = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (process, line)
}

impl Demo {
    fn start(home: &Home, arguments: &str) -> Self {
        let (process, line) = launch(home, &format!("--serve {arguments}"));
        let words = shlex::split(&line).unwrap();
        let variables: Vec<(String, String)> = words
            .iter()
            .filter_map(|word| word.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Self { process, directory: variables[0].1.clone().into(), variables }
    }

    fn driga(&self, arguments: &str) -> Output {
        Output::of(Command::new(DRIGA).env_clear().envs(self.variables.clone()).args(arguments.split(' ')))
    }

    fn data(&self, arguments: &str) -> Value {
        self.driga(&format!("{arguments} --json")).json()["data"].take()
    }

    fn session(&self, title: &str) -> Value {
        list(&self.data("agents")["sessions"]).iter().find(|it| it["title"] == title).cloned().unwrap_or_default()
    }

    #[track_caller]
    fn prompt_of(&self, title: &str) -> Value {
        eventually(|| {
            let (session, prompts) = (self.session(title), self.data("prompts")["prompts"].take());
            list(&prompts).iter().find(|it| it["session_id"] == session["id"]).cloned().ok_or(prompts.to_string())
        })
    }

    #[track_caller]
    fn await_reply(&self, title: &str, words: &str) {
        let show = format!("agents show {} --json", text(&self.session(title)["id"]));
        eventually(|| Some(self.driga(&show).stdout).filter(|shown| !shown.contains(words)).map_or(Ok(()), Err));
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        if self.process.0.try_wait().unwrap().is_none() {
            self.process.signal(Signal::TERM);
            let _ = self.process.0.wait();
        }
    }
}

fn sorted(values: &Value, field: &str) -> Vec<String> {
    let mut words: Vec<_> = list(values).iter().map(|value| text(&value[field]).to_owned()).collect();
    words.sort();
    words
}

/// The processes whose HOME is in the user's temporary directory, and the files there.
fn remains(home: &Home) -> (usize, usize) {
    let mark = format!("HOME={}/", home.join("tmp").display());
    let environments = system::table().unwrap().into_iter().filter_map(|entry| system::environment(entry.id.pid));
    let processes = environments.filter(|variables| variables.iter().any(|it| it.starts_with(&mark)));
    (processes.count(), fs::read_dir(home.join("tmp")).unwrap().count())
}

#[test]
fn every_situation_shows() {
    let home = user();
    let demo = Demo::start(&home, "");
    for (title, agent, expected) in [
        ("Fix flaky auth test", "claude", "waiting/permission"),
        ("Retry failed requests", "claude", "waiting/permission"),
        ("Encrypt the backups", "codex", "waiting/permission"),
        ("Checkout redesign", "claude", "waiting/question"),
        ("Split staging from production", "claude", "waiting/plan"),
        ("Translate the help pages", "claude", "failed/rate_limit"),
        ("Move orders to Postgres", "claude", "working"),
        ("Write the migration", "claude", "working"),
        ("Find every query", "claude", "idle/finished"),
        ("Add rate limiting", "codex", "working"),
        ("Bump Terraform", "codex", "idle/finished"),
        ("Image pipeline", "gemini", "stalled~"),
    ] {
        eventually_eq(|| state(&demo.session(title)), expected);
        assert_eq!(demo.session(title)["agent"], agent);
    }
    assert_eq!(demo.session("Write the migration")["parent_id"], demo.session("Move orders to Postgres")["id"]);
    eventually_eq(
        || sorted(&demo.data("prompts")["prompts"], "tool"),
        ["AskUserQuestion", "Bash", "Edit", "ExitPlanMode", "exec_command"],
    );
    let kinds = ["failed", "finished", "overlap", "permission", "permission", "permission", "plan", "question"];
    // The real machine may be short of something too.
    let inbox = || sorted(&demo.data("inbox")["items"], "kind").into_iter().filter(|it| kinds.contains(&it.as_str()));
    eventually_eq(|| inbox().collect::<Vec<_>>(), kinds);
    eventually_eq(|| sorted(&demo.data("overlaps")["overlaps"], "path"), ["src/auth.rs", "src/images.ts"]);
    assert_contains(&demo.driga("overlaps").stdout, &["conflicts", "web and web-checkout", "thumbnail(photo)"]);
    assert_contains(
        &demo.driga("projects").stdout,
        &["2 ahead", "4 modified, 2 untracked", "web-checkout", "1 unpushed"],
    );

    let usage = demo.driga("usage --since all --json").json();
    assert!(list(&usage["data"]["rows"]).len() >= 28, "{usage}");
    assert_eq!(sorted(&demo.data("usage --by agent")["rows"], "key"), ["claude", "codex", "gemini"]);
    assert_eq!(gaps(&usage) + &gaps(&demo.driga("agents --all --json").json()), "");

    let tokens = demo.session("Add rate limiting")["tokens"].clone();
    eventually_eq(|| demo.session("Add rate limiting")["tokens"] != tokens, true);

    let orphans = demo.data("orphans")["orphans"].take();
    assert_eq!(list(&orphans).len(), 1, "{orphans}");
    assert_eq!(demo.driga(&format!("orphans kill --yes {}", text(&orphans[0]["id"]))).status, 0);
    let candidates = demo.data("cleanup")["candidates"].take();
    let ready: Vec<_> = list(&candidates).iter().filter(|it| it["ready"] == true).collect();
    assert_eq!(ready.len(), 1, "{candidates}");
    assert_eq!(demo.driga(&format!("cleanup remove --yes {}", text(&ready[0]["id"]))).status, 0);
    assert!(!demo.directory.join("code/web-search").exists());
}

#[test]
fn the_commands_lose_nothing_at_80_columns() {
    let home = user();
    let mut demo = Demo::start(&home, "");
    demo.variables.push(("COLUMNS".into(), "80".into()));
    let shows = |command: &str, wanted: &str| {
        eventually(|| match demo.driga(command).stdout {
            shown if shown.contains(wanted) && shown.lines().all(|line| line.chars().count() <= 80) => Ok(()),
            shown => Err(format!("no {wanted:?}, or too wide:\n{shown}")),
        })
    };
    shows("orphans", "\n  CLAUDE_CODE_SESSION_ID variable\n");
    shows("overlaps", "await copy(await thumbnail(photo),");
    shows("prompts", "--mode accept-edits\n      approve, and let it edit files");
    shows("cleanup", "Ready to remove\nID");
    shows("diff flaky --stat", "uncommitted · edited by this session and by Add rate limiting\n");
}

#[test]
fn a_session_that_is_answered_carries_on_and_asks_again() {
    let home = user();
    let demo = Demo::start(&home, "");
    let answers = [
        ("Fix flaky auth test", "allow ID", "passed 200 runs"),
        ("Retry failed requests", "deny ID --reason later", "Denied from driga: later"),
        ("Encrypt the backups", "allow ID", "a key of its own"),
        ("Checkout redesign", "answer ID 2", "your answer: Hosted"),
        ("Split staging from production", "allow ID", "a state of its own"),
    ];
    std::thread::scope(|scope| {
        for (title, answer, reply) in answers {
            let demo = &demo;
            scope.spawn(move || {
                let first = demo.prompt_of(title);
                assert_eq!(demo.driga(&format!("prompts {}", answer.replace("ID", text(&first["id"])))).status, 0);
                eventually_eq(|| state(&demo.session(title)), "idle/finished");
                demo.await_reply(title, reply);
                assert_ne!(demo.prompt_of(title)["input"], first["input"]);
            });
        }
    });
}

#[test]
fn a_codex_prompt_lasts_a_day_and_its_wait_keeps_a_start_time_after_that() {
    let home = user();
    let demo = Demo::start(&home, "");
    let asker = demo.prompt_of("Encrypt the backups")["session_id"].take();
    let config = demo.directory.join(".config/driga/config.toml");
    fs::write(&config, fs::read_to_string(&config).unwrap().replace(r#""1d""#, r#""1s""#)).unwrap();
    eventually_eq(|| list(&demo.data("prompts")["prompts"]).iter().any(|it| it["session_id"] == asker), false);
    let session = demo.session("Encrypt the backups");
    assert!(session["state"] == "waiting" && session["state_since"].is_string(), "{session}");
}

#[test]
fn nothing_is_left_however_it_ends() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let home = user();
        let mut demo = Demo::start(&home, "--sessions 2");
        demo.prompt_of("Fix flaky auth test");
        assert!(remains(&home) > (0, 0));
        demo.process.signal(signal);
        if demo.process.status() == Some(0) {
            assert_eq!(remains(&home), (0, 0), "{signal:?}");
        } else {
            assert_eq!(signal, Signal::KILL);
            eventually_eq(|| remains(&home), (0, 0));
        }
    }
}

#[test]
fn nothing_is_left_when_it_is_killed_while_starting() {
    for part in ["code/api/.git", "code/infra", ".stand-ins"] {
        let home = user();
        let demo =
            Running(home.driga_command("demo --serve").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually_eq(
            || fs::read_dir(home.join("tmp")).unwrap().flatten().any(|it| it.path().join(part).exists()),
            true,
        );
        drop(demo);
        eventually_eq(|| remains(&home), (0, 0));
    }
}

#[test]
fn it_and_the_users_own_sessions_do_not_meet_even_in_an_agents_shell() {
    let mut home = user();
    let (mut claude, _collector) = (Claude::live(&home, 1), home.collect());
    claude.title("The user's own").prompt("Hello");
    let (id, _process) = (claude.id.clone(), claude.process.take());
    home.set("CLAUDE_CONFIG_DIR", home.join(".claude").display());
    home.set("DRIGA_CONFIG", home.write("broken.toml", "not toml").display());
    home.write(".gitconfig", "not a configuration");
    let outside_data =
        |home: &Home| home.files("").into_iter().filter(|it| !it.starts_with(home.join("data"))).collect::<Vec<_>>();
    let before = outside_data(&home);
    let marks = [("CLAUDECODE", "1".into()), ("CLAUDE_CODE_SESSION_ID", id)];
    marks.iter().for_each(|(name, value)| home.set(name, value));

    let mut demo = Demo::start(&home, "");
    demo.variables.extend(marks.map(|(name, value)| (name.into(), value)));
    let prompt = demo.prompt_of("Fix flaky auth test");
    assert_eq!(demo.driga(&format!("prompts allow {}", text(&prompt["id"]))).status, 0);
    assert_eq!(demo.session("The user's own"), Value::Null);
    assert_contains(&demo.driga("ask hello").stderr, &["Chat is unavailable"]);

    home.variables.retain(|(name, _)| name != "DRIGA_CONFIG");
    assert_eq!(sorted(&sessions(&home.json("agents --all")).into(), "title"), ["The user's own"]);
    assert!(list(&home.json("orphans")["data"]["orphans"]).is_empty());
    drop(demo);
    assert_eq!(outside_data(&home), before);
}

#[test]
fn a_crowd_has_as_many_sessions_as_were_asked_for() {
    let home = user();
    for count in [0, 30] {
        let demo = Demo::start(&home, &format!("--sessions {count}"));
        let leads = || list(&demo.data("agents")["sessions"]).iter().filter(|it| it["parent_id"].is_null()).count();
        eventually_eq(leads, count);
    }
    assert_eq!(home.driga("demo --serve --sessions 2001").status, 2);
}

#[test]
fn the_browser_gets_a_link_to_the_demo() {
    let home = user();
    let (mut demo, link) = launch(&home, "--web --no-open --sessions 1");
    assert!(link.starts_with("http://"), "{link}");
    demo.signal(Signal::INT);
    assert_eq!((demo.status(), remains(&home)), (Some(0), (0, 0)));
}

#[test]
fn what_it_lacks_is_named() {
    let mut home = user();
    let mut refusal = |arguments, path: Option<&str>| {
        path.inspect(|path| home.set("PATH", path));
        let output = home.driga(arguments);
        assert_eq!((output.status, remains(&home)), (1, (0, 0)));
        output.stderr
    };
    assert_contains(&refusal("demo", None), &["needs a terminal"]);
    assert_contains(&refusal("demo --serve", Some("/nowhere")), &["needs git"]);
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_ui_answers_it_and_nothing_is_left_after_quitting_or_closing_the_terminal() {
    for ending in [&["send-keys", "q"][..], &["kill-server"]] {
        let home = user();
        let tmux =
            |arguments: &[&str]| Output::of(home.command("tmux").args(["-u", "-S", "tmux"]).args(arguments)).stdout;
        let await_screen = |is_wanted: fn(&str) -> bool| {
            eventually(|| Some(tmux(&["capture-pane", "-p"])).filter(|screen| !is_wanted(screen)).map_or(Ok(()), Err));
        };
        tmux(&["new-session", "-d", "-x", "120", "-y", "30", DRIGA, "demo", "--sessions", "1"]);
        await_screen(|screen| screen.to_lowercase().contains("demo") && screen.contains("cargo test -p auth"));
        tmux(&["send-keys", "Tab"]);
        // A prompt that has just appeared ignores the key, and goes on ignoring one that repeats as if held.
        eventually(|| {
            let screen = tmux(&["send-keys", "y", "Enter", ";", "run-shell", "-d", "0.6", ";", "capture-pane", "-p"]);
            if screen.contains("cargo test -p auth") { Err(screen) } else { Ok(()) }
        });
        await_screen(|screen| screen.contains("finished") && screen.contains("passed 200"));
        tmux(ending);
        eventually_eq(|| remains(&home), (0, 0));
    }
}

#[test]
fn a_finished_session_takes_a_reply_and_a_working_one_queues_it() {
    let home = user();
    let demo = Demo::start(&home, "");
    let first_that = |is_wanted: &dyn Fn(&Value) -> bool| {
        let find =
            || list(&demo.data("agents")["sessions"]).iter().find(|it| it["depth"] == 0 && is_wanted(it)).cloned();
        text(&eventually(|| find().ok_or("no such session".into()))["id"]).to_owned()
    };
    let id = first_that(&|it| it["reason"] == "finished" && it["title"] == "Bump Terraform");
    assert_contains(&demo.driga(&format!("log {id}")).stdout, &["Shall I"]);
    assert_contains(&demo.driga(&format!("diff {id}")).stdout, &["versions.tf", "required_version"]);
    demo.data(&format!("send {id} Yes"));
    demo.data(&format!("prompts allow {}", text(&demo.prompt_of("Bump Terraform")["id"])));
    demo.await_reply("Bump Terraform", "That is done");

    let id = first_that(&|it| it["state"] == "failed");
    assert_contains(&demo.driga(&format!("send {id} Continue --wait --timeout 60")).stdout, &["Your message arrived"]);
    let id = first_that(&|it| it["state"] == "working" && it["agent"] == "claude");
    assert_eq!(demo.data(&format!("send {id} Later"))["delivery"], "queued");
}
