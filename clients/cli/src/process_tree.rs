//! Prints processes, each under its parent.

use driga_connect::machine_words::{self, percent, ports};
use driga_connect::words;
use driga_proto::text::bytes;
use driga_proto::time;
use driga_proto::v1::MachineProcess;

use crate::table::{self, Column, Row, number, text};
use crate::ui::{DIM, PLAIN, Span, Ui, span};

const COLUMNS: &[Column] = &[
    number("PID"),
    text("PROCESS").shrinks_to(16),
    number("AGE").dispensable(2),
    number("CPU").dispensable(1),
    number("MEMORY"),
    text("PORTS").shrinks_to(6),
    text("ARGUMENTS").shrinks_to(12).dispensable(3),
];

/// Each tree comes under its heading.
pub fn print<'a>(ui: &mut Ui, trees: impl IntoIterator<Item = (Span, &'a [MachineProcess])>) {
    let rows =
        trees.into_iter().flat_map(|(heading, tree)| [Row::Across(heading)].into_iter().chain(tree.iter().map(row)));
    table::print(ui, COLUMNS, true, rows.collect());
}

fn row(process: &MachineProcess) -> Row {
    Row::Cells(vec![
        span(DIM, process.pid.to_string()),
        span(PLAIN, machine_words::process(process)),
        span(PLAIN, words::age(process.started_at, time::now())),
        span(PLAIN, percent(process.cpu_percent)),
        span(PLAIN, process.memory_bytes.map(bytes).unwrap_or_default()),
        span(PLAIN, ports(&process.ports)),
        span(DIM, process.arguments.as_deref().unwrap_or_default()),
    ])
}
