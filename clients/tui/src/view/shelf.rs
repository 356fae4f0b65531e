//! Needs you, and below it what is unread. The selected prompt shows its input.

use driga_connect::width::{truncate_middle, width};
use driga_connect::{inbox_words, session_words, words};
use driga_proto::text::count;
use driga_proto::time::with_local_times;
use driga_proto::v1::{
    Conversation, FieldRole, InboxItem, InboxView, ItemKind, Mode, MuteRule, Prompt, Reason, Section, SessionBrief,
};
use ratatui::layout::Rect;

use super::canvas::{Canvas, Frame};
use super::doc::Doc;
use super::table::{Table, number, text};
use super::text::*;
use super::{approval, footer, split_top};
use crate::link::Watch;
use crate::state::{App, Item, Pane, Row, Target, prompts};

const INDENT: usize = 2;
const LEAST_INPUT_LINES: usize = 3;
const KIND_COLUMNS: usize = 13;
/// A topic that is only a little longer widens its column, and one that is longer still is cut.
const MOST_KIND_COLUMNS: usize = 16;

/// Takes what it needs from the top of the area, and gives the rest.
pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) -> Rect {
    let (list, inbox) = (app.list(Pane::Shelf), app.known.inbox.as_ref());
    let (prompt, item) = match (list.selected(), inbox) {
        (Some(&Item::Prompt(index)), Some(inbox)) => (Some(&inbox.prompts[index]), None),
        (Some(&Item::Inbox(index)), Some(inbox)) => (None, Some(&inbox.items[index])),
        _ => (None, None),
    };
    let most =
        usize::from(if app.shows_past_items { area.height } else { area.height / 5 * 2 + 1 }).saturating_sub(2).max(1);
    let mut doc = Doc::new(Frame::row_width(area).saturating_sub(INDENT));
    let topics = inbox.iter().flat_map(|inbox| &inbox.prompts).map(|it| columns(&cell(PLAIN, &it.display_topic)) + 2);
    let kind_columns = topics.filter(|&it| it <= MOST_KIND_COLUMNS).fold(KIND_COLUMNS, usize::max);
    if let Some(prompt) = prompt {
        // A tool's whole name is part of what is approved.
        if columns(&cell(PLAIN, &prompt.display_topic)) + 2 > kind_columns {
            doc.text(ACCENT, &prompt.tool);
        }
        if !prompt.answerable {
            doc.text(CAUTION, &prompts::where_to_answer(&prompt.session));
        }
        approval::prompt(app, &mut doc, prompt);
    }
    // Until the user comes here, seeing every row matters more than seeing all of one.
    let rows = list.rows.len().min(if app.leading == Pane::Shelf { 3 } else { most });
    let room = most.saturating_sub(rows).max(most.min(LEAST_INPUT_LINES + 1) - 1);
    let shown = if doc.len() > room { room.saturating_sub(1) } else { doc.len() };
    let more = (shown < doc.len() && room > 0).then(|| {
        vec![span(CAUTION, format!("… {}", count(doc.len() - shown, "more line"))), span(DIM, " · enter shows all")]
    });
    let below = doc.lines_from(0).take(shown).cloned().chain(more);
    let below: Vec<_> = below.map(|line| [vec![blank(INDENT)], line].concat()).collect();

    let height = if app.shows_past_items { most } else { (list.rows.len() + below.len()).clamp(1, most) };
    let (shelf, rest) = split_top(area, height + 2);
    canvas.target(shelf, Target::Pane(Pane::Shelf));
    let inner = canvas.frame(shelf, frame(app, prompt, item, shelf));
    let Some(inbox) = inbox else {
        canvas.line(inner, 0, &emptiness(app));
        return rest;
    };
    let across = usize::from(area.width);
    let wanted = [
        (text(""), kind_columns),
        (text("").dispensable(1), place_columns(app, inbox, across / 6)),
        (text("").shrinks_to(16), (across / 4).min(48)),
        (text("").shrinks_to(16), 24),
        (number(""), 3),
    ];
    let table = Table::new(&wanted, 3, Frame::row_width(shelf));
    let (place_width, detail_width) = (table.width(1), table.width(3));
    // This layout gives the name the detail's column too.
    let open = [wanted[0], (text(""), place_width), (text(""), 1), (text(""), 0), wanted[4]];
    let open = Table::new(&open, 2, Frame::row_width(shelf));
    canvas.list(app, Pane::Shelf, inner, &below, |row| match *row {
        Item::Prompt(index) if list.selected() == Some(row) => {
            open.row(prompt_cells(app, &inbox.prompts[index], place_width, detail_width))
        }
        Item::Prompt(index) => table.row(prompt_cells(app, &inbox.prompts[index], place_width, detail_width)),
        Item::Inbox(index) => match item_cells(app, &inbox.items[index], place_width) {
            cells if cells[3].is_empty() => open.row(cells),
            cells => table.row(cells),
        },
        Item::Conversation(index) => {
            table.row(conversation_cells(app, &app.chat.list.conversations[index], place_width))
        }
        Item::Heading(heading) => {
            let rule = "─".repeat(Frame::row_width(shelf).saturating_sub(heading.len() + 1));
            vec![span(BOLD, heading), blank(1), span(DIM, rule)]
        }
        Item::Mute(index) => table.row(mute_cells(&inbox.mutes[index], place_width)),
        Item::QuietCounts => {
            cell(DIM, format!("{} · h lists them", inbox.quiet.as_ref().map_or("", |counts| &counts.display_text)))
        }
        _ => emptiness(app),
    });
    if let Some(prompt) = prompt.filter(|prompt| prompt.answerable && !app.is_focused(Pane::Detail)) {
        canvas.offer(&prompt.id, false, shown == doc.len() && !canvas.has_cut && !inner.is_empty());
    }
    rest
}

fn frame(app: &App, prompt: Option<&Prompt>, item: Option<&InboxItem>, area: Rect) -> Frame {
    let (list, is_focused) = (app.list(Pane::Shelf), app.is_focused(Pane::Shelf));
    let key = app.key_to_shelf().to_lowercase();
    let keys = match (prompt, item) {
        _ if list.index.is_none() || app.chat.has_keys || app.dialog.is_some() => Vec::new(),
        (Some(it), _) if !is_focused && it.answerable => {
            let then = match it.kind() {
                Reason::Question => "enter answers".into(),
                _ => format!("y {} and n {}", it.display_accepts, it.display_refuses),
            };
            vec![(&*key, ACCENT, format!("moves the cursor here, then {then}"))]
        }
        _ if !is_focused => vec![(&*key, BOLD, "moves the cursor here".into())],
        (Some(it), _) => [footer::prompt_keys(it), footer::quiet_keys(it.snoozed_until.is_some(), it.muted)].concat(),
        (_, Some(item)) if item.is_history() => Vec::new(),
        (_, Some(item)) => {
            let all = (!item.is_quiet()).then(|| ("X", BOLD, "acknowledge all".into()));
            let acknowledging = footer::item_keys(item).into_iter().chain(all).filter(|_| item.can_acknowledge);
            let quieting = footer::quiet_keys(item.snoozed_until.is_some(), item.muted);
            acknowledging
                .chain(quieting.into_iter().filter(|(key, ..)| *key != "m" || item.session.is_some()))
                .collect()
        }
        _ if matches!(list.selected(), Some(Item::Mute(_))) => footer::quiet_keys(false, true),
        (None, None) => vec![("enter", ACCENT, "answer it in Chat".into())],
    };
    let selectable = |rows: usize| list.rows[..rows].iter().filter(|row| row.id.is_some()).count();
    let position = list.index.map(|index| (selectable(index + 1), selectable(list.rows.len())));
    let position = position.filter(|&(_, all)| all > 1).map(|(place, all)| {
        cell(DIM, if app.leading == Pane::Shelf { format!("{place} of {all}") } else { count(all, "item") })
    });
    let footnote = position.unwrap_or_default();
    let is_pressing = list.rows.first().is_some_and(|row| row.id.is_some());
    Frame {
        style: if is_focused { ACCENT.not_bold() } else { DIM },
        is_focused,
        title: cell(if is_pressing { ACCENT } else { BOLD }, "Needs you"),
        footer: footer::within(app, is_focused, keys, Frame::row_width(area).saturating_sub(columns(&footnote) + 1)),
        footnote,
        ..Frame::default()
    }
}

fn emptiness(app: &App) -> Spans {
    let failure = [Watch::Inbox, Watch::History].iter().find_map(|watch| app.known.failures.get(watch));
    match (failure, &app.known.inbox, app.mode()) {
        (Some(why), ..) => cell(CAUTION, why),
        (_, None, _) => cell(DIM, "Reading…"),
        (.., Some(Mode::Snapshot)) => {
            vec![span(PLAIN, "Nobody needs you."), span(DIM, " A snapshot does not list finished turns.")]
        }
        _ => cell(PLAIN, "Nobody needs you."),
    }
}

fn prompt_cells(app: &App, prompt: &Prompt, place_width: usize, detail_width: usize) -> Vec<Spans> {
    let session = prompt.session.clone().unwrap_or_default();
    let subject = match (prompt.questions.first(), prompt.fields.first()) {
        (Some(question), _) => cell(PLAIN, &question.text),
        (_, Some(field)) if field.role() == FieldRole::Plan => {
            cell(PLAIN, field.value.trim_start_matches(['#', ' ', '\n']).lines().next().unwrap_or_default())
        }
        (_, Some(field)) if field.role() == FieldRole::Path => {
            let file = session_words::file(prompt.cwd.as_deref(), &field.value, &app.paths);
            cell(PLAIN, truncate_middle(&file, detail_width))
        }
        (_, field) => cell(PLAIN, field.map_or("", |field| &field.value)),
    };
    let topic = &prompt.display_topic;
    let warnings = approval::warnings(prompt.preview.as_ref()).map(|warning| span(WARNING, format!("! {warning}  ")));
    let note = match with_local_times(&prompt.display_quiet) {
        quiet if quiet.is_empty() => cell(CAUTION, if prompt.answerable { "" } else { "in its terminal  " }),
        quiet => cell(FOCUS, format!("{quiet}  ")),
    };
    vec![
        cell(if prompt.is_quiet() { DIM } else { ACCENT }, format!("◆ {topic}")),
        cell(PLAIN, place_within(&session, place_width)),
        cell(BOLD, &prompt.display_asker),
        [note, warnings.collect(), subject].concat(),
        cell(DIM, app.clock.age(prompt.asked_at)),
    ]
}

fn mute_cells(mute: &MuteRule, place_width: usize) -> Vec<Spans> {
    let place = mute.session.as_ref().map(|session| place_within(session, place_width));
    let covers = if mute.session.is_some() { "with its workers" } else { "with its worktrees" };
    vec![
        cell(DIM, "  muted"),
        cell(PLAIN, place.unwrap_or_default()),
        cell(PLAIN, &mute.display_name),
        cell(DIM, covers),
        Vec::new(),
    ]
}

fn conversation_cells(app: &App, conversation: &Conversation, place_width: usize) -> Vec<Spans> {
    vec![
        cell(ACCENT, "◆ Chat"),
        cell(PLAIN, words::project_within(conversation.project.as_ref(), place_width)),
        cell(BOLD, conversation.title.as_deref().unwrap_or("untitled")),
        cell(PLAIN, format!("{} waiting", count(conversation.pending_cards, "action"))),
        cell(DIM, app.clock.age(conversation.active_at)),
    ]
}

fn item_cells(app: &App, item: &InboxItem, place_width: usize) -> Vec<Spans> {
    let plain = if item.section() == Section::History || item.stale_since.is_some() { DIM } else { PLAIN };
    let notes = [
        span(if item.ack_pending { CAUTION } else { FOCUS }, inbox_words::note(item).unwrap_or_default()),
        span(CAUTION, app.clock.stale(item.stale_since)),
    ];
    // The item for cut-off sessions has no name, so its detail takes the name's wider column.
    let (name, detail) = match (item.display_names.clone(), inbox_words::detail(item)) {
        (name, detail) if name.is_empty() && item.kind() == ItemKind::CutOff => (detail, name),
        both => both,
    };
    vec![
        cell(tone(inbox_words::tone(item)), inbox_words::kind(item)),
        cell(plain, item_place(item, place_width)),
        cell(if item.needs_you { BOLD } else { plain }, name),
        phrases(notes.into_iter().chain(cell(plain, detail))),
        cell(DIM, app.clock.age(item.at)),
    ]
}

/// The width of the widest place in the list, once each has been shortened to `most`.
fn place_columns(app: &App, inbox: &InboxView, most: usize) -> usize {
    let place = |row: &Row| match row.item {
        Item::Prompt(index) => Some(place_within(inbox.prompts[index].session.as_ref()?, most)),
        Item::Inbox(index) => Some(item_place(&inbox.items[index], most)),
        Item::Mute(index) => Some(place_within(inbox.mutes[index].session.as_ref()?, most)),
        Item::Conversation(index) => {
            Some(words::project_within(app.chat.list.conversations[index].project.as_ref(), most))
        }
        _ => None,
    };
    app.list(Pane::Shelf).rows.iter().filter_map(place).map(|it| width(&it)).max().unwrap_or(0).min(most)
}

fn item_place(item: &InboxItem, room: usize) -> String {
    item.session.as_ref().map_or_else(|| item.machine.clone(), |session| place_within(session, room))
}

/// As `place`, shortened to fit.
pub fn place_within(session: &SessionBrief, room: usize) -> String {
    let machine = if session.remote { format!("{}:", session.machine) } else { String::new() };
    format!("{machine}{}", session_words::place_within(session, room.saturating_sub(width(&machine))))
}

/// The project, after the machine if that is another, and before its container.
pub fn place(session: &SessionBrief) -> String {
    let project = session_words::place(session);
    if session.remote { format!("{}:{project}", session.machine) } else { project }
}
