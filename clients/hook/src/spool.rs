//! Appends to the spool, and keeps it bounded whether or not a collector runs.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use driga_proto::paths::Paths;
use driga_proto::spool::{DIRECTORY, Event, Kind, file_name};

const MOST_FILES: usize = 200;
/// A file this large starts afresh with the next turn, since only the last turn says what a session is doing.
const LARGE_FILE: u64 = 32 * 1024;
const LARGEST_FILE: u64 = 128 * 1024;

pub fn append(paths: &Paths, agent: &str, pid: u32, session: &str, event: &Event) -> io::Result<()> {
    let directory = paths.data_dir.join(DIRECTORY).join(agent);
    let path = directory.join(file_name(pid, session));
    match path.metadata().map(|metadata| metadata.len()) {
        Ok(size) if size > if event.kind == Kind::Prompted { LARGE_FILE } else { LARGEST_FILE } => {
            // Another hook may have just done the same.
            let _ = fs::remove_file(&path);
        }
        Ok(_) => {}
        Err(_) => {
            DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
            remove_oldest(&directory)?;
        }
    }
    // One write to a file opened for appending is never interleaved with another.
    open(&path)?.write_all(&[serde_json::to_vec(event)?, b"\n".into()].concat())
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

/// Makes room for many new files at once, so that few hooks pay for it.
fn remove_oldest(directory: &Path) -> io::Result<()> {
    let mut files: Vec<_> = directory.read_dir()?.flatten().collect();
    if files.len() >= MOST_FILES {
        files.sort_by_cached_key(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
        files.iter().take(files.len() - MOST_FILES * 3 / 4).for_each(|file| _ = fs::remove_file(file.path()));
    }
    Ok(())
}
