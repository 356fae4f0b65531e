//! What each key does outside dialogs and Chat.

use driga_connect::Tone;
use driga_proto::v1::*;

use super::dialog::Choice;
use super::{App, Dialog, Effect, Entry, Item, Menu, Pane, Picker, Purpose, Scroll, Sort, Subject, Tab, View};
use crate::keys::Action;
use crate::link::Request;

const VIEWS: [View; 3] = [View::Map, View::Timeline, View::Sessions];
pub const WINDOWS: [i64; 3] = [15, 60, 240];

pub(super) fn after<T: Copy + PartialEq>(all: &[T], current: T, steps: isize) -> T {
    let place = all.iter().position(|it| *it == current).unwrap_or(0);
    all[(place as isize + steps).rem_euclid(all.len() as isize) as usize]
}

/// How many lines a key moves by.
pub fn movement(action: Action, scroll: &Scroll) -> Option<isize> {
    Some(match action {
        Action::Down => 1,
        Action::Up => -1,
        Action::PageDown => scroll.page(),
        Action::PageUp => -scroll.page(),
        Action::Last => isize::MAX,
        Action::First => -isize::MAX,
        _ => return None,
    })
}

impl App {
    pub(super) fn act(&mut self, action: Action) {
        let scroll = if self.pane == Pane::Detail { &self.detail } else { &self.list(self.pane).scroll };
        if let Some(lines) = movement(action, scroll) {
            return self.move_in(self.pane, lines);
        }
        if self.tab == Tab::History && self.reviewed_session().is_none() && self.search_act(action) {
            return;
        }
        match action {
            Action::Show(tab) => self.show(tab),
            Action::Search => self.start_search(),
            Action::NextPane => self.focus(after(&self.panes(), self.pane, 1)),
            Action::PreviousPane => self.focus(after(&self.panes(), self.pane, -1)),
            Action::Open => self.open(),
            Action::Back => self.back(),
            Action::Filter => self.dialog = Some(Dialog::Entry(Entry::new(Purpose::Filter, &self.filter))),
            Action::Chat => self.open_chat(),
            Action::Machine => self.offer_machines(),
            Action::Gaps => self.dialog = Some(Dialog::reader(Subject::Gaps)),
            Action::Help => self.dialog = Some(Dialog::reader(Subject::Help)),
            Action::GoPrivate if self.known.lost.is_some() => self.effects.push(Effect::GoPrivate),
            Action::Repaint => self.effects.push(Effect::Repaint),
            Action::Suspend => {
                self.attended_at = None;
                self.effects.extend([Effect::Ask(Request::Attend(false)), Effect::Suspend]);
            }
            Action::Quit => self.effects.push(Effect::Quit),
            Action::ShowPast => {
                self.shows_past_items = !self.shows_past_items;
                self.focus(self.home_pane());
                self.refresh(Pane::Shelf);
            }
            Action::Toggle if self.pane == Pane::Sessions => self.toggle_family(),
            Action::NextView | Action::PreviousView | Action::Window if self.tab == Tab::Usage => {
                self.arrange_report(action)
            }
            Action::NextView | Action::PreviousView | Action::Window | Action::Sort | Action::Reverse => {
                self.arrange(action)
            }
            _ => self.act_on_subject(action),
        }
    }

    /// Actions on the selected row, or on whatever is open in full.
    pub(super) fn act_on_subject(&mut self, action: Action) {
        let request = match (action, self.subject(), self.session_id()) {
            (Action::AllowIdentical, ..) => return self.confirm_identical(),
            (Action::Diff, ..) => return self.open_diff(),
            (Action::OpenPrompt, ..) => return self.open_prompt(),
            (Action::Log, ..) => return self.open_selected_log(),
            (Action::Undo, ..) => match self.undo.clone() {
                Some(request) => request,
                None => return self.say(Tone::Plain, "There is nothing to undo."),
            },
            (Action::Reply, ..) => return self.open_reply(),
            (Action::CopyResume, _, Some(id)) => Request::ResumeCommand(id),
            (Action::Resume, _, Some(id)) => Request::PlanResume(id),
            (Action::Restore, ..) => Request::PlanRestore,
            (Action::Stop, Some(Subject::Orphan(id)), _) => {
                Request::PlanKill(PlanKillRequest { orphan_ids: vec![id], ..Default::default() })
            }
            (Action::Stop, _, session_id @ Some(_)) => {
                Request::PlanKill(PlanKillRequest { session_id, ..Default::default() })
            }
            (Action::Remove, Some(Subject::Candidate(id)), _) => self.removal(id, true, false),
            (Action::CopyResume | Action::Resume | Action::Stop, ..) => {
                return self.say(Tone::Plain, "Select a session first.");
            }
            (Action::Remove, ..) => return self.say(Tone::Plain, "Select a worktree under Cleanup first."),
            _ => return,
        };
        self.ask(request);
    }

    pub(super) fn removal(&self, id: String, dry_run: bool, delete_ignored: bool) -> Request {
        let project = self.scope.project.clone();
        Request::Remove(RemoveWorktreesRequest { ids: vec![id], dry_run, project, delete_ignored })
    }

    pub(super) fn move_in(&mut self, pane: Pane, lines: isize) {
        if pane == Pane::Detail {
            return self.detail.by(lines);
        }
        self.list_mut(pane).step(lines);
        if pane == Pane::Results {
            self.moved_in_results();
        }
        self.detail = Scroll::default();
    }

    fn show(&mut self, tab: Tab) {
        self.log = None;
        if self.tab != tab {
            let has_keys = self.chat.has_keys;
            (self.tab, self.shows_past_items, self.filter) = (tab, false, String::new());
            self.refresh_all();
            self.focus(self.home_pane());
            self.chat.has_keys = has_keys;
            if tab == Tab::History {
                self.search.renew();
            }
        }
    }

    fn open(&mut self) {
        if matches!(self.list(self.pane).selected(), Some(Item::Folded { .. })) {
            return self.toggle_family();
        }
        if self.selected_conversation().is_some() {
            return self.open_chat();
        }
        let question = self.selected_question();
        self.dialog = question.map(|it| Dialog::Picker(Picker::new(it))).or(self.subject().map(Dialog::reader));
    }

    fn open_prompt(&mut self) {
        let question = self.selected_question().map(|it| Dialog::Picker(Picker::new(it)));
        self.dialog = question.or(self.selected_prompt().map(|it| Dialog::reader(Subject::Prompt(it.id.clone()))));
        self.chat.has_keys = false;
    }

    fn back(&mut self) {
        if !self.filter.is_empty() {
            self.filter.clear();
            self.refresh_all();
        } else if self.shows_past_items {
            self.act(Action::ShowPast);
        } else if self.pane != self.home_pane() {
            self.focus(self.home_pane());
        } else {
            self.chat.is_open = false;
        }
    }

    fn arrange(&mut self, action: Action) {
        match (action, self.view) {
            (Action::NextView, view) => self.view = after(&VIEWS, view, 1),
            (Action::PreviousView, view) => self.view = after(&VIEWS, view, -1),
            (Action::Window, View::Timeline) => self.window_minutes = after(&WINDOWS, self.window_minutes, 1),
            (Action::Window, _) => self.view = View::Timeline,
            (Action::Sort, View::Sessions) => (self.sort, self.is_reversed) = (after(&Sort::ALL, self.sort, 1), false),
            (_, View::Sessions) => self.is_reversed = !self.is_reversed,
            _ => self.view = View::Sessions,
        }
        self.refresh(Pane::Sessions);
    }

    fn offer_machines(&mut self) {
        let machines = self.known.flow.iter().flat_map(|flow| &flow.machines);
        let peers = machines.clone().filter(|machine| !machine.local).map(|machine| {
            let note = if machine.reachable { "" } else { "unreachable" };
            (machine.name.clone(), note.into(), Choice::Machine(Some(machine.name.clone())))
        });
        let own = machines.clone().find(|machine| machine.local).map(|machine| machine.name.clone());
        let every = if self.has_peers() { "every paired machine" } else { "run `driga fleet` to pair other machines" };
        let first = [
            ("all".into(), every.into(), Choice::Machine(None)),
            ("local".into(), own.unwrap_or_default(), Choice::Machine(Some("local".into()))),
        ];
        let current = Choice::Machine(self.scope.machine.clone());
        self.dialog = Some(Dialog::Menu(Menu::new("Machine", first.into_iter().chain(peers).collect(), &current)));
    }
}
