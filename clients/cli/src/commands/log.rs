use std::collections::HashMap;

use anyhow::Result;
use driga_connect::{Connection, log_words, reader_gone, words};
use driga_proto::v1::{CallOutcome, GetLogRequest, GetLogResponse, LogQuery, LogView, WatchLogRequest};

use super::{log_markdown, log_text};
use crate::ask::ask;
use crate::ui::{BOLD, DIM, Ui, span};

const START: &str = "start";
const LARGEST_PAGE: u32 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id, or a part of its title
    id: String,

    /// Keep printing entries as they are written
    #[arg(short, long, conflicts_with_all = ["before", "markdown"])]
    follow: bool,

    /// How many entries to print [default: 100, or all for --markdown]
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,

    /// Print the whole conversation
    #[arg(long, conflicts_with_all = ["limit", "before"])]
    all: bool,

    /// End just before this entry
    #[arg(long, value_name = "ENTRY", conflicts_with = "from")]
    before: Option<String>,

    /// Begin with this entry, or at `start`
    #[arg(long, value_name = "ENTRY")]
    from: Option<String>,

    /// Add each call's input and result, and all that its workers did. --json and --markdown always do
    #[arg(long)]
    full: bool,

    /// Export the conversation as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    let Args { id, follow, limit, all, before, from, full, markdown } = args;
    let is_whole = all || (markdown && limit.is_none() && before.is_none());
    let wanted = if is_whole { usize::MAX } else { limit.unwrap_or(100) as usize };
    let from = from.or(is_whole.then(|| START.into()));
    let query = LogQuery { id, before, from, limit: 0, details: full || markdown || ui.json };
    let names_next = !(follow || markdown || ui.json);
    let read = async |connection: &Connection| {
        let response = read(connection, query.clone(), wanted).await?;
        let next = match response.get_ref().data.as_ref().filter(|view| names_next && view.has_later) {
            Some(view) => entry_after(connection, view).await?,
            None => None,
        };
        Ok(response.map(|response| (response, next)))
    };
    let (response, next) = ask(ui, read).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if markdown {
            return log_markdown::write(ui.raw(), view);
        }
        let session = view.session.clone().unwrap_or_default();
        let facts = [&session.agent, &words::project(session.project.as_ref()), &view.display_state];
        ui.phrases([span(BOLD, &session.display_name)].into_iter().chain(facts.map(|fact| span(DIM, fact))));
        let count = limit.map(|limit| format!(" -n {limit}")).unwrap_or_default();
        let command = format!("driga log {}{count}{}", session.id, if full { " --full" } else { "" });
        if let Some(first) = view.entries.first().filter(|_| view.has_earlier) {
            ui.line(&[span(DIM, format!("Earlier: {command} --before {}", first.id))]);
        }
        log_text::print(ui, &view.entries, full);
        if let Some(next) = &next {
            ui.line(&[span(DIM, format!("Later: {command} --from {next}"))]);
        }
        if !follow {
            let why_empty =
                if view.has_later { "Nothing comes before that entry" } else { "Nothing has been said yet" };
            ui.footer(envelope, view.entries.is_empty().then(|| why_empty.into()));
        }
    })?;
    match response.data.filter(|_| follow) {
        Some(view) => tokio::select! {
            outcome = keep_printing(view, query.details, ui) => outcome,
            _ = reader_gone() => Ok(()),
        },
        None => Ok(()),
    }
}

async fn entry_after(connection: &Connection, view: &LogView) -> Result<Option<String>, tonic::Status> {
    let Some(last) = view.entries.last() else { return Ok(Some(START.into())) };
    let (id, from) = (view.session.clone().unwrap_or_default().id, Some(last.id.clone()));
    let page = read(connection, LogQuery { id, from, ..LogQuery::default() }, 2).await?.into_inner().data;
    Ok(page.and_then(|page| Some(page.entries.into_iter().nth(1)?.id)))
}

/// Joins as many pages as it takes.
async fn read(
    connection: &Connection,
    query: LogQuery,
    wanted: usize,
) -> Result<tonic::Response<GetLogResponse>, tonic::Status> {
    let get = async |query: LogQuery, wanted: usize| {
        let query = Some(LogQuery { limit: wanted.min(LARGEST_PAGE as usize) as u32, ..query });
        connection.log().get_log(GetLogRequest { query }).await
    };
    let mut response = get(query.clone(), wanted).await?;
    let view = response.get_mut().data.get_or_insert_default();
    let query = LogQuery { id: view.session.clone().unwrap_or_default().id, ..query };
    while let (Some(first), Some(last), 1..) = (view.entries.first(), view.entries.last(), wanted - view.entries.len())
    {
        let missing = wanted - view.entries.len();
        if query.from.is_some() && view.has_later {
            let next = LogQuery { from: Some(last.id.clone()), ..query.clone() };
            let page = get(next, missing + 1).await?.into_inner().data.unwrap_or_default();
            view.has_later = page.has_later && page.entries.len() > 1;
            view.entries.extend(page.entries.into_iter().skip(1));
        } else if query.from.is_none() && view.has_earlier {
            let next = LogQuery { before: Some(first.id.clone()), ..query.clone() };
            let page = get(next, missing).await?.into_inner().data.unwrap_or_default();
            view.has_earlier = page.has_earlier && !page.entries.is_empty();
            view.entries.splice(..0, page.entries);
        } else {
            break;
        }
    }
    Ok(response)
}

/// Prints each new entry, and a call again when its outcome changes. The watch only says when to look, since more
/// than a page may be written between two snapshots.
async fn keep_printing(mut view: LogView, details: bool, ui: &mut Ui) -> Result<()> {
    let connection = Connection::open(&ui.paths).await?;
    let query = LogQuery { id: view.session.take().unwrap_or_default().id, ..LogQuery::default() };
    let watch = connection.log().watch_log(WatchLogRequest { query: Some(query.clone()) }).await;
    let (mut snapshots, mut entries) = (connection.outcome(watch).await?, view.entries);
    loop {
        match snapshots.message().await {
            Ok(Some(_)) => {}
            Ok(None) => anyhow::bail!("the collector ended the watch"),
            Err(status) => return Err(connection.explain(status).await),
        }
        let unsettled = entries.iter().find(|entry| log_words::is_open(entry)).or(entries.last());
        let from = Some(unsettled.map_or(START.into(), |entry| entry.id.clone()));
        let printed: HashMap<String, CallOutcome> =
            entries.iter().map(|entry| (entry.id.clone(), entry.outcome())).collect();
        let answer = read(&connection, LogQuery { from, details, ..query.clone() }, usize::MAX).await;
        let mut response = connection.outcome(answer).await?;
        let page = response.data.get_or_insert_default();
        entries = page.entries.clone();
        page.entries.retain(|entry| printed.get(&entry.id) != Some(&entry.outcome()));
        match ui.json {
            _ if page.entries.is_empty() => {}
            true => ui.json_line(&response),
            false => log_text::print(ui, &page.entries, details),
        }
        ui.flush()?;
    }
}
