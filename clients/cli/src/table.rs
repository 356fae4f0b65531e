//! Prints a table that fits the terminal.

pub use driga_connect::columns::{Column, number, text};
use driga_connect::columns::{GUTTER, fit};
use driga_connect::width::{truncate, width};

use crate::ui::{DIM, PLAIN, Span, Ui, span};

pub enum Row {
    Cells(Vec<Span>),
    /// A line of its own between rows, such as a heading.
    Across(Span),
    /// A remark on the row above, which is indented, and wraps instead of being cut.
    Note(Span),
}

pub fn print(ui: &mut Ui, columns: &[Column], with_headings: bool, mut rows: Vec<Row>) {
    let widest = |rows: &[Row], index: usize| {
        let cells = rows.iter().filter_map(|row| if let Row::Cells(cells) = row { cells.get(index) } else { None });
        cells.map(|cell| width(cell.text())).max().unwrap_or(0)
    };
    let filled: Vec<_> = (0..columns.len()).filter(|&index| widest(&rows, index) > 0).collect();
    if with_headings {
        rows.insert(0, Row::Cells(columns.iter().map(|column| span(DIM, column.heading)).collect()));
    }
    let fitted =
        |indexes: &[usize]| fit(columns, indexes.iter().map(|&it| (it, widest(&rows, it))).collect(), ui.columns);
    let (mut below, beside): (Vec<_>, Vec<_>) = filled.iter().partition(|&&index| columns[index].moves_below);
    let mut layout = fitted(&filled);
    if below.iter().all(|wanted| layout.iter().any(|(index, _)| index == wanted)) {
        below.clear();
    } else {
        layout = fitted(&beside);
    }
    let indent = [span(PLAIN, " ".repeat(layout.first().map_or(0, |(_, width)| width + GUTTER)))];

    for (number, row) in rows.into_iter().enumerate() {
        let cells = match row {
            Row::Cells(cells) => cells,
            Row::Across(line) => {
                ui.line(&[span(line.style, truncate(line.text(), ui.columns))]);
                continue;
            }
            Row::Note(note) => {
                ui.hanging(&[span(PLAIN, "  ")], note.style, note.text());
                continue;
            }
        };
        let mut line = Vec::new();
        for &(index, room) in &layout {
            let cell = cells.get(index).cloned().unwrap_or_default();
            let text = truncate(cell.text(), room);
            let padding = room - width(&text);
            let before = if columns[index].is_number { padding } else { 0 };
            line.extend([
                span(PLAIN, " ".repeat(before)),
                span(cell.style, text),
                span(PLAIN, " ".repeat(padding - before + GUTTER)),
            ]);
        }
        ui.line(&line);
        let moved = below.iter().filter_map(|&index| cells.get(index)).map(Span::text).filter(|text| !text.is_empty());
        let moved = moved.collect::<Vec<_>>().join(" · ");
        if !moved.is_empty() && (number > 0 || !with_headings) {
            ui.hanging(&indent, DIM, &moved);
        }
    }
}
