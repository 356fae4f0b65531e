use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::Command as Process;

use anyhow::{Context, Result, anyhow, ensure};
use driga_connect::Connection;
use driga_proto::v1::{GetCollectorRequest, GetConfigRequest, GetConfigResponse};

use crate::confirm::confirm;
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
    /// Return to the defaults, by turning each line of the file into a comment
    Reset {
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::Show) {
        Command::Path if !ui.json => {
            let path = ui.paths.config.clone();
            ui.raw().extend([path.as_os_str().as_encoded_bytes(), b"\n"].concat());
            Ok(())
        }
        Command::Path | Command::Show => {
            let (response, absence) = match held_by_collector(ui).await {
                Some(held) => (held, " does not exist; the collector keeps these earlier settings"),
                None => (load().await?, " does not exist; these are the defaults"),
            };
            ui.answer(&response, (&response.envelope, &response.data), |ui, _, config| {
                let origin = if config.exists { "" } else { absence };
                ui.line(&[span(DIM, format!("# {}{origin}", ui.paths.abbreviate(&config.path)))]);
                config.toml.lines().for_each(|line| ui.line(&[span(PLAIN, line)]));
            })
        }
        Command::Edit => {
            // With the template, the collector would apply the defaults while the editor is still open.
            let held = held_by_collector(ui).await.and_then(|held| held.data);
            edit(ui, held.as_ref().map_or(TEMPLATE, |config| &config.toml))?;
            load().await.context("your changes are saved, but they cannot be used").map(drop)
        }
        Command::Reset { yes } => {
            if !yes {
                confirm(ui, "Return to the default settings, and erase any stored text that they do not allow?")?;
            }
            reset(&ui.paths.config).with_context(|| format!("cannot write {}", ui.paths.config.display()))
        }
    }
}

/// A private collector reads the file as it is now, where a running one would keep its last good settings.
async fn load() -> Result<GetConfigResponse> {
    let connection = Connection::private()?;
    connection.outcome(connection.setup().get_config(GetConfigRequest {}).await).await
}

/// A private collector that has accepted the file as it is now.
pub async fn checked_connection(ui: &Ui) -> Result<Connection> {
    let connection = Connection::private()?;
    match connection.outcome(connection.setup().get_collector(GetCollectorRequest {}).await).await {
        Ok(_) => Ok(connection),
        Err(error) if is_about_the_file(&error, ui) => Err(anyhow!("{error:#}. Correct it with `driga config edit`")),
        Err(error) => Err(error),
    }
}

/// Whether a collector gave the file as its reason for not starting.
pub fn is_about_the_file(error: &anyhow::Error, ui: &Ui) -> bool {
    format!("{error:#}").contains(&*ui.paths.config.to_string_lossy())
}

/// The settings that a running collector keeps because the file is missing or empty.
async fn held_by_collector(ui: &Ui) -> Option<GetConfigResponse> {
    if ui.paths.config.metadata().is_ok_and(|file| file.len() > 0) {
        return None;
    }
    let response =
        Connection::shared(&ui.paths).await?.setup().get_config(GetConfigRequest {}).await.ok()?.into_inner();
    (response.data.as_ref()?.toml != load().await.ok()?.data?.toml).then_some(response)
}

/// The file is not removed, since a collector keeps its settings while there is none.
fn reset(path: &Path) -> io::Result<()> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text?.replace('\u{feff}', ""),
    };
    let lines = if text.trim().is_empty() { TEMPLATE } else { &text }.lines();
    let mark = |line: &str| if line.is_empty() || line.starts_with('#') { "" } else { "# " };
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, lines.map(|line| format!("{}{line}\n", mark(line))).collect::<String>())
}

fn edit(ui: &Ui, first_text: &str) -> Result<()> {
    let path = &ui.paths.config;
    let create = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        match OpenOptions::new().write(true).create_new(true).open(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(first_text.as_bytes()),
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
