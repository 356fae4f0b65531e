//! The dialog that asks before allowing several prompts, a kill, a removal, reopening sessions, Full auto or closing Chat.

use driga_connect::machine_words::process_count;
use driga_proto::v1::CleanupAction;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::Canvas;
use super::dialog::{QUESTION_COLUMNS, frame, show, text_width};
use super::doc::Doc;
use super::text::*;
use super::{approval, describe, reopening, split_bottom, split_right};
use crate::state::{App, Confirm, Confirmation, Target};

const MOST_BUTTON_ROWS: usize = 2;

pub fn draw(app: &App, canvas: &mut Canvas, body: Rect, confirm: &Confirm) {
    let mut doc = Doc::new(text_width(body, QUESTION_COLUMNS));
    let conversation = app.chat.current.as_ref();
    let (style, title) = match &confirm.what {
        Confirmation::Kill(plan, reason) => {
            reason.iter().chain(&plan.warning).for_each(|warning| doc.text(CAUTION, warning));
            approval::kill(app, &mut doc, plan);
            match process_count(plan) {
                // A thread in Codex's shared daemon has no process of its own.
                0 => (DANGER, "Stop this session?"),
                1 => (DANGER, "Stop this process?"),
                _ => (DANGER, "Stop these processes?"),
            }
        }
        Confirmation::Remove(action) => {
            removal(app, &mut doc, action, confirm.button == Confirm::DELETE_IGNORED);
            (DANGER, "Remove this worktree?")
        }
        Confirmation::AllowIdentical(prompts) => {
            approval::identical(app, &mut doc, prompts);
            (ACCENT, "Allow these identical prompts?")
        }
        Confirmation::Reopen(offer) => (FOCUS.bold(), reopening::describe(app, &mut doc, offer)),
        Confirmation::FullAuto(_) => {
            doc.text(
                PLAIN,
                "Chat will run any command, edit any file, answer prompts and end processes without asking.",
            );
            let directory = app.paths.abbreviate(conversation.map_or("", |it| &it.directory));
            doc.text(PLAIN, &format!("It works in {directory}, and can reach whatever you can."));
            doc.gap();
            let sooner = "or sooner if you change the mode, stop Chat or close the conversation";
            doc.text(PLAIN, &format!("Full auto ends after {}, {sooner}.", app.chat.list.full_auto_limit));
            (DANGER, "Turn on Full auto?")
        }
        Confirmation::CloseConversation(_) => {
            conversation.iter().flat_map(|it| &it.title).for_each(|title| doc.text(BOLD, title));
            doc.text(PLAIN, "It stops, and takes no more messages. It stays in the history.");
            (FOCUS.bold(), "Close this conversation?")
        }
    };
    let frame =
        frame(style, title, &[("tab", BOLD, "next button"), ("enter", BOLD, "press it"), ("esc", BOLD, "cancel")]);
    let buttons = button_rows(confirm, style, doc.width);
    // A blank line comes before the buttons.
    let (inner, _, is_legible) = show(canvas, body, &doc, 1 + buttons.len(), &confirm.scroll, frame);
    draw_buttons(canvas, split_bottom(inner, buttons.len()).1, &buttons);
    canvas.offer(Confirm::OFFER, true, is_legible && !canvas.has_cut);
}

fn removal(app: &App, doc: &mut Doc, action: &CleanupAction, deletes_ignored: bool) {
    let fate = if deletes_ignored { &action.display_fate_if_deleted } else { &action.display_fate };
    if !fate.is_empty() {
        doc.text(if action.trashed && !deletes_ignored { PLAIN } else { DANGER }, fate);
    }
    doc.text(PLAIN, "Its branch is kept.");
    doc.gap();
    action.candidate.iter().for_each(|candidate| drop(describe::candidate(app, doc, candidate)));
    for (index, phrase) in action.display_ignored.iter().enumerate() {
        doc.field(if index == 0 { "ignored" } else { "" }, PLAIN, phrase);
    }
}

/// The buttons, each with its place, row by row. A window too narrow for them all shows the selected one.
fn button_rows(confirm: &Confirm, style: Style, width: usize) -> Vec<Vec<(usize, Spans)>> {
    let button = |(index, label)| {
        let style = if index == Confirm::CANCEL { BOLD } else { style };
        let spans = match index == confirm.button {
            true => vec![span(style.reversed(), format!("▸ {label}  ")), blank(1)],
            false => vec![span(style.not_bold(), format!("[ {label} ]")), blank(1)],
        };
        (index, spans)
    };
    let mut rows: Vec<Vec<(usize, Spans)>> = Vec::new();
    for (index, spans) in confirm.buttons().into_iter().enumerate().map(button) {
        match rows.last_mut() {
            Some(row) if row.iter().map(|(_, it)| columns(it)).sum::<usize>() + columns(&spans) <= width => {
                row.push((index, spans))
            }
            _ => rows.push(vec![(index, spans)]),
        }
    }
    if rows.len() <= MOST_BUTTON_ROWS && rows.iter().flatten().all(|(_, spans)| columns(spans) <= width) {
        return rows;
    }
    vec![rows.into_iter().flatten().filter(|(index, _)| *index == confirm.button).collect()]
}

fn draw_buttons(canvas: &mut Canvas, area: Rect, rows: &[Vec<(usize, Spans)>]) {
    for (number, buttons) in rows.iter().enumerate() {
        let mut rest = area.rows().nth(number).unwrap_or_default();
        for (index, spans) in buttons {
            let taken = canvas.line(rest, 0, spans);
            canvas.target(taken, Target::Choice(*index));
            rest = split_right(rest, rest.width - taken.width).1;
        }
    }
}
