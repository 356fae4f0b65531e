//! What can be done with a prompt, and what to tell the user when nothing can.

use driga_proto::v1::{Client, DecideRequest, Decision, InboxItem, Prompt, Section, SessionBrief};

pub fn can_allow(prompt: &Prompt) -> bool {
    prompt.answerable && !prompt.cut && prompt.input.is_some()
}

pub fn decide(prompt: &Prompt, decision: Decision) -> DecideRequest {
    let (decision, client) = (decision.into(), Client::Tui.into());
    let file_version = prompt.preview.as_ref().map(|preview| preview.file_version.clone());
    DecideRequest { id: prompt.id.clone(), decision, client, file_version, ..DecideRequest::default() }
}

pub fn where_to_answer(session: &Option<SessionBrief>) -> String {
    match session.as_ref().filter(|session| session.remote) {
        Some(session) => format!("Answer it on {}.", session.machine),
        None => "Answer it in its terminal. Press J to go there.".into(),
    }
}

/// What to do about an item, which cannot be allowed or denied.
pub fn advice(item: &InboxItem) -> String {
    match item.section() {
        Section::Prompt | Section::Waiting => where_to_answer(&item.session),
        Section::Quiet if item.is_wait() => where_to_answer(&item.session),
        _ if item.entry_id.is_some() => "Press l to open the conversation at this reply.".into(),
        _ => "There is nothing here to allow or deny.".into(),
    }
}
