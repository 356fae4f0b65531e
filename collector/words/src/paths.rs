//! Shortens the paths that people read.

use std::sync::LazyLock;

use driga_proto::paths::Paths;

static PATHS: LazyLock<Option<Paths>> = LazyLock::new(|| Paths::from_env().ok());

/// Writes the home directory as `~`. A paired machine's path stays whole, because its home is not known here.
pub fn shorten(path: &str, is_remote: bool) -> String {
    PATHS.as_ref().filter(|_| !is_remote).map_or_else(|| path.into(), |paths| paths.abbreviate(path))
}
