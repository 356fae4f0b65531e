//! Folds events into a [`Transcript`]. The capture policy is applied here, once for all agents.

use std::path::Path;

use driga_time::{DAY, Millis};

use super::{Event, Name, Text};
use crate::capture::Policy;
use crate::evidence::{Call, Commands, Gate, Locator, TIMELINE, Transcript, Turn, WorkerResult};

const MOST_BRANCHES: usize = 1000;
const MOST_CALLS: usize = 128;
const MOST_COMMAND_SPANS: usize = 16;
pub const MOST_FILES_CHANGED: usize = 1000;
const MOST_WORKERS: usize = 1000;
const MOST_WORKER_RESULTS: usize = 256;
const MOST_UNKNOWN_TYPES: usize = 16;
const LONGEST_ID: usize = 200;
const LONGEST_PATH: usize = 4096;

pub struct DigestFold {
    pub transcript: Transcript,
    /// The time of the current record.
    pub at: Option<Millis>,
    policy: Policy,
    /// No timeline reaches further back than this.
    horizon: Millis,
    /// Only the last title, prompt and reply are kept, so scrubbing them waits until the reading ends.
    title: Option<String>,
    prompt: Option<String>,
    reply: Option<String>,
}

impl DigestFold {
    pub fn new(transcript: Transcript, policy: Policy, now: Millis) -> Self {
        let (title, prompt, reply) = Default::default();
        Self { at: transcript.active_at, transcript, policy, horizon: now - TIMELINE, title, prompt, reply }
    }

    /// Callers know the event's kind, so inlining leaves only that arm.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn apply(&mut self, event: &Event, locator: Locator) {
        let transcript = &mut self.transcript;
        match *event {
            Event::NativeId(id) => transcript.native_id = bounded_id(id).into(),
            Event::Session(key) => transcript.session = Some(key),
            Event::Parent(key) => transcript.parent = Some(key),
            Event::Hosted => transcript.hosted = true,
            Event::ForkedFrom(key) => transcript.forked_from = Some(key),
            Event::IsCopy(is_copy) => transcript.is_copy = is_copy,
            Event::Role(ref role) => rename(&mut transcript.role, role),
            Event::ResultIds(ids) => transcript.result_ids = ids.iter().map(|id| bounded_id(id).into()).collect(),
            Event::Title(ref title) => self.title = title.as_deref().map(Into::into).or(self.title.take()),
            Event::Cwd(ref cwd) if transcript.cwd.is_none() => {
                transcript.cwd = cwd.as_deref().filter(|cwd| cwd.len() <= LONGEST_PATH).map(Into::into);
            }
            Event::Branch(ref branch) => {
                if let Some(name) = branch.as_deref().filter(|&name| transcript.branch.as_deref() != Some(name)) {
                    self.switch_branch(Policy::name(name));
                }
            }
            Event::DetachedHead => self.switch_branch(None),
            Event::AgentVersion(ref version) => rename(&mut transcript.version, version),
            Event::Model(ref model) => rename(&mut transcript.model, model),
            Event::ContextTokens(tokens) => transcript.context_tokens = tokens,
            Event::ContextWindow(tokens) => transcript.context_window = tokens.or(transcript.context_window),

            Event::Activity(at) => self.note_activity(at),
            Event::Inherited => {
                transcript.started_at = None;
                self.end_turn(Turn::New);
            }
            Event::Opened(Some(at)) => transcript.opened_at = Some(at),
            Event::Opened(None) => transcript.closed = false,
            Event::Closed(at) => {
                transcript.closed = true;
                transcript.active_at = transcript.active_at.map(|last| last.max(at.unwrap_or(last)));
            }

            Event::TurnStarted => {
                // A turn that was left open gets no place in the timeline, since nothing says when it ended.
                transcript.turn = Turn::New;
                transcript.pending.clear();
                self.open_turn();
            }
            Event::TurnContinued => self.open_turn(),
            Event::TurnEnded(ending) => self.end_turn(ending),
            Event::Prompt(text) => {
                transcript.prompted_at = self.at;
                keep_snippet(&mut self.prompt, text, self.policy);
            }
            Event::Received(id) => transcript.received = Some(bounded_id(id).into()),
            Event::Reply(text) => {
                transcript.reply = Some(locator);
                keep_snippet(&mut self.reply, text, self.policy);
            }
            Event::Failure(text) => {
                (transcript.error, transcript.reply) = (Some(locator), None);
                keep_snippet(&mut self.reply, text, self.policy);
            }
            Event::Attempt(attempt) => transcript.attempt = attempt,
            Event::LimitResets(at) => transcript.limit_resets_at = at,
            Event::Unanswered(is_unanswered) => transcript.unanswered = is_unanswered,
            Event::Doubt(doubt) => transcript.doubt = doubt,
            Event::Asked(asked) => transcript.asked = Some(asked),

            Event::Call { id, ref tool, gate, detached, ref edits, input: _ } => {
                let (id, tool) = (bounded_id(id), tool.as_deref().and_then(Policy::name).unwrap_or_default());
                let edits = edits.as_deref().map(Into::into);
                take_call(&mut transcript.pending, id);
                let call = Call { id: id.into(), tool, gate, at: self.at, line: locator, detached, edits };
                push_call(&mut transcript.pending, call);
            }
            Event::CallStarted(id) => {
                transcript.pending.iter_mut().filter(|call| call.id == id).for_each(|call| call.gate = Gate::Never);
            }
            Event::Command { has_ended } => self.note_command(has_ended),
            Event::CallEnded(id) => {
                let call = take_call(&mut transcript.pending, id);
                self.note_end_of(call);
            }
            Event::CallDetached(id) => {
                if let Some(call) = take_call(&mut transcript.pending, id) {
                    push_call(&mut transcript.background, call);
                }
            }
            Event::BackgroundEnded(id) => {
                let call = take_call(&mut transcript.background, id);
                self.note_end_of(call);
            }
            Event::FileChanged(path) => self.note_changed_file(path),

            Event::Spawned(id) if transcript.spawned.len() < MOST_WORKERS => {
                transcript.spawned.insert(bounded_id(id).into());
            }
            Event::WorkerResult { id, ending, at } => self.note_worker_result(bounded_id(id), ending, at),

            Event::UnknownType(kind) => self.note_unknown_type(kind),
            Event::Unreadable => transcript.unreadable_lines = transcript.unreadable_lines.saturating_add(1),
            Event::Torn => transcript.torn = true,
            Event::Detail(_) => {}
            Event::Cwd(_) | Event::Spawned(_) | Event::Request { .. } | Event::Quota(_) => {}
        }
    }

    pub fn finish(mut self) -> Transcript {
        if let Some(title) = self.title {
            self.transcript.title = self.policy.title(&title);
        }
        if let Some(prompt) = self.prompt {
            self.transcript.prompt_snippet = self.policy.snippet(&prompt);
        }
        if let Some(reply) = self.reply {
            self.transcript.reply_snippet = self.policy.snippet(&reply);
        }
        self.transcript
    }

    fn note_activity(&mut self, at: Option<Millis>) {
        // One record that is dated in the future must not take the undated ones out of every report. A day
        // allows for a wrong time zone.
        let is_plausible = |latest: &Millis| *latest < self.transcript.modified_at.saturating_add(DAY);
        self.at = at.or(self.transcript.active_at.filter(is_plausible));
        self.transcript.started_at = self.transcript.started_at.or(at);
        self.transcript.active_at = self.transcript.active_at.max(at);
        if let Some(at) = at.filter(|&at| at > self.horizon) {
            self.transcript.recent.add_record(at);
        }
    }

    fn switch_branch(&mut self, branch: Option<String>) {
        let Transcript { branch: current, earlier_branches: earlier, started_at, .. } = &mut self.transcript;
        let left = std::mem::replace(current, branch);
        // The first record's branch replaces none.
        let left_at = self.at.filter(|_| left != *current && self.at > *started_at && earlier.len() < MOST_BRANCHES);
        earlier.extend(left_at.map(|at| (at, left)));
    }

    fn open_turn(&mut self) {
        (self.transcript.error, self.transcript.attempt) = (None, 0);
        (self.transcript.closed, self.transcript.doubt) = (false, None);
        if self.transcript.turn != Turn::Open {
            (self.transcript.turn, self.transcript.turn_at) = (Turn::Open, self.at);
        }
    }

    fn end_turn(&mut self, ending: Turn) {
        if let (Turn::Open, Some(from), Some(to)) = (self.transcript.turn, self.transcript.turn_at, self.at)
            && to > self.horizon
        {
            self.transcript.recent.add_turn(from, to);
        }
        (self.transcript.turn, self.transcript.turn_at) = (ending, self.at);
        self.transcript.doubt = None;
        self.transcript.pending.clear();
    }

    fn note_worker_result(&mut self, id: &str, ending: Turn, at: Option<Millis>) {
        let results = &mut self.transcript.worker_results;
        results.retain(|result| result.id != id);
        if results.len() >= MOST_WORKER_RESULTS {
            results.remove(0);
        }
        results.extend(at.or(self.at).map(|at| WorkerResult { id: id.into(), at, ending }));
    }

    fn note_command(&mut self, has_ended: bool) {
        let (transcript, at) = (&mut self.transcript, self.at.unwrap_or_default());
        let since = transcript.turn_at.unwrap_or(at).min(at);
        let commands =
            transcript.commands.get_or_insert_with(|| Commands { since, until: since, ..Commands::default() });
        if since > commands.until && transcript.background.is_empty() {
            let spans = &mut commands.earlier;
            spans.push((std::mem::replace(&mut commands.since, since), commands.until));
            if spans.len() > MOST_COMMAND_SPANS {
                // Joining the two that are closest loses the least.
                let gap_before = |index: &usize| spans[*index].0.saturating_sub(spans[index - 1].1);
                let second = (1..spans.len()).min_by_key(gap_before).unwrap_or(1);
                spans[second - 1].1 = spans.remove(second).1;
            }
        }
        (commands.called_at, commands.until, commands.ended) = (at, at, commands.ended.wrapping_add(has_ended.into()));
    }

    /// A call that began after the last command is not one.
    fn note_end_of(&mut self, call: Option<Call>) {
        if let (Some(call), Some(commands)) = (call, &mut self.transcript.commands)
            && call.at.unwrap_or_default() <= commands.called_at
        {
            (commands.until, commands.ended) = (self.at.unwrap_or(commands.until), commands.ended.wrapping_add(1));
        }
    }

    fn note_changed_file(&mut self, path: &str) {
        let transcript = &mut self.transcript;
        let path = Path::new(transcript.cwd.as_deref().unwrap_or_default()).join(path).to_string_lossy().into_owned();
        let has_room =
            transcript.files_changed.len() < MOST_FILES_CHANGED || transcript.files_changed.contains_key(&path);
        if has_room && path.len() <= LONGEST_PATH {
            transcript.files_changed.insert(path, self.at.unwrap_or_default());
        } else {
            transcript.files_changed_cut = true;
        }
    }

    fn note_unknown_type(&mut self, kind: &str) {
        let is_tag =
            kind.len() <= 64 && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
        let name = is_tag.then(|| Policy::name(kind)).flatten().unwrap_or_else(|| "(unnamed)".into());
        let unknown = &mut self.transcript.unknown_types;
        if unknown.len() < MOST_UNKNOWN_TYPES || unknown.contains_key(&name) {
            *unknown.entry(name).or_default() += 1;
        }
    }
}

/// Cuts an id to the length that a digest keeps.
pub fn bounded_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(LONGEST_ID)]
}

/// Most records repeat the name, and then there is nothing to scrub or allocate.
fn rename(name: &mut Option<String>, recorded: &Name) {
    if let Some(text) = recorded.as_deref().filter(|&text| name.as_deref() != Some(text)) {
        *name = Policy::name(text);
    }
}

fn keep_snippet(snippet: &mut Option<String>, text: Text, policy: Policy) {
    if policy == Policy::Snippets {
        *snippet = text().or(snippet.take());
    }
}

fn take_call(calls: &mut Vec<Call>, id: &str) -> Option<Call> {
    let index = calls.iter().position(|call| call.id == bounded_id(id))?;
    Some(calls.remove(index))
}

fn push_call(calls: &mut Vec<Call>, call: Call) {
    if calls.len() >= MOST_CALLS {
        calls.remove(0);
    }
    calls.push(call);
}
