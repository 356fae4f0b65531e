//! Where a conversation may work, and what the policy needs to know of the disk.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use driga_proto::paths::runtime_dir;

use super::history::Header;
use super::policy::{Found, INSTRUCTION_FILES, Workplace, is_hidden};
use crate::data_dir::make_runtime_dir;
use crate::engine::Observer;
use crate::sources::projects::checkout_of;

/// The places that no conversation works in.
#[derive(Clone)]
pub struct Bounds {
    pub home: PathBuf,
    /// Driga's data directory and the agents' histories.
    private: Vec<PathBuf>,
    config: PathBuf,
}

impl Bounds {
    pub fn of(observer: &Observer) -> Self {
        let paths = &observer.paths;
        let roots = observer.roots().into_iter().flat_map(|(source, root)| [root, paths.home.join(source.directory)]);
        let private = roots.chain([paths.data_dir.clone(), runtime_dir()]).collect();
        Self { home: paths.home.clone(), private, config: paths.config.clone() }
    }

    /// A project's real path, if a conversation may work there.
    pub fn admit(&self, project: &str) -> Option<String> {
        let directory = Some(Path::new(project)).filter(|path| path.is_absolute())?.canonicalize().ok()?;
        directory.to_str().filter(|_| directory.is_dir() && self.allows(&directory)).map(Into::into)
    }

    /// Where a place is named counts, as well as where it really is.
    fn allows(&self, directory: &Path) -> bool {
        let spellings = |place: &PathBuf| [place.clone(), real(place)];
        let mut private = self.private.iter().flat_map(spellings);
        !spellings(&self.home).iter().any(|home| home.starts_with(directory))
            && !private.any(|place| place.starts_with(directory) || directory.starts_with(place))
    }

    /// Sees that the directory is still what it was at the start.
    pub(super) fn enter(&self, header: &Header) -> Result<()> {
        let directory = &header.directory;
        if header.is_scratch {
            let made = make_runtime_dir(&runtime_dir()).and_then(|()| make_runtime_dir(directory.as_ref()));
            return made.with_context(|| format!("cannot make the working directory {directory}"));
        }
        ensure!(
            self.admit(directory).as_ref() == Some(directory),
            "the working directory {directory} is gone or has moved; start a new conversation"
        );
        Ok(())
    }

    pub(super) fn workplace(&self, header: &Header) -> Workplace {
        let directory = PathBuf::from(&header.directory);
        // A repository of dotfiles at home does not make a project of all that lies below it.
        let is_checkout = checkout_of(&directory).is_some_and(|checkout| self.allows(checkout));
        let is_dotfiles = directory.strip_prefix(real(&self.home)).is_ok_and(is_hidden);
        let is_project = is_checkout && !is_dotfiles && !directory.iter().any(|name| name == ".git");
        let named = INSTRUCTION_FILES.iter().map(|name| directory.join(name));
        Workplace { protected: named.chain([self.config.clone()]).map(|it| real(&it)).collect(), is_project, directory }
    }
}

/// The name of a conversation's own empty directory.
pub(super) fn scratch(id: &str) -> String {
    // Only the part that others own is resolved. Whether the rest is this user's is checked when it is made.
    let own = runtime_dir();
    let resolved = own.parent().zip(own.file_name()).map(|(shared, name)| real(shared).join(name));
    resolved.unwrap_or(own).join(format!("chat-{id}")).to_string_lossy().into_owned()
}

/// Whatever the user had written there stays.
pub(super) fn leave(header: &Header) {
    if header.is_scratch {
        let _ = fs::remove_dir(&header.directory);
    }
}

fn real(path: &Path) -> PathBuf {
    resolve(path).map_or_else(|| path.into(), |found| found.path)
}

/// Follows the links in as much of a path as exists. None for a link that leads nowhere, or if that cannot be told.
pub(super) fn resolve(path: &Path) -> Option<Found> {
    for known in path.ancestors() {
        match known.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            found => found.ok()?,
        };
        let (mut real, rest) = (known.canonicalize().ok()?, path.strip_prefix(known).ok()?);
        let metadata = real.metadata().ok()?;
        real.extend(rest);
        let has_other_names = !metadata.is_dir() && metadata.nlink() > 1;
        return Some(Found { path: real, exists: known == path, has_other_names });
    }
    None
}
