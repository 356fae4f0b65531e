//! Processes on Linux, from `/proc`. The formats are in proc(5).

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{fs, io};

use bstr::ByteSlice;
use driga_model::evidence::ProcessId;
use driga_proto::time::{
    Millis, {self},
};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, Signal, geteuid, pidfd_open, pidfd_send_signal};
use rustix::time::{ClockId, clock_gettime};

use crate::processes::{Cost, Entry};

/// Reads one small file for each process: general libraries take ten times as long.
pub fn table() -> io::Result<Vec<Entry>> {
    let (proc, boots) = (fs::File::open("/proc")?, boots());
    let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids.filter_map(|pid| read_stat(&proc, &format!("{pid}/stat"), pid, &boots)).collect())
}

/// None once the process has exited, even if it has not been reaped.
pub fn entry(pid: u32) -> Option<Entry> {
    read_stat(CWD, &format!("/proc/{pid}/stat"), pid, &boots())
}

fn read_stat(directory: impl AsFd, path: &str, pid: u32, boots: &[Boot]) -> Option<Entry> {
    let file = rustix::fs::openat(directory, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut buffer = [0; 1024];
    let length = rustix::io::read(file, &mut buffer).ok()?;
    // The name may itself hold spaces and parentheses.
    let (name, rest) = buffer[..length].split_once_str("(")?.1.rsplit_once_str(") ")?;
    let mut fields = rest.to_str().ok()?.split(' ');
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    let (parent, group) = (fields.next()?.parse().ok()?, fields.next()?.parse().unwrap_or(0));
    let terminal = fields.nth(1)?.parse().unwrap_or(0);
    let start: u64 = fields.nth(14)?.parse().ok()?;
    let uptime = (start * 1000 / rustix::param::clock_ticks_per_second()).cast_signed();
    let started_at = boots.iter().find(|boot| uptime <= boot.held_until).or(boots.last())?.at + uptime;
    Some(Entry { id: ProcessId { pid, start }, parent, group, name: name.to_str_lossy().into(), started_at, terminal })
}

/// When the clock says that the system booted, which changes whenever the clock is set.
#[derive(Clone, Copy)]
struct Boot {
    at: Millis,
    /// The last uptime at which the clock gave this boot time.
    held_until: Millis,
}

/// Oldest first. A process's start is told by the clock of its time, which also stamped its first records.
fn boots() -> Vec<Boot> {
    const MOST: usize = 16;
    static BOOTS: Mutex<Vec<Boot>> = Mutex::new(Vec::new());
    let mut boots = BOOTS.lock().unwrap_or_else(PoisonError::into_inner);
    let uptime = clock_gettime(ClockId::Boottime);
    let uptime = uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000;
    let boot = Boot { at: time::now() - uptime, held_until: uptime };
    boots.pop_if(|last| (last.at - boot.at).abs() < 10 * time::SECOND);
    if boots.len() == MOST {
        boots.remove(0);
    }
    boots.push(boot);
    boots.clone()
}

pub fn is_own(pid: u32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|metadata| metadata.uid() == geteuid().as_raw())
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn command_line(pid: u32) -> Vec<String> {
    words(pid, "cmdline")
}

/// Always Some: only macOS hides an environment.
pub fn environment(pid: u32) -> Option<Vec<String>> {
    Some(words(pid, "environ"))
}

fn words(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    bytes.split_str("\0").filter(|word| !word.is_empty()).map(|word| word.to_str_lossy().into()).collect()
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn open_files(pid: u32) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()).collect()
}

/// A descriptor's link has the owner's write bit if the file was opened for writing.
pub fn files_being_written(pid: u32) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let writing = descriptors.filter(|descriptor| descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
    writing.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()).collect()
}

/// The numbers are those of the kernel's devices.txt.
pub fn terminal_name(device: u64) -> Option<String> {
    match (rustix::fs::major(device), rustix::fs::minor(device)) {
        (major @ 136..=143, minor) => Some(format!("/dev/pts/{}", (major - 136) * 256 + minor)),
        (4, minor @ 1..64) => Some(format!("/dev/tty{minor}")),
        _ => None,
    }
}

/// A descriptor that becomes readable when the process exits.
pub fn exit_descriptor(pid: u32) -> io::Result<OwnedFd> {
    let pid = Pid::from_raw(pid.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

/// A process's pid namespace, as in `pid:[4026531836]`. Another user's is hidden.
pub fn namespace(pid: u32) -> Option<String> {
    fs::read_link(format!("/proc/{pid}/ns/pid")).ok()?.into_os_string().into_string().ok()
}

/// The pid that a process has in its own namespace, which is the one that it writes to files.
pub fn inner_pid(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let pids = status.lines().find_map(|line| line.strip_prefix(b"NSpid:"));
    pids.map_or(Some(pid), |pids| pids.to_str().ok()?.split_whitespace().next_back()?.parse().ok())
}

/// Translates a pid that `speaker` names into this namespace's pid for the same process.
pub fn outer_pid(named: u32, speaker: u32) -> Option<u32> {
    let theirs = namespace(speaker);
    if theirs == namespace(std::process::id()) {
        return Some(named);
    }
    let mut pids = table().ok()?.into_iter().map(|entry| entry.id.pid);
    pids.find(|&pid| namespace(pid) == theirs && inner_pid(pid) == Some(named))
}

/// True in the kernel's first pid namespace, which holds all the others. Its number is `PROC_PID_INIT_INO`.
pub fn sees_every_process() -> bool {
    namespace(std::process::id()).is_some_and(|own| own == "pid:[4026531836]") && entry(1).is_some()
}

/// Differs each time that the machine starts.
pub fn boot_id() -> &'static str {
    static ID: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    ID.trim()
}

pub fn booted_at() -> Millis {
    boots().last().map_or(0, |boot| boot.at)
}

pub fn machine_id() -> Option<&'static str> {
    static ID: LazyLock<String> = LazyLock::new(|| fs::read_to_string("/etc/machine-id").unwrap_or_default());
    Some(ID.trim()).filter(|id| !id.is_empty())
}

pub fn cost(pid: u32) -> Option<Cost> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once_str(") ")?.1.to_str().ok()?.split(' ').collect();
    let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
    Some(Cost {
        // Includes reaped children, which use most of a build's CPU time.
        cpu_millis: (11..=14).map(number).sum::<Option<u64>>()? * 1000 / rustix::param::clock_ticks_per_second(),
        memory_bytes: number(21)? * rustix::param::page_size() as u64,
    })
}

/// The TCP ports that these processes listen on, as (pid, port).
pub fn listening_ports(pids: &[u32]) -> Vec<(u32, u16)> {
    const LISTEN: &str = "0A";
    let inode = |file: PathBuf| Some(file.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned());
    let sockets_of = |&pid: &u32| open_files(pid).into_iter().filter_map(inode).map(move |inode| (inode, pid));
    let sockets: Vec<_> = pids.iter().flat_map(sockets_of).collect();
    if sockets.is_empty() {
        return Vec::new();
    }
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    let listeners = tables.iter().flat_map(|table| table.lines()).filter_map(|line| {
        let mut fields = line.split_whitespace();
        let port = u16::from_str_radix(fields.nth(1)?.rsplit_once(':')?.1, 16).ok()?;
        fields.nth(1).filter(|state| *state == LISTEN)?;
        Some((fields.nth(5)?, port))
    });
    listeners
        .flat_map(|(inode, port)| sockets.iter().filter(move |it| it.0 == inode).map(move |it| (it.1, port)))
        .collect()
}

/// The descriptor is opened before the check, so the signal cannot reach a later process with the same pid.
pub fn signal_if(pid: u32, signal: Signal, check: impl FnOnce() -> bool) -> io::Result<()> {
    let descriptor = exit_descriptor(pid)?;
    if check() { Ok(pidfd_send_signal(descriptor, signal)?) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// This program, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Renames this process, and makes it the parent of each descendant whose own parent exits.
pub fn adopt_orphans(name: &str) -> io::Result<()> {
    fs::write("/proc/self/comm", name)?;
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}
