//! Text that is shown whole: it wraps, and scrolls.

use std::ops::Range;
use std::rc::Rc;

use driga_connect::width::{width, wrap};
use driga_proto::text::visible;
use ratatui::style::Style;
use ratatui::text::Span;

use super::text::{BOLD, DIM, Spans, blank, columns, span};

const LABEL_COLUMNS: usize = 13;

pub struct Doc {
    pub width: usize,
    /// The id of a prompt in the text that can be decided, and the lines that show it.
    pub prompt: Option<(String, Range<usize>)>,
    /// Shared, so that a long text is not copied for each picture.
    parts: Vec<Rc<Vec<Spans>>>,
}

impl Doc {
    pub fn new(width: usize) -> Self {
        Self { width, prompt: None, parts: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.len()).sum()
    }

    pub fn lines_from(&self, top: usize) -> impl Iterator<Item = &Spans> {
        self.parts.iter().flat_map(|part| part.iter()).skip(top)
    }

    pub fn add(&mut self, lines: Rc<Vec<Spans>>) {
        self.parts.push(lines);
    }

    pub fn append(&mut self, other: Self) {
        self.parts.extend(other.parts);
    }

    pub fn line(&mut self, spans: Spans) {
        self.add(vec![spans].into());
    }

    pub fn gap(&mut self) {
        if !self.parts.is_empty() {
            self.line(Vec::new());
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.text(BOLD, text);
    }

    pub fn text(&mut self, style: Style, text: &str) {
        self.spans(vec![span(style, text)]);
    }

    pub fn spans(&mut self, spans: Spans) {
        self.hanging(Vec::new(), spans);
    }

    /// Goes on under its own start.
    pub fn hanging(&mut self, lead: Spans, spans: Spans) {
        self.add(hang(lead, &spans, self.width).into());
    }

    /// Keeps the text's own line breaks.
    pub fn block(&mut self, mut lead: Spans, style: Style, text: &str) {
        let indent = vec![blank(columns(&lead))];
        for line in text.split('\n') {
            self.hanging(std::mem::replace(&mut lead, indent.clone()), vec![span(style, line)]);
        }
    }

    pub fn field(&mut self, name: &str, style: Style, value: &str) {
        if !value.is_empty() {
            let padding = LABEL_COLUMNS.saturating_sub(width(&visible(name))).max(1);
            self.hanging(vec![span(DIM, name), blank(padding)], vec![span(style, value)]);
        }
    }
}

/// Wraps styled text after a lead.
pub fn hang(mut lead: Spans, spans: &[Span<'static>], room: usize) -> Vec<Spans> {
    let indent = columns(&lead);
    let text: String = spans.iter().map(|span| &*span.content).collect();
    let (mut rest, mut used) = (spans, 0);
    let restyle = |piece: &str| {
        let (mut line, mut wanted) = (std::mem::replace(&mut lead, vec![blank(indent)]), piece.len());
        while let Some(span) = rest.first().filter(|_| wanted > 0) {
            let taken = wanted.min(span.content.len() - used);
            line.push(Span::styled(span.content[used..used + taken].to_owned(), span.style));
            (wanted, used) = (wanted - taken, used + taken);
            if used == span.content.len() {
                (rest, used) = (&rest[1..], 0);
            }
        }
        line
    };
    wrap(&text, room.saturating_sub(indent)).into_iter().map(restyle).collect()
}
