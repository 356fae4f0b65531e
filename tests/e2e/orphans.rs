//! What is an orphan, and what only looks like one.

use std::fs;

use driga_host::processes::system;
use serde_json::Value;

use crate::support::claude::Claude;
use crate::support::lab::{kill, processes_of};
use crate::support::{Home, StandIn, assert_contains, eventually, eventually_eq, list, sessions};

const DETACHED: &str = "sh -c 'sleep 300 &'";

/// Ends whatever a test has left running in its scratch home.
pub struct Sweep<'a>(pub &'a Home);

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        processes_of(self.0).into_iter().for_each(kill);
    }
}

/// Starts a command as Claude's Bash tool would, and returns its pid.
pub fn start(claude: &mut Claude, command: &str) -> u64 {
    let line = format!("CLAUDE_CODE_SESSION_ID={} CLAUDE_PID=$$ {command} >/dev/null 2>&1 & echo $!", claude.id);
    let pid: u32 = claude.process.as_mut().unwrap().run(&line).parse().unwrap();
    eventually_eq(|| system::command_line(pid).iter().any(|word| word.ends_with("stand-ins/claude")), false);
    pid.into()
}

pub fn orphans(home: &Home) -> Vec<Value> {
    list(&home.json("orphans")["data"]["orphans"]).to_vec()
}

pub fn pids(home: &Home) -> Vec<u64> {
    orphans(home).iter().map(|orphan| orphan["pid"].as_u64().unwrap()).collect()
}

#[test]
fn only_what_a_gone_session_left_is_an_orphan() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let (mut gone, mut live) = (Claude::live(&home, 1), Claude::live(&home, 2));
    let left = start(&mut gone, "sleep 300");
    start(&mut gone, "HOME=/nonexistent sleep 20");
    start(&mut gone, "CLAUDE_CONFIG_DIR=$HOME/unread sleep 300");
    start(&mut live, DETACHED);
    let _users = home.command("sh").args(["-c", DETACHED]).status().unwrap();
    assert_eq!(pids(&home), [0; 0]);
    let session = sessions(&home.json("agents")).iter().find(|it| it["native_id"] == gone.id).unwrap()["id"].clone();
    gone.process = None;
    home.in_both_modes(|| {
        assert_eq!((pids(&home), &orphans(&home)[0]["session_id"]), (vec![left], &session));
        assert_contains(&home.driga("orphans").stdout, &["sleep", "CLAUDE_CODE_SESSION_ID", "orphan_min_age"]);
    });
}

#[test]
fn an_untitled_session_is_named_by_its_first_message_or_else_by_its_project_branch_and_pane() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let (mut claude, mut unknown) = (Claude::live(&home, 1), Claude::live(&home, 2));
    claude.prompt("Start the server").say("Done");
    let status = home.join(format!(".claude/sessions/{}.json", claude.process.as_ref().unwrap().pid()));
    home.write(&status, fs::read_to_string(&status).unwrap().replacen('{', r#"{"tmux":"work:@1.%4","#, 1));
    unknown.id = Claude::ended(&home, 3).id;
    for session in [&mut claude, &mut unknown] {
        start(session, "sleep 300");
        session.process = None;
    }
    assert_contains(&home.driga("orphans").stdout, &["left by Start the server:", "left by claude session "]);
    assert!(!home.json("orphans").to_string().contains("Start the server"));
    home.configure("capture_text = 'none'");
    home.in_both_modes(|| {
        assert_contains(&home.driga("orphans").stdout, &["left by claude in project (main), on work:@1.%4:"]);
    });
}

#[test]
fn a_cleared_or_resumed_session_keeps_its_processes() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut claude = Claude::live(&home, 1);
    start(&mut claude, DETACHED);
    claude.id = Claude::ended(&home, 2).id;
    claude.status("idle", None);
    assert_eq!(pids(&home), [0; 0]);
    claude.process = None;
    eventually_eq(|| pids(&home).len(), 1);
    let _resumed = Claude::live(&home, 1);
    assert_eq!(pids(&home), [0; 0]);
}

#[test]
#[ignore = "needs tmux"]
fn a_tmux_server_and_what_the_user_starts_in_it_are_spared() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut claude = Claude::live(&home, 1);
    start(&mut claude, "tmux -S $HOME/tmux -f /dev/null new -d 'setsid -f sleep 300; touch ready; sleep 300'");
    eventually_eq(|| home.join("project/ready").exists(), true);
    let left = start(&mut claude, "sleep 300");
    claude.process = None;
    assert_eq!(pids(&home), [left]);
}

#[test]
fn a_nested_live_agent_and_the_shell_around_it_are_spared() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut claude = Claude::live(&home, 1);
    drop(StandIn::start(&home, "gemini"));
    start(&mut claude, "sh -c 'sleep 300 | $HOME/stand-ins/gemini; :'");
    claude.process = None;
    eventually_eq(|| sessions(&home.json("agents")).iter().any(|session| session["agent"] == "gemini"), true);
    assert_eq!(pids(&home), [0; 0]);
}

#[test]
fn a_parent_chain_that_the_collector_saw_is_evidence() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut claude = Claude::live(&home, 1);
    let left: u64 = claude.process.as_mut().unwrap().run("sleep 300 >/dev/null & echo $!").parse().unwrap();
    let collector = home.collect();
    eventually(|| Some(home.driga("machines show").stdout).filter(|it| it.contains("sleep")).ok_or("no sleep".into()));
    claude.process = None;
    eventually_eq(|| pids(&home), [left]);
    assert_contains(&home.driga("orphans").stdout, &["seen descending"]);
    drop(collector);
    assert_eq!(pids(&home), [0; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_that_runs_the_users_job_and_what_an_agents_dead_tmux_left_are_spared() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut claude = Claude::live(&home, 1);
    start(&mut claude, "sh -c 'env -u CLAUDE_CODE_SESSION_ID setsid sh -c \"touch ready; sleep 300\"; :'");
    start(&mut claude, "TMUX=/gone,4194305,0 sleep 300");
    eventually_eq(|| home.join("project/ready").exists(), true);
    claude.process = None;
    assert_eq!(pids(&home), [0; 0]);
}

#[test]
fn a_headless_browser_and_a_child_without_an_environment_are_part_of_the_leak() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    home.configure("orphan_min_age = '0s'");
    assert!(home.command("install").arg("/bin/bash").arg(home.join("chrome")).status().unwrap().success());
    let mut claude = Claude::live(&home, 1);
    start(&mut claude, "~/chrome -c 'sleep 300; :'");
    let left = start(&mut claude, "~/chrome -c 'env -i sh -c \": >ready; exec sleep 30\"; :' --headless");
    eventually_eq(|| home.join("project/ready").exists(), true);
    claude.process = None;
    assert_eq!(pids(&home), [left]);
    let killed = home.json(&format!("orphans kill --yes {}", orphans(&home)[0]["id"].as_str().unwrap()));
    assert_eq!(list(&killed["data"]["ended"]).len(), 2);
}
