//! Draws whatever is open over the panes.

use driga_proto::text::count;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;

use super::canvas::{Canvas, Frame};
use super::doc::Doc;
use super::table::{Table, text};
use super::text::*;
use super::{approval, confirmation, describe, footer, split_bottom, split_right};
use crate::state::{App, Dialog, Entry, Menu, Picker, Purpose, Scroll, Subject, Target};

const READER_COLUMNS: u16 = 116;
pub const QUESTION_COLUMNS: u16 = 84;
/// What "↓ 20 more lines" takes of a frame's lower border.
const FOOTNOTE_COLUMNS: usize = 18;
/// Blank columns on each side of a dialog.
const MARGIN: u16 = 3;

pub fn draw(app: &App, canvas: &mut Canvas, body: Rect) {
    match &app.dialog {
        // The status line holds the filter.
        None | Some(Dialog::Entry(Entry { purpose: Purpose::Filter | Purpose::Search | Purpose::ChangedFile, .. })) => {
        }
        Some(Dialog::Entry(it)) => entry(app, canvas, body, it),
        Some(Dialog::Reader(subject, scroll)) => reader(app, canvas, body, subject, scroll),
        Some(Dialog::Confirm(it)) => confirmation::draw(app, canvas, body, it),
        Some(Dialog::Menu(it)) => menu(canvas, body, it),
        Some(Dialog::Picker(it)) => picker(app, canvas, body, it),
        Some(Dialog::Reply(it)) => super::reply::draw(app, canvas, body, it),
    }
}

pub fn text_width(body: Rect, most: u16) -> usize {
    let margins = if body.width >= 80 { 2 * MARGIN } else { 0 };
    usize::from((body.width - margins).min(most)).saturating_sub(4)
}

/// Frames a box in the middle, for so many columns and lines, and gives its inside.
fn open(canvas: &mut Canvas, body: Rect, (columns, lines): (usize, usize), frame: Frame) -> Rect {
    let padding = u16::from(lines + 6 <= body.height.into());
    let (width, height) =
        (body.width.min(columns as u16 + 4), usize::from(body.height).min(lines + 2) as u16 + 2 * padding);
    let area = Rect::new(body.x + (body.width - width) / 2, body.y + (body.height - height) / 3, width, height);
    canvas.fade(body);
    canvas.cover(area.outer(Margin::new(MARGIN, 0)).intersection(body));
    canvas.frame(area, frame).inner(Margin::new(0, padding))
}

/// Draws the text above `spare` free lines, and says in the frame how much is out of sight. Gives the inside, the
/// first line shown, and whether the window can show every line whole.
pub fn show(
    canvas: &mut Canvas,
    body: Rect,
    doc: &Doc,
    spare: usize,
    scroll: &Scroll,
    mut frame: Frame,
) -> (Rect, usize, bool) {
    let height = doc.len().min(usize::from(body.height).saturating_sub(2 + spare));
    let top = scroll.fit(doc.len(), height);
    let below = doc.len() - top - height;
    frame.aside.extend((top > 0).then(|| span(CAUTION, format!("↑ {}", count(top, "more line")))));
    frame.footnote.extend((below > 0).then(|| span(CAUTION, format!("↓ {}", count(below, "more line")))));
    let inner = open(canvas, body, (doc.width, doc.len() + spare), frame);
    canvas.has_cut = false;
    canvas.doc_from(split_bottom(inner, spare).0, doc, top);
    (inner, top, !inner.is_empty() && !canvas.has_cut)
}

pub fn frame(style: Style, title: &str, keys: &[(&str, Style, &str)]) -> Frame {
    Frame {
        style: style.not_bold(),
        is_focused: true,
        title: cell(BOLD, title),
        footer: hints(keys),
        ..Frame::default()
    }
}

fn reader(app: &App, canvas: &mut Canvas, body: Rect, subject: &Subject, scroll: &Scroll) {
    let (title, doc) = describe::subject(app, subject, text_width(body, READER_COLUMNS));
    let key = |key, style, what: &str| (key, style, what.to_owned());
    let (mut keys, offer) = match subject {
        Subject::Prompt(id) => match app.prompt(id) {
            Some(prompt) => (footer::prompt_keys(prompt), prompt.answerable.then_some(id)),
            None => (Vec::new(), None),
        },
        Subject::Card(id) => (vec![key("y", ACCENT, "allow"), key("n", DANGER, "deny")], Some(id)),
        Subject::Item(id) if app.item(id).is_some_and(|it| it.can_acknowledge) => {
            (app.item(id).map(footer::item_keys).unwrap_or_default(), None)
        }
        Subject::Session(id) => {
            ([app.prompt_of(id).map(footer::prompt_keys).unwrap_or_default(), keys_for(app, id)].concat(), None)
        }
        Subject::Orphan(id) if app.orphan(id).is_some_and(|it| it.refusal.is_none()) => {
            (vec![key("K", DANGER, "kill")], None)
        }
        Subject::Candidate(id) if app.candidate(id).is_some_and(|it| it.ready) => {
            (vec![key("D", DANGER, "remove")], None)
        }
        _ => (Vec::new(), None),
    };
    keys.push(key("esc", BOLD, "close"));
    let scrolls = doc.len() + 2 > body.height.into();
    let footer = footer::within(app, true, keys, doc.width.saturating_sub(if scrolls { FOOTNOTE_COLUMNS } else { 0 }));
    let frame = Frame { footer, ..frame(if offer.is_some() { ACCENT } else { FOCUS }, &title, &[]) };
    let (inner, top, is_legible) = show(canvas, body, &doc, 0, scroll, frame);
    canvas.offer_within(inner, &doc, top, true);
    offer.into_iter().for_each(|id| canvas.offer(id, true, is_legible));
}

/// Only what the collector says can be done to the session.
fn keys_for(app: &App, id: &str) -> Vec<footer::Key<'static>> {
    let row = app.flow_row(id);
    let keys = [
        app.session(id)
            .is_some_and(|it| it.live && !it.remote && it.container.is_none() && it.depth == 0)
            .then_some(("a", BOLD, "reply")),
        app.session(id).is_some_and(|it| !it.remote).then_some(("l", BOLD, "read")),
        app.session(id)
            .is_some_and(|it| !it.live && !it.remote && it.container.is_none() && it.parent_id.is_none())
            .then_some(("o", BOLD, "resume")),
        row.is_some_and(|row| row.can_jump).then_some(("J", BOLD, "jump")),
        row.is_some_and(|row| row.can_stop).then_some(("K", DANGER, "stop")),
        app.session(id).is_some_and(|it| !it.remote && it.container.is_none()).then_some(("r", BOLD, "copy resume")),
    ];
    keys.into_iter().flatten().map(|(key, style, what)| (key, style, what.into())).collect()
}

fn entry(app: &App, canvas: &mut Canvas, body: Rect, entry: &Entry) {
    let mut doc = Doc::new(text_width(body, QUESTION_COLUMNS));
    let send = |style: Style, title: &str, verb| {
        frame(style, title, &[("enter", style.bold(), verb), ("esc", BOLD, "cancel")])
    };
    let frame = match &entry.purpose {
        Purpose::Reason(prompt) => {
            let title = format!("Deny {} for {}", &prompt.display_topic, &prompt.display_asker);
            let why_not = app.why_unanswerable(prompt);
            doc.text(
                if why_not.is_some() { WARNING } else { DIM },
                why_not.unwrap_or(&format!("Tell {} why.", prompt.display_agent)),
            );
            match why_not {
                Some(_) => frame(FOCUS, &title, &[("esc", BOLD, "close")]),
                None if entry.text.is_empty() => frame(DANGER, &title, &[("esc", BOLD, "cancel")]),
                None => send(DANGER, &title, "deny with this reason"),
            }
        }
        Purpose::Rename(_) => {
            let note = &app.chat.list.title_retention;
            (!note.is_empty()).then(|| doc.text(DIM, note));
            send(FOCUS, "Rename this conversation", "rename")
        }
        _ => send(FOCUS, "The new conversation's title", "continue"),
    };
    let (above, line) = split_bottom(open(canvas, body, (doc.width, doc.len() + 1), frame), 1);
    canvas.doc_from(above, &doc, 0);
    canvas.text_area(line, &entry.text, true);
}

fn menu(canvas: &mut Canvas, body: Rect, menu: &Menu) {
    let widest =
        |texts: &mut dyn Iterator<Item = &String>| texts.map(|it| columns(&cell(PLAIN, it))).max().unwrap_or(0);
    let labels = widest(&mut menu.choices.iter().map(|(label, ..)| label)).clamp(1, 48);
    let notes = widest(&mut menu.choices.iter().map(|(_, note, _)| note)).clamp(1, 60);
    let frame = frame(FOCUS, menu.title, &[("enter", BOLD, "choose"), ("esc", BOLD, "cancel")]);
    let inner = open(canvas, body, ((labels + notes + 3).max(32), menu.choices.len()), frame);
    let wanted = [(text("").shrinks_to(12), labels), (text("").shrinks_to(12), notes)];
    let table = Table::new(&wanted, 1, usize::from(inner.width).saturating_sub(1));
    let top = (menu.index + 1).saturating_sub(inner.height.into());
    for ((index, (label, note, _)), row) in menu.choices.iter().enumerate().skip(top).zip(inner.rows()) {
        canvas.line(row, 0, &[vec![blank(1)], table.row(vec![cell(BOLD, label), cell(DIM, note)])].concat());
        canvas.target(row, Target::Choice(index));
        if index == menu.index {
            canvas.select(row.outer(Margin::new(1, 0)), FOCUS, true);
        }
    }
}

fn picker(app: &App, canvas: &mut Canvas, body: Rect, picker: &Picker) {
    let mut doc = Doc::new(text_width(body, QUESTION_COLUMNS));
    let title = describe::asker(app, &mut doc, &picker.prompt);
    let starts = choices(&mut doc, picker);
    let why_not = app.why_unanswerable(&picker.prompt);
    why_not.into_iter().for_each(|why| doc.text(WARNING, why));
    let footer = footer::within(app, true, picker_keys(app, picker, why_not.is_none()), doc.width);
    let cursor = picker.index.and_then(|index| starts.get(index).copied());
    let height = usize::from(body.height).saturating_sub(2);
    if picker.own.is_some() {
        picker.scroll.by(isize::MAX);
    } else if let Some(cursor) = cursor.filter(|_| picker.follows_cursor) {
        let top = picker.scroll.fit(doc.len(), height);
        picker.scroll.by(top.min(cursor).max((cursor + 1).saturating_sub(height)) as isize - top as isize);
    }
    let (inner, top, _) = show(canvas, body, &doc, 0, &picker.scroll, Frame { footer, ..frame(ACCENT, &title, &[]) });
    canvas.offer(&picker.prompt.id, true, true);
    for (index, start) in starts.into_iter().enumerate() {
        let Some(row) = start.checked_sub(top).and_then(|row| inner.rows().nth(row)) else { continue };
        canvas.target(row, Target::Choice(index));
        match &picker.own {
            _ if Some(start) != cursor => {}
            Some(own) => canvas.text_area(split_right(row, row.width.saturating_sub(4)).1, own, true),
            None => canvas.select(row.outer(Margin::new(1, 0)), ACCENT, true),
        }
    }
}

fn picker_keys(app: &App, picker: &Picker, can_send: bool) -> Vec<footer::Key<'static>> {
    let is_choosing = picker.own.is_none();
    let enter = if app.keys.may_answer() || !is_choosing { "enter" } else { "tab, enter" };
    let verb = if is_choosing && picker.chosen().is_none() { "write" } else { "answer" };
    let keys = [
        is_choosing.then_some(("j/k", BOLD, "choose")),
        (is_choosing && picker.question().multiple).then_some(("space", BOLD, "tick")),
        (can_send && picker.index.is_some()).then_some((enter, ACCENT, verb)),
        is_choosing.then_some(("n", DANGER, "decline")),
        Some(("esc", BOLD, if is_choosing || !can_send { "close" } else { "back" })),
    ];
    keys.into_iter().flatten().map(|(key, style, what)| (key, style, what.into())).collect()
}

/// Gives the line that each choice starts on, and then that of the user's own words.
fn choices(doc: &mut Doc, picker: &Picker) -> Vec<usize> {
    let (prompt, question) = (&picker.prompt, picker.question());
    if prompt.questions.len() > 1 {
        doc.text(DIM, &format!("Question {} of {}", picker.answers.len() + 1, prompt.questions.len()));
    }
    doc.block(Vec::new(), BOLD, &approval::question_text(question));
    doc.gap();
    let mut starts = Vec::new();
    for index in 0..question.choices.len() {
        starts.push(doc.len());
        let tick = if picker.ticked.contains(&index) { " [x] " } else { " [ ] " };
        approval::choice(doc, question, index, if question.multiple { tick } else { " " });
    }
    starts.push(doc.len());
    let words = if picker.own.is_some() { "" } else { "Write your own answer" };
    doc.line(vec![span(DIM, format!(" {}. ", starts.len())), span(DIM.italic(), words)]);
    starts
}
