//! Opens, commits and mends the database, and says what is wrong with it.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use driga_proto::paths::Paths;
use driga_proto::time;
use driga_proto::v1::Gap;
use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{AGING, HAS_TRACES, SqliteStore};
use crate::data_dir::identity;
use crate::evidence::{SessionKey, gap};
use crate::store::aging::Aging;
use crate::store::fault::{is_damage, is_disk_failure};
use crate::store::journal::{Journal, roll_back};
use crate::store::{Fault, aside, database, machine};

impl SqliteStore {
    pub fn open(path: &Path) -> Result<Self> {
        match Self::open_as_it_is(path) {
            Err(error) if is_damage(&error) => aside::set_aside(path, error).and_then(|()| Self::open_as_it_is(path)),
            opened => opened,
        }
    }

    fn open_as_it_is(path: &Path) -> Result<Self> {
        let mut store = Self {
            path: path.into(),
            connection: database::open(path)?,
            identity: identity(path),
            journal: Journal::default(),
            set_aside: aside::beside(path),
            cached: FxHashMap::default(),
            unwritten: FxHashSet::default(),
            quotas: Vec::new(),
            has_new_quotas: false,
            aging: Aging::from(time::now()),
            is_importing: false,
            has_traces: false,
            needs_vacuum: false,
        };
        store.quotas = store.setting("quotas")?.unwrap_or_default();
        // Damage there is left to be found later, when the inbox has been read and can be kept.
        let last_run = || machine::last_sampled_at(&store.connection).ok()?.map(Aging::from);
        store.aging = store.setting(AGING)?.or_else(last_run).unwrap_or(store.aging);
        store.has_traces = store.setting(HAS_TRACES)?.unwrap_or_default();
        store.needs_vacuum = store.has_traces;
        database::empty_wal(&store.connection).or_else(tolerate_disk_failure)?;
        Ok(store)
    }

    /// Returns the cause when the disk would not take the changes.
    pub(super) fn try_commit(&mut self, live: &FxHashSet<SessionKey>) -> Result<Option<anyhow::Error>> {
        self.write_files()?;
        if std::mem::take(&mut self.has_new_quotas) {
            self.set("quotas", &self.quotas.clone())?;
        }
        let refusal = self.journal.commit(&self.connection)?;
        self.cached.retain(|_, file| file.transcript.session.is_some_and(|session| live.contains(&session)));
        if refusal.is_none() && self.has_traces && !(self.needs_vacuum && self.journal.is_resting()) {
            self.remove_traces()?;
        }
        Ok(refusal)
    }

    fn remove_traces(&mut self) -> Result<()> {
        let attempt = Instant::now();
        if self.needs_vacuum {
            let vacuumed = self.connection.execute_batch("VACUUM").map_err(Into::into);
            self.needs_vacuum = !vacuumed.map(|()| true).or_else(tolerate_disk_failure)?;
        }
        // Even with no room to vacuum, this removes the WAL's share.
        if database::empty_wal(&self.connection).or_else(tolerate_disk_failure)? && !self.needs_vacuum {
            self.has_traces = false;
            return self.set(HAS_TRACES, &false);
        }
        self.journal.rest_after(attempt);
        Ok(())
    }

    pub(super) fn troubles(&mut self, paths: &Paths) -> Vec<Gap> {
        let unwritten = self.journal.failure.iter().map(|cause| {
            let message = format!(
                "cannot write {} ({cause}), so changes are held in memory and nothing can be acknowledged",
                paths.abbreviate(&self.path)
            );
            gap("store", message, "Free some space on that disk; Driga then catches up by itself")
        });
        self.set_aside.retain(|path| path.exists());
        let damaged = self.set_aside.iter().map(|path| {
            let message = format!(
                "a damaged database was set aside as {}, so the history holds only what the agents' files still do",
                paths.abbreviate(path)
            );
            gap("store", message, "Delete it with its -wal and -shm files, or move them elsewhere")
        });
        let traces = self.has_traces.then(|| {
            let (cause, fix) = match self.needs_vacuum {
                true => ("the disk is full", "Free some space on that disk"),
                false => ("another program is reading it", "Close that program"),
            };
            gap(
                "config",
                format!("text that the policy no longer allows is still in the database, because {cause}"),
                fix,
            )
        });
        unwritten.chain(damaged).chain(traces).collect()
    }

    pub(super) fn mend(&mut self, fault: Fault) -> Result<()> {
        match fault {
            Fault::Failed(error) if is_damage(&error) => {
                self.close()?;
                aside::set_aside(&self.path, error)?;
            }
            Fault::Failed(error) if self.journal.failure.is_some() => return Err(error),
            Fault::Failed(error) => return self.journal.hold_in_memory(&self.connection, error),
            Fault::Moved => {
                // Its WAL may still be in place, and must not be applied to another database.
                let _ = self.journal.commit(&self.connection);
                let _ = roll_back(&self.connection).map(|()| database::empty_wal(&self.connection));
                self.close()?;
            }
        }
        *self = Self::open(&self.path.clone())?;
        Ok(())
    }

    /// Leaves the files as they are.
    fn close(&mut self) -> Result<()> {
        self.connection = Connection::open_in_memory()?;
        Ok(())
    }
}

fn tolerate_disk_failure(error: anyhow::Error) -> Result<bool> {
    if is_disk_failure(&error) { Ok(false) } else { Err(error) }
}
