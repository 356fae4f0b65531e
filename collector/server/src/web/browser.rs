//! `BrowserService`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use driga_proto::time;
use driga_proto::v1::browser_service_server::BrowserService;
use driga_proto::v1::open_channel_response::Event;
use driga_proto::v1::*;
use futures_util::{StreamExt, stream};
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;
use tonic::{Request, Response, Status};

use super::address::Address;
use super::channel::{self, Sources};
use super::logins::{LOGGED_OUT, Login};
use super::{Web, bundle, device};
use crate::routes;
use crate::services::{Answer, Services, Snapshots};

/// By their login and their id.
type Channels = FxHashMap<(String, String), mpsc::Sender<ChangeChannelRequest>>;

pub struct Browser {
    web: Web,
    sources: Sources,
    channels: Mutex<Channels>,
}

impl Browser {
    pub fn new(web: &Web) -> Self {
        let routes = |is_seen| {
            let tools = web.tools.with_services(Services { is_seen, ..web.tools.services.clone() });
            routes::for_viewers(&tools).routes.prepare()
        };
        // A private collector follows changes only for a viewer.
        let sources = Sources { seen: routes(true), unseen: routes(!web.is_shared()) };
        Self { web: web.clone(), sources, channels: Mutex::default() }
    }

    /// None for the user's shared collector, which opens the same port again by itself.
    fn restart_command(&self) -> Option<String> {
        let state = self.web.state();
        let command = if state.is_demo { "driga demo --web" } else { "driga web" };
        (state.is_demo || !self.web.is_shared()).then(|| format!("{command} --port {}", state.logins.port))
    }

    fn channels(&self) -> MutexGuard<'_, Channels> {
        let mut channels = self.channels.lock().unwrap_or_else(PoisonError::into_inner);
        channels.retain(|_, changes| !changes.is_closed());
        channels
    }
}

/// What the gate found out about a request.
fn admitted<T: Clone + Send + Sync + 'static>(request: &Request<impl Sized>) -> Result<T, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated(LOGGED_OUT))
}

#[tonic::async_trait]
impl BrowserService for Browser {
    type OpenChannelStream = Snapshots<OpenChannelResponse>;

    async fn log_in(&self, request: Request<LogInRequest>) -> Answer<LogInResponse> {
        let (address, now) = (admitted::<Address>(&request)?, time::now());
        let user_agent = request.metadata().get("user-agent").and_then(|value| value.to_str().ok());
        let device = device::name(user_agent.unwrap_or_default(), request.get_ref().installed);
        let grant = self.web.redeem(&request.get_ref().secret, address.clone(), device, now).ok_or_else(|| {
            Status::unauthenticated("this link or code is wrong, has been used or has expired; get a new one")
        })?;
        let cookie = address.set_cookie(&grant.cookie, grant.expires_at - now);
        let expires_at = Some(time::timestamp(grant.expires_at));
        let mut response = Response::new(LogInResponse { token: grant.token, expires_at });
        response.metadata_mut().insert("set-cookie", cookie.parse().expect("names and secrets are ASCII"));
        Ok(response)
    }

    async fn open_channel(&self, request: Request<OpenChannelRequest>) -> Answer<Self::OpenChannelStream> {
        let (login, channel_id) = (admitted::<Login>(&request)?, driga_host::random::secret());
        let (sender, changes) = mpsc::channel(1);
        self.channels().insert((login.token_hash.clone(), channel_id.clone()), sender);
        let restart_command = self.restart_command();
        let demo = self.web.state().is_demo;
        let opened = ChannelOpened { channel_id, demo, script: bundle::main_script().into(), restart_command };
        let opened = OpenChannelResponse { watch_id: 0, event: Some(Event::Opened(opened)) };
        Ok(Response::new(stream::iter([Ok(opened)]).chain(channel::events(self.sources.clone(), changes)).boxed()))
    }

    async fn change_channel(&self, request: Request<ChangeChannelRequest>) -> Answer<ChangeChannelResponse> {
        let key = (admitted::<Login>(&request)?.token_hash, request.get_ref().channel_id.clone());
        let closed = || Status::not_found("this login has no such channel");
        let changes = self.channels().get(&key).cloned().ok_or_else(closed)?;
        changes.send(request.into_inner()).await.map_err(|_| closed())?;
        Ok(Response::new(ChangeChannelResponse {}))
    }
}
