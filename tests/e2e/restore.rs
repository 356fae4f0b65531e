//! `driga restore` and `driga resume`, with the real CLIs in tmux.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::lab::{Lab, Terminal, kill};
use crate::support::{
    Home, Output, assert_contains, driga, eventually, eventually_eq, inbox, items, list, sessions, text,
};

/// Waits until the collector has recorded this many sessions as open, each with its window and conversation.
pub fn await_recorded(home: &Home, open: usize) {
    let is_open = |run: &&Value| run["stage"] == "open" && run["window"].is_object() && run["transcript"].is_string();
    let recorded = || serde_json::from_slice::<Value>(&fs::read(home.join("data/terminals.json")).unwrap_or_default());
    eventually_eq(|| list(&recorded().unwrap_or_default()).iter().filter(is_open).count(), open);
}

fn window<'a>(lab: &'a Lab, session: &str, name: &str, command: &str) -> Terminal<'a> {
    if Output::of(lab.home.command("tmux").args(["has-session", "-t", session])).status != 0 {
        let terminal = lab.open(session, command);
        lab.tmux(&["rename-window", "-t", &terminal.pane, name]);
        return terminal;
    }
    lab.terminal(lab.tmux(&["new-window", "-d", "-P", "-F", "#{pane_id}", "-t", session, "-n", name, command]).trim())
}

fn windows(lab: &Lab) -> Vec<String> {
    lab.tmux(&["list-panes", "-a", "-F", "#{session_name}:#{window_name}"]).lines().map(Into::into).collect()
}

fn planned(home: &Home, list_name: &str) -> Vec<Value> {
    list(&home.json("restore --dry-run")["data"][list_name]).to_vec()
}

fn pressing(home: &Home) -> Vec<String> {
    inbox(home).into_iter().filter(|kind| kind != "finished").collect()
}

fn titles(sessions: &[Value]) -> BTreeSet<&str> {
    sessions.iter().map(|it| text(&it["session"]["title"])).collect()
}

fn claude<'a>(lab: &'a Lab, name: &str, options: &str) -> Terminal<'a> {
    window(lab, "work", name, &format!("claude -n {name} '%say(Said {name}.)' {options}"))
}

#[test]
#[ignore = "needs the real CLIs"]
fn after_tmux_and_the_collector_are_killed_exactly_the_open_sessions_come_back() {
    let lab = Lab::new();
    let home = &lab.home;
    let extra = home.write("project/extra/file", "").with_file_name("");
    let collector = home.collect();
    let secret = r#"--settings '{"env":{"TOKEN":"hunter2-marker"}}'"#;
    claude(&lab, "api", &format!("--model sonnet --permission-mode acceptEdits {secret}")).shows("● Said api.");
    let quitter = claude(&lab, "gone", "");
    quitter.shows("● Said gone.");
    window(&lab, "work", "cli", "codex -m other-model -s read-only '[[say: Said cli.]]'").shows("• Said cli.");
    let gemini = "gemini --approval-mode auto_edit --include-directories extra -i '[[say: Said docs.]]'";
    window(&lab, "side", "docs", gemini).shows("✦ Said docs.");
    window(&lab, "side", "script", "claude -p '%hang()'");
    await_recorded(home, 4);
    let native_ids = |all: &[Value]| all.iter().map(|it| text(&it["native_id"]).to_owned()).collect::<BTreeSet<_>>();
    let mut open = sessions(&home.json("agents")).to_vec();
    open.retain(|it| it["title"] != "gone" && it["state"] == "idle");

    quitter.press("C-c").shows("again").press("C-c");
    await_recorded(home, 3);
    drop(collector);
    kill(lab.tmux(&["display-message", "-p", "#{pid}"]).trim().parse().unwrap());
    eventually_eq(|| native_ids(&planned(home, "sessions")), native_ids(&open));
    assert_eq!((open.len(), planned(home, "uncertain").len(), home.has_stored("hunter2-marker")), (3, 0, false));
    let unasked = home.driga("restore");
    assert_eq!(unasked.status, 1, "with no terminal, nobody has agreed");
    assert_contains(&unasked.stdout, &["Options that they reopen with", "--permission-mode=acceptEdits"]);
    let _collector = home.collect();
    let item = eventually(|| items(home, "inbox").into_iter().find(|it| it["kind"] == "cut_off").ok_or(String::new()));
    assert_eq!(item["detail"], "3 sessions were cut off");

    let requests = lab.requests().len();
    let outputs = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| home.driga("restore --yes"))).map(|it| it.join().unwrap())
    });
    assert!(outputs.iter().all(|it| it.status == 0), "{outputs:?}");
    assert_eq!(windows(&lab), ["side:docs", "work:api", "work:cli"]);
    lab.terminal("work:api").shows("● Said api.").shows("Sonnet").shows("accept edits on");
    lab.terminal("work:cli").shows("• Said cli.").shows("other-model");
    lab.terminal("side:docs").shows("✦ Said docs.").shows("auto-accept edits");
    let processes = Output::of(home.command("ps").args(["-ww", "-eo", "args"])).stdout;
    assert_contains(
        &processes,
        &["--sandbox=read-only", &format!("--include-directories={}", extra.components().as_path().display())],
    );
    eventually_eq(|| native_ids(sessions(&home.json("agents"))), native_ids(&open));
    assert_eq!(lab.requests().len(), requests, "no prompt is sent");
    assert!(!inbox(home).contains(&"cut_off".into()));
    assert_contains(&home.driga("restore --yes").stderr, &["No sessions were cut off"]);

    // They can be cut off again, this time with the collector looking on.
    await_recorded(home, 3);
    lab.tmux(&["kill-server"]);
    eventually_eq(|| native_ids(&planned(home, "sessions")), native_ids(&open));
}

#[test]
#[ignore = "needs the real CLIs"]
fn one_item_stands_for_all_until_it_is_dismissed() {
    let lab = Lab::new();
    let home = &lab.home;
    let collector = home.collect();
    let [closed, _stopped, _idle] = ["closed", "stopped", "idle"].map(|name| {
        let terminal = claude(&lab, name, "");
        terminal.shows(&format!("● Said {name}."));
        terminal
    });
    window(&lab, "work", "busy", "claude -n busy '%bash(sleep 300)' --allowedTools Bash");
    lab.session(|it| it["tool"] == "Bash");
    let [left, _kept] = ["left", "kept"].map(|name| {
        let terminal = window(&lab, "work", name, &format!("codex '[[say: Said {name}.]]'"));
        terminal.shows(&format!("• Said {name}."));
        terminal
    });
    await_recorded(home, 6);
    lab.tmux(&["kill-pane", "-t", &closed.pane]);
    home.json("agents kill stopped --yes");
    left.submit("/quit", || !windows(&lab).contains(&"work:left".into()));
    await_recorded(home, 3);
    // Only time can show that a session which has gone was not the first victim of a shutdown.
    eventually_eq(|| fs::read_to_string(home.join("data/terminals.json")).unwrap().contains("\"lost\""), false);
    assert_eq!((planned(home, "sessions").len(), pressing(home).len()), (0, 0));

    lab.tmux(&["kill-server"]);
    eventually_eq(|| pressing(home), ["cut_off"]);
    let names = || planned(home, "sessions").iter().map(|it| text(&it["tmux_window"]).to_owned()).collect::<Vec<_>>();
    assert_eq!(names(), ["idle", "busy", "kept"]);
    assert_contains(&home.driga("summary").stdout, &["3 sessions were cut off"]);
    assert_contains(&home.driga("next").stderr, &["driga restore"]);
    drop(collector);
    assert_eq!((pressing(home), names().len()), (vec!["cut_off".into()], 3));
    assert_contains(&home.driga("restore --dismiss").stdout, &["Dismissed 3 sessions"]);
    home.in_both_modes(|| {
        assert_eq!((pressing(home).len(), names().len(), planned(home, "uncertain").len()), (0, 0, 0))
    });
}

#[test]
#[ignore = "needs the real CLIs"]
fn with_no_collector_the_agents_files_tell_and_one_failure_stops_nothing() {
    let lab = Lab::new();
    let home = &lab.home;
    fs::create_dir(home.join("project/doomed")).unwrap();
    claude(&lab, "kept", "").shows("● Said kept.");
    window(&lab, "work", "doomed", "cd doomed && claude -n doomed '%say(Said doomed.)'").shows("● Said doomed.");
    window(&lab, "work", "docs", "gemini -i '[[say: Said docs.]]'").shows("✦ Said docs.");
    let quitter = claude(&lab, "gone", "");
    quitter.shows("● Said gone.").submit("/exit", || windows(&lab).len() == 3);
    lab.tmux(&["kill-server"]);
    // A Claude that is still exiting keeps its directory's sessions from being reopened.
    eventually_eq(|| sessions(&home.json("agents")).len(), 0);
    eventually_eq(|| titles(&planned(home, "sessions")) == ["doomed", "kept"].into(), true);
    eventually_eq(
        || planned(home, "uncertain").iter().map(|it| it["session"]["agent"].clone()).collect::<Vec<_>>(),
        ["gemini"],
    );

    fs::remove_dir_all(home.join("project/doomed")).unwrap();
    let restored = home.driga("restore --yes");
    assert_eq!(restored.status, 1);
    assert_contains(
        &restored.stdout,
        &["doomed: its directory, ~/project/doomed, is gone", "kept: reopened in project:project", "Attach with"],
    );
    lab.terminal("project").shows("● Said kept.");
    assert!(!titles(&planned(home, "sessions")).contains("kept"));
}

#[test]
#[ignore = "needs the real CLIs"]
fn resume_asks_before_it_skips_permissions_and_a_failed_window_stays() {
    let lab = Lab::new();
    let home = &lab.home;
    let _collector = home.collect();
    let shell = lab.open("shell", "bash --norc");
    let name = "#(touch ~/pwned);";
    let first = lab.open("first", "gemini --yolo -i '[[say: Said it.]]'");
    first.shows("✦ Said it.");
    let id = text(&lab.session(|it| it["native_id"].is_string())["id"]).to_owned();
    await_recorded(home, 1);
    first.submit("/quit", || windows(&lab).len() == 1);

    for (answer, skips) in [("y", true), ("n", false)] {
        eventually_eq(|| sessions(&home.json("agents")).len(), 0);
        lab.tmux(&["send-keys", "-t", &shell.pane, &format!("clear; {} resume {id}", driga().display()), "Enter"]);
        shell.shows("ran with --yolo. Skip permissions again?").press(answer).press("Enter");
        shell.shows("✦ Said it.").shows("Type your message");
        assert_eq!(shell.screen().contains("YOLO"), skips, "{}", shell.screen());
        assert_contains(&home.driga(&format!("resume {id} --tmux")).stdout, &["selected tmux pane shell"]);
        if !skips {
            // tmux would run this name as a command, were it passed back as it is.
            lab.tmux(&["rename-session", "-t", "shell", "it's"]);
            lab.tmux(&["rename-window", "-t", &shell.pane, "##(touch ~/pwned)\\;"]);
            eventually_eq(
                || {
                    home.json("agents");
                    fs::read_to_string(home.join("data/terminals.json")).unwrap().contains(name)
                },
                true,
            );
        }
        shell.submit("/quit", || shell.screen().contains("Agent powering down"));
    }

    eventually_eq(|| sessions(&home.json("agents")).len(), 0);
    home.write(".profile", "PATH=~/broken:$PATH");
    let broken = home.write("broken/gemini", "#!/bin/sh\necho No such luck; exit 3\n");
    fs::set_permissions(broken, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let failed = home.driga(&format!("resume {id} --tmux"));
    assert!(failed.stdout.contains("exited with status 3; its window shows why"), "{failed:?}");
    assert_eq!(windows(&lab), vec![format!("it's:{name}"); 2]);
    lab.terminal("it's:$").shows("No such luck");
    assert!(!home.join("pwned").exists());

    // A window whose shell asks a question first has the session, although no agent runs yet.
    home.write(".profile", "PATH=~/broken:$PATH; echo Update now?; read answer");
    std::thread::scope(|scope| {
        let first = scope.spawn(|| home.driga(&format!("resume {id} --tmux")));
        eventually_eq(|| home.driga(&format!("resume {id} --dry-run")).stderr.contains("is waiting to start it"), true);
        lab.terminal("it's:$").shows("Update now?").press("Enter");
        assert_contains(&first.join().unwrap().stdout, &["exited with status 3"]);
    });
}
