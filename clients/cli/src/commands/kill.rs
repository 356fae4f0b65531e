//! What `agents kill` and `orphans kill` share.

use anyhow::{Context, Result, ensure};
use driga_connect::machine_words::{names, outcome, signals};
use driga_proto::v1::{KillPlan, KillRequest, PlanKillRequest};
use tonic::{Code, Response};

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
    let response = loop {
        let confirmed = KillRequest { confirmed: Some(confirmed_plan(&request, yes, ui).await?) };
        let answer = ask(ui, async |connection| match connection.machine().kill(confirmed.clone()).await {
            Err(refusal) if refusal.code() == Code::FailedPrecondition && !yes => Ok(Response::new(Err(refusal))),
            answer => answer.map(|response| response.map(Ok)),
        });
        match answer.await? {
            Ok(response) => break response,
            // Something changed while the question was open, so the user is shown a fresh plan.
            Err(refusal) => ui.warn(refusal.message()),
        }
    };
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, killed| {
        outcome(killed).for_each(|(tone, sentence)| ui.hanging(&[], style(tone), sentence))
    })?;
    let survivors = response.data.unwrap_or_default().survivors;
    let advice = if force { "" } else { "; --force sends SIGKILL" };
    ensure!(survivors.is_empty(), "survived: {}{advice}", names(&survivors));
    Ok(())
}

async fn confirmed_plan(request: &PlanKillRequest, yes: bool, ui: &mut Ui) -> Result<KillPlan> {
    let planned = ask(ui, async |connection| connection.machine().plan_kill(request.clone()).await).await?;
    let mut plan = planned.data.context("the collector's answer is empty")?;
    if !ui.json {
        print_plan(ui, &plan);
    }
    if yes {
        // Nobody has judged this plan, so `--force` alone decides whether a turn may be cut short.
        plan.open_turns = None;
    } else {
        confirm::confirm(ui, "Go ahead?")?;
    }
    ui.flush()?;
    Ok(plan)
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
