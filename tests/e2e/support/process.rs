//! Processes that a test starts, which end with it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::Value;

use super::{Home, PATIENCE, eventually};

pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Leaves out the program's mapped code, which is most of a debug build's memory. None without `/proc`.
    pub fn peak_data_kb(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim_end_matches("kB");
        let [peak, mapped] = ["VmHWM:", "RssFile:"].map(|name| field(name).trim().parse::<u64>().unwrap());
        Some(peak.saturating_sub(mapped))
    }

    /// Waits for it to exit. None means that a signal ended it.
    pub fn status(&mut self) -> Option<i32> {
        eventually(|| self.0.try_wait().unwrap().ok_or_else(|| "it still running".to_owned())).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A shell that has an agent's name and arguments.
pub struct StandIn {
    process: Running,
    output: BufReader<ChildStdout>,
}

impl StandIn {
    pub fn start(home: &Home, command_line: &str) -> Self {
        let mut words = command_line.split_whitespace();
        Self::of(home.command(Self::program(home, words.next().unwrap())).args(words))
    }

    /// A program with this name that stands in.
    pub fn program(home: &Home, name: &str) -> PathBuf {
        let link = home.join("stand-ins").join(name);
        std::fs::create_dir_all(home.join("stand-ins")).unwrap();
        let _ = std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/stand-in"), &link);
        link
    }

    /// `command` must end in running [`Self::program`].
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stand_in = Self { output: BufReader::new(child.stdout.take().unwrap()), process: Running(child) };
        stand_in.run(":");
        stand_in
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// Claude's `procStart` on Linux. It is empty on a Mac.
    pub fn start_ticks(&self) -> String {
        if driga_host::platform::is_macos() {
            return String::new();
        }
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap_or_default();
        stat.rsplit(") ").next().unwrap().split(' ').nth(19).unwrap_or_default().into()
    }

    /// Runs a line of shell inside it, and returns what that printed.
    pub fn run(&mut self, line: &str) -> String {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        let lines = (&mut self.output).lines().map(Result::unwrap);
        lines.take_while(|line| line != "ran").collect::<Vec<_>>().join("\n")
    }

    /// Starts a child that lasts as long as it does.
    pub fn run_a_tool(&mut self) {
        self.run("while kill -0 $$ 2>/dev/null; do sleep 0.2; done >/dev/null 2>&1 &");
    }
}

/// Puts a shell script in `~/bin`.
pub fn offer(home: &Home, name: &str, script: &str) {
    std::fs::create_dir_all(home.join("bin")).unwrap();
    // In a child, since a file that this process has open for writing cannot be run by another test's fork.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && /bin/chmod +x "$0""#;
    assert!(
        home.command("/bin/sh")
            .args(["-c", write])
            .arg(home.join("bin").join(name))
            .arg(script)
            .status()
            .unwrap()
            .success()
    );
}

/// `driga watch`.
pub struct Watch {
    pub process: Running,
    snapshots: mpsc::Receiver<Value>,
}

impl Watch {
    pub fn start(home: &Home, arguments: &str) -> Self {
        Self::of(home.driga_command(&format!("watch {arguments}")))
    }

    pub fn of(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (lines, (sender, snapshots)) = (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { process: Running(child), snapshots }
    }

    #[track_caller]
    pub fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let (deadline, mut last) = (Instant::now() + PATIENCE, Value::Null);
        while let Ok(snapshot) = self.snapshots.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            if is_wanted(&snapshot) {
                return snapshot;
            }
            last = snapshot;
        }
        panic!("the watch never showed what was wanted; it last showed {last:#}");
    }

    #[track_caller]
    pub fn until_states(&self, expected: &[&str]) -> Value {
        self.until(|snapshot| super::states(snapshot) == expected)
    }
}

/// The user's end of a new terminal, and the program's.
pub fn terminal() -> (File, File) {
    let user = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&user).and_then(|()| unlockpt(&user)).unwrap();
    let name = ptsname(&user, Vec::new()).unwrap();
    (user.into(), rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY, Mode::empty()).unwrap().into())
}
