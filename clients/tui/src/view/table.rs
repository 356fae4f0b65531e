//! Columns whose widths depend on the room alone, so that nothing shifts as rows scroll or change.

pub use driga_connect::columns::{Column, number, text};
use driga_connect::columns::{GUTTER, fit};

use super::text::{DIM, Spans, blank, cell, clip, columns};

/// In a wider table of figures, the eye loses the row between a name and its figures.
pub const WIDEST_FIGURES: usize = 150;

pub struct Table {
    columns: Vec<Column>,
    /// The index and width of each column that shows.
    layout: Vec<(usize, usize)>,
}

impl Table {
    /// Each column comes with the width it would like, where 0 leaves it out. One of them takes what is left.
    pub fn new(wanted: &[(Column, usize)], grows: usize, room: usize) -> Self {
        let columns: Vec<_> = wanted.iter().map(|(column, _)| *column).collect();
        let widths = wanted.iter().map(|(_, width)| *width).enumerate().filter(|(_, width)| *width > 0);
        let mut layout = fit(&columns, widths.collect(), room);
        let spare = (room + GUTTER).saturating_sub(layout.iter().map(|(_, width)| width + GUTTER).sum());
        layout.iter_mut().filter(|(index, _)| *index == grows).for_each(|(_, width)| *width += spare);
        Self { columns, layout }
    }

    /// Where a column starts, and its width.
    pub fn place(&self, column: usize) -> Option<(usize, usize)> {
        let place = self.layout.iter().position(|(index, _)| *index == column)?;
        Some((self.layout[..place].iter().map(|(_, width)| width + GUTTER).sum(), self.layout[place].1))
    }

    /// 0 for a column that is left out.
    pub fn width(&self, column: usize) -> usize {
        self.place(column).map_or(0, |(_, width)| width)
    }

    pub fn headings(&self) -> Spans {
        [vec![blank(1)], self.row(self.columns.iter().map(|column| cell(DIM, column.heading)).collect())].concat()
    }

    pub fn row(&self, mut cells: Vec<Spans>) -> Spans {
        let mut line = Vec::new();
        for &(index, room) in &self.layout {
            let cell = clip(cells.get_mut(index).map(std::mem::take).unwrap_or_default(), room);
            let padding = room.saturating_sub(columns(&cell));
            let before = if self.columns[index].is_number { padding } else { 0 };
            line.push(blank(before + if line.is_empty() { 0 } else { GUTTER }));
            line.extend(cell);
            line.push(blank(padding - before));
        }
        line
    }
}
