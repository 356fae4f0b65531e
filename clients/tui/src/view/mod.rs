//! Draws an `App`. Only the rows that show are laid out.

mod approval;
mod asked;
mod canvas;
mod chart;
mod chat;
mod chrome;
mod confirmation;
mod describe;
mod dialog;
mod diff;
mod doc;
mod flow;
mod footer;
mod log;
mod machines;
mod markdown;
mod marking;
mod overlap;
mod projects;
mod quota;
mod reopening;
mod reply;
mod search;
mod session;
mod shelf;
mod table;
mod text;
mod timeline;
mod transcript;
mod usage;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use self::canvas::{Canvas, Frame};
use self::text::{BOLD, DIM, span};
use crate::link::Watch;
use crate::state::{App, Marks, Pane, Tab, Target};

const COLUMNS_FOR_DETAIL: u16 = 110;
const COLUMNS_BESIDE_CHAT: u16 = 120;
const SMALLEST: (u16, u16) = (40, 10);

pub fn draw(app: &App, area: Rect) -> (Buffer, Marks) {
    let mut canvas = Canvas::new(area);
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        canvas.message(
            area,
            "The window is too small",
            &format!("Driga needs {} columns and {} rows.", SMALLEST.0, SMALLEST.1),
        );
        return canvas.finish();
    }
    let (hint, header_height) = (app.known.setup_hint(), chrome::header_height(area));
    let lengths = [header_height + quota::height(app), u16::from(app.known.lost.is_some() || hint.is_some())]
        .map(Constraint::Length);
    let [header, banner, body, status] =
        area.layout(&Layout::vertical([lengths[0], lengths[1], Constraint::Fill(1), Constraint::Length(1)]));
    let long_notice = chrome::long_notice(app, area);
    let (body, above_status) = split_bottom(body, long_notice.len().min(usize::from(body.height) / 4));
    app.has_room_beside_chat.set(area.width >= COLUMNS_BESIDE_CHAT);
    let chat_width = match (app.chat.is_open, app.has_room_beside_chat.get()) {
        (false, _) => 0,
        (true, false) => area.width,
        (true, true) => (area.width / 5 * 2).min(90),
    };
    let (tab, panel) = split_right(body, chat_width);
    app.has_detail.set(tab.width >= COLUMNS_FOR_DETAIL && !app.shows_past_items && app.diff.is_none());
    let tab = asked::below(app, &mut canvas, tab);
    match app.tab {
        _ if tab.is_empty() => {}
        _ if let Some(screen) = &app.diff => diff::draw(app, &mut canvas, tab, screen),
        _ if app.log.is_some() => app.log.iter().for_each(|it| log::draw(app, it, &mut canvas, tab)),
        Tab::Flow => flow::draw(app, &mut canvas, tab),
        Tab::Projects => projects::draw(app, &mut canvas, tab),
        Tab::Machines => machines::draw(app, &mut canvas, tab),
        Tab::Usage => usage::draw(app, &mut canvas, tab),
        Tab::History => search::draw(app, &mut canvas, tab),
    }
    if app.chat.is_open {
        chat::draw(app, &mut canvas, panel);
    }
    let (header, below_header) = split_top(header, header_height.into());
    chrome::header(app, &mut canvas, header);
    quota::draw(app, &mut canvas, below_header);
    if app.known.lost.is_some() {
        canvas.fade(body);
        chrome::banner(app, &mut canvas, banner);
    } else if let Some(hint) = hint {
        chrome::setup_hint(hint, &mut canvas, banner);
    }
    for (row, line) in long_notice.lines_from(0).take(above_status.height.into()).enumerate() {
        canvas.line(above_status.inner(Margin::new(1, 0)), row, line);
    }
    chrome::status(app, &mut canvas, status, above_status.height > 0);
    dialog::draw(app, &mut canvas, body);
    chrome::plan_mode(app, &mut canvas, body);
    app.memo.sweep();
    canvas.finish()
}

fn split_right(area: Rect, width: u16) -> (Rect, Rect) {
    let left = area.width.saturating_sub(width);
    (Rect { width: left, ..area }, Rect { x: area.x + left, width: area.width - left, ..area })
}

fn split_top(area: Rect, height: usize) -> (Rect, Rect) {
    let top = height.min(area.height.into()) as u16;
    (Rect { height: top, ..area }, Rect { y: area.y + top, height: area.height - top, ..area })
}

fn split_bottom(area: Rect, height: usize) -> (Rect, Rect) {
    split_top(area, usize::from(area.height).saturating_sub(height))
}

/// Draws the detail pane if there is room for it, and gives what is left.
fn beside_detail(app: &App, canvas: &mut Canvas, area: Rect) -> Rect {
    let Some(subject) = app.detail_subject().filter(|_| app.has_detail.get()) else { return area };
    let (rest, pane) = split_right(area, (area.width / 8 * 3).min(84));
    let (title, doc) = describe::subject(app, &subject, Frame::inside(pane).width.into());
    canvas.target(pane, Target::Pane(Pane::Detail));
    let is_focused = app.is_focused(Pane::Detail);
    let keys = app.selected_prompt().filter(|_| is_focused).map(footer::prompt_keys).unwrap_or_default();
    let footer = footer::within(app, is_focused && !keys.is_empty(), keys, doc.width);
    let inner = canvas.frame(pane, Frame { footer, ..Frame::new(vec![span(BOLD, title)], is_focused) });
    canvas.has_cut = false;
    let top = canvas.doc(inner, &doc, &app.detail);
    if is_focused {
        canvas.offer_within(inner, &doc, top, false);
    }
    rest
}

/// Says why a pane has no rows.
fn explain_empty(app: &App, canvas: &mut Canvas, area: Rect, watch: Watch, headline: &str, advice: &str) {
    match (app.known.failures.get(&watch), app.known.envelopes.contains_key(&watch)) {
        (Some(why), _) => canvas.message(area, "This cannot be shown", why),
        (None, false) if app.known.lost.is_some() => canvas.message(area, "No data", "The collector is not connected."),
        (None, false) => canvas.centred(area, &[vec![span(DIM, "Reading…")]]),
        (None, true) if !app.filter.is_empty() => canvas.message(area, "Nothing matches", "Esc clears the filter."),
        (None, true) => canvas.message(area, headline, advice),
    }
}
