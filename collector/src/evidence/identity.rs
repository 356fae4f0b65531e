//! Stable names for sessions and processes.

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Crockford's base 32, which has no letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const ID_LENGTH: usize = 8;

/// A hash that never changes between releases, because it is stored.
pub fn digest(parts: &[&str]) -> i64 {
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed)).cast_signed()
}

/// Identifies a session. Its first 40 bits are the id that people see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionKey(pub i64);

impl SessionKey {
    pub fn of(agent: &str, native_id: &str) -> Self {
        Self(digest(&[agent, native_id]))
    }

    /// For a worker whose own id is unique only under its lead.
    pub fn of_worker(agent: &str, lead_id: &str, native_id: &str) -> Self {
        Self(digest(&[agent, lead_id, native_id]))
    }

    /// For a session known only as a process.
    pub fn of_process(agent: &str, process: ProcessId) -> Self {
        Self(digest(&[agent, "process", &process.pid.to_string(), &process.start.to_string()]))
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |place: usize| ALPHABET[(self.0.cast_unsigned() >> (59 - 5 * place)) as usize & 31] as char;
        formatter.write_str(&(0..ID_LENGTH).map(digit).collect::<String>())
    }
}

/// A pid is reused, so a process is its pid and its start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessId {
    pub pid: u32,
    /// In the system's own unit: clock ticks since boot on Linux.
    pub start: u64,
}
