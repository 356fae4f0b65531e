use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use driga_connect::{Connection, told_to_end};
use driga_demo::{Demo, MOST_SESSIONS};
use driga_proto::v1::CreateLinkRequest;

use super::web;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(mut_arg("port", |arg| arg.requires("in_browser")), mut_arg("no_open", |arg| arg.requires("in_browser")))]
pub struct Args {
    /// Open the browser instead of the terminal UI
    #[arg(long = "web", conflicts_with = "serve")]
    in_browser: bool,

    #[command(flatten)]
    browser: web::Options,

    /// Open nothing: print the variables that point `driga` at the demo, and run until interrupted
    #[arg(long)]
    serve: bool,

    /// How many live sessions to show, not counting workers, instead of the usual set
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(0..=i64::from(MOST_SESSIONS)))]
    sessions: Option<u16>,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    let has_terminal = driga_tui::has_terminal();
    ensure!(args.serve || args.in_browser || has_terminal, "the demo needs a terminal, or else --web or --serve");
    let demo = Demo::start(args.sessions)?;
    if args.serve {
        return serve(&demo).await;
    }
    if args.in_browser {
        let connection = Connection::shared(demo.paths()).await.context("the demo's collector does not answer")?;
        let request = CreateLinkRequest { demo: true, ..CreateLinkRequest::default() };
        return web::serve(&connection, &args.browser, request, ui).await;
    }
    driga_tui::run(demo.paths().clone(), driga_tui::Options { demo: true, ..Default::default() }).await
}

/// The watchdogs would clear up after these signals too, but only once this process had gone.
async fn serve(demo: &Demo) -> Result<()> {
    let ending = told_to_end()?;
    let mut line = String::from("export");
    for (name, value) in demo.environment() {
        line += &format!(" {name}={}", shlex::try_quote(&value.to_string_lossy())?);
    }
    writeln!(io::stdout(), "{line}")?;
    let _ =
        writeln!(io::stderr(), "The demo is running. Paste that line into another shell to use it. Ctrl-C ends it.");
    ending.await;
    Ok(())
}
