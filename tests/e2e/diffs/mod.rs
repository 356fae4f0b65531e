//! `driga diff`, against real repositories.

mod against_git;
mod history;
mod safety;
mod screen;

use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::git::script;
use crate::support::{Home, assert_contains, eventually_eq, list, text};

/// A live session in `~/code/r`, which begins now. Whatever was done before lies clearly before it.
fn begin(home: &Home, number: u32) -> Claude<'_> {
    begin_as(Claude::live(home, number), home, "code/r")
}

fn begin_as<'a>(mut claude: Claude<'a>, home: &Home, directory: &str) -> Claude<'a> {
    // File times come from a coarse clock.
    let let_the_clock_tick = || std::thread::sleep(std::time::Duration::from_millis(50));
    let_the_clock_tick();
    claude.cwd = home.join(directory);
    claude.process.iter().for_each(|_| claude.status("idle", None));
    claude.prompt("go").say("Done");
    let_the_clock_tick();
    claude
}

#[track_caller]
fn diff(home: &Home, claude: &Claude, options: &str) -> Value {
    home.json(&format!("diff {} {options}", claude.id))["data"].clone()
}

/// Such as "a +1 -0".
fn counts(diff: &Value) -> Vec<String> {
    list(&diff["files"]).iter().map(|it| format!("{} +{} -{}", text(&it["path"]), it["added"], it["removed"])).collect()
}

fn edit(claude: &Claude, path: &str) {
    claude.call(path, "Edit", json!({"file_path": claude.cwd.join(path)})).result(path, false).say("Done");
}

#[test]
fn edits_by_shell_commands_and_commits_are_shown_with_and_without_a_collector() {
    let home = Home::new();
    script(&home, "repo r; cd r; seq 9 >n; commit n; echo draft >earlier; echo old >>a");
    let claude = begin(&home, 1);
    script(&home, "cd r; sed -i.bak s/5/five/ n; rm n.bak; git commit -qm 'Spell five' n; echo new >fresh; touch .env");
    home.in_both_modes(|| {
        let found = diff(&home, &claude, "");
        assert_eq!(counts(&found), ["fresh +1 -0", "n +1 -1"]);
        assert_eq!((&found["earlier_paths"], &found["commit_count"]), (&json!(["a", "earlier"]), &json!(1)));
        let shown = home.driga(&format!("diff {}", claude.id)).stdout;
        let hunk = "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n";
        assert_contains(&shown, &["2 files · +2 −1 · 1 commit", "Spell five", hunk, "Left out: 2 files"]);
        assert!(!home.driga(&format!("diff {} --stat", claude.id)).stdout.contains("@@"));
        assert_eq!(counts(&diff(&home, &claude, "n")), ["n +1 -1"]);
        assert_eq!(counts(&diff(&home, &claude, "--uncommitted")), ["a +1 -0", "earlier +1 -0", "fresh +1 -0"]);
        assert_eq!(counts(&diff(&home, &claude, "--all")).len(), 4);
    });
}

#[test]
fn a_path_may_be_given_from_the_callers_directory() {
    let home = Home::new();
    script(&home, "repo r; mkdir r/sub");
    let claude = begin(&home, 1);
    script(&home, "cd r; echo x >top; echo x >sub/low");
    let from_sub = |path: &str| {
        let mut command = home.driga_command(&format!("diff {} --json {path}", claude.id));
        crate::support::Output::of(command.current_dir(home.join("code/r/sub")))
    };
    let whole = home.join("code/r/top").display().to_string();
    for (path, file) in [("./low", "sub/low"), (".", "sub/low"), ("../top", "top"), ("top", "top"), (&whole, "top")] {
        assert_eq!(counts(&from_sub(path).json()["data"]), [format!("{file} +1 -0")], "{path}");
    }
    assert_contains(&from_sub("nosuch").stdout, &["No changed file matches"]);
    assert_contains(&format!("{:?}", from_sub("../..")), &["status: 1", "is outside the checkout"]);
}

#[test]
fn a_shared_checkout_marks_what_each_session_is_known_to_have_edited() {
    let home = Home::new();
    script(&home, "repo r; git -C r worktree add -q ../w");
    let (one, other) = (begin(&home, 1), begin_as(Claude::ended(&home, 2), &home, "code/r"));
    let apart = begin_as(Claude::live(&home, 3), &home, "code/w");
    script(&home, "cd r; for it in mine workers theirs shell ../w/apart; do echo x >$it; done");
    edit(&one, "mine");
    edit(&one.subagent("a1", json!({})), "workers");
    edit(other.title("The other"), "theirs");
    home.in_both_modes(|| {
        eventually_eq(|| list(&diff(&home, &one, "")["shared_with"]).len(), 1);
        let found = diff(&home, &one, "");
        let marks = list(&found["files"])
            .iter()
            .map(|it| json!([it["path"], it["edited"], list(&it["edited_by_others"]).len()]));
        assert_eq!(
            json!(marks.collect::<Vec<_>>()),
            json!([["mine", true, 0], ["workers", true, 0], ["shell", false, 0], ["theirs", false, 1]])
        );
        let shown = home.driga(&format!("diff {} --stat", one.id)).stdout;
        assert_contains(&shown, &["the rest may be someone else's", "● mine", "edited by The other"]);
        assert_eq!(diff(&home, &apart, "")["shared_with"], json!([]));
    });
}

#[test]
fn huge_and_binary_files_give_bounded_output_and_exact_counts() {
    let home = Home::new();
    script(&home, "repo r");
    let claude = begin(&home, 1);
    script(&home, "cd r; seq 50000 >long; head -c 900 /dev/zero >binary; yes | head -c 17000000 >huge; mkfifo pipe");
    home.write("code/r/wide", "é".repeat(500_000));
    let found = diff(&home, &claude, "");
    assert_eq!(counts(&found), ["binary +null -null", "huge +null -null", "long +50000 -0", "wide +1 -0"]);
    let shown = home.driga(&format!("diff {}", claude.id)).stdout;
    assert_contains(
        &shown,
        &["binary, 900 B", "too large to compare, 16 MiB", "48000 more lines", "998000 more bytes"],
    );
    assert!(shown.len() < 20_000, "{}", shown.len());
    assert_contains(&home.driga(&format!("diff {} long", claude.id)).stdout, &["+50000\n"]);

    script(&home, "cd r; mkdir many; cd many; seq 5100 | xargs touch; cd ..; commit tracked");
    let found = diff(&home, &claude, "--stat");
    assert_eq!((list(&found["files"]).len(), &found["unlisted_files"]), (5000, &json!(105)));
    assert_contains(&home.driga(&format!("diff {} --stat", claude.id)).stdout, &["5105 files"]);
    assert!(counts(&found).contains(&"tracked +1 -0".into()));
}

#[test]
fn git_is_sampled_again_as_soon_as_a_turn_ends() {
    let home = Home::new();
    script(&home, "repo r");
    let (claude, _collector) = (begin(&home, 1), home.collect());
    let untracked =
        || home.json("projects show r")["data"]["projects"][0]["checkouts"][0]["dirty"]["untracked"].clone();
    claude.prompt("more").status("busy", None);
    eventually_eq(untracked, json!(0));
    script(&home, "touch r/new");
    assert_eq!(untracked(), json!(0), "a young sample is kept while the turn lasts");
    claude.say("Done").status("idle", None);
    assert_eq!(home.driga(&format!("wait {}", claude.id)).status, 0);
    assert_eq!(untracked(), json!(1));
}
