//! Chat's actions. Each is first resolved to whole ids on this machine, so that what runs is what was shown.

use driga_agents::prompts::{Body, Response};
use driga_chat::Outcome;
use driga_model::evidence::unique;
use driga_proto::text::count;
use driga_proto::v1::cleanup_service_server::CleanupService;
use driga_proto::v1::inbox_service_server::InboxService;
use driga_proto::v1::machine_service_server::MachineService;
use driga_proto::v1::outbox_service_server::OutboxService;
use driga_proto::v1::prompt_service_server::PromptService;
use driga_proto::v1::view_service_server::ViewService;
use driga_proto::v1::*;
use driga_words::chat as words;
use serde_json::Value;
use tonic::{Request, Status};

use super::arguments::Arguments;
use super::bound::render;
use super::catalog;
use crate::actions::send;
use crate::caller::Caller;
use crate::errors::refused;
use crate::services::{Services, request};
use crate::summaries;

/// An action that has been resolved, and has changed nothing yet.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(super) name: &'static str,
    pub(super) input: Value,
    pub(super) plan: Plan,
    pub(super) outcome: Outcome,
}

#[derive(Clone, Debug)]
pub(super) enum Plan {
    Acknowledge(AcknowledgeRequest),
    Jump(JumpRequest),
    Summarize(SummarizeRequest),
    Kill(KillRequest),
    Remove(RemoveWorktreesRequest),
    Decide(DecideRequest),
    Send(SendRequest),
}

type Resolved = Result<(CardTarget, Plan), Status>;

/// Says what an action would act on, or why it cannot be done. The error's message is fit for the model.
pub async fn prepare(services: &Services, name: &str, input: &Value) -> Result<(CardTarget, Prepared), Status> {
    let tool = catalog::find(name)?;
    let arguments = Arguments::check(tool.name, tool.parameters, input)?;
    let (target, plan) = match tool.name {
        "acknowledge" => acknowledge(services, &arguments).await,
        "jump" => jump(services, &arguments).await,
        "summarize_projects" => summarize(services, &arguments).await,
        "kill_agent" | "kill_orphans" => kill(services, &arguments).await,
        "remove_worktree" => remove(services, &arguments).await,
        "answer_prompt" => decide(services, &arguments).await,
        "send_message" => send_message(services, &arguments).await,
        _ => Err(Status::invalid_argument(format!("{name} is not an action"))),
    }?;
    Ok((target, Prepared { name: tool.name, input: input.clone(), plan, outcome: Outcome::default() }))
}

impl Prepared {
    /// Carries out the plan through the ordinary service, which makes every check again.
    pub(super) async fn run(self, services: &Services) -> Result<CallToolResponse, Status> {
        let (failed, outcome, json) = match self.plan {
            Plan::Acknowledge(plan) => {
                let answer = services.acknowledge(user(plan)).await?.into_inner();
                (false, answer.data.as_ref().map(words::acknowledged), render(answer).await?)
            }
            Plan::Jump(plan) => {
                let answer = services.jump(user(plan)).await?.into_inner();
                (
                    answer.data.iter().any(|it| !it.jumped),
                    answer.data.as_ref().map(words::jumped),
                    render(answer).await?,
                )
            }
            Plan::Summarize(plan) => {
                let answer = summaries::summarize(services, Caller::User, &plan).await?;
                let failed = answer.data.iter().flat_map(|it| &it.projects).any(|it| it.failure.is_some());
                (failed, answer.data.as_ref().map(words::summarized), render(answer).await?)
            }
            Plan::Kill(plan) => {
                let answer = services.kill(user(plan)).await?.into_inner();
                let failed = answer.data.iter().any(|it| !it.survivors.is_empty());
                (failed, answer.data.as_ref().map(words::killed), render(answer).await?)
            }
            Plan::Remove(plan) => {
                let answer = services.remove_worktrees(user(plan)).await?.into_inner();
                let mut actions = answer.data.iter().flat_map(|it| &it.actions);
                let failed = actions.any(|it| it.outcome() != CleanupOutcome::Removed);
                (failed, answer.data.as_ref().map(words::removed), render(answer).await?)
            }
            Plan::Decide(plan) => {
                let mut answer = services.decide(user(plan)).await?.into_inner();
                let outcome = answer.data.as_ref().map(|it| it.display_sentence.clone());
                // The prompt's input is live text, and so is the label that a number stood for.
                let withhold =
                    |it| Prompt { input: None, fields: Vec::new(), questions: Vec::new(), preview: None, ..it };
                answer.data =
                    answer.data.map(|it| Decided { prompt: it.prompt.map(withhold), answers: Vec::new(), ..it });
                (false, outcome, render(answer).await?)
            }
            Plan::Send(plan) => {
                let mut answer = services.send(user(plan)).await?.into_inner();
                answer.data = answer.data.map(|it| OutboxMessage { text: None, ..it });
                (false, answer.data.as_ref().map(|it| it.display_sentence.clone()), render(answer).await?)
            }
        };
        self.outcome.get_or_init(|| outcome.unwrap_or_default());
        Ok(CallToolResponse { json, failed })
    }
}

fn user<T>(message: T) -> Request<T> {
    request(Caller::User, message)
}

fn local() -> Option<String> {
    Some("local".into())
}

fn summary(summary: String) -> CardTarget {
    CardTarget { summary, ..CardTarget::default() }
}

async fn acknowledge(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let query = Some(InboxQuery { machine: local(), ..InboxQuery::default() });
    let unread = services.get_inbox(user(GetInboxRequest { query })).await?.into_inner().data.unwrap_or_default().items;
    let find = |prefix: &String| unique("unread item on this machine", prefix, unread.iter().map(|it| it.id.clone()));
    let mut ids = arguments.texts("ids").iter().map(find).collect::<Result<Vec<_>, _>>().map_err(refused)?;
    ids.extend(unread.iter().filter(|it| arguments.flag("all") && !it.is_wait()).map(|it| it.id.clone()));
    ids.sort();
    ids.dedup();
    if ids.is_empty() {
        return Err(Status::failed_precondition("there is no such unread item on this machine"));
    }
    let target = summary(format!("Acknowledge {}: {}", count(ids.len(), "inbox item"), ids.join(", ")));
    Ok((target, Plan::Acknowledge(AcknowledgeRequest { ids, ..Default::default() })))
}

async fn jump(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let query = Some(SessionQuery { id: arguments.text("session_id").unwrap_or_default() });
    let found = services.get_session(request(Caller::Reader, GetSessionRequest { query })).await?.into_inner();
    let Session { id, agent, title, project, remote, machine, .. } =
        found.data.and_then(|view| view.session).unwrap_or_default();
    if remote {
        return Err(Status::failed_precondition(format!("{id} is on {machine}, and Chat acts on this machine only")));
    }
    let target = summary(format!("Go to the terminal of {agent} session {id}{}", label(title, project)));
    Ok((target, Plan::Jump(JumpRequest { session_id: Some(id), ..JumpRequest::default() })))
}

async fn send_message(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let [session_id, text] = ["session_id", "text"].map(|name| arguments.text(name).unwrap_or_default());
    let wanted = SendRequest { session_id, text: text.clone() };
    let (_, (session, _)) = services.act(None, move |context| send::plan(context, Caller::User, &wanted)).await?;
    let SessionBrief { id, agent, title, project, .. } = session;
    let target = summary(format!("Send a message to {agent} session {id}{}", label(title, project)));
    Ok((target, Plan::Send(SendRequest { session_id: id, text })))
}

fn label(title: Option<String>, project: Option<Project>) -> String {
    title.or(project.map(|project| project.name)).map(|label| format!(" ({label})")).unwrap_or_default()
}

async fn summarize(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let wanted = SummarizeRequest { projects: arguments.texts("projects"), all: arguments.flag("all") };
    let selected = summaries::select(services, Caller::User, &wanted).await?;
    let (names, projects): (Vec<_>, Vec<_>) = selected.into_iter().map(|it| (it.name, it.path)).unzip();
    let target = summary(format!("Have a model summarize {}: {}", count(names.len(), "project"), names.join(", ")));
    Ok((target, Plan::Summarize(SummarizeRequest { projects, all: false })))
}

async fn kill(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let force = arguments.flag("force");
    let wanted = PlanKillRequest {
        orphan_ids: arguments.texts("ids"),
        session_id: arguments.text("session_id"),
        force,
        force_if_needed: true,
    };
    let plan = services.plan_kill(user(wanted)).await?.into_inner().data.unwrap_or_default();
    if let Some(warning) = plan.warning.as_ref().filter(|_| !force) {
        return Err(Status::failed_precondition(format!(
            "Nothing was stopped. {warning} If the user accepts that, call this tool again with `force` set to true."
        )));
    }
    let name =
        |it: &KillTarget| format!("{} {} ({})", if it.is_session { "session" } else { "orphan" }, it.id, it.label);
    let names: Vec<_> = plan.targets.iter().map(name).collect();
    let mut line = format!("End {}{}", names.join(", "), if force { ", with SIGKILL if need be" } else { "" });
    line.extend(plan.warning.iter().map(|warning| format!(". {warning}")));
    Ok((CardTarget { kill: Some(plan.clone()), ..summary(line) }, Plan::Kill(KillRequest { confirmed: Some(plan) })))
}

async fn remove(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let trial =
        RemoveWorktreesRequest { ids: arguments.text("id").into_iter().collect(), dry_run: true, ..Default::default() };
    let mut tried = services.remove_worktrees(user(trial)).await?.into_inner().data.unwrap_or_default().actions;
    let preview = tried.pop().unwrap_or_default();
    let (fate, ignored) = (preview.display_fate, preview.display_ignored.join(", "));
    let Candidate { id, path, ready, reasons, .. } = preview.candidate.unwrap_or_default();
    if !ready {
        return Err(Status::failed_precondition(format!("{path} is not ready to remove: {}", reasons.join("; "))));
    }
    let ignored = if ignored.is_empty() { ignored } else { format!(" Ignored by Git: {ignored}.") };
    let line = format!("Remove the worktree {path}.{ignored} {fate}");
    let target = CardTarget { path: Some(path), ..summary(line.trim_end().into()) };
    // Chat never deletes ignored files outright.
    Ok((target, Plan::Remove(RemoveWorktreesRequest { ids: vec![id], delete_ignored: false, ..Default::default() })))
}

async fn decide(services: &Services, arguments: &Arguments<'_>) -> Resolved {
    let query = Some(PromptsQuery { id: arguments.text("id"), machine: local(), project: None });
    let found = services.get_prompts(user(GetPromptsRequest { query })).await?.into_inner().data.unwrap_or_default();
    let Some(prompt) = found.prompts.into_iter().next().filter(|prompt| prompt.answerable) else {
        return Err(Status::failed_precondition("that prompt can only be answered in its terminal"));
    };
    let decision = Decision::from_str_name(&arguments.constant("decision", "DECISION")).unwrap_or_default();
    let (reason, answers) = (arguments.text("reason"), arguments.texts("answers"));
    let plan = DecideRequest {
        id: prompt.id.clone(),
        decision: decision.into(),
        reason,
        answers,
        client: Client::Chat.into(),
        file_version: prompt.preview.as_ref().map(|preview| preview.file_version.clone()),
        ..Default::default()
    };
    // A decision that does not fit the prompt is refused before the user is troubled with it.
    let response = Response::to(&Body::of(&prompt), &plan).map_err(refused)?;
    let verb = match decision {
        Decision::Allow => "Allow",
        Decision::Deny => "Deny",
        _ => "Answer",
    };
    let mut line = format!("{verb} {} for session {} (prompt {})", prompt.tool, prompt.session_id, prompt.id);
    if let Response::ApprovePlan(mode) = &response {
        line = format!("{line}, and {}", mode.label);
    }
    if let Response::Answer(answers) = &response {
        line = format!("{line} with {answers:?}");
    }
    Ok((CardTarget { prompt: Some(prompt), ..summary(line) }, Plan::Decide(plan)))
}
