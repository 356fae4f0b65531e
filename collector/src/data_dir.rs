//! The data directory, which one collector holds at a time.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use driga_proto::paths::Paths;
use tokio::net::UnixListener;

use crate::sources::SOURCES;

pub struct DataDir {
    paths: Paths,
    /// The system releases it when the process ends, however it ends.
    _lock: File,
}

impl DataDir {
    pub fn hold(paths: &Paths) -> Result<Self> {
        let directory = &paths.data_dir;
        make_private(directory).with_context(|| format!("cannot use {} for data", directory.display()))?;
        // Made now, so that they are watched before the first hook writes.
        for source in SOURCES {
            make_private(&directory.join(driga_proto::spool::DIRECTORY).join(source.agent))?;
        }
        let path = directory.join("driga.lock");
        let mut lock = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let holder = fs::read_to_string(&path).ok().filter(|holder| !holder.is_empty());
                let holder = holder.as_deref().map_or("one that is starting", str::trim);
                bail!("another collector already holds {}: {holder}", directory.display())
            }
            locked => locked?,
        }
        lock.set_len(0)?;
        lock.write_all(format!("drigad {}, pid {}\n", driga_proto::VERSION, std::process::id()).as_bytes())?;
        Ok(Self { paths: paths.clone(), _lock: lock })
    }

    pub fn database(&self) -> PathBuf {
        self.paths.data_dir.join("driga.db")
    }

    /// Holding the lock proves that a socket already there was left by a collector that is gone.
    pub fn listen(&self) -> Result<UnixListener> {
        let (socket, name) = (self.paths.socket(), self.paths.socket_name());
        let bind = || {
            if let Some(directory) = socket.parent().filter(|_| socket != name) {
                make_runtime_dir(directory)?;
            }
            self.remove_socket()?;
            let listener = UnixListener::bind(&socket)?;
            fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
            if socket != name {
                symlink(&socket, &name)?;
            }
            anyhow::Ok(listener)
        };
        bind().with_context(|| format!("cannot listen on {}", socket.display()))
    }

    fn remove_socket(&self) -> io::Result<()> {
        [self.paths.socket_name(), self.paths.socket()].iter().try_for_each(|path| match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        let _ = self.remove_socket();
    }
}

/// Anyone can make a name in /tmp first.
pub fn make_runtime_dir(directory: &Path) -> Result<()> {
    ensure!(!directory.is_symlink(), "its directory is a link");
    make_private(directory)
}

fn make_private(directory: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    ensure!(directory.metadata()?.uid() == rustix::process::geteuid().as_raw(), "it belongs to another user");
    Ok(fs::set_permissions(directory, Permissions::from_mode(0o700))?)
}
