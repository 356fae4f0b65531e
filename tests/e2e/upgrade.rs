//! Replacing the binaries under a running collector.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::hook::Hook;
use crate::support::{DRIGA, Home, Output, Running, assert_contains, eventually, eventually_eq, prompts, text};

/// As installers do, it unlinks what was there. A child copies, since a file that this process had open could not be run.
fn install(home: &Home, directory: &str) {
    let mut install = home.command("install");
    let output =
        Output::of(install.args(["-D", "-t"]).arg(home.join(directory)).args([DRIGA, env!("CARGO_BIN_EXE_drigad")]));
    assert_eq!(output.status, 0, "{output:?}");
}

fn run(home: &Home, arguments: &str) -> Output {
    Output::of(home.command(home.join("bin/driga")).args(arguments.split(' ')))
}

fn collect(home: &Home) -> Running {
    home.collect_with(home.command(home.join("bin/drigad")))
}

fn program_of(collector: &Running) -> PathBuf {
    fs::read_link(format!("/proc/{}/exe", collector.0.id())).unwrap_or_default()
}

#[track_caller]
fn await_log(home: &Home, words: &str, times: usize) {
    eventually(|| {
        let log = fs::read_to_string(home.join("collector.log")).unwrap();
        if log.matches(words).count() == times { Ok(()) } else { Err(log) }
    });
}

fn permission_hook(home: &Home) -> String {
    let settings: Value = serde_json::from_slice(&fs::read(home.join(".claude/settings.json")).unwrap()).unwrap();
    text(&settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"]).into()
}

#[test]
fn the_collector_becomes_the_new_binary_once_no_prompt_is_pending() {
    let home = Home::new();
    install(&home, "bin");
    let (claude, collector) = (Claude::live(&home, 1), collect(&home));
    let input = json!({"command": "make"});
    claude.prompt("Build").call("one", "Bash", input.clone()).status("waiting", Some("permission prompt"));
    let hook = Hook::ask(&home, &claude, "Bash", input.clone(), json!({}));
    let (prompt, tokens) = (prompts(&home, 1).remove(0), home.total_tokens());

    install(&home, "bin");
    await_log(&home, "restarting when no prompt or chat is open", 1);
    assert_eq!(program_of(&collector), home.join("bin/drigad (deleted)"));
    assert_eq!(run(&home, "hooks install claude --yes").status, 0);
    assert_contains(&permission_hook(&home), &[&format!("'{}' hook", home.join("bin/driga").display())]);
    assert_eq!(run(&home, &format!("prompts allow {}", text(&prompt["id"]))).status, 0);
    assert_eq!(hook.decision()["behavior"], "allow");

    await_log(&home, "is collecting", 2);
    assert_eq!(program_of(&collector), home.join("bin/drigad"));
    fs::remove_file(&claude.transcript).unwrap();
    assert_eq!(home.total_tokens(), tokens);

    // The hook that was installed before the restart reaches the new collector.
    claude.prompt("Again").call("two", "Bash", input.clone()).status("waiting", Some("permission prompt"));
    let payload = json!({"session_id": claude.id, "tool_name": "Bash", "tool_input": input}).to_string();
    let mut shell = home.command("sh");
    shell.args(["-c", &permission_hook(&home)]).stdin(fs::File::open(home.write("payload", payload)).unwrap());
    let mut hook = Running(shell.stdout(fs::File::create(home.join("decision")).unwrap()).spawn().unwrap());
    assert_eq!(run(&home, &format!("prompts deny {}", text(&prompts(&home, 1)[0]["id"]))).status, 0);
    assert_eq!(hook.status(), Some(0));
    assert_contains(&fs::read_to_string(home.join("decision")).unwrap(), &["Denied from driga"]);
}

#[test]
fn a_replacement_that_does_not_run_is_passed_over() {
    let home = Home::new();
    install(&home, "bin");
    let collector = collect(&home);
    fs::rename(home.write("cut-short", "\x7fELF"), home.join("bin/drigad")).unwrap();
    await_log(&home, "was replaced, but is not used", 1);
    assert_eq!(run(&home, "agents --json").json()["mode"], "collector");

    install(&home, "bin");
    await_log(&home, "is collecting", 2);
    assert_eq!(program_of(&collector), home.join("bin/drigad"));
}

#[test]
fn a_package_managers_links_are_followed_to_the_next_version() {
    let mut home = Home::new();
    home.set("PATH", format!("{}:{}", home.join("bin").display(), std::env::var("PATH").unwrap()));
    fs::create_dir(home.join("bin")).unwrap();
    let release = |version: &str| {
        install(&home, version);
        for program in ["driga", "drigad"] {
            symlink(Path::new("..").join(version).join(program), home.join("bin/next")).unwrap();
            fs::rename(home.join("bin/next"), home.join("bin").join(program)).unwrap();
        }
    };
    release("1.0");
    let unit = run(&home, "service install --dry-run").stdout;
    assert_contains(&unit, &[&format!("ExecStart={:?}", home.join("bin/drigad"))]);
    let collector = collect(&home);
    assert_eq!(run(&home, "agents --json").json()["mode"], "collector");

    release("2.0");
    fs::remove_dir_all(home.join("1.0")).unwrap();
    eventually_eq(|| program_of(&collector), home.join("2.0/drigad"));
}
