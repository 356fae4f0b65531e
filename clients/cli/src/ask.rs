//! Makes one read, whichever collector there is to answer it.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use driga_connect::Connection;
use driga_proto::time::{now, timestamp};
use driga_proto::v1::{Envelope, GetCollectorRequest, Mode};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tonic::{Response, Status};

use crate::ui::Ui;

const PROGRESS_AFTER: Duration = Duration::from_millis(400);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub async fn ask<T>(ui: &Ui, mut call: impl AsyncFnMut(&Connection) -> Result<Response<T>, Status>) -> Result<T> {
    let mut connection = Connection::open(&ui.paths).await?;
    loop {
        let answer = tokio::select! {
            answer = call(&connection) => answer,
            never = show_progress(&connection) => match never {},
        };
        match answer {
            Err(status) if connection.is_unanswered(&status) => {
                ui.warn("the collector does not answer, so this is a snapshot");
                connection = Connection::private()?;
            }
            answer => return connection.outcome(answer).await,
        }
    }
}

/// For an answer that no collector gave.
pub fn own_envelope() -> Envelope {
    Envelope {
        schema: driga_proto::SCHEMA,
        observed_at: Some(timestamp(now())),
        mode: Mode::Snapshot.into(),
        collector_version: driga_proto::VERSION.into(),
        ..Envelope::default()
    }
}

/// The JSON of a command that puts its own answer together.
pub fn own_answer(data: impl Serialize) -> impl Serialize {
    #[derive(Serialize)]
    struct Answer<T> {
        #[serde(flatten)]
        envelope: Envelope,
        data: T,
    }
    Answer { envelope: own_envelope(), data }
}

async fn show_progress(connection: &Connection) -> std::convert::Infallible {
    tokio::time::sleep(PROGRESS_AFTER).await;
    if io::stderr().is_terminal() {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        let show = |template: &str, done: u64, total: u64| {
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        };
        while let Ok(answer) = connection.setup().get_collector(GetCollectorRequest {}).await {
            let collector = answer.into_inner().data.unwrap_or_default();
            if let Some(import) = collector.import {
                let template = "Reading history {wide_bar} {decimal_bytes} of {decimal_total_bytes}";
                show(template, import.done_bytes, import.total_bytes);
            } else if let Some(read) = collector.repositories {
                show("Reading repositories {wide_bar} {pos} of {len}", read.done.into(), read.total.into());
            }
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
    }
    std::future::pending().await
}
