//! Going to a session's terminal, with a real tmux.

use std::fs;

use serde_json::json;

use crate::support::claude::Claude;
use crate::support::lab::Lab;
use crate::support::{DRIGA, Home, assert_contains, eventually_eq, inbox, text};

#[test]
fn with_nowhere_to_go_it_says_why_and_how_to_resume() {
    let home = Home::new();
    assert_contains(&home.driga("next").stderr, &["nobody is waiting"]);
    Claude::ended(&home, 1).prompt("go").say("done");
    let output = home.driga("agents jump 00000001");
    assert_eq!(output.status, 1);
    assert_contains(&(output.stderr + &output.stdout), &["no longer running", "claude --resume 00000001-"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_tty_proves_the_pane_and_nothing_is_typed_or_acknowledged() {
    let lab = Lab::new();
    let _collector = lab.home.collect();
    let decoy = lab.open("work", "cat");
    let agent = lab.open("other", &format!("TMUX_PANE={} claude '%bash(touch marker)'", decoy.pane));
    lab.tmux(&["new-window", "-t", "other:", "cat"]);
    lab.open("client", "env -u TMUX tmux attach -t work");
    eventually_eq(
        || (inbox(&lab.home), lab.tmux(&["list-clients", "-F", "#{pane_id}"]).trim().to_owned()),
        (vec!["permission".into()], decoy.pane.clone()),
    );

    let item = lab.home.json("inbox")["data"]["items"][0].clone();
    for command in [
        "next".into(),
        format!("inbox jump {}", text(&item["id"])),
        format!("agents jump {}", text(&item["session_id"])),
    ] {
        lab.tmux(&["select-window", "-t", "other:1", ";", "switch-client", "-t", &decoy.pane]);
        assert_eq!(lab.home.json(&command)["data"]["pane"], agent.pane);
        assert_eq!(lab.tmux(&["list-clients", "-F", "#{pane_id}"]).trim(), agent.pane);
    }
    agent.shows("Do you want to proceed");
    assert_eq!(inbox(&lab.home), ["permission"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn outside_tmux_the_users_command_gets_the_tty_pid_and_directory() {
    let lab = Lab::new();
    lab.open("one", "env -u TMUX WEZTERM_PANE=7 claude '%bash(touch marker)'");
    let session = lab.session(|session| session["state"] == "waiting");
    let refused = lab.home.driga("next");
    assert_contains(&(refused.stderr + &refused.stdout), &["no jump_command is set", "claude --resume"]);
    lab.home.configure(r#"jump_command = 'echo "$1 $2 $3 $DRIGA_PID $WEZTERM_PANE" > ~/jumped'"#);
    assert_eq!(lab.home.driga("next").status, 0);
    let expected = format!("{} {1} {2} {1} 7\n", text(&session["tty"]), session["pid"], text(&session["cwd"]));
    assert_eq!(fs::read_to_string(lab.home.join("jumped")).unwrap(), expected);
    lab.home.configure("jump_command = ['false']");
    assert_contains(&lab.home.driga("next").stderr, &["jump_command did not work"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_sessions_in_one_directory_are_told_apart_by_title() {
    let lab = Lab::new();
    let first = lab.open("first", "codex '[[say: Ready]]'");
    lab.session(|session| session["reason"] == "finished" && session["title"] == "Scripted title");
    let second = lab.open("second", "codex '[[shell: touch marker]]'");
    lab.session(|session| session["state"] == "waiting" && session["title"] == "Scripted title");
    let title = |pane: &str| lab.tmux(&["display", "-p", "-t", pane, "#{pane_title}"]);
    eventually_eq(|| title(&second.pane).contains("Scripted title"), true);
    assert_contains(&lab.home.driga("next").stderr, &["no single tmux pane has its directory and title"]);

    first.submit("/rename Other work", || title(&first.pane).contains("Other work"));
    assert_eq!(lab.home.json("next")["data"]["pane"], json!(second.pane));
    lab.session(|session| session["state"] == "waiting" && session["pane"] == format!("second:@1.{}", second.pane));
}

#[test]
#[ignore = "needs the real CLIs"]
fn outside_tmux_next_attaches_to_a_gemini_whose_pane_is_known() {
    let lab = Lab::new();
    let agent = lab.open("work", "gemini -i '[[shell: touch marker]]'");
    lab.tmux(&["new-window", "-t", "work:", "cat"]);
    let session = lab.session(|session| session["state"] == "waiting");
    assert_eq!(session["pane"], format!("work:@0.{}", agent.pane));
    lab.open("plain", &format!("env -u TMUX -u TMUX_PANE {DRIGA} next"));
    eventually_eq(|| lab.tmux(&["list-clients", "-F", "#{pane_id}"]).trim().to_owned(), agent.pane.clone());
}
