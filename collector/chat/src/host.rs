//! What Chat needs of the collector that it runs in.

use std::sync::{Arc, OnceLock};

use driga_agents::chat::DrigaTools;
use driga_agents::chat::policy::Class;
use driga_proto::v1::{CardTarget, ChatEntry, SessionBrief};
use driga_store::chat::Header;
use serde_json::Value;
use tonic::Status;

#[tonic::async_trait]
pub trait Host: Send + Sync {
    /// Stores a conversation's header and changed entries, and tells the views. It must not block.
    fn save(&self, header: Header, entries: Vec<ChatEntry>);

    /// The sessions that these ids name. An id that names none, or several, is skipped.
    async fn find_sessions(&self, ids: Vec<String>) -> Vec<SessionBrief>;

    /// Opens Driga's tools to one process, until the result is dropped.
    fn grant_tools(&self) -> anyhow::Result<Box<dyn ToolGrant>>;
}

/// One process's access to Driga's tools.
#[tonic::async_trait]
pub trait ToolGrant: Send + Sync {
    /// What the program is given. It stops working when the grant is dropped.
    fn tools(&self) -> Arc<dyn DrigaTools>;

    /// The tools answer only during a turn.
    fn begin_turn(&self);

    /// Also forgets approvals that were not used.
    fn end_turn(&self);

    /// A tool that does not exist asks.
    fn class(&self, tool: &str) -> Class;

    /// Works out what an action would act on, and changes nothing. An error's message is fit for the model.
    async fn prepare(&self, tool: &str, input: &Value) -> Result<Action, Status>;
}

/// A call of one of Driga's actions that has yet to be approved.
pub struct Action {
    /// What the card shows. It can hold live text, so it is neither stored nor given to the model.
    pub target: CardTarget,
    /// Lets the program make this very call once, during this turn.
    pub approve: Box<dyn FnOnce() + Send + Sync>,
    pub outcome: Outcome,
}

/// What an action did, in words for the user. It is set once the action has run, and is never given to the model.
pub type Outcome = Arc<OnceLock<String>>;
