//! Damage costs only the rows that it touches.

use std::fs;
use std::os::unix::fs::FileExt;

use rusqlite::Connection;

use super::{assert_intact, items, log, released_homes, set_aside, stop};
use crate::otlp::free_address;
use crate::support::chat::Client;
use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::git::{script, settled};
use crate::support::{Home, assert_contains, eventually, eventually_eq, gaps, list, sessions};

const SESSIONS: u32 = 60;
const REPLIES: u64 = 5;
const TOKENS: u64 = SESSIONS as u64 * REPLIES * REPLY_TOKENS;

/// Every third session keeps its transcript, and the others are then nowhere but in the database.
fn store_history(home: &Home) {
    let history: Vec<_> = (0..SESSIONS).map(|number| Claude::ended(home, number)).collect();
    history.iter().for_each(|claude| (0..REPLIES).for_each(|_| _ = claude.title("TITLE").say("done")));
    let collector = home.collect();
    eventually_eq(|| home.total_tokens(), TOKENS);
    stop(collector);
    let deleted = history.iter().enumerate().filter(|(number, _)| number % 3 > 0);
    deleted.for_each(|(_, claude)| fs::remove_file(&claude.transcript).unwrap());
}

/// Zeroes the first page that meets a condition on SQLite's `dbstat`, and returns how many cells it had.
fn zero_page(home: &Home, condition: &str) -> u32 {
    let (path, sql) = (home.join("data/driga.db"), format!("SELECT pgoffset, ncell FROM dbstat WHERE {condition}"));
    let (offset, cells): (u32, _) = Connection::open(&path).unwrap().query_row(&sql, [], |row| row.try_into()).unwrap();
    fs::File::options().write(true).open(path).unwrap().write_all_at(&[0; 4096], offset.into()).unwrap();
    cells
}

/// Asks until the collector has met the damage.
fn await_salvage(home: &Home) {
    eventually(|| {
        ["agents --since all", "usage --since all"].iter().for_each(|view| drop(home.driga(view)));
        if set_aside(home).is_empty() { Err(log(home)) } else { Ok(()) }
    });
}

#[test]
fn a_bad_page_loses_no_token_and_only_the_sessions_that_were_in_it() {
    for (table, kind) in [
        ("files", "leaf"),
        ("files", "internal"),
        ("sqlite_schema", "leaf"),
        ("sqlite_autoindex_files_1", "leaf"),
        ("usage", "leaf"),
    ] {
        let home = Home::new();
        store_history(&home);
        // What these requests cost is still in their sums. Some are read again, and must not count twice.
        if table == "files" {
            zero_page(&home, "name = 'requests' AND pagetype = 'leaf'");
        }
        let cells = zero_page(&home, &format!("name = '{table}' AND pagetype = '{kind}'"));
        let most_lost = if (table, kind) == ("files", "leaf") { cells } else { 0 };
        for _ in 0..2 {
            let collector = home.collect();
            await_salvage(&home);
            let answer = home.json("agents --since all");
            assert!(
                sessions(&answer).len() as u32 >= SESSIONS - most_lost,
                "{table} {kind}: {}",
                sessions(&answer).len()
            );
            assert_eq!(home.total_tokens(), TOKENS, "{table} {kind}");
            assert_contains(&gaps(&answer), &["every row that could be read was kept"]);
            stop(collector);
        }
        assert_intact(&home);
    }
}

#[test]
fn a_lower_policy_erases_salvaged_text_and_the_damaged_file() {
    for is_lowered_first in [false, true] {
        let home = Home::new();
        store_history(&home);
        // The database then no longer says which policy it was written under.
        zero_page(&home, "name = 'settings'");
        home.configure(if is_lowered_first { "capture_text = 'none'" } else { "" });
        let _collector = home.collect();
        assert_eq!(set_aside(&home).is_empty(), is_lowered_first);
        home.configure("capture_text = 'none'");
        assert_eq!(sessions(&home.json("agents --since all")).len() as u32, SESSIONS);
        eventually_eq(|| (gaps(&home.json("agents")), home.has_stored("TITLE")), (String::new(), false));
    }
}

#[test]
fn an_undecodable_row_costs_only_itself_in_every_table() {
    let home = released_homes::install("desk", free_address(), free_address());
    home.configure("capture_text = 'snippets'\nproject_roots = ['~/code']\nsummaries.enabled = true");
    script(&home, "repo shop");
    stop(home.collect());
    let spoil = "UPDATE files SET transcript = '{SPOILED' WHERE native_id LIKE '00000003%' OR native_id LIKE 'bf10d2f3%';
        UPDATE files SET cursor = '{' WHERE native_id LIKE '00000001%';
        UPDATE inbox SET item = '{' WHERE key = 1554819425958473067;
        UPDATE settings SET value = '{' WHERE name IN ('quotas', 'aging', 'began_at');
        UPDATE telemetry SET totals = '{';
        INSERT INTO telemetry VALUES (1, 0, '{');
        UPDATE summaries SET summary = '{SPOILED';
        INSERT INTO cleanups SELECT at + 1, id, outcome, path, repository, branch, head, size_bytes, '{' FROM cleanups;
        INSERT INTO conversations SELECT 'other', title, 0, directory, 0, 1 << 40, session, 0, 0, active_at FROM conversations;
        UPDATE chat_entries SET kind = 1 << 40 WHERE position = 0;
        INSERT INTO usage SELECT at, 1, model, -1, fast, agent, 1, 1, 1, 1, 1, 1, 0, 0 FROM usage LIMIT 1";
    Connection::open(home.join("data/driga.db")).unwrap().execute_batch(spoil).unwrap();

    let _collector = home.collect();
    // Of the two sessions, the one whose transcript is still there is read again.
    eventually_eq(|| sessions(&home.json("agents --since all --machine local")).len(), 10);
    assert_eq!(home.total_tokens(), 17_300);
    assert!(items(&home, "inbox --all --since all --machine local").iter().any(|item| item["id"] == "n0fx12mz"));
    let shown = home.json("agents show 00000001")["data"].take();
    assert!(shown["session"]["title"] == "Add retries" && shown["telemetry"].is_null(), "{shown:#}");
    assert!(settled(&home, "projects --project shop --machine local")["projects"][0]["summary"].is_null());
    assert_eq!(list(&settled(&home, "cleanup")["actions"]).len(), 1);
    let client = Client::of(&home);
    assert_eq!((client.list().len(), client.talk("8k0nd8mh").now().cards().len()), (1, 1));
    home.configure("capture_text = 'none'");
    eventually_eq(|| (home.json("agents")["mode"] == "collector", home.has_stored("SPOILED")), (true, false));
    assert!(set_aside(&home).is_empty(), "{}", log(&home));
}
