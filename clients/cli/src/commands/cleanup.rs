use anyhow::{Result, ensure};
use driga_connect::{queries, words};
use driga_proto::text::{bytes, count};
use driga_proto::time;
use driga_proto::v1::{
    Candidate, CleanupAction, CleanupOutcome, CleanupQuery, CleanupView, GetCleanupRequest, RemoveWorktreesRequest,
    RemoveWorktreesResponse,
};

use super::Scope;
use crate::ask::ask;
use crate::confirm;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, GOOD, PLAIN, Span, Ui, span};

const COLUMNS: &[Column] =
    &[text("ID"), text("WORKTREE").shrinks_to(24), text("BRANCH").shrinks_to(12), number("IDLE"), number("SIZE")];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the worktrees that can be removed without losing work (the default)
    List(Selection),
    /// Check worktrees again, and move those that are still ready to the trash. Their branches stay
    Remove(Removal),
}

#[derive(clap::Args)]
struct Selection {
    /// Add the worktrees that are not ready, with the reasons
    #[arg(long)]
    why: bool,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Removal {
    /// The start of each worktree's id
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,

    /// Check, and remove nothing
    #[arg(long)]
    dry_run: bool,

    /// Delete ignored files for good, which frees their space at once. Nothing goes to the trash
    #[arg(long)]
    delete_ignored: bool,

    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,

    /// Look only in this project: its name, or a path in it such as `.`
    #[arg(long, value_parser = queries::project)]
    project: Option<String>,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::List(args.selection)) {
        Command::List(selection) => list(selection, ui).await,
        Command::Remove(removal) => remove(removal, ui).await,
    }
}

async fn list(Selection { why, scope }: Selection, ui: &mut Ui) -> Result<()> {
    let request = GetCleanupRequest { query: Some(CleanupQuery { project: scope.project, machine: scope.machine }) };
    let response = ask(ui, async |connection| connection.cleanup().get_cleanup(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        let (ready, others): (Vec<_>, Vec<_>) = view.candidates.iter().partition(|candidate| candidate.ready);
        print_ready(ui, &ready);
        if why && !others.is_empty() {
            ui.line(&[]);
            ui.line(&[span(BOLD, "Not ready")]);
            others
                .iter()
                .for_each(|candidate| print_candidate(ui, span(DIM, format!("{}  ", candidate.id)), candidate));
        }
        print_histories(ui, view);
        let notes = [
            (!ready.is_empty()).then(|| {
                format!(
                    "`driga cleanup remove ID` moves one to the trash; together they take {}",
                    bytes(view.ready_bytes)
                )
            }),
            (!why && !others.is_empty()).then(|| format!("{} not ready; see --why", count(others.len(), "worktree"))),
        ];
        ui.footer(envelope, notes.into_iter().flatten());
    })
}

fn print_ready(ui: &mut Ui, ready: &[&Candidate]) {
    if ready.is_empty() {
        return ui.line(&[span(BOLD, "No worktree is ready to remove.")]);
    }
    ui.line(&[span(BOLD, "Ready to remove")]);
    let rows = ready.iter().map(|candidate| {
        Row::Cells(vec![
            span(DIM, &candidate.id),
            span(PLAIN, ui.paths.abbreviate(&candidate.path)),
            span(PLAIN, candidate.branch.as_deref().unwrap_or("detached")),
            span(PLAIN, words::age(candidate.active_at, time::now())),
            span(PLAIN, candidate.size_bytes.map(bytes).unwrap_or_default()),
        ])
    });
    let rows = rows.collect();
    table::print(ui, COLUMNS, true, rows);
}

fn print_histories(ui: &mut Ui, view: &CleanupView) {
    if view.histories.is_empty() {
        return;
    }
    ui.line(&[]);
    ui.line(&[span(BOLD, "Agent histories"), span(DIM, " (Driga never removes these)")]);
    let rows = view.histories.iter().map(|history| {
        let cells = [history.agent.clone(), ui.paths.abbreviate(&history.path), bytes(history.size_bytes)];
        Row::Cells(cells.map(|cell| span(PLAIN, cell)).into())
    });
    let rows = rows.collect();
    table::print(ui, &[text("AGENT"), text("PATH").shrinks_to(20), number("SIZE")], false, rows);
}

/// The path is never cut, since it may be what the user is about to approve.
fn print_candidate(ui: &mut Ui, lead: Span, candidate: &Candidate) {
    let size = candidate.size_bytes.map(|size| format!(" ({})", bytes(size))).unwrap_or_default();
    ui.hanging(&[lead], PLAIN, &format!("{}{size}", ui.paths.abbreviate(&candidate.path)));
    candidate.reasons.iter().for_each(|reason| ui.hanging(&[span(DIM, "  - ")], PLAIN, reason));
}

fn print_fate(ui: &mut Ui, action: &CleanupAction) {
    if action.display_fate.is_empty() {
        return;
    }
    action.display_ignored.iter().for_each(|phrase| ui.hanging(&[span(DIM, "  ignored: ")], PLAIN, phrase));
    ui.hanging(&[span(DIM, "  ")], if action.trashed { PLAIN } else { CAUTION }, &action.display_fate);
}

async fn remove(Removal { ids, dry_run, delete_ignored, yes, project }: Removal, ui: &mut Ui) -> Result<()> {
    let mut request = RemoveWorktreesRequest { ids, dry_run, project, delete_ignored };
    if !(yes || dry_run) {
        confirm::ensure_possible(ui)?;
        let plan = send(&RemoveWorktreesRequest { dry_run: true, ..request.clone() }, ui).await?;
        // Whole ids, so that what is removed is what was shown.
        request.ids = plan.iter().filter_map(|action| Some(action.candidate.as_ref()?.id.clone())).collect();
        confirm::confirm(ui, &format!("Remove {}? Branches are kept.", count(plan.len(), "worktree")))?;
    }
    send(&request, ui).await.map(drop)
}

/// Prints each outcome, and fails if any worktree was refused or could not be removed.
async fn send(request: &RemoveWorktreesRequest, ui: &mut Ui) -> Result<Vec<CleanupAction>> {
    let response: RemoveWorktreesResponse =
        ask(ui, async |connection| connection.cleanup().remove_worktrees(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, done| {
        for action in &done.actions {
            let lead = match action.outcome() {
                CleanupOutcome::WouldRemove => span(BOLD, "Would remove "),
                CleanupOutcome::Removed => span(GOOD, "Removed "),
                CleanupOutcome::Refused => span(CAUTION, "Kept "),
                _ => span(CAUTION, "Could not remove "),
            };
            print_candidate(ui, lead, &action.candidate.clone().unwrap_or_default());
            print_fate(ui, action);
        }
    })?;
    let actions = response.data.unwrap_or_default().actions;
    let left = actions.iter().filter(|it| matches!(it.outcome(), CleanupOutcome::Refused | CleanupOutcome::Failed));
    let (left, fate) = (left.count(), if request.dry_run { "not ready; nothing was removed" } else { "not removed" });
    ensure!(left == 0, "{} {fate}", count(left, "worktree"));
    Ok(actions)
}
