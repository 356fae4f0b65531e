//! Processes in a debug build on Linux: those of `linux.rs`, shown as macOS would show them if a test simulates a Mac.
//!
//! A program below a directory named `System` stands for one of Apple's own, whose environment is hidden.

#[path = "linux.rs"]
mod linux;

use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use driga_model::evidence::ProcessId;

pub use self::linux::*;
use super::Entry;
use super::darwin::arguments::{Arguments, simulate};
use crate::platform::is_macos;

pub fn table() -> io::Result<Vec<Entry>> {
    Ok(linux::table()?.into_iter().map(as_shown).collect())
}

pub fn entry(pid: u32) -> Option<Entry> {
    linux::entry(pid).map(as_shown)
}

/// On macOS a start is not in Linux's ticks, and a script or a link has the name of the program that really runs.
fn as_shown(entry: Entry) -> Entry {
    if !is_macos() {
        return entry;
    }
    let name = executable(entry.id.pid).and_then(|path| Some(path.file_name()?.to_str()?.chars().take(16).collect()));
    Entry { id: ProcessId { start: entry.id.start * 10_000, ..entry.id }, name: name.unwrap_or(entry.name), ..entry }
}

fn arguments(pid: u32) -> Arguments {
    let read = |file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let (program, words) = (executable(pid).unwrap_or_default(), read("cmdline"));
    let variables = program.iter().all(|directory| directory != "System").then(|| read("environ"));
    let count = memchr::memchr_iter(0, &words).count();
    Arguments::parse(&simulate(program.as_os_str().as_bytes(), count, &words, variables.as_deref())).unwrap_or_default()
}

pub fn command_line(pid: u32) -> Vec<String> {
    if is_macos() { arguments(pid).command_line } else { linux::command_line(pid) }
}

pub fn environment(pid: u32) -> Option<Vec<String>> {
    if is_macos() { arguments(pid).into_environment() } else { linux::environment(pid) }
}

pub fn namespace(pid: u32) -> Option<String> {
    linux::namespace(pid).filter(|_| !is_macos())
}

pub fn sees_every_process() -> bool {
    !is_macos() && linux::sees_every_process()
}

pub fn machine_id() -> Option<&'static str> {
    linux::machine_id().filter(|_| !is_macos())
}
