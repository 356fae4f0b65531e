//! `MachineService`.

use driga_proto::v1::machine_service_server::MachineService;
use driga_proto::v1::*;
use futures_util::{StreamExt, TryStreamExt};
use tonic::{Request, Response};

use super::merged::{get, watch};
use super::{Answer, Services, Snapshots, caller, stopping};
use crate::actions::kill;
use crate::fleet::Thing;
use crate::health::sampling;

#[tonic::async_trait]
impl MachineService for Services {
    type WatchMachinesStream = Snapshots<WatchMachinesResponse>;
    type WatchOrphansStream = Snapshots<WatchOrphansResponse>;

    async fn get_machines(&self, request: Request<GetMachinesRequest>) -> Answer<GetMachinesResponse> {
        sampling::renew(&self.engine).await?;
        get!(self, request, GetMachinesResponse)
    }

    async fn watch_machines(&self, request: Request<WatchMachinesRequest>) -> Answer<Self::WatchMachinesStream> {
        sampling::renew(&self.engine).await?;
        watch!(self, request, WatchMachinesResponse)
    }

    async fn get_orphans(&self, request: Request<GetOrphansRequest>) -> Answer<GetOrphansResponse> {
        get!(self, request, GetOrphansResponse)
    }

    async fn watch_orphans(&self, request: Request<WatchOrphansRequest>) -> Answer<Self::WatchOrphansStream> {
        watch!(self, request, WatchOrphansResponse)
    }

    async fn plan_kill(&self, request: Request<PlanKillRequest>) -> Answer<PlanKillResponse> {
        let (caller, request) = (caller(&request), request.into_inner());
        let named = request.clone();
        let planned = self.act(None, move |observer| kill::plan(observer, caller, &request)).await;
        let planned = self.fleet.keep_here(Thing::Session, &named.session_id, planned);
        let (envelope, data) = self.fleet.keep_here(Thing::Orphan, &named.orphan_ids, planned)?;
        Ok(Response::new(PlanKillResponse { envelope: Some(envelope), data: Some(data) }))
    }

    async fn kill(&self, request: Request<KillRequest>) -> Answer<KillResponse> {
        let (caller, confirmed) = (caller(&request), request.into_inner().confirmed.unwrap_or_default());
        let (envelope, order) = self.act(None, move |observer| kill::check(observer, caller, &confirmed)).await?;
        let killed = tokio::task::spawn_blocking(|| order.carry_out()).await.map_err(|_| stopping())?;
        // The next read must not list what has just ended.
        self.engine.tell(|observer| observer.sample_processes());
        Ok(Response::new(KillResponse { envelope: Some(envelope), data: Some(killed?) }))
    }
}
