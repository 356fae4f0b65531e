//! Which system's rules apply. Tests on Linux run the rules of macOS against a simulated Mac.

use std::sync::LazyLock;

/// Only a debug build can be told to simulate a Mac.
pub fn is_macos() -> bool {
    static IS_SIMULATED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("DRIGA_SIMULATED_MAC").is_some());
    cfg!(target_os = "macos") || (cfg!(debug_assertions) && *IS_SIMULATED)
}
