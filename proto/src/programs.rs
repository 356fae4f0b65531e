//! Where programs are installed. `driga` and `drigad` each find the other beside itself.

use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Access, access};

/// The program of this name in the running one's directory.
pub fn beside(name: &str) -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    // A file that an upgrade has replaced no longer resolves, but its directory is still right.
    Ok(own.canonicalize().unwrap_or(own).with_file_name(name))
}

/// A package manager's link on the PATH outlives the version that it points to.
pub fn lasting_name(program: PathBuf) -> PathBuf {
    let name = program.file_name().unwrap_or_default();
    let mut on_path = search_path().into_iter().map(|directory| directory.join(name));
    on_path.find(|link| link.canonicalize().is_ok_and(|target| target == program)).unwrap_or(program)
}

/// The directories of the PATH. A relative one would mean the working directory, where anything may lie.
pub fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    env::split_paths(&path).filter(|directory| directory.is_absolute()).collect()
}

/// The first program of this name on the PATH. An absolute path names only itself.
pub fn find(name: impl AsRef<Path>) -> Option<PathBuf> {
    let name = name.as_ref();
    let on_path = search_path().into_iter().map(|directory| directory.join(name));
    name.is_absolute().then(|| name.into()).into_iter().chain(on_path).find(|path| is_runnable(path))
}

pub fn is_runnable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}
