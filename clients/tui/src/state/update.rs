//! Takes in what the collector says.

use driga_connect::Tone;
use driga_proto::text::count;
use driga_proto::time::Millis;

use super::{App, Confirmation, Dialog, Effect, Keys, Known, Pane, ReopenOffer, Subject};
use crate::keys::Action;
use crate::link::{Data, Request, Update, Watch};

impl Known {
    pub fn setup_hint(&self) -> Option<&str> {
        Some(self.flow.as_ref()?.display_setup_hint.as_str()).filter(|it| !it.is_empty() && !self.is_setup_hint_spent)
    }

    pub(super) fn forget(&mut self, watch: &Watch) {
        // Flow's envelope is kept, because it also says which collector this is.
        self.envelopes.retain(|it, _| it != watch || *it == Watch::Flow);
        match watch {
            Watch::Flow => self.flow = None,
            Watch::Status => self.status = None,
            Watch::Inbox | Watch::History => self.inbox = None,
            Watch::Session(_) => self.session = None,
            Watch::Processes(_) => self.processes = None,
            Watch::Log(..) => self.reply = None,
            Watch::Projects => self.projects = None,
            Watch::Project { .. } => self.project = None,
            Watch::Overlaps => self.overlaps = None,
            Watch::Usage => self.usage = None,
            Watch::Report(..) => self.report = None,
            Watch::ReportDays(_) => self.report_days = None,
            Watch::Machines => self.machines = None,
            Watch::Orphans => self.orphans = None,
            Watch::Cleanup => self.cleanup = None,
            Watch::Attention | Watch::Conversations | Watch::Conversation(_) | Watch::Outbox(_) => {}
            Watch::Diff { .. } | Watch::Search(_) => {}
        }
    }
}

impl App {
    pub fn update(&mut self, update: Update, now: Millis) {
        self.clock.set(now);
        match update {
            Update::Snapshot(watch, envelope, data) if self.watches().contains(&watch) => {
                if watch == Watch::Flow && self.known.lost.take().is_some() {
                    self.attended_at = None;
                    self.say(Tone::Good, "Connected again.");
                }
                self.known.heard_at = Some(now);
                self.known.failures.remove(&watch);
                self.known.envelopes.extend(envelope.map(|envelope| (watch, envelope)));
                self.take(*data);
            }
            Update::Snapshot(..) => {}
            Update::Failed(watch, why) => {
                // Data that is no longer followed must not pass for live.
                self.known.forget(&watch);
                self.diff.iter_mut().filter(|diff| diff.watch() == watch).for_each(|diff| diff.replace(None));
                self.refresh_all();
                let wanted = self.watches();
                self.known.failures.insert(watch, why);
                self.known.failures.retain(|watch, _| wanted.contains(watch));
            }
            Update::Lost(why) => {
                // A quiet collector is current until the moment it goes.
                if self.known.lost.replace(why).is_none() {
                    self.known.heard_at = self.known.heard_at.map(|_| now);
                }
            }
            Update::Notice(tone, text) => self.say(tone, text),
            Update::KillPlanned(plan, warning) => self.confirm_unless_busy(Confirmation::Kill(plan, warning)),
            Update::RemovalPlanned(action) => self.confirm_unless_busy(Confirmation::Remove(action)),
            Update::ReopeningPlanned { plan, is_restore } => {
                self.confirm_unless_busy(Confirmation::Reopen(ReopenOffer { plan, is_restore }))
            }
            Update::ResumeCommand(command) => {
                self.say(Tone::Good, format!("Copied: {command}"));
                self.effects.push(Effect::Copy(command));
            }
            Update::DiffTool(tool) => self.effects.push(Effect::RunTool(tool)),
            Update::Acknowledged(ids) => {
                self.say(Tone::Good, format!("Acknowledged {}. u undoes it.", count(ids.len(), "item")));
                self.undo = (!ids.is_empty()).then_some(Request::Unacknowledge(ids));
            }
            Update::Unacknowledged(number) => {
                self.undo = None;
                self.say(Tone::Good, format!("Brought back {}.", count(number, "item")));
            }
            Update::Quieted { sentence, undo } => {
                self.say(Tone::Good, if undo.is_some() { format!("{sentence} u undoes it.") } else { sentence });
                self.undo = undo.map(Request::Quiet);
            }
            Update::ReplyReturned { session_id, text } => self.restore_reply(session_id, &text),
            Update::Sent(conversation) => self.chat.sent(conversation),
            Update::Unsent { id, text, why } => self.message_refused(id, &text, why),
        }
        self.close_what_is_settled();
        self.check_armed();
    }

    fn take(&mut self, data: Data) {
        let known = &mut self.known;
        let mut changed: &[Pane] = &[];
        match data {
            Data::Flow(view) => {
                known.is_setup_hint_spent |= known.setup_hint().is_some() && view.display_setup_hint.is_empty();
                (known.flow, changed) = (Some(view), &[Pane::Sessions]);
                self.follow_live_sessions();
            }
            Data::Search(answer) => self.take_search(answer),
            Data::Status(view) => known.status = Some(view),
            Data::Inbox(view) => (known.inbox, changed) = (Some(view), &[Pane::Shelf]),
            Data::Session(view) => known.session = Some(*view),
            Data::Processes(view) => known.processes = Some(view),
            Data::Log(part, mut page) => match &mut self.log {
                Some(log) => log.take(part, *page),
                None => known.reply = page.entries.pop(),
            },
            Data::Projects(view) => (known.projects, changed) = (Some(view), &[Pane::Projects]),
            Data::Project(view) => known.project = Some(view),
            Data::Overlaps(view) => (known.overlaps, changed) = (Some(view), &[Pane::Overlaps]),
            Data::Usage(view) => known.usage = Some(view),
            Data::Report(view) => (known.report, changed) = (Some(view), &[Pane::Usage]),
            Data::ReportDays(view) => known.report_days = Some(view),
            Data::Machines(view) => (known.machines, changed) = (Some(view), &[Pane::Machines, Pane::Loads]),
            Data::Orphans(view) => (known.orphans, changed) = (Some(view), &[Pane::Orphans]),
            Data::Cleanup(view) => (known.cleanup, changed) = (Some(view), &[Pane::Cleanup]),
            Data::Outbox(view) => {
                if let Some(Dialog::Reply(reply)) = &mut self.dialog {
                    reply.outbox = Some(*view);
                }
            }
            Data::Diff(view) => self.diff.iter_mut().zip([view]).for_each(|(diff, view)| diff.replace(Some(*view))),
            Data::Conversations(view) => {
                self.chat.take_list(view);
                changed = &[Pane::Shelf];
            }
            Data::Conversation { change, is_first } => self.chat.take_change(change, is_first),
        }
        changed.iter().for_each(|&pane| self.refresh(pane));
        // What is no longer watched would only grow old.
        let wanted = self.watches();
        let id = self.known.session.as_ref().and_then(|view| Some(view.session.as_ref()?.id.clone()));
        self.known.session.take_if(|_| !wanted.contains(&Watch::Session(id.unwrap_or_default())));
        self.known
            .envelopes
            .retain(|watch, _| !matches!(watch, Watch::Log(..) | Watch::Search(_)) || wanted.contains(watch));
        self.known.project.take_if(|_| !wanted.iter().any(|watch| matches!(watch, Watch::Project { .. })));
    }

    /// A dialog that is being typed in stays, so that the next letters are not taken for commands.
    pub(super) fn close_what_is_settled(&mut self) {
        let is_settled = match &self.dialog {
            Some(Dialog::Reader(Subject::Prompt(id), _)) => self.prompt(id).is_none(),
            Some(Dialog::Picker(picker)) => {
                picker.own.is_none() && self.prompt(&picker.prompt.id).is_none_or(|prompt| !prompt.answerable)
            }
            Some(Dialog::Reader(Subject::Card(id), _)) => self.chat.pending_card().is_none_or(|card| card.id != *id),
            _ => false,
        };
        if is_settled {
            self.dialog = None;
            // The Enter that was meant for the dialog must not reach what was behind it.
            if self.keys.may_answer() || self.keys.armed().is_some() {
                self.keys = Keys::Unarmed(Action::Allow);
            }
            self.say(Tone::Plain, "That is no longer waiting.");
        }
    }
}
