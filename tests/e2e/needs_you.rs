//! Dead and stuck sessions, and the one meaning of Needs you.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::{
    Home, StandIn, Watch, ago, alerts, assert_contains, eventually_eq, inbox, items, list, sessions, text,
};

const NOTIFY: &str = "notify_command = 'cat >> ~/alerts'\n";

/// A session whose turn has been open, with this call running, for `age` seconds.
fn busy<'a>(home: &'a Home, number: u32, age: i64, tool: Option<&str>) -> Claude<'a> {
    let mut claude = Claude::live(home, number);
    claude.age = age;
    claude.title(&format!("Job {number}")).prompt("go").status("busy", None);
    tool.into_iter().for_each(|tool| _ = claude.call("a", tool, json!({})));
    claude.age = 0;
    claude
}

#[test]
fn a_killed_session_needs_you_until_it_is_resumed() {
    let home = Home::new();
    home.configure(NOTIFY);
    let (mut claude, collector) = (busy(&home, 1, 0, None), home.collect());
    Watch::start(&home, "").until_states(&["working"]);
    claude.process = None;
    assert_eq!(alerts(&home, 1)[0]["summary"], "claude in project died in the middle of a turn");
    let id = items(&home, "inbox")[0]["id"].clone();
    drop(collector);

    home.in_both_modes(|| {
        assert_eq!(home.driga("status").stdout, "◆ 1 needs you · 1 dead\n");
        assert_eq!((inbox(&home), &items(&home, "inbox")[0]["id"]), (vec!["dead".into()], &id));
        assert_contains(&home.driga("summary").stdout, &["Needs you\n", "Job 1"]);
        assert_contains(&home.driga("next").stdout, &["claude --resume"]);
    });
    let collector = home.collect();
    let resumed = Claude::live(&home, 1);
    eventually_eq(|| inbox(&home).len(), 0);
    assert_eq!((items(&home, "inbox --all").len(), alerts(&home, 1).len()), (1, 1));

    // The first process's status file is still there after a clean exit of the second.
    drop(collector);
    resumed.prompt("more").say("done").write(&json!({"type": "cost-state"}));
    fs::remove_file(home.join(format!(".claude/sessions/{}.json", resumed.process.as_ref().unwrap().pid()))).unwrap();
    drop(resumed);
    assert_eq!(home.driga("status").stdout, "no agents\n");
}

#[test]
fn a_lead_whose_turn_is_over_dies_only_with_a_worker_at_work() {
    let home = Home::new();
    let _collector = home.collect();
    let [alone, delegating] = [1, 2].map(|number| busy(&home, number, 0, None));
    delegating.subagent("a1", json!({})).prompt("go");
    [&alone, &delegating].iter().for_each(|claude| _ = claude.say("done"));
    Watch::start(&home, "").until_states(&["working"; 3]);
    drop((alone, delegating));
    eventually_eq(|| inbox(&home), ["dead", "finished", "finished"]);
    assert_eq!(items(&home, "inbox")[0]["session"]["title"], "Job 2");
}

#[test]
fn an_agent_with_no_status_file_is_found_dead_too() {
    let home = Home::new();
    home.install("gemini/waiting-approval");
    let process = StandIn::start(&home, "gemini --resume bf10d2f3-3e9e-4cef-acbb-dd46924a3b96");
    let _collector = home.collect();
    eventually_eq(|| inbox(&home), ["permission"]);
    drop(process);
    eventually_eq(|| inbox(&home), ["dead"]);
}

#[test]
fn a_session_is_dead_or_ended_since_it_went_and_not_since_it_last_wrote() {
    let home = Home::new();
    let [_stopped, mut crashing, mut quitting] = [1, 2, 3].map(|number| busy(&home, number, 300, Some("Bash")));
    quitting.age = 200;
    quitting.result("a", false).say("Done").status("idle", None);
    let began = ago(1);
    let recent = || {
        let answer = home.json("agents --all");
        let gone = sessions(&answer).iter().filter(|it| it["live"] == false && *text(&it["state_since"]) >= *began);
        let mut found: Vec<_> = gone.map(|it| format!("{} {}", text(&it["title"]), text(&it["state"]))).collect();
        found.sort();
        found
    };
    home.json("agents kill 00000001 --force --yes");
    assert_eq!(recent(), ["Job 1 dead"]);

    let collector = home.collect();
    eventually_eq(|| sessions(&home.json("agents")).len(), 2);
    quitting.process = None;
    eventually_eq(recent, ["Job 1 dead", "Job 3 ended"]);
    crashing.process = None;
    eventually_eq(recent, ["Job 1 dead", "Job 2 dead", "Job 3 ended"]);
    drop(collector);
    assert_eq!(recent(), ["Job 1 dead", "Job 2 dead", "Job 3 ended"]);

    let mut last = busy(&home, 4, 300, None);
    last.age = 200;
    last.say("Done").status("idle", None);
    let mut collector = home.collect();
    eventually_eq(|| sessions(&home.json("agents")).iter().any(|it| it["title"] == "Job 4"), true);
    last.process = None;
    eventually_eq(|| recent().len(), 4);
    collector.signal(Signal::TERM);
    assert_eq!((collector.status(), recent().len()), (Some(0), 4));
}

#[test]
fn a_session_that_the_user_stopped_or_that_died_long_ago_is_no_news() {
    let home = Home::new();
    drop(busy(&home, 1, 2 * 3600, None));
    let [_first, _second, mut crashing] = [2, 3, 4].map(|number| busy(&home, number, 0, None));
    home.json("agents kill 00000002 --force --yes");
    assert_eq!(inbox(&home).len(), 0);
    let collector = home.collect();
    home.json("agents kill 00000003 --force --yes");
    drop(collector);

    crashing.process = None;
    home.in_both_modes(|| {
        let titles: Vec<_> = items(&home, "inbox --all").iter().map(|it| it["session"]["title"].clone()).collect();
        assert_eq!(titles, ["Job 4"]);
    });
}

#[test]
fn a_stall_and_a_long_call_alert_and_clear_when_work_goes_on() {
    let home = Home::new();
    home.configure(NOTIFY);
    let (calling, silent) = (busy(&home, 1, 3700, Some("Bash")), busy(&home, 2, 700, None));
    let delegating = busy(&home, 3, 3700, Some("Agent"));
    delegating.subagent("a1", json!({})).prompt("go");
    assert_eq!(inbox(&home), ["long_call", "stalled"]);

    let _collector = home.collect();
    let mut kinds: Vec<_> = alerts(&home, 2).iter().map(|alert| text(&alert["kind"]).to_owned()).collect();
    kinds.sort();
    assert_eq!(kinds, ["long_call", "stalled"]);
    calling.result("a", false);
    silent.call("b", "Read", json!({}));
    eventually_eq(|| inbox(&home).len(), 0);
}

#[test]
fn every_command_agrees_on_who_needs_you() {
    let home = Home::new();
    let _collector = home.collect();
    let [failing, waiting, done] = [1, 2, 3].map(|number| busy(&home, number, 0, None));
    let mut error = failing.row("assistant", json!({"model": "<synthetic>"}));
    error["isApiErrorMessage"] = true.into();
    failing.write(&error).status("idle", None);
    done.say("done").status("idle", None);
    waiting.call("a", "Bash", json!({})).status("waiting", Some("permission prompt"));

    let agree_on = |titles: &[&str]| {
        let pressing = || items(&home, "inbox").into_iter().filter(|item| item["needs_you"] == true);
        eventually_eq(|| pressing().map(|item| item["session"]["title"].clone()).collect::<Vec<_>>(), titles);
        let summary = home.json("summary");
        assert_eq!(list(&summary["data"]["needs_you"]).iter().map(|it| text(&it["title"])).collect::<Vec<_>>(), titles);
        assert_eq!(home.json("status")["data"]["needs_you"], titles.len());
        let next: Value = serde_json::from_str(&home.driga("next --json").stdout).unwrap_or_default();
        assert_eq!(next["data"]["session"]["title"].as_str(), titles.first().copied());
    };
    eventually_eq(|| inbox(&home), ["permission", "failed", "finished"]);
    agree_on(&["Job 2", "Job 1"]);
    assert_eq!(home.driga("status").stdout, "◆ 2 need you · 1 failed · 1 idle · 1 unread\n");
    let printed = home.driga("inbox").stdout;
    assert!(printed.find("Job 1") < printed.find("Unread") && printed.find("Unread") < printed.find("Job 3"));

    waiting.result("a", false).status("busy", None);
    agree_on(&["Job 1"]);
    home.json("inbox ack --all");
    agree_on(&[]);
    assert_contains(&home.driga("summary").stdout, &["Nobody needs you"]);
}
