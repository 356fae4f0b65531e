//! Remembers which of Driga's hooks each settings file holds, because a watch asks at every change of any session.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use driga_host::files::{Stamp, metadata};
use driga_host::private_files as files;
use parking_lot::Mutex;
use serde_json::Value;

use super::{Format, Hooks};

/// The event and the handler of each of Driga's hooks.
pub type Installed = Arc<[(String, Value)]>;

struct Reading {
    /// With the time of the last change, which a program that keeps a file's other times cannot set.
    stamp: Option<(Stamp, i64, i64)>,
    installed: Option<Installed>,
}

static READINGS: Mutex<BTreeMap<PathBuf, Reading>> = Mutex::new(BTreeMap::new());

/// Reads the file only if it has changed. None if it cannot be read or parsed.
pub fn installed_in(settings: &Path, format: &'static Format) -> Option<Installed> {
    let stamp = metadata(settings).ok().map(|it| (Stamp::of(&it), it.ctime(), it.ctime_nsec()));
    if let Some(reading) = READINGS.lock().get(settings).filter(|reading| reading.stamp == stamp) {
        return reading.installed.clone();
    }
    // A failure to read is not remembered, since its cause may lie outside the file.
    let text = files::read(settings).ok()?.unwrap_or_default();
    let hooks = Hooks::parse(&text, format).ok();
    let installed = hooks.map(|hooks| hooks.own().into_iter().map(|entry| (entry.event, entry.handler)).collect());
    READINGS.lock().insert(settings.into(), Reading { stamp, installed: Option::clone(&installed) });
    installed
}
