//! `SearchService`: finds sessions by reading the agents' files, with no index and without waiting for an import.

mod changed_file;
mod departed;
mod examiner;
mod excerpts;
mod families;
mod matcher;
mod order;
mod plan;
mod scratch;
mod sifter;
mod terms;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::Result;
use driga_engine::{Roots, thread_count};
use driga_proto::gap;
use driga_proto::text::count;
use driga_proto::v1::search_service_server::SearchService;
use driga_proto::v1::{Gap, SearchQuery, SearchRequest, SearchResponse, SearchView};
use driga_words::AddWords;
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Sender};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use self::examiner::Examiner;
use self::families::Listing;
use self::order::Order;
use self::plan::{Plan, agent_of};
use self::terms::Terms;
use crate::caller::Caller;
use crate::context::Context;
use crate::errors::{blocking, refused, stopping};
use crate::records::Need;
use crate::services::{Answer, Services, Snapshots, caller, request};
use crate::tasks;
use crate::views::envelope;

/// With this many answers unread, the search waits for its reader.
const MOST_UNREAD: usize = 64;
const MOST_PATHS_NAMED: usize = 5;

/// Listing the files cannot be cancelled. Fast typing would start many listings, so the rest wait here, where they can be.
static LISTINGS: Semaphore = Semaphore::const_new(2);

type Answers = Sender<Result<SearchResponse, Status>>;

#[derive(Clone)]
pub struct SearchServer(pub Services);

#[tonic::async_trait]
impl SearchService for SearchServer {
    type SearchStream = Snapshots<SearchResponse>;

    async fn search(&self, request: Request<SearchRequest>) -> Answer<Self::SearchStream> {
        let (caller, query) = (caller(&request), request.into_inner().query.unwrap_or_default());
        let (services, agent) = (self.0.clone(), agent_of(&query)?);
        let terms = query.text.as_ref().map(|text| Terms::parse(text, query.regex)).transpose()?;
        let known = services.source.engine.snapshot().history_roots.clone();
        let listing_of = |roots: &Roots| {
            let mut roots = roots.clone();
            roots.retain(|(source, _)| agent.is_none_or(|agent| agent.name() == source.name()));
            async move {
                let permit = LISTINGS.acquire().await.map_err(|_| stopping())?;
                blocking(move || list(&roots).inspect(|_| drop(permit))).await
            }
        };
        // A private collector has yet to find the live sessions, and the files are listed meanwhile.
        let (listed, records) = tokio::join!(listing_of(&known), services.source.read(Need::LIVE));
        let records = records.map_err(refused)?;
        // It may have found a container too.
        let is_whole = std::sync::Arc::ptr_eq(&known, &records.history_roots);
        let (pool, listing) = if is_whole { listed } else { listing_of(&records.history_roots).await }??;

        let (answers, stream) = mpsc::channel(MOST_UNREAD);
        tasks::spawn(async move {
            let (sender, project) = (answers.clone(), query.project.clone());
            let search = async {
                let searching = services.run_on(records, move |context| {
                    let plan = Plan::new(context, caller, &query, terms)?;
                    Ok(run(context, &plan, &pool, &listing, &sender))
                });
                let (last, has_found) = searching.await?;
                // Checking a name may take the whole history, and a result has proved it.
                if !has_found && !answers.is_closed() {
                    services.require_project(project.as_deref(), Some("local"), Need::LIVE).await?;
                }
                Ok(last)
            };
            let last = services.stopping.run_until_cancelled(search).await.unwrap_or_else(|| Err(stopping()));
            let _ = answers.send(last).await;
            tokio::task::spawn_blocking(driga_host::heap::trim);
        });
        Ok(Response::new(ReceiverStream::new(stream).boxed()))
    }
}

impl SearchServer {
    /// The whole of a search in one answer.
    pub async fn collect(&self, caller: Caller, query: SearchQuery) -> Result<SearchResponse, Status> {
        let mut answers = self.search(request(caller, SearchRequest { query: Some(query) })).await?.into_inner();
        let mut whole = SearchResponse::default();
        while let Some(answer) = answers.try_next().await? {
            whole.append(answer);
        }
        Ok(whole)
    }
}

/// The pool's threads end with the search.
fn list(roots: &Roots) -> Result<(ThreadPool, Listing), Status> {
    let pool = ThreadPoolBuilder::new().num_threads(thread_count()).build();
    let pool = pool.map_err(|error| Status::resource_exhausted(format!("cannot start a search: {error}")))?;
    let listing = pool.install(|| Listing::read(roots));
    Ok((pool, listing))
}

/// Sends the results as they are found. Returns the answer that ends the stream, and whether there were any.
fn run(
    context: &Context,
    plan: &Plan,
    pool: &ThreadPool,
    listing: &Listing,
    answers: &Answers,
) -> (SearchResponse, bool) {
    let answer = |envelope, view: SearchView| {
        let data = Some(SearchView { live_text_withheld: plan.withholds_text(), ..view }.with_words());
        SearchResponse { envelope: Some(envelope), data }
    };
    let has_found = AtomicBool::new(false);
    let order = Mutex::new(Order::new(listing.families.iter().map(|family| family.modified_at), plan.limit));
    let (next, is_full, opening) = (AtomicUsize::new(0), AtomicBool::new(false), envelope(context, Vec::new()));
    let is_cancelled = || is_full.load(Relaxed) || answers.is_closed();
    let cut = Mutex::new(BTreeMap::new());
    pool.broadcast(|_| {
        let mut examiner = Examiner::new(context, plan, listing, &is_cancelled);
        while !is_cancelled() {
            let index = next.fetch_add(1, Relaxed);
            let Some(family) = listing.families.get(index) else { break };
            let result = examiner.examine(family);
            let mut order = order.lock();
            let sessions = order.settle(index, result);
            is_full.store(order.next_page().is_some(), Relaxed);
            if !sessions.is_empty() {
                has_found.store(true, Relaxed);
                // A reader that has gone cancels the search.
                let _ = answers
                    .blocking_send(Ok(answer(opening.clone(), SearchView { sessions, ..SearchView::default() })));
            }
        }
        cut.lock().extend(examiner.sifter.cut.into_iter().map(|file| (file.path.clone(), file.agent.name())));
    });
    let next_page = order.lock().next_page().map(|rank| rank.to_string());
    let mut gaps = gaps(context, plan, listing, cut.into_inner());
    // Beside results, this would be repeated for as long as the store keeps those sessions.
    if !has_found.load(Relaxed) {
        gaps.extend(departed::gap_for(context, plan, listing));
    }
    (
        answer(envelope(context, gaps), SearchView { complete: true, next_page, ..SearchView::default() }),
        has_found.into_inner(),
    )
}

fn gaps(context: &Context, plan: &Plan, listing: &Listing, cut: BTreeMap<PathBuf, &str>) -> Vec<Gap> {
    let unreadable = std::mem::take(&mut *listing.unreadable.lock());
    let unreadable: BTreeMap<_, _> =
        unreadable.into_iter().map(|(agent, path, error)| (path, (agent, error))).collect();
    let place = |path: &PathBuf| context.paths().abbreviate(path);
    let unreadable =
        unreadable.iter().map(|(path, (agent, error))| driga_agents::unreadable(agent, &place(path), error));
    let cut = cut.iter().map(|(path, agent)| {
        let message =
            format!("{} has a record of over 4 MiB, whose texts were searched only at their start", place(path));
        gap(agent, message, "Search that file with a tool such as grep")
    });
    let mut gaps: Vec<_> = unreadable.chain(cut).collect();
    if let more @ 1.. = gaps.len().saturating_sub(MOST_PATHS_NAMED) {
        gaps.truncate(MOST_PATHS_NAMED);
        gaps.push(gap("search", format!("{} could not be searched whole", count(more, "more file")), "As above"));
    }
    if plan.withholds_text() {
        let message = "only titles were searched, because conversations are for the user alone";
        gaps.push(gap("search", message, "Run `driga search` in your own terminal"));
    }
    gaps.extend(context.title_gaps());
    gaps
}
