//! `driga setup` and its `--undo`. No test can reach the machine's own service manager or notifier.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::service::{StopsService, UNIT, calls, main_pid, with_fake_systemd};
use crate::support::claude::Claude;
use crate::support::lab::{Lab, kill};
use crate::support::{
    DRIGA, Home, Output, Running, StandIn, alerts, assert_contains, eventually, eventually_eq, list, offer, prompts,
    terminal, text,
};
use crate::top::arm;

const CLAUDE: &str = ".claude/settings.json";
const ODD_SETTINGS: &str =
    "{\r\n\t\"statusLine\": {\"type\": \"command\", \"command\": \"echo mine\"} ,\"model\":\"opus\"}";

/// The agents' files and directories. A directory has no content.
fn agents_files(home: &Home) -> BTreeMap<PathBuf, Option<String>> {
    let is_agents = |path: &PathBuf| path.is_dir() && path.file_name().unwrap().as_encoded_bytes().starts_with(b".");
    let below = |path: &PathBuf| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    let (mut found, mut pending) = (BTreeMap::new(), Vec::from_iter(below(&home.path).filter(is_agents)));
    while let Some(path) = pending.pop() {
        if !["driga", "systemd"].iter().any(|name| path == home.join(".config").join(name)) {
            pending.extend(below(&path));
            found.insert(
                path.strip_prefix(&home.path).unwrap().into(),
                fs::read(&path).ok().map(|it| it.escape_ascii().to_string()),
            );
        }
    }
    found
}

fn with_agents() -> Home {
    let home = with_fake_systemd();
    home.write(CLAUDE, ODD_SETTINGS);
    [".codex", ".copilot", ".config"].iter().for_each(|directory| fs::create_dir(home.join(directory)).unwrap());
    home
}

fn without_manager() -> Home {
    let home = with_agents();
    home.write("no-bus", "");
    home
}

#[track_caller]
fn succeed(home: &Home, arguments: &str) -> String {
    let output = home.driga(arguments);
    assert_eq!((output.status, output.stderr.as_str()), (0, ""), "{output:?}");
    output.stdout
}

/// `driga setup` with a terminal to ask on.
struct Dialogue {
    process: Running,
    keyboard: fs::File,
}

impl Dialogue {
    fn start(home: &Home) -> Self {
        let ((keyboard, input), mut command) = (terminal(), home.driga_command("setup"));
        command.stdin(input).stdout(fs::File::create(home.join("shown")).unwrap()).stderr(Stdio::piped());
        Self { process: Running(command.process_group(0).spawn().unwrap()), keyboard }
    }

    #[track_caller]
    fn asks(&mut self, question: &str) -> &mut Self {
        let (mut said, errors) = (Vec::new(), self.process.0.stderr.as_mut().unwrap());
        let mut byte = [0];
        while !said.ends_with(b"] ") && errors.read(&mut byte).unwrap() == 1 {
            said.extend(byte);
        }
        assert_contains(&String::from_utf8_lossy(&said), &[question]);
        self
    }

    fn answer(&mut self, line: &str) -> &mut Self {
        writeln!(self.keyboard, "{line}").unwrap();
        self
    }

    /// Its exit status, and the rest of its standard error.
    fn end(&mut self) -> (Option<i32>, String) {
        (self.process.status(), std::io::read_to_string(self.process.0.stderr.take().unwrap()).unwrap())
    }
}

fn shown(home: &Home) -> String {
    fs::read_to_string(home.join("shown")).unwrap()
}

#[test]
#[ignore = "needs the real CLIs"]
fn from_a_clean_home_setup_alone_leads_to_a_real_prompt_answered_in_the_tui() {
    let mut lab = Lab::new();
    offer(&lab.home, "systemctl", "exit 1");
    offer(&lab.home, "notify-send", "echo \"$@\" >>~/desktop");
    lab.home.set("PATH", format!("{}:{}", lab.home.join("bin").display(), std::env::var("PATH").unwrap()));
    let (lab, home) = (&lab, &lab.home);
    // Claude itself writes these others while it runs.
    let settings = || {
        let mut files = agents_files(home);
        let is_claudes = |path: &PathBuf| {
            [".claude", ".cache", ".local", ".config/mimeapps.list"].iter().any(|it| path.starts_with(it))
        };
        files.retain(|path, _| path.ends_with(CLAUDE) || !(is_claudes(path) || path.ends_with(".config")));
        files
    };
    let before = settings();

    let shell = lab.open("setup", &format!("{DRIGA} setup; read -r _"));
    shell.shows("add hooks and quota to ~/.claude/settings.json").shows("Go ahead?").press("y").press("Enter");
    shell.shows("Done. Run `driga`");
    assert_contains(&fs::read_to_string(home.join("desktop")).unwrap(), &["Driga's alerts work"]);

    let agent = lab.open("agent", "claude '%bash(touch allowed) %say(Over.)'");
    // The collector outlives the terminal that it was started from.
    lab.tmux(&["kill-session", "-t", "setup"]);
    prompts(home, 1);
    let top = lab.open("top", DRIGA);
    top.shows("collector · live").shows("│ touch allowed").press("Tab").shows("y allow");
    arm(&top, "y").press("Enter");
    eventually_eq(|| home.join("project/allowed").exists(), true);
    agent.shows("Over.");

    succeed(home, "setup --undo --yes");
    assert_eq!((settings(), &home.json("agents")["mode"]), (before, &json!("snapshot")));
}

#[test]
fn it_installs_everything_can_be_run_again_and_undo_restores_every_byte_and_directory() {
    let mut home = with_agents();
    // These two are installed, and have never run.
    ["gemini", "opencode"].iter().for_each(|agent| offer(&home, agent, ""));
    let mut other_profile = Claude::ended(&home, 1);
    for directory in [".claude-work", ".claude-backup-2026"] {
        other_profile.transcript = home.join(directory).join(format!("projects/any/{}.jsonl", other_profile.id));
        other_profile.title("At work").prompt("Go").say("Done");
    }
    home.write("elsewhere/pi/settings.json", "{}");
    home.set("PI_CODING_AGENT_DIR", home.join("elsewhere/pi").display());
    let settings = "notify_command = '/bin/cat >>~/alerts'\n";
    home.configure(settings);
    let before = agents_files(&home);

    let dry = succeed(&home, "setup --dry-run");
    assert_contains(&dry, &["+++ ~/.claude-work/settings.json", "+ExecStart=", "add the profile ~/.claude-work to"]);
    assert!(dry.ends_with("This was a dry run. Nothing has changed.\n"), "{dry}");
    assert_eq!(home.json("setup --dry-run")["data"]["collector"]["action"], "install_service");
    assert_eq!((agents_files(&home), home.join("data").exists(), calls(&home)), (before.clone(), false, vec![]));

    let (stop, done) = (StopsService(&home), succeed(&home, "setup --yes"));
    assert_contains(&done, &["added hooks and quota to ~/.claude/", "running as a systemd service", "Done."]);
    assert!(!done.contains("backup") && !done.contains("+++") && done.lines().count() < 20, "{done}");
    let states = list(&home.json("hooks")["data"]["files"])
        .iter()
        .map(|it| format!("{} {}", it["agent"], it["state"]))
        .collect::<Vec<_>>();
    let mut states: Vec<_> = states.iter().map(|state| state.replace('"', "").replace(" installed", "")).collect();
    states.sort();
    assert_eq!(states, ["claude", "claude", "codex untrusted", "copilot", "gemini", "opencode", "pi"]);
    assert_contains(&succeed(&home, "agents --all"), &["At work", "collector · live"]);
    assert_eq!(alerts(&home, 1)[0]["kind"], "test");

    let (installed, pid, _) = (agents_files(&home), main_pid(&home), calls(&home));
    assert_contains(&succeed(&home, "setup --yes"), &["nothing to change in ~/.claude/", "already running"]);
    assert_eq!((agents_files(&home), main_pid(&home), calls(&home)), (installed, pid, vec![]));

    // The variable that named a directory is not needed to find it again.
    let mut undo = home.driga_command("setup --undo --yes");
    assert_eq!(Output::of(undo.env_remove("PI_CODING_AGENT_DIR")).status, 0);
    drop(stop);
    assert_eq!((agents_files(&home), home.join("elsewhere/pi/extensions").exists()), (before, false));
    assert_eq!(fs::read_to_string(home.join(".config/driga/config.toml")).unwrap(), settings);
    assert_eq!(
        (home.join(UNIT).exists(), main_pid(&home), home.join("data/setup.json").exists()),
        (false, None, false)
    );
    assert_contains(&succeed(&home, "setup --undo --yes"), &["none has Driga's hooks", "none is installed"]);
}

#[test]
fn undo_removes_the_configuration_and_the_directories_that_setup_made() {
    for has_own_collector in [false, true] {
        let home = with_agents();
        home.write(".claude-work/settings.json", r#"{"model": "opus"}"#);
        fs::remove_dir(home.join(".config")).unwrap();
        let (_collector, _stop) = (has_own_collector.then(|| home.collect()), StopsService(&home));
        let reads_profile = || home.driga("config show").stdout.contains(".claude-work");
        // The second round shows that the first left no settings behind for a collector to keep.
        for _ in 0..2 {
            assert_contains(&succeed(&home, "setup --yes"), &["added the profile ~/.claude-work"]);
            eventually_eq(|| fs::read_to_string(home.join("data/last-config.toml")).unwrap().contains("roots"), true);
            succeed(&home, "setup --undo --yes");
            assert!(!home.join(".config").exists());
            eventually_eq(reads_profile, false);
        }
    }
}

#[test]
fn undo_keeps_a_blank_configuration_and_empty_directories_that_were_there() {
    let home = with_agents();
    home.write(".claude-work/settings.json", r#"{"model": "opus"}"#);
    let (config, units) = (home.write(".config/driga/config.toml", "\n"), home.join(".config/systemd/user"));
    fs::create_dir_all(&units).unwrap();
    let _stop = StopsService(&home);
    for _ in 0..2 {
        assert_contains(&succeed(&home, "setup --yes"), &["added the profile ~/.claude-work"]);
        succeed(&home, "setup --undo --yes");
        assert_eq!((fs::read_to_string(&config).unwrap().as_str(), fs::read_dir(&units).unwrap().count()), ("\n", 0));
    }
}

#[test]
fn a_configuration_that_is_read_only_or_missing_for_now_is_left_alone() {
    let home = without_manager();
    let mut other_profile = Claude::ended(&home, 1);
    other_profile.transcript = home.join(format!(".claude-work/projects/any/{}.jsonl", other_profile.id));
    other_profile.prompt("Go").say("Done");
    let (settings, warning) = ("retention = '9999d'\n", "~/.claude-work is not read until you add it");
    let config = home.write(".config/driga/config.toml", settings);
    fs::set_permissions(&config, fs::Permissions::from_mode(0o444)).unwrap();
    let _collector = home.collect();
    assert_contains(&succeed(&home, "setup --yes"), &[warning]);
    assert_eq!(fs::read_to_string(&config).unwrap(), settings);

    // The collector keeps the long retention while there is no file.
    fs::remove_file(&config).unwrap();
    assert_contains(&succeed(&home, "setup --yes"), &[warning]);
    assert_contains(&home.driga("config show").stdout, &["does not exist", "9999d"]);
}

#[test]
fn a_mistake_in_the_configuration_does_not_hold_up_removal() {
    let roots = "[roots]\nclaude = ['~/.work']\n";
    for (mistake, removal) in [("retention = 1", "hooks uninstall --yes"), ("retention = = ", "setup --undo --yes")] {
        let home = without_manager();
        home.write(".work/settings.json", "{}");
        home.configure(roots);
        let (before, _stop) = (agents_files(&home), StopsService(&home));
        succeed(&home, if removal.starts_with("setup") { "setup --yes" } else { "hooks install --yes" });
        assert_ne!(agents_files(&home), before);
        home.configure(&format!("{mistake}\n{roots}"));
        let output = home.driga(removal);
        assert_eq!((output.status, home.join("data/background.pid").exists()), (0, false), "{output:?}");
        assert_contains(&output.stderr, &["line 1", "`driga config edit`"]);
        assert_eq!(agents_files(&home), before);
    }
}

#[test]
fn in_the_home_directory_the_users_own_status_line_is_not_taken_for_a_projects() {
    let home = with_agents();
    home.write(".claude-work/settings.json", "{}");
    let plan = Output::of(home.driga_command("setup --dry-run").current_dir(&home.path)).stdout;
    assert_contains(&plan, &["Your own status line is kept", "quota to ~/.claude-work/"]);
    assert!(!plan.contains("no quota"), "{plan}");
}

#[test]
fn a_profile_needs_no_transcript_but_another_programs_directory_is_not_one() {
    let home = with_agents();
    home.write(".claude-work/settings.json", r#"{"model": "opus"}"#);
    home.write(".claude-mem/settings.json", r#"{"CLAUDE_MEM_MODEL": "opus"}"#);
    [".job", ".claude-empty"].iter().for_each(|directory| fs::create_dir(home.join(directory)).unwrap());
    let mut claude = home.command(StandIn::program(&home, "claude"));
    let _running = StandIn::of(claude.env("CLAUDE_CONFIG_DIR", home.join(".job")));
    assert_contains(&succeed(&home, "setup --dry-run"), &["add the profiles ~/.claude-work, ~/.job to"]);
}

#[test]
fn a_test_alert_that_fails_is_quoted_and_not_called_done() {
    let home = without_manager();
    home.configure("notify_command = 'echo no such topic >&2; exit 3'\n");
    let (_stop, said) = (StopsService(&home), succeed(&home, "setup --yes"));
    assert_contains(&said, &["(exit status: 3): no such topic", "but the test alert failed"]);
    assert!(!said.contains("Done."), "{said}");
}

#[test]
fn doctor_does_not_tick_an_agent_for_its_empty_spool() {
    let home = Home::new();
    fs::create_dir_all(home.join("data/spool/copilot")).unwrap();
    let findings = home.json("doctor")["data"]["findings"].clone();
    let levels = list(&findings).iter().filter(|it| it["subject"] == "copilot").map(|it| text(&it["level"]));
    assert_eq!(Vec::from_iter(levels), ["note"]);
}

#[test]
fn the_test_alert_links_to_the_page_as_other_alerts_do() {
    let home = without_manager();
    home.configure("notify_command = '/bin/cat >>~/alerts'\n");
    let _collector = home.collect();
    let port = home.json("web")["data"]["port"].clone();
    succeed(&home, "setup --yes");
    assert_eq!(alerts(&home, 1)[0]["url"], format!("http://127.0.0.1:{port}"));
}

#[test]
fn with_no_manager_the_collector_in_the_background_can_be_seen_stopped_and_replaced_by_a_service() {
    let home = without_manager();
    let (_stop, done) = (StopsService(&home), home.json("setup --yes")["data"]["collector"].clone());
    let service = |verb: &str| {
        let data = home.json(&format!("service {verb}"))["data"].clone();
        (text(&data["manager"]).to_owned() + " " + text(&data["state"]), data["pid"].clone())
    };
    assert_eq!(service("status"), ("background running".into(), done["pid"].clone()));
    assert_eq!(service("stop"), ("background stopped".into(), Value::Null));
    assert_eq!(home.json("agents")["mode"], "snapshot");

    // As after a reboot: the collector is gone, and its pid is another program's.
    kill(service("start").1.as_u64().unwrap());
    eventually_eq(|| service("status").0, "background stopped");
    let mut bystander = StandIn::start(&home, "editor");
    home.write("data/background.pid", bystander.pid().to_string());
    succeed(&home, "setup --undo --yes");
    assert_eq!(bystander.run("echo alive"), "alive");

    succeed(&home, "setup --yes");
    fs::remove_file(home.join("no-bus")).unwrap();
    assert_contains(&succeed(&home, "setup --yes"), &["running as a systemd service"]);
    assert_eq!(service("status"), ("systemd running".into(), json!(main_pid(&home))));
}

#[test]
fn a_collector_that_the_user_started_is_neither_doubled_nor_stopped() {
    for (home, says) in [(without_manager(), "already running"), (with_agents(), "It takes over when")] {
        let mut collector = home.collect();
        assert_contains(&succeed(&home, "setup --yes"), &[says, &format!("process {}", collector.0.id())]);
        assert_contains(&succeed(&home, "setup --undo --yes"), &["is left running"]);
        assert_eq!((collector.0.try_wait().unwrap(), home.join("data/background.pid").exists()), (None, false));
    }
}

#[test]
fn a_broken_file_or_service_does_not_hold_up_the_rest_and_later_edits_survive_undo() {
    let mut home = with_agents();
    home.write(".gemini/settings.json", "{\"a\":");
    // Not even root can write here.
    symlink("/proc/driga-hooks.json", home.join(".codex/hooks.json")).unwrap();
    fs::set_permissions(home.write(".qwen/settings.json", "{}"), fs::Permissions::from_mode(0o444)).unwrap();
    home.set("SERVICE_PROGRAM", "/bin/false");
    let output = home.driga("setup --yes");
    assert_eq!(output.status, 1, "{output:?}");
    let failed: Vec<_> = output.stdout.lines().filter_map(|line| line.strip_prefix("✗ ")?.split(' ').next()).collect();
    assert_eq!(failed, ["codex", "gemini", "qwen", "collector"]);
    assert_contains(
        &output.stdout,
        &["✓ claude", "✓ copilot", "settings.json is left alone: line 1", "read-only", "service logs"],
    );

    let edited = fs::read_to_string(home.join(CLAUDE)).unwrap().replace("\"opus\"", "\"sonnet\"");
    home.write(CLAUDE, edited);
    home.write(".copilot/hooks/mine.json", "{}");
    succeed(&home, "setup --undo --yes");
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&fs::read_to_string(home.join(CLAUDE)).unwrap()), parse(&ODD_SETTINGS.replace("opus", "sonnet")));
    assert_eq!(home.files(".copilot"), [home.join(".copilot/hooks/mine.json")]);
}

#[test]
fn with_no_agent_it_still_starts_the_collector_and_says_what_to_do_later() {
    let home = with_fake_systemd();
    let (_stop, done) = (StopsService(&home), succeed(&home, "setup --yes"));
    assert_contains(&done, &["none found. After you install one", "running as a systemd service", "`notify-send`"]);
    assert_eq!(Vec::from_iter(agents_files(&home).into_keys()), [PathBuf::from(".config")]);
}

#[test]
fn nothing_changes_without_the_users_own_yes() {
    let home = without_manager();
    let (before, _stop) = (agents_files(&home), StopsService(&home));
    assert_contains(&home.driga("setup").stderr, &["no terminal", "--yes"]);
    let mut agent = StandIn::start(&home, "claude");
    for option in ["--yes", "--undo --yes", "--dry-run"] {
        assert_contains(&agent.run(&format!("{DRIGA} setup {option} 2>&1")), &["an agent cannot change hooks"]);
    }
    drop(agent);

    let mut declined = Dialogue::start(&home);
    declined.asks("Go ahead? [y/N, or d for the diff]");
    assert!(shown(&home).lines().count() < 12 && !shown(&home).contains("+++"), "{}", shown(&home));
    declined.answer("d").asks("Go ahead?");
    assert_contains(&shown(&home), &["+++ ~/.codex/hooks.json"]);
    assert_eq!(declined.answer("").end(), (Some(1), "Cancelled. Nothing was changed.\n".into()));

    let mut overtaken = Dialogue::start(&home);
    overtaken.asks("Go ahead?");
    home.write(CLAUDE, "{}");
    assert_contains(&overtaken.answer("y").end().1, &["a file changed after the diff was made"]);
    home.write(CLAUDE, ODD_SETTINGS);
    assert_eq!((agents_files(&home), home.join("data").exists()), (before, false));

    assert_eq!(Dialogue::start(&home).asks("Go ahead?").answer("y").end(), (Some(0), String::new()));
    assert_contains(&shown(&home), &["✓ claude", "running in the background"]);
    assert_eq!(home.json("agents")["mode"], "collector");
}

#[test]
fn ctrl_c_half_way_says_what_to_do_and_either_way_out_works() {
    for way_out in ["setup --yes", "setup --undo --yes"] {
        let mut home = with_agents();
        let before = agents_files(&home);
        // This service never answers, so the command is still waiting for it after the hooks are in.
        offer(&home, "never", "exec /bin/sleep 60");
        home.set("SERVICE_PROGRAM", home.join("bin/never").display());
        let mut dialogue = Dialogue::start(&home);
        dialogue.asks("Go ahead?").answer("y");
        eventually(|| calls(&home).iter().any(|it| it.starts_with("restart")).then_some(()).ok_or("no start".into()));
        kill_process_group(Pid::from_child(&dialogue.process.0), Signal::INT).unwrap();
        let (status, said) = dialogue.end();
        assert!(status == Some(1) && said.contains("`driga setup` installs the rest"), "{status:?} {said}");

        home.set("SERVICE_PROGRAM", env!("CARGO_BIN_EXE_drigad"));
        let (_stop, is_undone) = (StopsService(&home), way_out.contains("undo"));
        succeed(&home, way_out);
        assert_eq!((agents_files(&home) == before, main_pid(&home).is_none()), (is_undone, is_undone));
    }
}

#[test]
fn it_lists_only_the_sessions_that_started_before_their_hooks() {
    let home = with_agents();
    let (_stop, _reloads, older) = (StopsService(&home), Claude::live(&home, 1), StandIn::start(&home, "codex"));
    let listed = || {
        let restarts = home.json("setup --yes")["data"]["hooks"]["restarts"].clone();
        Vec::from_iter(list(&restarts).iter().map(|it| text(&it["session"]["agent"]).to_owned()))
    };
    assert_eq!(listed(), ["codex"]);
    assert_contains(&succeed(&home, "setup --yes"), &["Restart these sessions", "  codex "]);
    drop(older);
    // A start time is known only to the nearest tick of the clock, and the boot time to the nearest second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let _restarted = StandIn::start(&home, "codex");
    assert_eq!(listed(), [""; 0]);
}

#[tokio::test]
async fn the_collector_points_to_setup_only_for_a_wait_that_it_would_make_answerable() {
    let home = with_agents();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let connection = home.connect().await;
    let hint_once = async |waiting| loop {
        let flow = connection.flow().get_flow(driga_proto::v1::GetFlowRequest::default()).await.unwrap();
        let flow = flow.into_inner().data.unwrap();
        if flow.counts.unwrap().waiting == waiting {
            break flow.display_setup_hint;
        }
    };
    let hint = async |waiting| tokio::time::timeout(crate::support::PATIENCE, hint_once(waiting)).await.unwrap();
    assert_eq!(hint(0).await, "");
    claude.prompt("Go").call("one", "Bash", json!({"command": "ls"})).status("waiting", Some("permission prompt"));
    assert_eq!(hint(1).await, "To answer Claude's next prompts here, run `driga setup` in a terminal.");

    // Settings that do not parse give no hint, even after a change that keeps the file's size and time.
    let overwrite = |text: &str| {
        let mut file = fs::File::options().write(true).open(home.join(CLAUDE)).unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        file.write_all(text.as_bytes()).and_then(|()| file.set_modified(modified)).unwrap();
    };
    overwrite("]");
    assert_eq!(hint(1).await, "");
    overwrite("{");
    assert_ne!(hint(1).await, "");
    home.json("hooks install claude --yes");
    assert_eq!(hint(1).await, "");
}
