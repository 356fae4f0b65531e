//! The stored history: one thread writes it, and any other reads it through a connection of its own.

mod coverage;
mod handle;
mod importer;
mod job;
mod listings;
mod projects;
mod reread;
mod scan;
mod writer;

pub use self::handle::History;
pub use self::job::Status;
pub(crate) use self::job::{Contents, News, Rescan};
pub use self::scan::Reach;
pub use self::writer::Writer;
