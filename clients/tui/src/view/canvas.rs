//! Puts lines, frames and lists on a picture, and notes what a click or a key on each would mean.

use driga_connect::width::wrap;
use driga_proto::text::{is_unsafe, visible};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Widget};
use ratatui_textarea::TextArea;

use super::doc::Doc;
use super::text::{ACCENT, BOLD, DIM, FOCUS, PLAIN, Spans, blank, clip, columns, span};
use crate::state::{App, Item, Marks, Offer, Pane, Scroll, Target};

const WIDEST_MESSAGE: usize = 64;

pub struct Canvas {
    buffer: Buffer,
    marks: Marks,
    /// Set whenever a line does not fit.
    pub has_cut: bool,
}

/// A border, with text let into it.
#[derive(Default)]
pub struct Frame {
    pub style: Style,
    /// The border of whatever has the keys is heavy, which shows without colour too.
    pub is_focused: bool,
    pub title: Spans,
    pub aside: Spans,
    pub footer: Spans,
    pub footnote: Spans,
}

impl Frame {
    pub fn new(title: Spans, is_focused: bool) -> Self {
        Self { style: if is_focused { FOCUS } else { DIM }, is_focused, title, ..Self::default() }
    }

    pub fn inside(area: Rect) -> Rect {
        area.inner(Margin::new(2, 1))
    }

    /// A list's rows leave room for the selection's mark.
    pub fn row_width(area: Rect) -> usize {
        usize::from(area.width).saturating_sub(5)
    }
}

impl Canvas {
    pub fn new(area: Rect) -> Self {
        Self { buffer: Buffer::empty(area), marks: Marks::default(), has_cut: false }
    }

    pub fn finish(self) -> (Buffer, Marks) {
        (self.buffer, self.marks)
    }

    pub fn target(&mut self, area: Rect, target: Target) {
        self.marks.targets.push((area, target));
    }

    pub fn offer(&mut self, id: &str, is_in_dialog: bool, is_whole: bool) {
        self.marks.offers.push(Offer { id: id.into(), is_in_dialog, is_whole });
    }

    /// Offers the prompt in a text that has just been drawn in this area, from this line on.
    pub fn offer_within(&mut self, area: Rect, doc: &Doc, top: usize, is_in_dialog: bool) {
        if let Some((id, lines)) = &doc.prompt {
            let is_whole = top <= lines.start && lines.end <= top + usize::from(area.height) && !self.has_cut;
            self.offer(id, is_in_dialog, is_whole);
        }
    }

    /// Blanks an area for a dialog. Nothing behind a dialog can be clicked or approved.
    pub fn cover(&mut self, area: Rect) {
        self.marks = Marks::default();
        for row in area.rows() {
            let before = row.x.checked_sub(1).and_then(|x| self.buffer.cell_mut((x, row.y)));
            before.filter(|cell| cell.symbol().cell_width() > 1).map(|cell| cell.set_symbol(" "));
            row.positions().for_each(|position| self.buffer[position].reset());
        }
    }

    pub fn fade(&mut self, area: Rect) {
        self.buffer.set_style(area, DIM.fg(Color::Reset).remove_modifier(Modifier::BOLD | Modifier::REVERSED));
    }

    /// Draws on one row of an area, and gives the part that it took.
    pub fn line(&mut self, area: Rect, row: usize, spans: &[Span]) -> Rect {
        if row >= area.height.into() || area.width == 0 {
            self.has_cut = true;
            return Rect::ZERO;
        }
        let (mut x, y) = (area.x, area.y + row as u16);
        for span in spans {
            let room = usize::from(area.right() - x);
            let needed = match span.content.is_ascii() {
                true => span.content.len(),
                false => span.styled_graphemes(PLAIN).map(|it| usize::from(it.symbol.cell_width())).sum(),
            };
            x = self.buffer.set_stringn(x, y, &span.content, room, span.style).0;
            if needed > room {
                let is_wide = |x: &u16| *x >= area.x && self.buffer[(*x, y)].symbol().cell_width() > 1;
                let last = area.right().checked_sub(2).filter(is_wide).unwrap_or(area.right() - 1);
                self.buffer[(last, y)].set_symbol("…");
                (x, self.has_cut) = (area.right(), true);
                break;
            }
        }
        Rect::new(area.x, y, x - area.x, 1)
    }

    pub fn line_right(&mut self, area: Rect, row: usize, spans: &[Span]) -> Rect {
        self.line(super::split_right(area, columns(spans).min(u16::MAX.into()) as u16).1, row, spans)
    }

    /// Gives the area inside.
    pub fn frame(&mut self, area: Rect, frame: Frame) -> Rect {
        let border = if frame.is_focused { BorderType::Thick } else { BorderType::Rounded };
        Block::bordered().border_type(border).border_style(frame.style).render(area, &mut self.buffer);
        let (edges, last) = (area.inner(Margin::new(1, 0)), usize::from(area.height.saturating_sub(1)));
        for (row, left, right) in [(0, frame.title, frame.aside), (last, frame.footer, frame.footnote)] {
            let room = usize::from(edges.width);
            let right = inlay(right, room / 3 * 2);
            let left = inlay(left, room.saturating_sub(columns(&right)));
            self.line(edges, row, &left);
            self.line_right(edges, row, &right);
        }
        Frame::inside(area)
    }

    pub fn centred(&mut self, area: Rect, lines: &[Spans]) {
        let top = usize::from(area.height).saturating_sub(lines.len()) / 2;
        for (index, line) in lines.iter().enumerate() {
            let indent = usize::from(area.width).saturating_sub(columns(line)) / 2;
            self.line(super::split_right(area, area.width - indent as u16).1, top + index, line);
        }
    }

    pub fn message(&mut self, area: Rect, headline: &str, advice: &str) {
        let advice = visible(advice);
        let advice = wrap(&advice, WIDEST_MESSAGE.min(area.width.into())).into_iter().filter(|line| !line.is_empty());
        let lines = [vec![span(BOLD, headline)]].into_iter().chain(advice.map(|line| vec![span(DIM, line.trim_end())]));
        self.centred(area, &lines.collect::<Vec<_>>());
    }

    /// Draws inside a frame, and gives the first line shown.
    pub fn doc(&mut self, area: Rect, doc: &Doc, scroll: &Scroll) -> usize {
        let top = scroll.fit(doc.len(), area.height.into());
        self.doc_from(area, doc, top);
        top
    }

    pub fn doc_from(&mut self, area: Rect, doc: &Doc, top: usize) {
        for (row, line) in doc.lines_from(top).take(area.height.into()).enumerate() {
            self.line(area, row, line);
        }
        self.scrollbar(area, top, doc.len());
    }

    /// Thickens part of the border to the right of an area.
    pub fn scrollbar(&mut self, area: Rect, top: usize, length: usize) {
        let height = usize::from(area.height);
        if length > height && height > 0 {
            let size = (height * height / length).max(1);
            let start = (top.min(length - height) * (height - size)) / (length - height);
            for row in start..start + size {
                let cell = self.buffer.cell_mut((area.right() + 1, area.y + row as u16));
                cell.map(|cell| cell.set_symbol(if cell.symbol() == "┃" { "█" } else { "┃" }));
            }
        }
    }

    /// Draws inside a frame, with `below` under the selected row.
    pub fn list(&mut self, app: &App, pane: Pane, area: Rect, below: &[Spans], mut draw: impl FnMut(&Item) -> Spans) {
        let list = app.list(pane);
        let height = usize::from(area.height).saturating_sub(below.len());
        let (top, rows) = (list.top(height), super::split_right(area, area.width.saturating_sub(1)).1);
        let (mut line, mut has_cut_below) = (0, !below.is_empty());
        for (index, row) in list.rows.iter().enumerate().skip(top).take(height) {
            self.line(rows, line, &draw(&row.item));
            let bar = Rect::new(area.x.saturating_sub(1), area.y + line as u16, area.width + 2, 1);
            line += 1;
            if row.id.is_some() {
                self.target(bar, Target::Row(pane, index));
            }
            if list.index == Some(index) {
                // There is one cursor on the screen: in the list that the keys act on, or else in a dialog.
                if app.leading == pane && !app.has_dialog_over_panes() {
                    self.select(bar, if pane == Pane::Shelf { ACCENT } else { FOCUS }, app.is_focused(pane));
                }
                self.has_cut = false;
                for spans in below {
                    self.line(rows, line, spans);
                    line += 1;
                }
                has_cut_below = self.has_cut;
            }
        }
        self.has_cut = has_cut_below;
        self.scrollbar(area, top, list.rows.len() + below.len());
    }

    pub fn select(&mut self, bar: Rect, style: Style, is_focused: bool) {
        self.line(bar, 0, &[span(style, "▸")]);
        if is_focused {
            self.buffer.set_style(bar, style.reversed().remove_modifier(Modifier::DIM));
        }
    }

    /// The user's own text can hold anything that was pasted.
    pub fn text_area(&mut self, area: Rect, text: &TextArea, has_cursor: bool) {
        if area.is_empty() {
            return;
        }
        text.render(area, &mut self.buffer);
        for position in area.positions() {
            let cell = &mut self.buffer[position];
            if cell.symbol().contains(is_unsafe) {
                cell.set_symbol("�");
            }
            cell.modifier.set(Modifier::REVERSED, has_cursor && cell.modifier.contains(Modifier::REVERSED));
        }
    }
}

/// Text for a border, which takes none of the border's style.
fn inlay(spans: Spans, room: usize) -> Spans {
    if spans.is_empty() || room < 3 {
        return Vec::new();
    }
    let spans = [vec![blank(1)], clip(spans, room - 2), vec![blank(1)]].concat();
    spans.into_iter().map(|span| Span { style: Style::reset().patch(span.style), ..span }).collect()
}
