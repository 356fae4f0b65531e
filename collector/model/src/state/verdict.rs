//! Decides one session's state from its own evidence.

use driga_time::Millis;

use super::{Clock, Session, dialog};
use crate::evidence::{Call, Doubt, Gate, HOOK, ItemKey, Presence, Reason, Report, SessionKey, State, Status, Turn};

/// A status and a transcript are written apart, so for this long the two may disagree.
const SETTLE: Millis = 400;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub state: State,
    pub reason: Reason,
    pub inferred: bool,
    pub since: Option<Millis>,
    /// The call that waits or runs.
    pub call: Option<Call>,
    /// The prompt that stands for the wait.
    pub prompt: Option<ItemKey>,
    /// The worker whose wait this is.
    pub waiting_worker: Option<SessionKey>,
    pub has_background_command: bool,
    /// When time alone would change the verdict.
    pub expires_at: Option<Millis>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub source: &'static str,
    pub detail: String,
    pub at: Option<Millis>,
}

impl Verdict {
    fn new(state: State, reason: Reason, since: Option<Millis>) -> Self {
        Self { state, reason, since, ..Self::default() }
    }

    /// It waits, and not merely because one of its workers does.
    pub fn is_asking(&self) -> bool {
        self.state == State::Waiting && self.waiting_worker.is_none()
    }

    pub fn note(mut self, source: &'static str, detail: impl Into<String>, at: Option<Millis>) -> Self {
        self.notes.push(Note { source, detail: detail.into(), at });
        self
    }

    fn cite(mut self, report: &Report) -> Self {
        self.inferred |= report.inferred;
        self.notes.insert(0, Note { source: report.source, detail: report.detail.clone(), at: report.at });
        self
    }

    fn with_call(self, call: Option<&Call>) -> Self {
        let Some(call) = call else { return self };
        let detail = format!("{} call has no result", if call.tool.is_empty() { "a" } else { &call.tool });
        Self { call: Some(call.clone()), ..self }.note("transcript", detail, call.at)
    }
}

/// A session with a live process of its own.
pub fn of_live(session: &Session, presence: &Presence, clock: Clock) -> Verdict {
    let mut verdict = match &presence.report {
        None if session.native_id().is_none() => Verdict::new(State::Unknown, Reason::Unspecified, None),
        None => from_transcript(session, clock),
        Some(report) => match report.status {
            Status::Waiting(reason) => {
                // A call made since then comes from another process that has the conversation open.
                let is_own =
                    |call: &&Call| session.other_presences.is_empty() || call.at <= report.at.map(|at| at + SETTLE);
                let verdict = waiting(reason, asking_call(session, reason).filter(is_own), report);
                // Codex's daemon does not say when a wait began, and may ask about a call that looks harmless.
                Verdict { since: verdict.since.or(session.active_at()), ..verdict }
            }
            Status::Busy => working(session, report.at, clock).cite(report),
            Status::Idle | Status::Background => {
                let has_background_command = report.status == Status::Background;
                Verdict { has_background_command, ..at_prompt(session, report, clock) }
            }
            Status::Failed if session.turn() == Turn::RateLimited => from_transcript(session, clock).cite(report),
            Status::Failed => Verdict::new(State::Failed, Reason::Error, session.active_at()).cite(report),
            Status::Undecided => {
                let call = session.pending().first();
                Verdict::new(State::Unknown, Reason::Unspecified, session.active_at()).with_call(call).cite(report)
            }
        },
    };
    if presence.is_unseen {
        verdict = unseen(verdict, session, presence, clock);
    }
    let dialogs = session.live_presences().filter_map(|presence| Some(presence.dialog_at? + dialog::SETTLE));
    verdict.expires_at = dialogs.filter(|&at| at > clock.now).chain(verdict.expires_at).min();
    let tie = match presence.process.or(presence.host) {
        Some(process) => format!("process {} is running, and {}", process.pid, presence.tie),
        None => presence.tie.into(),
    };
    let verdict = Verdict { inferred: verdict.inferred || presence.guessed, ..verdict }.note("process", tie, None);
    session.other_presences.iter().fold(verdict, |verdict, other| {
        let name = other.process.map_or("another process".into(), |process| process.pid.to_string());
        verdict.note("process", format!("{name} has the same conversation open"), other.since)
    })
}

/// Long silence from a process that cannot be seen may mean a slow tool, a stall or its death.
fn unseen(verdict: Verdict, session: &Session, presence: &Presence, clock: Clock) -> Verdict {
    let heard_at = session.active_at().max(presence.report.as_ref().and_then(|report| report.at));
    let is_mid_turn = matches!(verdict.state, State::Working | State::Stalled);
    match heard_at.filter(|_| is_mid_turn).map(|at| at.saturating_add(clock.stalled_after)) {
        Some(limit) if limit <= clock.now => {
            Verdict { notes: verdict.notes, ..Verdict::new(State::Unknown, Reason::Unspecified, heard_at) }
        }
        limit => Verdict { expires_at: limit.into_iter().chain(verdict.expires_at).min(), ..verdict },
    }
}

/// A worker inside the live process that `keeper` describes.
pub fn of_hosted(session: &Session, keeper: &Presence, clock: Clock) -> Verdict {
    let at_rest =
        |report: &&Report| report.covers_workers && matches!(report.status, Status::Idle | Status::Background);
    let verdict = match keeper.report.as_ref().filter(at_rest) {
        Some(report) if session.turn() == Turn::Open && report.at >= session.active_at() => {
            at_prompt(session, report, clock)
        }
        _ => from_transcript(session, clock),
    };
    let verdict = if keeper.is_unseen { unseen(verdict, session, keeper, clock) } else { verdict };
    Verdict { inferred: verdict.inferred || keeper.guessed, ..verdict }.note("process", "it runs inside its lead", None)
}

/// A session that no process is known to run. `lead` is the session that it worked for, if any.
pub fn of_gone(session: &Session, lead: Option<&Session>) -> Verdict {
    let transcript = session.transcript();
    let turn_at = transcript.and_then(|transcript| transcript.turn_at);
    let last_word = session.presence.as_ref().and_then(|presence| presence.report.as_ref());
    // A clean exit since then means that the session was resumed after that process died.
    let last_word = last_word.filter(|_| transcript.is_none_or(|transcript| !transcript.closed));
    let last_word =
        last_word.filter(|report| matches!(report.status, Status::Busy | Status::Waiting(_)) || report.at >= turn_at);
    let mid_turn = match last_word {
        Some(report) => matches!(report.status, Status::Busy | Status::Waiting(_)),
        None => session.turn() == Turn::Open,
    };
    let is_unseen = |it: &Session| it.presence.as_ref().is_some_and(|presence| presence.is_unseen);
    let was_left = |lead: &Session| lead.transcript().is_some_and(|it| it.closed && it.turn != Turn::Open);
    let (state, inferred, detail) = if is_unseen(session) || lead.is_some_and(is_unseen) {
        (State::Ended, true, "it ran where Driga cannot see processes, and no longer reports its status")
    } else if mid_turn && session.presence.is_none() && lead.is_some_and(was_left) {
        (State::Ended, true, "you left its lead's session while it was still working")
    } else if session.presence.is_none() && transcript.is_some_and(|it| it.doubt == Some(Doubt::MayBeCancelled)) {
        (State::Ended, true, "there is no sign of a crash, and this agent does not record a turn that you stop")
    } else {
        (if mid_turn { State::Dead } else { State::Ended }, false, "no process is running this session")
    };
    let verdict = Verdict { inferred, ..Verdict::new(state, Reason::Unspecified, session.active_at()) }
        .note("process", detail, None)
        .note("transcript", describe(session.turn()), turn_at);
    match last_word {
        Some(report) => verdict.note(report.source, format!("last said: {}", report.detail), report.at),
        None => verdict,
    }
}

pub fn waiting(reason: Reason, call: Option<&Call>, report: &Report) -> Verdict {
    let reason = if call.is_some_and(|call| call.gate == Gate::Plan) { Reason::Plan } else { reason };
    Verdict::new(State::Waiting, reason, report.at.or(call.and_then(|call| call.at))).with_call(call).cite(report)
}

/// The pending call that a dialog of this kind would be about. Calls are put to the user in order.
pub fn asking_call(session: &Session, reason: Reason) -> Option<&Call> {
    let first = |gates: &[Gate]| session.pending().iter().find(|call| gates.contains(&call.gate));
    match reason {
        Reason::Question => first(&[Gate::Question]),
        _ => first(&[Gate::Likely, Gate::Plan]).or_else(|| first(&[Gate::Possible])),
    }
}

pub fn from_transcript(session: &Session, clock: Clock) -> Verdict {
    let asking = session.pending().iter().find(|call| matches!(call.gate, Gate::Question | Gate::Plan));
    match (session.turn(), asking) {
        (Turn::Open, Some(call)) => {
            let reason = if call.gate == Gate::Plan { Reason::Plan } else { Reason::Question };
            Verdict::new(State::Waiting, reason, call.at).with_call(asking)
        }
        (Turn::Open, None) => working(session, None, clock),
        (turn, _) => resting(session, turn),
    }
}

/// Silence alone never ends or idles a turn, and a running tool may be silent for as long as it likes.
fn working(session: &Session, reported_at: Option<Millis>, clock: Clock) -> Verdict {
    let turn_at = session.transcript().and_then(|transcript| transcript.turn_at);
    if session.turn() != Turn::Open {
        return Verdict::new(State::Working, Reason::Unspecified, reported_at.or(turn_at));
    }
    let verdict =
        Verdict::new(State::Working, Reason::Unspecified, turn_at).note("transcript", describe(Turn::Open), turn_at);
    let quiet_since = session.active_at().max(reported_at).filter(|_| session.pending().is_empty());
    match quiet_since.map(|since| since.saturating_add(clock.stalled_after)) {
        Some(limit) if limit <= clock.now => {
            let stalled = Verdict { state: State::Stalled, since: quiet_since, inferred: true, ..verdict };
            stalled.note("transcript", "no output since, and no tool is running", quiet_since)
        }
        expires_at => Verdict { expires_at, ..verdict }.with_call(session.pending().first()),
    }
}

/// The agent says that it is at its prompt. The transcript says how it got there.
fn at_prompt(session: &Session, report: &Report, clock: Clock) -> Verdict {
    if session.turn() != Turn::Open {
        return resting(session, session.turn()).cite(report);
    }
    let turn_at = session.transcript().and_then(|transcript| transcript.turn_at);
    match report.at.max(turn_at).map(|at| at + SETTLE).filter(|settled| (1..=SETTLE).contains(&(settled - clock.now))) {
        Some(settled) => Verdict { expires_at: Some(settled), ..working(session, None, clock) },
        // Esc before any reply leaves no mark in the transcript.
        None => Verdict::new(State::Idle, Reason::Interrupted, report.at.or(turn_at))
            .note("transcript", "the last turn has no recorded end", turn_at)
            .cite(report),
    }
}

fn resting(session: &Session, turn: Turn) -> Verdict {
    let (state, reason) = match turn {
        Turn::New => (State::Idle, Reason::New),
        Turn::Finished => (State::Idle, Reason::Finished),
        Turn::Open | Turn::Interrupted => (State::Idle, Reason::Interrupted),
        Turn::RateLimited => (State::Failed, Reason::RateLimit),
        Turn::Failed => (State::Failed, Reason::Error),
    };
    if session.recorded_ending.is_some() {
        let verdict = Verdict::new(state, reason, session.active_at());
        return verdict.note("transcript", "its lead or its workflow has recorded its result", session.active_at());
    }
    let Some(transcript) = session.transcript().filter(|_| turn != Turn::New) else {
        let ended_at = session.presence.as_ref().filter(|_| turn != Turn::New).and_then(|it| it.report.as_ref()?.at);
        let verdict = Verdict::new(state, reason, ended_at.or(session.started_at()));
        return verdict.note(if ended_at.is_some() { HOOK } else { "transcript" }, describe(turn), ended_at);
    };
    let turn_at = transcript.turn_at;
    Verdict::new(state, reason, turn_at.or(session.started_at())).note("transcript", describe(turn), turn_at)
}

fn describe(turn: Turn) -> &'static str {
    match turn {
        Turn::New => "there has been no turn",
        Turn::Open => "a turn is open",
        Turn::Finished => "the last turn finished",
        Turn::Interrupted => "the last turn was cut short",
        Turn::RateLimited => "the last turn hit a rate limit",
        Turn::Failed => "the last turn ended in an error",
    }
}
