//! Processes on a simulated Mac: start times as text, hidden environments and application bundles.
//! A program below `~/System` stands for one of Apple's own.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;

use driga_host::processes::system;
use serde_json::json;

use crate::cleanup::{AGE, assert_kept, id};
use crate::orphans::{Sweep, orphans, pids, start};
use crate::support::claude::{Claude, start_as_text};
use crate::support::git::script;
use crate::support::lab::{kill, processes_of};
use crate::support::{DRIGA, Home, StandIn, Watch, assert_contains, eventually, eventually_eq, sessions, states, text};

const DOCKER: &str = "Applications/Docker.app/Contents/MacOS/Docker";

/// Installs a copy of a program at that path, since a link would run under the original's name.
fn install(home: &Home, original: &str, path: &str) {
    assert!(home.command("install").args(["-D", original]).arg(home.join(path)).status().unwrap().success());
}

fn mac_with_apples_programs() -> Home {
    let home = Home::on_a_mac();
    install(&home, "/bin/sh", "System/zsh");
    install(&home, "/bin/sleep", "System/sleep");
    home
}

/// Waits for the process in this home that has exactly these arguments, which tell a test's processes apart.
fn with_arguments(home: &Home, arguments: &[&str]) -> u64 {
    let is_it = |pid: &u64| system::command_line(*pid as u32).get(1..).is_some_and(|it| it == arguments);
    eventually(|| processes_of(home).into_iter().find(is_it).ok_or(format!("no process with {arguments:?}")))
}

fn write_status(home: &Home, claude: &Claude, pid: u32, earlier_by: i64) {
    let file = json!({
        "pid": pid, "procStart": start_as_text(pid, earlier_by), "pidDomain": "darwin", "sessionId": claude.id,
        "cwd": claude.cwd, "entrypoint": "cli", "status": "busy", "statusUpdatedAt": driga_proto::time::now(),
    });
    home.write(format!(".claude/sessions/{pid}.json"), file.to_string());
}

#[test]
fn a_start_time_ties_a_new_session_to_a_process_that_no_signature_matches() {
    let mut home = Home::on_a_mac();
    home.set("TZ", "PST8");
    fs::create_dir_all(home.join(".claude/sessions")).unwrap();
    let (_collector, watch) = (home.collect(), Watch::start(&home, "--all"));
    watch.until_states(&[]);
    let mut spare = home.command("bash");
    spare.args(["-c", r#"exec -a "claude bg-spare" sh "$0""#]).arg(StandIn::program(&home, "spare"));
    let (claude, spare) = (Claude::ended(&home, 1), StandIn::of(&mut spare));
    write_status(&home, &claude, spare.pid(), 0);
    let first = watch.until(|snapshot| !sessions(snapshot).is_empty());
    assert_eq!((states(&first), &sessions(&first)[0]["pid"]), (vec!["working".into()], &json!(spare.pid())));
}

#[test]
fn a_start_time_tells_a_later_claude_with_the_same_pid_apart() {
    let home = Home::on_a_mac();
    let (claude, later) = (Claude::ended(&home, 1), StandIn::start(&home, "claude"));
    write_status(&home, claude.prompt("go"), later.pid(), 60);
    assert_eq!(states(&home.json("agents --all")), ["unknown", "dead"]);
}

#[test]
fn a_macs_session_is_not_dead_to_linux_that_shares_its_home() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    write_status(&home, claude.prompt("go"), std::process::id(), 0);
    let answer = home.json("agents --all");
    assert!(sessions(&answer)[0]["pid"].is_null() && sessions(&answer)[0]["state"] != "dead", "{answer:#}");
}

#[test]
fn a_worktrees_lock_is_abandoned_when_its_pid_is_a_later_processes() {
    let home = Home::on_a_mac();
    home.configure("project_roots = ['~/code']");
    let pid = std::process::id();
    let lock = |name, earlier_by| {
        let reason = format!("claude session {name} (pid {pid} start {})", start_as_text(pid, earlier_by));
        format!("git -C r worktree add -q --lock --reason '{reason}' ../{name}")
    };
    script(&home, &format!("repo r; {}; {}; {AGE}", lock("running", 0), lock("reused", 60)));
    let view = home.json("cleanup")["data"].clone();
    assert_kept(&home, &view, "running", "it is locked");
    assert_eq!(home.driga(&format!("cleanup remove --dry-run {}", id(&view, "reused"))).status, 0);
}

#[test]
fn an_empty_argument_neither_shows_a_variable_nor_loses_the_home() {
    let home = Home::on_a_mac();
    home.configure("capture_text = 'snippets'");
    let mut command = home.command(StandIn::program(&home, "claude"));
    let _claude = StandIn::of(command.args(["--tools", "", "", "--verbose"]).env("A_PLAIN_VARIABLE", "marker"));
    let shown = home.json(&format!("agents show {}", text(&sessions(&home.json("agents"))[0]["id"])));
    assert_contains(&shown.to_string(), &[r#""arguments":"--tools --verbose""#]);
}

#[test]
fn a_hidden_shell_loop_is_an_orphan_by_its_lineage_unless_it_may_have_another_home() {
    let home = mac_with_apples_programs();
    let other = Home::new();
    let _sweeps = (Sweep(&home), Sweep(&other));
    home.configure("orphan_min_age = '0s'");
    let (mut claude, apple) = (Claude::live(&home, 1), home.join("System").display().to_string());
    let left = start(&mut claude, "~/System/zsh -c 'while :; do ~/System/sleep 0.1; done'");
    let elsewhere = format!("HOME={}", other.path.display());
    let parent = start(&mut claude, &format!("{elsewhere} sh -c '{apple}/sleep 301; :'"));
    start(&mut claude, &format!("{elsewhere} {apple}/zsh -c 'sleep 302; :'"));
    let mixed = start(&mut claude, &format!("sh -c '{elsewhere} sh -c \"{apple}/sleep 303; :\"; :'"));
    let theirs = ["301", "302", "303"].map(|seconds| with_arguments(&other, &[seconds]));

    let _collector = home.collect();
    eventually_eq(|| home.driga("machines show").stdout.contains("zsh"), true);
    kill(parent);
    claude.process = None;
    eventually_eq(|| pids(&home), [left, mixed]);
    let ids: Vec<_> = orphans(&home).iter().map(|orphan| text(&orphan["id"]).to_owned()).collect();
    home.json(&format!("orphans kill --yes {}", ids.join(" ")));
    assert!(!processes_of(&home).contains(&left));
    assert!(theirs.iter().all(|pid| processes_of(&other).contains(pid)));
}

/// The container is a link to the home here, so that a look into it would show: its process would count as the user's.
#[test]
fn a_sandboxed_applications_container_is_never_looked_into() {
    let home = Home::on_a_mac();
    let links = ["Library/Containers/com.example.notes/Data", "links/home"].map(|link| home.join(link));
    let claude = Claude::ended(&home, 1);
    claude.prompt("go").say("done");
    let [_sandboxed, ordinary] = links.map(|link| {
        fs::create_dir_all(link.parent().unwrap()).and_then(|()| symlink(&home.path, &link)).unwrap();
        let mut command = home.command(StandIn::program(&home, "server"));
        StandIn::of(command.env("HOME", link).env("CLAUDE_CODE_SESSION_ID", &claude.id))
    });
    assert_eq!(pids(&home), [u64::from(ordinary.pid())]);
}

/// The variables that `open` adds to its caller's.
fn opened_as(id: &str) -> String {
    format!("__CFBundleIdentifier={id} XPC_SERVICE_NAME=application.{id}.1204.1210")
}

#[test]
#[ignore = "needs private namespaces, where process 1 adopts orphans as launchd does"]
fn an_opened_application_and_what_it_starts_are_spared_but_a_runtime_in_a_bundle_is_not() {
    const PYTHON: &str = "Python.framework/Versions/3.13/Resources/Python.app/Contents/MacOS/Python";
    const EDITOR: &str = "Applications/Writer.app/Contents/MacOS/Writer";
    const REPORTER: &str = "Applications/Writer.app/Contents/Frameworks/Writer.framework/Helpers/crashpad";
    const BROWSER: &str = "Testing.app/Contents/MacOS/Testing";
    const RENDERER: &str = "Testing.app/Contents/Frameworks/Helper.app/Contents/MacOS/Helper";
    const TOOL: &str = "Applications/Docker.app/Contents/Resources/bin/docker";
    let home = Home::on_a_mac();
    let _sweep = Sweep(&home);
    [DOCKER, EDITOR, BROWSER].iter().for_each(|path| install(&home, "/bin/sh", path));
    [PYTHON, REPORTER, RENDERER, TOOL].iter().for_each(|path| install(&home, "/bin/sleep", path));
    let mut claude = Claude::live(&home, 1);
    let docker = opened_as("com.docker.docker");
    start(&mut claude, &format!("{docker} setsid -f ~/{DOCKER} -c 'setsid -f sleep 301; sleep 302; :'"));
    let mut run = |command: &str| start(&mut claude, &format!("__CFBundleIdentifier=com.apple.Terminal {command}"));
    run(&format!("~/{EDITOR} -c 'setsid -f ~/{REPORTER} 303; sleep 304; :'"));
    let left = [
        run(&format!("~/{PYTHON} 305")),
        run(&format!("~/{BROWSER} -c '~/{RENDERER} 306; :' --headless")),
        run(&format!("ELECTRON_RUN_AS_NODE=1 ~/{EDITOR} -c 'sleep 307; :'")),
        run(&format!("~/{TOOL} 308")),
    ];
    (301..=308).for_each(|seconds| _ = with_arguments(&home, &[&seconds.to_string()]));
    claude.process = None;
    home.in_both_modes(|| assert_eq!(pids(&home), left));
}

#[test]
#[ignore = "needs Python"]
fn the_users_commands_in_a_terminal_that_an_agent_opened_are_no_orphans_and_are_told_why_they_are_refused() {
    const TERMINAL: &str = "System/Applications/Terminal.app/Contents/MacOS/Terminal";
    let home = mac_with_apples_programs();
    let _sweep = Sweep(&home);
    install(&home, "/bin/sh", TERMINAL);
    let typed = format!("until [ -e opened ]; do sleep 0.05; done; {DRIGA} inbox ack --all 2>said; sleep 301; :");
    let window = "import os, pty, sys\npty.spawn([os.path.expanduser('~/System/zsh'), sys.argv[1]])";
    home.write("project/typed", typed);
    home.write("project/window", window);
    let mut claude = Claude::live(&home, 1);
    // Python stands for `login`, whose marks cannot be read either.
    let marks = "CLAUDE_CODE_SESSION_ID=$ID CLAUDE_PID=$PID";
    home.write("project/shell", format!("{marks} exec ~/System/zsh typed"));
    let open = "ID=$CLAUDE_CODE_SESSION_ID PID=$CLAUDE_PID env -u CLAUDE_CODE_SESSION_ID python3 window shell; :";
    start(&mut claude, &format!("setsid -f ~/{TERMINAL} -c '{open}'"));
    with_arguments(&home, &["typed"]);
    let _collector = home.collect();
    home.write("project/opened", "");
    with_arguments(&home, &["301"]);
    let said = fs::read_to_string(home.join("project/said")).unwrap();
    assert_contains(&said, &["runs in Terminal, which an agent opened", "open it yourself"]);
    claude.process = None;
    eventually_eq(|| sessions(&home.json("agents")).len(), 0);
    assert_eq!(pids(&home), [0; 0]);
}
