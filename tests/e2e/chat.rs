//! Conversations with the real CLIs and a scripted model: their course, their processes and their history.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use driga_proto::v1::EntryKind::{Error, Reply, Tool, User};
use driga_proto::v1::EntryState::{Done, Failed, Interrupted, Queued, Streaming};
use driga_proto::v1::{CardStatus, ChatContext, ConversationState, Decider, Trust};
use rustix::process::Signal;
use tonic::Code;

use crate::support::chat::{Client, Program, Talk, with_each_program};
use crate::support::claude::Claude;
use crate::support::lab::{Lab, kill, processes_of};
use crate::support::{Home, assert_contains, eventually, eventually_eq, gaps, list, sessions, text};

/// Leaves one child in a session of its own with no environment but HOME, and waits on another.
const STUBBORN: &str =
    r#"%bash(env -i HOME=$HOME setsid -f sh -c 'trap "" TERM; sleep 701' >/dev/null 2>&1; sleep 702)"#;

with_each_program!(
    stop_denies_cards_and_ends_every_process_and_an_unanswered_card_expires,
    a_private_collector_hosts_chat_and_takes_it_along,
    the_model_gets_a_scrubbed_question_and_only_the_context_that_the_policy_keeps,
);

fn running(home: &Home, word: &str) -> Vec<u64> {
    let has_word = |pid: &u64| {
        let words = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        words.split('\0').take(2).any(|it| it.rsplit('/').next() == Some(word))
    };
    processes_of(home).into_iter().filter(has_word).collect()
}

fn of_chat(home: &Home) -> Vec<u64> {
    ["chat-keeper", "claude", "codex", "mcp", "701", "702"].iter().flat_map(|word| running(home, word)).collect()
}

fn run_stubborn_command(home: &Home, talk: &Talk) {
    talk.decide(&talk.pending(), true).unwrap();
    eventually_eq(|| (running(home, "701").len(), running(home, "702").len()), (1, 1));
}

fn last_request(lab: &Lab) -> String {
    lab.requests().pop().unwrap()["messages"].to_string()
}

#[test]
#[ignore = "needs the real CLIs"]
fn replies_stream_and_messages_queue_in_one_warm_process_that_is_no_session() {
    let lab = Lab::new();
    assert_eq!(lab.home.driga("hooks install claude --yes").status, 0);
    let _collector = lab.home.collect();
    let (client, other) = (Client::of(&lab.home), Client::of(&lab.home));
    let mut next_list = other.watch_list();
    assert_eq!(next_list(), []);

    let talk = client.start("First line\n%slow(one two three) and more");
    talk.send("%bash(true) %say(Second.)").unwrap();
    let follower = other.talk(&talk.id);
    let seen = follower.until(|seen| !seen.texts(Reply).is_empty());
    assert_eq!(seen.states(), [(User, Done), (Reply, Streaming), (User, Queued)]);
    assert!(seen.conversation.title.is_none() && seen.conversation.trust() == Trust::Confirm);
    let directory = std::path::PathBuf::from(&seen.conversation.directory);
    assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!directory.starts_with(&lab.home.path) && directory.read_dir().unwrap().next().is_none());

    let card = talk.pending();
    while next_list().first().is_none_or(|it| it.state() != ConversationState::Waiting) {}
    let process = running(&lab.home, "claude");
    assert_eq!(list(&lab.home.json("prompts")["data"]["prompts"]).len(), 0);
    assert_eq!(sessions(&lab.home.json("agents")).len(), 0);
    follower.decide(&card, true).unwrap();
    assert_eq!(talk.decide(&card, false).unwrap_err().code(), Code::FailedPrecondition);
    let seen = talk.idle();
    assert_eq!((seen.texts(Reply), seen.conversation.title()), (vec!["one two three", "Second."], "First line"));
    assert_eq!(seen.states(), [User, Reply, User, Tool, Reply].map(|kind| (kind, Done)));

    assert_eq!(talk.ask("%say(Third.)").texts(Reply)[2], "Third.");
    assert_eq!((process.len(), running(&lab.home, "claude")), (1, process));
    assert_eq!(follower.since(&seen.cursor).iter().map(|it| it.text()).collect::<Vec<_>>(), ["%say(Third.)", "Third."]);
    assert_eq!(follower.since("of another collector").len(), 7);
    let is_unseen = || {
        for (command, member) in [("agents --all", "sessions"), ("inbox list --all", "items"), ("orphans", "orphans")] {
            let answer = lab.home.json(command);
            assert!(list(&answer["data"][member]).is_empty() && !gaps(&answer).contains("claude:"), "{answer}");
        }
    };
    is_unseen();
    assert_eq!(lab.home.files("data/spool").len(), 0);

    assert_eq!(talk.close().state(), ConversationState::Closed);
    assert_eq!((of_chat(&lab.home), directory.exists()), (vec![], false));
    assert_contains(talk.send("more").unwrap_err().message(), &["closed"]);
    is_unseen();
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_idle_process_is_reaped_and_the_next_line_resumes_cold() {
    let lab = Lab::new();
    lab.home.configure("[chat]\nkeep_warm = '1s'");
    let _collector = lab.home.collect();
    let client = Client::of(&lab.home);
    let talk = client.start("Remember the heron. %say(Noted.)");
    talk.idle();
    eventually_eq(|| of_chat(&lab.home).len(), 0);
    assert_eq!(talk.ask("%tool(mcp__driga__status {}) %say(Back.)").cards()[0].status(), CardStatus::Succeeded);
    assert_contains(&last_request(&lab), &["heron", "Noted."]);

    // Claude deletes its old transcripts, and is then told what Driga still holds.
    eventually_eq(|| of_chat(&lab.home).len(), 0);
    fs::remove_dir_all(lab.home.join(".claude/projects")).unwrap();
    let seen = talk.ask("%say(Afresh.)");
    assert_eq!(seen.texts(Reply), ["Noted.", "Back.", "Afresh."]);
    assert_eq!(seen.texts(Error), [""; 0]);
    assert_contains(&last_request(&lab), &["heron", "Back."]);
}

fn stop_denies_cards_and_ends_every_process_and_an_unanswered_card_expires(program: Program) {
    let lab = Lab::answered_by(program);
    let _collector = lab.home.collect();
    let client = Client::of(&lab.home);
    let talk = client.start_in(lab.home.join("project"), "%bash(touch stopped) %say(Never.)");
    let card = talk.pending();
    talk.send("%say(Dropped.)").unwrap();
    talk.set_trust(Trust::FullAuto, true).unwrap();
    let stopped = talk.stop();
    assert_eq!(
        (stopped.state(), stopped.trust(), of_chat(&lab.home)),
        (ConversationState::Idle, Trust::Confirm, vec![])
    );
    let seen = talk.now();
    assert_eq!(seen.states(), [(User, Interrupted), (Tool, Done), (User, Interrupted)]);
    assert_eq!((seen.cards()[0].status(), seen.cards()[0].decided_by()), (CardStatus::Denied, Decider::Stop));
    assert_eq!((talk.decide(&card, true).unwrap_err().code(), lab.requests().len()), (Code::FailedPrecondition, 1));

    talk.send(STUBBORN).unwrap();
    run_stubborn_command(&lab.home, &talk);
    talk.stop();
    assert_eq!((of_chat(&lab.home), talk.now().cards()[1].status()), (vec![], CardStatus::Interrupted));

    lab.home.configure("chat.card_expiry = '1s'");
    let seen = talk.ask("%bash(touch expired) %say(Too late.)");
    let card = seen.cards()[2];
    assert_eq!(
        (card.status(), card.decided_by(), seen.texts(Reply)),
        (CardStatus::Expired, Decider::Expiry, vec!["Too late."])
    );
    assert_contains(talk.decide(card, true).unwrap_err().message(), &["expired"]);
    assert_contains(&last_request(&lab), &["did not answer in time"]);
    assert!(!last_request(&lab).contains("Dropped") && lab.home.join("project").read_dir().unwrap().count() == 1);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_collector_killed_mid_turn_leaves_no_process_and_replays_nothing() {
    let lab = Lab::new();
    let collector = lab.home.collect();
    let client = Client::of(&lab.home);
    let talk = client.start("A body to forget %say(A reply to forget.)");
    talk.idle();
    talk.send(STUBBORN).unwrap();
    run_stubborn_command(&lab.home, &talk);
    talk.send("%say(Was queued.)").unwrap();
    talk.set_trust(Trust::FullAuto, true).unwrap();
    // The engine has stored whatever came before a query that it answers.
    assert_eq!(client.list()[0].title(), "A body to forget %say(A reply to forget.)");
    collector.signal(Signal::KILL);
    eventually_eq(|| of_chat(&lab.home).len(), 0);
    assert!(!lab.home.has_stored("to forget") && !lab.home.has_stored("sleep 70"));

    let (requests, id) = (lab.requests().len(), talk.id);
    let _collector = lab.home.collect();
    let client = Client::of(&lab.home);
    let talk = client.talk(&id);
    let seen = talk.now();
    assert_eq!(
        seen.states(),
        [(User, Done), (Reply, Done), (User, Interrupted), (Tool, Interrupted), (User, Interrupted)]
    );
    assert!(seen.entries.iter().all(|entry| entry.text.is_none()) && seen.conversation.title.is_none());
    let card = seen.cards()[0];
    assert_eq!((&*card.tool, card.status(), card.decided_by()), ("Bash", CardStatus::Interrupted, Decider::User));
    assert_eq!((seen.conversation.state(), seen.conversation.trust()), (ConversationState::Idle, Trust::Confirm));

    let seen = talk.ask("%say(Again.)");
    assert_eq!((seen.entries[6].text(), seen.cards().len(), lab.requests().len()), ("Again.", 1, requests + 1));
    assert_contains(&last_request(&lab), &["A reply to forget.", "cut off"]);
    assert!(!last_request(&lab).contains("Was queued") && running(&lab.home, "702").is_empty());
}

fn a_private_collector_hosts_chat_and_takes_it_along(program: Program) {
    let lab = Lab::answered_by(program);
    let (client, mut collector) = Client::private(&lab.home);
    let talk = client.start(&format!("%tool(mcp__driga__agents {{}}) {STUBBORN}"));
    run_stubborn_command(&lab.home, &talk);
    assert_contains(talk.now().cards()[0].result(), &[r#""mode":"snapshot""#, r#""sessions":[]"#]);
    assert_eq!(sessions(&lab.home.json("agents --all")).len(), 0);
    drop(client);
    collector.status();
    eventually_eq(|| of_chat(&lab.home).len(), 0);
    assert!(!lab.home.join("data").exists());
}

fn the_model_gets_a_scrubbed_question_and_only_the_context_that_the_policy_keeps(program: Program) {
    let lab = Lab::answered_by(program);
    let home = &lab.home;
    let secret = format!("ghp_{}", "Z".repeat(36));
    let file = home.write("notes.txt", "file-marker");
    home.write("project/inside.txt", "inside-marker");
    home.write(".claude/CLAUDE.md", "memory-marker");
    home.write("project/CLAUDE.md", "project-marker");
    home.git("commit -q --allow-empty -m subject-marker");
    let session = Claude::live(home, 1);
    session.title("title-marker").prompt("prompt-marker").say("reply-marker");
    let _collector = home.collect();
    let id =
        eventually(|| sessions(&home.json("agents")).first().map(|it| text(&it["id"]).to_owned()).ok_or(String::new()));
    let client = Client::of(home);
    let project = Some(home.join("project").display().to_string());
    let context = ChatContext { page: Some("flow".into()), session_id: Some(id.clone()), project, machine: None };
    let question = format!(
        r#"/init @{} @inside.txt {secret} %tool(mcp__driga__session {{"session_id": "{id}"}}) %say(See `{id}`, not 00000000.)"#,
        file.display()
    );
    let sent = || lab.requests().iter().map(ToString::to_string).collect::<String>();

    home.configure("capture_text = 'none'");
    let seen = client.try_start(&question, "", context.clone()).unwrap().idle();
    assert_eq!(seen.cards()[0].status(), CardStatus::Succeeded, "{seen:#?}");
    assert_eq!(seen.entries[2].sessions.iter().map(|it| &it.id).collect::<Vec<_>>(), [&id]);
    assert_contains(&sent(), &["/init @", "@inside.txt", "flow", &id]);
    assert!(!sent().contains("-marker") && !sent().contains("ZZZZ"), "{}", sent());

    home.configure("");
    client.try_start(&question, "", context).unwrap().idle();
    assert!(!sent().replace("title-marker", "").contains("-marker"));
    assert_contains(&lab.requests()[2].to_string(), &["title-marker"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn snippets_last_thirty_days_or_until_the_policy_is_lowered() {
    let lab = Lab::new();
    let home = &lab.home;
    home.configure("capture_text = 'snippets'");
    let collector = home.collect();
    let client = Client::of(home);
    let long = format!("body-marker ghp_{} {} tail-marker %say(reply-marker)", "Z".repeat(36), "word ".repeat(50));
    let named = client.try_start("%say(Hello.)", "named-marker", ChatContext::default()).unwrap();
    let (quoted, old) = (client.start(&long), client.start("%say(Old.)"));
    let [named, quoted, old] = [named, quoted, old].map(|talk| talk.idle().conversation.id);
    assert_eq!(client.list().len(), 3);
    drop(collector);
    let database = rusqlite::Connection::open(home.join("data/driga.db")).unwrap();
    database
        .execute("UPDATE conversations SET active_at = active_at - iif(id = ?, 31, 29) * 86400000", [&old])
        .unwrap();
    drop(database);

    let _collector = home.collect();
    let client = Client::of(home);
    assert!(client.list().len() == 2 && client.list().iter().all(|it| it.id != old));
    let seen = client.talk(&quoted).now();
    assert!(seen.conversation.title().starts_with("body-marker") && seen.entries[0].cut);
    assert_eq!((seen.entries[0].text().chars().count(), seen.entries[1].text()), (200, "reply-marker"));
    assert!(home.has_stored("body-marker") && !home.has_stored("tail-marker") && !home.has_stored("ZZZZ"));

    home.configure("capture_text = 'titles'");
    let seen = client.talk(&quoted).now();
    assert!(seen.conversation.title.is_none() && seen.entries.iter().all(|entry| entry.text.is_none()));
    eventually_eq(
        || ["body-marker", "reply-marker", &old, "named-marker"].map(|it| home.has_stored(it)),
        [false, false, false, true],
    );
    home.configure("capture_text = 'none'");
    assert_eq!(client.talk(&named).now().conversation.title, None);
    eventually_eq(|| home.has_stored("named-marker"), false);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_rate_limit_a_crash_and_a_missing_login_each_say_so() {
    let mut lab = Lab::new();
    let collector = lab.home.collect();
    let client = Client::of(&lab.home);
    let talk = client.start("%error(429)");
    let seen = talk.idle();
    assert_eq!((seen.states(), seen.entries[0].text()), (vec![(User, Failed), (Error, Done)], "%error(429)"));
    assert_contains(seen.entries[1].text(), &["rate-limited"]);

    talk.send("%hang()").unwrap();
    talk.until(|seen| !seen.texts(Reply).is_empty());
    kill(running(&lab.home, "claude")[0]);
    let seen = talk.idle();
    assert_eq!(seen.states()[2..], [(User, Failed), (Reply, Interrupted), (Error, Done)]);
    assert_contains(seen.entries[4].text(), &["ended unexpectedly (signal 9)"]);
    assert_eq!(talk.ask("%say(Better.)").entries[6].text(), "Better.");

    let id = talk.id;
    drop(collector);
    lab.home.variables.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
    let _collector = lab.home.collect();
    let client = Client::of(&lab.home);
    for refusal in [client.talk(&id).send("hello").err(), client.try_start("hello", "", ChatContext::default()).err()] {
        assert_eq!(refusal.as_ref().unwrap().code(), Code::FailedPrecondition);
        assert_contains(refusal.unwrap().message(), &["not logged in", "claude auth login"]);
    }
    assert_eq!((client.list().len(), client.talk(&id).now().entries.len()), (1, 7));
}
