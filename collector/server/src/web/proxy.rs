//! Keeps the proxy's port, and the logins made through it, in step with `web.origins`.

use std::time::Duration;

use driga_host::log;
use tokio::time::timeout;

use super::address::{Address, Entrance};
use super::{State, Web, listener};

const BIND_RETRY: Duration = Duration::from_secs(5);

impl Web {
    /// Returns when the engine has stopped.
    pub async fn follow_origins(self) {
        let mut viewer = self.tools.services.source.engine.viewer(false);
        loop {
            viewer.read();
            let is_in_step = self.apply_origins().is_ok();
            let changed = viewer.state_changed();
            let changed = if is_in_step { changed.await } else { timeout(BIND_RETRY, changed).await.unwrap_or(Ok(())) };
            if changed.is_err() {
                return;
            }
        }
    }

    /// Fails, with the cause, if the port should be open and cannot be.
    pub(super) fn apply_origins(&self) -> Result<(), String> {
        let (mut state, services) = (self.state(), &self.tools.services);
        let settings = &services.source.engine.snapshot().config.web;
        state.origins.clone_from(&settings.origins);
        let is_removed =
            |address: &Address| address.entrance() == Entrance::Proxy && !address.is_among(&settings.origins);
        let ended = state.logins.end(|login| is_removed(&login.address));
        self.save_or_log(&state, ended.len());

        let wanted = (!settings.origins.is_empty()).then_some(settings.proxy_port.0);
        let outcome = self.move_proxy_port(&mut state, wanted);
        let failure = outcome.clone().err();
        if std::mem::replace(&mut *services.web_status.proxy_failure.lock(), failure.clone()) != failure {
            failure.inspect(|cause| log(&format!("drigad: {cause}, so every browser behind the proxy is logged out")));
            services.source.engine.announce_change();
        }
        outcome
    }

    fn move_proxy_port(&self, state: &mut State, wanted: Option<u16>) -> Result<(), String> {
        state.proxy.take_if(|open| Some(open.port) != wanted);
        let Some(port) = wanted.filter(|_| state.proxy.is_none()) else { return Ok(()) };
        let opened = listener::open(port, Entrance::Proxy, self).inspect_err(|_| {
            // The proxy has been handing the phones' logins to whatever has the port.
            let ended = state.logins.end(|login| login.address.entrance() == Entrance::Proxy);
            self.save_or_log(state, ended.len());
        });
        state.proxy = Some(opened?);
        Ok(())
    }
}
