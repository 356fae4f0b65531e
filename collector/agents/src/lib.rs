//! Everything that Driga knows of each agent. An agent is a folder with an [`Agent`], and an entry in `registry.rs`.

mod agent;
pub mod chat;
mod claude;
mod codex;
pub mod containment;
pub mod conversation;
mod copilot;
#[cfg(test)]
mod fuzz;
mod gemini;
mod hints;
pub mod hooks;
mod kilo;
mod layout;
mod listed;
pub mod marks;
pub mod messages;
pub mod offers;
mod opencode;
mod pairing;
mod pi;
pub mod processes;
pub mod prompts;
pub mod quota;
mod qwen;
pub mod reading;
mod recorded;
mod registry;
pub mod relay;
pub mod reopening;
mod scan;
mod spool;
pub mod unread;
pub mod walk;

pub use self::agent::{Agent, Daemon, Owner, TitleCatalog};
pub use self::layout::{Databases, Home, Layout, Place};
pub use self::recorded::{recorded_decision, recorded_error, recorded_input, recorded_reply};
pub use self::registry::{AGENTS, exporter, may_retry, named, names_with_roots, programs};
pub use self::scan::{Load, Monitor, Observation, Scan, UNRESPONSIVE, unreadable};
