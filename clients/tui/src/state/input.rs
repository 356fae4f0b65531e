//! Sends each key and click to whatever has the focus.

use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use driga_proto::time::{Millis, SECOND};
use ratatui::layout::Position;

use super::{App, Dialog, Effect, Pane, Tab, Target};
use crate::keys::{self, Action, Place};
use crate::link::Request;

const WHEEL_LINES: isize = 3;

impl App {
    pub fn input(&mut self, event: Event, now: Millis) {
        self.clock.set(now);
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.attend();
                self.notice = None;
                self.key(key);
            }
            Event::Mouse(mouse) => {
                self.attend();
                self.mouse(mouse);
            }
            Event::Paste(text) => {
                self.attend();
                self.paste(&text);
            }
            Event::FocusLost => {
                self.attended_at = None;
                self.effects.push(Effect::Ask(Request::Attend(false)));
            }
            // The terminal may have moved text about, even if it ends at the same size.
            Event::Resize(..) => self.effects.push(Effect::Repaint),
            _ => {}
        }
    }

    fn attend(&mut self) {
        if self.attended_at.is_none_or(|at| !(at..at + SECOND).contains(&self.clock.now)) {
            self.attended_at = Some(self.clock.now);
            self.effects.push(Effect::Ask(Request::Attend(true)));
        }
    }

    /// Where keys are looked up, the first place first.
    pub fn places(&self) -> &'static [Place] {
        match (&self.dialog, self.tab) {
            (Some(_), _) => &[Place::Shelf, Place::Flow, Place::Machines, Place::Anywhere],
            _ if self.chat.has_keys && self.chat.is_typing => &[Place::Typing],
            _ if self.chat.has_keys => &[Place::Chat, Place::Anywhere],
            (None, Tab::Flow) => &[Place::Shelf, Place::Flow, Place::Anywhere],
            (None, Tab::Projects) => &[Place::Anywhere],
            (None, Tab::Machines) => &[Place::Machines, Place::Anywhere],
        }
    }

    fn key(&mut self, key: KeyEvent) {
        if let Some(action) = keys::action(&[Place::Always], key) {
            return self.act(action);
        }
        let action = keys::action(self.places(), key);
        match (self.dialog.is_some(), self.chat.has_keys) {
            (true, _) => self.dialog_key(key, action),
            (false, true) => self.chat_key(key, action),
            (false, false) => action.into_iter().for_each(|action| self.act(action)),
        }
    }

    /// Pasted text is never taken for keys.
    fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if self.dialog.is_some() {
            self.dialog_paste(&text.replace('\n', " "));
        } else if self.chat.has_keys {
            self.chat.is_typing = true;
            self.chat.draft.insert_str(text);
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let target = self.targets.iter().rfind(|(area, _)| area.contains(position)).map(|(_, target)| target.clone());
        let lines = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => return target.into_iter().for_each(|it| self.click(it)),
            MouseEventKind::ScrollDown => WHEEL_LINES,
            MouseEventKind::ScrollUp => -WHEEL_LINES,
            _ => return,
        };
        match (&self.dialog, target) {
            (Some(Dialog::Reader(_, scroll) | Dialog::Confirm(_, scroll)), _) => scroll.by(lines),
            (Some(Dialog::Picker(picker)), _) => picker.scroll.by(lines),
            (None, Some(Target::Chat | Target::Reference(_))) => self.chat.scroll.by(-lines),
            (None, Some(Target::Pane(pane) | Target::Row(pane, _))) => {
                if pane == Pane::Shelf {
                    self.focus(pane);
                }
                self.move_in(pane, if pane == Pane::Detail { lines } else { lines.signum() });
            }
            _ => {}
        }
    }

    fn click(&mut self, target: Target) {
        match target {
            Target::Choice(index) => self.choose(index),
            _ if self.dialog.is_some() => {}
            Target::Key(action) => self.act(action),
            Target::View(view) => {
                self.view = view;
                self.focus(Pane::Sessions);
                self.refresh(Pane::Sessions);
            }
            Target::Sort(sort) => {
                (self.sort, self.is_reversed) = (sort, self.sort == sort && !self.is_reversed);
                self.refresh(Pane::Sessions);
            }
            Target::Pane(pane) => self.focus(pane),
            Target::Row(pane, index) if self.is_focused(pane) && self.list(pane).index == Some(index) => {
                self.act(Action::Open)
            }
            Target::Row(pane, index) => {
                self.focus(pane);
                self.detail = Default::default();
                self.list_mut(pane).go_to(index);
            }
            Target::Chat => self.chat.has_keys = true,
            Target::Reference(id) => self.reveal(&id),
        }
    }
}
