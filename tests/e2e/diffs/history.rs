//! What "since it began" means when history has moved.

use super::{begin, begin_as, counts, diff};
use crate::support::claude::Claude;
use crate::support::git::{self, script};
use crate::support::{Home, assert_contains};

/// Commits from before the session are an hour old, and `r` is a clone of `up`.
const BEFORE: &str = "export GIT_{AUTHOR,COMMITTER}_DATE=\"$(($(date +%s) - 3600)) +0000\"
    repo up; git clone -q $OPTIONS up r; cd r; git checkout -qb side; commit side; git checkout -q main; commit early";

fn check(options: &str, during: &str, expected: &[&str], says: &str) {
    let home = Home::new();
    script(&home, &format!("OPTIONS='{options}'; {BEFORE}"));
    let mut claude = Claude::live(&home, 1);
    claude.age = 60;
    let claude = begin_as(claude, &home, "code/r");
    script(&home, &format!("(cd up; commit theirs); cd r; {during}"));
    let found = diff(&home, &claude, "");
    assert_eq!(counts(&found), expected, "{options} {during}: {found}");
    assert_contains(&found["notes"].to_string(), &[says]);
}

#[test]
fn only_the_work_done_here_counts() {
    let reftable = git::formats().into_iter().filter(|format| format.contains("reftable"));
    for options in [""].into_iter().chain(reftable) {
        for (during, expected, says) in [
            ("", &[][..], "[]"),
            ("commit x; commit x; git commit -q --amend -m Again", &["x +2 -0"], "[]"),
            ("echo more >>early; git commit -qa --amend --no-edit", &["early +1 -0"], "[]"),
            ("git reset -q --hard HEAD~", &["early +0 -1"], "[]"),
            ("commit x; git reset -q --soft HEAD~2; git commit -qm Squashed", &["x +1 -0"], "[]"),
            ("git checkout -qb new; commit x", &["x +1 -0"], "[]"),
            ("commit x; git pull -q --rebase; commit y", &["x +1 -0", "y +1 -0"], "2 commits that came by"),
            ("commit x; git pull -q --no-rebase --no-edit; commit x", &["x +2 -0"], "1 commit that came by"),
            ("git pull -q --no-rebase --no-commit; echo x >x; git add x; git commit -qm M", &["x +1 -0"], "1 commit"),
            ("git checkout -q side; commit x; echo x >y", &["x +1 -0", "y +1 -0"], "1 commit that came by"),
            ("git checkout -qb new; commit x; git checkout -q main", &["x +1 -0"], "has since left these commits"),
            ("git checkout -qb new; commit x; git checkout -q main; git merge -q --no-ff new -m M", &["x +1 -0"], "[]"),
            ("git checkout -qb new; commit x; git checkout -q main; commit y", &["y +1 -0"], "on another branch"),
            ("git checkout -q --detach; commit x", &["x +1 -0"], "[]"),
            ("commit x; echo x >>x; git stash -q", &["x +1 -0"], "[]"),
        ] {
            check(options, during, expected, says);
        }
    }
}

#[test]
fn without_a_reflog_commits_count_by_their_times() {
    check(
        "-c core.logAllRefUpdates=false",
        "GIT_COMMITTER_DATE=\"$(($(date +%s) + 5)) +0000\" commit x",
        &["x +1 -0"],
        "chosen by their dates",
    );
}

#[test]
fn a_file_that_a_pull_changed_between_two_commits_says_so() {
    let home = Home::new();
    script(&home, "repo up; (cd up; seq 20 >n; commit n); git clone -q up r");
    let claude = begin(&home, 1);
    script(
        &home,
        "(cd up; commit n); cd r; (echo top; cat n) >m; mv m n; git commit -qam Top; git pull -q --no-rebase --no-edit; commit n",
    );
    assert_contains(&diff(&home, &claude, "")["files"][0]["notes"].to_string(), &["came from other commits"]);
}

#[test]
fn a_repository_may_be_empty_new_or_missing() {
    let home = Home::new();
    script(&home, "mkdir r");
    let claude = begin(&home, 1);
    let refused = home.driga(&format!("diff {}", claude.id));
    assert_eq!((refused.status, &*refused.stderr), (1, "error: no diff for ~/code/r: it is not in a Git repository\n"));
    script(&home, "cd r; git init -q; echo x >x");
    assert_eq!(counts(&diff(&home, &claude, "")), ["x +1 -0"]);
    script(&home, "cd r; commit x; commit y");
    assert_eq!(counts(&diff(&home, &claude, "")), ["x +2 -0", "y +1 -0"]);
}

#[test]
fn an_ended_session_keeps_its_commits_after_the_checkout_has_moved_on_or_gone() {
    let home = Home::new();
    script(&home, "repo r; cd r; git checkout -qb trunk; git worktree add -q .wt/main main; git worktree add -q ../w");
    let [inside, beside, here] = [(1, "code/r/.wt/main"), (2, "code/w"), (3, "code/r")]
        .map(|(number, directory)| begin_as(Claude::ended(&home, number), &home, directory));
    script(&home, "cd r; (cd .wt/main; commit x); git worktree remove .wt/main; git worktree remove ../w; commit y");
    here.prompt("more").say("Done");
    script(&home, "cd r; git checkout -q w; echo later >later");
    home.in_both_modes(|| {
        assert_eq!(counts(&diff(&home, &inside, "")), ["x +1 -0"]);
        assert_eq!(counts(&diff(&home, &here, "")), ["y +1 -0"]);
        assert_contains(
            &home.driga(&format!("diff {}", beside.id)).stderr,
            &["the directory is gone", "branch `main`"],
        );
    });
}

#[test]
fn an_ended_session_without_commits_is_cut_at_the_next_switch() {
    let home = Home::new();
    script(&home, &format!("OPTIONS=; {BEFORE}"));
    let mut claude = Claude::ended(&home, 1);
    claude.age = 60;
    let claude = begin_as(claude, &home, "code/r");
    for (later, expected, includes_later_work) in [
        ("echo x >x", &["x +1 -0"][..], true),
        ("git checkout -q side; git checkout -q main", &["x +1 -0"], true),
        ("git checkout -qb feature; git add x; git commit -qm X", &["x +1 -0"], true),
        ("git checkout -q main; commit y; echo z >z", &["x +1 -0"], false),
        ("git merge -q feature -m M; commit y", &["x +1 -0"], false),
    ] {
        script(&home, &format!("cd r; {later}"));
        let found = diff(&home, &claude, "");
        assert_eq!(counts(&found), expected, "{later}: {found}");
        assert_eq!(found["notes"].to_string().contains("since then are included"), includes_later_work, "{later}");
    }
    assert_contains(&home.driga(&format!("diff {} --stat", claude.id)).stdout, &["switched away"]);
}

#[test]
fn an_untitled_session_is_named_by_its_first_message_but_not_in_json() {
    let home = Home::new();
    script(&home, "repo r");
    let mut claude = Claude::live(&home, 1);
    claude.cwd = home.join("code/r");
    claude.prompt("Migrate the invoices").say("Done").status("idle", None);
    assert_contains(&home.driga(&format!("diff {}", claude.id)).stdout, &["Migrate the invoices"]);
    assert!(!diff(&home, &claude, "").to_string().contains("invoices"));
}
