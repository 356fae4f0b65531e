//! The examples in `docs/api.md`, run as they stand there.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::claude::Claude;
use crate::support::{Home, Output, Running, assert_contains, sessions, text};

const PAGE: &str = include_str!("../../docs/api.md");

fn examples(language: &str) -> String {
    PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
#[ignore = "needs buf and grpcio"]
fn the_examples_work_and_the_page_names_every_service() {
    let mut home = Home::new();
    // So deep that the socket's name is a link.
    home.set("DRIGA_DATA_DIR", home.join("deep/".repeat(25)).display());
    home.set("DRIGA_SOURCE", env!("CARGO_MANIFEST_DIR"));
    let claude = Claude::live(&home, 1);
    claude.title("Fix the parser").prompt("go").say("Done");
    let collector = home.collect();
    let id = text(&sessions(&home.json("agents"))[0]["id"]).to_owned();

    let shell = examples("sh") + "echo \"$DRIGA_SOCKET\" >&2";
    let output = Output::of(home.command("bash").args(["-euc", &shell]));
    assert_eq!(output.status, 0, "{output:?}");
    let (services, answer) = output.stdout.split_at(output.stdout.find('{').unwrap());
    let services: Vec<_> = services.lines().filter_map(|line| line.strip_prefix("driga.v1.")).collect();
    assert!(services.contains(&"ViewService"), "{output:?}");
    services.iter().for_each(|service| assert!(PAGE.contains(&format!("`{service}`")), "{service} is not described"));
    let answer: Value = serde_json::from_str(answer).unwrap();
    let session = &sessions(&answer)[0];
    assert_eq!([text(&session["nativeId"]), text(&session["state"])], [&claude.id, "STATE_IDLE"]);
    assert_eq!((text(&session["tokens"]["input"]), &answer["envelope"]["schema"]), ("100", &2.into()));

    let mut python = home.command("python3");
    python.arg(home.write("project/watch.py", examples("python"))).env("DRIGA_SOCKET", output.stderr.trim());
    let mut watcher = Running(python.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(watcher.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next(), Some(format!("{id} STATE_IDLE 'Fix the parser'")));
    claude.prompt("again").status("busy", None);
    assert!(lines.any(|line| line == format!("{id} STATE_WORKING 'Fix the parser'")));
    collector.signal(Signal::TERM);
    assert_contains(&std::io::read_to_string(watcher.0.stderr.take().unwrap()).unwrap(), &["StatusCode.UNAVAILABLE"]);
}
