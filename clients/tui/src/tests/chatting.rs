//! What Chat's panel shows of a conversation, and what stays with each conversation.

use driga_proto::v1::*;

use super::{Sample, Screen};
use crate::link::{Request, Update};

fn chat(change: impl FnOnce(&mut Sample)) -> Screen {
    let mut sample = Sample::busy().chatting();
    sample.entries.pop();
    change(&mut sample);
    let mut screen = Screen::new(sample, (120, 48));
    screen.press("c").answer();
    screen
}

#[test]
fn a_queued_message_comes_after_the_reply_that_is_being_written() {
    let screen = chat(|sample| {
        sample.conversations.conversations[0].set_state(ConversationState::Replying);
        let queued = ChatEntry { index: 3, text: Some("And then?".into()), ..sample.entries[0].clone() };
        sample.entries.push(ChatEntry { state: EntryState::Queued.into(), ..queued });
    });
    let places = ["Only one worker", "● replying", "And then?"].map(|text| screen.text().find(text).unwrap());
    assert!(places.is_sorted(), "{}", screen.text());
}

#[test]
fn a_table_that_is_too_wide_becomes_a_list_and_breaks_no_number() {
    let wide = "| Project | Input | Output | Cached | Cost |\n|-|-|-|-|-|\n| api | 1,234,567 | 22,333,444 | 5,472,099,085 | $1,127.33 |";
    let mut screen =
        chat(|sample| sample.entries[2].text = Some(format!("{wide}\n\nThen:\n\n{}", wide.replace("Cost", "Sum"))));
    screen
        .shows("- Project: api · Input: 1,234,567")
        .shows("22,333,444")
        .shows("5,472,099,085")
        .shows("Sum:")
        .lacks("┌");
    chat(|sample| sample.entries[2].text = Some("| Project | Cost |\n|-|-|\n| api | $1.50 |".into()))
        .shows("│ $1.50 │");
}

#[test]
fn a_result_is_in_words_and_lost_text_names_the_setting() {
    let mut screen = chat(|sample| {
        let card = sample.entries[1].card.as_mut().unwrap();
        (card.result, card.outcome) = (Some(r#"{"schema":2}"#.into()), Some("Acknowledged 2 items.".into()));
        sample.entries[0].text = None;
    });
    screen.press("tab t").shows("Acknowledged 2 items.").lacks("schema").shows("Set `capture_text` to keep text.");
    chat(|_| {}).lacks("capture_text");
}

#[test]
fn a_refusal_and_its_text_stay_with_their_own_conversation() {
    let mut screen = chat(|_| {});
    let refusal = Update::Unsent { id: Some("talk".into()), text: "Go on".into(), why: "the queue is full".into() };
    screen.paste("Go on").press("enter tab N").update(refusal).shows("another conversation was not sent");
    screen.press("tab").lacks("queue is full").lacks("Go on").press("h enter").shows("Go on");
}

#[test]
fn a_conversation_is_renamed() {
    let rename = Request::Rename(RenameConversationRequest { id: "talk".into(), title: "Who is stuck!".into() });
    let mut screen = chat(|sample| sample.conversations.conversations[0].title = Some("Who is stuck".into()));
    assert_eq!(screen.press("f2 ! enter").requests(), [rename]);
}
