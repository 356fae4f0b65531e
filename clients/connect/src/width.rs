//! Measures and cuts text by the columns it takes in a terminal.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub fn width(text: &str) -> usize {
    text.width()
}

/// Ends with `…` when anything is left out.
pub fn truncate(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return Cow::Borrowed(text);
    }
    Cow::Owned(if columns == 0 { String::new() } else { format!("{}…", &text[..fitting(text, columns - 1)]) })
}

/// Cuts the middle out of a name, because similar names differ at their start or at their end.
pub fn truncate_middle(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns || columns < 3 {
        return truncate(text, columns);
    }
    let start = &text[..fitting(text, (columns - 1) / 2)];
    let mut ends = text.grapheme_indices(true).map(|(index, _)| &text[index..]);
    let end = ends.find(|end| start.width() + end.width() < columns).unwrap_or_default();
    Cow::Owned(format!("{start}…{end}"))
}

/// Breaks a line into lines that fit, at spaces where it can. Joined, they are the text again.
pub fn wrap(mut text: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let fits = fitting(text, columns.max(2));
        if fits == text.len() || fits == 0 {
            lines.push(text);
            return lines;
        }
        let (line, rest) = text.split_at(text[..fits].rfind(' ').map_or(fits, |space| space + 1));
        lines.push(line);
        text = rest;
    }
}

/// How many bytes from the start fit.
fn fitting(text: &str, columns: usize) -> usize {
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > columns
    });
    overflow.map_or(text.len(), |(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_fits_any_width() {
        let text = "größe 日本語 👩‍👩‍👧 e\u{301}e\u{301} averyveryverylongword 🚀";
        for columns in 0..60 {
            assert!(width(&truncate(text, columns)) <= columns, "{columns}");
            assert!(width(&truncate_middle(text, columns)) <= columns, "{columns}");
            let lines = wrap(text, columns);
            assert_eq!(lines.concat(), text);
            assert!(lines.iter().all(|line| width(line) <= columns.max(2)), "{lines:?}");
        }
        assert_eq!(truncate("日本語", 4), "日…");
    }
}
