//! What a narrow window must still show, and where the cursor is.

use driga_proto::v1::{Project, StateCounts};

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
