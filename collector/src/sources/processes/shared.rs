//! Programs that serve more than whoever started them. A name is enough to spare a process, never to blame one.

#[derive(Clone, Copy, PartialEq)]
pub enum Shared {
    /// The user starts programs from it, and they inherit its environment.
    Workplace,
    Server,
}

const WORKPLACES: &[&str] = &[
    "alacritty",
    "code",
    "code-insiders",
    "codium",
    "cursor",
    "electron",
    "emacs",
    "foot",
    "ghostty",
    "gnome-terminal",
    "gvim",
    "hx",
    "idea",
    "kitty",
    "konsole",
    "nano",
    "nvim",
    "screen",
    "sublime_text",
    "vi",
    "vim",
    "wezterm-gui",
    "windsurf",
    "xterm",
    "zed",
    "zed-editor",
    "zellij",
];
const SERVERS: &[&str] = &[
    "adb",
    "chrome",
    "chromium",
    "colima",
    "conmon",
    "containerd",
    "dbus-daemon",
    "dbus-launch",
    "dirmngr",
    "dockerd",
    "drigad",
    "firefox",
    "firefox-bin",
    "firefox-esr",
    "gpg-agent",
    "keyboxd",
    "launchd",
    "limactl",
    "mosh-server",
    "ollama",
    "sccache",
    "scdaemon",
    "ssh-agent",
    "sshd",
    "systemd",
    "tmux",
    "watchman",
];

pub fn shared(name: &str) -> Option<Shared> {
    // As in "tmux: server", "emacs-30.1" and "gnome-terminal-".
    let name = name.split([':', '.']).next()?.trim_end_matches(|last: char| last.is_ascii_digit() || last == '-');
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    is_among(WORKPLACES).then_some(Shared::Workplace).or_else(|| is_among(SERVERS).then_some(Shared::Server))
}
