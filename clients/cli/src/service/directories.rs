//! Remembers the directories that were made for a service's file, so that removing the service takes only those.
//! Errors are ignored, because they can only leave an empty directory behind.

use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use driga_proto::paths::Paths;

/// In the data directory. It holds the path of the outermost one.
const RECORD: &str = "service-directory";

/// Notes the directories that writing this file is about to make.
pub fn note_missing(file: &Path, paths: &Paths) {
    // The data directory outlasts the service, and so do the directories above it.
    let _ = DirBuilder::new().recursive(true).mode(0o700).create(&paths.data_dir);
    if let Some(outermost) = file.ancestors().skip(1).take_while(|it| !it.exists()).last() {
        let _ = fs::write(paths.data_dir.join(RECORD), outermost.as_os_str().as_bytes());
    }
}

/// A directory that now holds anything else stays.
pub fn remove_noted(file: &Path, paths: &Paths) {
    let record = paths.data_dir.join(RECORD);
    if let Some(outermost) = fs::read_to_string(&record).ok().filter(|it| !it.is_empty() && file.starts_with(it)) {
        file.ancestors().skip(1).take_while(|it| it.starts_with(&outermost)).for_each(|it| _ = fs::remove_dir(it));
        let _ = fs::remove_file(record);
    }
}
