//! Keeps a few of a session's matches as excerpts, and says when no further match could change them.

use std::ops::Range;

use driga_model::evidence::EntryId;
use driga_proto::v1::{Highlight, SearchExcerpt};

use super::terms::{TermSet, Terms};

const MOST_EXCERPTS: usize = 3;
/// In characters.
const LEAD_IN: usize = 60;
const LENGTH: usize = 240;

/// Some terms, and perhaps an edit of the wanted file.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Found {
    pub terms: TermSet,
    pub edit: bool,
}

impl Found {
    pub const EDIT: Self = Self { terms: 0, edit: true };

    fn with(self, other: Self) -> Self {
        Self { terms: self.terms | other.terms, edit: self.edit || other.edit }
    }

    fn includes(self, other: Self) -> bool {
        self.with(other) == self
    }
}

struct Kept {
    /// Whether it is the first to show a term or an edit.
    is_first: bool,
    /// A call's input and results are one entry, and show once. An edit has none.
    entry: Option<EntryId>,
    excerpt: SearchExcerpt,
}

#[derive(Default)]
pub struct Matches {
    own: Found,
    /// In the history that a fork copied, which is not shown.
    copied: Found,
    kept: Vec<Kept>,
}

impl Matches {
    /// `excerpt` is given the terms that it should show.
    pub fn add(&mut self, found: Found, entry: EntryId, excerpt: impl FnOnce(TermSet) -> SearchExcerpt) {
        let (is_first, new_terms) = (!self.own.includes(found), found.terms & !self.own.terms);
        let entry = (!found.edit).then_some(entry);
        let is_shown = entry.is_some() && self.kept.iter().any(|kept| kept.entry == entry);
        self.own = self.own.with(found);
        if is_first
            && self.is_full()
            && let Some(repeat) = self.kept.iter().rposition(|kept| !kept.is_first)
        {
            self.kept.remove(repeat);
        }
        if !self.is_full() && (is_first || !is_shown) {
            let excerpt = excerpt(if new_terms == 0 { found.terms } else { new_terms });
            self.kept.push(Kept { is_first, entry, excerpt });
        }
    }

    pub fn add_copied(&mut self, found: Found) {
        self.copied = self.copied.with(found);
    }

    /// Whether adding this could change anything.
    pub fn has_use_for(&self, found: Found, is_copied: bool) -> bool {
        match is_copied {
            true => !self.copied.includes(found),
            false => found != Found::default() && !(self.is_full() && self.own.includes(found)),
        }
    }

    /// A fork's copied history may complete a match. If it matches by itself, that hit belongs to the original.
    pub fn has_all(&self, wanted: Found) -> bool {
        self.own.includes(wanted) || (self.own.with(self.copied).includes(wanted) && !self.copied.includes(wanted))
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    fn is_full(&self) -> bool {
        self.kept.len() == MOST_EXCERPTS
    }

    pub fn into_excerpts(self) -> Vec<SearchExcerpt> {
        let mut excerpts: Vec<_> = self.kept.into_iter().map(|kept| kept.excerpt).collect();
        excerpts.sort_by_key(|excerpt| excerpt.at.map(driga_proto::time::millis));
        excerpts
    }
}

/// One line of the text around the first match of the terms `shown`.
pub fn around_match(text: &str, terms: &Terms, shown: TermSet) -> (String, Vec<Highlight>) {
    let at = terms.first_match(text, shown).unwrap_or(0);
    let start = text[..at].char_indices().nth_back(LEAD_IN).map_or(0, |(start, _)| {
        let word = text[start..at].find(char::is_whitespace);
        start + word.unwrap_or(0)
    });
    let end = text[start..].char_indices().nth(LENGTH).map_or(text.len(), |(length, _)| start + length);
    let (mut line, mut ranges) = (String::from(if start > 0 { "…" } else { "" }), Vec::new());
    let mut copied = start + (text[start..at].len() - text[start..at].trim_start().len());
    for found in terms.matches(text, copied..end) {
        push_on_one_line(&mut line, &text[copied..found.start]);
        let from = line.len();
        push_on_one_line(&mut line, &text[found.clone()]);
        ranges.push(from..line.len());
        copied = found.end;
    }
    push_on_one_line(&mut line, text[copied..end].trim_end());
    line.extend((end < text.len()).then_some('…'));
    let highlights = highlights(&line, ranges);
    (line, highlights)
}

/// Takes ranges of bytes.
pub fn highlights(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Highlight> {
    let position = |byte: usize| text[..byte].chars().count() as u32;
    let ranges = ranges.into_iter().filter(|range| !range.is_empty());
    ranges.map(|range| Highlight { start: position(range.start), end: position(range.end) }).collect()
}

fn push_on_one_line(line: &mut String, text: &str) {
    for character in text.chars() {
        match character.is_whitespace() {
            true if line.ends_with(' ') => {}
            true => line.push(' '),
            false => line.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_of_any_text_is_one_short_line_that_highlights_the_match() {
        let (terms, mut random) = (Terms::parse(r#""größe 日本""#, false).unwrap(), fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let mut filler = || -> String {
                (0..random.usize(..300))
                    .map(|_| random.choice(["a", "é", "🚀", " ", "\n", "\u{3000}"]).unwrap())
                    .collect()
            };
            let text = format!("{}GRÖßE\n 日本{}", filler(), filler());
            let (line, highlights) = around_match(&text, &terms, terms.all());
            let [Highlight { start, end }] = highlights[..] else { panic!("{highlights:?} in {line:?}") };
            assert_eq!(line.chars().take(end as usize).skip(start as usize).collect::<String>(), "GRÖßE 日本");
            assert!(line.chars().count() <= LENGTH + 2 && !line.contains('\n') && !line.contains("  "), "{line:?}");
        }
    }
}
