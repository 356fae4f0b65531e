//! The Projects tab: repositories and their worktrees, overlaps, and spend by day.

use driga_connect::git_words;
use driga_connect::width::width;
use driga_proto::v1::{Checkout, MergeOutcome, Overlap, Repository};
use ratatui::layout::Rect;

use super::canvas::{Canvas, Frame};
use super::table::{Table, number, text};
use super::text::*;
use super::{beside_detail, explain_empty, split_bottom, split_right, split_top, usage};
use crate::link::Watch;
use crate::state::{App, Item, Pane, Target};

const DAYS: usize = 30;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let area = beside_detail(app, canvas, area);
    let (top, bottom) = split_bottom(area, usize::from(area.height / 3).clamp(3, 14));
    // A tall window has room for one above the other.
    let ((top, left), right) = match area.height >= 36 {
        true => (split_bottom(top, app.list(Pane::Overlaps).rows.len().clamp(3, 8) + 2), bottom),
        false => {
            let (left, right) = split_right(bottom, (DAYS as u16 + 4).min(area.width / 2));
            ((top, left), right)
        }
    };
    repositories(app, canvas, top);
    overlaps(app, canvas, left);
    usage::chart(app, canvas, right, cell(BOLD, "Spend by day"), Watch::Usage, app.known.usage.as_ref());
}

pub fn stale(app: &App, project: &Repository) -> String {
    match project.stale_since.or(project.sampled_at.filter(|_| project.stale)) {
        None if project.stale => "stale".into(),
        since => app.clock.stale(since),
    }
}

fn repositories(app: &App, canvas: &mut Canvas, area: Rect) {
    let projects = app.known.projects.as_ref().map_or(&[][..], |view| &view.projects);
    let at_risk = app.known.projects.as_ref().map_or(0, |view| view.at_risk);
    let mut frame = Frame::new(cell(BOLD, "Repositories"), app.is_focused(Pane::Projects));
    frame.aside.extend((at_risk > 0).then(|| span(CAUTION, format!("{at_risk} with work at risk"))));
    canvas.target(area, Target::Pane(Pane::Projects));
    let inner = canvas.frame(area, frame);
    if app.list(Pane::Projects).rows.is_empty() {
        return explain_empty(
            app,
            canvas,
            inner,
            Watch::Projects,
            "No repositories",
            "A repository shows here once a session works in it, or if it is under `project_roots` in the configuration.",
        );
    }
    let branches = projects.iter().flat_map(|it| &it.checkouts).map(|it| width(&it.display_branch));
    let costs = projects.iter().filter_map(git_words::cost).map(|cost| cost.len());
    let wanted = [
        (text("PROJECT").shrinks_to(14), 22),
        (text("BRANCH").shrinks_to(10), branches.max().unwrap_or(0).clamp(6, 32)),
        (text("STATE").shrinks_to(33), 36),
        (number("LIVE").dispensable(1), 4),
        (number("30 DAYS").dispensable(2), costs.fold(8, usize::max)),
    ];
    let table = Table::new(&wanted, 2, Frame::row_width(area));
    let (top, rows) = split_top(inner, 1);
    canvas.line(top, 0, &table.headings());
    canvas.list(app, Pane::Projects, rows, &[], |item| match *item {
        Item::Checkout { project, checkout } => {
            let project = &projects[project];
            table.row(cells(app, project, checkout.map(|index| &project.checkouts[index])))
        }
        Item::Summary(project) => projects[project]
            .summary
            .iter()
            .flat_map(|summary| {
                let age = span(DIM, format!("  summary, {} ago: ", app.clock.age(summary.written_at)));
                [vec![age], cell(DIM.italic(), summary.text.replace('\n', " "))].concat()
            })
            .collect(),
        _ => Vec::new(),
    });
}

fn cells(app: &App, project: &Repository, checkout: Option<&Checkout>) -> Vec<Spans> {
    let linked = checkout.filter(|checkout| checkout.linked);
    let name = match linked {
        Some(it) => {
            let is_last = project.checkouts.last().is_some_and(|last| last.path == it.path);
            [cell(DIM, if is_last { "└ " } else { "├ " }), cell(PLAIN, it.path.rsplit('/').next().unwrap_or_default())]
                .concat()
        }
        None => from_afar(project.remote.then_some(&project.machine), String::new(), cell(BOLD, &project.display_name)),
    };
    let stale = linked.is_none().then(|| span(CAUTION, stale(app, project)));
    // The repository's own risks go on its first row.
    let local = if linked.is_none() { project.display_risk.as_str() } else { "" };
    let is_at_risk = !local.is_empty() || checkout.is_some_and(|it| it.at_risk);
    let risks = [span(CAUTION, if is_at_risk { "! at risk" } else { "" }), span(CAUTION, local)];
    let state = risks.into_iter().chain(checkout.into_iter().flat_map(|it| {
        let changes = &it.display_changes;
        let merge = span(CAUTION, git_words::merge_warning(it).unwrap_or_default());
        [merge, span(if changes == "clean" { DIM } else { PLAIN }, changes), span(PLAIN, &it.display_standing)]
    }));
    let live = checkout.map(|it| it.sessions.len()).filter(|live| *live > 0);
    vec![
        name,
        cell(PLAIN, checkout.map_or("bare", |it| &it.display_branch)),
        phrases(stale.into_iter().chain(state)),
        cell(GOOD, live.map(|live| live.to_string()).unwrap_or_default()),
        cell(PLAIN, if linked.is_some() { String::new() } else { git_words::cost(project).unwrap_or_default() }),
    ]
}

pub fn overlap_kind(overlap: &Overlap) -> Spans {
    match overlap.merge() {
        MergeOutcome::Clean => cell(DIM, format!("✓ {}", overlap.display_kind)),
        _ => cell(CAUTION, format!("! {}", overlap.display_kind)),
    }
}

fn overlaps(app: &App, canvas: &mut Canvas, area: Rect) {
    canvas.target(area, Target::Pane(Pane::Overlaps));
    let inner = canvas.frame(area, Frame::new(cell(BOLD, "Overlaps"), app.is_focused(Pane::Overlaps)));
    let Some(view) = app.known.overlaps.as_ref().filter(|_| !app.list(Pane::Overlaps).rows.is_empty()) else {
        return explain_empty(
            app,
            canvas,
            inner,
            Watch::Overlaps,
            "No overlaps",
            "No file is changed by two sessions or in two worktrees.",
        );
    };
    let kind_width = view.overlaps.iter().map(|it| it.display_kind.len() + 2).max().unwrap_or_default();
    let wanted = [(text(""), kind_width), (text("").shrinks_to(24), 30), (text("").shrinks_to(16).dispensable(1), 50)];
    let table = Table::new(&wanted, 2, Frame::row_width(area));
    canvas.list(app, Pane::Overlaps, inner, &[], |item| {
        let &Item::Overlap(index) = item else { return Vec::new() };
        let overlap = &view.overlaps[index];
        let project = overlap.project.as_ref().map(|project| format!("{} ", project.name)).unwrap_or_default();
        let names: Vec<_> =
            overlap.sides.iter().flat_map(|side| &side.sessions).map(|it| it.display_name.as_str()).collect();
        table.row(vec![
            overlap_kind(overlap),
            from_afar(
                overlap.remote.then_some(&overlap.machine),
                app.clock.stale(overlap.stale_since),
                [cell(DIM, project), cell(PLAIN, &overlap.path)].concat(),
            ),
            phrases([span(PLAIN, &overlap.display_sides), span(DIM, names.join(" + "))]),
        ])
    });
}
