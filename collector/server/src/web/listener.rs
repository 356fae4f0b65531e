//! A loopback port, and what is mounted on it.

use std::net::Ipv4Addr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use driga_proto::v1::browser_service_server::BrowserServiceServer;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::service::Routes;

use super::address::Entrance;
use super::browser::Browser;
use super::{Web, gate};
use crate::routes;
use crate::services::serving::{ACCEPT_RETRY, SHUTDOWN_PATIENCE};
use crate::tasks;

/// A browser opens six. Further ones wait in the system's queue.
const MOST_CONNECTIONS: usize = 96;
/// Also how long an idle connection is kept.
const HEAD_PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_REQUEST: usize = 256 * 1024;

/// An open port, which closes when this is dropped.
pub struct Listening {
    pub port: u16,
    _closing: DropGuard,
}

/// Port 0 is any.
pub fn open(port: u16, entrance: Entrance, web: &Web) -> Result<Listening, String> {
    let bind = || {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        std::io::Result::Ok((listener.local_addr()?.port(), TcpListener::from_std(listener)?))
    };
    let (port, listener) = bind().map_err(|error| format!("cannot listen on 127.0.0.1:{port}: {error}"))?;
    let closing = web.tools.services.stopping.child_token();
    let listening = Listening { port, _closing: closing.clone().drop_guard() };

    let browser = BrowserServiceServer::new(Browser::new(web)).max_decoding_message_size(LARGEST_REQUEST);
    let (web, routes) = (web.clone(), routes::for_viewers(&web.tools).routes.add_service(browser).prepare());
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    tasks::spawn(closing.clone().run_until_cancelled_owned(async move {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            let served = serve(stream, entrance, web.clone(), routes.clone(), closing.clone());
            tasks::spawn(async move {
                let _slot = slot;
                served.await
            });
        }
    }));
    Ok(listening)
}

async fn serve(stream: TcpStream, entrance: Entrance, web: Web, routes: Routes, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| gate::answer(request, entrance, web.clone(), routes.clone()));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        // Time for a channel to say why it ends.
        connection.as_mut().graceful_shutdown();
        let _ = timeout(SHUTDOWN_PATIENCE, connection).await;
    }
}
