//! The engine's loop: it takes commands, decides what to look at again, and publishes the result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use driga_host::exits::Exits;
use driga_host::{Waker, containers, guarded_folders};
use driga_proto::gap;
use driga_proto::time::{self, Millis};
use driga_proto::v1::{Gap, Mode};
use rustc_hash::FxHashSet;
use tokio::sync::{oneshot, watch};

use crate::cadence::*;
use crate::clock::Clocks;
use crate::command::{Command, Event, Freshness};
use crate::config_file::ConfigFile;
use crate::follower::Follower;
use crate::handle::Handle;
use crate::history::Rescan;
use crate::mailbox::Mailbox;
use crate::snapshot::Snapshot;
use crate::state::State;

pub struct Engine {
    state: State,
    config_file: ConfigFile,
    mailbox: Mailbox<Command>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    state_revisions: watch::Sender<u64>,
    waker: Waker,
    exits: Exits,
    /// A private collector follows nothing until someone watches.
    follower: Option<Follower>,
    /// Callers that wait for a large file or another program, each with the time at which it stops waiting.
    waiting: Vec<(Instant, oneshot::Sender<Arc<Snapshot>>)>,
    viewers: u32,
    /// A file event has suggested a new process.
    wants_processes: bool,
    /// The folders that macOS kept closed at the last step.
    closed_folders: Vec<Gap>,
    clocks: Clocks,
    sampled_processes: LastRun,
    checked_uncertain_calls: LastRun,
    checked_config: LastRun,
    polled: LastRun,
}

/// What one batch of commands calls for.
#[derive(Default)]
struct Work {
    changed_files: FxHashSet<PathBuf>,
    /// The watches must be set up afresh, and every file looked at.
    restart: bool,
    sample_processes: bool,
    /// What the batch's refreshes ask for, taken together.
    freshness: Freshness,
    /// The sessions must be judged again, even if no monitor is stale.
    judge: bool,
    /// Tokens or times have changed. A watch shows that within two seconds.
    figures_changed: bool,
    /// A state, a prompt or an item has changed. A watch shows that at once.
    state_changed: bool,
}

impl Engine {
    pub(crate) fn new(
        state: State,
        config_file: ConfigFile,
        waker: Waker,
        mailbox: Mailbox<Command>,
    ) -> (Self, Handle) {
        let (snapshots, published) = watch::channel(Arc::new(state.snapshot(0, Vec::new(), 0)));
        let state_revisions = watch::Sender::new(0);
        let handle =
            Handle { mailbox: mailbox.clone(), snapshots: published, state_revisions: state_revisions.subscribe() };
        let on_exit = handle.clone();
        let engine = Self {
            state,
            config_file,
            mailbox,
            snapshots,
            state_revisions,
            waker,
            exits: Exits::new(tokio::runtime::Handle::current(), move || on_exit.resample_processes()),
            follower: None,
            waiting: Vec::new(),
            viewers: 0,
            wants_processes: false,
            closed_folders: Vec::new(),
            clocks: Clocks::default(),
            sampled_processes: LastRun::default(),
            checked_uncertain_calls: LastRun::default(),
            checked_config: LastRun::default(),
            polled: LastRun::default(),
        };
        (engine, handle)
    }

    /// Returns when asked to stop, having told the history's writer to stop too.
    pub fn run(mut self) {
        while self.step(self.mailbox.receive(self.rest())) {}
        self.mailbox.close();
        self.state.deaths.save_ends();
        self.state.history.stop();
    }

    /// Returns false when asked to stop.
    fn step(&mut self, commands: Vec<Command>) -> bool {
        let (mut work, mut actions) = (Work::default(), Vec::new());
        for command in commands {
            match command {
                Command::Observe(event) => self.note(event, &mut work),
                Command::Act(action) => {
                    self.state.prepare(&action);
                    actions.push(action);
                }
                Command::Refresh(freshness, reply) => {
                    work.freshness.sessions |= freshness.sessions;
                    work.freshness.samples |= freshness.samples;
                    work.freshness.processes |= freshness.processes;
                    work.freshness.history |= freshness.history;
                    self.waiting.push((Instant::now() + freshness.patience, reply));
                }
                Command::Stop => return false,
            }
        }
        self.check_surroundings(&mut work);
        self.find_stale(&mut work);
        self.follow_containers(&mut work);
        self.judge(&mut work);

        (work.judge, work.state_changed) = (!actions.is_empty(), work.state_changed || !actions.is_empty());
        let replies: Vec<_> = actions.into_iter().filter_map(|action| self.state.act(action)).collect();
        self.judge(&mut work);
        self.publish(&work);
        replies.into_iter().for_each(|reply| reply());

        let (is_complete, now) = (!self.is_awaiting_evidence(), Instant::now());
        for (_, reply) in self.waiting.extract_if(.., |(deadline, _)| is_complete || *deadline <= now) {
            let _ = reply.send(self.snapshots.borrow().clone());
        }
        true
    }

    fn note(&mut self, event: Event, work: &mut Work) {
        match event {
            Event::FilesChanged(paths) => work.changed_files.extend(paths),
            Event::FileEventsLost => work.restart = true,
            Event::ProcessesChanged => work.sample_processes = true,
            Event::MonitorWoke => self.state.live.mark_stale(|_| true),
            Event::BackgroundRead(read) => {
                work.changed_files.insert(self.state.live.files.finish(*read));
                self.state.live.mark_stale(|_| true);
            }
            Event::Imported(mut transcripts) => {
                self.state.imported.append(&mut transcripts);
                work.judge |= self.follower.is_some();
            }
            Event::FiguresSaved => work.figures_changed = true,
            Event::StoreReopened(contents) => {
                self.state.inbox.restore(contents.items, contents.began_at);
                self.state.imported.extend(contents.recent);
                (work.judge, work.state_changed) = (true, true);
            }
            Event::Changed => (work.judge, work.state_changed) = (work.judge || self.follower.is_some(), true),
            Event::Viewers(change) => {
                self.viewers = self.viewers.saturating_add_signed(change);
                work.figures_changed = true;
            }
        }
    }

    /// Looks at the clock, the configuration and the roots, and starts following files if they call for it.
    fn check_surroundings(&mut self, work: &mut Work) {
        if self.clocks.has_jumped() {
            (self.state.inbox.woke_at, work.restart) = (time::now(), true);
            self.state.history.prune_soon();
        }
        let were_closed = std::mem::replace(&mut self.closed_folders, guarded_folders::gaps());
        work.state_changed |= were_closed != self.closed_folders;
        // A folder that has opened may hold any part of a root.
        work.restart |= were_closed.iter().any(|folder| !self.closed_folders.contains(folder));
        let is_due = work.freshness.samples || self.checked_config.is_older(self.pick(CONFIGURATION));
        let (state, new_config) = (&mut self.state, is_due.then(|| self.config_file.poll()).flatten());
        let is_reconfigured = new_config.is_some();
        if let Some(config) = new_config {
            (state.config, state.config_revision) = (Arc::new(config), state.config_revision + 1);
        }
        // At every step, since a monitor that looked into a hung root would never return.
        if state.live.check_roots(&state.installation.paths, &state.config) || is_reconfigured {
            state.live.reconfigure(&state.installation.paths, &state.config, &self.waker);
            state.history.configure(&state.config, state.live.history_roots.clone());
            (work.restart, work.state_changed) = (true, true);
        }
        self.follow_containers(work);
        if is_due {
            self.checked_config.mark();
            work.restart = work.restart || self.follower.as_ref().is_some_and(Follower::has_new_root);
        }
        if self.should_follow() && (work.restart || self.follower.is_none()) {
            self.follow_afresh();
            work.sample_processes = true;
        }
        self.state.history.set_followed(self.follower.is_some() && !self.is_polling());
    }

    fn follow_afresh(&mut self) {
        // The old watches go first, since they count against the same limit. The scan finds what falls between.
        self.follower = None;
        self.follower = Some(Follower::start(self.state.live.history_roots.clone(), self.reporter()));
        self.state.history.rescan(Rescan::Restart);
        self.state.live.invalidate_file_lists();
        self.state.live.files.may_defer = true;
    }

    /// A sample of the process table may have opened a container or let one go, and a root in one may hang at any time.
    fn follow_containers(&mut self, work: &mut Work) {
        let state = &mut self.state;
        if state.live.follow_containers(&state.installation.paths, &state.config, &self.waker) {
            // The watches come first, so that nothing falls between them and the scan.
            self.follower.iter_mut().for_each(|follower| follower.change_roots(state.live.history_roots.clone()));
            state.history.change_roots(state.live.history_roots.clone());
            state.live.mark_stale(|_| true);
            (work.judge, work.state_changed) = (true, true);
        }
    }

    /// Passes file events on to the engine, in batches.
    fn reporter(&self) -> impl FnMut(Option<Vec<PathBuf>>) + Send + use<> {
        let (mailbox, mut due) = (self.mailbox.clone(), Instant::now());
        move |paths| {
            let now = Instant::now();
            if due <= now {
                due = now.max(due + COALESCE);
            }
            mailbox.send_by(Command::Observe(paths.map_or(Event::FileEventsLost, Event::FilesChanged)), due);
        }
    }

    /// Reads the changed files, takes the samples that are due, and marks the monitors that must run again.
    fn find_stale(&mut self, work: &mut Work) {
        let Freshness { sessions: is_asked, samples, processes, .. } = work.freshness;
        let is_one_off = is_asked && samples;
        let is_polling = self.is_polling() && (is_one_off || self.polled.is_older(self.pick(POLL)));
        if processes || is_polling || (is_asked && self.follower.is_none()) {
            self.state.live.invalidate_file_lists();
            work.sample_processes = true;
        }
        // A recent sample has found any containers already.
        let may_miss_containers = self.follower.is_none() && self.sampled_processes.is_older(RESAMPLE);
        if work.freshness.history && may_miss_containers && !work.sample_processes {
            work.sample_processes = self.state.live.has_contained_agents();
        }
        if is_polling {
            self.polled.mark();
            self.state.history.rescan(Rescan::Poll);
        }
        let has_news = |it: &&mut Follower| !work.changed_files.is_empty() || it.next_look() == Some(Duration::ZERO);
        if let Some(follower) = self.follower.as_mut().filter(has_news) {
            let follow_up = follower.apply(&work.changed_files, &mut self.state.live, &self.state.sessions);
            (self.wants_processes, work.judge) = (self.wants_processes || follow_up.sample_processes, true);
            if follow_up.directory_lost || (follow_up.directory_changed && self.state.history.has_unreadable()) {
                self.state.history.rescan(Rescan::DirectoryChanged);
            }
        }

        let sample_after = match (is_one_off || (samples && work.freshness.history), self.wants_processes) {
            (true, true) => Duration::ZERO,
            (true, false) => PROCESS_TABLE.watched,
            (false, _) => self.sample_interval(),
        };
        if work.sample_processes || (self.follower.is_some() && self.sampled_processes.is_older(sample_after)) {
            self.state.live.sample_processes(&self.state.installation.paths, &self.state.config);
            self.state.history.check_unwatched();
            self.sampled_processes.mark();
            (self.wants_processes, work.state_changed) = (false, true);
        }
        let check_after = self.uncertain_call_interval().map(|interval| if is_one_off { RESAMPLE } else { interval });
        if check_after.is_some_and(|interval| self.checked_uncertain_calls.is_older(interval)) {
            self.checked_uncertain_calls.mark();
            self.state.live.mark_stale(|agent| agent.found.uncertain_since.is_some());
        }
        work.judge |= until(self.state.due_at).is_some_and(|left| left.is_zero());
        // The monitors of a private collector are stale from the start, and stay so until sessions are asked for.
        work.judge |= self.state.live.is_stale() && self.state.live.processes.sampled_at.is_some();
    }

    fn judge(&mut self, work: &mut Work) {
        if !std::mem::take(&mut work.judge) {
            return;
        }
        let monitors_run = self.state.live.is_stale();
        (work.state_changed, work.figures_changed) = (self.state.judge() || work.state_changed, true);
        let Some(follower) = self.follower.as_mut().filter(|_| monitors_run) else { return };
        follower.follow_open_files(&self.state.live);
        if follower.watch_workers(&self.state.live) {
            (self.waker)();
        }
        let running = self.state.live.presences().filter(|presence| !presence.departed);
        let running = running.flat_map(|presence| [presence.process, presence.host]).flatten();
        self.exits
            .await_only(running.chain(self.state.terminals.awaited()).chain(containers::signs_of_life()).collect());
    }

    fn publish(&mut self, work: &Work) {
        let (own_gaps, last) = (self.own_gaps(), self.snapshots.borrow().clone());
        let state_changed = work.state_changed || own_gaps != last.own_gaps;
        if state_changed || work.figures_changed {
            let snapshot = self.state.snapshot(last.state_revision + u64::from(state_changed), own_gaps, self.viewers);
            self.snapshots.send_replace(Arc::new(snapshot));
        }
        if state_changed {
            self.state_revisions.send_replace(last.state_revision + 1);
        }
    }

    fn own_gaps(&self) -> Vec<Gap> {
        let paths = &self.state.installation.paths;
        let watcher = self.follower.iter().filter_map(|Follower { watcher, .. }| {
            let cause = watcher.failure.as_ref()?;
            Some(gap(
                "watcher",
                format!("cannot watch files ({cause}), so Driga polls and changes show late"),
                watcher.fix(),
            ))
        });
        let large = self.state.live.files.in_progress().min().map(|path| {
            let message = format!("still reading {}, so its session may be out of date", paths.abbreviate(path));
            gap("transcripts", message, "Ask again in a moment")
        });
        let roots = self.state.live.unresponsive_roots.iter().map(|root| {
            let message = format!("{} does not answer, so its sessions are not read", paths.abbreviate(root));
            gap("roots", message, "Reconnect that file system, or take it out of [roots]")
        });
        let hung = containers::all().into_iter().filter(|it| it.has_unresponsive_root()).map(|it| {
            let message = format!("a mount in the container {} does not answer, so its sessions are not read", it.name);
            gap("containers", message, "Reconnect that file system, or restart the container")
        });
        self.config_file
            .gap(paths, &self.state.config)
            .into_iter()
            .chain(roots)
            .chain(hung)
            .chain(watcher)
            .chain(large)
            .collect()
    }

    fn is_awaiting_evidence(&self) -> bool {
        let live = &self.state.live;
        live.files.in_progress().next().is_some() || live.answer_due_at(time::now()).is_some()
    }

    /// How long the engine may sleep if nothing happens.
    fn rest(&self) -> Duration {
        if self.should_follow() && self.follower.is_none() {
            return Duration::ZERO;
        }
        let following = [
            Some(self.sampled_processes.left_of(self.sample_interval())),
            Some(self.checked_config.left_of(self.pick(CONFIGURATION))),
            self.is_polling().then(|| self.polled.left_of(self.pick(POLL))),
            self.uncertain_call_interval().map(|interval| self.checked_uncertain_calls.left_of(interval)),
            until(self.state.due_at),
            self.follower.as_ref().and_then(Follower::next_look),
        ];
        let deadlines = self.waiting.iter().map(|(deadline, _)| deadline.saturating_duration_since(Instant::now()));
        let answer = until(self.state.live.answer_due_at(time::now())).filter(|_| !self.waiting.is_empty());
        let following = following.into_iter().flatten().filter(|_| self.follower.is_some());
        following.chain(deadlines).chain(answer).min().unwrap_or(PRUNE)
    }

    fn should_follow(&self) -> bool {
        self.state.installation.mode == Mode::Collector || self.viewers > 0 || self.follower.is_some()
    }

    fn is_polling(&self) -> bool {
        self.follower.as_ref().is_some_and(|follower| follower.watcher.failure.is_some())
    }

    fn pick(&self, cadence: Cadence) -> Duration {
        if self.viewers > 0 { cadence.watched } else { cadence.unwatched }
    }

    fn sample_interval(&self) -> Duration {
        match (self.wants_processes, containers::is_any_lingering()) {
            (true, _) => RESAMPLE,
            (false, true) => containers::LINGERS_FOR,
            (false, false) => self.pick(PROCESS_TABLE),
        }
    }

    /// The older the uncertain call, the less often it is looked at.
    fn uncertain_call_interval(&self) -> Option<Duration> {
        let since = self.state.live.observations().filter_map(|found| found.uncertain_since).max()?;
        let interval = Duration::from_millis(time::now().abs_diff(since) / 4);
        Some(interval.clamp(NEW_UNCERTAIN_CALL, self.pick(UNCERTAIN_CALL)))
    }
}

fn until(time: Option<Millis>) -> Option<Duration> {
    Some(Duration::from_millis(time?.saturating_sub(time::now()).try_into().unwrap_or(0)))
}
