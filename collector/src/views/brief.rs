//! Names a session beside something that belongs to it.

use anyhow::Result;
use driga_proto::v1::SessionBrief;

use super::agents::title;
use crate::engine::Observer;
use crate::evidence::SessionKey;
use crate::state::Session;
use crate::store::Files;

/// The live session, or else what the store remembers of it.
pub fn recall(observer: &mut Observer, key: SessionKey) -> Result<Option<Session>> {
    if let Some(session) = observer.sessions.get(&key).filter(|session| session.is_live()) {
        return Ok(Some(session.clone()));
    }
    let transcripts = observer.library.store.transcripts(Files::Of(key))?;
    Ok(observer.sessions_with(transcripts).remove(&key))
}

pub fn brief(observer: &mut Observer, key: SessionKey, agent: &str) -> Result<SessionBrief> {
    let session = recall(observer, key)?.unwrap_or_default();
    let presence = session.live_presence();
    Ok(SessionBrief {
        id: key.to_string(),
        agent: agent.into(),
        machine: observer.machine.clone(),
        title: title(observer, &session),
        role: session.either(|transcript| transcript.role.clone(), |presence| presence.role.clone()),
        project: session.cwd().map(|cwd| observer.projects.of(cwd).clone()),
        terminal: presence.and_then(|presence| presence.pane.clone().or(presence.tty.clone())),
        ..SessionBrief::default()
    })
}
