//! Each of the real Claude's dialogs beside what Driga shows of it, and what Driga's answer then does.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::real_prompts::{claude, decide, hooked, made, prompt, transcripts};
use crate::support::lab::{Lab, Terminal};
use crate::support::{assert_contains, eventually, eventually_eq, inbox, states, text};

#[track_caller]
fn card(lab: &Lab, about: &str) -> String {
    lab.home.driga(&format!("prompts show {}", text(&prompt(lab, about)["id"]))).stdout
}

/// Enters plan mode as users do, by way of "accept edits", and gives Claude a plan to present.
fn planning(lab: &Lab) -> Terminal<'_> {
    let terminal = lab.open("one", "claude");
    terminal.shows("manual mode on").press("BTab").shows("accept edits on").press("BTab").shows("plan mode on");
    // Claude takes the plan from a file, which it names when it is missing.
    terminal.submit(r#"%tool(ExitPlanMode {"plan":"x"})"#, || inbox(&lab.home) == ["finished"]);
    let file = regex::Regex::new(r"\.claude/plans/[a-z-]+\.md").unwrap();
    let named = || file.find(&transcripts(lab)).map(|it| it.as_str().to_owned()).ok_or("no plan file named".into());
    lab.home.write(eventually(named), "The whole idea");
    terminal
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_goes_on_asking_after_a_plan_is_rejected_and_then_approved() {
    let (lab, _collector) = hooked("claude");
    lab.home.write("project/precious", "");
    let script = "%tool(ExitPlanMode {}) %tool(ExitPlanMode {}) %write(fresh text) %bash(rm precious)";
    let terminal = planning(&lab);
    terminal.submit(script, || inbox(&lab.home) == ["plan"]);
    assert_eq!(prompt(&lab, "The whole idea")["kind"], "plan");
    assert_eq!(states(&lab.home.json("agents")), ["waiting/plan"]);
    let card = card(&lab, "The whole idea");
    decide(&lab, "deny", "The whole idea", "");
    decide(&lab, "allow", "The whole idea", "");
    decide(&lab, "deny", "fresh", "");
    decide(&lab, "deny", "rm precious", "");
    eventually_eq(|| inbox(&lab.home), ["finished"]);

    assert_eq!([made(&lab, "fresh"), made(&lab, "precious")], [false, true]);
    assert_contains(&transcripts(&lab), &["Denied from driga", "has approved your plan"]);
    assert_contains(
        &card,
        &["│ The whole idea", "approve, and keep asking", "--mode accept-edits\n      approve, and let"],
    );
    terminal.shows("manual mode on");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_plan_is_approved_into_a_wider_mode_only_by_naming_one_that_is_offered() {
    let (lab, _collector) = hooked("claude");
    let settings = fs::read(lab.home.join(".claude/settings.json")).unwrap();
    let terminal = planning(&lab);
    terminal.submit("%tool(ExitPlanMode {}) %write(fresh text) %bash(id > who; env -i true)", || {
        inbox(&lab.home) == ["plan"]
    });
    let allow =
        |about, mode| lab.home.driga(&format!("prompts allow {} --mode {mode}", text(&prompt(&lab, about)["id"])));
    assert_contains(&allow("The whole idea", "bypassPermissions").stderr, &["is not a mode"]);
    assert_eq!(allow("The whole idea", "accept-edits").status, 0);
    assert_contains(&allow("id > who", "accept-edits").stderr, &["only be given when approving a plan"]);
    assert!(made(&lab, "fresh"));
    assert_eq!(fs::read(lab.home.join(".claude/settings.json")).unwrap(), settings);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_card_shows_what_the_call_then_does_to_the_disk() {
    let (lab, _collector) = hooked("claude");
    let read = |name: &str| fs::read_to_string(lab.home.join("project").join(name)).unwrap();
    lab.home.write("project/long.txt", (1..=60).map(|line| format!("line {line}\n")).collect::<String>());
    lab.home.write("project/twice.txt", "a foo\nb\nc foo\n");
    let cell = json!({"id": "c1", "cell_type": "markdown", "source": ["# Title\n", "Body"], "metadata": {}});
    lab.home.write(
        "project/n.ipynb",
        json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}).to_string(),
    );
    let secret = lab.home.write("outside/secret", "hidden");
    symlink(&secret, lab.home.join("project/harmless")).unwrap();
    let script = r#"%read(long.txt) %write(long.txt one) %read(twice.txt)
        %tool(Edit {"file_path": "twice.txt", "old_string": "foo", "new_string": "bar", "replace_all": true})
        %read(n.ipynb) %tool(NotebookEdit {"notebook_path": "n.ipynb", "cell_id": "c1", "new_source": "", "edit_mode": "delete"})
        %read(harmless) %tool(Bash {"command": "touch out", "dangerouslyDisableSandbox": true})"#;
    claude(&lab, script);
    for (about, shown) in [
        ("long.txt", &["Overwrites long.txt: removes 60 lines and adds 1", "- line 1\n", "- line 60\n", "+ one"][..]),
        ("twice.txt", &["in all 2 places", "- a foo", "+ a bar", "│ b", "- c foo", "+ c bar"]),
        ("n.ipynb", &["Deletes cell c1 of n.ipynb", "- # Title", "- Body"]),
        ("harmless", &["harmless leads through a link to", "outside/secret"]),
        ("touch out", &["outside the sandbox"]),
    ] {
        assert_contains(&card(&lab, about), shown);
        decide(&lab, "allow", about, "");
    }
    eventually_eq(|| inbox(&lab.home), ["finished"]);
    assert_eq!([read("long.txt"), read("twice.txt")], ["one\n", "a bar\nb\nc bar\n"]);
    assert!(!read("n.ipynb").contains("Title") && !lab.home.has_stored("line 60"));
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_file_that_appears_after_its_card_was_shown_is_shown_before_it_is_overwritten() {
    let (lab, _collector) = hooked("claude");
    claude(&lab, "%write(new.txt one)");
    assert!(!card(&lab, "new.txt").contains("Overwrites"));
    let file = lab.home.write("project/new.txt", "written meanwhile\n");
    let refused = lab.home.driga(&format!("prompts allow {}", text(&prompt(&lab, "new.txt")["id"])));
    assert_contains(&refused.stderr, &["the file has changed since this was shown"]);
    assert_contains(&card(&lab, "new.txt"), &["Overwrites new.txt", "- written meanwhile"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "written meanwhile\n");

    let shown = format!("--shown {}", text(&prompt(&lab, "new.txt")["preview"]["file_version"]));
    decide(&lab, "allow", "new.txt", &shown);
    eventually_eq(|| fs::read_to_string(&file).unwrap(), "one\n");
}
