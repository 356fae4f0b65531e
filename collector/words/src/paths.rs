//! Shortens the paths that people read.

use driga_proto::paths::Paths;

/// Writes the home directory as `~`. A paired machine's path stays whole, because its home is not known here.
pub fn shorten(path: &str, is_remote: bool) -> String {
    let paths = Paths::from_env().ok().filter(|_| !is_remote);
    paths.map_or_else(|| path.into(), |paths| paths.abbreviate(path))
}
