//! What `driga cleanup remove` does with the files that Git cannot bring back.

use std::fs;

use serde_json::{Value, json};

use crate::cleanup::{AGE, assert_kept, id};
use crate::support::claude::Claude;
use crate::support::git::{self, script, settled};
use crate::support::{Home, Output, assert_contains, list, text};

/// `put FILE [TEXT]` writes a file, and `key FILE` a private key.
const PROJECT: &str = r#"put() { mkdir -p "$(dirname "$1")"; echo "${2-x}" >"$1"; }
    key() { put "$1" "$(printf -- '-----BEGIN %s KEY-----\n%064d' PRIVATE 7)"; }
    repo r; cd r; printf 'dist\nbuild\nnode_modules\n.venv\n.DS_Store\n' >>.gitignore; touch package.json Cargo.toml
    key tests/server.key; git add .; git commit -qm Project; cd .."#;

/// Makes a worktree of each name, runs its script inside, and returns the listing.
pub fn worktrees(home: &Home, scripts: &[(&str, &str)]) -> Value {
    let add =
        |(name, inside): &(&str, &str)| format!("git -C r worktree add -qd '../{name}'; (cd '{name}'; {inside})\n");
    script(home, &format!("{PROJECT}\n{}{AGE}", scripts.iter().map(add).collect::<String>()));
    settled(home, "cleanup")
}

fn reasons(view: &Value, name: &str) -> String {
    let candidate = list(&view["candidates"]).iter().find(|it| text(&it["path"]).ends_with(name)).unwrap();
    list(&candidate["reasons"]).iter().map(text).collect::<Vec<_>>().join("; ")
}

pub fn remove(home: &Home, view: &Value, name: &str, flags: &str) -> Output {
    home.driga(&format!("cleanup remove {flags} {}", id(view, name)))
}

#[test]
fn a_key_keeps_a_worktree_unless_a_package_or_the_sources_supplied_it() {
    let home = git::home();
    let ordinary = "key node_modules/tls/test/key.pem; key node_modules/.pnpm/tls@1/node_modules/tls/id_rsa
        put .venv/pyvenv.cfg; key .venv/lib/python3.13/site-packages/tornado/test/test.key
        key target/debug/build/openssl-sys-1f/out/test/server.pem; key target/test-classes/server.key
        put dist/ca.pem '-----BEGIN CERTIFICATE-----'; mkfifo dist/pipe; ln -s ../tests/server.key dist/linked.key";
    let keys = [
        ("named", "put target/deploy/app-keypair.json", "target/deploy/app-keypair.json"),
        ("unnamed", "key dist/deploy", "dist/deploy"),
        ("changed", "put target/test-classes/server.key", "target/test-classes/server.key"),
        ("beside", "key node_modules/mine", "node_modules/mine"),
    ];
    let scripts: Vec<_> = keys.iter().map(|it| (it.0, it.1)).chain([("ordinary", ordinary)]).collect();
    let view = worktrees(&home, &scripts);
    for (name, _, file) in keys {
        assert_eq!(reasons(&view, name), format!("ignored, and looks like a key: {file}"));
    }
    assert_eq!(reasons(&view, "ordinary"), "");
    assert_kept(&home, &view, "named", "app-keypair.json");
    assert_eq!(remove(&home, &view, "named", "--yes --delete-ignored").status, 1);
}

#[test]
fn a_file_that_a_session_wrote_keeps_a_worktree_for_as_long_as_it_is_there() {
    let home = git::home();
    let write = |session: &Claude, path: &str| {
        let input = json!({"file_path": home.join("code").join(path), "content": "x"});
        session.prompt("Report").call(path, "Write", input).result(path, false).say("Done");
    };
    let (mut old, live) = (Claude::ended(&home, 1), Claude::live(&home, 2));
    old.age = 200 * 24 * 3600;
    ["ended/build/report.md", "tidied/build/gone.md", "tidied/a"].iter().for_each(|path| write(&old, path));
    write(&old.subagent("a0123456789abcdef", json!({})), "alias/build/report.md");
    write(&live, "live/build/report.md");
    script(&home, "ln -s worker alias; find ~/.claude -name '*00001.jsonl' -exec touch -t 202001010000 {} +");
    let report = "put build/report.md";
    worktrees(&home, &[("ended", report), ("worker", report), ("live", report), ("tidied", "put build/app.js")]);

    home.in_both_modes(|| {
        let view = settled(&home, "cleanup");
        for name in ["ended", "worker", "live"] {
            assert_contains(&reasons(&view, name), &["written by session", "build/report.md"]);
        }
        assert_eq!(reasons(&view, "tidied"), "");
        assert_kept(&home, &view, "ended", "build/report.md");
    });
    fs::remove_file(&old.transcript).unwrap();
    let _collector = home.collect();
    let view = settled(&home, "cleanup");
    assert_kept(&home, &view, "ended", "build/report.md");
    script(&home, &format!("mv ended/build/report.md ~; {AGE}"));
    assert_eq!(remove(&home, &view, "ended", "--dry-run").status, 0);
}
