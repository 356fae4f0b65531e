//! Words for sessions, their states, and counts of them.

use driga_proto::time::millis;
use driga_proto::v1::{
    AgentsView, CountPhrase, FoundSession, Reason, Session, SessionBrief, SessionView, State, StateCounts, StatusView,
    SummaryView,
};

use crate::{AddWords, quiet, quota};

impl AddWords for Session {
    fn add_words(&mut self) {
        let (title, terminal) = (self.title.as_ref().or(self.role.as_ref()), self.pane.as_ref().or(self.tty.as_ref()));
        self.display_name = name(title.or(self.display_first_message.as_ref()), terminal, self.parent_id.is_some());
        self.display_state = state(self.state()).into();
        self.display_reason = match (self.limit_resets_at, self.attempt) {
            (Some(at), _) => quota::rate_limit(millis(at)),
            (None, Some(attempt)) => format!("retrying, attempt {attempt}"),
            (None, None) => reason(self.reason()).into(),
        };
        if self.queued_messages > 0 && self.display_reason.is_empty() {
            self.display_reason = format!("{} queued", driga_proto::text::count(self.queued_messages, "message"));
        }
    }
}

impl AddWords for SessionBrief {
    fn add_words(&mut self) {
        self.display_name = brief_name(self, false);
    }
}

impl AddWords for FoundSession {
    fn add_words(&mut self) {
        let title = self.title.as_ref().or(self.role.as_ref()).or(self.display_first_message.as_ref());
        self.display_name = name(title, None, false);
        self.display_state = state(self.state()).into();
    }
}

impl AddWords for SessionView {
    fn add_words(&mut self) {
        self.session.add_words();
        self.workers.add_words();
        self.display_pending = match &self.session {
            Some(session) if session.state() == State::Waiting => "Asking",
            Some(session) if session.live => "Running",
            _ => "Left unfinished",
        }
        .into();
    }
}

impl AddWords for AgentsView {
    fn add_words(&mut self) {
        self.sessions.add_words();
        self.display_counts = counts(self.counts.unwrap_or_default());
    }
}

impl AddWords for StatusView {
    fn add_words(&mut self) {
        self.display_counts = counts_with_needs_you(self.needs_you, self.counts);
        self.display_counts.extend(quiet::phrase(&mut self.quiet));
        quota::add_words_to_all(&mut self.quotas);
    }
}

impl AddWords for SummaryView {
    fn add_words(&mut self) {
        self.needs_you.add_words();
        self.others.add_words();
        self.quotas.add_words();
        self.display_missing = crate::usage::missing(&self.missing_machines);
        self.display_counts = counts_with_needs_you(self.needs_you.len() as u32 + self.chats_waiting, self.counts);
        self.display_counts.extend(quiet::phrase(&mut self.quiet));
    }
}

/// Names a lead and its worker, and returns the two names joined.
pub fn name_asker(lead: &mut Option<SessionBrief>, worker: &mut Option<SessionBrief>) -> String {
    lead.add_words();
    let lead = lead.as_ref().map_or_else(|| name(None, None, false), |lead| lead.display_name.clone());
    let Some(worker) = worker else { return lead };
    worker.display_name = brief_name(worker, true);
    format!("{lead} › {}", worker.display_name)
}

pub fn brief_name(session: &SessionBrief, is_worker: bool) -> String {
    let title = session.title.as_ref().or(session.role.as_ref()).or(session.display_first_message.as_ref());
    name(title, session.terminal.as_ref(), is_worker)
}

fn name(title: Option<&String>, terminal: Option<&String>, is_worker: bool) -> String {
    match (title, terminal) {
        (Some(title), _) => title.clone(),
        (None, Some(terminal)) => match terminal.split_once(":@").zip(terminal.rsplit_once(".%")) {
            Some(((tmux_session, _), (_, pane))) => format!("untitled, in tmux {tmux_session} (pane %{pane})"),
            None => format!("untitled, on {}", terminal.trim_start_matches("/dev/")),
        },
        (None, None) => if is_worker { "worker" } else { "untitled" }.into(),
    }
}

pub fn state(state: State) -> &'static str {
    match state {
        State::Waiting => "waiting",
        State::Working => "working",
        State::Idle => "idle",
        State::Failed => "failed",
        State::Stalled => "stalled?",
        State::Ended => "ended",
        State::Dead => "dead",
        State::Unknown | State::Unspecified => "unknown",
    }
}

pub fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Unspecified => "",
        Reason::Permission => "permission",
        Reason::Question => "question",
        Reason::Plan => "plan",
        Reason::New => "new",
        Reason::Finished => "finished",
        Reason::Interrupted => "interrupted",
        Reason::RateLimit => "rate limit",
        Reason::Error => "error",
    }
}

fn counts(
    StateCounts { waiting, working, idle, failed, stalled, unknown, ended, dead }: StateCounts,
) -> Vec<CountPhrase> {
    let numbers = [
        (State::Waiting, waiting),
        (State::Failed, failed),
        (State::Stalled, stalled),
        (State::Working, working),
        (State::Idle, idle),
        (State::Unknown, unknown),
        (State::Dead, dead),
        (State::Ended, ended),
    ];
    let phrase =
        |(kind, number): (State, u32)| CountPhrase { state: kind.into(), text: format!("{number} {}", state(kind)) };
    numbers.into_iter().filter(|(_, number)| *number > 0).map(phrase).collect()
}

/// Needs you takes the place of the waits, which it includes.
fn counts_with_needs_you(needs_you: u32, families: Option<StateCounts>) -> Vec<CountPhrase> {
    let families = families.unwrap_or_default();
    let text = match needs_you.max(families.waiting) {
        0 => None,
        1 => Some("1 needs you".into()),
        number => Some(format!("{number} need you")),
    };
    let first = text.map(|text| CountPhrase { state: State::Waiting.into(), text });
    first.into_iter().chain(counts(StateCounts { waiting: 0, ..families })).collect()
}
