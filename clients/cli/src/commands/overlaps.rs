use anyhow::Result;
use driga_connect::{conflict_lines, words};
use driga_proto::text::count;
use driga_proto::time::{self, Millis};
use driga_proto::v1::{GetOverlapsRequest, MergeOutcome, Overlap, OverlapKind, OverlapsQuery};

use super::Scope;
use crate::ask::ask;
use crate::ui::{BOLD, CAUTION, DIM, GOOD, PLAIN, Ui, span, style};

/// How many of a pair's files are named when they all merge cleanly.
const MOST_CLEAN: usize = 5;
/// The width of hunks when the output is not a terminal.
const PIPED_COLUMNS: usize = 120;

pub async fn run(Scope { project, machine }: Scope, ui: &mut Ui) -> Result<()> {
    let request = GetOverlapsRequest { query: Some(OverlapsQuery { project, machine }) };
    let response = ask(ui, async |connection| connection.views().get_overlaps(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if view.overlaps.is_empty() {
            ui.line(&[span(BOLD, "No file is changed by two sessions or in two worktrees.")]);
        }
        let now = time::now();
        for (index, group) in view.overlaps.chunk_by(are_of_one_pair).enumerate() {
            (index > 0).then(|| ui.line(&[]));
            print_heading(ui, group, now);
            print_files(ui, group, now);
        }
        ui.footer(
            envelope,
            (view.unlisted > 0).then(|| format!("{} not listed", count(view.unlisted, "more overlap"))),
        );
    })
}

fn are_of_one_pair(one: &Overlap, next: &Overlap) -> bool {
    let places = |it: &Overlap| it.sides.iter().map(|side| side.checkout.clone()).collect::<Vec<_>>();
    (one.kind, one.merge, &one.machine, &one.project, places(one))
        == (next.kind, next.merge, &next.machine, &next.project, places(next))
        && (one.kind() == OverlapKind::AcrossWorktrees || one.session_ids == next.session_ids)
}

fn print_heading(ui: &mut Ui, group: &[Overlap], now: Millis) {
    let first = &group[0];
    let tone = match first.merge() {
        MergeOutcome::Clean => GOOD,
        _ => CAUTION,
    };
    let stale = words::stale(first.stale_since, now).map(|stale| format!(" ({stale})")).unwrap_or_default();
    let sides = match first.kind() {
        OverlapKind::AcrossWorktrees => Some(span(BOLD, &first.display_sides)),
        _ if first.display_sides.is_empty() => None,
        _ => Some(span(BOLD, format!("in {}", first.display_sides))),
    };
    let project = first.project.as_ref().filter(|it| first.sides.iter().all(|side| side.name != it.name));
    let machine = first.remote.then(|| span(DIM, format!("on {}{stale}", first.machine)));
    let place = project.map(|project| span(DIM, &project.name)).into_iter().chain(machine);
    let files = span(PLAIN, count(group.len(), "file"));
    ui.phrases([span(tone.bold(), &first.display_kind)].into_iter().chain(sides).chain([files]).chain(place));

    for (index, side) in first.sides.iter().enumerate() {
        let mut sessions: Vec<_> =
            group.iter().filter_map(|it| it.sides.get(index)).flat_map(|it| &it.sessions).collect();
        sessions.sort_by_key(|session| &session.id);
        sessions.dedup_by_key(|session| &session.id);
        let place = if first.sides.len() > 1 { format!("in {}: ", side.name) } else { String::new() };
        for session in sessions {
            let name = format!("{place}{} · {}", &session.display_name, session.agent);
            ui.hanging(&[span(DIM, format!("  {:8}  ", session.id))], PLAIN, &name);
        }
    }
}

fn print_files(ui: &mut Ui, group: &[Overlap], now: Millis) {
    if group[0].merge() == MergeOutcome::Clean {
        let paths: Vec<_> = group.iter().take(MOST_CLEAN).map(|it| it.path.as_str()).collect();
        let more = (group.len() > MOST_CLEAN).then(|| format!(" and {} more", group.len() - MOST_CLEAN));
        return ui.hanging(&[span(PLAIN, "  ")], PLAIN, &(paths.join(", ") + &more.unwrap_or_default()));
    }
    let columns = if ui.columns > u16::MAX.into() { PIPED_COLUMNS } else { ui.columns };
    let mut follows_hunks = false;
    for overlap in group {
        let lines = conflict_lines::lay_out(overlap, columns.saturating_sub(2));
        (std::mem::replace(&mut follows_hunks, !lines.is_empty()) || follows_hunks).then(|| ui.line(&[]));
        let age = overlap.edited_at.map(|at| span(DIM, format!("{} ago", words::age(Some(at), now))));
        let reason = overlap.reason.as_ref().map(|reason| span(DIM, reason));
        ui.phrases([span(BOLD, format!("  {}", overlap.path))].into_iter().chain(reason).chain(age));
        for line in lines {
            let spans = line.into_iter().map(|(tone, text)| span(style(tone), text));
            ui.line(&[span(PLAIN, "  ")].into_iter().chain(spans).collect::<Vec<_>>());
        }
    }
}
