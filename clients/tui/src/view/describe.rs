//! The whole text of whatever can be opened.

use driga_connect::{git_words, inbox_words};
use driga_proto::text::{bytes, count};
use driga_proto::v1::{Candidate, InboxItem, ItemKind, Orphan, Prompt, Repository};

use super::doc::Doc;
use super::text::*;
use super::{approval, overlap, projects, session, shelf};
use crate::keys::{self, Place, Tab};
use crate::state::{App, Subject, prompts};

const HELP_COLUMN: usize = 56;
const KEYS_COLUMNS: usize = 16;

/// Gives a title and the text.
pub fn subject(app: &App, subject: &Subject, width: usize) -> (String, Doc) {
    let mut doc = Doc::new(width);
    let title = match subject {
        Subject::Help => Some(help(app, &mut doc)),
        Subject::Gaps => Some(gaps(app, &mut doc)),
        Subject::Session(id) => Some(session::describe(app, &mut doc, id, true)),
        Subject::Prompt(id) => app.prompt(id).map(|it| prompt(app, &mut doc, it)),
        Subject::Item(id) => app.item(id).map(|it| item(app, &mut doc, it)),
        Subject::Card(id) => app.chat.pending_cards().find(|card| card.id == *id).map(|card| {
            doc.spans(approval::standing(card));
            approval::card(app, &mut doc, card);
            "Chat wants to act".into()
        }),
        Subject::Project { path, machine } => app.repository(path, machine).map(|it| project(app, &mut doc, it)),
        Subject::Overlap(it) => Some(overlap::describe(app, &mut doc, it)),
        Subject::Orphan(id) => app.orphan(id).map(|it| orphan(app, &mut doc, it)),
        Subject::Candidate(id) => app.candidate(id).map(|it| candidate(app, &mut doc, it)),
    };
    if title.is_none() {
        doc.text(DIM, "This is no longer there.");
    }
    (title.unwrap_or("Gone".into()), doc)
}

/// The keys of the view behind the help come first.
fn help(app: &App, doc: &mut Doc) -> String {
    let here = match app.tab {
        _ if app.chat.has_keys => Place::Chat,
        _ if app.diff.is_some() => Place::Diff,
        _ if app.log.is_some() => Place::Log,
        Tab::Flow => Place::Shelf,
        Tab::Projects => Place::Anywhere,
        Tab::Machines => Place::Machines,
        Tab::Usage => Place::Usage,
        Tab::History => Place::History,
    };
    let mut places: Vec<_> = keys::MAP.iter().filter(|(_, heading, _)| !heading.is_empty()).collect();
    places.sort_by_key(|(place, ..)| *place != here);
    let mut sections = Vec::new();
    for (_, heading, bindings) in places {
        let line = |it: &keys::Binding| {
            let keys = it.keys.join(", ");
            let keys = if keys.chars().count() > KEYS_COLUMNS { it.keys[0] } else { &keys };
            let keys = if it.action.needs_enter() { format!("{} then enter", it.keys[0]) } else { keys.into() };
            vec![span(FOCUS, format!("{keys:<KEYS_COLUMNS$} ")), span(PLAIN, it.help)]
        };
        sections.push(
            [cell(BOLD, heading)].into_iter().chain(bindings.iter().map(line)).chain([Vec::new()]).collect::<Vec<_>>(),
        );
    }
    let total: usize = sections.iter().map(Vec::len).sum();
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for section in sections {
        if doc.width < 2 * HELP_COLUMN || left.len() * 2 < total { left.extend(section) } else { right.extend(section) }
    }
    left.pop();
    let mut right = right.into_iter();
    for line in left {
        let beside =
            right.next().map(|beside| [vec![blank(HELP_COLUMN.saturating_sub(columns(&line)))], beside].concat());
        doc.line([line, beside.unwrap_or_default()].concat());
    }
    "Keys".into()
}

fn gaps(app: &App, doc: &mut Doc) -> String {
    let gaps = app.gaps();
    if gaps.is_empty() {
        doc.text(PLAIN, "Driga has found no gaps in what it can see.");
    }
    for gap in gaps {
        doc.gap();
        doc.field(&gap.source, CAUTION, &gap.message);
        doc.field("", PLAIN, &gap.fix);
    }
    doc.heading("Where Driga looks");
    for source in app.known.envelopes.get(&crate::link::Watch::Flow).iter().flat_map(|envelope| &envelope.sources) {
        source.paths.iter().for_each(|path| doc.field(&source.name, PLAIN, &app.paths.abbreviate(path)));
    }
    "Coverage gaps".into()
}

pub fn asker(app: &App, doc: &mut Doc, prompt: &Prompt) -> String {
    let session = prompt.session.clone().unwrap_or_default();
    let topic = span(ACCENT, format!("◆ {}", &prompt.display_topic));
    doc.spans(phrases([topic, span(PLAIN, shelf::place(&session)), span(DIM, app.clock.age(prompt.asked_at))]));
    doc.gap();
    prompt.display_asker.clone()
}

fn prompt(app: &App, doc: &mut Doc, prompt: &Prompt) -> String {
    let title = asker(app, doc, prompt);
    approval::prompt(app, doc, prompt);
    title
}

fn item(app: &App, doc: &mut Doc, item: &InboxItem) -> String {
    let place = item.session.as_ref().map(shelf::place).unwrap_or_default();
    let kind = span(tone(inbox_words::tone(item)), inbox_words::kind(item));
    let pending = span(CAUTION, if item.ack_pending { "ack pending" } else { "" });
    doc.spans(phrases([kind, span(PLAIN, place), span(DIM, format!("{} ago", app.clock.age(item.at))), pending]));
    doc.gap();
    match (&item.call, app.known.reply.as_ref().filter(|reply| Some(&reply.id) == item.entry_id.as_ref())) {
        (Some(call), _) => approval::call(app, doc, call),
        (None, Some(reply)) => doc.add(super::markdown::reply(&app.memo, &reply.text, doc.width)),
        (None, None) => doc.text(PLAIN, &inbox_words::detail(item)),
    }
    overlap::add_to_item(app, doc, item);
    if item.kind() == ItemKind::CutOff {
        doc.gap();
        item.others
            .iter()
            .for_each(|it| doc.spans(phrases([span(PLAIN, &it.display_name), span(DIM, shelf::place(it))])));
    }
    if item.entry_id.is_some() || (item.is_wait() && !item.is_history()) {
        doc.text(DIM, &prompts::advice(item));
    }
    if let Some(session) = app.session(&item.session_id) {
        doc.gap();
        doc.spans(vec![span(BOLD, &session.display_name), span(DIM, "  as it is now")]);
        session::describe(app, doc, &item.session_id, item.entry_id.is_none());
    }
    Some(item.display_names.clone()).filter(|names| !names.is_empty()).unwrap_or("This machine".into())
}

fn project(app: &App, doc: &mut Doc, project: &Repository) -> String {
    let sessions = format!("{} in 30 days", count(project.recent_sessions, "session"));
    let stale = projects::stale(app, project);
    doc.spans(phrases([
        span(PLAIN, sessions),
        span(PLAIN, git_words::cost(project).unwrap_or_default()),
        span(CAUTION, stale),
    ]));
    doc.field("at risk", CAUTION, &project.display_risk);
    doc.field("unpushed", PLAIN, &git_words::unpushed_branches(project));
    if let Some(summary) = &project.summary {
        doc.gap();
        doc.spans(vec![span(BOLD, "Summary"), span(DIM, format!("  {} ago", app.clock.age(summary.written_at)))]);
        doc.add(super::markdown::reply(&app.memo, &summary.text, doc.width));
    }
    for checkout in &project.checkouts {
        doc.heading(&app.paths.abbreviate(&checkout.path));
        doc.field("branch", PLAIN, &git_words::tracking(checkout));
        doc.field("commits", PLAIN, &checkout.display_standing);
        doc.field("changes", PLAIN, &checkout.display_changes);
        doc.field("at risk", CAUTION, &checkout.display_risk);
        let (merge_tone, merge) = git_words::merge(checkout);
        doc.field("merge", tone(merge_tone), &merge);
        doc.field("unreadable", CAUTION, checkout.failure());
        doc.field("files", PLAIN, &git_words::files(checkout));
        for (index, session) in checkout.sessions.iter().enumerate() {
            doc.field(if index == 0 { "sessions" } else { "" }, PLAIN, &session.display_name);
        }
        for (index, commit) in checkout.commits.iter().enumerate() {
            let line = format!("{:.7} {:>4}  {}", commit.id, app.clock.age(commit.at), commit.subject());
            doc.field(if index == 0 { "recent" } else { "" }, PLAIN, &line);
        }
    }
    project.name.clone()
}

fn orphan(app: &App, doc: &mut Doc, orphan: &Orphan) -> String {
    let session = orphan.session.clone().unwrap_or_default();
    doc.field("left by", PLAIN, &format!("{} · {} {}", &session.display_name, session.agent, orphan.session_id));
    doc.field("evidence", PLAIN, &orphan.evidence);
    doc.field("directory", PLAIN, &app.paths.abbreviate(orphan.cwd()));
    doc.field("protected", CAUTION, orphan.refusal());
    doc.heading("Processes");
    orphan.tree.iter().for_each(|tree| approval::processes(app, doc, &tree.processes));
    orphan.name.clone()
}

pub fn candidate(app: &App, doc: &mut Doc, candidate: &Candidate) -> String {
    doc.field("path", BOLD, &app.paths.abbreviate(&candidate.path));
    doc.field("repository", PLAIN, &app.paths.abbreviate(&candidate.repository));
    doc.field("branch", PLAIN, candidate.branch.as_deref().unwrap_or("detached"));
    doc.field("size", PLAIN, &candidate.size_bytes.map(bytes).unwrap_or_default());
    doc.field("idle for", PLAIN, &app.clock.age(candidate.active_at));
    for (index, reason) in candidate.reasons.iter().enumerate() {
        doc.field(if index == 0 { "not ready" } else { "" }, CAUTION, reason);
    }
    "Worktree".into()
}
