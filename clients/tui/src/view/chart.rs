//! Bars for a time series, and a meter for one figure.

use driga_connect::machine_words::{BARS, GAP};
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::Canvas;
use super::text::{DIM, Spans, span};

/// Takes one share from 0 to 1 for each column. A column with no sample is dotted, and a zero is a thin dim line.
pub fn bars(canvas: &mut Canvas, area: Rect, shares: &[Option<f64>], style: Style) {
    let height = usize::from(area.height);
    for row in 0..height {
        let below = (height - 1 - row) * BARS.len();
        let glyph = |share: &Option<f64>| {
            let eighths = share.map(|share| (share.clamp(0.0, 1.0) * (height * BARS.len()) as f64).ceil() as usize);
            let (glyph, style) = match (eighths, below) {
                (None, 0) => (GAP, DIM),
                (Some(0), 0) => (BARS[0], DIM),
                (Some(eighths), _) if eighths > below => (BARS[(eighths - below).min(BARS.len()) - 1], style),
                _ => (' ', DIM),
            };
            span(style, glyph.encode_utf8(&mut [0; 4]))
        };
        canvas.line(area, row, &shares.iter().map(glyph).collect::<Vec<_>>());
    }
}

pub fn meter(share: f64, width: usize, style: Style) -> Spans {
    let filled = (share.clamp(0.0, 1.0) * width as f64).round() as usize;
    vec![span(style, "━".repeat(filled)), span(DIM, "─".repeat(width - filled))]
}
