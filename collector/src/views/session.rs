//! One session in full.

mod find;
mod resume;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use driga_proto::time::Millis;
use driga_proto::v1::{Gap, SessionQuery, SessionView, State};
use tonic::Status;

pub use self::find::{find, find_beyond_doubt};
pub use self::resume::resume_command;
use super::agents::describe_all;
use super::envelope::{damage_gaps, live_gaps};
use super::{View, live_text, telemetry};
use crate::caller::Caller;
use crate::engine::{Need, Observer, Reach};
use crate::evidence::{SessionKey, Transcript};
use crate::sources::reading::Depth;
use crate::sources::{Source, recorded_reply};
use crate::state::arrange;
use crate::store::Files;

/// A [`SessionQuery`], and how far to search. Only a session that is not live costs a read of the history.
#[derive(Clone, Default)]
pub struct Lookup {
    pub query: SessionQuery,
    pub in_history: bool,
}

impl View for Lookup {
    type Data = SessionView;

    fn need(&self) -> Need {
        let history = self.in_history.then_some(Reach { since: Millis::MIN, depth: Depth::Usage });
        Need { live: true, history, ..Need::default() }
    }

    fn pace(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<SessionView> {
        let key = find(observer, &self.query.id, self.in_history)?;
        let family = if self.in_history { read_family(observer, key)? } else { Vec::new() };
        let sessions = observer.sessions_with(family);
        let session = sessions.get(&key).ok_or_else(|| Status::not_found("that session is no longer known"))?;
        let mut arranged = arrange(sessions.values());
        arranged.drain(..arranged.iter().position(|(other, _)| other.key == key).unwrap_or_default());
        let base = arranged[0].1;
        let length = 1 + arranged[1..].iter().take_while(|(_, depth)| *depth > base).count();
        let arranged: Vec<_> = arranged[..length].iter().map(|&(session, depth)| (session, depth - base)).collect();

        gaps.extend(live_gaps(observer).filter(|gap| gap.source == session.agent()));
        gaps.extend(damage_gaps(observer, session.transcripts.iter().map(AsRef::as_ref)));
        let mut described = describe_all(observer, &arranged, caller)?;
        let is_user = caller.is_user(observer);
        let asker = session.verdict.waiting_worker.and_then(|worker| sessions.get(&worker)).unwrap_or(session);
        let pending =
            asker.transcript().filter(|_| asker.verdict.state != State::Idle).into_iter().flat_map(|transcript| {
                asker.pending().iter().map(move |call| live_text::call(transcript, call, is_user))
            });
        let may_show_reply = is_user && observer.library.policy.shows_replies();
        let reply = may_show_reply.then(|| session.either(recorded_reply, |_| None)).flatten();
        let files: BTreeSet<_> = session.transcripts.iter().flat_map(|it| it.files_changed.keys().cloned()).collect();
        Ok(SessionView {
            session: Some(described.remove(0)),
            workers: described,
            files_changed: files.into_iter().collect(),
            files_changed_cut: session.transcripts.iter().any(|transcript| transcript.files_changed_cut),
            resume_command: resume_command(observer, session),
            pending_calls: pending.collect(),
            last_reply_cut: reply.as_ref().is_some_and(|(_, cut)| *cut),
            last_reply: reply.map(|(text, _)| text),
            live_text_withheld: !is_user,
            telemetry: observer.library.store.telemetry(key)?.map(telemetry::describe),
            transcripts: session
                .transcripts
                .iter()
                .filter(|it| !it.gone)
                .map(|it| it.path.to_string_lossy().into())
                .collect(),
        })
    }
}

/// The session's and its workers' transcripts, read in full if a search only skimmed them.
fn read_family(observer: &mut Observer, key: SessionKey) -> Result<Vec<Arc<Transcript>>> {
    let store = &mut observer.library.store;
    let mut family = store.transcripts(Files::Of(key))?;
    let (mut leads, mut seen) = (vec![key], BTreeSet::from([key]));
    while let Some(lead) = leads.pop() {
        let workers = store.transcripts(Files::WorkersOf(lead))?;
        leads.extend(workers.iter().filter_map(|worker| worker.session).filter(|&worker| seen.insert(worker)));
        family.extend(workers);
    }
    let Some(source) = family.first().and_then(|transcript| Source::named(&transcript.agent)) else {
        return Ok(family);
    };
    let paths: Vec<_> = family.iter().filter(|it| !it.gone).map(|transcript| transcript.path.clone()).collect();
    Ok([observer.library.load(source, &paths)?, family].concat())
}
