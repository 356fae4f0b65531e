//! `CleanupService`.

use driga_fleet::IdKind;
use driga_host::git::Checkout;
use driga_proto::gap;
use driga_proto::v1::cleanup_service_server::CleanupService;
use driga_proto::v1::*;
use futures_util::{StreamExt, TryStreamExt};
use tonic::{Code, Request, Response, Status};

use super::merged::{get, watch};
use super::{Answer, Services, Snapshots, caller};
use crate::actions::remove_worktree;
use crate::caller::Caller;
use crate::context::Context;
use crate::repositories::Interest;

impl Services {
    async fn find_worktrees(
        &self,
        caller: Caller,
        request: &RemoveWorktreesRequest,
    ) -> Result<(Envelope, Vec<Checkout>), Status> {
        let (project, asked) = (request.project.as_deref(), request.clone());
        // A collector that has already listed the worktrees need not wait for every other repository.
        self.renew(Interest::Cleanup, project).await;
        let find = move |context: &Context| remove_worktree::find(context, caller, &asked);
        match self.act(None, find.clone()).await {
            Err(status) if status.code() == Code::NotFound => {
                self.renew_fully(Interest::Cleanup, project).await;
                self.act(None, find).await
            }
            found => found,
        }
    }
}

#[tonic::async_trait]
impl CleanupService for Services {
    type WatchCleanupStream = Snapshots<WatchCleanupResponse>;

    async fn get_cleanup(&self, request: Request<GetCleanupRequest>) -> Answer<GetCleanupResponse> {
        self.renew_fully_for(Interest::Cleanup, request.get_ref().query.as_ref()).await;
        get!(self, request, GetCleanupResponse)
    }

    async fn watch_cleanup(&self, request: Request<WatchCleanupRequest>) -> Answer<Self::WatchCleanupStream> {
        self.renew_for(Interest::Cleanup, request.get_ref().query.as_ref()).await;
        watch!(self, request, WatchCleanupResponse)
    }

    async fn remove_worktrees(&self, request: Request<RemoveWorktreesRequest>) -> Answer<RemoveWorktreesResponse> {
        let (caller, request) = (caller(&request), request.into_inner());
        let found = self.find_worktrees(caller, &request).await;
        let (mut envelope, worktrees) = self.fleet.keep_here(IdKind::Worktree, &request.ids, found)?;
        let mut actions = Vec::new();
        for worktree in worktrees {
            // Each removal is a task, so it is finished and recorded even if the client goes away. Later ones then do not start.
            let (collector, request) = (self.collector.clone(), request.clone());
            let removal = tokio::spawn(async move { remove_worktree::remove(&collector, worktree, request).await });
            actions.push(removal.await.map_err(|error| Status::internal(error.to_string()))??);
        }
        if envelope.mode() == Mode::Snapshot && !request.dry_run {
            let message = "no collector is running, so this is not recorded";
            envelope.gaps.push(gap("cleanup", message, driga_proto::START_A_COLLECTOR));
        }
        Ok(Response::new(RemoveWorktreesResponse { envelope: Some(envelope), data: self.worded(Removals { actions }) }))
    }
}
