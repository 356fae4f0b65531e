//! Damaged databases, which are kept under new names for the user to look at or delete.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Error, Result};

use crate::sources::reading::file::names_in;

const MARK: &str = ".damaged-";
/// A fault that damages each new database must not fill the disk.
const MOST: usize = 5;

/// The database must be closed.
pub fn set_aside(database: &Path, damage: Error) -> Result<()> {
    if beside(database).len() >= MOST {
        return Err(damage.context(format!("it is damaged, and {MOST} others are already set aside; remove them")));
    }
    let now = jiff::Timestamp::now().to_string();
    let day = now.split('T').next().unwrap_or_default();
    let names = (1..).map(|number| suffixed(database, &format!("{MARK}{day}-{number}")));
    let aside = names.into_iter().find(|name| !name.exists() && !suffixed(name, "-wal").exists()).unwrap_or_default();
    // The WAL first: SQLite deletes one that it finds beside a new database.
    for suffix in ["-wal", "-shm", ""] {
        match fs::rename(suffixed(database, suffix), suffixed(&aside, suffix)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            moved => moved.with_context(|| format!("it is damaged ({damage}), and cannot be set aside"))?,
        }
    }
    crate::log(&format!("drigad: the database is damaged ({damage}), and is set aside as {}", aside.display()));
    Ok(())
}

pub fn beside(database: &Path) -> Vec<PathBuf> {
    let is_aside = |name: &String| name.contains(MARK) && name.ends_with(|last: char| last.is_ascii_digit());
    let names = names_in(database.parent().unwrap_or(database)).filter(is_aside);
    let mut paths: Vec<_> = names.map(|name| database.with_file_name(name)).collect();
    paths.sort();
    paths
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
