//! Sessions, family by family.

use std::time::Duration;

use anyhow::Result;
use driga_proto::time::{millis, timestamp};
use driga_proto::v1::{self, AgentsQuery, AgentsView, Gap, State, StateCounts};

use super::envelope::{damage_gaps, live_gaps};
use super::filter::Filter;
use super::prices::Model;
use super::spend::{Pricer, Sum};
use super::{View, live_text};
use crate::caller::Caller;
use crate::engine::{Need, Observer, Reach};
use crate::evidence::Turn;
use crate::sources::Source;
use crate::sources::reading::Depth;
use crate::state::{Session, arrange, urgency_of};
use crate::store::Requests;

impl View for AgentsQuery {
    type Data = AgentsView;

    fn need(&self) -> Need {
        let history = self.since.map(|since| Reach { since: millis(since), depth: Depth::Full });
        Need { live: true, history, ..Need::default() }
    }

    fn pace(&self) -> Duration {
        Duration::ZERO
    }

    fn build(&self, observer: &mut Observer, caller: Caller, gaps: &mut Vec<Gap>) -> Result<AgentsView> {
        let filter = Filter::new(observer, self.project.as_deref(), self.machine.as_deref())?;
        let since = self.since.map(millis);
        let sessions = match since {
            Some(since) => observer.sessions_since(since)?,
            None => observer.sessions.clone(),
        };
        let is_recent =
            |session: &Session| since.is_some() && session.active_at() >= since && is_worth_recalling(session);
        let mut arranged = arrange(sessions.values().filter(|session| session.is_live() || is_recent(session)));
        filter.keep_families(&mut observer.projects, &mut arranged);
        let sessions = describe_all(observer, &arranged, caller)?;
        gaps.extend(session_gaps(observer, &arranged));
        Ok(AgentsView {
            counts: Some(counts(sessions.iter().filter(|it| it.depth == 0).map(v1::Session::state))),
            sessions,
        })
    }
}

/// Call it once the sessions have been described, which is when their titles are looked up.
pub fn session_gaps(observer: &Observer, shown: &[(&Session, u32)]) -> Vec<Gap> {
    let transcripts = shown.iter().flat_map(|(session, _)| &session.transcripts).map(AsRef::as_ref);
    live_gaps(observer).chain(damage_gaps(observer, transcripts)).chain(observer.title_gaps()).collect()
}

/// One that never had a turn and has left no file is nothing to look back on.
fn is_worth_recalling(session: &Session) -> bool {
    session.verdict.state == State::Dead || session.transcripts.iter().any(|it| !it.gone || it.turn != Turn::New)
}

pub fn counts(leads: impl Iterator<Item = State>) -> StateCounts {
    let states: Vec<_> = leads.collect();
    let count = |state| states.iter().filter(|&&other| other == state).count() as u32;
    StateCounts {
        waiting: count(State::Waiting),
        working: count(State::Working),
        idle: count(State::Idle),
        failed: count(State::Failed),
        stalled: count(State::Stalled),
        unknown: count(State::Unknown),
        ended: count(State::Ended),
        dead: count(State::Dead),
    }
}

pub fn describe_all(observer: &mut Observer, arranged: &[(&Session, u32)], caller: Caller) -> Result<Vec<v1::Session>> {
    arranged.iter().map(|&(session, depth)| Ok(v1::Session { depth, ..describe(observer, session, caller)? })).collect()
}

pub fn title(observer: &mut Observer, session: &Session) -> Option<String> {
    let recorded = session.either(|transcript| transcript.title.as_ref(), |presence| presence.title.as_ref());
    recorded.cloned().or_else(|| observer.title_of(session.agent(), session.native_id()?)).as_ref().map(Into::into)
}

/// What tells a session apart in a list that has no other column for it.
pub fn label(observer: &mut Observer, session: &Session) -> String {
    let project = session.cwd().map(|cwd| observer.projects.of(cwd).name.clone());
    let name = title(observer, session).or_else(|| session.transcript()?.role.clone());
    [Some(session.agent().into()), project, name].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn describe(observer: &mut Observer, session: &Session, caller: Caller) -> Result<v1::Session> {
    let (verdict, transcript, presence) = (&session.verdict, session.transcript(), session.live_presence());
    let (mut pricer, mut sum) = (Pricer::new(&observer.config.prices), Sum::default());
    observer.library.store.spend(Requests::Of(session.key), &mut |spend| sum.add(&pricer.sum(&spend)))?;
    let has_records =
        Source::named(session.agent()).is_some_and(|source| !source.is_spooled) && session.native_id().is_some();
    let spend = if has_records { sum.into() } else { v1::Spend::default() };

    let model = session.either(|transcript| transcript.model.clone(), |_| None);
    let context_tokens = transcript.and_then(|transcript| transcript.context_tokens);
    let usual_window = || Model::built_in(model.as_ref()?)?.window.filter(|&window| Some(window) >= context_tokens);
    let background = transcript.filter(|_| verdict.has_background_command).map(|transcript| {
        let since = presence.and_then(|presence| presence.since);
        let with_input = caller.is_user(observer);
        let calls = transcript.background.iter().filter(|call| call.at >= since);
        calls.map(|call| live_text::call(transcript, call, with_input)).collect()
    });
    let snippets = v1::Snippets {
        last_prompt: session.either(|transcript| transcript.prompt_snippet.as_ref(), |_| None).map(Into::into),
        last_reply: session.either(|transcript| transcript.reply_snippet.as_ref(), |_| None).map(Into::into),
        arguments: presence.and_then(|presence| presence.arguments.as_ref()).map(Into::into),
    };
    let evidence = verdict.notes.iter().map(|note| v1::Evidence {
        source: note.source.into(),
        detail: note.detail.clone(),
        at: note.at.map(timestamp),
    });
    Ok(v1::Session {
        id: session.key.to_string(),
        agent: session.agent().into(),
        native_id: session.native_id().cloned(),
        parent_id: session.parent().map(|parent| parent.to_string()),
        machine: observer.machine.clone(),
        title: title(observer, session),
        state: verdict.state.into(),
        reason: verdict.reason.into(),
        urgency: (verdict.state != State::Unknown).then(|| urgency_of(verdict.state, None).0.into()),
        needs_look: matches!(verdict.state, State::Waiting | State::Failed | State::Stalled),
        inferred: verdict.inferred,
        cwd: session.cwd().cloned(),
        pid: presence.and_then(|presence| presence.process).map(|process| process.pid),
        tokens: spend.tokens,
        cost_usd: spend.cost_usd.filter(|_| spend.unpriced_tokens == 0),
        live: session.is_live(),
        depth: 0,
        role: session.either(|transcript| transcript.role.clone(), |presence| presence.role.clone()),
        project: session.cwd().map(|cwd| observer.projects.of(cwd).clone()),
        branch: transcript.and_then(|transcript| transcript.branch.clone()),
        state_since: verdict.since.map(timestamp),
        started_at: session.started_at().map(timestamp),
        active_at: session.active_at().map(timestamp),
        context_tokens,
        context_window: session.either(|transcript| transcript.context_window, |_| None).or_else(usual_window),
        tool: verdict.call.as_ref().map(|call| call.tool.clone()).filter(|tool| !tool.is_empty()),
        waiting_worker_id: verdict.waiting_worker.map(|worker| worker.to_string()),
        background: background.unwrap_or_default(),
        evidence: evidence.collect(),
        host_pid: session.host.map(|host| host.pid),
        tty: presence.and_then(|presence| presence.tty.clone()),
        pane: presence.and_then(|presence| presence.pane.clone()),
        forked_from_id: session.either(|transcript| transcript.forked_from, |_| None).map(|origin| origin.to_string()),
        agent_version: session.either(|transcript| transcript.version.clone(), |presence| presence.version.clone()),
        snippets: (snippets != v1::Snippets::default()).then_some(snippets),
        model,
        ..v1::Session::default()
    })
}
