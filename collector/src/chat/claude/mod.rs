//! Claude Code as the program that answers.

mod command;
mod program;
mod stream;

pub use self::program::Claude;

pub const NAME: &str = "Claude Code";

/// Driga chooses its sessions' ids, so that any collector knows their processes and files without being told.
const OWN_SESSION_PREFIX: &str = "d219ac4a-7d21-4";

/// A version 4 UUID with 74 random bits.
pub fn new_session() -> String {
    let [high, low] = [(); 2].map(|()| u64::from_ne_bytes(crate::random::bytes()));
    format!("{OWN_SESSION_PREFIX}{:03x}-{:04x}-{:012x}", high >> 52, 0x8000 | (high & 0x3fff), low >> 16)
}

/// Takes a session's id, or the name of a file that starts with one.
pub fn is_own_session(id: &str) -> bool {
    id.starts_with(OWN_SESSION_PREFIX)
}
