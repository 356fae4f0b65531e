//! Counts a Codex thread's requests.
//!
//! New releases write a `token_usage_record` for each. Old ones write only `token_count`, which holds the last request
//! and a running total. Codex repeats that record, and the total may restart, be inherited, or alternate between two
//! processes. So the total is never summed: it only tells one request from another of the same size.

use driga_model::evidence::{SessionKey, Tariff, Tier, Tokens, digest};
use driga_model::history::{Event, Sighting, Sink};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{AGENT, Line, Payload};
use crate::reading::json::{Json, record};

const MOST_REMEMBERED: usize = 8;

record!(pub Info { model_context_window, total_token_usage: Usage<'a>, last_token_usage: Usage<'a> });
record!(pub Usage { input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, total_tokens });
record!(Settings { service_tier });
record!(Action { kind = "type" });

impl Usage<'_> {
    /// Codex counts cached tokens inside its input.
    fn tokens(&self) -> Tokens {
        let (cache_read, cache_write) = (self.cached_input_tokens.tokens(), self.cache_write_input_tokens.tokens());
        let input = self.input_tokens.tokens().saturating_sub(cache_read + cache_write);
        Tokens { input, output: self.output_tokens.tokens(), cache_read, cache_write, cache_write_1h: 0 }
    }
}

impl Info<'_> {
    /// The same for every repeat and every copy of a count. `None` if it reports no request, as after a compaction.
    pub fn fingerprint(&self) -> Option<u64> {
        let (total, last) = (self.total_token_usage.tokens(), self.last_token_usage.tokens());
        let reported = if self.has_last() { last } else { total };
        (reported.total() > 0).then(|| fingerprint(total) ^ fingerprint(last).rotate_left(1))
    }

    /// Whether the running total holds nothing but the last request.
    pub fn is_first(&self) -> bool {
        self.total_token_usage.tokens() == self.last_token_usage.tokens()
    }

    fn has_last(&self) -> bool {
        self.last_token_usage.input_tokens.exists() || self.last_token_usage.total_tokens.exists()
    }
}

fn fingerprint(Tokens { input, output, cache_read, cache_write, .. }: Tokens) -> u64 {
    xxh3_64([input, output, cache_read, cache_write].map(u64::to_le_bytes).as_flattened())
}

/// The last few fingerprints of some kind.
#[derive(Default, Serialize, Deserialize)]
pub struct Latest(Vec<u64>);

impl Latest {
    pub fn add(&mut self, fingerprint: u64) {
        self.0.retain(|&known| known != fingerprint);
        if self.0.len() >= MOST_REMEMBERED {
            self.0.remove(0);
        }
        self.0.push(fingerprint);
    }

    pub fn contains(&self, fingerprint: u64) -> bool {
        self.0.contains(&fingerprint)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    tier: Tier,
    /// The web searches since the last request, which belong to the next.
    searches: u64,
    /// This turn's counts only repeat its request records. An older release may take the thread's next turn.
    turn_has_records: bool,
    /// The sizes of the last request records. A turn can open with a repeat of an earlier turn's count.
    recorded: Latest,
    /// The last counts. The store would merge an older repeat, which has the same key.
    counted: Latest,
    /// The last running total, for a count that gives nothing else.
    total: Tokens,
}

impl Meter {
    /// Whether records of this kind can affect the requests.
    pub fn needs(&self, kind: &[u8]) -> bool {
        match kind {
            b"token_count" => !self.turn_has_records,
            b"token_usage_record" | b"task_started" | b"turn_context" | b"thread_settings_applied" => true,
            kind => kind == b"web_search_call",
        }
    }

    /// Takes a record that was copied from another thread, whose settings and total this one starts with.
    pub(super) fn inherit(&mut self, kind: &str, payload: &Payload, out: &mut Sink) {
        self.note_settings(kind, payload, out);
        if kind == "token_count" && payload.info.fingerprint().is_some() {
            self.total = payload.info.total_token_usage.tokens();
        }
    }

    /// `possible_makers` are other threads that may have made the request, when nothing can decide that.
    pub(super) fn count(&mut self, kind: &str, line: &Line, possible_makers: &[String], out: &mut Sink) {
        let payload = &line.payload;
        self.note_settings(kind, payload, out);
        match kind {
            "task_started" => self.turn_has_records = false,
            // Opening a page, or looking within one, is free.
            "web_search_call" if matches!(payload.action.fields::<Action>().kind.word(), "search" | "") => {
                self.searches += 1;
            }
            "token_usage_record" => self.request_record(line, out),
            "token_count" => self.token_count(&payload.info, possible_makers, out),
            _ => {}
        }
    }

    fn note_settings(&mut self, kind: &str, payload: &Payload, out: &mut Sink) {
        match kind {
            // These are all the settings, so a tier that is left out is the standard one.
            "thread_settings_applied" => {
                self.tier = tier(payload.thread_settings.fields::<Settings>().service_tier).unwrap_or_default();
            }
            "turn_context" => {
                out.emit(Event::Model(payload.model.text()));
                self.tier = tier(payload.service_tier).unwrap_or(self.tier);
            }
            _ => {}
        }
    }

    fn request_record(&mut self, line: &Line, out: &mut Sink) {
        let (payload, tokens) = (&line.payload, line.payload.usage.tokens());
        self.turn_has_records = true;
        self.recorded.add(fingerprint(tokens));
        if payload.thread_id.exists() && payload.thread_id.word() != out.transcript().native_id {
            return;
        }
        let id = if payload.response_id.word().is_empty() { line.timestamp } else { payload.response_id };
        let key = digest(&[AGENT, &out.transcript().native_id, id.word()]);
        out.emit(Event::Model(payload.model.text()));
        out.emit(Event::Request(self.sighting(key, tokens, tier(payload.service_tier))));
        out.emit(Event::ContextTokens(Some(tokens.total())));
    }

    fn token_count(&mut self, info: &Info, possible_makers: &[String], out: &mut Sink) {
        if let Some(size) = info.last_token_usage.total_tokens.number() {
            out.emit(Event::ContextTokens(Some(size)));
        }
        out.emit(Event::ContextWindow(info.model_context_window.number()));
        let Some(count) = info.fingerprint().filter(|&it| !self.turn_has_records && !self.counted.contains(it)) else {
            return;
        };
        let total = info.total_token_usage.tokens();
        let tokens = match std::mem::replace(&mut self.total, total) {
            _ if info.has_last() => info.last_token_usage.tokens(),
            earlier if earlier.total() <= total.total() => total.combine(earlier, u64::saturating_sub),
            _ => total,
        };
        if self.recorded.contains(fingerprint(tokens)) {
            return;
        }
        self.counted.add(count);
        let key = digest(&[AGENT, possible_makers.first().unwrap_or(&out.transcript().native_id), &count.to_string()]);
        let makers: Vec<_> = possible_makers.iter().map(|thread| SessionKey::of(AGENT, thread)).collect();
        let sighting = self.sighting(key, tokens, None);
        out.emit(Event::Request(Sighting { copied: !makers.is_empty(), possible_makers: &makers, ..sighting }));
    }

    fn sighting(&mut self, key: i64, tokens: Tokens, tier: Option<Tier>) -> Sighting<'static> {
        let tariff = Tariff::new(tokens.prompt(), tier.unwrap_or(self.tier), false);
        Sighting { tariff, searches: std::mem::take(&mut self.searches), ..Sighting::new(key, tokens) }
    }
}

fn tier(name: Json) -> Option<Tier> {
    Some(match name.word() {
        "" => return None,
        "default" | "auto" | "standard" => Tier::Standard,
        "priority" | "fast" => Tier::Fast,
        "flex" => Tier::Flex,
        "ultrafast" => Tier::Ultrafast,
        _ => Tier::Other,
    })
}
