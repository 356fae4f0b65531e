//! `drigad`: the views, actions and alerts, and the listeners that serve them. See `docs/architecture.md`.

mod actions;
mod alerts;
mod ask;
mod caller;
mod chat;
mod context;
mod data_dir;
mod diffs;
mod digest_cache;
mod excerpt_cache;
mod health;
mod listeners;
mod otlp;
mod outbox;
mod overlaps;
mod quiet;
mod records;
mod reopening;
mod repositories;
mod routes;
mod search;
mod services;
mod setup;
mod summaries;
mod tasks;
mod terminals;
mod tools;
mod upgrade;
mod usage;
mod views;
mod web;
mod web_status;

use std::io::{
    Write, {self},
};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use driga_chat::keeper;
use driga_engine::{OnMistake, Started};
use driga_host::{heap, log, neutral_directory};
use driga_proto::paths::Paths;
use driga_proto::v1::Mode;
use driga_store::{MemoryStore, SqliteStore};
use driga_wire::{self as wire, errors};
use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinHandle, spawn_blocking};

use self::context::Collector;
use self::data_dir::DataDir;
use self::records::RecordSource;
use self::services::Services;
use self::tools::Tools;
use self::upgrade::Successor;
use self::web::Web;

const USAGE: &str = "Driga's collector. Start it with `driga collect`.

Usage: drigad [--private]

  --private  Serve one client on standard input, a socket, and store nothing
  --version  Print the version";

pub fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => block_on(run_shared()).and_then(|successor| successor.map_or(Ok(()), Successor::take_over)),
        ["--private"] => block_on(run_private(OnMistake::Fail)),
        ["--private", "--for-removal"] => block_on(run_private(OnMistake::KeepWhatLocatesHooks)),
        [keeper::FLAG, ..] => match block_on(keeper::keep(std::env::args_os().skip(2).collect())) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        ["--version" | "-V"] => writeln!(io::stdout(), "drigad {}", driga_proto::VERSION).map_err(Into::into),
        ["--help" | "-h"] => writeln!(io::stdout(), "{USAGE}").map_err(Into::into),
        _ => {
            log(USAGE);
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log(&format!("drigad: {}", driga_proto::text::visible(&format!("{error:#}"))));
            ExitCode::FAILURE
        }
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // The writer may be deep in a long read, and what it has not committed is read again next time.
    runtime.shutdown_background();
    outcome
}

/// Returns the program that is to take over, after an upgrade.
async fn run_shared() -> Result<Option<Successor>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    prepare_process();
    let paths = Paths::from_env()?;
    heap::keep_tight();
    let mut data_dir = DataDir::hold(&paths)?;
    let database = data_dir.database();
    let open = || {
        Ok(Box::new(SqliteStore::open(&database).with_context(|| format!("cannot open {}", database.display()))?) as _)
    };
    let (collector, mut writer) = launch(driga_engine::start(paths.clone(), Mode::Collector, OnMistake::Fail, open)?);
    let source = collector.source.clone();
    let services = Services::new(collector.clone());
    let tools = Tools::new(services.clone());
    let web = Web::new(tools.clone(), Some(paths.data_dir.join("web.json")));
    web.resume();
    tasks::spawn(web.clone().follow_origins());
    let (rebound, replacements) = tokio::sync::mpsc::channel(1);
    let mut server = tokio::spawn(listeners::serve_socket(data_dir.listen()?, replacements, tools, web));
    tokio::task::spawn_blocking(tools::remove_leftovers);
    tasks::spawn(setup::move_strays(source.clone()));
    collector.fleet.start();
    tasks::spawn(services::peers::serve_peers(services.clone()));
    tasks::spawn(otlp::receive(collector.otlp.clone()));
    tasks::spawn(collector.clone().follow_overlaps());
    tasks::spawn(alerts::keep_alerting(collector));
    log(&format!("drigad {} is collecting on {}", driga_proto::VERSION, paths.socket_name().display()));

    let successor = tokio::select! {
        _ = terminate.recv() => None,
        _ = interrupt.recv() => None,
        successor = Successor::ready(source.clone()) => Some(successor),
        failed = &mut writer => {
            return failed?.map(|()| None).with_context(|| format!("cannot keep {}", database.display()));
        }
        failed = data_dir.keep(rebound, &source.history) => return failed.map(|()| None),
        failed = &mut server => return failed?.map(|()| None),
    };
    services.stopping.cancel();
    source.engine.stop();
    let (served, stopped) = tokio::join!(server, tokio::time::timeout(std::time::Duration::from_secs(1), writer));
    served?.and(stopped.unwrap_or(Ok(Ok(())))?)?;
    // A request to stop that came meanwhile would be lost with this program.
    let is_stopped = terminate.recv().now_or_never().or(interrupt.recv().now_or_never()).is_some();
    Ok(successor.filter(|_| !is_stopped))
}

/// Sets up what a collector needs of its own process.
fn prepare_process() {
    neutral_directory::enter_if_in_root();
    allow_descriptors();
}

/// Each client and each live session takes one, and macOS allows only 256 unless asked. File watches depend on it too.
fn allow_descriptors() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 4096;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(maximum.map_or(WANTED, |maximum| maximum.min(WANTED))));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

async fn run_private(on_mistake: OnMistake) -> Result<()> {
    let client = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    client.local_addr().context("standard input is not a socket")?;
    prepare_process();
    let started =
        driga_engine::start(Paths::from_env()?, Mode::Snapshot, on_mistake, || Ok(Box::<MemoryStore>::default()))?;
    let (collector, writer) = launch(started);
    let tools = Tools::new(Services::new(collector));
    tokio::select! {
        failed = writer => failed?,
        served = listeners::serve_one(client, tools.clone(), Web::new(tools, None)) => served,
    }
}

/// Starts what every collector runs. The handle returns when the history's writer has stopped.
fn launch(
    Started { installation, engine, handle, writer, history }: Started,
) -> (Arc<Collector>, JoinHandle<Result<()>>) {
    spawn_blocking(|| engine.run());
    let collector = Collector::new(RecordSource::new(installation, handle, history));
    tasks::spawn(collector.clone().follow_configuration());
    tasks::spawn(collector.clone().sample_repositories());
    tasks::spawn(collector.health.clone().keep_sampling());
    tasks::spawn(collector.quiet.clone().announce_returns());
    tasks::spawn(collector.outbox.clone().keep_delivering());
    (collector, spawn_blocking(|| writer.run()))
}
