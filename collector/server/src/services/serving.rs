//! Mounts services, and serves them on a Unix socket.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use anyhow::Result;
use driga_proto::namespaces::{Standing, standing};
use driga_proto::v1::cleanup_service_server::CleanupServiceServer;
use driga_proto::v1::flow_service_server::FlowServiceServer;
use driga_proto::v1::inbox_service_server::InboxServiceServer;
use driga_proto::v1::machine_service_server::MachineServiceServer;
use driga_proto::v1::project_service_server::ProjectServiceServer;
use driga_proto::v1::prompt_service_server::PromptServiceServer;
use driga_proto::v1::view_service_server::ViewServiceServer;
use futures_util::{Stream, StreamExt, stream};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::Receiver;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::{Request, Response};
use tonic::server::NamedService;
use tonic::service::{InterceptorLayer, Routes};
use tonic::transport::Server;

use super::Services;
use crate::tasks;

/// A client that has stopped reading cannot hold up the exit for longer.
pub const SHUTDOWN_PATIENCE: Duration = Duration::from_millis(300);
/// Accepting fails while descriptors are short, and would otherwise spin.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// How long a connection from a container is kept, so that its first request gets the refusal.
const REFUSES_FOR: Duration = Duration::from_secs(10);

/// Routes, with their services' names for the health check.
#[derive(Default)]
pub struct Mounted {
    pub routes: Routes,
    pub names: Vec<&'static str>,
}

impl Mounted {
    pub fn with<S>(mut self, service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        self.names.push(S::NAME);
        Self { routes: self.routes.add_service(service), ..self }
    }

    /// The views, and the actions on what they show.
    pub fn views(services: &Services) -> Self {
        Self::default()
            .with(ViewServiceServer::new(services.clone()))
            .with(FlowServiceServer::new(services.clone()))
            .with(InboxServiceServer::new(services.clone()))
            .with(MachineServiceServer::new(services.clone()))
            .with(ProjectServiceServer::new(services.clone()))
            .with(CleanupServiceServer::new(services.clone()))
            .with(PromptServiceServer::new(services.clone()))
    }
}

/// Serves connections from this user only. Each of `replacements` takes the place of a listener whose socket was deleted.
pub async fn serve_owner(
    routes: Routes,
    listener: UnixListener,
    replacements: Receiver<UnixListener>,
    services: &Services,
) -> Result<()> {
    let owner = rustix::process::geteuid().as_raw();
    let home = &services.source.installation.paths.home;
    let connections = stream::unfold((listener, replacements), move |(mut listener, mut replacements)| async move {
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(replacement) = replacements.recv() => {
                    listener = replacement;
                    continue;
                }
            };
            match accepted {
                Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| peer.uid() == owner) => {
                    // Judged now, since the connection can outlive its process, whose pid may then pass to another.
                    let pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).unwrap_or_default();
                    if standing(pid.cast_unsigned(), home) != Standing::Apart {
                        return Some((stream, (listener, replacements)));
                    }
                    tasks::spawn(turn_away(stream));
                }
                Ok(_) => {}
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            }
        }
    });
    serve(routes, connections, services).await
}

/// Answers whatever a container asks with the reason why it is told nothing.
async fn turn_away(connection: UnixStream) {
    let refuse = |_| Err(Status::permission_denied("this collector is outside the container, and does not answer it"));
    let server = Server::builder().layer(InterceptorLayer::new(refuse)).add_routes(Routes::default());
    let connections = stream::iter([Ok::<_, io::Error>(connection)]).chain(stream::pending());
    let _ = server.serve_with_incoming_shutdown(connections, tokio::time::sleep(REFUSES_FOR)).await;
}

pub async fn serve(routes: Routes, connections: impl Stream<Item = UnixStream>, services: &Services) -> Result<()> {
    let connections = connections.map(Ok::<_, io::Error>);
    let server =
        Server::builder().add_routes(routes).serve_with_incoming_shutdown(connections, services.stopping.cancelled());
    let out_of_patience = async {
        services.stopping.cancelled().await;
        tokio::time::sleep(SHUTDOWN_PATIENCE).await;
    };
    tokio::select! {
        served = server => Ok(served?),
        () = out_of_patience => Ok(()),
    }
}
