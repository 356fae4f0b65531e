//! A secret and a marker go into every text of a conversation. Then all that Driga wrote is searched.

use std::collections::BTreeSet;
use std::fs;

use driga_proto::v1::{CardStatus, ChatContext, EntryKind};
use regex::Regex;
use rustix::process::Signal;
use serde_json::json;

use crate::support::chat::Client;
use crate::support::lab::Lab;

const SECRET: &str = "S3cr3t";

fn marked(kind: &str) -> String {
    format!("MARK{kind}MARK ghp_{}", SECRET.repeat(6))
}

#[test]
#[ignore = "needs the real CLIs"]
fn each_policy_stores_only_its_own_part_of_a_conversation_and_none_is_logged() {
    let marker = Regex::new("MARK([a-z]+)MARK").unwrap();
    for (policy, kept) in [("none", ""), ("titles", "name title"), ("snippets", "message name reply title")] {
        let lab = Lab::new();
        let home = &lab.home;
        home.configure(&format!("capture_text = '{policy}'"));
        let file = home.write("notes.txt", marked("result"));
        let (mut collector, client) = (home.collect(), Client::of(home));
        // The script lies past what a snippet keeps of the message.
        let script = format!(
            "{}\n{}%tool(Bash {}) %say({})",
            marked("message"),
            "word ".repeat(50),
            json!({"command": format!("cat {} # {}", file.display(), marked("input"))}),
            marked("reply")
        );
        let context = ChatContext { page: Some(marked("context")), ..ChatContext::default() };
        for title in [marked("title"), String::new()] {
            let talk = client.try_start(&script, &title, context.clone()).unwrap();
            talk.decide(&talk.pending(), true).unwrap();
            let seen = talk.idle();
            let card = seen.cards()[0];
            assert!(card.status() == CardStatus::Succeeded && card.result().contains(&marked("result")), "{card:?}");
            assert!(card.input().contains("MARKinput") && seen.texts(EntryKind::Reply)[0].contains("MARKreply"));
        }
        let talk = client.start(&format!("Two  spaces, {} %say(Done.)", marked("message")));
        let quoted = talk.idle().conversation.title.unwrap();
        assert_eq!(talk.rename(" \n").unwrap_err().message(), "the title is empty");
        // Saving a title that quotes the first message must not get that message stored as a title.
        assert_eq!(talk.rename(&quoted).unwrap().title(), quoted);
        let talk = client.start("%say(Done.)");
        talk.idle();
        assert!(talk.rename(&marked("name")).unwrap().title().starts_with("MARKnameMARK"));
        // The engine has stored whatever came before a query that it answers.
        assert_eq!(client.list().len(), 4);

        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let stored = || home.files("data").into_iter().map(read).collect::<String>();
        let running = stored();
        collector.signal(Signal::TERM);
        collector.status();
        for (bytes, kept) in [(running, kept), (stored(), kept), (read(home.join("collector.log")), "")] {
            let found: BTreeSet<_> = marker.captures_iter(&bytes).map(|found| found.extract::<1>().1[0]).collect();
            assert_eq!(found, kept.split_whitespace().collect(), "under {policy}");
            assert!(!bytes.contains(SECRET), "under {policy}");
        }
    }
}
