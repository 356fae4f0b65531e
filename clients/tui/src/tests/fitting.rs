//! What a narrow window must still show, and where the cursor is.

use driga_proto::v1::{Gap, InboxItem, ItemKind, Project, Quota, Section, StateCounts};

use super::{Sample, Screen};

const NARROW: (u16, u16) = (80, 24);

#[test]
fn needs_you_tells_the_worktrees_of_one_project_apart() {
    let mut sample = Sample::busy();
    for (prompt, worktree) in
        sample.inbox.prompts.iter_mut().zip(["shop-login", "shop-search", "shop-gift-cards", "v2"])
    {
        let project = Project { name: "shop".into(), worktree: Some(worktree.into()), ..Project::default() };
        prompt.session.as_mut().unwrap().project = Some(project);
    }
    Screen::new(sample, NARROW).shows("shop-login").shows("shop-search").shows("gift-cards").shows("shop (v2)");
}

#[test]
fn the_header_keeps_every_count_that_needs_a_look() {
    let mut sample = Sample::busy();
    sample.status.needs_you = 12;
    sample.status.counts = Some(StateCounts { failed: 10, stalled: 11, working: 20, idle: 30, ..Default::default() });
    for width in 80..200 {
        let mut screen = Screen::new(sample.clone(), (width, 24));
        screen.app.is_demo = true;
        screen.draw().shows("12 need you · 10 failed · 11 stalled?").shows("4 History");
    }
    Screen::new(sample, NARROW).shows("20 working · 30 idle · $14.20 today");
}

#[test]
fn cleanup_shows_its_reasons_whole() {
    let mut sample = Sample::busy();
    let reasons = ["session p9dyw0j6 is live in it", "2 uncommitted changes", "1 commit neither merged nor pushed"];
    sample.cleanup.candidates[1].reasons = reasons.map(Into::into).into();
    sample.machines.machines.truncate(1);
    Screen::new(sample.clone(), NARROW).press("2").answer().shows("is live in it (+2 more reasons)");
    for size in [NARROW, (120, 30), (200, 50)] {
        let mut screen = Screen::new(sample.clone(), size);
        screen.press("2").answer().shows(reasons[0]).press("tab tab j");
        reasons.iter().for_each(|reason| _ = screen.shows(reason));
    }
}

#[test]
fn there_is_one_cursor_whatever_has_the_keys() {
    for size in [NARROW, (200, 50)] {
        for keys in ["", "tab", "tab tab", "h", "M", "1", "1 tab", "2", "2 tab", "2 tab tab", "2 tab tab tab", "3"] {
            let mut screen = Screen::new(Sample::busy(), size);
            keys.split_whitespace().for_each(|key| _ = screen.press(key).answer());
            assert_eq!(screen.text().matches('▸').count(), 1, "after {keys:?}:\n{}", screen.text());
        }
    }
}

#[test]
fn needs_you_says_how_to_reach_it() {
    let mut screen = Screen::new(Sample::busy(), NARROW);
    screen.shows("tab moves the cursor here, then y allows and n denies").lacks("▸ ◆ Bash");
    screen.press("tab").shows("▸ ◆ Bash").shows("y allow");
}

#[test]
fn needs_you_keeps_the_name_of_the_file_to_be_edited() {
    for (path, shown) in [("src/a.rs", "  src/a.rs "), ("src/deep/down/in/the/tree/of/modules/b.rs", "/b.rs ")] {
        let mut sample = Sample::busy();
        let edit = &mut sample.inbox.prompts[1];
        (edit.cwd, edit.preview) = (Some("/home/dev/code/api".into()), None);
        edit.fields[0].value = format!("/home/dev/code/api/{path}");
        Screen::new(sample, NARROW).shows(shown);
    }
}

#[test]
fn needs_you_says_in_full_that_sessions_were_cut_off() {
    let mut sample = Sample::empty();
    sample.inbox.items = vec![InboxItem {
        id: "lost".into(),
        kind: ItemKind::CutOff.into(),
        section: Section::Unread.into(),
        detail: Some("12 sessions were cut off".into()),
        ..InboxItem::default()
    }];
    sample.flow.cut_off = 12;
    Screen::new(sample, NARROW)
        .shows("12 sessions were cut off")
        .shows("Press O to restore 12 sessions lost in a crash or a reboot.");
}

#[test]
fn a_dialog_always_shows_the_way_out() {
    for width in [50, 80] {
        for keys in ["enter", "tab enter", "tab j j enter", "tab G enter", "a"] {
            Screen::new(Sample::busy(), (width, 24)).press(keys).answer().shows("esc close");
        }
    }
}

#[test]
fn an_item_names_the_session_that_it_goes_on_to_describe() {
    Screen::new(Sample::busy(), NARROW)
        .press("tab G k enter")
        .answer()
        .shows("Add rate limiting 速度制限  as it is now");
}

#[test]
fn the_help_starts_with_the_keys_of_the_view_behind_it() {
    for (keys, first) in [("?", "allow the prompt"), ("3 ?", "next grouping"), ("4 ?", "search tool calls too")] {
        Screen::new(Sample::busy(), NARROW).press(keys).shows(first);
    }
}

#[test]
fn a_process_s_figures_are_labelled() {
    let mut sample = Sample::busy();
    sample.machines.machines.truncate(1);
    sample.orphans.orphans[0].tree.as_mut().unwrap().ports.clear();
    let mut screen = Screen::new(sample, NARROW);
    screen.press("2").answer().shows("vite pid 4100");
    screen.press("tab enter").shows("pid 4188  ↳ node").shows("up 50m").shows("4% CPU");
}

#[test]
fn quota_keeps_a_short_label_where_the_long_one_does_not_fit() {
    let mut sample = Sample::busy();
    let quota = |agent: &str| Quota { agent: agent.into(), used_percent: 68.0, ..Quota::default() };
    sample.flow.quotas = ["claude", "codex"].map(quota).into();
    assert!((40..=80).any(|width| Screen::new(sample.clone(), (width, 24)).text().contains(" Used: ")));
}

#[test]
fn a_conflict_s_sides_are_stacked_where_their_lines_would_wrap() {
    let line = "const REQUESTS_A_MINUTE: u32 = 100; // for each key";
    let mut sample = Sample::busy();
    let open = |sample: &Sample| {
        let mut screen = Screen::new(sample.clone(), NARROW);
        screen.press("1").answer().press("tab G enter");
        screen
    };
    open(&sample).shows("│ api-quotas");
    sample.overlaps.overlaps[1].hunks[0].sides[0].lines = vec![line.into()];
    open(&sample).shows("┌─ api ─").shows(&format!("12 {line}")).shows("├─ api-quotas ─").shows("12 const LIMIT");
}

#[test]
fn a_blank_line_parts_one_gap_from_the_next() {
    let mut screen = Screen::new(Sample::busy(), NARROW);
    let second = Gap { source: "gemini".into(), message: "cannot be read".into(), fix: "Try again".into() };
    screen.app.known.envelopes.values_mut().for_each(|envelope| envelope.gaps.push(second.clone()));
    let text = screen.press("!").text();
    let row = |words: &str| text.lines().position(|line| line.contains(words)).unwrap();
    assert_eq!(row("cannot be read"), row("driga hooks install") + 2, "{text}");
}
