//! `driga projects summarize`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use driga_connect::{Connection, queries};
use driga_proto::text::count;
use driga_proto::v1::SummarizeRequest;
use indicatif::{ProgressBar, ProgressFinish};

use crate::ui::{BOLD, PLAIN, Ui, span};

#[derive(clap::Args)]
pub struct Args {
    /// Each project's name, or a path in it such as `.`
    #[arg(value_name = "PROJECT", value_parser = queries::project, required_unless_present = "all")]
    projects: Vec<String>,

    /// Every project that `driga projects` lists on this machine
    #[arg(long, conflicts_with = "projects")]
    all: bool,
}

pub async fn run(Args { projects, all }: Args, ui: &mut Ui) -> Result<()> {
    // It is never asked again of another collector, since the first may have called the model.
    let connection = Connection::open(&ui.paths).await?;
    let spinner = io::stderr().is_terminal().then(ProgressBar::new_spinner);
    let spinner = spinner.map(|it| it.with_message("Summarizing").with_finish(ProgressFinish::AndClear));
    spinner.iter().for_each(|spinner| spinner.enable_steady_tick(Duration::from_millis(100)));
    let answer = connection.asks().summarize(SummarizeRequest { projects, all }).await;
    drop(spinner);
    let response = connection.outcome(answer).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, written| {
        for (name, summary) in written.projects.iter().filter_map(|it| Some((&it.name, it.summary.as_ref()?))) {
            ui.line(&[span(BOLD, name)]);
            ui.hanging(&[span(PLAIN, "  ")], PLAIN, &summary.text);
        }
    })?;
    let projects = response.data.unwrap_or_default().projects;
    let failures: Vec<_> =
        projects.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.failure.as_ref()?))).collect();
    failures.iter().for_each(|failure| ui.warn(failure));
    ensure!(failures.is_empty(), "{} could not be summarized", count(failures.len(), "project"));
    Ok(())
}
