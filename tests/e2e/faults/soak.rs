//! Twenty writers, sessions that come and go, hooks, prompts and a watcher leave the collector no larger.
#![cfg(target_os = "linux")]

use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use super::{ask, assert_intact, chance, fire, log};
use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, Running, StandIn, eventually_eq, prompts, text};

const WRITERS: u32 = 20;
const TICK: Duration = Duration::from_millis(50);
const SAMPLES: u32 = 120;
/// Memory in KiB, descriptors, threads, and the WAL in KiB.
const FIGURES: [&str; 4] = ["memory", "descriptors", "threads", "WAL"];
/// What each may gain from the second quarter of the run to the last.
const SLACK: [u64; 4] = [1536, 4, 2, 512];
/// SQLite checkpoints at 4 MiB.
const LARGEST_WAL: u64 = 5 * 1024;

fn measure(home: &Home, pid: u32) -> [u64; 4] {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64;
    let wal = home.join("data/driga.db-wal").metadata().unwrap().len() / 1024;
    [field("RssAnon:").unwrap_or_else(|| panic!("{}", log(home))), descriptors, field("Threads:").unwrap(), wal]
}

#[test]
fn memory_descriptors_and_the_wal_stay_flat() {
    let length = chance::soak_minutes().map_or(Duration::from_secs(4), |minutes| Duration::from_secs(minutes * 60));
    let (home, mut random) = (Home::new(), chance::random());
    home.configure("capture_text = 'snippets'\nnotify_command = 'true'\n[alerts]\ndesktop = false");
    let collector = home.collect();
    let mut watcher = Running(home.driga_command("watch").stdout(Stdio::null()).spawn().unwrap());
    // Each with how many calls its turn has made.
    let mut writers: Vec<_> = (0..WRITERS).map(|number| (Claude::live(&home, number), 0)).collect();
    let (copilot, start, mut samples, mut replies) = (StandIn::start(&home, "copilot"), Instant::now(), Vec::new(), 0);

    for tick in (WRITERS..).take_while(|_| start.elapsed() < length) {
        let (claude, calls) = &mut writers[random.usize(..WRITERS as usize)];
        match (tick % 200, *calls) {
            (30, _) => {
                let hook = ask(&home, claude, "make");
                home.json(&format!("prompts allow {}", text(&prompts(&home, 1)[0]["id"])));
                assert_eq!(hook.decision()["behavior"], "allow");
                claude.result("call", false).say("done").status("idle", None);
                (*calls, replies) = (0, replies + 2);
            }
            (35, _) => {
                let status = home.join(format!(".claude/sessions/{}.json", claude.process.as_ref().unwrap().pid()));
                (*claude, *calls) = (Claude::live(&home, tick), 0);
                fs::remove_file(status).unwrap();
            }
            (40, _) => {
                let events = ["userPromptSubmitted", "preToolUse", "postToolUse", "agentStop"];
                events.iter().for_each(|event| fire(&home, copilot.pid(), &format!("s{}", tick / 2000), event));
            }
            (45, _) => ["inbox ack --all", "usage", "agents --all"].iter().for_each(|command| drop(home.json(command))),
            (_, 0) => {
                claude.title(&format!("Task {tick}")).prompt("go").status("busy", None);
                *calls = 1;
            }
            (_, 8) => {
                claude.say("done").status("idle", None);
                (*calls, replies) = (0, replies + 1);
            }
            _ => {
                let (id, file) = (format!("call{tick}"), format!("{}/{}.rs", claude.id, tick % 10));
                claude.call(&id, "Edit", json!({"file_path": file})).result(&id, false);
                (*calls, replies) = (*calls + 1, replies + 1);
            }
        }
        while start.elapsed() >= length * samples.len() as u32 / SAMPLES && samples.len() < SAMPLES as usize {
            samples.push(measure(&home, collector.0.id()));
            if chance::is_long() && samples.len() % 5 == 1 {
                println!("soak: {FIGURES:?} are {:?} after {} s", samples.last().unwrap(), start.elapsed().as_secs());
            }
        }
        thread::sleep(TICK);
    }

    eventually_eq(|| home.total_tokens(), replies * REPLY_TOKENS);
    assert!(watcher.0.try_wait().unwrap().is_none() && log(&home).lines().count() == 1, "{}", log(&home));
    assert_intact(&home);
    assert!(samples.iter().all(|sample| sample[3] <= LARGEST_WAL), "{samples:?}");
    let quarter = samples.len() / 4;
    for (index, name) in FIGURES.iter().enumerate() {
        let [early, late] = [&samples[quarter..2 * quarter], &samples[3 * quarter..]].map(|samples| {
            let mut figures: Vec<_> = samples.iter().map(|sample| sample[index]).collect();
            figures.sort();
            figures[figures.len() / 2]
        });
        println!("soak: {name} went from {early} to {late}");
        // SQLite's cache and its WAL take some minutes to fill.
        let warming = if length < Duration::from_secs(20 * 60) { [4096, 24, 2, LARGEST_WAL][index] } else { 0 };
        assert!(late <= early + SLACK[index] + warming, "{name} grew from {early} to {late}");
    }
}
