//! Says what Qwen's transcript cannot: whether a call waits or runs, whether Esc has ended a turn, and whether a failed
//! request is being tried again. Hooks say it exactly; otherwise it is read from the pane's title or the processes.

use std::sync::Arc;

use driga_host::version::{self, Version};
use driga_model::evidence::{Call, Doubt, Gate, HOOK, Reason, Report, Status, Transcript, Turn};
use driga_proto::spool::{Event, Kind, is_name};
use driga_proto::time::{Millis, SECOND};

use super::program::is_one_shot;
use super::reopening::MODE;
use super::settings::Settings;
use crate::Scan;
use crate::hints::Probe;
use crate::processes::AgentProcess;

const TITLE: &str = "pane title";
/// The first release that is known to mark its title. With no mark, an earlier release's title says nothing.
const MARKS_TITLE_SINCE: Version = Version::new(0, 24, 0);
/// How long after a turn begins the title may still be the one from before it.
const TITLE_LAG: Millis = SECOND;
/// Longer than the longest pause between two attempts at a request.
const RETRY_WITHIN: Millis = 45 * SECOND;
/// In auto mode a model judges each call first, which looks like a dialog for up to this long.
const JUDGED_WITHIN: Millis = 15 * SECOND;

/// None when the transcripts alone settle the state.
pub fn report(
    scan: &mut Scan,
    process: &AgentProcess,
    lead: &Arc<Transcript>,
    mut workers: Vec<Arc<Transcript>>,
) -> Option<Report> {
    let is_from_this_run = |transcript: &Transcript| transcript.turn_at >= Some(process.started_at);
    if !is_from_this_run(lead) {
        return None;
    }
    workers.retain(|worker| worker.turn == Turn::Open && is_from_this_run(worker));
    let family = Family { process, lead, workers };
    let is_unsettled = lead.turn == Turn::Open || family.may_be_retrying();
    if !is_unsettled && family.workers.is_empty() {
        return None;
    }
    let events = scan.hook_events(process, &lead.native_id);
    // A worker's id holds the id of a call, and some providers' ids are not fit for the spool.
    if !events.is_empty() && family.workers.iter().all(|worker| is_name(&worker.native_id)) {
        return family.dialog(scan).or_else(|| family.by_hooks(&events).filter(|_| is_unsettled));
    }
    // A worker that has outlasted its lead's turn runs in the background, where it is refused without a dialog.
    is_unsettled.then(|| family.by_hints(scan)).flatten()
}

struct Family<'a> {
    process: &'a AgentProcess,
    lead: &'a Arc<Transcript>,
    /// Only those that are at work.
    workers: Vec<Arc<Transcript>>,
}

impl Family<'_> {
    fn members(&self) -> impl Iterator<Item = &Arc<Transcript>> {
        self.workers.iter().chain([self.lead])
    }

    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.members().flat_map(|member| &member.pending)
    }

    fn may_be_retrying(&self) -> bool {
        self.lead.doubt == Some(Doubt::MayBeRetried)
    }

    /// `PreToolUse` comes after an approval, so a dialog is open for as long as its hook is the last one heard.
    fn dialog(&self, scan: &Scan) -> Option<Report> {
        let asking = self.members().filter_map(|member| {
            let called_at = member.pending.first()?.at;
            let last = scan.hook_events(self.process, &member.native_id).into_iter().next()?;
            let is_open = last.kind == Kind::AskedPermission && Some(last.at) >= called_at;
            is_open.then(|| (last.at, reason_for(member.pending.iter())))
        });
        let (at, reason) = asking.min_by_key(|(at, _)| *at)?;
        Some(exact(Status::Waiting(reason), Some(at), "it opened a dialog"))
    }

    /// `events` are the lead's, newest first.
    fn by_hooks(&self, events: &[Event]) -> Option<Report> {
        let last = events.first()?;
        // The notice that follows `Stop` belongs to that turn, though it may come after the next has begun.
        let follows_stop = events.get(1).is_some_and(|event| event.kind == Kind::Finished);
        if last.kind == Kind::AtPrompt && !follows_stop && Some(last.at) >= self.lead.turn_at {
            return Some(exact(Status::Idle, Some(last.at), "it is back at its prompt"));
        }
        Some(exact(Status::Busy, None, "no dialog is open"))
    }

    fn by_hints(&self, scan: &mut Scan) -> Option<Report> {
        if is_one_shot(self.process) {
            return None;
        }
        let Some((socket, tty)) = self.process.tmux_socket.as_ref().zip(self.process.tty.as_ref()) else {
            return self.by_processes(scan);
        };
        let turn_at = self.lead.turn_at?;
        let changed_at = self.calls().filter_map(|call| call.at).fold(turn_at, Millis::max);
        let title = scan.pane_titles.of(socket, tty);
        scan.await_answer(title.due_at);
        let Some(text) = title.text.filter(|_| title.read_at >= changed_at) else {
            scan.note_uncertain(changed_at);
            return None;
        };
        let is_marked = text.starts_with(['✳', '◐']);
        if !is_marked && !self.shows_rest(scan, &text) {
            return self.by_processes(scan);
        }
        if !is_marked && title.read_at >= turn_at + TITLE_LAG {
            return (self.lead.turn == Turn::Open)
                .then(|| inferred(Status::Idle, TITLE, "it shows no sign of working"));
        }
        scan.note_uncertain(changed_at);
        // The transcript alone shows that the model is being waited for, or that a question was put.
        let has_doubtful_call = self.calls().any(|call| !matches!(call.gate, Gate::Question | Gate::Plan));
        let is_question = reason_for(self.calls()) == Reason::Question;
        if text.starts_with('✳') && has_doubtful_call && !is_question {
            return Some(inferred(Status::Waiting(Reason::Permission), TITLE, "it shows a dialog"));
        }
        let is_busy = text.starts_with('◐') && (has_doubtful_call || self.may_be_retrying());
        is_busy.then(|| inferred(Status::Busy, TITLE, "it shows work"))
    }

    /// Whether a title with no mark is Qwen's own, and would have a mark if Qwen were at work.
    fn shows_rest(&self, scan: &Scan, title: &str) -> bool {
        let name = self.lead.title.as_ref().map(String::from);
        (title.starts_with("Qwen - ") || name.is_some_and(|name| name == title))
            && self.lead.version.as_deref().and_then(version::release) >= Some(MARKS_TITLE_SINCE)
            && self.settings(scan).shows_status_in_title
    }

    fn by_processes(&self, scan: &mut Scan) -> Option<Report> {
        if self.may_be_retrying() {
            let failed_at = self.lead.turn_at.filter(|at| scan.now - at < RETRY_WITHIN)?;
            scan.note_uncertain(failed_at);
            return Some(inferred(Status::Failed, "transcript", "a request failed, and Qwen may try it again"));
        }
        // A worker that began after the lead's calls shows that those were approved.
        let called_at = self.lead.pending.iter().filter_map(|call| call.at).max();
        let has_delegated = self.workers.iter().any(|worker| worker.turn_at >= called_at);
        let askers: Vec<_> = self.members().filter(|it| it.hosted || !has_delegated).cloned().collect();
        let probe = Probe { process: self.process, unattended: false, read_title: None, covers_workers: true };
        let report = probe.report(scan, &askers)?;
        let age = scan.now - self.calls().filter_map(|call| call.at).max()?;
        let may_ask = || match self.approval_mode(scan).as_str() {
            "yolo" => false,
            "auto" => age >= JUDGED_WITHIN,
            _ => true,
        };
        (report.status == Status::Busy || may_ask()).then_some(report)
    }

    fn approval_mode(&self, scan: &Scan) -> String {
        let given = self.process.option(MODE).or(self.process.has_argument(&["-y", "--yolo"]).then_some("yolo"));
        given.map_or_else(|| self.settings(scan).approval_mode, Into::into)
    }

    fn settings(&self, scan: &Scan) -> Settings {
        let root = scan.root_of(self.process);
        Settings::read(scan.roots.iter().find(|known| **known == root).unwrap_or(&scan.roots[0]))
    }
}

/// Calls are put to the user in order.
fn reason_for<'a>(mut calls: impl Iterator<Item = &'a Call>) -> Reason {
    let first = calls.find(|call| call.gate != Gate::Never);
    if first.is_some_and(|call| call.gate == Gate::Question) { Reason::Question } else { Reason::Permission }
}

fn exact(status: Status, at: Option<Millis>, detail: &str) -> Report {
    Report { at, inferred: false, ..inferred(status, HOOK, detail) }
}

/// A worker in the background goes on while its lead is at the prompt, so only a wait may be a worker's.
fn inferred(status: Status, source: &'static str, detail: &str) -> Report {
    let covers_workers = matches!(status, Status::Waiting(_));
    Report { status, at: None, source, detail: detail.into(), inferred: true, covers_workers }
}
