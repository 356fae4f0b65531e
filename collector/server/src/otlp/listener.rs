//! Listens where the configuration says, and bounds what connections can cost.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{
    AsyncWriteExt, {self},
};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::Receiver;
use super::http::{
    READ_PATIENCE, {self},
};
use crate::tasks;

/// Further connections wait in the system's queue.
const MOST_CONNECTIONS: usize = 16;
const LARGEST_HEAD: usize = 16 * 1024;
const LONGEST_CONNECTION: Duration = Duration::from_secs(20);
const LINGER: Duration = Duration::from_secs(1);
const BIND_RETRY: Duration = Duration::from_secs(5);
/// Accepting fails while descriptors are short, and would otherwise spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Runs for as long as the collector does.
pub async fn receive(receiver: Arc<Receiver>) {
    let mut wanted = receiver.wanted.subscribe();
    loop {
        let address = *wanted.borrow_and_update();
        let changed = match address {
            Some(address) => tokio::select! {
                changed = wanted.changed() => changed,
                never = listen(address, &receiver) => match never {},
            },
            None => wanted.changed().await,
        };
        if changed.is_err() {
            return;
        }
        receiver.note_attempt(None);
    }
}

async fn listen(address: SocketAddr, receiver: &Arc<Receiver>) -> Infallible {
    let (listener, slots) = (bind(address, receiver).await, Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    loop {
        let slot = slots.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        let served = timeout(LONGEST_CONNECTION, serve(stream, receiver.clone()));
        tasks::spawn(async move {
            let _slot = slot;
            served.await
        });
    }
}

async fn bind(address: SocketAddr, receiver: &Arc<Receiver>) -> TcpListener {
    loop {
        let bound = TcpListener::bind(address).await;
        receiver.note_attempt(Some((address, bound.as_ref().err().map(ToString::to_string))));
        match bound {
            Ok(listener) => return listener,
            Err(_) => sleep(BIND_RETRY).await,
        }
    }
}

/// Answers one request, so that an idle exporter holds no slot.
async fn serve(mut stream: TcpStream, receiver: Arc<Receiver>) {
    let service = service_fn(|request| async { Ok::<_, Infallible>(http::answer(request, &receiver).await) });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(READ_PATIENCE).max_buf_size(LARGEST_HEAD);
    builder.keep_alive(false).half_close(true);
    let _ = builder.serve_connection(TokioIo::new(&mut stream), service).await;
    // Closing on an unread body resets the connection, and the sender would never see why it was refused.
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
}
