pub mod chat;
pub mod claude;
mod codex_trust;
pub mod git;
mod home;
pub mod hook;
pub mod lab;
pub mod mcp;
mod permissive;
mod process;
mod recording;

use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::home::{DRIGA, Home, Output, driga};
pub use self::process::{Running, StandIn, Watch, offer, terminal};

/// Generous, because it only matters when a test is failing.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Polls until `check` passes. Its error says what was seen instead.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Ok(value) => return value,
            Err(seen) if Instant::now() > deadline => panic!("gave up waiting; last saw {seen}"),
            Err(_) => std::thread::sleep(Duration::from_millis(25)),
        }
    }
}

#[track_caller]
pub fn eventually_eq<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(mut look: impl FnMut() -> T, expected: U) {
    eventually(|| {
        Some(look()).filter(|seen| *seen != expected).map_or(Ok(()), |seen| Err(format!("{seen:?}, not {expected:?}")))
    });
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn sessions(answer: &Value) -> &[Value] {
    list(&answer["data"]["sessions"])
}

/// "waiting/permission", with "~" after an inferred state.
pub fn state(session: &Value) -> String {
    let reason = session["reason"].as_str().map(|reason| format!("/{reason}")).unwrap_or_default();
    format!("{}{reason}{}", text(&session["state"]), if session["inferred"] == true { "~" } else { "" })
}

pub fn states(answer: &Value) -> Vec<String> {
    sessions(answer).iter().map(state).collect()
}

/// The kinds of the items in the inbox, in order.
pub fn inbox(home: &Home) -> Vec<String> {
    list(&home.json("inbox")["data"]["items"]).iter().map(|item| text(&item["kind"]).into()).collect()
}

/// Waits until exactly this many prompts are pending.
#[track_caller]
pub fn prompts(home: &Home, count: usize) -> Vec<Value> {
    eventually(|| {
        let prompts = list(&home.json("prompts")["data"]["prompts"]).to_vec();
        if prompts.len() == count { Ok(prompts) } else { Err(format!("{prompts:#?}")) }
    })
}

/// Waits until `driga status` counts one session in this state. Unlike other reads, it renews no sample.
#[track_caller]
pub fn status_becomes(home: &Home, state: &str) {
    eventually(|| {
        let counts = home.json("status")["data"]["counts"].take();
        if counts[state] == 1 { Ok(()) } else { Err(counts.to_string()) }
    });
}

/// The items that an `inbox` command lists.
pub fn items(home: &Home, command: &str) -> Vec<Value> {
    list(&home.json(command)["data"]["items"]).to_vec()
}

/// Waits until `notify_command` has put this many lines in `~/alerts`.
#[track_caller]
pub fn alerts(home: &Home, count: usize) -> Vec<Value> {
    eventually(|| {
        let lines = std::fs::read_to_string(home.join("alerts")).unwrap_or_default();
        let alerts: Vec<_> = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        if alerts.len() == count { Ok(alerts) } else { Err(lines) }
    })
}

pub fn total(tokens: &Value) -> u64 {
    ["input", "output", "cache_read", "cache_write"].iter().map(|kind| tokens[kind].as_u64().unwrap()).sum()
}

/// Each as "source: message".
pub fn gaps(answer: &Value) -> String {
    list(&answer["gaps"]).iter().map(|gap| format!("{}: {}\n", text(&gap["source"]), text(&gap["message"]))).collect()
}

/// An RFC 3339 time this many seconds ago.
pub fn ago(seconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(driga_proto::time::now() - seconds * 1000).unwrap())
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Everything that `driga doctor` says.
pub fn findings(home: &Home) -> String {
    let answer: Value = serde_json::from_str(&home.driga("doctor --json").stdout).unwrap();
    let line = |finding: &Value| format!("{}: {}\n", text(&finding["subject"]), text(&finding["message"]));
    list(&answer["data"]["findings"]).iter().map(line).collect()
}
