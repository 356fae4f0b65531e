//! `driga cleanup`, against real worktrees.

use serde_json::Value;

use crate::support::claude::Claude;
use crate::support::git::{self, script, settled};
use crate::support::{Home, assert_contains, list, text};

pub const AGE: &str = "find ~/code -exec touch -h -t 202001010000 {} +";
/// A worktree's name, what is done in it, and the reason that must then be given.
const REFUSALS: &[(&str, &str, &str)] = &[
    ("modified", "echo x >>a", "1 uncommitted change"),
    ("untracked", "git config status.showUntrackedFiles no; touch new", "1 untracked file"),
    ("unmerged", "commit b", "1 commit neither merged nor pushed"),
    ("secret", "touch .env", "not known build output: .env"),
    ("database", "mkdir -p target; touch target/{CACHEDIR.TAG,Dev.DB}", "target/Dev.DB"),
    ("labels", "mkdir -p data/target; touch data/target/labels.csv", "data/target/labels.csv"),
    ("reset", "git checkout -q --detach; commit e; git reset -q --hard main", "is on no branch"),
    (
        "aborted",
        "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD; commit f; git rebase --abort",
        "is on no branch",
    ),
    (
        "stripped",
        "git config filter.strip.clean 'sed /OUT/d'; echo 'n filter=strip' >../r/.git/info/attributes; commit n; echo OUT >>n; git add n",
        "keep content out of Git",
    ),
    ("nested", "git init -q target/inner", "nested repository: target/inner"),
    ("bisecting", "git bisect start", "a bisect is in progress"),
    ("merging", "git merge -q -s ours --no-ff --no-commit unmerged", "a merge is in progress"),
    ("rebasing", "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "a rebase is in progress"),
    (
        "unknown",
        "git config filter.lfs.clean cat; echo 'big filter=lfs' >>../r/.git/info/attributes; commit big; echo BIG >big",
        "cannot be compared",
    ),
    ("assumed", "git update-index --assume-unchanged a; echo x >>a", "hidden by"),
    ("skipped", "git update-index --skip-worktree a; echo x >>a", "hidden by"),
    ("locked", "git worktree lock .", "it is locked"),
    ("stranded", "git checkout -q --detach; commit c; git checkout -q stranded", "is on no branch"),
    ("private", "commit d; git update-ref refs/worktree/x HEAD; git reset -q --hard HEAD^", "is on no branch"),
    ("linked", "cd ..; mv linked moved; ln -s moved linked", "replaced by a link"),
];

pub fn id(view: &Value, name: &str) -> String {
    text(&list(&view["candidates"]).iter().find(|it| text(&it["path"]).ends_with(name)).unwrap()["id"]).into()
}

#[track_caller]
pub fn assert_kept(home: &Home, view: &Value, name: &str, reason: &str) {
    let output = home.driga(&format!("cleanup remove --yes {}", id(view, name)));
    assert_contains(&output.stdout, &["Kept", reason]);
    assert!(output.status == 1 && home.join("code").join(name).join("a").exists());
}

#[test]
fn each_change_after_the_listing_is_refused() {
    for format in git::formats() {
        let home = git::home();
        let names: String = REFUSALS.iter().map(|(name, ..)| format!(" {name}")).collect();
        let add = format!("for w in recent busy {names}; do git -C r worktree add -q ../$w; done");
        script(&home, &format!("repo r {format}; {add}; {AGE}"));
        let _collector = home.collect();
        let view = settled(&home, "cleanup");
        assert!(list(&view["candidates"]).iter().all(|it| it["ready"] == true), "{view:#}");
        let changes: String = REFUSALS.iter().map(|(name, change, _)| format!("(cd {name}; {change})\n")).collect();
        script(&home, &format!("{changes}{AGE}; touch recent/a"));
        REFUSALS.iter().for_each(|(name, _, reason)| assert_kept(&home, &view, name, reason));
        assert_kept(&home, &view, "recent", "used within the last 7d");

        let mut claude = Claude::live(&home, 1);
        claude.cwd = home.join("code/busy");
        claude.status("idle", None);
        claude.process.as_mut().unwrap().run("cd ~/code/busy");
        assert_kept(&home, &view, "busy", "is running in it");
        crate::support::eventually_eq(|| home.driga("cleanup --why").stdout.contains("is live in it"), true);
    }
}

#[test]
fn removal_keeps_the_branch_follows_no_link_and_is_recorded() {
    let home = git::home();
    let setup = "repo r; git -C r worktree add -q ../one; git -C r worktree add -q ../two; mkdir out one/target
        touch out/keep one/target/CACHEDIR.TAG; ln -s ~/code/out one/target/link
        (cd two; commit undone; git commit -q --amend -m Again; git reset -q --hard main)";
    script(&home, &format!("{setup}; {AGE}"));
    home.write(".claude/notes", "x");
    let view = settled(&home, "cleanup");
    assert_eq!(view["histories"][0]["agent"], "claude");
    let (one, two) = (id(&view, "one"), id(&view, "two"));
    assert_contains(&home.driga(&format!("cleanup remove {one}")).stderr, &["--yes"]);
    assert_contains(&home.driga(&format!("cleanup remove --dry-run {one}")).stdout, &["Would remove"]);
    assert_eq!(home.json(&format!("cleanup remove --yes {one}"))["data"]["actions"][0]["outcome"], "removed");

    let _collector = home.collect();
    let mut claude = Claude::live(&home, 1);
    let by_agent = format!("{} cleanup remove --yes {two} 2>&1", crate::support::DRIGA);
    assert_contains(&claude.process.as_mut().unwrap().run(&by_agent), &["only the user"]);
    home.json(&format!("cleanup remove --yes {two}"));
    let view = settled(&home, "cleanup");
    assert!(list(&view["candidates"]).is_empty() && view["actions"][0]["outcome"] == "removed", "{view:#}");
    assert_eq!(script(&home, "ls . out; git -C r branch"), ".:\nout\nr\n\nout:\nkeep\n* main\n  one\n  two\n");
}
