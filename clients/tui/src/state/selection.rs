//! Finds what the selection stands for.

use driga_proto::v1::{
    Candidate, ChatContext, Checkout, Conversation, FlowRow, Grouping, InboxItem, Orphan, Project, Prompt, Reason,
    Repository, Session,
};

use super::chat::works_in;
use super::{App, Dialog, Item, Pane, Subject, Tab};

impl App {
    pub fn flow_row(&self, id: &str) -> Option<&FlowRow> {
        let mut rows = self.known.flow.iter().flat_map(|flow| &flow.groups).flat_map(|group| &group.rows);
        rows.find(|row| row.session.as_ref().is_some_and(|session| session.id == id))
    }

    /// A session, from the most detailed view that has it.
    pub fn session(&self, id: &str) -> Option<&Session> {
        let watched = self.known.session.as_ref().and_then(|view| view.session.as_ref());
        watched.filter(|session| session.id == id).or_else(|| self.flow_row(id)?.session.as_ref())
    }

    pub fn prompt(&self, id: &str) -> Option<&Prompt> {
        self.known.inbox.as_ref()?.prompts.iter().find(|prompt| prompt.id == id)
    }

    /// The oldest prompt of a session, or of one of its workers.
    pub fn prompt_of(&self, session: &str) -> Option<&Prompt> {
        let is_its = |it: &&Prompt| it.session_id == session || it.worker.as_ref().is_some_and(|it| it.id == session);
        self.known.inbox.as_ref()?.prompts.iter().find(is_its)
    }

    /// The session whose diff or conversation is open.
    pub fn reviewed_session(&self) -> Option<&str> {
        self.diff.as_ref().map(|diff| &*diff.session_id).or(self.log.as_ref().map(|log| &*log.session_id))
    }

    pub fn reviewed_prompt(&self) -> Option<&Prompt> {
        self.prompt_of(self.reviewed_session()?)
    }

    /// The prompt that the keys decide: the selected one, or that of the session whose detail, diff or conversation
    /// has the focus.
    pub fn selected_prompt(&self) -> Option<&Prompt> {
        if self.dialog.is_none() && self.reviewed_session().is_some() {
            return self.reviewed_prompt();
        }
        let is_in_detail = self.dialog.is_some() || self.pane == Pane::Detail;
        match self.subject()? {
            Subject::Prompt(id) if self.dialog.is_some() || self.pane != Pane::Detail => self.prompt(&id),
            _ if self.dialog.is_none() && is_in_detail => match self.detail_subject()? {
                Subject::Session(id) => self.prompt_of(&id),
                _ => None,
            },
            Subject::Session(id) if is_in_detail => self.prompt_of(&id),
            _ => None,
        }
    }

    pub fn item(&self, id: &str) -> Option<&InboxItem> {
        self.known.inbox.as_ref()?.items.iter().find(|item| item.id == id)
    }

    pub fn orphan(&self, id: &str) -> Option<&Orphan> {
        self.known.orphans.as_ref()?.orphans.iter().find(|orphan| orphan.id == id)
    }

    pub fn candidate(&self, id: &str) -> Option<&Candidate> {
        self.known.cleanup.as_ref()?.candidates.iter().find(|candidate| candidate.id == id)
    }

    pub fn repository(&self, path: &str, machine: &str) -> Option<&Repository> {
        let mut all = self.known.project.iter().chain(&self.known.projects).flat_map(|view| &view.projects);
        all.find(|project| project.path == path && project.machine == machine)
    }

    /// What the keys act on: the thing that is open, or else the selected row.
    pub fn subject(&self) -> Option<Subject> {
        match &self.dialog {
            Some(Dialog::Reader(subject, _)) => return Some(subject.clone()),
            Some(Dialog::Picker(picker)) => return Some(Subject::Prompt(picker.prompt.id.clone())),
            _ => {}
        }
        if let Some(id) = self.reviewed_session() {
            return Some(Subject::Session(id.into()));
        }
        let (known, list) = (&self.known, self.list(self.pane));
        let id = || list.selected_id().map(String::from);
        Some(match *list.selected()? {
            Item::Session { .. } | Item::Load { .. } | Item::Found(_) => Subject::Session(id()?),
            Item::Prompt(_) => Subject::Prompt(id()?),
            Item::Inbox(index) => Subject::Item(known.inbox.as_ref()?.items[index].id.clone()),
            Item::Checkout { project, .. } => {
                let project = &known.projects.as_ref()?.projects[project];
                Subject::Project { path: project.path.clone(), machine: project.machine.clone() }
            }
            Item::Overlap(index) => Subject::Overlap(known.overlaps.as_ref()?.overlaps[index].clone().into()),
            Item::Usage(_) if self.report.by == Grouping::Session => Subject::Session(id()?),
            Item::Orphan(_) => Subject::Orphan(id()?),
            Item::Candidate(_) => Subject::Candidate(id()?),
            _ => return None,
        })
    }

    pub fn session_id(&self) -> Option<String> {
        let id = match self.subject() {
            Some(Subject::Session(id)) => id,
            Some(Subject::Prompt(id)) => self.prompt(&id)?.session_id.clone(),
            Some(Subject::Item(id)) => self.item(&id)?.session_id.clone(),
            _ => return None,
        };
        Some(id).filter(|id| !id.is_empty())
    }

    /// The selected prompt, if it is a question that can be answered here.
    pub(super) fn selected_question(&self) -> Option<&Prompt> {
        self.selected_prompt().filter(|it| it.answerable && it.kind() == Reason::Question && !it.questions.is_empty())
    }

    pub fn selected_conversation(&self) -> Option<&Conversation> {
        let &Item::Conversation(index) = self.list(self.pane).selected()? else { return None };
        self.chat.list.conversations.get(index)
    }

    fn selected_worktree(&self) -> Option<&Checkout> {
        let &Item::Checkout { project, checkout } = self.list(self.pane).selected()? else { return None };
        self.known.projects.as_ref()?.projects[project].checkouts.get(checkout?).filter(|it| it.linked)
    }

    /// The project and worktree of the selection, if they are on this machine.
    pub fn selected_project(&self) -> Option<Project> {
        if let Some(Subject::Project { path, machine }) = self.subject() {
            let name = self.repository(&path, &machine)?.name.clone();
            let worktree = self.selected_worktree().and_then(|it| it.path.rsplit('/').next()).map(Into::into);
            return (!self.is_remote(&machine)).then_some(Project { name, path, worktree });
        }
        self.session(&self.session_id()?).filter(|session| !session.remote)?.project.clone()
    }

    /// The key that takes the focus to Needs you from another of Flow's panes.
    pub fn key_to_shelf(&self) -> &'static str {
        if self.pane == Pane::Detail { "Shift+Tab" } else { "Tab" }
    }

    /// Why a key that belongs to Needs you does nothing in another pane.
    pub(super) fn shelf_is_elsewhere(&self) -> String {
        format!("That key works in Needs you. Press {} to move the cursor there.", self.key_to_shelf())
    }

    pub fn detail_subject(&self) -> Option<Subject> {
        let list = self.list(Pane::Sessions);
        match (self.tab, list.selected()) {
            (Tab::Flow, _) if self.leading == Pane::Shelf && self.session_id().is_some() => {
                self.session_id().map(Subject::Session)
            }
            (Tab::Flow, Some(Item::Folded { lead, .. })) => Some(Subject::Session(lead.clone())),
            (Tab::Flow, _) => list.selected_id().map(|id| Subject::Session(id.into())),
            (Tab::Projects, _) => {
                let &Item::Checkout { project, .. } = self.list(Pane::Projects).selected()? else { return None };
                let project = &self.known.projects.as_ref()?.projects[project];
                Some(Subject::Project { path: project.path.clone(), machine: project.machine.clone() })
            }
            (Tab::Machines | Tab::Usage | Tab::History, _) => None,
        }
    }

    /// Another machine's project is not passed on, since a project becomes Chat's working directory. Nor is a
    /// selection outside the worktree of the open conversation.
    pub fn chat_context(&self) -> ChatContext {
        let page = Some(["flow", "projects", "machines", "usage", "history"][self.tab as usize].into());
        let (session_id, project) = (self.session_id(), self.selected_project());
        if let (Some(conversation), Some(project)) = (self.chat.open_conversation(), &project)
            && !works_in(conversation, project)
        {
            return ChatContext { page, ..ChatContext::default() };
        }
        let machine = match (self.subject(), session_id.as_ref().and_then(|id| self.session(id))) {
            (Some(Subject::Project { machine, .. }), _) => Some(machine),
            (_, Some(session)) => Some(session.machine.clone()),
            _ if self.pane == Pane::Machines => self.list(Pane::Machines).selected_id().map(Into::into),
            _ => None,
        };
        let project = project.map(|project| self.selected_worktree().map_or(project.path, |it| it.path.clone()));
        ChatContext { page, session_id, project, machine }
    }

    pub(super) fn is_remote(&self, machine: &str) -> bool {
        self.known.flow.iter().flat_map(|flow| &flow.machines).any(|it| it.name == machine && !it.local)
    }

    pub fn has_peers(&self) -> bool {
        self.known.flow.as_ref().is_some_and(|flow| flow.machines.len() > 1)
    }

    /// This tab's panes, in the order that Tab visits them.
    pub(super) fn panes(&self) -> Vec<Pane> {
        let has_machines = self.list(Pane::Machines).rows.len() > 1;
        let panes = match self.tab {
            Tab::Flow if self.shows_past_items => vec![Pane::Shelf],
            Tab::Flow => vec![Pane::Sessions, Pane::Shelf],
            Tab::Usage => vec![Pane::Usage],
            Tab::History => vec![Pane::Results],
            Tab::Projects => vec![Pane::Projects, Pane::Overlaps],
            Tab::Machines => [Pane::Loads, Pane::Orphans, Pane::Cleanup]
                .into_iter()
                .chain(has_machines.then_some(Pane::Machines))
                .collect(),
        };
        panes.into_iter().chain(self.shows_detail().then_some(Pane::Detail)).collect()
    }

    pub(super) fn shows_detail(&self) -> bool {
        self.has_detail.get() && self.detail_subject().is_some()
    }

    pub fn home_pane(&self) -> Pane {
        match self.tab {
            Tab::Flow if self.shows_past_items => Pane::Shelf,
            Tab::Flow => Pane::Sessions,
            Tab::Projects => Pane::Projects,
            Tab::Machines => Pane::Loads,
            Tab::Usage => Pane::Usage,
            Tab::History => Pane::Results,
        }
    }

    pub(super) fn focus(&mut self, pane: Pane) {
        (self.pane, self.chat.has_keys) = (pane, false);
        if pane != Pane::Detail && self.leading != pane {
            self.leading = pane;
            self.detail = Default::default();
            self.refresh(Pane::Shelf);
        }
    }

    /// Shows a session in Flow, even one that was folded or filtered away.
    pub(super) fn reveal(&mut self, id: &str) {
        self.log = None;
        if self.flow_row(id).is_none() {
            self.dialog = Some(Dialog::reader(Subject::Session(id.into())));
            return;
        }
        self.diff = None;
        let has_keys = self.chat.has_keys && self.has_room_beside_chat.get();
        (self.tab, self.shows_past_items, self.filter) = (Tab::Flow, false, String::new());
        self.refresh_all();
        self.focus(Pane::Sessions);
        let rows = self.flow_rows(Some(id));
        self.list_mut(Pane::Sessions).replace(rows);
        self.list_mut(Pane::Sessions).select(id);
        (self.chat.has_keys, self.chat.is_open) = (has_keys, self.chat.is_open && self.has_room_beside_chat.get());
    }
}
