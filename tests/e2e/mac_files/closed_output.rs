//! A command that waits for news ends when its reader does, though `poll` says nothing of that.

use std::io::{BufRead, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::mac_kernel;
use crate::support::claude::Claude;
use crate::support::{Home, Running, sessions, text};

#[test]
fn a_watch_and_a_followed_log_end_with_their_reader() {
    let home = Home::new();
    let (claude, kernel, collector) = (Claude::live(&home, 1), mac_kernel(&home), home.collect());
    claude.prompt("go").say("done");
    let log = format!("log {} --follow --json", text(&sessions(&home.json("agents"))[0]["id"]));
    for arguments in ["watch", &log] {
        let ((reader, writer), mut command) = (std::io::pipe().unwrap(), home.driga_command(arguments));
        let mut driga =
            Running(command.env("LD_PRELOAD", &kernel).env("EMPTY_POLL", "1").stdout(writer).spawn().unwrap());
        drop(command);
        let mut lines = BufReader::new(reader).lines();
        lines.next().unwrap().unwrap();
        // With no more news, no failed write can tell the command.
        collector.signal(Signal::STOP);
        drop(lines);
        let closed_at = Instant::now();
        assert_eq!(driga.status(), Some(0), "{arguments}");
        assert!(closed_at.elapsed() < Duration::from_secs(3), "{arguments} waited until it gave up on the collector");
        collector.signal(Signal::CONT);
    }
}

/// This is the output that Claude gives a hook.
#[test]
fn a_socket_that_is_closed_only_for_reading_still_has_its_reader() {
    let home = Home::new();
    let (claude, (ours, theirs)) = (Claude::live(&home, 1), UnixStream::pair().unwrap());
    theirs.shutdown(Shutdown::Read).and(ours.shutdown(Shutdown::Write)).unwrap();
    let mut driga = Running(home.driga_command("watch").stdout(OwnedFd::from(theirs)).spawn().unwrap());
    let mut lines = BufReader::new(ours).lines().map(Result::unwrap);
    lines.next().unwrap();
    claude.prompt("go").status("busy", None);
    assert!(lines.any(|line| line.contains(r#""state":"working""#)));
    drop(lines);
    assert_eq!(driga.status(), Some(0));
}
