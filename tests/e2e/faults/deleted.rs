//! The collector's own files are deleted under it.

use std::fs;

use rustix::process::Signal;

use super::{finish_turn, fire, log, unread};
use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, StandIn, Watch, assert_contains, eventually_eq, states};

#[test]
fn a_deleted_socket_is_bound_again_however_long_its_path() {
    let mut home = Home::new();
    let data = home.join(format!("{}/", "d".repeat(200)).repeat(2));
    home.set("DRIGA_DATA_DIR", data.display());
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let watch = Watch::start(&home, "");
    watch.until_states(&["idle/new"]);
    fs::remove_file(data.join("driga.sock").canonicalize().unwrap()).unwrap();
    eventually_eq(|| home.json("agents")["mode"].clone(), "collector");
    finish_turn(&claude);
    assert_eq!(watch.until_states(&["idle/finished"])["mode"], "collector");
}

#[test]
fn the_longest_data_path_works_and_a_longer_one_is_refused() {
    let mut home = Home::new();
    let longest = format!("{:d<480}", home.join(format!("{}/", "d".repeat(99)).repeat(4)).display().to_string());
    let refused =
        crate::support::Output::of(home.driga_command("collect").env("DRIGA_DATA_DIR", format!("{longest}d")));
    assert_contains(&refused.stderr, &["481 bytes long, and the limit is 480"]);
    home.set("DRIGA_DATA_DIR", longest);
    let (copilot, _collector) = (StandIn::start(&home, "copilot"), home.collect());
    ["userPromptSubmitted", "agentStop"].iter().for_each(|event| fire(&home, copilot.pid(), "s", event));
    home.json(&format!("inbox ack {}", unread(&home, 1)[0]));
}

#[test]
fn a_deleted_data_directory_is_made_again() {
    let home = Home::new();
    let (claude, copilot, collector) = (Claude::live(&home, 1), StandIn::start(&home, "copilot"), home.collect());
    finish_turn(&claude);
    let items = unread(&home, 1);
    fs::remove_dir_all(home.join("data")).unwrap();
    eventually_eq(|| home.json("agents")["mode"] == "collector" && home.join("data/driga.db").exists(), true);
    assert_eq!((home.total_tokens(), unread(&home, 1)), (REPLY_TOKENS, items.clone()));
    assert_contains(&home.driga("collect").stderr, &["another collector already holds"]);
    fire(&home, copilot.pid(), "s", "userPromptSubmitted");
    eventually_eq(|| states(&home.json("agents")).contains(&"working".into()), true);

    home.json(&format!("inbox ack {}", items[0]));
    drop(collector);
    let _collector = home.collect();
    assert!(super::items(&home, "inbox --all")[0]["acknowledged_at"].is_string());
}

#[test]
fn it_gives_way_to_a_collector_that_took_the_directory_meanwhile() {
    let home = Home::new();
    let mut first = home.collect();
    first.signal(Signal::STOP);
    fs::remove_dir_all(home.join("data")).unwrap();
    let _second = home.collect();
    first.signal(Signal::CONT);
    assert_eq!(first.status(), Some(1));
    assert_eq!(home.json("agents")["mode"], "collector", "{}", log(&home));
}
