//! Does the reading that the inbox needs before it reports a session as dead.

use std::path::PathBuf;
use std::sync::Arc;

use driga_agents::walk;
use driga_host::processes::system;
use driga_host::{json_file, log};
use driga_model::evidence::{ProcessId, SessionKey, State, Transcript, Turn};
use driga_model::inbox::{Inbox, Stops};
use driga_model::state::{self, Clock, Session, Sessions};
use driga_model::terminals::Terminals;
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use driga_proto::v1::Mode;

use crate::live::Live;
use crate::monitored::Monitored;
use crate::prompt_history::PromptHistory;

pub struct Deaths {
    pub stops: Arc<Stops>,
    /// A file and not the store, because a private collector can stop a session too.
    stops_file: PathBuf,
    /// The shared collector has seen a session end, and has yet to write that down.
    has_unsaved_ends: bool,
}

impl Deaths {
    pub fn new(paths: &Paths) -> Self {
        let stops_file = paths.data_dir.join("stopped.json");
        let mut deaths = Self { stops: Arc::default(), stops_file, has_unsaved_ends: false };
        deaths.read_stops();
        deaths
    }

    /// Notes when a shared collector first ran. A session that died before then may have been stopped on purpose.
    pub fn begin_recording(&mut self, now: Millis) {
        if self.stops.began_at.is_none() {
            Arc::make_mut(&mut self.stops).began_at = Some(now);
            self.write_stops();
        }
    }

    pub fn note_stopping(&mut self, live: &Live, processes: &[ProcessId], now: Millis) {
        let running = live.presences().filter(|presence| !presence.departed);
        let ending = running.filter(|it| it.host.or(it.process).is_some_and(|process| processes.contains(&process)));
        let ending: Vec<_> = ending.map(|presence| presence.session).collect();
        Arc::make_mut(&mut self.stops).add_ends(ending.iter().map(|&session| (session, now)));
        self.note_settled(ending, now);
    }

    /// Notes which of the `earlier` leads have gone, and dates every session that has ended.
    pub fn note_ends(&mut self, earlier: &Sessions, sessions: &mut Sessions, mode: Mode, now: Millis) {
        let was_seen = |it: &&Session| it.parent().is_none() && it.live_presence().is_some_and(|it| !it.is_unseen);
        let has_gone = |it: &&Session| !sessions.get(&it.key).is_some_and(Session::is_live);
        let ended: Vec<_> = earlier.values().filter(was_seen).filter(has_gone).collect();
        if !ended.is_empty() {
            Arc::make_mut(&mut self.stops).add_ends(ended.iter().map(|session| (session.key, now)));
            self.has_unsaved_ends |= mode == Mode::Collector;
        }
        // A write holds up the engine, so an idle session's end waits for another write or the collector's exit.
        if ended.iter().any(|session| session.turn() == Turn::Open) {
            self.save_ends();
        }
        self.stops.date_ends(sessions);
    }

    pub fn save_ends(&mut self) {
        if std::mem::take(&mut self.has_unsaved_ends) {
            self.read_stops();
            self.write_stops();
        }
    }

    pub fn note_settled(&mut self, sessions: Vec<SessionKey>, at: Millis) {
        if !sessions.is_empty() {
            self.read_stops();
            sessions.into_iter().for_each(|session| Arc::make_mut(&mut self.stops).add(session, at));
            self.write_stops();
        }
    }

    /// `news` are the transcripts that have changed since the last call.
    pub fn report(
        &mut self,
        inbox: &mut Inbox,
        live: &mut Live,
        sessions: &Sessions,
        news: &[Arc<Transcript>],
        terminals: &Terminals,
        clock: Clock,
    ) {
        if live.processes.failure.is_some() {
            return;
        }
        let is_undecided = |process| terminals.runs.undecided(clock.now).any(|run| run.process == process);
        let is_running = |it: ProcessId| is_undecided(it) || system::entry(it.pid).is_some_and(|entry| entry.id == it);
        let mut history = PromptHistory::default();
        for suspect in inbox.suspects(sessions, news, is_running, clock.now) {
            if terminals.cut_off.iter().any(|it| it.session == suspect.key) {
                continue;
            }
            let session = read_again(suspect.key, live, news, clock);
            let mut was_quit = |it: &Session| {
                it.verdict.state == State::Dead
                    && it.transcript().is_some_and(|it| history.shows_quit(it, it.turn_at, live))
            };
            if let Some(session) =
                session.filter(|session| session.possible_runners(sessions).next().is_none() && !was_quit(session))
            {
                self.read_stops();
                let workers: Vec<_> =
                    live.files.all().chain(news).filter(|it| it.parent == Some(suspect.key)).cloned().collect();
                inbox.judge_death(suspect, &session, &workers, &self.stops, clock.now);
            }
        }
    }

    /// A damaged file costs at most a needless item, and is replaced by the next write.
    fn read_stops(&mut self) {
        Arc::make_mut(&mut self.stops).absorb(json_file::read(&self.stops_file).ok().flatten().unwrap_or_default());
    }

    fn write_stops(&self) {
        if let Err(error) = json_file::write(&self.stops_file, &*self.stops) {
            log(&format!("drigad: {error:#}"));
        }
    }
}

/// A session that is not live, as its files are now. Its last records may come after the news of its exit.
fn read_again(key: SessionKey, live: &mut Live, news: &[Arc<Transcript>], clock: Clock) -> Option<Session> {
    let resolve = |transcripts, live: &Live| state::resolve(transcripts, live.presences(), &[], clock).remove(&key);
    let known: Vec<_> = live.files.all().chain(news).filter(|it| it.session == Some(key)).cloned().collect();
    let session = resolve(known.clone(), live)?;
    let has_it = |agent: &&Monitored| agent.found.presences.iter().any(|it| it.session == key);
    let mut monitors = live.agents.iter().filter(|agent| agent.source.name() == session.agent());
    let agent = monitors.clone().find(has_it).or_else(|| monitors.next())?;
    let mut paths: Vec<_> = known.iter().filter(|it| !it.gone).map(|it| it.path.clone()).collect();
    if let Some(id) = session.native_id().filter(|_| known.is_empty()) {
        let all = agent.roots.iter().flat_map(|root| walk::walk(agent.source, root, root, false).transcripts);
        paths.extend(all.filter(|path| path.file_stem().is_some_and(|stem| stem == id.as_str())));
    }
    let gone = known.iter().map(|transcript| Arc::new(Transcript { gone: true, ..Transcript::clone(transcript) }));
    // Of two readings of one file, the first counts.
    resolve(live.files.load(agent.source, &paths).into_iter().chain(gone).collect(), live)
}
