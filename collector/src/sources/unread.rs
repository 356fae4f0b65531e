//! Agents that Driga knows only as processes.

use std::collections::BTreeSet;
use std::path::Path;

use super::processes::{Processes, system};
use super::{Observation, Source};
use crate::capture::Policy;
use crate::evidence::{Presence, Report, SessionKey, Status, gap};

pub fn observe(processes: &Processes, policy: Policy) -> Observation {
    let mut found = Observation::default();
    let mut agents = BTreeSet::new();
    for process in processes.agents().filter(|process| !process.helper && Source::named(&process.agent).is_none()) {
        let detail = "nothing else of this agent is visible".into();
        let report = Report {
            status: Status::Undecided,
            at: None,
            source: "processes",
            detail,
            inferred: false,
            covers_workers: false,
        };
        let mut presence = Presence { report: Some(report), ..process.presence(policy) };
        if process.agent == "copilot"
            && let Some(id) = system::open_files(process.id.pid).iter().find_map(|path| copilot_session(path))
        {
            (presence.session, presence.native_id) = (SessionKey::of(&process.agent, &id), Some(id));
        }
        found.presences.push(presence);
        agents.insert(&process.agent);
    }
    let unknown =
        |agent: &String| gap(agent, "only its processes are visible, so its state is unknown", "Look at its terminal");
    found.gaps = agents.into_iter().map(unknown).collect();
    found
}

/// Copilot holds `session-state/<id>/inuse.<pid>.hold` open, so the name gives the id and no file is read.
fn copilot_session(path: &Path) -> Option<String> {
    let directory = path.parent()?;
    let is_hold = path.extension()? == "hold" && directory.parent()?.ends_with("session-state");
    is_hold.then(|| directory.file_name()?.to_str().map(Into::into))?
}
