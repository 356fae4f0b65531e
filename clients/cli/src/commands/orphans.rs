use anyhow::Result;
use driga_connect::machine_words::ports;
use driga_connect::words;
use driga_proto::text::bytes;
use driga_proto::time;
use driga_proto::v1::{GetOrphansRequest, Orphan, OrphansQuery, PlanKillRequest};

use super::{Scope, kill};
use crate::ask::ask;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, PLAIN, Ui, span};

const COLUMNS: &[Column] = &[
    text("ID"),
    number("PID"),
    text("PROCESS").shrinks_to(12),
    number("AGE"),
    number("MEMORY").dispensable(1),
    text("PORTS").shrinks_to(6),
    text("SESSION"),
    text("DIRECTORY").shrinks_to(12).dispensable(2),
];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what sessions that are gone left running, with the evidence (the default)
    List(Scope),
    /// End orphans and their descendants
    Kill {
        /// The start of each orphan's id
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,

        #[command(flatten)]
        options: kill::Options,
    },
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::List(args.scope)) {
        Command::List(scope) => list(scope, ui).await,
        Command::Kill { ids, options } => {
            kill::run(PlanKillRequest { orphan_ids: ids, ..PlanKillRequest::default() }, options, ui).await
        }
    }
}

async fn list(Scope { project, machine }: Scope, ui: &mut Ui) -> Result<()> {
    let request = GetOrphansRequest { query: Some(OrphansQuery { project, machine }) };
    let response = ask(ui, async |connection| connection.machine().get_orphans(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if view.orphans.is_empty() {
            ui.line(&[span(BOLD, "No orphans.")]);
        } else {
            let rows = view.orphans.iter().flat_map(|orphan| rows(ui, orphan)).collect();
            table::print(ui, COLUMNS, true, rows);
        }
        let can_kill = view.orphans.iter().any(|orphan| orphan.refusal.is_none());
        ui.footer(envelope, can_kill.then(|| "`driga orphans kill ID` ends one".into()));
    })
}

fn rows(ui: &Ui, orphan: &Orphan) -> Vec<Row> {
    let (tree, session) = (orphan.tree.clone().unwrap_or_default(), orphan.session.clone().unwrap_or_default());
    let more = if tree.processes.len() > 1 { format!(" and {} more", tree.processes.len() - 1) } else { String::new() };
    let cells = Row::Cells(vec![
        span(DIM, &orphan.id),
        span(PLAIN, orphan.pid.to_string()),
        span(PLAIN, format!("{}{more}", orphan.name)),
        span(PLAIN, words::age(orphan.started_at, time::now())),
        span(PLAIN, tree.memory_bytes.map(bytes).unwrap_or_default()),
        span(PLAIN, ports(&tree.ports)),
        span(PLAIN, format!("{} {}", session.agent, orphan.session_id)),
        span(PLAIN, orphan.cwd.as_ref().map(|cwd| ui.paths.abbreviate(cwd)).unwrap_or_default()),
    ]);
    let refusal = orphan.refusal.iter().map(|reason| Row::Note(span(CAUTION, format!("protected: {reason}"))));
    let stale = words::stale(session.stale_since, time::now()).map(|it| Row::Note(span(CAUTION, it)));
    let evidence = Row::Note(span(DIM, format!("left by {}: {}", session.display_name, orphan.evidence)));
    [cells, evidence].into_iter().chain(refusal).chain(stale).collect()
}
