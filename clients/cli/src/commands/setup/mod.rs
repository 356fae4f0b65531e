//! `driga setup`: the hooks, a collector and a test alert, after one question.

mod collector;
mod report;

use std::process::ExitCode;

use anyhow::{Result, bail};
use driga_connect::{Connection, told_to_end};
use driga_proto::v1::{ApplyHooksRequest, Finding, HookAction, HookPlan, PlanHooksRequest};
use serde::Serialize;

use self::collector::{Action, CollectorStep};
use super::{doctor, hooks};
use crate::ask::own_answer;
use crate::confirm;
use crate::service::directories;
use crate::ui::{BOLD, Ui, span};

const INTERRUPTED: &str =
    "interrupted half way; `driga setup` installs the rest, and `driga setup --undo` removes it all";

#[derive(clap::Args)]
pub struct Args {
    /// Remove the hooks and the collector's service. Your history stays
    #[arg(long)]
    undo: bool,

    /// Say what would change, with the diff, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

/// The whole job, proposed or done. It is also the command's JSON.
#[derive(Serialize)]
struct Job {
    undo: bool,
    hooks: HookPlan,
    collector: CollectorStep,
    /// How the test alert went.
    alerts: Vec<Finding>,
}

pub async fn run(Args { undo, dry_run, yes }: Args, ui: &mut Ui) -> Result<ExitCode> {
    if !yes && !dry_run {
        confirm::ensure_possible(ui)?;
    }
    let connection = hooks::connect(undo, ui).await?;
    let action = if undo { HookAction::Uninstall } else { HookAction::Install };
    let request = PlanHooksRequest { action: action.into(), discover: true, ..PlanHooksRequest::default() };
    // The collector refuses an agent here, before anything has been changed.
    let hooks =
        connection.outcome(connection.setup().plan_hooks(request.clone()).await).await?.data.unwrap_or_default();
    let collector = if undo { CollectorStep::to_undo(&ui.paths).await } else { CollectorStep::plan(&ui.paths).await? };
    let mut job = Job { undo, hooks, collector, alerts: Vec::new() };

    let is_asked = !dry_run && !yes && (job.changes_files() || job.collector.action != Action::None);
    if is_asked {
        job.agree(ui)?;
    }
    if !dry_run {
        let interruption = told_to_end()?;
        tokio::select! {
            biased;
            () = interruption => bail!(INTERRUPTED),
            done = job.apply(request, &connection, ui) => done?,
        }
    }
    if ui.json {
        ui.json_line(&own_answer(&job));
    } else if dry_run {
        report::print_diffs(ui, &job);
        report::print_plan(ui, &job);
        ui.line(&[span(BOLD, "This was a dry run. Nothing has changed.")]);
    } else {
        report::print_outcome(ui, &job, is_asked);
    }
    Ok(if job.has_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Job {
    fn diffs(&self) -> impl Iterator<Item = &String> {
        self.hooks.changes.iter().flat_map(|change| &change.diff)
    }

    fn changes_files(&self) -> bool {
        self.diffs().next().is_some()
    }

    fn has_failed(&self) -> bool {
        self.collector.error.is_some() || hooks::has_failed(&self.hooks)
    }

    /// Fails unless the user agrees to the whole plan.
    fn agree(&self, ui: &mut Ui) -> Result<()> {
        let has_diff = self.changes_files() || self.collector.definition.is_some();
        let choices = if has_diff { "[y/N, or d for the diff]" } else { "[y/N]" };
        loop {
            report::print_plan(ui, self);
            match confirm::answer(ui, "Go ahead?", choices)?.as_str() {
                "d" | "diff" if has_diff => report::print_diffs(ui, self),
                answer => return confirm::ensure_agreed(confirm::is_yes(answer)),
            }
        }
    }

    /// A step that fails does not hold up the others.
    async fn apply(&mut self, request: PlanHooksRequest, connection: &Connection, ui: &Ui) -> Result<()> {
        if self.collector.action == Action::InstallService {
            // The hooks may make a directory that the service shares, and the service is the last to be removed.
            directories::note_missing(&self.collector.path, &ui.paths);
        }
        let request = ApplyHooksRequest { plan: Some(request), fingerprint: self.hooks.fingerprint.clone() };
        self.hooks = connection.outcome(connection.setup().apply_hooks(request).await).await?.data.unwrap_or_default();
        self.collector.apply(&ui.paths).await;
        if !self.undo {
            self.alerts = doctor::send_test_alert(ui).await;
        }
        Ok(())
    }
}
