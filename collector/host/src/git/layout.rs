//! Finds repositories and their checkouts from the files in gitrepository-layout(5).

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::files::{Stamp, read_small};
use crate::places::Places;

/// A worktree that hangs must not hold up the reading of its repository.
const WORKTREE_PATIENCE: Duration = Duration::from_secs(1);
const DEEPEST_BELOW_ROOT: usize = 3;
const OPERATIONS: [(&str, &str); 9] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("MERGE_AUTOSTASH", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_LOG", "bisect"),
    ("index.lock", "git command"),
];

/// Where a checkout is.
pub struct Site {
    pub path: PathBuf,
    /// Its own HEAD and index are here.
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub is_linked: bool,
    /// The repository's other worktrees that lie inside it, relative to it.
    pub nested: Vec<String>,
    /// False for a linked worktree on a mount that has stopped answering.
    answers: bool,
}

impl Site {
    /// The reason that its lock gives, which may be empty.
    pub fn lock(&self) -> Option<String> {
        self.has("locked").then(|| read_small(&self.git_dir.join("locked")).unwrap_or_default().trim_end().into())
    }

    /// A name for its HEAD and the commit there, unless that is on a branch.
    pub fn detached_head(&self) -> Option<(String, String)> {
        let head = read_small(&self.git_dir.join("HEAD")).ok()?;
        let id = gix::ObjectId::from_hex(head.trim().as_bytes()).ok()?;
        Some((format!("HEAD of {}", self.path.file_name()?.display()), id.to_string()))
    }

    pub fn operation(&self) -> Option<&'static str> {
        OPERATIONS.into_iter().find(|(marker, _)| self.has(marker)).map(|(_, name)| name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.git_dir.join(name).symlink_metadata().is_ok()
    }

    /// A linked worktree may have been deleted, or something else put in its place.
    pub fn verify(&self) -> Result<()> {
        ensure!(self.answers, "its directory does not answer");
        if self.is_linked {
            let directory = self.path.symlink_metadata().ok().context("its directory is missing")?;
            ensure!(directory.is_dir(), "its directory has been replaced by a link or a file");
            let is_file = self.path.join(".git").symlink_metadata().is_ok_and(|it| it.is_file());
            let leads_back = is_file && git_dir(&self.path).is_some_and(|it| it == self.git_dir);
            ensure!(leads_back, "its .git file does not lead back to the repository");
        }
        Ok(())
    }
}

/// The main checkout, if there is one, and then the linked worktrees. Empty for what is not a repository.
pub fn sites(repository: &Path) -> Result<Vec<Site>> {
    let main = git_dir(repository);
    let Some(common_dir) = main.clone().or_else(|| is_git_dir(repository).then(|| repository.into())) else {
        // A mount whose server has gone must not pass for a repository that was deleted.
        return match repository.metadata() {
            Err(error) if !matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => Err(error.into()),
            _ => Ok(Vec::new()),
        };
    };
    let site = |(path, answers), git_dir, is_linked| Site {
        path,
        git_dir,
        common_dir: common_dir.clone(),
        is_linked,
        nested: Vec::new(),
        answers,
    };
    let mut sites = Vec::new();
    match fs::read_dir(common_dir.join("worktrees")) {
        Ok(entries) if owner(&common_dir) == repository => {
            for entry in entries {
                let git_dir = entry?.path();
                sites.extend(linked_path(&git_dir).map(|path| site(path, git_dir, true)));
            }
        }
        Err(error) if error.kind() != NotFound => return Err(error).context("cannot list worktrees"),
        _ => {}
    }
    sites.extend(main.map(|git_dir| site((repository.into(), true), git_dir, false)));
    sites.sort_by(|a, b| (a.is_linked, &a.path).cmp(&(b.is_linked, &b.path)));
    for index in 0..sites.len() {
        let inside = |other: &Site| {
            let below = other.path.strip_prefix(&sites[index].path).ok()?.to_str()?;
            (!below.is_empty() && other.verify().is_ok()).then(|| below.into())
        };
        sites[index].nested = sites.iter().filter_map(inside).collect();
    }
    Ok(sites)
}

/// The repositories at or below these directories, named as `Project.path` names them.
pub fn discover(roots: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending: Vec<_> = roots.iter().filter_map(|root| Some((root.canonicalize().ok()?, 0))).collect();
    while let Some((directory, depth)) = pending.pop() {
        if crate::guarded_folders::check_resolved(&directory).is_err() {
            continue;
        }
        if let Some(git_dir) = git_dir(&directory) {
            let common_dir = common_dir(&git_dir);
            found.extend(common_dir.is_none().then(|| directory.clone()));
            found.insert(owner(common_dir.as_ref().unwrap_or(&git_dir)).into());
            // A root may be a repository and hold others, as a home directory does.
            if depth > 0 {
                continue;
            }
        } else if is_git_dir(&directory) {
            found.insert(directory);
            continue;
        }
        let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
        let below = entries.filter(|entry| depth < DEEPEST_BELOW_ROOT && entry.file_type().is_ok_and(|it| it.is_dir()));
        let visible = below.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        pending.extend(visible.map(|entry| (entry.path(), depth + 1)));
    }
    found
}

pub fn checkout_of(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|path| path.is_absolute()).find(|path| path.join(".git").exists())
}

/// Whether a path is in a directory, links and all, and leads to no repository that a writer there could have chosen.
/// A linked worktree may have its repository elsewhere, since that must name the worktree in turn.
pub fn stays_within(path: &Path, directory: &Path) -> bool {
    let is_within = |path: &Path| {
        path.ancestors().find_map(|it| it.canonicalize().ok()).is_some_and(|real| real.starts_with(directory))
    };
    let checkout = checkout_of(path).filter(|checkout| checkout.starts_with(directory));
    let is_own = |(checkout, git_dir): (&Path, PathBuf)| match is_within(&git_dir) {
        true => {
            let common_dir = common_dir(&git_dir).unwrap_or_else(|| git_dir.clone());
            let shared =
                ["", "objects", "objects/pack", "packed-refs", "refs", "refs/heads"].map(|it| common_dir.join(it));
            let is_plain_store = |objects: &PathBuf| is_within(objects) && alternates(objects).is_empty();
            shared.iter().chain(&["HEAD", "index"].map(|it| git_dir.join(it))).all(|path| is_within(path))
                && alternates(&common_dir.join("objects")).iter().all(is_plain_store)
        }
        false => linked_path(&git_dir).is_some_and(|(worktree, _)| worktree == checkout),
    };
    is_within(path) && checkout.and_then(|it| Some((it, git_dir(it)?))).is_none_or(is_own)
}

/// The other object stores that this one borrows from. A quoted or unreadable entry could be any, and is given as `/`.
fn alternates(objects: &Path) -> Vec<PathBuf> {
    let file = objects.join("info/alternates");
    let listed = if file.exists() { read_small(&file).unwrap_or_else(|_| "/".into()) } else { String::new() };
    let entries = listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    entries.map(|line| objects.join(if line.starts_with('"') { "/" } else { line })).collect()
}

pub fn is_git_dir(path: &Path) -> bool {
    path.join("HEAD").exists() && path.join("objects").is_dir() && path.join("refs").is_dir()
}

/// Whether an entry named `.git` makes its directory a checkout.
pub fn leads_to_git_dir(dot_git: &Path) -> bool {
    dot_git.parent().and_then(git_dir).is_some_and(|it| is_git_dir(&it) || common_dir(&it).is_some())
}

pub(super) fn git_dir(checkout: &Path) -> Option<PathBuf> {
    let entry = checkout.join(".git");
    let named = || Some(checkout.join(read_small(&entry).ok()?.strip_prefix("gitdir:")?.trim()));
    if entry.is_dir() { entry.canonicalize().ok() } else { named()?.canonicalize().ok() }
}

pub(super) type HeadStamps = [Option<Stamp>; 3];

/// The files that change when HEAD moves. The index is left out, because any `git status` may rewrite it.
pub(super) fn head_stamps(git_dir: &Path) -> HeadStamps {
    ["HEAD", "logs/HEAD", "reftable/tables.list"].map(|name| Stamp::at(&git_dir.join(name)))
}

/// Set for a linked worktree only.
pub fn main_checkout(checkout: &Path) -> Option<PathBuf> {
    Some(owner(&common_dir(&git_dir(checkout)?)?).into())
}

/// Whether the repository still lists a linked worktree at this path, as it does until a deleted one is pruned.
pub fn lists_worktree(repository: &Path, worktree: &Path) -> bool {
    let common_dir = git_dir(repository).unwrap_or_else(|| repository.into());
    let entries = fs::read_dir(common_dir.join("worktrees")).into_iter().flatten().flatten();
    entries.filter_map(|entry| linked_path(&entry.path())).any(|(path, _)| path == worktree)
}

fn common_dir(git_dir: &Path) -> Option<PathBuf> {
    git_dir.join(read_small(&git_dir.join("commondir")).ok()?.trim()).canonicalize().ok()
}

/// The path that linked worktrees fold under.
fn owner(common_dir: &Path) -> &Path {
    common_dir.parent().filter(|_| common_dir.ends_with(".git")).unwrap_or(common_dir)
}

/// A linked worktree's path, and whether it answers. The last name is left unresolved, so that a link in a worktree's
/// place is seen and not followed.
fn linked_path(git_dir: &Path) -> Option<(PathBuf, bool)> {
    static PLACES: LazyLock<Places> = LazyLock::new(Places::default);
    let dot_git = git_dir.join(read_small(&git_dir.join("gitdir")).ok()?.trim_end_matches(['\n', '\r']));
    let path = dot_git.parent()?;
    let resolved = PLACES.look(path, WORKTREE_PATIENCE, |path| {
        let _ = path.read_dir();
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    });
    let answers = resolved.is_ok();
    Some((resolved.ok().flatten().unwrap_or_else(|| path.into()), answers))
}
