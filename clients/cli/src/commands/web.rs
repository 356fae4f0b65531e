use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use driga_connect::{Connection, told_to_end};
use driga_proto::text::count;
use driga_proto::time::{self, MINUTE, SECOND};
use driga_proto::v1::{CreateLinkRequest, GetCollectorRequest, LoginLink, Mode, RevokeLoginRequest};
use tokio::time::{sleep, timeout};

use super::web_logins;
use crate::ui::{PLAIN, Ui, span};
use crate::{browser, qr};

/// How long a browser has to start and read the file that holds the link.
const BROWSER_PATIENCE: Duration = Duration::from_secs(20);
const CHECK_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    options: Options,

    /// Show a QR code that logs a phone in, through the proxy that `web.origins` names
    #[arg(long, conflicts_with = "port")]
    qr: bool,

    /// Make the link for this one of `web.origins` [default with --qr: the first]
    #[arg(long, value_name = "URL", conflicts_with = "port")]
    origin: Option<String>,

    /// Log every browser out, and close the port
    #[arg(long, conflicts_with_all = ["port", "no_open", "qr", "origin"])]
    logout: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the browsers that are logged in
    Logins,
    /// Log one browser out, at once
    Revoke {
        /// Its id in `driga web logins`, or the start of that
        id: String,
    },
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

pub async fn run(Args { command, options, qr, origin, logout }: Args, ui: &mut Ui) -> Result<()> {
    match command {
        Some(Command::Logins) => web_logins::list(ui).await,
        Some(Command::Revoke { id }) => web_logins::revoke(RevokeLoginRequest { id }, ui).await,
        None if logout => web_logins::end_all(ui).await,
        None => {
            let request = CreateLinkRequest { through_proxy: qr, origin, ..CreateLinkRequest::default() };
            serve(&Connection::open(&ui.paths).await?, &options, request, ui).await
        }
    }
}

/// Prints a link and opens it. For a demo or a private collector, it then lasts until it is interrupted.
pub async fn serve(connection: &Connection, options: &Options, request: CreateLinkRequest, ui: &mut Ui) -> Result<()> {
    let request = CreateLinkRequest { port: options.port.map(Into::into), ..request };
    let opens = !options.no_open && !ui.json && !request.through_proxy;
    let ending = told_to_end()?;
    let work = async {
        while give_link(connection, &request, opens, ui).await? {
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
async fn give_link(connection: &Connection, request: &CreateLinkRequest, opens: bool, ui: &mut Ui) -> Result<bool> {
    let first = async {
        let mut answers = connection.web().create_link(request.clone()).await?.into_inner();
        Ok((answers.message().await?.unwrap_or_default(), answers))
    };
    let (response, mut answers) = match first.await {
        Ok(first) => first,
        Err(status) => return Err(connection.explain(status).await),
    };
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, link| {
        if request.through_proxy {
            qr::draw(ui, &link.url).unwrap_or_else(|error| ui.warn(&error.to_string()));
        }
        ui.line(&[span(PLAIN, &link.url)]);
    })?;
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
    // In few lines, so that the QR code above them stays on a screen of 24.
    let port =
        link.code.as_ref().map(|_| format!(" Your proxy must forward to port {}.", link.port)).unwrap_or_default();
    ui.note(&format!("The link works once, within {left}.{port}"));
    if let Some(code) = &link.code {
        ui.note(&format!("In a page on your home screen, type this code instead: {code}"));
    } else if browser::is_over_ssh() {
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
