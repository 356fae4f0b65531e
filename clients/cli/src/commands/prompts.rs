use anyhow::{Result, ensure};
use driga_proto::text::count;
use driga_proto::time;
use driga_proto::v1::{Client, DecideRequest, DecideSeveralRequest, Decision, GetPromptsRequest, PromptsQuery};

use super::Scope;
use crate::ask::ask;
use crate::prompt_card;
use crate::ui::{ACCENT, BOLD, PLAIN, Ui, span};

const HOW_PROMPTS_COME: &str = "Prompts come through an agent's hooks, which `driga hooks` checks, or through Codex's \
                                daemon. `driga inbox` lists every session that is waiting.";
const WHAT_STAYS_IN_THE_TERMINAL: &str = "A prompt stays in the terminal if it was asked before the collector last \
                                          started, has expired, or is one of Claude's own dialogs.";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the pending prompts, oldest first (the default)
    List(Scope),
    /// Show one prompt's whole input
    Show(Id),
    /// Allow calls, this once, or approve a plan
    Allow {
        /// For each prompt: the start of its id, or its session's id or a part of its title
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,

        /// For a file that changed while its prompt waited: the version that `driga prompts show` gives with the new diff
        #[arg(long, value_name = "VERSION")]
        shown: Option<String>,

        /// For a plan: `ask` (the default) keeps Claude asking, and `accept-edits` lets it change files unasked
        #[arg(long)]
        mode: Option<String>,
    },
    /// Deny a call, reject a plan or decline a question
    Deny {
        #[command(flatten)]
        id: Id,

        /// What the agent reads after "Denied from driga"
        #[arg(long)]
        reason: Option<String>,
    },
    /// Answer a question
    Answer {
        #[command(flatten)]
        id: Id,

        /// One for each question: a choice's number or label, several with commas between them, or your own text
        #[arg(required = true, value_name = "ANSWER")]
        answers: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Id {
    /// The start of the prompt's id, or its session's id or a part of its title
    id: String,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    let request = |Id { id }, decision: Decision| DecideRequest {
        id,
        decision: decision.into(),
        client: Client::Cli.into(),
        ..DecideRequest::default()
    };
    match args.command.unwrap_or(Command::List(args.scope)) {
        Command::List(Scope { project, machine }) => list(PromptsQuery { project, machine, id: None }, ui).await,
        Command::Show(Id { id }) => list(PromptsQuery { id: Some(id), ..PromptsQuery::default() }, ui).await,
        Command::Allow { ids, shown, mode } => {
            let allow = |id| DecideRequest {
                plan_mode: mode.clone(),
                file_version: shown.clone(),
                ..request(Id { id }, Decision::Allow)
            };
            let mut decisions: Vec<_> = ids.into_iter().map(allow).collect();
            if decisions.len() == 1 {
                decide(decisions.remove(0), ui).await
            } else {
                decide_several(decisions, ui).await
            }
        }
        Command::Deny { id, reason } => decide(DecideRequest { reason, ..request(id, Decision::Deny) }, ui).await,
        Command::Answer { id, answers } => decide(DecideRequest { answers, ..request(id, Decision::Answer) }, ui).await,
    }
}

async fn list(query: PromptsQuery, ui: &mut Ui) -> Result<()> {
    let request = GetPromptsRequest { query: Some(query.clone()) };
    let response = ask(ui, async |connection| connection.prompts().get_prompts(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        match (&view.prompts[..], &query.id) {
            ([], _) => {
                let waiting = envelope.gaps.iter().filter(|gap| gap.source == "waiting").count();
                let headline = match waiting {
                    0 => "No pending prompts.".into(),
                    waiting => {
                        format!("No prompt can be answered here, but Claude waits in {}.", count(waiting, "session"))
                    }
                };
                ui.hanging(&[], BOLD, &headline);
                for gap in envelope.gaps.iter().filter(|gap| matches!(gap.source.as_str(), "waiting" | "hooks")) {
                    ui.hanging(&[span(PLAIN, "→ ")], PLAIN, &gap.fix);
                }
                ui.hanging(&[], PLAIN, if waiting == 0 { HOW_PROMPTS_COME } else { WHAT_STAYS_IN_THE_TERMINAL });
            }
            ([prompt], Some(_)) => prompt_card::print(ui, prompt, usize::MAX, time::now()),
            (prompts, _) => {
                let is_pressing = prompts.iter().any(|prompt| !prompt.is_quiet());
                ui.line(&[if is_pressing { span(ACCENT, "Needs you") } else { span(BOLD, "Snoozed or muted") }]);
                prompt_card::print_all(ui, prompts, time::now());
            }
        }
        ui.footer(envelope, []);
    })
}

async fn decide(request: DecideRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.prompts().decide(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, decided| {
        ui.hanging(&[], PLAIN, &decided.display_sentence)
    })
}

async fn decide_several(decisions: Vec<DecideRequest>, ui: &mut Ui) -> Result<()> {
    let request = DecideSeveralRequest { decisions };
    let response = ask(ui, async |connection| connection.prompts().decide_several(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, outcome| {
        outcome.decided.iter().for_each(|decided| ui.hanging(&[], PLAIN, &decided.display_sentence))
    })?;
    let refusals = response.data.unwrap_or_default().refusals;
    ensure!(refusals.is_empty(), "{}", refusals.join("; "));
    Ok(())
}
