//! `driga ask`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use driga_connect::Connection;
use driga_proto::text::visible;
use driga_proto::v1::{AskRequest, AskResponse};
use tonic::Status;

use crate::ui::{DIM, Ui};

#[derive(clap::Args)]
pub struct Args {
    /// Such as "which agents are waiting on me?"
    #[arg(required = true)]
    question: Vec<String>,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    // It is never asked again of another collector, since the first may have called the model.
    let connection = Connection::open(&ui.paths).await?;
    let mut is_mid_line = false;
    let streamed = stream(&connection, args.question.join(" "), ui, &mut is_mid_line).await;
    if is_mid_line {
        ui.line(&[]);
        ui.flush()?;
    }
    let last = match streamed.map_err(anyhow::Error::downcast::<Status>) {
        Ok(last) => last,
        Err(Ok(status)) => return Err(connection.explain(status).await),
        Err(Err(error)) => return Err(error),
    };
    ui.answer(&last, (&last.envelope, &last.data), |_, _, reply| {
        if io::stderr().is_terminal() {
            let _ = writeln!(anstream::stderr(), "\n{DIM}answered by {}{DIM:#}", reply.answered_by);
        }
    })
}

async fn stream(connection: &Connection, question: String, ui: &mut Ui, is_mid_line: &mut bool) -> Result<AskResponse> {
    let mut pieces = connection.asks().ask(AskRequest { question }).await?.into_inner();
    loop {
        let piece = pieces.message().await?.context("the answer broke off")?;
        let Some(more) = &piece.more else { return Ok(piece) };
        if !ui.json {
            let lines: Vec<_> =
                more.split('\n').map(|line| visible(&line.replace('\t', "    ")).into_owned()).collect();
            ui.raw().extend(lines.join("\n").bytes());
            ui.flush()?;
            *is_mid_line = !more.ends_with('\n');
        }
    }
}
