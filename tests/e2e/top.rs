//! `driga top` in a real terminal.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::orphans;
use crate::support::claude::Claude;
use crate::support::hook::Hook;
use crate::support::lab::{Lab, Terminal, processes_of};
use crate::support::{DRIGA, Home, assert_contains, eventually, eventually_eq, git, prompts, states};

/// Longer than Allow is ignored for.
const SETTLING: std::time::Duration = std::time::Duration::from_millis(800);

fn top(lab: &Lab) -> Terminal<'_> {
    lab.open("top", DRIGA)
}

fn keys(lab: &Lab, terminal: &Terminal, keys: &[&str]) {
    lab.tmux(&[&["send-keys", "-t", &terminal.pane], keys].concat());
}

#[track_caller]
fn lacks(terminal: &Terminal, text: &str) {
    eventually(|| Some(terminal.screen()).filter(|screen| screen.contains(text)).map_or(Ok(()), Err));
}

#[test]
fn without_a_terminal_it_refuses_and_a_bare_driga_prints_the_summary() {
    let home = Home::new();
    let refused = home.driga("top");
    assert_eq!((refused.status, refused.stdout.as_str()), (1, ""));
    assert_contains(&refused.stderr, &["needs a terminal"]);
    assert_contains(&home.driga("").stdout, &["No live sessions."]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn y_allows_a_real_prompt_and_a_second_y_does_not_allow_the_next() {
    let lab = Lab::new();
    assert_eq!(lab.home.driga("hooks install claude --yes").status, 0);
    let _collector = lab.home.collect();
    let made = |name: &str| lab.home.join("project").join(name).exists();
    lab.open("one", "claude '%bash(touch first) %say(Over.)'");
    prompts(&lab.home, 1);
    lab.open("two", "claude '%bash(touch second) %ask(Which colour?) %say(Over.)'");
    prompts(&lab.home, 2);
    let top = top(&lab);
    top.shows("│ touch first").press("Tab").shows("y allow");
    std::thread::sleep(SETTLING);

    // One more y comes with the first, and then a run of them, as from a held key, meets the next prompt as it arrives.
    let held = (0..20).flat_map(|_| [";", "run-shell", "-d", "0.02", ";", "send-keys", "-t", &top.pane, "y"]);
    keys(&lab, &top, &["y", "y"].into_iter().chain(held).collect::<Vec<_>>());
    eventually_eq(|| made("first"), true);
    top.shows("│ touch second");
    assert_contains(&prompts(&lab.home, 1)[0].to_string(), &["touch second"]);

    keys(&lab, &top, &["N", "not now", "Enter"]);
    top.shows("Which colour?").press("Enter").shows("Your own words");
    keys(&lab, &top, &["2", "Enter"]);
    eventually_eq(|| states(&lab.home.json("agents")), ["idle/finished", "idle/finished"]);
    let transcripts = lab.home.files(".claude/projects").into_iter().map(|path| fs::read_to_string(path).unwrap());
    assert_contains(&transcripts.collect::<String>(), &["Denied from driga: not now", r#""Which colour?":"Blue""#]);
    assert!(!made("second"));
    top.shows("2 idle").press("X").shows("Nobody needs you.");
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_is_given_back_on_exit_signal_and_suspend() {
    let lab = Lab::new();
    // Unlike bash, dash does not mend the terminal after a job.
    let shell = lab.open("shell", "dash -i");
    let ask = |format: &str| lab.tmux(&["display", "-p", "-t", &shell.pane, format]).trim().to_owned();
    let modes = || {
        let settings = lab.home.command("stty").args(["-g", "-F", &ask("#{pane_tty}")]).output().unwrap().stdout;
        (ask("#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}"), String::from_utf8(settings).unwrap())
    };
    let signal = |signal| {
        let job = fs::read_to_string(format!("/proc/{0}/task/{0}/children", ask("#{pane_pid}"))).unwrap();
        kill_process(Pid::from_raw(job.trim().parse().unwrap()).unwrap(), signal).unwrap()
    };
    let before = modes();
    let ways: [(&str, &dyn Fn()); 5] = [
        (DRIGA, &|| _ = shell.press("C-z")),
        ("fg", &|| signal(Signal::TSTP)),
        ("fg", &|| _ = shell.press("q")),
        (DRIGA, &|| _ = shell.press("C-c")),
        (DRIGA, &|| signal(Signal::TERM)),
    ];
    for (number, (command, leave)) in ways.into_iter().enumerate() {
        keys(&lab, &shell, &[&format!("{command}; echo left $((100 + {number}))"), "Enter"]);
        shell.shows("No live sessions").shows("snapshot · no history");
        assert_eq!(modes().0, "1 1 0 0");
        assert_ne!(modes().1, before.1);
        leave();
        shell.shows(&format!("left {}", 100 + number));
        assert_eq!(modes(), before, "way {number}");
    }
    assert_eq!(lab.home.files("data"), Vec::<std::path::PathBuf>::new());
}

#[test]
#[ignore = "needs tmux"]
fn it_finds_a_collector_keeps_its_data_when_that_goes_and_reconnects() {
    let lab = Lab::new();
    let claude = Claude::live(&lab.home, 1);
    claude.title("First \x1b]2;taken\x07 日本語").prompt("Go").say("Done.");
    let top = top(&lab);
    top.shows("snapshot · no history").shows("日本語");
    let collector = lab.home.collect();
    top.shows("collector · live");

    drop(collector);
    top.shows("disconnected · stale").shows("Reconnecting").shows("日本語");
    claude.title("Second");
    let collector = lab.home.collect();
    top.shows("Second").shows("collector · live");
    lacks(&top, "Reconnecting");

    collector.signal(Signal::STOP);
    top.shows("disconnected · stale").press("R").shows("snapshot · no history");
    lab.tmux(&["resize-window", "-t", "top", "-x", "30", "-y", "5"]);
    top.shows("Too small");
    lab.tmux(&["resize-window", "-t", "top", "-x", "80", "-y", "24"]);
    top.shows("Second").shows("? help");
    assert_ne!(lab.tmux(&["display", "-p", "-t", &top.pane, "#{pane_title}"]).trim(), "taken");
}

#[test]
#[ignore = "needs tmux"]
fn it_copies_jumps_and_stops_and_needs_no_colour() {
    let lab = Lab::new();
    let claude = Claude::live(&lab.home, 1);
    claude.title("Busy one").prompt("Go").status("busy", None);
    let top = lab.open("top", &format!("NO_COLOR=1 {DRIGA} top"));
    top.shows("Busy one").shows("Processes").press("r").shows("Copied");
    eventually_eq(|| lab.tmux(&["list-buffers", "-F", "#{buffer_sample}"]).contains(&claude.id), true);
    let colour = regex::Regex::new(r"\x1b\[([0-9]+;)*[349][0-8][;m]").unwrap();
    assert!(!colour.is_match(&lab.tmux(&["capture-pane", "-p", "-e", "-t", &top.pane])));

    top.press("J").shows("Cannot jump to Busy one");
    top.press("K").shows("in the middle of a turn").press("n");
    lacks(&top, "Stop these");
    assert_eq!(states(&lab.home.json("agents")), ["working"]);
    top.press("K").shows("Stop these").press_until("y", || states(&lab.home.json("agents")).is_empty());
    top.shows("No live sessions");
}

#[test]
#[ignore = "needs the real CLIs"]
fn j_takes_the_client_to_the_pane_that_waits() {
    let lab = Lab::new();
    let agent = lab.open("one", "claude '%bash(touch marker)'");
    let top = top(&lab);
    lab.open("client", "env -u TMUX tmux attach -t top");
    let shown = || lab.tmux(&["list-clients", "-F", "#{pane_id}"]).trim().to_owned();
    eventually_eq(shown, top.pane.clone());
    top.shows("1 needs you").press("J");
    eventually_eq(shown, agent.pane.clone());
    agent.shows("Do you want to proceed");
}

#[test]
#[ignore = "needs tmux"]
fn an_orphan_is_killed_and_a_worktree_removed_only_once_confirmed() {
    let lab = Lab::new();
    lab.home.configure("project_roots = ['~/code']\norphan_min_age = '0s'");
    let age = "find ~/code -exec touch -h -t 202001010000 {} +";
    git::script(&lab.home, &format!("repo r; git -C r worktree add -q ../spare; {age}"));
    let mut claude = Claude::live(&lab.home, 1);
    let left = orphans::start(&mut claude, "sleep 300");
    claude.process = None;
    let top = top(&lab);
    top.shows("No live sessions").press("2").shows(&format!("sleep {left}")).shows("✓ ready");

    top.press("Tab").press("K").shows("Stop these").press("n");
    lacks(&top, "Stop these");
    assert_eq!(orphans::pids(&lab.home), [left]);
    top.press("K").answer("Stop these", "y");
    top.shows("No session left a process behind.");
    assert!(!processes_of(&lab.home).contains(&left));

    top.press("Tab").press("D").shows("Remove this worktree?").press("n");
    lacks(&top, "Remove this worktree?");
    assert!(lab.home.join("code/spare/a").exists());
    top.press("D").answer("Remove this worktree?", "y");
    top.shows("No worktree was left behind.");
    assert!(!lab.home.join("code/spare").exists());
    assert_contains(&git::script(&lab.home, "git -C r branch"), &["spare"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_hidden_dialog_is_held_only_while_the_user_is_there() {
    let lab = Lab::new();
    let _collector = lab.home.collect();
    let claude = Claude::live(&lab.home, 1);
    let worker = claude.title("Lead").prompt("Go").subagent("a1", json!({"requestShape": "background"}));
    worker.prompt("Work");
    let top = top(&lab);
    top.shows("Lead").press("Tab").shows("h history");
    worker.call("call", "Bash", json!({"command": "make held"}));
    let mut held = Hook::ask(&lab.home, &claude, "Bash", json!({"command": "make held"}), json!({"agent_id": "a1"}));
    top.shows("│ make held").shows("y allow");
    assert!(held.is_held());
    // What a terminal sends when it loses the focus.
    keys(&lab, &top, &["-H", "1b", "5b", "4f"]);
    assert_eq!(held.decision(), Value::Null);
    top.shows("answer it in its terminal");
}

#[test]
#[ignore = "needs the real CLIs"]
fn chat_answers_asks_and_shows_full_auto() {
    let lab = Lab::new();
    let claude = Claude::live(&lab.home, 1);
    claude.title("The one").prompt("Go").say("Done.");
    let id = lab.session(|_| true)["id"].as_str().unwrap().to_owned();
    let made = |name: &str| lab.home.join("project").join(name).exists();
    let top = top(&lab);
    top.shows("The one").press("c").shows("conversations end with it").shows("Codex");
    let script =
        format!("%tool(mcp__driga__inbox {{}}) %bash(touch allowed) %bash(touch denied) %say(See **{id}** first.)");
    keys(&lab, &top, &[&script, "Enter"]);
    top.shows("action waiting").shows("│ touch allowed").shows("works in ~/project").shows("Tools used (1)");
    top.press_until("M-y", || made("allowed"));
    top.shows("│ touch denied").press("Tab").answer("Action waiting", "n");
    top.shows(&format!("See {id} first."))
        .shows("answered by Claude Code")
        .shows("denied · decided by you")
        .shows("→ The one");
    assert!(!made("denied"));

    keys(&lab, &top, &["m", "j", "j", "Enter"]);
    top.answer("Turn on Full auto?", "y");
    top.shows("Full auto 29:").press("Escape");
    lacks(&top, "works in");
    top.shows("Full auto 29:").press("c").shows("typing").press("M-s");
    lacks(&top, "Full auto");

    keys(&lab, &top, &["Tab", "X"]);
    top.answer("Close this conversation?", "y");
    top.shows("Closed the conversation.");
    keys(&lab, &top, &["T", "Second talk", "Enter", "%say(Yes.)", "Enter"]);
    top.shows("Chat · Second talk").shows("answered by Claude Code").press("Tab").press("h").shows("· closed");
    keys(&lab, &top, &["j", "Enter"]);
    top.shows("denied · decided by you");
}

#[test]
#[ignore = "needs tmux"]
fn a_paired_machine_is_named_chosen_and_kept_when_it_goes() {
    let (lab, peer) = (Lab::new(), Home::new());
    let (_viewing, serving) = (lab.home.collect(), peer.collect());
    let (near, asking, done) = (Claude::live(&lab.home, 1), Claude::live(&peer, 2), Claude::live(&peer, 3));
    near.title("Near");
    asking.title("Far").prompt("Go").call("a", "Bash", json!({})).status("waiting", Some("permission prompt"));
    done.title("Over").prompt("Go").say("Done.").status("idle", None);
    let invite = peer.driga("fleet enroll --listen 127.0.0.1:0 --allow-ack").stdout;
    assert_eq!(lab.home.driga(&format!("fleet add {invite} --name vm-1")).status, 0);
    let top = top(&lab);
    top.shows("Near").shows("answer on vm-1").shows("✓ finished");

    keys(&lab, &top, &["M", "j", "Enter"]);
    lacks(top.shows("machine local"), "Far");
    keys(&lab, &top, &["M", "j", "Enter"]);
    lacks(top.shows("machine vm-1").shows("✓ finished"), "Near");
    drop(serving);
    top.shows("on vm-1 · stale ");
    keys(&lab, &top, &["Tab", "G", "x"]);
    top.shows("ack pending · stale ");
}

#[test]
#[ignore = "needs tmux"]
fn shift_enter_adds_a_line_through_tmux_with_extended_keys() {
    let lab = Lab::new();
    let top = top(&lab);
    lab.tmux(&["set", "-s", "extended-keys", "on"]);
    lab.tmux(&["respawn-pane", "-k", "-t", &top.pane, DRIGA]);
    top.shows("No live sessions").press("c").shows("typing");
    keys(&lab, &top, &["one", "S-Enter", "two"]);
    top.shows("│ one ").shows("│ two ").shows("Ask about your sessions, or");
}
