//! Follows one of the collector's watches.

use std::sync::Arc;
use std::time::Duration;

use driga_connect::{Connection, is_lost, queries};
use driga_proto::period::DEFAULT_DAYS;
use driga_proto::time::timestamp;
use driga_proto::v1::*;
use tokio::sync::mpsc::Sender;
use tokio::time::sleep;
use tonic::{Response, Status, Streaming};

use super::{SearchAnswer, SearchPage, Update};

/// How often mere token counts redraw the screen.
const PACE_MS: u32 = 2000;
/// A cursor that is only passing over a row asks nothing about it.
const DWELL: Duration = Duration::from_millis(60);
const PROCESSES_EVERY: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const HISTORY: &str = "7d";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub project: Option<String>,
    pub machine: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    Days(u32),
    /// A word that `--since` and `--until` both take.
    Named(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Watch {
    Flow,
    Status,
    Inbox,
    History,
    /// Keeps this viewer open for `ReportAttention`. The prompts themselves come with the inbox.
    Attention,
    Session(String),
    /// Asked for now and then, since a watch would have every process surveyed all the time.
    Processes(String),
    /// A part of this session's conversation.
    Log(String, LogPart),
    Projects,
    Project {
        path: String,
        machine: String,
    },
    Overlaps,
    Usage,
    /// The Usage tab's rows, and its chart.
    Report(Grouping, Period),
    ReportDays(Period),
    Machines,
    Orphans,
    Cleanup,
    Diff {
        session_id: String,
        scope: DiffScope,
        only: Option<String>,
    },
    Conversations,
    Conversation(String),
    /// One session's messages.
    Outbox(String),
    Search(SearchPage),
}

/// The strings are ids of entries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LogPart {
    End,
    Before(String),
    From(String),
    Details(String),
}

#[derive(Debug)]
pub enum Data {
    Flow(FlowView),
    Status(StatusView),
    Inbox(InboxView),
    Session(Box<SessionView>),
    Processes(MachinesView),
    Log(LogPart, Box<LogView>),
    Projects(ProjectsView),
    Project(ProjectsView),
    Overlaps(OverlapsView),
    Usage(UsageView),
    Report(UsageView),
    ReportDays(UsageView),
    Machines(MachinesView),
    Orphans(OrphansView),
    Cleanup(CleanupView),
    Outbox(Box<OutboxView>),
    Diff(Box<DiffView>),
    Search(SearchAnswer),
    Conversations(ConversationsView),
    /// The first answer of a watch has every entry.
    Conversation {
        change: WatchConversationResponse,
        is_first: bool,
    },
}

pub struct Follower {
    pub connection: Arc<Connection>,
    pub watch: Watch,
    pub scope: Scope,
    pub viewer_id: String,
    pub updates: Sender<Update>,
}

impl Follower {
    pub async fn run(self) {
        loop {
            let status = self.follow().await.err().unwrap_or_else(|| Status::unavailable("the watch ended"));
            // Only Flow's watch reports a lost connection, so that it is reported once.
            let update = match (is_lost(&status), &self.watch) {
                (true, Watch::Flow) => Some(Update::Lost(self.connection.explain(status).await.to_string())),
                (true, _) => None,
                (false, watch) => {
                    Some(Update::Failed(watch.clone(), self.connection.explain(status).await.to_string()))
                }
            };
            if let Some(update) = update {
                let _ = self.updates.send(update).await;
            }
            sleep(RETRY_AFTER).await;
        }
    }

    async fn follow(&self) -> Result<(), Status> {
        let (collector, Scope { project, machine }) = (&self.connection, self.scope.clone());
        match &self.watch {
            Watch::Flow => {
                let query = Some(FlowQuery { project, machine, time_zone: queries::time_zone() });
                let stream = collector.flow().watch_flow(WatchFlowRequest { query, pace_ms: PACE_MS }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Flow))).await
            }
            Watch::Status => {
                let query = Some(StatusQuery { project, machine });
                let stream = collector.inbox().watch_status(WatchStatusRequest { query }).await?;
                self.pass_on(stream, |it| (None, it.data.map(Data::Status))).await
            }
            Watch::Inbox | Watch::History => {
                let all = self.watch == Watch::History;
                let since = queries::since(HISTORY).ok().filter(|_| all).map(timestamp);
                let query = Some(InboxQuery { all, since, project, machine, with_quiet: true, id: None });
                let stream = collector.inbox().watch_inbox(WatchInboxRequest { query }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Inbox))).await
            }
            Watch::Attention => {
                let request = WatchPromptsRequest { query: None, viewer_id: Some(self.viewer_id.clone()) };
                self.pass_on(collector.prompts().watch_prompts(request).await?, |_| (None, None)).await
            }
            Watch::Session(id) => {
                sleep(DWELL).await;
                let query = Some(SessionQuery { id: id.clone() });
                let stream = collector.views().watch_session(WatchSessionRequest { query }).await?;
                self.pass_on(stream, |it| (None, it.data.map(|view| Data::Session(view.into())))).await
            }
            Watch::Processes(_) => loop {
                sleep(4 * DWELL).await;
                let query = Some(MachinesQuery { project: None, machine: machine.clone(), with_history: false });
                let answer = collector.machine().get_machines(GetMachinesRequest { query }).await?.into_inner();
                self.send(None, answer.data.map(Data::Processes)).await;
                sleep(PROCESSES_EVERY).await;
            },
            Watch::Log(id, part) => {
                let mut query = LogQuery { id: id.clone(), ..LogQuery::default() };
                match part.clone() {
                    LogPart::End => {}
                    LogPart::Before(entry) => query.before = Some(entry),
                    LogPart::From(entry) => query.from = Some(entry),
                    LogPart::Details(entry) => (query.from, query.limit, query.details) = (Some(entry), 1, true),
                }
                let stream = collector.log().watch_log(WatchLogRequest { query: Some(query) }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(|page| Data::Log(part.clone(), page.into())))).await
            }
            Watch::Projects => {
                let query =
                    Some(ProjectsQuery { project, machine, time_zone: queries::time_zone(), ..Default::default() });
                let stream = collector.projects().watch_projects(WatchProjectsRequest { query }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Projects))).await
            }
            Watch::Project { path, machine } => {
                sleep(DWELL).await;
                let query = ProjectsQuery {
                    project: Some(path.clone()),
                    machine: Some(machine.clone()),
                    detailed: true,
                    time_zone: queries::time_zone(),
                    without_spend: false,
                };
                let stream = collector.projects().watch_projects(WatchProjectsRequest { query: Some(query) }).await?;
                self.pass_on(stream, |it| (None, it.data.map(Data::Project))).await
            }
            Watch::Overlaps => {
                let query = Some(OverlapsQuery { project, machine });
                let stream = collector.views().watch_overlaps(WatchOverlapsRequest { query }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Overlaps))).await
            }
            Watch::Usage => self.follow_usage(Grouping::Day, Period::Days(DEFAULT_DAYS), Data::Usage).await,
            &Watch::Report(by, period) => self.follow_usage(by, period, Data::Report).await,
            &Watch::ReportDays(period) => self.follow_usage(Grouping::Day, period, Data::ReportDays).await,
            Watch::Machines => {
                let query = Some(MachinesQuery { project, machine, with_history: true });
                let stream = collector.machine().watch_machines(WatchMachinesRequest { query }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Machines))).await
            }
            Watch::Orphans => {
                let query = Some(OrphansQuery { project, machine });
                let stream = collector.machine().watch_orphans(WatchOrphansRequest { query }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Orphans))).await
            }
            Watch::Cleanup => {
                let query = Some(CleanupQuery { project, machine });
                let stream = collector.cleanup().watch_cleanup(WatchCleanupRequest { query }).await?;
                self.pass_on(stream, |it| (it.envelope, it.data.map(Data::Cleanup))).await
            }
            Watch::Outbox(id) => {
                let query = Some(OutboxQuery { session_id: Some(id.clone()), id: None });
                let stream = collector.outbox().watch_outbox(WatchOutboxRequest { query }).await?;
                self.pass_on(stream, |it| (None, it.data.map(|view| Data::Outbox(view.into())))).await
            }
            Watch::Diff { session_id, scope, only } => {
                let (session_id, scope, paths) = (session_id.clone(), (*scope).into(), Vec::from_iter(only.clone()));
                let query = Some(DiffQuery {
                    session_id,
                    scope,
                    paths,
                    summary_only: false,
                    with_syntax: true,
                    plain_removed_lines: true,
                });
                let stream = collector.diffs().watch_diff(WatchDiffRequest { query }).await?;
                self.pass_on(stream, |it| (None, it.data.map(|view| Data::Diff(view.into())))).await
            }
            Watch::Search(request) => self.search(request).await,
            Watch::Conversations => {
                let stream = collector.chat().watch_conversations(WatchConversationsRequest::default()).await?;
                self.pass_on(stream, |it| (None, it.data.map(Data::Conversations))).await
            }
            Watch::Conversation(id) => {
                let request = WatchConversationRequest { id: id.clone(), cursor: String::new() };
                let (stream, mut is_first) = (collector.chat().watch_conversation(request).await?, true);
                let open =
                    |change| (None, Some(Data::Conversation { change, is_first: std::mem::take(&mut is_first) }));
                self.pass_on(stream, open).await
            }
        }
    }

    async fn follow_usage(&self, by: Grouping, period: Period, wrap: fn(UsageView) -> Data) -> Result<(), Status> {
        let Scope { project, machine } = self.scope.clone();
        let (days, bounds) = match period {
            Period::Days(days) => (days, [None; 2]),
            Period::Named(word) => (0, [queries::since(word).ok(), queries::until(word).ok().map(|it| it.at)]),
        };
        let ([since, until], time_zone) = (bounds.map(|at| at.map(timestamp)), queries::time_zone());
        let query = UsageQuery { by: by.into(), since, until, days, project, machine, time_zone, ..Default::default() };
        let stream = self.connection.views().watch_usage(WatchUsageRequest { query: Some(query) }).await?;
        self.pass_on(stream, |it| (it.envelope, it.data.map(wrap))).await
    }

    async fn pass_on<T>(
        &self,
        stream: Response<Streaming<T>>,
        mut open: impl FnMut(T) -> (Option<Envelope>, Option<Data>),
    ) -> Result<(), Status> {
        let mut stream = stream.into_inner();
        while let Some(message) = stream.message().await? {
            let (envelope, data) = open(message);
            self.send(envelope, data).await;
        }
        Ok(())
    }

    pub(super) async fn send(&self, envelope: Option<Envelope>, data: Option<Data>) {
        if let Some(data) = data {
            let _ = self.updates.send(Update::Snapshot(self.watch.clone(), envelope, data.into())).await;
        }
    }
}
