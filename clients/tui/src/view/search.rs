//! The History tab: a search box, what narrows it, and the sessions that were found.

use driga_connect::search_words::highlighted;
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::v1::{FoundSession, Highlight, SearchExcerpt, State};
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::{Canvas, Frame};
use super::table::{Table, number, text};
use super::text::*;
use super::{split_right, split_top};
use crate::keys::{self, Action};
use crate::link::Query;
use crate::state::{App, Item, Pane, Purpose, Target};

const SOURCE_COLUMNS: usize = 8;
/// In a wider row, the eye loses its way from a title to its project.
const WIDEST_HEADING: usize = 115;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let (top, rest) = split_top(area, 4);
    let mut frame = Frame::new(cell(BOLD, "Search past sessions"), app.search_box().is_some());
    let query = app.search.query();
    let has_open_quote = !query.regex && query.text.replace("\\\"", "").matches('"').count() % 2 == 1;
    let hint = app.search.hint.as_deref().or(has_open_quote.then_some("a closing quote ends the phrase"));
    frame.footer = hint.map(|hint| cell(PLAIN.italic(), hint)).unwrap_or_default();
    frame.aside = cell(DIM, if app.has_peers() { "this machine only" } else { "" });
    frame.aside.retain(|span| !span.content.is_empty());
    let (line, below) = split_top(canvas.frame(top, frame), 1);
    search_box(app, canvas, line);
    narrowing(app, canvas, below);
    results(app, canvas, rest);
}

fn search_box(app: &App, canvas: &mut Canvas, line: Rect) {
    let is_file = app.search_box().is_some_and(|it| matches!(it.purpose, Purpose::ChangedFile));
    let label = canvas.line(line, 0, &cell(FOCUS.bold(), if is_file { "changed file: " } else { "/ " }));
    let rest = split_right(line, line.width - label.width).1;
    canvas.target(line, Target::Key(Action::Filter));
    match (app.search_box(), &*app.search.query().text) {
        (Some(entry), _) => canvas.text_area(rest, &entry.text, true),
        (None, "") => drop(canvas.line(rest, 0, &cell(DIM, "searches what you and your agents said"))),
        (None, text) => drop(canvas.line(rest, 0, &cell(BOLD, text))),
    }
}

fn narrowing(app: &App, canvas: &mut Canvas, mut line: Rect) {
    let Query { regex, tools, file, project, agent, since, .. } = app.search.query();
    let project = project.as_ref().map(|path| app.search.projects.get(path).unwrap_or(path));
    let switch = |is_on: &bool, name| is_on.then(|| format!("✓ {name}"));
    let controls = [
        (Action::Tools, "tool calls", switch(tools, "tool calls")),
        (Action::Regex, "regex", switch(regex, "regex")),
        (Action::Project, "project", project.map(|name| format!("in {name:.16}"))),
        (Action::Agent, "agent", agent.as_ref().map(|name| format!("by {name}"))),
        (
            Action::Window,
            "period",
            since.map(|word| if word == "today" { word.into() } else { format!("last {word}") }),
        ),
        (Action::ChangedFile, "file", (!file.is_empty()).then(|| format!("changed {file}"))),
    ];
    // While text is typed, the same letters work with Alt.
    if app.search_box().is_some() {
        line = split_right(line, line.width - canvas.line(line, 0, &cell(DIM, "alt+ ")).width).1;
    }
    for (action, name, value) in controls {
        let key = keys::label(&[keys::Place::History], action).unwrap_or_default();
        let value = value.map_or(cell(DIM, name), |value| cell(FOCUS.bold(), value));
        let taken = canvas.line(line, 0, &[vec![span(BOLD, key), blank(1)], value].concat());
        canvas.target(taken, Target::Key(action));
        line = split_right(line, line.width.saturating_sub(taken.width + 2)).1;
    }
}

fn results(app: &App, canvas: &mut Canvas, area: Rect) {
    let search = &app.search;
    let is_listing = search.answered.as_ref().unwrap_or(search.query()).is_listing();
    let title = cell(BOLD, if is_listing { "Ended sessions" } else { "Results" });
    let mut frame = Frame::new(title, app.is_focused(Pane::Results) && app.search_box().is_none());
    if !search.sessions.is_empty() {
        let more = if search.next_page.is_some() { ", and more below" } else { "" };
        let more = if search.is_running && app.known.lost.is_none() { ", searching…" } else { more };
        frame.footnote = cell(DIM, count(search.sessions.len(), "session") + more);
    }
    canvas.target(area, Target::Pane(Pane::Results));
    let inner = canvas.frame(area, frame);
    if search.sessions.is_empty() {
        return explain_empty(app, canvas, inner);
    }
    let width = Frame::row_width(area);
    let wanted = [
        (text("").shrinks_to(36), 40),
        (text("").shrinks_to(10), if width > 110 { 24 } else { 12 }),
        (text("").dispensable(1), 7),
        (number(""), 8),
    ];
    let (table, list, selected) =
        (Table::new(&wanted, 0, width.min(WIDEST_HEADING)), app.list(Pane::Results), app.selected_result());
    let height = usize::from(inner.height);
    list.keep_in_view(selected.map_or(0, |(_, it)| it.excerpts.len()), height);
    canvas.list(app, Pane::Results, inner, &[], |item| match *item {
        Item::Found(index) => heading(app, &table, &search.sessions[index], is_listing),
        Item::Excerpt { session, excerpt } => {
            let is_chosen = selected.is_some_and(|(index, _)| index == session) && excerpt == search.excerpt;
            excerpt_line(&search.sessions[session].excerpts[excerpt], is_chosen, width)
        }
        _ => Vec::new(),
    });
    for ((index, row), line) in list.rows.iter().enumerate().skip(list.top(height)).zip(inner.rows()) {
        if let Item::Excerpt { excerpt, .. } = row.item {
            canvas.target(line, Target::Excerpt { row: index - excerpt - 1, excerpt });
        }
    }
}

fn explain_empty(app: &App, canvas: &mut Canvas, area: Rect) {
    let search = &app.search;
    let (headline, advice) = match (&search.refusal, &search.answered) {
        (Some(why), _) => {
            ("Conversations cannot be searched", &*format!("{why}. Without words, the filters still work."))
        }
        _ if app.known.lost.is_some() && search.is_running => ("No data", "The collector is not connected."),
        (None, None) if search.hint.is_some() => ("Nothing has been searched yet", "Finish the query above."),
        (None, None) => return canvas.centred(area, &[cell(DIM, "Reading…")]),
        (None, Some(query)) if !query.text.is_empty() && !query.tools => {
            ("No session matches", "Try fewer words, or search tool calls too.")
        }
        (None, Some(query)) if *query == Query::default() => {
            ("No session has ended yet", "Sessions appear here when they end, to be searched, read and resumed.")
        }
        (None, Some(_)) => ("No session matches", "Esc clears the words, and then the filters."),
    };
    canvas.message(area, headline, advice);
}

fn marked(style: Style, text: &str, highlights: &[Highlight], width: usize) -> Spans {
    let pieces = highlighted(text, highlights, width.max(1)).into_iter();
    pieces.map(|(text, is_match)| span(if is_match { MATCH } else { style }, text)).collect()
}

fn heading(app: &App, table: &Table, session: &FoundSession, is_listing: bool) -> Spans {
    let width = table.width(0);
    let state =
        (session.state() != State::Ended).then(|| span(tone(session.state()), format!("  {}", session.display_state)));
    let room = width.saturating_sub(columns(state.as_slice()));
    let mut name =
        marked(if is_listing { PLAIN } else { BOLD }, &session.display_name, &session.title_highlights, room);
    name.extend(state);
    table.row(vec![
        name,
        cell(PLAIN, words::project_within(session.project.as_ref(), table.width(1))),
        cell(DIM, &session.agent),
        cell(DIM, session.active_at.map(|at| format!("{} ago", app.clock.age(Some(at)))).unwrap_or_default()),
    ])
}

fn excerpt_line(excerpt: &SearchExcerpt, is_chosen: bool, width: usize) -> Spans {
    let source = clip(cell(if is_chosen { FOCUS } else { DIM }, &excerpt.display_source), SOURCE_COLUMNS);
    let padding = blank(SOURCE_COLUMNS + 1 - columns(&source));
    let mark = span(FOCUS.bold(), if is_chosen { "› " } else { "  " });
    let lead = [vec![mark], source, vec![padding, span(DIM, "│ ")]].concat();
    let text = marked(PLAIN, &excerpt.text, &excerpt.highlights, width.saturating_sub(columns(&lead)));
    [lead, text].concat()
}
