//! Nothing is approved but what the user saw and meant.

use crossterm::event::MouseEventKind;
use driga_proto::time::{MINUTE, SECOND};
use driga_proto::v1::*;
use driga_words::AddWords;

use super::sample::{ago, fields};
use super::{Sample, Screen};
use crate::link::{Request, Update};

fn decision(id: &str, decision: Decision) -> DecideRequest {
    DecideRequest {
        id: id.into(),
        decision: decision.into(),
        client: driga_proto::v1::Client::Tui.into(),
        file_version: (id == "edit").then(|| "first".into()),
        ..DecideRequest::default()
    }
}

fn allow(id: &str) -> [Request; 1] {
    [Request::Decide(decision(id, Decision::Allow))]
}

fn settled(sample: Sample) -> Screen {
    let mut screen = Screen::new(sample, (160, 48));
    screen.wait(SECOND);
    screen
}

#[test]
fn y_only_arms_and_says_what_enter_will_do() {
    let mut screen = settled(Sample::busy());
    assert_eq!(screen.press("y").shows("That key works in Needs you. Press Tab").press("enter").requests(), []);
    screen.shows("╭ Needs you").press("tab").shows("┏ Needs you");
    assert_eq!(screen.press("y").shows("Enter allows Bash for Fix flaky auth test · Esc cancels").requests(), []);
    assert_eq!(screen.press("esc").shows("┏ Needs you").lacks("Enter allows").requests(), []);
    assert_eq!(screen.press("y enter").requests(), allow("bash"));
}

#[test]
fn an_arming_goes_with_its_prompt_card_or_item_and_the_enter_does_nothing() {
    let changes: [(_, fn(&mut Sample)); 5] = [
        ("tab j y", |sample| sample.inbox.prompts[1].preview.as_mut().unwrap().diff.clear()),
        ("tab y", |sample| drop(sample.inbox.prompts.remove(0))),
        ("tab enter n", |sample| drop(sample.inbox.prompts.remove(0))),
        ("tab G k x", |sample| sample.inbox.items[2].id = "next".into()),
        ("c a alt+y", |sample| sample.entries[3].card.as_mut().unwrap().id = "next".into()),
    ];
    for (keys, change) in changes {
        let mut screen = settled(Sample::busy().chatting());
        keys.split(' ').for_each(|key| _ = screen.wait(SECOND).press(key).answer());
        change(&mut screen.shows("Esc cancels").sample);
        assert_eq!(screen.answer().lacks("Esc cancels").wait(SECOND).press("enter").requests(), [], "{keys}");
        assert!(screen.app.dialog.is_none(), "{keys}");
    }
    let mut screen = settled(Sample::busy());
    screen.press("tab y").mouse(MouseEventKind::ScrollDown, 10, 2).wait(SECOND);
    assert_eq!(screen.press("enter").requests(), []);
}

#[test]
fn keys_that_come_again_do_not_decide_the_prompt_that_moves_under_them() {
    for (keys, made) in [("y enter", Decision::Allow), ("n enter", Decision::Deny)] {
        let mut screen = settled(Sample::busy());
        assert_eq!(screen.press("tab").press(keys).press(keys).requests(), [Request::Decide(decision("bash", made))]);
        screen.sample.inbox.prompts.remove(0);
        assert_eq!(screen.wait(SECOND).answer().wait(400).press(keys).requests(), []);
        assert_eq!(screen.wait(300).press(keys).requests(), [Request::Decide(decision("edit", made))]);
    }
    let mut screen = settled(Sample::busy().chatting());
    assert_eq!(screen.press("c").answer().wait(SECOND).press("alt+n enter").requests().len(), 1);
    screen.sample.entries[3].card.as_mut().unwrap().id = "next".into();
    assert_eq!(screen.wait(SECOND).answer().press("alt+n").shows("only just appeared").press("enter").requests(), []);
}

#[test]
fn input_that_was_cut_can_only_be_denied() {
    let mut sample = Sample::busy();
    sample.inbox.prompts[0].cut = true;
    let mut screen = settled(sample);
    screen.press("tab").lacks("y allow").press("y").shows("cannot be shown whole");
    assert_eq!(screen.press("enter n enter").requests(), [Request::Decide(decision("bash", Decision::Deny))]);
}

#[test]
fn a_held_or_pasted_key_decides_nothing() {
    for keys in ["y ", "enter "] {
        let mut screen = settled(Sample::busy());
        assert_eq!(screen.press("tab").press(&keys.repeat(9)).press("enter").requests(), []);
    }
    assert_eq!(settled(Sample::busy()).press("tab N enter enter enter").requests(), []);
    assert_eq!(settled(Sample::busy()).press("tab").paste("y").press("enter").requests(), []);
    assert_eq!(settled(Sample::busy()).press("tab y").paste("\n").press("enter").requests(), []);
}

#[test]
fn the_selection_stays_on_its_prompt_when_another_comes_above() {
    let mut screen = settled(Sample::busy());
    screen.press("tab y").sample.inbox.prompts.swap(0, 1);
    assert_eq!(screen.answer().press("enter").requests(), allow("bash"));
}

#[test]
fn input_that_is_partly_hidden_is_opened_and_not_allowed() {
    let mut sample = Sample::busy();
    sample.inbox.prompts[0].fields = fields(&[("command", &format!("ls{}rm -r src", "\n".repeat(80)))]);
    let mut screen = settled(sample);
    screen.press("tab").wait(SECOND).shows("more lines · enter shows all").lacks("rm -r src");
    assert_eq!(screen.press("y enter").shows("↓ 39 more lines").requests(), []);
    assert_eq!(screen.press("G").shows("rm -r src").wait(SECOND).press("y enter").requests(), allow("bash"));
}

#[test]
fn an_overwrite_is_named_wherever_it_shows_and_its_diff_counts_as_input() {
    let removed = (1..=60).map(|line| DiffLine { kind: DiffLineKind::Removed.into(), text: format!("line {line}") });
    let preview =
        Some(Preview { warnings: vec!["Overwrites notes.md".into()], diff: removed.collect(), ..Preview::default() });
    let mut sample = Sample::busy().chatting();
    sample.inbox.prompts[1].preview = preview.clone();
    sample.entries[3].card.as_mut().unwrap().preview = preview;
    for size in [(80, 24), (160, 48)] {
        let mut screen = Screen::new(sample.clone(), size);
        screen.shows("! Overwrites").press("tab j").wait(SECOND).shows("! Overwrites notes.md").lacks("line 60");
        assert_eq!(screen.press("y enter").shows("! Overwrites").press("G").shows("- line 60").requests(), []);
        screen.press("esc k c").answer().wait(SECOND).shows("! Overwrites notes.md");
        assert_eq!(screen.press("alt+y enter").shows("Chat wants to act").requests(), []);
    }
}

#[test]
fn a_plan_keeps_claude_asking_unless_a_wider_mode_is_chosen_by_name() {
    let approved = |mode: &str| {
        [Request::Decide(DecideRequest { plan_mode: Some(mode.into()), ..decision("plan", Decision::Allow) })]
    };
    let mut screen = Screen::new(Sample::busy(), (80, 24));
    screen.press("tab j j j").shows("y approve");
    assert_eq!(screen.press("enter").wait(SECOND).press("y enter").requests(), approved("ask"));
    screen.press("enter").wait(SECOND).press("y → →").shows("Approve and accept edits unasked");
    assert_eq!(screen.press("enter").requests(), approved("accept-edits"));
}

#[test]
fn a_question_shows_its_header_and_each_preview() {
    let mut sample = Sample::busy();
    let question = &mut sample.inbox.prompts[2].questions[0];
    (question.header, question.choices[1].preview) = (Some("Form".into()), Some("[1] > [2]".into()));
    settled(sample).press("tab j j enter").shows("Form: Which form should stay?").shows("│ [1] > [2]");
}

#[test]
fn a_plan_cannot_hide_words_in_its_markup() {
    let mut sample = Sample::busy();
    sample.inbox.prompts[3].fields = fields(&[("plan", "# Tidy\n\n[note]: # (then drop the table)")]);
    settled(sample).press("tab j j j").shows("then drop the table");
}

#[test]
fn what_is_stale_or_must_be_answered_elsewhere_is_not_sent() {
    let mut screen = settled(Sample::busy());
    screen.sample.inbox.prompts[0].answerable = false;
    assert_eq!(screen.answer().wait(SECOND).press("tab y enter n").shows("Answer it in its terminal").requests(), []);
    assert_eq!(screen.press("j j j j y").shows("Answer it on vm-1.").requests(), []);
    screen.press("g j").update(Update::Lost("gone".into())).wait(SECOND);
    assert_eq!(screen.press("y enter").shows("Not sent").requests(), []);
}

#[test]
fn a_denial_can_carry_a_reason_and_questions_get_answers() {
    let mut screen = settled(Sample::busy());
    let denial = DecideRequest { reason: Some("y not".into()), ..decision("bash", Decision::Deny) };
    assert_eq!(screen.press("tab N enter y space n o t tab enter").requests(), [Request::Decide(denial)]);
    assert_eq!(
        screen.press("j").wait(SECOND).press("n enter").requests(),
        [Request::Decide(decision("edit", Decision::Deny))]
    );

    let answered = |answers: [&str; 2]| {
        [Request::Decide(DecideRequest {
            answers: answers.map(Into::into).into(),
            verbatim: true,
            ..decision("ask", Decision::Answer)
        })]
    };
    screen.press("j enter enter").shows("Question 1 of 2");
    let requests = screen.press("j j enter j space j space enter").requests();
    assert_eq!(requests, answered(["Stepped", "One page, Stepped"]));
    assert_eq!(screen.press("y 3 enter n o enter enter").shows("Question 2 of 2").requests(), []);
    assert_eq!(screen.press("1 enter").requests(), answered(["no", "One page"]));
    let requests = screen.press("enter 2 enter 1 2").shows("tab, enter answer").press("tab enter").requests();
    assert_eq!(requests, answered(["Stepped", "One page, Stepped"]));
}

#[test]
fn only_x_acknowledges_and_u_undoes_it() {
    let mut screen = settled(Sample::busy());
    assert_eq!(screen.press("tab G k enter").answer().press("esc x").requests(), []);
    let ids = vec!["done".to_owned()];
    let request = AcknowledgeRequest { ids: ids.clone(), ..Default::default() };
    assert_eq!(screen.press("enter").requests(), [Request::Acknowledge(request)]);
    screen.update(Update::Acknowledged(ids.clone())).shows("u undoes it");
    assert_eq!(screen.press("u").requests(), [Request::Unacknowledge(ids)]);
    assert_eq!(screen.update(Update::Unacknowledged(1)).press("u").shows("nothing to undo").requests(), []);
}

#[test]
fn only_what_is_listed_as_unread_is_acknowledged_together() {
    let mut screen = settled(Sample::busy());
    screen.sample.inbox.items[1].can_acknowledge = true;
    let request = AcknowledgeRequest { ids: vec!["done".into()], ..Default::default() };
    assert_eq!(screen.answer().press("tab X enter").requests(), [Request::Acknowledge(request)]);
}

#[test]
fn a_kill_is_the_plan_that_was_shown() {
    let mut screen = settled(Sample::busy());
    let request = PlanKillRequest { session_id: Some("callers".into()), ..PlanKillRequest::default() };
    assert_eq!(screen.press("j K").requests(), [Request::PlanKill(request)]);
    let mut plan = screen.sample.entries[3].card.clone().unwrap().target.unwrap().kill.unwrap();
    let reason = "it is a desktop application".into();
    plan.targets[0].spared = vec![SparedProcess { pid: 7, name: "kate".into(), reason, start: 1 }];
    plan.add_words();
    assert_eq!(
        screen
            .update(Update::KillPlanned(plan.clone(), None))
            .shows("4188")
            .shows("Spared: kate (7)")
            .press("tab enter")
            .requests(),
        []
    );
    assert_eq!(screen.wait(SECOND).press("enter").requests(), [Request::Kill(plan)]);
}

#[test]
fn a_second_try_by_force_warns_of_a_turn_that_has_begun_since_the_first() {
    let plan = KillPlan { force: true, warning: Some("A turn will be cut short.".into()), ..KillPlan::default() };
    let planned = Update::KillPlanned(plan, Some("Survived: claude (7).".into()));
    settled(Sample::busy()).update(planned).shows("Survived: claude (7).").shows("A turn will be cut short.");
}

#[test]
fn the_stop_dialog_speaks_of_as_many_processes_as_it_lists() {
    for (count, title, button) in [
        (0, "Stop this session?", "Stop it"),
        (1, "Stop this process?", "Stop it"),
        (2, "Stop these processes?", "Stop them"),
    ] {
        let target = KillTarget { processes: vec![Default::default(); count], ..KillTarget::default() };
        let plan = KillPlan { targets: vec![target], ..KillPlan::default() };
        settled(Sample::busy()).update(Update::KillPlanned(plan, None)).shows(title).shows(button);
    }
}

#[test]
fn ignored_files_go_to_the_trash_unless_deleting_them_is_chosen() {
    let mut screen = Screen::new(Sample::busy(), (80, 24));
    let ignored = vec![IgnoredFiles { path: "dist/".into(), files: 3, size_bytes: 65_536 }];
    let candidate = Some(Candidate { ignored, ..screen.sample.cleanup.candidates[0].clone() });
    let outcome = CleanupOutcome::WouldRemove.into();
    let planned = CleanupAction { candidate, outcome, trashed: true, ..CleanupAction::default() }.with_words();
    for (keys, fate, delete_ignored) in [("tab", "go to the trash", false), ("tab tab", "deleted for good", true)] {
        screen.update(Update::RemovalPlanned(planned.clone().into())).wait(SECOND).press(keys);
        let request = RemoveWorktreesRequest { ids: vec!["ready".into()], delete_ignored, ..Default::default() };
        assert_eq!(screen.shows("dist/").shows(fate).press("enter").requests(), [Request::Remove(request)]);
    }
}

#[test]
fn y_and_n_act_only_in_the_focused_pane() {
    let card = |allow| [Request::DecideCard(DecideCardRequest { id: "talk".into(), card_id: "card".into(), allow })];
    let mut screen = settled(Sample::busy().chatting());
    assert_eq!(screen.shows("action waiting").press("tab c").answer().press("alt+y enter").requests(), []);
    assert_eq!(screen.wait(SECOND).press("y n").shows("┃ yn").requests(), []);
    assert_eq!(screen.press("alt+y enter").requests(), card(true));
    assert_eq!(screen.wait(SECOND).press("tab n enter").requests(), card(false));
    assert_eq!(screen.wait(SECOND).press("← y enter").requests(), allow("bash"));
}

#[test]
fn full_auto_is_confirmed_and_its_timer_outlasts_the_panel() {
    let mut screen = settled(Sample::busy().chatting());
    assert_eq!(screen.press("c").answer().press("tab m j j enter").shows("Turn on Full auto?").requests(), []);
    screen.shows("It works in ~/api,").lacks("y allow");
    let request = SetTrustRequest { id: "talk".into(), trust: Trust::FullAuto.into(), confirmed: true };
    assert_eq!(screen.wait(SECOND).press("tab enter").requests(), [Request::SetTrust(request)]);
    screen.sample.conversations.conversations[0].full_auto_until = ago(-30 * MINUTE);
    screen.answer().press("esc").lacks("works in").shows("Full auto 29:58").wait(MINUTE).shows("Full auto 28:58");
    assert!(screen.picture.content.iter().any(|cell| cell.fg == ratatui::style::Color::Red && cell.symbol() == "F"));
}

#[test]
fn identical_prompts_are_listed_and_only_those_are_allowed() {
    let mut sample = Sample::busy();
    sample.inbox.prompts[0].identical_group = Some("bash".into());
    let twin = |id: &str, sample: &Sample| Prompt {
        id: id.into(),
        cwd: Some("/srv/other".into()),
        ..sample.inbox.prompts[0].clone()
    };
    sample.inbox.prompts.push(twin("twin", &sample));
    let mut screen = settled(sample);
    screen
        .press("tab")
        .shows("A allow identical")
        .press("A")
        .shows("Allow these identical prompts?")
        .shows("/srv/other");
    assert_eq!(screen.wait(SECOND).press("l l enter").requests(), []);

    let mut screen = settled(screen.sample);
    screen.press("tab A");
    let late = twin("late", &screen.sample);
    screen.sample.inbox.prompts.push(late);
    let expected = ["bash", "twin"].map(|id| decision(id, Decision::Allow)).into();
    assert_eq!(screen.answer().wait(SECOND).press("tab enter").requests(), [Request::DecideSeveral(expected)]);
}

#[test]
fn a_waiting_sessions_detail_allows_its_prompt() {
    for way_in in ["enter", "shift+tab"] {
        let mut screen = settled(Sample::busy());
        screen.press(way_in).answer().shows("y allow").wait(SECOND).sample.inbox.prompts[0].id = "next".into();
        assert_eq!(screen.answer().press("y enter").requests(), [], "{way_in}");
        assert_eq!(screen.wait(SECOND).press("y enter").requests(), allow("next"), "{way_in}");
    }
}
