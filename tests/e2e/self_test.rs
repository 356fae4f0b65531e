//! `driga doctor --self-test`, on a machine that works and with collectors that are broken in one way each.

use std::fs;

use serde_json::Value;

use crate::support::{DRIGA, Home, Output, assert_contains, list, offer, text};

const DRIGAD: &str = env!("CARGO_BIN_EXE_drigad");

/// Its PATH holds only a notifier that writes to `~/desktop`, and its scratch directories go in `~/t`.
fn home() -> Home {
    let mut home = Home::new();
    offer(&home, "notify-send", "echo \"$@\" >>~/desktop");
    offer(&home, "osascript", "echo \"$@\" >>~/desktop");
    fs::create_dir(home.join("t")).unwrap();
    home.set("TMPDIR", home.join("t").display());
    home.set("PATH", home.join("bin").display());
    home
}

/// The exit status, and each finding that is not `ok` as "level subject: message". Each of those must have a fix.
fn faults(output: &Output) -> (i32, Vec<String>) {
    let answer: Value = serde_json::from_str(&output.stdout).unwrap();
    let faults = list(&answer["data"]["findings"]).iter().filter(|finding| finding["level"] != "ok");
    let faults = faults.inspect(|finding| assert!(text(&finding["fix"]).len() > 20, "{finding}"));
    let words = |it: &Value| format!("{} {}: {}", text(&it["level"]), text(&it["subject"]), text(&it["message"]));
    (output.status, faults.map(words).collect())
}

/// Runs the self-test with a `drigad` whose shared collector is this script.
fn with_collector(script: &str) -> (i32, Vec<String>) {
    let home = home();
    assert_eq!(Output::of(home.command("/bin/cp").arg(DRIGA).arg(home.join("bin"))).status, 0);
    offer(&home, "drigad", &format!("[ $# = 0 ] || exec {DRIGAD} \"$@\"\nPATH=/usr/bin:/bin\n{script}"));
    let output = Output::of(home.command(home.join("bin/driga")).args(["doctor", "--self-test", "--json"]));
    assert_eq!(fs::read_dir(home.join("t")).unwrap().count(), 0);
    faults(&output)
}

#[test]
fn it_passes_sends_an_alert_and_leaves_nothing_behind() {
    let home = home();
    let (before, output) = (home.files(""), home.driga("doctor --self-test"));
    let passed: Vec<_> =
        output.stdout.lines().filter_map(|it| it.strip_prefix("✓ ok")?.split_whitespace().next()).collect();
    assert_eq!(
        (output.status, passed),
        (0, vec!["collector", "process", "append", "caller", "exit", "alerts"]),
        "{output:?}"
    );
    assert_contains(&fs::read_to_string(home.join("desktop")).unwrap(), &["Driga's alerts work"]);
    fs::remove_file(home.join("desktop")).unwrap();
    assert_eq!((home.files(""), fs::read_dir(home.join("t")).unwrap().count()), (before, 0));

    // The user's own collector sends the alert, and learns nothing of the stand-in.
    let _collector = home.collect();
    assert_eq!(faults(&home.driga("doctor --self-test --json")), (0, vec![]));
    assert_eq!(list(&home.json("agents --all")["data"]["sessions"]).len(), 0);
}

#[test]
fn it_passes_on_a_mac_and_says_what_to_do_if_no_alert_appears() {
    let mut home = home();
    home.set("DRIGA_SIMULATED_MAC", 1);
    let output = home.driga("doctor --self-test --json");
    assert_eq!(faults(&output), (0, vec![]));
    assert_contains(&output.stdout, &["If no alert appears", "System Settings"]);
}

#[test]
fn an_alert_that_fails_is_an_error_and_one_that_is_turned_off_is_not() {
    let home = home();
    home.configure("notify_command = 'exit 3'\nalerts.desktop = false");
    let expected = "error alerts: `notify_command` did not work: it failed (exit status: 3)";
    assert_eq!(faults(&home.driga("doctor --self-test --json")), (1, vec![expected.into()]));
    home.configure("alerts.desktop = false");
    let (status, found) = faults(&home.driga("doctor --self-test --json"));
    assert!(status == 0 && found[0].starts_with("note alerts: no test alert was sent"), "{found:?}");
}

#[test]
fn a_collector_that_does_not_start_is_reported_in_its_own_words() {
    let (status, found) = with_collector("echo No room >&2; exit 1");
    assert_eq!((status, found.len()), (1, 5));
    assert_eq!(found[..2], ["error collector: the collector did not start: No room", "note process: not checked"]);
}

#[test]
fn a_collector_that_cannot_see_the_process_is_reported() {
    // A collector sees only the processes that have its own home.
    let (status, found) = with_collector(&format!("mkdir other; HOME=$HOME/other exec {DRIGAD}"));
    assert_eq!((status, found.len()), (1, 4), "{found:?}");
    assert_contains(&found[0], &["error process: the collector did not see a stand-in agent's process"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_collector_that_misses_appends_or_mistakes_a_caller_is_reported() {
    // Before the first append, the open transcript is moved out of the watched directory, and a link takes its place.
    let hide = "read -r line; echo $line; read -r line; file=$(find .codex/sessions -type f); \
                mv $file moved; ln moved $file; sleep 1; echo $line; cat";
    // The agent's `driga` outlives its parent, so that it no longer descends from the agent.
    let (status, found) = with_collector(&format!(
        "mkdir .stand-ins real; ln -s {DRIGA} real/codex; echo 'PATH=/usr/bin:/bin; {hide}' >hide
         echo '#!/bin/bash\nexec real/codex < <(exec /bin/sh hide)' >.stand-ins/codex
         echo '#!/bin/sh\n(/bin/sleep 0.5; exec {DRIGA} \"$@\") &' >.stand-ins/driga
         chmod +x .stand-ins/*; exec {DRIGAD}"
    ));
    assert_eq!((status, found.len()), (1, 2), "{found:?}");
    assert_contains(&found[0], &["error append: the collector did not see a line added to an open transcript"]);
    assert_contains(&found[1], &["error caller: the collector took an agent's command for yours"]);
}
