//! Opens a login link in the user's browser. Any user can read a process's arguments, so the link goes in a file.

use std::ffi::OsString;
use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn is_over_ssh() -> bool {
    variable("SSH_CONNECTION").is_some()
}

/// The program that opens a page where the user can see it, if there is one.
pub fn opener() -> Option<OsString> {
    if is_over_ssh() {
        return None;
    }
    let has_display = variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some();
    let system = if cfg!(target_os = "macos") { Some("open") } else { has_display.then_some("xdg-open") };
    variable("BROWSER").or(system.map(Into::into))
}

/// Returns only if it fails. The file is the user's alone, and is removed when this is dropped.
pub async fn open(opener: OsString, url: &str) -> Result<std::convert::Infallible> {
    let mut page = tempfile::Builder::new().prefix("driga-login-").suffix(".html").tempfile()?;
    writeln!(page, r#"<!doctype html><title>Driga</title><meta http-equiv="refresh" content="0; url={url}">"#)?;
    let mut command = Command::new(&opener);
    // In a group of its own, so that Ctrl-C here spares a browser that this started.
    command.arg(page.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let status = command.status().await.with_context(|| format!("cannot run {}", opener.display()))?;
    ensure!(status.success(), "{} failed", opener.display());
    std::future::pending().await
}
