use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use driga_connect::{Connection, session_words, words};
use driga_proto::time::{self, DAY, Millis, SECOND, parse_duration, timestamp};
use driga_proto::v1::{self, AgentsQuery, Envelope, GetSessionRequest, Reason, Session, SessionQuery, State};
use tonic::{Response, Status};

use super::Scope;
use crate::ask::ask;
use crate::session_table;
use crate::ui::{DIM, PLAIN, Ui, span};

#[derive(clap::Args)]
pub struct Args {
    /// The sessions to wait for, each by the start of its id or a part of its title. Without an id, wait for any session that is not a worker
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// The states to wait for, with commas between them [default: with an id, any but working; without, waiting]
    #[arg(long = "for", value_enum, value_delimiter = ',', value_name = "STATE")]
    states: Vec<Wanted>,

    /// Ignore the current state: wait until a turn next ends, or until a state in --for is next reached
    #[arg(long)]
    next: bool,

    /// Return as soon as one of the sessions is there, without waiting for the others
    #[arg(long)]
    any: bool,

    /// Give up, with status 1, after this long: 90s, 10m, or a number of seconds
    #[arg(long, value_parser = parse_timeout, value_name = "TIME")]
    timeout: Option<Millis>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Wanted {
    Working = State::Working as isize,
    Waiting = State::Waiting as isize,
    Idle = State::Idle as isize,
    Failed = State::Failed as isize,
    Stalled = State::Stalled as isize,
    Ended = State::Ended as isize,
    Dead = State::Dead as isize,
    Unknown = State::Unknown as isize,
}

pub fn parse_timeout(text: &str) -> Result<Millis, &'static str> {
    let seconds =
        text.parse::<f64>().ok().filter(|seconds| *seconds > 0.0).map(|seconds| (seconds * SECOND as f64) as Millis);
    seconds.or_else(|| parse_duration(text)).ok_or("expected a length of time above zero, such as 90s or 10m")
}

pub async fn within<T>(timeout: Option<Millis>, work: impl Future<Output = T>) -> Result<T> {
    let limit = Duration::from_millis(timeout.map_or(u64::MAX, i64::cast_unsigned));
    let timed_out = |_| anyhow!("timed out after {}", words::duration(timeout.unwrap_or_default()));
    tokio::time::timeout(limit, work).await.map_err(timed_out)
}

#[derive(Default)]
struct Waiter {
    /// Empty when any lead will do.
    ids: Vec<String>,
    states: Vec<i32>,
    is_for_next: bool,
    is_for_any: bool,
    query: AgentsQuery,
    /// Only these can still end or die.
    seen_live: HashSet<String>,
    /// Each session's state when the wait began, and since when it had been in it.
    at_start: Option<HashMap<String, (State, Option<Millis>)>>,
    /// The sessions that are as wanted or never can be, in the order in which that was seen.
    done: Vec<(Option<Envelope>, Session)>,
}

pub async fn run(Args { ids, states, next, any, timeout, scope }: Args, ui: &mut Ui) -> Result<()> {
    let mut named = Vec::<Session>::new();
    for id in ids {
        let request = GetSessionRequest { query: Some(SessionQuery { id }) };
        let found = ask(ui, async |connection| connection.views().get_session(request.clone()).await).await?;
        named.extend(found.data.and_then(|view| view.session).filter(|it| named.iter().all(|other| other.id != it.id)));
    }
    // The other machines need not be asked, nor told that someone is looking.
    let machines: HashSet<_> = named.iter().map(|it| if it.remote { &it.machine } else { "local" }).collect();
    let machine = scope.machine.or(machines.iter().next().filter(|_| machines.len() == 1).map(ToString::to_string));
    let states: Vec<_> = states.into_iter().map(|state| state as i32).collect();
    let wants_ended = states.iter().any(|&state| state == State::Ended as i32 || state == State::Dead as i32);
    let since = named.iter().map(|it| it.active_at.map_or(time::now(), time::millis)).min();
    let since = since.or((wants_ended || next).then(|| time::now() - DAY)).map(timestamp);
    let mut waiter = Waiter {
        is_for_any: any || named.is_empty(),
        ids: named.iter().map(|session| session.id.clone()).collect(),
        states,
        is_for_next: next,
        query: AgentsQuery { since, project: scope.project, machine, states: Vec::new() },
        ..Waiter::default()
    };

    let waited = within(timeout, ask(ui, async |connection| waiter.wait(connection).await)).await;
    let mut failures = Vec::new();
    for (envelope, session) in &waiter.done {
        if waiter.is_wanted(session) {
            print(envelope, session, ui);
        }
        let is_unasked_failure = waiter.states.is_empty() && matches!(session.state(), State::Failed | State::Dead);
        if is_unasked_failure || !waiter.is_wanted(session) {
            let state = if session.state() == State::Unspecified { "gone" } else { &session.display_state };
            failures.push(format!("session {} is {state}", session.id));
        }
    }
    waited??;
    if !failures.is_empty() {
        bail!("{}", failures.join("; "));
    }
    Ok(())
}

fn print(envelope: &Option<Envelope>, session: &Session, ui: &mut Ui) {
    if ui.json {
        let data = Some(v1::SessionView { session: Some(session.clone()), ..Default::default() });
        return ui.json_line(&v1::GetSessionResponse { envelope: envelope.clone(), data });
    }
    let reason = session_words::reason(session).map(|reason| span(PLAIN, reason));
    let phrases = [span(DIM, &session.id), session_table::state(session)].into_iter().chain(reason);
    ui.phrases(phrases.chain([span(PLAIN, &session.display_name)]));
}

fn spell(session: &Session) -> (State, Option<Millis>) {
    (session.state(), session.state_since.map(time::millis))
}

impl Waiter {
    fn is_wanted(&self, session: &Session) -> bool {
        let is_at_prompt = matches!(session.state(), State::Idle | State::Failed);
        let is_as_at_start = self.at_start.as_ref().and_then(|all| all.get(&session.id)) == Some(&spell(session));
        match session.state() {
            // Its machine is unreachable, so nobody knows its state now.
            _ if session.stale_since.is_some() => false,
            // This is the end of the turn before the one that a message from Driga begins.
            _ if is_at_prompt && session.owes_reply => false,
            _ if self.is_for_next && is_as_at_start => false,
            _ if !self.states.is_empty() => self.states.contains(&session.state),
            _ if self.is_for_next => is_at_prompt && session.reason() != Reason::New,
            State::Unspecified => false,
            state if self.ids.is_empty() => state == State::Waiting,
            state => state != State::Working,
        }
    }

    /// Takes in one snapshot, and returns whether the wait is over.
    fn observe(&mut self, envelope: &Option<Envelope>, sessions: &[Session]) -> bool {
        self.seen_live.extend(sessions.iter().filter(|session| session.live).map(|session| session.id.clone()));
        self.at_start.get_or_insert_with(|| sessions.iter().map(|it| (it.id.clone(), spell(it))).collect());
        let found: Vec<_> = if self.ids.is_empty() {
            let leads = sessions.iter().filter(|it| it.depth == 0 && self.seen_live.contains(&it.id));
            leads.filter(|lead| self.is_wanted(lead)).cloned().collect()
        } else {
            let gone = |id: &String| Session { id: id.clone(), ..Session::default() };
            let open = self.ids.iter().filter(|id| self.done.iter().all(|(_, done)| done.id != **id));
            let open = open.map(|id| sessions.iter().find(|it| it.id == *id).map_or_else(|| gone(id), Session::clone));
            open.filter(|session| !session.live || self.is_wanted(session)).collect()
        };
        let wanted = if self.is_for_any { 1 } else { self.ids.len() };
        self.done.extend(found.into_iter().map(|session| (envelope.clone(), session)).take(wanted));
        self.done.len() >= wanted
    }

    async fn wait(&mut self, connection: &Connection) -> Result<Response<()>, Status> {
        let request = v1::WatchAgentsRequest { query: Some(self.query.clone()) };
        let mut snapshots = connection.views().watch_agents(request).await?.into_inner();
        while let Some(snapshot) = snapshots.message().await? {
            if self.observe(&snapshot.envelope, &snapshot.data.unwrap_or_default().sessions) {
                return Ok(Response::new(()));
            }
        }
        Err(Status::unavailable("the watch ended"))
    }
}
