//! Serves the browser client on two loopback ports. One is for this machine's browsers, and opens once the user has
//! asked for a link. The other is for the user's own HTTPS proxy, and is open while `web.origins` names one.

mod address;
mod browser;
mod bundle;
mod channel;
mod code;
mod cutoff;
mod device;
mod gate;
mod links;
mod listener;
mod logins;
mod proxy;
mod relay;
mod service;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use driga_host::{json_file, log};
use driga_model::config::Origin;
use driga_model::evidence::unique;
use driga_model::refusal::Refusal;
use driga_proto::time::{self, Millis};
use tonic::Status;

use self::address::{Address, Entrance};
use self::listener::Listening;
use self::logins::{Grant, Login, Logins};
use crate::errors::refused;
use crate::tools::Tools;

#[derive(Clone)]
pub struct Web {
    tools: Tools,
    /// Where logins are stored. A private collector stores none.
    file: Option<Arc<PathBuf>>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    logins: Logins,
    /// It stays open past the last login, so that the page can say how to get another.
    local: Option<Listening>,
    proxy: Option<Listening>,
    origins: Vec<Origin>,
    is_demo: bool,
}

impl Web {
    pub fn new(tools: Tools, file: Option<PathBuf>) -> Self {
        Self { tools, file: file.map(Arc::new), state: Arc::default() }
    }

    /// Takes up the stored logins. The local port opens again if one of them was made there.
    pub fn resume(&self) {
        let Some(saved) = self.file.as_deref().and_then(|file| fs::read(file).ok()) else { return };
        let mut state = self.state();
        state.logins = serde_json::from_slice(&saved).unwrap_or_default();
        let is_local = |login: &Login| login.address.entrance() == Entrance::Local;
        let port = state.logins.port;
        if state.logins.current(time::now()).iter().any(is_local)
            && let Err(cause) = self.open_local_port(&mut state, port)
        {
            // Open tabs have been offering their logins to whatever has the port.
            log(&format!("drigad: {cause}, so every browser that used it is logged out"));
            let ended = state.logins.end(is_local);
            self.save_or_log(&state, ended.len());
        }
    }

    fn open_local_port(&self, state: &mut State, port: u16) -> Result<(), String> {
        state.logins.port = state.local.insert(listener::open(port, Entrance::Local, self)?).port;
        *self.tools.services.web_status.local_port.lock() = Some(state.logins.port);
        Ok(())
    }

    fn redeem(&self, secret: &str, address: Address, device: Option<String>, now: Millis) -> Option<Grant> {
        let mut state = self.state();
        let grant = state.logins.redeem(secret, address, device, now)?;
        if let Some(file) = &self.file
            && let Err(error) = json_file::write(file, &state.logins)
        {
            log(&format!("drigad: a new login will not outlast a restart: {error:#}"));
        }
        Some(grant)
    }

    /// Ends the one login whose id starts with `prefix`.
    fn revoke(&self, prefix: &str) -> Result<Login, Status> {
        let mut state = self.state();
        let id = unique("login", prefix, state.logins.current(time::now()).iter().map(Login::id)).map_err(|it| {
            refused(Refusal { message: format!("{}; `driga web logins` lists them", it.message), ..it })
        })?;
        let login = state.logins.end(|login| login.id() == id).remove(0);
        self.save_without_ended(&state).map(|()| login)
    }

    /// Returns how many logins there were.
    fn log_everyone_out(&self) -> Result<usize, Status> {
        let mut state = self.state();
        let count = state.logins.current(time::now()).len();
        state.logins.end_all();
        state.local = None;
        *self.tools.services.web_status.local_port.lock() = None;
        self.save_without_ended(&state).map(|()| count)
    }

    /// If the file cannot be rewritten, as on a full disk, it is removed, so that no restart revives an ended login.
    fn save_without_ended(&self, state: &State) -> Result<(), Status> {
        let Some(file) = self.file.as_deref() else { return Ok(()) };
        if !state.logins.is_empty() && json_file::write(file, &state.logins).is_ok() {
            return Ok(());
        }
        match fs::remove_file(file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Status::internal(format!(
                "a restart would bring back the logins that have ended: cannot remove {}: {error}",
                file.display()
            ))),
            _ => Ok(()),
        }
    }

    /// For logins that ended with no command waiting to be told of a failure.
    fn save_or_log(&self, state: &State, ended: usize) {
        if ended > 0
            && let Err(status) = self.save_without_ended(state)
        {
            log(&format!("drigad: {}", status.message()));
        }
    }

    fn is_shared(&self) -> bool {
        self.file.is_some()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
