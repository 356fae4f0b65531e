//! The Machines tab: health, what each session costs, orphans and cleanup.

use driga_connect::machine_words::{figures, percent, ports};
use driga_connect::width::width;
use driga_connect::words;
use driga_proto::text::{bytes, count};
use driga_proto::v1::{Candidate, HealthPoint, Machine};
use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, Frame};
use super::doc::hang;
use super::table::{Table, WIDEST_FIGURES, number, text};
use super::text::*;
use super::{chart, explain_empty, shelf, split_bottom, split_right, split_top};
use crate::link::Watch;
use crate::state::{App, Item, Pane, Target};

const NEARLY_FULL: f64 = 0.9;
const CHART_ROWS: usize = 13;
const METER_ROWS: usize = 4;
const COLUMNS_FOR_SIDE_BY_SIDE: u16 = 150;
/// A narrower window would cut the sizes short, so it gives a percentage.
const COLUMNS_FOR_SWAP_SIZES: u16 = 150;
/// In a lower window the charts give their rows to Orphans and Cleanup while the cursor is there.
const ROWS_FOR_CHARTS_WHILE_TIDYING: usize = 30;
/// A frame and one row.
const LEAST_PANE_ROWS: usize = 3;
/// A frame, a headline and one line of advice.
const EMPTY_PANE_ROWS: usize = 4;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let machines = app.known.machines.as_ref().map_or(&[][..], |view| &view.machines);
    let height = usize::from(area.height);
    let (list, rest) = split_top(area, if machines.len() > 1 { machines.len().min(height / 8).max(1) + 2 } else { 0 });
    // Every machine gets the same height, so that nothing moves with the selection.
    let has_charts = machines.iter().any(|machine| has_past(&machine.history));
    let tallest = match has_charts {
        _ if is_tidying(app) && height < ROWS_FOR_CHARTS_WHILE_TIDYING => LEAST_PANE_ROWS,
        true => CHART_ROWS,
        false => METER_ROWS,
    };
    let (charts, rest) = split_top(rest, (usize::from(rest.height) * 3 / 10 + 1).min(tallest));
    let [middle, orphans_area, cleanup_area] = split_lists(app, rest);
    if !list.is_empty() {
        paired(app, canvas, list, machines);
    }
    let selected = app.list(Pane::Machines).index.and_then(|index| machines.get(index));
    health(canvas, charts, selected, machines.len() > 1);
    loads(app, canvas, middle, machines, selected);
    orphans(app, canvas, orphans_area);
    cleanup(app, canvas, cleanup_area);
}

fn is_tidying(app: &App) -> bool {
    matches!(app.leading, Pane::Orphans | Pane::Cleanup)
}

/// The areas of the sessions, the orphans and the worktrees. A narrow window stacks all three, so that no reason is cut.
fn split_lists(app: &App, area: Rect) -> [Rect; 3] {
    let (height, is_stacked) = (usize::from(area.height), area.width < COLUMNS_FOR_SIDE_BY_SIDE);
    let cleanup_width = if is_stacked { area.width } else { area.width / 2 };
    let reasons = selected_reasons(app, Frame::row_width(Rect { width: cleanup_width, ..area })).len();
    let [orphans, worktrees] = [Pane::Orphans, Pane::Cleanup].map(|pane| match app.list(pane).rows.len() {
        0 => EMPTY_PANE_ROWS,
        rows => rows + 2,
    });
    let most = if is_tidying(app) { height * 3 / 4 } else { height / 2 };
    if !is_stacked {
        let (sessions, bottom) = split_bottom(area, orphans.max(worktrees + reasons).max(height / 5).min(most));
        let (left, right) = split_right(bottom, cleanup_width);
        return [sessions, left, right];
    }
    let both = (orphans + worktrees + reasons).min(most.max(2 * LEAST_PANE_ROWS));
    let left_for_orphans = match app.leading {
        Pane::Orphans => both - LEAST_PANE_ROWS,
        _ => both.saturating_sub(worktrees + reasons).max(LEAST_PANE_ROWS),
    };
    let (sessions, bottom) = split_bottom(area, both);
    let (upper, lower) = split_top(bottom, orphans.min(left_for_orphans));
    [sessions, upper, lower]
}

fn pane(app: &App, canvas: &mut Canvas, area: Rect, pane: Pane, title: &str, aside: Spans) -> Rect {
    canvas.target(area, Target::Pane(pane));
    canvas.frame(area, Frame { aside, ..Frame::new(cell(BOLD, title), app.is_focused(pane)) })
}

fn paired(app: &App, canvas: &mut Canvas, area: Rect, machines: &[Machine]) {
    let inner = pane(app, canvas, area, Pane::Machines, "Machines", Vec::new());
    let wanted = [(text("").shrinks_to(10), 20), (text(""), 24), (text("").shrinks_to(10), 20)];
    let table = Table::new(&wanted, 2, Frame::row_width(area));
    canvas.list(app, Pane::Machines, inner, &[], |item| {
        let &Item::Machine(index) = item else { return Vec::new() };
        let machine = &machines[index];
        let standing = match (machine.local, machine.reachable) {
            (true, _) => cell(DIM, "this machine"),
            (_, true) => cell(GOOD, "reachable"),
            _ => phrases([span(CAUTION, "unreachable"), span(CAUTION, app.clock.stale(machine.stale_since))]),
        };
        let cpu = machine.health.iter().map(|health| span(PLAIN, format!("{} CPU", percent(Some(health.cpu_percent)))));
        let warnings = machine.warnings.iter().map(|warning| span(CAUTION, warning));
        let facts = warnings.chain([span(PLAIN, count(machine.sessions.len(), "session"))]).chain(cpu);
        table.row(vec![cell(BOLD, &machine.name), standing, phrases(facts)])
    });
}

struct Gauge {
    name: &'static str,
    share: Option<f64>,
    figure: String,
    note: String,
    pick: fn(&HealthPoint) -> Option<f64>,
}

fn health(canvas: &mut Canvas, area: Rect, machine: Option<&Machine>, is_one_of_several: bool) {
    let health = machine.and_then(|machine| machine.health.as_ref());
    let [_, load, memory, swap, disk] = health.map(figures).unwrap_or_default();
    let used = |available: u64, total: u64| (total > 0).then(|| 1.0 - available as f64 / total as f64);
    let gauges = [
        Gauge {
            name: "CPU",
            share: health.map(|it| it.cpu_percent / 100.0),
            figure: health.map(|it| count(it.cores, "core")).unwrap_or_default(),
            note: if load.is_empty() { load } else { format!("load {load}") },
            pick: |point| point.cpu_percent,
        },
        Gauge {
            name: "Memory",
            share: health.and_then(|it| used(it.memory_available_bytes, it.memory_total_bytes)),
            figure: memory,
            note: match health {
                None => String::new(),
                Some(it) if it.swap_total_bytes == 0 => "no swap".into(),
                Some(_) if area.width >= COLUMNS_FOR_SWAP_SIZES => format!("swap {swap}"),
                Some(it) => {
                    format!("swap {}", percent(Some(it.swap_used_bytes as f64 * 100.0 / it.swap_total_bytes as f64)))
                }
            },
            pick: |point| point.memory_percent,
        },
        Gauge {
            name: "Disk",
            share: health.and_then(|it| it.disks.first()).and_then(|it| used(it.available_bytes, it.total_bytes)),
            figure: disk,
            note: String::new(),
            pick: |point| point.disk_percent,
        },
    ];
    let areas: [Rect; 3] = area.layout(&Layout::horizontal([Constraint::Fill(1); 3]));
    let name = machine.filter(|_| is_one_of_several).map(|it| cell(FOCUS, &it.name)).unwrap_or_default();
    for (it, area) in gauges.into_iter().zip(areas) {
        gauge(canvas, area, it, name.clone(), machine.map_or(&[], |it| &it.history));
    }
}

/// The newest two points may hold only the last few seconds, which the meter already shows.
fn has_past(history: &[HealthPoint]) -> bool {
    history.iter().rev().skip(2).any(|point| point.cpu_percent.or(point.memory_percent).is_some())
}

fn gauge(canvas: &mut Canvas, area: Rect, gauge: Gauge, aside: Spans, history: &[HealthPoint]) {
    let style = if gauge.share.is_some_and(|share| share >= NEARLY_FULL) { CAUTION } else { FOCUS };
    let title =
        vec![span(BOLD, gauge.name), span(style.bold(), format!(" {}", percent(gauge.share.map(|it| it * 100.0))))];
    let footnote = if gauge.note.is_empty() { Vec::new() } else { cell(DIM, gauge.note) };
    let inner = canvas.frame(area, Frame { aside, footnote, ..Frame::new(title, false) });
    let Some(share) = gauge.share else { return canvas.centred(inner, &[cell(DIM, "No sample")]) };
    let (width, (now, rest)) = (usize::from(inner.width), split_top(inner, 1));
    let meter = chart::meter(share, width.saturating_sub(columns(&cell(PLAIN, &gauge.figure)) + 1), style);
    canvas.line(now, 0, &meter);
    canvas.line_right(now, 0, &cell(PLAIN, gauge.figure));
    if !has_past(history) {
        return canvas.centred(rest, &[cell(DIM, if history.is_empty() { "no history" } else { "no history yet" })]);
    }
    // A column that covers several points shows the highest.
    let shares = (0..width).map(|column| {
        let start = column * history.len() / width;
        let points = &history[start..((column + 1) * history.len() / width).max(start + 1)];
        points.iter().filter_map(gauge.pick).reduce(f64::max).map(|percent| percent / 100.0)
    });
    let (bars, axis) = split_bottom(rest, usize::from(rest.height > 1));
    chart::bars(canvas, bars, &shares.collect::<Vec<_>>(), FOCUS);
    canvas.line(axis, 0, &cell(DIM, "24h ago"));
    canvas.line_right(axis, 0, &cell(DIM, "now"));
}

fn loads(app: &App, canvas: &mut Canvas, area: Rect, machines: &[Machine], selected: Option<&Machine>) {
    let warnings = selected.iter().flat_map(|it| &it.warnings).map(|warning| span(CAUTION, warning));
    let name = selected.filter(|_| machines.len() == 1).map(|machine| span(DIM, &machine.name));
    let inner = pane(app, canvas, area, Pane::Loads, "Resources by session", phrases(warnings.chain(name)));
    if app.list(Pane::Loads).rows.is_empty() {
        return explain_empty(
            app,
            canvas,
            inner,
            Watch::Machines,
            "No live sessions",
            "Each live session's processes show here.",
        );
    }
    let wanted = [
        (text("SESSION").shrinks_to(22), 40),
        (text("AGENT").dispensable(3), 7),
        (text("PROJECT").shrinks_to(12).dispensable(1), 22),
        (number("PROCS").dispensable(4), 5),
        (text("PORTS").dispensable(5), 12),
        (number("CPU"), 4),
        (number("MEMORY"), 8),
        (text("").dispensable(6), 16),
        (number("SPEND").dispensable(2), 7),
    ];
    let table = Table::new(&wanted, 0, Frame::row_width(area).min(WIDEST_FIGURES));
    let all = machines.iter().flat_map(|machine| &machine.sessions);
    let most = all.filter_map(|load| load.tree.as_ref()?.memory_bytes).max().unwrap_or(0).max(1);
    let (top, rows) = split_top(inner, 1);
    canvas.line(top, 0, &table.headings());
    canvas.list(app, Pane::Loads, rows, &[], |item| {
        let &Item::Load { machine, load } = item else { return Vec::new() };
        let load = &machines[machine].sessions[load];
        let (Some(session), Some(tree)) = (&load.session, &load.tree) else { return Vec::new() };

        table.row(vec![
            from_afar(None, app.clock.stale(session.stale_since), cell(PLAIN, &session.display_name)),
            cell(DIM, &session.agent),
            cell(PLAIN, shelf::place_within(session, table.width(2))),
            cell(DIM, tree.processes.len().to_string()),
            cell(PLAIN, ports(&tree.ports)),
            cell(PLAIN, percent(tree.cpu_percent)),
            cell(PLAIN, tree.memory_bytes.map(bytes).unwrap_or_default()),
            chart::meter(tree.memory_bytes() as f64 / most as f64, 16, FOCUS),
            cell(PLAIN, words::dollars(app.session(&session.id).and_then(|session| session.cost_usd))),
        ])
    });
}

fn orphans(app: &App, canvas: &mut Canvas, area: Rect) {
    let inner = pane(app, canvas, area, Pane::Orphans, "Orphans", Vec::new());
    let Some(view) = app.known.orphans.as_ref().filter(|_| !app.list(Pane::Orphans).rows.is_empty()) else {
        return explain_empty(app, canvas, inner, Watch::Orphans, "No orphans", "No session left a process behind.");
    };
    let wanted = [
        (text("").shrinks_to(14), 20),
        (text("").shrinks_to(16).dispensable(2), 30),
        (number(""), 3),
        (number("").dispensable(1), 8),
    ];
    let table = Table::new(&wanted, 1, Frame::row_width(area));
    canvas.list(app, Pane::Orphans, inner, &[], |item| {
        let &Item::Orphan(index) = item else { return Vec::new() };
        let orphan = &view.orphans[index];
        let (tree, session) = (orphan.tree.as_ref(), orphan.session.clone().unwrap_or_default());

        let ports = tree.map(|tree| ports(&tree.ports)).filter(|ports| !ports.is_empty());
        let handle = ports.unwrap_or_else(|| format!("pid {}", orphan.pid));
        let name = [span(CAUTION, &orphan.name), span(DIM, format!(" {handle}"))];
        table.row(vec![
            from_afar(session.remote.then_some(&session.machine), app.clock.stale(session.stale_since), name.into()),
            cell(DIM, format!("left by {}", &session.display_name)),
            cell(DIM, app.clock.age(orphan.started_at)),
            cell(PLAIN, tree.and_then(|tree| tree.memory_bytes).map(bytes).unwrap_or_default()),
        ])
    });
}

fn cleanup(app: &App, canvas: &mut Canvas, area: Rect) {
    let ready = app.known.cleanup.iter().filter(|view| view.ready_bytes > 0);
    let aside = ready.map(|view| span(PLAIN, format!("{} to free", bytes(view.ready_bytes)))).collect();
    let inner = pane(app, canvas, area, Pane::Cleanup, "Cleanup", aside);
    let Some(view) = app.known.cleanup.as_ref().filter(|_| !app.list(Pane::Cleanup).rows.is_empty()) else {
        return explain_empty(
            app,
            canvas,
            inner,
            Watch::Cleanup,
            "Nothing to clean up",
            "No worktree was left behind.",
        );
    };
    let name = |it: &Candidate| {
        let name = cell(PLAIN, it.path.rsplit('/').next().unwrap_or_default());
        from_afar(it.remote.then_some(&it.machine), app.clock.stale(it.stale_since), name)
    };
    let name_columns = view.candidates.iter().map(|it| columns(&name(it))).max().unwrap_or(0).min(32);
    let wanted =
        [(text("").shrinks_to(12), name_columns), (text("").shrinks_to(20), 42), (number("").dispensable(1), 8)];
    let table = Table::new(&wanted, 1, Frame::row_width(area));
    let mut reasons = selected_reasons(app, Frame::row_width(area));
    if let Some(room) = usize::from(inner.height).checked_sub(1).filter(|&room| room < reasons.len()) {
        reasons.truncate(room);
        reasons.last_mut().into_iter().for_each(|last| *last = cell(DIM, "  … enter shows all the reasons"));
    }
    let selected = app.list(Pane::Cleanup).selected();
    canvas.list(app, Pane::Cleanup, inner, &reasons, |item| {
        let &Item::Candidate(index) = item else { return Vec::new() };
        let it = &view.candidates[index];
        let standing = match &it.reasons[..] {
            _ if it.ready => cell(GOOD, "✓ ready to remove"),
            _ if selected == Some(item) && !reasons.is_empty() => cell(PLAIN, "not ready:"),
            [first, others @ ..] if !others.is_empty() && width(&it.reasons.join("; ")) > table.width(1) => {
                cell(DIM, format!("{first} (+{})", count(others.len(), "more reason")))
            }
            all => cell(DIM, all.join("; ")),
        };
        table.row(vec![name(it), standing, cell(PLAIN, it.size_bytes.map(bytes).unwrap_or_default())])
    });
}

/// Every reason why the worktree under the cursor is not ready, in full.
fn selected_reasons(app: &App, width: usize) -> Vec<Spans> {
    let id = app.list(Pane::Cleanup).selected_id().filter(|_| app.leading == Pane::Cleanup);
    let reasons = id.and_then(|id| app.candidate(id)).into_iter().flat_map(|it| &it.reasons);
    reasons.flat_map(|reason| hang(cell(DIM, "  - "), &[span(PLAIN, reason)], width)).collect()
}
