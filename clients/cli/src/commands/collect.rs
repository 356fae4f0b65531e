use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

/// Becomes `drigad`, so that signals and service managers deal with the collector itself.
pub fn run() -> Result<()> {
    Err(Command::new(driga_connect::drigad()).exec())
        .context("cannot start drigad, which must be installed beside driga")
}
