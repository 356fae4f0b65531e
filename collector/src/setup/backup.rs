//! The copy beside a settings file, from which uninstalling gets back the exact bytes.

use std::path::PathBuf;
use std::{fs, io};

use super::hooks::{Hooks, Wanted};
use super::{Target, files};

/// A file as it was before Driga's hooks went in.
pub enum Original {
    Absent,
    Text(String),
}

impl Target {
    pub fn backup(&self) -> PathBuf {
        self.path.with_added_extension("driga-backup")
    }

    /// None when more than Driga's entries has changed since, so that going back would lose something.
    pub fn original(&self, current: &str, wanted: &Wanted) -> Option<Original> {
        let saved = files::read(&self.backup()).ok()?;
        let mut then = Hooks::parse(saved.as_deref().unwrap_or_default(), self.agent).ok()?;
        let mut now = Hooks::parse(current, self.agent).ok()?;
        if !then.own().is_empty() {
            return None;
        }
        // Adding and removing can move white space, so the backup makes the same round trip.
        then.install(wanted);
        then.uninstall();
        if !now.uninstall() || now.text() != then.text() {
            return None;
        }
        match saved {
            Some(text) => Some(Original::Text(text)),
            // A link is the user's work, and must not be left dangling.
            None => (!self.path.is_symlink()).then_some(Original::Absent),
        }
    }

    /// That there was no file is recorded by there being no backup.
    pub fn back_up(&self, current: Option<&str>) -> io::Result<()> {
        let backup = self.backup();
        match current {
            Some(text) => files::write_private(&backup, text),
            None if backup.exists() => fs::rename(&backup, backup.with_added_extension("old")),
            None => Ok(()),
        }
    }
}
