//! Lays out a conflict's hunks for the terminal.

use driga_proto::text::{count, visible};
use driga_proto::v1::{ConflictHunk, ConflictLines, Overlap};

use crate::Tone;
use crate::width::{truncate, width, wrap};

const WIDEST: usize = 200;
const DIVIDER: &str = " │ ";
const NUMBER_COLUMNS: usize = 5;
/// Code that wraps within a narrower side is too hard to read.
const NARROWEST_WRAPPED_SIDE: usize = 50;

pub type Line = Vec<(Tone, String)>;

/// Empty for an overlap with no hunks. The sides stand side by side, or one above the other where that is too narrow.
pub fn lay_out(overlap: &Overlap, columns: usize) -> Vec<Line> {
    if overlap.hunks.is_empty() {
        return Vec::new();
    }
    let half = (columns.min(WIDEST).saturating_sub(width(DIVIDER)) / 2).max(2 * NUMBER_COLUMNS);
    let names = [0, 1].map(|index| visible(overlap.sides.get(index).map_or("", |side| &side.name)).into_owned());
    let mut texts = overlap.hunks.iter().flat_map(|hunk| &hunk.sides).flat_map(|side| &side.lines);
    let is_cramped = half < NARROWEST_WRAPPED_SIDE && texts.any(|text| cells(None, Tone::Dim, text, half).len() > 1);
    let mut lines = match is_cramped {
        true => stacked(&overlap.hunks, &names, columns.max(2 * NUMBER_COLUMNS)),
        false => side_by_side(&overlap.hunks, &names, half),
    };
    let more = (overlap.hunk_count as usize).saturating_sub(overlap.hunks.len());
    lines.extend((more > 0).then(|| vec![(Tone::Dim, format!("and {}", count(more, "more hunk")))]));
    lines
}

fn side_by_side(hunks: &[ConflictHunk], names: &[String; 2], half: usize) -> Vec<Line> {
    let mut lines = vec![join(names.each_ref().map(|name| vec![(Tone::Bold, truncate(name, half).into())]), half)];
    for hunk in hunks {
        lines.push(vec![(Tone::Dim, format!("{0}─┼─{0}", "─".repeat(half)))]);
        lines.extend(rows(hunk, half));
    }
    lines
}

/// As Git marks a conflict in a file, with a rule for each marker.
fn stacked(hunks: &[ConflictHunk], names: &[String; 2], columns: usize) -> Vec<Line> {
    let rule = |corner: &str, title: &str| {
        let title = truncate(title, columns - 2);
        let rest = "─".repeat(columns - 2 - width(&title));
        vec![(Tone::Dim, format!("{corner}─")), (Tone::Bold, title.into()), (Tone::Dim, rest)]
    };
    let mut lines = Vec::new();
    for hunk in hunks {
        lines.extend((!lines.is_empty()).then(|| vec![(Tone::Dim, format!("{:>NUMBER_COLUMNS$}", "⋮ "))]));
        lines.extend(context(&hunk.before, columns));
        for ((side, name), corner) in hunk.sides.iter().zip(names).zip(["┌", "├"]) {
            lines.push(rule(corner, &format!(" {name} ")));
            lines.extend(column(side, columns));
        }
        lines.push(rule("└", ""));
        lines.extend(context(&hunk.after, columns));
    }
    lines
}

fn context(lines: &[String], columns: usize) -> impl Iterator<Item = Line> {
    lines.iter().flat_map(move |line| cells(None, Tone::Dim, line, columns))
}

fn rows(hunk: &ConflictHunk, half: usize) -> Vec<Line> {
    let twice =
        |lines: &[String]| context(lines, half).map(|cell| join([cell.clone(), cell], half)).collect::<Vec<_>>();
    let [left, right] = [0, 1].map(|index| hunk.sides.get(index).map(|side| column(side, half)).unwrap_or_default());
    let row = |index| join([&left, &right].map(|side| side.get(index).cloned().unwrap_or_default()), half);
    [twice(&hunk.before), (0..left.len().max(right.len())).map(row).collect(), twice(&hunk.after)].concat()
}

fn column(side: &ConflictLines, half: usize) -> Vec<Line> {
    let numbered = side.lines.iter().zip(side.line..);
    let mut lines: Vec<_> =
        numbered.flat_map(|(line, number)| cells(Some(number), Tone::Caution, line, half)).collect();
    if side.lines.is_empty() {
        lines.extend(cells(None, Tone::Dim, "(no lines)", half));
    } else if side.omitted_lines > 0 {
        lines.extend(cells(None, Tone::Dim, &format!("({})", count(side.omitted_lines, "more line")), half));
    }
    lines
}

fn cells(mut number: Option<u32>, tone: Tone, text: &str, half: usize) -> Vec<Line> {
    let text = visible(&text.replace('\t', "    ")).into_owned();
    let gutter = number.map_or(0, |number| number.to_string().len() + 1).max(NUMBER_COLUMNS);
    let cell = |piece: &str| {
        let number = number.take().map(|number| format!("{number} ")).unwrap_or_default();
        vec![(Tone::Dim, format!("{number:>gutter$}")), (tone, piece.into())]
    };
    wrap(&text, half.saturating_sub(gutter)).into_iter().map(cell).collect()
}

fn join([mut left, right]: [Line; 2], half: usize) -> Line {
    let used: usize = left.iter().map(|(_, text)| width(text)).sum();
    left.push((Tone::Dim, " ".repeat(half.saturating_sub(used)) + DIVIDER));
    [left, right].concat()
}
