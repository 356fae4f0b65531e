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
    /// The lead.
    pub session: SessionKey,
    pub worker: Option<SessionKey>,
    pub agent: String,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Permission,
    Question,
    Plan,
    #[default]
    Finished,
    Failed,
    RateLimited,
}

impl Item {
    pub fn is_wait(&self) -> bool {
        matches!(self.kind, Kind::Permission | Kind::Question | Kind::Plan)
    }

    /// Still followed. A dismissed wait is, so that it is not added again.
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none() && (self.is_wait() || self.acknowledged_at.is_none())
    }

    /// In the inbox, not in its history.
    pub fn is_unread(&self) -> bool {
        self.closed_at.is_none() && self.acknowledged_at.is_none()
    }

    pub fn can_acknowledge(&self) -> bool {
        self.is_unread() && (!self.is_wait() || self.is_dismissible)
    }
}
