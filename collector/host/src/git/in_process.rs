//! Reads a repository with gix.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use driga_proto::time::{Millis, SECOND};
use gix::ObjectId;
use gix::odb::store::init::Slots;
use gix::revision::walk::Sorting;

use super::differences;
use super::reader::{BRANCHES, Head, Id, MOST_COUNTED, Move, PRIVATE_REFS, REMOTE_BRANCHES, Reader};
use super::status::{Status, Untracked};

/// Like Git, gix then reads an index without hashing it first. Its threads would cost more than they save.
const OVERRIDES: [&str; 4] = ["index.skipHash=true", "index.threads=1", "core.trustCTime=true", "core.safecrlf=false"];

#[derive(Clone)]
pub struct InProcess {
    pub repository: gix::Repository,
    /// The names of the filters that were configured, and have been taken out.
    pub filters: BTreeSet<String>,
}

impl InProcess {
    pub fn open(directory: &Path) -> Result<Self> {
        Self::open_with(directory, Slots::default())
    }

    fn open_with(directory: &Path, packs: Slots) -> Result<Self> {
        let mut permissions = gix::open::Permissions::isolated();
        (permissions.config.user, permissions.config.git, permissions.config.includes) = (true, true, true);
        (permissions.config.system, permissions.attributes.git) = (true, true);
        (permissions.env.home, permissions.env.xdg_config_home) =
            (gix::sec::Permission::Allow, gix::sec::Permission::Allow);
        let options = gix::open::Options::isolated().permissions(permissions).bail_if_untrusted(true);
        let mut repository = gix::open_opts(directory, options.object_store_slots(packs).config_overrides(OVERRIDES))?;

        let config = repository.config_snapshot();
        let (mut filters, mut drivers) = (BTreeSet::new(), Vec::new());
        for kind in ["filter", "diff"] {
            for (section, id) in config.plumbing().sections_and_ids_by_name(kind).into_iter().flatten() {
                let name = section.header().subsection_name().filter(|_| kind == "filter");
                filters.extend(name.map(ToString::to_string));
                drivers.push(id);
            }
        }
        if !drivers.is_empty() {
            let mut config = repository.config_snapshot_mut();
            for id in drivers {
                config.remove_section_by_id(id);
            }
            config.commit()?;
        }
        Ok(Self { repository, filters })
    }

    /// Opens one of this repository's linked worktrees, which then shares the packs that are already open.
    pub fn open_worktree(&self, directory: &Path) -> Result<Self> {
        let mut worktree = Self::open_with(directory, Slots::Given(1))?;
        worktree.repository.objects = self.repository.objects.clone();
        Ok(worktree)
    }

    /// gix opens any repository, but it cannot read reftable, or compare a sparse index with a tree.
    pub fn supports_format(&self) -> bool {
        let config = self.repository.config_snapshot();
        let is_on = |key: &str| config.boolean(key) == Some(true);
        let has_sparse_index = is_on("core.sparseCheckout") && is_on("index.sparse");
        config.string("extensions.refStorage").is_none_or(|storage| storage == "files") && !has_sparse_index
    }
}

fn target(reference: gix::Reference) -> Option<(String, Id)> {
    Some((reference.name().as_bstr().to_string(), reference.try_id()?.to_string()))
}

pub fn object(id: &str) -> Result<ObjectId> {
    Ok(ObjectId::from_hex(id.as_bytes())?)
}

impl Reader for InProcess {
    fn work_tree(&self) -> Result<Option<PathBuf>> {
        Ok(self.repository.workdir().map(Path::canonicalize).transpose()?)
    }

    fn head(&self) -> Result<Head> {
        let head = self.repository.head()?;
        let branch = head.referent_name().map(|name| name.as_bstr().to_string());
        // Peeling reads the commit, which only a branch that names another branch calls for.
        let id = if let Some(id) = head.id() { Some(id) } else { head.try_into_peeled_id()? };
        Ok(Head { branch, id: id.map(|id| id.to_string()) })
    }

    fn references(&self) -> Result<Vec<(String, Id)>> {
        let (platform, mut found) = (self.repository.references()?, Vec::new());
        for prefix in [BRANCHES, REMOTE_BRANCHES] {
            // Like Git, this skips a broken branch. Fewer commits then count as merged or pushed.
            found.extend(platform.prefixed(prefix)?.flatten().filter_map(target));
        }
        Ok(found)
    }

    fn private_references(&self) -> Result<Vec<Id>> {
        let (git_dir, mut found) = (self.repository.git_dir(), Vec::new());
        if git_dir.join(PRIVATE_REFS).exists() {
            for reference in self.repository.references()?.prefixed(PRIVATE_REFS)? {
                let Ok(reference) = reference else { bail!("a reference under {PRIVATE_REFS} cannot be read") };
                // gix lists the main checkout's private refs too. Private refs are never packed.
                found.extend(target(reference).filter(|(name, _)| git_dir.join(name).is_file()).map(|(_, id)| id));
            }
        }
        Ok(found)
    }

    fn symbolic_target(&self, reference: &str) -> Result<Option<String>> {
        let found = self.repository.try_find_reference(reference).ok().flatten();
        Ok(found.and_then(|it| Some(it.target().try_name()?.as_bstr().to_string())))
    }

    fn has_remote(&self) -> Result<bool> {
        let config = self.repository.config_snapshot();
        Ok(config.plumbing().sections_by_name("remote").into_iter().flatten().any(|it| it.value("url").is_some()))
    }

    fn upstream(&self, branch: &str) -> Result<Option<String>> {
        let (config, name) = (self.repository.config_snapshot(), super::reader::short_name(branch));
        if config.string(format!("branch.{name}.remote").as_str()).is_some_and(|remote| remote == ".") {
            return Ok(config.string(format!("branch.{name}.merge").as_str()).map(|merge| merge.to_string()));
        }
        let branch = gix::refs::FullName::try_from(branch)?;
        let upstream = self.repository.branch_remote_tracking_ref_name(branch.as_ref(), gix::remote::Direction::Fetch);
        Ok(upstream.transpose()?.map(|name| name.as_bstr().to_string()))
    }

    fn count_only_in(&self, tip: &str, others: &[&str]) -> Result<u32> {
        let others = others.iter().map(|id| object(id)).collect::<Result<Vec<_>>>()?;
        let walk = self.repository.rev_walk([object(tip)?]).with_hidden(others).all()?;
        Ok(walk.take(MOST_COUNTED).try_fold(0, |count, commit| commit.map(|_| count + 1))?)
    }

    fn recent(&self, tip: &str, most: usize) -> Result<Vec<(Id, Millis, String)>> {
        let walk = self.repository.rev_walk([object(tip)?]).sorting(Sorting::ByCommitTime(Default::default()));
        let mut recent = Vec::new();
        for info in walk.use_commit_graph(false).all()?.take(most) {
            let commit = info?.object()?;
            let at = commit.time()?.seconds.saturating_mul(SECOND);
            recent.push((commit.id.to_string(), at, commit.message()?.summary().to_string()));
        }
        Ok(recent)
    }

    fn reflog(&self, reference: &str) -> Result<Vec<Move>> {
        let Some(reference) = self.repository.try_find_reference(reference)? else { return Ok(Vec::new()) };
        let mut log = reference.log_iter();
        let lines = log.all()?.into_iter().flatten();
        let read = |line: gix::refs::file::log::LineRef| Move {
            id: line.new_oid.to_string(),
            at: line.signature.seconds().saturating_mul(SECOND),
            why: line.message.to_string(),
        };
        lines.map(|line| Ok(line.map(read)?)).collect()
    }

    fn hides_untracked(&self) -> Result<bool> {
        let config = self.repository.config_snapshot();
        Ok(config.string("status.showUntrackedFiles").is_some_and(|value| Untracked::is_off(&value.to_string())))
    }

    fn tracked(&self) -> Result<BTreeSet<String>> {
        let index = self.repository.index_or_empty()?;
        Ok(index.entries().iter().map(|entry| entry.path(&index).to_string()).collect())
    }

    fn status(&self, untracked: Untracked) -> Result<Status> {
        differences::read(self, untracked)
    }
}
