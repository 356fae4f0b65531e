use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use driga_connect::{Connection, told_to_end};
use driga_proto::text::count;
use driga_proto::time::{self, MINUTE, SECOND};
use driga_proto::v1::{CreateLinkRequest, EndLoginsRequest, GetCollectorRequest, LoginLink, Mode};
use tokio::time::{sleep, timeout};

use crate::ask::ask;
use crate::browser;
use crate::ui::{PLAIN, Ui, span};

/// How long a browser has to start and read the file that holds the link.
const BROWSER_PATIENCE: Duration = Duration::from_secs(20);
const CHECK_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,

    /// Log every browser out, and close the port
    #[arg(long, conflicts_with_all = ["port", "no_open"])]
    logout: bool,
}

#[derive(clap::Args, Default)]
#[group(id = "web")]
pub struct Options {
    /// The loopback port to open, instead of a free one
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,

    /// Only print the link
    #[arg(long)]
    pub no_open: bool,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    if !args.logout {
        return serve(&Connection::open(&ui.paths).await?, &args.options, false, ui).await;
    }
    let response = ask(ui, async |connection| connection.web().end_logins(EndLoginsRequest {}).await).await?;
    let is_private = response.envelope.as_ref().is_some_and(|envelope| envelope.mode() == Mode::Snapshot);
    anyhow::ensure!(!is_private, "no collector is running; start it to end the logins that it has kept");
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, ended| {
        ui.line(&[span(PLAIN, format!("Ended {}. The port is closed.", count(ended.logins, "login")))]);
    })
}

/// Prints a link and opens it. For a demo or a private collector, it then lasts until it is interrupted.
pub async fn serve(connection: &Connection, options: &Options, demo: bool, ui: &mut Ui) -> Result<()> {
    let request = CreateLinkRequest { port: options.port.map(Into::into), demo };
    let ending = told_to_end()?;
    let work = async {
        while give_link(connection, request, !options.no_open && !ui.json, ui).await? {
            tokio::select! {
                () = enter() => {}
                error = lost(connection) => return Err(error),
            }
        }
        Ok(())
    };
    tokio::select! {
        // Ctrl-C reaches a private collector too, whose end is then no error.
        biased;
        () = ending => Ok(()),
        outcome = work => outcome,
    }
}

/// Returns whether the page lasts only as long as this command.
async fn give_link(connection: &Connection, request: CreateLinkRequest, opens: bool, ui: &mut Ui) -> Result<bool> {
    let first = async {
        let mut answers = connection.web().create_link(request).await?.into_inner();
        Ok((answers.message().await?.unwrap_or_default(), answers))
    };
    let (response, mut answers) = match first.await {
        Ok(first) => first,
        Err(status) => return Err(connection.explain(status).await),
    };
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, link| ui.line(&[span(PLAIN, &link.url)]))?;
    let (envelope, link) = response.envelope.zip(response.data).context("the collector's answer is empty")?;
    let stays = request.demo || envelope.mode() == Mode::Snapshot;
    if !ui.json {
        explain(&link, stays, request.demo, ui);
    }
    if let Some(opener) = browser::opener().filter(|_| opens) {
        tokio::select! {
            Err(error) = browser::open(opener, &link.url) => ui.warn(&format!("open the link yourself: {error:#}")),
            _ = timeout(BROWSER_PATIENCE, answers.message()) => {}
        }
    }
    Ok(stays)
}

fn explain(link: &LoginLink, stays: bool, is_demo: bool, ui: &Ui) {
    let left = link.expires_at.map_or(0, time::millis) - time::now();
    let (unit, name) = if left > 90 * SECOND { (MINUTE, "minute") } else { (SECOND, "second") };
    let left = count((left + unit / 2) / unit, name);
    ui.note(&format!("The link works once, within {left}."));
    if browser::is_over_ssh() {
        ui.note(&format!("Forward the port from your own machine first: ssh -L {0}:127.0.0.1:{0} HOST", link.port));
    }
    if stays && !is_demo {
        ui.note("No collector is running, so the page keeps no history and lasts as long as this command.");
        ui.note("`driga setup` starts one.");
    }
    if stays {
        ui.note(if has_keyboard() { "Enter gives a new link, and Ctrl-C stops." } else { "Ctrl-C stops." });
    }
}

/// A background job that read the terminal would be stopped, and its collector with it.
fn has_keyboard() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}

async fn enter() {
    let read = || has_keyboard() && io::stdin().read_line(&mut String::new()).is_ok_and(|length| length > 0);
    if !tokio::task::spawn_blocking(read).await.unwrap_or(false) {
        std::future::pending().await
    }
}

/// Asks now and then, since a watch would count as someone looking.
async fn lost(connection: &Connection) -> anyhow::Error {
    loop {
        sleep(CHECK_EVERY).await;
        if let Err(status) = connection.setup().get_collector(GetCollectorRequest {}).await {
            return connection.explain(status).await;
        }
    }
}
