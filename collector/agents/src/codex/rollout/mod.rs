//! Parses Codex's rollouts, old and new.

mod ancestors;
mod lineage;
mod usage;

use std::sync::LazyLock;

use driga_model::evidence::{Gate, Quota, QuotaWindow, SessionKey, Turn};
use driga_model::history::{Event, Sink, bounded_id};
use driga_proto::time::{
    Millis, SECOND, {self},
};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use self::lineage::{Haste, Lineage};
use self::usage::{Info, Meter, Usage};
use super::conversation::Narrator;
use super::{AGENT, thread_of};
use crate::reading::json::{
    Json, record, {self},
};
use crate::reading::{Parser, finder};

/// Records that say nothing Driga needs.
const BOOKKEEPING: &[&str] = &[
    "additional_tools",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "compacted",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "context_compacted",
    "context_compaction",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "dynamic_tools_updated",
    "entered_review_mode",
    "exec_command_end",
    "exited_review_mode",
    "ghost_snapshot",
    "guardian_assessment",
    "id_allocation",
    "image_generation_call",
    "image_generation_end",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "mcp_tool_call_end",
    "message",
    "realtime_item",
    "reasoning",
    "security_risk_score",
    "sub_agent_activity",
    "thread_goal_updated",
    "thread_name_updated",
    "thread_rolled_back",
    "tool_search_call",
    "tool_search_output",
    "undo_completed",
    "view_image_tool_call",
    "web_search_call",
    "web_search_end",
    "world_state",
];

record!(Line { timestamp, ordinal, kind = "type", payload: Payload<'a> });
record!(Payload {
    kind = "type", id, cwd, cli_version, git, source, parent_thread_id, forked_from_id, history_base, agent_nickname,
    subagent_history_start_ordinal, turn_id, thread_id, new_thread_id, response_id, model, model_context_window,
    approval_policy, name, call_id, arguments, input, action, message, last_agent_message, error, success, changes,
    started_at, thread_settings, service_tier,
    rate_limits: Limits<'a>, usage: Usage<'a>, info: Info<'a>, item: Item<'a>,
});
record!(Item { kind = "type", status, content, changes, receiver_thread_ids });
record!(Limits { limit_id, primary: Window<'a>, secondary: Window<'a> });
record!(Window { used_percent, window_minutes, resets_at });
record!(Nested { branch, text, subagent, thread_spawn, parent_thread_id });

impl<'a> Line<'a> {
    fn kind(&self) -> &'a str {
        match self.kind.word() {
            "event_msg" | "response_item" => self.payload.kind.word(),
            kind => kind,
        }
    }
}

impl<'a> Payload<'a> {
    /// The thread that spawned the one that this `session_meta` describes.
    fn parent(&self) -> Json<'a> {
        let spawn: Nested = self.source.fields::<Nested>().subagent.fields::<Nested>().thread_spawn.fields();
        if self.parent_thread_id.exists() { self.parent_thread_id } else { spawn.parent_thread_id }
    }
}

/// Every `type` in a line. A Codex that died in the middle of a line leaves the next record to be appended to it.
fn types_in(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    const KEY: &str = r#""type""#;
    static FINDER: LazyLock<Finder> = LazyLock::new(|| finder(KEY));
    FINDER.find_iter(line).filter_map(|at| line[at + KEY.len()..].splitn(3, |&byte| byte == b'"').nth(1))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CodexParser {
    has_meta: bool,
    lineage: Lineage,
    meter: Meter,
    approval: Approval,
    #[serde(skip)]
    may_hold_quota: bool,
    #[serde(skip)]
    narrator: Narrator,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Approval {
    #[default]
    OnRequest,
    Always,
    Never,
}

impl Parser for CodexParser {
    const AGENT: &str = AGENT;
    const VERSION: u32 = 2;

    fn bears_on_usage(&self, line: &[u8], _: &Sink) -> bool {
        types_in(line).any(|kind| {
            kind == b"session_meta" || (kind == b"token_count" && self.may_hold_quota) || self.meter.needs(kind)
        })
    }

    fn begin(&mut self, out: &mut Sink) {
        self.may_hold_quota = out.transcript().modified_at > time::now() - Quota::KEEPS_FOR;
        if let Some(id) = thread_of(&out.transcript().path).filter(|_| !self.has_meta).map(String::from) {
            out.emit(Event::NativeId(&id));
        }
    }

    fn parse(&mut self, text: &str, out: &mut Sink) -> Option<()> {
        let line: Line = json::parse(text)?;
        let (kind, at) = (line.kind(), line.timestamp.time());
        if kind == "session_meta" {
            self.lineage.note_header(&line, out.transcript());
            self.meta(&line.payload, at, out);
            if out.is_conversation() {
                self.narrator.narrate(kind, text, out);
            }
        } else if out.is_conversation() {
            // What a fork copied is part of its conversation. The context that a subagent was given is not.
            if !self.lineage.is_given_context(&line) {
                out.emit(Event::Activity(at));
                self.narrator.narrate(kind, text, out);
                self.record(kind, &line, out);
            }
        } else if self.lineage.is_copied(kind, &line, out.transcript()) {
            self.meter.inherit(kind, &line.payload, out);
            // The digest has seen nothing of the copy. A repeated count can come long after it.
            if out.is_tracing_copies() && !kind.starts_with("token_") {
                out.emit(Event::Inherited);
            }
        } else {
            out.emit(Event::Activity(at));
            self.meter.count(kind, &line, self.lineage.possible_makers(), out);
            self.record(kind, &line, out);
        }
        Some(())
    }

    fn hurry(&mut self) {
        self.lineage.haste = Haste::Hurried;
    }

    fn needs_more_time(&self) -> bool {
        self.lineage.haste == Haste::NeededAncestors
    }

    fn finish(&mut self, out: &mut Sink) {
        if !out.transcript().native_id.is_empty() {
            out.emit(Event::Session(SessionKey::of(AGENT, &out.transcript().native_id)));
        }
    }
}

impl CodexParser {
    fn meta(&mut self, meta: &Payload, at: Option<Millis>, out: &mut Sink) {
        if std::mem::replace(&mut self.has_meta, true) {
            return;
        }
        let key = |id: Json| id.text().map(|id| SessionKey::of(AGENT, &id));
        out.emit(Event::Activity(at));
        out.emit(Event::Cwd(meta.cwd.text()));
        out.emit(Event::AgentVersion(meta.cli_version.text()));
        out.emit(Event::Branch(meta.git.fields::<Nested>().branch.text()));
        if !meta.id.word().is_empty() {
            out.emit(Event::NativeId(meta.id.word()));
        }
        if let Some(parent) = key(meta.parent()) {
            out.emit(Event::Parent(parent));
            out.emit(Event::Hosted);
        } else if let Some(origin) = key(meta.forked_from_id) {
            out.emit(Event::ForkedFrom(origin));
        }
        out.emit(Event::Role(meta.agent_nickname.text()));
    }

    fn record(&mut self, kind: &str, line: &Line, out: &mut Sink) {
        let payload = &line.payload;
        match kind {
            "task_started" => {
                out.emit(Event::TurnStarted);
                out.emit(Event::ContextWindow(payload.model_context_window.number()));
            }
            "task_complete" => {
                if payload.last_agent_message.exists() {
                    out.emit(Event::Reply(&|| payload.last_agent_message.string()));
                }
                if payload.error.exists() {
                    out.emit(Event::Failure(&|| error_message(payload.error)));
                }
                out.emit(Event::TurnEnded(ending(payload.error)));
            }
            "turn_aborted" => out.emit(Event::TurnEnded(Turn::Interrupted)),
            "turn_context" => {
                self.approval = match payload.approval_policy.word() {
                    "never" => Approval::Never,
                    "untrusted" => Approval::Always,
                    _ => Approval::OnRequest,
                };
            }
            "thread_settings_applied" => out.emit(Event::Opened(line.timestamp.time())),
            "token_usage_record" => {}
            "token_count" => quota(line, out),
            "function_call" | "custom_tool_call" | "local_shell_call" => self.call(payload, out),
            "function_call_output" | "custom_tool_call_output" => out.emit(Event::CallEnded(payload.call_id.word())),
            "user_message" => out.emit(Event::Prompt(&|| payload.message.string())),
            "agent_message" => out.emit(Event::Reply(&|| payload.message.string())),
            "patch_apply_end" if payload.success.is_true() => changed_files(payload.changes, out),
            "collab_agent_spawn_end" => out.emit(Event::Spawned(payload.new_thread_id.word())),
            "item_completed" => match payload.item.kind.word() {
                "UserMessage" => out.emit(Event::Prompt(&|| text_of(payload.item.content))),
                "AgentMessage" => out.emit(Event::Reply(&|| text_of(payload.item.content))),
                "CollabAgentToolCall" => {
                    payload.item.receiver_thread_ids.items().iter().for_each(|id| out.emit(Event::Spawned(id.word())))
                }
                "FileChange" if payload.item.status.word() == "completed" => changed_files(payload.item.changes, out),
                _ => {}
            },
            kind if BOOKKEEPING.contains(&kind) || kind == "patch_apply_end" => {}
            kind => out.emit(Event::UnknownType(kind)),
        }
    }

    fn call(&self, payload: &Payload, out: &mut Sink) {
        let input = [payload.arguments, payload.input, payload.action].into_iter().find(|input| input.exists());
        let (tool, input) = (payload.name.word(), input.unwrap_or_default());
        let is_command = matches!(tool, "exec_command" | "shell" | "shell_command" | "");
        let is_patch = tool == "apply_patch" || (is_command && input.raw().contains("*** Begin Patch"));
        let gate = match self.approval {
            _ if tool == "request_user_input" => Gate::Question,
            Approval::Never => Gate::Never,
            Approval::Always if is_command => Gate::Likely,
            _ if is_patch || (is_command && input.raw().contains("require_escalated")) => Gate::Likely,
            _ if tool.starts_with("mcp__") => Gate::Possible,
            _ => Gate::Never,
        };
        let (id, tool) = (payload.call_id.word(), payload.name.text());
        out.emit(Event::Call { id, tool, gate, input: &|| input.source(), detached: false, edits: None });
        if is_command {
            out.emit(Event::Command { has_ended: false });
        }
    }
}

fn ending(error: Json) -> Turn {
    let limits = ["usage_limit", "rate_limit", "Too Many Requests", r#""http_status_code":429"#];
    match error.raw() {
        "" => Turn::Finished,
        error if limits.iter().any(|limit| error.contains(limit)) => Turn::RateLimited,
        _ => Turn::Failed,
    }
}

/// Codex passes on a server's whole answer as the message, and the cause is then inside that.
fn error_message(error: Json) -> Option<String> {
    record!(Failure { message, error });
    let message = error.fields::<Failure>().message.string().or_else(|| error.source())?;
    let inner = json::parse::<Failure>(&message).and_then(|it| it.error.fields::<Failure>().message.string());
    inner.or(Some(message))
}

fn text_of(content: Json) -> Option<String> {
    let texts: Vec<_> = content.items().into_iter().filter_map(|part| part.fields::<Nested>().text.text()).collect();
    (!texts.is_empty()).then(|| texts.join("\n"))
}

fn changed_files(changes: Json, out: &mut Sink) {
    changes.entries().iter().for_each(|(path, _)| out.emit(Event::FileChanged(path)));
}

fn quota(line: &Line, out: &mut Sink) {
    let limits = &line.payload.rate_limits;
    let window = |window: &Window| {
        Some(QuotaWindow {
            used_percent: window.used_percent.number().filter(|percent: &f64| percent.is_finite())?,
            minutes: window.window_minutes.number(),
            resets_at: window
                .resets_at
                .number::<i64>()
                .map(|it| it.saturating_mul(SECOND))
                .filter(|&at| time::is_possible(at)),
        })
    };
    let windows: Vec<_> = [&limits.primary, &limits.secondary].into_iter().filter_map(window).collect();
    if let Some(at) = out.transcript().active_at.filter(|_| !windows.is_empty()) {
        let limit = limits.limit_id.text().map_or(AGENT.into(), |limit| bounded_id(&limit).into());
        let is_history =
            |it: &&std::path::Path| it.file_name().is_some_and(|it| it == "sessions" || it == "archived_sessions");
        let root = out.transcript().path.ancestors().find(is_history).and_then(|it| it.parent());
        let root = root.map(Into::into).unwrap_or_default();
        let full = windows.iter().filter(|window| window.used_percent >= 100.0);
        out.emit(Event::LimitResets(full.filter_map(|window| window.resets_at).max()));
        out.emit(Event::Quota(&Quota { agent: AGENT.into(), root, limit, at, may_be_older: false, windows }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_bears_on_usage_is_noticed_anywhere_in_a_line() {
        let sink =
            Sink::new(Default::default(), crate::reading::Depth::Usage, driga_model::capture::Policy::None, 0, 0);
        let bears = |line: &str| CodexParser::default().bears_on_usage(line.as_bytes(), &sink);
        let torn =
            r#"{"timestamp":"","type":"response_item","payload":{"type":"message","text":"\"type\":\"token_count\""#;
        let next = format!(r#"{{"timestamp":"","type":"turn_context","payload":{{"text":"{}"}}}}"#, "x".repeat(9000));
        assert!(!bears(torn) && bears(&format!("{torn}{next}")));
        assert!(bears(r#"{"timestamp":"","type":"eve","type":"event_msg","payload":{"type" : "token_count"}}"#));
    }
}
