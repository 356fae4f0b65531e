//! What can be open over the panes, and its keys.

use crossterm::event::{KeyCode, KeyEvent};
use driga_proto::v1::{DecideRequest, Decision, Overlap, Prompt, RenameConversationRequest, SetTrustRequest, Trust};
use ratatui::style::Style;
use ratatui_textarea::TextArea;

use super::actions::movement;
use super::{App, Confirm, Confirmation, Keys, Picker, ReplyBox, Scroll, prompts};
use crate::keys::Action;
use crate::link::Request;

pub enum Dialog {
    Reader(Subject, Scroll),
    Confirm(Confirm),
    Entry(Entry),
    Menu(Menu),
    Picker(Picker),
    Reply(Box<ReplyBox>),
}

impl Dialog {
    pub fn reader(subject: Subject) -> Self {
        Self::Reader(subject, Scroll::default())
    }
}

/// Something that can be read in full.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Help,
    Gaps,
    Session(String),
    Prompt(String),
    Item(String),
    Card(String),
    Project { path: String, machine: String },
    Overlap(Box<Overlap>),
    Orphan(String),
    Candidate(String),
}

/// One line of text.
pub struct Entry {
    pub purpose: Purpose,
    pub text: Box<TextArea<'static>>,
}

pub enum Purpose {
    Filter,
    Search,
    ChangedFile,
    /// For denying this prompt. It is a copy, since the box stays if the prompt goes.
    Reason(Box<Prompt>),
    Title,
    /// For the conversation with this id.
    Rename(String),
}

impl Entry {
    pub fn new(purpose: Purpose, text: &str) -> Self {
        let mut entry = Self { purpose, text: text_area().into() };
        entry.text.insert_str(text);
        entry
    }
}

pub fn text_area() -> TextArea<'static> {
    let mut area = TextArea::default();
    area.set_cursor_line_style(Style::new());
    area.set_placeholder_style(Style::new().dim());
    area.set_selection_style(Style::new().reversed());
    area
}

pub struct Menu {
    pub title: &'static str,
    /// A label, a note, and what it does.
    pub choices: Vec<(String, String, Choice)>,
    pub index: usize,
}

#[derive(Clone, PartialEq)]
pub enum Choice {
    Machine(Option<String>),
    Trust(Trust),
    Project(Option<String>),
    Agent(Option<String>),
    Conversation(String),
}

impl Menu {
    pub fn new(title: &'static str, choices: Vec<(String, String, Choice)>, current: &Choice) -> Self {
        Self { title, index: choices.iter().position(|(.., choice)| choice == current).unwrap_or(0), choices }
    }
}

impl App {
    pub(super) fn dialog_act(&mut self, action: Action) {
        let question = self.selected_question().map(Picker::new);
        let Some(dialog) = &mut self.dialog else { return };
        match (dialog, action) {
            (_, Action::Back | Action::Quit) | (Dialog::Reader(Subject::Help, _), Action::Help) => self.dialog = None,
            (Dialog::Picker(_), Action::Open) => self.pick(),
            (Dialog::Picker(picker), _) => picker.act(action),
            (Dialog::Confirm(_), Action::Open) => self.press_button(),
            (Dialog::Confirm(confirm), _) => confirm.act(action),
            (Dialog::Menu(menu), Action::Down) => menu.index = (menu.index + 1).min(menu.choices.len() - 1),
            (Dialog::Menu(menu), Action::Up) => menu.index = menu.index.saturating_sub(1),
            (&mut Dialog::Menu(Menu { index, .. }), Action::Open) => self.choose(index),
            // The Enter after a `y` that opened this must not close it again.
            (Dialog::Reader(Subject::Prompt(_) | Subject::Card(_), _), Action::Open) => {}
            (Dialog::Reader(..), Action::Open) => self.dialog = question.map(Dialog::Picker),
            (Dialog::Reader(..), Action::Chat | Action::Show(_) | Action::Search | Action::Help) => {
                self.dialog = None;
                self.act(action);
            }
            (Dialog::Reader(_, scroll), _) => {
                match movement(if action == Action::Toggle { Action::PageDown } else { action }, scroll) {
                    Some(lines) => scroll.by(lines),
                    None => self.act_on_subject(action),
                }
            }
            _ => {}
        }
    }

    /// Why the text in a box cannot be sent to its prompt, if it cannot.
    pub fn why_unanswerable(&self, prompt: &Prompt) -> Option<&'static str> {
        match self.prompt(&prompt.id) {
            _ if self.known.lost.is_some() => Some("The collector is not connected, so this cannot be sent yet."),
            Some(prompt) if prompt.answerable => None,
            Some(_) => Some("It can now be answered only in its terminal. This will not be sent."),
            None => Some("It was answered elsewhere, or withdrawn. This will not be sent."),
        }
    }

    pub(super) fn dialog_paste(&mut self, line: &str) {
        if let Some(Dialog::Entry(Entry { text, .. }) | Dialog::Picker(Picker { own: Some(text), .. })) =
            &mut self.dialog
        {
            text.insert_str(line);
            self.follow_search_box();
            self.follow_filter();
        }
    }

    pub(super) fn entry_key(&mut self, key: KeyEvent) {
        let Some(Dialog::Entry(mut entry)) = self.dialog.take() else { return };
        let text = entry.text.lines().join(" ").trim().to_owned();
        match (key.code, &entry.purpose) {
            (KeyCode::Esc, Purpose::Filter) => {
                self.filter.clear();
                self.refresh_all();
            }
            (KeyCode::Esc, _) | (KeyCode::Enter, Purpose::Filter) => {}
            // An empty reason is not sent, so that a held Enter cannot both open the box and deny.
            (KeyCode::Enter, Purpose::Reason(it)) if !text.is_empty() && self.why_unanswerable(it).is_none() => {
                self.keys = Keys::Ready;
                self.ask(Request::Decide(DecideRequest { reason: Some(text), ..prompts::decide(it, Decision::Deny) }));
            }
            (KeyCode::Enter, Purpose::Title) => self.chat.start_afresh(text),
            (KeyCode::Enter, Purpose::Rename(id)) if !text.is_empty() => {
                self.ask(Request::Rename(RenameConversationRequest { id: id.clone(), title: text }))
            }
            (code, purpose) => {
                match (code, purpose) {
                    (KeyCode::Down, Purpose::Filter) => self.move_in(self.pane, 1),
                    (KeyCode::Up, Purpose::Filter) => self.move_in(self.pane, -1),
                    (KeyCode::Enter | KeyCode::Tab | KeyCode::BackTab, _) => {}
                    _ => drop(entry.text.input(key)),
                }
                self.dialog = Some(Dialog::Entry(entry));
                self.follow_filter();
            }
        }
    }

    fn follow_filter(&mut self) {
        if let Some(Dialog::Entry(Entry { purpose: Purpose::Filter, text })) = &self.dialog {
            self.filter = text.lines().join(" ").trim().into();
            self.refresh_all();
        }
    }

    pub(super) fn choose(&mut self, index: usize) {
        let choice = match &mut self.dialog {
            Some(Dialog::Menu(menu)) if index < menu.choices.len() => menu.choices.swap_remove(index).2,
            Some(Dialog::Picker(picker)) if picker.own.is_none() => return picker.act(Action::Pick(index)),
            Some(Dialog::Confirm(confirm)) if confirm.button == index => return self.press_button(),
            Some(Dialog::Confirm(confirm)) => return confirm.button = index,
            _ => return,
        };
        self.dialog = None;
        match (choice, self.chat.id()) {
            (Choice::Machine(machine), _) => self.scope.machine = machine,
            (Choice::Project(project), _) => self.search.change(|query| query.project = project),
            (Choice::Agent(agent), _) => self.search.change(|query| query.agent = agent),
            (Choice::Conversation(id), _) => self.chat.switch_to(Some(&id)),
            (Choice::Trust(Trust::FullAuto), Some(id)) => self.confirm(Confirmation::FullAuto(id)),
            (Choice::Trust(trust), _) if self.chat.current.as_ref().is_some_and(|it| it.trust() == trust) => {}
            (Choice::Trust(trust), Some(id)) => {
                self.ask(Request::SetTrust(SetTrustRequest { id, trust: trust.into(), confirmed: false }))
            }
            (Choice::Trust(_), None) => {}
        }
    }
}
