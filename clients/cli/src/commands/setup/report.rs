//! What `driga setup` says before and after it changes anything: one line for each file.

use anstyle::Style;
use driga_connect::session_words;
use driga_proto::v1::{Finding, HookChange, Level, Restart};

use super::Job;
use super::collector::{Action, CollectorStep};
use crate::commands::hooks::print_diff;
use crate::ui::{BOLD, CAUTION, DANGER, DIM, GOOD, PLAIN, Ui, span};

const COLLECTOR: &str = "collector";
const NO_AGENT: &str = "none found. After you install one, run `driga setup` again";
const WHY: &str = "Hooks let you answer prompts from Driga and see exact states. Your own status line is kept, \
                   and wrapped to read quota. The collector sends alerts and keeps history. \
                   `driga setup --undo` takes it all back.";
const NAME_COLUMNS: usize = 10;

type Mark = (Style, &'static str);
const ADD: Mark = (GOOD, "+");
const REMOVE: Mark = (DANGER, "-");
const DONE: Mark = (GOOD, "✓");
const NOTE: Mark = (DIM, "·");
const WARNING: Mark = (CAUTION, "!");
const FAILED: Mark = (DANGER, "✗");

pub fn print_plan(ui: &mut Ui, job: &Job) {
    ui.line(&[span(BOLD, if job.undo { "To undo Driga's set-up:" } else { "To set Driga up:" })]);
    ui.line(&[]);
    print_files(ui, job, true);
    let step = &job.collector;
    let file = ui.paths.abbreviate(&step.path);
    match step.action {
        Action::None => print_collector_as_it_is(ui, job),
        Action::InstallService => row(ui, ADD, COLLECTOR, &format!("run it now and at each login, from {file}")),
        Action::StartInBackground => {
            row(ui, ADD, COLLECTOR, "run it in the background, since there is no service manager");
        }
        Action::Remove if step.manager == "background" => row(ui, REMOVE, COLLECTOR, "stop the one in the background"),
        Action::Remove => row(ui, REMOVE, COLLECTOR, &format!("stop the service and remove {file}")),
    }
    if !job.undo {
        row(ui, ADD, "alerts", "send a test alert");
        ui.line(&[]);
        ui.hanging(&[], DIM, WHY);
    }
    ui.line(&[]);
}

pub fn print_diffs(ui: &mut Ui, job: &Job) {
    job.diffs().for_each(|diff| print_diff(ui, diff));
    if let Some(definition) = &job.collector.definition {
        let lines: String = definition.lines().map(|line| format!("+{line}\n")).collect();
        let file = ui.paths.abbreviate(&job.collector.path);
        let before = if job.collector.path.exists() { file.as_str() } else { "/dev/null" };
        print_diff(ui, &format!("--- {before}\n+++ {file}\n{lines}"));
    }
}

/// `follows_plan` says that the plan is on the screen above, with its warnings.
pub fn print_outcome(ui: &mut Ui, job: &Job, follows_plan: bool) {
    if follows_plan {
        ui.line(&[]);
    }
    print_files(ui, job, !follows_plan);
    print_collector_outcome(ui, job);
    job.alerts.iter().for_each(|finding| print_finding(ui, finding));
    print_restarts(ui, &job.hooks.restarts);
    if !job.hooks.next_steps.is_empty() {
        ui.line(&[]);
    }
    job.hooks.next_steps.iter().for_each(|step| ui.hanging(&[span(DIM, "→ ")], PLAIN, step));
    ui.line(&[]);
    let (command, data) = (if job.undo { " --undo" } else { "" }, ui.paths.abbreviate(&ui.paths.data_dir));
    let last = match (job.has_failed(), job.undo) {
        (true, _) => format!("Correct what is marked ✗, then run `driga setup{command}` again. The rest is done."),
        (false, true) if ui.paths.data_dir.exists() => format!("The set-up is undone. Your history stays in {data}"),
        (false, true) => "The set-up is undone.".into(),
        (false, false) if job.alerts.iter().any(|finding| finding.level() == Level::Error) => {
            "Driga is set up, but the test alert failed. Correct that, then run `driga setup` to send another.".into()
        }
        (false, false) => "Done. Run `driga` to see who needs you.".into(),
    };
    ui.hanging(&[], BOLD, &last);
}

fn print_files(ui: &mut Ui, job: &Job, with_warnings: bool) {
    let is_news = |change: &&HookChange| !job.undo || change.diff.is_some() || change.error.is_some();
    let changes: Vec<_> = job.hooks.changes.iter().filter(is_news).collect();
    if changes.is_empty() {
        row(ui, NOTE, "agents", if job.undo { "none has Driga's hooks" } else { NO_AGENT });
    }
    for change in changes {
        let (what, file) = (&change.display_subject, ui.paths.abbreviate(&change.path));
        let (mark, text) = match (&change.error, change.diff.is_some(), job.undo, job.hooks.applied) {
            (Some(error), ..) => (FAILED, error.clone()),
            (None, false, ..) => (NOTE, format!("nothing to change in {file}")),
            (None, true, false, false) => (ADD, format!("add {what} to {file}")),
            (None, true, false, true) => (DONE, format!("added {what} to {file}")),
            (None, true, true, false) => (REMOVE, format!("remove {what} from {file}")),
            (None, true, true, true) => (DONE, format!("removed {what} from {file}")),
        };
        row(ui, mark, &change.agent, &text);
        change.warnings.iter().filter(|_| with_warnings).for_each(|warning| detail(ui, WARNING, warning));
    }
}

fn print_collector_outcome(ui: &mut Ui, job: &Job) {
    let CollectorStep { action, manager, pid, is_unmanaged, error, .. } = &job.collector;
    let pid = pid.unwrap_or_default();
    match (error, action) {
        (Some(error), _) => row(ui, FAILED, COLLECTOR, error),
        (None, Action::None) => print_collector_as_it_is(ui, job),
        (None, Action::InstallService) if *is_unmanaged => {
            row(ui, DONE, COLLECTOR, &format!("installed as a {manager} service"));
            detail(ui, NOTE, &format!("It takes over when the collector that you started, process {pid}, stops."));
        }
        (None, Action::InstallService) => row(ui, DONE, COLLECTOR, &format!("running as a {manager} service")),
        (None, Action::StartInBackground) => {
            row(ui, DONE, COLLECTOR, &format!("running in the background, as process {pid}"));
            detail(ui, NOTE, "`driga service` shows it, and `driga service stop` stops it.");
            detail(ui, NOTE, "After a reboot, run `driga service start`.");
        }
        (None, Action::Remove) => {
            row(
                ui,
                DONE,
                COLLECTOR,
                if *manager == "background" { "stopped" } else { "stopped and removed the service" },
            );
            if *is_unmanaged {
                print_collector_as_it_is(ui, job);
            }
        }
    }
}

fn print_collector_as_it_is(ui: &mut Ui, job: &Job) {
    let text = match job.collector.pid {
        Some(pid) if job.undo => format!("the one that you started, process {pid}, is left running"),
        Some(pid) => format!("already running, as process {pid}"),
        None => "none is installed".into(),
    };
    row(ui, NOTE, COLLECTOR, &text);
}

fn print_finding(ui: &mut Ui, finding: &Finding) {
    let mark = match finding.level() {
        Level::Ok => DONE,
        Level::Note | Level::Unspecified => NOTE,
        Level::Warning | Level::Error => WARNING,
    };
    row(ui, mark, &finding.subject, &finding.message);
    finding.fix.iter().for_each(|fix| detail(ui, (DIM, "→"), fix));
}

fn print_restarts(ui: &mut Ui, restarts: &[Restart]) {
    if !restarts.is_empty() {
        ui.line(&[]);
        ui.hanging(&[], BOLD, "Restart these sessions, because they load hooks only as they start:");
    }
    for Restart { session, resume_command } in restarts {
        let Some(session) = session else { continue };
        let about = format!("{} · {} · {}", session.id, session_words::place(session), session.display_name);
        row(ui, (PLAIN, " "), &session.agent, &about);
        let resume = format!("Exit it, then run `driga resume {}`", session.id);
        resume_command.iter().for_each(|_| detail(ui, (DIM, "→"), &resume));
    }
}

fn row(ui: &mut Ui, (style, mark): Mark, name: &str, text: &str) {
    ui.hanging(&[span(style, format!("{mark} ")), span(BOLD, format!("{name:<NAME_COLUMNS$}"))], PLAIN, text);
}

/// Goes below a row's text.
fn detail(ui: &mut Ui, (style, mark): Mark, text: &str) {
    ui.hanging(&[span(style, format!("  {:NAME_COLUMNS$}{mark} ", ""))], DIM, text);
}
