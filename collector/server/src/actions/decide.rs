//! Answers a prompt.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use driga_agents::offers::renewed_preview;
use driga_agents::prompts::{Listed, OUTDATED, Response};
use driga_model::evidence::Client;
use driga_model::inbox::Answer;
use driga_model::refusal::{Cause, Refusal};
use driga_proto::v1::{self, DecideRequest, Decided, DecidedSeveral, Decision, Envelope, Mode, Prompt};
use tonic::{Code, Status};

use crate::caller::Caller;
use crate::context::{Collector, Context};
use crate::errors::{refused, status_of};
use crate::records::Need;
use crate::records::filter::Filter;
use crate::views::prompts::{describe, id_for, list};
use crate::views::with_envelope;
use crate::wire;

pub async fn decide(
    collector: &Arc<Collector>,
    caller: Caller,
    request: DecideRequest,
) -> Result<(Envelope, Decided), Status> {
    let name = request.id.clone();
    let found = move |context: &Context| {
        require_answerer(context, caller)?;
        find(context, &name)
    };
    let (envelope, target) = collector.run(Need::LIVE, with_envelope(found)).await?;
    let decided = pass_on(collector, caller, target, request).await?;
    collector.source.flush().await;
    Ok((envelope, decided))
}

/// Every name is resolved before anything is decided, so that none can fall on a prompt that an earlier answer led to.
pub async fn decide_several(
    collector: &Arc<Collector>,
    caller: Caller,
    requests: Vec<DecideRequest>,
) -> Result<(Envelope, DecidedSeveral), Status> {
    let find_all = move |context: &Context| {
        require_answerer(context, caller)?;
        let resolve = |request: DecideRequest| match find(context, &request.id).map_err(status_of) {
            Err(status) if status.code() != Code::FailedPrecondition => Err(status.into()),
            target => Ok((target, request)),
        };
        requests.into_iter().map(resolve).collect::<Result<Vec<_>>>()
    };
    let (envelope, targets) = collector.run(Need::LIVE, with_envelope(find_all)).await?;
    let (mut outcome, mut seen) = (DecidedSeveral::default(), BTreeSet::new());
    for (target, request) in targets {
        let decided = match target {
            Ok((pending, _)) if !seen.insert(pending.key) => continue,
            Ok(target) => pass_on(collector, caller, target, request.clone()).await,
            Err(status) => Err(status),
        };
        match decided {
            Ok(decided) => outcome.decided.push(decided),
            Err(status) => outcome.refusals.push(format!("{}: {}", request.id, status.message())),
        }
    }
    collector.source.flush().await;
    Ok((envelope, outcome))
}

async fn pass_on(
    collector: &Collector,
    caller: Caller,
    (Listed { key, approval, .. }, prompt): (Listed, Prompt),
    request: DecideRequest,
) -> Result<Decided, Status> {
    let engine = &collector.source.engine;
    if request.decision() == Decision::Allow
        && let Some(renewed) = renewed_preview(&approval).await
    {
        engine.replace_preview(key, renewed);
        return Err(Status::failed_precondition(OUTDATED));
    }
    let answer = Answer { decision: wire::decision_of(request.decision()), client: client(caller, request.client()) };
    let decision = request.decision;
    let (answers, plan_mode) = match engine.decide(key, request, answer).await.map_err(refused)? {
        Response::Answer(answers) => (answers, None),
        Response::ApprovePlan(mode) => (Vec::new(), Some(mode)),
        Response::Allow | Response::Deny { .. } => (Vec::new(), None),
    };
    Ok(Decided { prompt: Some(prompt), decision, answers, plan_mode, ..Decided::default() })
}

fn require_answerer(context: &Context, caller: Caller) -> Result<()> {
    caller.require_user(context, "answer a prompt")?;
    if context.mode() == Mode::Snapshot {
        let message = "answering a prompt needs a collector; run `driga setup`";
        return Err(Refusal::precondition(message).into());
    }
    Ok(())
}

fn find(context: &Context, name: &str) -> Result<(Listed, Prompt)> {
    // The UIs give whole ids, which need no search among hundreds of prompts.
    let is_whole_id = context.prompts.pending.iter().any(|prompt| prompt.key.to_string() == name);
    let listed = if is_whole_id { Vec::new() } else { list(context, &Filter::All, Caller::Reader)? };
    let id = id_for(context, &listed, name)?;
    let pending = match context.prompts.find(&id) {
        Err(unknown @ Refusal { cause: Cause::NotFound, .. }) => {
            let is_listed = listed.iter().any(|prompt| prompt.id.starts_with(&id));
            let is_wait = context.inbox.unread().any(|item| item.is_wait() && item.key.to_string().starts_with(&id));
            let message = format!("{id} can only be answered in the terminal; `driga inbox jump {id}` goes there");
            return Err(if is_listed || is_wait { Refusal::precondition(message) } else { unknown }.into());
        }
        pending => pending?,
    };
    Ok((pending.clone(), describe(context, pending, true)?))
}

/// A request is believed only where the collector cannot know better.
fn client(caller: Caller, claimed: v1::Client) -> Client {
    match (caller, claimed) {
        (Caller::Browser, _) => Client::Web,
        (Caller::User, _) => Client::Chat,
        (_, v1::Client::Cli) => Client::Cli,
        (_, v1::Client::Tui) => Client::Tui,
        _ => Client::Api,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_cannot_pass_for_another_listener() {
        for (caller, claimed, recorded) in [
            (Caller::Browser, v1::Client::Cli, Client::Web),
            (Caller::User, v1::Client::Tui, Client::Chat),
            (Caller::Process(1), v1::Client::Tui, Client::Tui),
            (Caller::Process(1), v1::Client::Unspecified, Client::Api),
            (Caller::Process(1), v1::Client::Web, Client::Api),
            (Caller::Process(1), v1::Client::Terminal, Client::Api),
        ] {
            assert_eq!(client(caller, claimed), recorded);
        }
    }
}
