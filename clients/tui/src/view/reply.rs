//! The reply box: the end of what the agent said, the messages that have not reached it, and the draft.

use driga_connect::width::wrap;
use driga_proto::text::count;
use driga_proto::v1::{Delivery, OutboxView};
use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Frame};
use super::dialog::frame;
use super::doc::Doc;
use super::text::*;
use super::{footer, markdown, split_bottom};
use crate::link::Watch;
use crate::state::{App, ReplyBox};

const MOST_REPLY_LINES: usize = 6;
const LEAST_DRAFT_LINES: usize = 2;
const MOST_DRAFT_LINES: usize = 10;

/// It sits at the bottom, so that a conversation or a diff stays in sight above it.
pub fn draw(app: &App, canvas: &mut Canvas, body: Rect, reply: &ReplyBox) {
    let width = usize::from(Frame::inside(body).width);
    let recipient = reply.outbox.as_ref().and_then(|outbox| outbox.recipient.as_ref());
    let failure = app.known.failures.get(&Watch::Outbox(reply.session_id.clone()));
    let mut doc = Doc::new(width);
    if let Some(said) = recipient.and_then(|it| it.last_reply.as_deref()).map(str::trim_end) {
        doc.add(markdown::reply(&app.memo, said, width));
    }
    let passed_over = doc.len().saturating_sub(MOST_REPLY_LINES);
    reply.outbox.iter().for_each(|outbox| messages(&mut doc, outbox));
    match failure.map(String::as_str).or(reply.refusal()) {
        Some(why) => doc.text(CAUTION, &format!("Driga cannot send to this session: {why}.")),
        None if let Some(prompt) = app.prompt_of(&reply.session_id) => {
            doc.text(ACCENT, &format!("◆ {} waits for your answer. A message cannot answer it.", prompt.display_topic));
            doc.text(DIM, "The session gets your message when its turn ends.");
        }
        None if recipient.is_some_and(|it| it.busy) => {
            doc.text(DIM, "The session is busy, and gets your message when its turn ends.")
        }
        None => {}
    }
    doc.gap();

    let lines = reply.text.lines().iter().take(MOST_DRAFT_LINES).map(|line| wrap(line, width).len().max(1));
    let draft_lines = lines.sum::<usize>().clamp(LEAST_DRAFT_LINES, MOST_DRAFT_LINES);
    let area = split_bottom(body, doc.len() - passed_over + draft_lines + 2).1;
    let name = recipient.and_then(|it| it.session.as_ref()).map(|it| &it.display_name);
    let name = name.or(app.session(&reply.session_id).map(|it| &it.display_name)).unwrap_or(&reply.session_id);
    let footer = footer::within(app, true, keys(reply, failure.is_none()), width);
    canvas.cover(area.outer(Margin::new(1, 0)).intersection(body));
    let inner = canvas.frame(area, Frame { footer, ..frame(FOCUS, &format!("Reply to {name}"), &[]) });
    let (above, draft) = split_bottom(inner, draft_lines);
    canvas.doc_from(above, &doc, doc.len().saturating_sub(above.height.into()));
    canvas.text_area(draft, &reply.text, true);
}

/// Says that messages wait for the end of a session's turn, and so are not in its conversation yet.
pub fn queued(app: &App, session: &str) -> Spans {
    let number = app.session(session).map(|it| it.queued_messages).filter(|&number| number > 0);
    number.map(|number| cell(FOCUS, format!("{} queued", count(number, "message")))).unwrap_or_default()
}

/// Those that are on their way, and the newest if it is lost or unconfirmed.
fn messages(doc: &mut Doc, outbox: &OutboxView) {
    for (index, message) in outbox.messages.iter().enumerate() {
        let style = match message.delivery() {
            Delivery::Queued | Delivery::Sending => FOCUS,
            Delivery::Held => CAUTION,
            Delivery::Unconfirmed | Delivery::Undelivered if index + 1 == outbox.messages.len() => CAUTION,
            _ => continue,
        };
        let start: String = message.text.iter().flat_map(|it| it.chars()).take(doc.width).collect();
        let line = [span(style, format!("{}  ", message.display_delivery)), span(PLAIN, start.replace('\n', " "))];
        doc.line(clip(line.into(), doc.width));
        message.detail.iter().for_each(|why| doc.hanging(vec![blank(2)], cell(DIM, why)));
    }
}

fn keys(reply: &ReplyBox, is_known: bool) -> Vec<footer::Key<'static>> {
    let can_send = is_known && reply.refusal().is_none();
    let is_held = reply.outbox.iter().flat_map(|it| &it.messages).any(|it| it.delivery() == Delivery::Held);
    let keys = [
        can_send.then_some(("ctrl+s", FOCUS.bold(), "send")),
        (reply.can_jump() && (is_held || !can_send)).then_some(("ctrl+g", BOLD, "go to its terminal")),
        match (reply.last_queued(), reply.last_lost()) {
            (Some(_), _) => Some(("ctrl+x", BOLD, "withdraw")),
            (None, lost) => lost.map(|_| ("ctrl+x", BOLD, "edit it again")),
        },
        Some(("esc", BOLD, "close")),
        can_send.then_some(("enter", BOLD, "new line")),
    ];
    keys.into_iter().flatten().map(|(key, style, what)| (key, style, what.into())).collect()
}
