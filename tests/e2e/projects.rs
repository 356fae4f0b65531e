//! `driga projects`, against real repositories.

use serde_json::json;

use crate::support::claude::Claude;
use crate::support::git::{self, script, settled, try_script};
use crate::support::{DRIGA, Output, assert_contains, eventually, gaps, list};

#[test]
fn every_kind_of_repository_agrees_with_git() {
    let cloned = "git clone -q up r; (cd up; commit b; commit c); cd r; git fetch -q; commit d";
    for setup in [
        &format!("repo up; {cloned}"),
        &format!("repo up --object-format=sha256; {cloned}"),
        "repo r; cd r; git checkout -q --detach",
        "git init -q r",
        "repo up; (cd up; commit b); git clone -q --depth 1 file://$PWD/up r; cd r; commit c",
        "repo r; cd r; commit x/y; git sparse-checkout set z",
        "repo r; cd r; commit x/y; git sparse-checkout set --sparse-index z",
        "repo r --ref-format=reftable",
        &format!("repo up; {}", cloned.replace("clone", "clone --ref-format=reftable")),
        "repo r; cd r; git update-index --split-index; commit b",
        "repo r; cd r; git config feature.manyFiles true; git update-index --index-version 4; commit b",
        "repo r; cd r; touch .git/refs/heads/broken",
        "repo r; cd r; echo 'j working-tree-encoding=SHIFT-JIS' >.gitattributes; printf '\\202\\240' >j
            git add -A; git commit -qm j; printf '\\202\\242' >j",
        "repo r; cd r; git config core.autocrlf true; git config core.safecrlf warn; printf 'b\\r\\n' >>a",
        "repo up; (cd up; commit x/.gitignore; commit x/.gitattributes; git config uploadpack.allowFilter true)
            git clone -q --sparse --filter=blob:none file://$PWD/up r; cd r; commit c",
        "repo up; repo r; cd r; git -c protocol.file.allow=always submodule add -q ../up s; commit b; touch s/new",
    ] {
        let home = git::home();
        let made = try_script(&home, setup);
        if made.stderr.contains("unknown option") {
            continue;
        }
        assert_eq!(made.status, 0, "{made:?}");
        script(&home, "cd r; echo more >>a; touch staged loose; git add staged");
        let ask = |command: &str| try_script(&home, &format!("cd r; git {command}")).stdout.trim().to_owned();
        let word = |command| Some(ask(command)).filter(|word| !word.is_empty());
        let number = |command| ask(command).parse::<u32>().ok();
        let lines = |pattern| ask(&format!("status --porcelain -uall | grep -c '^{pattern}'")).parse::<u32>().unwrap();
        let expected = json!([
            word("branch --show-current"), word("rev-parse -q --verify HEAD"),
            number("rev-list --count @{u}..HEAD"), number("rev-list --count HEAD..@{u}"),
            {"staged": lines("A"), "modified": lines(".M"), "untracked": lines("?"), "conflicted": 0, "unknown": 0},
        ]);
        let found = &settled(&home, "projects show r")["projects"][0]["checkouts"][0];
        assert_eq!(json!(["branch", "head", "ahead", "behind", "dirty"].map(|key| &found[key])), expected, "{setup}");
    }
}

#[test]
fn reading_writes_nothing_and_runs_nothing_that_the_repository_names() {
    for format in git::formats() {
        let home = git::home();
        let setup = "repo r $F; cd r; repo s $F; git add s; git commit -qm Add
            for d in . s; do
                echo 'a filter=x' >$d/.git/info/attributes; echo b >$d/a
                for key in filter.x.clean filter.x.process core.fsmonitor; do git -C $d config $key 'touch ~/ran'; done
            done";
        script(&home, &format!("F={format}; {setup}"));
        let files = || script(&home, "ls -lAR --full-time");
        let before = files();
        let dirty = &settled(&home, "projects show r")["projects"][0]["checkouts"][0]["dirty"];
        assert_eq!(json!([dirty["unknown"], dirty["modified"]]), json!([2, 0]), "{format}");
        assert!(!home.join("ran").exists() && files() == before, "{format}");
    }
}

#[test]
fn worktrees_fold_under_their_repository_and_work_without_a_session_is_at_risk() {
    let home = crate::support::Home::new();
    script(&home, "repo ../project; cd ../project; touch loose; git worktree add -q ../code/w; cd ../code/w; commit b");
    let claude = Claude::live(&home, 1);
    claude.prompt("go").say("done");
    home.in_both_modes(|| {
        let project = &settled(&home, "projects show")["projects"][0];
        let checkouts = list(&project["checkouts"]).iter();
        let facts: Vec<_> =
            checkouts.map(|it| json!([it["at_risk"], list(&it["sessions"]).len(), it["changed"]])).collect();
        assert_eq!(facts, [json!([false, 1, ["loose"]]), json!([true, 0, ["b"]])]);
        assert_eq!(project["requests"], 1);
        assert_eq!(settled(&home, "projects")["at_risk"], 1);
    });
}

#[test]
fn a_hung_repository_is_stale_and_the_others_are_read() {
    let home = git::home();
    script(&home, "repo fine; repo hung; rm hung/.git/index; mkfifo hung/.git/index");
    let _collector = home.collect();
    let answer = eventually(|| {
        let answer = home.json("projects");
        let stale: Vec<_> = list(&answer["data"]["projects"]).iter().map(|it| it["stale"] == true).collect();
        if stale == [false, true] { Ok(answer) } else { Err(answer.to_string()) }
    });
    assert_contains(&gaps(&answer), &["~/code/hung is stale"]);
}

#[test]
fn what_gix_cannot_read_is_reported_and_not_retried_with_git() {
    let home = git::home();
    let setup = "repo damaged; echo junk >damaged/.git/index; repo new --object-format=sha256
        repo r; cd r; git worktree add -q ../w; git update-ref refs/worktree/x HEAD; git -C ../w update-ref refs/worktree/y HEAD
        mkdir ~/spy; printf '#!/bin/sh\\n: >~/ran\\n' >~/spy/git; chmod +x ~/spy/git";
    script(&home, setup);
    let failures = eventually(|| {
        let answer = Output::of(home.command(DRIGA).env("PATH", home.join("spy")).args(["projects", "--json"])).json();
        let checkouts = list(&answer["data"]["projects"]).iter().flat_map(|it| list(&it["checkouts"]));
        let failures: Vec<_> = checkouts.map(|it| it["failure"].is_string()).collect();
        if failures.len() == 4 { Ok(failures) } else { Err(answer.to_string()) }
    });
    assert_eq!(failures, [true, false, false, false]);
    assert!(!home.join("ran").exists());
}

#[test]
fn naming_a_repository_reads_no_other() {
    let home = git::home();
    script(&home, "repo named; repo other");
    let _collector = home.collect();
    for name in ["named", "../code/named"] {
        assert_eq!(list(&settled(&home, &format!("projects show {name}"))["projects"]).len(), 1);
    }
    assert_contains(&home.driga("projects show /").stderr, &["is not in a repository"]);
    // A sample from before this would be reused.
    script(&home, "touch other/loose");
    assert_eq!(settled(&home, "projects show other")["projects"][0]["checkouts"][0]["dirty"]["untracked"], 1);
}

#[test]
fn reading_a_sparse_index_writes_no_object() {
    let home = git::home();
    let setup = "repo r; cd r; commit d/f; commit e/f; git sparse-checkout set --sparse-index e
        echo n >>e/f; git add e/f; mkdir d; echo y >d/new";
    git::script(&home, setup);
    let before = home.files("code/r/.git");
    assert_eq!(git::settled(&home, "projects")["projects"][0]["checkouts"][0]["dirty"]["staged"], 1);
    assert_eq!(home.files("code/r/.git"), before);
}

#[test]
fn what_the_index_remembers_hides_no_change() {
    for (change, staged, modified) in [
        ("true", 0, 0),
        ("echo z >a", 0, 1),
        ("echo z >a; git add a; echo y >a", 1, 1),
        ("git reset -q --soft HEAD~", 1, 0),
        ("echo z >a; git add a; git write-tree", 1, 0),
        ("git rm -q --cached d/b; git write-tree; rm d/b", 1, 0),
        ("git update-index --chmod=+x a; chmod +x a", 1, 0),
    ] {
        let home = git::home();
        script(&home, &format!("repo r; cd r; commit d/b; git worktree add -q ../w; cd ../w; {change}"));
        let dirty = &settled(&home, "projects show r")["projects"][0]["checkouts"][1]["dirty"];
        assert_eq!(json!([dirty["staged"], dirty["modified"]]), json!([staged, modified]), "{change}");
    }
}
