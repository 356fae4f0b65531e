//! `driga search`.

mod bad_input;
mod files;
mod generated;

use std::collections::BTreeSet;

use driga_proto::v1::{SearchQuery, SearchRequest, SearchResponse};
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::mcp::Mcp;
use crate::support::{DRIGA, Home, Output, StandIn, assert_contains, eventually_eq, list, sessions, text};

/// An ended session whose records are `age` seconds old.
fn past<'a>(home: &'a Home, number: u32, directory: &str, age: i64) -> Claude<'a> {
    let mut claude = Claude::ended(home, number);
    (claude.cwd, claude.age) = (home.join(directory), age);
    claude
}

fn run(home: &Home, arguments: &[&str]) -> Output {
    Output::of(home.driga_command("search").args(arguments))
}

#[track_caller]
fn search(home: &Home, arguments: &[&str]) -> Vec<Value> {
    sessions(&run(home, &[&["--json"], arguments].concat()).json()).to_vec()
}

/// The numbers that [`Claude::ended`] was given, in the order of the results.
#[track_caller]
fn numbers(home: &Home, arguments: &str) -> Vec<u32> {
    let found = search(home, &arguments.split(' ').collect::<Vec<_>>());
    found.iter().map(|it| u32::from_str_radix(&text(&it["native_id"])[..8], 16).unwrap()).collect()
}

/// The entry that an excerpt opens.
fn opened(home: &Home, excerpt: &Value) -> Value {
    let (session, entry) = (text(&excerpt["session_id"]), text(&excerpt["entry_id"]));
    home.json(&format!("log {session} --from {entry} -n 1"))["data"]["entries"][0].take()
}

fn highlighted(excerpt: &Value) -> Vec<String> {
    let part = |range: &Value| {
        let [start, end] = ["start", "end"].map(|edge| range[edge].as_u64().unwrap() as usize);
        text(&excerpt["text"]).chars().take(end).skip(start).collect()
    };
    list(&excerpt["highlights"]).iter().map(part).collect()
}

#[test]
fn whatever_the_real_agents_were_told_or_said_is_found_and_opens_there() {
    for block in include_str!("../log_outlines.txt").split("\n\n") {
        let (home, recording) = (Home::new(), block.lines().next().unwrap());
        home.install(recording);
        let _collector = home.collect();
        let mut said = BTreeSet::new();
        for session in sessions(&home.json("agents --since all")) {
            let log = home.json(&format!("log {}", text(&session["id"])));
            let entries = list(&log["data"]["entries"]).iter();
            let entries = entries.filter(|it| ["message", "reply", "command"].contains(&text(&it["kind"])));
            said.extend(entries.map(|it| text(&it["text"]).to_owned()));
        }
        for whole in said {
            let found = search(&home, &["--regex", &format!(r"(?-i)\A{}\z", regex::escape(&whole))]);
            let excerpts: Vec<_> = found.iter().flat_map(|session| list(&session["excerpts"])).collect();
            assert!(!excerpts.is_empty(), "{whole:?} in {recording}");
            assert!(excerpts.iter().all(|it| opened(&home, it)["text"] == whole), "{whole:?} in {recording}");
            assert!(found.iter().all(|it| {
                home.json(&format!("agents show {}", text(&it["id"])))["data"]["resume_command"].is_string()
            }));
        }
    }
}

#[test]
fn a_forks_copy_is_a_hit_only_once_the_original_is_gone() {
    for (recording, copied, own) in [
        ("claude/forked", "\"first task\"", "\"another way\""),
        ("codex/legacy-fork", "\"old style\"", "\"on the fork\""),
    ] {
        let home = Home::new();
        home.install(recording);
        let ([original], [fork]) = (&search(&home, &[copied])[..], &search(&home, &[own])[..]) else {
            panic!("{recording}")
        };
        assert_eq!(fork["forked_from_id"], original["id"]);
        let is_original = |path: &std::path::PathBuf| path.to_str().unwrap().contains(text(&original["native_id"]));
        home.files("").into_iter().filter(is_original).for_each(|path| std::fs::remove_file(path).unwrap());
        assert_eq!(Vec::from_iter(search(&home, &[copied]).iter().map(|it| &it["id"])), [&fork["id"]], "{recording}");
    }
}

#[test]
fn every_row_that_is_marked_as_a_copy_stays_with_the_original() {
    let home = Home::new();
    let (original, fork) = (Claude::ended(&home, 1), Claude::ended(&home, 2));
    original.prompt("one").say("two").prompt("unanswered");
    for line in std::fs::read_to_string(&original.transcript).unwrap().lines() {
        let mut row: Value = serde_json::from_str(line).unwrap();
        (row["sessionId"], row["forkedFrom"]) = (json!(fork.id), json!({"sessionId": original.id}));
        fork.write(&row);
    }
    fork.prompt("one more").say("three");
    assert_eq!(["one", "two", "unanswered", "three"].map(|it| numbers(&home, it).len()), [2, 1, 1, 1]);
    assert_eq!((numbers(&home, "two three"), numbers(&home, "one two")), (vec![2], vec![1]));
}

#[test]
fn excerpts_show_each_word_and_open_at_a_call_or_in_a_worker() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    claude.title("Billing rewrite");
    (0..5)
        .for_each(|number| _ = claude.prompt(&format!("{} größe\n\u{1b}[2J{number}", "日本語 ".repeat(99))).say("ok"));
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "no such target"});
    claude.call("a", "Bash", json!({"command": "make"})).write(&claude.row("user", json!({"content": [result]})));
    claude.subagent("b", json!({})).prompt("Look").say("The ledger is wrong");

    let [found] = &search(&home, &["ledger größe billing"])[..] else { panic!() };
    let excerpts = list(&found["excerpts"]);
    assert_eq!(Vec::from_iter(excerpts.iter().flat_map(highlighted)), ["größe", "größe", "ledger"]);
    assert_eq!(found["title_highlights"], json!([{"start": 0, "end": 7}]));
    assert_ne!(excerpts[2]["session_id"], found["id"]);
    assert_eq!(opened(&home, &excerpts[2])["text"], "The ledger is wrong");
    assert_eq!(opened(&home, &search(&home, &["--tools", "target"])[0]["excerpts"][0])["text"], "make");

    let mut colored = home.driga_command("search größe ledger");
    let shown = Output::of(colored.env("COLUMNS", "60").env("CLICOLOR_FORCE", "1")).stdout;
    assert_contains(&shown, &["Billing rewrite", "\u{1b}[36mgröße\u{1b}[0m", r"\u{1b}[2J", "driga log "]);
    let found = home.driga("search --tools target").stdout;
    let command = found.lines().find_map(|line| line.strip_prefix("  driga ")).unwrap();
    assert_contains(&home.driga(command).stdout, &["target"]);
    assert_contains(&home.driga("search target").stdout, &["No session matches", "--tools"]);
}

#[test]
fn filters_narrow_by_project_agent_and_when_it_was_said() {
    let home = Home::new();
    home.install("codex/compressed");
    let mut long = past(&home, 1, "project", 10 * 86_400);
    long.prompt("old billing").say("ok");
    long.age = 60;
    long.prompt("something else").say("ok");
    past(&home, 2, "other", 3600).prompt("billing").say("ok");
    home.in_both_modes(|| {
        assert_eq!(numbers(&home, "billing"), [1, 2]);
        assert_eq!(numbers(&home, "billing -n 1"), [1]);
        assert_eq!(numbers(&home, "billing --since 7d"), [2]);
        assert_eq!(numbers(&home, "billing --until 7d"), [1]);
        assert_eq!(numbers(&home, "billing --project ."), [1]);
        assert_eq!(numbers(&home, "--project other"), [2]);
        assert_eq!(numbers(&home, "unsaid --project other"), [0; 0]);
        assert_contains(&home.driga("search billing --project nope").stderr, &["no project is known as \"nope\""]);
        assert_eq!(numbers(&home, "old --agent claude"), [1]);
        assert_eq!(search(&home, &["old", "--agent", "codex"])[0]["excerpts"][0]["kind"], "message");
    });
}

#[tokio::test]
async fn the_history_of_ended_sessions_comes_in_pages() {
    let home = Home::new();
    for number in 1..=7 {
        past(&home, number, "project", 100 * i64::from(number)).prompt(&format!("m{number}")).say("ok");
    }
    past(&home, 8, "project", 900).prompt("m8").call("a", "Bash", json!({}));
    let live = Claude::live(&home, 9);
    live.prompt("live").say("ok");
    let _collector = home.collect();
    let (connection, mut pages) = (home.connect().await, Vec::new());
    let mut query = SearchQuery { ended_only: true, limit: 4, ..SearchQuery::default() };
    while pages.is_empty() || query.page.is_some() {
        let request = SearchRequest { query: Some(query.clone()) };
        let (mut answers, mut whole) = (connection.search().search(request).await.unwrap(), SearchResponse::default());
        while let Some(answer) = answers.get_mut().message().await.unwrap() {
            whole.append(answer);
        }
        let view = whole.data.unwrap();
        pages.push(
            Vec::from_iter(view.sessions.iter().map(|it| format!("{} {}", it.display_name, it.display_state)))
                .join(", "),
        );
        query.page = view.next_page;
    }
    assert_eq!(pages, ["m1 ended, m2 ended, m3 ended, m4 ended", "m5 ended, m6 ended, m7 ended, m8 dead"]);
    assert_eq!(search(&home, &["live"])[0]["state"], "idle");
}

#[test]
fn only_the_user_searches_conversations_and_no_query_is_kept() {
    let home = Home::new();
    let mut claude = Claude::live(&home, 1);
    claude.title("Invoices").prompt("MARKER message").call(
        "a",
        "Edit",
        json!({"file_path": home.join("project/a.rs")}),
    );
    claude.result("a", false).say("MARKER reply").status("idle", None);
    Claude::ended(&home, 2).prompt("MARKER untitled");
    let _collector = home.collect();
    assert_eq!(numbers(&home, "MARKER").len(), 2);

    let mut mcp = Mcp::start(&home);
    let mut others = String::new();
    for (arguments, expected) in [
        (json!({"text": "invoices"}), 1),
        (json!({"text": "MARKER"}), 0),
        (json!({"text": "invoices MARKER"}), 0),
        (json!({"file": "a.rs"}), 1),
        (json!({}), 2),
    ] {
        let answer = mcp.json("search", arguments);
        assert_eq!(sessions(&answer).len(), expected, "{answer}");
        others += &answer.to_string();
    }
    for command in ["MARKER", "invoices", "--agent claude", "--tools invoices"] {
        let script = format!("sh -c '{DRIGA} search {command} 2>&1 | tr -d \"\\n\"; echo'");
        others += &claude.process.as_mut().unwrap().run(&script);
    }
    assert_contains(&others, &["No session matches", "only titles were searched", "only the user may read"]);
    assert!(!others.contains("MARKER"), "{others}");
    assert!(
        !home.has_stored("MARKER") && !std::fs::read_to_string(home.join("collector.log")).unwrap().contains("MARKER")
    );

    home.configure("capture_text = 'none'");
    eventually_eq(|| home.driga("search MARKER").stderr.contains("conversations are hidden"), true);
    let listed = home.driga("search --agent claude").stdout + &home.driga("search --file a.rs").stdout;
    assert_contains(&listed, &["2 sessions", "Edited │ a.rs"]);
    assert!(!listed.contains("MARKER") && !listed.contains("Invoices"), "{listed}");
}

#[test]
fn an_expression_tells_others_nothing_of_what_was_scrubbed_from_a_title() {
    let home = Home::new();
    Claude::ended(&home, 1).title(&format!("Use ghp_{}", "Z".repeat(36))).prompt("go").say("ok");
    let mut agent = StandIn::start(&home, "claude");
    for guess in ["ghp_Z", "ghp_Y"] {
        let script = format!("sh -c '{DRIGA} search -e \"(?i){guess}|redacted\" 2>&1 | tr -d \"\\n\"; echo'");
        assert_contains(&agent.run(&script), &["1 session", "only titles were searched"]);
    }
}

#[test]
fn copilots_sessions_are_listed_and_its_own_files_are_never_read() {
    let (home, name) = (Home::new(), "226-9e3bdd60-42cb-43b7-9f16-547f2ffbadd8.jsonl");
    let spool = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/released/format-7/desk/data/spool/copilot");
    home.write(format!("data/spool/copilot/{name}"), std::fs::read(format!("{spool}/{name}")).unwrap());
    let said = json!({"type": "user.message", "data": {"content": "needle"}});
    home.write(".copilot/session-state/9e3bdd60-42cb-43b7-9f16-547f2ffbadd8/events.jsonl", format!("{said}\n"));
    assert_eq!(search(&home, &["--agent", "copilot"])[0]["native_id"], "9e3bdd60-42cb-43b7-9f16-547f2ffbadd8");
    assert_eq!(search(&home, &["needle", "--tools"]).len(), 0);
}
