//! Pages, wherever their windows begin, add up to what one reading from the start gives.

use std::path::PathBuf;

use driga_proto::v1::{CallOutcome, ExcerptKind, LogEntry, LogKind};
use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::named;
use crate::reading::Sieve;

const ALL: Amount = Amount { entries: 100_000, details: true };

fn write(directory: &Path, name: &str, rows: &[Value]) -> Vec<Arc<Transcript>> {
    let path: PathBuf = directory.join("chats").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, rows.iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap();
    vec![Arc::new(Transcript { path, ..Transcript::default() })]
}

fn shown(page: Page) -> Vec<LogEntry> {
    page.entries.into_iter().map(|entry| entry.shown).collect()
}

fn padding(random: &mut Rng) -> String {
    "x".repeat([0, 10, 3000, 20_000][random.usize(..4)])
}

fn claude_row(kind: &str, content: Value) -> Value {
    json!({"type": kind, "message": {"content": content, "stop_reason": "tool_use"}})
}

/// One turn: a message, a reply with this many parallel calls, and a last reply.
fn turn(agent: &str, number: usize, calls: usize, random: &mut Rng) -> Vec<Value> {
    let ids: Vec<_> = (0..calls).map(|call| format!("call-{number}-{call}")).collect();
    let (message, input) = (format!("message {number}"), json!({"command": "make"}));
    let mut rows = Vec::new();
    match agent {
        "claude" => {
            rows.extend([
                claude_row("user", json!(message)),
                claude_row("assistant", json!([{"type": "text", "text": "Looking."}])),
            ]);
            rows.extend(ids.iter().map(|id| {
                claude_row("assistant", json!([{"type": "tool_use", "id": id, "name": "Bash", "input": input}]))
            }));
            rows.extend(ids.iter().map(|id| {
                claude_row("user", json!([{"type": "tool_result", "tool_use_id": id, "content": padding(random)}]))
            }));
            rows.push(claude_row("assistant", json!([{"type": "text", "text": "Done."}])));
        }
        "codex" => {
            let mut add = |payload: Value| rows.push(json!({"type": "event_msg", "payload": payload}));
            add(json!({"type": "task_started"}));
            add(json!({"type": "user_message", "message": message}));
            add(json!({"type": "agent_message", "message": "Looking."}));
            ids.iter().for_each(|id| {
                add(json!({"type": "function_call", "call_id": id, "name": "shell", "arguments": input.to_string()}))
            });
            ids.iter()
                .for_each(|id| add(json!({"type": "function_call_output", "call_id": id, "output": padding(random)})));
            add(json!({"type": "agent_message", "message": "Done."}));
            add(json!({"type": "reasoning", "summary": padding(random)}));
            add(json!({"type": "task_complete", "last_agent_message": "Done."}));
        }
        _ => {
            let reply = |id: &str, text: &str, calls: Vec<Value>| json!({"id": format!("{id}{number}"), "type": "gemini", "content": text, "tokens": {"input": 1}, "toolCalls": calls});
            rows.extend([
                json!({"id": message, "type": "user", "content": message}),
                reply("a", "Looking.", Vec::new()),
            ]);
            let result = json!([{"functionResponse": {"response": {"output": padding(random)}}}]);
            for done in 0..=calls {
                let status = |index| if index < done { "success" } else { "scheduled" };
                let call = |(index, id)| json!({"id": id, "name": "run_shell_command", "args": input, "status": status(index), "result": result});
                rows.push(reply("a", "Looking.", ids.iter().enumerate().map(call).collect()));
            }
            rows.push(reply("b", "Done.", Vec::new()));
        }
    }
    rows
}

#[test]
fn pages_in_either_direction_add_up_to_the_whole() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(17));
    for agent in ["claude", "codex", "gemini"] {
        let calls: Vec<_> = (0..20).map(|_| random.usize(..6)).collect();
        let rows: Vec<_> =
            calls.iter().enumerate().flat_map(|(number, &calls)| turn(agent, number, calls, &mut random)).collect();
        let transcripts = write(directory.path(), &format!("{agent}.jsonl"), &rows);
        let conversation = Conversation::new(named(agent).unwrap(), &transcripts);
        let whole = shown(conversation.page(Position::Start, ALL).unwrap());
        assert_eq!(whole.len(), calls.iter().map(|calls| calls + 3).sum::<usize>(), "{agent}");
        assert!(whole.iter().all(|it| it.kind() != LogKind::Call || it.outcome() == CallOutcome::Succeeded));

        let (mut position, mut end) = (Position::End, whole.len());
        while end > 0 {
            let entries = random.usize(1..12);
            let page = conversation.page(position, Amount { entries, ..ALL }).unwrap();
            let start = end.saturating_sub(entries);
            assert_eq!((page.has_earlier, page.has_later), (start > 0, end < whole.len()), "{agent}");
            assert!(shown(page) == whole[start..end], "{agent}: {start}..{end}");

            let first = EntryId::parse(&whole[start].id).unwrap();
            let page = conversation.page(Position::From(first), Amount { entries: end - start, ..ALL }).unwrap();
            assert_eq!((page.has_earlier, page.has_later), (start > 0, end < whole.len()), "{agent}");
            assert!(shown(page) == whole[start..end], "{agent}: from {start}");
            (position, end) = (Position::Before(first), start);
        }
    }
}

#[test]
fn huge_entries_are_cut_and_say_so() {
    let directory = tempfile::tempdir().unwrap();
    let rows = [100_000, 2_000_000, 6_000_000, 1].map(|length| claude_row("user", json!("é".repeat(length / 2 + 1))));
    let transcripts = write(directory.path(), "huge.jsonl", &rows);
    let conversation = Conversation::new(named("claude").unwrap(), &transcripts);
    let sizes = |details| {
        let entries = shown(conversation.page(Position::End, Amount { entries: 10, details }).unwrap());
        entries.iter().map(|entry| (entry.text.len() / 1024, entry.cut)).collect::<Vec<_>>()
    };
    assert_eq!(sizes(false), [(32, true), (32, true), (4, true), (0, false)]);
    assert_eq!(sizes(true), [(97, false), (1024, true), (4, true), (0, false)]);
}

fn claude_entries(rows: &[Value]) -> Vec<LogEntry> {
    let directory = tempfile::tempdir().unwrap();
    let transcripts = write(directory.path(), "one.jsonl", rows);
    shown(Conversation::new(named("claude").unwrap(), &transcripts).page(Position::End, ALL).unwrap())
}

#[test]
fn a_call_that_was_stopped_while_it_ran_is_not_called_denied() {
    let outcome = |text: &str| {
        let call = claude_row("assistant", json!([{"type": "tool_use", "id": "a", "name": "Bash", "input": {}}]));
        let mut result =
            claude_row("user", json!([{"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": text}]));
        result["toolDenialKind"] = json!("user-rejected");
        claude_entries(&[call, result])[0].outcome()
    };
    assert_eq!(outcome("The user doesn't want to proceed with this tool use."), CallOutcome::Denied);
    assert_eq!(outcome("The user doesn't want to proceed. It was stopped while running."), CallOutcome::Unfinished);
}

#[test]
fn a_rewind_past_a_message_from_driga_is_marked() {
    let row = |kind, uuid: &str, parent: &str, is_sent: bool| {
        let origin = json!({"from": is_sent.then_some("driga")});
        json!({"type": kind, "uuid": uuid, "parentUuid": parent, "isMeta": is_sent, "origin": origin, "message": {"content": uuid}})
    };
    let rows = |parent| {
        let turns = [("user", "a", "", false), ("assistant", "b", "a", false), ("user", "c", "b", true)];
        let more = [("assistant", "d", "c", false), ("user", "e", parent, true)];
        turns
            .into_iter()
            .chain(more)
            .map(|(kind, id, parent, is_sent)| row(kind, id, parent, is_sent))
            .collect::<Vec<_>>()
    };
    let rewinds = |parent| claude_entries(&rows(parent)).iter().filter(|it| it.kind() == LogKind::Rewind).count();
    assert_eq!((rewinds("d"), rewinds("b")), (0, 1));
}

type Seen = (ExcerptKind, String, EntryId, Option<i64>, Option<String>);

/// Keeps the passages that hold a word, until it has enough.
struct Keeper<'a> {
    word: &'a str,
    enough: usize,
    seen: Vec<Seen>,
}

impl Visitor for Keeper<'_> {
    fn wants(&self, text: &str, _: Locator, _: Option<i64>) -> bool {
        text.contains(self.word)
    }

    fn visit(&mut self, Passage { kind, text, entry, at, tool }: Passage) {
        let passage = (kind, text.into(), entry, at, tool.map(Into::into));
        if text.contains(self.word) && !self.seen.contains(&passage) {
            self.seen.push(passage);
        }
    }

    fn is_done(&self) -> bool {
        self.seen.len() >= self.enough
    }
}

/// The first passages that hold a word. They must be the same with a sieve as in a replay of everything.
fn passages_with(word: &str, agent: &str, path: &Path, enough: usize) -> Vec<Seen> {
    let scope = Scope { said: true, tools: true, edits: false };
    let passages = Passages { reader: named(agent).unwrap().reader(), path, scope };
    let [mut whole, mut sifted] = [(); 2].map(|()| Keeper { word, enough, seen: Vec::new() });
    let sieve = Sieve::new(&regex_syntax::parse(word).unwrap());
    passages.visit_all(&mut whole).unwrap();
    passages.visit_wanted(Locator::default(), &sieve, &mut Vec::new(), &mut sifted).unwrap();
    assert!(sifted.seen == whole.seen, "{agent}");
    sifted.seen
}

#[test]
fn a_sieve_changes_no_passage_that_matches() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(5));
    for agent in ["claude", "codex", "gemini"].repeat(4) {
        let mut rows = Vec::new();
        for number in 0..30 {
            // Many parallel calls put a result beyond the first lead-in, and at times beyond the second.
            let calls = if random.u8(..8) == 0 { 30 } else { random.usize(..4) };
            let mut text = Value::from(turn(agent, number, calls, &mut random)).to_string();
            for old in ["Done.", "Looking.", "make", r#""xxxxxxxxxx""#] {
                if random.u8(..6) == 0 {
                    text = text.replace(old, &old.replacen(['x', '.', 'k'], " needle ", 1));
                }
            }
            rows.extend(serde_json::from_str::<Vec<Value>>(&text).unwrap());
        }
        let path = &write(directory.path(), &format!("{agent}.jsonl"), &rows)[0].path;
        assert!(passages_with("needle", agent, path, usize::MAX).len() > 3, "{agent}");
        assert_eq!(passages_with("needle", agent, path, 3).len(), 3, "{agent}");
    }
}

#[test]
fn a_reply_that_codex_repeats_long_after_is_one_passage() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(5));
    let mut rows = turn("codex", 0, 40, &mut random);
    rows.retain(|row| row["payload"]["message"] != "Done.");
    rows.last_mut().unwrap()["payload"]["last_agent_message"] = "Looking.".into();
    let path = &write(directory.path(), "codex.jsonl", &rows)[0].path;
    assert_eq!(passages_with("Looking", "codex", path, usize::MAX).len(), 1);
}

#[test]
fn a_call_that_gemini_writes_again_long_after_is_one_entry() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(5));
    let mut rows: Vec<_> = (0..30).flat_map(|number| turn("gemini", number, 1, &mut random)).collect();
    rows[3]["toolCalls"][0]["args"]["command"] = "needle".into();
    rows.remove(2);
    rows.push(rows[2].clone());
    let path = &write(directory.path(), "gemini.jsonl", &rows)[0].path;
    assert_eq!(passages_with("needle", "gemini", path, usize::MAX).len(), 1);
}

#[test]
fn a_reply_right_after_a_branch_follows_the_mark() {
    let message = |id: &str, parent: Option<&str>, role: &str, text: &str| {
        let message = json!({"role": role, "content": [{"type": "text", "text": text}], "stopReason": "stop"});
        json!({"type": "message", "id": id, "parentId": parent, "timestamp": "2027-01-02T00:00:00Z", "message": message})
    };
    let rows = [
        json!({"type": "session", "version": 3, "id": "one"}),
        message("a", None, "user", "Go"),
        message("b", Some("a"), "assistant", &"long ".repeat(2000)),
        message("c", Some("a"), "assistant", "needle"),
    ];
    let directory = tempfile::tempdir().unwrap();
    let path = &write(directory.path(), "pi.jsonl", &rows)[0].path;
    assert_eq!(passages_with("needle", "pi", path, usize::MAX)[0].2.index, 1);
}

#[test]
fn a_replay_can_stop_among_records_that_show_nothing() {
    let hidden = json!({"type": "user", "isSidechain": true, "message": {"content": "hidden"}});
    let directory = tempfile::tempdir().unwrap();
    let (path, mut last) = (&write(directory.path(), "claude.jsonl", &vec![hidden; 100])[0].path, 0);
    let follower = &mut |record: Locator, _: &driga_model::history::Event| {
        last = record.offset;
        if last > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    named("claude").unwrap().reader().replay_from(path, Locator::default(), follower).unwrap();
    assert_eq!(last, path.metadata().unwrap().len() / 100);
}
