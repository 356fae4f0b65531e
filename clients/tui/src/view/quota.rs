//! The header's last row: each subscription's limits, in as much detail as fits.

use driga_connect::quota_words;
use driga_proto::time::with_local_times;
use driga_proto::v1::Quota;
use ratatui::layout::{Margin, Rect};

use super::canvas::Canvas;
use super::chart;
use super::text::*;
use crate::state::App;

const METER_COLUMNS: usize = 8;

/// From the most detail to the least.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Everything,
    TightestOutlooks,
    NoMeters,
    OnlyTightest,
    OnlyWarnings,
    OnlyFigures,
}

fn quotas(app: &App) -> &[Quota] {
    app.known.flow.as_ref().map_or(&[], |flow| &flow.quotas)
}

/// No row is spent on users who have no subscription.
pub fn height(app: &App) -> u16 {
    quotas(app).iter().any(|quota| !quota.expired).into()
}

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    use Detail::*;
    let area = area.inner(Margin::new(1, 0));
    let levels = [Everything, TightestOutlooks, NoMeters, OnlyTightest, OnlyWarnings].into_iter();
    let fitting = levels.map(|detail| row(quotas(app), detail)).find(|row| columns(row) <= area.width.into());
    let figures = fitting.unwrap_or_else(|| row(quotas(app), OnlyFigures));
    let spare = usize::from(area.width).saturating_sub(columns(&figures));
    let label = ["Quota used: ", "Used: "].into_iter().find(|label| label.len() <= spare);
    canvas.line(area, 0, &[cell(DIM, label.unwrap_or_default()), figures].concat());
    if app.known.lost.is_some() {
        canvas.fade(area);
    }
}

fn row(quotas: &[Quota], detail: Detail) -> Spans {
    let mut row = Spans::new();
    for account in quota_words::accounts(quotas) {
        row.extend((!row.is_empty()).then(|| span(DIM, " │ ")));
        row.push(span(PLAIN, &account[0].display_account));
        let shown = account
            .into_iter()
            .filter(|quota| quota.display_first || quota.display_caution || detail < Detail::OnlyTightest);
        for (index, quota) in shown.enumerate() {
            row.push(span(DIM, format!("{}{} ", if index == 0 { " " } else { " · " }, quota.display_window)));
            row.extend(window(quota, detail));
        }
    }
    row
}

fn window(quota: &Quota, detail: Detail) -> Spans {
    let (meter, figure, note) = if quota.display_caution { (CAUTION, CAUTION, CAUTION) } else { (FOCUS, BOLD, DIM) };
    let mut spans = Spans::new();
    if detail < Detail::NoMeters {
        spans.extend(chart::meter(quota.used_percent / 100.0, METER_COLUMNS, meter));
        spans.push(span(PLAIN, " "));
    }
    spans.push(span(figure, &quota.display_used));
    let outlook = match detail {
        Detail::Everything => quota_words::outlook(quota),
        Detail::OnlyFigures => String::new(),
        Detail::OnlyWarnings if !quota.display_caution => with_local_times(&quota.display_reset),
        _ if quota.display_first => quota_words::outlook(quota),
        _ => String::new(),
    };
    spans.extend((!outlook.is_empty()).then(|| span(note, format!(" {outlook}"))));
    spans
}
