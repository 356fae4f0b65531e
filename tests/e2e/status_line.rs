//! Driga's part in Claude's status line: the user's own line must not notice it.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use driga_proto::time::{self, SECOND};
use serde_json::{Value, json};

use crate::quota::figures;
use crate::support::claude::Claude;
use crate::support::lab::Lab;
use crate::support::{Home, assert_contains, eventually_eq, inbox, list, text};

const SETTINGS: &str = ".claude/settings.json";

fn read(home: &Home) -> String {
    fs::read_to_string(home.join(SETTINGS)).unwrap()
}

fn settings(home: &Home) -> Value {
    serde_json::from_str(&read(home)).unwrap()
}

fn command(home: &Home) -> String {
    text(&settings(home)["statusLine"]["command"]).into()
}

fn set_command(home: &Home, command: &str) {
    let mut settings = settings(home);
    settings["statusLine"]["command"] = command.into();
    home.write(SETTINGS, format!("{settings:#}"));
}

#[track_caller]
fn hooks(home: &Home, action: &str) -> String {
    let output = home.driga(&format!("hooks {action} claude --yes"));
    assert_eq!(output.status, 0, "{output:?}");
    output.stdout + &output.stderr
}

/// The exit status and both outputs. The input is a socket with a line of JSON, as Claude gives it.
fn draw(home: &Home, shell: &str, command: &str, used: u32) -> (Option<i32>, String, String) {
    let payload = json!({
        "session_id": "s", "transcript_path": home.join(".claude/projects/p/s.jsonl"),
        "session_name": format!("it's `x` $(y) $HOME \\ \"é\" %s\nDRIGA\n{}", "long ".repeat(2000)),
        "rate_limits": {"five_hour": {"used_percentage": used}},
    });
    let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    writeln!(ours, "{payload}").unwrap();
    drop(ours);
    let input = Stdio::from(std::os::fd::OwnedFd::from(theirs));
    let output = home.command(shell).args(["-c", command]).stdin(input).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), stdout, stderr)
}

#[test]
fn a_users_line_draws_the_same_with_and_without_driga() {
    let home = Home::new();
    home.write("line.sh", "printf '\\033[32m%s\\033[0m\\n\\n' \"$(wc -c)\"");
    let lines = [
        "cat",
        "sh ~/line.sh",
        r#"input=$(cat); printf '%s|' "it's" 'a "b"' \\ ~ "$0" "$#" "${#input}" | tr a-z A-Z # a comment"#,
        "read -r first; echo \"$first\" | cksum\necho second >&2; exit 3",
        "cat <<DRIGA\n$PPID\nDRIGA",
        "false && echo no || env | grep -v '^_=' | grep -v ^SHLVL | sort &",
        "",
    ];
    for (used, line) in (10..).zip(lines) {
        let own = json!({"type": "command", "command": line, "padding": 2, "refreshInterval": 5});
        let original = format!("{:#}\n", json!({"statusLine": own, "model": "opus"})).replace('~', r"\u007e");
        home.write(SETTINGS, &original);
        hooks(&home, "install");
        let (installed, wrapped) = (read(&home), command(&home));
        assert!(wrapped.ends_with(line) && settings(&home)["statusLine"]["padding"] == 2, "{installed}");
        let deleted = wrapped.replace("/driga'", "/gone/driga'");
        assert_ne!(deleted, wrapped);
        for shell in ["sh", "bash"] {
            let expected = draw(&home, shell, line, used);
            assert_eq!(draw(&home, shell, &wrapped, used), expected, "{shell}: {line}");
            assert_eq!(draw(&home, shell, &deleted, used), expected, "{shell}: {line}");
        }
        assert_eq!(figures(&home, "status"), [format!("claude 300 {used}")]);
        hooks(&home, "install");
        assert_eq!(read(&home), installed);
        hooks(&home, "uninstall");
        assert_eq!(read(&home), original);
    }
}

#[test]
fn edits_after_installing_are_kept() {
    let home = Home::new();
    home.write(SETTINGS, json!({"statusLine": {"type": "command", "command": "echo one"}}).to_string());
    hooks(&home, "install");
    set_command(&home, &format!("cd ~; {} | rev", command(&home).replace("echo one", "echo two")));
    assert_eq!(draw(&home, "sh", &command(&home), 5).1, "owt\n");
    assert!(!home.driga("hooks").stdout.contains("quota"));
    hooks(&home, "uninstall");
    assert_eq!(settings(&home), json!({"statusLine": {"type": "command", "command": "cd ~; echo two | rev"}}));

    hooks(&home, "install");
    set_command(&home, "API_TOKEN=hunter echo three");
    assert_contains(&home.driga("hooks").stdout, &["quota is not read", "driga hooks install claude"]);
    let shown = hooks(&home, "install");
    assert!(shown.contains("StatusLine") && !shown.contains("hunter"), "{shown}");

    let installed = command(&home);
    set_command(&home, &installed.replace("/driga'", "/moved/driga'"));
    hooks(&home, "install");
    assert_eq!(command(&home), installed);
    hooks(&home, "uninstall");
    assert_eq!(command(&home), "API_TOKEN=hunter echo three");
}

#[test]
fn a_line_that_cannot_be_wrapped_is_named_and_left_alone() {
    let home = Home::new();
    for odd in [json!(null), json!("echo"), json!({"type": "static", "command": "x"}), json!({"type": "command"})] {
        home.write(SETTINGS, json!({"statusLine": odd}).to_string());
        assert_contains(&hooks(&home, "install"), &["is not one command"]);
        assert!(settings(&home)["statusLine"] == odd && settings(&home)["hooks"].is_object());
    }

    home.write(SETTINGS, "{}");
    let project = json!({"statusLine": {"type": "command", "command": "echo ours"}}).to_string();
    let file = home.write("project/.claude/settings.json", &project);
    Claude::ended(&home, 1).say("hi");
    assert_contains(&hooks(&home, "install"), &["~/project/.claude/settings.json report no quota"]);
    assert_eq!(fs::read_to_string(file).unwrap(), project);
    assert_eq!(draw(&home, "sh", &command(&home), 5), (Some(0), String::new(), String::new()));
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_real_claude_delivers_quota_through_the_users_own_line() {
    let lab = Lab::new();
    let home = &lab.home;
    let line =
        r#"tee ~/given | python3 -c 'import json,sys; print("mine:", json.load(sys.stdin)["version"][0], "it\47s")'"#;
    let own = json!({"type": "command", "command": line, "padding": 1});
    let original = json!({"permissions": {"defaultMode": "default"}, "statusLine": own}).to_string();
    home.write(SETTINGS, &original);
    hooks(home, "install");
    let _collector = home.collect();

    let reset = time::now() / SECOND + 7200;
    let claude = "env -u ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN=made-up claude";
    let terminal = lab.open("one", &format!("{claude} '%quota(42 18 {reset}) %say(Hello.)'"));
    terminal.shows("● Hello.").shows("mine: 2 it's");
    eventually_eq(|| figures(home, "status"), ["claude 300 42", "claude 10080 18"]);
    let given = || serde_json::from_slice::<Value>(&fs::read(home.join("given")).unwrap()).unwrap_or_default();
    let window = lab.session(|_| true)["context_window"].clone();
    eventually_eq(|| given()["context_window"]["context_window_size"].clone(), window);

    let session = || home.json("agents")["data"]["sessions"][0].clone();
    terminal.submit(&format!("%quota(100 20 {reset}) %error(429)"), || session()["state"] != "idle");
    eventually_eq(|| figures(home, "usage"), ["claude 300 100", "claude 10080 20"]);
    let limited = lab.session(|session| session["reason"] == "rate_limit");
    assert_eq!(text(&limited["limit_resets_at"]).parse::<jiff::Timestamp>().unwrap().as_second(), reset);
    let shown = home.driga(&format!("agents show {}", text(&limited["id"]))).stdout;
    assert!(shown.contains("rate limit until") && shown.contains("hit your") && !shown.contains("Hello."), "{shown}");
    eventually_eq(|| inbox(home).iter().filter(|item| item.starts_with("quota")).count(), 1);
    assert_eq!(list(&home.json("status")["data"]["quotas"])[0]["pace"], "reached");

    lab.open("two", "claude -n retrying '%retry(529)'").shows("attempt");
    lab.session(|session| session["state"] == "working" && session["attempt"].as_u64() >= Some(2));
    hooks(home, "uninstall");
    assert_eq!(read(home), original);
}
