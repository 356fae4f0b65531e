//! The `driga` command. It asks a collector and renders the answer.

mod ask;
mod browser;
mod commands;
mod confirm;
mod help;
mod process_tree;
mod prompt_card;
mod qr;
mod quota_lines;
mod service;
mod session_table;
mod table;
mod ui;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::commands::{
    Scope, agents, collect, config, doctor, inbox, jump, prompts, status, summary, usage, wait, watch,
};
use self::ui::Ui;

const HELP_COLUMNS: usize = 100;

/// Shows which of your coding agents needs you.
///
/// With no command, opens `top` on a terminal and otherwise prints the summary. Watching needs no set-up.
#[derive(Parser)]
#[command(name = "driga", version, max_term_width = HELP_COLUMNS)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// Print the answer as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

// Only the chosen command's arguments are built, which every run would otherwise pay for.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Watch and answer your sessions in a terminal UI
    Top(Scope),
    /// Turn on answers, alerts, quota and history in one step
    Setup(commands::setup::Args),
    /// Who needs you, what else is running, and today's spend
    Summary(summary::Args),
    /// The counts on one line, for tmux or a shell prompt
    Status(status::Args),
    /// List sessions, show one, go to its terminal, or end it
    Agents(agents::Args),
    /// What needs you or is unread: waits, failures, finished turns
    Inbox(inbox::Args),
    /// Jump to the next session that needs you, the oldest wait first
    Next,
    /// Read and answer the agents' pending prompts
    Prompts(prompts::Args),
    /// Read a session's conversation, follow it, or export it
    Log(commands::log::Args),
    /// Find past sessions by what was said or by a file they changed
    Search(commands::search::Args),
    /// Send a session its next message, now or when its turn ends
    Send(commands::send::Args),
    /// List the messages that you sent, or withdraw a queued one
    Outbox(commands::outbox::Args),
    /// What has changed in a session's checkout since it began
    Diff(commands::diff::Args),
    /// Reopen a past session with its directory, model and permissions
    Resume(commands::resume::Args),
    /// Reopen in tmux the sessions that a reboot or a logout cut off
    Restore(commands::restore::Args),
    /// Block until sessions reach a state, or finish their next turn
    Wait(wait::Args),
    /// Print the sessions as a line of JSON whenever they change
    Watch(agents::Selection),
    /// Tokens, estimated cost and quota
    Usage(usage::Args),
    /// Conflicts between worktrees, and files that sessions share
    Overlaps(Scope),
    /// CPU, memory and disk, and what each session's processes cost
    Machines(commands::machines::Args),
    /// List or end processes left by sessions that are gone
    Orphans(commands::orphans::Args),
    /// Repositories and worktrees, and the work at risk in them
    Projects(commands::projects::Args),
    /// List worktrees that were left behind, or remove them
    Cleanup(commands::cleanup::Args),
    /// Ask your `claude` or `codex` about your sessions; it only reads
    Ask(commands::question::Args),
    /// Serve the views to an agent, as read-only MCP tools on stdio
    Mcp,
    /// Log a browser or a phone in, or list and revoke their logins
    Web(commands::web::Args),
    /// Try Driga on sample sessions, in a temporary home
    Demo(commands::demo::Args),
    /// Watch other machines, or let them watch this one
    Fleet(commands::fleet::Args),
    /// Run the collector in the foreground, keeping history
    Collect,
    /// Run the collector in the background, from login on
    Service(commands::service::Args),
    /// Install, remove or check Driga's hooks in the agents' settings
    Hooks(commands::hooks::Args),
    /// Find, show or edit the configuration
    Config(config::Args),
    /// Check what Driga can see, and how to fix what it cannot
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: Shell },
    /// Print the reference for every command, as Markdown
    Manual(commands::manual::Args),
}

pub fn main() -> ExitCode {
    if let Some(status) = driga_demo::play_if_cast() {
        return status;
    }
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        // The groups are laid out only when help is asked for, so that other runs do not pay for them.
        let is_help = error.kind() == ErrorKind::DisplayHelp;
        let grouped = || help::with_groups(Cli::command(), ui::columns().min(HELP_COLUMNS)).try_get_matches().err();
        is_help.then(grouped).flatten().unwrap_or(error).exit()
    });
    let run = || {
        let mut ui = Ui::new(cli.json)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let status = runtime.block_on(run(cli.command, &mut ui));
        runtime.shutdown_background();
        ui.flush().and(status)
    };
    run().unwrap_or_else(|error: anyhow::Error| {
        // A closed pipe, as with `head`, is not a failure.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        match error.downcast_ref::<confirm::Declined>() {
            Some(declined) => _ = writeln!(io::stderr(), "{declined}"),
            None => ui::complain(&format!("{error:#}")),
        }
        ExitCode::FAILURE
    })
}

async fn run(command: Option<Command>, ui: &mut Ui) -> Result<ExitCode> {
    let bare = || match commands::top::is_possible(ui) {
        true => Command::Top(Scope::default()),
        false => Command::Summary(summary::Args::default()),
    };
    match command.unwrap_or_else(bare) {
        Command::Top(scope) => commands::top::run(scope, ui).await?,
        Command::Summary(args) => summary::run(args, ui).await?,
        Command::Agents(args) => agents::run(args, ui).await?,
        Command::Status(args) => status::run(args, ui).await?,
        Command::Inbox(args) => inbox::run(args, ui).await?,
        Command::Next => jump::run(Default::default(), ui).await?,
        Command::Prompts(args) => prompts::run(args, ui).await?,
        Command::Log(args) => commands::log::run(args, ui).await?,
        Command::Search(args) => return commands::search::run(args, ui).await,
        Command::Send(args) => commands::send::run(args, ui).await?,
        Command::Outbox(args) => commands::outbox::run(args, ui).await?,
        Command::Resume(args) => commands::resume::run(args, ui).await?,
        Command::Restore(args) => commands::restore::run(args, ui).await?,
        Command::Wait(args) => wait::run(args, ui).await?,
        Command::Watch(selection) => watch::run(selection, ui).await?,
        Command::Diff(args) => commands::diff::run(args, ui).await?,
        Command::Usage(args) => usage::run(args, ui).await?,
        Command::Overlaps(scope) => commands::overlaps::run(scope, ui).await?,
        Command::Machines(args) => commands::machines::run(args, ui).await?,
        Command::Orphans(args) => commands::orphans::run(args, ui).await?,
        Command::Projects(args) => commands::projects::run(args, ui).await?,
        Command::Cleanup(args) => commands::cleanup::run(args, ui).await?,
        Command::Ask(args) => commands::question::run(args, ui).await?,
        Command::Mcp => driga_mcp::serve(ui.paths.clone()).await?,
        Command::Web(args) => commands::web::run(args, ui).await?,
        Command::Demo(args) => commands::demo::run(args, ui).await?,
        Command::Fleet(args) => commands::fleet::run(args, ui).await?,
        Command::Collect => collect::run()?,
        Command::Service(args) => commands::service::run(args, ui).await?,
        Command::Hooks(args) => return commands::hooks::run(args, ui).await,
        Command::Config(args) => config::run(args, ui).await?,
        Command::Setup(args) => return commands::setup::run(args, ui).await,
        Command::Doctor(args) => return doctor::run(args, ui).await,
        Command::Manual(args) => commands::manual::run(args, Cli::command(), ui)?,
        Command::Completions { shell } => clap_complete::generate(shell, &mut Cli::command(), "driga", ui.raw()),
    }
    Ok(ExitCode::SUCCESS)
}
