use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use driga_connect::search_words::highlighted;
use driga_connect::width::{truncate, width};
use driga_connect::{Connection, queries, reader_gone, words};
use driga_proto::period::{self, Until};
use driga_proto::text::count;
use driga_proto::time::{Millis, now, timestamp};
use driga_proto::v1::{ExcerptKind, FoundSession, Highlight, SearchQuery, SearchRequest, SearchResponse};
use tonic::{Code, Status};

use crate::ui::{BOLD, DIM, PLAIN, Span, Ui, complain, span, state_style};

const MATCH: Style = AnsiColor::Cyan.on_default().bold().underline();
const SOURCE_COLUMNS: usize = 6;
const LONGEST_SOURCE: usize = 20;
const WRONG_USAGE: u8 = 2;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("query").args(["text", "file", "project", "agent", "since", "until"]).multiple(true).required(true))]
#[command(override_usage = "driga search [OPTIONS] [TEXT]...")]
pub struct Args {
    /// Words that must all occur. Write a phrase as '"rate limit"'. Case is ignored unless there is a capital
    text: Vec<String>,

    /// Only sessions that changed this file or directory, in any worktree of its repository
    #[arg(long, value_name = "PATH", value_parser = queries::path)]
    file: Option<String>,

    /// Take the text as one regular expression
    #[arg(short = 'e', long, requires = "text")]
    regex: bool,

    /// Also search the inputs and results of tool calls
    #[arg(long, requires = "text")]
    tools: bool,

    /// Only this project: its name, a worktree's, or a path in it such as `.`
    #[arg(long, value_parser = queries::project)]
    project: Option<String>,

    /// Only this agent, such as claude
    #[arg(long)]
    agent: Option<String>,

    /// Only what was said or changed from then: 90m, 7d, today, yesterday, last-month, a date or a month
    #[arg(long, value_parser = queries::since, value_name = "WHEN")]
    since: Option<Millis>,

    /// Only up to then. A day or a month that it names is included
    #[arg(long, value_parser = queries::until, value_name = "WHEN")]
    until: Option<Until>,

    /// Stop after this many sessions [default: all]
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<ExitCode> {
    let Args { text, file, regex, tools, project, agent, since, until, limit } = args;
    let [since, until] = period::bounds(since, until).map_err(anyhow::Error::msg)?.map(|at| at.map(timestamp));
    let (text, limit) = ((!text.is_empty()).then(|| text.join(" ")), limit.unwrap_or(0));
    let may_try_tools = text.is_some() && !tools;
    let query = SearchQuery { text, regex, tools, file, project, agent, since, until, limit, ..SearchQuery::default() };

    let (mut connection, mut results) = (Connection::open(&ui.paths).await?, Results::default());
    loop {
        let outcome = tokio::select! {
            outcome = results.receive(&connection, query.clone(), ui) => outcome,
            _ = reader_gone() => return Ok(ExitCode::SUCCESS),
        };
        match outcome.map_err(anyhow::Error::downcast::<Status>) {
            Ok(()) => break,
            Err(Ok(status)) if connection.is_unanswered(&status) && results.count == 0 => {
                ui.warn("the collector does not answer, so this is a snapshot");
                connection = Connection::private()?;
            }
            Err(Ok(status)) if status.code() == Code::InvalidArgument => {
                complain(status.message());
                return Ok(WRONG_USAGE.into());
            }
            Err(Ok(status)) => return Err(connection.explain(status).await),
            Err(Err(error)) => return Err(error),
        }
    }
    let Results { answer, count: found } = results;
    ui.answer(&answer, (&answer.envelope, &answer.data), |ui, envelope, view| {
        if found == 0 {
            let hint =
                if may_try_tools && !view.live_text_withheld { " --tools also searches tool calls." } else { "" };
            ui.hanging(&[], PLAIN, &format!("No session matches.{hint}"));
        }
        let more = if view.next_page.is_some() { ", and --limit hides more" } else { "" };
        ui.footer(envelope, (found > 0).then(|| format!("{}{more}", count(found, "session"))));
    })?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Default)]
struct Results {
    /// Holds the sessions only for JSON, which is printed whole.
    answer: SearchResponse,
    count: usize,
}

impl Results {
    async fn receive(&mut self, connection: &Connection, query: SearchQuery, ui: &mut Ui) -> Result<()> {
        let mut answers = connection.search().search(SearchRequest { query: Some(query) }).await?.into_inner();
        while let Some(mut answer) = answers.message().await? {
            let view = answer.data.get_or_insert_default();
            if ui.json {
                self.count += view.sessions.len();
            } else {
                for session in view.sessions.drain(..) {
                    print_session(ui, &session, self.count == 0);
                    self.count += 1;
                }
                ui.flush()?;
            }
            let is_complete = view.complete;
            self.answer.append(answer);
            if is_complete {
                return Ok(());
            }
        }
        anyhow::bail!("the collector ended the search before it was complete")
    }
}

fn print_session(ui: &mut Ui, session: &FoundSession, is_first: bool) {
    if !is_first {
        ui.line(&[]);
    }
    let id = span(DIM, format!("{}  ", session.id));
    print_highlighted(ui, id, BOLD, &session.display_name, &session.title_highlights);
    let facts = [
        span(DIM, format!("  {}", session.agent)),
        span(DIM, words::project(session.project.as_ref())),
        span(if session.live { state_style(session.state()) } else { DIM }, &session.display_state),
    ];
    let age = session.active_at.map(|at| span(DIM, format!("{} ago", words::age(Some(at), now()))));
    ui.phrases(facts.into_iter().chain(age));

    let sources: Vec<_> = session.excerpts.iter().map(|it| truncate(&it.display_source, LONGEST_SOURCE)).collect();
    let columns = sources.iter().map(|source| width(source)).fold(SOURCE_COLUMNS, usize::max);
    for (excerpt, source) in session.excerpts.iter().zip(&sources) {
        let lead = span(DIM, format!("  {source}{} │ ", " ".repeat(columns - width(source))));
        print_highlighted(ui, lead, PLAIN, &excerpt.text, &excerpt.highlights);
    }
    if let Some((excerpt, entry)) = session.excerpts.iter().find_map(|it| Some((it, it.entry_id.as_ref()?))) {
        let full = if matches!(excerpt.kind(), ExcerptKind::Call | ExcerptKind::Result) { " --full" } else { "" };
        ui.line(&[span(DIM, format!("  driga log {} --from {entry}{full}", excerpt.session_id))]);
    }
}

fn print_highlighted(ui: &mut Ui, lead: Span, style: Style, text: &str, highlights: &[Highlight]) {
    let pieces = highlighted(text, highlights, ui.columns.saturating_sub(width(lead.text())).max(10));
    let pieces = pieces.into_iter().map(|(text, is_match)| span(if is_match { MATCH } else { style }, text));
    ui.line(&[lead].into_iter().chain(pieces).collect::<Vec<_>>());
}
