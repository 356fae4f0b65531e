//! `driga top` in a real terminal.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::orphans;
use crate::support::claude::Claude;
use crate::support::hook::Hook;
use crate::support::lab::{Lab, Terminal, processes_of};
use crate::support::{DRIGA, Home, assert_contains, driga, eventually, eventually_eq, git, prompts, states};

fn top(lab: &Lab) -> Terminal<'_> {
    lab.open("top", &driga().to_string_lossy())
}

fn keys(lab: &Lab, terminal: &Terminal, keys: &[&str]) {
    lab.tmux(&[&["send-keys", "-t", &terminal.pane], keys].concat());
}

/// Presses a key with consequences until it arms, which it does not just after a prompt has appeared.
#[track_caller]
pub fn arm<'a, 'b>(terminal: &'a Terminal<'b>, key: &str) -> &'a Terminal<'b> {
    eventually(|| {
        terminal.press(key);
        let answered = |screen: &String| screen.contains("Esc cancels") || screen.contains("only just appeared");
        eventually(|| Some(terminal.screen()).filter(|screen| !answered(screen)).map_or(Ok(()), Err));
        // A key that comes again within a fifth of a second counts as held.
        std::thread::sleep(std::time::Duration::from_millis(250));
        Some(terminal.screen()).filter(|screen| !screen.contains("Esc cancels")).map_or(Ok(()), Err)
    });
    terminal
}

#[track_caller]
fn confirm(terminal: &Terminal, dialog: &str) {
    terminal.shows(dialog).press("Tab").answer(dialog, "Enter");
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
fn y_and_enter_allow_a_real_prompt_and_do_not_go_on_to_the_next() {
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
    arm(&top, "y").shows("Enter allows Bash");
    assert!(!made("first"));

    // The same keys come again at once, and then a run of them meets the next prompt as it arrives.
    let again = (0..10).flat_map(|_| [";", "run-shell", "-d", "0.02", ";", "send-keys", "-t", &top.pane, "y", "Enter"]);
    keys(&lab, &top, &["Enter", "y", "Enter"].into_iter().chain(again).collect::<Vec<_>>());
    eventually_eq(|| made("first"), true);
    top.shows("│ touch second");
    assert_contains(&prompts(&lab.home, 1)[0].to_string(), &["touch second"]);

    keys(&lab, &top, &["N", "Enter", "not now", "Tab", "Enter"]);
    top.shows("Which colour?").press("Enter").shows("Write your own answer");
    keys(&lab, &top, &["2", "Enter"]);
    eventually_eq(|| states(&lab.home.json("agents")), ["idle/finished", "idle/finished"]);
    let transcripts = lab.home.files(".claude/projects").into_iter().map(|path| fs::read_to_string(path).unwrap());
    assert_contains(&transcripts.collect::<String>(), &["Denied from driga: not now", r#""Which colour?":"Blue""#]);
    assert!(!made("second"));
    // A completion comes a moment after its session is idle, and one that comes after X would cancel it.
    eventually_eq(|| top.screen().matches("✓ finished").count(), 2);
    top.shows("2 idle").shows("Nobody needs you.").press("X").shows("Enter acknowledges").press("Enter");
    lacks(top.shows("u undoes it"), "Unread");
    top.press("u").shows("Unread").press("h").shows("allowed in the TUI");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_sentence_typed_at_a_real_prompt_decides_nothing() {
    let lab = Lab::new();
    assert_eq!(lab.home.driga("hooks install claude --yes").status, 0);
    let _collector = lab.home.collect();
    let agent = lab.open("one", "claude '%bash(touch marker) %say(Over.)'");
    let asked = prompts(&lab.home, 1)[0]["id"].clone();
    let top = top(&lab);
    top.shows("│ touch marker").press("Tab").shows("y allow");
    // The pause outlasts the guard on a new prompt, so that only the words are judged.
    keys(&lab, &top, &[";", "run-shell", "-d", "0.8", ";", "send-keys", "-t", &top.pane, "try a", "Enter"]);
    keys(&lab, &top, &["Escape"]);
    // The help opens only once every key before it has been taken.
    top.press_until("?", || top.screen().contains("Keys"));
    assert_eq!(lab.home.json("prompts")["data"]["prompts"][0]["id"], asked, "the prompt was decided");
    agent.shows("Do you want to proceed");
    assert!(!lab.home.join("project/marker").exists());
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_real_overwrite_shows_what_it_removes() {
    let lab = Lab::new();
    assert_eq!(lab.home.driga("hooks install claude --yes").status, 0);
    let _collector = lab.home.collect();
    let notes = lab.home.join("project/notes.md");
    fs::write(&notes, "one\ntwo\n").unwrap();
    lab.open("one", &format!("claude '%read({0}) %write({0} new) %say(Over.)'", notes.display()));
    prompts(&lab.home, 1);
    top(&lab).shows("! Overwrites").shows("- two").shows("+ new");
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
    // tmux sets the terminal's modes in the new process, which may not have run yet.
    keys(&lab, &shell, &["echo ready $((1 + 1))", "Enter"]);
    shell.shows("ready 2");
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
    top.shows("too small");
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

    top.press("J").press("Enter").shows("Cannot jump to Busy one");
    top.press("K").shows("in the middle of a turn").press("n");
    lacks(&top, "Stop this process?");
    assert_eq!(states(&lab.home.json("agents")), ["working"]);
    confirm(top.press("K"), "Stop this process?");
    top.shows("No live sessions");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_stop_is_asked_again_if_a_turn_begins_while_its_dialog_is_open() {
    let lab = Lab::new();
    let claude = Claude::live(&lab.home, 1);
    claude.title("Resting one");
    let top = lab.open("top", &format!("{DRIGA} top"));
    top.shows("Resting one").shows("Processes").press("K").shows("Stop this process?");
    claude.prompt("Go").status("busy", None);
    top.press("Tab").press_until("Enter", || top.screen().contains("Refused: the session is now"));
    top.shows("which will be cut short");
    assert_eq!(states(&lab.home.json("agents")), ["working"]);
    confirm(&top, "Stop this process?");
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
    top.shows("1 needs you").press("J").shows("Enter jumps").press("Enter");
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
    top.shows("No live sessions").press("2").shows(&format!("sleep pid {left}")).shows("✓ ready");

    top.press("Tab").press("K").shows("Stop this process?").press("n");
    lacks(&top, "Stop this process?");
    assert_eq!(orphans::pids(&lab.home), [left]);
    confirm(top.press("K"), "Stop this process?");
    top.shows("No session left a process behind.");
    assert!(!processes_of(&lab.home).contains(&left));

    top.press("Tab").press("D").shows("Remove this worktree?").press("n");
    lacks(&top, "Remove this worktree?");
    assert!(lab.home.join("code/spare/a").exists());
    confirm(top.press("D"), "Remove this worktree?");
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
    top.shows("Lead").press("Tab").shows("h past items");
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
    top.shows("The one").press("c").shows("conversations end when you quit").shows("Claude Code");
    let script =
        format!("%tool(mcp__driga__inbox {{}}) %bash(touch allowed) %bash(touch denied) %say(See **{id}** first.)");
    keys(&lab, &top, &[&script, "Enter"]);
    top.shows("action waiting").shows("│ touch allowed").shows("works in ~/project").shows("Tools used (1)");
    arm(&top, "M-y").press("Enter");
    eventually_eq(|| made("allowed"), true);
    arm(top.shows("│ touch denied").press("Tab"), "n").press("Enter");
    top.shows(&format!("See {id} first."))
        .shows("answered by Claude Code")
        .shows("denied · decided by you")
        .shows("→ The one");
    assert!(!made("denied"));

    keys(&lab, &top, &["m", "j", "j", "Enter"]);
    confirm(&top, "Turn on Full auto?");
    top.shows("Full auto 29:").press("Escape");
    lacks(&top, "works in");
    top.shows("Full auto 29:").press("c").shows("Press Tab to write").press("Tab");
    top.shows("typing").press("M-s").press("Enter");
    lacks(&top, "Full auto");

    keys(&lab, &top, &["Tab", "X"]);
    confirm(&top, "Close this conversation?");
    top.shows("Closed the conversation.");
    keys(&lab, &top, &["T", "Second talk", "Enter", "%say(Yes.)", "Enter"]);
    top.shows("Chat · Second talk").shows("answered by Claude Code");
    keys(&lab, &top, &["F2", "ing point", "Enter"]);
    top.shows("Chat · Second talking point").press("Tab").press("h").shows("· closed");
    keys(&lab, &top, &["j", "Enter"]);
    top.shows("denied · decided by you");
}

#[test]
#[ignore = "needs tmux"]
fn a_paired_machine_is_named_chosen_and_kept_when_it_goes() {
    let (lab, peer) = (Lab::new(), Home::new());
    let (_viewing, serving) = (lab.home.collect(), peer.collect());
    let (near, asking, mut done) = (Claude::live(&lab.home, 1), Claude::live(&peer, 2), Claude::live(&peer, 3));
    near.title("Near");
    // A stale wait is listed with the unread items, newest first, so the completion must be the older to come last.
    done.age = 2;
    done.title("Over").prompt("Go").say("Done.").status("idle", None);
    asking.title("Far").prompt("Go").call("a", "Bash", json!({})).status("waiting", Some("permission prompt"));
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
    keys(&lab, &top, &["Tab", "G", "x", "Enter"]);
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
    top.shows("┃ one ").shows("┃ two ").shows("Ask about your sessions, or");
}

#[test]
#[ignore = "needs tmux"]
fn the_history_is_searched_as_it_is_typed_and_opens_at_the_match() {
    let lab = Lab::new();
    let filler = "Nothing here.\n\n".repeat(80);
    let reply = format!("{filler}The ledger is mended.\n\n{filler}That is all.");
    Claude::ended(&lab.home, 1).title("Refunds").prompt("Go").say(&reply);
    Claude::ended(&lab.home, 2).title("Dark mode").prompt("Go").say("Done.");
    let _collector = lab.home.collect();
    let top = top(&lab);
    top.shows("4 History").press("4").shows("Refunds").shows("Dark mode");

    keys(&lab, &top, &["/", "M-e", "led.er"]);
    lacks(top.shows("✓ regex").shows("The ledger is mended."), "Dark mode");
    top.press("(").shows("unclosed group").shows("The ledger is mended.");
    keys(&lab, &top, &["BSpace", "Enter"]);
    lacks(top.shows("G goes to the end").shows("The ledger is mended."), "That is all.");
    top.press("Escape").shows("/ led.er").shows("▸ Refunds").press("Escape").shows("Dark mode");
}
