//! Conversations with a model, through an agent's own program and its existing login.
//!
//! A [`Backend`] runs the program. The collector supplies Driga's tools and its sessions through [`Host`].

pub mod backends;
mod cards;
mod chat;
mod conversation;
mod conversations;
mod directory;
mod driver;
mod history;
mod host;
mod mentions;
pub mod one_shot;
mod prompt;
mod recap;
mod turn;

pub use driga_agents::chat::{Backend, DrigaTools, Run, keeper, policy, protocol};

pub use self::chat::Chat;
pub use self::conversation::{Conversation, LONGEST_MESSAGE, Message};
pub use self::conversations::{ById, Conversations, make_room};
pub use self::directory::Bounds;
pub use self::host::{Action, Host, Outcome, ToolGrant};
