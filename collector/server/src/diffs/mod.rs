//! `DiffService`: what has changed in a session's checkout. Only the user's own clients can reach it.

mod tool;
mod view;

use std::time::{Duration, Instant};

use driga_agents::reading::Depth;
use driga_engine::Reach;
use driga_host::places::Places;
use driga_model::evidence::SessionKey;
use driga_proto::time::Millis;
use driga_proto::v1::diff_service_server::DiffService;
use driga_proto::v1::*;
use driga_words::AddWords;
use futures_util::{StreamExt, stream};
use tonic::{Code, Request, Response, Status};

use crate::caller::Caller;
use crate::context::Context;
use crate::errors::stopping;
use crate::records::Need;
use crate::services::{Answer, HEARTBEAT, Services, Snapshots, caller};
use crate::views::session::{LocalName, files_of, find};
use crate::views::with_envelope;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// A watch rests this many times as long as a reading took, so that a large checkout does not keep a core busy.
const REST_FACTOR: u32 = 20;

#[derive(Clone)]
pub struct DiffServer {
    services: Services,
    /// Not the views' own, which would take a slow diff for a mount that does not answer.
    places: Places,
}

/// A session on this machine, and who asked for it.
#[derive(Clone, Copy)]
struct Found {
    key: SessionKey,
    began_at: Millis,
    caller: Caller,
}

impl DiffServer {
    pub fn new(services: &Services) -> Self {
        Self { services: services.clone(), places: Places::default() }
    }

    /// Refuses any caller but the user.
    async fn find(&self, caller: Caller, name: &str) -> Result<Found, Status> {
        let name = LocalName::new(&self.services, name, "a diff never leaves its machine");
        let prefix = name.bare;
        let search = |in_history| {
            let prefix = prefix.to_owned();
            move |context: &Context| {
                caller.require_user(context, "read a diff")?;
                let key = find(context, &prefix, in_history)?;
                let began_at = context.recall(key)?.and_then(|session| session.started_at());
                let unknown = || Status::failed_precondition("that session's start time is not known");
                Ok(Found { key, began_at: began_at.ok_or_else(unknown)?, caller })
            }
        };
        let here = match self.services.run(Need::LIVE, search(false)).await {
            Err(status) if status.code() == Code::NotFound => {
                // A private collector only skims the history, so the session's own files are then read in full.
                let need = Need { history: Some(Reach { since: Millis::MIN, depth: Depth::Usage }), ..Need::STORED };
                let prefix = prefix.to_owned();
                if let Ok(files) = self.services.run(need, move |context| files_of(context, &prefix)).await {
                    self.services.source.history.load(files);
                }
                self.services.run(need, search(true)).await
            }
            found => found,
        };
        name.keep_here(here)
    }

    async fn read(&self, found: Found, query: DiffQuery) -> Result<(Envelope, DiffView), Status> {
        // A session that has since ended may have shared the checkout. The shared collector has those stored already.
        let is_private = self.services.source.installation.mode == Mode::Snapshot;
        let history = is_private.then_some(Reach { since: found.began_at, depth: Depth::Full });
        let places = self.places.clone();
        let read = move |context: &Context| Ok(view::read(context, &places, found, query)?.with_words());
        let reading = self.services.run(Need { history, ..Need::default() }, with_envelope(read));
        self.services.stopping.run_until_cancelled(reading).await.ok_or_else(stopping)?
    }
}

#[tonic::async_trait]
impl DiffService for DiffServer {
    type WatchDiffStream = Snapshots<WatchDiffResponse>;

    async fn get_diff(&self, request: Request<GetDiffRequest>) -> Answer<GetDiffResponse> {
        let (caller, query) = (caller(&request), request.into_inner().query.unwrap_or_default());
        let (envelope, data) = self.read(self.find(caller, &query.session_id).await?, query).await?;
        Ok(Response::new(GetDiffResponse { envelope: Some(envelope), data: Some(data) }))
    }

    async fn watch_diff(&self, request: Request<WatchDiffRequest>) -> Answer<Self::WatchDiffStream> {
        let (caller, query) = (caller(&request), request.into_inner().query.unwrap_or_default());
        let (server, found) = (self.clone(), self.find(caller, &query.session_id).await?);
        let snapshots = stream::try_unfold((None, 0, Duration::ZERO), move |(last, revision, mut pause)| {
            let (server, query, heartbeat_at) = (server.clone(), query.clone(), Instant::now() + HEARTBEAT);
            async move {
                loop {
                    server.services.stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
                    let began = Instant::now();
                    let (envelope, data) = server.read(found, query.clone()).await?;
                    pause = SHORTEST_PAUSE.max(began.elapsed() * REST_FACTOR).min(HEARTBEAT);
                    let data = Some(data);
                    if last != data || Instant::now() >= heartbeat_at {
                        let revision = revision + u64::from(last != data);
                        let envelope = Some(Envelope { revision: Some(revision), ..envelope });
                        return Ok(Some((WatchDiffResponse { envelope, data: data.clone() }, (data, revision, pause))));
                    }
                }
            }
        });
        Ok(Response::new(snapshots.boxed()))
    }

    async fn open_diff(&self, request: Request<OpenDiffRequest>) -> Answer<OpenDiffResponse> {
        let (caller, request) = (caller(&request), request.into_inner());
        let (found, places) = (self.find(caller, &request.session_id).await?, self.places.clone());
        // A browser has no terminal, and no use for the configured command.
        let in_terminal = request.in_terminal && matches!(caller, Caller::Process(_));
        let plan = move |context: &Context| tool::plan(context, &places, found, request, in_terminal);
        let (envelope, mut tool) = self.services.run(Need::default(), with_envelope(plan)).await?;
        if !in_terminal {
            tool::start(&tool).await?;
            tool.command.clear();
        }
        Ok(Response::new(OpenDiffResponse { envelope: Some(envelope), data: Some(tool) }))
    }
}
