//! What is known and what is selected. Nothing here does I/O, and the time is passed in.

mod actions;
mod chat;
mod clock;
mod confirmation;
mod dialog;
mod diff;
mod flow_rows;
mod guard;
mod input;
mod intent;
mod list;
mod log;
mod picker;
pub mod prompts;
mod quiet;
mod reopening;
mod reply;
mod rows;
mod search;
mod selection;
mod sort;
mod typing;
mod update;
mod usage;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use driga_connect::Tone;
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use driga_proto::v1::*;
use ratatui::layout::Rect;

pub use self::actions::WINDOWS;
pub use self::chat::{Chat, trust_name};
pub use self::clock::Clock;
pub use self::confirmation::{Confirm, Confirmation};
pub use self::dialog::{Dialog, Entry, Menu, Purpose, Subject};
pub use self::diff::{DiffLayout, DiffScreen};
pub use self::flow_rows::MOST_OVERLAPS;
pub use self::guard::{Guard, Offer};
pub use self::list::{Item, List, Row, Scroll};
pub use self::log::Log;
pub use self::picker::Picker;
pub use self::reopening::ReopenOffer;
pub use self::reply::ReplyBox;
pub use self::search::Search;
pub use self::sort::Sort;
pub use self::typing::Keys;
pub use self::usage::{GROUPINGS, Report};
use crate::Options;
use crate::keys::Action;
pub use crate::keys::Tab;
use crate::link::{LogPart, Request, Scope, Watch};
use crate::memo::Memo;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    Map,
    Timeline,
    Sessions,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    Sessions,
    Shelf,
    Projects,
    Overlaps,
    Machines,
    Loads,
    Orphans,
    Cleanup,
    Usage,
    Results,
    Detail,
}

/// What the main loop is to do.
#[derive(Debug, PartialEq)]
pub enum Effect {
    Ask(Request),
    Copy(String),
    GoPrivate,
    Repaint,
    RunTool(DiffTool),
    Suspend,
    Quit,
}

/// What a click on part of the screen means.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Key(Action),
    View(View),
    Sort(Sort),
    Grouping(Grouping),
    Pane(Pane),
    Row(Pane, usize),
    Chat,
    Conversation(String),
    Reference(String),
    Choice(usize),
    /// The diff, or one file in the list beside it.
    Diff(Option<usize>),
    LogLine(usize),
    /// One excerpt of the session in this row of the results.
    Excerpt {
        row: usize,
        excerpt: usize,
    },
}

/// What the last frame showed, as far as input handling needs to know.
#[derive(Default)]
pub struct Marks {
    /// Clickable areas. A later area covers an earlier one.
    pub targets: Vec<(Rect, Target)>,
    pub offers: Vec<Offer>,
}

/// The newest snapshot of each watch.
#[derive(Default)]
pub struct Known {
    pub flow: Option<FlowView>,
    pub status: Option<StatusView>,
    pub inbox: Option<InboxView>,
    pub session: Option<SessionView>,
    pub processes: Option<MachinesView>,
    /// The reply of the completion that is open in full.
    pub reply: Option<LogEntry>,
    pub projects: Option<ProjectsView>,
    pub project: Option<ProjectsView>,
    pub overlaps: Option<OverlapsView>,
    pub usage: Option<UsageView>,
    pub report: Option<UsageView>,
    pub report_days: Option<UsageView>,
    pub machines: Option<MachinesView>,
    pub orphans: Option<OrphansView>,
    pub cleanup: Option<CleanupView>,
    pub envelopes: HashMap<Watch, Envelope>,
    pub failures: HashMap<Watch, String>,
    pub heard_at: Option<Millis>,
    /// Why the collector is gone, while it is.
    pub lost: Option<String>,
    /// The pointer to `driga setup` has come and gone, and is not shown again.
    pub is_setup_hint_spent: bool,
}

pub struct Notice {
    pub tone: Tone,
    pub text: String,
    pub until: Millis,
}

pub struct App {
    pub paths: Paths,
    pub is_demo: bool,
    pub scope: Scope,
    pub known: Known,
    pub tab: Tab,
    pub view: View,
    /// Keeps its place while Chat has the keys.
    pub pane: Pane,
    /// The list whose selection the detail pane describes.
    pub leading: Pane,
    pub window_minutes: Millis,
    pub report: Report,
    pub search: Search,
    pub sort: Sort,
    pub is_reversed: bool,
    pub shows_past_items: bool,
    pub filter: String,
    pub detail: Scroll,
    pub dialog: Option<Dialog>,
    /// Takes the place of the tab's panes while it is open.
    pub diff: Option<DiffScreen>,
    /// While it is open, it takes the place of the tab.
    pub log: Option<Log>,
    pub chat: Chat,
    pub notice: Option<Notice>,
    pub guard: Guard,
    pub keys: Keys,
    pub clock: Clock,
    pub memo: Memo,
    pub effects: Vec<Effect>,
    /// Whether the last picture had room for the detail pane, and for anything beside Chat.
    pub has_detail: Cell<bool>,
    pub has_room_beside_chat: Cell<bool>,
    lists: [List; Pane::Detail as usize],
    /// Leads whose family is folded the other way from what its size gives.
    toggled: HashSet<String>,
    targets: Vec<(Rect, Target)>,
    attended_at: Option<Millis>,
    /// What would take back the last acknowledgment, snooze or mute.
    undo: Option<Request>,
    /// What was left in the reply box, by session.
    reply_drafts: HashMap<String, String>,
}

impl App {
    pub fn new(paths: Paths, Options { demo, project, machine }: Options, now: Millis) -> Self {
        Self {
            paths,
            is_demo: demo,
            scope: Scope { project, machine },
            known: Known::default(),
            tab: Tab::Flow,
            view: View::Map,
            pane: Pane::Sessions,
            leading: Pane::Sessions,
            window_minutes: 60,
            report: Report::default(),
            search: Search::default(),
            sort: Sort::State,
            is_reversed: false,
            shows_past_items: false,
            filter: String::new(),
            detail: Scroll::default(),
            dialog: None,
            diff: None,
            log: None,
            chat: Chat::default(),
            notice: None,
            guard: Guard::default(),
            keys: Keys::default(),
            clock: Clock::new(now),
            memo: Memo::default(),
            effects: Vec::new(),
            has_detail: Cell::new(false),
            has_room_beside_chat: Cell::new(false),
            lists: Default::default(),
            toggled: HashSet::new(),
            targets: Vec::new(),
            attended_at: None,
            undo: None,
            reply_drafts: HashMap::new(),
        }
    }

    /// The watches that the screen needs now.
    pub fn watches(&self) -> Vec<Watch> {
        let inbox = if self.shows_past_items { Watch::History } else { Watch::Inbox };
        let mut watches = vec![Watch::Flow, Watch::Status, inbox, Watch::Attention, Watch::Conversations];
        match self.tab {
            Tab::Flow => {}
            Tab::Projects => watches.extend([Watch::Projects, Watch::Overlaps, Watch::Usage]),
            Tab::Machines => watches.extend([Watch::Machines, Watch::Orphans, Watch::Cleanup]),
            Tab::Usage => watches.extend(self.report.watches()),
            Tab::History => watches.push(Watch::Search(self.search.request.clone())),
        }
        let subject = match &self.dialog {
            Some(Dialog::Reader(subject, _)) => Some(subject.clone()),
            _ => self.detail_subject().filter(|_| self.has_detail.get() && self.log.is_none()),
        };
        watches.extend(self.log.iter().flat_map(Log::watches));
        if let Some(Subject::Item(id)) = &subject
            && let Some(InboxItem { session_id, entry_id: Some(entry), .. }) = self.item(id)
        {
            watches.push(Watch::Log(session_id.clone(), LogPart::Details(entry.clone())));
        }
        if let Some(Subject::Item(id)) = &subject
            && self.item(id).is_some_and(|item| item.kind() == ItemKind::WorktreeOverlap)
            && self.tab != Tab::Projects
        {
            watches.push(Watch::Overlaps);
        }
        match subject {
            Some(Subject::Session(id)) => watches.extend([Watch::Session(id.clone()), Watch::Processes(id)]),
            Some(Subject::Item(_)) => watches.extend(self.session_id().map(Watch::Session)),
            Some(Subject::Project { path, machine }) => watches.push(Watch::Project { path, machine }),
            _ => {}
        }
        if let Some(Dialog::Reply(reply)) = &self.dialog {
            watches.push(Watch::Outbox(reply.session_id.clone()));
        }
        watches.extend(self.diff.as_ref().map(DiffScreen::watch));
        watches.extend(self.chat.current.as_ref().map(|conversation| Watch::Conversation(conversation.id.clone())));
        watches
    }

    /// Records a frame that has reached the terminal.
    pub fn shown(&mut self, marks: Marks, now: Millis) {
        self.targets = marks.targets;
        self.guard.shown(marks.offers, now);
        if self.pane == Pane::Detail && !self.shows_detail() {
            self.pane = self.leading;
        }
    }

    pub fn list(&self, pane: Pane) -> &List {
        &self.lists[if pane == Pane::Detail { self.leading } else { pane } as usize]
    }

    fn list_mut(&mut self, pane: Pane) -> &mut List {
        &mut self.lists[if pane == Pane::Detail { self.leading } else { pane } as usize]
    }

    pub fn is_focused(&self, pane: Pane) -> bool {
        self.pane == pane
            && self.diff.is_none()
            && self.log.is_none()
            && !self.chat.has_keys
            && !self.has_dialog_over_panes()
    }

    /// A filter or a search is typed beside the pane, and the arrows still move in it.
    pub fn has_dialog_over_panes(&self) -> bool {
        !matches!(self.dialog, None | Some(Dialog::Entry(Entry { purpose: Purpose::Filter, .. })))
            && self.search_box().is_none()
    }

    pub fn mode(&self) -> Option<Mode> {
        self.known.envelopes.get(&Watch::Flow).map(Envelope::mode)
    }

    /// The gaps of every view on this tab, without repeats.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for envelope in self.watches().iter().filter_map(|watch| self.known.envelopes.get(watch)) {
            let version = driga_connect::Connection::version_mismatch(envelope);
            let version = version.map(|message| Gap { source: "collector".into(), message, fix: String::new() });
            for gap in envelope.gaps.iter().cloned().chain(version) {
                if !gaps.contains(&gap) {
                    gaps.push(gap);
                }
            }
        }
        gaps
    }

    fn say(&mut self, tone: Tone, text: impl Into<String>) {
        let text: String = text.into();
        let lasts = if tone == Tone::Caution || text.len() > 80 { 10_000 } else { 4000 };
        self.notice = Some(Notice { tone, text, until: self.clock.now + lasts });
    }

    fn ask(&mut self, request: Request) {
        match self.known.lost {
            Some(_) => self.say(Tone::Caution, "Not sent: the collector is not connected."),
            None => self.effects.push(Effect::Ask(request)),
        }
    }
}
