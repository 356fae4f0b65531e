//! Dials the shared collector, or starts a private one.

use std::error::Error;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use driga_proto::namespaces::{Standing, standing};
use driga_proto::paths::Paths;
use driga_proto::v1::Envelope;
use driga_proto::v1::ask_service_client::AskServiceClient;
use driga_proto::v1::chat_service_client::ChatServiceClient;
use driga_proto::v1::cleanup_service_client::CleanupServiceClient;
use driga_proto::v1::diff_service_client::DiffServiceClient;
use driga_proto::v1::fleet_service_client::FleetServiceClient;
use driga_proto::v1::flow_service_client::FlowServiceClient;
use driga_proto::v1::inbox_service_client::InboxServiceClient;
use driga_proto::v1::log_service_client::LogServiceClient;
use driga_proto::v1::machine_service_client::MachineServiceClient;
use driga_proto::v1::outbox_service_client::OutboxServiceClient;
use driga_proto::v1::project_service_client::ProjectServiceClient;
use driga_proto::v1::prompt_service_client::PromptServiceClient;
use driga_proto::v1::resume_service_client::ResumeServiceClient;
use driga_proto::v1::search_service_client::SearchServiceClient;
use driga_proto::v1::setup_service_client::SetupServiceClient;
use driga_proto::v1::view_service_client::ViewServiceClient;
use driga_proto::v1::web_service_client::WebServiceClient;
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Response, Status};

/// A collector that is stopped or hung still accepts connections, so only a ping finds it out.
const PING_AFTER: Duration = Duration::from_secs(1);
const PING_PATIENCE: Duration = Duration::from_secs(2);
const LARGEST_ANSWER: usize = 256 * 1024 * 1024;
const RESTART: &str = "restart the collector so that the versions match";

pub struct Connection {
    channel: Channel,
    private: Option<Mutex<Child>>,
}

impl Connection {
    pub async fn open(paths: &Paths) -> Result<Self> {
        match Self::shared(paths).await {
            Some(connection) => Ok(connection),
            None => Self::private(),
        }
    }

    /// None when no collector of this user is listening.
    pub async fn shared(paths: &Paths) -> Option<Self> {
        let stream = UnixStream::connect(paths.socket()).await.ok()?;
        // A container that has the data directory could listen in the collector's place, and answer the host's prompts.
        let pid = stream.peer_cred().ok()?.pid().unwrap_or_default().cast_unsigned();
        matches!(standing(pid, &paths.home), Standing::Host | Standing::WritesHome)
            .then(|| Self::of_own_user(stream))?
    }

    pub async fn at(socket: &Path) -> Option<Self> {
        Self::of_own_user(UnixStream::connect(socket).await.ok()?)
    }

    fn of_own_user(stream: UnixStream) -> Option<Self> {
        stream.peer_cred().ok().filter(|peer| peer.uid() == rustix::process::geteuid().as_raw())?;
        let endpoint = endpoint().http2_keep_alive_interval(PING_AFTER).keep_alive_timeout(PING_PATIENCE);
        Some(Self { channel: over(endpoint, stream), private: None })
    }

    /// Starts a collector that stores nothing and ends with this connection.
    pub fn private() -> Result<Self> {
        Self::private_with(&[])
    }

    /// A private collector that starts even if the configuration has a mistake. It is fit only for removing hooks.
    pub fn private_for_removal() -> Result<Self> {
        Self::private_with(&["--for-removal"])
    }

    fn private_with(options: &[&str]) -> Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = Command::new(drigad());
        command
            .arg("--private")
            .args(options)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let child = command.spawn().context("cannot start drigad, which must be installed beside driga")?;
        ours.set_nonblocking(true)?;
        Ok(Self { channel: over(endpoint(), UnixStream::from_std(ours)?), private: Some(Mutex::new(child)) })
    }

    pub fn views(&self) -> ViewServiceClient<Channel> {
        ViewServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn flow(&self) -> FlowServiceClient<Channel> {
        FlowServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn log(&self) -> LogServiceClient<Channel> {
        LogServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn search(&self) -> SearchServiceClient<Channel> {
        SearchServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn chat(&self) -> ChatServiceClient<Channel> {
        ChatServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn resume(&self) -> ResumeServiceClient<Channel> {
        ResumeServiceClient::new(self.channel.clone())
    }

    pub fn asks(&self) -> AskServiceClient<Channel> {
        AskServiceClient::new(self.channel.clone())
    }

    pub fn inbox(&self) -> InboxServiceClient<Channel> {
        InboxServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn machine(&self) -> MachineServiceClient<Channel> {
        MachineServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn projects(&self) -> ProjectServiceClient<Channel> {
        ProjectServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn cleanup(&self) -> CleanupServiceClient<Channel> {
        CleanupServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn prompts(&self) -> PromptServiceClient<Channel> {
        PromptServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn outbox(&self) -> OutboxServiceClient<Channel> {
        OutboxServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn diffs(&self) -> DiffServiceClient<Channel> {
        DiffServiceClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_ANSWER)
    }

    pub fn fleet(&self) -> FleetServiceClient<Channel> {
        FleetServiceClient::new(self.channel.clone())
    }

    pub fn setup(&self) -> SetupServiceClient<Channel> {
        SetupServiceClient::new(self.channel.clone())
    }

    pub fn web(&self) -> WebServiceClient<Channel> {
        WebServiceClient::new(self.channel.clone())
    }

    pub fn is_private(&self) -> bool {
        self.private.is_some()
    }

    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    /// Whether the shared collector went away or never answered, so that a private one could answer instead.
    pub fn is_unanswered(&self, status: &Status) -> bool {
        self.private.is_none() && is_lost(status)
    }

    /// Returns a call's response, or an error that explains its failure.
    pub async fn outcome<T>(&self, answer: Result<Response<T>, Status>) -> Result<T> {
        match answer {
            Ok(response) => Ok(response.into_inner()),
            Err(status) => Err(self.explain(status).await),
        }
    }

    /// Puts a failed call into words.
    pub async fn explain(&self, status: Status) -> anyhow::Error {
        if status.code() == Code::Unimplemented {
            let envelope = self.setup().get_collector(driga_proto::v1::GetCollectorRequest {}).await.ok();
            let mismatch = envelope.and_then(|answer| Self::version_mismatch(answer.get_ref().envelope.as_ref()?));
            let mismatch =
                mismatch.unwrap_or(format!("its version is not driga's {}; {RESTART}", driga_proto::VERSION));
            return anyhow!("the collector cannot do this: {mismatch}");
        }
        match (is_lost(&status), self.private.as_ref()) {
            (false, _) => anyhow!("{}", status.message()),
            (true, None) => anyhow!("the collector has stopped answering"),
            (true, Some(child)) => anyhow!(last_words(child).unwrap_or("drigad ended without answering".into())),
        }
    }

    pub fn version_mismatch(envelope: &Envelope) -> Option<String> {
        let (theirs, ours) = (&envelope.collector_version, driga_proto::VERSION);
        (theirs != ours).then(|| format!("the collector is version {theirs} and driga is version {ours}; {RESTART}"))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A private collector would exit by itself, but might never be reaped.
        self.private.as_ref().map(last_words);
    }
}

/// The `drigad` beside this program, or else the one on the PATH.
pub fn drigad() -> PathBuf {
    driga_proto::programs::beside("drigad").ok().filter(|path| path.exists()).unwrap_or_else(|| "drigad".into())
}

/// Only a status made on this side, from a broken connection, has a source.
pub fn is_lost(status: &Status) -> bool {
    status.source().is_some() || status.code() == Code::Unavailable
}

/// Ends a private collector, and returns the error that it printed. A failing collector prints that before it closes the socket.
fn last_words(child: &Mutex<Child>) -> Option<String> {
    let mut child = child.lock().ok()?;
    let _ = child.kill();
    let _ = child.wait();
    let mut words = String::new();
    child.stderr.take()?.read_to_string(&mut words).ok()?;
    Some(words.trim().trim_start_matches("drigad: ").to_owned()).filter(|words| !words.is_empty())
}

fn endpoint() -> Endpoint {
    Endpoint::from_static("http://localhost")
}

/// A channel that never dials again, since the next listener could be anyone.
fn over(endpoint: Endpoint, stream: UnixStream) -> Channel {
    let mut stream = Some(TokioIo::new(stream));
    let once = move |_| std::future::ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)));
    endpoint.connect_with_connector_lazy(tower::service_fn(once))
}
