//! A table that fits the terminal: long text is cut, and then the least needed columns go.

use std::cmp::Reverse;

use driga_connect::width::{truncate, width};

use crate::ui::{DIM, PLAIN, Span, Ui, span};

const GUTTER: usize = 2;

#[derive(Clone, Copy)]
pub struct Column {
    heading: &'static str,
    is_number: bool,
    /// It may be cut down to this many columns.
    shrinks_to: Option<usize>,
    /// Those with the highest go first. 0 never goes.
    dispensable: u8,
}

pub const fn text(heading: &'static str) -> Column {
    Column { heading, is_number: false, shrinks_to: None, dispensable: 0 }
}

pub const fn number(heading: &'static str) -> Column {
    Column { is_number: true, ..text(heading) }
}

impl Column {
    pub const fn shrinks_to(self, columns: usize) -> Self {
        Self { shrinks_to: Some(columns), ..self }
    }

    pub const fn dispensable(self, rank: u8) -> Self {
        Self { dispensable: rank, ..self }
    }
}

pub enum Row {
    Cells(Vec<Span>),
    /// A line of its own between rows, such as a heading.
    Across(Span),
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
    let layout = fit(columns, filled.into_iter().map(|index| (index, widest(&rows, index))).collect(), ui.columns);

    for row in rows {
        let cells = match row {
            Row::Cells(cells) => cells,
            Row::Across(line) => {
                ui.line(&[span(line.style, truncate(line.text(), ui.columns))]);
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
    }
}

/// Takes and gives each shown column's index and width.
fn fit(columns: &[Column], mut shown: Vec<(usize, usize)>, room: usize) -> Vec<(usize, usize)> {
    let least = |&(index, width): &(usize, usize)| columns[index].shrinks_to.map_or(width, |least| least.min(width));
    let total = |widths: &mut dyn Iterator<Item = usize>| {
        widths.map(|width| width + GUTTER).sum::<usize>().saturating_sub(GUTTER)
    };
    while total(&mut shown.iter().map(least)) > room
        && let Some(place) = (0..shown.len()).max_by_key(|&place| columns[shown[place].0].dispensable)
        && columns[shown[place].0].dispensable > 0
    {
        shown.remove(place);
    }
    for _ in room..total(&mut shown.iter().map(|(_, width)| *width)) {
        // Whichever has the most to spare gives way; when none has any, text goes before numbers.
        let spare = |column: &&mut (usize, usize)| {
            (
                column.1.saturating_sub(least(column)),
                columns[column.0].shrinks_to.is_some() && column.1 > 4,
                column.1,
                Reverse(column.0),
            )
        };
        shown.iter_mut().max_by_key(spare).into_iter().for_each(|(_, width)| *width = width.saturating_sub(1));
    }
    shown
}
