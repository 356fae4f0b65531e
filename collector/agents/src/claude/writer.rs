//! Finds the process that wrote a status file. The file's pid may be a container's, or another machine's.

use driga_host::processes::{Entry, system};
use driga_model::evidence::ProcessId;
use driga_proto::time::SECOND;

use super::process_start::ProcessStart;
use super::status_file::StatusFile;
use crate::processes::Processes;

#[derive(Clone, Debug)]
pub enum Writer {
    /// The entry has the pid that Driga knows the process by, which may not be the file's.
    Running(Entry),
    Gone,
    /// The process ran where Driga cannot look, and may still run there.
    Unseen,
}

/// Where a pid is valid. Claude writes it as `linux:<machine id>:pid:[<namespace>]`, or as `darwin`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Domain {
    machine: String,
    namespace: Option<String>,
}

impl Domain {
    /// `None` for a release that does not say.
    pub fn parse(text: &str) -> Option<Self> {
        let linux = text.strip_prefix("linux:").and_then(|rest| rest.split_once(':'));
        let (machine, namespace) = linux.unwrap_or_default();
        let namespace = namespace.starts_with("pid:[").then(|| namespace.into());
        let is_known = namespace.is_some() || !(text.is_empty() || text.starts_with("linux"));
        is_known.then(|| Self { machine: machine.into(), namespace })
    }

    fn is_on_this_machine(&self) -> bool {
        system::machine_id().is_none_or(|own| self.machine == own)
    }
}

/// `earlier` is the last answer for the same process. SIGKILL leaves the file behind, and pids are reused.
pub fn find(file: &StatusFile, earlier: Option<&Writer>, processes: &Processes) -> Writer {
    let still_running = |process: ProcessId| system::entry(process.pid).filter(|entry| entry.id == process);
    let ticks = file.start.and_then(ProcessStart::ticks);
    // Only the container's own agents can have written a file in it, whatever the file says.
    if processes.is_in_container() {
        let writer = processes.with_own_pid(file.pid).find(|it| ticks.is_none_or(|start| start == it.id.start));
        return writer.and_then(|it| still_running(it.id)).map_or(Writer::Gone, Writer::Running);
    }
    match earlier {
        Some(Writer::Running(entry)) => return still_running(entry.id).map_or(Writer::Gone, Writer::Running),
        Some(Writer::Gone) if file.start.is_some() => return Writer::Gone,
        _ => {}
    }
    let Some(domain) = &file.domain else { return by_pid(file, processes).map_or(Writer::Gone, Writer::Running) };
    let own_namespace = system::namespace(std::process::id());
    if domain.namespace == own_namespace {
        // The first namespace has the same number on every Linux machine.
        let missing = if domain.is_on_this_machine() { Writer::Gone } else { Writer::Unseen };
        return by_pid(file, processes).map_or(missing, Writer::Running);
    }

    // Another user's process hides its namespace, but not its pid there.
    let is_writer = |entry: &&Entry| {
        Some(entry.id.start) == ticks
            && system::inner_pid(entry.id.pid) == Some(file.pid)
            && system::namespace(entry.id.pid).is_none_or(|namespace| Some(namespace) == domain.namespace)
    };
    match processes.entries().find(is_writer) {
        Some(entry) => still_running(entry.id).map_or(Writer::Gone, Writer::Running),
        None if system::sees_every_process() && domain.is_on_this_machine() && ticks.is_some() => Writer::Gone,
        None => Writer::Unseen,
    }
}

fn by_pid(file: &StatusFile, processes: &Processes) -> Option<Entry> {
    let guest = processes.with_own_pid(file.pid).find(|it| Some(ProcessStart::Ticks(it.id.start)) == file.start);
    let pid = guest.map_or(file.pid, |process| process.id.pid);
    let entry = system::entry(pid).filter(|_| system::is_own(pid))?;
    let could_have_written = || entry.started_at <= file.stamp.modified_at() + SECOND && processes.is_agent(&entry);
    file.start.map_or_else(could_have_written, |start| start.is_of(&entry)).then_some(entry)
}
