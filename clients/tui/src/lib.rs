//! The terminal UI. It follows the collector's watches and draws them.

use anyhow::{Result, bail};
use driga_proto::paths::Paths;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Labels the screen as a demo, and uses only the collector at the given paths, never a private one.
    pub demo: bool,
    pub project: Option<String>,
    pub machine: Option<String>,
}

/// Takes over the terminal until the user quits, or SIGINT, SIGTERM or SIGHUP arrives. It then restores it and returns.
pub async fn run(_paths: Paths, _options: Options) -> Result<()> {
    bail!("this build has no terminal UI")
}
