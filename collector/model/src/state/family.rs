//! What leads and workers say about each other.

use driga_time::Millis;
use rustc_hash::FxHashMap;

use super::verdict::{
    Verdict, {self},
};
use super::{Ask, Clock, Session, Sessions};
use crate::evidence::{Presence, ProcessId, Reason, Report, SessionKey, State, Status, Turn};

/// A bound on nesting, which also ends a loop of parents in a damaged file.
const DEEPEST: usize = 16;
/// A call may be stamped a little after the dialog about it.
const STAMP_SLACK: Millis = 200;

pub(super) fn judge(sessions: &mut Sessions, asks: &[Ask], clock: Clock) {
    let alone: Vec<_> = sessions.values().map(|session| (session.key, judge_alone(sessions, session, clock))).collect();
    for (key, (verdict, host)) in alone {
        sessions.entry(key).and_modify(|session| (session.verdict, session.host) = (verdict, host));
    }

    let mut workers = FxHashMap::<SessionKey, Vec<SessionKey>>::default();
    for worker in sessions.values().filter(|session| session.is_live()) {
        for lead in ancestors(sessions, worker).take_while(|lead| lead.is_live()) {
            workers.entry(lead.key).or_default().push(worker.key);
        }
    }
    let mut leads: Vec<_> = workers.into_iter().collect();
    leads.sort_by_key(|(lead, workers)| (workers.len(), *lead));
    leads.iter_mut().for_each(|(_, workers)| workers.sort());
    for (lead, workers) in &leads {
        place_wait(sessions, *lead, workers, asks, clock);
    }
    asks.iter().for_each(|ask| place_ask(sessions, ask));
    for (lead, workers) in &leads {
        let verdict = with_workers(&sessions[lead], workers.iter().map(|worker| &sessions[worker]));
        sessions.entry(*lead).and_modify(|lead| lead.verdict = verdict);
    }
}

/// A worker whose result is on record has stopped, unless it has been woken and has written more since.
pub(super) fn end_reported_turns(sessions: &mut Sessions) {
    let ending_of = |worker: &Session| {
        let own = worker.transcript().filter(|transcript| transcript.turn == Turn::Open)?;
        let leads = ancestors(sessions, worker).flat_map(|lead| &lead.transcripts);
        let results = leads.flat_map(|lead| &lead.worker_results);
        let results = results.filter(|result| result.id == own.native_id || own.result_ids.contains(&result.id));
        let journaled = worker.presence.as_ref().filter(|presence| presence.has_finished).map(|_| Turn::Finished);
        let newest = results.filter(|result| Some(result.at) >= own.active_at).max_by_key(|result| result.at);
        Some((worker.key, journaled.or(newest.map(|result| result.ending))?))
    };
    for (key, ending) in sessions.values().filter_map(ending_of).collect::<Vec<_>>() {
        sessions.entry(key).and_modify(|worker| worker.recorded_ending = Some(ending));
    }
}

pub fn ancestors<'a>(sessions: &'a Sessions, session: &'a Session) -> impl Iterator<Item = &'a Session> {
    let parent = |session: &Session| sessions.get(&session.parent()?);
    std::iter::successors(parent(session), move |&it| parent(it)).take_while(|it| it.key != session.key).take(DEEPEST)
}

fn judge_alone(sessions: &Sessions, session: &Session, clock: Clock) -> (Verdict, Option<ProcessId>) {
    if let Some(presence) = session.live_presence() {
        return (verdict::of_live(session, presence, clock), presence.host);
    }
    let is_hosted = |session: &Session| session.transcript().is_some_and(|transcript| transcript.hosted);
    let owner = ancestors(sessions, session).find(|lead| lead.live_presence().is_some() || !is_hosted(lead));
    let is_from_this_run = |keeper: &&Presence| is_hosted(session) && session.active_at() >= keeper.since;
    match owner.into_iter().flat_map(Session::live_presences).find(is_from_this_run) {
        Some(keeper) => (verdict::of_hosted(session, keeper, clock), keeper.host.or(keeper.process)),
        None => (verdict::of_gone(session, owner), None),
    }
}

/// A lead's report of a dialog does not say who is asking. It is whoever last made a call that could ask.
fn place_wait(sessions: &mut Sessions, lead: SessionKey, workers: &[SessionKey], asks: &[Ask], clock: Clock) {
    let report_of = |key: &SessionKey| sessions[key].live_presence().and_then(|presence| presence.report.clone());
    let Some(report @ Report { status: Status::Waiting(reason), covers_workers: true, .. }) = report_of(&lead) else {
        return;
    };
    let unreported = workers.iter().filter(|worker| report_of(worker).is_none());
    // A hook can tell of a call before it is in the transcript.
    let offered = |key: &SessionKey| asks.iter().find(|ask| ask.asker == *key && ask.reason == reason);
    let call_of = |key| verdict::asking_call(&sessions[key], reason).or(offered(key).map(|ask| &ask.call));
    let calls = unreported.chain([&lead]).filter_map(|key| Some((*key, call_of(key)?)));
    let latest = report.at.map_or(Millis::MAX, |at| at + STAMP_SLACK);
    let mut askers: Vec<_> = calls.filter(|(_, call)| call.at.is_none_or(|at| at <= latest)).collect();
    if let Some(ask) = asks.iter().find(|ask| askers.iter().any(|(asker, _)| *asker == ask.asker)) {
        askers.retain(|(asker, _)| *asker == ask.asker);
    }
    let Some(&(asker, call)) = askers.iter().max_by_key(|(_, call)| call.at).filter(|(asker, _)| *asker != lead) else {
        return;
    };
    let mut waiting = verdict::waiting(reason, Some(call), &report);
    let shown_on_lead = on_lead(&verdict::from_transcript(&sessions[&lead], clock), asker, &waiting);
    waiting.inferred |= askers.len() > 1;
    sessions.entry(asker).and_modify(|worker| worker.verdict = waiting);
    sessions.entry(lead).and_modify(|lead| lead.verdict = shown_on_lead);
}

/// A prompt says best what is asked. While it is held for a background worker, the status file even says `busy`.
fn place_ask(sessions: &mut Sessions, ask: &Ask) {
    let key = if sessions.get(&ask.asker).is_some_and(Session::is_live) { ask.asker } else { ask.lead };
    let Some(asker) = sessions.get_mut(&key).filter(|asker| asker.is_live()) else { return };
    if asker.verdict.is_asking() && asker.verdict.prompt.is_some() {
        return;
    }
    let (status, detail) = (Status::Waiting(ask.reason), "the agent has sent the prompt to Driga".into());
    let report = Report { status, at: Some(ask.at), source: "prompt", detail, inferred: false, covers_workers: false };
    let mut verdict = Verdict { prompt: Some(ask.prompt), ..verdict::waiting(ask.reason, Some(&ask.call), &report) };
    let earlier = std::mem::take(&mut asker.verdict.notes).into_iter().filter(|note| note.source != "transcript");
    verdict.notes.extend(earlier);
    asker.verdict = verdict;
}

/// The head of a session's live family, which may be the session itself.
pub fn lead_of<'a>(sessions: &'a Sessions, session: &'a Session) -> &'a Session {
    ancestors(sessions, session).take_while(|lead| lead.is_live()).last().unwrap_or(session)
}

fn with_workers<'a>(lead: &Session, workers: impl Iterator<Item = &'a Session> + Clone) -> Verdict {
    let (own, is_unseen) = (&lead.verdict, lead.live_presence().is_some_and(|presence| presence.is_unseen));
    let asker = workers.clone().filter(|worker| worker.verdict.is_asking()).min_by_key(|worker| worker.verdict.since);
    let running = workers.filter(|worker| worker.verdict.state == State::Working).min_by_key(|it| it.verdict.since);
    match (own.state, asker, running) {
        (State::Waiting, ..) => own.clone(),
        (_, Some(asker), _) => on_lead(own, asker.key, &asker.verdict),
        (state, _, Some(worker)) if matches!(state, State::Idle | State::Stalled) || is_unseen => {
            let Verdict { since, inferred, .. } = worker.verdict;
            let verdict =
                Verdict { state: State::Working, reason: Reason::Unspecified, since, inferred, ..Verdict::default() };
            let mut verdict = verdict.note("worker", format!("{} is still running", worker.key), since);
            verdict.notes.extend(own.notes.iter().cloned());
            verdict
        }
        _ => own.clone(),
    }
}

fn on_lead(own: &Verdict, worker: SessionKey, waiting: &Verdict) -> Verdict {
    let verdict = Verdict { waiting_worker: Some(worker), notes: Vec::new(), ..waiting.clone() };
    let mut verdict = verdict.note("worker", format!("{worker} is waiting"), waiting.since);
    verdict.notes.extend(waiting.notes.iter().filter(|note| !matches!(note.source, "transcript" | "process")).cloned());
    verdict.notes.extend(own.notes.iter().cloned());
    verdict
}
