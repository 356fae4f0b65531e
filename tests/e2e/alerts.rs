//! Desktop alerts and `notify_command`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::{Home, alerts, assert_contains, eventually_eq, findings, inbox, list, text};

const NOTIFY: &str = "notify_command = 'cat >> ~/alerts'\n";

#[test]
fn a_wait_alerts_twice_with_no_text_and_a_completion_follows_the_policy() {
    for (policy, title, reply) in [("none", Value::Null, Value::Null), ("snippets", json!("TITLE"), json!("REPLY"))] {
        let home = Home::new();
        home.configure(&format!("capture_text = '{policy}'\n{NOTIFY}[alerts]\nrepeat_after = '200ms'"));
        let (claude, collector) = (Claude::live(&home, 1), home.collect());
        claude
            .title("TITLE")
            .prompt("PROMPT")
            .call("a", "Bash", json!({"command": "INPUT"}))
            .status("waiting", Some("permission prompt"));
        // Their commands run side by side.
        let mut waits = alerts(&home, 2);
        waits.sort_by_key(|alert| alert["repeat"] == true);
        assert_eq!(
            waits.iter().map(|it| json!([it["kind"], it["tool"], it["repeat"]])).collect::<Vec<_>>(),
            [json!(["permission", "Bash", false]), json!(["permission", "Bash", true])]
        );
        assert_eq!(waits[0]["summary"], "claude in project needs permission");
        assert!(["TITLE", "PROMPT", "INPUT"].iter().all(|marker| !json!(waits).to_string().contains(marker)));

        drop(collector);
        let _collector = home.collect();
        assert_eq!(inbox(&home), ["permission"]);
        claude.result("a", false).say("REPLY").status("idle", None);
        let finished = &alerts(&home, 3)[2];
        assert_eq!(
            (text(&finished["kind"]), &finished["title"], &finished["last_reply"]),
            ("finished", &title, &reply)
        );
    }
}

#[test]
fn an_alert_links_to_its_item_once_the_page_is_served() {
    let home = Home::new();
    home.configure(NOTIFY);
    let (sessions, _collector) = ([1, 2].map(|number| Claude::live(&home, number)), home.collect());
    sessions[0].prompt("go").say("done").status("idle", None);
    assert_eq!(alerts(&home, 1)[0]["url"], Value::Null);

    let port = home.json("web")["data"]["port"].clone();
    sessions[1].prompt("go").say("done").status("idle", None);
    let alert = &alerts(&home, 2)[1];
    assert_eq!(alert["url"], format!("http://127.0.0.1:{port}/?item={}", text(&alert["id"])));
}

#[test]
fn a_burst_is_joined_and_loses_nothing() {
    let home = Home::new();
    home.configure(NOTIFY);
    let sessions: Vec<_> = (1..=9).map(|number| Claude::live(&home, number)).collect();
    sessions.iter().for_each(|claude| claude.prompt("go").status("waiting", Some("permission prompt")));
    let _collector = home.collect();
    assert_eq!(alerts(&home, 5).iter().map(|alert| 1 + list(&alert["more"]).len()).sum::<usize>(), 9);
}

#[test]
fn a_wait_passes_the_other_alerts_and_a_slow_notifier_and_names_its_worktree() {
    let home = Home::new();
    // Each command hangs for as long as the collector runs.
    home.configure("notify_command = 'cat >> ~/alerts; while kill -0 $PPID; do sleep 0.2; done'");
    let mut sessions: Vec<_> = (1..=7).map(|number| Claude::live(&home, number)).collect();
    fs::create_dir_all(home.join("project")).unwrap();
    for command in ["init -q", "commit -q --allow-empty -m start", "worktree add -q ../fix"] {
        home.git(&format!("-C {} {command}", home.join("project").display()));
    }
    let (mut waiting, _collector) = (sessions.pop().unwrap(), home.collect());
    sessions[..5].iter().for_each(|claude| claude.prompt("go").say("done").status("idle", None));
    alerts(&home, 5);
    sessions[5].prompt("go").say("done").status("idle", None);
    eventually_eq(|| inbox(&home).len(), 6);

    waiting.cwd = home.join("fix");
    waiting.prompt("go").status("waiting", Some("permission prompt"));
    let alert = &alerts(&home, 6)[5];
    assert_eq!(text(&alert["summary"]), "claude in project (fix) needs permission");
    assert_eq!((text(&alert["worktree"]), list(&alert["more"]).len()), ("fix", 0));
}

/// Installs stand-ins for these notifiers, and expects the first to be given an awkward title with these arguments.
fn expect_desktop_alert(mut home: Home, notifiers: &[&str], arguments: &str) -> Home {
    fs::create_dir(home.join("bin")).unwrap();
    for name in notifiers {
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/log-arguments"), home.join("bin").join(name)).unwrap();
    }
    home.set("PATH", format!("{}:/usr/bin:/bin", home.join("bin").display()));
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    claude.title("--icon <a href=x>$(id)</a> \\074").prompt("go").say("done").status("idle", None);
    eventually_eq(|| fs::read_to_string(home.join(format!("{}.log", notifiers[0]))).unwrap_or_default(), arguments);
    home
}

#[test]
#[cfg(target_os = "linux")]
fn the_desktop_gets_text_as_text() {
    let expected =
        "--app-name=Driga\n--\nclaude in project has finished\n--icon &lt;a href=x&gt;$(id)&lt;/a&gt; \\\\074\n";
    expect_desktop_alert(Home::new(), &["notify-send"], expected);
}

#[test]
fn a_mac_prefers_terminal_notifier() {
    let expected = "-title\n\\claude in project has finished\n-message\n\\--icon <a href=x>$(id)</a> \\074\n";
    let home = expect_desktop_alert(Home::on_a_mac(), &["terminal-notifier", "osascript"], expected);
    assert_contains(&findings(&home), &["alerts: Driga cannot tell whether macOS lets terminal-notifier"]);
}

/// A real Mac may have terminal-notifier.
#[test]
#[cfg(target_os = "linux")]
fn a_mac_falls_back_on_osascript_and_doctor_says_what_that_needs() {
    let expected = "-e\non run argv\n-e\ndisplay notification (item 2 of argv) with title (item 1 of argv)\n-e\nend run\n\
                    --\nclaude in project has finished\n--icon <a href=x>$(id)</a> \\074\n";
    let home = expect_desktop_alert(Home::on_a_mac(), &["osascript"], expected);
    assert_contains(
        &home.driga("doctor --json").stdout,
        &["unless Script Editor may", "brew install terminal-notifier"],
    );
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_says_when_the_desktop_cannot_be_reached() {
    let mut home = Home::new();
    home.set("PATH", home.join("bin").display());
    let is_said = |home: &Home| home.driga("doctor").stdout.contains("notify-send");
    assert!(is_said(&home));
    home.configure("[alerts]\ndesktop = false");
    assert!(!is_said(&home));
    home.configure("");
    fs::create_dir(home.join("bin")).unwrap();
    symlink("/bin/true", home.join("bin/notify-send")).unwrap();
    assert!(!is_said(&home));
}
