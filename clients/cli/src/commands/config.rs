use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::process::Command as Process;

use anyhow::{Context, Result, ensure};
use driga_connect::Connection;
use driga_proto::v1::{GetConfigRequest, GetConfigResponse};

use crate::ui::{DIM, PLAIN, Ui, span};

const TEMPLATE: &str = include_str!("config_template.toml");

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print where the file is, whether or not it exists
    Path,
    /// Print the settings, defaults included (the default)
    Show,
    /// Open the file in $VISUAL or $EDITOR, then check it
    Edit,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::Show) {
        Command::Path if !ui.json => {
            let path = ui.paths.config.clone();
            ui.raw().extend([path.as_os_str().as_encoded_bytes(), b"\n"].concat());
            Ok(())
        }
        Command::Path | Command::Show => {
            let response = load().await?;
            ui.answer(&response, (&response.envelope, &response.data), |ui, _, config| {
                let origin = if config.exists { "" } else { " does not exist; these are the defaults" };
                ui.line(&[span(DIM, format!("# {}{origin}", ui.paths.abbreviate(&config.path)))]);
                config.toml.lines().for_each(|line| ui.line(&[span(PLAIN, line)]));
            })
        }
        Command::Edit => {
            edit(ui)?;
            load().await.context("your changes are saved, but they cannot be used").map(drop)
        }
    }
}

/// A private collector reads the file as it is now, where a running one would keep its last good settings.
async fn load() -> Result<GetConfigResponse> {
    let connection = Connection::private()?;
    connection.outcome(connection.setup().get_config(GetConfigRequest {}).await).await
}

fn edit(ui: &Ui) -> Result<()> {
    let path = &ui.paths.config;
    let create = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        match OpenOptions::new().write(true).create_new(true).open(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(TEMPLATE.as_bytes()),
        }
    };
    create().with_context(|| format!("cannot create {}", path.display()))?;
    let editor =
        ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()));
    let editor = editor.unwrap_or("vi".into());
    // The variable may hold arguments, so a shell reads it. The path is passed apart from it.
    let status = Process::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(path).status()?;
    ensure!(status.success(), "the editor `{editor}` failed ({status}); set EDITOR to one that works");
    Ok(())
}
