//! Claude sessions whose prompts do not reach Driga are named, with the cause, and no others are.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::hook::Hook;
use crate::support::lab::Lab;
use crate::support::{Home, Output, StandIn, assert_contains, driga, eventually, gaps, list, prompts, text};

const SETTINGS: &str = ".claude/settings.json";
const PROJECT: &str = "project/.claude/settings.json";
const LOCAL: &str = "project/.claude/settings.local.json";
const DIALOG: &str = "Do you want to proceed";
/// Driga gives Claude four seconds to load changed settings.
const RELOAD: Duration = Duration::from_millis(4200);

fn findings(answer: &Value) -> String {
    let data = &answer["data"];
    let all = list(&data["files"]).iter().chain([data]).flat_map(|it| list(&it["findings"]));
    all.map(|it| format!("{}: {} → {}\n", text(&it["level"]), text(&it["message"]), text(&it["fix"]))).collect()
}

/// The gaps that the terminal UI and the browser show.
fn flow_gaps(home: &Home) -> String {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let mut watch =
            home.connect().await.flow().watch_flow(driga_proto::v1::WatchFlowRequest::default()).await.unwrap();
        format!("{:?}", watch.get_mut().message().await.unwrap().unwrap().envelope.unwrap().gaps)
    })
}

fn waiting<'a>(home: &'a Home, number: u32, command_line: &str) -> Claude<'a> {
    let mut claude = Claude::ended(home, number);
    claude.process = Some(StandIn::start(home, command_line));
    claude.prompt("go").call("call", "Bash", json!({"command": "ls"})).status("waiting", Some("permission prompt"));
    claude
}

#[test]
fn prompts_names_a_wait_that_it_cannot_offer() {
    let home = Home::new();
    let claude = waiting(&home, 1, "claude");
    let id = text(&home.json("agents")["data"]["sessions"][0]["id"]).to_owned();
    home.in_both_modes(|| {
        let output = home.driga("prompts");
        assert!(!output.stdout.contains("No pending prompts"), "{output:?}");
        assert_contains(&output.stdout, &["Claude waits in 1 session", &id]);
        assert_contains(&gaps(&home.json("prompts")), &[&format!("session {id} in ~/project waits"), "not installed"]);
    });

    let _collector = home.collect();
    assert_contains(&home.json("hooks install --yes").to_string(), &[&id, "already waiting"]);
    assert_contains(&gaps(&home.json("prompts")), &["it asked before the hooks were installed"]);
    assert_eq!(flow_gaps(&home), "[]");
    let _hook = Hook::ask(&home, &claude, "Bash", json!({"command": "ls"}), Value::Null);
    prompts(&home, 1);
    assert_eq!(gaps(&home.json("prompts")), "");
}

#[test]
fn a_prompt_that_outlasts_its_collector_is_not_blamed_on_the_hooks() {
    let home = Home::new();
    home.json("hooks install claude --yes");
    let (collector, claude) = (home.collect(), waiting(&home, 1, "claude"));
    let hook = Hook::ask(&home, &claude, "Bash", json!({"command": "ls"}), Value::Null);
    prompts(&home, 1);
    drop(collector);
    assert_eq!(hook.decision(), Value::Null);
    let _restarted = home.collect();
    let said =
        eventually(|| Some(home.driga("prompts").stdout).filter(|it| it.contains("waits")).ok_or("no wait".into()));
    assert!(said.contains("before the collector last started") && !said.contains("hooks"), "{said}");
}

#[test]
fn a_switch_is_named_with_its_file_unless_a_hook_has_run_since() {
    let home = Home::new();
    home.json("hooks install claude --yes");
    home.write(LOCAL, r#"{"disableAllHooks": true}"#);
    let cause = "no hook runs while disableAllHooks is true in ~/project/.claude/settings.local.json";
    assert_contains(&findings(&home.json("doctor")), &[&format!("note: {cause}")]);

    let _collector = home.collect();
    let claude = waiting(&home, 1, "claude");
    eventually(|| Some(gaps(&home.json("prompts"))).filter(|it| it.contains(cause)).ok_or("no gap".into()));
    for report in [findings(&home.json("doctor")), findings(&home.json("hooks")), flow_gaps(&home)] {
        assert_contains(&report, &["session ", cause, "Remove disableAllHooks"]);
    }

    let pid = claude.process.as_ref().unwrap().pid();
    let spool = fs::File::create(home.join(format!("data/spool/claude/{pid}-{}.jsonl", claude.id))).unwrap();
    spool.set_modified(std::time::SystemTime::now() + RELOAD).unwrap();
    assert!(!(gaps(&home.json("prompts")) + &findings(&home.json("hooks"))).contains("no hook runs"));
}

#[test]
fn a_command_line_that_turns_hooks_off_is_named_and_not_quoted() {
    for (options, cause) in [
        ("--bare", "started with --bare"),
        ("--setting-sources project,local", "--setting-sources that leave out `user`"),
        (
            r#"--settings {} --settings={"disableAllHooks":true,"apiKey":"hunter"}"#,
            "disableAllHooks is true in --settings",
        ),
        ("--settings off.json", "disableAllHooks is true in ~/project/off.json"),
    ] {
        let home = Home::new();
        home.write("project/off.json", r#"{"disableAllHooks": true}"#);
        home.json("hooks install claude --yes");
        let _claude = waiting(&home, 1, &format!("claude {options}"));
        for report in [gaps(&home.json("prompts")), findings(&home.json("hooks"))] {
            assert!(report.contains(cause) && !report.contains("hunter"), "{report}");
        }
    }
}

/// Runs its arguments where `/etc/claude-code` is `~/managed`. The mounts end with the command.
const WITH_MANAGED_SETTINGS: &str = r#"
    mkdir -p ~/etc/claude-code ~/managed && mount -t overlay -o lowerdir="$HOME/etc:/etc" overlay /etc &&
    mount --bind ~/managed /etc/claude-code && exec "$@""#;

#[test]
#[ignore = "needs the real CLIs"]
fn driga_reports_a_switch_exactly_when_claude_obeys_it() {
    const OFF: &str = r#"{"disableAllHooks": true}"#;
    const ON: &str = r#"{"disableAllHooks": false}"#;
    const MANAGED_ONLY: &str = r#"{"allowManagedHooksOnly": true}"#;
    const MANAGED: &str = "managed/managed-settings.json";
    const DROP_IN: &str = "managed/managed-settings.d/10-hooks.json";
    let lab = Lab::new();
    let home = &lab.home;
    home.json("hooks install claude --yes");
    let run = |program: &str, arguments: &[&str]| {
        let mut command = home.command("unshare");
        Output::of(command.args(["--mount", "sh", "-c", WITH_MANAGED_SETTINGS, "sh", program]).args(arguments))
    };
    // An asynchronous hook may be missed when Claude exits at once, so one that Claude waits for is added.
    let mut settings: Value = serde_json::from_slice(&fs::read(home.join(SETTINGS)).unwrap()).unwrap();
    let witness = json!({"hooks": [{"type": "command", "command": "touch ~/ran"}]});
    settings["hooks"]["UserPromptSubmit"].as_array_mut().unwrap().push(witness);
    home.write(SETTINGS, settings.to_string());

    for (files, culprit) in [
        (&[(PROJECT, OFF)][..], Some("~/project/.claude/settings.json")),
        (&[(PROJECT, OFF), (LOCAL, ON), ("managed/managed-settings.d/.hidden.json", OFF)], None),
        (&[(MANAGED, MANAGED_ONLY)], Some("/etc/claude-code/managed-settings.json")),
        (&[(MANAGED, ON), (DROP_IN, OFF), (LOCAL, ON)], Some("/etc/claude-code/managed-settings.d/10-hooks.json")),
        (
            &[(MANAGED, r#"{"strictPluginOnlyCustomization": ["hooks"]}"#)],
            Some("/etc/claude-code/managed-settings.json"),
        ),
        (&[(MANAGED, MANAGED_ONLY), (DROP_IN, r#"{"allowManagedHooksOnly": false}"#), (PROJECT, MANAGED_ONLY)], None),
    ] {
        let written: Vec<_> = files.iter().map(|(path, content)| home.write(path, content)).collect();
        let claude = run("claude", &["-p", "hello"]);
        assert_eq!(
            (claude.status, fs::remove_file(home.join("ran")).is_ok()),
            (0, culprit.is_none()),
            "{files:?} {claude:?}"
        );
        let report = findings(&run(driga().to_str().unwrap(), &["hooks", "status", "claude", "--json"]).json());
        let switch = report.lines().find(|line| line.contains("no hook runs while"));
        assert_eq!(switch.and_then(|line| line.split(" → ").next()?.rsplit(" in ").next()), culprit, "{report}");
        written.iter().for_each(|path| fs::remove_file(path).unwrap());
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn only_the_session_that_did_not_load_the_hooks_is_told_to_restart() {
    let lab = Lab::new();
    let home = &lab.home;
    let _collector = home.collect();
    // A hook of the user's own keeps this session from loading any change to its settings.
    let refusal = json!({"hooks": {"ConfigChange": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}});
    home.write("project/frozen.json", refusal.to_string());
    let frozen = lab.open("frozen", "claude --settings frozen.json '%say(Ready.)'");
    let normal = lab.open("normal", "claude '%say(Ready.)'");
    let [frozen_session, normal_session] = ["frozen", "normal"]
        .map(|name| lab.session(|it| it["reason"] == "finished" && it.to_string().contains(&format!("{name}:@"))));
    let (frozen_id, normal_id) = (text(&frozen_session["id"]), text(&normal_session["id"]));

    home.json("hooks install claude --yes");
    let loaded_at = Instant::now() + RELOAD;
    let reports = || {
        [gaps(&home.json("prompts")), findings(&home.json("hooks")), findings(&home.json("doctor")), flow_gaps(home)]
    };
    assert!(!reports().concat().contains("restart"));
    std::thread::sleep(loaded_at.saturating_duration_since(Instant::now()));
    for terminal in [&normal, &frozen] {
        terminal.submit("%bash(touch made)", || terminal.screen().contains(DIALOG));
    }
    assert_eq!(prompts(home, 1)[0]["session_id"], normal_id);
    eventually(|| Some(gaps(&home.json("prompts"))).filter(|it| it.contains("needs a restart")).ok_or("no gap".into()));
    for report in reports() {
        assert_contains(&report, &[frozen_id, "needs a restart"]);
        assert!(!report.contains(normal_id), "{report}");
    }

    // The advice works: the same conversation in a new process is offered, and no longer named.
    let resume = format!("claude --resume {}", text(&frozen_session["native_id"]));
    assert_contains(&findings(&home.json("doctor")), &[&resume]);
    lab.tmux(&["kill-session", "-t", "frozen"]);
    lab.open("again", &format!("{resume} '%bash(touch again)'"));
    prompts(home, 2);
    assert!(!reports().concat().contains("restart"));
}
