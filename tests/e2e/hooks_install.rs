//! `driga hooks`, and what `doctor` says about them.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::lab::Lab;
use crate::support::{Home, Output, assert_contains, eventually, list, terminal, text};

const DRIGA: &str = env!("CARGO_BIN_EXE_driga");
const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/hooks.json";
const GEMINI: &str = ".gemini/settings.json";
const COPILOT: &str = ".copilot/hooks/driga.json";

fn with_every_agent() -> Home {
    let home = Home::new();
    [".claude", ".codex", ".gemini", ".copilot"].iter().for_each(|root| fs::create_dir(home.join(root)).unwrap());
    home
}

#[track_caller]
fn succeed(home: &Home, arguments: &str) -> Output {
    let output = home.driga(arguments);
    assert_eq!(output.status, 0, "{output:?}");
    output
}

fn read(home: &Home, path: &str) -> String {
    fs::read_to_string(home.join(path)).unwrap()
}

fn parsed(home: &Home, path: &str) -> Value {
    serde_json::from_str(&read(home, path)).unwrap()
}

fn states(home: &Home) -> Vec<String> {
    let answer = home.json("hooks");
    list(&answer["data"]["files"]).iter().map(|it| format!("{} {}", text(&it["agent"]), text(&it["state"]))).collect()
}

/// Each as "level subject: message → fix".
fn diagnosis(home: &Home) -> String {
    let line = |it: &Value| {
        format!("{} {}: {} → {}\n", text(&it["level"]), text(&it["subject"]), text(&it["message"]), text(&it["fix"]))
    };
    list(&home.json("doctor")["data"]["findings"]).iter().map(line).collect()
}

fn group(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command}]})
}

/// Driga as if it were installed in another directory.
fn copy_binaries(home: &Home, directory: &str) -> PathBuf {
    fs::create_dir(home.join(directory)).unwrap();
    // In a child, since a file that this process has open for writing cannot be run by another test's fork.
    let copied = Output::of(home.command("cp").args([DRIGA, env!("CARGO_BIN_EXE_drigad")]).arg(home.join(directory)));
    assert_eq!(copied.status, 0, "{copied:?}");
    home.join(directory).join("driga")
}

#[test]
fn each_agent_gets_its_events_in_its_own_format() {
    let home = with_every_agent();
    assert_eq!(states(&home), ["claude missing", "codex missing", "gemini missing", "copilot missing"]);
    assert_contains(
        &succeed(&home, "hooks install --yes").stdout,
        &[
            "+++ ~/.claude/settings.json",
            "Restart running sessions of codex, copilot, gemini",
            "review the hooks",
            "`driga setup`",
        ],
    );

    let driga = Path::new(DRIGA).canonicalize().unwrap();
    let launcher = format!("DRIGA_DATA_DIR='{}' '{}'", home.join("data").display(), driga.display());
    let expected = |agent: &str, events: &str, item: fn(String) -> Value| -> Value {
        let command = |event| format!(r#"{launcher} hook {agent} {event} "$PPID" >/dev/null 2>&1 || true"#);
        events.split_whitespace().map(|event| (event, json!([item(command(event))]))).collect()
    };
    let mut claude = expected(
        "claude",
        "SessionStart UserPromptSubmit Notification Stop SessionEnd",
        |command| json!({"hooks": [{"type": "command", "command": command, "timeout": 5, "async": true}]}),
    );
    let answering = format!(r#"{launcher} hook claude PermissionRequest "$PPID" 2>/dev/null || true"#);
    claude["PermissionRequest"] = json!([{"hooks": [{"type": "command", "command": answering, "timeout": 660}]}]);
    let codex = expected(
        "codex",
        "SessionStart UserPromptSubmit PermissionRequest Stop SessionEnd",
        |command| json!({"hooks": [{"type": "command", "command": command, "timeout": 3}]}),
    );
    let gemini = expected(
        "gemini",
        "SessionStart BeforeAgent Notification AfterAgent SessionEnd",
        |command| json!({"hooks": [{"type": "command", "command": command, "timeout": 5000}]}),
    );
    let copilot = expected(
        "copilot",
        "sessionStart userPromptSubmitted preToolUse postToolUse postToolUseFailure notification agentStop \
         errorOccurred subagentStart sessionEnd",
        |command| json!({"type": "command", "bash": command, "timeoutSec": 5}),
    );
    let recorder = format!(r#"{launcher} hook claude StatusLine "$PPID" >/dev/null 2>&1 || true"#);
    assert_eq!(parsed(&home, CLAUDE), json!({"hooks": claude, "statusLine": {"type": "command", "command": recorder}}));
    assert_eq!(parsed(&home, CODEX), json!({"hooks": codex}));
    assert_eq!(parsed(&home, GEMINI), json!({"hooks": gemini}));
    assert_eq!(parsed(&home, COPILOT), json!({"version": 1, "hooks": copilot}));
    assert_eq!(states(&home), ["claude installed", "codex untrusted", "gemini installed", "copilot installed"]);

    succeed(&home, "hooks uninstall --yes");
    assert_eq!(home.files(""), [] as [PathBuf; 0]);

    succeed(&home, "hooks install copilot --yes");
    home.write(COPILOT, parsed(&home, COPILOT).to_string());
    succeed(&home, "hooks uninstall copilot --yes");
    assert!(!home.join(COPILOT).exists());
}

#[test]
fn only_existing_or_named_directories_are_covered_and_every_root_is() {
    let mut home = Home::new();
    home.variables.clear();
    assert_contains(&succeed(&home, "hooks install --yes").stdout, &["No agent's directory exists"]);
    assert!(!home.join(".claude").exists() && !diagnosis(&home).contains("hooks install claude"));

    home.set("COPILOT_HOME", home.join("pilot").display());
    home.configure("[roots]\nclaude = ['~/work', '~/linked', '~/unmounted']");
    home.write("work/settings.json", "{}");
    fs::create_dir(home.join("linked")).unwrap();
    symlink("../work/settings.json", home.join("linked/settings.json")).unwrap();
    succeed(&home, "hooks install claude --yes");
    succeed(&home, "hooks install copilot --yes");
    assert_eq!(states(&home), ["claude installed", "claude installed", "claude installed", "copilot installed"]);
    assert!(home.join("pilot/hooks/driga.json").exists() && !home.join("unmounted").exists());
    assert!(!read(&home, CLAUDE).contains("DRIGA_DATA_DIR"));
    assert_eq!(home.driga("hooks install cursor --yes").status, 2);
}

#[test]
fn nothing_is_written_without_consent() {
    let home = Home::new();
    home.write(CLAUDE, "{}");
    for command in ["hooks install", "hooks uninstall"] {
        let refused = home.driga(command);
        assert_eq!((refused.status, refused.stdout.as_str()), (1, ""));
        assert_contains(&refused.stderr, &["--yes"]);
    }
    assert_contains(&succeed(&home, "hooks install --dry-run --yes").stdout, &["\n-{}\n", "+    \"Stop\": ["]);
    let plan = home.json("hooks install --dry-run")["data"].clone();
    assert_eq!((&plan["applied"], plan["changes"][0]["diff"].is_string()), (&json!(false), true));
    assert_eq!((home.files(""), read(&home, CLAUDE)), (vec![home.join(CLAUDE)], "{}".into()));
}

#[test]
fn on_a_terminal_it_asks_and_then_refuses_a_file_that_changed_meanwhile() {
    let home = Home::new();
    home.write(CLAUDE, "{}");
    let answer = |line: &str, meanwhile: &dyn Fn()| {
        let (mut keyboard, terminal) = terminal();
        let mut command = home.driga_command("hooks install");
        let mut child = command.stdin(terminal).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut question = [0; 21];
        child.stderr.as_mut().unwrap().read_exact(&mut question).unwrap();
        assert_eq!(&question, b"Change 1 file? [y/N] ");
        meanwhile();
        writeln!(keyboard, "{line}").unwrap();
        Output::from(child.wait_with_output().unwrap())
    };
    assert_eq!((answer("", &|| ()).status, read(&home, CLAUDE)), (1, "{}".into()));

    let raced = answer("y", &|| _ = home.write(CLAUDE, r#"{"model": "opus"}"#));
    assert_eq!((raced.status, read(&home, CLAUDE)), (1, r#"{"model": "opus"}"#.into()));
    assert_contains(&raced.stderr, &["changed after the diff was made"]);

    assert_eq!((answer("Y", &|| ()).status, states(&home)), (0, vec!["claude installed".into()]));
}

#[test]
fn an_agent_can_see_the_status_but_neither_a_diff_nor_a_change() {
    let home = Home::new();
    home.write(CLAUDE, r#"{"env": {"KEY": "SECRET"}}"#);
    let mut claude = Claude::live(&home, 1);
    let mut run = |arguments| claude.process.as_mut().unwrap().run(&format!("{DRIGA} hooks {arguments} 2>&1; echo $?"));
    for arguments in ["install --dry-run", "install --yes", "uninstall --yes"] {
        assert_eq!(run(arguments), "error: an agent cannot change hooks; run this in your own terminal\n1");
    }
    assert_contains(&run("status"), &["missing"]);
    assert_eq!(read(&home, CLAUDE), r#"{"env": {"KEY": "SECRET"}}"#);
}

#[test]
fn the_link_mode_comments_and_layout_stay_and_a_second_install_touches_nothing() {
    let home = Home::new();
    let original =
        "// mine\r\n{\r\n\t\"z\": 1, // why\r\n\t\"hooks\": {\r\n\t\t/* none yet */\r\n\t},\r\n\t\"a\": 2\r\n}\r\n";
    let real = home.write("dotfiles/gemini.json", original);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.join(".gemini")).unwrap();
    symlink("../dotfiles/gemini.json", home.join(GEMINI)).unwrap();
    let backup = PathBuf::from(text(&home.json("hooks install --yes")["data"]["changes"][0]["backup"]));

    let installed = read(&home, GEMINI);
    assert!(
        installed.starts_with("// mine\r\n{\r\n\t\"z\": 1, // why\r\n") && installed.ends_with("\t\"a\": 2\r\n}\r\n")
    );
    assert_contains(&installed, &["/* none yet */", "\r\n\t\t\"AfterAgent\": [\r\n\t\t\t{\r\n"]);
    assert_eq!(installed.matches('\n').count(), installed.matches("\r\n").count());
    let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
    assert_eq!((home.join(GEMINI).is_symlink(), mode(&real), mode(&backup)), (true, 0o640, 0o600));
    assert_eq!(fs::read_to_string(&backup).unwrap(), original);

    let stamp = || real.metadata().map(|it| (it.ino(), it.modified().unwrap())).unwrap();
    let before = stamp();
    assert_contains(&succeed(&home, "hooks install --yes").stdout, &["already installed"]);
    assert_eq!(stamp(), before);

    // With an edit since, only Driga's entries go.
    fs::write(&real, installed.replace("\"a\": 2", "\"a\": 3")).unwrap();
    succeed(&home, "hooks uninstall --yes");
    assert_eq!((read(&home, GEMINI), home.join(GEMINI).is_symlink()), (original.replace("\"a\": 2", "\"a\": 3"), true));
}

/// Settings with some of the user's own hooks, laid out at random.
fn random_settings(random: &mut Rng, with_comments: bool) -> String {
    let mut settings = json!({});
    for (name, value) in [("env", json!({"A": "é \\ // \"x\""})), ("model", json!(1.5)), ("hooks", json!({}))] {
        if random.u8(..3) > 0 {
            settings[name] = value;
        }
    }
    for event in ["SessionStart", "Stop", "PreToolUse", "SessionEnd"] {
        if settings["hooks"].is_object() && random.u8(..3) == 0 {
            settings["hooks"][event] = (0..random.u8(..3)).map(|number| group(&format!("say {number}"))).collect();
        }
    }
    let newline = random.choice(["\n", "\r\n"]).unwrap();
    let (indent, is_one_line) = (random.choice(["  ", "    ", "\t", ""]).unwrap(), random.u8(..4) == 0);
    let mut laid_out = String::new();
    for line in serde_json::to_string_pretty(&settings).unwrap().lines() {
        let depth = if is_one_line { 0 } else { (line.len() - line.trim_start().len()) / 2 };
        laid_out += &(indent.repeat(depth) + line.trim_start());
        laid_out += &match random.u8(..12) {
            0 if with_comments => format!(" // kept{newline}"),
            1 if with_comments => " /* kept */ ".into(),
            2 => " ".into(),
            3 if !is_one_line => newline.repeat(2),
            _ => newline.repeat(usize::from(!is_one_line)),
        };
    }
    laid_out
}

#[test]
fn installing_then_uninstalling_restores_every_byte() {
    let (home, mut random) = (Home::new(), Rng::with_seed(7));
    let fixed = ["", " \n", "{}", r#"{"hooks": {}}"#, r#"{"hooks":{"Stop":[]},"a":1}"#];
    let (mut files, mut roots) = (Vec::new(), String::from("[roots]\n"));
    for (agent, file) in [("claude", "settings.json"), ("codex", "hooks.json"), ("gemini", "settings.json")] {
        let mut texts: Vec<_> = (0..60).map(|_| random_settings(&mut random, agent == "gemini")).collect();
        texts.extend(fixed.map(String::from));
        texts.extend((agent == "claude").then(|| "\u{feff}{\n  \"a\": 1\n}\n".into()));
        roots += &format!("{agent} = {:?}\n", (0..texts.len()).map(|it| format!("~/{agent}{it}")).collect::<Vec<_>>());
        files.extend(texts.into_iter().enumerate().map(|(index, text)| (format!("{agent}{index}/{file}"), text)));
    }
    home.configure(&roots);
    files.iter().for_each(|(path, text)| _ = home.write(path, text));
    let listing = home.files("");
    let marks = |text: &str| ["kept", "say ", "\u{feff}"].map(|mark| text.matches(mark).count());

    succeed(&home, "hooks install --yes");
    for (path, original) in &files {
        let installed = read(&home, path);
        assert!(installed.contains(" SessionEnd \\\"$PPID") && marks(&installed) == marks(original), "{installed}");
    }
    assert!(list(&home.json("hooks install --yes")["data"]["changes"]).iter().all(|it| it["diff"].is_null()));
    succeed(&home, "hooks uninstall --yes");
    files.iter().for_each(|(path, original)| assert_eq!(&read(&home, path), original, "{path}"));
    assert_eq!(home.files(""), listing);

    // After an edit the backup is no help, and still nothing of the user's is lost.
    succeed(&home, "hooks install --yes");
    files.iter().for_each(|(path, _)| _ = home.write(path, read(&home, path).replacen('{', "{\"added\": 1,", 1)));
    succeed(&home, "hooks uninstall --yes");
    for (path, original) in &files {
        let left = read(&home, path);
        assert!(
            left.contains("added") && !left.contains("driga") && marks(&left) == marks(original),
            "{original}\n{left}"
        );
    }
}

#[test]
fn a_file_that_its_agent_would_not_parse_is_left_alone_and_the_others_proceed() {
    for (path, content, cause) in [
        (CLAUDE, &b"{\n  \"a\": 1,\n  // no\n  \"b\": 2\n}"[..], "line 3"),
        (CLAUDE, b"{\n  \"a\": 1\n  \"b\": 2\n}", "line 3"),
        (CLAUDE, b"{\n  \"hooks\": []\n}", "line 2: \"hooks\" must be an object"),
        (CLAUDE, b"{\"hooks\": {\n\n\"Stop\": {}}}", "line 3: \"Stop\" must be a list"),
        (CLAUDE, b"{\"hooks\": {},\n\"hooks\": {}}", "line 2: \"hooks\" is there twice"),
        (CLAUDE, b"\n[]", "line 2: the settings must be an object"),
        (CLAUDE, b"{\n\"a\": \"\xe9\"}", "line 2: it is not UTF-8"),
        (GEMINI, b"/* a\nb */ {\n\"a\": 1,}", "line 3"),
        (CODEX, b"\xef\xbb\xbf{}", "line 1: codex does not accept a byte order mark"),
    ] {
        let home = with_every_agent();
        home.write(path, content);
        let output = home.driga("hooks install --yes");
        assert_contains(&output.stderr, &[&format!("~/{path} is left alone: {cause}")]);
        assert_eq!((output.status, fs::read(home.join(path)).unwrap()), (1, content.to_vec()));
        assert_contains(&states(&home).join(", "), &["unreadable", "copilot installed"]);
    }
}

#[test]
fn a_deleted_binary_leaves_harmless_hooks_that_are_reported_and_updated_in_place() {
    let home = with_every_agent();
    let original = json!({"hooks": {"Stop": [group("first")]}}).to_string();
    [CLAUDE, CODEX].iter().for_each(|path| _ = home.write(path, &original));
    let moved = copy_binaries(&home, "it's \"a\" $dir");
    assert_eq!(Output::of(home.command(&moved).args(["hooks", "install", "--yes"])).status, 0);
    let handlers = [CLAUDE, CODEX, GEMINI, COPILOT].into_iter().flat_map(|path| {
        let events = parsed(&home, path)["hooks"].as_object().unwrap().clone();
        events.into_iter().map(|(_, items)| list(&items).last().unwrap().clone())
    });
    let commands: Vec<_> =
        handlers.map(|it| it["bash"].as_str().unwrap_or(text(&it["hooks"][0]["command"])).to_owned()).collect();
    let run = |command: &str| Output::of(home.command("sh").args(["-c", command]));

    fs::remove_file(&moved).unwrap();
    assert_eq!(commands.len(), 26);
    for command in &commands {
        let Output { status, stdout, stderr } = run(command);
        assert_eq!((status, stdout + &stderr), (0, String::new()), "{command}");
    }
    // The quoting reaches whatever is at that path, and only the hook that answers is heard.
    symlink("/bin/echo", &moved).unwrap();
    let heard: String = commands.iter().map(|command| run(command).stdout).collect();
    assert_eq!(heard, format!("hook claude PermissionRequest {}\n", std::process::id()));

    assert_eq!(states(&home), ["claude stale", "codex stale", "gemini stale", "copilot stale"]);
    assert_contains(
        &diagnosis(&home),
        &["warning codex: the hooks in ~/.codex/hooks.json are stale", "install codex`"],
    );
    let mut codex = parsed(&home, CODEX);
    codex["hooks"]["Stop"].as_array_mut().unwrap().push(group("last"));
    home.write(CODEX, codex.to_string());
    assert_eq!(succeed(&home, "hooks install --yes").stderr, "");
    let stop = parsed(&home, CODEX)["hooks"]["Stop"].clone();
    assert_eq!((list(&stop).len(), &stop[0], &stop[2]), (3, &group("first"), &group("last")));
    assert!(!stop.to_string().contains("$dir"));

    assert_contains(&succeed(&home, "hooks uninstall --yes").stderr, &["codex: your own hooks change position"]);
    assert_eq!(parsed(&home, CODEX), json!({"hooks": {"Stop": [group("first"), group("last")]}}));
    assert_eq!((read(&home, CLAUDE), home.join(GEMINI).exists()), (original, false));
}

#[test]
fn an_old_claude_is_not_given_an_event_that_it_would_reject() {
    let home = Home::new();
    let used = |number, version: &str| {
        let claude = Claude::ended(&home, number);
        let mut row = claude.reply_row(json!({"type": "text", "text": "hi"}));
        row["version"] = version.into();
        claude.write(&row);
    };
    used(1, "2.0.9");
    assert_contains(&succeed(&home, "hooks install --yes").stderr, &["PermissionRequest is left out", "2.0.9"]);
    assert_eq!(
        (read(&home, CLAUDE).contains("PermissionRequest"), states(&home)),
        (false, vec!["claude installed".into()])
    );
    used(2, "2.0.45");
    assert_eq!(states(&home), ["claude stale"]);
    succeed(&home, "hooks install --yes");
    assert!(read(&home, CLAUDE).contains("PermissionRequest"));
}

#[test]
fn doctor_names_each_problem_with_its_fix() {
    let home = with_every_agent();
    home.write(CLAUDE, r#"{"disableAllHooks": true}"#);
    home.write(GEMINI, r#"{"hooksConfig": {"enabled": false}}"#);
    assert_contains(&succeed(&home, "hooks install claude --yes").stderr, &["disableAllHooks is true"]);
    succeed(&home, "hooks install codex --yes");
    let outdated = format!("[hooks.state.'{}:stop:0:0']\ntrusted_hash = 'sha256:00'", home.join(CODEX).display());
    home.write(".codex/config.toml", outdated);
    home.in_both_modes(|| {
        assert_contains(
            &diagnosis(&home),
            &[
                "ok claude: hooks are installed in ~/.claude/settings.json",
                "warning claude: no hook runs while disableAllHooks is true in ~/.claude/settings.json → Remove",
                "warning gemini: no hook runs while hooksConfig.enabled is false",
                "note copilot: no hooks in ~/.copilot/hooks/driga.json → Run `driga setup`, or for this agent alone `driga hooks install copilot`",
                "untrusted, so Codex skips SessionStart, UserPromptSubmit, PermissionRequest, Stop, SessionEnd → Start",
            ],
        );
    });
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_hooks_are_untrusted_until_codex_records_their_review() {
    let lab = Lab::new();
    // Codex names the file by the link, and Driga by where it leads.
    fs::rename(lab.home.join(".codex"), lab.home.join("elsewhere")).unwrap();
    symlink("elsewhere", lab.home.join(".codex")).unwrap();
    lab.home.write(CODEX, json!({"hooks": {"Stop": [group("true")]}}).to_string());
    succeed(&lab.home, "hooks install codex --yes");
    let state = || lab.home.json("hooks status codex")["data"]["files"][0]["state"].clone();
    assert_eq!(state(), "untrusted");

    lab.trust_codex_hooks();
    let listed = lab.codex_hooks();
    assert_eq!((&listed["warnings"], &listed["errors"]), (&json!([]), &json!([])));
    assert_eq!(
        list(&listed["hooks"]).iter().map(|hook| text(&hook["trustStatus"])).collect::<Vec<_>>(),
        ["trusted"; 6]
    );
    assert_eq!(state(), "installed");

    let switched_off = read(&lab.home, ".codex/config.toml").replace("trusted_hash", "enabled = false\ntrusted_hash");
    lab.home.write(".codex/config.toml", switched_off);
    assert!(list(&lab.codex_hooks()["hooks"]).iter().all(|hook| hook["enabled"] == false));
    assert_eq!(state(), "untrusted");
}

#[test]
#[ignore = "needs the real CLIs"]
fn every_real_agent_runs_the_installed_commands() {
    let lab = Lab::new();
    let driga = copy_binaries(&lab.home, "my bin");
    assert_eq!(Output::of(lab.home.command(&driga).args(["hooks", "install", "--yes"])).status, 0);
    lab.trust_codex_hooks();
    fs::remove_file(&driga).unwrap();
    lab.home.write(&driga, "#!/bin/sh\nkill -0 \"$4\" && echo \"$2 $3\" >>\"$DRIGA_DATA_DIR.calls\"\n");
    fs::set_permissions(&driga, Permissions::from_mode(0o755)).unwrap();

    for (agent, flag, event) in [
        ("claude", "-p", "UserPromptSubmit"),
        ("codex", "exec", "Stop"),
        ("gemini", "-p", "AfterAgent"),
        ("copilot", "-p", "agentStop"),
    ] {
        let output = Output::of(lab.home.command(agent).args([flag, "hello"]));
        assert_eq!(output.status, 0, "{output:?}");
        eventually(|| {
            let calls = fs::read_to_string(lab.home.join("data.calls")).unwrap_or_default();
            if calls.contains(&format!("{agent} {event}\n")) { Ok(()) } else { Err(format!("{calls}{output:?}")) }
        });
    }
}

#[test]
fn a_collector_is_advised_only_when_none_runs() {
    let home = Home::new();
    let is_advised = || {
        let output = home.driga("hooks install claude --yes");
        assert_eq!((output.status, home.driga("hooks uninstall --yes").status), (0, 0));
        (output.stdout + &output.stderr).contains("needs a collector")
    };
    assert!(is_advised());
    let _collector = home.collect();
    assert!(!is_advised());
}
