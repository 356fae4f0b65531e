//! Appends to the spool, and keeps it bounded whether or not a collector runs.

use std::fs::{self, DirBuilder, DirEntry, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use driga_proto::paths::Paths;
use driga_proto::spool::{DIRECTORY, Event, IN_SANDBOX, file_name, parse_file_name};
use driga_proto::status_line;
use rustix::process::{Pid, test_kill_process};

use crate::compact::compact;

const MOST_FILES: usize = 200;
const LARGE_FILE: u64 = 64 * 1024;
/// A hook that is stopped while it holds the lock must not hold up the agent.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

pub fn append(paths: &Paths, agent: &str, pid: u32, session: &str, event: &Event) -> io::Result<()> {
    let append_in = |spool: PathBuf| append_to(&spool.join(agent), &file_name(pid, session), event);
    let is_sandboxed = || std::env::var_os("SANDBOX").is_some_and(|it| it == "sandbox-exec");
    match append_in(paths.data_dir.join(DIRECTORY)) {
        Err(_) if is_sandboxed() => append_in(paths.home.join(IN_SANDBOX)),
        outcome => outcome,
    }
}

fn append_to(directory: &Path, name: &str, event: &Event) -> io::Result<()> {
    let path = directory.join(name);
    let size = path.metadata().map(|metadata| metadata.len());
    if size.is_err() {
        create(directory)?;
        remove_oldest(directory)?;
    }
    // Hooks append under a shared lock, so that no event goes to a file that another hook is replacing.
    let lock = File::open(directory)?;
    if size.is_ok_and(|size| size > LARGE_FILE) && lock.try_lock().is_ok() {
        let _ = shorten(&path);
    } else {
        let _ = wait_for(|| lock.try_lock_shared());
    }
    // One write to a file opened for appending is never interleaved with another.
    private().append(true).open(&path)?.write_all(&line(event)?)
}

pub fn create(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Tries a lock until it is free, but not for long.
pub fn wait_for(lock: impl Fn() -> Result<(), fs::TryLockError>) -> io::Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match lock() {
            Err(fs::TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(1));
            }
            outcome => return Ok(outcome?),
        }
    }
}

pub fn private() -> OpenOptions {
    File::options().create(true).mode(0o600).clone()
}

fn line(event: &Event) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(event)?, b"\n".into()].concat())
}

/// Leaves a file alone unless it would halve, or one that names many edits would be rewritten by every hook.
fn shorten(path: &Path) -> io::Result<()> {
    let bytes = fs::read(path)?;
    let events: Vec<_> = String::from_utf8_lossy(&bytes).lines().filter_map(Event::parse).collect();
    let shorter = compact(&events).iter().map(line).collect::<io::Result<Vec<_>>>()?.concat();
    if shorter.len() > bytes.len() / 2 {
        return Ok(());
    }
    let draft = path.with_file_name("draft");
    private().write(true).truncate(true).open(&draft)?.write_all(&shorter)?;
    fs::rename(draft, path)
}

/// Makes room for many new files at once, so that few hooks pay for it. A running lead's file goes last.
fn remove_oldest(directory: &Path) -> io::Result<()> {
    let mut files: Vec<_> =
        directory.read_dir()?.flatten().filter(|it| it.file_name() != status_line::FILE_NAME).collect();
    if files.len() >= MOST_FILES {
        let modified = |file: &DirEntry| file.metadata().and_then(|metadata| metadata.modified()).ok();
        files.sort_by_cached_key(|file| (is_of_running_lead(file), modified(file)));
        files.iter().take(files.len() - MOST_FILES * 3 / 4).for_each(|file| _ = fs::remove_file(file.path()));
    }
    Ok(())
}

fn is_of_running_lead(file: &DirEntry) -> bool {
    let pid = file.file_name().to_str().and_then(|name| Some(parse_file_name(name)?.0));
    let first_event = || Event::parse(&BufReader::new(File::open(file.path()).ok()?).lines().next()?.ok()?);
    pid.is_some_and(is_running) && first_event().is_some_and(|event| event.parent.is_none())
}

pub fn is_running(pid: u32) -> bool {
    pid.try_into().ok().and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid).is_ok())
}
