//! Works out what a kill would do, or why it is refused.

use std::collections::BTreeSet;

use anyhow::Result;
use driga_host::processes::system;
use driga_model::evidence::{State, unique};
use driga_model::state::{Session, lead_of};
use driga_proto::v1::{KillPlan, KillTarget, OpenTurns, PlanKillRequest, SparedProcess};
use tonic::Status;

use super::refuse;
use crate::caller::{Caller, with_ancestors};
use crate::context::Context;
use crate::health::Meter;
use crate::health::survey::{Survey, Tree};
use crate::records::naming::label;
use crate::views::orphans::{holds_caller, refusal};
use crate::views::session::find_unambiguous;

/// The process table must have been read for this request.
pub fn plan(context: &Context, caller: Caller, request: &PlanKillRequest) -> Result<KillPlan> {
    Ok(with_survey(context, caller, request)?.0)
}

pub fn with_survey(context: &Context, caller: Caller, request: &PlanKillRequest) -> Result<(KillPlan, Survey)> {
    caller.require_user(context, "kill")?;
    if let Some(error) = &context.processes.failure {
        return Err(refuse(format!("cannot read the process table: {error}")));
    }
    let (survey, meter) = context.collector.health.survey(context);
    let (targets, busy) = match (&request.session_id, request.orphan_ids.is_empty()) {
        (Some(prefix), true) => {
            let (target, busy) = session(context, caller, &survey, &meter, prefix)?;
            (vec![target], busy)
        }
        (None, false) => (orphans(context, caller, &survey, &meter, &request.orphan_ids)?, Vec::new()),
        _ => return Err(Status::invalid_argument("name either orphans or one session").into()),
    };
    let may_force = request.force || request.force_if_needed;
    let warning = busy.first().map(|busy| warn_of_turn(context, &targets[0], busy, may_force)).transpose()?;
    let open_turns = Some(OpenTurns { session_ids: busy.iter().map(|it| it.key.to_string()).collect() });
    Ok((KillPlan { targets, force: request.force || warning.is_some(), warning, open_turns }, survey))
}

fn orphans(
    context: &Context,
    caller: Caller,
    survey: &Survey,
    meter: &Meter,
    prefixes: &[String],
) -> Result<Vec<KillTarget>> {
    let find = |prefix: &String| unique("orphan", prefix, survey.orphans.iter().map(|orphan| orphan.key()));
    let keys = prefixes.iter().map(find).collect::<Result<BTreeSet<_>, _>>()?;
    let mut targets = Vec::new();
    for orphan in survey.orphans.iter().filter(|orphan| keys.contains(&orphan.key())) {
        let id = orphan.key().to_string();
        if let Some(reason) = refusal(context, orphan) {
            return Err(refuse(format!("{id} is {reason}")));
        }
        let label = format!("{}, left by {} session {}", orphan.name(), orphan.agent, orphan.session);
        targets.push(KillTarget { spared: orphan.spared.clone(), ..target(meter, caller, id, label, &orphan.tree)? });
    }
    Ok(targets)
}

/// The session's processes, and the sessions whose turns stopping it would cut short.
fn session<'a>(
    context: &'a Context,
    caller: Caller,
    survey: &Survey,
    meter: &Meter,
    prefix: &str,
) -> Result<(KillTarget, Vec<&'a Session>)> {
    let (id, sessions) = (find_unambiguous(context, prefix)?, &context.sessions);
    let lead = lead_of(sessions, &sessions[&id]);
    if lead.key != id {
        return Err(refuse(format!("{id} is a worker, and cannot be killed apart from its lead {}", lead.key)));
    }
    let Some(presence) = lead.live_presence().filter(|it| it.process.or(it.host).is_some()) else {
        return Err(refuse(format!("no process is known to run {id}")));
    };
    if presence.guessed && presence.host.is_none() {
        return Err(refuse(format!("which process runs {id} is only a guess; end it from its terminal")));
    }
    let live = sessions.values().filter(|session| session.is_live());
    let (mut family, others): (Vec<_>, Vec<_>) = live.partition(|session| lead_of(sessions, session).key == id);
    family.sort_by_key(|session| (session.key != id, session.key));
    let is_mid_turn = |it: &Session| !matches!(it.verdict.state, State::Idle | State::Failed);
    let trees = family.iter().filter_map(|session| survey.sessions.get(&session.key));
    let mut tree: Tree = trees.flatten().cloned().collect();

    let mut interrupts = Vec::new();
    let agent = driga_agents::named(lead.agent()).filter(|_| presence.host.is_some());
    if let Some((name, daemon)) = agent.and_then(|agent| Some((agent.display_name(), agent.daemon()?))) {
        if let Some(container) = presence.placement.as_ref().map(|it| &it.container) {
            return Err(refuse(format!(
                "{id} runs in {name}'s shared daemon in the container {container}, where Driga cannot stop it; use its terminal (`driga agents jump {id}`), or stop the container"
            )));
        }
        if !daemon.can_interrupt(presence) {
            return Err(refuse(format!(
                "{id} runs in a {name} server that other sessions share, which is never killed; stop it in the app or editor that shows it"
            )));
        }
        interrupts.extend(family.iter().filter(|it| is_mid_turn(it)).filter_map(|it| it.native_id().cloned()));
        if interrupts.is_empty() {
            return Err(refuse(format!(
                "{id} runs in {name}'s shared daemon, which is never killed, and has no turn to interrupt; quit it in its terminal"
            )));
        }
        // Its terminal is only a client, paired with it by inference.
        tree.retain(|(entry, _)| Some(entry.id) != presence.process);
    } else if presence.host.is_some()
        || others.iter().any(|other| other.live_presence().is_some_and(|it| it.process == presence.process))
    {
        return Err(refuse(format!("{id} runs in a process that other sessions share")));
    } else if let Some(own) = tree.iter().position(|(entry, _)| Some(entry.id) == presence.process) {
        tree.rotate_left(own);
    } else {
        return Err(refuse(format!("the process of {id} has another user or home directory")));
    }
    let shares_its_process = |other: &&Session| other.host.is_some() && other.host == presence.process;
    let busy = [lead].into_iter().chain(others.into_iter().filter(shares_its_process)).filter(|it| is_mid_turn(it));
    let mut label = label(context, lead);
    // A container ends with its first process.
    if let Some(name) = lead.container().filter(|_| tree.iter().any(|(it, _)| system::inner_pid(it.id.pid) == Some(1)))
    {
        label += &format!(", and with it the container {name}");
    }
    let mut spared: Vec<_> = family.iter().filter_map(|it| survey.spared.get(&it.key)).flatten().cloned().collect();
    spared.sort_by_key(|process| (process.start, process.pid));
    let target = KillTarget { is_session: true, interrupts, ..target(meter, caller, id.to_string(), label, &tree)? };
    for process in spared.iter_mut().filter(|it| would_close_on_sigterm(context, survey, &target, it)) {
        if !driga_agents::named(lead.agent()).is_some_and(|agent| agent.leaves_commands_on_sigkill()) {
            let SparedProcess { name, pid, reason, .. } = process;
            return Err(refuse(format!(
                "{name} ({pid}) would close with {id}, and is spared because {reason}; close it first, or end the session in its terminal"
            )));
        }
        process.reason += ". The agent would close it on SIGTERM, so the agent gets SIGKILL instead";
    }
    Ok((KillTarget { spared, ..target }, busy.collect()))
}

/// Says that stopping `stopped` cuts short the turn of `busy`, or refuses if the request allows no force.
fn warn_of_turn(context: &Context, stopped: &KillTarget, busy: &Session, may_force: bool) -> Result<String> {
    let is_stopped = busy.key.to_string() == stopped.id;
    let verb = if busy.verdict.state == State::Unknown { "may be" } else { "is" };
    let (place, whom) = if is_stopped { ("", "it") } else { (" in the same process", "both") };
    let trouble = format!("{verb} in the middle of a turn{place}");
    if !may_force {
        return Err(refuse(format!("{} {trouble}; pass --force to stop {whom}", busy.key)));
    }
    let name = if is_stopped { "This session".into() } else { label(context, busy) };
    Ok(format!("{name} {trouble}, which will be cut short."))
}

/// An agent that is asked to exit ends the commands that it is still running, and one may be a desktop application.
pub fn would_close_on_sigterm(context: &Context, survey: &Survey, target: &KillTarget, spared: &SparedProcess) -> bool {
    let agent = target.processes.first().filter(|_| target.is_session && target.interrupts.is_empty());
    let application = context.processes.get(spared.pid).filter(|entry| survey.applications.includes(entry));
    agent.zip(application).is_some_and(|(agent, entry)| with_ancestors(entry.clone()).any(|it| it.id.pid == agent.pid))
}

fn target(meter: &Meter, caller: Caller, id: String, label: String, tree: &Tree) -> Result<KillTarget> {
    if holds_caller(tree, caller) {
        return Err(refuse(format!("this command itself runs inside {id}")));
    }
    Ok(KillTarget { id, label, processes: meter.describe(tree).processes, ..KillTarget::default() })
}
