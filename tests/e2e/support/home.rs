//! A scratch home, and Driga run inside it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use driga_connect::Connection;
use driga_proto::paths::Paths;
use serde_json::Value;
use tempfile::TempDir;

use super::{Running, eventually, total};

pub const DRIGA: &str = env!("CARGO_BIN_EXE_driga");

/// The binary under test. `tests/faults --binaries` names another.
pub fn driga() -> PathBuf {
    std::env::var_os("DRIGA_BINARIES").map_or(DRIGA.into(), |directory| Path::new(&directory).join("driga"))
}

pub struct Home {
    _directory: TempDir,
    pub path: PathBuf,
    pub variables: Vec<(String, String)>,
    /// Lines that `configure` puts first.
    pub standing_settings: String,
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        Self::from(command.output().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 0, "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Home {
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("driga-").tempdir_in("/tmp").unwrap();
        let path = directory.path().canonicalize().unwrap();
        fs::create_dir(path.join("project")).unwrap();
        let mut home = Self { _directory: directory, path, variables: Vec::new(), standing_settings: String::new() };
        home.set("DRIGA_DATA_DIR", home.join("data").display());
        // Lets the tests that are not about macOS be run on the simulated Mac too.
        home.variables.extend(std::env::vars().filter(|(name, _)| name == "DRIGA_SIMULATED_MAC"));
        home
    }

    /// On Linux, Driga then follows the rules of macOS.
    pub fn on_a_mac() -> Self {
        let mut home = Self::new();
        home.set("DRIGA_SIMULATED_MAC", 1);
        home
    }

    pub fn is_a_mac(&self) -> bool {
        cfg!(target_os = "macos") || self.variables.iter().any(|(name, _)| name == "DRIGA_SIMULATED_MAC")
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.into(), value.to_string()));
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn append(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::OpenOptions::new().append(true).create(true).open(path).unwrap().write_all(content.as_ref()).unwrap();
    }

    /// Has a running collector apply these settings at once: the file is never half written, empty or brand new.
    pub fn configure(&self, toml: &str) {
        let toml = self.standing_settings.clone() + toml;
        let next = self.write(".config/driga/next", if toml.is_empty() { "# The defaults." } else { &toml });
        fs::File::open(&next).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        fs::rename(next, self.join(".config/driga/config.toml")).unwrap();
    }

    /// Every file below a directory of this home.
    pub fn files(&self, below: impl AsRef<Path>) -> Vec<PathBuf> {
        let (mut files, mut pending) = (Vec::new(), vec![self.join(below)]);
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.extend(path.is_file().then_some(path)),
            }
        }
        files.sort();
        files
    }

    /// Whether any byte that Driga has written spells this.
    pub fn has_stored(&self, marker: &str) -> bool {
        self.files("data")
            .iter()
            .any(|file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(marker))
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", &self.path).env("TZ", "UTC").env("LANG", "C.UTF-8");
        command.env("PATH", std::env::var_os("PATH").unwrap()).envs(self.variables.iter().cloned());
        command.current_dir(self.join("project")).stdin(Stdio::null());
        command
    }

    /// Arguments are separated by spaces.
    pub fn driga_command(&self, arguments: &str) -> Command {
        let mut command = self.command(driga());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn driga(&self, arguments: &str) -> Output {
        Output::of(&mut self.driga_command(arguments))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.driga(&format!("{arguments} --json")).json()
    }

    pub fn total_tokens(&self) -> u64 {
        total(&self.json("usage --since all")["data"]["total"]["tokens"])
    }

    pub fn git(&self, arguments: &str) {
        let mut git = self.command("git");
        git.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]).args(arguments.split_whitespace());
        let output = Output::of(&mut git);
        assert_eq!(output.status, 0, "{output:?}");
    }

    /// Starts the shared collector, and waits until it answers.
    pub fn collect(&self) -> Running {
        self.collect_with(self.driga_command("collect"))
    }

    pub fn collect_with(&self, mut command: Command) -> Running {
        let log = fs::File::create(self.join("collector.log")).unwrap();
        let collector = Running(command.stderr(log).spawn().unwrap());
        eventually(|| {
            let log = fs::read_to_string(self.join("collector.log")).unwrap();
            if log.contains("is collecting") { Ok(()) } else { Err(log) }
        });
        collector
    }

    pub async fn connect(&self) -> Connection {
        let paths = Paths { home: self.path.clone(), data_dir: self.join("data"), config: self.join("unused") };
        Connection::shared(&paths).await.unwrap()
    }

    /// Runs a check with no collector, then with one.
    pub fn in_both_modes(&self, check: impl Fn()) {
        check();
        let _collector = self.collect();
        check();
    }
}
