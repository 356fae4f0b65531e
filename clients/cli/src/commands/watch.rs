use anyhow::Result;
use driga_connect::{Connection, reader_gone};
use driga_proto::v1::WatchAgentsRequest;
use tonic::Status;

use super::agents::Selection;
use crate::ui::Ui;

pub async fn run(selection: Selection, ui: &mut Ui) -> Result<()> {
    let request = WatchAgentsRequest { query: Some(selection.query()) };
    let mut connection = Connection::open(&ui.paths).await?;
    // Without this, `driga watch | head -1` would last until the next change.
    let mut reader_left = std::pin::pin!(reader_gone());
    loop {
        let status = tokio::select! {
            status = print_snapshots(&connection, request.clone(), ui) => status?,
            _ = &mut reader_left => return Ok(()),
        };
        if !connection.is_unanswered(&status) {
            return Err(connection.explain(status).await);
        }
        ui.warn("the collector has stopped answering, so from now on these are snapshots, with no history");
        connection = Connection::private()?;
    }
}

/// Returns why the watch ended.
async fn print_snapshots(connection: &Connection, request: WatchAgentsRequest, ui: &mut Ui) -> Result<Status> {
    let mut snapshots = match connection.views().watch_agents(request).await {
        Ok(snapshots) => snapshots.into_inner(),
        Err(status) => return Ok(status),
    };
    let mut printed = None;
    loop {
        let snapshot = match snapshots.message().await {
            Ok(Some(snapshot)) => snapshot,
            ended => return Ok(ended.err().unwrap_or_else(|| Status::unavailable("the watch ended"))),
        };
        let envelope = snapshot.envelope.clone().unwrap_or_default();
        if printed.is_none() {
            ui.check_version(&envelope);
        }
        // A heartbeat repeats the revision.
        if printed.replace(envelope.revision) != Some(envelope.revision) {
            ui.json_line(&snapshot);
            ui.flush()?;
        }
    }
}
