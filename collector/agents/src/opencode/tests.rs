//! The reader, against a database that is written as the agent writes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use driga_host::pulse::Pulse;
use driga_model::capture::Policy;
use driga_model::evidence::{Gate, Turn};
use driga_proto::time::{self, Millis};
use driga_proto::v1::{CallOutcome, DecideRequest, Decision, OfferRequest};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::OPENCODE;
use crate::conversation::{Amount, Conversation, Position};
use crate::prompts::{Approval, Approvals, Response};
use crate::reading::{Depth, Job, Reader, Reading};
use crate::{Databases, recorded_error, recorded_input, recorded_reply, walk};

struct Writer {
    connection: Connection,
    path: PathBuf,
    has_journal: bool,
    now: Millis,
    /// The last message's id and data.
    last: (String, Value),
    _directory: TempDir,
}

impl Writer {
    fn new(has_journal: bool) -> Self {
        let (directory, now) = (tempfile::tempdir().unwrap(), time::now() - time::HOUR);
        let connection = Connection::open(directory.path().join("a.db")).unwrap();
        let schema = include_str!("../../../../tests/lab/opencode.sql");
        let journal = if has_journal {
            "INSERT INTO event_sequence VALUES ('ses_1', 0, NULL)"
        } else {
            "DROP TABLE event_sequence"
        };
        let start = format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {schema} {journal};
            INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
            VALUES ('ses_1', '', '', '/project', 'A title', '1', {now}, {now})"
        );
        connection.execute_batch(&start).unwrap();
        let path = directory.path().join("a.db/ses_1");
        Self { connection, path, has_journal, now, last: Default::default(), _directory: directory }
    }

    fn write(&mut self, sql: &str, id: &str, data: &Value) {
        self.now += 10;
        let sql = format!("{sql} ON CONFLICT (id) DO UPDATE SET time_updated = ?2, data = ?3");
        self.connection.execute(&sql, (id, self.now, data.to_string())).unwrap();
        if self.has_journal {
            self.connection.execute("UPDATE event_sequence SET seq = seq + 1", []).unwrap();
        }
    }

    fn message(&mut self, role: &str) -> &mut Self {
        self.last = (format!("msg_{}", self.now), json!({"role": role}));
        self.update(json!({}))
    }

    fn update(&mut self, fields: Value) -> &mut Self {
        self.last.1.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let (id, data) = self.last.clone();
        self.write("INSERT INTO message VALUES (?1, 'ses_1', ?2, ?2, ?3)", &id, &data);
        self
    }

    fn part(&mut self, name: &str, data: Value) -> &mut Self {
        let message = self.last.0.clone();
        let sql = format!("INSERT INTO part VALUES (?1, '{message}', 'ses_1', ?2, ?2, ?3)");
        self.write(&sql, &format!("prt_{message}_{name}"), &data);
        self
    }

    fn say(&mut self, text: &str) -> &mut Self {
        self.part("0", json!({"type": "text", "text": text}))
    }

    /// It leaves the last request as the one to update, like a prompt that is typed during a turn.
    fn prompt(&mut self, text: &str) -> &mut Self {
        let request = self.last.clone();
        self.message("user").say(text).last = request;
        self
    }

    fn call(&mut self, mut state: Value) -> &mut Self {
        state["input"] = json!({"command": "make"});
        self.part("1", json!({"type": "tool", "tool": "bash", "callID": self.last.0, "state": state}))
    }

    fn finish(&mut self, finish: &str) -> &mut Self {
        self.update(json!({"time": {"completed": self.now + 10}, "finish": finish, "tokens": {"output": 5}}))
    }

    fn read(&self, earlier: Option<&Reading>) -> Reading {
        let earlier = earlier.map(|it| (&it.cursor, &it.transcript));
        let job = Job { path: &self.path, earlier, depth: Depth::Full, policy: Policy::Snippets, is_hurried: false };
        OPENCODE.history.read(job, &mut Vec::new()).unwrap()
    }

    fn turn(&self) -> Turn {
        self.read(None).transcript.turn
    }
}

#[test]
fn reading_after_each_change_equals_reading_once() {
    for seed in 0..6 {
        let (mut random, mut agent) = (fastrand::Rng::with_seed(seed), Writer::new(seed % 2 == 0));
        let (mut last, mut counted) = (agent.read(None), BTreeMap::new());
        let mut check = |agent: &Writer| {
            let (resumed, whole) = (agent.read(Some(&last)), agent.read(None));
            assert_ne!(resumed.stamp, last.stamp);
            assert_eq!((resumed.stamp, &resumed.transcript), (whole.stamp, &whole.transcript), "seed {seed}");
            assert!(!resumed.cursor.position.contains("words"));
            counted.extend(resumed.requests.iter().map(|request| (request.key, request.tokens.output)));
            assert!(whole.requests.iter().all(|request| counted.contains_key(&request.key)));
            last = resumed;
        };
        for _ in 0..12 {
            check(agent.prompt("my words"));
            for _ in 0..random.u8(..3) {
                check(agent.message("assistant"));
                check(agent.call(json!({"status": "running"})));
                if random.bool() {
                    check(agent.prompt("more words"));
                }
                check(agent.call(json!({"status": "completed"})));
                check(agent.finish("tool-calls"));
            }
            check(agent.message("assistant").say("its words"));
            match random.u8(..5) {
                0 => {}
                1 => check(agent.update(json!({"error": {"name": "APIError"}})).finish("error")),
                _ => check(agent.finish("stop")),
            }
        }
    }
}

#[test]
fn each_ending_is_told_apart_and_its_text_is_found_again() {
    let mut agent = Writer::new(true);
    let asking = agent.prompt("go").message("assistant").call(json!({"status": "running"})).read(None).transcript;
    assert_eq!(asking.pending[0].gate, Gate::Likely);
    assert_eq!(recorded_input(&asking, &asking.pending[0]).0.unwrap(), r#"{"command":"make"}"#);
    let running = agent.call(json!({"status": "running", "metadata": {}})).prompt("queued").read(None).transcript;
    assert_eq!(running.pending[0].gate, Gate::Never);
    agent.call(json!({"status": "completed"})).finish("tool-calls");
    assert_eq!(agent.message("assistant").prompt("queued again").finish("stop").turn(), Turn::Open);
    let done = agent.message("assistant").say("Built.").finish("stop").read(None).transcript;
    assert_eq!((done.turn, recorded_reply(&done).unwrap().0), (Turn::Finished, "Built.".into()));

    let marker = json!({"type": "text", "text": "The following tool was executed by the user", "synthetic": true});
    agent.message("user").part("0", marker).message("assistant").call(json!({"status": "running"}));
    assert_eq!(agent.finish("").turn(), Turn::Finished);
    let refusal = "The user rejected permission to use this specific tool call";
    for (rest, turn) in [(" with the following feedback: no", Turn::Open), (".", Turn::Interrupted)] {
        agent.prompt("go").message("assistant").call(json!({"status": "error", "error": format!("{refusal}{rest}")}));
        assert_eq!(agent.finish("tool-calls").turn(), turn);
    }
    for (name, status, turn) in [
        ("MessageAbortedError", 0, Turn::Interrupted),
        ("APIError", 500, Turn::Failed),
        ("APIError", 429, Turn::RateLimited),
    ] {
        let error = json!({"name": name, "data": {"message": "No.", "statusCode": status, "responseBody": "private"}});
        assert_eq!(agent.prompt("go").message("assistant").update(json!({"error": error})).finish("").turn(), turn);
    }
    assert_eq!(recorded_error(&agent.read(None).transcript).unwrap(), "No.");
}

#[test]
fn a_compaction_ends_the_turn_only_if_the_user_asked_for_it() {
    for (auto, turn) in [(false, Turn::Finished), (true, Turn::Open)] {
        let mut agent = Writer::new(true);
        agent.prompt("go").message("assistant").say("Built.").finish("stop");
        agent.message("user").part("0", json!({"type": "compaction", "auto": auto}));
        assert_eq!(agent.message("assistant").update(json!({"summary": true})).say("Summary.").turn(), Turn::Open);
        let compacted = agent.finish("stop").read(None);
        assert_eq!((compacted.transcript.turn, compacted.requests.len()), (turn, 2));
        if !auto {
            assert_eq!(recorded_reply(&compacted.transcript).unwrap().0, "Built.");
        }
        agent.message("user").part("0", json!({"type": "text", "text": "Continue", "synthetic": true}));
        assert_eq!(agent.message("assistant").finish("stop").read(Some(&compacted)).transcript.turn, Turn::Finished);
    }
}

#[test]
fn a_command_that_was_stopped_has_not_succeeded() {
    for (note, expected) in [
        ("User aborted the command", CallOutcome::Unfinished),
        ("shell tool terminated command after exceeding timeout 5 ms", CallOutcome::Failed),
    ] {
        let mut agent = Writer::new(true);
        let output = format!("<shell_metadata>\n{note}\n</shell_metadata>");
        agent.message("assistant").call(json!({"status": "completed", "output": output, "metadata": {"exit": null}}));
        let transcripts = [agent.read(None).transcript.into()];
        let page =
            Conversation::new(&OPENCODE, &transcripts).page(Position::End, Amount { entries: 9, details: false });
        assert_eq!(page.unwrap().entries[0].shown.outcome(), expected);
    }
}

#[test]
fn a_hurried_reading_does_not_start_over_after_an_undo() {
    let mut agent = Writer::new(true);
    let earlier = agent.prompt("go").message("assistant").finish("stop").read(None);
    let hurry = |agent: &Writer, earlier: &Reading| {
        let earlier = Some((&earlier.cursor, &earlier.transcript));
        let job = Job { path: &agent.path, earlier, depth: Depth::Full, policy: Policy::Snippets, is_hurried: true };
        OPENCODE.history.read(job, &mut Vec::new()).err().map(|error| error.kind())
    };
    assert_eq!(hurry(agent.prompt("again").message("assistant").finish("stop"), &earlier), None);
    let removal = "INSERT INTO event VALUES ('evt_1', 'ses_1', 99, 'message.removed.1', '{}')";
    agent.connection.execute(removal, []).unwrap();
    assert_eq!(hurry(&agent, &earlier), Some(std::io::ErrorKind::WouldBlock));
    assert_eq!(hurry(&agent, &agent.read(Some(&earlier))), None);
}

#[test]
fn pages_read_backwards_make_up_the_conversation() {
    let mut agent = Writer::new(true);
    let said: Vec<_> = (0..120).map(|number| number.to_string()).collect();
    said.chunks(2).for_each(|turn| _ = agent.prompt(&turn[0]).message("assistant").say(&turn[1]).finish("stop"));
    let transcripts = [agent.read(None).transcript.into()];
    let (conversation, mut position, mut read) =
        (Conversation::new(&OPENCODE, &transcripts), Position::End, Vec::new());
    loop {
        let page = conversation.page(position, Amount { entries: 7, details: false }).unwrap();
        position = Position::Before(driga_model::evidence::EntryId::parse(&page.entries[0].shown.id).unwrap());
        read.splice(..0, page.entries.into_iter().map(|entry| entry.shown.text));
        if !page.has_earlier {
            return assert_eq!(read, said);
        }
    }
}

#[test]
fn no_query_names_a_table_of_secrets() {
    let queries = include_str!("tables.rs");
    assert!(["account", "credential", "session_share", "share_url"].iter().all(|name| !queries.contains(name)));
}

fn offered(tool: &str, input: Value, mut request: Value) -> Option<Approval> {
    request["sessionID"] = "ses_1".into();
    let payload = json!({"lead": "ses_1", "tool": tool, "input": input, "request": request});
    let request = OfferRequest { payload: payload.to_string().into(), ..OfferRequest::default() };
    OPENCODE.prompts.read_hook(&request, tokio::sync::oneshot::channel().0).map(|offer| offer.approval)
}

#[test]
fn a_prompt_names_the_permission_and_patterns_that_its_call_does_not_show() {
    for (tool, permission, pattern, expected) in [
        ("bash", "bash", "cat a", ""),
        ("bash", "external_directory", "/etc/*", "Reaches outside the project (external_directory): /etc/*"),
        ("doom_loop", "doom_loop", "bash", "Repeats the same call (doom_loop): bash"),
        ("execute", "github_merge", "*", "Needs permission (github_merge): *"),
        ("deploy", "deploy", "production", "Needs permission (deploy): production"),
    ] {
        let request = json!({"permission": permission, "patterns": [pattern]});
        let approval = offered(tool, json!({"command": "cat a | wc"}), request).unwrap();
        assert_eq!(approval.preview.unwrap_or_default().warnings.concat(), expected);
    }
    let escalation = json!({"permission": "sandbox_escalation", "metadata": {"sandboxEscalation": true}});
    assert!(offered("bash", json!({}), escalation).is_none());
}

#[test]
fn a_prompt_is_not_tied_to_an_earlier_call_with_the_same_id() {
    let mut agent = Writer::new(true);
    let call = json!({"type": "tool", "tool": "bash", "callID": "call_0", "state": {"status": "running"}});
    let [first, second] = [(); 2].map(|()| {
        let pending = agent.message("assistant").part("1", call.clone()).read(None).transcript.pending;
        pending.last().unwrap().id.clone()
    });
    let request = json!({"permission": "bash", "tool": {"messageID": agent.last.0, "callID": "call_0"}});
    assert_ne!(first, second);
    assert_eq!(offered("bash", json!({}), request).unwrap().call_id, Some(second));
}

#[test]
fn several_choices_are_sent_as_a_list() {
    let options = ["Red", "Blue"].map(|label| json!({"label": label}));
    let question = json!({"question": "Which?", "multiple": true, "options": options});
    let payload = json!({"lead": "ses_1", "request": {"sessionID": "ses_1", "questions": [question, question]}});
    let (hook, mut output) = tokio::sync::oneshot::channel();
    let request = OfferRequest { payload: payload.to_string().into(), ..OfferRequest::default() };
    let mut offer = OPENCODE.prompts.read_hook(&request, hook).unwrap();
    let answers = vec!["1,2".into(), "Red, or none".into()];
    let decision = DecideRequest { decision: Decision::Answer.into(), answers, ..DecideRequest::default() };
    offer.responder.respond(&offer.approval, &Response::to(&offer.approval.body, &decision).unwrap()).unwrap();
    let sent: Value = serde_json::from_str(&output.try_recv().unwrap()).unwrap();
    assert_eq!(sent["body"]["answers"], json!([["Red", "Blue"], ["Red, or none"]]));
}

#[test]
fn a_listing_that_is_slow_but_gets_on_is_not_taken_for_hung() {
    let (writer, pulse) = (Writer::new(true), Pulse::default());
    let database = writer.path.parent().unwrap();
    let is_alive_after = |list: &dyn Fn()| {
        pulse.run(|| {
            pulse.expect_within(Some(Duration::ZERO));
            list();
        });
        !pulse.has_stopped()
    };
    assert!(!is_alive_after(&|| ()));
    assert!(is_alive_after(&|| assert_eq!(OPENCODE.history.transcripts(database).unwrap().len(), 1)));
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("no-transcript"), "").unwrap();
    assert!(is_alive_after(&|| drop(walk::walk(&OPENCODE, root.path(), root.path(), true))));
}
