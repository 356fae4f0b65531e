//! Snoozing and muting.

use driga_proto::time::{HOUR, timestamp};
use driga_proto::v1::*;

use super::{NOW, Sample, Screen};
use crate::link::{QuietRequest, Request, Update};

#[test]
fn the_keys_only_arm_and_what_they_did_can_be_undone() {
    let mut screen = Screen::new(Sample::busy(), (100, 30));
    assert_eq!(screen.press("z").shows("That key works in Needs you").press("enter").requests(), []);
    assert_eq!(screen.press("tab G k z").shows("for an hour").requests(), []);
    let ids = vec!["done".to_owned()];
    assert_eq!(screen.press("enter").requests(), [Request::Quiet(QuietRequest::Snooze(ids.clone()))]);
    let undo = QuietRequest::Unsnooze(ids);
    screen.update(Update::Quieted { sentence: "Snoozed.".into(), undo: Some(undo.clone()) }).shows("u undoes it");
    assert_eq!(screen.press("u").requests(), [Request::Quiet(undo)]);

    assert_eq!(screen.press("tab shift+tab m").shows("Enter mutes").requests(), []);
    let target = MuteTarget::of_session(&screen.app.session_id().unwrap());
    assert_eq!(screen.press("enter").requests(), [Request::Quiet(QuietRequest::Mute(target))]);
}

#[test]
fn what_is_put_away_is_a_count_until_the_history_lists_it() {
    let mut sample = Sample::busy();
    let inbox = &mut sample.inbox;
    inbox.items.retain(|item| item.id == "done");
    inbox.prompts.truncate(1);
    inbox.prompts[0].muted = true;
    (inbox.items[0].snoozed_until, inbox.items[0].section) = (Some(timestamp(NOW + HOUR)), Section::Quiet.into());
    let project = Project { name: "api".into(), path: "/api".into(), worktree: None };
    inbox.mutes.push(MuteRule { project: Some(project), machine: "laptop".into(), ..MuteRule::default() });
    inbox.quiet = Some(QuietCounts { snoozed_items: 1, muted_items: 1, mutes: 1, ..QuietCounts::default() });
    let mut screen = Screen::new(sample, (120, 30));
    screen.shows("Nobody needs you.").shows("1 snoozed · 1 muted (1 item) · h lists them").lacks("snoozed until");
    assert_eq!(screen.press("tab y enter tab shift+tab X enter").requests(), []);

    screen.press("h").answer().shows("Snoozed and muted").shows("snoozed until").shows("project api");
    let unmute = QuietRequest::Unmute(MuteTarget::of_project("/api", "laptop"));
    assert_eq!(screen.press("esc h").answer().press("G m enter").requests(), [Request::Quiet(unmute)]);
    assert_eq!(screen.press("k z enter").requests(), [Request::Quiet(QuietRequest::Unsnooze(vec!["done".into()]))]);
}
