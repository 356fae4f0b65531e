//! FSEvents gives few watches, and reports a write only when its file is closed.
//!
//! The tests ask with `driga status`, which renews no sample, so only a file event can show them a change.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::lab::Lab;
use crate::support::{Home, StandIn, Watch, assert_contains, driga, eventually_eq, gaps, list, status_becomes, text};

/// Driga with the 256 descriptors of a default shell, which give it 21 watches. `-n` is for good, and `-Sn` until raised.
fn with_few_descriptors(home: &Home, limit: &str, arguments: &str) -> Command {
    let mut command = home.command("sh");
    command.args(["-c", &format!(r#"ulimit {limit} 256 && exec "$0" {arguments}"#)]).arg(driga());
    command
}

fn configure_profiles(home: &Home, count: usize, more: &str) {
    let profiles: Vec<_> = (0..count).map(|number| format!("~/profile-{number}")).collect();
    profiles.iter().for_each(|profile| fs::create_dir_all(home.join(&profile[2..])).unwrap());
    home.configure(&format!("{more}\n[roots]\nclaude = {profiles:?}"));
}

fn reply_in(home: &Home, number: u32, project: &str) {
    let mut claude = Claude::ended(home, number);
    claude.transcript = home.join(format!(".claude/projects/{project}/{}.jsonl", claude.id));
    claude.prompt("go").say("done");
}

#[test]
fn more_directories_than_any_limit_are_watched_even_through_links() {
    let home = Home::on_a_mac();
    (0..4200).for_each(|number| fs::create_dir_all(home.join(format!("synced/projects/{number}"))).unwrap());
    fs::create_dir(home.join("dotfiles")).unwrap();
    symlink("dotfiles", home.join(".claude")).unwrap();
    symlink("../synced/projects", home.join("dotfiles/projects")).unwrap();
    let _collector = home.collect_with(with_few_descriptors(&home, "-n", "collect"));
    assert_eq!((home.total_tokens(), gaps(&home.json("agents"))), (0, String::new()));

    reply_in(&home, 1, "4199");
    reply_in(&home, 2, "new");
    eventually_eq(|| home.total_tokens(), 2 * REPLY_TOKENS);
    let claude = Claude::live(&home, 3);
    claude.prompt("go").status("busy", None);
    status_becomes(&home, "working");
}

#[test]
fn watches_that_are_set_up_afresh_fit_the_limit_and_miss_nothing() {
    let home = Home::on_a_mac();
    reply_in(&home, 1, "first");
    configure_profiles(&home, 15, "");
    let _collector = home.collect_with(with_few_descriptors(&home, "-n", "collect"));
    for round in 2..6 {
        configure_profiles(&home, 15, &format!("stalled_after = '{round}m'"));
        reply_in(&home, round, &format!("round-{round}"));
        eventually_eq(|| home.total_tokens(), u64::from(round) * REPLY_TOKENS);
        assert_eq!(gaps(&home.json("agents")), "");
    }
}

#[test]
fn a_private_collector_raises_its_limit_and_one_that_cannot_gives_no_advice_for_linux() {
    let home = Home::on_a_mac();
    configure_profiles(&home, 30, "");
    let claude = Claude::live(&home, 1);
    let watch = Watch::of(with_few_descriptors(&home, "-Sn", "watch"));
    watch.until_states(&["idle/new"]);
    claude.prompt("go").status("busy", None);
    assert_eq!(gaps(&watch.until_states(&["working"])), "");

    let _collector = home.collect_with(with_few_descriptors(&home, "-n", "collect"));
    let answer = home.json("agents");
    assert_contains(&gaps(&answer), &["watcher: cannot watch files"]);
    assert_eq!(
        text(&list(&answer["gaps"])[0]["fix"]),
        "Restart the collector. If this lasts, name fewer directories under [roots]"
    );
}

#[test]
fn codexs_wait_shows_while_it_holds_its_rollout_open() {
    let home = Home::on_a_mac();
    home.install("codex/waiting-approval");
    let rollout = home.files(".codex/sessions").remove(0);
    let whole = fs::read_to_string(&rollout).unwrap();
    let start_of_line_with = |part| whole[..whole.find(part).unwrap()].rfind('\n').unwrap() + 1;
    let (turn, call) = (start_of_line_with("task_started"), start_of_line_with(r#""type":"function_call""#));
    fs::write(&rollout, &whole[..turn]).unwrap();
    let mut codex = StandIn::start(&home, "codex");
    codex.run(&format!("exec 3>>{}", rollout.display()));
    let _collector = home.collect();
    status_becomes(&home, "idle");

    let mut held_open = File::options().append(true).open(rollout).unwrap();
    for (records, status) in [(&whole[turn..call], "working"), (&whole[call..], "waiting")] {
        held_open.write_all(records.as_bytes()).unwrap();
        status_becomes(&home, status);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_real_codex_is_followed_outside_its_daemon() {
    let mut lab = Lab::new();
    lab.home.set("DRIGA_SIMULATED_MAC", 1);
    let _collector = lab.home.collect();
    let terminal =
        lab.open("one", "codex --no-daemon '[[shell: until [ -e go ]; do sleep 0.1; done]] [[shell: touch marker]]'");
    terminal.shows("Yes, proceed");
    status_becomes(&lab.home, "waiting");
    terminal.answer("Yes, proceed", "y");
    status_becomes(&lab.home, "working");
    lab.home.write("project/go", "");
    status_becomes(&lab.home, "waiting");
    terminal.answer("Yes, proceed", "y");
    status_becomes(&lab.home, "idle");
}
