//! What `agents kill` and `orphans kill` share.

use anyhow::{Context, Result, ensure};
use driga_connect::machine_words::{names, outcome, signals};
use driga_proto::v1::{KillPlan, KillRequest, PlanKillRequest};

use crate::ask::ask;
use crate::ui::{BOLD, CAUTION, PLAIN, Ui, span, style};
use crate::{confirm, process_tree};

#[derive(clap::Args)]
pub struct Options {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    /// Send SIGKILL to what survives SIGTERM. Also needed to stop a session that is mid-turn
    #[arg(long)]
    force: bool,
}

pub async fn run(request: PlanKillRequest, Options { yes, force }: Options, ui: &mut Ui) -> Result<()> {
    let request = PlanKillRequest { force, ..request };
    let planned = ask(ui, async |connection| connection.machine().plan_kill(request.clone()).await).await?;
    let plan = planned.data.context("the collector's answer is empty")?;
    if !ui.json {
        print_plan(ui, &plan);
    }
    if !yes {
        confirm::confirm(ui, "Go ahead?")?;
    }
    ui.flush()?;

    let request = KillRequest { confirmed: Some(plan) };
    let response = ask(ui, async |connection| connection.machine().kill(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, killed| {
        outcome(killed).for_each(|(tone, sentence)| ui.hanging(&[], style(tone), sentence))
    })?;
    let survivors = response.data.unwrap_or_default().survivors;
    let advice = if force { "" } else { "; --force sends SIGKILL" };
    ensure!(survivors.is_empty(), "survived: {}{advice}", names(&survivors));
    Ok(())
}

fn print_plan(ui: &mut Ui, plan: &KillPlan) {
    plan.warning.iter().for_each(|warning| ui.hanging(&[], CAUTION, warning));
    for target in plan.targets.iter().filter(|target| !target.interrupts.is_empty()) {
        ui.hanging(&[], PLAIN, &target.display_interruption);
    }
    let signalled: Vec<_> = plan.targets.iter().filter(|target| !target.processes.is_empty()).collect();
    if !signalled.is_empty() {
        ui.line(&[span(PLAIN, signals(plan))]);
        let trees = signalled.iter().map(|it| (span(BOLD, format!("{}  {}", it.id, it.label)), &it.processes[..]));
        process_tree::print(ui, trees);
    }
    plan.targets.iter().flat_map(|target| &target.display_spared).for_each(|it| ui.hanging(&[], PLAIN, it));
}
