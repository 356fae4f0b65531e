//! The desktop applications that sessions opened. They may hold the user's unsaved work, so no kill touches them.

use std::sync::Arc;

use driga_host::processes::shared::{is_driven, shared};
use driga_host::processes::{Desktop, Entry, applications_among, system};
use driga_model::capture::Policy;
use driga_model::evidence::ProcessId;
use driga_proto::time::Millis;
use rustc_hash::FxHashMap;

struct Application {
    id: ProcessId,
    name: String,
    evidence: Desktop,
}

#[derive(Clone, Default)]
pub struct Applications {
    /// By the application's own process, and by each process that only launches it.
    found: FxHashMap<ProcessId, Arc<Application>>,
    /// When the process table that they were found in was read.
    pub table_at: Millis,
}

impl Applications {
    /// Each candidate must come before its children.
    pub fn find<'a, Children: Iterator<Item = &'a Entry>>(
        candidates: &[&Entry],
        children: impl Fn(&Entry) -> Children,
        table_at: Millis,
    ) -> Self {
        let pids: Vec<_> = candidates.iter().map(|entry| entry.id.pid).collect();
        let mut on_desktop: FxHashMap<_, _> = applications_among(&pids).into_iter().collect();
        on_desktop.retain(|&pid, _| !is_driven(&system::command_line(pid)));
        let mut found = FxHashMap::default();
        for entry in candidates.iter().rev() {
            let (id, name) = (entry.id, || Policy::name(&entry.name).unwrap_or_default());
            let own = on_desktop.get(&id.pid).map(|&evidence| Application { id, name: name(), evidence }.into());
            // A launcher may pass a signal on, as LibreOffice's does. A server that opened a browser is no launcher.
            let launched = || {
                let application = children(entry).find_map(|child| found.get(&child.id))?;
                let runs_nothing_else =
                    children(entry).all(|it| found.contains_key(&it.id) || shared(&it.name).is_some());
                (runs_nothing_else && system::listening_ports(&[id.pid]).is_empty()).then(|| Arc::clone(application))
            };
            if let Some(application) = own.or_else(launched) {
                found.insert(id, application);
            }
        }
        Self { found, table_at }
    }

    pub fn includes(&self, entry: &Entry) -> bool {
        self.found.contains_key(&entry.id)
    }

    /// Completes "because …".
    pub fn reason_to_spare(&self, entry: &Entry) -> Option<String> {
        let Application { id, name, evidence } = &**self.found.get(&entry.id)?;
        let subject = if *id == entry.id { "it".into() } else { format!("it launched {name} ({}), which", id.pid) };
        let verb = match evidence {
            Desktop::Certain => "is",
            Desktop::Possible => "may be",
            Desktop::StartedByOne => "was started by",
        };
        Some(format!("{subject} {verb} a desktop application"))
    }
}
