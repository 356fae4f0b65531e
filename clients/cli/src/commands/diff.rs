use std::path::{Component, Path};

use anstyle::{Ansi256Color, AnsiColor, Style};
use anyhow::{Context, Result, ensure};
use driga_connect::diff_lines::{self, GREEN, RED};
use driga_connect::width::width;
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::time;
use driga_proto::v1::{DiffFile, DiffQuery, DiffScope, DiffView, GetDiffRequest, OpenDiffRequest};

use crate::ask::ask;
use crate::ui::{BOLD, CAUTION, DIM, PLAIN, Ui, span, style};

const MOST_COMMITS: usize = 20;
/// The remarks line up after file names of up to this width.
const MOST_NAME_COLUMNS: usize = 48;

#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id, or a part of its title
    id: String,

    /// Only these files and directories: from the checkout's root, or with `./` or `../` from here. Long files are then shown in full
    paths: Vec<String>,

    /// Only the summary by file
    #[arg(long)]
    stat: bool,

    /// Only what is not yet committed
    #[arg(long, conflicts_with = "all")]
    uncommitted: bool,

    /// Also show what was pulled in, and what was uncommitted before the session began
    #[arg(long)]
    all: bool,

    /// Open the checkout, or the first path, in your diff_command or editor
    #[arg(long, conflicts_with = "stat")]
    open: bool,
}

pub async fn run(Args { id, paths, stat, uncommitted, all, open }: Args, ui: &mut Ui) -> Result<()> {
    let scope = match (uncommitted, all) {
        (true, _) => DiffScope::Uncommitted,
        (_, true) => DiffScope::All,
        _ => DiffScope::Session,
    }
    .into();
    let paths = paths.into_iter().map(from_here).collect::<Result<Vec<_>>>()?;
    if open {
        let path = paths.into_iter().next().unwrap_or_default();
        let request = OpenDiffRequest { session_id: id, scope, path, line: 0, in_terminal: true };
        let tool = ask(ui, async |connection| connection.diffs().open_diff(request.clone()).await).await?;
        let status = diff_lines::tool_command(&tool.data.unwrap_or_default()).status();
        let status = status.context("cannot start your diff_command")?;
        ensure!(status.success(), "your diff_command or editor failed ({status})");
        return Ok(());
    }
    let is_whole = paths.is_empty();
    let query = DiffQuery {
        session_id: id,
        scope,
        paths,
        summary_only: stat,
        with_syntax: ui.has_color() && !ui.json,
        plain_removed_lines: true,
    };
    let request = GetDiffRequest { query: Some(query) };
    let response = ask(ui, async |connection| connection.diffs().get_diff(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        print_summary(ui, view);
        for file in view.files.iter().filter(|file| !stat && (!file.hunks.is_empty() || file.omitted_lines > 0)) {
            print_file(ui, view, file, is_whole);
        }
        ui.footer(envelope, []);
    })
}

/// Makes a path that starts with `.` or `..` absolute, since the collector has a directory of its own.
fn from_here(path: String) -> Result<String> {
    if !matches!(Path::new(&path).components().next(), Some(Component::CurDir | Component::ParentDir)) {
        return Ok(path);
    }
    let mut whole = std::env::current_dir().context("cannot find the current directory")?;
    for part in Path::new(&path).components() {
        match part {
            Component::ParentDir => _ = whole.pop(),
            Component::CurDir => {}
            name => whole.push(name),
        }
    }
    Ok(whole.to_string_lossy().into())
}

fn colour(number: Option<u8>) -> Style {
    Style::new().fg_color(number.and_then(|number| Ansi256Color(number).into_ansi()).map(Into::into))
}

fn print_summary(ui: &mut Ui, view: &DiffView) {
    let name = view.session.as_ref().map(|session| session.display_name.clone());
    let base = view.base.as_ref().map(|base| format!("from {base:.8}"));
    let place = [Some(ui.paths.abbreviate(&view.checkout)), view.branch.clone(), base];
    ui.phrases(
        name.map(|name| span(BOLD, name)).into_iter().chain(place.into_iter().flatten().map(|it| span(DIM, it))),
    );
    ui.phrases([span(PLAIN, &view.display_summary), span(DIM, &view.display_scope)]);
    view.notes.iter().for_each(|note| ui.hanging(&[span(CAUTION, "! ")], PLAIN, note));

    (!view.commits.is_empty()).then(|| ui.line(&[]));
    for commit in view.commits.iter().take(MOST_COMMITS) {
        let lead = format!("  {:.8} {:>4}  ", commit.id, words::age(commit.at, time::now()));
        ui.hanging(&[span(DIM, lead)], PLAIN, commit.subject());
    }
    if let Some(more @ 1..) = (view.commit_count as usize).checked_sub(MOST_COMMITS) {
        ui.line(&[span(DIM, format!("  and {}", count(more, "earlier commit")))]);
    }

    (!view.files.is_empty()).then(|| ui.line(&[]));
    let counts: Vec<_> = view.files.iter().map(diff_lines::counts).collect();
    let [plus, minus] = [0, 1].map(|side| counts.iter().map(|it| it[side].chars().count()).max().unwrap_or(0));
    let name = |file: &DiffFile| span(PLAIN, format!("{}{}  ", diff_lines::mark(view, file), file.display_name));
    let names = view.files.iter().map(|file| width(name(file).text()));
    let name_columns = names.filter(|&it| it <= MOST_NAME_COLUMNS).max().unwrap_or(0);
    for (file, [added, removed]) in view.files.iter().zip(counts) {
        let (tone, letter) = diff_lines::letter(file);
        let (name, remarks) = (name(file), span(DIM, diff_lines::remarks(view, file)));
        let mut line = vec![
            span(style(tone), format!("  {letter} ")),
            span(colour(Some(GREEN)), format!("{added:>plus$} ")),
            span(colour(Some(RED)), format!("{removed:>minus$}  ")),
        ];
        let indent: usize = line.iter().map(|it| width(it.text())).sum();
        let padding = span(PLAIN, " ".repeat(name_columns.saturating_sub(width(name.text()))));
        line.extend([name, padding]);
        let needed: usize = line.iter().chain([&remarks]).map(|it| width(it.text())).sum();
        if needed <= ui.columns || remarks.text().is_empty() {
            ui.line(&[line, vec![remarks]].concat());
        } else {
            ui.line(&line);
            ui.hanging(&[span(PLAIN, " ".repeat(indent + 4))], DIM, remarks.text());
        }
    }
}

fn print_file(ui: &mut Ui, view: &DiffView, file: &DiffFile, is_whole: bool) {
    ui.line(&[]);
    ui.line(&[
        span(DIM, "── "),
        span(BOLD, &file.display_name),
        span(DIM, format!("  {}", diff_lines::remarks(view, file))),
    ]);
    for hunk in &file.hunks {
        let header = span(AnsiColor::Cyan.on_default(), diff_lines::hunk_header(hunk));
        ui.line(&[header, span(DIM, format!(" {}", hunk.heading))]);
        for line in diff_lines::lines(hunk) {
            ui.piece(colour(line.colour()).bold(), line.sign());
            line.paint(|number, is_dim, text| {
                ui.piece(if is_dim { colour(number).dimmed() } else { colour(number) }, &text)
            });
            ui.line(&[]);
        }
    }
    if let Some(omitted) = diff_lines::omitted(file) {
        let advice = if is_whole { "; name the file after the id to see them" } else { "" };
        ui.line(&[span(CAUTION, omitted + advice)]);
    }
}
