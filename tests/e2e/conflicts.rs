//! Whether worktrees conflict, with each other and with the default branch.

use serde_json::{Value, json};

use crate::overlaps::{live_in, run};
use crate::support::claude::Claude;
use crate::support::mcp::Mcp;
use crate::support::{Home, ago, alerts, assert_contains, eventually_eq, git, inbox, list, text};

/// `app` has a file of sixty numbered lines, and three worktrees. `setup` runs before they are made.
fn worktrees(options: &str, setup: &str) -> Home {
    let home = git::home();
    let script = format!(
        "repo app {options}; cd app; seq -f 'line %g' 60 >lines; {setup}
        git add .; git commit -qm Lines; for name in one two three; do git worktree add -q ../$name; done"
    );
    git::script(&home, &script);
    home
}

fn edit_line(claude: &Claude, number: usize, new: &str) {
    let (id, path) = (format!("edit_{}", fastrand::u64(..)), claude.cwd.join("lines"));
    let mut lines: Vec<_> = std::fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
    lines[number - 1] = new.into();
    std::fs::write(path, lines.join("\n") + "\n").unwrap();
    claude.call(&id, "Edit", json!({"file_path": "lines"})).result(&id, false);
}

fn found(home: &Home) -> Vec<Value> {
    list(&git::settled(home, "overlaps")["overlaps"]).to_vec()
}

/// Each as its outcome, its path, its sides and how many sessions it names.
fn overlaps(home: &Home) -> Vec<String> {
    let outline = |it: &Value| {
        let sides: Vec<_> = list(&it["sides"]).iter().map(|side| text(&side["name"])).collect();
        format!("{} {} {} {}", text(&it["merge"]), text(&it["path"]), sides.join("+"), list(&it["session_ids"]).len())
    };
    found(home).iter().map(outline).collect()
}

/// What each checkout's merge into the default branch would do: app's, one's, three's and two's.
fn into_default(home: &Home) -> Vec<String> {
    let projects = git::settled(home, "projects");
    let outcome = |it: &Value| it["into_default"]["merge"].as_str().unwrap_or("none").into();
    list(&projects["projects"][0]["checkouts"]).iter().map(outcome).collect()
}

#[test]
fn only_the_pair_that_changed_the_same_line_conflicts_and_its_item_ends_with_the_conflict() {
    for format in git::formats() {
        let home = worktrees(format, "");
        let collector = home.collect();
        let [one, two, three] =
            [(1, "code/one"), (2, "code/two"), (3, "code/three")].map(|it| live_in(&home, it.0, it.1));
        edit_line(&one, 3, "first version");
        edit_line(&two, 3, "second version");
        edit_line(&three, 55, "elsewhere");
        eventually_eq(|| inbox(&home), ["worktree_overlap"]);
        assert_contains(&home.driga("inbox").stdout, &["conflicts", "lines  in one and two", "Task 1", "Task 2"]);

        let expected = ["conflict lines one+two 2", "clean lines one+three 2", "clean lines three+two 2"];
        eventually_eq(|| overlaps(&home), expected);
        home.json("inbox ack --all");
        drop(collector);
        assert_eq!(overlaps(&home), expected);
        let count = |name| list(&home.json(&format!("overlaps --project {name}"))["data"]["overlaps"]).len();
        assert_eq!(["app", "one", "three"].map(count), [3, 2, 2]);
        let printed = home.driga("overlaps").stdout;
        assert_contains(&printed, &["conflicts · one and two", "in two: Task 2", "merges cleanly · one and three"]);
        let row = printed.lines().find(|line| line.contains("first version")).unwrap();
        assert_eq!(row.split_whitespace().collect::<Vec<_>>().join(" "), "3 first version │ 3 second version");

        let _collector = home.collect();
        assert_eq!((overlaps(&home).len(), inbox(&home).len()), (3, 0));
        edit_line(&two, 3, "line 3");
        eventually_eq(|| overlaps(&home), ["clean lines one+three 2"]);
        let history = || {
            list(&home.json("inbox --all")["data"]["items"])
                .iter()
                .map(|it| it["closed_at"].is_string())
                .collect::<Vec<_>>()
        };
        eventually_eq(history, [true]);
    }
}

#[test]
fn renames_deletions_binaries_and_untracked_files_conflict_as_they_do_in_git() {
    let home = worktrees("", "printf 'a\\0' >image; seq 100 150 >gone; seq 200 250 >moved");
    git::script(
        &home,
        "cd one; mv lines renamed; edit 3s/.*/one/ renamed; rm gone; printf 'b\\0' >image; echo 1 >new; echo 1 >place
        mv moved left; echo ignored >.env
        cd ../two; edit 3s/.*/two/ lines; echo more >>gone; printf 'c\\0' >image; echo 2 >new; mkdir place; echo 2 >place/in
        git mv moved right; git commit -qam Two; echo other >.env",
    );
    let reasons: Vec<_> =
        found(&home).iter().map(|it| format!("{}: {}", text(&it["path"]), text(&it["reason"]))).collect();
    let expected = [
        "gone: deleted in one, changed in two",
        "image: both changed a binary file",
        "left: each renamed the file differently",
        "moved: each renamed the file differently",
        "new: both added the file, with different lines",
        "place: a file on one side, and a directory on the other",
        "renamed: both changed the same lines",
        "right: each renamed the file differently",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn each_worktree_says_whether_it_merges_into_the_default_branch() {
    let home = worktrees("", "");
    assert_eq!(into_default(&home), ["none", "clean", "clean", "clean"]);
    git::script(
        &home,
        "cd app; edit 3s/.*/main/ lines; git commit -qam Main; edit 3s/.*/one/ ../one/lines
        cd ../two; git merge -q main; commit other; edit 55s/.*/three/ ../three/lines",
    );
    home.in_both_modes(|| {
        assert_eq!(into_default(&home), ["none", "conflict", "clean", "clean"]);
        // `two` has only inherited the line.
        assert_eq!(overlaps(&home), ["conflict lines app+one 0", "clean lines one+three 0"]);
        assert_contains(&home.driga("projects").stdout, &["conflicts with main"]);
        assert_contains(
            &home.driga("projects show app").stdout,
            &["conflicts with main: lines", "merges cleanly into main"],
        );
        assert_eq!(inbox(&home), [""; 0]);
    });
    git::script(&home, "cd app; git switch -qc other main~");
    assert_eq!(overlaps(&home)[0], "conflict lines main+one 0");
}

#[test]
fn edits_made_with_shell_commands_are_noticed_and_a_commit_keeps_the_item() {
    let home = worktrees("", "");
    let _collector = home.collect();
    let (main, two) = (live_in(&home, 1, "code/app"), live_in(&home, 2, "code/two"));
    assert_eq!(overlaps(&home), [""; 0]);
    run(&main, &home, "edit 3s/.*/main/ lines");
    run(&two, &home, "edit 3s/.*/two/ lines");
    eventually_eq(|| inbox(&home), ["worktree_overlap"]);
    eventually_eq(|| overlaps(&home), ["conflict lines app+two 2"]);

    run(&main, &home, "git commit -qam Main");
    eventually_eq(|| into_default(&home), ["none", "clean", "clean", "conflict"]);
    assert_eq!(overlaps(&home), ["conflict lines app+two 2"]);
    assert_eq!(list(&home.json("inbox --all")["data"]["items"]).len(), 1);

    run(&two, &home, "git commit -qam Two; git rebase -q main || true");
    eventually_eq(|| inbox(&home), [""; 0]);
    run(&two, &home, "edit '/^[<=>]/d' lines; git add .; GIT_EDITOR=true git rebase --continue");
    eventually_eq(|| into_default(&home), ["none", "clean", "clean", "clean"]);
    assert_eq!((overlaps(&home).len(), inbox(&home).len()), (0, 0));
}

#[test]
fn identical_changes_to_many_files_make_no_item_and_different_ones_make_one() {
    let home = worktrees("", "mkdir many; for n in {1..2000}; do echo old $n >many/$n; done");
    let _collector = home.collect();
    let (one, two) = (live_in(&home, 1, "code/one"), live_in(&home, 2, "code/two"));
    for claude in [&one, &two] {
        run(claude, &home, "edit s/old/new/ many/*");
    }
    let count = |outcome: &str| overlaps(&home).iter().filter(|it| it.starts_with(outcome)).count();
    eventually_eq(|| count("clean"), 2000);
    assert_eq!(inbox(&home), [""; 0]);
    assert_contains(&home.driga("overlaps").stdout, &["merges cleanly · one and two · 2000 files", "and 1995 more"]);

    run(&two, &home, "edit s/new/other/ many/*");
    eventually_eq(|| home.driga("inbox").stdout.contains("in one and two, and"), true);
    eventually_eq(|| count("conflict"), 2000);
    assert_eq!(inbox(&home), ["worktree_overlap"]);
}

#[test]
fn a_squash_merged_worktree_does_not_collide_with_later_work() {
    let home = worktrees("", "");
    git::script(
        &home,
        "cd one; edit 3s/.*/one/ lines; git commit -qam One; commit more
        cd ../app; git merge -q --squash one; git commit -qm Squashed; edit 3s/.*/later/ lines; git commit -qam Later
        cd ../two; git merge -q main",
    );
    let sessions = [live_in(&home, 1, "code/app"), live_in(&home, 2, "code/two"), live_in(&home, 3, "code/one")];
    edit_line(&sessions[0], 3, "latest");
    edit_line(&sessions[1], 30, "two");
    home.in_both_modes(|| {
        assert_eq!(overlaps(&home), ["clean lines app+two 2"]);
        assert_eq!((into_default(&home)[1].as_str(), inbox(&home).len()), ("clean", 0));
    });
    // New work there still counts.
    edit_line(&sessions[2], 30, "one again");
    assert_eq!(overlaps(&home)[0], "conflict lines one+two 2");
}

#[test]
fn a_fresh_session_is_not_blamed_for_its_worktrees_earlier_changes() {
    let home = worktrees("", "");
    git::script(
        &home,
        &format!("for name in one two; do edit 3s/.*/$name/ $name/lines; touch -d {} $name/lines; done", ago(3600)),
    );
    let _collector = home.collect();
    let (fresh, two) = (live_in(&home, 1, "code/one"), live_in(&home, 2, "code/two"));
    run(&fresh, &home, "git status");
    assert_eq!((overlaps(&home), inbox(&home).len()), (vec!["conflict lines one+two 0".into()], 0));
    edit_line(&two, 3, "again");
    eventually_eq(|| inbox(&home), ["worktree_overlap"]);
    assert!(!home.driga("inbox").stdout.contains("Task 1"));
}

#[test]
fn a_session_is_not_blamed_for_a_file_that_was_written_between_its_commands() {
    let home = worktrees("", "");
    let mut claude = live_in(&home, 1, "code/one");
    for age in [7200, 0] {
        claude.age = age;
        run(claude.prompt("Look"), &home, "ls");
    }
    let blamed_for = |age: i64| {
        let time = ago(age);
        git::script(&home, &format!("for w in one two; do edit 3s/.*/$w/ $w/lines; touch -d '{time}' $w/lines; done"));
        overlaps(&home)
    };
    assert_eq!(blamed_for(3600), ["conflict lines one+two 0"]);
    assert_eq!(blamed_for(-3600), ["conflict lines one+two 0"]);
    claude.call("running", "Bash", json!({"command": "make"}));
    assert_eq!(blamed_for(-3600), ["conflict lines one+two 1"]);
}

#[test]
fn a_snooze_outlasts_an_aborted_rebase_but_an_acknowledgment_does_not_cover_a_further_file() {
    let home = worktrees("", "");
    home.configure("project_roots = ['~/code']\nnotify_command = 'cat >> ~/alerts'");
    let _collector = home.collect();
    git::script(&home, "cd one; edit 3s/.*/one/ lines; git commit -qam One");
    let (one, two) = (live_in(&home, 1, "code/one"), live_in(&home, 2, "code/two"));
    edit_line(&two, 3, "two");
    assert_eq!(alerts(&home, 1)[0]["message"], "Between one and two");
    run(&two, &home, "git commit -qam Two");
    edit_line(&one, 3, "again");
    let in_worktree = |name: &str| list(&home.json(&format!("inbox --project {name}"))["data"]["items"]).len();
    eventually_eq(|| ["one", "two"].map(in_worktree), [1, 1]);

    assert_contains(&home.driga("agents mute --project one").stderr, &["is a worktree", "app"]);
    home.json("inbox snooze --project app");
    let snoozed = || home.json("inbox")["data"]["quiet"]["snoozed_items"] == 1;
    for (command, is_snoozed) in [("git rebase -q one || true", false), ("git rebase --abort", true)] {
        run(&two, &home, command);
        eventually_eq(snoozed, is_snoozed);
    }
    home.json("inbox unsnooze --all");
    home.json("inbox ack --all");
    run(&one, &home, "echo one >a");
    run(&two, &home, "echo two >a");
    eventually_eq(|| inbox(&home), ["worktree_overlap"]);
    assert_eq!(alerts(&home, 2)[1]["repeat"], false);
}

#[test]
fn a_repository_that_a_session_edits_from_outside_is_merged_too() {
    let home = worktrees("", "");
    home.configure("");
    git::script(&home, "edit 3s/.*/two/ two/lines; edit 3s/.*/one/ one/lines");
    let claude = live_in(&home, 1, "project");
    claude.call("far", "Edit", json!({"file_path": home.join("code/one/lines")})).result("far", false);
    assert_eq!(overlaps(&home), ["conflict lines one+two 1"]);
    let _collector = home.collect();
    eventually_eq(|| inbox(&home), ["worktree_overlap"]);
}

#[test]
fn nothing_that_the_repository_names_is_run_and_nothing_is_written() {
    let attributes =
        "printf 'driven merge=own\\nfiltered filter=own\\nlines diff=own\\njoined merge=union\\n' >.gitattributes";
    let home = worktrees("", &format!("{attributes}; for name in driven filtered joined; do seq 60 >$name; done"));
    // The merges cross, so their base is itself a merge, of a file that has a driver.
    git::script(
        &home,
        "cd one; edit 1s/.*/one/ driven; git commit -qam One; cd ../two; edit 20s/.*/two/ driven; git commit -qam Two
        git merge -q --no-edit one; cd ../one; git merge -q --no-edit two~; cd ..
        for name in one two; do edit 40s/.*/$name/ $name/{driven,filtered,joined,lines}; done; mv one/lines one/renamed
        for key in merge.own.driver filter.own.{clean,smudge,process} diff.own.{textconv,command} core.fsmonitor; do
            git -C app config $key \"touch $HOME/ran; cat\"
        done; git -C app config merge.renormalize true",
    );
    let listing = || git::script(&home, "find . -printf '%p %s %T@\\n' | sort");
    let before = listing();
    home.in_both_modes(|| {
        let outcome = |it: &Value| format!("{} {} {}", text(&it["path"]), text(&it["merge"]), it["reason"]);
        let expected = [
            r#"renamed conflict "both changed the same lines""#,
            r#"driven unknown "it needs the merge driver `own`""#,
            r#"filtered unknown "it needs the filter `own`""#,
            "joined clean null",
        ];
        assert_eq!(found(&home).iter().map(outcome).collect::<Vec<_>>(), expected);
        assert_contains(&home.driga("overlaps").stdout, &["may conflict · one and two"]);
    });
    assert_eq!(listing(), before);
    assert!(!home.join("ran").exists());
}

#[test]
fn hunks_are_live_text() {
    let home = worktrees("", "");
    let collector = home.collect();
    let (one, mut two) = (live_in(&home, 1, "code/one"), live_in(&home, 2, "code/two"));
    edit_line(&one, 3, "PRIVATE-LINE \x1b[2J");
    edit_line(&two, 3, "other");
    eventually_eq(|| inbox(&home), ["worktree_overlap"]);
    let printed = home.driga("overlaps").stdout;
    assert!(printed.contains("PRIVATE-LINE") && !printed.contains('\x1b'), "{printed}");

    let through_mcp = Mcp::start(&home).call("overlaps", json!({})).unwrap();
    let command = format!("{} overlaps --json", crate::support::driga().display());
    for answer in [through_mcp, two.process.as_mut().unwrap().run(&command)] {
        assert!(answer.contains("both changed the same lines") && !answer.contains("PRIVATE-LINE"), "{answer}");
    }
    drop(collector);
    assert!(!home.has_stored("PRIVATE-LINE"));
    home.configure("capture_text = 'none'");
    let printed = home.driga("overlaps").stdout;
    assert!(printed.contains("conflicts") && !printed.contains("PRIVATE-LINE"), "{printed}");
}
