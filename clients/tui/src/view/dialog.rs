//! Draws whatever is open over the panes.

use driga_proto::text::count;
use driga_proto::v1::{Prompt, Question};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;

use super::canvas::{Canvas, Frame};
use super::doc::Doc;
use super::table::{Table, text};
use super::text::*;
use super::{approval, describe, shelf, split_right};
use crate::state::{App, Confirmation, Dialog, Entry, Menu, Picker, Purpose, Scroll, Subject, Target};

const READER_COLUMNS: u16 = 116;
const QUESTION_COLUMNS: u16 = 84;
/// Blank columns on each side of a dialog.
const MARGIN: u16 = 3;

pub fn draw(app: &App, canvas: &mut Canvas, body: Rect) {
    match &app.dialog {
        // The status line holds the filter.
        None | Some(Dialog::Entry(Entry { purpose: Purpose::Filter, .. })) => {}
        Some(Dialog::Entry(it)) => entry(app, canvas, body, it),
        Some(Dialog::Reader(subject, scroll)) => reader(app, canvas, body, subject, scroll),
        Some(Dialog::Confirm(it, scroll)) => confirmation(app, canvas, body, it, scroll),
        Some(Dialog::Menu(it)) => menu(canvas, body, it),
        Some(Dialog::Picker(it)) => picker(app, canvas, body, it),
    }
}

fn text_width(body: Rect, most: u16) -> usize {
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

/// Says in the frame how much is out of sight. Gives the inside, the first line shown, and whether the window can
/// show every line whole.
fn show(canvas: &mut Canvas, body: Rect, doc: &Doc, scroll: &Scroll, mut frame: Frame) -> (Rect, usize, bool) {
    let height = doc.len().min(usize::from(body.height).saturating_sub(2));
    let top = scroll.fit(doc.len(), height);
    let below = doc.len() - top - height;
    frame.aside.extend((top > 0).then(|| span(CAUTION, format!("↑ {}", count(top, "more line")))));
    frame.footnote.extend((below > 0).then(|| span(CAUTION, format!("↓ {}", count(below, "more line")))));
    let inner = open(canvas, body, (doc.width, doc.len()), frame);
    canvas.has_cut = false;
    canvas.doc_from(inner, doc, top);
    (inner, top, !inner.is_empty() && !canvas.has_cut)
}

fn frame(style: Style, title: &str, keys: &[(&str, Style, &str)]) -> Frame {
    Frame { style: style.not_bold(), title: cell(BOLD, title), footer: hints(keys), ..Frame::default() }
}

fn reader(app: &App, canvas: &mut Canvas, body: Rect, subject: &Subject, scroll: &Scroll) {
    let (title, doc) = describe::subject(app, subject, text_width(body, READER_COLUMNS));
    let session_keys;
    let (keys, offer): (&[_], _) = match subject {
        Subject::Prompt(id) => match app.prompt(id) {
            Some(prompt) => (shelf::prompt_keys(prompt), prompt.answerable.then_some(id)),
            None => (&[], None),
        },
        Subject::Card(id) => (&[("y", ACCENT, "allow"), ("n", DANGER, "deny")], Some(id)),
        Subject::Item(id) if app.item(id).is_some_and(|it| it.can_acknowledge) => (&[("x", BOLD, "acknowledge")], None),
        Subject::Session(id) => {
            session_keys = keys_for(app, id);
            (&session_keys, None)
        }
        Subject::Orphan(id) if app.orphan(id).is_some_and(|it| it.refusal.is_none()) => {
            (&[("K", DANGER, "kill")], None)
        }
        Subject::Candidate(id) if app.candidate(id).is_some_and(|it| it.ready) => (&[("D", DANGER, "remove")], None),
        _ => (&[], None),
    };
    let frame =
        frame(if offer.is_some() { ACCENT } else { FOCUS }, &title, &[keys, &[("esc", BOLD, "close")]].concat());
    let (.., is_legible) = show(canvas, body, &doc, scroll, frame);
    offer.into_iter().for_each(|id| canvas.offer(id, true, is_legible));
}

/// Only what the collector says can be done to the session.
fn keys_for(app: &App, id: &str) -> Vec<(&'static str, Style, &'static str)> {
    let row = app.flow_row(id);
    let keys = [
        row.is_some_and(|row| row.can_jump).then_some(("J", BOLD, "jump")),
        app.session(id).is_some_and(|it| !it.remote).then_some(("r", BOLD, "copy resume")),
        row.is_some_and(|row| row.can_stop).then_some(("K", DANGER, "stop")),
    ];
    keys.into_iter().flatten().collect()
}

fn confirmation(app: &App, canvas: &mut Canvas, body: Rect, confirmation: &Confirmation, scroll: &Scroll) {
    let mut doc = Doc::new(text_width(body, QUESTION_COLUMNS));
    let conversation = app.chat.current.as_ref();
    let (style, title, verb) = match confirmation {
        Confirmation::Kill(plan, warning) => {
            warning.iter().for_each(|warning| doc.text(CAUTION, warning));
            approval::kill(app, &mut doc, plan);
            (DANGER, "Stop these processes?", "stop")
        }
        Confirmation::Remove(candidate) => {
            describe::candidate(app, &mut doc, candidate);
            doc.gap();
            doc.text(PLAIN, "Its branch is kept.");
            (DANGER, "Remove this worktree?", "remove")
        }
        Confirmation::FullAuto(_) => {
            doc.text(
                PLAIN,
                "Chat will run any command, edit any file, answer prompts and end processes without asking.",
            );
            let directory = app.paths.abbreviate(conversation.map_or("", |it| &it.directory));
            doc.text(PLAIN, &format!("It works in {directory}, and can reach whatever you can."));
            doc.gap();
            doc.text(PLAIN, "It lasts at most 30 minutes. Switching it off, Stop or Close ends it sooner.");
            (DANGER, "Turn on Full auto?", "turn it on")
        }
        Confirmation::CloseConversation(_) => {
            conversation.iter().flat_map(|it| &it.title).for_each(|title| doc.text(BOLD, title));
            doc.text(PLAIN, "It stops, and takes no more messages. It stays in the history.");
            (FOCUS.bold(), "Close this conversation?", "close")
        }
    };
    let (.., is_legible) =
        show(canvas, body, &doc, scroll, frame(style, title, &[("y", style, verb), ("n", BOLD, "cancel")]));
    canvas.offer(Confirmation::OFFER, true, is_legible);
}

fn entry(app: &App, canvas: &mut Canvas, body: Rect, entry: &Entry) {
    let (style, title, verb) = match &entry.purpose {
        Purpose::Reason(id) => {
            let tool = app.prompt(id).map_or("it", driga_connect::inbox_words::topic);
            (DANGER, format!("Deny {tool}, and tell Claude why"), "deny")
        }
        _ => (FOCUS, "The new conversation's title".into(), "go on"),
    };
    let frame = frame(style, &title, &[("enter", style.bold(), verb), ("esc", BOLD, "cancel")]);
    let inner = open(canvas, body, (text_width(body, QUESTION_COLUMNS), 1), frame);
    canvas.text_area(inner, &entry.text, true);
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
    let asked = app.prompt(&picker.prompt_id).and_then(|it| Some((it, it.questions.get(picker.answers.len())?)));
    let Some((prompt, question)) = asked else {
        doc.text(DIM, "That is no longer waiting.");
        show(canvas, body, &doc, &picker.scroll, frame(FOCUS, "Gone", &[("esc", BOLD, "close")]));
        return;
    };
    let title = describe::asker(app, &mut doc, prompt);
    let starts = choices(&mut doc, prompt, question, picker);
    let keys: &[_] = match (&picker.own, question.multiple) {
        (Some(_), _) => &[("enter", ACCENT, "answer"), ("esc", BOLD, "back")],
        (_, true) => {
            &[("space", BOLD, "tick"), ("enter", ACCENT, "answer"), ("n", DANGER, "decline"), ("esc", BOLD, "close")]
        }
        _ => &[("j/k", BOLD, "choose"), ("enter", ACCENT, "answer"), ("n", DANGER, "decline"), ("esc", BOLD, "close")],
    };
    let (cursor, height) = (starts[picker.index.min(starts.len() - 1)], usize::from(body.height).saturating_sub(2));
    if picker.follows_cursor {
        let top = picker.scroll.fit(doc.len(), height);
        picker.scroll.by(top.min(cursor).max((cursor + 1).saturating_sub(height)) as isize - top as isize);
    }
    let (inner, top, _) = show(canvas, body, &doc, &picker.scroll, frame(ACCENT, &title, keys));
    canvas.offer(&prompt.id, true, true);
    for (index, start) in starts.into_iter().enumerate() {
        let Some(row) = start.checked_sub(top).and_then(|row| inner.rows().nth(row)) else { continue };
        canvas.target(row, Target::Choice(index));
        match &picker.own {
            _ if start != cursor => {}
            Some(own) => canvas.text_area(split_right(row, row.width.saturating_sub(4)).1, own, true),
            None => canvas.select(row.outer(Margin::new(1, 0)), ACCENT, true),
        }
    }
}

/// Gives the line that each choice starts on, and then that of the user's own words.
fn choices(doc: &mut Doc, prompt: &Prompt, question: &Question, picker: &Picker) -> Vec<usize> {
    if prompt.questions.len() > 1 {
        doc.text(DIM, &format!("Question {} of {}", picker.answers.len() + 1, prompt.questions.len()));
    }
    doc.block(Vec::new(), BOLD, &question.text);
    doc.gap();
    let mut starts = Vec::new();
    for index in 0..question.choices.len() {
        starts.push(doc.len());
        let tick = if picker.ticked.contains(&index) { " [x] " } else { " [ ] " };
        approval::choice(doc, question, index, if question.multiple { tick } else { " " });
    }
    starts.push(doc.len());
    let words = if picker.own.is_some() { "" } else { "Your own words" };
    doc.line(vec![span(DIM, format!(" {}. ", starts.len())), span(DIM.italic(), words)]);
    starts
}
