//! Where `driga` and `drigad` are installed. Each finds the other beside itself.

use std::path::PathBuf;
use std::{env, io};

/// The program of this name in the running one's directory.
pub fn beside(name: &str) -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    // A file that an upgrade has replaced no longer resolves, but its directory is still right.
    Ok(own.canonicalize().unwrap_or(own).with_file_name(name))
}

/// A package manager's link on the PATH outlives the version that it points to.
pub fn lasting_name(program: PathBuf) -> PathBuf {
    let (path, name) = (env::var_os("PATH").unwrap_or_default(), program.file_name().unwrap_or_default());
    let mut on_path = env::split_paths(&path).map(|directory| directory.join(name));
    let link = on_path.find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == program));
    link.unwrap_or(program)
}
