//! What the engine owns: the sessions, the prompts and the inbox, and each way in which they change.

use std::sync::Arc;

use driga_agents::prompts::{Broker, Offer};
use driga_agents::recorded_decision;
use driga_model::config::Config;
use driga_model::evidence::Transcript;
use driga_model::inbox::{Inbox, Item, MOST_ALERTS};
use driga_model::refusal::Refusal;
use driga_model::state::{self, Clock, Session, Sessions};
use driga_proto::time::{self, Millis};
use driga_proto::v1::{Gap, Mode};
use tokio::sync::oneshot::Sender;

use crate::command::{Acknowledgment, Action};
use crate::deaths::Deaths;
use crate::history::History;
use crate::live::Live;
use crate::snapshot::{Installation, Snapshot};
use crate::terminals::TerminalRecord;

/// Sends an action's answer. It is called once the snapshot that shows the action is published.
pub type Reply = Box<dyn FnOnce()>;

pub struct State {
    pub installation: Arc<Installation>,
    pub config: Arc<Config>,
    pub config_revision: u64,
    pub live: Live,
    pub sessions: Arc<Sessions>,
    pub inbox: Inbox,
    pub prompts: Broker,
    pub deaths: Deaths,
    pub terminals: TerminalRecord,
    pub history: History,
    /// Recently active transcripts that the history's writer has read, and the inbox has yet to see.
    pub imported: Vec<Arc<Transcript>>,
    /// When time alone will change something.
    pub due_at: Option<Millis>,
}

impl State {
    /// Runs the stale monitors and judges the sessions again. Returns whether more than figures has changed.
    pub fn judge(&mut self) -> bool {
        let monitors_run = self.live.is_stale();
        let transcripts =
            self.live.observe(&self.installation.paths, &self.config, self.installation.mode == Mode::Collector);
        let clock = Clock { now: time::now(), stalled_after: self.config.stalled_after.millis };
        let (prompts_before, inbox_before) = (self.prompts.revision(), self.inbox.revision);

        let mut sessions = state::resolve(transcripts.iter().cloned(), self.live.presences(), &[], clock);
        let answerable_for = self.config.prompts.answerable_for();
        // A preview of a container's call would show the host's files, so its prompts stay in its terminal.
        let is_on_host = |offer: &Offer| sessions.get(&offer.approval.lead).is_none_or(|it| it.placement().is_none());
        self.live.take_offers().filter(is_on_host).for_each(|offer| self.prompts.offer(offer, &sessions, clock.now));
        self.prompts.reconcile(&sessions, answerable_for, clock.now);
        let asks = self.prompts.asks();
        if !asks.is_empty() {
            sessions = state::resolve(transcripts, self.live.presences(), &asks, clock);
        }
        self.deaths.note_ends(&self.sessions, &mut sessions, self.installation.mode, clock.now);

        let mut news = std::mem::take(&mut self.imported);
        news.append(&mut self.live.files.news);
        self.inbox.update(&sessions, &news, driga_agents::may_retry, clock);
        let readings = [&self.live.quotas()[..], &self.history.status().quotas].concat();
        let windows = driga_agents::quota::current(&readings, &self.installation.paths, clock.now);
        let roots: Vec<_> = self.live.history_roots.iter().map(|(_, root)| root.as_path()).collect();
        self.inbox.update_quota(&windows, &roots, &sessions, &news, clock.now);
        self.inbox.update_answers(&sessions, &asks, recorded_decision, clock.now);
        if monitors_run || self.terminals.is_due(&news, clock.now) {
            self.terminals.update(&mut self.live, &sessions, &self.deaths.stops, &mut self.inbox, clock.now);
        }
        self.deaths.report(&mut self.inbox, &mut self.live, &sessions, &news, &self.terminals.current, clock);
        self.history.put_items(self.inbox.take_changes());

        let expiries = sessions.values().filter_map(|session| session.verdict.expires_at);
        self.due_at = expiries
            .chain(self.terminals.due_at)
            .chain(self.inbox.due_at)
            .chain(self.prompts.due_at(answerable_for, clock.now))
            .min();
        let earlier = std::mem::replace(&mut self.sessions, Arc::new(sessions));
        let is_as_before =
            |(key, session): (_, &Session)| earlier.get(key).is_some_and(|it| session.has_same_state_as(it));
        (prompts_before, inbox_before, earlier.len())
            != (self.prompts.revision(), self.inbox.revision, self.sessions.len())
            || !self.sessions.iter().all(is_as_before)
    }

    /// An answer in the terminal may be on disk before its file event has arrived, so a decision needs a fresh look.
    pub fn prepare(&mut self, action: &Action) {
        if let Action::Decide { prompt, .. } = action {
            let asked = self.prompts.agent_of(*prompt);
            self.live.mark_stale(|agent| asked == Some(agent.source.name()));
        }
    }

    pub fn act(&mut self, action: Action) -> Option<Reply> {
        let now = time::now();
        match action {
            Action::Offer(offer) => self.prompts.offer(*offer, &self.sessions, now),
            Action::ReplacePreview(prompt, preview) => self.prompts.replace_preview(prompt, preview),
            Action::Decide { prompt, request, answer: answer_given, reply } => {
                let ask = self.prompts.asks().into_iter().find(|ask| ask.prompt == prompt);
                let given = self.prompts.decide(prompt, &request);
                if let (Ok(_), Some(ask)) = (&given, ask) {
                    self.inbox.record_answer(&ask, answer_given, now);
                }
                return answer(reply, given);
            }
            Action::OpenPromptViewer(id) => self.prompts.open_viewer(id),
            Action::ClosePromptViewer(id) => self.prompts.close_viewer(&id),
            Action::Attend { viewer, is_attending, reply } => {
                return answer(reply, self.prompts.attend(&viewer, is_attending.then_some(now)));
            }
            Action::Acknowledge(changes, reply) => return answer(reply, self.acknowledge(changes)),
            Action::NoteAlerted(items, reply) => {
                for item in items.into_iter().filter_map(|key| self.inbox.get(key).cloned()).collect::<Vec<_>>() {
                    self.inbox.put(Item { alerts: item.alerts.saturating_add(1), alerted_at: Some(now), ..item });
                }
                return answer(reply, ());
            }
            Action::NoteStopping(processes, reply) => {
                self.deaths.note_stopping(&self.live, &processes, now);
                return answer(reply, ());
            }
            Action::NoteSettled(sessions, at, reply) => {
                self.deaths.note_settled(sessions, at);
                self.terminals.due_at = Some(now);
                return answer(reply, ());
            }
            Action::WarnOfOverlaps { overlaps, is_partial } => {
                self.inbox.warn_of_overlaps(&overlaps, is_partial, &self.sessions, now)
            }
            Action::WarnOfShortages(shortages) => self.inbox.warn_of_shortages(&shortages, now),
            Action::NoteUndelivered(message) => self.inbox.note_undelivered(message, now),
            Action::NoteDelivered(message) => self.inbox.note_delivered(message, now),
        }
        None
    }

    fn acknowledge(&mut self, changes: Vec<Acknowledgment>) -> Result<Vec<Item>, Refusal> {
        let edit = |Acknowledgment { item, at, silence }| {
            let item = self.inbox.get(item.key).cloned().unwrap_or(item);
            // A wait that was only a guess when the caller looked may have become certain since.
            if at.is_some() && item.is_unread() && !item.can_acknowledge() {
                return Err(Refusal::precondition(format!("{} needs an answer and cannot be acknowledged", item.key)));
            }
            Ok(Item { acknowledged_at: at, alerts: if silence { MOST_ALERTS } else { item.alerts }, ..item })
        };
        let items = changes.into_iter().map(edit).collect::<Result<Vec<_>, _>>()?;
        items.iter().for_each(|item| self.inbox.put(item.clone()));
        Ok(items)
    }

    pub fn snapshot(&self, state_revision: u64, own_gaps: Vec<Gap>, viewers: u32) -> Snapshot {
        Snapshot {
            state_revision,
            config_revision: self.config_revision,
            config: self.config.clone(),
            roots: self.live.roots.clone(),
            history_roots: self.live.history_roots.clone(),
            sessions: self.sessions.clone(),
            fresh_transcripts: self.live.files.all().cloned().collect(),
            processes: self.live.processes.clone(),
            quotas: self.live.files.quotas.values().cloned().collect(),
            inbox: self.inbox.items(),
            prompts: self.prompts.list(),
            terminals: self.terminals.current.clone(),
            stops: self.deaths.stops.clone(),
            own_gaps,
            viewers,
            observations: self.live.observations().cloned().collect(),
            asks: self.prompts.asks(),
        }
    }
}

fn answer<T: 'static>(reply: Sender<T>, value: T) -> Option<Reply> {
    Some(Box::new(move || drop(reply.send(value))))
}
