//! Tokens, cost and quota.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use driga_proto::time;
use serde_json::{Value, json};

use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, Output, assert_contains, eventually_eq, findings, gaps, list, sessions, text, total};

fn rows(answer: &Value) -> BTreeMap<&str, u64> {
    list(&answer["data"]["rows"]).iter().map(|row| (text(&row["key"]), total(&row["tokens"]))).collect()
}

#[test]
#[ignore = "needs Python"]
fn a_generated_history_gives_its_truth_exactly() {
    check_generated_history("--sessions 300 --bytes 60M --seed 5");
}

#[test]
#[ignore = "needs Python"]
fn a_generated_history_of_qwen_gives_its_truth_exactly() {
    check_generated_history("--agents qwen --sessions 120 --bytes 20M --seed 5");
}

#[test]
#[ignore = "needs Python"]
fn a_generated_history_of_pi_gives_its_truth_exactly() {
    check_generated_history("--agents pi --sessions 120 --bytes 20M --seed 5");
}

#[test]
#[ignore = "needs Python"]
fn a_generated_history_of_opencode_gives_its_truth_exactly() {
    check_generated_history("--agents opencode --sessions 120 --bytes 20M --seed 5");
}

fn check_generated_history(options: &str) {
    let mut home = Home::new();
    let mut make = home.command("python3");
    make.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/make_corpus.py")).arg(home.join("corpus"));
    assert_eq!(Output::of(make.args(options.split(' '))).status, 0);
    let truth: Value = serde_json::from_slice(&fs::read(home.join("corpus/truth.json")).unwrap()).unwrap();
    home.set("HOME", home.join("corpus").display());

    let expected = list(&truth["transcripts"])
        .iter()
        .map(|it| (text(&it["id"]).to_owned(), (it["tokens"].clone(), it["ending"] != "complete")));
    let expected: BTreeMap<_, _> = expected.collect();
    let reports = || {
        ["day", "agent", "model", "project", "session"]
            .map(|by| home.json(&format!("usage --since all --by {by}"))["data"].clone())
    };
    let first_reports = reports();
    home.in_both_modes(|| {
        assert_eq!(home.total_tokens(), truth["all"]["tokens"]["total"]);
        let answer = home.json("agents --since all");
        let found = sessions(&answer)
            .iter()
            .map(|it| (text(&it["native_id"]).to_owned(), (it["tokens"].clone(), it["state"] == "dead")));
        assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);
        assert_eq!(reports(), first_reports);
    });
    assert_eq!(first_reports[0]["total"]["requests"], truth["all"]["requests"]);
}

#[test]
fn days_are_the_clients_local_days() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    for time in ["2026-03-07T18:14:59Z", "2026-03-07T18:15:00Z", "2026-03-08T02:00:00Z"] {
        let mut row = claude.reply_row(json!({"type": "text", "text": "hi"}));
        row["timestamp"] = time.into();
        claude.write(&row);
    }
    home.in_both_modes(|| {
        let days = |zone: &str, since: &str| {
            let answer =
                Output::of(home.driga_command(&format!("usage --json --since {since}")).env("TZ", zone)).json();
            rows(&answer)
                .into_iter()
                .map(|(day, tokens)| format!("{day} {}", tokens / REPLY_TOKENS))
                .collect::<Vec<_>>()
        };
        assert_eq!(days("UTC0", "all"), ["2026-03-07 2", "2026-03-08 1"]);
        assert_eq!(days("NPT-5:45", "all"), ["2026-03-07 1", "2026-03-08 2"]);
        assert_eq!(days("PST8", "all"), ["2026-03-07 3"]);
        assert_eq!(days("NPT-5:45", "2026-03-08"), ["2026-03-08 2"]);
        assert_eq!(days("UTC0", "2026-03-07T18:14:58Z"), ["2026-03-07 2", "2026-03-08 1"]);
    });
}

#[test]
fn the_default_is_thirty_days() {
    let home = Home::new();
    let mut claude = Claude::ended(&home, 1);
    for age in [31 * 86_400, 29 * 86_400, 5500, 5300] {
        claude.age = age;
        claude.say("hi");
    }
    home.in_both_modes(|| {
        let requests = ["", "--since all", "--since 90m"]
            .map(|since| home.json(&format!("usage {since}"))["data"]["total"]["requests"].clone());
        assert_eq!(requests, [3, 4, 1]);
    });
}

#[test]
fn an_unpriced_model_is_a_gap_until_it_is_configured() {
    let home = Home::new();
    let mut claude = Claude::ended(&home, 1);
    claude.say("priced");
    claude.model = "house-model";
    claude.say("not priced");
    let answer = home.json("usage --by model");
    let costs = |answer: &Value| {
        list(&answer["data"]["rows"]).iter().map(|row| json!([row["key"], row["cost_usd"]])).collect::<Vec<_>>()
    };
    assert_eq!(costs(&answer), [json!(["claude-opus-5-6", 0.00103]), json!(["house-model", null])]);
    assert_eq!(answer["data"]["total"]["unpriced_tokens"], REPLY_TOKENS);
    assert_contains(&gaps(&answer), &["prices: house-model has no price"]);
    for command in ["usage", "summary"] {
        assert_contains(&home.driga(command).stdout, &["at least $0.0010"]);
    }

    home.configure("[prices.house-model]\ninput = 1000\noutput = 0\n[prices.claude-opus-5-6]\ninput = 0\noutput = 1");
    let answer = home.json("usage --by model");
    assert_eq!(costs(&answer), [json!(["house-model", 0.53]), json!(["claude-opus-5-6", 0.00002])]);
    assert_eq!(gaps(&answer), "");
}

#[test]
fn a_message_copied_without_a_mark_counts_once_for_its_first_session() {
    let home = Home::new();
    let [origin, copy] = [2, 1].map(|number| Claude::ended(&home, number));
    origin.prompt("go").say("one").say("two");
    fs::copy(&origin.transcript, &copy.transcript).unwrap();
    copy.say("three");
    home.in_both_modes(|| {
        let answer = home.json("agents --all");
        let tokens = |id: &str| total(&sessions(&answer).iter().find(|it| it["native_id"] == id).unwrap()["tokens"]);
        assert_eq!(
            [tokens(&origin.id), tokens(&copy.id), home.total_tokens()],
            [2, 1, 3].map(|replies| replies * REPLY_TOKENS)
        );
    });
}

#[test]
fn totals_outlive_transcripts_for_as_long_as_the_retention() {
    let home = Home::new();
    let [mut deleted, mut kept] = [1, 2].map(|number| Claude::ended(&home, number));
    (deleted.age, kept.age) = (10 * 86_400, 10 * 86_400);
    deleted.title("Old work").say("hi");
    kept.say("hi");
    let mut collector = home.collect();
    assert_eq!(home.total_tokens(), 2 * REPLY_TOKENS);
    fs::remove_file(&deleted.transcript).unwrap();
    collector.signal(rustix::process::Signal::TERM);
    assert_eq!((collector.status(), home.total_tokens()), (Some(0), REPLY_TOKENS));

    let _collector = home.collect();
    assert_eq!(home.total_tokens(), 2 * REPLY_TOKENS);
    assert_contains(&home.driga("usage --by session").stdout, &["Old work"]);
    home.configure("retention = '7d'");
    eventually_eq(|| home.total_tokens(), REPLY_TOKENS);
}

#[test]
fn archiving_a_codex_thread_counts_nothing_twice_and_quota_has_its_age() {
    let home = Home::new();
    home.install("codex/resumed");
    let _collector = home.collect();
    assert_eq!(home.total_tokens(), 2100);
    let rollout = &home.files(".codex/sessions")[0];
    fs::create_dir(home.join(".codex/archived_sessions")).unwrap();
    let archived = home.join(".codex/archived_sessions").join(rollout.file_name().unwrap());
    fs::rename(rollout, &archived).unwrap();
    eventually_eq(|| home.json("agents show 01a2d443")["data"]["transcripts"].clone(), json!([archived]));
    assert_eq!((home.total_tokens(), sessions(&home.json("agents --all")).len()), (2100, 1));

    let quotas = home.json("usage")["data"]["quotas"].clone();
    let windows: Vec<_> = list(&quotas)
        .iter()
        .map(|it| json!([it["window_minutes"], it["used_percent"], it["read_at"].is_string()]))
        .collect();
    assert_eq!(windows, [json!([300, 12.5, true]), json!([10080, 40.0, true])]);
}

#[test]
fn files_that_raise_no_event_are_still_current() {
    let home = Home::new();
    let [lead, mut linked] = [1, 2].map(|number| Claude::ended(&home, number));
    let worker = lead.say("hi").subagent("a1", json!({}));
    let link = std::mem::replace(&mut linked.transcript, home.join("elsewhere/file.jsonl"));
    std::os::unix::fs::symlink(&linked.transcript, link).unwrap();
    [&worker, &linked].iter().for_each(|it| _ = it.say("one"));
    let _collector = home.collect();
    assert_eq!(home.total_tokens(), 3 * REPLY_TOKENS);
    [&worker, &linked].iter().for_each(|it| _ = it.say("two"));
    assert_eq!(home.total_tokens(), 5 * REPLY_TOKENS);
}

#[test]
fn a_report_that_was_given_before_follows_changes_to_the_past() {
    let home = Home::new();
    let mut claude = Claude::ended(&home, 1);
    claude.age = 3 * 86_400;
    claude.prompt("go").say("done").title("First name");
    let _collector = home.collect();
    let report = || {
        let row = home.json("usage --by session")["data"]["rows"][0].take();
        (row["requests"].as_u64(), text(&row["label"]).replace("claude · project", ""))
    };
    eventually_eq(report, (Some(1), " · First name".to_owned()));
    for (age, requests) in [(86_400, 2), (0, 3), (2 * 3600, 4)] {
        claude.age = age;
        claude.say("more");
        eventually_eq(report, (Some(requests), " · First name".to_owned()));
    }
    claude.title("Second name");
    eventually_eq(report, (Some(4), " · Second name".to_owned()));
    home.configure("capture_text = 'none'");
    eventually_eq(report, (Some(4), String::new()));
}

#[test]
fn a_report_follows_renames_and_mended_files() {
    let home = Home::new();
    let mut old = Claude::ended(&home, 1);
    old.age = 5 * 3600;
    old.title("First name").say("hi");
    let sound = fs::read(&old.transcript).unwrap();
    home.append(&old.transcript, "not json\n");
    let _collector = home.collect();
    let report = || {
        let answer = home.json("usage --by session");
        let labels = list(&answer["data"]["rows"]).iter().map(|row| text(&row["label"]));
        let mut titles: Vec<_> = labels.map(|label| label.rsplit(" · ").next().unwrap().to_owned()).collect();
        titles.sort();
        (titles.join(", "), findings(&home).contains("skipped 1"))
    };
    assert_eq!(report(), ("First name".into(), true));
    Claude::ended(&home, 2).title("New").say("hi");
    eventually_eq(report, ("First name, New".into(), true));
    fs::write(&old.transcript, sound).unwrap();
    old.title("Second name");
    eventually_eq(report, ("New, Second name".into(), false));
}

#[test]
fn a_codex_thread_that_is_renamed_hours_later_has_its_new_name() {
    let home = Home::new();
    home.install_ending_at("codex/resumed", time::now() - 5 * time::HOUR);
    let _collector = home.collect();
    assert_contains(&home.driga("usage --by session").stdout, &["Scripted title"]);
    let naming = json!({"id": "01a2d443-7cc5-7e82-a8b2-fc5bf64006a5", "thread_name": "Renamed"});
    home.append(home.join(".codex/session_index.jsonl"), format!("{naming}\n"));
    assert_contains(&home.driga("usage --by session").stdout, &["Renamed"]);
}

#[test]
fn every_session_of_a_long_history_is_named_and_counted_once() {
    let home = Home::new();
    for number in 0..300 {
        let mut claude = Claude::ended(&home, number);
        (claude.age, claude.cwd) = (5 * 3600, home.join(format!("project-{}", number % 3)));
        claude.title(&format!("Task {number}")).say("hi");
        fs::copy(&claude.transcript, home.write(format!(".claude/projects/copies/{}.jsonl", claude.id), "")).unwrap();
    }
    home.in_both_modes(|| {
        let answer = home.json("usage --by session");
        let labels: BTreeSet<_> = list(&answer["data"]["rows"]).iter().map(|row| text(&row["label"]).into()).collect();
        let expected = (0..300).map(|number| format!("claude · project-{} · Task {number}", number % 3));
        assert_eq!(labels, expected.collect::<BTreeSet<String>>());
        assert_eq!(rows(&home.json("usage --by project")).into_values().collect::<Vec<_>>(), [100 * REPLY_TOKENS; 3]);
    });
}
