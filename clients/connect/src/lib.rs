//! What every Driga client shares: reaching a collector, and wording its answers for people.

mod connection;
pub mod git_words;
mod output;
pub mod queries;
pub mod width;
pub mod words;

pub use self::connection::{Connection, drigad};
pub use self::output::reader_gone;
