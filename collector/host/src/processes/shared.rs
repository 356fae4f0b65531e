//! Programs that serve more than whoever started them. A name is enough to spare a process, never to blame one.
//! Desktop applications need no entry here, since `applications_among` recognises them.

#[derive(Clone, Copy, PartialEq)]
pub enum Shared {
    /// A terminal, editor or the like. Programs that the user starts from it inherit its environment.
    Workplace,
    Server,
    /// A web browser, which counts as the user's unless a program drives it.
    Browser,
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
    "colima",
    "conmon",
    "containerd",
    "dbus-daemon",
    "dbus-launch",
    "dirmngr",
    "dockerd",
    "drigad",
    "git-credential",
    "gpg-agent",
    "keyboxd",
    "launchd",
    "limactl",
    "mosh-server",
    "ollama",
    "pm2 v",
    "sccache",
    "scdaemon",
    "ssh",
    "ssh-agent",
    "sshd",
    "systemd",
    "tmux",
    "watchman",
];

const BROWSERS: &[&str] = &[
    "brave",
    "chrome",
    "chromium",
    "chromium-browse",
    "firefox",
    "firefox-bin",
    "firefox-esr",
    "google chrome",
    "msedge",
];

/// Whether a command line starts a program without windows, or for another program to control.
pub fn is_driven(command: &[String]) -> bool {
    let is_flag =
        |word: &str| matches!(word.split('=').next(), Some("--headless" | "-headless" | "--remote-debugging-pipe"));
    match command {
        // Chromium rewrites its command line as one string.
        [whole] => whole.split(' ').any(is_flag),
        words => words.iter().any(|word| is_flag(word)),
    }
}

pub fn shared(name: &str) -> Option<Shared> {
    // As in "tmux: server", "emacs-30.1" and "gnome-terminal-".
    let name = name.split([':', '.']).next()?.trim_end_matches(|last: char| last.is_ascii_digit() || last == '-');
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let kinds = [(WORKPLACES, Shared::Workplace), (SERVERS, Shared::Server), (BROWSERS, Shared::Browser)];
    kinds.into_iter().find(|(names, _)| is_among(names)).map(|(_, kind)| kind)
}
