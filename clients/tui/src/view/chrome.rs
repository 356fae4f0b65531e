//! The header, the status line, and the banner of a lost collector.

use driga_connect::{Tone, words};
use driga_proto::text::count;
use driga_proto::time::{SECOND, timestamp};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::canvas::Canvas;
use super::doc::Doc;
use super::text::*;
use super::{split_bottom, split_right};
use crate::keys::{self, Action};
use crate::state::{App, Dialog, Entry, Keys, Pane, Purpose, Tab, Target, View};

/// A watch repeats itself every 15 seconds.
const OVERDUE: i64 = 20 * SECOND;
/// In a narrower window the counts have a row of their own, below the tabs.
const COLUMNS_FOR_ONE_ROW: u16 = 110;
/// A window that is lower than this has no row to spare for them.
const ROWS_FOR_TWO_ROWS: u16 = 16;

pub fn header_height(window: Rect) -> u16 {
    1 + u16::from(window.width < COLUMNS_FOR_ONE_ROW && window.height >= ROWS_FOR_TWO_ROWS)
}

pub fn header(app: &App, canvas: &mut Canvas, area: Rect) {
    let mut rest = area.inner(Margin::new(1, 0));
    let mut put = |spans: Spans, action: Option<Action>| {
        let taken = canvas.line(rest, 0, &spans);
        action.into_iter().for_each(|action| canvas.target(taken, Target::Key(action)));
        rest = split_right(rest, rest.width.saturating_sub(taken.width + 2)).1;
    };
    if area.height > 1 || area.width >= COLUMNS_FOR_ONE_ROW {
        put(cell(BOLD, "driga"), None);
    }
    if app.is_demo {
        put(cell(CAUTION.reversed(), " demo "), None);
    }
    for (tab, name) in [
        (Tab::Flow, "Flow"),
        (Tab::Projects, "Projects"),
        (Tab::Machines, "Machines"),
        (Tab::Usage, "Usage"),
        (Tab::History, "History"),
    ] {
        let style = if app.tab == tab { FOCUS.bold().underlined() } else { PLAIN };
        put(vec![span(DIM, format!("{} ", tab as usize)), span(style, name)], Some(Action::Show(tab)));
    }
    if area.height > 1 {
        let row = area.inner(Margin::new(1, 0));
        canvas.line(row, 1, &counts(app, row.width.into()));
    } else {
        canvas.line_right(rest, 0, &counts(app, rest.width.into()));
    }
}

/// The sessions' counts and today's cost. Where room is short the calm states go first, then the cost, and what needs
/// a look goes last.
fn counts(app: &App, room: usize) -> Spans {
    let Some(flow) = &app.known.flow else { return Vec::new() };
    let style = |own| if app.known.lost.is_some() { DIM } else { own };
    // Unlike Flow's counts, these leave out a wait that was dismissed, or whose machine is unreachable.
    let counts = app.known.status.iter().flat_map(|status| &status.display_counts);
    let (urgent, calm): (Vec<_>, Vec<_>) =
        counts.partition(|it| matches!(it.state().into(), Tone::Accent | Tone::Caution));
    let [urgent, mut calm] =
        [urgent, calm].map(|counts| counts.iter().map(|it| span(style(tone(it.state())), &it.text)).collect::<Spans>());
    let cost =
        flow.today.map(|today| if today.requests == 0 { words::dollars(Some(0.0)) } else { words::cost(&today) });
    let cost = cost.map(|cost| span(style(PLAIN), words::with_missing(format!("{cost} today"), &flow.display_missing)));
    let all = |calm: &[Span<'static>]| [&urgent, calm, cost.as_slice()].concat();
    while columns(&phrases(all(&calm))) > room && calm.pop().is_some() {}
    phrases_within(all(&calm), room)
}

pub fn banner(app: &App, canvas: &mut Canvas, area: Rect) {
    let age = app.known.heard_at.map(|at| format!(" What is shown is {} old.", app.clock.age(Some(timestamp(at)))));
    let why = app.known.lost.as_deref().unwrap_or_default();
    let text = format!(" Reconnecting: {why}.{}", age.unwrap_or_default());
    let mut line = clip(cell(CAUTION.reversed(), text), area.width.into());
    line.push(span(CAUTION.reversed(), " ".repeat(usize::from(area.width).saturating_sub(columns(&line)))));
    canvas.line(area, 0, &line);
}

pub fn setup_hint(hint: &str, canvas: &mut Canvas, area: Rect) {
    canvas.line(area.inner(Margin::new(1, 0)), 0, &cell(FOCUS, hint));
}

pub fn status(app: &App, canvas: &mut Canvas, area: Rect, is_notice_above: bool) {
    let mut rest = area.inner(Margin::new(1, 0));
    let notice = app.notice.as_ref().filter(|notice| !is_notice_above && app.clock.now < notice.until);
    let filter = match &app.dialog {
        Some(Dialog::Entry(Entry { purpose: Purpose::Filter, text })) => Some(text),
        _ => None,
    };
    let mut standing = alarms(app);
    let waits_for = match &app.keys {
        Keys::Armed(armed) => {
            let keys =
                if armed.intent.plan_mode.is_some() { " · ←→ mode · Esc cancels " } else { " · Esc cancels " };
            Some((ACCENT, format!("Enter {}", armed.intent.sentence), keys))
        }
        Keys::Typing if app.dialog.is_none() && app.chat.has_keys && app.chat.acts_unasked() => {
            Some((CAUTION, "This chat acts without asking.".into(), " Press Tab to write "))
        }
        Keys::Typing if !app.has_text_box() => Some((CAUTION, "Typing is ignored here.".into(), " Press Esc ")),
        _ => None,
    };
    if filter.is_none()
        && waits_for.is_none()
        && notice.is_none_or(|notice| columns(&cell(PLAIN, &notice.text)) + 45 < area.width.into())
    {
        standing.extend(facts(app));
    }
    while standing.len() > 1 && standing.iter().map(|(it, _)| it.width() + 3).sum::<usize>() > rest.width.into() {
        standing.pop();
    }
    for (index, (phrase, target)) in standing.into_iter().enumerate().rev() {
        let taken = canvas.line_right(rest, 0, &[span(DIM, if index > 0 { " · " } else { "  " }), phrase]);
        target.into_iter().for_each(|target| canvas.target(taken, target));
        rest.width -= taken.width;
    }
    if let Some(text) = filter {
        canvas.line(rest, 0, &cell(FOCUS.bold(), "/"));
        canvas.text_area(split_right(rest, rest.width.saturating_sub(1)).1, text, true);
    } else if let Some((style, text, way_out)) = waits_for {
        let way_out = cell(style.reversed(), way_out);
        let room = usize::from(rest.width).saturating_sub(columns(&way_out)).max(1);
        canvas.line(rest, 0, &[clip(cell(style.reversed(), format!(" {text}")), room), way_out].concat());
    } else if let Some(notice) = notice {
        app.clock.changes_at(notice.until);
        canvas.line(rest, 0, &cell(tone(notice.tone), &notice.text));
    } else if app.search_box().is_some() {
        let keys = [(Action::Open, "open"), (Action::Down, "move"), (Action::Back, "leave the box")];
        canvas.line(rest, 0, &hints_within(app, &keys, rest.width.into()));
    } else if app.dialog.is_none() {
        let keys = [keys_to_hint(app), &[(Action::Help, "help")]].concat();
        canvas.line(rest, 0, &hints_within(app, &keys, rest.width.into()));
    }
}

/// The rows above the status line for a notice that is too long for it. There are none for a shorter one.
pub fn long_notice(app: &App, area: Rect) -> Doc {
    let mut doc = Doc::new(usize::from(area.width) - 2);
    let Some(notice) = app.notice.as_ref().filter(|notice| app.clock.now < notice.until) else { return doc };
    let (style, text) = (tone(notice.tone), &notice.text);
    if columns(&cell(style, text)) > doc.width {
        app.clock.changes_at(notice.until);
        // What follows a colon is often a command to copy, so it starts a row.
        let (lead, rest) = text.split_at(text.find(": ").map_or(0, |colon| colon + 2));
        for part in [lead.trim_end(), rest].into_iter().filter(|part| !part.is_empty()) {
            doc.spans(clip(cell(style, part), 2 * doc.width));
        }
    }
    doc
}

/// Names the mode that Enter would approve a plan into, in full, just above the status line.
pub fn plan_mode(app: &App, canvas: &mut Canvas, body: Rect) {
    let Some(mode) = app.keys.armed().and_then(|armed| armed.intent.plan_mode.as_ref()) else { return };
    let mut doc = Doc::new(usize::from(body.width) - 4);
    doc.text(PLAIN, &format!("Approve and {}", mode.label));
    let rows = split_bottom(body, doc.len()).1.inner(Margin::new(1, 0));
    for (row, line) in doc.lines_from(0).enumerate() {
        let padded = format!(" {}{}", line[0].content, " ".repeat(doc.width + 1 - columns(line).min(doc.width)));
        canvas.line(rows, row, &cell(Style::reset().patch(ACCENT).reversed(), padded));
    }
}

/// What must show whether or not Chat's panel does.
fn alarms(app: &App) -> Vec<(Span<'static>, Option<Target>)> {
    let others = app.chat.list.conversations.iter().filter(|it| Some(&it.id) != app.chat.id().as_ref());
    let conversations: Vec<_> = app.chat.current.iter().chain(others).collect();
    let timers = conversations.iter().filter_map(|it| Some((it.full_auto_until?, *it)));
    let timer = timers.max_by_key(|(until, _)| until.seconds);
    let timer =
        timer.map(|(until, it)| (span(DANGER.reversed(), format!(" Full auto {} ", app.clock.countdown(until))), it));
    let waiting =
        conversations.iter().find(|it| it.pending_cards > 0).map(|it| (span(ACCENT, "◆ action waiting"), *it));
    timer.into_iter().chain(waiting).map(|(phrase, it)| (phrase, Some(Target::Conversation(it.id.clone())))).collect()
}

fn facts(app: &App) -> Vec<(Span<'static>, Option<Target>)> {
    let silent_since = app.known.heard_at.inspect(|at| app.clock.changes_at(at + OVERDUE));
    let silent_since = silent_since.filter(|at| app.clock.now >= at + OVERDUE).map(timestamp);
    let mode = match (app.mode(), silent_since) {
        _ if app.known.lost.is_some() => span(CAUTION, "disconnected · stale"),
        (None, _) => span(DIM, "connecting"),
        (_, Some(_)) => span(CAUTION, format!("stale · last heard {} ago", app.clock.age(silent_since))),
        (Some(mode), None) => span(DIM, words::mode(mode)),
    };
    let gaps = app.gaps().len();
    let chosen = app.scope.machine.as_ref().map(|name| format!("machine {name:.24}"));
    let machine = chosen.or(app.has_peers().then(|| "all machines".into()));
    let facts = [
        (!app.filter.is_empty()).then(|| (span(FOCUS, format!("/{:.24}", app.filter)), Some(Action::Filter))),
        app.scope.project.as_ref().map(|it| (span(FOCUS, format!("project {:.24}", app.paths.abbreviate(it))), None)),
        machine.map(|text| (span(FOCUS, text), Some(Action::Machine))),
        (gaps > 0).then(|| (span(CAUTION, format!("! {}", count(gaps, "gap"))), Some(Action::Gaps))),
        Some((mode, None)),
    ];
    facts.into_iter().flatten().map(|(phrase, action)| (phrase, action.map(Target::Key))).collect()
}

/// Those that do not fit are left out, from the last but one.
pub fn hints_within(app: &App, actions: &[(Action, &str)], room: usize) -> Spans {
    let labelled = actions.iter().filter_map(|&(action, what)| Some((keys::label(app.places(), action)?, BOLD, what)));
    let mut keys: Vec<_> = labelled.collect();
    while keys.len() > 1 && columns(&hints(&keys)) > room {
        keys.remove(keys.len() - 2);
    }
    hints(&keys)
}

fn keys_to_hint(app: &App) -> &'static [(Action, &'static str)] {
    use Action::*;
    match (app.pane, app.view) {
        _ if app.chat.has_keys => &[],
        _ if app.known.lost.is_some() && !app.is_demo => {
            &[(GoPrivate, "continue without the collector"), (Quit, "quit")]
        }
        _ if app.diff.is_some() => &[
            (Back, "back"),
            (NextPane, "next file"),
            (Reply, "reply"),
            (Log, "read"),
            (OpenTool, "edit"),
            (NextView, "scope"),
            (Open, "file alone"),
        ],
        _ if app.log.is_some() => &[
            (Back, "back"),
            (Reply, "reply"),
            (Diff, "diff"),
            (Open, "unfold"),
            (PreviousReference, "previous message"),
        ],
        (Pane::Shelf, _) => &[
            (Open, "open"),
            (Log, "read"),
            (Diff, "diff"),
            (Jump, "jump"),
            (ShowPast, "past items"),
            (Chat, "chat"),
            (Back, "back"),
        ],
        (Pane::Sessions, View::Map) => &[
            (Open, "open"),
            (Log, "read"),
            (Diff, "diff"),
            (Reply, "reply"),
            (NextView, "view"),
            (Jump, "jump"),
            (Chat, "chat"),
            (Filter, "find"),
            (Toggle, "fold"),
            (CopyResume, "copy resume"),
            (Stop, "stop"),
            (Mute, "mute"),
        ],
        (Pane::Sessions, View::Timeline) => &[
            (Window, "time span"),
            (NextView, "view"),
            (Open, "open"),
            (Log, "read"),
            (Diff, "diff"),
            (Reply, "reply"),
            (Jump, "jump"),
            (Chat, "chat"),
            (Filter, "find"),
        ],
        (Pane::Sessions, View::Sessions) => &[
            (Sort, "sort"),
            (NextView, "view"),
            (Open, "open"),
            (Log, "read"),
            (Diff, "diff"),
            (Reply, "reply"),
            (Reverse, "reverse"),
            (Jump, "jump"),
            (Chat, "chat"),
            (Filter, "find"),
        ],
        (Pane::Loads, _) => {
            &[(NextPane, "next pane"), (Open, "open"), (Stop, "stop"), (Jump, "jump"), (Chat, "chat"), (Filter, "find")]
        }
        (Pane::Usage, _) => &[(NextView, "group"), (Window, "period"), (Filter, "find"), (Chat, "chat")],
        (Pane::Results, _) => &[
            (Filter, "search"),
            (Open, "read"),
            (Diff, "diff"),
            (Resume, "resume"),
            (NextReference, "next excerpt"),
            (Back, "clear"),
        ],
        (Pane::Orphans, _) => &[(NextPane, "next pane"), (Stop, "kill"), (Open, "open"), (Chat, "chat")],
        (Pane::Cleanup, _) => &[(NextPane, "next pane"), (Remove, "remove"), (Open, "open"), (Chat, "chat")],
        (Pane::Projects, _) => {
            &[(NextPane, "next pane"), (Open, "open"), (Chat, "chat"), (Filter, "find"), (Mute, "mute")]
        }
        _ => &[(NextPane, "next pane"), (Open, "open"), (Chat, "chat"), (Filter, "find")],
    }
}
