//! Opens, commits and repairs the database, and says what is wrong with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use driga_host::files::identity;
use driga_proto::paths::Paths;
use driga_proto::v1::Gap;
use driga_proto::{gap, time};
use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::locked::LOCKED;
use super::{AGING, HAS_TRACES, SqliteStore};
use crate::aging::Aging;
use crate::change::Change;
use crate::fault::{is_damage, is_disk_failure, is_locked};
use crate::journal::{
    Journal, roll_back, {self},
};
use crate::queries::QUOTAS;
use crate::{Fault, Store, aside, database, machine, salvage};

impl SqliteStore {
    pub fn open(path: &Path) -> Result<Self> {
        match Self::open_as_it_is(path) {
            Err(error) if is_damage(&error) => salvage::replace(path, error).and_then(|()| Self::open_as_it_is(path)),
            opened => opened,
        }
    }

    fn open_as_it_is(path: &Path) -> Result<Self> {
        let mut store = Self {
            path: path.into(),
            connection: Connection::open_in_memory()?,
            readers: Arc::default(),
            is_copy: false,
            identity: None,
            journal: Journal::default(),
            set_aside: Vec::new(),
            has_dropped_files: false,
            cached: FxHashMap::default(),
            unwritten: FxHashSet::default(),
            quotas: Vec::new(),
            has_new_quotas: false,
            aging: Aging::from(time::now()),
            is_importing: false,
            has_traces: false,
            needs_vacuum: false,
        };
        let opened = database::open(path).and_then(|connection| {
            store.connection = connection;
            store.load()
        });
        if let Err(error) = opened {
            store.outlast_lock(error)?;
            store.load().or_else(|error| store.salvage_copy(error).and_then(|()| store.load()))?;
        }
        store.identity = identity(path);
        Ok(store)
    }

    /// Reads the settings.
    fn load(&mut self) -> Result<()> {
        // The policy is read first of all, before the engine can mend anything, so damage to it must show now.
        self.policy()?;
        self.quotas = self.setting(QUOTAS)?.unwrap_or_default();
        // Damage to the samples is mended when the next one is stored.
        let last_run = || machine::last_sampled_at(&self.connection).ok()?.map(Aging::from);
        self.aging = self.setting(AGING)?.or_else(last_run).unwrap_or(self.aging);
        self.has_traces = self.setting(HAS_TRACES)?.unwrap_or_default();
        self.needs_vacuum = self.has_traces;
        let judge = |path: PathBuf| self.setting::<bool>(&salvage::mark_of(&path)).map(|mark| (path, mark.is_some()));
        self.set_aside = aside::beside(&self.path).into_iter().map(judge).collect::<Result<_>>()?;
        if !self.is_copy {
            database::empty_wal(&self.connection).or_else(tolerate_refusal)?;
        }
        Ok(())
    }

    /// Returns the cause when the database would not take the changes.
    pub(super) fn try_commit(&mut self) -> Result<Option<anyhow::Error>> {
        self.write_pending()?;
        let refusal = match self.leave_copy()? {
            true => self.journal.commit(&self.connection).or_else(|error| self.outlast_lock(error).map(|()| None))?,
            false => None,
        };
        let refusal = if self.is_copy { Some(journal::refusal(LOCKED)) } else { refusal };
        self.cached.clear();
        if refusal.is_none() {
            self.readers.open(&self.path)
        } else {
            self.readers.close()
        }
        if refusal.is_none() && self.has_traces && !(self.needs_vacuum && self.journal.is_resting()) {
            self.remove_traces()?;
        }
        Ok(refusal)
    }

    fn remove_traces(&mut self) -> Result<()> {
        let attempt = Instant::now();
        // Salvaged databases hold the same text, and everything else that was readable in them has been copied.
        self.set_aside.retain(|(path, is_salvaged)| !is_salvaged || aside::remove(path).is_err());
        if self.needs_vacuum {
            let vacuumed = self.connection.execute_batch("VACUUM").map_err(Into::into);
            match vacuumed {
                Err(error) if is_locked(&error) => return self.outlast_lock(error),
                _ => self.needs_vacuum = !vacuumed.map(|()| true).or_else(tolerate_refusal)?,
            }
        }
        // Even with no room to vacuum, this removes the WAL's share.
        if database::empty_wal(&self.connection).or_else(tolerate_refusal)? && !self.needs_vacuum {
            self.has_traces = false;
            return self.set(HAS_TRACES, &false);
        }
        self.journal.rest_after(attempt);
        Ok(())
    }

    pub fn gaps(&mut self, paths: &Paths) -> Vec<Gap> {
        let unwritten = self.journal.failure.iter().map(|cause| {
            let message = format!(
                "cannot write {} ({cause}), so changes are held in memory and nothing can be acknowledged",
                paths.abbreviate(&self.path)
            );
            let fix = if self.is_copy { "Close that program" } else { "Free some space on that disk" };
            gap("store", message, format!("{fix}; Driga then catches up by itself"))
        });
        self.set_aside.retain(|(path, _)| path.exists());
        let damaged = self.set_aside.iter().map(|(path, is_salvaged)| {
            let outcome = match is_salvaged {
                true => "and every row that could be read was kept",
                false => "so the history now holds only what is still in the agents' files",
            };
            let message = format!("a damaged database was set aside as {}, {outcome}", paths.abbreviate(path));
            gap("store", message, "Delete it with its -wal and -shm files, or move them elsewhere")
        });
        let traces = self.has_traces.then(|| {
            let (cause, fix) = match self.needs_vacuum && !self.is_copy {
                true => ("the disk is full", "Free some space on that disk"),
                false => (if self.is_copy { LOCKED } else { "another program is reading it" }, "Close that program"),
            };
            gap(
                "config",
                format!("text that the policy no longer allows is still in the database, because {cause}"),
                fix,
            )
        });
        unwritten.chain(damaged).chain(traces).collect()
    }

    /// Returns the error if the store cannot recover from it.
    pub fn recover(&mut self, fault: Fault) -> Result<()> {
        match fault {
            Fault::Failed(error) if is_locked(&error) => self.outlast_lock(error),
            Fault::Failed(error) if self.is_copy => self.salvage_copy(error),
            Fault::Failed(error) if is_damage(&error) => self.salvage(error),
            Fault::Failed(error) if self.journal.failure.is_some() => Err(error),
            Fault::Failed(error) => self.journal.hold_in_memory(&self.connection, error),
            Fault::Moved => {
                self.readers.close();
                // The old database's WAL may still be in place, and must not be applied to another database.
                if !self.is_copy {
                    let _ = self.journal.commit(&self.connection);
                    let _ = roll_back(&self.connection).map(|()| database::empty_wal(&self.connection));
                }
                self.close()?;
                self.reopen().map(drop)
            }
        }
    }

    /// Replaces the damaged database, and keeps the changes that had yet to be committed.
    pub(super) fn salvage(&mut self, damage: anyhow::Error) -> Result<()> {
        self.close()?;
        salvage::replace(&self.path, damage)?;
        let earlier = self.reopen()?;
        earlier.quotas.into_iter().for_each(|quota| self.put_quota(quota));
        self.has_traces |= earlier.has_traces;
        self.needs_vacuum = self.has_traces;
        let mut changes = earlier.journal.into_changes().chain(earlier.cached.into_values().map(Change::File));
        changes.try_for_each(|change| match change {
            Change::File(file) => self.apply(Change::File(Arc::new(file.unread()))),
            change => self.apply(change),
        })
    }

    /// Returns the store as it was.
    fn reopen(&mut self) -> Result<Self> {
        let reopened = Self { readers: self.readers.clone(), ..Self::open(&self.path)? };
        Ok(std::mem::replace(self, reopened))
    }

    /// Closes every connection, and leaves the files as they are.
    pub(super) fn close(&mut self) -> Result<()> {
        self.readers.close();
        self.connection = Connection::open_in_memory()?;
        Ok(())
    }
}

fn tolerate_refusal(error: anyhow::Error) -> Result<bool> {
    if is_disk_failure(&error) || is_locked(&error) { Ok(false) } else { Err(error) }
}
