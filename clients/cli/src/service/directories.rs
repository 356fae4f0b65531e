//! Remembers the directories that were made for a service's file, so that removing the service takes only those.
//! Errors are ignored, because they can only leave an empty directory behind.

use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use driga_proto::paths::Paths;

/// In the data directory. It holds the path of the outermost one.
const RECORD: &str = "service-directory";

/// Notes the directories that writing this file is going to make.
pub fn note_missing(file: &Path, paths: &Paths) {
    // The data directory outlasts the service, and so do the directories above it.
    let _ = DirBuilder::new().recursive(true).mode(0o700).create(&paths.data_dir);
    let missing = file.ancestors().skip(1).take_while(|it| !it.exists()).last();
    if let Some(outermost) = missing.filter(|it| noted_above(it, paths).is_none()) {
        let _ = fs::write(paths.data_dir.join(RECORD), outermost.as_os_str().as_bytes());
    }
}

/// A directory that now holds anything else stays.
pub fn remove_noted(file: &Path, paths: &Paths) {
    if let Some(outermost) = noted_above(file, paths) {
        file.ancestors().skip(1).take_while(|it| it.starts_with(&outermost)).for_each(|it| _ = fs::remove_dir(it));
        let _ = fs::remove_file(paths.data_dir.join(RECORD));
    }
}

fn noted_above(path: &Path, paths: &Paths) -> Option<String> {
    fs::read_to_string(paths.data_dir.join(RECORD)).ok().filter(|noted| !noted.is_empty() && path.starts_with(noted))
}
