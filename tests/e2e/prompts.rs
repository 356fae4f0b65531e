//! The prompt broker and its hook, with a made-up Claude.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::hook::{Hook, Viewer};
use crate::support::{DRIGA, Home, Output, assert_contains, eventually_eq, inbox, prompts, states, text};

/// Makes the call, runs the hook and opens the dialog, in the order that Claude does.
fn ask(home: &Home, claude: &Claude, tool: &str, input: Value) -> (Hook, String) {
    claude.prompt("go").call("call", tool, input.clone()).status("busy", None);
    let hook = Hook::ask(home, claude, tool, input, Value::Null);
    let id = text(&prompts(home, 1)[0]["id"]).to_owned();
    claude.status("waiting", Some("permission prompt"));
    eventually_eq(|| home.driga("agents --json").stdout.contains("permission prompt"), true);
    (hook, id)
}

#[track_caller]
fn assert_refused(output: Output, why: &str) {
    assert_eq!((output.status, output.stdout.as_str()), (1, ""), "{output:?}");
    assert_contains(&output.stderr, &[why]);
}

#[test]
fn the_first_answer_wins_and_a_later_one_is_told() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let (hook, id) =
        ask(&home, &claude, "Bash", json!({"command": "make\nrm -rf \u{202e}x", "dangerouslyDisableSandbox": true}));
    assert_contains(
        &home.driga("inbox").stdout,
        &["command │ make\n", r"│ rm -rf \u{202e}x", "dangerouslyDisableSandbox", &format!("allow {id}")],
    );
    assert_eq!(inbox(&home), ["permission"]);
    assert_eq!(home.json("inbox")["data"]["items"][0]["section"], "prompt");
    assert_refused(home.driga(&format!("inbox ack {id}")), "needs an answer");
    assert_refused(home.driga(&format!("prompts answer {id} yes")), "not a question");

    assert_eq!(home.driga(&format!("prompts allow {}", &id[..4])).status, 0);
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
    assert_refused(home.driga(&format!("prompts deny {id}")), "already allowed from Driga");
}

#[test]
fn a_denial_says_who_denied_and_why() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    for (option, message) in [("", "Denied from driga"), ("--reason=unsafe", "Denied from driga: unsafe")] {
        let (hook, id) = ask(&home, &claude, "Bash", json!({"command": "rm x"}));
        home.driga(&format!("prompts deny {id} {option}"));
        assert_eq!(hook.decision(), json!({"behavior": "deny", "message": message}));
    }
}

#[test]
fn a_question_needs_an_answer_for_each_part() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue"}]);
    let questions = json!([{"question": "Which?", "options": options, "multiSelect": true}, {"question": "Why?", "options": options}]);
    let (hook, id) = ask(&home, &claude, "AskUserQuestion", json!({"questions": questions}));
    assert_contains(&home.driga("prompts").stdout, &["Which?", "1. Red: Warm", "Why?", "ANSWER ANSWER"]);
    assert_refused(home.driga(&format!("prompts allow {id}")), "it is a question");
    assert_refused(home.driga(&format!("prompts answer {id} 1")), "2 questions");
    home.driga(&format!("prompts answer {id} 2,red because"));
    let updated = json!({"questions": questions, "answers": {"Which?": "Blue, Red", "Why?": "because"}});
    assert_eq!(hook.decision(), json!({"behavior": "allow", "updatedInput": updated}));
}

#[test]
fn a_long_input_says_what_the_list_leaves_out() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let (_hook, id) = ask(
        &home,
        &claude,
        "Edit",
        json!({"file_path": "/a", "old_string": "old", "new_string": "new\n".repeat(30) + "last"}),
    );
    assert_contains(
        &home.driga("prompts").stdout,
        &["- old", "+ new", &format!("22 more lines: driga prompts show {id}")],
    );
    assert_contains(&home.driga(&format!("prompts show {id}")).stdout, &["+ last"]);
}

#[test]
fn each_sign_of_an_answer_in_the_terminal_retires_it_with_no_decision() {
    let signs: [fn(&mut Claude); 5] = [
        |claude| claude.status("busy", None),
        |claude| _ = claude.write(&json!({"type": "call-started", "toolUseId": "call"})),
        |claude| _ = claude.write(&json!({"type": "declined-call", "call": {"id": "call"}})),
        |claude| _ = claude.result("call", false),
        |claude| claude.process = None,
    ];
    for sign in signs {
        let home = Home::new();
        let (mut claude, _collector) = (Claude::live(&home, 1), home.collect());
        let (hook, id) = ask(&home, &claude, "Bash", json!({"command": "sleep 999"}));
        sign(&mut claude);
        assert_refused(home.driga(&format!("prompts allow {id}")), "too late");
        assert_eq!(hook.decision(), Value::Null);
    }
}

#[test]
fn parallel_prompts_are_tracked_apart() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let input = |name: &str| json!({"file_path": name});
    claude.prompt("go");
    let [a, b, mut c, d] = ["a", "b", "c", "d"].map(|name| {
        claude.call(name, "Read", input(name));
        Hook::ask(&home, &claude, "Read", input(name), Value::Null)
    });
    claude.status("waiting", Some("permission prompt"));
    let pending = prompts(&home, 4);
    let id = |name: &str| {
        text(&pending.iter().find(|it| text(&it["input"]).contains(&format!(r#":"{name}""#))).unwrap()["id"])
    };
    home.driga(&format!("prompts allow {}", id("b")));
    claude.result("a", false);
    drop(d);
    assert_eq!((a.decision(), b.decision()), (Value::Null, json!({"behavior": "allow"})));
    assert!(prompts(&home, 1)[0]["id"] == id("c") && c.is_held());
}

#[test]
fn a_hidden_dialog_is_held_only_while_the_user_is_in_a_viewer() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    claude.prompt("go").say("delegated").status("busy", None);
    let worker = claude.subagent("a1", json!({"description": "Helper", "requestShape": "background"}));
    worker.prompt("go");
    let ask = |call: &str| {
        worker.call(call, "Bash", json!({"command": call}));
        Hook::ask(&home, &claude, "Bash", json!({"command": call}), json!({"agent_id": "a1"}))
    };
    let is_released = |hook: Hook, call: &str| {
        assert_eq!(hook.decision(), Value::Null);
        let prompt = &prompts(&home, 1)[0];
        assert_eq!((&prompt["answerable"], &prompt["worker"]["title"]), (&json!(false), &json!("Helper")));
        assert_refused(
            home.driga(&format!("prompts allow {}", text(&prompt["id"]))),
            "only be answered in the terminal",
        );
        worker.result(call, false);
        prompts(&home, 0);
    };
    is_released(ask("nobody"), "nobody");

    let mut viewer = Viewer::open(&home);
    for (call, leave) in
        [("unfocused", (|viewer| viewer.attend(false)) as fn(&mut Viewer)), ("closed", Viewer::close_watch)]
    {
        viewer.attend(true);
        let hook = ask(call);
        assert_eq!(prompts(&home, 1)[0]["answerable"], true);
        assert_eq!(states(&home.json("agents")), ["waiting/permission"; 2]);
        leave(&mut viewer);
        is_released(hook, call);
    }
}

#[test]
fn the_hook_steps_aside_whatever_goes_wrong() {
    let mut home = Home::new();
    let ask = |home: &Home| Hook::ask(home, &Claude::ended(home, 1), "Bash", json!({}), Value::Null);
    assert_eq!((ask(&home).decision(), home.join("data").exists()), (Value::Null, false));
    for signal in [Signal::KILL, Signal::TERM, Signal::STOP] {
        let (collector, hook) = (home.collect(), ask(&home));
        prompts(&home, 1);
        collector.signal(signal);
        assert_eq!(hook.decision(), Value::Null);
    }

    let _collector = home.collect();
    assert_eq!(Hook::start(&home, "claude PermissionRequest", "not json").decision(), Value::Null);
    let mut orphan = ask(&home);
    prompts(&home, 1);
    drop(orphan.0.0.stdout.take());
    assert_eq!(orphan.0.status(), Some(0));
    home.set("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
    assert_eq!(ask(&home).decision(), Value::Null);
    prompts(&home, 0);
}

#[test]
fn an_agent_can_neither_answer_nor_read_the_input() {
    let home = Home::new();
    let (claude, mut other, _collector) = (Claude::live(&home, 1), Claude::live(&home, 2), home.collect());
    let (mut hook, id) = ask(&home, &claude, "Bash", json!({"command": "MARKER"}));
    for command in
        [format!("prompts allow {id}"), format!("prompts deny {id}"), "inbox ack --all".into(), "next".into()]
    {
        let inside = other
            .process
            .as_mut()
            .unwrap()
            .run(&format!("env -i HOME=$HOME DRIGA_DATA_DIR=$DRIGA_DATA_DIR {DRIGA} {command} 2>&1"));
        assert_contains(&inside, &["only the user may"]);
        assert_refused(
            Output::of(home.driga_command(&command).env("CLAUDE_CODE_SESSION_ID", &claude.id).stdin(Stdio::null())),
            "only the user may",
        );
    }
    let seen =
        other.process.as_mut().unwrap().run(&format!("{DRIGA} prompts --json; {DRIGA} inbox --json; {DRIGA} inbox"));
    assert!(seen.contains(&id) && !seen.contains("MARKER") && hook.is_held(), "{seen}");
}

#[test]
fn an_items_id_names_its_prompt() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let (hook, _) = ask(&home, &claude, "Bash", json!({"command": "make"}));
    let item = text(&home.json("inbox")["data"]["items"][0]["id"]).to_owned();
    assert_contains(&home.driga(&format!("prompts show {item}")).stdout, &["make"]);
    home.json(&format!("prompts allow {item}"));
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
}

#[test]
fn ids_are_taken_in_either_case_and_never_for_what_they_do_not_name() {
    let home = Home::new();
    let (claude, done, _collector) = (Claude::live(&home, 1), Claude::live(&home, 2), home.collect());
    let (hook, id) = ask(&home, &claude, "Bash", json!({"command": "make"}));
    done.prompt("go").say("done").status("idle", None);
    eventually_eq(|| inbox(&home), ["permission", "finished"]);
    let items = &home.json("inbox")["data"]["items"];

    assert_refused(home.driga(&format!("prompts allow {}", text(&items[1]["id"]))), "no prompt has an id");
    assert_contains(&Output::of(home.driga_command("inbox jump").arg("")).stderr, &["the id is empty"]);
    let jump = |id: &str| home.driga(&format!("inbox jump {id}")).stderr;
    assert_eq!(jump(&id.to_uppercase()), jump(&id));
    assert_eq!(home.driga(&format!("prompts allow {}", text(&items[0]["id"]).to_uppercase())).status, 0);
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
}

#[test]
fn a_prompt_outlives_the_late_result_of_an_identical_call() {
    let home = Home::new();
    let (claude, _collector) = (Claude::live(&home, 1), home.collect());
    let input = json!({"command": "make"});
    let (first, id) = ask(&home, &claude, "Bash", input.clone());
    home.driga(&format!("prompts deny {id}"));
    assert_eq!(first.decision()["behavior"], "deny");

    claude.call("again", "Bash", input.clone());
    let second = Hook::ask(&home, &claude, "Bash", input, Value::Null);
    let id = text(&prompts(&home, 1)[0]["id"]).to_owned();
    claude.result("call", true).title("Read this far");
    eventually_eq(|| home.driga("agents").stdout.contains("Read this far"), true);
    assert_eq!(home.driga(&format!("prompts allow {id}")).stderr, "");
    assert_eq!(second.decision(), json!({"behavior": "allow"}));
}
