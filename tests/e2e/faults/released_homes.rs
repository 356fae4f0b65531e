//! Two paired machines that 0.2.0 ran on keep all that it stored. `tests/recordings/README.md` says what they hold.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;

use driga_proto::time::{self, DAY, Millis};
use driga_proto::v1::{CardStatus, Decider, EntryKind};
use regex::{Captures, Regex};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{assert_intact, items, log, stop};
use crate::otlp::{LOGS, await_listening, free_address, post, recorded_for};
use crate::support::chat::Client;
use crate::support::claude::Claude;
use crate::support::git::{script, settled};
use crate::support::{Home, assert_contains, eventually, eventually_eq, list, sessions, state, text, total};

const RECORDED_AT: Millis = 1_798_897_292_000;
const WEB_PORT: &str = "47001";
const PEER_PORT: &str = "47002";
const COOKIE: &str = "e42uMmNbo7lL-OC9lYeQdfjwtJUNa-0T";
const TOKEN: &str = "FfC5Eeeb4imPHIx-es0_Uud3fjav_8mz";

/// Copies one machine's files into a scratch home, with free ports, as if they had been stored two days ago.
pub fn install(machine: &str, web: SocketAddr, peer: SocketAddr) -> Home {
    let home = Home::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/released/format-7").join(machine);
    let shift = (time::now() - RECORDED_AT).div_euclid(DAY) * DAY - 2 * DAY;
    let changing = Regex::new(&format!(r"(?-u:\b)(179[89][0-9]{{9}}|{WEB_PORT}|{PEER_PORT})(?-u:\b)")).unwrap();
    let change = |found: &Captures| match &found[0] {
        WEB_PORT => web.port().to_string(),
        PEER_PORT => peer.port().to_string(),
        time => (time.parse::<Millis>().unwrap() + shift).to_string(),
    };
    for path in home.files(&root) {
        let (below, original) = (path.strip_prefix(&root).unwrap(), fs::read_to_string(&path).unwrap());
        let changed = changing.replace_all(&original, change).replace("/home/dev", home.path.to_str().unwrap());
        if below.ends_with("driga.sql") {
            let database = Connection::open(home.write("data/driga.db", "")).unwrap();
            // Health is kept for only a day.
            database.execute_batch(&format!("{changed} UPDATE health SET minute = unixepoch() / 60 - 120")).unwrap();
        } else if below.starts_with(".claude") {
            // These are read again, and must be the bytes that were read then.
            home.write(below, original);
        } else {
            home.write(below, changed);
        }
    }
    home
}

/// The HTTP status of a call from the browser that logged in then.
fn call_from_browser(web: SocketAddr, token: &str) -> String {
    let mut stream = eventually(|| TcpStream::connect(web).map_err(|error| error.to_string()));
    let head = format!(
        "POST /rpc/driga.v1.InboxService/GetInbox HTTP/1.1\r\nHost: {web}\r\nOrigin: http://{web}\r\n\
         Cookie: driga-{}={COOKIE}\r\ndriga-token: {token}\r\nContent-Type: application/grpc-web+proto\r\n\
         Content-Length: 5\r\n\r\n\0\0\0\0\0",
        web.port()
    );
    let mut reply = [0; 12];
    stream.write_all(head.as_bytes()).and_then(|()| stream.read_exact(&mut reply)).unwrap();
    String::from_utf8_lossy(&reply[9..]).into()
}

fn assert_sessions(home: &Home) {
    let answer = home.json("agents --since all --machine local");
    let describe = |it: &Value| {
        let tokens = if it["tokens"].is_null() { 0 } else { total(&it["tokens"]) };
        let place = if it["parent_id"].is_null() { "lead" } else { "worker" };
        format!("{} {} {place} {} {tokens} {}", text(&it["id"]), text(&it["agent"]), state(it), text(&it["title"]))
    };
    let mut found: Vec<_> = sessions(&answer).iter().map(|it| describe(it).trim().to_owned()).collect();
    found.sort();
    let then = [
        "04h2sxap copilot lead ended 0",
        "21w4vw42 claude lead ended 1650 Delegate a task",
        "66d1mzhz copilot lead ended 0",
        "7ee6tsqv gemini lead ended 3100",
        "9v3gpq9c claude worker ended 1100 Lab subagent",
        "br1b2pwe claude lead waiting/permission 550 Run all the tests",
        "e41wvcyv codex lead ended 6150",
        "mxngach9 codex worker ended 3100",
        "p0qznaga claude lead ended 550 Fix the build",
        "r33300yq claude lead ended 1100 Add retries",
        "ss5wppgw copilot worker ended 0",
    ];
    assert_eq!(found, then);
    let usage = home.json("usage --since all --by agent --machine local");
    let by_agent = list(&usage["data"]["rows"]).iter().map(|row| (text(&row["key"]).into(), row["tokens"].clone()));
    let tokens = |[input, output, read, write]: [u32; 4]| json!({"input": input, "output": output, "cache_read": read, "cache_write": write});
    for (agent, expected) in
        [("claude", [900, 180, 3600, 270]), ("codex", [7200, 250, 1800, 0]), ("gemini", [2400, 100, 600, 0])]
    {
        assert!(by_agent.clone().any(|row: (String, _)| row == (agent.into(), tokens(expected))), "{usage:#}");
    }
    assert_contains(&usage["data"]["quotas"].to_string(), &["codex"]);
}

fn assert_details(home: &Home, otlp: SocketAddr) {
    let first = Claude::ended(home, 1);
    // It was counted then, so it changes nothing.
    assert_eq!(post(otlp, LOGS, recorded_for(&first)).0, 200);
    let shown = home.json(&format!("agents show {}", first.id))["data"].take();
    assert_eq!((&shown["telemetry"]["requests"], &shown["telemetry"]["cost_usd"]), (&json!(2), &json!(0.00206)));
    assert_contains(&shown.to_string(), &["Retry failed uploads", "Uploads now retry", "upload.rs"]);
    let machine = home.json("machines show --machine local")["data"]["machines"][0].take();
    assert!(list(&machine["history"])[..46].iter().any(|point| point["memory_percent"] == 11.6), "{machine:#}");
    let project = settled(home, "projects --project shop --machine local")["projects"][0].take();
    assert_eq!(project["summary"]["text"], "Carts nearly work");
    let cleanup = settled(home, "cleanup")["actions"][0].take();
    assert_eq!((text(&cleanup["outcome"]), text(&cleanup["candidate"]["branch"])), ("removed", "old-cart"));
}

fn assert_inbox(home: &Home) {
    let all = items(home, "inbox --all --since all --machine local");
    let finished = all.iter().filter(|item| item["kind"] == "finished");
    let mut found: Vec<_> = finished.map(|item| (text(&item["id"]), item["acknowledged_at"].is_string())).collect();
    found.sort();
    assert_eq!(found, [("2p9x81xp", false), ("n0fx12mz", true)]);
    let open = items(home, "inbox --machine local");
    assert_eq!((text(&open[0]["kind"]), text(&open[0]["tool"])), ("permission", "Bash"), "{open:#?}");
    assert_eq!(open.iter().filter(|item| item["kind"] == "finished").count(), 1);
}

fn assert_conversation(home: &Home) {
    let client = Client::of(home);
    let seen = client.talk("8k0nd8mh").now();
    assert_eq!((client.list().len(), seen.conversation.title()), (1, "Touch a file"));
    assert_eq!(seen.conversation.directory, home.join("code/shop").to_str().unwrap());
    assert_contains(seen.texts(EntryKind::User)[0], &["touch made"]);
    assert_eq!(seen.texts(EntryKind::Reply), ["It is there."]);
    let card = seen.cards()[0];
    assert_eq!((&*card.tool, card.status(), card.decided_by()), ("Bash", CardStatus::Succeeded, Decider::User));
}

#[test]
fn what_format_7_stored_opens_whole() {
    let [web, peer, otlp] = [(); 3].map(|()| free_address());
    let [desk, attic] = ["desk", "attic"].map(|machine| install(machine, web, peer));
    desk.configure(&format!(
        "capture_text = 'snippets'\nproject_roots = ['~/code']\nsummaries.enabled = true\n\
         [intake]\notlp = true\nlisten = '{otlp}'"
    ));
    script(&desk, "repo shop");
    // This session still waits.
    let waiting = Claude::live(&desk, 3);
    waiting.title("Run all the tests").status("waiting", Some("permission prompt"));

    // The second start finds it migrated.
    for _ in 0..2 {
        let collector = desk.collect();
        await_listening(&desk, otlp);
        assert_sessions(&desk);
        assert_details(&desk, otlp);
        assert_inbox(&desk);
        assert_conversation(&desk);
        assert_eq!([TOKEN, "another"].map(|token| call_from_browser(web, token)), ["200", "401"]);
        let logins = desk.json("web logins")["data"]["logins"].clone();
        assert_eq!(json!([logins[0]["origin"], logins[0]["device"]]), json!([format!("http://{web}"), null]));
        let far = items(&desk, "inbox --machine attic").remove(0);
        assert_eq!((text(&far["id"]), &far["ack_pending"]), ("w3sxq0yt@attic", &json!(true)));
        stop(collector);
        assert!(!log(&desk).contains("database"), "{}", log(&desk));
    }
    assert_intact(&desk);

    // Both sides still know each other, so the acknowledgment arrives.
    let _serving = attic.collect();
    assert_eq!(items(&attic, "inbox")[0]["id"], "w3sxq0yt");
    let _viewing = desk.collect();
    eventually_eq(|| (items(&attic, "inbox").len(), items(&desk, "inbox --machine attic").len()), (0, 0));
    assert_eq!(sessions(&desk.json("agents --since all --machine attic"))[0]["title"], "Rotate the logs");
}
