//! The collector is killed at random moments while agents write, hooks fire and acknowledgments land.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use driga_proto::time::{self, Millis};
use serde_json::{Value, json};

use super::{assert_intact, chance, fire, items, stop, unread};
use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, Running, StandIn, eventually, eventually_eq, list, sessions, state, text, total};

const CLAUDES: usize = 3;

/// What each session should come to, by its agent's id for it.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    tokens: u64,
    unread: usize,
    acknowledged: usize,
}

/// Agents and a user who act by a seed, whatever becomes of the collector.
struct Script<'a> {
    home: &'a Home,
    random: fastrand::Rng,
    claudes: Vec<Claude<'a>>,
    copilot: StandIn,
    steps: u32,
    truth: BTreeMap<String, Tally>,
    /// The sessions that have an unread result, each with when its turn began.
    finished: BTreeMap<String, Millis>,
}

impl<'a> Script<'a> {
    fn new(home: &'a Home) -> Self {
        home.configure("[alerts]\ndesktop = false");
        // What is on disk before the first collector is history.
        stop(home.collect());
        let claudes = (0..CLAUDES as u32).map(|number| Claude::live(home, number)).collect();
        let (random, copilot) = (chance::random(), StandIn::start(home, "copilot"));
        Self { home, random, claudes, copilot, steps: 0, truth: BTreeMap::new(), finished: BTreeMap::new() }
    }

    fn step(&mut self) {
        self.steps += 1;
        // Turns are told apart by their times.
        thread::sleep(Duration::from_millis(self.random.u64(2..30)));
        let (slot, began_at) = (self.random.usize(..CLAUDES), time::now());
        let (session, tokens) = match self.random.usize(..8) {
            0 | 1 => return self.acknowledge(),
            2 => {
                for event in ["userPromptSubmitted", "preToolUse", "postToolUse", "agentStop"] {
                    fire(self.home, self.copilot.pid(), "hooked", event);
                }
                ("hooked".into(), 0)
            }
            choice => {
                let (claude, call) = (&self.claudes[slot], format!("call{}", self.steps));
                claude.prompt("go").status("busy", None);
                claude.call(&call, "Bash", json!({"command": "make"})).status("waiting", Some("permission prompt"));
                thread::sleep(Duration::from_millis(self.random.u64(..20)));
                claude.result(&call, false).say("done").status("idle", None);
                let session = claude.id.clone();
                if choice == 3 {
                    thread::sleep(Duration::from_millis(self.random.u64(..200)));
                    self.claudes[slot] = Claude::live(self.home, self.steps + CLAUDES as u32);
                }
                (session, 2 * REPLY_TOKENS)
            }
        };
        let tally = self.truth.entry(session.clone()).or_default();
        (tally.tokens, tally.unread) = (tally.tokens + tokens, 1);
        self.finished.insert(session, began_at);
    }

    /// Tries until the collector confirms it.
    fn acknowledge(&mut self) {
        let Some((session, began_at)) = self.random.choice(self.finished.clone()) else { return };
        let is_its = |item: &&Value| {
            let at = text(&item["at"]).parse::<jiff::Timestamp>().unwrap().as_millisecond();
            item["kind"] == "finished" && at >= began_at
        };
        let session_id = eventually(|| answer(self.home, &format!("agents show {session}")))["session"]["id"].clone();
        let id = eventually(|| {
            let inbox = answer(self.home, "inbox")?;
            let item = list(&inbox["items"]).iter().filter(is_its).find(|item| item["session_id"] == session_id);
            item.map(|item| text(&item["id"]).to_owned()).ok_or(format!("no item for {session} in {inbox:#}"))
        });
        eventually(|| answer(self.home, &format!("inbox ack {id}")));
        let tally = self.truth.get_mut(&session).unwrap();
        (tally.unread, tally.acknowledged) = (0, tally.acknowledged + 1);
        self.finished.remove(&session);
    }

    /// Checks every tally, and returns each session's state.
    fn outcome(&self) -> BTreeMap<String, String> {
        let listed = || {
            let mut listed = sessions(&self.home.json("agents --since all")).to_vec();
            listed.retain(|session| self.truth.contains_key(text(&session["native_id"])));
            listed
        };
        let tallies = || {
            let items = items(self.home, "inbox --all --since all");
            let tally = |session: &Value| {
                let own = || items.iter().filter(|item| item["session_id"] == session["id"]);
                let tally = Tally {
                    tokens: if session["tokens"].is_null() { 0 } else { total(&session["tokens"]) },
                    unread: own()
                        .filter(|item| item["acknowledged_at"].is_null() && item["closed_at"].is_null())
                        .count(),
                    acknowledged: own().filter(|item| !item["acknowledged_at"].is_null()).count(),
                };
                (text(&session["native_id"]).to_owned(), tally)
            };
            listed().iter().map(tally).collect::<BTreeMap<_, _>>()
        };
        eventually(|| {
            let seen = tallies();
            let wrong = self.truth.iter().find(|(session, truth)| seen.get(*session) != Some(truth));
            wrong
                .map_or(Ok(()), |(session, truth)| Err(format!("{:?} for {session}, not {truth:?}", seen.get(session))))
        });
        assert_eq!(self.home.total_tokens(), self.truth.values().map(|tally| tally.tokens).sum::<u64>());
        listed().iter().map(|session| (text(&session["native_id"]).into(), state(session))).collect()
    }
}

/// Only the shared collector's.
fn answer(home: &Home, arguments: &str) -> Result<Value, String> {
    let output = home.driga(&format!("{arguments} --json"));
    let answer =
        serde_json::from_str::<Value>(&output.stdout).ok().filter(|it| output.status == 0 && it["mode"] == "collector");
    answer.map(|mut answer| answer["data"].take()).ok_or(format!("{output:?}"))
}

fn kill_repeatedly(home: &Home, kills: usize) {
    let mut random = chance::random();
    for _ in 0..kills {
        let mut collector = Running(home.driga_command("collect").stderr(Stdio::piped()).spawn().unwrap());
        let (mut log, mut said) = (BufReader::new(collector.0.stderr.take().unwrap()), String::new());
        // While it starts, soon after, or beyond its first timed commit.
        let longest = random.choice([30, 30, 100, 100, 300, 300, 300, 1300]).unwrap();
        if longest > 30 {
            log.read_line(&mut said).unwrap();
        }
        thread::sleep(Duration::from_micros(random.u64(..longest * 1000)));
        collector.0.kill().unwrap();
        let signal = collector.0.wait().unwrap().signal();
        said += &std::io::read_to_string(log).unwrap();
        assert!(signal == Some(9) && said.lines().all(|line| line.contains("is collecting")), "{said}");
    }
}

#[test]
fn nothing_is_lost_or_doubled_and_the_result_equals_an_undisturbed_run() {
    let (home, calm_home) = (Home::new(), Home::new());
    let mut script = Script::new(&home);
    let _collector = thread::scope(|scope| {
        let killer = scope.spawn(|| {
            kill_repeatedly(&home, chance::rounds(12, 1000));
            home.collect()
        });
        while !killer.is_finished() {
            script.step();
        }
        killer.join().unwrap()
    });
    let outcome = script.outcome();
    assert_intact(&home);

    let mut calm = Script::new(&calm_home);
    let _calm_collector = calm_home.collect();
    (0..script.steps).for_each(|_| calm.step());
    eventually_eq(|| calm.outcome(), outcome);
    let confirmed: usize = calm.truth.values().map(|tally| tally.acknowledged).sum();
    println!("{} steps in {} sessions, with {confirmed} acknowledgments", calm.steps, calm.truth.len());
}

#[test]
fn a_turn_that_was_read_but_not_yet_announced_survives() {
    let home = Home::new();
    let (claude, collector) = (Claude::live(&home, 1), home.collect());
    claude.status("busy", None);
    claude.prompt("go").say("done");
    eventually_eq(|| home.total_tokens(), REPLY_TOKENS);
    // It commits.
    home.json("inbox ack --all");
    unread(&home, 0);
    drop(collector);
    drop(claude);
    let _collector = home.collect();
    unread(&home, 1);
}
