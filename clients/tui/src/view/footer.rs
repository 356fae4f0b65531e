//! The keys that a frame's lower border offers for deciding.

use driga_proto::v1::{InboxItem, ItemKind, Prompt, Reason};
use ratatui::style::Style;

use super::text::*;
use crate::state::{App, Keys, prompts};

/// A key, its style, and what it does.
pub type Key<'a> = (&'a str, Style, String);

pub fn prompt_keys(prompt: &Prompt) -> Vec<Key<'static>> {
    let with_reason = ("N", DANGER, "give a reason");
    let keys: &[_] = match prompt.kind() {
        _ if !prompt.answerable => &[("J", BOLD, "answer it in its terminal")],
        Reason::Question => &[("enter", ACCENT, "answer"), ("n", DANGER, "decline"), with_reason],
        _ if !prompts::can_allow(prompt) => &[("J", BOLD, "read it in its terminal"), ("n", DANGER, "deny")],
        Reason::Plan => &[("y", ACCENT, "approve"), ("n", DANGER, "reject"), with_reason],
        _ if prompt.identical_group.is_some() => {
            &[("y", ACCENT, "allow"), ("A", ACCENT, "allow identical"), ("n", DANGER, "deny"), with_reason]
        }
        _ => &[("y", ACCENT, "allow"), ("n", DANGER, "deny"), with_reason],
    };
    keys.iter().map(|&(key, style, what)| (key, style, what.into())).collect()
}

/// For an item that can be acknowledged.
pub fn item_keys(item: &InboxItem) -> Vec<Key<'static>> {
    let takes_reply = matches!(item.kind(), ItemKind::Finished | ItemKind::Failed | ItemKind::Undelivered);
    let is_in_reach = !item.remote && item.session.as_ref().is_none_or(|it| it.container.is_none());
    let reply = (takes_reply && is_in_reach).then(|| ("a", BOLD, "reply".into()));
    let reopen = match item.kind() {
        ItemKind::Dead if is_in_reach => Some(("o", BOLD, "resume".into())),
        ItemKind::CutOff if !item.remote => Some(("O", ACCENT, "restore".into())),
        _ => None,
    };
    reply.into_iter().chain(reopen).chain([("x", BOLD, "acknowledge".into())]).collect()
}

/// For an item or a prompt. What is muted cannot be snoozed.
pub fn quiet_keys(is_snoozed: bool, is_muted: bool) -> Vec<Key<'static>> {
    let snooze = (!is_muted).then_some(("z", if is_snoozed { "bring back" } else { "snooze" }));
    let keys = snooze.into_iter().chain([("m", if is_muted { "unmute" } else { "mute" })]);
    keys.map(|(key, what)| (key, BOLD, what.into())).collect()
}

/// As many of the first keys as fit beside Esc, which is the way out. The frame that has the focus offers only what
/// works after an arming key or typing.
pub fn within(app: &App, has_focus: bool, mut keys: Vec<Key>, room: usize) -> Spans {
    if let Some(armed) = app.keys.armed().filter(|_| has_focus) {
        keys = vec![("enter", ACCENT.reversed(), armed.intent.label.clone())];
        keys.push(("esc", BOLD, "cancel".into()));
    } else if has_focus && app.keys == Keys::Typing && !app.has_text_box() {
        keys = vec![("esc", CAUTION.bold(), "makes the keys work again".into())];
    }
    let mut keys: Vec<_> = keys.iter().map(|(key, style, what)| (*key, *style, what.as_str())).collect();
    while keys.len() > 1 && columns(&hints(&keys)) > room {
        keys.remove(keys.iter().rposition(|(key, ..)| *key != "esc").unwrap_or(0).max(1));
    }
    hints(&keys)
}
