//! Turns the text of a query into the patterns that a session must all match.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::{Deref, Range};

use driga_agents::reading::Sieve;
use regex::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::ast::{self, Ast, ClassSetItem};
use regex_syntax::hir::Hir;
use tonic::Status;
use unicode_normalization::UnicodeNormalization;

const LONGEST_QUERY: usize = 1000;
const LARGEST_PROGRAM: usize = 4 * 1024 * 1024;

/// One bit for each term, by its index.
pub type TermSet = u64;

/// A word, a phrase or a regular expression.
pub struct Term {
    pub pattern: Regex,
    pub sieve: Sieve,
    parsed: Hir,
}

/// The longest comes first, since it is the likeliest to rule a session out.
#[derive(Default)]
pub struct Terms {
    each: Vec<Term>,
    /// Passes what any term's sieve does.
    pub sieve: Sieve,
}

impl Deref for Terms {
    type Target = [Term];

    fn deref(&self) -> &[Term] {
        &self.each
    }
}

impl Term {
    pub fn literal(text: &str) -> Result<Self, Status> {
        Self::new(&regex::escape(text), false)
    }

    fn new(pattern: &str, ignores_case: bool) -> Result<Self, Status> {
        let parsed = ParserBuilder::new().case_insensitive(ignores_case).multi_line(true).build().parse(pattern);
        let parsed = parsed.map_err(|error| match error {
            regex_syntax::Error::Parse(error) => invalid(error.kind(), error.span()),
            regex_syntax::Error::Translate(error) => invalid(error.kind(), error.span()),
            error => Status::invalid_argument(error.to_string()),
        })?;
        if parsed.properties().minimum_len().is_none_or(|length| length == 0) {
            return Err(Status::invalid_argument("the regular expression must match at least one character"));
        }
        let mut builder = RegexBuilder::new(pattern);
        let pattern = builder.case_insensitive(ignores_case).multi_line(true).size_limit(LARGEST_PROGRAM).build();
        let pattern = pattern.map_err(|_| Status::invalid_argument("the regular expression is too large"))?;
        Ok(Self { pattern, sieve: Sieve::new(&parsed), parsed })
    }
}

fn invalid(cause: &impl std::fmt::Display, place: &ast::Span) -> Status {
    Status::invalid_argument(format!("the regular expression is invalid at character {}: {cause}", place.start.column))
}

impl Terms {
    pub fn parse(text: &str, is_regex: bool) -> Result<Self, Status> {
        if text.chars().count() > LONGEST_QUERY {
            return Err(Status::invalid_argument(format!("a query may have at most {LONGEST_QUERY} characters")));
        }
        let (mut patterns, has_capitals) = match is_regex {
            true => (Vec::from_iter((!text.trim().is_empty()).then(|| text.to_owned())), spells_capitals(text)),
            false => (split(text).iter().map(|it| phrase_pattern(it)).collect(), text.contains(char::is_uppercase)),
        };
        patterns.retain(|pattern| !pattern.is_empty());
        patterns.sort_by_key(|pattern| (Reverse(pattern.len()), pattern.clone()));
        patterns.dedup();
        match patterns.len() {
            0 => Err(Status::invalid_argument("the query is empty: give a word to look for")),
            count if count > TermSet::BITS as usize => {
                Err(Status::invalid_argument(format!("a query may have at most {} words", TermSet::BITS)))
            }
            _ => {
                let each: Vec<_> = patterns.iter().map(|it| Term::new(it, !has_capitals)).collect::<Result<_, _>>()?;
                let sieve = Sieve::new(&Hir::alternation(each.iter().map(|term| term.parsed.clone()).collect()));
                Ok(Self { each, sieve })
            }
        }
    }

    pub fn all(&self) -> TermSet {
        (0..self.len()).fold(0, |set, index| set | 1 << index)
    }

    pub fn found_in(&self, text: &str) -> TermSet {
        self.iter().enumerate().fold(0, |set, (index, term)| set | TermSet::from(term.pattern.is_match(text)) << index)
    }

    /// Where the first match of any of these terms starts.
    pub fn first_match(&self, text: &str, among: TermSet) -> Option<usize> {
        let terms = self.iter().enumerate().filter(|(index, _)| among & 1 << index != 0);
        terms.filter_map(|(_, term)| Some(term.pattern.find(text)?.start())).min()
    }

    /// The matches that start in a part of the text, cut to that part, in order, and joined where they touch.
    pub fn matches(&self, text: &str, part: Range<usize>) -> Vec<Range<usize>> {
        let mut all = Vec::new();
        for term in self.iter() {
            let mut from = part.start;
            while let Some(found) = term.pattern.find_at(text, from).filter(|found| found.start() < part.end) {
                all.push(found.start()..found.end().min(part.end));
                from = found.end();
            }
        }
        all.sort_by_key(|found| found.start);
        all.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
            touches
        });
        all
    }
}

/// A quote opens a phrase only at the start of a word, and closes it only at the end of one, so `say("hi")` is a word.
/// A phrase that is still being typed ends with the text. Some keyboards make quotes curly.
fn split(text: &str) -> Vec<String> {
    let (mut terms, mut characters) = (Vec::new(), text.chars().peekable());
    while characters.peek().is_some() {
        let (mut term, opening) = (String::new(), characters.next_if(|it| matches!(it, '"' | '“')));
        let is_phrase = opening.is_some();
        while let Some(character) = characters.next() {
            match character {
                '\\' if is_phrase && characters.next_if_eq(&'"').is_some() => term.push('"'),
                '"' | '”' if is_phrase && characters.peek().is_none_or(|next| next.is_whitespace()) => break,
                _ if !is_phrase && character.is_whitespace() => break,
                _ => term.push(character),
            }
        }
        terms.push(term);
    }
    terms
}

/// A phrase's words may have any white space between them, such as a line break.
fn phrase_pattern(phrase: &str) -> String {
    phrase.split_whitespace().map(word_pattern).collect::<Vec<_>>().join(r"\s+")
}

/// An accent may be a part of its letter or a character of its own, as it is in file names on macOS.
fn word_pattern(word: &str) -> String {
    let forms = BTreeSet::from([word.into(), word.nfc().collect(), word.nfd().collect::<String>()]);
    match &Vec::from_iter(forms.iter().map(|form| regex::escape(form)))[..] {
        [only] => only.clone(),
        all => format!("(?:{})", all.join("|")),
    }
}

/// The letter in an operator such as `\S` does not count.
fn spells_capitals(pattern: &str) -> bool {
    struct Capitals(bool);

    impl ast::Visitor for Capitals {
        type Output = bool;
        type Err = Infallible;

        fn finish(self) -> Result<bool, Infallible> {
            Ok(self.0)
        }

        fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
            self.0 |= matches!(node, Ast::Literal(literal) if literal.c.is_uppercase());
            Ok(())
        }

        fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
            self.0 |= match item {
                ClassSetItem::Literal(literal) => literal.c.is_uppercase(),
                ClassSetItem::Range(range) => range.start.c.is_uppercase(),
                _ => false,
            };
            Ok(())
        }
    }
    ast::parse::Parser::new().parse(pattern).is_ok_and(|parsed| ast::visit(&parsed, Capitals(false)) == Ok(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_matches_as_the_manual_says() {
        for (query, is_regex, text, expected) in [
            ("limit rate", false, "Rate, and its LIMIT", true),
            ("limit rate", false, "a rate", false),
            ("Rate limit", false, "Rate LIMIT", false),
            (r#""rate limit""#, false, "limit rate", false),
            (r#""rate limit" x"#, false, "x rate\n  limit", true),
            (r#""rate lim"#, false, "rate limit", true),
            (r#"say("hi")"#, false, r#"say("hi")"#, true),
            (r#""a \"b\" c""#, false, r#"a "b" c"#, true),
            ("“rate limit”", false, "rate limit", true),
            ("“rate limit”", false, "limit rate", false),
            ("café", false, "CAFE\u{301}", true),
            ("cafe\u{301}", false, "Café", true),
            ("a.c größe", false, "abc GRÖßE", false),
            ("a.c größe", false, "a.c GRÖßE", true),
            (r"^err\S+ \d", true, "ok\nERROR 5", true),
            ("[A-Z]rror", true, "error", false),
        ] {
            let terms = Terms::parse(query, is_regex).unwrap();
            assert_eq!(terms.found_in(text) == terms.all(), expected, "{query} in {text:?}");
        }
    }
}
