use anstyle::Style;
use anyhow::Result;
use driga_connect::{queries, words};
use driga_proto::period::{self, Until};
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::{ExportUsageRequest, GetUsageRequest, Grouping, Spend, UsageQuery, UsageView};

use super::Scope;
use crate::ask::ask;
use crate::quota_lines;
use crate::session_table::print_where_driga_looked;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, PLAIN, Span, Ui, span};

const BAR_COLUMNS: f64 = 12.0;
/// Below this width, six columns of exact counts do not fit.
const COLUMNS_FOR_EXACT_COUNTS: usize = 92;
const COLUMNS_FOR_NAMES: usize = 26;

const GROUPINGS: [Grouping; 8] = {
    use Grouping::*;
    [Day, Week, Month, Agent, Model, Project, Branch, Session]
};

#[derive(clap::Args)]
pub struct Args {
    /// What each row stands for: day, week, month, agent, model, project, branch or session, or two as in project,day
    #[arg(long, value_parser = dimensions, default_value = "day")]
    by: (Grouping, Grouping),

    /// Count from then: 90m, 7d, today, yesterday, this-month, last-month, a date, a month (2026-12), or all [default: 30 days]
    #[arg(long, value_parser = queries::since, value_name = "WHEN")]
    since: Option<Millis>,

    /// Count up to then. A day or a month that it names is included, and a month with no --since is the whole period
    #[arg(long, value_parser = queries::until, value_name = "WHEN")]
    until: Option<Until>,

    /// Print the rows as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    #[command(flatten)]
    scope: Scope,
}

fn dimensions(text: &str) -> Result<(Grouping, Grouping), String> {
    let named = |word: &str| {
        let found = GROUPINGS.into_iter().find(|it| word.trim().eq_ignore_ascii_case(&it.word()));
        found.ok_or_else(|| format!("{word:?} is not one of {}", GROUPINGS.map(Grouping::word).join(", ")))
    };
    match text.split(',').map(named).collect::<Result<Vec<_>, _>>()?[..] {
        [by] => Ok((by, Grouping::Unspecified)),
        [by, then_by] if by != then_by => Ok((by, then_by)),
        _ => Err("expected one dimension, or two that differ".into()),
    }
}

pub async fn run(Args { by: (by, then_by), since, until, csv, scope }: Args, ui: &mut Ui) -> Result<()> {
    let [since, until] = period::bounds(since, until).map_err(anyhow::Error::msg)?;
    let query = Some(UsageQuery {
        by: by.into(),
        then_by: then_by.into(),
        since: since.map(timestamp),
        until: until.map(timestamp),
        days: 0,
        project: scope.project,
        machine: scope.machine,
        time_zone: queries::time_zone(),
    });
    if csv {
        let request = ExportUsageRequest { query };
        let response = ask(ui, async |connection| connection.views().export_usage(request.clone()).await).await?;
        return ui.answer(&response, (&response.envelope, &response.data), |ui, _, it| ui.raw().extend(it.csv.bytes()));
    }
    let request = GetUsageRequest { query };
    let response = ask(ui, async |connection| connection.views().get_usage(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        match view.total {
            _ if !view.rows.is_empty() => print_table(ui, view),
            Some(_) => print_where_driga_looked(ui, envelope, &words::no_usage(view)),
            None => ui.hanging(&[], CAUTION, &words::no_usage(view)),
        }
        quota_lines::print(ui, &view.quotas);
        let partial = view.total.is_some_and(|total| total.cost_usd.is_some() && total.unpriced_tokens > 0);
        let filters = [
            view.project.as_ref().map(|project| format!("only project {}", ui.paths.abbreviate(project))),
            view.machine.as_ref().map(|machine| format!("only machine {machine}")),
        ];
        let notes = [
            view.period.as_ref().map(|period| format!("{}, {}", period.description, period.time_zone)),
            Some(format!("estimated at list prices of {}", view.prices_as_of)),
            partial.then(|| "\"at least\" leaves out tokens with no known price".into()),
        ];
        let notes = notes.into_iter().filter(|_| !view.rows.is_empty());
        ui.footer(envelope, filters.into_iter().chain(notes).flatten());
    })
}

/// The columns of one dimension's key and label. A column with nothing in it is not printed.
fn name_columns(by: Grouping) -> [Column; 2] {
    let (key, label) = match by {
        Grouping::Day => ("DAY", "ONLY"),
        Grouping::Week => ("WEEK OF", "ONLY"),
        Grouping::Month => ("MONTH", "ONLY"),
        Grouping::Agent => ("AGENT", ""),
        Grouping::Model => ("MODEL", ""),
        Grouping::Project => ("PROJECT", ""),
        Grouping::Branch => ("BRANCH", ""),
        Grouping::Session => ("ID", "SESSION"),
        Grouping::Unspecified => ("", ""),
    };
    [text(key).shrinks_to(26), text(label).shrinks_to(44)]
}

fn print_table(ui: &mut Ui, view: &UsageView) {
    let dimensions = [view.by(), view.then_by()];
    // Long names leave less room, so their figures are rounded sooner.
    let has_short_names = matches!(dimensions, [Grouping::Day | Grouping::Agent, Grouping::Unspecified]);
    let is_wide = ui.columns >= COLUMNS_FOR_EXACT_COUNTS + if has_short_names { 0 } else { COLUMNS_FOR_NAMES };
    let figure = if is_wide { words::exact } else { words::amount };
    let most = view.rows.iter().filter_map(|row| row.spend?.cost_usd).fold(0.0, f64::max);
    let cells = |style: Style, names: [String; 5], spend: Spend, last: Span| {
        let tokens = spend.tokens.unwrap_or_default();
        let cache = match is_wide {
            true => [figure(tokens.cache_read), figure(tokens.cache_write)],
            false => [figure(tokens.cache_read.saturating_add(tokens.cache_write)), String::new()],
        };
        let texts = names.into_iter().chain([figure(tokens.input), figure(tokens.output)]).chain(cache);
        let texts = texts.chain([figure(tokens.total()), words::cost(&spend)]);
        Row::Cells(texts.map(|text: String| span(style, text)).chain([last]).collect())
    };
    let named = |by: Grouping, key: &str, label: &str| match by {
        Grouping::Project => [ui.paths.abbreviate(key), String::new()],
        _ => [key.into(), label.into()],
    };
    // A session's id names its machine already.
    let names_machines =
        dimensions.contains(&Grouping::Project) && view.rows.iter().any(|row| row.machines != view.rows[0].machines);
    let mut rows = Vec::new();
    for row in &view.rows {
        let spend = row.spend.unwrap_or_default();
        let bar = span(DIM, "■".repeat((spend.cost_usd.unwrap_or(0.0) / most * BAR_COLUMNS).round() as usize));
        let [key, label] = named(view.by(), &row.key, row.label());
        let [then_key, then_label] = named(view.then_by(), row.then_key(), row.then_label());
        let machines = if names_machines { row.machines.join(", ") } else { String::new() };
        rows.push(cells(PLAIN, [key, label, then_key, then_label, machines], spend, bar));
    }
    let total = ["Total", "", "", "", ""].map(String::from);
    rows.push(cells(BOLD, total, view.total.unwrap_or_default(), span(CAUTION, &view.display_missing)));
    let figures = [
        text("MACHINE").shrinks_to(10),
        number("INPUT").dispensable(2),
        number("OUTPUT").dispensable(1),
        number(if is_wide { "CACHE READ" } else { "CACHE" }).dispensable(3),
        number("CACHE WRITE").dispensable(4),
        number("TOKENS"),
        number("COST"),
        if view.display_missing.is_empty() { text("").dispensable(5) } else { text("") },
    ];
    table::print(ui, &[dimensions.map(name_columns).as_flattened(), &figures].concat(), true, rows);
}
