//! `SetupService`.

use driga_proto::v1::setup_service_server::SetupService;
use driga_proto::v1::*;
use tonic::{Request, Response, Status};

use super::{Services, caller};
use crate::engine::{Need, Observer};
use crate::views::envelope;

#[tonic::async_trait]
impl SetupService for Services {
    async fn get_collector(&self, _: Request<GetCollectorRequest>) -> Result<Response<GetCollectorResponse>, Status> {
        let describe = |observer: &mut Observer| {
            let data = CollectorView {
                pid: std::process::id(),
                import: observer.library.progress(),
                viewers: observer.viewers,
            };
            Ok(GetCollectorResponse { envelope: Some(envelope(observer, Vec::new())), data: Some(data) })
        };
        self.engine.ask(Need::default(), describe).await.map(Response::new)
    }

    async fn get_config(&self, _: Request<GetConfigRequest>) -> Result<Response<GetConfigResponse>, Status> {
        let describe = |observer: &mut Observer| {
            let path = &observer.paths.config;
            let toml = toml::to_string(&observer.config)?;
            let data = ConfigView { path: path.to_string_lossy().into(), exists: path.exists(), toml };
            Ok(GetConfigResponse { envelope: Some(envelope(observer, Vec::new())), data: Some(data) })
        };
        self.engine.ask(Need { is_one_off: true, ..Need::default() }, describe).await.map(Response::new)
    }

    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Result<Response<DiagnoseResponse>, Status> {
        let (envelope, data) = self.get(*request.get_ref(), caller(&request)).await?;
        Ok(Response::new(DiagnoseResponse { envelope: Some(envelope), data: Some(data) }))
    }
}
