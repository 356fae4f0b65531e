//! Parses what the kernel and `lsof` say of processes.

use std::ffi::CStr;

use bstr::ByteSlice;
use driga_model::evidence::ProcessId;

use crate::processes::Entry;

/// The size of `struct kinfo_proc` from <sys/sysctl.h>, which the `libc` crate lacks, and the offsets of its fields.
pub const PROCESS_RECORD: usize = 648;
const START_SECONDS: usize = 0;
const START_MICROSECONDS: usize = 8;
const FLAGS: usize = 32;
const STATE: usize = 36;
const PID: usize = 40;
const NAME: usize = 243;
const USER: usize = 420;
const PARENT: usize = 560;
const GROUP: usize = 564;
const TERMINAL: usize = 572;
/// `SZOMB`, `P_WEXIT` and `NODEV`.
const ZOMBIE: u8 = 5;
const EXITING: u32 = 0x2000;
const NO_TERMINAL: u32 = u32::MAX;

/// A row of the process table, and its user. None for a process that has exited, or has begun to.
pub fn process(record: &[u8]) -> Option<(Entry, u32)> {
    let record: &[u8; PROCESS_RECORD] = record.try_into().ok()?;
    let number = |offset: usize| record[offset..].first_chunk().copied().map(u32::from_ne_bytes);
    // Process 0 is the kernel, which is its own parent.
    if record[STATE] == ZOMBIE || number(FLAGS)? & EXITING != 0 || number(PID)? == 0 {
        return None;
    }
    let seconds = u64::from_ne_bytes(*record[START_SECONDS..].first_chunk()?);
    let start = seconds * 1_000_000 + u64::from(number(START_MICROSECONDS)?);
    let entry = Entry {
        id: ProcessId { pid: number(PID)?, start },
        parent: number(PARENT)?,
        group: number(GROUP)?,
        name: text(&record[NAME..]),
        started_at: (start / 1000).cast_signed(),
        terminal: number(TERMINAL).filter(|&device| device != NO_TERMINAL).unwrap_or(0).into(),
    };
    Some((entry, number(USER)?))
}

/// `sysctl` reads a setting by its name. `kern.boottime` would not do, because it moves when the clock is set.
pub fn boot_id(sysctl: impl FnOnce(&CStr) -> Option<Vec<u8>>) -> String {
    text(&sysctl(c"kern.bootsessionuuid").unwrap_or_default())
}

fn text(bytes: &[u8]) -> String {
    bytes.split_str("\0").next().unwrap_or_default().to_str_lossy().into()
}

/// The (pid, port) of each socket in the output of `lsof -Fpn`.
pub fn listening_ports(output: &str) -> Vec<(u32, u16)> {
    let (mut pid, mut ports) = (0, Vec::new());
    for line in output.lines() {
        if let Some(number) = line.strip_prefix('p') {
            pid = number.parse().unwrap_or(0);
        } else if let Some(port) = line.rsplit_once(':').and_then(|(_, port)| port.parse().ok()) {
            ports.push((pid, port));
        }
    }
    ports
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `/usr/bin/login`, which runs as root between a terminal application and its shell.
    fn login(changes: &[(usize, u32)]) -> Vec<u8> {
        let mut record = vec![0; 648];
        let fields = [(0, 1_788_684_707), (8, 250_000), (36, 2), (40, 812), (560, 640), (564, 811), (572, 0x1000_0003)];
        for (offset, value) in fields.iter().chain(changes) {
            record[*offset..][..4].copy_from_slice(&value.to_le_bytes());
        }
        record[243..][..5].copy_from_slice(b"login");
        record
    }

    #[test]
    fn another_users_process_is_a_row_until_it_begins_to_exit() {
        let (entry, user) = process(&login(&[])).unwrap();
        assert_eq!((entry.id.pid, entry.parent, entry.group, user), (812, 640, 811, 0));
        assert_eq!((entry.name.as_str(), entry.started_at, entry.terminal), ("login", 1_788_684_707_250, 0x1000_0003));
        let (entry, user) = process(&login(&[(572, u32::MAX), (420, 501)])).unwrap();
        assert_eq!((entry.terminal, user), (0, 501));
        // For a pid that nobody has, the call succeeds and gives no bytes.
        for no_row in [login(&[(36, 5)]), login(&[(32, 0x6004)]), login(&[(40, 0)]), Vec::new()] {
            assert!(process(&no_row).is_none());
        }
    }

    #[test]
    fn a_boot_has_an_id() {
        let id = "5F2B6C1E-9D3A-4E77-8A10-0C4B7D2E9F61";
        assert_eq!(boot_id(|name| (name == c"kern.bootsessionuuid").then(|| format!("{id}\0").into())), id);
        assert_eq!(crate::processes::system::boot_id().len(), id.len());
    }

    #[test]
    fn each_port_belongs_to_the_process_listed_before_it() {
        let output = "p501\nf23\nn*:3000\nf24\nn[::1]:5173\np77\nf5\nn127.0.0.1:8080\n";
        assert_eq!(listening_ports(output), [(501, 3000), (501, 5173), (77, 8080)]);
    }
}
