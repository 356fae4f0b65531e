use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use driga_connect::queries;
use driga_proto::v1::{JumpRequest, PlanResumeRequest, PlanResumeResponse, ReopenRequest, Reopening};

use super::{jump, restore};
use crate::ask::ask;
use crate::ui::{PLAIN, Ui, span};

#[derive(clap::Args)]
pub struct Args {
    /// The start of its id or of the agent's own id, or a part of its title
    id: String,

    /// Open it in a new tmux window, and not in this terminal
    #[arg(long)]
    tmux: bool,

    #[command(flatten)]
    options: restore::Options,
}

pub async fn run(Args { id, tmux: in_window, options }: Args, ui: &mut Ui) -> Result<()> {
    let (tmux, tmux_pane) = queries::this_pane();
    let request = PlanResumeRequest { session_id: id, tmux: tmux.clone(), tmux_pane: tmux_pane.clone() };
    let response = plan(&request, ui).await?;
    let session = session_in(&response)?;
    if options.dry_run {
        return ui.answer(&response, (&response.envelope, &response.data), |ui, _, _| {
            match options.command(session) {
                Some(command) => ui.line(&[span(PLAIN, command)]),
                None => ui.note("That session is open already."),
            }
            options.note_left_out(session, ui);
        });
    }
    if session.open {
        return jump_to(session, ui).await;
    }
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal() && !ui.json;
    ensure!(
        in_window || has_terminal,
        "there is no terminal to resume it in; pass --tmux, or --dry-run for the command"
    );

    let skipping_ids = options.agree_to_skip(std::slice::from_ref(session), true, ui)?;
    if in_window {
        return restore::reopen(ReopenRequest { ids: vec![session.id.clone()], skipping_ids, tmux, tmux_pane }, ui)
            .await;
    }
    if session.skipping_options.is_some() {
        // The session may have been opened elsewhere while the question waited.
        let latest = plan(&PlanResumeRequest { session_id: session.id.clone(), ..request }, ui).await?;
        if session_in(&latest)?.open {
            return jump_to(session, ui).await;
        }
    }
    let command = if skipping_ids.is_empty() { session.command() } else { session.skipping_command() };
    ui.note(command);
    let error = Command::new("/bin/sh").args(["-c", command]).exec();
    bail!("cannot run `{command}`: {error}")
}

async fn plan(request: &PlanResumeRequest, ui: &mut Ui) -> Result<PlanResumeResponse> {
    ask(ui, async |connection| connection.resume().plan_resume(request.clone()).await).await
}

fn session_in(response: &PlanResumeResponse) -> Result<&Reopening> {
    response.data.as_ref().and_then(|plan| plan.sessions.first()).context("the collector's answer is empty")
}

async fn jump_to(session: &Reopening, ui: &mut Ui) -> Result<()> {
    ui.note("That session is open already.");
    jump::run(JumpRequest { session_id: Some(session.id.clone()), ..Default::default() }, ui).await
}
