//! What lifecycle hooks have said of agents that also keep files of their own.

use std::path::PathBuf;

use driga_host::files::{names_in, read_small};
use driga_proto::spool::{DIRECTORY, Event, IN_SANDBOX, Kind, file_name, parse_file_name};
use driga_proto::time::SECOND;

use crate::processes::AgentProcess;
use crate::scan::Scan;

impl Scan<'_> {
    /// Where this agent's hooks write, outside a sandbox and in one.
    fn spools(&self) -> [PathBuf; 2] {
        [self.paths.data_dir.join(DIRECTORY), self.paths.home.join(IN_SANDBOX)].map(|it| it.join(self.source.name()))
    }

    /// The events that a process's hooks have spooled for a session, newest first.
    /// Those of an earlier process with the same pid are left out.
    pub(super) fn hook_events(&self, process: &AgentProcess, session: &str) -> Vec<Event> {
        // The spool's pids are the host's.
        if process.contained.is_some() {
            return Vec::new();
        }
        let name = file_name(process.id.pid, session);
        let lines = self.spools().iter().find_map(|spool| read_small(&spool.join(&name)).ok()).unwrap_or_default();
        let events = lines.lines().rev().filter_map(Event::parse);
        events.take_while(|event| event.at >= process.started_at - SECOND).collect()
    }

    /// Each session that this process's hooks have spoken for, with its [`Self::hook_events`].
    pub(super) fn hooked_sessions(&self, process: &AgentProcess) -> Vec<(String, Vec<Event>)> {
        let heard = |name: String| {
            let (_, session) = parse_file_name(&name).filter(|&(pid, _)| pid == process.id.pid)?;
            Some((session.into(), self.hook_events(process, session))).filter(|(_, events)| !events.is_empty())
        };
        self.spools().iter().flat_map(|spool| names_in(spool)).filter_map(heard).collect()
    }

    /// The session that this process's hooks last spoke for.
    pub(super) fn hooked_session(&self, process: &AgentProcess) -> Option<String> {
        let open = self.hooked_sessions(process).into_iter().filter(|(_, events)| events[0].kind != Kind::Ended);
        open.map(|(session, events)| (events[0].at, session)).max().map(|(_, session)| session)
    }
}
