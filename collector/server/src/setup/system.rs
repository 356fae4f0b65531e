//! What replacing a settings file needs to know of the system.

use std::io;
use std::path::Path;

use driga_host::processes::system;

pub fn lacks_exchange(error: &io::Error) -> bool {
    error
        .raw_os_error()
        .is_some_and(|code| [libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP].contains(&code))
}

pub fn is_open_for_writing(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if !driga_host::platform::is_macos() {
        return refuses_lease(path);
    }
    // macOS has no leases, so this looks through the open files of the user's processes.
    let (Ok(path), Ok(table)) = (path.canonicalize(), system::table()) else { return false };
    let mut own = table.iter().map(|entry| entry.id.pid).filter(|&pid| system::is_own(pid));
    own.any(|pid| system::files_being_written(pid).contains(&path))
}

/// The kernel refuses a read lease on a file that any process has open for writing. See fcntl(2).
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn refuses_lease(path: &Path) -> bool {
    use std::os::fd::AsRawFd;

    use driga_host::files;

    /// From `fcntl.h`. The `libc` crate lacks it for glibc.
    const F_SETSIG: libc::c_int = 10;

    let Ok((file, _)) = files::open(path) else { return false };
    // SAFETY: both commands take an integer, and the descriptor stays open during the call.
    let control = |command, argument: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
    // A writer that arrives during the lease raises a signal. SIGIO would end this process, and SIGURG is ignored.
    control(F_SETSIG, libc::SIGURG) == 0
        && control(libc::F_SETLEASE, libc::F_RDLCK) != 0
        && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
}
