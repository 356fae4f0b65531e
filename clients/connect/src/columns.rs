//! Fits a table to a terminal: long text is cut, and then the least needed columns go.

use std::cmp::Reverse;

pub const GUTTER: usize = 2;

#[derive(Clone, Copy)]
pub struct Column {
    pub heading: &'static str,
    pub is_number: bool,
    /// In the CLI, if one such column does not fit, they all go on a second line of each row.
    pub moves_below: bool,
    /// The narrowest that the column may be cut to.
    shrinks_to: Option<usize>,
    /// When room is short, the column with the highest number is dropped first. A column with 0 is never dropped.
    dispensable: u8,
}

pub const fn text(heading: &'static str) -> Column {
    Column { heading, is_number: false, moves_below: false, shrinks_to: None, dispensable: 0 }
}

pub const fn number(heading: &'static str) -> Column {
    Column { is_number: true, ..text(heading) }
}

impl Column {
    pub const fn shrinks_to(self, columns: usize) -> Self {
        Self { shrinks_to: Some(columns), ..self }
    }

    pub const fn or_below(self) -> Self {
        Self { moves_below: true, ..self }
    }

    pub const fn dispensable(self, rank: u8) -> Self {
        Self { dispensable: rank, ..self }
    }
}

/// Takes and gives each shown column's index and width.
pub fn fit(columns: &[Column], mut shown: Vec<(usize, usize)>, room: usize) -> Vec<(usize, usize)> {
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
