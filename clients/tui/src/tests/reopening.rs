use driga_proto::time::SECOND;
use driga_proto::v1::{ReopenPlan, ReopenRequest, Reopening};

use super::{Sample, Screen};
use crate::link::{Request, Update};

#[test]
fn restoring_skips_permissions_only_from_its_own_button() {
    let session = |id: &str, skips: Option<&str>| Reopening {
        id: id.into(),
        options: format!("--add-dir=/{id}"),
        skipping_options: skips.map(Into::into),
        ..Reopening::default()
    };
    let plan = ReopenPlan {
        sessions: vec![session("a", None), session("b", Some("--yolo"))],
        uncertain: vec![session("c", None)],
        has_tmux: true,
    };
    let ids = |letters: &str| letters.chars().map(String::from).collect::<Vec<_>>();
    let reopen = |all, skipping| {
        vec![Request::Reopen(ReopenRequest { ids: ids(all), skipping_ids: ids(skipping), ..Default::default() })]
    };
    for (keys, expected) in [
        ("enter", Vec::new()),
        ("tab enter", reopen("ab", "")),
        ("tab tab enter", reopen("ab", "b")),
        ("tab tab tab enter", reopen("abc", "")),
        ("tab tab tab tab enter", vec![Request::DismissRestore(ids("abc"))]),
    ] {
        let mut screen = Screen::new(Sample::busy(), (80, 24));
        assert_eq!(screen.press("O").requests(), [Request::PlanRestore]);
        screen
            .update(Update::ReopeningPlanned { plan: plan.clone(), is_restore: true })
            .shows("It ran with --yolo")
            .shows("with --add-dir=/a")
            .shows("[ Reopen ] [ Reopen, skip permissions ] [ Reopen all ]")
            .shows("[ Dismiss ]");
        assert_eq!(screen.wait(SECOND).press(keys).requests(), expected, "{keys}");
    }
}

#[test]
fn the_command_that_attaches_shows_whole_at_80_columns() {
    let command = "tmux -S /tmp/tmux-1000/second attach -t billing-service";
    let text = format!("Reopened 2 sessions in tmux. Attach with: {command}");
    let mut screen = Screen::new(Sample::busy(), (80, 24));
    screen.update(Update::Notice(driga_connect::Tone::Good, text)).shows("Reopened 2 sessions").shows(command);
    screen.wait(600 * SECOND).lacks(command);
}

#[test]
fn without_tmux_the_dialog_asks_nothing() {
    let session = Reopening { command: Some("claude --resume 0a35".into()), ..Reopening::default() };
    let plan = ReopenPlan { sessions: vec![session], ..ReopenPlan::default() };
    Screen::new(Sample::busy(), (80, 24))
        .update(Update::ReopeningPlanned { plan, is_restore: false })
        .shows("How to resume this session")
        .shows("Run this command")
        .shows("claude --resume 0a35");
}
