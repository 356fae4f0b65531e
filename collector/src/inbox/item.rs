//! An inbox item. It is stored as JSON, so a field may be added but not renamed.

use driga_proto::time::Millis;
use serde::{Deserialize, Serialize};

use crate::evidence::{ItemKey, SessionKey};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub key: ItemKey,
    pub kind: Kind,
    pub at: Millis,
    /// The lead, or the first session of an overlap.
    pub session: SessionKey,
    pub worker: Option<SessionKey>,
    pub agent: String,
    /// The rest of an overlap's sessions, each with its agent.
    pub others: Vec<(SessionKey, String)>,
    /// Tells one condition from another of its kind.
    pub subject: i64,
    /// An overlap's path, or what is left of the disk or memory.
    pub detail: Option<String>,
    pub tool: Option<String>,
    /// The id and time of the call that waits.
    pub call: Option<String>,
    #[serde(skip)]
    pub prompt: Option<ItemKey>,
    pub inferred: bool,
    /// Nothing may ever say that this wait has ended.
    pub is_dismissible: bool,
    pub acknowledged_at: Option<Millis>,
    pub closed_at: Option<Millis>,
    pub added_at: Millis,
    pub alerts: u8,
    pub alerted_at: Option<Millis>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Permission,
    Question,
    Plan,
    #[default]
    Finished,
    Failed,
    RateLimited,
    Overlap,
    WorktreeOverlap,
    LowDisk,
    LowMemory,
}

impl Item {
    pub fn is_wait(&self) -> bool {
        matches!(self.kind, Kind::Permission | Kind::Question | Kind::Plan)
    }

    /// How a turn ended.
    pub fn is_outcome(&self) -> bool {
        matches!(self.kind, Kind::Finished | Kind::Failed | Kind::RateLimited)
    }

    pub fn has_session(&self) -> bool {
        !matches!(self.kind, Kind::LowDisk | Kind::LowMemory)
    }

    /// Still followed. A dismissed wait or warning is, so that it is not added again.
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none() && (!self.is_outcome() || self.acknowledged_at.is_none())
    }

    /// In the inbox, not in its history.
    pub fn is_unread(&self) -> bool {
        self.closed_at.is_none() && self.acknowledged_at.is_none()
    }

    pub fn can_acknowledge(&self) -> bool {
        self.is_unread() && (!self.is_wait() || self.is_dismissible)
    }
}
