//! Selection, filtering, the mouse, the draft, and what is watched.

use crossterm::event::{Event, MouseEventKind};
use driga_proto::time::SECOND;
use driga_proto::v1::*;

use super::sample::NOW;
use super::{Sample, Screen};
use crate::keys::MAP;
use crate::link::{Request, Update, Watch};
use crate::state::{Effect, Pane};

fn busy() -> Screen {
    Screen::new(Sample::busy(), (160, 48))
}

fn order(screen: &Screen) -> Vec<&str> {
    screen.app.list(Pane::Sessions).rows.iter().filter_map(|row| row.id.as_deref()).collect()
}

#[test]
fn the_pointer_to_setup_shows_while_it_first_applies_and_never_again() {
    const HINT: &str = "To answer Claude's next prompts here, run `driga setup` in a terminal.";
    let mut screen = Screen::new(Sample::busy(), (80, 24));
    for (hint, is_shown) in [("", false), (HINT, true), (HINT, true), ("", false), (HINT, false)] {
        screen.sample.flow.display_setup_hint = hint.into();
        _ = if is_shown { screen.answer().shows(HINT) } else { screen.answer().lacks(HINT) };
    }
}

#[test]
fn the_selection_follows_its_session_across_changes_and_views() {
    let mut screen = busy();
    screen.press("j").sample.flow.groups.swap(0, 1);
    for keys in ["", "v", "v", "s S"] {
        assert_eq!(screen.answer().press(keys).app.session_id().unwrap(), "callers");
    }
    assert_eq!(screen.text().matches('▸').count(), 1);
}

#[test]
fn a_large_family_is_folded_but_for_who_needs_a_look() {
    let mut screen = busy();
    assert_eq!(order(&screen)[6..], ["pages", "ja", "+pages", "terraform"]);
    assert_eq!(order(screen.shows("6 more workers, 6 working").press("G k enter")).len(), 15);
    assert_eq!(order(screen.press("j j space")).len(), 10);
}

#[test]
fn a_filter_keeps_ancestors_and_never_hides_the_shelf() {
    let mut screen = busy();
    assert_eq!(order(screen.press("/").paste("TEST log").press("enter")), ["auth", "callers", "log"]);
    screen
        .shows("Checkout redesign")
        .press("/ z z enter")
        .shows("Nothing matches")
        .press("esc")
        .shows("Image pipeline");
}

#[test]
fn a_filtered_map_shows_an_overlap_only_with_a_session_that_it_is_about() {
    for (filter, is_shown) in [("rate limiting", true), ("callers", false)] {
        let mut screen = busy();
        screen.shows("changed by 2 sessions").press("/").paste(filter).press("enter");
        match is_shown {
            true => screen.shows("changed by 2 sessions"),
            false => screen.lacks("changed by 2 sessions"),
        };
    }
}

#[test]
fn the_mouse_selects_sorts_and_scrolls() {
    let mut screen = busy();
    assert_eq!(screen.click("Image pipeline").app.session_id().unwrap(), "images");
    assert_eq!(screen.mouse(MouseEventKind::ScrollDown, 10, 30).app.session_id().unwrap(), "pages");
    assert_eq!(order(screen.click("Sessions").click("COST"))[..2], ["pl", "ja"]);
    screen.click("Machines").answer().shows("Resources by session");
}

#[test]
fn only_what_shows_is_watched() {
    let mut screen = Screen::new(Sample::busy(), (80, 24));
    let always = [Watch::Flow, Watch::Status, Watch::Inbox, Watch::Attention, Watch::Conversations];
    assert_eq!(screen.app.watches(), always);
    assert_eq!(screen.press("2").app.watches()[5..], [Watch::Machines, Watch::Orphans, Watch::Cleanup]);
    assert_eq!(screen.press("0 enter").app.watches()[5], Watch::Session("auth".into()));
    assert_eq!(screen.press("esc M j j enter").shows("machine vm-1").app.scope.machine.as_deref(), Some("vm-1"));
}

#[test]
fn a_picture_is_due_only_when_something_in_it_will_change() {
    assert_eq!(busy().app.clock.next_change(), NOW + SECOND, "a prompt is 40 seconds old");
    assert_eq!(
        Screen::new(Sample::empty(), (160, 48)).app.clock.next_change(),
        NOW + 20 * SECOND,
        "a heartbeat is due"
    );
}

#[test]
fn input_and_the_loss_of_focus_are_reported() {
    let mut screen = busy();
    screen.press("j j").wait(SECOND).press("j").input(Event::FocusLost).input(Event::FocusGained).press("j");
    assert_eq!(screen.app.effects, [true, true, false, true].map(|it| Effect::Ask(Request::Attend(it))));
}

#[test]
fn a_draft_outlasts_the_panel_and_a_refusal() {
    let mut screen = Screen::new(Sample { mode: Mode::Snapshot, ..Sample::busy() }, (160, 48));
    screen.press("c").shows("conversations end when you quit").shows("Claude Code");
    screen.press("a shift+enter b alt+enter 1 alt+1 alt+0 esc c");
    let (session_id, project, machine) = (Some("auth".into()), Some("/home/dev/api".into()), Some("laptop".into()));
    let context = Some(ChatContext { page: Some("flow".into()), session_id, project, machine });
    let start = [Request::Start(StartConversationRequest { text: "a\nb\n1".into(), title: "".into(), context })];
    assert_eq!(screen.press("enter").requests(), start);
    screen.update(Update::Unsent { id: None, text: "a\nb\n1".into(), why: "claude is logged out".into() });
    assert_eq!(screen.shows("logged out").press("enter").requests(), start);

    screen.sample = Sample::busy().chatting();
    screen.sample.entries[0].set_state(EntryState::Failed);
    screen.sample.entries[0].text = Some("a\nb\n1".into());
    let conversation = screen.sample.conversations.conversations[0].clone();
    assert_eq!(screen.update(Update::Sent(conversation)).answer().app.chat.draft.lines(), ["a", "b", "1"]);
}

#[test]
fn a_conversation_is_titled_found_in_the_history_and_closed() {
    let mut screen = Screen::new(Sample::busy().chatting(), (160, 48));
    screen.press("c").answer().press("tab T").paste("Tidy up").press("enter").shows("Chat · Tidy up");
    let requests = screen.lacks("Chat · Who is stuck?").press("h i enter").requests();
    assert!(matches!(&requests[..], [Request::Start(it)] if it.title == "Tidy up" && it.text == "hi"), "{requests:?}");

    screen.press("tab h").shows("Who is stuck?").shows("action waiting").press("enter").answer();
    assert_eq!(screen.shows("Chat · Who is stuck?").press("tab X").shows("Close this conversation?").requests(), []);
    assert_eq!(screen.wait(SECOND).press("tab enter").requests(), [Request::CloseConversation("talk".into())]);
}

#[test]
fn chat_goes_to_the_worktree_of_the_selection_and_keeps_each_draft() {
    let mut sample = Sample::busy().chatting();
    let worker = sample.flow.groups[0].rows[1].session.as_mut().unwrap();
    worker.project.as_mut().unwrap().worktree = Some("api-fix".into());
    let mut screen = Screen::new(sample, (160, 48));
    screen.press("c").answer().paste("first draft").shows("api · about Fix flaky auth test");

    // The open conversation neither shows nor is sent a selection in another project.
    screen.click("Image pipeline").answer().lacks("about Image pipeline");
    assert_eq!(screen.app.chat_context(), ChatContext { page: Some("flow".into()), ..ChatContext::default() });
    screen.press("c").answer().shows("works in ~/web").lacks("Chat · Who is stuck?").lacks("first draft");
    screen.paste("second draft").press("esc g c").answer().shows("Chat · Who is stuck?").shows("first draft");

    let requests = screen.press("esc j c").answer().shows("works in api (api-fix)").press("enter").requests();
    let [Request::Start(start)] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!((&*start.text, start.context.as_ref().unwrap().session_id()), ("second draft", "callers"));
}

#[test]
fn chat_about_a_linked_worktree_under_projects_works_in_it() {
    let mut screen = busy();
    screen.press("1").answer().press("j j c").shows("works in web (web-search)");
    assert_eq!(screen.app.chat_context().project(), "/home/dev/web-search");
}

#[test]
fn needs_you_has_the_dead_and_chats_cards_and_the_rest_is_unread() {
    let mut sample = Sample::busy().chatting();
    let done = sample.inbox.items[2].clone();
    let dead = InboxItem { id: "dead".into(), kind: ItemKind::Dead.into(), needs_you: true, ..done.clone() };
    let (decision, decided_in) = (Decision::Allow.into(), Client::Web.into());
    let past = InboxItem { decision, decided_in, ..sample.inbox.items[4].clone() };
    sample.inbox = InboxView { items: vec![done, dead, past], ..InboxView::default() };
    let mut screen = Screen::new(sample, (160, 48));
    let text = screen.press("h").answer().text();
    let parts =
        ["Needs you", "died mid-turn", "1 action waiting", "Unread", "finished", "7 days", "allowed in the browser"];
    assert!(parts.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
    screen.press("esc tab j enter").answer().shows("Action waiting");

    screen.sample.inbox.items.remove(1);
    screen.sample.conversations.conversations.clear();
    screen.answer().shows("Nobody needs you.").shows("Unread");
}

#[test]
fn charts_take_room_only_once_they_have_a_past() {
    let mut screen = busy();
    screen.press("2").answer().shows("24h ago");
    screen.sample.machines.machines[0].history[..47].fill(HealthPoint::default());
    screen.answer().shows("no history yet").shows("34%").lacks("24h ago");
}

#[test]
fn the_shelf_leaves_out_a_worktree_that_does_not_fit() {
    let mut sample = Sample::busy();
    sample.inbox.prompts[0].session.as_mut().unwrap().project.as_mut().unwrap().worktree = Some("api-expiry".into());
    Screen::new(sample.clone(), (160, 48)).shows("api (api-expiry)");
    Screen::new(sample, (80, 24)).lacks("api (");
}

#[test]
fn a_reference_selects_even_a_folded_session() {
    let mut screen = Screen::new(Sample::busy().chatting(), (160, 48));
    assert_eq!(screen.press("1 c").answer().press("tab ]").answer().app.session_id().unwrap(), "de");
    assert_eq!(screen.click("Image pipeline").answer().click("→ de").app.session_id().unwrap(), "de");
}

#[test]
fn a_watch_that_fails_shows_why_and_not_its_old_rows() {
    let mut screen = busy();
    screen.update(Update::Failed(Watch::Flow, "vm-1 is no longer paired".into()));
    screen.shows("vm-1 is no longer paired").lacks("Image pipeline").answer().shows("Image pipeline");
}

#[test]
fn no_place_binds_a_key_twice() {
    for (place, _, bindings) in MAP {
        let keys: Vec<_> = bindings.iter().flat_map(|binding| binding.keys).collect();
        assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len(), "{place:?}");
    }
}

#[test]
fn what_is_not_known_sorts_last_either_way_round() {
    let mut screen = busy();
    let row = &mut screen.sample.flow.groups[0].rows[0];
    row.session = Some(Session { id: "auth".into(), title: Some("Mystery".into()), ..Session::default() });
    screen.answer().click("Sessions");
    for column in ["FOR", "STATE", "PROJECT", "CTX", "TOKENS", "COST"] {
        let first = order(screen.click(column))[0].to_owned();
        assert_eq!(order(&screen).last(), Some(&"auth"), "{column}");
        assert_eq!(order(screen.press("S")).last(), Some(&"auth"), "{column}, reversed");
        assert_ne!(order(&screen)[0], first, "{column}");
    }
}

#[test]
fn the_counts_are_those_of_the_status() {
    let mut screen = busy();
    screen.sample.flow.counts = screen.sample.status.counts;
    screen.sample.status.needs_you = 1;
    screen.sample.status.counts = Some(StateCounts { unknown: 3, ..StateCounts::default() });
    screen.answer().shows("1 needs you · 3 unknown").lacks("3 need you");
}

#[test]
fn a_reader_offers_only_what_the_collector_allows() {
    let mut screen = busy();
    screen.press("enter").shows("J jump  K stop  r copy resume  esc");
    screen.sample.flow.groups[0].rows[0].can_stop = false;
    screen.answer().shows("J jump  r copy resume  esc").press("esc 2").answer();
    screen.press("tab enter").shows("K kill  esc").sample.orphans.orphans[0].refusal = Some("too young".into());
    screen.answer().lacks("K kill").press("esc tab enter").shows("D remove  esc");
    screen.press("esc j enter").shows("not ready").lacks("D remove");
}

#[test]
fn a_filtered_reports_total_says_that_it_is_not_the_rows_sum() {
    let mut screen = Screen::new(Sample::busy(), (80, 24));
    screen.press("3").answer().answer().shows("Total").lacks("unfiltered");
    screen.press("/ a").shows("Total, unfiltered");
}

#[test]
fn a_session_in_a_container_has_no_cut_name_and_no_command_to_copy() {
    let mut sample = Sample::busy();
    let prompts = sample.inbox.prompts.iter_mut();
    prompts.filter_map(|it| it.session.as_mut()).for_each(|it| it.container = Some("api-dev".into()));
    let rows = sample.flow.groups.iter_mut().flat_map(|group| &mut group.rows);
    rows.filter_map(|row| row.session.as_mut()).for_each(|it| it.container = Some("api-dev".into()));
    Screen::new(sample.clone(), (160, 48)).shows("api in api-dev");
    Screen::new(sample, (80, 24)).lacks("api in ").press("enter").shows("J jump  K stop");
}
