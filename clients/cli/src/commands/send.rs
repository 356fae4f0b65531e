use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, bail, ensure};
use driga_connect::Connection;
use driga_proto::text::visible;
use driga_proto::time::Millis;
use driga_proto::v1::{
    Delivery, OutboxMessage, OutboxQuery, Reason, SendRequest, SendResponse, State, WatchOutboxRequest,
};
use tonic::{Response, Status};

use super::wait::{parse_timeout, within};
use crate::ui::{PLAIN, Ui};

/// Enough for the collector to see that a message is too long, and say so.
const MOST_READ: u64 = 2_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id, or whole words of its title
    id: String,

    /// The message, in quotes. Without it, or with `-`, it is read from standard input
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,

    /// Refused, because an option among a message's words would be taken out of it.
    #[arg(hide = true, trailing_var_arg = true)]
    more_words: Vec<String>,

    /// Wait for the end of the turn that the message begins, and print the reply
    #[arg(long)]
    wait: bool,

    /// Stop waiting, with status 1, after this long: 90s, 10m, or a number of seconds
    #[arg(long, requires = "wait", value_parser = parse_timeout, value_name = "TIME")]
    timeout: Option<Millis>,
}

pub async fn run(Args { id, text, more_words, wait, timeout }: Args, ui: &mut Ui) -> Result<()> {
    ensure!(more_words.is_empty(), "nothing was sent: put the message in quotes, so that it is one argument");
    let text = match text.filter(|text| text != "-") {
        Some(word) if word.starts_with('-') && !word.contains(char::is_whitespace) => {
            bail!("nothing was sent: {word:?} is not an option of `driga send`; to send that word, use standard input")
        }
        Some(text) => text,
        None => read_input(ui)?,
    };
    // Unlike a read, this is not tried again on a private collector: the first may have sent it.
    let connection = Connection::open(&ui.paths).await?;
    let sent = connection.outcome(connection.outbox().send(SendRequest { session_id: id, text }).await).await?;
    let message = sent.data.clone().unwrap_or_default();
    let sentence = match message.delivery() {
        Delivery::Queued => {
            format!("{} `driga outbox withdraw {}` takes it back.", message.display_sentence, message.id)
        }
        _ => message.display_sentence.clone(),
    };
    if !wait {
        return ui.answer(&sent, (&sent.envelope, &sent.data), |ui, _, _| ui.hanging(&[], PLAIN, &sentence));
    }
    let is_plain_success = message.delivery() == Delivery::Delivered && message.detail.is_none();
    if !is_plain_success && message.delivery() != Delivery::Unconfirmed {
        ui.note(&sentence);
    }
    let answered = within(timeout, await_turn(&connection, &message.id)).await;
    let answered =
        answered.with_context(|| format!("message {} was not withdrawn, and has no reply yet", message.id))?;
    print_reply(&connection.outcome(answered).await?, ui)
}

fn read_input(ui: &Ui) -> Result<String> {
    if io::stdin().is_terminal() {
        ui.note("Type the message, and end it with Ctrl+D on an empty line.");
    }
    let mut bytes = Vec::new();
    let length = io::stdin().take(MOST_READ).read_to_end(&mut bytes).context("cannot read standard input")?;
    let is_whole = (length as u64) < MOST_READ;
    ensure!(!is_whole || str::from_utf8(&bytes).is_ok(), "standard input is not UTF-8 text");
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().into())
}

/// Returns when the message's turn is over, or when it may have none.
async fn await_turn(connection: &Connection, id: &str) -> Result<Response<SendResponse>, Status> {
    let query = Some(OutboxQuery { id: Some(id.into()), session_id: None });
    let mut snapshots = connection.outbox().watch_outbox(WatchOutboxRequest { query }).await?.into_inner();
    let is_over = |it: &OutboxMessage| {
        it.outcome() != State::Unspecified
            || matches!(it.delivery(), Delivery::Withdrawn | Delivery::Unconfirmed | Delivery::Undelivered)
    };
    while let Some(snapshot) = snapshots.message().await? {
        if let data @ Some(_) = snapshot.data.unwrap_or_default().messages.pop().filter(is_over) {
            return Ok(Response::new(SendResponse { envelope: snapshot.envelope, data }));
        }
    }
    Err(Status::unavailable("the watch ended"))
}

fn print_reply(answered: &SendResponse, ui: &mut Ui) -> Result<()> {
    let message = answered.data.clone().unwrap_or_default();
    if ui.json {
        ui.json_line(answered);
    } else {
        // The reply is not wrapped, and keeps its tabs, since a script may use it.
        for line in message.reply.iter().flat_map(|reply| reply.lines()) {
            let cells: Vec<_> = line.split('\t').map(visible).collect();
            ui.raw().extend(cells.join("\t").bytes().chain([b'\n']));
        }
    }
    ui.flush()?;
    if message.reply_cut {
        ui.warn("the reply is too large to print whole");
    }
    let cause = message.detail.as_ref().map(|error| format!(": {}", visible(error))).unwrap_or_default();
    match (message.outcome(), message.outcome_reason()) {
        (State::Unspecified, _) => bail!("{}", message.display_sentence),
        (State::Idle, Reason::Interrupted) => bail!("the turn was interrupted"),
        (State::Idle, _) if message.reply.is_none() && !ui.json => {
            ui.note("The turn has finished. It had no reply, or `capture_text = \"none\"` hides it.");
            Ok(())
        }
        (State::Idle, _) => Ok(()),
        (State::Failed, Reason::RateLimit) => bail!("the turn hit a rate limit{cause}"),
        (State::Failed, _) => bail!("the turn failed{cause}"),
        _ => bail!("the session ended before its turn did"),
    }
}
