//! Drives an `App` with snapshots and keys, and looks at its pictures.

mod approving;
mod chatting;
mod fitting;
mod hostile;
mod moving;
mod panicking;
mod quieting;
mod reading;
mod reopening;
mod replying;
mod sample;
mod screens;
mod searching;
mod typing;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use driga_proto::v1::{Envelope, Gap, Mode};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;

use self::sample::{NOW, Sample};
use crate::link::{Request, Update};
use crate::state::{App, Effect};
use crate::{Options, view};

struct Screen {
    app: App,
    sample: Sample,
    area: Rect,
    now: Millis,
    picture: Buffer,
}

impl Screen {
    fn unconnected(sample: Sample, (width, height): (u16, u16)) -> Self {
        let paths = Paths { home: "/home/dev".into(), data_dir: "/unused".into(), config: "/unused".into() };
        let app = App::new(paths, Options::default(), NOW);
        let mut screen =
            Self { app, sample, area: Rect::new(0, 0, width, height), now: NOW, picture: Buffer::default() };
        screen.draw();
        screen
    }

    fn new(sample: Sample, size: (u16, u16)) -> Self {
        let mut screen = Self::unconnected(sample, size);
        screen.answer().answer();
        screen
    }

    fn draw(&mut self) -> &mut Self {
        self.app.clock.set(self.now);
        let (picture, marks) = view::draw(&self.app, self.area);
        self.app.shown(marks, self.now);
        self.picture = picture;
        self
    }

    /// Answers every open watch from the sample.
    fn answer(&mut self) -> &mut Self {
        let gap = Gap {
            source: "copilot".into(),
            message: "no hooks, so its state is unknown".into(),
            fix: "driga hooks install".into(),
        };
        let envelope = Envelope {
            mode: self.sample.mode.into(),
            gaps: (self.sample.mode == Mode::Collector).then_some(gap).into_iter().collect(),
            collector_version: driga_proto::VERSION.into(),
            ..Envelope::default()
        };
        for watch in self.app.watches() {
            if let Some(data) = self.sample.data(&watch) {
                self.app.update(Update::Snapshot(watch, Some(envelope.clone()), data.into()), self.now);
            }
        }
        self.draw()
    }

    fn update(&mut self, update: Update) -> &mut Self {
        self.app.update(update, self.now);
        self.draw()
    }

    fn wait(&mut self, length: Millis) -> &mut Self {
        self.now += length;
        self.draw()
    }

    fn input(&mut self, event: Event) -> &mut Self {
        self.app.input(event, self.now);
        self.draw()
    }

    /// Keys are named as in the key map, with spaces between them.
    fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split_whitespace() {
            let (modifiers, name) = match name.split_once('+') {
                Some(("alt", name)) => (KeyModifiers::ALT, name),
                Some(("ctrl", name)) => (KeyModifiers::CONTROL, name),
                Some((_, name)) => (KeyModifiers::SHIFT, name),
                None => (KeyModifiers::NONE, name),
            };
            let code = match name {
                "enter" => KeyCode::Enter,
                "esc" => KeyCode::Esc,
                "tab" if modifiers == KeyModifiers::SHIFT => KeyCode::BackTab,
                "tab" => KeyCode::Tab,
                "space" => KeyCode::Char(' '),
                "f2" => KeyCode::F(2),
                "pgup" => KeyCode::PageUp,
                "pgdn" => KeyCode::PageDown,
                "←" => KeyCode::Left,
                "→" => KeyCode::Right,
                _ => KeyCode::Char(name.chars().next().unwrap()),
            };
            self.input(Event::Key(KeyEvent::new(code, modifiers)));
        }
        self
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.input(Event::Paste(text.into()))
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        self.input(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    /// On the last place that shows this text.
    fn click(&mut self, wanted: &str) -> &mut Self {
        let text = self.text();
        let places =
            text.lines().enumerate().filter_map(|(row, line)| Some((line[..line.find(wanted)?].cell_width(), row)));
        let (column, row) = places.last().unwrap_or_else(|| panic!("no {wanted:?} in:\n{text}"));
        self.mouse(MouseEventKind::Down(MouseButton::Left), column, row as u16)
    }

    fn text(&self) -> String {
        let line = |row: Rect| {
            let (mut line, mut x) = (String::new(), 0);
            while x < row.width {
                let symbol = self.picture[(x, row.y)].symbol();
                line += symbol;
                x += symbol.cell_width().max(1);
            }
            line.trim_end().to_owned() + "\n"
        };
        self.area.rows().map(line).collect()
    }

    #[track_caller]
    fn shows(&mut self, wanted: &str) -> &mut Self {
        assert!(self.text().contains(wanted), "no {wanted:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    fn lacks(&mut self, unwanted: &str) -> &mut Self {
        assert!(!self.text().contains(unwanted), "{unwanted:?} is in:\n{}", self.text());
        self
    }

    /// Those since the last look, without reports of attention.
    fn requests(&mut self) -> Vec<Request> {
        let requests =
            self.app.effects.drain(..).filter_map(|it| if let Effect::Ask(it) = it { Some(it) } else { None });
        requests.filter(|request| !matches!(request, Request::Attend(_))).collect()
    }
}
