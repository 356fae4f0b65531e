//! Shows a notification with the system's own tool. The text goes as arguments, never as script or markup.

use std::path::PathBuf;

use driga_proto::programs;
use tokio::process::Command;

use crate::platform::is_macos;

/// A service's PATH may be older than Homebrew.
const TERMINAL_NOTIFIER: [&str; 3] =
    ["terminal-notifier", "/opt/homebrew/bin/terminal-notifier", "/usr/local/bin/terminal-notifier"];

enum Tool {
    NotifySend,
    /// Preferred on macOS, because it asks the user for permission the first time.
    TerminalNotifier(PathBuf),
    /// Posts in Script Editor's name and never asks, so macOS drops its notifications until Script Editor has asked.
    Osascript,
}

impl Tool {
    fn choose() -> Self {
        if !is_macos() {
            return Self::NotifySend;
        }
        TERMINAL_NOTIFIER.into_iter().find_map(programs::find).map_or(Self::Osascript, Self::TerminalNotifier)
    }
}

/// Only Linux's is ever missing.
pub fn is_possible() -> bool {
    programs::find(command("", "").as_std().get_program()).is_some()
}

pub fn command(summary: &str, body: &str) -> Command {
    match Tool::choose() {
        Tool::NotifySend => notify_send(summary, body),
        Tool::TerminalNotifier(program) => terminal_notifier(program, summary, body),
        Tool::Osascript => osascript(summary, body),
    }
}

/// Why an alert may not appear, if Driga knows a reason. It completes "alerts: …".
pub fn doubt() -> Option<&'static str> {
    match Tool::choose() {
        Tool::NotifySend => (!is_possible()).then_some("there is no `notify-send`, so the desktop shows none"),
        Tool::TerminalNotifier(_) => Some("Driga cannot tell whether macOS lets terminal-notifier show them"),
        Tool::Osascript => {
            Some("macOS drops them unless Script Editor may show notifications, and Driga cannot tell whether it may")
        }
    }
}

/// What to do when no alert appears.
pub fn advice() -> &'static str {
    match Tool::choose() {
        Tool::NotifySend if !is_possible() => {
            "Install `notify-send` (`libnotify-bin` on Debian), or set `desktop = false` under [alerts]"
        }
        Tool::NotifySend => {
            "If no alert appears, turn off Do Not Disturb. On a machine with no desktop, set `notify_command` instead"
        }
        Tool::TerminalNotifier(_) => {
            "If no alert appears, allow terminal-notifier in System Settings > Notifications, and turn off Focus"
        }
        Tool::Osascript => {
            "If no alert appears, run `brew install terminal-notifier`. Or open Script Editor, run \
             `display notification \"test\"` there, and allow it in System Settings > Notifications"
        }
    }
}

fn terminal_notifier(program: PathBuf, summary: &str, body: &str) -> Command {
    // It reads a value that starts with a dash, bracket or quote as an option or a list, and drops one leading backslash.
    let mut command = Command::new(program);
    command.args(["-title", &format!("\\{summary}"), "-message", &format!("\\{body}")]);
    command
}

fn osascript(summary: &str, body: &str) -> Command {
    let script = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];
    let mut command = Command::new("osascript");
    command.args(script.into_iter().flat_map(|line| ["-e", line])).args(["--", summary, body]);
    command
}

fn notify_send(summary: &str, body: &str) -> Command {
    // It reads backslash escapes in the body, and the notification server reads markup there.
    let body = body.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut command = Command::new("notify-send");
    command.args(["--app-name=Driga", "--", summary, &body]);
    command
}
