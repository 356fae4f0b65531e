//! Finds the agents' profiles that Driga knows of and does not read, whose usage a report therefore lacks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use driga_agents::{AGENTS, Agent, quota, walk};
use driga_proto::gap;
use driga_proto::time::{self, Millis, SECOND};
use driga_proto::v1::Gap;

use crate::records::Records;

/// As often as the process table is sampled while a viewer is open.
const SAMPLE_KEEPS_FOR: Millis = 5 * SECOND;

pub fn unread_profile_gaps(records: &Records) -> Vec<Gap> {
    let paths = records.paths();
    let describe = |(agent, root): (&dyn Agent, PathBuf)| {
        let (name, root, config) = (agent.name(), paths.abbreviate(&root), paths.abbreviate(&paths.config));
        let message = format!("the usage in {root} is left out, because Driga does not read that profile");
        gap(name, message, format!("Add `{name} = [{root:?}]` under [roots] in {config}"))
    };
    unread_profiles(records, |_| Vec::new(), |_, _, _| false).into_iter().map(describe).collect()
}

/// A profile is known if a running agent uses it, if its status line has reported, if it is the default one and a
/// variable has replaced it, or if it is among the `candidates`. It must hold a transcript, unless
/// `needs_no_transcript`, which is told whether a running agent uses it.
pub fn unread_profiles(
    records: &Records,
    candidates: impl Fn(&dyn Agent) -> Vec<PathBuf>,
    needs_no_transcript: impl Fn(&dyn Agent, &Path, bool) -> bool,
) -> Vec<(&'static dyn Agent, PathBuf)> {
    let (paths, mut processes) = (records.paths(), records.processes.clone());
    if processes.sampled_at.is_none_or(|at| time::now() - at > SAMPLE_KEEPS_FOR) {
        processes.sample();
    }
    let unread = |agent: &'static dyn Agent| {
        let variables = processes.of(agent.name()).map(|process| process.root_variable.clone());
        let in_use: BTreeSet<PathBuf> = variables.map(|it| agent.home().directory_for(it, &paths.home)).collect();
        let mut known = in_use.clone();
        known.insert(agent.home().directory_for(None, &paths.home));
        known.extend(quota::reporting_roots(paths, agent.name()));
        known.extend(candidates(agent));
        let read: Vec<_> = records.history_roots_of(agent.name()).collect();
        known.retain(|root| {
            !read.contains(&root)
                && records.directories.answers(&root.to_string_lossy())
                && root.canonicalize().is_ok_and(|root| !read.contains(&&root))
                && (needs_no_transcript(agent, root, in_use.contains(root)) || walk::has_transcript(agent, root))
        });
        known.into_iter().map(move |root| (agent, root))
    };
    AGENTS.iter().copied().filter(|agent| !agent.is_spooled()).flat_map(unread).collect()
}
