//! Adds an agent with one folder and one line. The list of agents is global, so this test has a process of its own.

mod sparrow;

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use driga_engine::{Freshness, Handle};
use driga_model::evidence::{SessionKey, State};
use driga_proto::paths::Paths;
use driga_proto::time;
use driga_proto::v1::Mode;
use driga_store::{MemoryStore, Requests};

#[tokio::test]
async fn a_new_agent_has_sessions_states_tokens_and_roots() {
    driga_agents::AGENTS.add(&sparrow::Sparrow);

    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().canonicalize().unwrap();
    let (program, config) = (home.join("sparrow"), home.join("config.toml"));
    fs::write(&program, "#!/bin/sh\necho ready\nread line\n").unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    fs::write(&config, "[roots]\nsparrow = ['~/work']").unwrap();
    fs::create_dir(home.join("work")).unwrap();
    let mut command = Command::new(program);
    command.args(["--session-id", "first"]).env_clear().env("HOME", &home);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(process.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let mut transcript = File::create(home.join("work/first.jsonl")).unwrap();
    writeln!(transcript, r#"{{"at": {}}}"#, time::now()).unwrap();

    let paths = Paths { data_dir: home.join("data"), config, home };
    let started =
        driga_engine::start(paths, Mode::Snapshot, driga_engine::OnMistake::Fail, || Ok(Box::<MemoryStore>::default()))
            .unwrap();
    std::thread::spawn(|| started.engine.run());
    std::thread::spawn(|| started.writer.run());
    let key = SessionKey::of("sparrow", "first");
    assert_eq!(state(&started.handle, key).await, Some(State::Working));

    writeln!(transcript, r#"{{"at": {}, "tokens": 42}}"#, time::now()).unwrap();
    assert_eq!(state(&started.handle, key).await, Some(State::Idle));
    started.history.flush().await.unwrap();
    let mut spent = Vec::new();
    let mut note = |spend: driga_store::Spend| spent.push((spend.session, spend.tokens.output));
    started.history.read(|store| store.spend(Requests::Of(key), &mut note)).unwrap();
    assert_eq!(spent, [(key, 42)]);

    // The script exits when its input closes.
    process.wait().unwrap();
    assert_eq!(state(&started.handle, key).await, None);
}

/// None if the session is not live.
async fn state(engine: &Handle, key: SessionKey) -> Option<State> {
    let freshness =
        Freshness { sessions: true, samples: true, processes: true, history: false, patience: Duration::from_secs(5) };
    let snapshot = engine.refresh(freshness).await.unwrap();
    snapshot.sessions.get(&key).filter(|session| session.is_live()).map(|session| session.verdict.state)
}
