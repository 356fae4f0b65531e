//! The gRPC services, and the listeners that mount them.

mod ask;
mod chat;
mod cleanup;
mod fleet;
mod flow;
mod inbox;
pub mod listeners;
mod machine;
mod merged;
pub mod peers;
mod projects;
mod prompts;
mod setup;
mod tools;
mod views;
mod web;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use driga_proto::v1::Envelope;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Response, Status};

use crate::caller::Caller;
use crate::engine::{Handle, Need, Observer, Reach};
use crate::fleet::Fleet;
use crate::views::{View, envelope};

const HEARTBEAT: Duration = Duration::from_secs(15);

pub type Answer<T> = Result<Response<T>, Status>;
pub type Snapshots<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub struct Services {
    pub engine: Handle,
    pub web: crate::web::Web,
    /// Ends every call, since a graceful shutdown would wait for ever on an open watch.
    pub stopping: CancellationToken,
    pub grants: crate::tools::Grants,
    pub fleet: Arc<Fleet>,
    /// Answers a paired machine: with nothing from other peers, and no more text than is shared.
    pub is_for_peer: bool,
}

fn caller<T>(request: &Request<T>) -> Caller {
    let credentials = request.extensions().get::<UdsConnectInfo>().and_then(|connection| connection.peer_cred);
    let process = credentials.and_then(|credentials| credentials.pid()?.try_into().ok()).map(Caller::Process);
    request.extensions().get().copied().or(process).unwrap_or(Caller::Reader)
}

/// With the whole chain of causes.
pub fn internal(error: impl Display) -> Status {
    Status::internal(format!("{error:#}"))
}

fn stopping() -> Status {
    Status::unavailable("the collector is stopping")
}

impl Services {
    pub fn new(engine: Handle, fleet: Arc<Fleet>) -> Self {
        Self {
            engine,
            fleet,
            is_for_peer: false,
            web: Default::default(),
            stopping: CancellationToken::new(),
            grants: Default::default(),
        }
    }

    async fn get<V: View>(&self, view: V, caller: Caller) -> Result<(Envelope, V::Data), Status> {
        self.read(view, caller, V::RENEWS_SAMPLES).await
    }

    /// Runs an action on fresh state.
    pub async fn act<T: Send + 'static>(
        &self,
        history: Option<Reach>,
        action: impl FnOnce(&mut Observer) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<(Envelope, T), Status> {
        let act = |observer: &mut Observer| action(observer).map(|outcome| (envelope(observer, Vec::new()), outcome));
        self.engine.ask(Need::fresh(history), act).await
    }

    async fn read<V: View>(&self, view: V, caller: Caller, is_one_off: bool) -> Result<(Envelope, V::Data), Status> {
        let need = Need { is_one_off, ..view.need() };
        let ask = |view: V| self.engine.ask(need, move |observer| view.answer(observer, caller));
        let answer = async {
            match ask(view.clone()).await {
                // By now a new database has taken the damaged one's place.
                Err(status) if status.code() == tonic::Code::DataLoss => ask(view).await,
                answer => answer,
            }
        };
        self.stopping.run_until_cancelled(answer).await.ok_or_else(stopping)?
    }

    /// Each snapshot is made when the reader is ready for it, so a slow one skips and holds up nobody.
    fn watch<V: View>(&self, view: V, caller: Caller) -> BoxStream<'static, Result<(Envelope, V::Data), Status>> {
        let start = (self.clone(), self.engine.viewer(view.pace()), None::<(Envelope, V::Data)>);
        let snapshots = stream::try_unfold(start, move |(services, mut viewer, last)| {
            let view = view.clone();
            async move {
                let heartbeat_at = Instant::now() + HEARTBEAT;
                loop {
                    if last.is_some() {
                        let changed = timeout_at(heartbeat_at, viewer.changed());
                        let woken = services.stopping.run_until_cancelled(changed);
                        woken.await.filter(|changed| *changed != Ok(false)).ok_or_else(stopping)?.ok();
                    }
                    viewer.mark_seen();
                    let (mut envelope, data) = services.read(view.clone(), caller, last.is_none()).await?;
                    let is_news = last.as_ref().is_none_or(|last| last.1 != data || last.0.gaps != envelope.gaps);
                    if is_news || Instant::now() >= heartbeat_at {
                        let revision = last.and_then(|(envelope, _)| envelope.revision).unwrap_or(0);
                        envelope.revision = Some(revision + u64::from(is_news));
                        let snapshot = (envelope, data);
                        return Ok(Some((snapshot.clone(), (services, viewer, Some(snapshot)))));
                    }
                }
            }
        });
        snapshots.boxed()
    }
}
