use anyhow::Result;
use driga_connect::machine_words::{figures, sparkline};
use driga_connect::words;
use driga_proto::text::{bytes, count};
use driga_proto::time;
use driga_proto::v1::{GetMachinesRequest, HealthPoint, Machine, MachinesQuery, SessionLoad};

use super::Scope;
use crate::ask::ask;
use crate::process_tree;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, PLAIN, Span, Ui, span};

const COLUMNS: &[Column] = &[
    text("MACHINE").shrinks_to(12),
    number("CPU"),
    number("LOAD").dispensable(2),
    number("MEMORY"),
    number("SWAP").dispensable(3),
    number("DISK"),
    number("SESSIONS").dispensable(1),
    number("ORPHANS").dispensable(1),
];
const FIGURES: &[Column] = &[text(""), text(""), text("").dispensable(1)];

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
    /// List each machine's CPU, memory and disk (the default)
    List(Scope),
    /// Show a machine's last 24 hours, and what each session's processes cost
    Show {
        /// The machine's name. Without one, this machine
        #[arg(conflicts_with = "machine")]
        name: Option<String>,

        #[command(flatten)]
        scope: Scope,
    },
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    let (Scope { project, machine }, is_show) = match args.command.unwrap_or(Command::List(args.scope)) {
        Command::List(scope) => (scope, false),
        Command::Show { name, scope } => {
            (Scope { machine: name.or(scope.machine).or(Some("local".into())), ..scope }, true)
        }
    };
    let request = GetMachinesRequest { query: Some(MachinesQuery { project, machine, with_history: is_show }) };
    let response = ask(ui, async |connection| connection.machine().get_machines(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if is_show {
            view.machines.iter().for_each(|machine| show(ui, machine));
        } else {
            table::print(ui, COLUMNS, true, view.machines.iter().flat_map(rows).collect());
        }
        let has_history = view.machines.iter().any(|machine| !machine.history.is_empty());
        ui.footer(envelope, has_history.then(|| "last 24 hours, dotted where there are no samples".into()));
    })
}

fn rows(machine: &Machine) -> Vec<Row> {
    let figures = machine.health.as_ref().map(figures).unwrap_or_default();
    let known = |number: usize| {
        if machine.local || machine.health.is_some() { number.to_string() } else { words::MISSING.into() }
    };
    let counts = [known(machine.sessions.len()), known(machine.orphans as usize)];
    let cells = [machine.name.clone()].into_iter().chain(figures).chain(counts).map(|cell| span(PLAIN, cell));
    let warnings = warnings(machine).map(|warning| Row::Note(span(CAUTION, warning)));
    [Row::Cells(cells.collect())].into_iter().chain(warnings).collect()
}

fn warnings(machine: &Machine) -> impl Iterator<Item = String> {
    let link = [(!machine.reachable).then(|| "unreachable".into()), words::stale(machine.stale_since, time::now())];
    let link = link.into_iter().flatten().reduce(|one, other| format!("{one}, {other}"));
    link.into_iter().chain(machine.warnings.iter().cloned())
}

fn show(ui: &mut Ui, machine: &Machine) {
    let cores = machine.health.iter().map(|health| span(PLAIN, count(health.cores, "core")));
    let orphans = (machine.orphans > 0).then(|| span(CAUTION, count(machine.orphans, "orphan")));
    let warnings = warnings(machine).map(|warning| span(CAUTION, warning));
    ui.phrases([span(BOLD, &machine.name)].into_iter().chain(cores).chain(orphans).chain(warnings));
    if let Some(health) = &machine.health {
        let line = |full: f64, pick: fn(&HealthPoint) -> Option<f64>| sparkline(machine.history.iter().map(pick), full);
        let lines = [
            ("CPU", line(100.0, |point| point.cpu_percent)),
            ("Load", line(health.cores.max(1).into(), |point| point.load)),
            ("Memory", line(100.0, |point| point.memory_percent)),
            ("Swap", line(100.0, |point| point.swap_percent)),
            ("Disk", line(100.0, |point| point.disk_percent)),
        ];
        let rows = lines.into_iter().zip(figures(health));
        let rows =
            rows.map(|((name, line), now)| Row::Cells(vec![span(DIM, name), span(PLAIN, now), span(PLAIN, line)]));
        let other_disks = health.disks.iter().skip(1).map(|disk| {
            Row::Across(span(
                PLAIN,
                format!("{} free in {}", bytes(disk.available_bytes), ui.paths.abbreviate(&disk.path)),
            ))
        });
        let rows = rows.chain(other_disks).collect();
        ui.line(&[]);
        table::print(ui, FIGURES, false, rows);
    }
    if !machine.sessions.is_empty() {
        ui.line(&[]);
        let trees =
            machine.sessions.iter().filter_map(|load| Some((heading(load)?, &load.tree.as_ref()?.processes[..])));
        process_tree::print(ui, trees);
    }
}

fn heading(load: &SessionLoad) -> Option<Span> {
    let (session, tree) = (load.session.as_ref()?, load.tree.as_ref()?);
    let parts = [
        Some(format!("{} {}", session.id, session.agent)),
        tree.cpu_percent.map(|share| format!("{share:.0}% CPU")),
        tree.memory_bytes.map(bytes),
        (tree.mcp_servers > 0).then(|| count(tree.mcp_servers, "MCP server")),
        session.project.as_ref().map(|project| words::project(Some(project))),
        session.title.clone(),
    ];
    Some(span(BOLD, parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")))
}

#[cfg(test)]
mod tests {
    use driga_proto::v1::SessionBrief;

    use super::*;

    #[test]
    fn a_heading_leaves_out_a_project_that_is_not_known() {
        let session = SessionBrief { id: "ab12".into(), agent: "codex".into(), ..SessionBrief::default() };
        let load = SessionLoad { session: Some(session), tree: Some(Default::default()) };
        assert_eq!(heading(&load).unwrap().text(), "ab12 codex");
    }
}
