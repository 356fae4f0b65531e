use anyhow::{Result, ensure};
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::time;
use driga_proto::v1::{DismissRestoreRequest, PlanRestoreRequest, ReopenPlan, ReopenRequest, Reopening};

use crate::ask::ask;
use crate::confirm;
use crate::table::{self, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, GOOD, PLAIN, Ui, span};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    /// Include sessions that ended while no collector was running, which you may have quit yourself
    #[arg(long)]
    all: bool,

    /// Reopen nothing, and stop offering these sessions
    #[arg(long, conflicts_with_all = ["dry_run", "skip_permissions", "all"])]
    dismiss: bool,

    #[command(flatten)]
    options: Options,
}

// What `resume` and `restore` share. A doc comment here would replace their help.
#[derive(clap::Args)]
pub struct Options {
    /// Print the commands, and open nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Let a session that skipped permissions do so again, without asking
    #[arg(long)]
    skip_permissions: bool,
}

impl Options {
    pub fn command<'a>(&self, session: &'a Reopening) -> Option<&'a String> {
        session.skipping_command.as_ref().filter(|_| self.skip_permissions).or(session.command.as_ref())
    }

    /// Says so if the command that is printed leaves out a mode that the session had.
    pub fn note_left_out(&self, session: &Reopening, ui: &mut Ui) {
        if let Some(options) = session.skipping_options.as_ref().filter(|_| !self.skip_permissions) {
            ui.warn(&format!("{} ran with {options}, which --skip-permissions adds to its command.", label(session)));
        }
    }

    /// The ids of the sessions that may skip permissions again. With nobody to ask, none may.
    pub fn agree_to_skip(&self, sessions: &[Reopening], may_ask: bool, ui: &mut Ui) -> Result<Vec<String>> {
        let mut agreed = Vec::new();
        for (session, options) in sessions.iter().filter_map(|it| Some((it, it.skipping_options.as_ref()?))) {
            let fact = format!("{} ran with {options}.", label(session));
            let can_ask = may_ask && confirm::ensure_possible(ui).is_ok();
            if self.skip_permissions || (can_ask && confirm::agrees(ui, &format!("{fact} Skip permissions again?"))?) {
                agreed.push(session.id.clone());
            } else if !can_ask {
                ui.warn(&format!("{fact} It will now ask for permissions; --skip-permissions keeps its mode."));
            }
        }
        Ok(agreed)
    }
}

pub async fn run(Args { yes, all, dismiss, options }: Args, ui: &mut Ui) -> Result<()> {
    let mut response =
        ask(ui, async |connection| connection.resume().plan_restore(PlanRestoreRequest {}).await).await?;
    let plan = response.data.get_or_insert_default();
    if all || dismiss {
        plan.sessions.append(&mut plan.uncertain);
    }
    let plan = plan.clone();
    let ids: Vec<_> = plan.sessions.iter().map(|it| it.id.clone()).collect();
    if dismiss {
        let request = DismissRestoreRequest { ids };
        let response = ask(ui, async |connection| connection.resume().dismiss_restore(request.clone()).await).await?;
        return ui.answer(&response, (&response.envelope, &response.data), |ui, _, dismissed| {
            let sessions = count(dismissed.ids.len(), "session");
            ui.hanging(&[], PLAIN, &format!("Dismissed {sessions}. `driga resume ID` still reopens any session."));
        });
    }
    if ids.is_empty() || options.dry_run || !plan.has_tmux {
        return ui
            .answer(&response, (&response.envelope, &response.data), |ui, _, _| print_commands(ui, &plan, &options));
    }

    if !ui.json {
        let possible = plan.sessions.iter().filter(|it| it.problem.is_none()).count();
        ui.line(&[span(BOLD, format!("{} to restore", count(possible, "session")))]);
        print_sessions(ui, &plan.sessions);
        print_options(ui, &plan.sessions);
        print_uncertain(ui, &plan);
        ui.line(&[]);
    }
    if !yes && !confirm::agrees(ui, "Reopen in tmux?")? {
        anyhow::bail!(confirm::Declined("`driga restore --dismiss` stops offering these sessions."));
    }
    let skipping_ids = options.agree_to_skip(&plan.sessions, !yes, ui)?;
    reopen(ReopenRequest { ids, skipping_ids, ..Default::default() }, ui).await
}

pub async fn reopen(request: ReopenRequest, ui: &mut Ui) -> Result<()> {
    ui.flush()?;
    let response = ask(ui, async |connection| connection.resume().reopen(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, done| {
        for session in &done.sessions {
            let (mark, outcome) = match &session.problem {
                Some(problem) => (span(CAUTION, "✗ "), problem.clone()),
                None if session.reopened => (span(GOOD, "✓ "), format!("reopened in {}", window(session))),
                None => (span(DIM, "· "), "open already".into()),
            };
            ui.hanging(&[mark], PLAIN, &format!("{}: {outcome}", label(session)));
        }
        done.attach_commands.iter().for_each(|command| ui.line(&[span(DIM, "Attach with: "), span(PLAIN, command)]));
    })?;
    let failures = response.data.iter().flat_map(|done| &done.sessions).filter(|it| it.problem.is_some()).count();
    ensure!(failures == 0, "could not reopen {}", count(failures, "session"));
    Ok(())
}

/// Standard output gets only the commands, so that a script can use them.
fn print_commands(ui: &mut Ui, plan: &ReopenPlan, options: &Options) {
    if plan.sessions.is_empty() {
        ui.note(if plan.uncertain.is_empty() {
            "No sessions were cut off."
        } else {
            "No session is known to be cut off."
        });
    } else if !options.dry_run {
        ui.note("tmux is not installed, so run each of these in a terminal of its own:");
    }
    for session in &plan.sessions {
        match options.command(session) {
            Some(command) => ui.line(&[span(PLAIN, command)]),
            None => ui.warn(&format!("{}: {}", label(session), session.problem())),
        }
        options.note_left_out(session, ui);
    }
    if !options.dry_run {
        print_uncertain(ui, plan);
    } else if !plan.uncertain.is_empty() {
        ui.note(&format!("--all adds {} that may have been quit.", count(plan.uncertain.len(), "session")));
    }
}

fn print_uncertain(ui: &mut Ui, plan: &ReopenPlan) {
    if !plan.uncertain.is_empty() {
        ui.line(&[]);
        ui.hanging(
            &[],
            PLAIN,
            "Driga cannot tell whether you quit these sessions. `driga resume ID` reopens one, and --all includes them all.",
        );
        print_sessions(ui, &plan.uncertain);
    }
}

fn print_sessions(ui: &mut Ui, sessions: &[Reopening]) {
    let row = |it: &Reopening| {
        let warning = it.problem.as_deref().or(it.skipping_options.as_ref().map(|_| "skipped permissions"));
        let cells = Row::Cells(vec![
            span(DIM, &it.id),
            span(PLAIN, it.session.as_ref().map_or("", |session| &session.agent)),
            span(PLAIN, name(it)),
            span(PLAIN, window(it)),
            span(PLAIN, ui.paths.abbreviate(it.cwd())),
            span(DIM, words::age(it.active_at, time::now())),
        ]);
        [cells].into_iter().chain(warning.map(|warning| Row::Note(span(CAUTION, warning))))
    };
    let rows = sessions.iter().flat_map(row).collect();
    let columns = [
        text("ID"),
        text("AGENT").dispensable(2),
        text("SESSION").shrinks_to(16),
        text("TMUX").shrinks_to(12),
        text("DIRECTORY").shrinks_to(14).dispensable(1),
        number("ACTIVE").dispensable(3),
    ];
    table::print(ui, &columns, true, rows);
}

/// The options are wrapped and not cut, since the user agrees to them.
fn print_options(ui: &mut Ui, sessions: &[Reopening]) {
    let mut with_options = sessions.iter().filter(|it| !it.options.is_empty()).peekable();
    if with_options.peek().is_some() {
        ui.line(&[]);
        ui.line(&[span(BOLD, "Options that they reopen with")]);
    }
    with_options.for_each(|it| ui.hanging(&[span(DIM, format!("{}  ", it.id))], PLAIN, &it.options));
}

/// Several sessions can have the same name.
fn label(session: &Reopening) -> String {
    session.session.as_ref().map_or(session.id.clone(), |brief| format!("{} {}", session.id, brief.display_name))
}

fn name(session: &Reopening) -> &str {
    session.session.as_ref().map_or(&session.id, |brief| &brief.display_name)
}

fn window(session: &Reopening) -> String {
    format!("{}:{}", session.tmux_session, session.tmux_window)
}
