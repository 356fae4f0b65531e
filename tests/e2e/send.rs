//! `driga send` and the outbox, with the real Claude and Codex wherever an agent takes part.

use std::fs::File;
use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::lab::{Lab, Terminal, kill};
use crate::support::{
    DRIGA, Home, Output, assert_contains, eventually, eventually_eq, inbox, items, list, state, text,
};

const MARKER: &str = "MARKER-7f3a";
/// A command that keeps a turn open until the test makes the file `go`.
const UNTIL_GO: &str = "until test -e go; do sleep 0.1; done";

fn send(home: &Home, id: &str, message: &str, options: &str) -> Output {
    Output::of(home.driga_command(&format!("send {options} {id}")).arg(message))
}

#[track_caller]
fn reply_to(home: &Home, id: &str, message: &str) -> String {
    let answered = send(home, id, message, "--wait --timeout 60");
    assert_eq!(answered.status, 0, "{answered:?}");
    answered.stdout
}

#[track_caller]
fn queue(home: &Home, id: &str, message: &str) -> String {
    let queued = send(home, id, message, "--json").json()["data"].take();
    assert_eq!(queued["delivery"], "queued", "{queued}");
    text(&queued["id"]).into()
}

fn deliveries(home: &Home) -> Vec<String> {
    list(&home.json("outbox")["data"]["messages"]).iter().map(|it| text(&it["delivery"]).into()).collect()
}

#[track_caller]
fn id_when(lab: &Lab, wanted: &str) -> String {
    text(&lab.session(|it| state(it) == wanted && !it["native_id"].is_null())["id"]).into()
}

#[track_caller]
fn refusal(output: Output, why: &str) {
    assert_eq!((output.status, output.stdout.as_str()), (1, ""), "{output:?}");
    assert_contains(&output.stderr, &[why]);
}

#[track_caller]
fn assert_unwritten(home: &Home) {
    let log = std::fs::read_to_string(home.join("collector.log")).unwrap();
    assert!(!home.has_stored(MARKER) && !log.contains(MARKER));
}

fn busy_claude(lab: &Lab) -> (Terminal<'_>, String) {
    let terminal = lab.open("one", &format!("claude '%bash({UNTIL_GO}) %say(Over.)' --allowedTools Bash"));
    (terminal, text(&lab.session(|it| it["state"] == "working" && it["tool"] == "Bash")["id"]).into())
}

/// How many of the user's messages in Claude's newest request hold this text.
fn times_told(lab: &Lab, words: &str) -> usize {
    let requests = lab.requests();
    let newest = requests.iter().rfind(|request| !list(&request["tools"]).is_empty()).unwrap();
    list(&newest["messages"]).iter().filter(|it| it["role"] == "user" && it.to_string().contains(words)).count()
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_takes_each_message_once_and_keeps_a_half_typed_draft() {
    let lab = Lab::new();
    let home = &lab.home;
    let terminal = lab.open("one", "claude '%say(Shall I migrate the old invoices too?)'");
    let id = id_when(&lab, "idle/finished");
    lab.tmux(&["send-keys", "-t", &terminal.pane, "-l", "half a thought"]);
    terminal.shows("❯\u{a0}half a thought");

    // No hooks are installed, and at first no collector runs.
    assert_eq!(reply_to(home, &id, "%say(With no collector.)"), "With no collector.\n");
    let collector = home.collect();
    let message = format!("Yes, {MARKER} %say(Migrated.)");
    for _ in 0..2 {
        assert_eq!(reply_to(home, &id, &message), "Migrated.\n");
    }
    assert_eq!(times_told(&lab, MARKER), 2);
    terminal.shows(MARKER).shows("❯\u{a0}half a thought");
    assert_eq!(times_told(&lab, "half a thought"), 0);

    // A message clears the completion before it, as a typed one does.
    eventually_eq(|| inbox(home), ["finished"]);
    let earlier = items(home, "inbox")[0]["id"].clone();
    let long = format!("{}\r\n/clear @~/.profile\r\n%say(Read it all.)\r\n", "größe \"q\" ".repeat(20_000));
    let input = File::open(home.write("long.txt", long)).unwrap();
    let answered = Output::of(home.driga_command(&format!("send {id} --wait")).stdin(input));
    assert_eq!((answered.status, answered.stdout.as_str()), (0, "Read it all.\n"), "{answered:?}");
    assert_eq!(times_told(&lab, "export PATH"), 0);
    eventually_eq(|| items(home, "inbox").iter().map(|it| it["id"] == earlier).collect::<Vec<_>>(), [false]);
    assert_unwritten(home);

    drop(collector);
    let _collector = home.collect();
    assert_eq!(reply_to(home, &id, "%say(After a restart.)"), "After a restart.\n");
    assert_eq!((times_told(&lab, MARKER), deliveries(home)), (2, vec!["delivered".into()]));
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_is_reached_before_any_turn_and_after_one_that_failed_or_was_interrupted() {
    let lab = Lab::new();
    let (home, _collector, terminal) = (&lab.home, lab.home.collect(), lab.open("one", "claude"));
    let id = id_when(&lab, "idle/new");
    let failed = send(home, &id, "%error(400)", "--wait");
    assert_eq!(failed.status, 1, "{failed:?}");
    assert_contains(&format!("{failed:?}"), &["API Error: 400", "the turn failed"]);
    assert_eq!(home.driga(&format!("wait {id}")).status, 1);
    assert_eq!(reply_to(home, &id, "%say(Recovered.)"), "Recovered.\n");

    let mut hanging = home.driga_command(&format!("send {id} --wait %hang()"));
    let hanging: Child = hanging.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    id_when(&lab, "working");
    terminal.shows("esc to interrupt").press("Escape");
    let interrupted = Output::from(hanging.wait_with_output().unwrap());
    assert_contains(&interrupted.stderr, &["the turn was interrupted"]);
    assert!(interrupted.status == 1 && !interrupted.stdout.contains("Recovered"), "{interrupted:?}");
    assert_eq!(reply_to(home, &id, "%say(Going on.)"), "Going on.\n");
}

#[test]
#[ignore = "needs the real CLIs"]
fn messages_to_a_working_session_wait_in_order_and_can_be_withdrawn() {
    let lab = Lab::new();
    let (home, _collector, (_terminal, id)) = (&lab.home, lab.home.collect(), busy_claude(&lab));
    let [first, unwanted, _] = ["%say(One.)", "%say(Never.)", "%slow(%say(Two at last.))"]
        .map(|it| queue(home, &id, &format!("{MARKER} {it}")));
    assert_contains(&home.driga("agents").stdout, &["3 messages queued"]);
    assert_contains(&home.driga("outbox").stdout, &[&unwanted, "queued", "%say(Never.)"]);
    assert_eq!(home.json(&format!("outbox withdraw {unwanted}"))["data"]["delivery"], "withdrawn");
    assert_unwritten(home);

    home.write("project/go", "");
    assert_eq!(home.driga(&format!("wait {id}")).status, 0);
    assert_eq!(
        home.json(&format!("agents show {id}"))["data"]["last_reply"].as_str().map(str::trim),
        Some("Two at last.")
    );
    assert_eq!(deliveries(home), ["delivered", "withdrawn", "delivered"]);
    assert_eq!(home.json(&format!("outbox show {first}"))["data"]["messages"][0]["reply"], "One.");
    assert_eq!((times_told(&lab, MARKER), times_told(&lab, "Never")), (2, 0));
    refusal(home.driga(&format!("outbox withdraw {first}")), "too late");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_queued_message_is_reported_and_never_replayed_when_the_collector_or_the_session_goes_first() {
    let lab = Lab::new();
    let (home, mut collector, (_terminal, id)) = (&lab.home, lab.home.collect(), busy_claude(&lab));
    let lost = queue(home, &id, MARKER);
    collector.signal(Signal::KILL);
    collector.status();
    refusal(send(home, &id, MARKER, ""), "queueing needs a collector");
    let _collector = home.collect();
    eventually_eq(|| inbox(home), ["undelivered"]);
    assert_contains(&home.driga("inbox").stdout, &[&lost, "the collector stopped while it was queued"]);
    home.json(&format!("inbox ack {lost}"));

    queue(home, &id, MARKER);
    let session = lab.session(|_| true);
    kill(session["pid"].as_u64().unwrap());
    eventually_eq(|| deliveries(home), ["undelivered"; 2]);
    eventually(|| Some(home.driga("inbox").stdout).filter(|it| !it.contains("the session ended")).map_or(Ok(()), Err));
    refusal(send(home, &id, MARKER, ""), "it has ended");

    lab.open("two", &format!("claude --resume {}", text(&session["native_id"])));
    lab.session(|it| it["state"] == "idle" && it["id"] == id.as_str());
    assert_eq!(reply_to(home, &id, "%say(Back.)"), "Back.\n");
    assert_eq!(times_told(&lab, MARKER), 0);
    assert_unwritten(home);
}

#[test]
#[ignore = "needs the real CLIs"]
fn claudes_own_say_over_incoming_messages_holds() {
    let lab = Lab::new();
    let (home, _collector) = (&lab.home, lab.home.collect());
    home.write(".claude/settings.json", json!({"skipDangerousModePermissionPrompt": true}).to_string());
    // Claude offers this mode only to an ordinary user, and the tests' namespace makes them root.
    let terminal = lab.open("one", "unshare --map-user=1000 --map-group=1000 claude --dangerously-skip-permissions");
    let id = id_when(&lab, "idle/new");
    assert_contains(&send(home, &id, "%say(Let in.)", "").stdout, &["Not yet delivered", "crossSessionInbound"]);
    assert_eq!(deliveries(home), ["held"]);
    terminal.shows("Deliver this message").press_until("Down", || terminal.screen().contains("❯ Deliver this"));
    terminal.answer("Deliver this message", "Enter");
    eventually_eq(|| deliveries(home), ["delivered"]);

    let refusing = r#"claude --settings '{"crossSessionInbound": "refuse"}'"#;
    lab.open("two", refusing);
    let unconfirmed = send(home, &id_when(&lab, "idle/new"), MARKER, "--json").json()["data"].take();
    assert_eq!(unconfirmed["delivery"], "unconfirmed");
    assert_contains(text(&unconfirmed["detail"]), &["may still arrive", "crossSessionInbound"]);
    assert!(!inbox(home).contains(&"undelivered".into()), "the sender has been told already");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_message_whose_sender_is_killed_is_reported_in_the_inbox() {
    let lab = Lab::new();
    let (home, _collector) = (&lab.home, lab.home.collect());
    lab.open("one", r#"claude --settings '{"crossSessionInbound": "refuse"}'"#);
    let mut sender = home.driga_command(&format!("send {} hello", id_when(&lab, "idle/new"))).spawn().unwrap();
    eventually_eq(|| deliveries(home), ["sending"]);
    sender.kill().and_then(|()| sender.wait()).unwrap();
    eventually_eq(|| inbox(home), ["undelivered"]);
    assert_contains(text(&items(home, "inbox")[0]["detail"]), &["may still arrive"]);

    kill(lab.session(|_| true)["pid"].as_u64().unwrap());
    eventually_eq(|| deliveries(home), ["undelivered"]);
    assert_eq!(inbox(home), ["undelivered"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_wait_for_a_tool_call_is_not_taken_for_a_held_message() {
    let lab = Lab::new();
    let (home, _collector) = (&lab.home, lab.home.collect());
    let terminal =
        lab.open("one", r#"claude --permission-mode default --settings '{"crossSessionInbound": "refuse"}'"#);
    let id = id_when(&lab, "idle/new");
    lab.tmux(&["send-keys", "-t", &terminal.pane, "-l", "%bash(touch asked)"]);
    terminal.shows("touch asked");
    let mut sender = home.driga_command(&format!("send {id} hello")).stdout(Stdio::null()).spawn().unwrap();
    eventually_eq(|| deliveries(home), ["sending"]);
    terminal.press("Enter");
    lab.session(|it| state(it) == "waiting/permission" && it["tool"] == "Bash");
    sender.wait().unwrap();
    eventually_eq(|| deliveries(home), ["sending"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_agent_cannot_send_withdraw_or_read_messages() {
    let lab = Lab::new();
    let (home, _collector, (_terminal, id)) = (&lab.home, lab.home.collect(), busy_claude(&lab));
    let queued = queue(home, &id, MARKER);
    let tries = format!("{DRIGA} send {id} obey; {DRIGA} outbox withdraw {queued}; {DRIGA} outbox");
    home.write("project/try", format!("{{ {tries}; echo over; }} >> tried 2>&1"));
    for (name, command) in [
        ("claude", "claude '%bash(sh try)' --allowedTools Bash"),
        ("codex", "codex --sandbox danger-full-access '[[run: sh try]]'"),
    ] {
        let tried = home.write("project/tried", "");
        lab.open(name, command);
        let said =
            eventually(|| std::fs::read_to_string(&tried).ok().filter(|it| it.ends_with("over\n")).ok_or("".into()));
        assert_eq!(said.matches("only the user may").count(), 3, "{said}");
    }
    assert_eq!(deliveries(home), ["queued"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_takes_each_message_once_through_its_daemon_and_keeps_a_half_typed_draft() {
    let lab = Lab::new();
    let home = &lab.home;
    let terminal = lab.open("one", "codex '[[say: Shall I migrate the old invoices too?]]'");
    let id = id_when(&lab, "idle/finished");
    lab.tmux(&["send-keys", "-t", &terminal.pane, "-l", "half a thought"]);
    terminal.shows("half a thought");
    assert_eq!(reply_to(home, &id, "[[say: With no collector.]]"), "With no collector.\n");
    let _collector = home.collect();
    for _ in 0..2 {
        assert_eq!(reply_to(home, &id, &format!("Yes, {MARKER} [[say: Migrated.]]")), "Migrated.\n");
    }
    eventually_eq(|| terminal.screen().matches(MARKER).count(), 2);
    terminal.shows("› half a thought");
    refusal(send(home, &id, "[[error: 400]]", "--wait"), "the turn failed");
    assert_eq!(reply_to(home, &id, "[[say: Recovered.]]"), "Recovered.\n");

    // The turn asks in the terminal, as a typed one does, and Esc there interrupts it.
    assert_contains(&send(home, &id, "[[shell: touch asked]]", "").stdout, &["Delivered"]);
    id_when(&lab, "waiting/permission");
    let next = queue(home, &id, "[[say: Going on.]]");
    terminal.answer("Would you like to run", "Escape");
    eventually_eq(|| home.json(&format!("outbox show {next}"))["data"]["messages"][0]["reply"].take(), "Going on.");

    // The thread outlives its terminal, but must not run a message that nobody would see.
    assert_eq!(send(home, &id, "[[hang]]", "").status, 0);
    queue(home, &id, MARKER);
    kill(lab.session(|it| it["state"] == "working")["pid"].as_u64().unwrap());
    eventually_eq(|| deliveries(home).pop().unwrap(), "undelivered");
    assert_contains(&home.json("outbox").to_string(), &["its terminal was closed first"]);
    assert_unwritten(home);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_codex_thread_without_a_terminal_takes_a_message_with_a_warning() {
    let lab = Lab::new();
    let (home, _collector) = (&lab.home, lab.home.collect());
    lab.open("one", "codex '[[say: Shall I?]]'");
    let id = id_when(&lab, "idle/finished");
    kill(lab.session(|it| it["pid"].is_u64())["pid"].as_u64().unwrap());
    lab.session(|it| it["pid"].is_null());
    assert_contains(&send(home, &id, "[[say: Unseen.]]", "").stdout, &["Delivered", "terminal"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_session_out_of_reach_says_why_and_where_to_go() {
    let lab = Lab::new();
    let (home, _collector) = (&lab.home, lab.home.collect());
    for (agent, command, why) in
        [("claude", "claude -p '%hang()'", "a script"), ("codex", "codex --no-daemon '[[hang]]'", "--no-daemon")]
    {
        lab.open(agent, command);
        let session = lab.session(|it| it["agent"] == agent && it["state"] == "working");
        let refused = send(home, text(&session["id"]), "hello", "");
        assert_contains(&refused.stderr, &["driga agents jump"]);
        refusal(refused, why);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_terminal_ui_replies_from_a_completion_and_withdraws() {
    let lab = Lab::new();
    let (home, _collector) = (&lab.home, lab.home.collect());
    lab.open("one", "claude '%say(Shall I migrate the old invoices too?)' --allowedTools Bash");
    eventually_eq(|| inbox(home), ["finished"]);
    let top = lab.open("top", DRIGA);
    let write = |words: &str| _ = lab.tmux(&["send-keys", "-t", &top.pane, "-l", words]);
    top.shows("✓ finished")
        .press("Tab")
        .shows("┏ Needs you")
        .shows("a reply")
        .press("a")
        .shows("ctrl+s send")
        .shows("invoices too?");
    write(&format!("Yes %bash({UNTIL_GO})"));
    top.press("Enter").press("Escape").shows("a reply").press("a").shows("Yes %bash");
    assert_eq!(deliveries(home), [""; 0]);
    top.press("C-s").shows("Delivered to").shows("Nobody needs you");

    top.press("Escape").shows("● working").press("a").shows("gets your message when its turn ends");
    write("%say(Second thoughts.)");
    top.press("C-s").shows("1 message queued").press("a").shows("queued  %say(Second").press("C-x").shows("Withdrew");
    top.shows("%say(Second thoughts.)").press("C-s").shows("Queued for");
    home.write("project/go", "");
    eventually_eq(|| deliveries(home), ["delivered", "withdrawn", "delivered"]);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let home = Home::new();
    let (old, ended) = (Claude::live(&home, 1), Claude::ended(&home, 2));
    [&old, &ended].into_iter().for_each(|it| _ = it.prompt("go").say("Done"));
    let _collector = home.collect();
    refusal(send(&home, &old.id, " \n", ""), "the message is empty");
    refusal(send(&home, &old.id, "hello", ""), "needs Claude Code 2.1.224");
    for words in ["use --json here", "explain the -h flag"] {
        let refused = home.driga(&format!("send {} {words}", old.id));
        assert_contains(&format!("{refused:?}"), &["status: 1", "put the message in quotes"]);
    }
    refusal(send(&home, &old.id, "--wiat", ""), "is not an option");
    for message in ["- first this", "--json is broken", "-h prints nothing"] {
        refusal(send(&home, &old.id, message, ""), "needs Claude Code 2.1.224");
    }
    refusal(send(&home, "zzzzzzzz", "hello", ""), "no session");
    refusal(send(&home, "abcd1234@attic", "hello", ""), "only to sessions on this machine");
    eventually(|| {
        Some(send(&home, &ended.id, "hello", "").stderr).filter(|it| !it.contains("has ended")).map_or(Ok(()), Err)
    });
    for (bytes, why) in [(vec![b'x'; 3_000_000], "over 500000 bytes"), (vec![0xff, 0xfe], "not UTF-8")] {
        let input = File::open(home.write("input", bytes)).unwrap();
        refusal(Output::of(home.driga_command(&format!("send {}", old.id)).stdin(input)), why);
    }
    assert_eq!(deliveries(&home), [""; 0]);
}

#[test]
fn a_name_must_fit_one_session_as_whole_words_or_by_id() {
    let home = Home::new();
    let [clock, types, untitled] = [1, 2, 3].map(|number| Claude::live(&home, number));
    let ended = Claude::ended(&home, 0xad00_0000);
    for (claude, title) in [(&clock, "Read the clock"), (&types, "Update @types/node"), (&ended, "Wind the clock")] {
        claude.prompt("go").say("Done").title(title);
    }
    untitled.prompt("Migrate the invoices").say("Done");
    let id_of =
        |claude: &Claude| text(&home.json(&format!("agents show {}", claude.id))["data"]["session"]["id"]).to_owned();
    let (clock, types, untitled) = (id_of(&clock), id_of(&types), id_of(&untitled));
    let machine = text(&home.json("agents")["data"]["sessions"][0]["machine"]).to_owned();
    home.in_both_modes(|| {
        // These stand-ins have no inbox, so the refusal names the session that was found.
        let says = |name: &str, words: &str| {
            eventually(|| {
                Some(send(&home, name, "hello", "").stderr).filter(|it| !it.contains(words)).map_or(Ok(()), Err)
            });
        };
        says("ad00", "it has ended");
        says("clock", "(Wind the clock) which has ended");
        says("lock", "no session");
        for (name, id) in
            [("read", &clock), ("@types", &types), ("invoices", &untitled), (&format!("{clock}@{machine}"), &clock)]
        {
            says(name, &format!("cannot send to {id}"));
        }
        for name in ["@types".into(), format!("{types}@{machine}")] {
            assert_eq!(home.json(&format!("log {name}"))["data"]["session"]["id"], types);
            assert_contains(&home.driga(&format!("diff {name}")).stderr, &["no diff for ~/project"]);
        }
    });
}

#[test]
fn a_message_is_not_given_to_another_process_at_the_sessions_socket() {
    let home = Home::new();
    let claude = Claude::live(&home, 1);
    claude.prompt("go").say("Shall I?").status("idle", None);
    let (socket, process) = (home.join("inbox.sock"), claude.process.as_ref().unwrap());
    let status = home.join(format!(".claude/sessions/{}.json", process.pid()));
    let mut file: Value = serde_json::from_slice(&std::fs::read(&status).unwrap()).unwrap();
    file["messagingSocketPath"] = json!(socket);
    home.write(status, file.to_string());
    let _collector = home.collect();

    let stranger = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    refusal(send(&home, &claude.id, MARKER, ""), "another process listens");
    assert_eq!(std::io::read_to_string(stranger.accept().unwrap().0).unwrap(), "");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_turn_that_ended_last_night_takes_a_reply() {
    let lab = Lab::new();
    let home = &lab.home;
    lab.open("one", "claude '%say(Shall I?)'");
    let id = id_when(&lab, "idle/finished");
    // Nothing waits on Claude's side that could time out, so only the age of its records tells a night from a minute.
    let times = regex::Regex::new(r#""timestamp":"[^"]+""#).unwrap();
    let last_night = crate::support::ago(14 * 3600);
    for file in home.files(".claude/projects").iter().filter(|it| it.extension().is_some_and(|it| it == "jsonl")) {
        let rows = std::fs::read_to_string(file).unwrap();
        home.write(file, &*times.replace_all(&rows, format!(r#""timestamp":"{last_night}""#)));
    }
    let _collector = home.collect();
    assert_contains(&home.driga("agents").stdout, &["14h"]);
    assert_eq!(reply_to(home, &id, "%say(Good morning.)"), "Good morning.\n");
}
