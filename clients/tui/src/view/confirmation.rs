//! The dialog that asks before allowing several prompts, a kill, a removal, reopening sessions, Full auto or closing Chat.

use driga_proto::v1::CleanupAction;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::Canvas;
use super::dialog::{QUESTION_COLUMNS, frame, show, text_width};
use super::doc::Doc;
use super::text::*;
use super::{approval, describe, reopening, split_right};
use crate::state::{App, Confirm, Confirmation, Target};

/// A blank line, and the buttons.
const BUTTON_LINES: usize = 2;

pub fn draw(app: &App, canvas: &mut Canvas, body: Rect, confirm: &Confirm) {
    let mut doc = Doc::new(text_width(body, QUESTION_COLUMNS));
    let conversation = app.chat.current.as_ref();
    let (style, title) = match &confirm.what {
        Confirmation::Kill(plan, reason) => {
            reason.iter().chain(&plan.warning).for_each(|warning| doc.text(CAUTION, warning));
            approval::kill(app, &mut doc, plan);
            (DANGER, "Stop these processes?")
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
    let (inner, _, is_legible) = show(canvas, body, &doc, BUTTON_LINES, &confirm.scroll, frame);
    buttons(canvas, inner.rows().next_back().unwrap_or_default(), confirm, style);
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

/// A window too narrow for them all shows the selected one.
fn buttons(canvas: &mut Canvas, mut row: Rect, confirm: &Confirm, style: Style) {
    let button = |(index, label)| {
        let style = if index == Confirm::CANCEL { BOLD } else { style };
        let spans = match index == confirm.button {
            true => vec![span(style.reversed(), format!("▸ {label}  ")), blank(1)],
            false => vec![span(style.not_bold(), format!("[ {label} ]")), blank(1)],
        };
        (index, spans)
    };
    let buttons: Vec<_> = confirm.buttons().into_iter().enumerate().map(button).collect();
    let all_fit = buttons.iter().map(|(_, spans)| columns(spans)).sum::<usize>() <= row.width.into();
    for (index, spans) in buttons.into_iter().filter(|(index, _)| all_fit || *index == confirm.button) {
        let taken = canvas.line(row, 0, &spans);
        canvas.target(taken, Target::Choice(index));
        row = split_right(row, row.width - taken.width).1;
    }
}
