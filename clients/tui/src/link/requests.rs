//! The calls that act, and what each comes to.

use std::sync::Arc;

use driga_connect::{Connection, Tone, machine_words, queries};
use driga_proto::text::{count, is_unsafe};
use driga_proto::v1::*;
use tonic::{Code, Status};

use super::{QuietRequest, Update, quiet};

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Attend(bool),
    Decide(DecideRequest),
    DecideSeveral(Vec<DecideRequest>),
    Acknowledge(AcknowledgeRequest),
    Unacknowledge(Vec<String>),
    Quiet(QuietRequest),
    Jump(JumpRequest),
    ResumeCommand(String),
    PlanResume(String),
    PlanRestore,
    Reopen(ReopenRequest),
    DismissRestore(Vec<String>),
    OpenDiff(OpenDiffRequest),
    PlanKill(PlanKillRequest),
    Kill(KillPlan),
    Remove(RemoveWorktreesRequest),
    Reply(SendRequest),
    Withdraw(String),
    Start(StartConversationRequest),
    Send(SendMessageRequest),
    Rename(RenameConversationRequest),
    SetTrust(SetTrustRequest),
    DecideCard(DecideCardRequest),
    StopConversation(String),
    CloseConversation(String),
}

pub async fn answer(collector: Arc<Connection>, viewer_id: String, request: Request) -> Vec<Update> {
    let status = match call(&collector, viewer_id, request.clone()).await {
        Ok(updates) => return updates,
        Err(_) if matches!(request, Request::Attend(_)) => return Vec::new(),
        Err(status) => status,
    };
    let why = collector.explain(status).await.to_string();
    match request {
        Request::Start(StartConversationRequest { text, .. }) => vec![Update::Unsent { id: None, text, why }],
        Request::Send(SendMessageRequest { id, text, .. }) => vec![Update::Unsent { id: Some(id), text, why }],
        Request::Reply(SendRequest { session_id, text }) => vec![
            Update::ReplyReturned { session_id, text },
            Update::Notice(Tone::Caution, format!("Your text is back in the reply box: {why}")),
        ],
        _ => notice(Tone::Caution, why),
    }
}

fn notice(tone: Tone, text: impl Into<String>) -> Vec<Update> {
    vec![Update::Notice(tone, text.into())]
}

async fn call(collector: &Connection, viewer_id: String, request: Request) -> Result<Vec<Update>, Status> {
    Ok(match request {
        Request::Attend(attending) => {
            collector.prompts().report_attention(ReportAttentionRequest { viewer_id, attending }).await?;
            Vec::new()
        }
        Request::Decide(request) => {
            let decided = collector.prompts().decide(request).await?.into_inner().data.unwrap_or_default();
            notice(Tone::Good, decided.display_sentence)
        }
        Request::DecideSeveral(decisions) => {
            let answer = collector.prompts().decide_several(DecideSeveralRequest { decisions }).await?;
            let outcome = answer.into_inner().data.unwrap_or_default();
            notice(if outcome.refusals.is_empty() { Tone::Good } else { Tone::Caution }, outcome.display_sentence)
        }
        Request::Acknowledge(request) => {
            let done = collector.inbox().acknowledge(request).await?.into_inner().data.unwrap_or_default();
            let is_pending = done.items.iter().any(|item| item.ack_pending);
            let pending = Update::Notice(Tone::Caution, "Ack pending: it is sent when its machine answers.".into());
            let ids = done.items.into_iter().map(|item| item.id).collect();
            [Update::Acknowledged(ids)].into_iter().chain(is_pending.then_some(pending)).collect()
        }
        Request::Unacknowledge(ids) => {
            let done = collector.inbox().unacknowledge(UnacknowledgeRequest { ids }).await?.into_inner();
            vec![Update::Unacknowledged(done.data.unwrap_or_default().items.len())]
        }
        Request::Quiet(request) => vec![quiet::call(collector, request).await?],
        Request::Jump(request) => jump(collector, request).await?,
        Request::OpenDiff(request) => {
            vec![Update::DiffTool(collector.diffs().open_diff(request).await?.into_inner().data.unwrap_or_default())]
        }
        Request::ResumeCommand(id) => {
            let answer = collector.views().get_session(GetSessionRequest { query: Some(SessionQuery { id }) }).await?;
            match answer.into_inner().data.and_then(|view| view.resume_command) {
                Some(command) if !command.contains(is_unsafe) => vec![Update::ResumeCommand(command)],
                Some(_) => notice(Tone::Caution, "Not copied: the command contains control characters."),
                None => notice(Tone::Caution, "This session has no resume command."),
            }
        }
        Request::PlanResume(session_id) => {
            let (tmux, tmux_pane) = queries::this_pane();
            let answer = collector.resume().plan_resume(PlanResumeRequest { session_id, tmux, tmux_pane }).await?;
            match answer.into_inner().data.unwrap_or_default() {
                plan if plan.sessions.iter().any(|it| it.open) => {
                    let session_id = Some(plan.sessions[0].id.clone());
                    jump(collector, JumpRequest { session_id, ..Default::default() }).await?
                }
                plan => vec![Update::ReopeningPlanned { plan, is_restore: false }],
            }
        }
        Request::PlanRestore => {
            match collector.resume().plan_restore(PlanRestoreRequest {}).await?.into_inner().data.unwrap_or_default() {
                plan if plan.sessions.is_empty() && plan.uncertain.is_empty() => {
                    notice(Tone::Plain, "No sessions were cut off.")
                }
                plan => vec![Update::ReopeningPlanned { plan, is_restore: true }],
            }
        }
        Request::Reopen(request) => {
            let done = collector.resume().reopen(request).await?.into_inner().data.unwrap_or_default();
            let tone = if done.sessions.iter().all(|it| it.reopened) { Tone::Good } else { Tone::Caution };
            let attach = done.attach_commands.first().map(|command| format!(" Attach with: {command}"));
            notice(tone, done.display_sentence + &attach.unwrap_or_default())
        }
        Request::DismissRestore(ids) => {
            let done = collector.resume().dismiss_restore(DismissRestoreRequest { ids }).await?.into_inner();
            notice(Tone::Plain, format!("Dismissed {}.", count(done.data.unwrap_or_default().ids.len(), "session")))
        }
        Request::PlanKill(request) => {
            let plan = plan_kill(collector, PlanKillRequest { force_if_needed: true, ..request }).await?;
            vec![Update::KillPlanned(plan, None)]
        }
        Request::Kill(plan) => kill(collector, plan).await?,
        Request::Remove(request) => {
            let removals = collector.cleanup().remove_worktrees(request).await?.into_inner().data.unwrap_or_default();
            removals.actions.into_iter().map(removal).collect()
        }
        Request::Reply(request) => {
            let message = collector.outbox().send(request).await?.into_inner().data.unwrap_or_default();
            notice(if message.detail.is_some() { Tone::Caution } else { Tone::Good }, message.display_sentence)
        }
        Request::Withdraw(id) => {
            let message =
                collector.outbox().withdraw(WithdrawRequest { id }).await?.into_inner().data.unwrap_or_default();
            let (session_id, text) = (message.session.unwrap_or_default().id, message.text.unwrap_or_default());
            vec![Update::ReplyReturned { session_id, text }, Update::Notice(Tone::Good, message.display_sentence)]
        }
        Request::Start(request) => {
            let answer = collector.chat().start_conversation(request).await?.into_inner();
            vec![Update::Sent(answer.conversation.unwrap_or_default())]
        }
        Request::Send(request) => {
            let answer = collector.chat().send_message(request).await?.into_inner();
            vec![Update::Sent(answer.conversation.unwrap_or_default())]
        }
        // The conversation's watch shows what these did.
        Request::Rename(request) => collector.chat().rename_conversation(request).await.map(|_| Vec::new())?,
        Request::SetTrust(request) => collector.chat().set_trust(request).await.map(|_| Vec::new())?,
        Request::DecideCard(request) => collector.chat().decide_card(request).await.map(|_| Vec::new())?,
        Request::StopConversation(id) => {
            collector.chat().stop_conversation(StopConversationRequest { id }).await?;
            notice(Tone::Plain, "Stopped Chat.")
        }
        Request::CloseConversation(id) => {
            collector.chat().close_conversation(CloseConversationRequest { id }).await?;
            notice(Tone::Plain, "Closed the conversation.")
        }
    })
}

async fn jump(collector: &Connection, request: JumpRequest) -> Result<Vec<Update>, Status> {
    let answer = collector.inbox().jump(queries::from_this_pane(request)).await?;
    let jump = answer.into_inner().data.unwrap_or_default();
    let name = jump.session.unwrap_or_default().display_name;
    Ok(match (jump.jumped, jump.attach_command) {
        (_, Some(command)) => notice(Tone::Caution, format!("No terminal shows it. Attach with: {command}")),
        (true, None) => notice(Tone::Plain, format!("{name}: {}", jump.message)),
        (false, None) => notice(Tone::Caution, format!("Cannot jump to {name}: {}", jump.message)),
    })
}

async fn plan_kill(collector: &Connection, request: PlanKillRequest) -> Result<KillPlan, Status> {
    Ok(collector.machine().plan_kill(request).await?.into_inner().data.unwrap_or_default())
}

async fn kill(collector: &Connection, plan: KillPlan) -> Result<Vec<Update>, Status> {
    let answer = match collector.machine().kill(KillRequest { confirmed: Some(plan.clone()) }).await {
        Err(refusal) if refusal.code() == Code::FailedPrecondition => {
            let reason = format!("Refused: {}.", refusal.message());
            let fresh = plan_kill(collector, plan.to_request()).await.map_err(|_| refusal)?;
            return Ok(vec![Update::KillPlanned(fresh, Some(reason))]);
        }
        answer => answer?,
    };
    let killed = answer.into_inner().data.unwrap_or_default();
    if killed.survivors.is_empty() {
        let sentences: Vec<_> = machine_words::outcome(&killed).map(|(_, sentence)| sentence.as_str()).collect();
        return Ok(notice(if killed.left_alone.is_empty() { Tone::Good } else { Tone::Caution }, sentences.join(" ")));
    }
    let survivors = killed.display_survivors;
    if !plan.force
        && let Ok(forced) = plan_kill(collector, PlanKillRequest { force: true, ..plan.to_request() }).await
    {
        return Ok(vec![Update::KillPlanned(forced, Some(survivors))]);
    }
    Ok(notice(Tone::Caution, survivors))
}

fn removal(action: CleanupAction) -> Update {
    let Candidate { path, reasons, .. } = action.candidate.clone().unwrap_or_default();
    match action.outcome() {
        CleanupOutcome::WouldRemove => Update::RemovalPlanned(action.into()),
        CleanupOutcome::Removed => Update::Notice(Tone::Good, format!("Removed {path}. {}", action.display_fate)),
        CleanupOutcome::Refused => Update::Notice(Tone::Caution, format!("Kept it: {}", reasons.join("; "))),
        _ => Update::Notice(Tone::Caution, format!("Could not remove it: {}", reasons.join("; "))),
    }
}
