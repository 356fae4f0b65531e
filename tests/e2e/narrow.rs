//! What the commands still show in a terminal of 80 columns.

use crate::support::claude::Claude;
use crate::support::git::script;
use crate::support::{Home, Output, assert_contains};

#[test]
fn sessions_keep_their_worktree_and_branch() {
    let home = Home::new();
    script(&home, "repo the-web-shop; git -C the-web-shop worktree add -q --detach ~/project");
    let claude = Claude::live(&home, 1);
    claude
        .title("Repair the login form, which loses what was typed")
        .prompt("go")
        .status("waiting", Some("permission prompt"));
    let [agents, summary] = ["agents", "summary"].map(|command| {
        let shown = Output::of(home.command(env!("CARGO_BIN_EXE_driga")).arg(command).env("COLUMNS", "80")).stdout;
        assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
        shown
    });
    assert_contains(&agents, &["claude · the-web-shop (project) · main"]);
    assert_contains(&summary, &["  project"]);
}

#[test]
fn an_ended_session_says_in_a_whole_sentence_why() {
    let home = Home::new();
    Claude::ended(&home, 1).title("Gone").prompt("go").say("Done.");
    assert_contains(&home.driga("agents show Gone").stdout, &["no process is running this session"]);
}
