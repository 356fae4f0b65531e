//! Renders replies and plans.

use std::collections::HashSet;
use std::rc::Rc;

use driga_proto::text::visible;
use ratatui::style::Style;
use ratatui::text::Span;
use tui_markdown::{AlertKind, Options, StyleSheet};

use super::doc::hang;
use super::text::{BOLD, DIM, FOCUS, PLAIN, Spans, blank, columns, phrases, span};
use crate::memo::Memo;

#[derive(Clone)]
struct Styles;

impl StyleSheet for Styles {
    fn heading(&self, level: u8) -> Style {
        if level == 1 { BOLD.underlined() } else { BOLD }
    }

    fn heading_marker(&self, _: u8) -> &str {
        ""
    }

    fn code(&self) -> Style {
        FOCUS
    }

    fn link(&self) -> Style {
        PLAIN.underlined()
    }

    fn blockquote(&self) -> Style {
        PLAIN.italic()
    }

    fn metadata_block(&self) -> Style {
        DIM
    }

    fn alert_icon(&self, _: AlertKind) -> &str {
        ""
    }

    fn table_header(&self) -> Style {
        BOLD
    }

    fn table_border(&self) -> Style {
        DIM
    }

    fn list_marker(&self) -> Style {
        DIM
    }
}

/// A bar down the side keeps an agent's lines from passing for Driga's own.
pub fn reply(memo: &Memo, text: &str, width: usize) -> Rc<Vec<Spans>> {
    memo.lines(("reply", text, width), || wrap(render(text, width), width))
}

/// Markdown can hide words, as in a link's definition. A plan that would lose any is shown as it was written.
pub fn plan(memo: &Memo, text: &str, width: usize) -> Rc<Vec<Spans>> {
    memo.lines(("plan", text, width), || {
        let (rendered, written) = (render(text, width), source(text));
        let shown = rendered.iter().map(|line| line.iter().map(|span| &*span.content).collect::<String>() + "\n");
        let shown: String = shown.collect();
        let is_whole = letters(&shown) >= letters(&written) && words(&written).is_subset(&words(&shown));
        wrap(if is_whole { rendered } else { written.lines().map(|line| vec![span(PLAIN, line)]).collect() }, width)
    })
}

fn letters(text: &str) -> usize {
    text.chars().filter(|character| character.is_alphabetic()).count()
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty()).collect()
}

fn source(text: &str) -> String {
    text.trim().replace('\t', "    ").lines().map(visible).collect::<Vec<_>>().join("\n")
}

fn render(text: &str, width: usize) -> Vec<Spans> {
    let source = source(text);
    let fitted = render_with(&source, &Options::new(Styles).table_width(width.clamp(10, 1000) as u16 - 2));
    if !source.contains('|') {
        return fitted;
    }
    let natural = render_with(&source, &Options::new(Styles));
    if figures(&natural).is_subset(&figures(&fitted)) { fitted } else { tables_as_lists(natural) }
}

/// The words that have a digit. A table that is too narrow breaks them across lines.
fn figures(lines: &[Spans]) -> HashSet<&str> {
    let words = lines.iter().flatten().flat_map(|span| span.content.split_whitespace());
    words.filter(|word| word.contains(|character: char| character.is_ascii_digit())).collect()
}

/// Turns each row of a table into a list item that names its columns.
fn tables_as_lists(lines: Vec<Spans>) -> Vec<Spans> {
    let is_border = |span: &Span, starts: &[char]| span.style == DIM && span.content.starts_with(starts);
    let mut headings: Option<Vec<String>> = None;
    let convert = |line: Spans| {
        if line.iter().any(|span| is_border(span, &['┌', '├', '└'])) {
            headings.take_if(|_| line.iter().any(|span| is_border(span, &['└'])));
            return None;
        }
        let text = |cell: &[Span]| cell.iter().map(|span| &*span.content).collect::<String>().trim().to_owned();
        let cells: Vec<_> = line.split(|span| is_border(span, &['│'])).skip(1).map(text).collect();
        let Some((_, cells)) = cells.split_last() else { return Some(line) };
        let Some(headings) = &headings else {
            headings = Some(cells.into());
            return None;
        };
        let named = headings.iter().zip(cells).map(|(heading, cell)| span(PLAIN, format!("{heading}: {cell}")));
        Some([vec![span(DIM, "- ")], phrases(named)].concat())
    };
    lines.into_iter().filter_map(convert).collect()
}

fn render_with(source: &str, options: &Options<Styles>) -> Vec<Spans> {
    // An entity such as `&#27;` makes a new control character, so the result is made visible too.
    let lines = tui_markdown::from_str_with_options(source, options).lines.into_iter();
    lines.map(|line| line.spans.iter().map(|it| span(line.style.patch(it.style), &it.content)).collect()).collect()
}

fn wrap(lines: Vec<Spans>, width: usize) -> Vec<Spans> {
    let is_marker = |text: &str| {
        let mark = text.trim().trim_start_matches(|character: char| character.is_ascii_digit());
        text.ends_with(' ') && matches!(mark, "-" | "." | ">")
    };
    let hung = lines.into_iter().flat_map(|line| {
        let has_marker = line.first().is_some_and(|it| is_marker(&it.content) && columns(&line[..1]) < width / 2);
        let (lead, rest) = line.split_at(has_marker.into());
        hang([&[blank(0)], lead].concat(), rest, width.saturating_sub(2))
    });
    hung.map(|line| [vec![span(DIM, "│ ")], line].concat()).collect()
}
