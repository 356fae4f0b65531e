//! Sessions as rows, for `agents` and `summary`.

use driga_connect::session_words::{self, detail, is_marked, twigs};
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::time::Millis;
use driga_proto::v1::{CountPhrase, Envelope, Session, State};

use crate::table::{Column, Row, number, text};
use crate::ui::{ACCENT, BOLD, DIM, PLAIN, Span, Ui, span, state_style};

/// More finished workers than this under one lead are folded into a line.
const MOST_FINISHED_WORKERS: usize = 5;

pub const INFERRED: &str = "~ inferred, not reported by the agent";

pub const COLUMNS: &[Column] = &[
    text("ID"),
    text("STATE"),
    text("DETAIL").shrinks_to(22).dispensable(2),
    number("FOR").dispensable(3),
    text("SESSION").shrinks_to(24),
    text("AGENT").dispensable(4).or_below(),
    text("PROJECT").dispensable(4).or_below(),
    text("BRANCH").dispensable(5).or_below(),
    number("CONTEXT").dispensable(6),
    number("TOKENS").dispensable(8),
    number("COST").dispensable(7),
];

/// For the summary, which has no headings or figures and gives each session one line.
pub const BRIEF_COLUMNS: &[Column] = &[
    COLUMNS[0],
    COLUMNS[1],
    COLUMNS[2].shrinks_to(16),
    COLUMNS[3],
    COLUMNS[4].shrinks_to(20),
    text("AGENT").dispensable(4),
    text("PROJECT").dispensable(1),
    text("BRANCH").shrinks_to(12).dispensable(5),
];

/// Takes sessions in the collector's order: each lead, then its workers depth first.
pub fn rows(sessions: &[Session], project_columns: usize, now: Millis) -> Vec<Row> {
    fold(sessions, MOST_FINISHED_WORKERS, project_columns, now)
}

pub fn unfolded_rows(sessions: &[Session], now: Millis) -> Vec<Row> {
    fold(sessions, usize::MAX, usize::MAX, now)
}

fn fold(sessions: &[Session], most_finished: usize, project_columns: usize, now: Millis) -> Vec<Row> {
    let mut rows = Vec::new();
    for family in sessions.chunk_by(|_, next| next.depth > 0) {
        let is_finished =
            |session: &Session| session.depth > 0 && matches!(session.state(), State::Idle | State::Ended);
        let mut shown = Vec::new();
        let (mut finished, mut folded) = (0, 0);
        for (index, session) in family.iter().enumerate() {
            let has_workers = family.get(index + 1).is_some_and(|next| next.depth > session.depth);
            finished += usize::from(is_finished(session));
            if is_finished(session) && !has_workers && finished > most_finished {
                folded += 1
            } else {
                shown.push(session)
            }
        }
        let depths: Vec<_> = shown.iter().map(|session| session.depth).chain((folded > 0).then_some(1)).collect();
        rows.extend(
            shown.iter().zip(twigs(&depths)).map(|(session, twigs)| row(session, &twigs, project_columns, now)),
        );
        if folded > 0 {
            let note = span(DIM, format!("└ {}", count(folded, "more finished worker")));
            rows.push(Row::Cells([vec![Span::default(); 4], vec![note]].concat()));
        }
    }
    rows
}

fn row(session: &Session, tree: &str, project_columns: usize, now: Millis) -> Row {
    let is_lead = session.depth == 0;
    let quiet = if session.live && is_lead { PLAIN } else { DIM };
    let for_leads = |text: String| span(quiet, if is_lead { text } else { String::new() });
    let name_style = if session.state() == State::Waiting {
        BOLD
    } else if session.live {
        PLAIN
    } else {
        DIM
    };
    Row::Cells(vec![
        span(DIM, &session.id),
        state(session),
        span(if session.state() == State::Waiting { ACCENT } else { quiet }, detail(session)),
        span(quiet, words::age(session.state_since, now)),
        span(name_style, format!("{tree}{}", session.display_name)),
        for_leads(session.agent.clone()),
        for_leads(words::project_within(session.project.as_ref(), project_columns)),
        for_leads(session.branch.clone().unwrap_or_default()),
        span(quiet, words::context(session)),
        span(quiet, session.tokens.map_or(words::MISSING.into(), |tokens| words::amount(tokens.total()))),
        span(quiet, words::dollars(session.cost_usd)),
    ])
}

pub fn state(session: &Session) -> Span {
    match words::stale(session.stale_since, driga_proto::time::now()) {
        Some(stale) => span(DIM, format!("{}, {stale}", session_words::state(session))),
        None => span(state_style(session.state()), session_words::state(session)),
    }
}

pub fn counts(counts: &[CountPhrase]) -> Vec<Span> {
    counts.iter().map(|count| span(state_style(count.state()), &count.text)).collect()
}

/// Explains the marks that these rows use.
pub fn legend<'a>(mut sessions: impl Iterator<Item = &'a Session> + Clone) -> impl Iterator<Item = String> {
    let inferred = sessions.clone().any(is_marked).then(|| INFERRED.into());
    inferred
        .into_iter()
        .chain(sessions.any(|session| !session.background.is_empty()).then(|| "& runs in the background".into()))
}

pub fn print_where_driga_looked(ui: &mut Ui, envelope: &Envelope, headline: &str) {
    ui.hanging(&[], BOLD, headline);
    ui.line(&[]);
    ui.hanging(&[], PLAIN, "Driga looked in the process table and in:");
    for (source, path) in envelope.sources.iter().flat_map(|source| source.paths.iter().map(move |path| (source, path)))
    {
        let path = ui.paths.abbreviate(path);
        ui.hanging(&[span(DIM, format!("  {:<8} ", source.name))], PLAIN, &path);
    }
}
