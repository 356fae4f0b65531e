//! How Codex wants its hooks written. It runs only those that the user has reviewed.

use std::path::Path;

use serde_json::json;

use super::{AGENT, trust};
use crate::hooks::{Distrust, Entry, Format, HookSetup};

/// Codex warns about anything longer for `SessionEnd`.
const TIMEOUT_SECONDS: u32 = 3;

pub static FORMAT: Format = Format {
    agent: AGENT,
    file: "hooks.json",
    events: &["SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "SessionEnd"],
    has_groups: true,
    command_field: "command",
    options: |_| vec![("timeout", json!(TIMEOUT_SECONDS))],
    format_version: None,
    parses_comments: false,
    parses_byte_order_mark: false,
    off_switch: None,
    is_own_file: false,
    reloads: false,
    prompt_event: None,
    export: None,
};

pub struct CodexHooks;

impl HookSetup for CodexHooks {
    fn format(&self) -> &'static Format {
        &FORMAT
    }

    fn distrust(&self, file: &Path, own: &[Entry]) -> Option<Distrust> {
        let events = trust::untrusted(file, own);
        (!events.is_empty()).then(|| Distrust {
            effect: format!("Codex skips {}", events.join(", ")),
            fix: "Start Codex and accept them when it asks you to review its hooks",
        })
    }

    fn warning_for_edit(&self, before: &[Entry], after: &[Entry]) -> Option<&'static str> {
        let warning = "your own hooks change position in the file, so Codex will ask you to review them again";
        trust::has_shifted(before, after).then_some(warning)
    }

    fn step_after_install(&self) -> Option<&'static str> {
        Some("Codex will ask you to review the hooks, and skips them until you accept.")
    }
}
