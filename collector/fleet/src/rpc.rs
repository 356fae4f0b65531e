//! Dials a peer, and makes the ordinary gRPC calls with their messages left encoded.

use std::error::Error;
use std::io;
use std::time::Duration;

use driga_host::platform::is_macos;
use driga_model::capture::Policy;
use driga_proto::time::Millis;
use driga_proto::v1::peer_service_client::PeerServiceClient;
use driga_proto::v1::{AcknowledgeRequest, UnacknowledgeRequest};
use hyper::http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::io::AsyncBufReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::filter::TOO_LARGE;
use crate::subject::Subject;
use crate::tls::{Identity, SERVER_NAME, Unrecognized, unrecognized};

/// A request with this header does not count as an open viewer.
pub const BACKGROUND: &str = "driga-standing";
pub const ACKNOWLEDGE: &str = "/driga.v1.InboxService/Acknowledge";
pub const UNACKNOWLEDGE: &str = "/driga.v1.InboxService/Unacknowledge";
pub const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 4 * 1024 * 1024;
const LARGEST_GREETING: usize = 1024;
/// Small, so that a peer which is read slowly skips snapshots and does not queue them.
const STREAM_WINDOW: u32 = 128 * 1024;
const FLOW_PACE_MS: u32 = 1000;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub subject: Subject,
    /// The encoded query, without its `since`, which moves with the clock.
    pub query: Vec<u8>,
    /// The field number of `since`, and its value.
    pub since: Option<(u32, Millis)>,
}

/// The shape of every view's request.
#[derive(Message)]
struct ViewRequest {
    #[prost(bytes, tag = "1")]
    query: Vec<u8>,
    #[prost(uint32, tag = "2")]
    pace_ms: u32,
}

/// The shape of every answer.
#[derive(Message)]
pub struct Reply {
    #[prost(bytes, tag = "1")]
    pub envelope: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub data: Vec<u8>,
}

impl Question {
    pub fn plain(subject: Subject) -> Self {
        Self { subject, query: Vec::new(), since: None }
    }

    fn call(&self, skew: Millis) -> ViewRequest {
        let mut query = self.query.clone();
        if let Some((number, since)) = self.since {
            let since = driga_proto::time::timestamp(since.saturating_add(skew));
            prost::encoding::message::encode(number, &since, &mut query);
        }
        ViewRequest { query, pace_ms: if self.subject == Subject::Flow { FLOW_PACE_MS } else { 0 } }
    }

    pub async fn get(&self, channel: Channel, skew: Millis) -> Result<Reply, Status> {
        unary(channel, &self.subject.path("Get"), self.call(skew)).await
    }

    pub async fn watch(&self, channel: Channel, skew: Millis, is_background: bool) -> Result<Streaming<Reply>, Status> {
        let (mut client, path) = ready(channel, &self.subject.path("Watch")).await?;
        let mut request = Request::new(self.call(skew));
        if is_background {
            request.metadata_mut().insert(BACKGROUND, MetadataValue::from_static("1"));
        }
        Ok(client.server_streaming(request, path, ProstCodec::default()).await?.into_inner())
    }
}

pub async fn next(snapshots: &mut Streaming<Reply>) -> Result<Reply, Status> {
    snapshots.message().await?.ok_or_else(|| Status::unavailable("it ended the watch"))
}

pub async fn acknowledge(channel: Channel, id: &str) -> Result<(), Status> {
    unary(channel, ACKNOWLEDGE, AcknowledgeRequest { ids: vec![id.into()], ..Default::default() }).await.map(drop)
}

pub async fn unacknowledge(channel: Channel, ids: Vec<String>) -> Result<(), Status> {
    unary(channel, UNACKNOWLEDGE, UnacknowledgeRequest { ids }).await.map(drop)
}

async fn unary(channel: Channel, path: &str, request: impl Message + 'static) -> Result<Reply, Status> {
    let (mut client, path) = ready(channel, path).await?;
    Ok(client.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
}

async fn ready(channel: Channel, path: &str) -> Result<(Grpc<Channel>, PathAndQuery), Status> {
    let mut client = Grpc::new(channel).max_decoding_message_size(LARGEST_ANSWER);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok((client, path.parse().map_err(|_| Status::internal("a method's path is invalid"))?))
}

pub fn greeter(channel: Channel) -> PeerServiceClient<Channel> {
    PeerServiceClient::new(channel).max_decoding_message_size(LARGEST_GREETING)
}

pub fn timed_out<E>(_: E) -> Status {
    Status::deadline_exceeded("it does not answer")
}

/// Describes a failure briefly. The peer may have written the message, so it is scrubbed and cut.
pub fn cause(status: &Status) -> String {
    match status.source() {
        Some(_) => "the connection was lost".into(),
        None if status.code() == Code::OutOfRange => TOO_LARGE.into(),
        None => Policy::name(status.message()).unwrap_or_else(|| status.code().description().to_lowercase()),
    }
}

/// One connection, which never dials again. UNAUTHENTICATED means that the peer does not know this machine.
pub async fn dial(identity: &Identity, address: &str, fingerprint: &str) -> Result<Channel, Status> {
    let connector = identity.connector(fingerprint.into()).map_err(|error| Status::internal(error.to_string()))?;
    let connect = async {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let mut stream = connector.connect(SERVER_NAME.try_into().map_err(io::Error::other)?, stream).await?;
        // In TLS 1.3 a client hears that it was refused only when it reads. An HTTP/2 server speaks first.
        stream.fill_buf().await?;
        io::Result::Ok(stream)
    };
    let stream = timeout(PATIENCE, connect).await.map_err(timed_out)?.map_err(|error| match unrecognized(&error) {
        Some(Unrecognized::Peer) => Status::permission_denied("its certificate is not the one that was pinned"),
        Some(Unrecognized::ThisMachine) => {
            Status::unauthenticated("it refuses this machine, which is revoked or not paired")
        }
        None => unreachable(&error, is_macos()),
    })?;

    let mut stream = Some(TokioIo::new(stream));
    let once = move |_| std::future::ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)));
    // Only a ping detects a partition that silently drops packets.
    let endpoint =
        Endpoint::from_static("http://driga").http2_keep_alive_interval(PATIENCE).keep_alive_timeout(PATIENCE);
    Ok(endpoint.initial_stream_window_size(STREAM_WINDOW).connect_with_connector_lazy(tower::service_fn(once)))
}

/// From macOS 15, a service that lacks the Local Network permission is told that there is no route.
fn unreachable(error: &io::Error, is_macos: bool) -> Status {
    if is_macos && error.kind() == io::ErrorKind::HostUnreachable {
        return Status::unavailable(
            "no route to it; if it is on your local network, allow drigad in System Settings > Privacy & Security > Local Network",
        );
    }
    Status::unavailable(os_words(error))
}

/// The system's description of an error, without the number that Rust appends.
fn os_words(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mac_with_no_route_to_a_peer_names_the_local_network_setting() {
        let said = |kind, is_macos| cause(&unreachable(&io::Error::new(kind, "the system's words"), is_macos));
        assert!(said(io::ErrorKind::HostUnreachable, true).ends_with("Privacy & Security > Local Network"));
        assert_eq!(said(io::ErrorKind::HostUnreachable, false), "the system's words");
        assert_eq!(cause(&unreachable(&io::Error::from_raw_os_error(13), false)), "permission denied");
        assert_eq!(said(io::ErrorKind::ConnectionRefused, true), "the system's words");
    }
}
