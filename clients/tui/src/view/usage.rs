//! The Usage tab: a period's cost by day, and its rows by one grouping.

use driga_connect::{quota_words, words};
use driga_proto::v1::{Grouping, UsageRow, UsageView};
use jiff::ToSpan;
use jiff::civil::Date;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::canvas::{Canvas, Frame};
use super::table::{Table, WIDEST_FIGURES, number, text};
use super::text::*;
use super::{chart, explain_empty, split_bottom, split_right, split_top};
use crate::keys::Action;
use crate::link::Watch;
use crate::state::{App, GROUPINGS, Item, Pane, Target};

const METER_COLUMNS: usize = 16;
const WIDEST_BAR: usize = 8;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let ([rows_watch, days_watch], days) = (app.report.watches(), app.known.report_days.as_ref());
    let (top, rest) = split_top(area, usize::from(area.height / 3).clamp(6, 16));
    let period = days.and_then(|view| view.period.as_ref()).map_or("Usage", |period| &period.description);
    canvas.target(top, Target::Key(Action::Window));
    chart(app, canvas, top, cell(BOLD, period), days_watch, days);

    let quotas = days.map_or(&[][..], |view| &view.quotas);
    let (rest, below) = split_bottom(rest, quotas.len().min(usize::from(rest.height / 3)));
    for (row, quota) in quotas.iter().enumerate() {
        let line = format!("  {}", words::quota(quota, app.clock.now));
        canvas.line(below, row, &cell(tone(quota_words::tone(quota)), line));
    }
    rows(app, canvas, rest, rows_watch);
}

/// Draws a report by day as bars, with its total in the frame.
pub fn chart(app: &App, canvas: &mut Canvas, area: Rect, title: Spans, watch: Watch, usage: Option<&UsageView>) {
    let mut frame = Frame::new(title, false);
    let filled = usage.filter(|usage| !usage.rows.is_empty());
    frame.aside.extend(filled.and_then(|usage| usage.total).map(|total| span(BOLD, words::cost(&total))));
    frame.footnote.extend(filled.map(|_| span(DIM, "estimated")));
    let inner = canvas.frame(area, frame);
    let Some(usage) = filled else {
        return explain_empty(app, canvas, inner, watch, "", &usage.map(words::no_usage).unwrap_or_default());
    };
    let mut costs = daily_costs(usage);
    costs.drain(..costs.len().saturating_sub(inner.width.into()));
    let per_day = (usize::from(inner.width) / costs.len().max(1)).clamp(1, WIDEST_BAR);
    let most = costs.iter().filter_map(|(_, cost)| *cost).fold(0.0, f64::max);
    let (scale, rest) = split_top(inner, 1);
    let (bars, axis) = split_bottom(rest, 1);
    let note = canvas.line_right(scale, 0, &cell(CAUTION, &usage.display_missing));
    canvas.line(
        split_right(scale, note.width + 1).0,
        0,
        &cell(DIM, format!("highest day {}", words::dollars(Some(most)))),
    );
    let (width, today) = (per_day.saturating_sub(usize::from(per_day > 2)), today(app));
    for (index, (day, cost)) in costs.iter().enumerate() {
        let bar = Rect { x: bars.x + (index * per_day) as u16, width: width as u16, ..bars };
        let share = cost.map(|cost| if most > 0.0 { cost / most } else { 0.0 });
        chart::bars(canvas, bar, &vec![share; width], if *day == today { GOOD } else { FOCUS });
    }
    let axis = Rect { width: ((costs.len().saturating_sub(1) * per_day + width) as u16).min(axis.width), ..axis };
    let name = |day: Date| cell(DIM, if day == today { "today".into() } else { day.strftime("%b %-d").to_string() });
    if let [(first, _), .., (last, _)] = costs[..] {
        canvas.line(axis, 0, &name(first));
        canvas.line_right(axis, 0, &name(last));
    }
}

fn today(app: &App) -> Date {
    let now = jiff::Timestamp::from_millisecond(app.clock.now).unwrap_or_default();
    now.to_zoned_datetime(jiff::tz::TimeZone::system()).date()
}

/// Each day of the period. One with no requests cost nothing, and one with only unpriced ones is not known.
fn daily_costs(usage: &UsageView) -> Vec<(Date, Option<f64>)> {
    let period = usage.period.clone().unwrap_or_default();
    let Ok(first) = period.first_day().parse::<Date>() else { return Vec::new() };
    let cost = |key: String| usage.rows.iter().find(|row| row.key == key).map_or(Some(0.0), |row| row.spend?.cost_usd);
    first.series(1.day()).take(period.days() as usize).map(|day| (day, cost(day.to_string()))).collect()
}

fn rows(app: &App, canvas: &mut Canvas, area: Rect, watch: Watch) {
    canvas.target(area, Target::Pane(Pane::Usage));
    let inner = canvas.frame(area, Frame::new(Vec::new(), app.is_focused(Pane::Usage)));
    let mut tabs = Rect { x: area.x + 1, y: area.y, ..inner };
    for by in GROUPINGS {
        let style = if by == app.report.by { FOCUS.bold().underlined() } else { DIM.fg(Color::Reset) };
        let name = by.word();
        let name = name[..1].to_uppercase() + &name[1..];
        let taken = canvas.line(tabs, 0, &[blank(1), span(style, name), blank(1)]);
        canvas.target(taken, Target::Grouping(by));
        tabs = split_right(tabs, tabs.width.saturating_sub(taken.width)).1;
    }
    let Some(view) = app.known.report.as_ref().filter(|_| !app.list(Pane::Usage).rows.is_empty()) else {
        let why = app.known.report.as_ref().map(words::no_usage).unwrap_or_default();
        return explain_empty(app, canvas, inner, watch, "No rows", &why);
    };
    let spends = view.rows.iter().filter_map(|row| row.spend).chain(view.total);
    let cost_columns = spends.map(|spend| words::cost(&spend).len()).max();
    let wanted = [
        (text("").shrinks_to(30), 40),
        (text("MACHINE").shrinks_to(7), if app.has_peers() { 14 } else { 0 }),
        (number("REQUESTS").dispensable(2), 9),
        (number("INPUT").dispensable(4), 6),
        (number("OUTPUT").dispensable(3), 6),
        (number("CACHE").dispensable(5), 6),
        (number("TOKENS"), 6),
        (number("COST"), cost_columns.unwrap_or(0).max(11)),
        (text("").dispensable(1), METER_COLUMNS),
    ];
    let table = Table::new(&wanted, 0, Frame::row_width(area).min(WIDEST_FIGURES));
    let most = view.rows.iter().filter_map(|row| row.spend?.cost_usd).fold(f64::MIN_POSITIVE, f64::max);
    let cells = |row: &UsageRow, name: Spans, style, last: Spans| {
        let spend = row.spend.unwrap_or_default();
        let it = spend.tokens.unwrap_or_default();
        let amounts =
            [it.input, it.output, it.cache_read.saturating_add(it.cache_write), it.total()].map(words::amount);
        let figures = [words::exact(spend.requests)].into_iter().chain(amounts).chain([words::cost(&spend)]);
        let names = [name, cell(DIM, row.machines.join(", "))];
        table.row(names.into_iter().chain(figures.map(|figure| cell(style, figure))).chain([last]).collect())
    };
    let (headings, rest) = split_top(inner, 1);
    let (list, bottom) = split_bottom(rest, 1);
    canvas.line(headings, 0, &table.headings());
    canvas.list(app, Pane::Usage, list, &[], |item| {
        let &Item::Usage(index) = item else { return Vec::new() };
        let row = &view.rows[index];
        let share = row.spend.map_or(0.0, |spend| spend.cost_usd() / most);
        cells(row, name(app, row), PLAIN, chart::meter(share, METER_COLUMNS, FOCUS))
    });
    let label = if app.filter.is_empty() { "Total" } else { "Total, unfiltered" };
    let total = vec![span(BOLD, label), span(CAUTION, words::with_missing(String::new(), &view.display_missing))];
    let total = cells(&UsageRow { spend: view.total, ..UsageRow::default() }, total, BOLD, Vec::new());
    canvas.line(bottom, 0, &[vec![blank(1)], total].concat());
}

fn name(app: &App, row: &UsageRow) -> Spans {
    let (name, aside) = match (app.report.by, &row.label) {
        (Grouping::Project, Some(name)) => (name, app.paths.abbreviate(&row.key)),
        (Grouping::Session, Some(label)) => (label, row.key.clone()),
        _ => (&row.key, row.label().into()),
    };
    [cell(PLAIN, name), cell(DIM, format!("  {aside}"))].concat()
}
