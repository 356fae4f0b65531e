//! The collector's life, its socket and its API.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use driga_proto::v1::setup_service_server::{SetupService, SetupServiceServer};
use driga_proto::v1::{self, State};
use rustix::process::Signal;
use tonic::{Code, Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_reflection::pb::v1 as reflection;

use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, Watch, assert_contains, eventually_eq, gaps, list, states};

#[test]
fn a_snapshot_writes_nothing_and_says_what_it_is() {
    let home = Home::new();
    home.install("claude/hooks");
    home.install("codex/fork");
    let before = home.files("");
    for command in ["", "agents --all", "usage", "doctor"] {
        assert_contains(&home.driga(command).stdout, &["snapshot · no history"]);
        let answer = home.json(command);
        assert_eq!((&answer["schema"], &answer["mode"]), (&2.into(), &"snapshot".into()));
        assert!(
            answer["observed_at"].is_string()
                && list(&answer["sources"]).iter().all(|it| it["observed_at"].is_string())
        );
    }
    assert_eq!((home.files(""), home.join("data").exists()), (before, false));
}

#[test]
fn its_files_are_its_owners_alone() {
    let home = Home::new();
    fs::create_dir(home.join("data")).unwrap();
    let _collector = home.collect();
    home.json("usage");
    let mode = |name: &str| home.join("data").join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        ["", "driga.sock", "driga.lock", "driga.db", "driga.db-wal"].map(mode),
        [0o700, 0o600, 0o600, 0o600, 0o600]
    );
}

#[test]
fn a_second_collector_says_who_holds_the_directory() {
    let home = Home::new();
    let first = home.collect();
    let second = home.driga("collect");
    assert_eq!(second.status, 1);
    assert_contains(&second.stderr, &["another collector already holds", &format!("pid {}", first.0.id())]);
    assert_eq!(home.json("agents")["mode"], "collector");
}

#[test]
fn it_stops_on_sigterm_with_watches_open_that_nobody_reads() {
    let home = Home::new();
    let mut collector = home.collect();
    let [frozen, watch] = ["", ""].map(|arguments| Watch::start(&home, arguments));
    [&frozen, &watch].iter().for_each(|watch| drop(watch.until_states(&[])));
    frozen.process.signal(Signal::STOP);
    collector.signal(Signal::TERM);
    assert_eq!((collector.status(), home.join("data/driga.sock").exists()), (Some(0), false));
    watch.until(|snapshot| snapshot["mode"] == "snapshot");
}

#[test]
fn it_restarts_cleanly_after_sigkill() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    for replies in 1..=5 {
        let collector = home.collect();
        claude.say("hi");
        eventually_eq(|| home.total_tokens(), replies * REPLY_TOKENS);
        drop(collector);
        assert_eq!(home.json("agents")["mode"], "snapshot");
    }
}

#[test]
fn a_frozen_collector_does_not_hang_a_client() {
    let home = Home::new();
    let collector = home.collect();
    collector.signal(Signal::STOP);
    let output = home.driga("agents --json");
    assert_eq!(output.json()["mode"], "snapshot");
    assert_contains(&output.stderr, &["does not answer"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_private_collector_ends_with_a_killed_client() {
    let home = Home::new();
    let watch = Watch::start(&home, "");
    watch.until_states(&[]);
    let running = || crate::support::lab::processes_of(&home).len();
    assert_eq!(running(), 2);
    drop(watch);
    eventually_eq(running, 0);
}

#[test]
fn a_very_deep_data_directory_works() {
    let mut home = Home::new();
    home.set("DRIGA_DATA_DIR", home.join("deep/".repeat(40)).display());
    let mut collector = home.collect();
    assert_eq!(home.json("agents")["mode"], "collector");
    collector.signal(Signal::TERM);
    assert_eq!(collector.status(), Some(0));
}

#[test]
fn a_database_from_a_newer_release_is_refused_untouched() {
    let home = Home::new();
    let path = home.write("data/driga.db", "");
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();
    let before = fs::read(&path).unwrap();
    let output = home.driga("collect");
    assert_eq!((output.status, fs::read(&path).unwrap()), (1, before));
    assert_contains(&output.stderr, &["driga.db", "a newer Driga wrote it"]);
}

#[test]
fn a_mistake_made_while_it_runs_keeps_the_earlier_settings() {
    let home = Home::new();
    let _claude = Claude::live(&home, 1);
    let _collector = home.collect();
    home.configure("capture_text = 'everything'");
    let answer = home.json("agents");
    assert_eq!(states(&answer), ["idle/new"]);
    assert_contains(&gaps(&answer), &["config.toml", "`capture_text`", "earlier settings are still in use"]);
    home.configure("");
    assert_eq!(gaps(&home.json("agents")), "");
}

#[tokio::test]
async fn third_parties_get_health_reflection_and_watches() {
    let home = Home::new();
    let claude = Claude::live(&home, 1);
    let _collector = home.collect();
    let connection = home.connect().await;

    let mut health = tonic_health::pb::health_client::HealthClient::new(connection.channel());
    for service in ["", "driga.v1.ViewService", "driga.v1.SetupService"] {
        let answer = health.check(tonic_health::pb::HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(answer.into_inner().status(), ServingStatus::Serving);
    }
    let list = reflection::server_reflection_request::MessageRequest::ListServices(String::new());
    let request = reflection::ServerReflectionRequest { host: String::new(), message_request: Some(list) };
    let mut client = reflection::server_reflection_client::ServerReflectionClient::new(connection.channel());
    let listed =
        client.server_reflection_info(tokio_stream::iter([request])).await.unwrap().into_inner().message().await;
    assert_contains(
        &format!("{listed:?}"),
        &["driga.v1.ViewService", "driga.v1.SetupService", "grpc.health.v1.Health"],
    );

    let query = |id: &str| Some(v1::SessionQuery { id: id.into() });
    let missing = connection.views().get_session(v1::GetSessionRequest { query: query("zzz") }).await;
    assert_eq!(missing.unwrap_err().code(), Code::NotFound);
    let mut session = connection
        .views()
        .watch_session(v1::WatchSessionRequest { query: query(&claude.id) })
        .await
        .unwrap()
        .into_inner();
    let mut usage = connection.views().watch_usage(v1::WatchUsageRequest::default()).await.unwrap().into_inner();
    let mut summary = connection.views().watch_summary(v1::WatchSummaryRequest::default()).await.unwrap().into_inner();
    assert_eq!(usage.message().await.unwrap().unwrap().envelope.unwrap().revision, Some(1));
    claude.prompt("go").say("done").status("busy", None);
    assert_eq!(usage.message().await.unwrap().unwrap().data.unwrap().total.unwrap().requests, 1);
    while session.message().await.unwrap().unwrap().data.unwrap().session.unwrap().state() != State::Working {}
    while summary.message().await.unwrap().unwrap().data.unwrap().counts.unwrap().working != 1 {}
}

/// A collector of another release, which has no `ViewService`.
struct OtherRelease;

impl OtherRelease {
    fn envelope() -> Option<v1::Envelope> {
        Some(v1::Envelope { collector_version: "9.9.9".into(), ..Default::default() })
    }
}

#[tonic::async_trait]
impl SetupService for OtherRelease {
    async fn get_collector(
        &self,
        _: Request<v1::GetCollectorRequest>,
    ) -> Result<Response<v1::GetCollectorResponse>, Status> {
        Ok(Response::new(v1::GetCollectorResponse { envelope: Self::envelope(), data: None }))
    }

    async fn get_config(&self, _: Request<v1::GetConfigRequest>) -> Result<Response<v1::GetConfigResponse>, Status> {
        Err(Status::unimplemented(""))
    }

    async fn diagnose(&self, _: Request<v1::DiagnoseRequest>) -> Result<Response<v1::DiagnoseResponse>, Status> {
        Ok(Response::new(v1::DiagnoseResponse { envelope: Self::envelope(), data: None }))
    }

    async fn get_hooks(&self, _: Request<v1::GetHooksRequest>) -> Result<Response<v1::GetHooksResponse>, Status> {
        Err(Status::unimplemented(""))
    }

    async fn plan_hooks(&self, _: Request<v1::PlanHooksRequest>) -> Result<Response<v1::PlanHooksResponse>, Status> {
        Err(Status::unimplemented(""))
    }

    async fn apply_hooks(&self, _: Request<v1::ApplyHooksRequest>) -> Result<Response<v1::ApplyHooksResponse>, Status> {
        Err(Status::unimplemented(""))
    }

    async fn send_test_alert(
        &self,
        _: Request<v1::SendTestAlertRequest>,
    ) -> Result<Response<v1::SendTestAlertResponse>, Status> {
        Err(Status::unimplemented(""))
    }
}

#[tokio::test]
async fn a_client_and_a_collector_of_different_versions_say_so() {
    let home = Home::new();
    fs::create_dir(home.join("data")).unwrap();
    let connections = tokio_stream::wrappers::UnixListenerStream::new(
        tokio::net::UnixListener::bind(home.join("data/driga.sock")).unwrap(),
    );
    tokio::spawn(
        tonic::transport::Server::builder().serve_with_incoming(SetupServiceServer::new(OtherRelease), connections),
    );
    let (agents, doctor) =
        tokio::task::spawn_blocking(move || (home.driga("agents"), home.driga("doctor"))).await.unwrap();
    let both = ["the collector is version 9.9.9", &format!("driga is version {}", driga_proto::VERSION)];
    assert_eq!(agents.status, 1);
    assert_contains(&agents.stderr, &both);
    assert_contains(&doctor.stdout, &both);
}
