//! The lock that `claude --worktree` puts on its worktree. It stays when the process ends.

use driga_host::processes::{Entry, system};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::process_start::ProcessStart;

/// Whether the reason, such as `claude session login (pid 50 start 85452)`, names a process that has ended.
pub fn is_abandoned(reason: &str) -> bool {
    holder(reason).is_some_and(|(pid, start)| {
        let is_gone_from_host = match system::entry(pid) {
            Some(process) => start.is_some_and(|start| !start.is_of(&process)),
            // The entry of a running process may be hidden, or unreadable for a moment.
            None => {
                pid.try_into().ok().and_then(Pid::from_raw).is_some_and(|it| test_kill_process(it) == Err(Errno::SRCH))
            }
        };
        is_gone_from_host && !may_run_in_container(pid, start)
    })
}

/// A container numbers its own processes. Another user's process shows its pid there too.
fn may_run_in_container(pid: u32, start: Option<ProcessStart>) -> bool {
    let is_holder = |it: &Entry| start.is_none_or(|start| start.is_of(it)) && system::inner_pid(it.id.pid) == Some(pid);
    system::table().map_or(true, |table| table.iter().any(is_holder))
}

fn holder(reason: &str) -> Option<(u32, Option<ProcessStart>)> {
    let named = reason.strip_prefix("claude session ").or(reason.strip_prefix("claude agent "))?;
    let process = named.rsplit_once(" (pid ")?.1.strip_suffix(')')?;
    let (pid, start) = process.split_once(" start ").unwrap_or((process, ""));
    Some((pid.parse().ok()?, ProcessStart::parse(start)))
}
