//! Ending orphans and sessions, and each refusal.

use driga_proto::v1::{KillRequest, PlanKillRequest};
use serde_json::json;

use crate::orphans::{Sweep, orphans, pids, start};
use crate::support::claude::Claude;
use crate::support::lab::{Lab, kill, processes_of};
use crate::support::{DRIGA, Home, StandIn, assert_contains, eventually, eventually_eq, sessions, state, text};

fn is_running(home: &Home, pid: u64) -> bool {
    processes_of(home).contains(&pid)
}

#[track_caller]
fn assert_refused(home: &Home, command: &str, reason: &str) {
    let output = home.driga(command);
    assert_eq!(output.status, 1, "{output:?}");
    assert_contains(&output.stderr, &[reason]);
}

#[test]
fn an_orphan_must_be_old_and_confirmed_and_a_stubborn_one_needs_force() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let (mut claude, mut other) = (Claude::live(&home, 1), Claude::live(&home, 2));
    let pid = start(&mut claude, "sh -c 'trap \"\" TERM; touch ready; exec sleep 300'");
    eventually_eq(|| home.join("project/ready").exists(), true);
    claude.process = None;
    let command = format!("orphans kill {}", text(&orphans(&home)[0]["id"]));
    assert_refused(&home, &format!("{command} --yes --force"), "younger than orphan_min_age (10m)");
    home.configure("orphan_min_age = '0s'");
    let _collector = home.collect();
    assert_refused(&home, &command, "pass --yes");
    assert_contains(&home.driga(&command).stdout, &["sleep, left by claude session"]);
    assert_contains(
        &other.process.as_mut().unwrap().run(&format!("{DRIGA} {command} -y --force 2>&1")),
        &["only the user"],
    );
    assert_refused(&home, &format!("{command} --yes"), &format!("survived: sleep ({pid})"));
    assert_eq!(home.json(&format!("{command} --yes --force"))["data"]["ended"][0]["pid"], pid);
    assert_eq!((is_running(&home, pid), pids(&home)), (false, vec![]));
}

#[test]
fn a_session_needs_force_mid_turn_and_a_worker_goes_only_with_its_lead() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let (mut claude, bystander) = (Claude::live(&home, 1), Claude::live(&home, 2));
    let tool = start(&mut claude, "sleep 300");
    claude.prompt("Go").call("t1", "Agent", json!({})).status("busy", None);
    claude.subagent("a0123456789abcdef", json!({"toolUseId": "t1"})).prompt("Help");
    assert_refused(&home, "agents kill a0123456789abcdef --yes --force", "apart from its lead");
    assert_refused(&home, &format!("agents kill {} --yes", claude.id), "--force");
    assert!(is_running(&home, tool));
    let forced = home.driga(&format!("agents kill {} --yes --force", claude.id));
    assert_eq!(forced.status, 0);
    assert_contains(&forced.stdout, &["in the middle of a turn, which will be cut short"]);
    assert_eq!(processes_of(&home), [u64::from(bystander.process.as_ref().unwrap().pid())]);
    assert_eq!(home.driga(&format!("agents kill {} --yes", bystander.id)).status, 0);
    assert_eq!(processes_of(&home), [0; 0]);
}

#[test]
fn a_prefix_that_fits_one_id_of_each_kind_shows_a_session_but_kills_none() {
    let home = Home::new();
    let _first = Claude::live(&home, 1);
    let id = text(&sessions(&home.json("agents"))[0]["id"]).to_owned();
    let mut second = Claude::live(&home, 2);
    second.id.replace_range(..id.len(), &id);
    second.status("idle", None);
    assert_eq!(home.json(&format!("agents show {id}"))["data"]["session"]["id"], id);
    assert_refused(&home, &format!("agents kill {id} --yes"), "2 live sessions match");
    assert_eq!(processes_of(&home).len(), 2);
}

#[test]
fn a_daemon_that_the_session_started_is_spared_with_what_it_runs() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut claude = Claude::live(&home, 1);
    drop(StandIn::start(&home, "codex"));
    home.write("project/script", "sleep 300 & echo $! > pid; wait\n");
    let daemon = start(&mut claude, "$HOME/stand-ins/codex app-server <script");
    let pid = || std::fs::read_to_string(home.join("project/pid")).unwrap_or_default();
    let tool = eventually(|| pid().trim().parse().map_err(|_| "no pid".into()));
    home.json(&format!("agents kill {} --yes", claude.id));
    assert!(is_running(&home, daemon) && is_running(&home, tool));
    assert_eq!(pids(&home), [0; 0]);
}

#[test]
fn a_tree_that_holds_the_caller_is_refused() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    home.configure("orphan_min_age = '0s'");
    let mut claude = Claude::live(&home, 1);
    let script = format!("until [ -s id ]; do sleep 0.1; done; {DRIGA} orphans kill $(cat id) -y 2>said");
    home.write("project/script", script);
    start(&mut claude, "sh -c 'sh script; sleep 300'");
    claude.process = None;
    home.write("project/id", text(&orphans(&home)[0]["id"]));
    let said = || std::fs::read_to_string(home.join("project/said")).unwrap_or_default();
    eventually_eq(|| said().contains("this command itself runs inside"), true);
}

#[tokio::test]
async fn a_change_after_the_plan_is_refused_or_left_alone() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    home.configure("orphan_min_age = '0s'");
    let mut claude = Claude::live(&home, 1);
    let left = start(&mut claude, "sleep 300");
    claude.process = None;
    let _collector = home.collect();
    let mut client = home.connect().await.machine();
    let request = PlanKillRequest { orphan_ids: vec![text(&orphans(&home)[0]["id"]).into()], ..Default::default() };
    let confirmed = client.plan_kill(request).await.unwrap().into_inner().data;

    let mut reused = confirmed.clone().unwrap();
    reused.targets[0].processes[0].start -= 1;
    assert_contains(
        client.kill(KillRequest { confirmed: Some(reused) }).await.unwrap_err().message(),
        &["has changed"],
    );
    let mut resumed = Claude::live(&home, 1);
    assert_contains(client.kill(KillRequest { confirmed }).await.unwrap_err().message(), &["has changed"]);
    assert!(is_running(&home, left));

    let request = PlanKillRequest { session_id: Some(resumed.id.clone()), ..Default::default() };
    let request = KillRequest { confirmed: client.plan_kill(request).await.unwrap().into_inner().data };
    resumed.prompt("Go").status("busy", None);
    assert_eq!(
        client.kill(request.clone()).await.unwrap_err().message(),
        "the session is now in the middle of a turn, so nothing was stopped"
    );
    resumed.say("Done").status("idle", None);
    let late = start(&mut resumed, "sleep 300");
    let killed = client.kill(request).await.unwrap().into_inner().data.unwrap();
    assert_eq!((killed.ended.len(), u64::from(killed.left_alone[0].pid)), (2, late));
    assert_eq!((is_running(&home, left), is_running(&home, late)), (false, true));
}

#[tokio::test]
async fn force_cuts_short_only_a_turn_that_the_plan_showed() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let mut client = home.connect().await.machine();
    let request = PlanKillRequest { session_id: Some(claude.id.clone()), force: true, ..Default::default() };
    let mut plan = client.plan_kill(request).await.unwrap().into_inner().data.unwrap();
    claude.prompt("Go").status("busy", None);
    let refusal = client.kill(KillRequest { confirmed: Some(plan.clone()) }).await.unwrap_err();
    assert_contains(refusal.message(), &["now in the middle of a turn"]);
    assert_eq!(sessions(&home.json("agents"))[0]["state"], "working");

    plan.open_turns = None;
    let killed = client.kill(KillRequest { confirmed: Some(plan) }).await.unwrap().into_inner().data.unwrap();
    assert_eq!(killed.ended.len(), 1);
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_command_asks_again_if_a_turn_begins_while_its_question_is_open() {
    let lab = Lab::new();
    let claude = Claude::live(&lab.home, 1);
    let shell = lab.open("shell", &format!("{DRIGA} agents kill {} --force; read -r _", claude.id));
    shell.shows("Go ahead?");
    claude.prompt("Go").status("busy", None);
    shell.press("y").press("Enter").shows("so nothing was stopped").shows("which will be cut short");
    assert_eq!(sessions(&lab.home.json("agents"))[0]["state"], "working");
    shell.press("y").press("Enter").shows("Ended ");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_killed_claude_leaves_an_orphan() {
    let lab = Lab::new();
    let home = &lab.home;
    home.configure("orphan_min_age = '0s'");
    home.write(".claude/settings.json", r#"{"permissions": {"defaultMode": "default", "allow": ["Bash(sh hold)"]}}"#);
    home.write("project/hold", "echo $$ > pid; exec sleep 300");
    lab.open("one", "claude '%bash(sh hold)'");
    let pid = || std::fs::read_to_string(home.join("project/pid")).unwrap_or_default();
    let pid = eventually(|| pid().trim().parse().map_err(|_| "no pid".into()));
    let session = lab.session(|session| session["tool"] == "Bash");
    assert_eq!(pids(home), [0; 0]);
    kill(session["pid"].as_u64().unwrap());
    let orphan = eventually(|| orphans(home).pop().ok_or("no orphan".into()));
    assert_eq!(orphan["session_id"], session["id"]);
    home.json(&format!("orphans kill {} --yes", text(&orphan["id"])));
    assert!(!is_running(home, pid));
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_is_interrupted_and_its_daemon_lives() {
    let lab = Lab::new();
    let home = &lab.home;
    lab.open("one", "codex '[[hang]]'");
    let session = lab.session(|session| session["state"] == "working" && !session["host_pid"].is_null());
    let command = format!("agents kill {} --yes", text(&session["id"]));
    assert_refused(home, &command, "--force");
    assert_eq!(home.json(&format!("{command} --force"))["data"]["interrupted"], json!([session["native_id"]]));
    eventually_eq(|| sessions(&home.json("agents")).iter().map(state).collect::<Vec<_>>(), ["idle/interrupted"]);
    assert_refused(home, &format!("{command} --force"), "shared daemon");
    assert!(is_running(home, session["host_pid"].as_u64().unwrap()));
}
