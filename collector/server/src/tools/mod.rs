//! The one catalog of tools, which `driga mcp`, `driga ask` and Chat all use.

mod actions;
mod arguments;
mod bound;
mod catalog;
mod grants;
mod reads;
mod service;
mod socket;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use driga_chat::policy::Class;
use driga_chat::{Action, DrigaTools, ToolGrant};
use driga_proto::v1;
use parking_lot::Mutex;
use serde_json::Value;
use tonic::Status;

pub use self::catalog::Access;
use self::grants::Grants;
pub use self::service::ToolServer;
use self::socket::Socket;
pub use self::socket::remove_leftovers;
use crate::services::Services;

/// The services that the tools call, and the tokens that may call the tools.
#[derive(Clone)]
pub struct Tools {
    pub services: Services,
    grants: Grants,
    socket: Arc<Mutex<Weak<Socket>>>,
}

/// One process's token. Dropping it revokes the token, and dropping the last one closes the socket.
pub struct Grant {
    holder: Holder,
    _socket: Arc<Socket>,
}

/// The tools as the holder of one token has them.
#[derive(Clone)]
struct Holder {
    tools: Tools,
    token: String,
    config: PathBuf,
}

impl Tools {
    pub fn new(services: Services) -> Self {
        Self { services, grants: Grants::default(), socket: Arc::default() }
    }

    pub fn with_services(&self, services: Services) -> Self {
        Self { services, ..self.clone() }
    }

    /// Makes a token, which is off until a turn begins. Call this on the runtime, as it may open the socket.
    pub fn issue(&self, access: Access) -> anyhow::Result<Grant> {
        let mut current = self.socket.lock();
        let socket = match current.upgrade().filter(|socket| socket.exists()) {
            Some(socket) => socket,
            None => Arc::new(Socket::open(self)?),
        };
        *current = Arc::downgrade(&socket);
        let token = format!("{:032x}", u128::from_ne_bytes(driga_host::random::bytes()));
        let config = socket.write_config(&token)?;
        self.grants.add(&token, access);
        Ok(Grant { holder: Holder { tools: self.clone(), token, config }, _socket: socket })
    }
}

#[tonic::async_trait]
impl DrigaTools for Holder {
    /// A file keeps the token out of the program's arguments and environment.
    fn mcp_config(&self) -> &Path {
        &self.config
    }

    fn list(&self) -> Vec<v1::Tool> {
        self.tools.grants.access(&self.token).map(catalog::list).unwrap_or_default()
    }

    async fn call(&self, name: &str, mut input: Value, directory: &Path) -> Result<String, String> {
        // As in `driga mcp`, a project may be named by a path from the program's directory or from home.
        if let Some(Value::String(project)) = input.get_mut("project").filter(|_| catalog::class(name) == Class::Read)
            && (project.contains('/') || project == ".")
        {
            let home = &self.tools.services.source.installation.paths.home;
            let path = project.strip_prefix("~/").map_or_else(|| directory.join(&*project), |rest| home.join(rest));
            *project = path.components().collect::<PathBuf>().to_string_lossy().into_owned();
        }
        let server = ToolServer { tools: self.tools.clone(), by_token: true };
        let answer = server.call(Some(&self.token), name, &input, None).await.map_err(|it| it.message().to_owned())?;
        if answer.failed { Err(answer.json) } else { Ok(answer.json) }
    }
}

#[tonic::async_trait]
impl ToolGrant for Grant {
    fn tools(&self) -> Arc<dyn DrigaTools> {
        Arc::new(self.holder.clone())
    }

    fn begin_turn(&self) {
        self.holder.tools.grants.set_in_turn(&self.holder.token, true);
    }

    fn end_turn(&self) {
        self.holder.tools.grants.set_in_turn(&self.holder.token, false);
    }

    fn class(&self, tool: &str) -> Class {
        catalog::class(tool)
    }

    async fn prepare(&self, tool: &str, input: &Value) -> Result<Action, Status> {
        let Holder { tools, token, .. } = self.holder.clone();
        let (target, prepared) = actions::prepare(&tools.services, tool, input).await?;
        Ok(Action {
            target,
            outcome: prepared.outcome.clone(),
            approve: Box::new(move || tools.grants.approve(&token, prepared)),
        })
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.holder.tools.grants.remove(&self.holder.token);
        let _ = std::fs::remove_file(&self.holder.config);
    }
}
