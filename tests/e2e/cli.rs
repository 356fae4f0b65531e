//! What people see, and what scripts rely on.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::claude::Claude;
use crate::support::{Home, Output, Running, assert_contains, list, sessions, terminal, text};

fn busy_day(home: &Home) -> Vec<Claude<'_>> {
    let [asking, serving] = [1, 2].map(|number| Claude::live(home, number));
    asking.title("Fix the flaky 認証 test 🚀 that fails on every third run of the nightly build").prompt("go");
    asking.call("a", "Edit", json!({"file_path": asking.cwd.join("src/auth.rs")})).result("a", false);
    asking.call("b", "Bash", json!({"command": "cargo test -p auth"})).status("waiting", Some("permission prompt"));
    for worker in 0..8 {
        asking
            .subagent(&format!("a{worker}"), json!({"description": format!("Look {worker}")}))
            .prompt("go")
            .say("seen");
    }
    serving.title("Start the server").prompt("go").call(
        "a",
        "Bash",
        json!({"command": "npm start", "run_in_background": true}),
    );
    serving.result("a", false).say("It is up.").status("shell", None);
    vec![asking, serving]
}

#[test]
fn the_list_says_who_needs_you_and_why() {
    let home = Home::new();
    let _sessions = busy_day(&home);
    let listed = home.driga("agents").stdout;
    assert!(listed.starts_with("1 waiting · 1 idle\n"), "{listed}");
    assert_contains(&listed, &["◆ waiting  permission: Bash", "├ Look 7", "└ 3 more finished workers", "& npm start"]);
    assert_contains(&home.driga("").stdout, &["Needs you\n", "Other sessions\n", "tokens today"]);

    let shown = home.driga("agents show 00000001").stdout;
    let parts = [
        "Bash │ cargo test -p auth",
        "status file  permission prompt",
        "claude-opus-5-6",
        "530 of 1.00M",
        "  src/auth.rs",
        "claude --resume 00000001-",
    ];
    assert_contains(&shown, &parts);
    assert_contains(&home.driga("agents show 00000002").stdout, &["│ It is up.", "npm start"]);
}

#[test]
fn output_fits_any_width() {
    let home = Home::new();
    let _sessions = busy_day(&home);
    for columns in [40, 60, 80, 120] {
        for command in
            ["", "agents", "usage", "usage --by session", "usage --by project", "doctor", "agents show 00000001"]
        {
            let output = Output::of(home.driga_command(command).env("COLUMNS", columns.to_string()));
            let too_wide = output.stdout.lines().find(|line| line.width() > columns && !line.contains("--resume"));
            assert_eq!((output.status, too_wide), (0, None), "{command} at {columns}");
        }
    }
}

#[test]
fn with_no_sessions_it_says_where_it_looked() {
    let mut home = Home::new();
    home.set("CODEX_HOME", home.join("elsewhere").display());
    home.set("GEMINI_CLI_HOME", home.join("other-home").display());
    for command in ["", "agents", "usage"] {
        assert_contains(&home.driga(command).stdout, &["~/.claude", "~/elsewhere", "~/other-home/.gemini"]);
    }
}

#[test]
fn ids_are_taken_by_unique_prefix() {
    let home = Home::new();
    for number in [1, 2] {
        Claude::ended(&home, number).prompt("go").say("done");
    }
    home.in_both_modes(|| {
        let id = text(&sessions(&home.json("agents --all"))[0]["id"]).to_owned();
        assert_eq!(home.json(&format!("agents show {}", &id[..5]))["data"]["session"]["id"], id);
        assert_eq!(home.json("agents show 00000002")["data"]["last_reply"], "done");
        let (several, none) = (home.driga("agents show 0000000"), home.driga("agents show zzzz"));
        assert_eq!((several.status, none.status, several.stdout.as_str()), (1, 1, ""));
        assert_contains(&several.stderr, &["2 sessions match", &id]);
        assert_contains(&none.stderr, &["no session has an id that starts with"]);
    });
}

#[test]
fn wrong_usage_exits_with_two() {
    let home = Home::new();
    for (command, hint) in
        [("usage --since soon", "90m"), ("usage --by colour", "session"), ("agents show", "<ID>"), ("agnets", "agents")]
    {
        let output = home.driga(command);
        assert_eq!((output.status, output.stdout.as_str()), (2, ""), "{command}");
        assert_contains(&output.stderr, &[hint]);
    }
    assert_contains(&home.driga("agents --machine nowhere").stderr, &["no machine is named"]);
}

#[test]
fn colour_and_closed_pipes_are_respected() {
    let home = Home::new();
    let has_colour = |variables: &[&str]| {
        Output::of(home.driga_command("agents").envs(variables.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\u{1b}')
    };
    assert_eq!(
        [has_colour(&[]), has_colour(&["CLICOLOR_FORCE"]), has_colour(&["CLICOLOR_FORCE", "NO_COLOR"])],
        [false, true, false]
    );
    for command in ["agents", "watch", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut driga = Running(home.driga_command(command).stdout(writer).stderr(Stdio::piped()).spawn().unwrap());
        assert_eq!(driga.status(), Some(0), "{command}");
        assert_eq!(std::io::read_to_string(driga.0.stderr.take().unwrap()).unwrap(), "");
    }
}

#[test]
fn a_configuration_mistake_names_the_file_the_key_and_the_values() {
    let home = Home::new();
    home.configure("\ncapture_text = 'everything'");
    for command in ["agents", "collect", "config show", "doctor", "watch"] {
        let output = home.driga(command);
        assert_eq!(output.status, 1, "{command}");
        assert_contains(
            &(output.stdout + &output.stderr),
            &["driga/config.toml: line 2: `capture_text`: expected `none`, `titles` or `snippets`"],
        );
    }
}

#[test]
fn the_template_is_valid_with_every_setting_turned_on() {
    let home = Home::new();
    let edit = |editor: &str| Output::of(home.driga_command("config edit").env("EDITOR", editor));
    assert_eq!(edit("sed -i.old -e 1d -e 's/^# //'").status, 0);
    assert_contains(&home.driga("config").stdout, &["~/.claude-work", "[prices.my-model]", r#"agent = "acme""#]);
    assert_eq!(home.driga("config path").stdout, format!("{}\n", home.join(".config/driga/config.toml").display()));
    assert_contains(&edit("echo 'retention = 1' >").stderr, &["your changes are saved", "`retention`"]);
}

#[test]
fn doctor_reports_what_is_unfamiliar_with_a_fix() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    let mut row = claude.reply_row(json!({"type": "text", "text": "hi"}));
    row["version"] = "3.0.1".into();
    claude.write(&json!({"type": "hologram", "message": 7})).write(&row);
    home.in_both_modes(|| {
        let answer = home.json("doctor");
        assert!(
            list(&answer["data"]["findings"])
                .iter()
                .all(|finding| finding["level"] == "ok" || finding["fix"].is_string())
        );
        assert_contains(
            &home.driga("doctor").stdout,
            &["unknown record types: hologram (1)", "version 3.0.1 is newer"],
        );
    });
}

#[test]
fn status_says_that_it_is_a_snapshot_only_on_a_terminal() {
    let home = Home::new();
    let on_a_terminal = || {
        let (screen, terminal) = terminal();
        let mut command = home.driga_command("status");
        assert!(command.env("NO_COLOR", "1").stdout(terminal).status().unwrap().success());
        BufReader::new(screen).lines().next().unwrap().unwrap()
    };
    assert_eq!(on_a_terminal(), "no agents · snapshot · no history · run `driga setup`");
    assert_eq!(home.driga("status").stdout, "no agents\n");
    let _collector = home.collect();
    assert_eq!(on_a_terminal(), "no agents");
}
