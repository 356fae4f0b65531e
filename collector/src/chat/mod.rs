//! Questions put to a model, through an agent's own program and its existing login, and the broker for conversations.

pub mod backend;
mod cards;
pub mod claude;
mod conversation;
pub mod directory;
mod driver;
pub mod history;
pub mod keeper;
mod policy;
pub mod prompt;
mod references;
pub mod registry;
pub mod run;
mod shared;
mod turn;

pub use self::conversation::{Conversation, Message};
pub use self::shared::Chat;

/// The longest message that the user may send.
pub const LONGEST_MESSAGE: usize = 100 << 10;
