//! Everything that is printed goes through here, where an agent's text is made harmless.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{Ansi256Color, AnsiColor, Style};
use anyhow::Result;
use driga_connect::width::{truncate, width, wrap};
use driga_connect::{AMBER, Connection, Tone, words};
use driga_proto::json::to_json;
use driga_proto::paths::Paths;
use driga_proto::text::visible;
use driga_proto::v1::{Envelope, State};
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
/// Only for what needs the user.
pub const ACCENT: Style = Ansi256Color(AMBER).on_default().bold();
pub const CAUTION: Style = AnsiColor::Magenta.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DANGER: Style = AnsiColor::Red.on_default().bold();

pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Bold => BOLD,
        Tone::Dim => DIM,
        Tone::Accent => ACCENT,
        Tone::Caution => CAUTION,
        Tone::Good => GOOD,
    }
}

pub fn state_style(state: State) -> Style {
    style(state.into())
}

/// Text in one style, with nothing in it that a terminal would obey.
#[derive(Clone, Default)]
pub struct Span {
    pub style: Style,
    text: String,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

pub fn span(style: Style, text: impl AsRef<str>) -> Span {
    Span { style, text: visible(text.as_ref()).into_owned() }
}

pub struct Ui {
    pub paths: Paths,
    pub json: bool,
    pub columns: usize,
    has_color: bool,
    out: Vec<u8>,
}

impl Ui {
    pub fn new(json: bool) -> Result<Self> {
        Ok(Self {
            paths: Paths::from_env()?,
            json,
            columns: columns(),
            has_color: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            out: Vec::new(),
        })
    }

    pub fn raw(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }

    pub fn line(&mut self, spans: &[Span]) {
        let end = spans.iter().rposition(|span| !span.text.trim_end().is_empty()).map_or(0, |last| last + 1);
        for (index, Span { style, text }) in spans[..end].iter().enumerate() {
            let style = if self.has_color { *style } else { PLAIN };
            let text = if index + 1 == end { text.trim_end() } else { text };
            self.out.extend(format!("{style}{text}{style:#}").bytes());
        }
        self.out.push(b'\n');
    }

    /// Adds to the current line, with its spaces kept. `line` ends it.
    pub fn piece(&mut self, style: Style, text: &str) {
        let (style, text) = (if self.has_color { style } else { PLAIN }, visible(text));
        match style.is_plain() {
            true => self.out.extend_from_slice(text.as_bytes()),
            false => drop(write!(self.out, "{style}{text}{style:#}")),
        }
    }

    pub fn has_color(&self) -> bool {
        self.has_color
    }

    /// Text that must be shown whole: it wraps, and goes on under its own start.
    pub fn hanging(&mut self, lead: &[Span], style: Style, text: &str) {
        self.block(lead, style, &visible(text));
    }

    /// Like `hanging`, but keeps the text's own line breaks.
    pub fn block(&mut self, lead: &[Span], style: Style, text: &str) {
        let indent: usize = lead.iter().map(|span| width(&span.text)).sum();
        // A bar down the side keeps an agent's lines from passing for Driga's own.
        let has_bar = lead.last().is_some_and(|span| span.text.ends_with("│ "));
        let blank = [span(DIM, format!("{:>indent$}", if has_bar { "│ " } else { "" }))];
        let mut lead = lead;
        for line in text.split('\n') {
            for piece in wrap(&visible(line), self.columns.saturating_sub(indent).max(10)) {
                self.line(&[lead, &[span(style, piece)]].concat());
                lead = &blank;
            }
        }
    }

    /// Phrases with dots between them, on as many lines as they need.
    pub fn phrases(&mut self, phrases: impl IntoIterator<Item = Span>) {
        let (mut line, mut used) = (Vec::new(), 0);
        for mut phrase in phrases {
            phrase.text = truncate(&phrase.text, self.columns).into_owned();
            if used > 0 && used + 3 + width(&phrase.text) > self.columns {
                self.line(&std::mem::take(&mut line));
                used = 0;
            }
            line.extend((used > 0).then(|| span(DIM, " · ")));
            used += width(&phrase.text) + if used > 0 { 3 } else { 0 };
            line.push(phrase);
        }
        self.line(&line);
    }

    /// Prints an answer: as JSON, or with `render` and then its mode and its gaps.
    pub fn answer<T>(
        &mut self,
        response: &impl Serialize,
        (envelope, data): (&Option<Envelope>, &Option<T>),
        render: impl FnOnce(&mut Self, &Envelope, &T),
    ) -> Result<()> {
        let (Some(envelope), Some(data)) = (envelope, data) else { anyhow::bail!("the collector's answer is empty") };
        if self.json {
            self.json_line(response);
        } else {
            render(self, envelope, data);
        }
        self.flush()?;
        if !self.json {
            envelope.gaps.iter().for_each(|gap| self.warn(&format!("{}: {}", gap.source, gap.message)));
        }
        self.check_version(envelope);
        Ok(())
    }

    /// The last line of a view: any notes, then the mode.
    pub fn footer(&mut self, envelope: &Envelope, notes: impl IntoIterator<Item = String>) {
        self.line(&[]);
        self.phrases(notes.into_iter().chain([words::mode(envelope.mode()).into()]).map(|note| span(DIM, note)));
    }

    pub fn json_line(&mut self, message: &impl Serialize) {
        self.out.extend(to_json(message).bytes().chain([b'\n']));
    }

    pub fn check_version(&self, envelope: &Envelope) {
        Connection::version_mismatch(envelope).inspect(|mismatch| self.warn(mismatch));
    }

    /// A remark that is no part of the result.
    pub fn note(&self, message: &str) {
        let _ = writeln!(anstream::stderr(), "{DIM}{}{DIM:#}", visible(message));
    }

    pub fn warn(&self, message: &str) {
        for (index, line) in wrap(&visible(message), self.columns.saturating_sub(2).max(10)).into_iter().enumerate() {
            let _ = writeln!(
                anstream::stderr(),
                "{CAUTION}{}{CAUTION:#} {}",
                if index == 0 { "!" } else { " " },
                line.trim_end()
            );
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut stdout = io::stdout().lock();
        Ok(stdout.write_all(&std::mem::take(&mut self.out)).and_then(|()| stdout.flush())?)
    }
}

/// Unlimited when the output is not a terminal and `COLUMNS` is not set.
pub fn columns() -> usize {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col));
    asked.or_else(measured).filter(|&columns| columns > 0).unwrap_or(usize::MAX)
}

pub fn complain(message: &str) {
    let _ = writeln!(anstream::stderr(), "{DANGER}error:{DANGER:#} {}", visible(message));
}
