//! Real repositories in a scratch home.

use serde_json::Value;

use super::{Home, Output, eventually, gaps};

/// `repo NAME [OPTIONS]` makes a repository with one commit, and `commit FILE` adds another.
/// `edit SCRIPT FILE...` is `sed -i`, which macOS and Linux spell differently.
const PRELUDE: &str = "export GIT_{AUTHOR,COMMITTER}_NAME=Dev GIT_{AUTHOR,COMMITTER}_EMAIL=dev@example.com
    commit() { mkdir -p $(dirname $1); echo $1 >>$1; git add $1; git commit -qm \"Change $1\"; }
    edit() { if [[ $OSTYPE == darwin* ]]; then sed -i '' \"$@\"; else sed -i \"$@\"; fi; }
    repo() { git init -qb main \"$@\"; (cd $1; printf '.env\\ntarget\\n' >.gitignore; git add .; commit a); }
    mkdir -p ~/code; cd ~/code";

/// Runs in `~/code`.
pub fn try_script(home: &Home, script: &str) -> Output {
    Output::of(home.command("bash").args(["-ec", &format!("{PRELUDE}\n{script}")]))
}

#[track_caller]
pub fn script(home: &Home, script: &str) -> String {
    let output = try_script(home, script);
    assert_eq!(output.status, 0, "{script}: {output:?}");
    output.stdout
}

/// Options of `git init` for the formats that gix reads and, if this Git has reftable, for one that it does not.
pub fn formats() -> Vec<&'static str> {
    let reftable = Some("--ref-format=reftable").filter(|it| try_script(&home(), &format!("repo r {it}")).status == 0);
    ["--object-format=sha1", "--object-format=sha256"].into_iter().chain(reftable).collect()
}

pub fn home() -> Home {
    let home = Home::new();
    home.configure("project_roots = ['~/code']");
    home
}

/// A view's data, once nothing in it is stale.
pub fn settled(home: &Home, arguments: &str) -> Value {
    eventually(|| {
        let answer = home.json(arguments);
        if gaps(&answer).contains("taking a long time") { Err(gaps(&answer)) } else { Ok(answer["data"].clone()) }
    })
}
