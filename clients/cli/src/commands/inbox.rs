use anyhow::Result;
use driga_connect::{inbox_words, queries, session_words, words};
use driga_proto::text::count;
use driga_proto::time::{self, Millis, timestamp};
use driga_proto::v1::{
    AcknowledgeRequest, GetInboxRequest, InboxItem, InboxQuery, InboxView, ItemKind, JumpRequest, Mode, Section,
    UnacknowledgeRequest,
};

use super::{Scope, jump, quiet};
use crate::ask::ask;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{ACCENT, BOLD, CAUTION, DIM, PLAIN, Ui, span, style};
use crate::{prompt_card, session_table};

const COLUMNS: &[Column] = &[
    text("ID"),
    text("WHAT"),
    number("AGE"),
    text("SESSION").shrinks_to(20),
    text("AGENT").dispensable(2),
    text("PROJECT").dispensable(1),
    text("DETAIL").shrinks_to(32).dispensable(3).or_below(),
    text(""),
];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what needs you, waits first, then unread completions and warnings (the default)
    List(Selection),
    /// Move items to the history. A wait can be dismissed only if it is inferred or known only from a hook
    Ack {
        /// For each item: the start of its id, or its session's id or a part of its title
        #[arg(required_unless_present = "all", value_name = "ID")]
        ids: Vec<String>,

        /// Every item that `driga inbox` lists, except those that wait for an answer
        #[arg(long, short)]
        all: bool,

        /// With --all, only this machine's: all, local, or its name
        #[arg(long, requires = "all", conflicts_with = "ids")]
        machine: Option<String>,
    },
    /// Undo `ack`: bring items back to the inbox, without a new alert
    Unack {
        /// The start of each item's id, as `driga inbox --all` shows it, or its session's id or a part of its title
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Put items away for a time. One that is still current then comes back, and alerts again
    Snooze(quiet::Snooze),
    /// Undo `snooze`: bring items back now, without a new alert
    Unsnooze(quiet::Unsnooze),
    /// Go to an item's terminal, without acknowledging it
    Jump {
        /// The start of an item's, a prompt's or a session's id, or a part of the session's title
        id: String,
    },
}

#[derive(clap::Args)]
struct Selection {
    /// Add what is snoozed or muted, and the history, acknowledged items included
    #[arg(long, short)]
    all: bool,

    /// Add what is snoozed or muted
    #[arg(long, visible_alias = "muted")]
    snoozed: bool,

    /// Leave out what is older, apart from current waits: 90m, 30d, today, yesterday, a date, or all
    #[arg(long, value_parser = queries::since, value_name = "WHEN")]
    since: Option<Millis>,

    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::List(args.selection)) {
        Command::List(selection) => list(selection, ui).await,
        Command::Ack { ids, all, machine } => acknowledge(AcknowledgeRequest { ids, all, machine }, ui).await,
        Command::Unack { ids } => unacknowledge(UnacknowledgeRequest { ids }, ui).await,
        Command::Snooze(args) => quiet::snooze(args, ui).await,
        Command::Unsnooze(args) => quiet::unsnooze(args, ui).await,
        Command::Jump { id } => jump::run(JumpRequest { item_id: Some(id), ..JumpRequest::default() }, ui).await,
    }
}

async fn list(Selection { all, snoozed, since, scope }: Selection, ui: &mut Ui) -> Result<()> {
    let Scope { project, machine } = scope;
    let query = InboxQuery { all, with_quiet: snoozed, since: since.map(timestamp), project, machine, id: None };
    let request = GetInboxRequest { query: Some(query) };
    let response = ask(ui, async |connection| connection.inbox().get_inbox(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        print(ui, view, time::now());
        print_quiet(ui, view, all || snoozed);
        let is_offer = |item: &InboxItem| item.kind() == ItemKind::CutOff && item.needs_you;
        let notes = [
            view.items.iter().any(inbox_words::is_marked).then_some(session_table::INFERRED),
            view.items.iter().any(is_offer).then_some("`driga restore` reopens what was cut off"),
            view.items.iter().any(|item| item.can_acknowledge).then_some("`driga inbox ack ID` clears an item"),
            (envelope.mode() == Mode::Snapshot).then_some("finished turns are listed only while a collector runs"),
        ];
        ui.footer(envelope, notes.into_iter().flatten().map(Into::into));
    })
}

fn print(ui: &mut Ui, view: &InboxView, now: Millis) {
    ui.line(&[if inbox_words::is_pressing(view) {
        span(ACCENT, "Needs you")
    } else {
        span(BOLD, "Nobody needs you.")
    }]);
    prompt_card::print_all(ui, &view.prompts[..view.prompts.partition_point(|prompt| !prompt.is_quiet())], now);
    inbox_words::chats_waiting(view.chats_waiting).iter().for_each(|line| ui.hanging(&[], PLAIN, line));

    let (mut rows, mut section) = (Vec::new(), "");
    for item in &view.items {
        let (heading, plain) = match item.section() {
            Section::Prompt => continue,
            Section::History => ("History", DIM),
            Section::Quiet => ("Snoozed and muted", PLAIN),
            _ if item.needs_you => ("", PLAIN),
            _ => ("Unread", PLAIN),
        };
        let is_new_section = std::mem::replace(&mut section, heading) != heading;
        rows.extend((is_new_section || rows.is_empty()).then(|| Row::Across(span(PLAIN, ""))));
        rows.extend(is_new_section.then(|| Row::Across(span(BOLD, heading))));
        let session = item.session.clone().unwrap_or_default();
        let notes = [inbox_words::note(item), words::stale(item.stale_since, now)];
        rows.push(Row::Cells(vec![
            span(DIM, &item.id),
            span(style(inbox_words::tone(item)), inbox_words::kind(item)),
            span(plain, words::age(item.at, now)),
            span(plain, &item.display_names),
            span(plain, &session.agent),
            span(plain, session_words::place_within(&session, ui.columns / 4)),
            span(plain, inbox_words::detail(item)),
            span(CAUTION, notes.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        ]));
    }
    table::print(ui, COLUMNS, false, rows);
}

/// Lists the mutes if the items have been listed, and otherwise gives only the count.
fn print_quiet(ui: &mut Ui, view: &InboxView, is_listed: bool) {
    let Some(counts) = view.quiet.as_ref().filter(|counts| !counts.display_text.is_empty()) else { return };
    if !is_listed {
        ui.line(&[]);
        ui.hanging(&[], DIM, &format!("{} · `driga inbox --snoozed` lists them", counts.display_text));
    } else if !view.mutes.is_empty() {
        ui.line(&[]);
        ui.line(&[span(BOLD, "Muted")]);
        for mute in &view.mutes {
            let path = mute.project.as_ref().map(|project| ui.paths.abbreviate(&project.path));
            let name = mute.session.as_ref().map(|session| session.id.clone()).or(path).unwrap_or_default();
            ui.hanging(&[span(DIM, format!("{name}  "))], PLAIN, &mute.display_name);
        }
    }
}

async fn acknowledge(request: AcknowledgeRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.inbox().acknowledge(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, done| {
        let left = (done.waits_left > 0).then(|| format!(" {} left in the inbox.", count(done.waits_left, "wait")));
        let (pending, sent): (Vec<_>, Vec<_>) = done.items.iter().partition(|item| item.ack_pending);
        if pending.is_empty() || !sent.is_empty() {
            let remote = sent.iter().filter(|item| item.remote).count();
            let remote = if remote > 0 { format!(" ({remote} on paired machines)") } else { String::new() };
            let (items, left) = (count(sent.len(), "item"), left.unwrap_or_default());
            ui.hanging(&[], PLAIN, &format!("Acknowledged {items}{remote}.{left}"));
        }
        for item in pending {
            ui.hanging(&[], CAUTION, &format!("{}: ack pending until {} confirms it.", item.id, item.machine));
        }
    })?;
    let ids: Vec<_> = response.data.iter().flat_map(|done| &done.items).map(|item| item.id.as_str()).collect();
    if !ui.json && !ids.is_empty() {
        ui.flush()?;
        ui.note(&format!("To undo: driga inbox unack {}", ids.join(" ")));
    }
    Ok(())
}

async fn unacknowledge(request: UnacknowledgeRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.inbox().unacknowledge(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, done| {
        ui.hanging(&[], PLAIN, &format!("Returned {} to the inbox.", count(done.items.len(), "item")));
    })
}
