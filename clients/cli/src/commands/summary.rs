use anyhow::Result;
use driga_connect::{inbox_words, queries, words};
use driga_proto::time;
use driga_proto::v1::{GetSummaryRequest, State, SummaryQuery};

use super::Scope;
use crate::ask::ask;
use crate::table::{self, Row};
use crate::ui::{ACCENT, BOLD, DIM, PLAIN, Ui, span};
use crate::{quota_lines, session_table};

/// So that the summary stays one screen. Those that need the user are never left out.
const MOST_ROWS: usize = 14;

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(Args { scope }: Args, ui: &mut Ui) -> Result<()> {
    let query = SummaryQuery { project: scope.project, machine: scope.machine, time_zone: queries::time_zone() };
    let request = GetSummaryRequest { query: Some(query) };
    let response = ask(ui, async |connection| connection.views().get_summary(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        let now = time::now();
        let today = view.today.filter(|today| today.requests > 0).map(|today| {
            let tokens = words::amount(today.tokens.unwrap_or_default().total());
            let cost = today.cost_usd.map(|_| format!("{}, ", words::cost(&today))).unwrap_or_default();
            span(PLAIN, words::with_missing(format!("{cost}{tokens} tokens today"), &view.display_missing))
        });
        let shown = &view.others[..view.others.len().min(MOST_ROWS.saturating_sub(view.needs_you.len()))];
        let needs_you = view.needs_you.len() as u32 + view.chats_waiting;
        if needs_you == 0 && view.others.is_empty() {
            session_table::print_where_driga_looked(ui, envelope, "No live sessions.");
            today.into_iter().for_each(|today| [vec![], vec![today]].iter().for_each(|line| ui.line(line)));
        } else {
            let counts = view.counts.unwrap_or_default();
            let calm = (needs_you + counts.unknown == 0).then(|| span(BOLD, "Nobody needs you"));
            ui.phrases(calm.into_iter().chain(session_table::counts(&view.display_counts)).chain(today));
            inbox_words::chats_waiting(view.chats_waiting).iter().for_each(|line| ui.hanging(&[], PLAIN, line));
            let mut rows = Vec::new();
            for (heading, sessions) in
                [(span(ACCENT, "Needs you"), &view.needs_you[..]), (span(BOLD, "Other sessions"), shown)]
            {
                if !sessions.is_empty() {
                    rows.extend([Row::Across(span(PLAIN, "")), Row::Across(heading)]);
                    rows.extend(session_table::rows(sessions, ui.columns / 6, now));
                }
            }
            let hidden = view.others.len() - shown.len();
            rows.extend((hidden > 0).then(|| Row::Across(span(DIM, format!("and {hidden} more in `driga agents`")))));
            table::print(ui, session_table::BRIEF_COLUMNS, false, rows);
        }
        quota_lines::print(ui, &view.quotas);
        let is_plain = view.needs_you.iter().all(|lead| lead.state() == State::Waiting);
        let why = (!is_plain).then(|| "`driga inbox` says why each needs you".into());
        ui.footer(envelope, session_table::legend(view.needs_you.iter().chain(shown)).chain(why));
    })
}
