//! What a rollout's records add to the conversation, beyond what the state needs.

use driga_model::evidence::Gate;
use driga_model::history::{Detail, Event, Outcome, Sink};

use crate::reading::json::{self, Json, record};

/// In bytes of JSON. An output says within this much how its call went.
const LONGEST_HEADER: usize = 1280;

record!(Line { timestamp, payload: Payload<'a> });
record!(Payload { id, call_id, new_thread_id, output, action, history_base: Base<'a>, item: Item<'a> });
record!(Base { thread_id });
record!(Item { kind = "type", id, tool, status, exit_code, aggregated_output, receiver_thread_ids });
record!(Part { text });
// The oldest releases wrap a command's output in JSON.
record!(Wrapped { output, metadata: Metadata<'a> });
record!(Metadata { exit_code });

#[derive(Default)]
pub struct Narrator {
    has_replied: bool,
}

impl Narrator {
    /// Runs before the record's other events.
    pub fn narrate(&mut self, kind: &str, line: &str, out: &mut Sink) {
        let parse = || json::parse::<Line>(line).unwrap_or_default();
        match kind {
            "task_started" => self.has_replied = false,
            "agent_message" => self.has_replied = true,
            "task_complete" if self.has_replied => out.emit(Event::Detail(Detail::RedundantReply)),
            "task_complete" => out.emit(Event::Detail(Detail::PerhapsRedundantReply)),
            "compacted" => out.emit(Event::Detail(Detail::Compacted)),
            "thread_rolled_back" => out.emit(Event::Detail(Detail::Rewound)),
            "function_call_output" | "custom_tool_call_output" => output(&parse().payload, out),
            "item_completed" => self.item(&parse().payload.item, out),
            "web_search_call" => {
                let Line { timestamp, payload } = parse();
                let (id, tool, input) = (timestamp.word(), Some("web_search".into()), &|| payload.action.source());
                out.emit(Event::Call { id, tool, gate: Gate::Never, input, detached: false, edits: None });
                out.emit(Event::Detail(Detail::CallResult { id, outcome: Outcome::Succeeded, output: &|| None }));
            }
            "collab_agent_spawn_end" => {
                let Payload { call_id, new_thread_id, .. } = parse().payload;
                out.emit(Event::Detail(Detail::CallSpawned { id: call_id.word(), worker: new_thread_id.word() }));
            }
            "session_meta" => match parse().payload {
                Payload { history_base, .. } if !history_base.thread_id.exists() || out.transcript().hosted => {}
                Payload { history_base, id, .. } if history_base.thread_id.word() == id.word() => {
                    out.emit(Event::Detail(Detail::Rewound))
                }
                _ => out.emit(Event::Detail(Detail::Forked)),
            },
            _ => {}
        }
    }

    fn item(&mut self, item: &Item, out: &mut Sink) {
        let id = item.id.word();
        match item.kind.word() {
            "AgentMessage" => self.has_replied = true,
            "CollabAgentToolCall" if item.tool.word() == "spawn_agent" => {
                for worker in item.receiver_thread_ids.items() {
                    out.emit(Event::Detail(Detail::CallSpawned { id, worker: worker.word() }));
                }
            }
            // For a long command, this comes well after the call's output.
            "CommandExecution" | "FileChange" | "McpToolCall" => {
                let outcome = match (item.status.word(), item.exit_code.raw()) {
                    ("declined", _) => Outcome::Denied,
                    ("completed", "" | "0") => Outcome::Succeeded,
                    _ => Outcome::Failed,
                };
                out.emit(Event::Detail(Detail::CallResult {
                    id,
                    outcome,
                    output: &|| item.aggregated_output.string(),
                }));
            }
            _ => {}
        }
    }
}

fn output(payload: &Payload, out: &mut Sink) {
    // Most outputs are never shown, so only their opening is read for the outcome.
    let opening = payload.output.opening(LONGEST_HEADER).filter(|text| !text.starts_with('{'));
    let outcome = opening.map_or_else(|| decode(payload.output).0, |text| judge(&text).0);
    let output = &|| Some(decode(payload.output).1);
    out.emit(Event::Detail(Detail::CallResult { id: payload.call_id.word(), outcome, output }));
}

fn decode(output: Json) -> (Outcome, String) {
    let parts = || output.items().into_iter().filter_map(|part| Json::text(part.fields::<Part>().text));
    let text = output.string().unwrap_or_else(|| parts().collect::<Vec<_>>().join("\n"));
    match json::parse::<Wrapped>(&text).filter(|wrapped| wrapped.metadata.exit_code.exists()) {
        Some(wrapped) => (exit(wrapped.metadata.exit_code.raw()), wrapped.output.string().unwrap_or_default()),
        None => judge(&text),
    }
}

/// A command's output follows a header that gives its exit code. Any other tool's result is only words.
fn judge(text: &str) -> (Outcome, String) {
    let has_header = ["Chunk ID:", "Wall time:", "Exit code:"].iter().any(|start| text.starts_with(start));
    if let Some((header, body)) = text.split_once("Output:\n").filter(|_| has_header) {
        let code = header.lines().find_map(|line| {
            line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: "))
        });
        let unexited = if header.contains("Process running") { Outcome::Background } else { Outcome::Succeeded };
        return (code.map_or(unexited, exit), body.into());
    }
    let opening = &text[..text.floor_char_boundary(200)];
    let first_line = opening.lines().next().unwrap_or_default();
    let has_failed = first_line.split_once(" failed").is_some_and(|(what, _)| what.split(' ').count() <= 2);
    let outcome = match () {
        () if first_line.contains("rejected by user") || (has_failed && first_line.contains("Rejected(")) => {
            Outcome::Denied
        }
        () if opening.contains("aborted by user") || text == "aborted" => Outcome::Interrupted,
        () if has_failed && !first_line.starts_with(['{', '[']) => Outcome::Failed,
        () => Outcome::Succeeded,
    };
    (outcome, text.into())
}

fn exit(code: &str) -> Outcome {
    if code.trim() == "0" { Outcome::Succeeded } else { Outcome::Failed }
}
