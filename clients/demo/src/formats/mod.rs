//! What a session does, and each agent's way of writing it down.

pub mod claude;
pub mod codex;
pub mod gemini;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use driga_proto::time::Millis;
use serde_json::Value;

use crate::clock::Clock;

/// A directory below the demo's home that holds this program under each agent's name.
pub const PROGRAMS: &str = ".stand-ins";
/// The environment variable that tells this program which stand-in to play.
pub const ROLE_VARIABLE: &str = "DRIGA_DEMO_ROLE";

/// A tool call that every agent has a form of. Paths are relative to the checkout.
#[derive(Clone, Copy)]
pub enum Step {
    Read(&'static str),
    Edit(&'static str),
    Run(&'static str),
}

/// One model request.
#[derive(Clone, Copy)]
pub struct Request {
    pub cached: u64,
    pub fresh: u64,
    pub output: u64,
}

/// What a transcript says of its session.
#[derive(Clone)]
pub struct Header {
    pub home: PathBuf,
    pub id: String,
    pub cwd: PathBuf,
    pub branch: &'static str,
    pub title: String,
    pub model: &'static str,
}

pub trait Format {
    fn log(&mut self) -> &mut Log;
    fn prompt(&mut self, clock: Clock, text: &str);
    /// Records a message that came from outside the terminal.
    fn receive(&mut self, clock: Clock, text: &str) {
        self.prompt(clock, text);
    }
    fn call(&mut self, clock: Clock, step: Step, request: Request);
    /// Of the last call.
    fn result(&mut self, clock: Clock, output: &str);
    fn finish(&mut self, clock: Clock, text: &str, request: Request);
    /// Tells whatever shows a live session's status.
    fn set_busy(&mut self, _clock: Clock, _is_busy: bool) -> io::Result<()> {
        Ok(())
    }
}

/// A file of JSON lines. Rows are held until they are saved, so hours of them cost one write.
pub struct Log {
    pub path: PathBuf,
    unsaved: String,
    held: Option<File>,
}

impl Log {
    pub fn at(path: PathBuf) -> Self {
        Self { path, unsaved: String::new(), held: None }
    }

    /// From now on the file is not closed between writes.
    pub fn hold_open(&mut self) -> io::Result<()> {
        self.held = Some(self.open()?);
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        create_parent(&self.path)?;
        File::options().append(true).create(true).open(&self.path)
    }

    pub fn add(&mut self, row: &Value) {
        self.unsaved += &row.to_string();
        self.unsaved.push('\n');
    }

    pub fn save(&mut self, clock: Clock) -> io::Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let mut opened = None;
        let mut file = match &self.held {
            Some(held) => held,
            None => opened.insert(self.open()?),
        };
        file.write_all(std::mem::take(&mut self.unsaved).as_bytes())?;
        if clock.is_live() { Ok(()) } else { backdate(file, clock.at) }
    }
}

pub fn backdate(file: &File, to: Millis) -> io::Result<()> {
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(to.unsigned_abs()))
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    create_parent(path)?;
    fs::write(path, content)
}

pub fn uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

fn id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}
