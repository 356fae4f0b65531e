//! A systemd user unit.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Activity, Control, Definition, Manager, remove_file, text};

const UNIT: &str = "driga.service";

pub struct Systemd {
    file: PathBuf,
    systemctl: Control,
}

impl Systemd {
    pub fn new(config_home: &Path, systemctl: Control) -> Self {
        Self { file: config_home.join("systemd/user").join(UNIT), systemctl }
    }

    fn tell(&self, arguments: &[&str]) -> Result<()> {
        (self.systemctl)(&[&["--user"], arguments].concat()).map(drop)
    }
}

impl Manager for Systemd {
    fn name(&self) -> &'static str {
        "systemd"
    }

    fn file(&self) -> &Path {
        &self.file
    }

    /// Nothing is sandboxed: the collector must see the agents' processes, and their sockets in /tmp.
    fn render(&self, definition: &Definition) -> Result<String> {
        let assignments = definition.environment.iter().map(|(name, value)| quote(&format!("{name}={value}")));
        let environment: String = assignments.map(|assignment| format!("Environment={assignment}\n")).collect();
        Ok(format!(
            "# Written by `driga service install`, which replaces any edits.\n\
             [Unit]\nDescription=Driga's collector\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart={}\nRestart=on-failure\nRestartSec=5\n{environment}\n\
             [Install]\nWantedBy=default.target\n",
            command_line(&definition.program)
        ))
    }

    fn probe(&self) -> Result<()> {
        self.tell(&["show", "--property=Version"])
    }

    fn enable(&self) -> Result<()> {
        self.tell(&["daemon-reload"])?;
        // By path, since the manager may not share this shell's XDG_CONFIG_HOME.
        self.tell(&["enable", &text(&self.file)?])?;
        self.restart()
    }

    fn remove(&self) -> Result<()> {
        self.stop()?;
        self.tell(&["disable", UNIT])?;
        remove_file(&self.file)?;
        self.tell(&["daemon-reload"])
    }

    fn start(&self) -> Result<()> {
        self.tell(&["start", UNIT])
    }

    fn stop(&self) -> Result<()> {
        self.tell(&["stop", UNIT])
    }

    fn restart(&self) -> Result<()> {
        self.tell(&["restart", UNIT])
    }

    fn activity(&self) -> Result<Activity> {
        let shown = (self.systemctl)(&["--user", "show", "--property=MainPID,SubState", UNIT])?;
        let property = |name| shown.lines().find_map(|line| line.strip_prefix(name));
        Ok(match (property("MainPID=").and_then(|pid| pid.parse().ok()), property("SubState=")) {
            (Some(pid @ 1..), _) => Activity::Running { pid },
            (_, Some("failed" | "auto-restart")) => Activity::Failed,
            _ => Activity::Stopped,
        })
    }

    fn logs(&self, lines: u32, follow: bool) -> Command {
        let mut command = Command::new("journalctl");
        command.args([&format!("--user-unit={UNIT}"), "--no-pager", "--quiet", &format!("--lines={lines}")]);
        command.args(follow.then_some("--follow"));
        command
    }
}

/// systemd refuses a program with some characters in its path, but takes them in an argument.
fn command_line(program: &str) -> String {
    if program.contains(|character: char| character.is_control() || r#""'\$*?["#.contains(character)) {
        return format!(r#"/bin/sh -c 'exec "$$0"' {}"#, quote(&program.replace('$', "$$")));
    }
    quote(program)
}

/// Leaves `$` alone, which is special only in a command's arguments.
fn quote(word: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '%' => "%%".into(),
        _ if character.is_ascii_control() => format!("\\x{:02x}", u32::from(character)),
        _ => character.into(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answering(shown: &'static str) -> Systemd {
        Systemd::new(Path::new("/config"), Box::new(|_| Ok(shown.into())))
    }

    #[test]
    fn special_characters_are_escaped() {
        let environment = vec![("CODEX_HOME", "/a \"b\" 5%h $c\\\nUser=root".into())];
        let unit = answering("").render(&Definition { program: "/my bin/100%/drigad".into(), environment }).unwrap();
        assert!(unit.contains("\nExecStart=\"/my bin/100%%/drigad\"\n"), "{unit}");
        assert!(unit.contains(r#"Environment="CODEX_HOME=/a \"b\" 5%%h $c\\\x0aUser=root""#), "{unit}");
        assert_eq!(command_line("/it's/${x}/drigad"), r#"/bin/sh -c 'exec "$$0"' "/it's/$${x}/drigad""#);
    }

    #[test]
    fn a_unit_that_waits_to_restart_has_failed() {
        assert_eq!(answering("MainPID=7\nSubState=running\n").activity().unwrap(), Activity::Running { pid: 7 });
        assert_eq!(answering("MainPID=0\nSubState=auto-restart\n").activity().unwrap(), Activity::Failed);
        assert_eq!(answering("MainPID=0\nSubState=dead\n").activity().unwrap(), Activity::Stopped);
    }
}
