//! `WebService`.

use std::time::Duration;

use driga_proto::time;
use driga_proto::v1::web_service_server::WebService;
use driga_proto::v1::*;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;
use tonic::{Request, Response, Status};

use super::Web;
use super::logins::Login;
use crate::caller::Caller;
use crate::services::{Answer, Snapshots, caller};

impl Web {
    /// Refuses an agent. A private collector refuses everyone, since it would not touch the stored logins.
    async fn admit_to_logins(&self, caller: Caller, to: &'static str) -> Result<Option<Envelope>, Status> {
        let (envelope, _) = self.tools.services.admit_user(caller, to).await?;
        if !self.is_shared() {
            return Err(Status::failed_precondition(format!("no collector is running; start it to {to}")));
        }
        // An origin that has just been removed takes its logins with it. A port that is taken shows as a gap.
        let _ = self.apply_origins();
        Ok(Some(envelope))
    }
}

#[tonic::async_trait]
impl WebService for Web {
    type CreateLinkStream = Snapshots<CreateLinkResponse>;

    async fn create_link(&self, request: Request<CreateLinkRequest>) -> Answer<Self::CreateLinkStream> {
        let services = &self.tools.services;
        let (envelope, config) = services.admit_user(caller(&request), "get a web login").await?;
        let (link, used) = self.make_link(request.get_ref(), &config.web)?;

        let answer = |used| CreateLinkResponse {
            envelope: Some(envelope.clone()),
            data: Some(LoginLink { used, ..link.clone() }),
        };
        let (first, second) = (answer(false), answer(true));
        let lasts = Duration::from_millis(config.web.link_lasts.millis.unsigned_abs());
        let used = stream::once(timeout(lasts, used.cancelled_owned())).zip(stream::iter([second]));
        let used = used.filter_map(async |(used, answer)| used.is_ok().then_some(answer));
        let answers = stream::iter([first]).chain(used).take_until(services.stopping.clone().cancelled_owned());
        Ok(Response::new(answers.map(Ok).boxed()))
    }

    async fn list_logins(&self, request: Request<ListLoginsRequest>) -> Answer<ListLoginsResponse> {
        let envelope = self.admit_to_logins(caller(&request), "list web logins").await?;
        let logins = self.state().logins.current(time::now()).iter().rev().map(Login::describe).collect();
        Ok(Response::new(ListLoginsResponse { envelope, data: Some(WebLogins { logins }) }))
    }

    async fn revoke_login(&self, request: Request<RevokeLoginRequest>) -> Answer<RevokeLoginResponse> {
        let envelope = self.admit_to_logins(caller(&request), "end web logins").await?;
        Ok(Response::new(RevokeLoginResponse { envelope, data: Some(self.revoke(&request.get_ref().id)?.describe()) }))
    }

    async fn end_logins(&self, request: Request<EndLoginsRequest>) -> Answer<EndLoginsResponse> {
        let envelope = self.admit_to_logins(caller(&request), "end web logins").await?;
        let logins = self.log_everyone_out()?.try_into().unwrap_or(u32::MAX);
        let proxy_port = self.state().proxy.as_ref().map(|open| open.port.into());
        Ok(Response::new(EndLoginsResponse { envelope, data: Some(EndedLogins { logins, proxy_port }) }))
    }
}
