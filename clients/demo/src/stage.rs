//! The demo's directory and processes, and the two watchdogs that take them away.
//!
//! Each watchdog waits for a pipe to close, which the system sees to even after SIGKILL. They are shells, so they
//! also outlast whatever ends every `driga` by name.

use std::ffi::OsStr;
use std::io::{self, PipeWriter};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use driga_proto::paths::{DEFAULT_DATA_DIR, Paths};

/// Leads the process group of everything in the demo. Only the demo itself holds its pipe.
const END_PROCESSES: &str = "kill -s KILL 0";
/// Every process in the demo holds this one's pipe, so none is left to write when it runs.
const REMOVE_DIRECTORY: &str = r#"rm -rf -- "$1""#;
/// Below a longer one, the collector's socket would not fit and would be put outside the demo.
const LONGEST_TEMPORARY_DIRECTORY: usize = 40;
/// The variable by which tests give a debug build the rules of macOS.
pub const SIMULATED_MAC: &str = "DRIGA_SIMULATED_MAC";

pub struct Stage {
    pub paths: Paths,
    processes: Vec<Child>,
    // Dropped in this order.
    ender: Watchdog,
    remover: Watchdog,
}

impl Stage {
    pub fn new() -> io::Result<Self> {
        let usual = env::temp_dir().canonicalize()?;
        let is_short = usual.as_os_str().len() <= LONGEST_TEMPORARY_DIRECTORY;
        let parent = if is_short { usual } else { Path::new("/tmp").canonicalize()? };
        let private = fs::Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix("driga-demo-").permissions(private).tempdir_in(parent)?;
        let remover = Watchdog::start(REMOVE_DIRECTORY, directory.path())?;
        let home = directory.keep();
        let ender = Watchdog::start(END_PROCESSES, &home)?;
        let paths =
            Paths { data_dir: home.join(DEFAULT_DATA_DIR), config: home.join(".config/driga/config.toml"), home };
        Ok(Self { paths, processes: Vec::new(), ender, remover })
    }

    pub fn environment(&self) -> [(&'static str, PathBuf); 3] {
        let Paths { home, data_dir, config } = self.paths.clone();
        [("HOME", home), ("DRIGA_DATA_DIR", data_dir), ("DRIGA_CONFIG", config)]
    }

    /// Puts a program on the demo's PATH, where the user's `claude`, tmux and notifier are not.
    pub fn offer_program(&self, program: &Path) -> io::Result<()> {
        fs::create_dir_all(self.programs())?;
        symlink(program, self.programs().join(program.file_name().unwrap_or_default()))
    }

    /// A command that sees nothing of the user's, and ends with the demo.
    pub fn command(&self, program: impl AsRef<OsStr>) -> io::Result<Command> {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment()).env("PATH", self.programs()).current_dir(&self.paths.home);
        command.envs(["TZ", "TZDIR", SIMULATED_MAC].into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.stdin(Stdio::null()).stdout(self.remover.hold()?).stderr(Stdio::null());
        command.process_group(self.ender.shell.id().cast_signed());
        Ok(command)
    }

    pub fn start(&mut self, command: &mut Command) -> io::Result<&mut Child> {
        Ok(self.processes.push_mut(command.spawn()?))
    }

    fn programs(&self) -> PathBuf {
        self.paths.home.join(".local/bin")
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.ender.release();
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

struct Watchdog {
    shell: Child,
    pipe: Option<PipeWriter>,
}

impl Watchdog {
    fn start(action: &str, home: &Path) -> io::Result<Self> {
        let (input, pipe) = io::pipe()?;
        let script = format!("trap '' HUP INT QUIT TERM; while read -r _; do :; done; {action}");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, "driga-demo"]).arg(home).env_clear().current_dir("/").process_group(0);
        // With a HOME that is not the user's, their own collector leaves it alone.
        shell.env("HOME", home).env("PATH", format!("/usr/bin:/bin:{}", env::var("PATH").unwrap_or_default()));
        Ok(Self { shell: shell.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, pipe: Some(pipe) })
    }

    fn hold(&self) -> io::Result<PipeWriter> {
        self.pipe.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.try_clone()
    }

    fn release(&mut self) {
        self.pipe = None;
        let _ = self.shell.wait();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.release();
    }
}
