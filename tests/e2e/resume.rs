//! `driga resume`, with made-up sessions.

use driga_model::evidence::SessionKey;
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::mcp::Mcp;
use crate::support::{Home, Output, StandIn, assert_contains, driga, eventually_eq, inbox, items, list, text};

#[test]
fn the_command_has_the_last_model_mode_and_directories() {
    let home = Home::new();
    let mut claude = Claude::ended(&home, 1);
    let mode = |mode: &str| json!({"type": "permission-mode", "permissionMode": mode});
    let environment = json!({"type": "environment", "snapshot": {"additionalWorkingDirectories": ["/srv/my docs"]}});
    claude
        .write(&mode("plan"))
        .prompt("go")
        .say("done")
        .write(&json!({"type": "attachment", "attachment": environment}));
    claude.model = "claude-haiku-5-5";
    claude.prompt("more").say("done").write(&mode("acceptEdits"));
    let start = format!(
        "cd {} && claude --resume {} --add-dir='/srv/my docs' --model=claude-haiku-5-5",
        claude.cwd.display(),
        claude.id
    );
    let expected = format!("{start} --permission-mode=acceptEdits");
    home.in_both_modes(|| {
        assert_eq!(home.driga("resume 00000001 --dry-run").stdout.trim(), expected);
        assert_eq!(home.json("agents show 00000001")["data"]["resume_command"], expected);
    });

    let shown = Mcp::start(&home).json("session", json!({"session_id": "00000001"}));
    assert!(text(&shown["data"]["resume_command"]).ends_with(&claude.id), "only the user gets the options: {shown}");

    claude.write(&mode("bypassPermissions"));
    for (option, mode) in [("", "default"), ("--skip-permissions", "bypassPermissions")] {
        let printed = home.driga(&format!("resume 00000001 --dry-run {option}"));
        assert_eq!(printed.stdout, format!("{start} --permission-mode={mode}\n"));
        assert_eq!(printed.stderr.contains("which --skip-permissions adds"), option.is_empty(), "{printed:?}");
    }
    let _collector = home.collect();
    let in_other_profile =
        Output::of(home.driga_command("resume 00000001 --dry-run").env("CLAUDE_CONFIG_DIR", home.join("other")));
    assert_contains(&in_other_profile.stdout, &["&& env -u CLAUDE_CONFIG_DIR claude --resume"]);
    assert!(home.driga("resume --help").stdout.starts_with("Reopen a past session"));
}

/// Writes the record of a collector that saw these sessions cut off a minute ago, each with these options.
fn record_cut_off(home: &Home, sessions: &[(&Claude, Value)]) {
    let at = driga_proto::time::now() - 60_000;
    let run = |(claude, options): &(&Claude, Value)| {
        json!({
            "session": SessionKey::of("claude", &claude.id), "agent": "claude", "boot": "earlier",
            "process": {"pid": 2, "start": 1}, "started_at": at, "is_in_tmux": true, "has_shell": true,
            "transcript": claude.transcript, "options": options, "seen_at": at, "stage": {"cut_off": {"event": 1}},
        })
    };
    home.write("data/terminals.json", json!(Vec::from_iter(sessions.iter().map(run))).to_string());
}

#[test]
fn restore_leaves_out_what_was_used_since_and_reports_what_it_cannot_reopen() {
    let home = Home::new();
    let [mut used, mut limited, deleted] = [1, 2, 3].map(|number| Claude::ended(&home, number));
    (used.age, limited.age) = (0, 120);
    used.prompt("after the crash").say("ok");
    limited.prompt("go").say("ok");
    record_cut_off(&home, &[(&used, json!([])), (&limited, json!([["--tools", null]])), (&deleted, json!([]))]);
    assert_eq!(items(&home, "inbox")[0]["detail"], "2 sessions were cut off");
    let narrow = Output::of(home.driga_command("restore").env("COLUMNS", "80")).stdout;
    assert_contains(&narrow, &["\n  its agent no longer has its conversation\n"]);
    let restored = home.driga("restore --yes");
    assert_contains(&restored.stdout, &["✗", "--tools had a value", "no longer has its conversation"]);
    assert_contains(&restored.stderr, &["could not reopen 2 sessions"]);
    assert_contains(&home.driga("restore --dismiss").stdout, &["Dismissed 2 sessions"]);
}

#[test]
fn an_item_from_status_files_stays_snoozed_as_its_sessions_come_back() {
    let home = Home::new();
    let mut all = [1, 2].map(|number| Claude::live(&home, number));
    for claude in &mut all {
        claude.prompt("go").say("ok").status("idle", None);
        let file = format!(".claude/sessions/{}.json", claude.process.take().unwrap().pid());
        let mut status: Value = serde_json::from_slice(&std::fs::read(home.join(&file)).unwrap()).unwrap();
        status["tmux"] = json!("work:@1.%1");
        home.write(file, status.to_string());
    }
    let _collector = home.collect();
    let offer = || items(&home, "inbox --all").into_iter().find(|it| it["kind"] == "cut_off").unwrap_or_default();
    eventually_eq(|| list(&offer()["others"]).len(), 2);
    let before = offer();
    home.json("inbox snooze 00000001");
    let resumed = Claude::live(&home, 2);
    resumed.status("idle", None);
    eventually_eq(|| list(&offer()["others"]).len(), 1);
    assert_eq!((&offer()["id"], offer()["snoozed_until"].is_string()), (&before["id"], true));
}

#[test]
fn what_cannot_be_resumed_says_why() {
    let home = Home::new();
    let (lead, mut homeless, live) = (Claude::ended(&home, 1), Claude::ended(&home, 2), Claude::live(&home, 3));
    homeless.cwd = home.join("removed");
    for claude in [&lead, &homeless, &live, &lead.subagent("a1b2c3", json!({}))] {
        claude.prompt("go").say("done");
    }
    home.in_both_modes(|| {
        for (arguments, why) in [
            ("00000001", "no terminal to resume it in"),
            ("00000002", "its directory, ~/removed, is gone"),
            ("00000003", "That session is open already"),
            ("a1b2c3", "it is a worker"),
            ("nothing-like-it", "no session has an id"),
            ("00000001@attic", "on attic; resume it there"),
        ] {
            let output = home.driga(&format!("resume {arguments}"));
            assert_eq!(output.status, 1, "{output:?}");
            assert_contains(&output.stderr, &[why]);
        }
        let mut agent = StandIn::start(&home, "claude");
        for command in ["resume 00000001 --tmux", "restore --yes", "restore --dismiss"] {
            assert_contains(&agent.run(&format!("{} {command} 2>&1", driga().display())), &["only the user may"]);
        }
    });
}

#[test]
fn a_turn_that_the_user_left_or_that_spent_its_budget_is_no_death() {
    let home = Home::new();
    let _collector = home.collect();
    let mut all = [1, 2, 3].map(|number| Claude::live(&home, number));
    for (claude, title) in all.iter().zip(["left", "spent", "terminated"]) {
        claude.title(title).prompt("go").call("a", "Bash", json!({})).status("busy", None);
    }
    eventually_eq(|| crate::support::states(&home.json("agents")), ["working"; 3]);
    let typed = json!({"display": "/exit", "timestamp": driga_proto::time::now(), "sessionId": all[0].id});
    home.write(".claude/history.jsonl", format!("{typed}\n"));
    all[1].write(&json!({"type": "attachment", "attachment": {"type": "budget_usd", "total": 0.5}}));
    for claude in &mut all {
        claude.write(&json!({"type": "cost-state", "totalCostUSD": 0.6}));
        let process = claude.process.take().unwrap();
        std::fs::remove_file(home.join(format!(".claude/sessions/{}.json", process.pid()))).unwrap();
    }
    eventually_eq(|| inbox(&home), ["dead"]);
    assert_eq!(home.json("inbox")["data"]["items"][0]["session"]["title"], "terminated");
}
