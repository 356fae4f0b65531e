//! Draws a session's diff: a summary, then each file, beside a list of the files where there is room.

use driga_connect::diff_lines::{self, GREEN, Line, RED};
use driga_connect::width::{truncate, width};
use driga_proto::text::{count, visible};
use driga_proto::v1::{DiffFile, DiffLineKind, DiffScope, DiffView};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};

use super::canvas::{Canvas, Frame};
use super::doc::hang;
use super::split_right;
use super::text::*;
use crate::state::{App, DiffLayout, DiffScreen, Target};

const COLUMNS_FOR_FILES: u16 = 120;
const MOST_COMMITS: usize = 10;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect, diff: &DiffScreen) {
    let has_list = area.width >= COLUMNS_FOR_FILES && diff.view.as_ref().is_some_and(|view| view.files.len() > 1);
    let (list, main) = split_right(area, area.width - if has_list { (area.width / 4).min(48) } else { 0 });
    let known = app.session(&diff.session_id).map(|session| &session.display_name);
    let name = diff.view.as_ref().and_then(|view| Some(&view.session.as_ref()?.display_name)).or(known);
    let title = phrases([span(BOLD, "Diff"), span(BOLD, name.unwrap_or(&diff.session_id))]);
    let mut frame = Frame::new(title, !app.chat.has_keys && app.dialog.is_none());
    canvas.target(main, Target::Diff(None));
    let Some(view) = &diff.view else {
        let inner = canvas.frame(main, frame);
        return match app.known.failures.get(&diff.watch()) {
            Some(why) => canvas.message(inner, "No diff", why),
            None => canvas.centred(inner, &[vec![span(DIM, "Reading…")]]),
        };
    };

    let inner = Frame::inside(main);
    let top = settle(app, diff, view, inner);
    let (layout, current) = (diff.layout.borrow(), diff.file_index());
    let (scope, counts) = (span(DIM, &view.display_scope), span(PLAIN, &view.display_summary));
    // The default scope goes without saying where room is short.
    let aside = if view.scope() == DiffScope::Session { vec![counts, scope] } else { vec![scope, counts] };
    frame.aside = phrases_within(aside, usize::from(inner.width) / 2);
    if let Some(index) = current {
        frame.footer = cell(BOLD, &view.files[index].display_name);
        let place = format!("file {} of {}", index + 1, view.files.len());
        frame.footnote = cell(DIM, if diff.only.is_some() { "this file only · esc shows all" } else { &place });
    }
    canvas.frame(main, frame);
    for (row, line) in layout.lines[top..].iter().take(inner.height.into()).enumerate() {
        canvas.line(inner, row, line);
    }
    canvas.scrollbar(inner, top, layout.lines.len());
    if has_list {
        file_list(canvas, list, view, current);
    }
}

/// Lays the lines out if they have to be, and gives the first to show.
fn settle(app: &App, diff: &DiffScreen, view: &DiffView, area: Rect) -> usize {
    let (columns, height) = (usize::from(area.width), usize::from(area.height));
    if diff.layout.borrow().width != columns {
        diff.invalidate();
        let layout = lay_out(app, view, columns);
        if let Some((path, offset)) = diff.anchor.take() {
            let index = view.files.iter().position(|file| file.path == path);
            let end = |index: usize| layout.starts.get(index + 1).copied().unwrap_or(layout.lines.len());
            diff.go_to_line(index.map_or(0, |index| (layout.starts[index] + offset).min(end(index) - 1)));
        }
        diff.layout.replace(layout);
    }
    // The last file's heading can come to the top too, so that every file can be the current one.
    let layout = diff.layout.borrow();
    let length = layout.lines.len().max(layout.starts.last().map_or(0, |last| last + height));
    diff.top.set(diff.scroll.fit(length, height));
    diff.top.get()
}

fn colour(number: Option<u8>) -> Style {
    number.map_or(PLAIN, |number| PLAIN.fg(Color::Indexed(number)))
}

fn counts(file: &DiffFile) -> Spans {
    let [added, removed] = diff_lines::counts(file);
    let gap = blank(usize::from(!added.is_empty() && !removed.is_empty()));
    vec![span(colour(Some(GREEN)), added), gap, span(colour(Some(RED)), removed)]
}

fn letter(view: &DiffView, file: &DiffFile) -> Spans {
    let (letter_tone, letter) = diff_lines::letter(file);
    vec![span(tone(letter_tone), format!("{letter} ")), span(PLAIN, diff_lines::mark(view, file))]
}

fn file_list(canvas: &mut Canvas, area: Rect, view: &DiffView, current: Option<usize>) {
    let inner = canvas.frame(area, Frame::new(cell(BOLD, "Files"), false));
    let height = usize::from(inner.height);
    let top = current.unwrap_or(0).saturating_sub(height / 2).min(view.files.len().saturating_sub(height));
    for (row, (index, file)) in view.files.iter().enumerate().skip(top).take(height).enumerate() {
        let (lead, figures) = (letter(view, file), counts(file));
        let room = usize::from(inner.width).saturating_sub(columns(&lead) + columns(&figures) + 1);
        // The end of a path tells more than its start.
        let path = visible(&file.path);
        let tails = path.match_indices('/').map(|(at, _)| format!("…{}", &path[at..]));
        let name = [path.to_string()].into_iter().chain(tails).find(|name| width(name) <= room);
        let name = name.unwrap_or_else(|| truncate(path.rsplit('/').next().unwrap_or_default(), room).into());
        canvas.line(inner, row, &[lead, cell(if current == Some(index) { BOLD } else { PLAIN }, name)].concat());
        canvas.line_right(inner, row, &figures);
        let bar = Rect::new(inner.x - 1, inner.y + row as u16, inner.width + 2, 1);
        canvas.target(bar, Target::Diff(Some(index)));
        (current == Some(index)).then(|| canvas.select(bar, FOCUS, false));
    }
    canvas.scrollbar(inner, top, view.files.len());
}

fn lay_out(app: &App, view: &DiffView, width: usize) -> DiffLayout {
    let mut layout = DiffLayout { width, lines: summary(app, view, width), ..DiffLayout::default() };
    for file in &view.files {
        layout.lines.push(Vec::new());
        layout.starts.push(layout.lines.len());
        let mut heading = [vec![span(BOLD, &file.display_name), blank(2)], counts(file), vec![blank(1)]].concat();
        let lead = letter(view, file);
        heading.push(span(DIM, "─".repeat(width.saturating_sub(columns(&lead) + columns(&heading)))));
        layout.lines.extend(hang(lead, &heading, width));
        let remarks = diff_lines::remarks(view, file);
        layout
            .lines
            .extend(hang(vec![blank(2)], &[span(DIM, &remarks)], width).into_iter().filter(|_| !remarks.is_empty()));

        let last = file.hunks.last().map_or(1, |hunk| hunk.old_start.max(hunk.new_start) as usize + hunk.lines.len());
        let digits = last.to_string().len();
        for hunk in &file.hunks {
            layout
                .lines
                .push(vec![span(FOCUS, diff_lines::hunk_header(hunk)), span(DIM, format!(" {}", hunk.heading))]);
            let mut number = hunk.new_start;
            for line in diff_lines::lines(hunk) {
                layout.changes.extend(line.colour().map(|_| (layout.lines.len(), number)));
                number += u32::from(line.new_number.is_some());
                add_line(&mut layout, &line, digits);
            }
        }
        layout
            .lines
            .extend(diff_lines::omitted(file).map(|text| cell(CAUTION, text + ". Enter shows this file alone.")));
    }
    layout
}

fn add_line(layout: &mut DiffLayout, line: &Line, digits: usize) {
    let number = line.new_number.or(line.old_number).map(|number| number.to_string()).unwrap_or_default();
    let is_changed = matches!(line.line.kind(), DiffLineKind::Added | DiffLineKind::Removed);
    let style = if is_changed { colour(line.colour()) } else { DIM };
    let sign = if is_changed { style.bold().reversed() } else { style };
    let lead = vec![span(style, format!("{number:>digits$} ")), span(sign, line.sign()), blank(1)];
    let mut spans = Vec::new();
    line.paint(|number, is_dim, text| {
        spans.push(span(if is_dim { colour(number).dim() } else { colour(number) }, text))
    });
    if digits + 3 + columns(&spans) <= layout.width {
        return layout.lines.push([lead, spans].concat());
    }
    // A line that only wraps has a bar of its own, so that it cannot be taken for two.
    for (index, piece) in hang(Vec::new(), &spans, layout.width.saturating_sub(digits + 3)).into_iter().enumerate() {
        let lead = if index == 0 { lead.clone() } else { vec![blank(digits + 1), span(style, "┊ ")] };
        layout.lines.push([lead, piece].concat());
    }
}

fn summary(app: &App, view: &DiffView, width: usize) -> Vec<Spans> {
    let base = view.base.as_ref().map(|base| format!("from {base:.8}"));
    let place = [Some(app.paths.abbreviate(&view.checkout)), view.branch.clone(), base].into_iter().flatten();
    let mut lines = hang(Vec::new(), &phrases(place.map(|it| span(DIM, it))), width);
    lines.extend(view.notes.iter().flat_map(|note| hang(cell(CAUTION, "! "), &[span(PLAIN, note)], width)));
    lines.extend((!view.commits.is_empty()).then(Vec::new));
    for commit in view.commits.iter().take(MOST_COMMITS) {
        lines.push([cell(DIM, format!("{:.8}  ", commit.id)), cell(PLAIN, commit.subject())].concat());
    }
    let earlier = (view.commit_count as usize).saturating_sub(MOST_COMMITS);
    lines.extend((earlier > 0).then(|| cell(DIM, format!("and {}", count(earlier, "earlier commit")))));
    lines.push(Vec::new());
    if view.files.is_empty() {
        let notice = [
            span(BOLD, "No changes."),
            span(DIM, " They appear here as they are made. Press s to compare with another starting point."),
        ];
        lines.extend(hang(Vec::new(), &notice, width));
    }
    for file in &view.files {
        let remarks = [vec![blank(2)], cell(DIM, diff_lines::remarks(view, file))].concat();
        lines.push(
            [letter(view, file), cell(PLAIN, &file.display_name), vec![blank(2)], counts(file), remarks].concat(),
        );
    }
    lines
}
