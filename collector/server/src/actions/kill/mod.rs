//! Ends orphans or a session. A plan is made twice, and only what is in both the confirmed and the fresh one is done.

mod plan;
mod signals;

use std::path::PathBuf;

use anyhow::Result;
use driga_agents::Agent;
use driga_model::evidence::ProcessId;
use driga_proto::v1::{KillPlan, Killed, MachineProcess, SparedProcess};
use tonic::Status;

pub use self::plan::plan;
use crate::caller::Caller;
use crate::context::Context;
use crate::errors::is_not_found;
use crate::views::session::find_unambiguous;

/// What is left to do once everything has been checked again.
#[derive(Default)]
pub struct Order {
    processes: Vec<MachineProcess>,
    left_alone: Vec<MachineProcess>,
    spared: Vec<SparedProcess>,
    /// The pid of an agent that gets SIGKILL at once, to save an application that it would close.
    without_sigterm: Option<u32>,
    interrupts: Vec<String>,
    /// The agent whose daemon runs the turns to interrupt, and its roots.
    interrupted_agent: Option<(&'static dyn Agent, Vec<PathBuf>)>,
    home: PathBuf,
    force: bool,
}

pub fn check(context: &Context, caller: Caller, confirmed: &KillPlan) -> Result<Order> {
    let changed = |id: &str| refuse(format!("{id} has changed since it was shown, so nothing was signalled"));
    let (fresh, survey) = plan::with_survey(context, caller, &confirmed.to_request())
        .map_err(|error| if is_not_found(&error) { changed("what you confirmed") } else { error })?;
    if (fresh.force && !confirmed.force) || has_new_turn(confirmed, &fresh) {
        return Err(refuse("the session is now in the middle of a turn, so nothing was stopped".into()));
    }

    let mut order = Order { home: context.paths().home.clone(), force: confirmed.force, ..Order::default() };
    let is_among = |processes: &[MachineProcess], one: &MachineProcess| {
        processes.iter().any(|other| (other.pid, other.start) == (one.pid, one.start))
    };
    for target in fresh.targets {
        let shown = confirmed.targets.iter().find(|shown| shown.id == target.id).ok_or_else(|| changed(&target.id))?;
        let has_same_root = target.processes.first().is_some_and(|root| is_among(&shown.processes, root));
        if !(has_same_root || target.interrupts.iter().any(|thread| shown.interrupts.contains(thread))) {
            return Err(changed(&target.id));
        }
        for application in target.spared.iter().filter(|it| plan::would_close_on_sigterm(context, &survey, &target, it))
        {
            if !shown.spared.contains(application) {
                return Err(changed(&target.id));
            }
            order.without_sigterm = target.processes.first().map(|agent| agent.pid);
        }
        let moved = shown.processes.iter().filter(|it| !is_among(&target.processes, it) && signals::is_running(it));
        order.left_alone.extend(moved.cloned());
        for process in target.processes {
            if is_among(&shown.processes, &process) { &mut order.processes } else { &mut order.left_alone }
                .push(process);
        }
        if !target.interrupts.is_empty() {
            let session = &context.sessions[&find_unambiguous(context, &target.id)?];
            let roots = context.roots_of(session.agent()).cloned().collect();
            order.interrupted_agent = driga_agents::named(session.agent()).map(|agent| (agent, roots));
        }
        order.spared.extend(target.spared);
        order.interrupts.extend(target.interrupts.into_iter().filter(|thread| shown.interrupts.contains(thread)));
    }
    Ok(order)
}

fn has_new_turn(confirmed: &KillPlan, fresh: &KillPlan) -> bool {
    let turns = confirmed.open_turns.as_ref().zip(fresh.open_turns.as_ref());
    turns.is_some_and(|(shown, now)| now.session_ids.iter().any(|id| !shown.session_ids.contains(id)))
}

impl Order {
    pub fn process_ids(&self) -> Vec<ProcessId> {
        self.processes.iter().map(|process| ProcessId { pid: process.pid, start: process.start }).collect()
    }

    fn interrupt(&self) -> Result<Vec<String>, Status> {
        let Some((agent, roots)) = &self.interrupted_agent else { return Ok(Vec::new()) };
        let interrupted = agent.daemon().map_or(Ok(Vec::new()), |daemon| daemon.interrupt(roots, &self.interrupts));
        interrupted.map_err(|error| {
            let name = agent.display_name();
            Status::failed_precondition(format!("cannot interrupt the turn through {name}'s daemon: {error}"))
        })
    }

    /// Blocks for up to a few seconds.
    pub fn carry_out(self) -> Result<Killed, Status> {
        let interrupted = self.interrupt()?;
        signals::end(&self.processes, &self.home, self.force, self.without_sigterm);
        let (survivors, mut ended): (_, Vec<_>) = self.processes.into_iter().partition(signals::is_running);
        // A spared process may exit by itself, as a server does when its parent's pipe closes.
        let (spared, lost): (_, Vec<_>) = self.spared.into_iter().partition(|it| signals::is_running(&as_process(it)));
        ended.extend(lost.iter().map(as_process));
        Ok(Killed { ended, survivors, left_alone: self.left_alone, interrupted, spared, ..Killed::default() })
    }
}

fn as_process(spared: &SparedProcess) -> MachineProcess {
    MachineProcess { pid: spared.pid, start: spared.start, name: spared.name.clone(), ..MachineProcess::default() }
}

fn refuse(reason: String) -> anyhow::Error {
    Status::failed_precondition(reason).into()
}
