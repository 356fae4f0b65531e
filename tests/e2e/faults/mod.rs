//! Survival under faults. These are the quick forms; `tests/faults` runs the long ones.

#[path = "../../lab/chance.rs"]
pub mod chance;
pub mod clock;
mod config_file;
mod crowds;
mod database;
mod deleted;
mod full_disk;
mod limits;
mod locked;
mod mutated;
mod released;
mod released_homes;
mod salvage;
mod secrets;
mod sigkill;
mod soak;
pub mod unresponsive;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::hook::Hook;
use crate::support::{Home, Running, driga, eventually, text};

/// A whole turn, which costs one reply.
fn finish_turn(claude: &Claude) {
    claude.prompt("go").status("busy", None);
    claude.say("done").status("idle", None);
}

/// Opens a permission dialog, as Claude does.
fn ask(home: &Home, claude: &Claude, command: &str) -> Hook {
    claude.prompt("go").call("call", "Bash", json!({"command": command})).status("waiting", Some("permission prompt"));
    Hook::ask(home, claude, "Bash", json!({"command": command}), Value::Null)
}

/// Runs one of Copilot's hooks.
fn fire(home: &Home, pid: u32, session: &str, event: &str) {
    let payload = json!({"sessionId": session, "cwd": home.join("project"), "toolName": "bash"});
    assert_eq!(Hook::start(home, &format!("copilot {event} {pid}"), payload.to_string()).decision(), Value::Null);
}

/// The items about sessions. The machine that runs the tests may be short of something.
fn items(home: &Home, arguments: &str) -> Vec<Value> {
    let mut items = crate::support::items(home, arguments);
    items.retain(|item| !text(&item["kind"]).starts_with("low_"));
    items
}

/// Waits until the inbox holds this many, and returns their ids.
#[track_caller]
fn unread(home: &Home, count: usize) -> Vec<String> {
    eventually(|| match items(home, "inbox") {
        items if items.len() == count => Ok(items.iter().map(|item| text(&item["id"]).into()).collect()),
        items => Err(format!("{items:#?}")),
    })
}

/// Driga under a limit, in `ulimit`'s words.
fn limited(home: &Home, limit: &str, arguments: &str) -> Command {
    // macOS refuses a limit on data that is below what the system's own libraries reserve.
    if cfg!(target_os = "macos") && limit.starts_with("-d") {
        return home.driga_command(arguments);
    }
    let mut command = home.command("sh");
    command.args(["-c", &format!(r#"ulimit {limit} && exec "$0" {arguments}"#)]).arg(driga());
    command
}

fn stop(mut collector: Running) {
    collector.signal(rustix::process::Signal::TERM);
    assert_eq!(collector.status(), Some(0));
}

fn assert_intact(home: &Home) {
    let database = rusqlite::Connection::open(home.join("data/driga.db")).unwrap();
    assert_eq!(database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
}

fn set_aside(home: &Home) -> Vec<std::path::PathBuf> {
    home.files("data").into_iter().filter(|path| path.to_str().unwrap().contains(".damaged-")).collect()
}

fn log(home: &Home) -> String {
    fs::read_to_string(home.join("collector.log")).unwrap()
}
