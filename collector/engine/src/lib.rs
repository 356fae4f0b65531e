//! Reads what has changed, owns the collector's state, and publishes it.
//!
//! Two threads do the work. The [`Engine`] owns the live sessions, the prompts and the inbox. It takes typed commands
//! through a [`Handle`] and publishes a [`Snapshot`]. The history's writer owns the store, and is reached through
//! [`History`]. The engine sends it changes and never waits for it.

mod cadence;
mod clock;
mod command;
mod config_file;
mod deaths;
mod engine;
mod follower;
mod handle;
pub mod history;
mod live;
mod live_files;
mod mailbox;
mod monitored;
mod prompt_history;
mod reading;
mod snapshot;
mod start;
mod state;
mod terminals;

pub use self::command::{Acknowledgment, Freshness};
pub use self::config_file::{OnMistake, forget_earlier_settings, keeps_earlier_settings};
pub use self::engine::Engine;
pub use self::handle::{Handle, Viewer};
pub use self::history::{History, Reach};
pub use self::reading::thread_count;
pub use self::snapshot::{Installation, Roots, Snapshot};
pub use self::start::{Started, start};
