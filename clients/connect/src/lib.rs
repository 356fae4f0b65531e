//! What every Driga client shares: reaching a collector, and wording its answers for people.

mod connection;
pub mod queries;
pub mod width;
pub mod words;

pub use self::connection::{Connection, drigad};
