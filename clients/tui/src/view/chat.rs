//! The Chat panel: the conversation, the oldest pending card, and the draft.

use driga_connect::width::wrap;
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::v1::{Card, ConversationState, Mode, Trust};
use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Frame};
use super::doc::Doc;
use super::text::*;
use super::{approval, chrome, footer, split_bottom, split_top, transcript};
use crate::keys::Action;
use crate::link::Watch;
use crate::state::{App, Target, trust_name};

const MOST_DRAFT_LINES: usize = 6;
const TYPING_KEYS: &[(Action, &str)] =
    &[(Action::Send, "send"), (Action::NextPane, "more keys"), (Action::NewLine, "new line"), (Action::Back, "hide")];
const NAVIGATING_KEYS: &[(Action, &str)] = &[
    (Action::Trust, "mode"),
    (Action::StopConversation, "stop"),
    (Action::NewConversation, "new"),
    (Action::ShowPast, "chats"),
    (Action::CloseConversation, "close"),
    (Action::Tools, "tools"),
    (Action::Rename, "rename"),
    (Action::NextPane, "type"),
];

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let chat = &app.chat;
    canvas.target(area, Target::Chat);
    let width = usize::from(Frame::inside(area).width);
    let draft_lines: usize = chat.draft.lines().iter().take(MOST_DRAFT_LINES).map(|line| wrap(line, width).len()).sum();
    let (rest, draft) = split_bottom(area, draft_lines.clamp(1, MOST_DRAFT_LINES) + 2);
    let rest = chat.pending_card().map_or(rest, |it| card(app, canvas, rest, it));
    conversation(app, canvas, rest);

    let is_typing = chat.has_keys && chat.is_typing;
    let mut frame = Frame::new(about(app), is_typing && app.dialog.is_none());
    frame.aside.extend(chat.has_keys.then(|| span(FOCUS, if is_typing { "typing" } else { "navigating" })));
    if chat.has_keys && app.dialog.is_none() && app.keys.armed().is_none() {
        frame.footer = chrome::hints_within(app, if is_typing { TYPING_KEYS } else { NAVIGATING_KEYS }, width);
    }
    let inner = canvas.frame(draft, frame);
    canvas.text_area(inner, &chat.draft, is_typing && app.dialog.is_none());
}

/// Where the next message goes, and the session that it is about.
fn about(app: &App) -> Spans {
    let context = app.chat_context();
    let project = app.chat.open_conversation().map_or_else(|| app.selected_project(), |it| it.project.clone());
    let session = context.session_id.and_then(|id| app.session(&id)).map(|it| it.display_name.clone());
    let place = project.map(|project| span(BOLD, words::project(Some(&project))));
    let topic = session.or(context.page.filter(|_| place.is_none()));
    phrases(place.into_iter().chain(topic.map(|topic| span(PLAIN, format!("about {topic}")))))
}

fn conversation(app: &App, canvas: &mut Canvas, area: Rect) {
    let (chat, current) = (&app.chat, app.chat.current.as_ref());
    let title = current.and_then(|it| it.title.as_deref()).unwrap_or(&chat.title);
    let is_focused = chat.has_keys && !chat.is_typing && app.dialog.is_none();
    let mut frame = Frame::new(phrases([span(BOLD, "Chat"), span(PLAIN, title)]), is_focused);
    let trust = current.map_or(Trust::Confirm, |it| it.trust());
    frame.aside = match current.and_then(|it| it.full_auto_until) {
        Some(until) => cell(DANGER, format!("Full auto {}", app.clock.countdown(until))),
        None if current.is_some_and(|it| it.state() == ConversationState::Closed) => cell(DIM, "closed"),
        None => cell(if trust == Trust::Auto { CAUTION } else { PLAIN }, trust_name(trust)),
    };
    if trust == Trust::FullAuto {
        frame.style = DANGER.not_bold();
    }
    if app.mode() == Some(Mode::Snapshot) {
        frame.footer = cell(CAUTION, "conversations end when you quit");
    }
    let inner = canvas.frame(area, frame);

    let mut place = Doc::new(inner.width.into());
    let directory = match (current, app.selected_project()) {
        (Some(conversation), _) => app.paths.abbreviate(&conversation.directory),
        (None, Some(project)) if project.worktree.is_some() => words::project(Some(&project)),
        (None, Some(project)) => app.paths.abbreviate(&project.path),
        (None, None) => "an empty private directory".into(),
    };
    place.hanging(cell(DIM, "works in "), vec![span(DIM, directory)]);
    let (top, body) = split_top(inner, place.len().min(2) + usize::from(inner.height > 8));
    canvas.doc_from(top, &place, 0);

    let mut doc = Doc::new(inner.width.into());
    let references = current.map(|it| transcript::write(app, &mut doc, it)).unwrap_or_default();
    if current.is_none() {
        welcome(app, &mut doc);
    }
    let watches = [Watch::Conversations].into_iter().chain(chat.id().map(Watch::Conversation));
    for why in watches.filter_map(|watch| app.known.failures.get(&watch)).chain(&chat.error) {
        doc.gap();
        doc.block(cell(CAUTION, "✗ "), CAUTION, why);
    }
    let height = usize::from(body.height);
    let top = doc.len().saturating_sub(height) - chat.scroll.fit(doc.len(), height);
    canvas.doc_from(body, &doc, top);
    for (line, id) in references.into_iter().filter(|(line, _)| (top..top + height).contains(line)) {
        canvas.target(Rect { y: body.y + (line - top) as u16, height: 1, ..body }, Target::Reference(id));
    }
}

fn welcome(app: &App, doc: &mut Doc) {
    if app.chat.is_starting {
        return doc.text(GOOD, "● starting");
    }
    doc.text(PLAIN, "Ask about your sessions, or have Chat act on them. It asks before it changes anything.");
    doc.gap();
    for example in
        ["Which agents are waiting on me?", "What has this session changed?", "Which worktrees can I remove?"]
    {
        doc.hanging(cell(DIM, "❯ "), cell(DIM, example));
    }
    let names: Vec<_> = app.chat.list.backends.iter().map(|backend| backend.name.as_str()).collect();
    if !names.is_empty() {
        doc.gap();
        doc.field("answered by", PLAIN, &names.join(", "));
    }
}

/// Takes what it needs from the bottom of the area, and gives the rest.
fn card(app: &App, canvas: &mut Canvas, area: Rect, card: &Card) -> Rect {
    let mut doc = Doc::new(area.inner(Margin::new(2, 0)).width.into());
    doc.text(ACCENT, &format!("◆ {}", card.tool));
    approval::card(app, &mut doc, card);
    let (rest, own) = split_bottom(area, (doc.len() + 2).min(usize::from(area.height) * 2 / 3));
    let (allow, deny) = if app.chat.is_typing { ("alt+y", "alt+n") } else { ("y", "n") };
    let others = app.chat.pending_cards().count() - 1;
    let frame = Frame {
        style: ACCENT.not_bold(),
        title: cell(
            ACCENT,
            if others > 0 { format!("Action waiting, and {others} more") } else { "Action waiting".into() },
        ),
        aside: card
            .expires_at
            .map(|at| cell(DIM, format!("expires in {}", app.clock.countdown(at))))
            .unwrap_or_default(),
        footer: match app.chat.has_keys {
            // A dialog has its own meaning for these keys.
            _ if app.dialog.is_some() => Vec::new(),
            true => {
                let keys = vec![(allow, ACCENT, "allow".into()), (deny, DANGER, "deny".into())];
                footer::within(app, true, keys, doc.width)
            }
            false if app.conversation_for_selection() == app.chat.id() => hints(&[("c", BOLD, "to answer")]),
            false => cell(DIM, "click here, or open it from Needs you"),
        },
        ..Frame::default()
    };
    let inner = canvas.frame(own, frame);
    let fits = doc.len() <= inner.height.into();
    let (shown, last) = split_bottom(inner, usize::from(!fits));
    canvas.has_cut = false;
    canvas.doc_from(shown, &doc, 0);
    canvas.offer(&card.id, false, fits && !canvas.has_cut);
    let more = count(doc.len().saturating_sub(shown.height.into()), "more line");
    canvas.line(last, 0, &[span(CAUTION, format!("… {more}")), span(DIM, format!(" · {allow} shows all"))]);
    rest
}
