use std::process::ExitCode;

use anyhow::Result;
use driga_connect::Connection;
use driga_proto::text::count;
use driga_proto::v1::{
    ApplyHooksRequest, GetHooksRequest, HookAction, HookChange, HookPlan, HookState, HooksView, PlanHooksRequest,
};

use super::config;
use crate::confirm;
use crate::ui::{self, BOLD, CAUTION, DANGER, DIM, GOOD, PLAIN, Ui, span};

const NO_AGENTS: &str = "No agent's directory exists. To create one, name the agent: `driga hooks install claude`.";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add Driga's hooks, or bring them up to date
    Install {
        #[command(flatten)]
        change: Change,

        /// With --otlp, have Claude send its beta spans too
        #[arg(long, requires = "otlp")]
        traces: bool,
    },
    /// Remove Driga's hooks and its OTLP settings, and nothing else
    Uninstall(Change),
    /// Say whether the hooks are installed, current and trusted (the default)
    Status(Selection),
}

#[derive(clap::Args, Default)]
struct Selection {
    /// Only this agent, and not each one whose directory exists
    #[arg(value_parser = Vec::from_iter(driga_agent_facts::ALL.iter().filter(|it| it.has_hooks).map(|it| it.name)))]
    agent: Option<String>,

    /// Claude's OTLP export to Driga, and not the hooks
    #[arg(long)]
    otlp: bool,
}

#[derive(clap::Args)]
struct Change {
    #[command(flatten)]
    selection: Selection,

    /// Show the diff and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<ExitCode> {
    let connection = connect(matches!(args.command, Some(Command::Uninstall(_))), ui).await?;
    match args.command.unwrap_or(Command::Status(Selection::default())) {
        Command::Install { change: args, traces } => change(HookAction::Install, args, traces, &connection, ui).await,
        Command::Uninstall(args) => change(HookAction::Uninstall, args, false, &connection, ui).await,
        Command::Status(Selection { agent, otlp }) => {
            let response =
                connection.outcome(connection.setup().get_hooks(GetHooksRequest { agent, otlp }).await).await?;
            ui.answer(&response, (&response.envelope, &response.data), |ui, _, view| print_status(ui, view))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// A running collector has the environment and the binary that it started with, so this starts a private one.
pub async fn connect(is_removal: bool, ui: &Ui) -> Result<Connection> {
    match config::checked_connection(ui).await {
        Err(error) if is_removal && config::is_about_the_file(&error, ui) => {
            ui.warn(&format!("{error:#}. Removal goes on; if the file has [roots], run this again afterwards"));
            Connection::private_for_removal()
        }
        connection => connection,
    }
}

async fn change(
    action: HookAction,
    args: Change,
    traces: bool,
    connection: &Connection,
    ui: &mut Ui,
) -> Result<ExitCode> {
    if !args.yes && !args.dry_run {
        confirm::ensure_possible(ui)?;
    }
    let Selection { agent, otlp } = args.selection;
    let request = PlanHooksRequest { action: action.into(), agent, otlp, traces, discover: false };
    let planned = connection.outcome(connection.setup().plan_hooks(request.clone()).await).await?;
    let plan = planned.data.clone().unwrap_or_default();
    let pending = plan.changes.iter().filter(|change| change.diff.is_some()).count();
    if !ui.json {
        print_plan(ui, action, otlp, &plan)?;
    } else if args.dry_run {
        ui.json_line(&planned);
    }
    if args.dry_run {
        return Ok(exit_code(&plan));
    }
    // With no file to change, applying only moves Driga's old backups out of the agents' directories.
    if !args.yes && pending > 0 {
        confirm::confirm(ui, &format!("Change {}?", count(pending, "file")))?;
    }

    let request = ApplyHooksRequest { plan: Some(request), fingerprint: plan.fingerprint };
    let applied = connection.outcome(connection.setup().apply_hooks(request).await).await?;
    ui.answer(&applied, (&applied.envelope, &applied.data), |ui, _, outcome| print_outcome(ui, action, outcome))?;
    Ok(exit_code(&applied.data.unwrap_or_default()))
}

pub fn has_failed(plan: &HookPlan) -> bool {
    plan.changes.iter().any(|change| change.error.is_some())
}

fn exit_code(plan: &HookPlan) -> ExitCode {
    if has_failed(plan) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn print_status(ui: &mut Ui, view: &HooksView) {
    if view.files.is_empty() {
        ui.hanging(&[], PLAIN, NO_AGENTS);
    }
    for file in &view.files {
        let (style, word) = match file.state() {
            HookState::Installed => (GOOD, "installed"),
            HookState::Missing => (PLAIN, "missing"),
            HookState::Stale => (CAUTION, "stale"),
            HookState::Untrusted => (CAUTION, "untrusted"),
            HookState::Foreign => (PLAIN, "foreign"),
            HookState::Unreadable | HookState::Unspecified => (CAUTION, "unreadable"),
        };
        let mut lead = vec![span(BOLD, format!("{:<9}", file.agent)), span(style, format!("{word:<12}"))];
        for finding in &file.findings {
            ui.hanging(&lead, PLAIN, &finding.message);
            finding.fix.iter().for_each(|fix| ui.hanging(&[span(DIM, format!("{:>23}", "→ "))], DIM, fix));
            lead = vec![span(CAUTION, format!("{:>21}", "! "))];
        }
    }
}

fn print_plan(ui: &mut Ui, action: HookAction, otlp: bool, plan: &HookPlan) -> Result<()> {
    if plan.changes.is_empty() {
        ui.hanging(&[], PLAIN, if action == HookAction::Install { NO_AGENTS } else { "No agent's directory exists." });
    }
    for change in &plan.changes {
        match (&change.diff, &change.error, action) {
            (Some(diff), ..) => print_diff(ui, diff),
            (None, Some(_), _) => {}
            (None, None, HookAction::Install) => print_file(ui, change, "already installed in", ""),
            (None, None, _) if otlp => print_file(ui, change, "no OTLP export to Driga in", ""),
            (None, None, _) => print_file(ui, change, "no hooks in", ""),
        }
        ui.flush()?;
        change.warnings.iter().for_each(|warning| ui.warn(&format!("{}: {warning}", change.agent)));
        change.error.iter().for_each(|error| ui::complain(error));
    }
    Ok(())
}

pub fn print_diff(ui: &mut Ui, diff: &str) {
    for (index, line) in diff.lines().enumerate() {
        let style = match line.chars().next() {
            _ if index < 2 => BOLD,
            Some('+') => GOOD,
            Some('-') => DANGER,
            Some('@') => DIM,
            _ => PLAIN,
        };
        ui.line(&[span(style, line.replace('\t', "    "))]);
    }
    ui.line(&[]);
}

fn print_outcome(ui: &mut Ui, action: HookAction, outcome: &HookPlan) {
    let done = if action == HookAction::Install { "installed in" } else { "removed from" };
    for change in outcome.changes.iter().filter(|change| change.diff.is_some()) {
        let backup = change.backup.as_ref().map(|backup| format!(" (backup: {})", ui.paths.abbreviate(backup)));
        match &change.error {
            Some(error) => ui::complain(error),
            None => print_file(ui, change, done, &backup.unwrap_or_default()),
        }
    }
    outcome.next_steps.iter().for_each(|step| ui.hanging(&[span(DIM, "→ ")], PLAIN, step));
}

fn print_file(ui: &mut Ui, change: &HookChange, before: &str, after: &str) {
    let text = format!("{before} {}{after}", ui.paths.abbreviate(&change.path));
    ui.hanging(&[span(BOLD, format!("{:<9}", change.agent))], PLAIN, &text);
}
