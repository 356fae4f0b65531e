//! What is known of one watched machine, and the part of that which outlasts a restart.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use driga_host::json_file::{self, as_base64};
use driga_model::capture::Policy;
use driga_model::inbox::Item;
use driga_proto::time::{self, Millis, timestamp};
use driga_proto::v1::{AgentsView, FleetPeer, InboxView};
use driga_wire::errors::blocking;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::transport::Channel;

use crate::book::Pairing;
use crate::context::LinkContext;
use crate::filter::Origin;
use crate::ids::{bare_id, qualify};
use crate::received::Received;
use crate::rpc::{Question, Reply};
use crate::subject::Subject;

pub struct Peer {
    pub pairing: Pairing,
    pub(crate) context: Arc<LinkContext>,
    /// Set while the peer is reachable.
    pub(crate) channel: watch::Sender<Option<Channel>>,
    pub(crate) removed: CancellationToken,
    pub(crate) has_acks: Notify,
    /// Held while an acknowledgment is on its way, so that its undo cannot overtake it.
    pub(crate) sending: tokio::sync::Mutex<()>,
    pub(crate) should_save: Notify,
    state: Mutex<State>,
    /// A digest of what the peer's file holds. Whoever writes the file holds this lock.
    saved: tokio::sync::Mutex<u64>,
}

pub(crate) struct State {
    /// The two views that are followed all the time.
    pub agents: Arc<Received>,
    pub inbox: Arc<Received>,
    /// When either of those views last changed.
    pub changed_at: Millis,
    /// The last answers to other questions, oldest first.
    pub kept: Vec<(Question, Arc<Received>)>,
    /// Why the peer is not reachable.
    pub failure: Option<Status>,
    /// While this is set, no read waits for the peer.
    pub has_missed_ping: bool,
    pub allow_ack: bool,
    /// Items that the peer has acknowledged, but that are still in its last snapshot.
    pub delivered: BTreeSet<String>,
    pub notes: Notes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    pub heard_at: Option<Millis>,
    pub skew: Millis,
    pub pending: BTreeSet<String>,
    /// For each unread item, by id: when it came, and its alerts.
    pub seen: BTreeMap<String, Item>,
    /// The items that left its inbox last, newest first, with how often each had alerted. An undo may bring one back.
    pub left: VecDeque<(String, u8)>,
    /// When each item that is snoozed on the peer returns, by id.
    pub snoozed: BTreeMap<String, Millis>,
}

/// Stored as JSON, so a field may be added but not renamed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    name: String,
    #[serde(with = "as_base64")]
    agents: Vec<u8>,
    #[serde(with = "as_base64")]
    inbox: Vec<u8>,
    notes: Notes,
}

impl Saved {
    /// Ids contain the peer's name. After a renaming only pending acknowledgments are kept, since the peer resends the rest.
    fn under(self, name: &str) -> Self {
        if self.name == name {
            return self;
        }
        let pending = self.notes.pending.iter().map(|id| qualify(bare_id(id), name)).collect();
        Self { notes: Notes { pending, ..Notes::default() }, ..Self::default() }
    }
}

impl Peer {
    pub(crate) fn new(pairing: Pairing, context: Arc<LinkContext>) -> Self {
        let saved = context.is_shared.then(|| json_file::read::<Saved>(&file(&context, &pairing)));
        let saved =
            saved.and_then(|read| read.inspect_err(|error| driga_host::log(&format!("drigad: {error:#}"))).ok());
        let saved = saved.flatten().unwrap_or_default().under(&pairing.name);
        let (heard_at, policy) = (saved.notes.heard_at.unwrap_or_default(), context.policy());
        let failure = if context.is_shared { "it has not answered yet" } else { "no collector is running here" };
        let state = State {
            agents: Arc::new(Received::restore(Subject::Agents, &saved.agents, heard_at, policy)),
            inbox: Arc::new(Received::restore(Subject::Inbox, &saved.inbox, heard_at, policy)),
            changed_at: heard_at,
            kept: Vec::new(),
            failure: Some(Status::unavailable(failure)),
            has_missed_ping: false,
            allow_ack: pairing.allow_ack,
            delivered: BTreeSet::new(),
            notes: saved.notes,
        };
        Self {
            pairing,
            context,
            channel: watch::Sender::new(None),
            removed: CancellationToken::new(),
            has_acks: Notify::new(),
            sending: tokio::sync::Mutex::default(),
            should_save: Notify::new(),
            state: Mutex::new(state),
            saved: tokio::sync::Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.pairing.name
    }

    /// Whether a query with this `machine` includes the peer.
    pub fn is_selected_by(&self, machine: Option<&str>) -> bool {
        machine.is_none_or(|name| name == "all" || name == self.name())
    }

    pub fn is_reachable(&self) -> bool {
        self.channel.borrow().is_some()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn skew(&self) -> Millis {
        self.state().notes.skew
    }

    pub(crate) fn receive(&self, subject: Subject, reply: &Reply) -> Result<Arc<Received>, Status> {
        let origin = Origin { name: self.name(), skew: self.skew() };
        let received = Received::receive(subject, reply, origin, self.context.policy())?;
        self.state().notes.heard_at = Some(received.received_at);
        Ok(Arc::new(received))
    }

    /// When the peer was last heard from, if it is not reachable.
    pub fn stale_since(&self) -> Option<Millis> {
        self.state().notes.heard_at.filter(|_| !self.is_reachable())
    }

    pub fn agents(&self) -> AgentsView {
        let received = self.state().agents.clone();
        received.read(self.context.policy(), self.stale_since())
    }

    pub fn inbox(&self) -> InboxView {
        let received = self.state().inbox.clone();
        let mut view: InboxView = received.read(self.context.policy(), self.stale_since());
        self.annotate(&mut view.items);
        view.items.retain(|item| !item.is_history());
        view
    }

    /// Erases the text that a lowered policy no longer allows.
    pub(crate) fn restrict(&self, policy: Policy) {
        let mut state = self.state();
        let again = |received: &Received| {
            Arc::new(Received::restore(received.subject, &received.data, received.received_at, policy))
        };
        (state.agents, state.inbox, state.kept) = (again(&state.agents), again(&state.inbox), Vec::new());
        self.should_save.notify_one();
    }

    pub(crate) fn describe(&self) -> FleetPeer {
        let (state, Pairing { name, address, fingerprint, paired_at, .. }) = (self.state(), self.pairing.clone());
        FleetPeer {
            name,
            address,
            fingerprint,
            allow_ack: state.allow_ack,
            paired_at: Some(timestamp(paired_at)),
            reachable: state.failure.is_none(),
            failure: state.failure.as_ref().map(crate::rpc::cause),
            heard_at: state.notes.heard_at.map(timestamp),
            clock_skew_ms: state.notes.skew,
            acks_pending: state.notes.pending.len() as u32,
        }
    }

    /// Writes the peer's file if anything changed. The time of the last heartbeat counts only once the rows are stale.
    pub(crate) async fn save(&self) -> Result<()> {
        let mut written = self.saved.lock().await;
        let mut saved = {
            let state = self.state();
            let (agents, inbox) = (state.agents.data.clone(), state.inbox.data.clone());
            Saved { name: self.name().into(), agents, inbox, notes: state.notes.clone() }
        };
        let heard_at = std::mem::replace(&mut saved.notes.heard_at, self.stale_since());
        let digest = xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&saved)?);
        if digest != *written && !self.removed.is_cancelled() {
            let path = file(&self.context, &self.pairing);
            saved.notes.heard_at = heard_at;
            blocking(move || json_file::write(&path, &saved)).await??;
            *written = digest;
        }
        Ok(())
    }

    pub(crate) async fn forget(&self) {
        let _writing = self.saved.lock().await;
        let _ = std::fs::remove_file(file(&self.context, &self.pairing));
    }

    /// Accepts a new snapshot of the sessions or the inbox.
    pub(crate) fn follow(&self, received: Arc<Received>) {
        let mut state = self.state();
        let slot = if received.subject == Subject::Inbox { &mut state.inbox } else { &mut state.agents };
        if std::mem::replace(slot, received.clone()).has_same_content(&received) {
            return;
        }
        state.changed_at = time::now();
        if received.subject == Subject::Inbox {
            state.note_items(&received.read::<InboxView>(self.context.policy(), None).items);
            self.context.items.send_replace(());
        }
        self.context.rows.send_replace(());
    }
}

fn file(context: &LinkContext, pairing: &Pairing) -> PathBuf {
    context.directory.join(format!("peer-{}.json", pairing.fingerprint))
}
