use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

use super::config;
use crate::ask::own_answer;
use crate::service::{self, Activity, Definition, Manager, await_start, collector_pid};
use crate::ui::{PLAIN, Ui, span};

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
    let command = args.command.unwrap_or(Command::Status);
    let choose = if matches!(command, Command::Install { .. }) { service::system_manager } else { service::manager };
    let manager = &*choose(&ui.paths);
    let reached = manager.probe().map_err(|error| {
        let advice = "`driga setup` runs a collector in the background, and `driga collect` in a terminal";
        anyhow!("no user service manager answers ({error:#}); {advice}")
    });
    if let Command::Install { dry_run: true } = command {
        reached.unwrap_or_else(|error| ui.warn(&error.to_string()));
        return preview(manager, ui);
    }
    reached?;

    let is_installed = manager.file().exists();
    let starts = matches!(command, Command::Install { .. })
        || (is_installed && matches!(command, Command::Start | Command::Restart));
    if starts {
        // A running collector outlasts a mistake in the configuration, but a new one would not start.
        config::checked_connection(ui).await.context("nothing was stopped or started")?;
    }
    match command {
        Command::Install { .. } => service::install(manager, &ui.paths)?,
        Command::Uninstall if is_installed => service::uninstall(manager, &ui.paths)?,
        Command::Uninstall | Command::Status => {}
        Command::Logs { lines, follow } => {
            ensure!(!ui.json, "the log has no JSON form");
            let mut reader = manager.logs(lines, follow);
            return Err(reader.exec()).with_context(|| format!("cannot run {}", reader.get_program().display()));
        }
        _ if !is_installed => {
            anyhow::bail!("the service is not installed; run `driga setup` or `driga service install`")
        }
        Command::Start => manager.start()?,
        Command::Stop => manager.stop()?,
        Command::Restart => manager.restart()?,
    }
    let has_started = if starts { await_start(manager, &ui.paths).await } else { Ok(()) };
    report(manager, ui).await.and(has_started)
}

fn preview(manager: &dyn Manager, ui: &mut Ui) -> Result<()> {
    let content = manager.render(&Definition::from_env()?)?;
    if ui.json {
        ui.json_line(&own_answer(Preview { manager: manager.name(), path: manager.file(), content: &content }));
    } else {
        // A tab in a property list is indentation.
        content.lines().for_each(|line| ui.line(&[span(PLAIN, line.trim_start_matches('\t'))]));
    }
    Ok(())
}

async fn report(manager: &dyn Manager, ui: &mut Ui) -> Result<()> {
    // The collector is asked first, so that a service that starts in between is not taken for another.
    let holder = collector_pid(&ui.paths).await;
    let activity = manager.file().exists().then(|| manager.activity()).transpose()?;
    let (state, pid, words) = match activity {
        None => ("not_installed", None, "is not installed".into()),
        Some(Activity::Running { pid }) => ("running", Some(pid), format!("is running as process {pid}")),
        Some(Activity::Stopped) => ("stopped", None, "is installed and stopped".into()),
        Some(Activity::Failed) => ("failed", None, "has failed; `driga service logs` says why".into()),
    };
    let other_collector_pid = holder.filter(|_| holder != pid);
    if ui.json {
        ui.json_line(&own_answer(Report {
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
