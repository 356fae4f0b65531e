//! Reads each process's environment once.

use std::path::Path;

use driga_agents::marks::Origin;
use driga_agents::processes::Processes;
use driga_host::processes::Entry;
use driga_model::evidence::{ProcessId, digest};
use driga_proto::time::{Millis, SECOND};
use rustc_hash::FxHashMap;

/// A process this new may have forked without yet running its own program.
const SETTLES_AFTER: Millis = 2 * SECOND;

struct Known {
    origin: Origin,
    /// Running another program changes the name, and perhaps the environment.
    name: i64,
    has_settled: bool,
}

#[derive(Default)]
pub struct Origins {
    known: FxHashMap<ProcessId, Known>,
    table_at: Millis,
}

impl Origins {
    pub fn update(&mut self, processes: &Processes, home: &Path) {
        let table_at = processes.table_at();
        if std::mem::replace(&mut self.table_at, table_at) == table_at {
            return;
        }
        self.known.retain(|id, known| {
            known.has_settled
                && processes.get(id.pid).is_some_and(|it| it.id == *id && digest(&[&it.name]) == known.name)
        });
        for entry in processes.entries() {
            self.known.entry(entry.id).or_insert_with(|| Known {
                origin: Origin::of(entry.id.pid, &entry.name, home),
                name: digest(&[&entry.name]),
                has_settled: table_at - entry.started_at > SETTLES_AFTER,
            });
        }
    }

    pub fn get(&self, entry: &Entry) -> Option<&Origin> {
        self.known.get(&entry.id).map(|known| &known.origin)
    }

    pub fn is(&self, entry: &Entry, holds: impl Fn(&Origin) -> bool) -> bool {
        self.get(entry).is_some_and(holds)
    }
}
