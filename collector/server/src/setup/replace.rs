//! Changes a settings file without losing what another program writes to it at the same moment.
//!
//! Agents and editors share no lock. So the new file is exchanged with the old one in a single step, and the old
//! one is then examined. If it is not what the change was planned for, it is put back.

use std::fs::{
    File, {self},
};
use std::io::{
    ErrorKind, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use driga_host::private_files as files;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempPath;

use super::system;

const CHANGED: &str = "it changed after the diff was made, or another program is writing to it; try again";

/// Turns `before` into `after`, where None stands for no file. Writes through links, and keeps the mode and the owner.
/// `private` is a directory in the data directory, for the draft and for any version that cannot stay in place.
pub fn replace(path: &Path, before: Option<&str>, after: Option<&str>, private: &Path) -> Result<()> {
    let path = files::destination(path);
    let beside = path.parent().ok_or(io::Error::from(ErrorKind::InvalidInput))?;
    files::make_directory(beside)?;
    let draft_in = |directory: &Path| {
        let draft = files::draft(directory, after.unwrap_or_default(), fs::metadata(&path).ok())?;
        ensure!(files::read(&path)?.as_deref() == before, CHANGED);
        Change { path: &path, private }.make(draft, before, after)
    };
    // A draft in the data directory leaves no secrets beside the settings, even if Driga is killed.
    match draft_in(private) {
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::CrossesDevices) => draft_in(beside),
        outcome => outcome,
    }?;
    files::sync_directory(beside);
    Ok(())
}

/// Replacing a file gets past its mode. `driga setup` covers files that the user did not name, so it checks this first.
pub fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.permissions().readonly())
}

struct Change<'a> {
    path: &'a Path,
    private: &'a Path,
}

impl Change<'_> {
    fn make(&self, draft: TempPath, before: Option<&str>, after: Option<&str>) -> Result<()> {
        match (before, after) {
            (None, _) => match draft.persist_noclobber(self.path).map_err(io::Error::from) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(CHANGED),
                created => Ok(created?),
            },
            (Some(before), None) => self.remove(draft, before),
            (Some(before), Some(after)) => self.exchange(draft, before, after),
        }
    }

    fn remove(&self, spare: TempPath, before: &str) -> Result<()> {
        fs::rename(self.path, &spare)?;
        if is_final(&spare, before) {
            return Ok(());
        }
        match spare.persist_noclobber(self.path) {
            Ok(()) => bail!(CHANGED),
            Err(refused) => self.keep(refused.path),
        }
    }

    fn exchange(&self, draft: TempPath, before: &str, after: &str) -> Result<()> {
        match exchange(&draft, self.path) {
            // NFS and some others have no exchange, so the check that was just made has to do.
            Err(error) if system::lacks_exchange(&error) => {
                return Ok(draft.persist(self.path).map_err(io::Error::from)?);
            }
            exchanged => exchanged?,
        }
        if is_final(&draft, before) { Ok(()) } else { self.put_back(draft, after) }
    }

    /// `displaced` is another program's version, and Driga's `own` text has taken its place.
    fn put_back(&self, displaced: TempPath, own: &str) -> Result<()> {
        // A program that read Driga's text in the meantime may yet write over this version, so a copy is kept.
        let copy = File::open(&displaced);
        if exchange(&displaced, self.path).is_err() {
            return self.keep(displaced);
        }
        let copy = copy.and_then(|file| files::keep(file, self.private, "displaced"));
        if !is_final(&displaced, own) {
            return self.keep(displaced);
        }
        bail!("{CHANGED}. The other program's version is in place, and a copy is in {}", copy?.display())
    }

    /// Two other writes have crossed, and only one of them can be in place.
    fn keep(&self, version: TempPath) -> Result<()> {
        let version: PathBuf = version.keep()?;
        // A file that is already private stays as it is, since its writer may not have finished.
        let moved = (!version.starts_with(self.private)).then(|| files::move_into(&version, self.private, "displaced"));
        let kept = moved.and_then(Result::ok).unwrap_or(version);
        bail!("other programs wrote it twice at that moment; compare it with their other version, {}", kept.display())
    }
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}

/// Whether a file that has been moved away holds this text, and no program is still about to write to it.
fn is_final(path: &Path, text: &str) -> bool {
    !system::is_open_for_writing(path) && files::read(path).is_ok_and(|found| found.as_deref() == Some(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lets another program write after the last check. Returns the error, the file's text and what was set aside.
    fn race(act: impl FnOnce(&Change, TempPath) -> Result<()>) -> (String, String, Vec<String>) {
        let (beside, private) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let path = beside.path().join("settings.json");
        fs::write(&path, "theirs").unwrap();
        let draft = files::draft(beside.path(), "ours", None).unwrap();
        let error = act(&Change { path: &path, private: private.path() }, draft).unwrap_err();
        assert_eq!(beside.path().read_dir().unwrap().count(), 1);
        let kept = private.path().read_dir().unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        (error.to_string(), fs::read_to_string(path).unwrap(), kept.collect())
    }

    #[test]
    fn a_write_after_the_last_check_stays_in_place() {
        for (before, after) in [(None, Some("ours")), (Some("old"), Some("ours")), (Some("old"), None)] {
            let (error, text, _) = race(|change, draft| change.make(draft, before, after));
            assert!(error.starts_with(CHANGED) && text == "theirs", "{before:?} {after:?}: {error}, {text}");
        }
    }

    #[test]
    fn a_second_write_before_the_first_is_put_back_is_kept_too() {
        let (error, text, kept) = race(|change, draft| {
            exchange(&draft, change.path)?;
            fs::write(change.path, "later")?;
            change.put_back(draft, "ours")
        });
        assert!(error.contains("twice") && text == "theirs" && kept.contains(&"later".into()), "{error} {kept:?}");
    }
}
