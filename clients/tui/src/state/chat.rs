//! The Chat panel: its conversation, its draft and its keys.

use std::collections::{BTreeMap, HashMap};

use driga_connect::Tone;
use driga_proto::v1::*;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::actions::movement;
use super::dialog::{Choice, text_area};
use super::{App, Confirmation, Dialog, Entry, Menu, Purpose, Scroll, Subject};
use crate::keys::Action;
use crate::link::Request;

const TRUSTS: [(Trust, &str); 4] = [
    (Trust::Propose, "only reads, and describes any other action"),
    (Trust::Confirm, "reads, and asks for everything else"),
    (Trust::Auto, "also acknowledges, jumps, summarizes and edits the project"),
    (Trust::FullAuto, "runs everything without asking"),
];

pub fn trust_name(trust: Trust) -> &'static str {
    match trust {
        Trust::Propose => "Propose",
        Trust::Confirm | Trust::Unspecified => "Confirm",
        Trust::Auto => "Auto",
        Trust::FullAuto => "Full auto",
    }
}

pub fn works_in(conversation: &Conversation, project: &Project) -> bool {
    conversation.project.as_ref().is_some_and(|it| it.path == project.path && it.worktree == project.worktree)
}

fn is_open(conversation: &&Conversation) -> bool {
    conversation.state() != ConversationState::Closed
}

pub struct Chat {
    pub is_open: bool,
    pub has_keys: bool,
    pub is_typing: bool,
    pub shows_tools: bool,
    pub list: ConversationsView,
    /// None for a new conversation, until its first message is sent.
    pub current: Option<Conversation>,
    pub entries: BTreeMap<u32, ChatEntry>,
    pub draft: TextArea<'static>,
    /// For the conversation that the next message starts.
    pub title: String,
    /// Why the draft was not sent.
    pub error: Option<String>,
    pub is_starting: bool,
    /// Counted back from the newest line.
    pub scroll: Scroll,
    /// The last message, and the least index that its entry can have.
    last_sent: Option<(String, u32)>,
    reference: Option<usize>,
    /// The drafts of the conversations that are not shown, by id. None stands for the next new one.
    other_drafts: HashMap<Option<String>, String>,
}

impl Default for Chat {
    fn default() -> Self {
        let mut draft = text_area();
        draft.set_wrap_mode(WrapMode::WordOrGlyph);
        draft.set_placeholder_text("Ask about your sessions");
        Self {
            is_open: false,
            has_keys: false,
            is_typing: true,
            shows_tools: false,
            list: ConversationsView::default(),
            current: None,
            entries: BTreeMap::new(),
            draft,
            title: String::new(),
            error: None,
            is_starting: false,
            scroll: Scroll::default(),
            last_sent: None,
            reference: None,
            other_drafts: HashMap::new(),
        }
    }
}

impl Chat {
    pub fn id(&self) -> Option<String> {
        self.current.as_ref().map(|conversation| conversation.id.clone())
    }

    pub fn has_open_conversation(&self) -> bool {
        self.is_starting || self.list.conversations.iter().any(|it| is_open(&it))
    }

    /// The conversation that the next message goes to.
    pub fn open_conversation(&self) -> Option<&Conversation> {
        self.current.as_ref().filter(is_open)
    }

    /// Whether a message sent now could change something with no card to allow first.
    pub fn acts_unasked(&self) -> bool {
        self.open_conversation().is_some_and(|it| matches!(it.trust(), Trust::Auto | Trust::FullAuto))
    }

    pub fn pending_cards(&self) -> impl Iterator<Item = &Card> {
        self.entries.values().filter_map(|entry| entry.card.as_ref()).filter(|it| it.status() == CardStatus::Pending)
    }

    pub fn pending_card(&self) -> Option<&Card> {
        self.pending_cards().next()
    }

    /// Shows the panel on this conversation, or on a new one.
    pub(super) fn open(&mut self, id: Option<&str>) {
        (self.is_open, self.has_keys, self.is_typing) = (true, true, true);
        self.switch_to(id);
    }

    /// Each conversation keeps its own draft.
    pub(super) fn switch_to(&mut self, id: Option<&str>) {
        if self.id().as_deref() == id {
            return;
        }
        self.other_drafts.insert(self.id(), self.draft.lines().join("\n"));
        self.start_afresh(String::new());
        self.current = self.list.conversations.iter().find(|it| Some(&*it.id) == id).cloned();
        self.draft.clear();
        let id = self.id();
        // A new conversation also inherits the drafts of those that the collector has dropped.
        let is_listed = |id: &Option<String>| self.list.conversations.iter().any(|it| Some(&it.id) == id.as_ref());
        let drafts = self.other_drafts.extract_if(|of, _| *of == id || (id.is_none() && !is_listed(of)));
        let drafts: Vec<_> = drafts.map(|(_, draft)| draft).filter(|draft| !draft.is_empty()).collect();
        self.draft.insert_str(drafts.join("\n"));
    }

    pub(super) fn start_afresh(&mut self, title: String) {
        (self.current, self.error, self.last_sent, self.reference) = (None, None, None, None);
        (self.entries, self.scroll, self.title, self.is_typing) = (BTreeMap::new(), Scroll::default(), title, true);
    }

    pub(super) fn take_list(&mut self, list: ConversationsView) {
        let has = |list: &ConversationsView| list.conversations.iter().any(|it| Some(&it.id) == self.id().as_ref());
        if has(&self.list) && !has(&list) {
            self.start_afresh(String::new());
        }
        self.list = list;
    }

    pub(super) fn take_change(&mut self, change: WatchConversationResponse, is_first: bool) {
        if is_first {
            self.entries.clear();
        }
        self.current = change.conversation.or(self.current.take());
        for entry in change.entries {
            let has_failed = entry.kind() == EntryKind::User && entry.state() == EntryState::Failed;
            if let Some((text, _)) =
                self.last_sent.take_if(|(text, least)| has_failed && entry.index >= *least && text == entry.text())
            {
                self.restore(&text);
            }
            self.entries.insert(entry.index, entry);
        }
    }

    pub(super) fn sent(&mut self, conversation: Conversation) {
        if std::mem::take(&mut self.is_starting) {
            (self.current, self.entries, self.title) = (Some(conversation), BTreeMap::new(), String::new());
        }
    }

    /// Puts a message back in the draft, before whatever has been typed since.
    fn restore(&mut self, text: &str) {
        let gap = if self.draft.is_empty() { "" } else { "\n" };
        self.draft.move_cursor(CursorMove::Jump(0, 0));
        self.draft.insert_str(format!("{text}{gap}"));
    }
}

impl App {
    /// The conversation that `c` goes to: one in the selection's worktree, and first one that needs the user.
    /// None means a new conversation.
    pub fn conversation_for_selection(&self) -> Option<String> {
        let (chat, project) = (&self.chat, self.selected_project());
        if let Some(selected) = self.selected_conversation() {
            return Some(selected.id.clone());
        }
        if chat.is_starting {
            return chat.id();
        }
        let is_there = |it: &&Conversation| project.as_ref().is_none_or(|project| works_in(it, project));
        let candidates = || chat.current.iter().chain(&chat.list.conversations).filter(is_open).filter(is_there);
        let pressing = candidates().find(|it| it.pending_cards > 0 || it.full_auto_until.is_some());
        let usual = if project.is_some() { candidates().next() } else { chat.current.as_ref() };
        pressing.or(usual).map(|it| it.id.clone())
    }

    /// The text and the error go back to the conversation that the message was for, which may no longer be shown.
    pub(super) fn message_refused(&mut self, id: Option<String>, text: &str, why: String) {
        let chat = &mut self.chat;
        chat.is_starting &= id.is_some();
        if chat.id() == id {
            (chat.last_sent, chat.error) = (None, Some(why));
            return chat.restore(text);
        }
        let draft = chat.other_drafts.entry(id).or_default();
        *draft = format!("{text}\n{draft}").trim_end().into();
        self.say(Tone::Caution, format!("A message to another conversation was not sent: {why}"));
    }

    pub(super) fn open_chat(&mut self) {
        self.chat.open(self.conversation_for_selection().as_deref());
    }

    pub(super) fn chat_act(&mut self, action: Action) {
        let chat = &mut self.chat;
        if let Some(lines) = movement(action, &chat.scroll) {
            return chat.scroll.by(-lines);
        }
        match (action, chat.id()) {
            (Action::Send, _) => self.send(),
            (Action::NewLine, _) => chat.draft.insert_newline(),
            (Action::NextPane | Action::PreviousPane | Action::Chat, _) => chat.is_typing = !chat.is_typing,
            (Action::Back, _) => (chat.is_open, chat.has_keys) = (false, false),
            (Action::LeaveChat, _) => (chat.is_open, chat.has_keys) = (self.has_room_beside_chat.get(), false),
            (Action::Open, _) => match chat.pending_card() {
                Some(card) => self.dialog = Some(Dialog::reader(Subject::Card(card.id.clone()))),
                None => chat.is_typing = true,
            },
            (Action::Tools, _) => chat.shows_tools = !chat.shows_tools,
            (Action::NextReference | Action::PreviousReference, _) => {
                self.follow_reference(action == Action::NextReference)
            }
            (Action::NewConversation, _) => chat.start_afresh(String::new()),
            (Action::Rename, Some(id)) => {
                let title = chat.current.as_ref().map_or("", Conversation::title);
                self.dialog = Some(Dialog::Entry(Entry::new(Purpose::Rename(id), title)));
            }
            (Action::Title | Action::Rename, _) => self.dialog = Some(Dialog::Entry(Entry::new(Purpose::Title, ""))),
            (Action::ShowPast, _) => self.offer_conversations(),
            (Action::Trust, Some(_)) => {
                let choices = TRUSTS.map(|(trust, note)| (trust_name(trust).into(), note.into(), Choice::Trust(trust)));
                let current = Choice::Trust(chat.current.as_ref().map_or(Trust::Confirm, Conversation::trust));
                self.dialog = Some(Dialog::Menu(Menu::new("Trust mode", choices.into(), &current)));
            }
            (Action::Trust, None) => {
                self.say(Tone::Plain, "Every conversation starts in Confirm. Send a message first.")
            }
            (Action::CloseConversation, Some(id)) => self.confirm(Confirmation::CloseConversation(id)),
            _ => self.act(action),
        }
    }

    fn send(&mut self) {
        let (text, context) = (self.chat.draft.lines().join("\n"), Some(self.chat_context()));
        if text.trim().is_empty() || self.chat.is_starting {
            return;
        }
        if self.known.lost.is_some() {
            return self.chat.error = Some("Not sent: the collector is not connected.".into());
        }
        let chat = &mut self.chat;
        if chat.current.as_ref().is_some_and(|it| it.state() == ConversationState::Closed) {
            chat.start_afresh(String::new());
        }
        chat.draft.clear();
        chat.last_sent = Some((text.clone(), chat.entries.last_key_value().map_or(0, |(index, _)| index + 1)));
        (chat.error, chat.scroll, chat.reference, chat.is_starting) =
            (None, Scroll::default(), None, chat.current.is_none());
        let request = match chat.id() {
            Some(id) => Request::Send(SendMessageRequest { id, text, context }),
            None => Request::Start(StartConversationRequest { text, title: chat.title.clone(), context }),
        };
        self.ask(request);
    }

    /// Starts with the first session that the newest reply names.
    fn follow_reference(&mut self, is_forward: bool) {
        let named = || self.chat.entries.values().map(|entry| &entry.sessions);
        let ids: Vec<_> = named().flatten().map(|session| session.id.clone()).collect();
        let Some(newest) = named().rfind(|sessions| !sessions.is_empty()) else {
            return self.say(Tone::Plain, "No reply names a session.");
        };
        let step = if is_forward { 1 } else { ids.len() - 1 };
        let place = self.chat.reference.map_or(ids.len() - newest.len(), |place| (place + step) % ids.len());
        self.chat.reference = Some(place);
        self.reveal(&ids[place]);
    }

    fn offer_conversations(&mut self) {
        let choice = |it: &Conversation| {
            let state = match it.state() {
                ConversationState::Waiting => " · action waiting",
                ConversationState::Replying => " · replying",
                ConversationState::Closed => " · closed",
                _ => "",
            };
            let note = format!("{} ago · {}{state}", self.clock.age(it.active_at), trust_name(it.trust()));
            (it.title.clone().unwrap_or("untitled".into()), note, Choice::Conversation(it.id.clone()))
        };
        let choices: Vec<_> = self.chat.list.conversations.iter().map(choice).collect();
        if choices.is_empty() {
            return self.say(Tone::Plain, "There are no conversations yet.");
        }
        let current = Choice::Conversation(self.chat.id().unwrap_or_default());
        self.dialog = Some(Dialog::Menu(Menu::new("Conversations", choices, &current)));
    }
}
