//! The system calls for processes on macOS. What they return is parsed and judged in `darwin`.

#![allow(unsafe_code, reason = "libproc, sysctl and kqueue have no safe binding that gives what is needed")]

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex};

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::darwin::arguments::Arguments;
use super::darwin::records::{self, PROCESS_RECORD};
use super::{Cost, Entry};

/// From <sys/proc_info.h>, like the struct below.
const PROC_PIDFDVNODEPATHINFO: c_int = 2;
/// Above the descriptors that any agent holds.
const MOST_ITEMS: usize = 32 * 1024;

#[repr(C)]
struct VnodeFdInfoWithPath {
    open_flags: u32,
    rest_of_file: [u32; 5],
    vnode: libc::vnode_info_path,
}

pub fn table() -> io::Result<Vec<Entry>> {
    let all = sysctl(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_ALL])?;
    Ok(all.chunks(PROCESS_RECORD).filter_map(records::process).map(|(entry, _)| entry).collect())
}

/// None once the process has exited, even if it has not been reaped.
pub fn entry(pid: u32) -> Option<Entry> {
    entry_and_user(pid).map(|(entry, _)| entry)
}

/// libproc refuses another user's process, and so would break every line of ancestors at `login` or `sudo`.
fn entry_and_user(pid: u32) -> Option<(Entry, u32)> {
    records::process(&sysctl(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid.cast_signed()]).ok()?)
}

fn sysctl(name: &mut [c_int]) -> io::Result<Vec<u8>> {
    // SAFETY: the name is as long as the length passed, and `read_sized` gives null or a buffer as large as `size`.
    read_sized(|buffer, size| unsafe {
        libc::sysctl(name.as_mut_ptr(), name.len() as u32, buffer, size, null_mut(), 0)
    })
}

fn sysctl_by_name(name: &CStr) -> Option<Vec<u8>> {
    // SAFETY: the name ends in a NUL, and `read_sized` gives null or a buffer as large as `size`.
    read_sized(|buffer, size| unsafe { libc::sysctlbyname(name.as_ptr(), buffer, size, null_mut(), 0) }).ok()
}

/// Asks for the size and then for the bytes. If they have grown meanwhile, it starts again.
fn read_sized(mut call: impl FnMut(*mut c_void, &mut usize) -> c_int) -> io::Result<Vec<u8>> {
    const TRIES: usize = 8;
    let mut fill =
        |buffer, size: &mut usize| if call(buffer, size) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    for _ in 0..TRIES {
        let mut size = 0;
        fill(null_mut(), &mut size)?;
        // `KERN_PROCARGS2` fills too small a buffer with the variables and succeeds, so a spare byte must stay unused.
        size += 1;
        let mut bytes = vec![0u8; size];
        match fill(bytes.as_mut_ptr().cast(), &mut size) {
            Ok(()) if size < bytes.len() => {
                bytes.truncate(size);
                return Ok(bytes);
            }
            Err(error) if error.kind() != io::ErrorKind::OutOfMemory => return Err(error),
            _ => {}
        }
    }
    Err(io::ErrorKind::OutOfMemory.into())
}

fn c_string(characters: &[libc::c_char]) -> OsString {
    let bytes: Vec<u8> = characters.iter().map(|&character| character as u8).take_while(|&byte| byte != 0).collect();
    OsStr::from_bytes(&bytes).into()
}

pub fn is_own(pid: u32) -> bool {
    entry_and_user(pid).is_some_and(|(_, user)| user == rustix::process::geteuid().as_raw())
}

fn inspect<T>(pid: u32, kind: ProcessRefreshKind, read: impl FnOnce(&Process) -> Option<T>) -> Option<T> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::Pid::from_u32(pid));
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, kind);
    read(system.process(pid)?)
}

pub fn children(pid: u32) -> Vec<u32> {
    table().into_iter().flatten().filter(|entry| entry.parent == pid).map(|entry| entry.id.pid).collect()
}

fn arguments(pid: u32) -> Arguments {
    let buffer = sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()]);
    buffer.ok().and_then(|buffer| Arguments::parse(&buffer)).unwrap_or_default()
}

pub fn command_line(pid: u32) -> Vec<String> {
    arguments(pid).command_line
}

/// None when the system hides it.
pub fn environment(pid: u32) -> Option<Vec<String>> {
    arguments(pid).into_environment()
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    inspect(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| process.cwd().map(Into::into))
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    let mut path = [0; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer is as large as the size passed.
    let length = unsafe { libc::proc_pidpath(pid.cast_signed(), path.as_mut_ptr().cast(), path.len() as u32) };
    (length > 0).then(|| c_string(&path).into())
}

pub fn open_files(pid: u32) -> Vec<PathBuf> {
    files_opened_with(0, pid)
}

pub fn files_being_written(pid: u32) -> Vec<PathBuf> {
    /// From `sys/fcntl.h`.
    const FWRITE: u32 = 2;
    files_opened_with(FWRITE, pid)
}

fn files_opened_with(flags: u32, pid: u32) -> Vec<PathBuf> {
    let pid = pid.cast_signed();
    let mut descriptors = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; MOST_ITEMS];
    let size = size_of_val(&*descriptors) as c_int;
    // SAFETY: the buffer is as large as the size passed.
    let written = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, descriptors.as_mut_ptr().cast(), size) };
    descriptors.truncate(usize::try_from(written).unwrap_or(0) / size_of::<libc::proc_fdinfo>());
    let files = descriptors.iter().filter(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32);
    let path_of = |descriptor: &libc::proc_fdinfo| {
        let mut info = MaybeUninit::<VnodeFdInfoWithPath>::zeroed();
        let (buffer, size) = (info.as_mut_ptr().cast(), size_of::<VnodeFdInfoWithPath>() as c_int);
        // SAFETY: the buffer is as large as the size passed, and any bytes are a valid value of it.
        let info = unsafe {
            let written = libc::proc_pidfdinfo(pid, descriptor.proc_fd, PROC_PIDFDVNODEPATHINFO, buffer, size);
            (written == size).then(|| info.assume_init())?
        };
        (info.open_flags & flags == flags).then(|| c_string(info.vnode.vip_path.as_flattened()).into())
    };
    files.filter_map(path_of).collect()
}

pub fn terminal_name(device: u64) -> Option<String> {
    static DEVNAME: Mutex<()> = Mutex::new(());
    let _turn = DEVNAME.lock();
    // SAFETY: devname returns null or a string that lasts until its next call, which the lock holds off.
    let name = unsafe {
        let name = libc::devname(libc::dev_t::try_from(device).ok().filter(|&device| device != 0)?, libc::S_IFCHR);
        (!name.is_null()).then(|| CStr::from_ptr(name))?
    };
    Some(format!("/dev/{}", name.to_string_lossy()))
}

/// A descriptor that becomes readable when the process exits.
pub fn exit_descriptor(pid: u32) -> io::Result<OwnedFd> {
    let pid = rustix::process::Pid::from_raw(pid.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    let (queue, filter) = (kqueue()?, EventFilter::Proc { pid, flags: ProcessEvents::EXIT });
    let none: &mut [Event] = &mut [];
    // SAFETY: the event names a process, so it holds no descriptor that could be closed under it.
    unsafe { kevent(&queue, &[Event::new(filter, EventFlags::ADD, null_mut())], none, None) }?;
    Ok(queue)
}

/// There are no pid namespaces here, so a process that names one ran elsewhere.
pub fn namespace(_pid: u32) -> Option<String> {
    None
}

pub fn inner_pid(pid: u32) -> Option<u32> {
    Some(pid)
}

pub fn outer_pid(named: u32, _speaker: u32) -> Option<u32> {
    Some(named)
}

/// Containers run in a virtual machine, out of sight.
pub fn sees_every_process() -> bool {
    false
}

/// Differs each time that the machine starts.
pub fn boot_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| records::boot_id(sysctl_by_name));
    &ID
}

pub fn booted_at() -> driga_proto::time::Millis {
    System::boot_time().map_or(0, |seconds| seconds.cast_signed() * 1000)
}

pub fn machine_id() -> Option<&'static str> {
    None
}

pub fn cost(pid: u32) -> Option<Cost> {
    inspect(pid, ProcessRefreshKind::nothing().with_cpu().with_memory(), |process| {
        Some(Cost { cpu_millis: process.accumulated_cpu_time(), memory_bytes: process.memory() })
    })
}

/// The TCP ports that these processes listen on, as (pid, port).
pub fn listening_ports(pids: &[u32]) -> Vec<(u32, u16)> {
    let pids: Vec<_> = pids.iter().map(u32::to_string).collect();
    let mut lsof = std::process::Command::new("/usr/sbin/lsof");
    lsof.args(["-nPbw", "-a", "-iTCP", "-sTCP:LISTEN", "-Fpn", "-p", &pids.join(",")]);
    let output = lsof.output().map(|output| output.stdout).unwrap_or_default();
    records::listening_ports(&String::from_utf8_lossy(&output))
}

/// macOS has no pidfd, so the pid is checked as late as possible before the signal.
pub fn signal_if(pid: u32, signal: rustix::process::Signal, check: impl FnOnce() -> bool) -> io::Result<()> {
    let pid = rustix::process::Pid::from_raw(pid.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    if check() { Ok(rustix::process::kill_process(pid, signal)?) } else { Err(io::ErrorKind::NotFound.into()) }
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Does nothing: on macOS, launchd adopts every orphan.
pub fn adopt_orphans(_name: &str) -> io::Result<()> {
    Ok(())
}
