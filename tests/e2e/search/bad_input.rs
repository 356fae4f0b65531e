//! Queries and files that a search must refuse, or get through in bounded memory.

use std::io::Write;

use serde_json::json;

use super::{numbers, run, search};
use crate::support::claude::Claude;
use crate::support::{Home, assert_contains, gaps, list, sessions};

#[test]
fn a_query_that_cannot_be_used_is_refused_with_the_cause() {
    let (home, long, many) =
        (Home::new(), "a".repeat(1001), Vec::from_iter((0..65).map(|it| it.to_string())).join(" "));
    for (arguments, cause) in [
        (&[][..], "required"),
        (&[""], "the query is empty"),
        (&[" \"\" "], "the query is empty"),
        (&["--regex", "a(b"], "invalid at character 2: unclosed group"),
        (&["--regex", "a*"], "at least one character"),
        (&["--regex", r"\w{999}{999}"], "too large"),
        (&[&long], "at most 1000 characters"),
        (&[&many], "at most 64 words"),
        (&["a", "--agent", "nobody"], "use one of claude"),
        (&["a", "--since", "1d", "--until", "2d"], "must be before"),
    ] {
        let refused = run(&home, arguments);
        assert_eq!((refused.status, refused.stdout.as_str()), (2, ""), "{refused:?}");
        assert_contains(&refused.stderr, &[cause]);
    }
    assert_contains(&run(&home, &["a", "--agent", "copilot"]).stderr, &["never reads Copilot's session files"]);
}

#[test]
fn a_million_hits_and_a_500_mb_line_take_little_memory() {
    let home = Home::new();
    let (hits, huge) = (Claude::ended(&home, 1), Claude::ended(&home, 2));
    (0..100).for_each(|_| _ = hits.say(&"needle ".repeat(10_000)));
    let row = huge.prompt("first").row("user", json!({"content": "opening HERE"})).to_string();
    let (start, end) = row.split_once("HERE").unwrap();
    let mut file = std::fs::OpenOptions::new().append(true).open(&huge.transcript).unwrap();
    let megabyte = "x".repeat(1_000_000);
    [start]
        .into_iter()
        .chain([&*megabyte; 500])
        .chain([end, "\n"])
        .for_each(|it| file.write_all(it.as_bytes()).unwrap());
    huge.say("a needle after it");

    let collector = home.collect();
    let answer = home.json("search needle");
    let counts = sessions(&answer).iter().map(|it| list(&it["excerpts"]).len());
    assert_eq!(Vec::from_iter(counts), [1, 3]);
    assert_contains(&gaps(&answer), &["a record of over 4 MiB"]);
    assert!(collector.peak_data_kb() < Some(50_000), "{:?}", collector.peak_data_kb());
}

#[test]
fn a_record_is_found_once_it_is_whole_and_damage_is_a_gap() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    let row = claude.prompt("first").reply_row(json!({"type": "text", "text": "needle"})).to_string();
    let (written, rest) = row.split_at(row.len() - 20);
    home.append(&claude.transcript, written);
    assert_eq!((numbers(&home, "first"), numbers(&home, "needle")), (vec![1], vec![]));
    home.append(&claude.transcript, rest);
    assert_eq!(numbers(&home, "needle"), [1]);

    home.install("codex/compressed");
    home.write(
        ".codex/archived_sessions/rollout-2027-01-02T00-00-00-00000002-0000-4000-8000-000000000000.jsonl.zst",
        "?",
    );
    assert_eq!(search(&home, &["cold"]).len(), 1);
    assert_contains(&gaps(&home.json("search cold")), &["could not read ~/.codex/archived_sessions/rollout-"]);
}
