//! Runs a program for the user, with a limit on how long it may take.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use driga_model::capture::scrub;
use driga_model::config::UserCommand;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::pipe;
use tokio::process::Command;
use tokio::sync::oneshot;

const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_COMPLAINT: u64 = 2000;
/// A job that the command left in the background may keep its standard error open.
const COMPLAINT_PATIENCE: Duration = Duration::from_secs(1);

/// An agent's text reaches the command only as an argument, a variable or input, never as part of its script.
pub fn prepare(command: &UserCommand) -> Command {
    let words = words(command);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// The program and its arguments. Further arguments reach a script as `$1` and so on.
pub fn words(command: &UserCommand) -> Vec<String> {
    match command {
        UserCommand::Script(script) => ["/bin/sh", "-c", script, "driga"].map(String::from).into(),
        UserCommand::Words(words) => words.clone(),
    }
}

/// Its output is not kept, since it could hold anything.
pub async fn run(command: Command, input: &str) -> Result<()> {
    run_with(command, input, Stdio::null()).await
}

/// For a trial that the user is waiting for: a failure quotes the start of the command's standard error.
pub async fn try_out(command: Command, input: &str) -> Result<()> {
    let ((writer, mut reader), (tell, heard)) = (pipe()?, oneshot::channel());
    tokio::spawn(async move {
        let mut start = Vec::new();
        let _ = (&mut reader).take(LONGEST_COMPLAINT).read_to_end(&mut start).await;
        let _ = tell.send(start);
        // A full or closed pipe would stop the command.
        tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
    });
    let Err(error) = run_with(command, input, writer.into_blocking_fd()?.into()).await else { return Ok(()) };
    let said = tokio::time::timeout(COMPLAINT_PATIENCE, heard).await.ok().and_then(Result::ok).unwrap_or_default();
    let said = scrub(&String::from_utf8_lossy(&said)).split_whitespace().collect::<Vec<_>>().join(" ");
    Err(if said.is_empty() { error } else { anyhow!("{error:#}: {said}") })
}

async fn run_with(mut command: Command, input: &str, errors: Stdio) -> Result<()> {
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(errors).process_group(0);
    let mut child = command.spawn().context("it could not be started")?;
    let mut stdin = child.stdin.take().context("it has no input")?;
    let finish = async {
        // It need not read its input.
        let _ = stdin.write_all(input.as_bytes()).await;
        drop(stdin);
        child.wait().await
    };
    match tokio::time::timeout(PATIENCE, finish).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(status) => bail!("it failed ({})", status?),
        Err(_) => {
            // Until it is reaped, its pid is still the group's.
            let group = child.id().and_then(|pid| rustix::process::Pid::from_raw(pid.cast_signed()));
            group.map(|group| rustix::process::kill_process_group(group, rustix::process::Signal::KILL));
            child.wait().await?;
            bail!("it was stopped after {} seconds", PATIENCE.as_secs())
        }
    }
}
