//! Opening anything in Documents blocks until the user has answered a dialog.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use super::mac_kernel;
use crate::faults::unresponsive::{NOTIFY, assert_others_go_on};
use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, assert_contains, eventually_eq, gaps, list, text};

const WAITING: &str =
    "permissions: nothing in your Documents folder is read, because macOS is waiting for your permission\n";

/// From now on the programs that the test runs meet the dialog.
fn guard_documents(home: &mut Home) {
    home.set("LD_PRELOAD", mac_kernel(home).display());
    home.set("GUARDED_FOLDER", home.join("Documents").display());
}

/// Moves a file or directory into Documents, and leaves a link in its place.
fn link_into_documents(home: &Home, path: &str) {
    let moved = home.join("Documents").join(path.replace('/', "-"));
    fs::create_dir_all(home.join("Documents")).unwrap();
    fs::rename(home.join(path), &moved).and_then(|()| symlink(&moved, home.join(path))).unwrap();
}

#[track_caller]
fn assert_doctor_says_what_to_grant(home: &Home) {
    let answer: Value = serde_json::from_str(&home.driga("doctor --json").stdout).unwrap();
    let findings = list(&answer["data"]["findings"]);
    let finding = findings.iter().find(|it| it["subject"] == "permissions").unwrap();
    assert_contains(text(&finding["fix"]), &["Click Allow", "Privacy & Security > Files & Folders", "upgrade"]);
    for advice in ["Reconnect", "remove it", "config edit", "Correct the file"] {
        assert!(!answer.to_string().contains(advice), "{answer:#}");
    }
}

#[test]
fn projects_behind_a_dialog_hold_up_nothing_and_are_read_once_it_is_allowed() {
    let mut home = Home::on_a_mac();
    home.configure(&format!("{NOTIFY}\nproject_roots = ['~']"));
    for (number, name) in (1..).zip(["Documents/shop", "Documents/blog", "Documents/api"]) {
        home.git(&format!("init -q -b main {}", home.join(name).display()));
        let mut ended = Claude::ended(&home, number);
        ended.cwd = home.join(name);
        ended.prompt("go").say("done");
    }
    home.git(&format!("init -q -b main {}", home.join("code/site").display()));
    guard_documents(&mut home);
    let read_projects = || {
        let answer = home.json("projects");
        let read = list(&answer["data"]["projects"]).iter().filter(|it| it["checkouts"][0]["branch"] == "main");
        (read.count(), gaps(&answer))
    };

    assert_others_go_on(&home, 4, "snapshot");
    let _collector = home.collect();
    assert_others_go_on(&home, 5, "collector");
    assert_eq!(read_projects(), (1, WAITING.into()));
    assert_doctor_says_what_to_grant(&home);

    home.write("dialog", "deny");
    eventually_eq(read_projects, (1, WAITING.replace("is waiting for your", "has refused")));
    assert_doctor_says_what_to_grant(&home);
    home.write("dialog", "allow");
    eventually_eq(read_projects, (4, String::new()));
}

#[test]
fn histories_and_settings_that_lead_behind_a_dialog_hold_up_nothing() {
    let mut home = Home::on_a_mac();
    home.configure(&format!("{NOTIFY}\n[roots]\nclaude = ['~/Documents/profile']"));
    let mut ended = Claude::ended(&home, 1);
    ended.transcript = home.join(format!("Documents/profile/projects/any/{}.jsonl", ended.id));
    ended.prompt("go").say("done");
    home.install("gemini/finished");
    home.write(".claude/settings.json", "{}");
    let whole = home.total_tokens();
    assert!(whole > REPLY_TOKENS);
    [".gemini", ".claude/settings.json"].iter().for_each(|path| link_into_documents(&home, path));
    guard_documents(&mut home);

    let _collector = home.collect();
    assert_eq!(home.total_tokens(), 0);
    assert_contains(&gaps(&home.json("usage")), &[WAITING]);
    assert_doctor_says_what_to_grant(&home);
    assert_others_go_on(&home, 2, "collector");
    home.write("dialog", "allow");
    eventually_eq(|| home.total_tokens(), whole + 2 * REPLY_TOKENS);
    eventually_eq(|| gaps(&home.json("usage")), "");
}

#[test]
fn a_collector_whose_configuration_is_behind_a_dialog_keeps_its_earlier_settings() {
    let mut home = Home::on_a_mac();
    home.configure("capture_text = 'none'");
    drop(home.collect());
    Claude::ended(&home, 1).title("MARKER").prompt("go").say("done");
    home.configure("capture_text = 'titles'");
    link_into_documents(&home, ".config/driga");
    guard_documents(&mut home);
    let shows_title = || home.json("agents --all").to_string().contains("MARKER");

    let _collector = home.collect();
    assert_contains(&gaps(&home.json("agents")), &[WAITING, "the earlier settings are still in use"]);
    assert!(!shows_title());
    home.write("dialog", "allow");
    eventually_eq(shows_title, true);
    eventually_eq(|| gaps(&home.json("agents")), "");
}
