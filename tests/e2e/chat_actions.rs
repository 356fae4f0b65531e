//! Chat's actions do what their cards showed and no more, and its token alone does nothing.

use driga_proto::v1::{Card, CardStatus, Trust};
use serde_json::{Value, json};

use crate::fleet::{LOOPBACK, pair};
use crate::orphans::{Sweep, orphans, pids, start};
use crate::support::chat::{Client, Talk};
use crate::support::claude::Claude;
use crate::support::git::{script, settled};
use crate::support::hook::Hook;
use crate::support::lab::Lab;
use crate::support::mcp::{Mcp, chat_server};
use crate::support::{Home, assert_contains, eventually, eventually_eq, inbox, list, prompts, sessions, text};

fn ready(client: &Client) -> Talk<'_> {
    let talk = client.start("%say(Ready.)");
    talk.idle();
    talk
}

#[track_caller]
fn propose(talk: &Talk, name: &str, input: Value) -> Card {
    talk.send(&format!("%tool(mcp__driga__{name} {input})")).unwrap();
    talk.pending()
}

#[track_caller]
fn allow(talk: &Talk, card: &Card) -> Card {
    talk.decide(card, true).unwrap();
    talk.idle().cards().pop().unwrap().clone()
}

#[test]
#[ignore = "drives the real Claude CLI"]
fn what_changes_after_a_card_is_shown_is_left_alone() {
    let lab = Lab::new();
    let (home, _sweep) = (&lab.home, Sweep(&lab.home));
    home.configure("project_roots = ['~/code']\norphan_min_age = '0s'");
    script(
        home,
        "repo r; for it in one two; do git -C r worktree add -q ../$it; mkdir $it/target; touch $it/target/CACHEDIR.TAG; done
        find . -exec touch -ht 202001010000 {} +",
    );
    let (_collector, client) = (home.collect(), Client::of(home));
    let talk = ready(&client);

    let (mut first, second) = (Claude::live(home, 1), Claude::live(home, 2));
    first.prompt("go").say("Done").status("idle", None);
    eventually_eq(|| inbox(home), ["finished"]);
    let card = propose(&talk, "acknowledge", json!({"all": true}));
    second.title("The later one").prompt("go").say("Done").status("idle", None);
    eventually_eq(|| inbox(home).len(), 2);
    assert_eq!(allow(&talk, &card).outcome(), "Acknowledged 1 item.");
    assert_eq!(inbox(home), ["finished"]);
    assert_contains(&home.driga("inbox").stdout, &["The later one"]);

    let forced = json!({"session_id": second.id, "force": true});
    let card = propose(&talk, "kill_agent", forced.clone());
    second.prompt("again").status("busy", None);
    assert_contains(allow(&talk, &card).result(), &["now in the middle of a turn, so nothing was stopped"]);
    let unforced = talk.ask(&format!("%tool(mcp__driga__kill_agent {})", json!({"session_id": second.id})));
    assert_contains(unforced.cards().pop().unwrap().result(), &["call this tool again with `force` set to true"]);
    let card = propose(&talk, "kill_agent", forced);
    assert_contains(&card.target.as_ref().unwrap().summary, &["in the middle of a turn, which will be cut short"]);
    talk.decide(&card, false).unwrap();
    talk.idle();

    let left = [start(&mut first, "sleep 300"), start(&mut first, "sleep 301")];
    first.process = None;
    eventually_eq(|| pids(home).len(), 2);
    let doomed = orphans(home).into_iter().find(|orphan| orphan["pid"] == left[0]).unwrap();
    let card = propose(&talk, "kill_orphans", json!({"ids": [doomed["id"]]}));
    assert_eq!(u64::from(card.target.clone().unwrap().kill.unwrap().targets[0].processes[0].pid), left[0]);
    let card = allow(&talk, &card);
    assert_eq!((card.status(), pids(home)), (CardStatus::Succeeded, vec![left[1]]));
    assert_eq!(card.outcome(), format!("Ended sleep ({}).", left[0]));

    let candidates = settled(home, "cleanup")["candidates"].take();
    for (candidate, is_changed) in [(&candidates[0], true), (&candidates[1], false)] {
        let card = propose(&talk, "remove_worktree", json!({"id": candidate["id"]}));
        let path = std::path::PathBuf::from(card.target.as_ref().unwrap().path());
        assert_eq!(candidate["path"], path.to_str().unwrap());
        assert_contains(&card.target.as_ref().unwrap().summary, &["target/ (1 file", "go to the trash"]);
        is_changed.then(|| home.write(path.join("new"), "work"));
        let card = allow(&talk, &card);
        assert_eq!((card.status() == CardStatus::Failed, path.exists()), (is_changed, is_changed));
        assert_contains(card.outcome(), if is_changed { &["Did not remove", "untracked"] } else { &["Removed /"] });
    }
    assert!(home.files(".local/share/Trash").iter().any(|file| file.ends_with("target/CACHEDIR.TAG")));
}

#[test]
#[ignore = "drives the real Claude CLI"]
fn a_prompt_is_answered_without_its_text_reaching_the_model() {
    let lab = Lab::new();
    let home = &lab.home;
    let (claude, _collector, client) = (Claude::live(home, 1), home.collect(), Client::of(home));
    let talk = ready(&client);
    let input =
        json!({"questions": [{"question": "MARKER?", "options": [{"label": "MARKER a"}, {"label": "MARKER b"}]}]});
    claude.prompt("go").call("call", "AskUserQuestion", input.clone()).status("busy", None);
    let hook = Hook::ask(home, &claude, "AskUserQuestion", input, Value::Null);
    let id = prompts(home, 1)[0]["id"].take();

    let seen = talk.ask(&format!("%tool(mcp__driga__answer_prompt {})", json!({"id": id, "decision": "allow"})));
    assert!(!seen.cards()[0].asked && seen.cards()[0].result().contains("it is a question"), "{seen:?}");
    let card = propose(&talk, "answer_prompt", json!({"id": id, "decision": "answer", "answers": ["2"]}));
    assert_eq!(card.target.clone().unwrap().prompt.unwrap().questions[0].text, "MARKER?");
    assert_contains(allow(&talk, &card).outcome(), &["Answered \"MARKER b\""]);
    assert_eq!(hook.decision()["updatedInput"]["answers"], json!({"MARKER?": "MARKER b"}));
    assert!(!json!(lab.requests()).to_string().contains("MARKER"));
}

#[test]
#[ignore = "drives the real Claude CLI"]
fn summaries_ask_in_confirm_and_run_in_auto() {
    let lab = Lab::new();
    let home = &lab.home;
    home.configure("project_roots = ['~/code']\nsummaries.enabled = true");
    script(home, "repo shop; git -C shop commit -q --allow-empty -m '%say(All is well)'");
    let (_collector, client) = (home.collect(), Client::of(home));
    let talk = ready(&client);
    let card = propose(&talk, "summarize_projects", json!({"projects": ["shop"]}));
    assert_eq!(card.target.as_ref().unwrap().summary, "Have a model summarize 1 project: shop");
    talk.decide(&card, false).unwrap();
    talk.idle();
    assert!(!home.driga("projects").stdout.contains("All is well"));
    talk.set_trust(Trust::Auto, false).unwrap();
    let seen = talk.ask(r#"%tool(mcp__driga__summarize_projects {"all": true})"#);
    assert_eq!((seen.cards()[1].status(), seen.cards()[1].asked), (CardStatus::Succeeded, false));
    assert_contains(&home.driga("projects").stdout, &["All is well"]);
}

#[test]
#[ignore = "drives the real Claude CLI"]
fn a_token_works_only_in_a_turn_and_an_approval_only_once() {
    let lab = Lab::new();
    let home = &lab.home;
    let (claude, _collector, client) = (Claude::live(home, 1), home.collect(), Client::of(home));
    claude.prompt("go").say("Done").status("idle", None);
    eventually_eq(|| inbox(home), ["finished"]);
    let talk = ready(&client);
    let (socket, token) = chat_server(home);
    let mut mcp = Mcp::with_token(home, &socket, &token);
    assert_contains(&mcp.call("status", json!({})).unwrap_err(), &["only while its conversation's turn runs"]);

    talk.send(r#"%tool(mcp__driga__acknowledge {"all": true}) %hang()"#).unwrap();
    let card = talk.pending();
    assert_eq!(mcp.json("status", json!({}))["data"]["unread"], 1);
    assert_contains(&mcp.call("acknowledge", json!({"all": true})).unwrap_err(), &["has not been approved"]);
    assert_eq!(inbox(home), ["finished"]);
    talk.decide(&card, true).unwrap();
    talk.until(|seen| seen.cards()[0].status() == CardStatus::Succeeded);
    assert_contains(&mcp.call("acknowledge", json!({"all": true})).unwrap_err(), &["has not been approved"]);
    talk.stop();
    assert!(mcp.call("status", json!({})).is_err());
}

#[test]
#[ignore = "drives the real Claude CLI"]
fn a_remote_session_can_be_named_but_not_acted_on_even_in_full_auto() {
    let (lab, peer) = (Lab::new(), Home::new());
    let home = &lab.home;
    let _collectors = [home.collect(), peer.collect()];
    // The same session on both machines, so that only the name after the id tells them apart.
    let (near, far, asking) = (Claude::live(home, 1), Claude::live(&peer, 1), Claude::live(&peer, 2));
    near.title("Near").status("idle", None);
    far.title("Far").prompt("go").say("Done").status("idle", None);
    let input = json!({"command": "true"});
    asking.prompt("go").call("call", "Bash", input.clone()).status("waiting", Some("permission prompt"));
    let _hook = Hook::ask(&peer, &asking, "Bash", input, Value::Null);
    let prompt = format!("{}@vm-1", text(&prompts(&peer, 1)[0]["id"]));
    pair(home, &peer, "vm-1", &format!("{LOOPBACK} --allow-ack"));
    let (id, item) = eventually(|| {
        let answer = home.json("inbox");
        let item = list(&answer["data"]["items"]).iter().find(|it| it["kind"] == "finished" && it["remote"] == true);
        item.map(|it| (text(&it["session_id"]).to_owned(), it["id"].clone())).ok_or(answer.to_string())
    });
    eventually_eq(|| sessions(&home.json("agents")).iter().any(|it| it["title"] == "Far"), true);
    let client = Client::of(home);
    let talk = client.start(&format!("%say(See `{id}`. Yes, {id}. Not {}@elsewhere.)", &id[..8]));
    let named = talk.idle().entries.remove(1).sessions;
    assert_eq!(named.iter().map(|it| (&it.id, it.title(), it.remote)).collect::<Vec<_>>(), [(&id, "Far", true)]);

    talk.set_trust(Trust::FullAuto, true).unwrap();
    let unread = inbox(&peer);
    for (name, input, why) in [
        ("jump", json!({"session_id": id}), "is on vm-1"),
        ("kill_agent", json!({"session_id": id, "force": true}), "is on vm-1"),
        ("acknowledge", json!({"ids": [item]}), "on this machine"),
        ("answer_prompt", json!({"id": prompt, "decision": "allow"}), "prompt"),
    ] {
        let seen = talk.ask(&format!("%tool(mcp__driga__{name} {input})"));
        let card = seen.cards().pop().unwrap();
        assert!(card.status() == CardStatus::Failed && card.target.is_none(), "{card:?}");
        assert_contains(card.result(), &[why]);
    }
    assert_eq!((sessions(&home.json("agents")).len(), inbox(&peer), prompts(&peer, 1).len()), (3, unread, 1));
}

#[test]
#[ignore = "drives the real Claude CLI"]
fn a_message_to_a_session_asks_in_every_mode_but_full_auto() {
    let lab = Lab::new();
    let (home, terminal) = (&lab.home, lab.open("one", "claude '%say(Shall I?)'"));
    let id = lab.session(|session| session["reason"] == "finished")["id"].take();
    let (_collector, client) = (home.collect(), Client::of(home));
    let (talk, input) = (ready(&client), json!({"session_id": id, "text": "Go on, MARKER"}));
    let sent = || list(&home.json("outbox")["data"]["messages"]).len();
    for (trust, before) in [(Trust::Confirm, 0), (Trust::Auto, 1)] {
        talk.set_trust(trust, false).unwrap();
        let card = propose(&talk, "send_message", input.clone());
        assert!(card.fields.iter().any(|field| field.value == "Go on, MARKER") && sent() == before, "{card:?}");
        assert_eq!(allow(&talk, &card).status(), CardStatus::Succeeded);
    }
    terminal.shows("Go on, MARKER");
    for (trust, after) in [(Trust::Propose, 2), (Trust::FullAuto, 3)] {
        talk.set_trust(trust, true).unwrap();
        let seen = talk.ask(&format!("%tool(mcp__driga__send_message {input})"));
        assert!(!seen.cards().last().unwrap().asked && sent() == after, "{seen:?}");
    }
    assert!(!home.has_stored("Go on, MARKER"));
}
