//! The agents that are known only by their processes, and the programs that share their names.

use std::fs;

use driga_host::processes::system;

use crate::orphans::Sweep;
use crate::support::lab::Lab;
use crate::support::{Home, Running, StandIn, eventually_eq, sessions, text};

fn agents(home: &Home) -> Vec<String> {
    let mut names: Vec<_> = sessions(&home.json("agents")).iter().map(|it| text(&it["agent"]).to_owned()).collect();
    names.sort();
    names
}

/// Runs a copy of `sleep` from that path, with a file open as its input.
fn native(home: &Home, path: &str, open: &str) -> Running {
    let program = home.write(path, "");
    assert!(home.command("install").arg("/bin/sleep").arg(&program).status().unwrap().success());
    Running(home.command(program).arg("300").stdin(fs::File::open(home.write(open, "")).unwrap()).spawn().unwrap())
}

#[test]
fn an_agent_is_listed_and_its_namesake_is_not() {
    let home = Home::new();
    let _editor_and_shell = [".cargo/bin/amp", ".cargo/bin/crush"].map(|path| native(&home, path, "notes.txt"));
    let _others = ["goose postgres dsn up", "kiro .", "cursor .", "cursor-agent"].map(|it| StandIn::start(&home, it));
    assert_eq!(agents(&home), [""; 0]);

    let _native = [".amp/bin/amp", "go/bin/crush"].map(|path| native(&home, path, "project/.crush/crush.db"));
    let _scripts = ["aider", "goose session", "kimi-code", "kiro-cli-chat chat"].map(|it| StandIn::start(&home, it));
    assert_eq!(agents(&home), ["aider", "amp", "crush", "goose", "kimi", "kiro"]);
}

#[test]
fn a_child_of_the_same_program_is_part_of_its_session() {
    let home = Home::new();
    let _sweep = Sweep(&home);
    let mut droid = StandIn::start(&home, "droid");
    let child = droid.run("sleep 300 | $HOME/stand-ins/droid exec >/dev/null & echo $!");
    eventually_eq(|| system::command_line(child.parse().unwrap()).contains(&"exec".into()), true);
    // The shell's other child has the same command line until it becomes `sleep`.
    eventually_eq(
        || sessions(&home.json("agents")).iter().map(|it| it["pid"].clone()).collect::<Vec<_>>(),
        [droid.pid()],
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_jump_goes_to_its_pane() {
    let lab = Lab::new();
    let terminal = lab.open("work", &StandIn::program(&lab.home, "aider").display().to_string());
    let session = lab.session(|session| session["agent"] == "aider");
    assert_eq!(lab.home.json(&format!("agents jump {}", text(&session["id"])))["data"]["pane"], terminal.pane);
}
