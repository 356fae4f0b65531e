//! `driga log`, and the lines of conversations that lists show.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::lab::Lab;
use crate::support::mcp::Mcp;
use crate::support::{
    DRIGA, Home, Output, Running, assert_contains, driga, eventually, eventually_eq, inbox, items, list, sessions, text,
};

fn entries(home: &Home, arguments: &str) -> Vec<Value> {
    list(&home.json(&format!("log {arguments}"))["data"]["entries"]).to_vec()
}

/// One word or phrase for each entry, with a worker's in brackets. A scripted prompt is cut at its first directive.
fn outline(entries: &[Value]) -> String {
    let describe = |entry: &Value| {
        let workers: String =
            list(&entry["workers"]).iter().map(|it| format!(" [{}]", outline(list(&it["entries"])))).collect();
        match text(&entry["kind"]) {
            "message" => format!("> {}", text(&entry["text"]).split(['%', '[']).next().unwrap()).trim().into(),
            "reply" | "command" => text(&entry["text"]).split_whitespace().collect::<Vec<_>>().join(" "),
            "call" => format!("{} {}{workers}", text(&entry["tool"]), text(&entry["outcome"])),
            kind => format!("({kind})"),
        }
    };
    entries.iter().map(describe).collect::<Vec<String>>().join(" | ")
}

fn outlines(home: &Home) -> Vec<String> {
    let answer = home.json("agents --since all");
    let leads = sessions(&answer).iter().filter(|session| session["parent_id"].is_null());
    let mut outlines: Vec<_> = leads.map(|lead| outline(&entries(home, text(&lead["id"])))).collect();
    outlines.sort();
    outlines
}

#[test]
fn what_the_real_agents_wrote_reads_as_it_happened() {
    let recordings =
        include_str!("log_outlines.txt").split("\n\n").map(|block| block.trim().lines().collect::<Vec<_>>());
    let mut differences = String::new();
    for lines in recordings {
        let home = Home::new();
        home.install(lines[0]);
        let found = outlines(&home);
        if found != lines[1..] {
            differences += &format!("{}\n{}\n\n", lines[0], found.join("\n"));
        }
    }
    assert!(differences.is_empty(), "these read differently:\n{differences}");
}

#[test]
fn pages_join_up_and_a_call_opens_to_its_input_and_result() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    for number in 0..600 {
        claude.prompt(&format!("m{number}")).say(&format!("r{number}"));
    }
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "no such target", "is_error": true});
    claude.prompt("<system-reminder>INJECTED</system-reminder>\nlast").call(
        "a",
        "Bash",
        json!({"command": "make\n  all"}),
    );
    claude.write(&claude.row("user", json!({"content": [result]})));
    home.in_both_modes(|| {
        let last = entries(&home, "00000001 -n 3");
        assert_eq!(outline(&last), "r599 | > last | Bash failed");
        let call = &last[2];
        assert_eq!(
            [&call["text"], &call["input"][0]["value"], &call["result"]],
            ["make all", "make\n  all", "no such target"]
        );
        assert_eq!(
            outline(&entries(&home, &format!("00000001 -n 2 --before {}", text(&last[0]["id"])))),
            "r598 | > m599"
        );
        assert_eq!(entries(&home, &format!("00000001 --from {}", text(&last[0]["id"]))), last);
        let all = entries(&home, "00000001 --all");
        assert_eq!((all.len(), outline(&all[..2]).as_str()), (1202, "> m0 | r0"));
        assert_eq!(entries(&home, "00000001 -n 1100"), all[102..]);
    });
    let (brief, full) = (home.driga("log 00000001").stdout, home.driga("log 00000001 --full").stdout);
    assert_contains(&brief, &["✗ Bash  make all  failed", "│ r599", "Earlier: driga log"]);
    assert!(!brief.contains("no such target") && full.contains("result  │ no such target"), "{full}");
    let opening = home.driga("log 00000001 --from start -n 2").stdout;
    let later = home.driga(opening.lines().find_map(|line| line.strip_prefix("Later: driga ")).unwrap()).stdout;
    let texts = |page: &str| Vec::from_iter(page.lines().filter_map(|line| Some(line.split_once("│ ")?.1.to_owned())));
    assert_eq!([texts(&opening), texts(&later)], [["m0", "r0"], ["m1", "r1"]]);
    let first = entries(&home, "00000001 --from start -n 1");
    let empty = home.driga(&format!("log 00000001 -n 2 --full --before {}", text(&first[0]["id"])));
    assert_contains(
        &(empty.stdout + &empty.stderr),
        &["-n 2 --full --from start\n", "Nothing comes before that entry"],
    );
    let export = |options: &str| home.driga(&format!("log 00000001 --markdown {options}")).stdout;
    assert_contains(&export(""), &["## You", "> m0\n", "```\nno such target\n```"]);
    let omissions = |options| ["*Earlier entries", "*Later entries"].map(|note| export(options).contains(note));
    assert_eq!(["", "-n 2", "-n 2 --from start"].map(omissions), [[false, false], [true, false], [false, true]]);
    assert_contains(&home.driga("log 00000001 --from nonsense").stderr, &["is not the id of an entry"]);
    assert_contains(&home.driga("log 00000001 --from 0-0-0").stderr, &["has no such entry"]);
}

#[test]
fn following_misses_nothing_and_repeats_only_a_call_that_ends() {
    let home = Home::new();
    let claude = Claude::live(&home, 1);
    claude.prompt("go").call("a", "Bash", json!({"command": "make"})).status("busy", None);
    let _collector = home.collect();
    let mut follower =
        Running(home.driga_command("log 00000001 --follow --json").stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines();
    let mut next =
        || list(&serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["data"]["entries"]).to_vec();
    assert_eq!(outline(&next()), "> go | Bash running");
    claude.result("a", false);
    let burst: String =
        (0..250).map(|it| format!("{}\n", claude.reply_row(json!({"type": "text", "text": it.to_string()})))).collect();
    home.append(&claude.transcript, burst);
    let mut seen = Vec::new();
    while seen.len() < 251 {
        seen.extend(next());
    }
    assert_eq!(outline(&seen), format!("Bash succeeded{}", (0..250).map(|it| format!(" | {it}")).collect::<String>()));
}

#[test]
fn a_conversation_reaches_only_the_user_and_no_file() {
    let home = Home::new();
    let mut claude = Claude::live(&home, 1);
    let mut collector = home.collect();
    claude.prompt("MARKER message").say("MARKER reply").status("idle", None);
    eventually_eq(|| inbox(&home), ["finished"]);
    let busy = Claude::live(&home, 2);
    busy.title("Busy").prompt("go").call("a", "Bash", json!({"command": "MARKER command"})).status("busy", None);

    assert_contains(&home.driga("log 00000001").stdout, &["MARKER message", "MARKER reply"]);
    assert_contains(&home.driga("agents").stdout, &["MARKER message", "Bash: MARKER command"]);
    assert_contains(&home.driga("inbox").stdout, &["MARKER message", "MARKER reply"]);
    let mut mcp = Mcp::start(&home);
    let tools = mcp.tools();
    let mut others: String =
        tools.iter().map(|tool| format!("{:?}", mcp.call(text(&tool["name"]), json!({})))).collect();
    others += &(home.driga("agents --json").stdout + &home.driga("inbox --json").stdout);
    for command in ["agents", "inbox", "log 00000001"] {
        others +=
            &claude.process.as_mut().unwrap().run(&format!("sh -c '{DRIGA} {command} 2>&1 | tr -d \"\\n\"; echo'"));
    }
    assert_contains(&others, &["Busy", "only the user may read a conversation"]);
    assert!(!others.contains("MARKER"), "{others}");
    assert!(!home.has_stored("MARKER"));

    home.configure("capture_text = 'none'");
    eventually_eq(|| home.driga("log 00000001").stderr.contains("conversations are hidden"), true);
    assert!(!(home.driga("agents").stdout + &home.driga("inbox").stdout).contains("MARKER"));
    collector.signal(rustix::process::Signal::TERM);
    collector.status();
    let is_marked = |path: &_| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains("MARKER");
    assert_eq!(
        home.files("").into_iter().filter(is_marked).collect::<Vec<_>>(),
        [claude.transcript.clone(), busy.transcript.clone()]
    );
}

#[test]
fn hostile_text_stays_text() {
    let home = Home::new();
    let hostile = "a\u{1b}[2J\u{9b}1m\u{7}\r\u{202e}<script>\n```";
    let claude = Claude::ended(&home, 1);
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": hostile});
    claude.prompt(hostile).call("a", hostile, json!({hostile: hostile}));
    claude.write(&claude.row("user", json!({"content": [result]}))).say(hostile);
    for option in ["", "--full", "--markdown", "--json"] {
        let Output { status, stdout, stderr } = home.driga(&format!("log 00000001 {option}"));
        assert_eq!(status, 0, "{stderr}");
        assert_contains(&stdout, &["<script>"]);
        assert!(!stdout.contains(|it: char| (it.is_control() && it != '\n') || it == '\u{202e}'), "{option}");
    }
}

#[test]
fn a_completion_keeps_its_own_reply_in_the_history_and_after_a_restart() {
    let home = Home::new();
    let claude = Claude::live(&home, 1);
    let collector = home.collect();
    claude.title("Invoices").prompt("one").say("Shall I **migrate** the old\ninvoices too?").status("idle", None);
    eventually_eq(|| inbox(&home), ["finished"]);
    claude.prompt("yes").say("Migrated.").status("idle", None);
    eventually_eq(|| items(&home, "inbox --all").len(), 2);
    let reply = |item: &Value| outline(&entries(&home, &format!("00000001 -n 1 --from {}", text(&item["entry_id"]))));
    let check = || {
        let replies: Vec<_> = items(&home, "inbox --all").iter().map(reply).collect();
        assert_eq!(replies, ["Migrated.", "Shall I **migrate** the old invoices too?"]);
        assert_contains(&home.driga("inbox --all").stdout, &["Migrated.", "Shall I migrate the old invoices too?"]);
    };
    check();
    drop(collector);
    let _collector = home.collect();
    check();
}

#[test]
fn copilots_conversation_is_refused_with_the_reason() {
    let home = Home::new();
    let spooled =
        "tests/recordings/released/format-7/desk/data/spool/copilot/226-9e3bdd60-42cb-43b7-9f16-547f2ffbadd8.jsonl";
    let spooled = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(spooled);
    home.write(
        std::path::Path::new("data/spool/copilot").join(spooled.file_name().unwrap()),
        std::fs::read(&spooled).unwrap(),
    );
    let refused = home.driga("log 9e3bdd60");
    assert_eq!(refused.status, 1);
    assert_contains(&refused.stderr, &["never reads Copilot's session files"]);
    assert_contains(&home.driga("log 9e3bdd60@attic").stderr, &["is on attic"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_real_claudes_queued_message_and_rewind_show_in_the_terminal_ui() {
    let lab = Lab::new();
    let home = &lab.home;
    home.write(".claude/settings.json", r#"{"permissions": {"defaultMode": "default", "allow": ["Bash(sh hold)"]}}"#);
    home.write("project/hold", "until [ -e go ]; do sleep 0.1; done; echo released");
    let _collector = home.collect();
    let claude = lab.open("one", "claude 'First %bash(sh hold) %say(One.)'");
    let id = lab.session(|session| session["tool"] == "Bash")["id"].clone();
    let log = || outline(&entries(home, text(&id)));
    let top = lab.open("top", &driga().to_string_lossy());
    top.shows("sh hold").press("l").shows("● Bash  sh hold  running");

    claude.submit("Meanwhile", || claude.screen().contains("queued"));
    home.write("project/go", "");
    eventually(|| Some(log()).filter(|log| !log.contains("Bash succeeded | > Meanwhile | ")).map_or(Ok(()), Err));
    lab.session(|session| session["state"] == "idle");
    claude.submit("Second %say(Two.)", || log().contains("> Second"));
    eventually_eq(|| log().ends_with("> Second | Two."), true);
    claude.submit("/rewind", || claude.screen().contains("Restore the code"));
    claude
        .press("Up")
        .press_until("Enter", || !claude.screen().contains("Esc to") && !claude.screen().contains("Restore"));
    claude.press("C-u").submit("Third %say(Three.)", || log().contains("> Third"));
    eventually(|| Some(log()).filter(|log| !log.ends_with("Two. | (rewind) | > Third | Three.")).map_or(Ok(()), Err));
    assert_eq!(log().matches("(rewind)").count(), 1);

    top.shows("Rewound to an earlier message").shows("│ Three.");
    top.press("g").press("j").press("j").press("j").press("Enter").shows("│ released");
}
