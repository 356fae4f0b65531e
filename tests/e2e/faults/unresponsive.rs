//! A mount, Codex's daemon or tmux stops answering, and the other sessions' prompts, alerts and views go on.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;

use driga_proto::v1::EntryKind;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::ask;
use crate::support::chat::Client;
use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::lab::Lab;
use crate::support::{
    Home, Output, Running, Watch, assert_contains, eventually, eventually_eq, gaps, list, sessions, states, text,
};

pub const NOTIFY: &str = "notify_command = 'cat >> ~/alerts'";
const VIEWS: [&str; 11] = [
    "projects",
    "status",
    "summary",
    "agents --since all",
    "inbox --all",
    "prompts",
    "usage --by project",
    "overlaps",
    "machines",
    "orphans",
    "cleanup",
];

/// A FUSE file system whose server never replies, so everything below it blocks.
struct HungMount<'a> {
    home: &'a Home,
    path: PathBuf,
    server: Option<File>,
}

impl<'a> HungMount<'a> {
    fn over(home: &'a Home, directory: &str) -> Self {
        assert!(std::env::var_os("DRIGA_ISOLATED").is_some(), "this mounts a file system, so run it with tests/run");
        let (path, server) = (home.join(directory), File::options().read(true).write(true).open("/dev/fuse").unwrap());
        let mut mount = home.command("mount");
        mount.args(["-i", "--no-canonicalize", "-t", "fuse", "-o", "fd=0,rootmode=40000,user_id=0,group_id=0", "hung"]);
        let mounted = Output::of(mount.arg(&path).stdin(server.try_clone().unwrap()));
        assert_eq!(mounted.status, 0, "{mounted:?}");
        Self { home, path, server: Some(server) }
    }
}

impl Drop for HungMount<'_> {
    fn drop(&mut self) {
        let _ = self.home.command("umount").args(["-i", "-l", "--no-canonicalize"]).arg(&self.path).status();
    }
}

/// A process that is stopped until this is dropped.
struct Stopped(Pid);

impl Stopped {
    fn new(pid: u64) -> Self {
        let pid = Pid::from_raw(pid.try_into().unwrap()).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        Self(pid)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}

/// Every view answers, and a healthy session's wait shows. With a collector it also alerts and can be answered.
pub fn assert_others_go_on(home: &Home, number: u32, mode: &str) {
    let claude = Claude::live(home, number);
    let hook = ask(home, &claude, "make");
    let is_waiting = |it: &Value| it["native_id"] == claude.id && it["state"] == "waiting";
    let answer = Watch::start(home, "").until(|snapshot| sessions(snapshot).iter().any(is_waiting));
    let id = &sessions(&answer).iter().find(|it| is_waiting(it)).unwrap()["id"];
    for view in VIEWS {
        assert_eq!(home.json(view)["mode"], mode, "{view}");
    }
    home.json("hooks status");
    if mode == "collector" {
        eventually_eq(|| fs::read_to_string(home.join("alerts")).unwrap_or_default().contains(text(id)), true);
        let prompt = list(&home.json("prompts")["data"]["prompts"])[0].clone();
        home.json(&format!("prompts allow {}", text(&prompt["id"])));
        assert_eq!(hook.decision()["behavior"], "allow");
    }
    claude.result("call", false).say("done").status("idle", None);
}

#[test]
#[ignore = "needs private namespaces"]
fn a_hung_mount_holds_up_nothing_else() {
    let home = Home::new();
    home.configure(NOTIFY);
    let (mut ended, mut live) = (Claude::ended(&home, 1), Claude::live(&home, 2));
    (ended.cwd, ended.age, live.cwd) = (home.join("mount/old"), 5 * 86400, home.join("mount/new"));
    for name in ["mount/old", "mount/new"] {
        home.git(&format!("init -q {}", home.join(name).display()));
    }
    ended.prompt("go").say("done");
    live.prompt("go").call("a", "Write", json!({"file_path": live.cwd.join("a.rs")})).result("a", false).say("done");
    live.status("idle", None);

    let mount = HungMount::over(&home, "mount");
    assert_others_go_on(&home, 3, "snapshot");
    assert_contains(&gaps(&home.json("agents")), &["~/mount does not answer"]);
    let _collector = home.collect();
    assert_others_go_on(&home, 4, "collector");
    assert_contains(&gaps(&home.json("projects")), &["~/mount/old is stale"]);
    assert!(!gaps(&home.json("machines")).contains("cannot be read"));

    drop(mount);
    eventually_eq(|| gaps(&home.json("agents")), "");
}

#[test]
#[ignore = "needs private namespaces"]
fn a_mount_that_hangs_under_a_running_collector_keeps_its_sessions_projects() {
    let home = Home::new();
    home.configure(NOTIFY);
    home.git(&format!("init -q {}", home.join("mount/shop").display()));
    home.write("mount/shop/src/a.rs", "");
    let mut live = Claude::live(&home, 1);
    live.cwd = home.join("mount/shop/src");
    live.prompt("go").say("done").status("idle", None);
    let _collector = home.collect();
    let project = || {
        let answer = home.json("agents");
        sessions(&answer).iter().find(|it| it["native_id"] == live.id).unwrap()["project"]["name"].clone()
    };
    assert_eq!(project(), "shop");

    let _mount = HungMount::over(&home, "mount");
    assert_others_go_on(&home, 2, "collector");
    assert_eq!(project(), "shop");
}

#[test]
#[ignore = "needs private namespaces"]
fn a_process_whose_home_or_profile_is_on_a_hung_mount_holds_up_nothing_else() {
    let home = Home::new();
    home.configure(NOTIFY);
    home.write("mount/profile/config.toml", "");
    std::os::unix::fs::symlink("/bin/sh", home.join("codex")).unwrap();
    let _collector = home.collect();
    let _processes = ["CODEX_HOME", "HOME"].map(|variable| {
        Running(
            home.command(home.join("codex"))
                .env(variable, home.join("mount/profile"))
                .stdin(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    });
    let _mount = HungMount::over(&home, "mount");
    assert_others_go_on(&home, 1, "collector");
    assert_contains(&gaps(&home.json("agents")), &["keeps its files in ~/mount/profile"]);
}

#[test]
#[ignore = "needs private namespaces"]
fn many_hung_repositories_and_their_build_output_leave_a_healthy_worktree_ready_for_cleanup() {
    let home = Home::new();
    home.configure("[cleanup]\nworktree_idle = '1s'");
    let shop = home.join("shop").display().to_string();
    home.git(&format!("init -q {shop}"));
    home.git(&format!("-C {shop} commit -q --allow-empty -m first"));
    home.git(&format!("-C {shop} worktree add -q ../spare"));
    for number in 0..12 {
        let mut ended = Claude::ended(&home, number + 1);
        ended.cwd = home.join(if number == 11 { "shop".into() } else { format!("mount/{number}") });
        let output = json!({"file_path": ended.cwd.join("target/notes.txt")});
        ended.prompt("go").call("a", "Write", output).result("a", false).say("done");
        fs::create_dir_all(&ended.cwd).unwrap();
    }
    let _mount = HungMount::over(&home, "mount");
    let _collector = home.collect();
    let ready = || {
        let answer = home.json("cleanup");
        list(&answer["data"]["candidates"])
            .iter()
            .filter(|it| it["ready"] == true)
            .map(|it| it["path"].clone())
            .collect()
    };
    eventually_eq::<Vec<_>, _>(ready, [json!(home.join("spare"))]);
}

#[test]
#[ignore = "needs private namespaces"]
fn a_configured_root_that_hangs_is_left_out_until_it_answers() {
    let home = Home::new();
    home.configure(&format!("{NOTIFY}\n[roots]\nclaude = ['~/mount/profile']"));
    home.write("mount/profile/settings.json", "{}");
    let collector = home.collect();
    assert_eq!(gaps(&home.json("usage")), "");
    let mount = HungMount::over(&home, "mount");
    assert_others_go_on(&home, 1, "collector");
    assert_contains(&gaps(&home.json("usage")), &["~/mount/profile does not answer"]);
    drop(collector);
    assert_others_go_on(&home, 2, "snapshot");
    let _collector = home.collect();
    drop(mount);
    eventually_eq(|| gaps(&home.json("usage")).contains("does not answer"), false);
}

#[test]
fn scans_use_the_same_threads_while_nothing_hangs() {
    let home = Home::new();
    Claude::ended(&home, 1).prompt("go").say("done");
    let collector = home.collect();
    let scan_threads = || {
        let threads = fs::read_dir(format!("/proc/{}/task", collector.0.id())).unwrap().map(|it| it.unwrap().path());
        let scans = |thread: &PathBuf| fs::read_to_string(thread.join("comm")).is_ok_and(|it| it.starts_with("scan-"));
        threads.filter(scans).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(home.total_tokens(), REPLY_TOKENS);
    eventually_eq(|| scan_threads().len(), 1 + std::thread::available_parallelism().unwrap().get().min(8));
    let before = scan_threads();

    let mut other = Claude::ended(&home, 2);
    other.transcript = home.join(format!("profile/projects/any/{}.jsonl", other.id));
    other.prompt("go").say("done");
    home.configure("[roots]\nclaude = ['~/profile']");
    eventually_eq(|| home.total_tokens(), 2 * REPLY_TOKENS);
    assert_eq!(scan_threads(), before);
}

#[test]
#[ignore = "needs private namespaces"]
fn a_root_that_hangs_in_the_middle_of_a_scan_spares_the_other_roots_and_later_scans() {
    let home = Home::new();
    home.configure("[roots]\nclaude = ['~/profile']");
    let reply_in = |number, directory: &str| {
        let mut claude = Claude::ended(&home, number);
        claude.transcript = home.join(format!("{directory}/{}.jsonl", claude.id));
        claude.prompt("go").say("done");
    };
    reply_in(1, "profile/projects/far");
    reply_in(2, ".claude/projects/near");
    let _collector = home.collect();
    assert_eq!(home.total_tokens(), 2 * REPLY_TOKENS);

    // The root itself still answers. Replacing a watched directory starts a scan.
    let mount = HungMount::over(&home, "profile/projects/far");
    for number in [3, 4] {
        reply_in(number, "next");
        fs::rename(home.join(".claude/projects/near"), home.join(format!("old-{number}"))).unwrap();
        fs::rename(home.join("next"), home.join(".claude/projects/near")).unwrap();
        eventually_eq(|| gaps(&home.json("usage")), "claude: could not read ~/profile: it does not answer\n");
        eventually_eq(|| home.total_tokens(), u64::from(number) * REPLY_TOKENS);
    }
    assert_eq!(sessions(&home.json("agents --all")).len(), 4);
    drop(mount);
    eventually_eq(|| gaps(&home.json("usage")).contains("does not answer"), false);
}

#[test]
#[ignore = "needs private namespaces"]
fn a_hung_worktree_spares_its_repository_and_a_disconnected_mount_is_a_gap() {
    let home = Home::new();
    let [shop, far] = ["shop", "mount/far"].map(|name| home.join(name).display().to_string());
    home.git(&format!("init -q -b main {shop}"));
    home.git(&format!("init -q {far}"));
    home.git(&format!("-C {shop} commit -q --allow-empty -m first"));
    home.git(&format!("-C {shop} worktree add -q ../mount/spare"));
    for (number, cwd) in [(1, &shop), (2, &far)] {
        let mut ended = Claude::ended(&home, number);
        ended.cwd = cwd.into();
        ended.prompt("go").say("done");
    }
    let mut mount = HungMount::over(&home, "mount");
    let answer = home.json("projects --project shop");
    let checkouts = list(&answer["data"]["projects"][0]["checkouts"]);
    assert_eq!(
        (text(&checkouts[0]["branch"]), text(&checkouts[1]["failure"])),
        ("main", "its directory does not answer")
    );

    mount.server = None;
    assert_contains(&gaps(&home.json("projects")), &["~/mount/far is stale: Transport endpoint is not connected"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn chat_in_a_directory_that_hangs_fails_and_holds_up_nothing_else() {
    let lab = Lab::new();
    lab.home.configure(NOTIFY);
    lab.home.git(&format!("init -q {}", lab.home.join("mount/shop").display()));
    let collector = lab.home.collect();
    let id = {
        let client = Client::of(&lab.home);
        let talk = client.start_in(lab.home.join("mount/shop"), "hello");
        talk.idle();
        talk.id
    };
    drop(collector);
    let _collector = lab.home.collect();
    let _mount = HungMount::over(&lab.home, "mount");
    let client = Client::of(&lab.home);
    client.talk(&id).send("again").unwrap();
    assert_others_go_on(&lab.home, 1, "collector");
    assert_contains(client.talk(&id).idle().texts(EntryKind::Error)[0], &["mount/shop does not answer"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_stopped_codex_daemon_holds_up_nothing_else() {
    let lab = Lab::new();
    lab.home.configure(NOTIFY);
    lab.open("one", "codex '[[shell: touch marker]]'").shows("Yes, proceed");
    let thread = lab.session(|session| session["state"] == "waiting" && session["inferred"] == false);

    let daemon = Stopped::new(thread["host_pid"].as_u64().unwrap());
    assert_others_go_on(&lab.home, 1, "snapshot");
    let _collector = lab.home.collect();
    assert_others_go_on(&lab.home, 2, "collector");
    eventually_eq(|| gaps(&lab.home.json("agents")).contains("Codex's daemon: it does not"), true);
    drop(daemon);
    lab.session(|session| {
        session["id"] == thread["id"] && session["state"] == "waiting" && session["inferred"] == false
    });
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_stopped_tmux_holds_up_nothing_else() {
    let lab = Lab::new();
    lab.home.configure(NOTIFY);
    lab.open("one", "codex --no-daemon '[[shell: touch marker]]'").shows("Yes, proceed");
    let source_of_wait = || {
        let answer = lab.home.json("agents");
        let mut evidence =
            sessions(&answer).iter().filter(|it| it["agent"] == "codex").flat_map(|it| list(&it["evidence"]));
        (states(&answer).contains(&"waiting/permission~".into()), evidence.any(|it| it["source"] == "pane title"))
    };
    eventually_eq(source_of_wait, (true, true));

    let server =
        Stopped::new(eventually(|| lab.tmux(&["display", "-p", "#{pid}"]).trim().parse().map_err(|_| "no pid".into())));
    assert_others_go_on(&lab.home, 1, "snapshot");
    let _collector = lab.home.collect();
    assert_others_go_on(&lab.home, 2, "collector");
    eventually_eq(source_of_wait, (true, false));
    assert_contains(&lab.home.driga("next").stderr, &["its tmux server does not answer"]);
    drop(server);
    eventually_eq(source_of_wait, (true, true));
}
