//! How `driga cleanup remove` uses Linux's trash. A Mac's trash cannot be moved into a scratch home.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::cleanup::assert_kept;
use crate::cleanup_ignored::{remove, worktrees};
use crate::support::git::{self, script};
use crate::support::{Home, assert_contains, text};

const TRASH: &str = ".local/share/Trash";

fn registered(home: &Home) -> usize {
    script(home, "git -C r worktree list").lines().count() - 1
}

/// Puts a `git` on the path that runs a script just before it removes a worktree.
fn before_git_removes(home: &mut Home, action: &str) {
    let path = std::env::var("PATH").unwrap();
    let wrapper =
        format!("#!/bin/sh\nPATH='{path}'\ncase \"$*\" in *'worktree remove'*) {action};; esac\nexec git \"$@\"");
    fs::set_permissions(home.write("bin/git", wrapper), fs::Permissions::from_mode(0o755)).unwrap();
    home.set("PATH", format!("{}:{path}", home.join("bin").display()));
}

#[test]
fn ignored_files_are_listed_and_go_to_the_trash() {
    let home = git::home();
    let fill = "put dist/NOTES.md mine; put target/debug/one; put target/two; put .DS_Store; put ../out/keep
        ln -s ~/code/out node_modules";
    let view = worktrees(&home, &[("a/my work", fill), ("b/my work", "put dist/NOTES.md other")]);
    let preview = remove(&home, &view, "a/my work", "--dry-run").stdout;
    assert_contains(&preview, &["target/ (2 files", "dist/ (1 file", ".DS_Store (1 file", "go to the trash"]);
    assert!(!home.join(TRASH).exists());

    let result = remove(&home, &view, "a/my work", "--yes").stdout;
    assert_contains(&result, &["Removed", "are in the trash", "Trash/files/my", "emptied"]);
    let second = remove(&home, &view, "b/my work", "--yes --json").json()["data"]["actions"][0].take();
    assert_eq!((&second["trashed"], &second["candidate"]["ignored"][0]["path"]), (&json!(true), &json!("dist/")));
    let read = |path: &str| fs::read_to_string(home.join(TRASH).join(path)).unwrap();
    assert_eq!(read("files/my work/dist/NOTES.md"), "mine\n");
    assert_eq!(read(&format!("{}/dist/NOTES.md", text(&second["trash_path"]))), "other\n");
    let original = format!("[Trash Info]\nPath={}/code/a/my%20work\nDeletionDate=20", home.path.display());
    assert_contains(&read("info/my work.trashinfo"), &[&original]);
    assert_eq!(home.join(TRASH).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!home.join("code/a/my work").exists() && home.join("code/a/out/keep").exists());
    assert!(registered(&home) == 0 && !home.join(TRASH).join("files/my work/.git").exists());
}

#[test]
fn without_a_trash_ignored_files_are_deleted_only_on_request() {
    let home = git::home();
    let view = worktrees(&home, &[("built", "put dist/NOTES.md"), ("plain", ":")]);
    home.write(TRASH, "not a directory");
    assert_eq!(remove(&home, &view, "built", "--dry-run").status, 1);
    assert_kept(&home, &view, "built", "the trash cannot take it");
    assert_eq!(remove(&home, &view, "plain", "--yes").status, 0);
    let preview = remove(&home, &view, "built", "--dry-run --delete-ignored").stdout;
    assert_contains(&preview, &["dist/ (1 file", "will be deleted for good"]);
    assert_contains(&remove(&home, &view, "built", "--yes --delete-ignored").stdout, &["were deleted for good"]);
    assert_eq!((script(&home, "ls"), registered(&home)), ("r\n".into(), 0));
}

#[test]
#[ignore = "mounts a disk"]
fn another_file_system_uses_its_own_trash_or_keeps_the_worktree() {
    assert!(std::env::var_os("DRIGA_ISOLATED").is_some(), "this mounts a disk, so run it with tests/run");
    let home = git::home();
    script(&home, "mount -t tmpfs other ~/code");
    let view = worktrees(&home, &[("built", "put dist/NOTES.md")]);
    script(&home, "ln -s ~/project .Trash-0");
    assert_kept(&home, &view, "built", "its file system has no trash");
    script(&home, "rm .Trash-0");
    assert_eq!(remove(&home, &view, "built", "--yes").status, 0);
    assert_eq!(script(&home, "git init -q; git status --short .Trash-0"), "", "a repository at the top sees the trash");
    let found = script(&home, "cd .Trash-0; cat info/*; ls files/built/dist; cd /; umount -l ~/code");
    assert_contains(&found, &["Path=built\n", "NOTES.md"]);
}

#[test]
fn a_failure_half_way_puts_the_worktree_back() {
    let mut home = git::home();
    let view = worktrees(&home, &[("built", "put dist/NOTES.md")]);
    before_git_removes(&mut home, "touch ~/code/r/.git/worktrees/built/locked");
    let output = remove(&home, &view, "built", "--yes");
    assert_contains(&output.stdout, &["Could not remove", "locked"]);
    assert_eq!(script(&home, "git -C built status --short --ignored"), "!! dist/\n");
    assert!(output.status == 1 && home.files(TRASH).is_empty());
}

#[test]
fn a_file_that_appears_after_the_last_check_is_not_lost() {
    let mut home = git::home();
    let view = worktrees(&home, &[("built", "put dist/NOTES.md")]);
    before_git_removes(&mut home, "mkdir -p ~/code/built/dist; echo late >~/code/built/dist/late.md");
    let output = remove(&home, &view, "built", "--yes");
    assert!(home.join("code/built/dist/late.md").exists() && home.join(TRASH).join("files/built/dist").exists());
    assert_contains(&output.stdout, &["Could not remove", "Trash/files/built"]);
}
