//! The thread that owns the store. It imports the history in slices, and between them does the jobs that it is sent.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow};
use driga_host::{heap, log};
use driga_model::capture::Policy;
use driga_model::config::Config;
use driga_model::inbox::NEWS_FOR;
use driga_proto::time::{self, Millis};
use driga_proto::v1::Mode;
use driga_store::{Fault, Files, Items, SqliteStore, Store, chat, is_damage};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::coverage::Coverage;
use super::handle::{History, Shared};
use super::importer::Importer;
use super::job::{Contents, Job, News, Rescan, Status, Write};
use super::listings::Listings;
use super::scan::{Reach, scan, scan_in_background};
use crate::cadence::{COMMIT, LastRun, PRUNE, RESCAN};
use crate::snapshot::{Installation, Roots, roots_only_in};

/// The backlog is read in slices of about this size.
const SLICE_BYTES: u64 = 8 << 20;

pub struct Writer {
    shared: Arc<Shared>,
    installation: Arc<Installation>,
    status: watch::Sender<Arc<Status>>,
    report: Box<dyn Fn(News) + Send>,
    importer: Importer,
    coverage: Coverage,
    listings: Listings,
    roots: Arc<Roots>,
    retention: Millis,
    /// The shared collector keeps the whole history, from when it begins to follow the files.
    always_kept: Option<Reach>,
    began_at: Millis,
    writes_applied: u64,
    /// How often the database has been reopened.
    reopened: u64,
    /// The callers to answer after the next commit.
    flushes: Vec<oneshot::Sender<()>>,
    /// Readers have yet to see some tokens or costs.
    has_new_figures: bool,
    committed: LastRun,
    pruned: LastRun,
}

impl Writer {
    pub(crate) fn open(
        mut store: Box<dyn Store>,
        installation: Arc<Installation>,
        config: &Config,
        report: impl Fn(News) + Send + 'static,
    ) -> Result<(Self, History, Contents)> {
        let policy = config.capture_text;
        let contents =
            prepare(&mut *store, policy).or_else(|error| recover(&mut *store, Fault::Failed(error), policy))?;
        let (status, published) = watch::channel(Arc::new(Status {
            progress: None,
            read_since: Millis::MAX,
            gaps: Vec::new(),
            unreadable: Default::default(),
            is_behind: false,
            clock_lead: 0,
            quotas: store.kept_quotas().into(),
            policy,
            began_at: contents.began_at,
            writes: 0,
            reopened: 0,
        }));
        let readers = store.database().map(|database| database.readers()).unwrap_or_default();
        let (mailbox, writes_sent, is_followed) = Default::default();
        let store = Mutex::new(store);
        let shared = Arc::new(Shared { mailbox, store, status: published, readers, writes_sent, is_followed });
        let mailbox = shared.mailbox.clone();
        let listings = Listings::new(Arc::new(move || mailbox.send(Job::Rescan(Rescan::DirectoryChanged))));
        let mut writer = Self {
            shared: shared.clone(),
            installation,
            status,
            report: Box::new(report),
            importer: Importer::new(policy),
            coverage: Coverage::default(),
            listings,
            roots: Arc::default(),
            retention: config.retention.millis,
            always_kept: None,
            began_at: contents.began_at,
            writes_applied: 0,
            reopened: 0,
            flushes: Vec::new(),
            has_new_figures: false,
            committed: LastRun::default(),
            pruned: LastRun::default(),
        };
        writer.publish(&mut **shared.store.lock(), false);
        Ok((writer, History(shared), contents))
    }

    /// Returns when the engine has stopped, or when the store fails for good.
    pub fn run(mut self) -> Result<()> {
        let outcome = self.work();
        self.shared.mailbox.close();
        outcome
    }

    fn work(&mut self) -> Result<()> {
        let (shared, mut rest) = (self.shared.clone(), PRUNE);
        loop {
            let jobs = shared.mailbox.receive(rest);
            let store = &mut **shared.store.lock();
            for job in jobs {
                if let Job::Stop = job {
                    return on_disk(store, SqliteStore::finish);
                }
                self.take(store, job).or_else(|error| self.recover(store, Fault::Failed(error)))?;
            }
            let mut failure = self.advance(store).err();
            rest = if failure.is_some() { Duration::ZERO } else { self.rest(store) };
            failure.take().map_or(Ok(()), |error| self.recover(store, Fault::Failed(error)))?;
        }
    }

    fn take(&mut self, store: &mut dyn Store, job: Job) -> Result<()> {
        match job {
            Job::Write(write) => {
                self.writes_applied += 1;
                self.write(store, write)?;
            }
            Job::Flush(reply) => self.flushes.push(reply),
            Job::Commit(reply) => self.durably(store, reply, |_| Ok(()))?,
            Job::RecordCleanup(action, reply) => {
                self.durably(store, reply, |store| on_disk(store, |it| it.put_cleanup(&action)))?
            }
            Job::RecordSummary(project, summary, reply) => {
                let is_allowed = summary.needs <= self.importer.policy;
                self.durably(store, reply, |it| if is_allowed { it.put_summary(&project, &summary) } else { Ok(()) })?;
            }
            Job::RecordTelemetry(sessions, reply) => self.durably(store, reply, |store| {
                sessions.iter().map(|(session, events)| on_disk(store, |it| it.add_telemetry(*session, events))).sum()
            })?,
            Job::Cover { reach, is_one_off, reply } => {
                let is_followed = self.shared.is_followed.load(Ordering::Relaxed);
                let is_old = self.coverage.last_scan.is_older(RESCAN) && !self.coverage.is_scanning();
                if is_one_off && (!is_followed || is_old) {
                    self.coverage.invalidate();
                }
                self.coverage.add((reach, reply));
                if is_one_off && is_followed {
                    self.importer.check_unwatched(store)?;
                }
            }
            Job::Rescan(Rescan::Restart) => {
                self.always_kept = (self.installation.mode == Mode::Collector).then_some(Reach::EVERYTHING);
                self.coverage.start_over();
            }
            // Do not queue a scan while one is running: a slow one would then repeat for ever.
            Job::Rescan(Rescan::Poll) if self.coverage.is_scanning() => {}
            Job::Rescan(Rescan::Poll | Rescan::DirectoryChanged) => self.coverage.invalidate(),
            Job::Scanned(reach, scan) => {
                self.coverage.finish_scan();
                self.has_new_figures = true;
                self.importer.take_in(store, *scan, &self.roots, reach)?;
            }
            Job::CheckUnwatched => self.importer.check_unwatched(store)?,
            Job::CheckDatabase if store.database().is_some_and(|database| database.has_moved()) => {
                log("drigad: the database was deleted or replaced, so it is opened again");
                self.recover(store, Fault::Moved)?;
            }
            Job::CheckDatabase => {}
            Job::Repair { error, reopened } if reopened == self.reopened => return Err(error),
            Job::Repair { .. } => {}
            Job::PruneSoon => self.pruned = LastRun::default(),
            Job::Stop => {}
        }
        Ok(())
    }

    fn write(&mut self, store: &mut dyn Store, write: Write) -> Result<()> {
        let policy = self.importer.policy;
        self.has_new_figures = true;
        match write {
            Write::Reading(read) => self.importer.adopt(store, *read),
            // The store keeps a change that it fails to apply, so every item must reach it, even after a failure.
            Write::Items(items) => items.iter().map(|item| store.put_item(item)).reduce(Result::and).unwrap_or(Ok(())),
            Write::Conversation(header, entries) => {
                let entries: Vec<_> = entries.iter().map(|entry| chat::under(entry, policy)).collect();
                on_disk(store, |it| it.put_conversation(&header.under(policy), &entries))
            }
            Write::Health(sample) => on_disk(store, |it| it.put_health(&sample)),
            Write::Configure { policy, retention, roots } => {
                if policy != self.importer.policy {
                    // These may hold text that is no longer allowed, and will be read again.
                    self.importer.news.clear();
                }
                (self.importer.policy, self.retention, self.roots) = (policy, retention, roots);
                self.pruned = LastRun::default();
                self.coverage.start_over();
                store.apply_policy(policy)
            }
            Write::ChangeRoots(roots) => self.change_roots(store, roots),
            Write::Load(files) => self.importer.load(store, files),
            Write::Reread(paths) => paths.iter().try_for_each(|path| store.file(path).map(drop)),
        }
    }

    /// Where the rest of the history is kept current, only the roots that have come or gone are looked at.
    fn change_roots(&mut self, store: &mut dyn Store, roots: Arc<Roots>) -> Result<()> {
        let earlier = std::mem::replace(&mut self.roots, roots);
        let Some(reach) = self.always_kept.filter(|_| !self.coverage.is_scanning()) else {
            self.coverage.start_over();
            return Ok(());
        };
        let (added, left) = (roots_only_in(&self.roots, &earlier), roots_only_in(&earlier, &self.roots));
        let is_concerned = |path: &Path| added.iter().chain(&left).any(|(_, root)| path.starts_with(root));
        let mut found = scan(&added, reach, store.stamps()?, &self.listings);
        found.missing.retain(|path| is_concerned(path));
        found.unreadable.extend(self.importer.unreadable.clone().into_iter().filter(|(path, _)| !is_concerned(path)));
        // This scan says nothing of how far back the other roots have been read.
        self.importer.take_in(store, found, &self.roots, Reach { since: Millis::MAX, ..reach })
    }

    /// Makes a change and commits it. The caller is told of any failure, and damage is repaired besides.
    fn durably<T>(
        &mut self,
        store: &mut dyn Store,
        reply: oneshot::Sender<Result<T>>,
        change: impl FnOnce(&mut dyn Store) -> Result<T>,
    ) -> Result<()> {
        let (answer, damage) =
            match change(store).and_then(|answer| on_disk(store, SqliteStore::commit).map(|()| answer)) {
                Err(error) if is_damage(&error) => {
                    (Err(anyhow!("the database is damaged ({error}); try again")), Err(error))
                }
                answer => (answer, Ok(())),
            };
        self.has_new_figures = true;
        self.publish(store, answer.is_ok());
        let _ = reply.send(answer);
        damage
    }

    /// Starts a scan if one is needed, reads a slice of the backlog, and commits if anyone waits or it is time.
    fn advance(&mut self, store: &mut dyn Store) -> Result<()> {
        if store.database().is_some_and(SqliteStore::take_dropped_files) {
            self.coverage.invalidate();
        }
        self.start_scan(store)?;
        let was_importing = self.importer.is_importing();
        self.take_ready();
        if was_importing && self.flushes.is_empty() {
            // With no files followed, this is a private collector that has only the one question to answer.
            let is_followed = self.shared.is_followed.load(Ordering::Relaxed);
            set_importing(store, true);
            self.importer.read_slice(store, if is_followed { SLICE_BYTES } else { 6 * SLICE_BYTES })?;
            self.has_new_figures = true;
            self.take_ready();
        }
        let is_idle = !self.importer.is_importing() && !self.coverage.is_scanning();
        if is_idle && self.always_kept.is_some() && self.pruned.is_older(PRUNE) {
            self.pruned.mark();
            on_disk(store, |it| it.prune(time::now(), self.retention))?;
            on_disk(store, |it| self.importer.projects.fix_the_rest(it))?;
        }
        if !self.importer.is_importing() {
            self.importer.projects.forget_directories();
        }

        let is_due = !self.importer.is_importing() || !self.flushes.is_empty() || self.committed.is_older(COMMIT);
        if is_due {
            self.committed.mark();
            on_disk(store, SqliteStore::save)?;
        }
        self.publish(store, is_due);
        self.flushes.drain(..).for_each(|reply| _ = reply.send(()));
        if was_importing && !self.importer.is_importing() && self.always_kept.is_some() {
            set_importing(store, false);
            heap::trim();
        }
        Ok(())
    }

    fn take_ready(&mut self) {
        self.flushes.extend(self.coverage.take_ready(|reach| !self.importer.has_backlog(reach.since)));
    }

    fn start_scan(&mut self, store: &mut dyn Store) -> Result<()> {
        let Some(reach) = self.coverage.next_scan(self.always_kept) else { return Ok(()) };
        let known = store.stamps().inspect_err(|_| self.coverage.finish_scan())?;
        let (roots, listings, mailbox) = (self.roots.clone(), self.listings.clone(), self.shared.mailbox.clone());
        scan_in_background(roots, reach, known, listings, move |found| mailbox.send(Job::Scanned(reach, found.into())));
        Ok(())
    }

    /// Publishes the status. The fields that describe the store's contents change only if those have been saved.
    fn publish(&mut self, store: &mut dyn Store, is_saved: bool) {
        if !self.importer.news.is_empty() && is_saved {
            (self.report)(News::Imported(std::mem::take(&mut self.importer.news)));
        }
        let (last, now) = (self.status.borrow().clone(), time::now());
        let quotas = store.kept_quotas().into();
        let mut database = store.database();
        let mut status = Status {
            quotas,
            progress: self.importer.progress(),
            gaps: database.as_mut().map(|it| it.gaps(&self.installation.paths)).unwrap_or_default(),
            unreadable: self.importer.unreadable.clone(),
            is_behind: database.as_ref().is_some_and(|it| it.is_behind()),
            clock_lead: database.map_or(0, |it| now - it.trusted_time(now)),
            reopened: self.reopened,
            began_at: self.began_at,
            ..Status::clone(&last)
        };
        if is_saved {
            status.read_since = last.read_since.min(self.importer.read_since());
            status.policy = self.importer.policy;
            status.writes = self.writes_applied;
        }
        let is_news =
            (&status.gaps, &status.unreadable, status.read_since) != (&last.gaps, &last.unreadable, last.read_since);
        self.status.send_replace(Arc::new(status));
        if is_news {
            (self.report)(News::StatusChanged);
        } else if is_saved && std::mem::take(&mut self.has_new_figures) {
            (self.report)(News::FiguresSaved);
        }
    }

    /// Returns the error if the store cannot recover. Afterwards, every file is checked again.
    fn recover(&mut self, store: &mut dyn Store, fault: Fault) -> Result<()> {
        let contents = recover(store, fault, self.importer.policy)?;
        (self.began_at, self.reopened) = (contents.began_at, self.reopened + 1);
        self.coverage.start_over();
        self.publish(store, false);
        (self.report)(News::Reopened(contents));
        Ok(())
    }

    /// How long the writer may sleep if it is sent nothing.
    fn rest(&self, store: &mut dyn Store) -> Duration {
        match (self.importer.is_importing(), store.database().is_some_and(|it| it.has_changes())) {
            (true, _) => Duration::ZERO,
            (false, true) => COMMIT,
            (false, false) => self.pruned.left_of(PRUNE).max(RESCAN),
        }
    }
}

/// A store in memory has nothing to commit, and no later run to keep things for.
fn on_disk<T: Default>(store: &mut dyn Store, work: impl FnOnce(&mut SqliteStore) -> Result<T>) -> Result<T> {
    store.database().map_or_else(|| Ok(T::default()), work)
}

fn set_importing(store: &mut dyn Store, is_importing: bool) {
    store.database().into_iter().for_each(|database| database.set_importing(is_importing));
}

fn recover(store: &mut dyn Store, mut fault: Fault, policy: Policy) -> Result<Contents> {
    loop {
        match (store.database(), fault) {
            (Some(database), fault) => database.recover(fault)?,
            (None, Fault::Failed(error)) => return Err(error),
            (None, Fault::Moved) => {}
        }
        match prepare(store, policy) {
            Err(error) if is_damage(&error) => fault = Fault::Failed(error),
            outcome => return outcome,
        }
    }
}

/// Makes a newly opened store obey the policy, and reads what the inbox starts from.
fn prepare(store: &mut dyn Store, policy: Policy) -> Result<Contents> {
    let now = time::now();
    store.apply_policy(policy)?;
    let began_at = store.database().map_or(Ok(now), |database| database.began_at(now))?;
    on_disk(store, SqliteStore::save)?;
    let reader = store.reader()?;
    let items = [reader.items(Items::Since(now - NEWS_FOR))?, reader.items(Items::Open)?].concat();
    let recent = reader.transcripts(Files::ActiveSince(now - NEWS_FOR), &mut Vec::new())?;
    Ok(Contents { items, began_at, recent })
}
