//! The Flow tab: Needs you, then the sessions as a map, a timeline or a table.

use driga_connect::machine_words::BARS;
use driga_connect::{session_words, words};
use driga_proto::text::count;
use driga_proto::v1::{FlowGroup, FlowRow, FlowView, OverlapKind, Session, State};
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::canvas::{Canvas, Frame};
use super::table::{Table, number, text};
use super::text::*;
use super::{beside_detail, explain_empty, shelf, split_top, timeline};
use crate::link::Watch;
use crate::state::{App, Item, MOST_OVERLAPS, Pane, Sort, Target, View};

const ACTIVITY_MINUTES: usize = 10;
/// Less of a call than this would say nothing.
const LEAST_ACTIVITY_COLUMNS: usize = 10;
/// A context that is this full is about to be compacted.
const FULL_CONTEXT: f64 = 0.8;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let area = shelf::draw(app, canvas, area);
    if area.is_empty() {
        return;
    }
    let area = beside_detail(app, canvas, area);
    canvas.target(area, Target::Pane(Pane::Sessions));
    let mut frame = Frame::new(Vec::new(), app.is_focused(Pane::Sessions));
    for (view, name) in [(View::Map, "Map"), (View::Timeline, "Timeline"), (View::Sessions, "Sessions")] {
        frame.title.extend((view != View::Map).then(|| blank(2)));
        canvas.target(
            Rect::new(area.x + 2 + columns(&frame.title) as u16, area.y, name.len() as u16, 1),
            Target::View(view),
        );
        frame.title.push(span(if app.view == view { FOCUS.bold().underlined() } else { DIM }, name));
    }
    if app.view == View::Timeline {
        (frame.aside, frame.footer) = (timeline::windows(app), timeline::legend());
    }
    let inner = canvas.frame(area, frame);
    match (&app.known.flow, app.view) {
        (Some(flow), view) if !app.list(Pane::Sessions).rows.is_empty() => match view {
            View::Map => map(app, canvas, inner, flow),
            View::Timeline => timeline::draw(app, canvas, inner, flow),
            View::Sessions => sessions(app, canvas, inner, flow),
        },
        (Some(flow), _) if flow.cut_off > 0 => {
            let advice = format!("Press O to restore {} lost in a crash or a reboot.", count(flow.cut_off, "session"));
            explain_empty(app, canvas, inner, Watch::Flow, "No live sessions", &advice)
        }
        _ => {
            let advice = "Start claude, codex or another coding agent in any terminal and it shows here. After a crash, press O to restore what was open. To see sample sessions, run `driga demo`.";
            explain_empty(app, canvas, inner, Watch::Flow, "No live sessions", advice)
        }
    }
}

/// The rows that Map and Timeline share. `figures` draws a session's.
pub fn tree_row(
    app: &App,
    flow: &FlowView,
    item: &Item,
    figures: impl FnOnce(Spans, &FlowRow, &Session) -> Spans,
) -> Spans {
    match item {
        &Item::Group(group) => heading(app, &flow.groups[group]),
        Item::Session { group, row, twigs } => {
            let row = &flow.groups[*group].rows[*row];
            let Some(session) = &row.session else { return Vec::new() };
            let shape = span(state_style(session), format!("{} ", words::shape(session)));
            figures([vec![span(DIM, format!(" {twigs}")), shape], name(session)].concat(), row, session)
        }
        Item::Folded { summary, .. } => cell(DIM, format!(" └ + {summary}")),
        &Item::GroupOverlap { group, overlap } => {
            let group = &flow.groups[group];
            let (it, more) = (&group.overlaps[overlap], group.overlaps.len() - overlap - 1);
            let meaning = match it.kind() {
                OverlapKind::AcrossWorktrees => format!("{} in {}", it.display_kind, it.display_sides),
                _ => format!("changed by {} sessions", it.session_ids.len()),
            };
            let more = if overlap + 1 == MOST_OVERLAPS && more > 0 {
                format!(", and {more} more in Projects")
            } else {
                String::new()
            };
            [cell(CAUTION, format!(" ! {}", it.path)), cell(DIM, format!("  {meaning}{more}"))].concat()
        }
        _ => Vec::new(),
    }
}

fn heading(app: &App, group: &FlowGroup) -> Spans {
    let session = group.rows.first().and_then(|row| row.session.as_ref());
    let name = group.project.as_ref().map_or("no project".into(), |project| words::project(Some(project)));
    let machine = session.filter(|it| it.remote).map(|it| span(FOCUS, format!("on {}", it.machine)));
    let stale = session.map(|it| span(CAUTION, app.clock.stale(it.stale_since)));
    let git = group.checkout.iter().flat_map(|it| [&it.display_branch, &it.display_standing, &it.display_changes]);
    let facts = machine.into_iter().chain(stale).chain(git.map(|fact| span(DIM, fact)));
    [cell(BOLD, name), vec![blank(2)], phrases(facts)].concat()
}

fn name(session: &Session) -> Spans {
    let style = match session.state() {
        _ if session.stale_since.is_some() || !session.live => DIM,
        State::Waiting => BOLD,
        _ => PLAIN,
    };
    cell(style, &session.display_name)
}

fn state_style(session: &Session) -> ratatui::style::Style {
    if session.stale_since.is_some() { DIM } else { tone(session.state()) }
}

fn context(session: &Session) -> Spans {
    let share = words::context_share(session);
    cell(if share.is_some_and(|share| share >= FULL_CONTEXT) { CAUTION } else { DIM }, words::context(session))
}

fn map(app: &App, canvas: &mut Canvas, area: Rect, flow: &FlowView) {
    let wanted = [
        (text("").shrinks_to(28), 44),
        (text("").dispensable(2), 7),
        (text(""), 8),
        (text("").dispensable(5), (usize::from(area.width) / 5).max(16)),
        (number(""), 3),
        (text("").dispensable(3), ACTIVITY_MINUTES),
        (number("").dispensable(1), 4),
        (number("").dispensable(4), 7),
    ];
    let table = Table::new(&wanted, 0, usize::from(area.width).saturating_sub(1));
    canvas.list(app, Pane::Sessions, area, &[], |item| {
        tree_row(app, flow, item, |mut name, row, session| {
            let mut overlaps = flow.groups.iter().flat_map(|group| &group.overlaps);
            name.extend(overlaps.any(|it| it.session_ids.contains(&session.id)).then(|| span(CAUTION, " !")));
            // Otherwise the column of details names the container.
            name.extend(
                container(session).filter(|_| table.place(3).is_none() || !session.display_activity.is_empty()),
            );
            // With no room for its own column, what a call is doing takes what the name leaves.
            let spare = table.width(0).saturating_sub(columns(&name));
            if table.place(3).is_none() && !session.display_activity.is_empty() && spare >= LEAST_ACTIVITY_COLUMNS {
                name.push(span(DIM, format!("  {}", session.display_activity)));
            }
            let mark = if session_words::is_marked(session) { "~" } else { "" };
            table.row(vec![
                name,
                cell(DIM, if session.depth == 0 { &session.agent } else { "" }),
                cell(state_style(session), format!("{}{mark}", session.display_state)),
                cell(
                    DIM,
                    Some(session.display_activity.clone())
                        .filter(|it| !it.is_empty())
                        .unwrap_or_else(|| session_words::detail(session)),
                ),
                cell(DIM, app.clock.age(session.state_since)),
                activity(row, session),
                context(session),
                cell(DIM, words::dollars(session.cost_usd)),
            ])
        })
    });
}

fn container(session: &Session) -> Option<Span<'static>> {
    session_words::container(session).map(|words| span(DIM, format!("  {words}")))
}

/// On a scale that doubles, so that rows compare and one busy minute flattens nothing.
fn activity(row: &FlowRow, session: &Session) -> Spans {
    let minutes = &row.activity[row.activity.len().saturating_sub(ACTIVITY_MINUTES)..];
    let style = if session.stale_since.is_some() { DIM } else { FOCUS };
    let bar = |&records: &u32| match records.checked_ilog2() {
        None => span(DIM, "▁"),
        Some(power) => span(style, BARS[(power as usize + 1).min(BARS.len() - 2)].to_string()),
    };
    minutes.iter().map(bar).collect()
}

fn sessions(app: &App, canvas: &mut Canvas, area: Rect, flow: &FlowView) {
    let wanted = [
        (text("STATE"), 10),
        (number("FOR"), 4),
        (text("SESSION").shrinks_to(22), 40),
        (text("AGENT").dispensable(3), 7),
        (text("PROJECT").shrinks_to(12).dispensable(1), (usize::from(area.width) / 5).clamp(16, 32)),
        (number("CTX").dispensable(2), 4),
        (number("TOKENS").dispensable(4), 7),
        (number("COST"), 7),
        (text("MODEL").dispensable(5), 18),
    ];
    let table = Table::new(&wanted, 2, usize::from(area.width).saturating_sub(1));
    let headings =
        wanted.iter().enumerate().map(|(index, (column, _))| match Sort::ALL.get(index) == Some(&app.sort) {
            true => cell(FOCUS.bold(), format!("{}{}", column.heading, if app.is_reversed { "↑" } else { "↓" })),
            false => cell(DIM, column.heading),
        });
    let (top, rows) = split_top(area, 1);
    canvas.line(top, 0, &[vec![blank(1)], table.row(headings.collect())].concat());
    for (sort, (start, width)) in Sort::ALL.into_iter().filter_map(|sort| Some((sort, table.place(sort as usize)?))) {
        canvas.target(Rect { x: top.x + 1 + start as u16, width: width as u16, ..top }, Target::Sort(sort));
    }
    canvas.list(app, Pane::Sessions, rows, &[], |item| {
        tree_row(app, flow, item, |_, _, session| {
            let worker = (session.depth > 0).then(|| span(DIM, "↳ "));
            let machine = session.remote.then_some(&*session.machine);
            let room = table.width(4).saturating_sub(machine.map_or(0, |name| name.len() + 1));
            let project = words::project_within(session.project.as_ref(), room);
            table.row(vec![
                cell(state_style(session), session_words::state(session)),
                cell(DIM, app.clock.age(session.state_since)),
                from_afar(
                    None,
                    app.clock.stale(session.stale_since),
                    worker.into_iter().chain(name(session)).chain(container(session)).collect(),
                ),
                cell(DIM, &session.agent),
                from_afar(machine, String::new(), cell(PLAIN, project)),
                context(session),
                cell(PLAIN, session.tokens.map_or(words::MISSING.into(), |tokens| words::amount(tokens.total()))),
                cell(PLAIN, words::dollars(session.cost_usd)),
                cell(DIM, session.model()),
            ])
        })
    });
}
