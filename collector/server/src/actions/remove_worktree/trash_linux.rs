//! The trash on Linux, as the FreeDesktop.org Trash specification lays it out. A directory only ever goes there by
//! one rename, so it is never half moved.

use std::fs::{
    DirBuilder, File, {self},
};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rustix::fs::{Access, AtFlags, CWD, Mode, StatxFlags};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub struct Trash {
    directory: PathBuf,
    /// Original paths are recorded relative to this: the top of the file system, or nothing for the home trash.
    base: PathBuf,
}

impl Trash {
    /// The trash that can take `path`. Nothing is created yet.
    pub fn for_path(path: &Path, home: &Path) -> Result<Self> {
        let data_home = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let home_trash = data_home.unwrap_or_else(|| home.join(".local/share")).join("Trash");
        let volume = volume_of(path).with_context(|| format!("cannot examine {}", path.display()))?;
        let trash = if volume_of(nearest_existing(&home_trash)) == Some(volume) {
            Self { directory: home_trash, base: PathBuf::new() }
        } else {
            let top = path.ancestors().take_while(|it| volume_of(it) == Some(volume)).last().unwrap_or(path);
            Self::at_top(top)?
        };
        for part in ["files", "info"] {
            let part = trash.directory.join(part);
            let existing = nearest_existing(&part);
            let is_writable = existing.is_dir() && rustix::fs::access(existing, Access::WRITE_OK).is_ok();
            let (trash, existing) = (trash.directory.display(), existing.display());
            ensure!(is_writable, "there can be no trash at {trash}, as {existing} is not a writable directory");
        }
        Ok(trash)
    }

    /// Other users may write to the top of a file system, so a trash there must not be theirs or a link.
    fn at_top(top: &Path) -> Result<Self> {
        let (user, shared) = (rustix::process::geteuid().as_raw(), top.join(".Trash"));
        let is_sticky = |it: fs::Metadata| it.is_dir() && Mode::from_raw_mode(it.mode()).contains(Mode::SVTX);
        let has_shared = shared.symlink_metadata().is_ok_and(is_sticky);
        let directory = if has_shared { shared.join(user.to_string()) } else { top.join(format!(".Trash-{user}")) };
        let is_usable = directory.symlink_metadata().map_or(true, |it| it.is_dir() && it.uid() == user);
        ensure!(is_usable, "its file system has no trash, as {} is not a directory of yours", directory.display());
        Ok(Self { directory, base: top.into() })
    }

    pub fn directory(&self) -> Option<&Path> {
        Some(&self.directory)
    }

    /// Returns where the directory now is.
    pub fn put(&self, path: &Path) -> Result<PathBuf> {
        for part in ["files", "info"] {
            DirBuilder::new().recursive(true).mode(0o700).create(self.directory.join(part))?;
        }
        // The top of a file system can be in a repository, as a dev container's mounted checkout is.
        if !self.base.as_os_str().is_empty() {
            fs::write(self.directory.join(".gitignore"), "*\n")?;
        }
        let original = percent_encode(path.strip_prefix(&self.base)?.as_os_str().as_bytes(), ESCAPED);
        let now = jiff::Timestamp::now()
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%Y-%m-%dT%H:%M:%S")
            .to_string();
        let (place, mut record) = self.reserve(&path.file_name().unwrap_or_default().to_string_lossy())?;
        let moved = write!(record, "[Trash Info]\nPath={original}\nDeletionDate={now}\n")
            .and_then(|()| fs::rename(path, &place));
        moved.inspect_err(|_| self.forget(&place))?;
        Ok(place)
    }

    /// Drops the record of something that is no longer at this place in the trash.
    pub fn forget(&self, place: &Path) {
        let _ = fs::remove_file(self.record_of(place));
    }

    /// Whoever creates a name's record owns that name.
    fn reserve(&self, name: &str) -> Result<(PathBuf, File)> {
        let names = [name.into()].into_iter().chain((2..u32::MAX).map(|number| format!("{name}.{number}")));
        for place in names.map(|name| self.directory.join("files").join(name)).filter(|place| !place.exists()) {
            match File::create_new(self.record_of(&place)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                record => return Ok((place, record?)),
            }
        }
        anyhow::bail!("the trash has no free name for it")
    }

    fn record_of(&self, place: &Path) -> PathBuf {
        self.directory.join("info").join(place.file_name().unwrap_or_default()).with_added_extension("trashinfo")
    }
}

/// A rename crosses neither a device nor a mount, and a bind mount differs only in the second.
fn volume_of(path: &Path) -> Option<(u64, Option<u64>)> {
    let mount = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
    Some((path.metadata().ok()?.dev(), mount.map(|it| it.stx_mnt_id)))
}

fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|it| it.exists()).unwrap_or(path)
}
