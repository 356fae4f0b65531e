//! One file for each command. Doc comments on the arguments are the help.

pub mod agents;
mod agents_show;
pub mod cleanup;
pub mod collect;
pub mod config;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod fleet;
pub mod hooks;
pub mod inbox;
pub mod jump;
mod kill;
pub mod log;
mod log_markdown;
mod log_text;
pub mod machines;
pub mod manual;
pub mod orphans;
pub mod outbox;
pub mod overlaps;
pub mod projects;
pub mod prompts;
pub mod question;
mod quiet;
pub mod restore;
pub mod resume;
pub mod search;
mod self_test;
pub mod send;
pub mod service;
pub mod setup;
pub mod status;
mod summarize;
pub mod summary;
pub mod top;
pub mod usage;
pub mod wait;
pub mod watch;
pub mod web;
mod web_logins;

use driga_connect::queries;

#[derive(clap::Args, Clone, Default)]
pub struct Scope {
    /// Only this project: its name, a worktree's, or a path in it such as `.`
    #[arg(long, value_parser = queries::project)]
    pub project: Option<String>,

    /// Only this machine: all, local, or its name
    #[arg(long)]
    pub machine: Option<String>,
}
