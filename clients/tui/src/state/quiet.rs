//! What the keys for snoozing and muting would do. Each one undoes what it finds already done.

use driga_connect::inbox_words;
use driga_proto::v1::{InboxItem, MuteRule, MuteTarget};

use super::intent::Intent;
use super::{App, Item, Pane, Subject};
use crate::link::{QuietRequest, Request};

impl App {
    pub(super) fn snooze_intent(&self) -> Result<Intent, String> {
        if self.dialog.is_none() && self.pane != Pane::Shelf {
            return Err(self.shelf_is_elsewhere());
        }
        let item = self.selected_item().filter(|item| !item.is_history()).ok_or("There is nothing here to snooze.")?;
        let name = Some(&item.display_names).filter(|names| !names.is_empty()).unwrap_or(&item.machine);
        let (ids, what) = (vec![item.id.clone()], format!("{name} ({})", inbox_words::kind(item)));
        Ok(match item.snoozed_until {
            _ if item.muted => return Err("It is muted. Press m to unmute it.".into()),
            Some(_) => intent(QuietRequest::Unsnooze(ids), "bring back", format!("brings back {what}")),
            None => intent(QuietRequest::Snooze(ids), "snooze", format!("snoozes {what} for an hour")),
        })
    }

    pub(super) fn mute_intent(&self) -> Result<Intent, String> {
        let (target, name, is_muted) = match (self.selected_mute(), self.subject()) {
            (Some(mute), _) => (target_of(mute), mute.display_name.clone(), true),
            (None, Some(Subject::Project { path, machine })) => {
                let name = &self.repository(&path, &machine).ok_or("That project is no longer listed.")?.name;
                let target = MuteTarget::of_project(&path, &machine);
                let is_muted = self.mutes().iter().any(|mute| target_of(mute) == target);
                (target, format!("project {name}"), is_muted)
            }
            _ => {
                let id = self.session_id().ok_or("Select a session or a project first.")?;
                let of_session = self.session(&id).map(|session| (session.display_name.clone(), session.muted));
                let of_item = || self.selected_item().map(|item| (item.display_names.clone(), item.muted));
                let (name, is_muted) = of_session.or_else(of_item).unwrap_or(("the session".into(), false));
                (MuteTarget::of_session(&id), name, is_muted)
            }
        };
        Ok(match is_muted {
            true => intent(QuietRequest::Unmute(target), "unmute", format!("unmutes {name}")),
            false => intent(QuietRequest::Mute(target), "mute", format!("mutes {name}")),
        })
    }

    pub fn mutes(&self) -> &[MuteRule] {
        self.known.inbox.as_ref().map_or(&[], |inbox| &inbox.mutes)
    }

    fn selected_mute(&self) -> Option<&MuteRule> {
        let &Item::Mute(index) = self.list(self.pane).selected()? else { return None };
        self.mutes().get(index).filter(|_| self.dialog.is_none())
    }

    /// The selected item, or the wait that the selected prompt stands for.
    fn selected_item(&self) -> Option<&InboxItem> {
        match self.subject()? {
            Subject::Item(id) => self.item(&id),
            Subject::Prompt(id) => self.known.inbox.as_ref()?.items.iter().find(|item| item.prompt_ids.contains(&id)),
            _ => None,
        }
    }
}

fn target_of(mute: &MuteRule) -> MuteTarget {
    match (&mute.session, &mute.project) {
        (Some(session), _) => MuteTarget::of_session(&session.id),
        (None, project) => MuteTarget::of_project(project.as_ref().map_or("", |project| &project.path), &mute.machine),
    }
}

fn intent(request: QuietRequest, label: &str, sentence: String) -> Intent {
    Intent::new(Request::Quiet(request), label, sentence)
}
