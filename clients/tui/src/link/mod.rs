//! Keeps a connection to a collector, and the watches that the screen needs.

mod quiet;
mod requests;
mod search;
mod watches;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use driga_connect::{Connection, Tone};
use driga_proto::paths::Paths;
use driga_proto::time;
use driga_proto::v1::{CleanupAction, Conversation, DiffTool, Envelope, GetCollectorRequest, KillPlan, ReopenPlan};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::{AbortHandle, JoinSet};

pub use self::quiet::QuietRequest;
pub use self::requests::Request;
pub use self::search::{Query, SearchAnswer, SearchPage};
use self::watches::Follower;
pub use self::watches::{Data, LogPart, Period, Scope, Watch};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
const QUEUED_UPDATES: usize = 8;

/// Something that the collector said, or that happened to it.
#[derive(Debug)]
pub enum Update {
    Snapshot(Watch, Option<Envelope>, Box<Data>),
    Failed(Watch, String),
    Lost(String),
    Notice(Tone, String),
    /// The plan and, if the user has already confirmed an earlier one, why they are asked again.
    KillPlanned(KillPlan, Option<String>),
    RemovalPlanned(Box<CleanupAction>),
    ReopeningPlanned {
        plan: ReopenPlan,
        is_restore: bool,
    },
    ResumeCommand(String),
    DiffTool(DiffTool),
    /// The ids of the items.
    Acknowledged(Vec<String>),
    Unacknowledged(usize),
    /// A snooze or a mute was made or undone.
    Quieted {
        sentence: String,
        undo: Option<QuietRequest>,
    },
    /// A message to a session was withdrawn, or could not be sent.
    ReplyReturned {
        session_id: String,
        text: String,
    },
    Sent(Conversation),
    Unsent {
        /// The conversation that the message was for. None for a new one.
        id: Option<String>,
        text: String,
        why: String,
    },
}

pub struct Link {
    paths: Paths,
    may_be_private: bool,
    connection: Arc<Connection>,
    /// Until a collector has answered there is no data to keep, so a private one may stand in.
    has_answered: bool,
    is_lost: bool,
    viewer_id: String,
    scope: Scope,
    watches: HashMap<Watch, AbortHandle>,
    /// Renewed with the connection, so that no snapshot from an old connection arrives.
    snapshots: (Sender<Update>, Receiver<Update>),
    answers: JoinSet<Vec<Update>>,
    queued: Vec<Update>,
    search: JoinSet<Connection>,
}

impl Link {
    pub async fn open(paths: &Paths, may_be_private: bool) -> Result<Self> {
        let connection = match Connection::shared(paths).await {
            Some(shared) => shared,
            None if may_be_private => Connection::private()?,
            None => anyhow::bail!("no collector is listening at {}", paths.socket().display()),
        };
        Ok(Self {
            paths: paths.clone(),
            may_be_private,
            connection: Arc::new(connection),
            has_answered: false,
            is_lost: false,
            viewer_id: format!("top-{}-{}", std::process::id(), time::now()),
            scope: Scope::default(),
            watches: HashMap::new(),
            snapshots: channel(QUEUED_UPDATES),
            answers: JoinSet::new(),
            queued: Vec::new(),
            search: JoinSet::new(),
        })
    }

    /// Ends the watches that are no longer wanted, and starts those that are new.
    pub fn follow(&mut self, wanted: &[Watch], scope: &Scope, has_conversation: bool) {
        if self.scope != *scope {
            self.scope = scope.clone();
            self.end_watches();
        }
        // Prompts and history come only from the shared collector, so a private one gives way, unless Chat is on it.
        if !self.is_lost && (has_conversation || !self.connection.is_private()) {
            self.search = JoinSet::new();
        } else if self.search.is_empty() {
            self.search.spawn(search(self.paths.clone(), self.is_lost && self.connection.is_private()));
        }
        self.watches.extract_if(|watch, _| !wanted.contains(watch)).for_each(|(_, task)| task.abort());
        for watch in wanted.iter().filter(|_| !self.is_lost) {
            self.watches.entry(watch.clone()).or_insert_with(|| {
                let follower = Follower {
                    connection: self.connection.clone(),
                    watch: watch.clone(),
                    scope: scope.clone(),
                    viewer_id: self.viewer_id.clone(),
                    updates: self.snapshots.0.clone(),
                };
                tokio::spawn(follower.run()).abort_handle()
            });
        }
    }

    pub fn ask(&mut self, request: Request) {
        self.answers.spawn(requests::answer(self.connection.clone(), self.viewer_id.clone(), request));
    }

    pub fn go_private(&mut self) {
        if self.may_be_private {
            match Connection::private() {
                Ok(connection) => self.adopt(connection),
                Err(error) => self.queued.push(Update::Notice(Tone::Caution, format!("{error:#}"))),
            }
        }
    }

    /// None when only the connection has changed. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Update> {
        if self.queued.is_empty() {
            tokio::select! {
                Some(update) = self.snapshots.1.recv() => return self.note(update),
                Some(Ok(updates)) = self.answers.join_next() => self.queued = updates,
                Some(Ok(connection)) = self.search.join_next() => self.adopt(connection),
            }
        }
        (!self.queued.is_empty()).then(|| self.queued.remove(0))
    }

    pub fn ready(&mut self) -> Option<Update> {
        let update = self.snapshots.1.try_recv().ok()?;
        self.note(update)
    }

    fn note(&mut self, update: Update) -> Option<Update> {
        match update {
            Update::Snapshot(..) => self.has_answered = true,
            Update::Lost(_) => {
                self.is_lost = true;
                self.end_watches();
                if !self.has_answered && !self.connection.is_private() {
                    self.go_private();
                }
                self.search = JoinSet::new();
                return self.is_lost.then_some(update);
            }
            _ => {}
        }
        Some(update)
    }

    fn adopt(&mut self, connection: Connection) {
        self.end_watches();
        (self.connection, self.is_lost, self.search) = (Arc::new(connection), false, JoinSet::new());
    }

    fn end_watches(&mut self) {
        self.watches.drain().for_each(|(_, task)| task.abort());
        self.snapshots = channel(QUEUED_UPDATES);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.end_watches();
    }
}

/// Waits for a shared collector that answers, or replaces a private one that has died.
async fn search(paths: Paths, settles_for_private: bool) -> Connection {
    let mut pause = if settles_for_private { SLOWEST_RETRY } else { FIRST_RETRY };
    loop {
        tokio::time::sleep(pause).await;
        pause = SLOWEST_RETRY.min(pause * 2);
        if let Some(shared) = Connection::shared(&paths).await
            && shared.setup().get_collector(GetCollectorRequest {}).await.is_ok()
        {
            return shared;
        }
        if settles_for_private && let Ok(private) = Connection::private() {
            return private;
        }
    }
}
