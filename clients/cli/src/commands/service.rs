use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use driga_connect::Connection;
use driga_proto::v1::{Envelope, GetCollectorRequest};
use serde::Serialize;

use crate::ask::own_envelope;
use crate::service::{self, Activity, Definition, Manager};
use crate::ui::{PLAIN, Ui, span};

const START_PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Accepted for scripts; nothing here asks
    #[arg(long, short, global = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write the systemd user unit or launchd agent, enable it and start it
    Install {
        /// Print the file and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop the service and remove its file; the history stays
    Uninstall,
    /// Start the service
    Start,
    /// Stop the service until it is started or you log in again
    Stop,
    /// Restart the service
    Restart,
    /// Say whether the service is installed and running (the default)
    Status,
    /// Print the collector's log
    Logs {
        /// How many of the last lines
        #[arg(long, short = 'n', default_value_t = 100)]
        lines: u32,
        /// Keep printing new lines
        #[arg(long, short)]
        follow: bool,
    },
}

#[derive(Serialize)]
struct Answer<T> {
    #[serde(flatten)]
    envelope: Envelope,
    data: T,
}

#[derive(Serialize)]
struct Preview<'a> {
    manager: &'a str,
    path: &'a Path,
    content: &'a str,
}

#[derive(Serialize)]
struct Report<'a> {
    manager: &'a str,
    path: &'a Path,
    state: &'a str,
    pid: Option<u32>,
    /// A collector that holds the data directory and is not the service.
    other_collector_pid: Option<u32>,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    let (manager, command) = (&*service::manager(&ui.paths), args.command.unwrap_or(Command::Status));
    let reached = manager.probe().map_err(|error| {
        anyhow!("no user service manager answers, so run `driga collect` in a terminal instead ({error:#})")
    });
    if let Command::Install { dry_run: true } = command {
        reached.unwrap_or_else(|error| ui.warn(&error.to_string()));
        return preview(manager, ui);
    }
    reached?;

    let is_installed = manager.file().exists();
    match command {
        Command::Install { .. } => manager.install(&Definition::from_env()?)?,
        Command::Uninstall if is_installed => manager.remove()?,
        Command::Uninstall | Command::Status => {}
        Command::Logs { lines, follow } => {
            ensure!(!ui.json, "the log has no JSON form");
            let mut reader = manager.logs(lines, follow);
            return Err(reader.exec()).with_context(|| format!("cannot run {}", reader.get_program().display()));
        }
        _ if !is_installed => anyhow::bail!("the service is not installed; run `driga service install`"),
        Command::Start => manager.start()?,
        Command::Stop => manager.stop()?,
        Command::Restart => manager.restart()?,
    }
    let has_started = match command {
        Command::Install { .. } | Command::Start | Command::Restart => await_start(manager, ui).await,
        _ => Ok(()),
    };
    report(manager, ui).await.and(has_started)
}

/// A manager calls a service running as soon as it has forked. Another collector's answer will do: the service takes over.
async fn await_start(manager: &dyn Manager, ui: &Ui) -> Result<()> {
    let began = Instant::now();
    while collector_pid(ui).await.is_none() {
        ensure!(manager.activity()? != Activity::Failed, "the collector did not start");
        let waited = START_PATIENCE.as_secs();
        ensure!(
            began.elapsed() < START_PATIENCE,
            "no collector answered in {waited} seconds; see `driga service logs`"
        );
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(())
}

fn preview(manager: &dyn Manager, ui: &mut Ui) -> Result<()> {
    let content = manager.render(&Definition::from_env()?)?;
    if ui.json {
        ui.json_line(&answer(Preview { manager: manager.name(), path: manager.file(), content: &content }));
    } else {
        // A tab in a property list is indentation.
        content.lines().for_each(|line| ui.line(&[span(PLAIN, line.trim_start_matches('\t'))]));
    }
    Ok(())
}

async fn report(manager: &dyn Manager, ui: &mut Ui) -> Result<()> {
    // The collector is asked first, so that a service that starts in between is not taken for another.
    let holder = collector_pid(ui).await;
    let activity = manager.file().exists().then(|| manager.activity()).transpose()?;
    let (state, pid, words) = match activity {
        None => ("not_installed", None, "is not installed".into()),
        Some(Activity::Running { pid }) => ("running", Some(pid), format!("is running as process {pid}")),
        Some(Activity::Stopped) => ("stopped", None, "is installed and stopped".into()),
        Some(Activity::Failed) => ("failed", None, "has failed; `driga service logs` says why".into()),
    };
    let other_collector_pid = holder.filter(|_| holder != pid);
    if ui.json {
        ui.json_line(&answer(Report {
            manager: manager.name(),
            path: manager.file(),
            state,
            pid,
            other_collector_pid,
        }));
    } else {
        let place = activity.map(|_| format!(" ({})", ui.paths.abbreviate(manager.file()))).unwrap_or_default();
        ui.hanging(&[], PLAIN, &format!("The {} service {words}{place}", manager.name()));
    }
    ui.flush()?;
    if let Some(other) = other_collector_pid.filter(|_| activity.is_some()) {
        let directory = ui.paths.abbreviate(&ui.paths.data_dir);
        ui.warn(&format!(
            "another collector, process {other}, already holds {directory}; the service cannot collect until that stops"
        ));
    }
    Ok(())
}

async fn collector_pid(ui: &Ui) -> Option<u32> {
    let connection = Connection::shared(&ui.paths).await?;
    Some(connection.setup().get_collector(GetCollectorRequest {}).await.ok()?.into_inner().data?.pid)
}

fn answer<T>(data: T) -> Answer<T> {
    Answer { envelope: own_envelope(), data }
}
