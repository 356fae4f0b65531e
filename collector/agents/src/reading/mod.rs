//! Reads an agent's history as events, from where the last reading stopped.

pub mod confined_sqlite;
mod files;
pub mod json;
pub mod lines;
mod reader;
mod scanner;
mod shrink;
mod sieve;
pub mod sqlite;

pub use driga_model::history::{Cursor, Depth};

pub use self::files::{Parser, finder, json_files, skim};
pub use self::reader::{Follower, Job, Reader, Reading};
pub use self::shrink::SHORTEST_CUT_TEXT;
pub use self::sieve::Sieve;
