//! Parses Gemini CLI's transcripts: the log of changes, and the older single document.
//!
//! Removals are not replayed. A removed message still cost its tokens, and is the only sign of an interrupt.

use std::path::Path;
use std::sync::LazyLock;

use driga_model::evidence::{Gate, SessionKey, Tokens, Turn, digest};
use driga_model::history::{Depth, Detail, Event, Sighting, Sink};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::conversation::{self, Narrator};
use super::{AGENT, project_root};
use crate::reading::json::{
    Json, record, {self},
};
use crate::reading::{Parser, finder};

/// How `user` messages begin when they ask nothing of the model. The second follows a `!command`.
const NOT_PROMPTS: [&str; 2] = ["<hook_context>", "I ran the following shell command:"];
const WEB_SEARCH: &str = "google_web_search";
const READ_ONLY_TOOLS: &[&str] = &[
    "complete_task",
    "glob",
    WEB_SEARCH,
    "grep_search",
    "invoke_agent",
    "list_directory",
    "read_file",
    "read_many_files",
    "search_file_content",
    "write_todos",
];

record!(Record {
    kind = "type", set = "$set", rewind = "$rewindTo", patch = "$patch", session_id = "sessionId",
    start_time = "startTime", last_updated = "lastUpdated", summary, messages, id, timestamp, content, model,
    tool_calls = "toolCalls", tokens: Counts<'a>,
});
record!(Counts { input, output, cached, thoughts, tool });
record!(ToolCall { id, name, args, status, timestamp });
record!(Part { text, function_response = "functionResponse" });
record!(Arguments { file_path });

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GeminiParser {
    rewrite: Rewrite,
    #[serde(skip)]
    narrator: Narrator,
}

/// A resume and a compression both begin by setting the session's id again, and end by setting the time.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Rewrite {
    #[default]
    None,
    Resume,
    /// It writes the opening context again, then the history that survives.
    Compression,
}

impl Parser for GeminiParser {
    const AGENT: &str = AGENT;
    const VERSION: u32 = 1;
    const REPEATS_RECORDS: bool = true;

    fn bears_on_usage(&self, line: &[u8], so_far: &Sink) -> bool {
        static MARKS: LazyLock<[Finder; 2]> = LazyLock::new(|| [r#""tokens""#, r#""summary""#].map(finder));
        so_far.transcript().session.is_none() || MARKS.iter().any(|mark| mark.find(line).is_some())
    }

    fn may_start_at(line: &[u8]) -> bool {
        conversation::is_outside_rewrite(line)
    }

    fn begin(&mut self, out: &mut Sink) {
        let Some(directory) = out.transcript().path.parent().map(Path::to_owned) else { return };
        let is_worker = !directory.ends_with("chats");
        if let Some(lead) = directory.file_name().filter(|_| is_worker) {
            out.emit(Event::Hosted);
            out.emit(Event::Parent(SessionKey::of(AGENT, &lead.to_string_lossy())));
        }
        if out.transcript().cwd.is_none() {
            let root = directory.ancestors().nth(1 + usize::from(is_worker)).and_then(project_root);
            out.emit(Event::Cwd(root.map(Into::into)));
        }
    }

    fn parse(&mut self, line: &str, out: &mut Sink) -> Option<()> {
        let record: Record = json::parse(line)?;
        if record.set.exists() {
            self.set(&record.set.fields(), out);
        } else if record.session_id.exists() {
            self.header(&record, out);
        } else if record.rewind.exists() {
            if out.is_conversation() {
                self.narrator.note_rewind(out);
            } else if out.is_turn_open() {
                out.emit(Event::TurnEnded(Turn::Interrupted));
            }
        } else if !record.patch.exists() {
            self.message(&record, false, out);
        } else {
            self.narrator.was_cancelled = false;
        }
        Some(())
    }

    fn finish(&mut self, out: &mut Sink) {
        // With its header lost, the file's name is all that identifies it.
        if out.transcript().session.is_none() && out.has_requests() {
            let name = out.transcript().path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            identify(&name, out);
        }
    }
}

impl GeminiParser {
    fn header(&mut self, header: &Record, out: &mut Sink) {
        if out.transcript().session.is_none() {
            identify(header.session_id.word(), out);
            out.emit(Event::Activity(header.start_time.time()));
        }
        for message in header.messages.items() {
            self.message(&message.fields(), true, out);
        }
        summary(header.summary, out);
    }

    fn set(&mut self, fields: &Record, out: &mut Sink) {
        summary(fields.summary, out);
        for message in fields.messages.items() {
            let message: Record = message.fields();
            out.emit(Event::Activity(message.timestamp.time()));
            count(&message, out);
        }
        if fields.session_id.exists() {
            self.rewrite = Rewrite::Resume;
        }
        // A later launch adds the summary, which is no sign of life.
        let Some(at) = fields.last_updated.time().filter(|_| !fields.summary.exists()) else { return };
        out.emit(Event::Activity(Some(at)));
        if std::mem::take(&mut self.rewrite) == Rewrite::Resume {
            out.emit(Event::Opened(Some(at)));
            if out.is_turn_open() {
                out.emit(Event::TurnEnded(Turn::Interrupted));
            }
        }
    }

    fn message(&mut self, message: &Record, in_document: bool, out: &mut Sink) {
        out.emit(Event::Activity(message.timestamp.time()));
        count(message, out);
        if out.depth() == Depth::Usage {
            return;
        }
        let parts = parts(message.content);
        let opening = parts.iter().map(|part| part.text.word()).find(|text| !text.is_empty()).unwrap_or_default();
        let text = || Some(parts.iter().filter_map(|part| part.text.text()).collect::<Vec<_>>().join("\n"));
        match message.kind.word() {
            "user" if opening.starts_with("<session_context>") => {
                if self.rewrite == Rewrite::Resume {
                    self.rewrite = Rewrite::Compression;
                    if out.is_conversation() {
                        out.emit(Event::Detail(Detail::Compacted));
                    }
                }
            }
            _ if self.rewrite != Rewrite::None => {}
            "user" if parts.iter().any(|part| part.function_response.exists()) => {}
            "user" if NOT_PROMPTS.iter().any(|start| opening.starts_with(start)) || is_slash_command(opening) => {}
            "user" => {
                self.narrator.was_cancelled = false;
                out.emit(Event::TurnStarted);
                out.emit(Event::Prompt(&text));
            }
            "gemini" => {
                if !opening.is_empty() {
                    if out.is_conversation() {
                        self.narrator.note_reply(message.id, opening, out);
                    }
                    out.emit(Event::Reply(&text));
                }
                reply(message, !opening.is_empty(), in_document, out);
            }
            "error" if opening.starts_with("[API Error") || out.is_turn_open() => {
                let limited = ["429", "RESOURCE_EXHAUSTED", "quota"].iter().any(|sign| opening.contains(sign));
                out.emit(Event::Failure(&text));
                out.emit(Event::TurnEnded(if limited { Turn::RateLimited } else { Turn::Failed }));
            }
            "info" if opening.starts_with("Request cancelled") => {
                self.narrator.was_cancelled = true;
                out.emit(Event::TurnEnded(Turn::Interrupted));
            }
            "error" | "info" | "warning" => {}
            kind => out.emit(Event::UnknownType(kind)),
        }
    }
}

fn identify(id: &str, out: &mut Sink) {
    out.emit(Event::NativeId(id));
    out.emit(Event::Session(SessionKey::of(AGENT, id)));
}

/// A lead's summary is its title, and a subagent's is its result.
fn summary(summary: Json, out: &mut Sink) {
    if !out.transcript().hosted && (!out.is_replay() || out.is_conversation()) {
        out.emit(Event::Title(summary.text()));
    } else if summary.exists() && (out.transcript().hosted || out.transcript().session.is_none()) {
        out.emit(Event::Reply(&|| summary.string()));
        out.emit(Event::TurnEnded(Turn::Finished));
    }
}

/// Content is a string, one part, or a list of either.
fn parts(content: Json<'_>) -> Vec<Part<'_>> {
    let items = if content.raw().starts_with('[') { content.items() } else { vec![content] };
    items
        .into_iter()
        .map(|item| if item.word().is_empty() { item.fields() } else { Part { text: item, ..Part::default() } })
        .collect()
}

/// A prompt may begin with a path, which has a second slash.
fn is_slash_command(text: &str) -> bool {
    text.strip_prefix('/').and_then(|rest| rest.split(' ').next()).is_some_and(|name| !name.contains(['/', '.']))
}

fn reply(message: &Record, has_text: bool, in_document: bool, out: &mut Sink) {
    let calls = message.tool_calls.items();
    if calls.is_empty() && has_text && !out.transcript().hosted {
        // A resume makes up a reply, with no tokens, for a turn that was cut off.
        if out.is_turn_open() {
            out.emit(Event::TurnEnded(Turn::Finished));
        }
        return;
    }
    if message.tokens.input.exists() && out.transcript().turn != Turn::Interrupted {
        out.emit(Event::TurnContinued);
    }
    // The document records a call only once it has finished.
    out.emit(Event::CallEnded(""));
    if in_document && calls.is_empty() {
        out.emit(Event::Call { id: "", tool: None, gate: Gate::Likely, input: &|| None, detached: false, edits: None });
    }
    for call in calls {
        if out.is_conversation() {
            conversation::narrate_call(call, out);
        }
        tool_call(&call.fields(), out);
    }
}

fn tool_call(call: &ToolCall, out: &mut Sink) {
    let tool = call.name.word();
    let is_edit = matches!(tool, "replace" | "write_file");
    out.emit(Event::Activity(call.timestamp.time()));
    if matches!(call.status.word(), "success" | "error" | "cancelled") {
        out.emit(Event::CallEnded(call.id.word()));
        if tool == "run_shell_command" {
            out.emit(Event::Command { has_ended: true });
        }
        let succeeded = call.status.word() == "success";
        if let Some(path) = call.args.fields::<Arguments>().file_path.text().filter(|_| is_edit && succeeded) {
            out.emit(Event::FileChanged(&path));
        }
        if succeeded && tool == "complete_task" {
            out.emit(Event::TurnEnded(Turn::Finished));
        }
        return;
    }
    let gate = match tool {
        "ask_user" => Gate::Question,
        "exit_plan_mode" => Gate::Plan,
        _ if is_edit || tool == "run_shell_command" => Gate::Likely,
        _ if READ_ONLY_TOOLS.contains(&tool) => Gate::Never,
        _ => Gate::Possible,
    };
    let (id, tool) = (call.id.word(), call.name.text());
    out.emit(Event::Call { id, tool, gate, input: &|| call.args.source(), detached: false, edits: None });
}

/// Gemini counts cached tokens inside its input, and thoughts and tool prompts outside it.
fn count(message: &Record, out: &mut Sink) {
    let counts = &message.tokens;
    let tokens = Tokens {
        input: counts.input.tokens().saturating_sub(counts.cached.tokens()) + counts.tool.tokens(),
        output: counts.output.tokens() + counts.thoughts.tokens(),
        cache_read: counts.cached.tokens(),
        ..Tokens::default()
    };
    if tokens.total() > 0 {
        let key = digest(&[AGENT, &out.transcript().native_id, message.id.word()]);
        out.emit(Event::Model(message.model.text()));
        out.emit(Event::Request(Sighting { searches: searches(message), ..Sighting::new(key, tokens) }));
        out.emit(Event::ContextTokens(Some(tokens.prompt())));
    }
}

fn searches(message: &Record) -> u64 {
    if !message.tool_calls.raw().contains(WEB_SEARCH) {
        return 0;
    }
    let calls = message.tool_calls.items().into_iter().map(|call| call.fields::<ToolCall>());
    calls.filter(|call| call.name.word() == WEB_SEARCH && call.status.word() == "success").count() as u64
}
