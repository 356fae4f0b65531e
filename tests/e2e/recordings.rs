//! Every recording gives its true state, parents and tokens, with and without a collector.

use std::fs;

use serde_json::Value;

use crate::support::{Home, StandIn, sessions, state, text, total};

/// Each session as "native id, its parent's, state, tokens, title". Ids are cut to `id_length`.
fn observed(home: &Home, id_length: usize) -> Vec<String> {
    let answer = home.json("agents --since all");
    let native = |session: &Value| text(&session["native_id"]).chars().take(id_length).collect::<String>();
    let describe = |session: &Value| {
        let parent = sessions(&answer).iter().find(|other| other["id"] == session["parent_id"]);
        assert_eq!(parent.is_some(), !session["parent_id"].is_null());
        let parent = parent.map(|parent| format!(" of {}", native(parent))).unwrap_or_default();
        let line = format!(
            "{}{parent} {} {} {}",
            native(session),
            state(session),
            total(&session["tokens"]),
            text(&session["title"])
        );
        line.trim_end().to_owned()
    };
    let mut lines: Vec<_> = sessions(&answer).iter().map(describe).collect();
    lines.sort();

    let live: Vec<_> =
        sessions(&answer).iter().filter(|it| it["live"] == true).map(|it| (&it["id"], state(it))).collect();
    assert_eq!(sessions(&home.json("agents")).iter().map(|it| (&it["id"], state(it))).collect::<Vec<_>>(), live);
    assert_eq!(home.total_tokens(), sessions(&answer).iter().map(|session| total(&session["tokens"])).sum::<u64>());
    lines
}

fn check(home: &Home, recording: &str, id_length: usize, truth: &[&str]) {
    let ids =
        || sessions(&home.json("agents --since all")).iter().map(|session| session["id"].clone()).collect::<Vec<_>>();
    let first_ids = ids();
    home.in_both_modes(|| {
        assert_eq!(observed(home, id_length), truth, "{recording}");
        assert_eq!(ids(), first_ids, "{recording}");
    });
}

#[test]
fn claude() {
    let truths: &[(&str, &[&str])] = &[
        ("fresh", &["dfb9c100 idle/new 0"]),
        ("finished", &["dfb9c100 idle/finished 1100 Check the project"]),
        ("exited", &["dfb9c100 ended 1100 Check the project"]),
        ("working", &["df5d5a7e working 550 Run the tests"]),
        ("killed", &["df5d5a7e dead 550 Run the tests"]),
        ("permission", &["2d34fcfd waiting/permission 550 Add a marker file"]),
        ("denied", &["2d34fcfd idle/interrupted 550 Add a marker file"]),
        ("question", &["51a99265 waiting/question 550 Pick a colour"]),
        ("interrupted", &["f7d0ebb6 idle/interrupted 531 Explain the design"]),
        ("api-error", &["0a352830 failed/rate_limit 550 Refactor the parser"]),
        ("background-shell", &["4a905efa idle/finished 1100 Start the server"]),
        (
            "subagent-permission",
            &[
                "a9bc8c05 of d13959f0 waiting/permission 550 Lab subagent",
                "d13959f0 waiting/permission 1100 Delegate a task",
            ],
        ),
        (
            "subagent-finished",
            &["a9bc8c05 of d13959f0 idle/finished 1100 Lab subagent", "d13959f0 idle/finished 1650 Delegate a task"],
        ),
        ("team", &["7483b96f of 80ca4b09 waiting/permission 550", "80ca4b09 waiting/permission 1100 Start a review"]),
        ("compacted", &["19ec8642 idle/finished 1650 First task"]),
        ("cleared", &["5a442d90 ended 550 First task", "c81ae03e idle/finished 550 Second task"]),
        ("resumed", &["ab36151a idle/finished 1100 Parser work"]),
        ("forked", &["9a119c5b idle/finished 550 Parser work", "ab36151a ended 1100 Parser work"]),
        (
            "hooks",
            &["9b4127a6 ended 0", "a6a76324 of fb4c2eb9 ended 1100 Lab subagent", "fb4c2eb9 ended 6600 Hook tour"],
        ),
    ];
    for (recording, truth) in truths {
        let home = Home::new();
        let teammate = "claude --agent-name reviewer --parent-session-id 80ca4b09-767c-4096-928f-f22053a6e32d";
        let mut processes: Vec<_> =
            (*recording == "team").then(|| StandIn::start(&home, teammate)).into_iter().collect();
        home.install_ending_at(&format!("claude/{recording}"), driga_proto::time::now());
        for path in home.files(".claude/sessions").into_iter().filter(|_| *recording != "killed") {
            let process = processes.push_mut(StandIn::start(&home, "claude"));
            let mut file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            (file["pid"], file["procStart"]) = (process.pid().into(), process.start_ticks().into());
            fs::remove_file(&path).unwrap();
            home.write(path.with_file_name(format!("{}.json", process.pid())), file.to_string());
        }
        check(&home, recording, 8, truth);
    }
}

/// With no daemon to ask, so an approval is inferred.
#[test]
fn codex() {
    let truths: &[(&str, &[&str])] = &[
        ("waiting-approval", &["01a2d43c-fed0 waiting/permission~ 1050 Scripted title"]),
        ("finished", &["01a2d43c-fed0 idle/finished 3100 Scripted title"]),
        ("hook-answers", &["01a2d43c-fed0 idle/finished 9300 Scripted title"]),
        ("working", &["01a2d43e-b61f working 0 Scripted title"]),
        ("interrupted", &["01a2d43e-b61f idle/interrupted 0 Scripted title"]),
        ("error", &["01a2d43e-b61f failed/error 0 Scripted title"]),
        ("question", &["01a2d440-67ef waiting/question 1050 Scripted title"]),
        ("terminal-killed", &["01a2d440-67ef waiting/permission~ 4150 Scripted title"]),
        (
            "subagent-waiting",
            &[
                "01a2d43f-8396 waiting/permission~ 3100 Scripted title",
                "01a2d43f-9046 of 01a2d43f-8396 waiting/permission~ 1050",
            ],
        ),
        (
            "subagent",
            &["01a2d43f-8396 idle/finished 6150 Scripted title", "01a2d43f-9046 of 01a2d43f-8396 idle/finished 3100"],
        ),
        ("subagent-with-context", &["01a2d443-ec7f ended 7200", "01a2d443-f108 of 01a2d443-ec7f ended 1050"]),
        ("running-tool", &["01a2d443-7cc5 working 1050 Scripted title"]),
        ("killed", &["01a2d443-7cc5 dead 1050 Scripted title"]),
        ("resumed", &["01a2d443-7cc5 ended 2100 Scripted title"]),
        ("archived", &["01a2d443-7cc5 ended 2100 Scripted title"]),
        ("fork", &["01a2d441-5d41 idle/finished 4150 Marker work", "01a2d442-0f63 idle/finished 1050 Marker work"]),
        (
            "rewound-compacted",
            &["01a2d441-5d41 idle/finished 4150 Marker work", "01a2d442-0f63 idle/finished 4200 Marker work"],
        ),
        ("legacy-fork", &["01a2d445-1502 ended 3100", "01a2d445-3692 ended 1050"]),
        ("compressed", &["01a2d446-57bf ended 1050"]),
    ];
    let thread = regex::Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    for (recording, truth) in truths {
        let home = Home::new();
        home.install(&format!("codex/{recording}"));
        let is_live = !truth[0].contains("ended") && !truth[0].contains("dead");
        let mut process = is_live.then(|| StandIn::start(&home, "codex --no-daemon"));
        if let Some(process) = &mut process {
            for (descriptor, rollout) in (3..).zip(home.files(".codex/sessions")) {
                let id = thread.find(rollout.to_str().unwrap()).unwrap().as_str();
                let lock = home.write(format!(".codex/thread-writer-locks/{id}.lock"), "");
                process.run(&format!("exec {descriptor}<'{}'", lock.display()));
            }
        }
        check(&home, recording, 13, truth);
    }
}

#[test]
fn gemini() {
    let truths: &[(&str, &[&str])] = &[
        ("waiting-approval", &["bf10d2f3 waiting/permission~ 1050"]),
        ("finished", &["bf10d2f3 idle/finished 3100"]),
        ("declined", &["bf10d2f3 idle/interrupted 4150"]),
        ("clean-exit", &["bf10d2f3 ended 8300"]),
        ("working", &["fa3b41e6 working 0"]),
        ("interrupted", &["fa3b41e6 idle/interrupted 0"]),
        ("error", &["fa3b41e6 failed/error 0"]),
        ("subagent-waiting", &["2dafdc1e waiting/permission~ 1050", "dabafea4 of 2dafdc1e waiting/permission~ 1050"]),
        ("subagent", &["2dafdc1e idle/finished 3100", "dabafea4 of 2dafdc1e idle/finished 3100"]),
        ("question", &["8089765f waiting/question 1050"]),
        ("running-tool", &["8089765f working~ 7250"]),
        ("killed", &["8089765f dead 7250"]),
        ("resumed", &["8089765f idle/finished 8300"]),
        ("rewound-compressed", &["8089765f idle/finished 9350"]),
        ("summarised", &["bf10d2f3 ended 8300 Scripted title"]),
        ("legacy-json", &["48353cd0 ended 3100"]),
    ];
    for (recording, truth) in truths {
        let home = Home::new();
        home.install(&format!("gemini/{recording}"));
        let header = fs::read_to_string(home.files(".gemini/tmp/project/chats").last().unwrap()).unwrap();
        let is_live = !truth[0].contains("ended") && !truth[0].contains("dead");
        let id = header.split('"').nth(3).unwrap();
        let mut process = is_live.then(|| StandIn::start(&home, &format!("gemini --resume {id}")));
        process.iter_mut().filter(|_| *recording == "running-tool").for_each(StandIn::run_a_tool);
        check(&home, recording, 8, truth);
    }
}
