//! Says when running `driga setup` would help, and which sessions need a restart after it.

use driga_agents::Agent;
use driga_agents::hooks::installed_in;
use driga_model::evidence::State;
use driga_model::state::Session;
use driga_proto::v1::Mode;

use super::record::Record;
use crate::records::Records;

/// A sentence for the first of these sessions whose wait could have been answered in Driga after `driga setup`.
pub fn hint<'a>(records: &Records, sessions: impl Iterator<Item = &'a Session>) -> Option<String> {
    let waiting = sessions.filter(|it| it.verdict.state == State::Waiting && it.verdict.prompt.is_none());
    waiting.filter(|session| is_lead_on_host(session)).find_map(|session| {
        let agent = driga_agents::named(session.agent()).filter(|agent| agent.approvals().is_some())?;
        let would_help = records.mode() == Mode::Snapshot || lacks_answering_hook(records, agent, session);
        would_help.then(|| {
            format!("To answer {}'s next prompts here, run `driga setup` in a terminal.", agent.display_name())
        })
    })
}

/// The live sessions that started before `driga setup` changed hooks that they load only as they start.
pub fn sessions_to_restart(records: &Records) -> Vec<&Session> {
    let changed_at = Record::read(records.paths()).changed_at;
    let is_older = |session: &Session| {
        let process = session.live_presence().and_then(|it| it.process.or(it.host))?;
        Some(records.processes.get(process.pid)?.started_at < *changed_at.get(session.agent())?)
    };
    let mut older: Vec<_> = records.sessions.values().filter(|it| is_lead_on_host(it)).collect();
    older.retain(|session| is_older(session) == Some(true));
    older.sort_by_key(|session| (session.agent(), session.key));
    older
}

/// The hooks of a session in a container cannot reach Driga.
fn is_lead_on_host(session: &Session) -> bool {
    session.is_live() && session.parent().is_none() && session.placement().is_none()
}

/// False for an agent whose prompts reach Driga without a hook.
fn lacks_answering_hook(records: &Records, agent: &dyn Agent, session: &Session) -> bool {
    let roots = records.roots_of(agent.name());
    let own_root = roots.clone().find(|root| session.transcript().is_some_and(|it| it.path.starts_with(root)));
    let Some(root) = own_root.or(roots.clone().next()) else { return false };
    if let Some(plugin) = agent.plugin() {
        return !plugin.file(root, records.paths()).exists();
    }
    agent
        .hooks()
        .map(|hooks| hooks.format())
        .filter(|format| format.prompt_event.is_some())
        .is_some_and(|format| installed_in(&root.join(format.file), format).is_some_and(|hooks| hooks.is_empty()))
}
