//! Reads repositories into digests. Nothing here fetches, locks or runs a program that a repository names, and only
//! [`remove_worktree`] and [`without_lock`] write. All of it blocks, so none of it runs on the engine's thread.

mod branches;
mod build_output;
mod commits;
mod contents;
pub mod diff;
mod differences;
#[cfg(test)]
mod differences_tests;
pub mod dotfiles;
mod history;
mod in_process;
mod keys;
pub mod layout;
mod local_work;
pub mod merge;
mod object_cache;
mod open;
mod program;
mod reader;
mod scan;
mod squashes;
#[cfg(test)]
mod squashes_tests;
mod status;
mod submodules;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use driga_model::capture::Policy;
use driga_proto::time::{self, Millis};
use driga_proto::v1::DirtyCounts;

pub use self::branches::Branches;
pub use self::build_output::may_be_inside as may_be_build_output;
pub use self::commits::Commits;
pub use self::contents::{Contents, Examples, size_of_tree};
use self::diff::objects::Objects;
use self::history::History;
use self::in_process::InProcess;
use self::layout::Site;
pub use self::local_work::LocalWork;
use self::open::reader_for;
pub use self::program::{remove_worktree, without_lock};
use self::reader::Reader;
use self::submodules::status_of_checkout;

const MOST_CHANGED: usize = 2000;
const MOST_UNCOMMITTED: usize = 10_000;

/// The main checkout or a linked worktree, as last sampled.
#[derive(Clone, Default)]
pub struct Checkout {
    pub path: PathBuf,
    /// The same as `Project.path`.
    pub repository: PathBuf,
    pub branch: Option<String>,
    /// Uncommitted paths, and those in [`Commits::paths`].
    pub changed: BTreeSet<String>,
    /// The first [`MOST_UNCOMMITTED`] of the paths that differ from HEAD, or that only a filter could compare.
    pub uncommitted: BTreeSet<String>,
    /// When the search for those began. A sample may keep an earlier one's.
    pub scanned_at: Millis,
    pub is_linked: bool,
    /// The reason that its lock gives. It has passed no policy, so it is never shown.
    pub lock: Option<String>,
    pub operation: Option<&'static str>,
    pub commits: Commits,
    /// What its repository holds outside every checkout.
    pub local_work: Arc<LocalWork>,
    pub dirty: DirtyCounts,
    /// How many paths `changed` would hold without its limit.
    pub changed_count: u32,
    /// Files that Git has been told not to look at.
    pub hidden: u32,
    pub filtered: u32,
    /// Only for a linked worktree, and only when cleanup asks.
    pub contents: Option<Contents>,
    /// When set, nothing that needs Git is known.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Scope {
    pub policy: Policy,
    pub with_contents: bool,
}

/// Every checkout of a repository. What is costly and cannot have changed is taken from `earlier`, and so is the state of
/// the files wherever HEAD has not moved and `is_due` refuses the checkout's path.
pub fn read(
    repository: &Path,
    scope: Scope,
    earlier: &[Checkout],
    is_due: impl Fn(&Path) -> bool,
) -> Result<Vec<Checkout>> {
    let sites = layout::sites(repository)?;
    Ok(read_sites(repository, &sites, |reading| {
        let read = |site: &Site| {
            reading.checkout(site, scope, earlier.iter().find(|it| it.path == site.path), is_due(&site.path))
        };
        let mut checkouts: Vec<_> = sites.iter().filter_map(read).collect();
        let is_checked_out = |name: &str| checkouts.iter().any(|it| it.branch.as_deref() == Some(name));
        // A worktree that was deleted still has its HEAD, until Git prunes it.
        let unreadable =
            sites.iter().filter(|site| checkouts.iter().any(|it| it.path == site.path && it.failure.is_some()));
        let detached: Vec<_> = unreadable.filter_map(Site::detached_head).collect();
        let earlier = earlier.first().map(|it| &*it.local_work);
        let work = Arc::new(LocalWork::read(&reading.history, is_checked_out, &detached, earlier));
        checkouts.iter_mut().for_each(|checkout| checkout.local_work = work.clone());
        checkouts
    }))
}

/// One linked worktree as it is now, with nothing taken from a cache. None if it is no longer one.
pub fn read_afresh(repository: &Path, worktree: &Path, policy: Policy) -> Result<Option<Checkout>> {
    let mut sites = layout::sites(repository)?;
    sites.retain(|site| site.is_linked && site.path == worktree);
    let scope = Scope { policy, with_contents: true };
    Ok(read_sites(repository, &sites, |reading| Vec::from_iter(reading.checkout(&sites[0], scope, None, true))).pop())
}

/// Opens the repository for `read`, unless there are no sites. If that fails, so does each of them.
fn read_sites(repository: &Path, sites: &[Site], read: impl FnOnce(&Reading) -> Vec<Checkout>) -> Vec<Checkout> {
    let Some(first) = sites.first() else { return Vec::new() };
    let opened = InProcess::open(repository).and_then(|mut gix| {
        object_cache::share_among_copies(&mut gix.repository);
        let (reader, objects) = (reader_for(gix.clone(), repository)?, Objects(gix));
        let commit_graph = objects.0.repository.commit_graph_if_enabled().ok().flatten();
        let history = History::read(&*reader, &objects, commit_graph.as_ref(), &first.common_dir)?;
        Ok(read(&Reading { repository, history }))
    });
    opened.unwrap_or_else(|error| {
        sites
            .iter()
            .map(|site| Checkout { failure: Some(describe(&error)), ..Checkout::at(repository, site) })
            .collect()
    })
}

/// An open repository.
struct Reading<'a> {
    repository: &'a Path,
    history: History<'a>,
}

impl Reading<'_> {
    /// None for the directory that holds a bare repository.
    fn checkout(&self, site: &Site, scope: Scope, earlier: Option<&Checkout>, is_due: bool) -> Option<Checkout> {
        let known = Checkout::at(self.repository, site);
        let read = |reader: &dyn Reader| {
            let Some(work_tree) = reader.work_tree()? else {
                ensure!(!site.is_linked, "Git treats it as a bare repository");
                return Ok(None);
            };
            ensure!(work_tree == site.path, "Git treats {} as its work tree", work_tree.display());
            let head = reader.head()?;
            let commits = Commits::read(&self.history, reader, site, &head, scope, earlier.map(|it| &it.commits))?;
            let is_same = |it: &&Checkout| (&it.commits.head, &it.commits.paths) == (&commits.head, &commits.paths);
            let files = match earlier.filter(|it| !is_due && it.failure.is_none()).filter(is_same) {
                Some(earlier) => Checkout { lock: known.lock.clone(), operation: known.operation, ..earlier.clone() },
                None => known.clone().with_files(reader, site, &commits, scope, earlier)?,
            };
            Ok(Some(Checkout { branch: head.branch_name().and_then(Policy::name), commits, ..files }))
        };
        let read = site.verify().and_then(|()| match site.is_linked {
            true => read(&*reader_for(self.history.objects.0.open_worktree(&site.path)?, &site.path)?),
            false => read(self.history.reader),
        });
        read.unwrap_or_else(|error| Some(Checkout { failure: Some(describe(&error)), ..known }))
    }
}

impl Checkout {
    /// What is known without Git.
    fn at(repository: &Path, site: &Site) -> Self {
        Self {
            path: site.path.clone(),
            repository: repository.into(),
            is_linked: site.is_linked,
            lock: site.lock(),
            operation: site.operation(),
            ..Self::default()
        }
    }

    fn with_files(
        self,
        reader: &dyn Reader,
        site: &Site,
        commits: &Commits,
        scope: Scope,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let scanned_at = time::now();
        let mut status = status_of_checkout(reader, &site.path, site.is_linked)?;
        // A worktree inside another checkout has a row of its own.
        status.untracked.retain(|path| !site.nested.contains(path));
        let tracked = (scope.with_contents && site.is_linked).then(|| reader.tracked()).transpose()?;
        let earlier = earlier.and_then(|it| it.contents.as_ref());
        let changed: BTreeSet<_> = status.uncommitted().chain(&*commits.paths).collect();
        Ok(Self {
            changed_count: changed.len() as u32,
            changed: status
                .uncommitted()
                .take(MOST_CHANGED)
                .chain(commits.paths.iter().take(MOST_CHANGED))
                .cloned()
                .collect(),
            uncommitted: status.unknown.iter().chain(status.uncommitted()).take(MOST_UNCOMMITTED).cloned().collect(),
            scanned_at,
            dirty: status.counts(),
            hidden: status.hidden,
            filtered: status.filtered,
            contents: tracked.map(|tracked| Contents::read(site, &tracked, &status.untracked, earlier)),
            ..self
        })
    }
}

/// An error's text after the capture policy, since Git's errors can quote a repository's files.
pub fn describe(error: &anyhow::Error) -> String {
    Policy::name(&format!("{error:#}")).unwrap_or_default()
}
