use anyhow::Result;
use driga_connect::queries;
use driga_proto::time::{self, DAY, Millis, timestamp};
use driga_proto::v1::{AgentsQuery, GetAgentsRequest, JumpRequest, PlanKillRequest};

use super::wait::Wanted;
use super::{Scope, agents_show, jump, kill, quiet};
use crate::ask::ask;
use crate::ui::Ui;
use crate::{session_table, table};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List live sessions by family (the default)
    List(Selection),
    /// Show one session: why it is in its state, what it changed, what it last said or is asking
    Show {
        /// The start of the session's id, or of the agent's own id for it, or a part of its title
        id: String,
    },
    /// Go to a session's terminal
    Jump {
        /// The start of the session's id, or of the agent's own id for it, or a part of its title
        id: String,
    },
    /// Keep a session and its workers, or a project, out of the inbox and from alerting. Its prompts can still be answered
    Mute(quiet::Mute),
    /// Undo `mute`
    Unmute(quiet::Mute),
    /// End a session, with its workers and the processes it started
    Kill {
        /// The start of the session's id, or of the agent's own id for it, or a part of its title
        id: String,

        #[command(flatten)]
        options: kill::Options,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    /// Add sessions that ended in the last 24 hours
    #[arg(long, short)]
    all: bool,

    /// Add sessions active since then: 90m, 30d, today, yesterday, a date, or all
    #[arg(long, value_parser = queries::since, value_name = "WHEN")]
    since: Option<Millis>,

    /// Only sessions in these states, with commas between them. `ended` and `dead` imply --all
    #[arg(long = "state", value_enum, value_delimiter = ',', value_name = "STATE")]
    states: Vec<Wanted>,

    #[command(flatten)]
    scope: Scope,
}

impl Selection {
    pub fn query(self) -> AgentsQuery {
        let wants_past = self.all || self.states.iter().any(|state| matches!(state, Wanted::Ended | Wanted::Dead));
        let since = self.since.or(wants_past.then(|| time::now() - DAY));
        let states = self.states.into_iter().map(|state| state as i32).collect();
        AgentsQuery { since: since.map(timestamp), project: self.scope.project, machine: self.scope.machine, states }
    }
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::List(args.selection)) {
        Command::List(selection) => list(selection.query(), ui).await,
        Command::Jump { id } => jump::run(JumpRequest { session_id: Some(id), ..JumpRequest::default() }, ui).await,
        Command::Kill { id, options } => {
            kill::run(PlanKillRequest { session_id: Some(id), ..PlanKillRequest::default() }, options, ui).await
        }
        Command::Mute(args) => quiet::mute(args, ui).await,
        Command::Unmute(args) => quiet::unmute(args, ui).await,
        Command::Show { id } => agents_show::run(id, ui).await,
    }
}

async fn list(query: AgentsQuery, ui: &mut Ui) -> Result<()> {
    let request = GetAgentsRequest { query: Some(query.clone()) };
    let response = ask(ui, async |connection| connection.views().get_agents(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if view.sessions.is_empty() {
            let place =
                query.project.map(|project| format!(" in {}", ui.paths.abbreviate(project))).unwrap_or_default();
            let headline = match query.since {
                _ if !query.states.is_empty() => format!("No session{place} is in that state."),
                None => format!("No live sessions{place}. `driga agents --all` adds those that ended."),
                Some(_) => format!("No sessions{place} in that time."),
            };
            session_table::print_where_driga_looked(ui, envelope, &headline);
        } else {
            ui.phrases(session_table::counts(&view.display_counts));
            ui.line(&[]);
            table::print(
                ui,
                session_table::COLUMNS,
                true,
                session_table::rows(&view.sessions, usize::MAX, time::now()),
            );
        }
        ui.footer(envelope, session_table::legend(view.sessions.iter()));
    })
}
