//! A generated history of every agent, with words planted where they must be found and where they must not.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::search;
use crate::support::{Home, ago, list, text};

const SESSIONS: usize = 45;
const PLANTED: [&str; 9] =
    ["billing", "Billing", "ledger", "größe", "請求書", "🚀", "say(\"hi\")", "rate\n  limit", r"C:\new/dir"];
/// Each query, with the texts that an entry matches by, in lower case unless the query has a capital.
const QUERIES: [(&str, &[&str]); 13] = [
    ("billing", &["billing"]),
    ("Billing", &["Billing"]),
    ("ledger billing", &["ledger", "billing"]),
    ("größe 請求書 🚀", &["größe", "請求書", "🚀"]),
    ("say(\"hi\")", &["say(\"hi\")"]),
    ("\"rate limit\"", &["rate\n  limit"]),
    ("\"billing ledger\"", &["billing ledger"]),
    (r"C:\new/dir", &[r"C:\new/dir"]),
    (r"--regex \bled[a-z]{3}\b", &["ledger"]),
    (r"--regex rate\n\s+limit", &["rate\n  limit"]),
    ("hidden", &["hidden"]),
    ("content", &["content"]),
    ("command", &["command"]),
];

/// What a session's own conversation holds, with its workers'.
#[derive(Default)]
struct Truth {
    said: Vec<String>,
    /// Each call's input, and then its result.
    calls: Vec<String>,
    /// What a fork copied from the original.
    copied: Option<Box<Truth>>,
}

struct Turn {
    prompt: String,
    command: String,
    output: String,
    reply: String,
}

struct Writer<'a> {
    home: &'a Home,
    random: Rng,
    /// How old the next record is, in seconds.
    age: i64,
    serial: u32,
}

impl Writer<'_> {
    fn words(&mut self) -> String {
        let mut word = |_| match self.random.u8(..30) {
            0 => "billing ledger",
            1..4 => self.random.choice(PLANTED).unwrap(),
            _ => self.random.choice(["the", "fix", "bill", "rate,", "grö", "請求"]).unwrap(),
        };
        format!("Go {}", (0..4).map(&mut word).collect::<Vec<_>>().join(" "))
    }

    /// Every planted word, for a place that is not searched.
    fn hidden(&self) -> String {
        format!("hidden {}", PLANTED.join(" "))
    }

    fn turns(&mut self, truth: &mut Truth) -> Vec<Turn> {
        let count = self.random.usize(1..4);
        let mut turn =
            |_| Turn { prompt: self.words(), command: self.words(), output: self.words(), reply: self.words() };
        let turns: Vec<_> = (0..count).map(&mut turn).collect();
        truth.said.extend(turns.iter().flat_map(|turn| [turn.prompt.clone(), turn.reply.clone()]));
        truth.calls.extend(turns.iter().map(|turn| format!("{}\0{}", turn.command, turn.output)));
        turns
    }

    fn id(&mut self) -> String {
        self.serial += 1;
        format!("{:08x}-0000-4000-8000-000000000000", self.serial)
    }

    fn time(&mut self) -> String {
        self.age -= 1;
        ago(self.age)
    }

    /// Half of the files escape everything that is not ASCII.
    fn save(&mut self, path: String, records: &[Value]) {
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        let escape = |unit: u16| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
        self.home.write(path, if self.random.bool() { lines } else { lines.encode_utf16().map(escape).collect() });
    }

    fn claude_rows(&mut self, session: &str, truth: &mut Truth) -> Vec<Value> {
        let mut rows = Vec::new();
        for Turn { prompt, command, output, reply } in self.turns(truth) {
            let (call, hidden) = (self.id(), self.hidden());
            rows.push(json!({"type": "api-request-blob", "message": {"content": hidden}}));
            for (kind, content, is_meta) in [
                ("user", json!(format!("<system-reminder>{hidden}</system-reminder>\n{prompt}")), false),
                ("user", json!(hidden), true),
                ("assistant", json!([{"type": "thinking", "thinking": hidden}]), false),
                (
                    "assistant",
                    json!([{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}]),
                    false,
                ),
                ("user", json!([{"type": "tool_result", "tool_use_id": call, "content": output}]), false),
                ("assistant", json!([{"type": "text", "text": reply}]), false),
            ] {
                let (message, at) = (json!({"content": content}), self.time());
                rows.push(
                    json!({"type": kind, "message": message, "isMeta": is_meta, "timestamp": at, "sessionId": session}),
                );
            }
        }
        rows
    }

    fn claude(&mut self, truths: &mut BTreeMap<String, Truth>) {
        let (id, mut truth) = (self.id(), Truth::default());
        let worker = self.random.bool().then(|| self.claude_rows(&id, &mut truth));
        let (said, calls) = (truth.said.len(), truth.calls.len());
        let rows = self.claude_rows(&id, &mut truth);
        let mut holders = vec![id.clone()];
        self.save(format!(".claude/projects/-p/{id}.jsonl"), &rows);
        if self.random.bool() {
            let copied = Truth { said: truth.said[said..].into(), calls: truth.calls[calls..].into(), copied: None };
            let (fork, mut own) = (self.id(), Truth { copied: Some(copied.into()), ..Truth::default() });
            let copy = |mut row: Value| {
                row["requestSessionId"] = if row["type"] == "assistant" { json!(id) } else { Value::Null };
                row["sessionId"] = json!(fork);
                row
            };
            let rows: Vec<_> = rows.into_iter().map(copy).chain(self.claude_rows(&fork, &mut own)).collect();
            self.save(format!(".claude/projects/-p/{fork}.jsonl"), &rows);
            holders.push(fork.clone());
            truths.insert(fork, own);
        }
        for (mut rows, holder) in holders.iter().filter_map(|holder| Some((worker.clone()?, holder))) {
            rows.last_mut().unwrap()["message"]["stop_reason"] = json!("end_turn");
            self.save(format!(".claude/projects/-p/{holder}/subagents/agent-a{}.jsonl", id.replace('-', "")), &rows);
        }
        truths.insert(id, truth);
    }

    fn rollout(&mut self, id: &str, parent: Option<&str>, truth: &mut Truth) {
        let hidden = self.hidden();
        let mut records = vec![(
            "session_meta",
            json!({"id": id, "parent_thread_id": parent, "base_instructions": {"text": hidden}}),
        )];
        for Turn { prompt, command, output, reply } in self.turns(truth) {
            let (call, arguments) = (self.id(), json!({"command": ["sh", command]}).to_string());
            let said = |role: &str, text: &str| json!({"type": "message", "role": role, "content": [{"text": text}]});
            let item = |item: Value| json!({"type": "item_completed", "item": item});
            records.extend([
                ("event_msg", json!({"type": "task_started"})),
                ("response_item", said("user", &format!("<environment_context>{hidden}</environment_context>"))),
                ("response_item", said("user", &prompt)),
                ("event_msg", item(json!({"type": "UserMessage", "content": [{"text": prompt}]}))),
                ("response_item", json!({"type": "function_call", "name": "shell", "call_id": call, "arguments": arguments})),
                ("event_msg", item(json!({"type": "CommandExecution", "id": call, "status": "completed", "aggregated_output": output}))),
                ("response_item", json!({"type": "function_call_output", "call_id": call, "output": output})),
                ("event_msg", item(json!({"type": "AgentMessage", "content": [{"text": reply}]}))),
                ("response_item", said("assistant", &reply)),
                ("event_msg", json!({"type": "task_complete", "last_agent_message": reply})),
            ]);
        }
        let record = |(kind, payload)| json!({"timestamp": self.time(), "type": kind, "payload": payload});
        let records: Vec<_> = records.into_iter().map(record).collect();
        self.save(format!(".codex/sessions/2027/01/02/rollout-2027-01-02T00-00-00-{id}.jsonl"), &records);
    }

    fn codex(&mut self, truths: &mut BTreeMap<String, Truth>) {
        let (id, mut truth) = (self.id(), Truth::default());
        if self.random.bool() {
            let (worker, nested) = (self.id(), self.id());
            self.rollout(&nested, Some(&worker), &mut truth);
            self.rollout(&worker, Some(&id), &mut truth);
        }
        self.rollout(&id, None, &mut truth);
        truths.insert(id, truth);
    }

    fn chat(&mut self, id: &str, truth: &mut Truth) -> Vec<Value> {
        let context = json!({"type": "user", "content": format!("<session_context>{}", self.hidden())});
        let mut records = vec![json!({"sessionId": id, "startTime": self.time()}), context.clone()];
        for Turn { prompt, command, output, reply } in self.turns(truth) {
            let result = json!([{"functionResponse": {"response": {"output": output}}}]);
            let mut message = json!({"id": self.id(), "type": "gemini", "timestamp": self.time(), "content": reply});
            records.extend([json!({"type": "user", "content": [{"text": prompt}]}), message.clone()]);
            message["toolCalls"] =
                json!([{"id": self.id(), "name": "run", "args": {"command": command}, "status": "scheduled"}]);
            records.push(message.clone());
            (message["toolCalls"][0]["status"], message["toolCalls"][0]["result"]) = (json!("success"), result.clone());
            records.extend([message, json!({"type": "user", "content": result})]);
        }
        let summary = json!({"type": "user", "content": format!("<state_snapshot>{}", self.hidden())});
        let kept = records[2].clone();
        records.extend([json!({"$set": {"sessionId": id}}), context, summary, kept]);
        records.push(json!({"$set": {"lastUpdated": self.time()}}));
        records
    }

    fn gemini(&mut self, truths: &mut BTreeMap<String, Truth>) {
        let (id, mut truth) = (self.id(), Truth::default());
        if self.random.bool() {
            let worker = self.id();
            let records = self.chat(&worker, &mut truth);
            self.save(format!(".gemini/tmp/p/chats/{id}/{worker}.jsonl"), &records);
        }
        let records = self.chat(&id, &mut truth);
        self.save(format!(".gemini/tmp/p/chats/session-2027-01-02T00-00-{}.jsonl", &id[..8]), &records);
        truths.insert(id, truth);
    }
}

/// The sessions that hold every needle, each with how many of its entries hold one, up to the three that are shown.
fn count(truths: &BTreeMap<String, Truth>, needles: &[&str], with_tools: bool) -> BTreeMap<String, usize> {
    let has_capital = needles.concat().contains(char::is_uppercase);
    let entries = |truth: &Truth| -> Vec<_> {
        let entries = truth.said.iter().chain(truth.calls.iter().filter(|_| with_tools));
        entries.map(|it| if has_capital { it.clone() } else { it.to_lowercase() }).collect()
    };
    let has_all = |entries: &[String]| needles.iter().all(|needle| entries.iter().any(|entry| entry.contains(needle)));
    let count = |(id, truth): (&String, &Truth)| {
        let own = entries(truth);
        let matches = own.iter().filter(|entry| needles.iter().any(|needle| entry.contains(needle))).count();
        // A copy that holds every needle is the original's hit.
        let copied = truth.copied.as_deref().map(entries).filter(|copied| !has_all(copied));
        has_all(&[own, copied.unwrap_or_default()].concat()).then(|| (id.clone(), matches.min(3)))
    };
    truths.iter().filter_map(count).collect()
}

#[test]
fn results_equal_an_independent_count_for_every_agent() {
    let (home, mut truths) = (Home::new(), BTreeMap::new());
    let mut writer = Writer { home: &home, random: Rng::with_seed(1), age: 100_000, serial: 0 };
    for number in 0..SESSIONS {
        [Writer::claude, Writer::codex, Writer::gemini][number % 3](&mut writer, &mut truths);
    }
    home.in_both_modes(|| {
        for ((query, needles), with_tools) in QUERIES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let mut arguments = query.strip_prefix("--regex ").map_or(vec![query], |pattern| vec!["--regex", pattern]);
            arguments.extend(with_tools.then_some("--tools"));
            let (sessions, expected) = (search(&home, &arguments), count(&truths, needles, with_tools));
            let found = BTreeSet::from_iter(sessions.iter().map(|it| text(&it["native_id"]).to_owned()));
            assert_eq!((sessions.len(), found), (expected.len(), expected.keys().cloned().collect()), "{arguments:?}");
            for session in &sessions {
                let excerpts = list(&session["excerpts"]);
                let entries = BTreeSet::from_iter(excerpts.iter().map(|it| text(&it["entry_id"]))).len();
                // A call shows twice if its result has a word that its input lacks, and can crowd out another entry.
                let is_crowded = with_tools && needles.len() > 1 && excerpts.len() == 3;
                let expected = expected[text(&session["native_id"])];
                assert!(entries == expected || (is_crowded && entries < expected), "{arguments:?} {session}");
            }
            let times = sessions.iter().map(|it| text(&it["active_at"]).parse::<jiff::Timestamp>().unwrap());
            assert!(times.rev().is_sorted(), "{arguments:?}");
            assert!(sessions.iter().all(|it| !list(&it["excerpts"]).is_empty()), "{arguments:?}");

            let is_planted = needles.iter().all(|needle| PLANTED.contains(needle));
            let has_agent = |agent| sessions.iter().any(|it| it["agent"] == agent);
            assert!(!(is_planted && with_tools) || ["claude", "codex", "gemini"].into_iter().all(has_agent), "{query}");
        }
    });
}
