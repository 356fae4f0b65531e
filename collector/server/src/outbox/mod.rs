//! The user's messages to sessions: queued in memory, handed over one to a turn, and never sent twice.

mod ledger;
mod message;
pub mod situation;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use driga_agents::messages::{Handover, Letter};
use driga_engine::{Handle, Installation, Snapshot};
use driga_host::{json_file, log, random};
use driga_model::evidence::{ItemKey, Presence, SessionKey, unique};
use driga_model::inbox::Undelivered;
use driga_model::refusal::Refusal;
use driga_proto::time::{DAY, now};
use driga_proto::v1::Mode;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use self::message::Progress;
pub use self::message::{Message, Stage};
use crate::errors::blocking;
use crate::tasks;

/// For one session.
const MOST_QUEUED: usize = 50;
/// Beyond this many, the oldest messages that are done with are forgotten.
const MOST_KEPT: usize = 200;
/// How often time is looked at while an agent has yet to record a message.
const TICK: Duration = Duration::from_secs(1);
/// Longer than it takes to find that a message was ignored. One that lost a race with the user's typing takes longer still.
const SENDERS_PATIENCE: Duration = Duration::from_secs(15);

pub struct Outbox {
    engine: Handle,
    /// Oldest first.
    messages: watch::Sender<Vec<Message>>,
    /// None for a private collector, which stores nothing.
    ledger: Option<PathBuf>,
    /// What the ledger holds. The lock also keeps its writes in order.
    saved: Mutex<Vec<ledger::Entry>>,
}

impl Outbox {
    pub fn new(engine: Handle, installation: &Installation) -> Arc<Self> {
        let is_shared = installation.mode == Mode::Collector;
        let ledger = is_shared.then(|| installation.paths.data_dir.join(ledger::FILE_NAME));
        let lost = ledger.as_deref().map(ledger::lost).transpose().inspect_err(complain);
        let outbox = Self {
            engine,
            messages: watch::Sender::new(lost.ok().flatten().unwrap_or_default()),
            ledger,
            saved: Mutex::default(),
        };
        outbox.messages.borrow().iter().for_each(|message| outbox.report(message));
        Arc::new(outbox)
    }

    pub fn messages(&self) -> Vec<Message> {
        self.messages.borrow().clone()
    }

    /// How many of a session's messages are queued, and whether any is queued or has a turn under way.
    pub fn pending_for(&self, session: SessionKey) -> (u32, bool) {
        let messages = self.messages.borrow();
        let own = || messages.iter().filter(|it| it.session == session);
        (own().filter(|it| it.stage == Stage::Queued).count() as u32, own().any(Message::is_open))
    }

    pub fn find(&self, prefix: &str) -> Result<Message, Refusal> {
        let messages = self.messages.borrow();
        let key = unique("message", prefix, messages.iter().map(|it| it.key))?;
        Ok(messages.iter().find(|it| it.key == key).cloned().unwrap_or_default())
    }

    /// Returns when the message is delivered or lost, or has to wait for a turn or for the user.
    pub async fn send(self: &Arc<Self>, to: Presence, text: &str) -> Result<Message, Refusal> {
        let key = ItemKey(i64::from_ne_bytes(random::bytes()));
        let message = Message {
            key,
            session: to.session,
            agent: to.agent,
            process: to.process,
            is_out_of_sight: to.process.is_none() && to.pane.is_none(),
            text: Some(text.into()),
            sent_at: now(),
            is_attended: true,
            ..Message::default()
        };
        if self.pending_for(to.session).0 as usize >= MOST_QUEUED {
            return Err(Refusal::precondition(format!("{MOST_QUEUED} messages are queued for it already")));
        }
        // A task of its own, so that a sender who hangs up leaves no step half done.
        let (sender, outcome) = oneshot::channel();
        tasks::spawn(self.clone().attend(message, sender));
        let message = outcome.await.map_err(|_| Refusal::stopping())?;
        if message.stage == Stage::Queued {
            self.save().await;
        }
        Ok(message)
    }

    /// Queues the message, and tells its sender what comes of it. Once the sender has gone, the inbox is told instead.
    async fn attend(self: Arc<Self>, message: Message, mut sender: oneshot::Sender<Message>) {
        let key = message.key;
        // A private collector follows the agents' files only for a viewer.
        let _viewer = self.engine.viewer(self.ledger.is_none());
        self.messages.send_modify(|messages| {
            let mut surplus = messages.len().saturating_sub(MOST_KEPT - 1);
            messages.retain(|it| {
                let is_forgotten = !it.is_open() && (surplus > 0 || message.sent_at - it.sent_at > DAY);
                surplus = surplus.saturating_sub(is_forgotten.into());
                !is_forgotten
            });
            messages.push(message);
        });
        self.advance(&self.engine.snapshot());
        let has_settled = |all: &Vec<Message>| !all.iter().any(|it| it.key == key && it.is_in_transit());
        let mut edits = self.messages.subscribe();
        tokio::select! {
            _ = timeout(SENDERS_PATIENCE, edits.wait_for(has_settled)) => {}
            () = sender.closed() => {}
        }
        self.edit(key, |message| {
            message.is_attended = false;
            if let Err(unheard) = sender.send(message.clone()) {
                self.report(&unheard);
            }
        });
    }

    pub fn withdraw(&self, prefix: &str) -> Result<Message, Refusal> {
        let mut message = self.find(prefix)?;
        self.edit(message.key, |it| {
            if it.stage == Stage::Queued {
                it.stage = Stage::Withdrawn;
            }
            message = it.clone();
        });
        match message.stage {
            Stage::Withdrawn => Ok(message),
            Stage::Undelivered(why) => Err(Refusal::precondition(format!("that message had already failed: {why}"))),
            _ => Err(Refusal::precondition("it is too late: the agent already has that message")),
        }
    }

    /// Moves the messages on as their sessions change, until the engine stops.
    pub async fn keep_delivering(self: Arc<Self>) {
        let (mut viewer, mut edits) = (self.engine.viewer(false), self.messages.subscribe());
        // The lost messages are in the inbox now, and must not be reported at the next start again.
        if let Some(path) = self.ledger.as_ref().filter(|path| path.exists()) {
            let _ = std::fs::remove_file(path);
        }
        loop {
            edits.mark_unchanged();
            self.advance(&viewer.read());
            self.save().await;
            let (is_empty, is_in_transit) = {
                let messages = self.messages.borrow();
                (messages.is_empty(), messages.iter().any(Message::is_in_transit))
            };
            tokio::select! {
                changed = viewer.changed(Duration::ZERO), if !is_empty => if changed.is_err() { return },
                _ = edits.changed() => {}
                () = tokio::time::sleep(TICK), if is_in_transit => {}
            }
        }
    }

    fn advance(self: &Arc<Self>, snapshot: &Snapshot) {
        let has_changed = self.messages.send_if_modified(|messages| {
            let mut has_changed = false;
            for index in 0..messages.len() {
                let (earlier, rest) = messages.split_at_mut(index);
                let message = &mut rest[0];
                if !message.is_open() && message.failure().is_none() {
                    continue;
                }
                let is_first_in_line = !earlier.iter().any(|it| it.session == message.session && it.is_open());
                let session = situation::of(message, snapshot);
                while let Some(next) = message.next_stage(&session, is_first_in_line, now()) {
                    let is_late = message.failure().is_some() && next == Stage::Delivered;
                    message.stage = next;
                    if message.stage == Stage::Handing {
                        message.before = Progress::of(session.transcript.as_deref());
                        self.hand_over(message, snapshot);
                    }
                    if is_late {
                        self.engine.note_delivered(message.key);
                    }
                    self.report(message);
                    has_changed = true;
                }
            }
            has_changed
        });
        if has_changed {
            self.engine.announce_change();
        }
    }

    fn hand_over(self: &Arc<Self>, message: &mut Message, snapshot: &Snapshot) {
        let (agent, presence) = match situation::route(&snapshot.sessions[&message.session]) {
            Ok(route) => route,
            Err(why) => return message.stage = Stage::Undelivered(why),
        };
        let letter = Letter {
            id: message.key.to_string(),
            text: message.text.as_deref().unwrap_or_default().into(),
            to: presence.clone(),
            roots: snapshot.roots_of(&message.agent).cloned().collect(),
        };
        let (outbox, key) = (self.clone(), message.key);
        tasks::spawn(async move {
            // After a crash from here on, the next collector must not say that the message was only queued.
            outbox.save().await;
            let stage = match agent.deliver(letter).await {
                Ok(Handover::Taken) => Stage::Delivered,
                Ok(Handover::Posted(doubts)) => Stage::Posted { doubts, is_held: false, resting_since: None },
                Err(error) => Stage::Undelivered(format!("{error:#}")),
            };
            outbox.edit(key, |message| {
                message.stage = stage;
                outbox.report(message);
            });
        });
    }

    fn edit(&self, key: ItemKey, change: impl FnOnce(&mut Message)) {
        self.messages.send_modify(|messages| messages.iter_mut().find(|it| it.key == key).map_or((), change));
        self.engine.announce_change();
    }

    /// Puts a lost or unconfirmed message in the inbox, unless its sender is about to be told.
    fn report(&self, message: &Message) {
        if let (Some(why), false) = (message.failure(), message.is_attended) {
            let (session, agent, why) = (message.session, message.agent.clone(), why.into());
            self.engine.note_undelivered(Undelivered { message: message.key, session, agent, why });
        }
    }

    /// A full disk costs only the report after a restart, so the messages go on.
    async fn save(self: &Arc<Self>) {
        let (Some(path), outbox) = (self.ledger.clone(), self.clone()) else { return };
        if self.saved.try_lock().is_some_and(|saved| *saved == ledger::entries(&self.messages.borrow())) {
            return;
        }
        let write = move || {
            let mut saved = outbox.saved.lock();
            let entries = ledger::entries(&outbox.messages.borrow());
            if *saved != entries {
                let _ = json_file::write(&path, &entries).inspect_err(complain);
                *saved = entries;
            }
        };
        let _ = blocking(write).await;
    }
}

fn complain(error: &anyhow::Error) {
    log(&format!("drigad: {error:#}"));
}
