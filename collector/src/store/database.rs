//! Opens the database and brings it up to date.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::fault::is_disk_failure;

/// `PRAGMA user_version` counts those applied. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_history.sql"),
    include_str!("migrations/002_inbox.sql"),
    include_str!("migrations/003_machine.sql"),
    include_str!("migrations/004_otlp.sql"),
    include_str!("migrations/005_cleanup.sql"),
    include_str!("migrations/006_chat.sql"),
    include_str!("migrations/007_summaries.sql"),
];

pub fn open(path: &Path) -> Result<Connection> {
    // SQLite would only say that I/O failed.
    let is_full = || rustix::fs::statvfs(path.parent().unwrap_or(path)).is_ok_and(|disk| disk.f_bavail == 0);
    connect(path)
        .map_err(|error| if is_disk_failure(&error) && is_full() { error.context("the disk is full") } else { error })
}

fn connect(path: &Path) -> Result<Connection> {
    // SQLite gives its WAL the database's mode.
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    let mut connection = Connection::open(path)?;
    // One that proves to be damaged, or a newer release's, must stay as it was found.
    checkpoint_on_close(&connection, false)?;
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

pub fn checkpoint_on_close(connection: &Connection, is_wanted: bool) -> Result<()> {
    Ok(connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !is_wanted).map(drop)?)
}

/// Returns false when another program's read keeps the WAL, with its old pages, in use.
pub fn empty_wal(connection: &Connection) -> Result<bool> {
    connection.busy_timeout(Duration::from_millis(50))?;
    let is_blocked = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(!is_blocked?)
}
