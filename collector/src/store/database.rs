//! Opens the database and brings it up to date.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;

/// `PRAGMA user_version` counts those applied. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_history.sql"), include_str!("migrations/002_inbox.sql")];

pub fn open(path: &Path) -> Result<Connection> {
    // SQLite gives its WAL the database's mode.
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    let mut connection = Connection::open(path)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version as usize <= MIGRATIONS.len(),
        "a newer Driga wrote it (format {version}; this release reads up to {}), so it is left untouched",
        MIGRATIONS.len()
    );
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 4194304;",
    )?;
    for (applied, migration) in (1u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", applied)?;
        transaction.commit()?;
    }
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

/// Leaves no copy of deleted text in a free page or the WAL.
pub fn erase_traces(connection: &Connection) -> Result<()> {
    connection.execute_batch("VACUUM")?;
    let is_blocked: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    ensure!(!is_blocked, "another program has the database open, so its old text cannot be erased");
    Ok(())
}
