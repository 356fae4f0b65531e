//! The read tools. Each asks the service that the CLI asks, as a caller that gets no live text.

use driga_proto::period::{self, parse_since, parse_until};
use driga_proto::time::timestamp;
use driga_proto::v1::cleanup_service_server::CleanupService;
use driga_proto::v1::flow_service_server::FlowService;
use driga_proto::v1::inbox_service_server::InboxService;
use driga_proto::v1::machine_service_server::MachineService;
use driga_proto::v1::project_service_server::ProjectService;
use driga_proto::v1::prompt_service_server::PromptService;
use driga_proto::v1::setup_service_server::SetupService;
use driga_proto::v1::view_service_server::ViewService;
use driga_proto::v1::*;
use tonic::Status;

use super::arguments::Arguments;
use super::bound::{render, render_usage};
use crate::caller::Caller;
use crate::search::SearchServer;
use crate::services::{Services, request};

/// So many sessions fit in one answer.
const SEARCH_PAGE: u32 = 25;

pub async fn read(
    services: &Services,
    name: &str,
    arguments: &Arguments<'_>,
    time_zone: Option<String>,
) -> Result<String, Status> {
    macro_rules! get {
        ($method:ident, $request:ident, $query:expr) => {
            render(services.$method(request(Caller::Reader, $request { query: Some($query) })).await?.into_inner())
                .await
        };
    }
    let (project, machine) = (arguments.text("project"), arguments.text("machine"));
    let zone = period::time_zone(time_zone.as_deref()).map_err(Status::invalid_argument)?;
    let wrong = |name: &'static str| move |why: String| Status::invalid_argument(format!("{name}: {why}"));
    let start = arguments.text("since").map(|text| parse_since(&text, &zone)).transpose().map_err(wrong("since"))?;
    let end = arguments.text("until").map(|text| parse_until(&text, &zone)).transpose().map_err(wrong("until"))?;
    let since = start.map(timestamp);
    match name {
        "summary" => get!(get_summary, GetSummaryRequest, SummaryQuery { project, machine, time_zone }),
        "status" => get!(get_status, GetStatusRequest, StatusQuery { project, machine }),
        "agents" => get!(get_agents, GetAgentsRequest, AgentsQuery { since, project, machine, states: Vec::new() }),
        "flow" => get!(get_flow, GetFlowRequest, FlowQuery { project, machine, time_zone }),
        "session" => {
            get!(get_session, GetSessionRequest, SessionQuery { id: arguments.text("session_id").unwrap_or_default() })
        }
        "search" => {
            let [text, file, agent, page] = ["text", "file", "agent", "page"].map(|name| arguments.text(name));
            let [since, until] = period::bounds(start, end).map_err(wrong("since"))?.map(|it| it.map(timestamp));
            let query = SearchQuery {
                text,
                file,
                project,
                agent,
                since,
                until,
                limit: SEARCH_PAGE,
                page,
                ..Default::default()
            };
            render(SearchServer(services.clone()).collect(Caller::Reader, query).await?).await
        }
        "inbox" => get!(
            get_inbox,
            GetInboxRequest,
            InboxQuery { all: arguments.flag("all"), since, project, machine, ..InboxQuery::default() }
        ),
        "prompts" => get!(get_prompts, GetPromptsRequest, PromptsQuery { project, machine, id: None }),
        "usage" => {
            let grouping = |name| Grouping::from_str_name(&arguments.constant(name, "GROUPING")).unwrap_or_default();
            let [by, then_by] = ["by", "then_by"].map(|name| grouping(name).into());
            let [since, until] = period::bounds(start, end).map_err(wrong("since"))?.map(|it| it.map(timestamp));
            let query = Some(UsageQuery { by, then_by, since, until, days: 0, project, machine, time_zone });
            render_usage(services.get_usage(request(Caller::Reader, GetUsageRequest { query })).await?.into_inner())
                .await
        }
        "projects" => {
            let detailed = arguments.flag("detailed");
            get!(
                get_projects,
                GetProjectsRequest,
                ProjectsQuery { project, machine, detailed, time_zone, without_spend: false }
            )
        }
        "overlaps" => get!(get_overlaps, GetOverlapsRequest, OverlapsQuery { project, machine }),
        "machines" => {
            let with_history = arguments.flag("history");
            get!(get_machines, GetMachinesRequest, MachinesQuery { project, machine, with_history })
        }
        "orphans" => get!(get_orphans, GetOrphansRequest, OrphansQuery { project, machine }),
        "cleanup" => get!(get_cleanup, GetCleanupRequest, CleanupQuery { project, machine }),
        "doctor" => render(services.diagnose(request(Caller::Reader, DiagnoseRequest {})).await?.into_inner()).await,
        _ => Err(Status::unimplemented(format!("{name} is not a read tool"))),
    }
}
