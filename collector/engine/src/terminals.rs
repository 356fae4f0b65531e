//! Keeps the record of the sessions that are open in terminals, and finds those that were cut off.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use driga_agents::processes::{AgentProcess, Processes};
use driga_host::files::Stamp;
use driga_host::processes::{Entry, MOST_ANCESTORS, system, variables};
use driga_host::{json_file, log, tmux};
use driga_model::capture::Policy;
use driga_model::evidence::{ProcessId, SessionKey, Transcript};
use driga_model::inbox::{Inbox, Stops};
use driga_model::state::{Session, Sessions};
use driga_model::terminals::{Ending, Present, Run, Runs, SHUTDOWN_LASTS, Stage, Terminals, Window};
use driga_proto::paths::Paths;
use driga_proto::time::Millis;
use driga_proto::v1::Mode;

use crate::live::Live;
use crate::prompt_history::PromptHistory;

const WINDOW_NAME_FRESH_FOR: Duration = Duration::from_secs(10);
/// The sessions that one event cuts off go one by one, and its item waits this long so that its alert counts them all.
const COUNTED_AFTER: Millis = 500;

pub struct TerminalRecord {
    pub current: Terminals,
    /// Writes the record on another thread. A private collector only reads it.
    saver: Option<mpsc::Sender<Arc<Runs>>>,
    was_watching: bool,
    pub due_at: Option<Millis>,
}

impl TerminalRecord {
    /// A file and not the store, because a private collector needs it too. A damaged one is replaced by the next write.
    pub fn open(paths: &Paths, mode: Mode) -> Self {
        let file = paths.data_dir.join("terminals.json");
        let runs = Arc::new(json_file::read(&file).ok().flatten().unwrap_or_default());
        let saver = (mode == Mode::Collector).then(|| start_saver(file));
        Self { current: Terminals { runs, ..Terminals::default() }, saver, was_watching: false, due_at: None }
    }

    /// Whether there is anything to do although no monitor has run.
    pub fn is_due(&self, news: &[Arc<Transcript>], now: Millis) -> bool {
        let is_first_turn = |it: &Arc<Transcript>| {
            let run = it.session.and_then(|session| self.current.runs.of(session));
            run.is_some_and(|run| run.stage == Stage::Open && run.transcript.is_none())
        };
        self.due_at.is_some_and(|at| at <= now) || news.iter().any(is_first_turn)
    }

    pub fn update(&mut self, live: &mut Live, sessions: &Sessions, stops: &Stops, inbox: &mut Inbox, now: Millis) {
        if live.processes.sampled_at.is_none() || live.processes.failure.is_some() {
            self.due_at = None;
            return;
        }
        let (mut runs, table) = (Runs::clone(&self.current.runs), live.processes.clone());
        // While sessions are going, the last sample is too old to go by.
        let is_sample_current = self.due_at.is_none();
        let is_running = |process: ProcessId| {
            let is_it = |entry: &Entry| entry.id == process;
            (is_sample_current && table.get(process.pid).is_some_and(is_it))
                || system::entry(process.pid).as_ref().is_some_and(is_it)
        };
        let present = Present {
            now,
            boot: system::boot_id(),
            booted_at: system::booted_at(),
            is_running: &is_running,
            was_watching: self.was_watching,
        };
        let mut history = PromptHistory::default();
        self.due_at = runs.settle(&present, |run| ending(run, live, &mut history));

        let is_live = |key: SessionKey| sessions.get(&key).is_some_and(Session::is_live);
        for session in sessions.values().filter(|session| session.parent().is_none()) {
            if let Some(run) = self.open_run(session, &runs, live, now) {
                runs.note_open(run, is_live);
            }
        }

        runs.note_left_behind(sessions, stops, &present);

        let is_recent = |run: &Run, within: Millis| run.is_cut_off() && (0..within).contains(&(now - run.seen_at));
        let is_exiting = |run: &Run| is_recent(run, SHUTDOWN_LASTS) && run.runs(run.process, &present);
        let are_more_exiting =
            self.was_watching && runs.iter().any(|run| is_recent(run, COUNTED_AFTER) || is_exiting(run));
        if are_more_exiting {
            self.due_at = self.due_at.into_iter().chain([now + COUNTED_AFTER / 4]).min();
        }
        let cut_off = runs.offered(sessions, stops, now);
        if !are_more_exiting {
            inbox.offer_restore(&cut_off, now);
        }
        self.current.is_settling = are_more_exiting || runs.undecided(now).next().is_some();
        (self.current.cut_off, self.was_watching) = (Arc::new(cut_off), true);
        if runs != *self.current.runs {
            self.current.runs = Arc::new(runs);
            self.saver.iter().for_each(|saver| drop(saver.send(self.current.runs.clone())));
        }
    }

    /// The processes whose exits are news.
    pub fn awaited(&self) -> impl Iterator<Item = ProcessId> {
        let open = self.current.runs.iter().filter(|run| run.stage == Stage::Open);
        open.flat_map(|run| [Some(run.process), run.host]).flatten()
    }

    /// The session's run, if the user has it open in a terminal.
    fn open_run(&self, session: &Session, runs: &Runs, live: &mut Live, now: Millis) -> Option<Run> {
        let presence = session.live_presence().filter(|it| !it.is_scripted && session.native_id().is_some())?;
        let known = runs.of(session.key).filter(|run| run.stage == Stage::Open);
        let id = known.filter(|_| presence.host.is_some()).map(|run| run.process).or(presence.terminal_process())?;
        let process = live.processes.agents().find(|it| it.id == id && it.tty.is_some())?.clone();
        let mut run = match known.filter(|run| run.process == id) {
            Some(known) => Run { seen_at: now, ..known.clone() },
            None => new_run(session.key, &process, &live.processes, now)?,
        };
        let transcript = session.transcripts.iter().find(|it| !it.gone && it.has_conversation());
        run.transcript = transcript.map(|it| it.path.clone()).or(run.transcript);
        if let Some((socket, tty)) =
            process.tmux_socket.as_ref().zip(process.tty.as_ref()).filter(|_| self.saver.is_some())
        {
            let (pane, _) = live.pane_titles.pane(socket, tty, process.started_at, WINDOW_NAME_FRESH_FOR);
            run.window = pane.and_then(|pane| window(socket, &pane)).or(run.window);
        }
        Some(run)
    }
}

fn start_saver(file: PathBuf) -> mpsc::Sender<Arc<Runs>> {
    let (sender, records) = mpsc::channel::<Arc<Runs>>();
    std::thread::spawn(move || {
        while let Ok(runs) = records.recv() {
            if let Err(error) = json_file::write(&file, &*records.try_iter().last().unwrap_or(runs)) {
                log(&format!("drigad: {error:#}"));
            }
        }
    });
    sender
}

/// None for a script's run, and for an agent that another agent started.
fn new_run(session: SessionKey, process: &AgentProcess, table: &Processes, now: Millis) -> Option<Run> {
    let reopening = driga_agents::named(&process.agent)?.reopening().filter(|it| !it.is_headless(process))?;
    let own = table.get(process.id.pid)?;
    let ancestors = || std::iter::successors(Some(own), |entry| table.get(entry.parent)).take(MOST_ANCESTORS);
    if ancestors().any(|it| it.group != own.group && table.agents().any(|agent| agent.id == it.id)) {
        return None;
    }
    // A shell gives each command a process group of its own.
    let is_job = ancestors().any(|it| it.terminal == own.terminal && it.group != own.group);
    Some(Run {
        session,
        agent: process.agent.clone(),
        boot: system::boot_id().into(),
        process: process.id,
        started_at: process.started_at,
        host: ancestors().find(|it| it.terminal != own.terminal).map(|it| it.id),
        is_in_tmux: process.tmux_socket.is_some(),
        has_shell: is_job || variables(own.id.pid, [tmux::SCRIPT_VARIABLE])[0].is_some(),
        window: None,
        transcript: None,
        options: reopening.given(&reopening.arguments(process), process.cwd.as_deref()),
        seen_at: now,
        stage: Stage::Open,
        is_inferred: false,
    })
}

fn window(socket: &Path, pane: &tmux::Pane) -> Option<Window> {
    let (session, name) = (Policy::name(&pane.session_name)?, Policy::name(&pane.window_name).unwrap_or_default());
    Some(Window { socket: socket.into(), session, name, index: pane.window_index })
}

fn ending(run: &Run, live: &mut Live, history: &mut PromptHistory) -> Ending {
    let Some((path, source)) = run.transcript.as_ref().zip(driga_agents::named(&run.agent)) else {
        return Ending::default();
    };
    // Each private collector asks again about the runs that were cut off, and must not read their files for nothing.
    let has_changed = || path.metadata().is_ok_and(|it| Stamp::of(&it).modified_at() > run.seen_at + SHUTDOWN_LASTS);
    if run.is_cut_off() && !has_changed() {
        return Ending::default();
    }
    // A large transcript is not read at once, and then says nothing.
    let transcript = live.files.load(source, std::slice::from_ref(path)).pop();
    Ending {
        is_resumable: source.reader().stamp(path).is_some(),
        was_quit: transcript.as_ref().is_some_and(|it| history.shows_quit(it, Some(run.started_at), live)),
        active_at: transcript.as_ref().and_then(|it| it.active_at),
        prompted_at: transcript.as_ref().and_then(|it| it.prompted_at),
        is_closed: transcript.is_some_and(|it| it.closed),
    }
}
