//! Tells from an agent's history of prompts whether the user quit a session.

use std::path::PathBuf;

use driga_agents::reopening::Typed;
use driga_model::evidence::Transcript;
use driga_proto::time::Millis;
use rustc_hash::FxHashMap;

use crate::live::Live;

/// The agents' histories of what the user typed, each read at most once.
#[derive(Default)]
pub struct PromptHistory(FxHashMap<PathBuf, FxHashMap<String, Typed>>);

impl PromptHistory {
    /// Whether the session ended because the user typed the command to quit, at or after `since`.
    pub fn shows_quit(&mut self, transcript: &Transcript, since: Option<Millis>, live: &Live) -> bool {
        let Some((source, root)) = live.history_roots.iter().find(|(_, root)| transcript.path.starts_with(root)) else {
            return false;
        };
        let read = || source.reopening().map(|it| it.last_typed(root)).unwrap_or_default();
        let typed = self.0.entry(root.clone()).or_insert_with(read).get(&transcript.native_id);
        typed.is_some_and(|typed| Some(typed.at) >= since && typed.ended(transcript.active_at))
    }
}
