//! `FlowService`.

use std::time::Duration;

use driga_proto::v1::flow_service_server::FlowService;
use driga_proto::v1::*;
use futures_util::{StreamExt, TryStreamExt};
use tonic::{Request, Response};

use super::merged::watch;
use super::{Answer, Services, Snapshots, caller};
use crate::records::Need;
use crate::repositories::Interest;
use crate::tasks;
use crate::views::flow::Flow;

#[tonic::async_trait]
impl FlowService for Services {
    type WatchFlowStream = Snapshots<WatchFlowResponse>;

    async fn get_flow(&self, request: Request<GetFlowRequest>) -> Answer<GetFlowResponse> {
        let flow = Flow { query: request.get_ref().query.clone().unwrap_or_default(), ..Flow::default() };
        self.renew(Interest::Live, None).await;
        self.renew_merges(Some(Interest::Live), None::<&Flow>).await;
        self.act(flow.history(), |_| Ok(())).await?;
        let (envelope, data) = self.get_merged(flow, caller(&request)).await?;
        Ok(Response::new(GetFlowResponse { envelope: Some(envelope), data: self.worded(data) }))
    }

    async fn watch_flow(&self, request: Request<WatchFlowRequest>) -> Answer<Self::WatchFlowStream> {
        let WatchFlowRequest { query, pace_ms } = request.get_ref().clone();
        let flow = Flow { query: query.unwrap_or_default(), pace: Duration::from_millis(pace_ms.into()) };
        let (services, history) = (self.clone(), flow.history());
        let snapshots: Answer<Self::WatchFlowStream> = watch!(self, request, WatchFlowResponse, flow);
        // The first snapshot waits for neither Git nor the history. Each wakes the watch when it is in.
        let mut slow_parts = Some(async move {
            services.begin_samples(Interest::Live, None).await;
            let _ = services.source.read(Need { history, ..Need::default() }).await;
            services.source.engine.announce_change();
        });
        Ok(snapshots?
            .map(|snapshots| snapshots.inspect(move |_| slow_parts.take().into_iter().for_each(tasks::spawn)).boxed()))
    }
}
