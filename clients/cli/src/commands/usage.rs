use anstyle::Style;
use anyhow::Result;
use driga_connect::{queries, words};
use driga_proto::time::{self, Millis, timestamp};
use driga_proto::v1::{GetUsageRequest, Grouping, Spend, UsageQuery, UsageView};

use super::Scope;
use crate::ask::ask;
use crate::session_table::print_where_driga_looked;
use crate::table::{self, Row, number, text};
use crate::ui::{BOLD, DIM, PLAIN, Span, Ui, span};

const BAR_COLUMNS: f64 = 12.0;
/// Below this width, six columns of exact counts do not fit.
const COLUMNS_FOR_EXACT_COUNTS: usize = 92;
const COLUMNS_FOR_NAMES: usize = 26;

#[derive(clap::Args)]
pub struct Args {
    /// What each row stands for
    #[arg(long, value_enum, default_value_t = By::Day)]
    by: By,

    /// Count from then: 90m, 30d, today, yesterday, a date, or all
    #[arg(long, value_parser = queries::since, value_name = "WHEN", default_value = "30d")]
    since: Millis,

    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Day,
    Agent,
    Model,
    Project,
    Session,
}

pub async fn run(Args { by, since, scope }: Args, ui: &mut Ui) -> Result<()> {
    let (grouping, heading) = match by {
        By::Day => (Grouping::Day, "DAY"),
        By::Agent => (Grouping::Agent, "AGENT"),
        By::Model => (Grouping::Model, "MODEL"),
        By::Project => (Grouping::Project, "PROJECT"),
        By::Session => (Grouping::Session, "ID"),
    };
    let (since, time_zone) = (Some(timestamp(since)), queries::time_zone());
    let query = UsageQuery { by: grouping.into(), since, project: scope.project, machine: scope.machine, time_zone };
    let request = GetUsageRequest { query: Some(query) };
    let response = ask(ui, async |connection| connection.views().get_usage(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if view.rows.is_empty() {
            print_where_driga_looked(ui, envelope, "No model requests in that time.");
            return ui.footer(envelope, []);
        }
        print_table(ui, heading, view);
        if !view.quotas.is_empty() {
            ui.line(&[]);
            view.quotas.iter().for_each(|quota| ui.hanging(&[], PLAIN, &words::quota(quota, time::now())));
        }
        let partial = view.total.is_some_and(|total| total.cost_usd.is_some() && total.unpriced_tokens > 0);
        let notes = [
            Some(format!("estimated at list prices of {}", view.prices_as_of)),
            partial.then(|| "+ some tokens unpriced".into()),
        ];
        ui.footer(envelope, notes.into_iter().flatten());
    })
}

fn print_table(ui: &mut Ui, heading: &'static str, view: &UsageView) {
    // Long names leave less room, so their figures are rounded sooner.
    let names = if matches!(view.by(), Grouping::Day | Grouping::Agent) { 0 } else { COLUMNS_FOR_NAMES };
    let is_wide = ui.columns >= COLUMNS_FOR_EXACT_COUNTS + names;
    let figure = if is_wide { words::exact } else { words::amount };
    let most = view.rows.iter().filter_map(|row| row.spend?.cost_usd).fold(0.0, f64::max);
    let cells = |style: Style, key: &str, label: &str, spend: Spend, bar: Span| {
        let tokens = spend.tokens.unwrap_or_default();
        let cache = match is_wide {
            true => [figure(tokens.cache_read), figure(tokens.cache_write)],
            false => [figure(tokens.cache_read.saturating_add(tokens.cache_write)), String::new()],
        };
        let texts = [key.into(), label.into(), figure(tokens.input), figure(tokens.output)].into_iter().chain(cache);
        let texts = texts.chain([figure(tokens.total()), words::cost(&spend)]);
        Row::Cells(texts.map(|text: String| span(style, text)).chain([bar]).collect())
    };
    let mut rows = Vec::new();
    for row in &view.rows {
        let spend = row.spend.unwrap_or_default();
        let bar = span(DIM, "■".repeat((spend.cost_usd.unwrap_or(0.0) / most * BAR_COLUMNS).round() as usize));
        rows.push(match view.by() {
            Grouping::Project => cells(PLAIN, &ui.paths.abbreviate(&row.key), "", spend, bar),
            _ => cells(PLAIN, &row.key, row.label.as_deref().unwrap_or_default(), spend, bar),
        });
    }
    rows.push(cells(BOLD, "Total", "", view.total.unwrap_or_default(), Span::default()));
    let columns = [
        text(heading).shrinks_to(26),
        text("SESSION").shrinks_to(24),
        number("INPUT").dispensable(2),
        number("OUTPUT").dispensable(1),
        number(if is_wide { "CACHE READ" } else { "CACHE" }).dispensable(3),
        number("CACHE WRITE").dispensable(4),
        number("TOKENS"),
        number("COST"),
        text("").dispensable(5),
    ];
    table::print(ui, &columns, true, rows);
}
