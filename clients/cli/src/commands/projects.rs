use std::path::Path;

use anstyle::Style;
use anyhow::{Result, ensure};
use driga_connect::{git_words, queries, words};
use driga_proto::text::count;
use driga_proto::time;
use driga_proto::v1::{Checkout, GetProjectsRequest, GetProjectsResponse, ProjectSummary, ProjectsQuery, Repository};

use super::Scope;
use crate::ask::ask;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, PLAIN, Ui, span};

const COLUMNS: &[Column] = &[
    text("PROJECT").shrinks_to(14),
    text("BRANCH").shrinks_to(12),
    text("CHANGES").shrinks_to(14),
    text("COMMITS").shrinks_to(10).dispensable(1),
    number("LIVE"),
    number("30 DAYS").dispensable(2),
    text(""),
];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List repositories with their worktrees, and flag work at risk (the default)
    List(Scope),
    /// Show one repository's checkouts, sessions, changed files and recent commits
    Show {
        /// Its name, or a path in it
        #[arg(value_parser = queries::project, default_value = ".")]
        project: String,
    },
    /// Have your `claude` or `codex` sum up projects in a line each. Needs `summaries.enabled`
    Summarize(super::summarize::Args),
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::List(args.scope)) {
        Command::List(scope) => list(scope, ui).await,
        Command::Show { project } => show(project, ui).await,
        Command::Summarize(args) => super::summarize::run(args, ui).await,
    }
}

async fn get(query: ProjectsQuery, ui: &Ui) -> Result<GetProjectsResponse> {
    let request = GetProjectsRequest { query: Some(query) };
    ask(ui, async |connection| connection.projects().get_projects(request.clone()).await).await
}

async fn list(Scope { project, machine }: Scope, ui: &mut Ui) -> Result<()> {
    let response =
        get(ProjectsQuery { project, machine, time_zone: queries::time_zone(), ..Default::default() }, ui).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        if view.projects.is_empty() {
            ui.hanging(&[], PLAIN, "No repositories. One shows here once a session works in it, or if it is under `project_roots` in the configuration.");
        } else {
            table::print(ui, COLUMNS, true, view.projects.iter().flat_map(rows).collect());
        }
        print_summaries(ui, &view.projects);
        let is_any_at_risk = view.projects.iter().any(|project| project.at_risk);
        let risk = is_any_at_risk.then(|| "at risk: work that exists only on this disk".into());
        let period =
            view.period.iter().filter(|_| !view.projects.is_empty()).map(|it| format!("30 DAYS is the cost of {}", it.description));
        ui.footer(envelope, period.chain(risk));
    })
}

fn print_summaries(ui: &mut Ui, projects: &[Repository]) {
    for (name, summary) in projects.iter().filter_map(|it| Some((name(it), it.summary.as_ref()?))) {
        ui.line(&[]);
        ui.phrases([span(BOLD, name), span(DIM, summary_age(summary))]);
        ui.hanging(&[span(PLAIN, "  ")], PLAIN, &summary.text);
    }
}

fn summary_age(summary: &ProjectSummary) -> String {
    format!("summarized {} ago", words::age(summary.written_at, time::now()))
}

fn name(project: &Repository) -> String {
    if project.remote { format!("{}@{}", project.display_name, project.machine) } else { project.display_name.clone() }
}

fn stale(project: &Repository) -> Option<String> {
    words::stale(project.stale_since, time::now()).or(project.stale.then(|| "stale".into()))
}

fn rows(project: &Repository) -> Vec<Row> {
    let row = |name, checkout: Option<&Checkout>, cost: String| {
        let cell = |words: fn(&Checkout) -> String| span(PLAIN, checkout.map(words).unwrap_or_default());
        let flags = [
            checkout.is_some_and(|it| it.at_risk).then(|| "at risk".into()),
            checkout.and_then(git_words::merge_warning),
            stale(project),
        ];
        Row::Cells(vec![
            name,
            cell(|it| it.display_branch.clone()),
            cell(|it| it.display_changes.clone()),
            cell(|it| it.display_standing.clone()),
            cell(|it| if it.sessions.is_empty() { String::new() } else { it.sessions.len().to_string() }),
            span(PLAIN, cost),
            span(CAUTION, flags.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        ])
    };
    let cost = git_words::cost(project).unwrap_or_default();
    let main = row(span(BOLD, name(project)), project.checkouts.iter().find(|checkout| !checkout.linked), cost);
    let linked = project.checkouts.iter().filter(|checkout| checkout.linked).map(|checkout| {
        let name = Path::new(&checkout.path).file_name().unwrap_or_default().to_string_lossy();
        row(span(PLAIN, format!("  {name}")), Some(checkout), String::new())
    });
    let local = (!project.display_risk.is_empty())
        .then(|| Row::Note(span(CAUTION, format!("at risk: {}", project.display_risk))));
    [main].into_iter().chain(linked).chain(local).collect()
}

async fn show(project: String, ui: &mut Ui) -> Result<()> {
    let query = ProjectsQuery {
        project: Some(project.clone()),
        machine: None,
        detailed: true,
        time_zone: queries::time_zone(),
        without_spend: false,
    };
    let response = get(query, ui).await?;
    let is_found = response.data.as_ref().is_some_and(|view| !view.projects.is_empty());
    ensure!(is_found || !project.starts_with('/'), "{project:?} is not in a repository; `driga projects` lists them");
    ensure!(is_found, "no repository is known as {project:?}; `driga projects` lists them, or give a path");
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        for project in &view.projects {
            let sessions = format!("{} in 30 days", count(project.recent_sessions, "session"));
            let cost = git_words::cost(project);
            let facts = [sessions].into_iter().chain(cost).map(|fact| span(PLAIN, fact));
            let stale = stale(project).map(|stale| span(CAUTION, stale));
            let age = project.summary.as_ref().map(|summary| span(DIM, summary_age(summary)));
            ui.phrases([span(BOLD, name(project))].into_iter().chain(facts).chain(stale).chain(age));
            project.summary.iter().for_each(|summary| ui.hanging(&[], PLAIN, &summary.text));
            print_field(ui, "At risk", CAUTION, project.display_risk.clone());
            print_field(ui, "Unpushed", PLAIN, git_words::unpushed_branches(project));
            project.checkouts.iter().for_each(|checkout| print_checkout(ui, checkout));
        }
        ui.footer(envelope, []);
    })
}

fn print_field(ui: &mut Ui, label: &str, style: Style, value: String) {
    if !value.is_empty() {
        ui.hanging(&[span(DIM, format!("  {label:<9}"))], style, &value);
    }
}

fn print_checkout(ui: &mut Ui, checkout: &Checkout) {
    ui.line(&[]);
    ui.hanging(&[], BOLD, &ui.paths.abbreviate(&checkout.path));
    let mut field = |label, style, value| print_field(ui, label, style, value);
    field("Branch", PLAIN, git_words::tracking(checkout));
    field("Commits", PLAIN, checkout.display_standing.clone());
    field("Changes", PLAIN, checkout.display_changes.clone());
    field("At risk", CAUTION, checkout.display_risk.clone());
    let (tone, merge) = git_words::merge(checkout);
    field("Merge", crate::ui::style(tone), merge);
    field("Files", PLAIN, git_words::files(checkout));
    for session in &checkout.sessions {
        field("Session", PLAIN, format!("{}  {}  {}", session.id, session.agent, &session.display_name));
    }
    for (index, commit) in checkout.commits.iter().enumerate() {
        let (age, subject) = (words::age(commit.at, time::now()), commit.subject.as_deref().unwrap_or_default());
        field(if index == 0 { "Recent" } else { "" }, PLAIN, format!("{:.8} {age:>4}  {subject}", commit.id));
    }
}
