//! Lists the commands in `driga --help` by job. clap has only one heading for all of them.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;
use driga_connect::width::wrap;

/// The everyday commands come first. Every command is in exactly one group.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Start here", &["top", "web", "setup", "demo"]),
    ("See who needs you, and answer", &["summary", "agents", "inbox", "next", "prompts", "send", "outbox"]),
    ("Read, find and reopen sessions", &["log", "diff", "search", "ask", "resume", "restore"]),
    ("Cost, repositories and machines", &["usage", "projects", "overlaps", "cleanup", "machines", "orphans", "fleet"]),
    ("For scripts", &["status", "wait", "watch", "mcp"]),
    ("Configure and repair", &["doctor", "config", "hooks", "service", "collect"]),
    ("Reference", &["manual", "completions"]),
];
const NAME_COLUMNS: usize = 13;
const INDENT: &str = "  ";

pub fn with_groups(driga: Command, columns: usize) -> Command {
    let (header, literal) = (*driga.get_styles().get_header(), *driga.get_styles().get_literal());
    let room = columns.saturating_sub(INDENT.len() + NAME_COLUMNS).max(20);
    let mut template = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        let _ = writeln!(template, "\n{header}{heading}:{header:#}");
        for command in names.iter().filter_map(|name| driga.find_subcommand(name)) {
            let (mut name, about) = (command.get_name(), command.get_about().map(ToString::to_string));
            for line in wrap(&about.unwrap_or_default(), room) {
                let _ = writeln!(template, "{INDENT}{literal}{name:NAME_COLUMNS$}{literal:#}{}", line.trim_end());
                name = "";
            }
        }
    }
    let _ =
        write!(template, "\n{header}Options:{header:#}\n{{options}}\n\n`driga COMMAND --help` describes a command.");
    driga.help_template(template)
}
