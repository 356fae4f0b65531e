//! An overlap in full: who has a part in it, and the lines that conflict.

use driga_connect::conflict_lines;
use driga_proto::v1::{InboxItem, ItemKind, MergeOutcome, Overlap};

use super::doc::Doc;
use super::projects;
use super::text::*;
use crate::state::App;

const MOST_FILES: usize = 50;

/// Gives the title. `opened` is the overlap as it was when it was opened.
pub fn describe(app: &App, doc: &mut Doc, opened: &Overlap) -> String {
    let is_same = |it: &&Overlap| {
        (&it.machine, &it.project, &it.path, &it.display_sides)
            == (&opened.machine, &opened.project, &opened.path, &opened.display_sides)
    };
    let Some(overlap) = known(app).find(is_same) else {
        doc.text(DIM, "This is no longer there.");
        return "Overlap".into();
    };
    doc.spans([projects::overlap_kind(overlap), vec![blank(2), span(BOLD, &overlap.path)]].concat());
    add_conflict(doc, overlap);
    for side in &overlap.sides {
        let place = side.checkout.as_ref().map(|path| app.paths.abbreviate(path)).or(side.branch.clone());
        doc.heading(place.as_deref().unwrap_or("Outside Git"));
        side.sessions.iter().for_each(|session| doc.field(&session.agent, PLAIN, &session.display_name));
        if side.sessions.is_empty() {
            doc.text(DIM, "no live session changed it here");
        }
    }
    "Overlap".into()
}

/// Adds the files of an item that tells of a conflict.
pub fn add_to_item(app: &App, doc: &mut Doc, item: &InboxItem) {
    let is_its = |it: &&Overlap| {
        let is_of_pair = it.sides.iter().map(|side| &side.name).eq(&item.sides) && it.machine == item.machine;
        let project = item.session.as_ref().and_then(|session| session.project.as_ref());
        let is_there = it.session_ids.contains(&item.session_id)
            || project.zip(it.project.as_ref()).is_some_and(|(one, other)| one.path == other.path);
        item.kind() == ItemKind::WorktreeOverlap && it.merge() == MergeOutcome::Conflict && is_of_pair && is_there
    };
    for overlap in known(app).filter(is_its).take(MOST_FILES) {
        doc.heading(&overlap.path);
        add_conflict(doc, overlap);
    }
}

fn known(app: &App) -> impl Iterator<Item = &Overlap> {
    app.known.overlaps.iter().flat_map(|view| &view.overlaps)
}

fn add_conflict(doc: &mut Doc, overlap: &Overlap) {
    overlap.reason.iter().for_each(|reason| doc.text(DIM, reason));
    let lines = conflict_lines::lay_out(overlap, doc.width);
    if !lines.is_empty() {
        doc.gap();
    }
    for line in lines {
        doc.line(line.into_iter().map(|(meaning, text)| span(tone(meaning), text)).collect());
    }
}
