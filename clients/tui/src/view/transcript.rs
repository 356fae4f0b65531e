//! A conversation's messages, replies and tool calls.

use driga_proto::v1::{Card, CardStatus, ChatEntry, Conversation, ConversationState, EntryKind, EntryState};

use super::doc::Doc;
use super::text::*;
use super::{approval, markdown};
use crate::state::App;

const MOST_RESULT_LINES: usize = 8;

/// Gives the line of each session that a reply names, with its id.
pub fn write(app: &App, doc: &mut Doc, conversation: &Conversation) -> Vec<(usize, String)> {
    let entries: Vec<_> = app.chat.entries.values().collect();
    let is_quiet_call = |entry: &ChatEntry| entry.card.as_ref().is_some_and(|card| !card.asked);
    let mut references = Vec::new();
    let last_lost = entries.iter().rfind(|entry| entry.display_text_lost).map(|entry| entry.index);
    let mut is_replying = conversation.state() == ConversationState::Replying;
    for run in entries.chunk_by(|one, next| is_quiet_call(one) && is_quiet_call(next)) {
        let entry = run[0];
        // The panel shows the oldest pending card below the conversation.
        if entry.card.as_ref().is_some_and(|card| card.status() == CardStatus::Pending) {
            continue;
        }
        if entry.state() == EntryState::Queued && std::mem::take(&mut is_replying) {
            replying(doc);
        }
        doc.gap();
        let text = entry.text.as_deref().unwrap_or("(not kept)");
        match (entry.kind(), &entry.card) {
            _ if is_quiet_call(entry) => tools_used(app, doc, run),
            (_, Some(it)) => card(app, doc, it),
            (EntryKind::User, _) => doc.block(cell(FOCUS.bold(), "❯ "), BOLD, text),
            (EntryKind::Error, _) => doc.block(cell(CAUTION, "✗ "), CAUTION, text),
            _ => {
                doc.text(DIM, &format!("answered by {}", entry.answered_by));
                doc.add(markdown::reply(&app.memo, text, doc.width));
            }
        }
        let state = match entry.state() {
            _ if entry.card.is_some() => None,
            EntryState::Queued => Some("queued"),
            EntryState::Interrupted => Some("interrupted"),
            EntryState::Failed => Some("not answered"),
            _ => entry.cut.then_some("not shown whole"),
        };
        state.iter().for_each(|state| doc.text(CAUTION, &format!("  {state}")));
        if last_lost == Some(entry.index) {
            doc.gap();
            doc.text(DIM, &app.chat.list.message_retention);
        }
        for session in &entry.sessions {
            references.push((doc.len(), session.id.clone()));
            let style = if app.session_id().as_ref() == Some(&session.id) { FOCUS.bold() } else { FOCUS };
            doc.line(vec![
                span(FOCUS, "→ "),
                span(style.underlined(), &session.display_name),
                span(DIM, format!("  {}", session.id)),
            ]);
        }
    }
    if is_replying {
        replying(doc);
    }
    references
}

fn replying(doc: &mut Doc) {
    doc.gap();
    doc.text(GOOD, "● replying");
}

fn tools_used(app: &App, doc: &mut Doc, run: &[&ChatEntry]) {
    let cards: Vec<_> = run.iter().filter_map(|entry| entry.card.as_ref()).collect();
    let mark = if app.chat.shows_tools { "−" } else { "+" };
    let refused = cards.iter().filter(|it| matches!(it.status(), CardStatus::Denied | CardStatus::Failed)).count();
    let refused = if refused > 0 { format!("{refused} denied or failed") } else { String::new() };
    doc.line(phrases([span(DIM, format!("{mark} Tools used ({})", cards.len())), span(CAUTION, refused)]));
    cards.into_iter().filter(|_| app.chat.shows_tools).for_each(|it| card(app, doc, it));
}

fn card(app: &App, doc: &mut Doc, card: &Card) {
    doc.spans(approval::standing(card));
    approval::card(app, doc, card);
    if let Some(outcome) = &card.outcome {
        return doc.block(cell(DIM, "result "), PLAIN, outcome);
    }
    let Some(result) = card.result.as_deref().map(str::trim_end).filter(|result| !result.is_empty()) else { return };
    let mut whole = Doc::new(doc.width);
    let start = &result[..result.floor_char_boundary(doc.width * MOST_RESULT_LINES)];
    whole.block(cell(DIM, "result "), DIM, &start.replace('\t', "  "));
    doc.add(whole.lines_from(0).take(MOST_RESULT_LINES).cloned().collect::<Vec<_>>().into());
    if card.result_cut || start.len() < result.len() || whole.len() > MOST_RESULT_LINES {
        doc.text(DIM, "       … and more");
    }
}
