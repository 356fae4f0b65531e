//! launchd starts a service in `/`, where an agent that looks around raises dialogs about Photos and Music.

use std::collections::BTreeSet;
use std::fs;

use super::install_scripts;
use crate::support::chat::{Program, with_each_program};
use crate::support::claude::Claude;
use crate::support::lab::Lab;
use crate::support::{Home, eventually_eq, sessions, text};

const NOTE: &str = r#"echo "${0##*/} $(pwd -P)" >>"$HOME/ran""#;

#[test]
fn no_program_is_run_in_the_root_directory() {
    let mut home = Home::on_a_mac();
    fs::create_dir(home.join("var-empty")).unwrap();
    install_scripts(&mut home, &["claude", "notify", "osascript", "tmux"].map(|name| (name, NOTE)));
    home.configure("notify_command = 'notify'");
    let mut service = home.driga_command("collect");
    service.current_dir("/");
    let _collector = home.collect_with(service);

    Claude::ended(&home, 1).prompt("go").say("done");
    let ended = home.json("agents --all");
    home.driga(&format!("resume --tmux {}", text(&sessions(&ended)[0]["id"])));
    home.driga("doctor");
    let claude = Claude::live(&home, 2);
    claude.prompt("go").status("waiting", Some("permission prompt"));

    let ran = || fs::read_to_string(home.join("ran")).unwrap_or_default().lines().map(String::from).collect();
    let expected =
        ["claude", "notify", "osascript", "tmux"].map(|name| format!("{name} {}", home.join("var-empty").display()));
    eventually_eq::<BTreeSet<_>, _>(ran, BTreeSet::from(expected));
}

with_each_program!(a_question_is_answered_with_checks_that_run_in_the_empty_directory);

fn a_question_is_answered_with_checks_that_run_in_the_empty_directory(program: Program) {
    let mut lab = Lab::answered_by(program);
    lab.home.set("DRIGA_SIMULATED_MAC", 1);
    let empty = lab.home.join("var-empty");
    fs::create_dir(&empty).unwrap();
    assert_eq!(lab.home.json("ask %say(Calm)")["data"]["text"], "Calm");
    // The real one is read-only.
    assert_eq!(empty.read_dir().unwrap().count(), 0);
}
