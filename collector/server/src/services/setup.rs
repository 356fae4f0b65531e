//! `SetupService`.

use driga_agents::reading::Depth;
use driga_engine::Reach;
use driga_proto::time::{self, DAY};
use driga_proto::v1::setup_service_server::SetupService;
use driga_proto::v1::*;
use driga_words::AddWords;
use tonic::{Request, Response, Status};

use super::{Answer, Services, caller};
use crate::alerts::send_test_alert;
use crate::caller::Caller;
use crate::context::Context;
use crate::errors::blocking;
use crate::records::Need;
use crate::records::naming::brief;
use crate::setup::{Part, Plan, Setup, VERSIONS_LOOK_BACK, sessions_to_restart};
use crate::views::envelope;
use crate::views::session::resume_command;

#[tonic::async_trait]
impl SetupService for Services {
    async fn get_collector(&self, _: Request<GetCollectorRequest>) -> Answer<GetCollectorResponse> {
        let describe = |context: &Context| {
            let data = CollectorView {
                pid: std::process::id(),
                import: context.history.status().progress,
                viewers: context.viewers,
                repositories: context.samples.progress(),
            };
            Ok(GetCollectorResponse { envelope: Some(envelope(context, Vec::new())), data: Some(data) })
        };
        self.run(Need::default(), describe).await.map(Response::new)
    }

    async fn get_config(&self, _: Request<GetConfigRequest>) -> Answer<GetConfigResponse> {
        let describe = |context: &Context| {
            let path = &context.paths().config;
            let mut config = (*context.config).clone();
            config.roots.list_all(&driga_agents::names_with_roots());
            let toml = toml::to_string(&config)?;
            let data = ConfigView { path: path.to_string_lossy().into(), exists: path.exists(), toml };
            Ok(GetConfigResponse { envelope: Some(envelope(context, Vec::new())), data: Some(data) })
        };
        self.run(Need { samples: true, ..Need::default() }, describe).await.map(Response::new)
    }

    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Answer<DiagnoseResponse> {
        let (envelope, data) = self.get(*request.get_ref(), caller(&request)).await?;
        Ok(Response::new(DiagnoseResponse { envelope: Some(envelope), data: Some(data) }))
    }

    async fn get_hooks(&self, request: Request<GetHooksRequest>) -> Answer<GetHooksResponse> {
        let GetHooksRequest { agent, otlp } = request.into_inner();
        let (envelope, setup) = self.setup(agent, otlp, false).await?;
        let data = blocking(move || if otlp { setup.export_status() } else { setup.status() }).await?;
        Ok(Response::new(GetHooksResponse { envelope: Some(envelope), data: Some(data) }))
    }

    async fn plan_hooks(&self, request: Request<PlanHooksRequest>) -> Answer<PlanHooksResponse> {
        let (envelope, plan) = self.plan(caller(&request), request.into_inner()).await?;
        Ok(Response::new(PlanHooksResponse { envelope: Some(envelope), data: Some(plan.describe()) }))
    }

    async fn apply_hooks(&self, request: Request<ApplyHooksRequest>) -> Answer<ApplyHooksResponse> {
        let (caller, request) = (caller(&request), request.into_inner());
        let asked = request.plan.unwrap_or_default();
        let lists_restarts = asked.discover && asked.action() == HookAction::Install;
        let (envelope, plan) = self.plan(caller, asked).await?;
        if plan.fingerprint() != request.fingerprint {
            return Err(Status::aborted("a file changed after the diff was made, so nothing was written; try again"));
        }
        let mut data = blocking(move || plan.apply()).await?;
        if lists_restarts {
            (_, data.restarts) = self.act(None, move |context| restarts(context, caller)).await?;
        }
        Ok(Response::new(ApplyHooksResponse { envelope: Some(envelope), data: Some(data) }))
    }

    async fn send_test_alert(&self, request: Request<SendTestAlertRequest>) -> Answer<SendTestAlertResponse> {
        let (envelope, config) = self.admit_user(caller(&request), "send a test alert").await?;
        let findings = send_test_alert(&config, self.web_status.page_url(&config.web)).await;
        Ok(Response::new(SendTestAlertResponse { envelope: Some(envelope), findings }))
    }
}

fn restarts(context: &Context, caller: Caller) -> anyhow::Result<Vec<Restart>> {
    let described = sessions_to_restart(context).into_iter().map(|session| {
        let named = brief(context, session.key, session.agent())?.with_words();
        Ok(Restart { session: Some(named), resume_command: resume_command(context, caller, session) })
    });
    described.collect()
}

impl Services {
    /// Reads no more history than it takes to learn which events the installed agents know.
    async fn setup(&self, agent: Option<String>, otlp: bool, discovers: bool) -> Result<(Envelope, Setup), Status> {
        let exporter = driga_agents::exporter().map_or("", |(agent, _)| agent);
        let agent = agent.or(otlp.then(|| exporter.into()));
        if otlp && agent.as_deref() != Some(exporter) {
            return Err(Status::invalid_argument(format!("Driga takes OTLP only from {exporter}")));
        }
        let look = async |back: Option<time::Millis>| {
            let history = back.map(|back| Reach { since: time::now() - back, depth: Depth::Full });
            let agent = agent.clone();
            self.act(history, move |context| Setup::covering(context, agent.as_deref(), discovers)).await
        };
        for back in [None, Some(DAY)] {
            let (envelope, setup) = look(back).await?;
            if otlp || setup.is_settled() {
                return Ok((envelope, setup));
            }
        }
        look(Some(VERSIONS_LOOK_BACK)).await
    }

    async fn plan(&self, caller: Caller, request: PlanHooksRequest) -> Result<(Envelope, Plan), Status> {
        let (_, is_user) = self.act(None, move |context| Ok(caller.is_user(context))).await?;
        if !is_user {
            return Err(Status::permission_denied("an agent cannot change hooks; run this in your own terminal"));
        }
        let action = request.action();
        if action == HookAction::Unspecified {
            return Err(Status::invalid_argument("the action must be install or uninstall"));
        }
        if request.discover && (request.otlp || request.agent.is_some()) {
            return Err(Status::invalid_argument(
                "`discover` covers every agent's hooks, so it takes no `agent` or `otlp`",
            ));
        }
        let part = if request.otlp { Part::Export { traces: request.traces } } else { Part::Hooks };
        let (envelope, setup) = self.setup(request.agent, request.otlp, request.discover).await?;
        Ok((envelope, blocking(move || setup.plan(action, part)).await?))
    }
}
