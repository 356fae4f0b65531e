//! Makes the one-time links that log a browser in.

use driga_model::config::{self, Origin};
use driga_proto::time;
use driga_proto::v1::{CreateLinkRequest, LoginLink};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::Web;
use super::address::Entrance;
use crate::web_status::local_origin;

impl Web {
    /// Also returns a token that is cancelled when the link is used.
    pub(super) fn make_link(
        &self,
        request: &CreateLinkRequest,
        settings: &config::Web,
    ) -> Result<(LoginLink, CancellationToken), Status> {
        let (entrance, origin, port) = if request.through_proxy || request.origin.is_some() {
            (Entrance::Proxy, self.served_origin(request, settings)?.to_string(), settings.proxy_port.0)
        } else {
            let port = self.served_port(request)?;
            (Entrance::Local, local_origin(port), port)
        };
        let mut state = self.state();
        state.is_demo |= request.demo;
        let expires_at = time::now().saturating_add(settings.link_lasts.millis);
        let (secret, used) = state.logins.add_link(entrance, expires_at, settings.login_lasts.millis);
        let link = LoginLink {
            // A fragment reaches no server, proxy or link preview.
            url: format!("{origin}/#login={secret}"),
            port: port.into(),
            expires_at: Some(time::timestamp(expires_at)),
            used: false,
            code: (entrance == Entrance::Proxy).then_some(secret),
        };
        Ok((link, used))
    }

    /// Opens the local port if it is closed.
    fn served_port(&self, request: &CreateLinkRequest) -> Result<u16, Status> {
        let wanted = u16::try_from(request.port()).map_err(|_| Status::invalid_argument("ports end at 65535"))?;
        let mut state = self.state();
        if state.local.is_none() {
            self.open_local_port(&mut state, wanted).map_err(Status::failed_precondition)?;
        }
        let port = state.logins.port;
        if ![0, port].contains(&wanted) {
            let reason = format!("the collector already serves on port {port}; `driga web --logout` closes it");
            return Err(Status::failed_precondition(reason));
        }
        Ok(port)
    }

    /// The origin that was asked for, or else the first, once the proxy's port is open.
    fn served_origin(&self, request: &CreateLinkRequest, settings: &config::Web) -> Result<Origin, Status> {
        let Some(first) = settings.origins.first() else {
            let snapshot = self.tools.services.source.engine.snapshot();
            let mistake = snapshot.own_gaps.iter().find(|gap| gap.source == "config");
            let advice = "a phone reaches Driga through your own HTTPS proxy, such as Tailscale Serve; \
                          put its address in `web.origins` with `driga config edit`";
            return Err(Status::failed_precondition(mistake.map_or(advice, |gap| &gap.message)));
        };
        let asked = request.origin.clone().map(Origin::try_from).transpose().map_err(Status::invalid_argument)?;
        let origin = asked.unwrap_or_else(|| first.clone());
        if !settings.origins.contains(&origin) {
            let listed = settings.origins.iter().map(Origin::as_str).collect::<Vec<_>>().join(", ");
            return Err(Status::invalid_argument(format!("{origin} is not in `web.origins`, which has {listed}")));
        }
        if !self.is_shared() {
            return Err(Status::failed_precondition("a phone needs a running collector; `driga setup` starts one"));
        }
        let taken = |cause| Status::failed_precondition(format!("{cause}; free the port, or change `web.proxy_port`"));
        self.apply_origins().map_err(taken)?;
        Ok(origin)
    }
}
