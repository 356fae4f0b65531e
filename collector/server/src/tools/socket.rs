//! The socket that Chat's `driga mcp` dials. A private collector has no other, and it serves only the tools.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driga_host::private_files::make_runtime_dir;
use driga_proto::paths::{TOOLS_SOCKET, TOOLS_TOKEN, runtime_dir};
use driga_proto::v1::tool_service_server::ToolServiceServer;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;
use tonic::service::Routes;

use super::Tools;
use super::service::ToolServer;
use crate::services::Services;
use crate::services::serving::serve_owner;
use crate::tasks;

const DIRECTORY_PREFIX: &str = "tools-";
const NAME: &str = "tools.sock";

pub struct Socket {
    directory: TempDir,
    _serving: DropGuard,
}

impl Socket {
    pub fn open(tools: &Tools) -> Result<Self> {
        let parent = runtime_dir();
        let listen = || {
            make_runtime_dir(&parent)?;
            sweep(&parent);
            let directory = tempfile::Builder::new().prefix(DIRECTORY_PREFIX).tempdir_in(&parent)?;
            // The socket takes its name only once it listens, or another collector could sweep it away.
            let draft = directory.path().join("draft");
            let listener = UnixListener::bind(&draft)?;
            fs::rename(draft, directory.path().join(NAME))?;
            anyhow::Ok((directory, listener))
        };
        let (directory, listener) =
            listen().with_context(|| format!("cannot open a socket for the tools in {}", parent.display()))?;
        let stopping = tools.services.stopping.child_token();
        let services = Services { stopping: stopping.clone(), ..tools.services.clone() };
        let server = ToolServer { tools: tools.with_services(services.clone()), by_token: true };
        let routes = Routes::new(ToolServiceServer::new(server));
        tasks::spawn(async move { serve_owner(routes, listener, mpsc::channel(1).1, &services).await });
        Ok(Self { directory, _serving: stopping.drop_guard() })
    }

    /// False if a cleaner of temporary files has deleted the socket.
    pub fn exists(&self) -> bool {
        self.directory.path().join(NAME).exists()
    }

    pub fn write_config(&self, token: &str) -> Result<PathBuf> {
        let environment = json!({TOOLS_SOCKET: self.directory.path().join(NAME).to_string_lossy(), TOOLS_TOKEN: token});
        let beside = driga_proto::programs::beside("driga").ok().filter(|it| it.exists());
        let command = beside.unwrap_or_else(|| "driga".into());
        let server = json!({"command": command.to_string_lossy(), "args": ["mcp"], "env": environment});
        let mut file = tempfile::Builder::new().prefix("mcp-").suffix(".json").tempfile_in(&self.directory)?;
        file.write_all(json!({"mcpServers": {"driga": server}}).to_string().as_bytes())?;
        Ok(file.keep()?.1)
    }
}

/// Removes the tokens and sockets of collectors that were killed. It can block on a collector that is stopped.
pub fn remove_leftovers() {
    let parent = runtime_dir();
    if parent.exists() && make_runtime_dir(&parent).is_ok() {
        sweep(&parent);
    }
}

fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_dead = || {
            UnixStream::connect(entry.path().join(NAME))
                .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        };
        if entry.file_name().to_string_lossy().starts_with(DIRECTORY_PREFIX) && is_dead() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
