//! Chat's conversations, newest first.

use std::cmp::Reverse;

use anyhow::Result;
use driga_chat::{ById, Chat, Conversation, backends};
use driga_model::capture::Policy;
use driga_model::evidence::unique;
use driga_proto::time::now;
use driga_proto::v1::{ConversationsQuery, ConversationsView, Gap};
use driga_store::chat::KEPT_FOR;
use parking_lot::MappedMutexGuard;

use super::View;
use crate::caller::Caller;
use crate::context::Context;
use crate::records::Need;

impl View for ConversationsQuery {
    type Data = ConversationsView;

    fn need(&self) -> Need {
        Need::LIVE
    }

    fn build(&self, context: &Context, caller: Caller, _: &mut Vec<Gap>) -> Result<Self::Data> {
        let all = all(context, caller)?;
        let mut chats: Vec<_> = all.values().filter(|it| it.read(Conversation::has_begun)).collect();
        chats.sort_by_cached_key(|chat| Reverse(chat.read(|it| it.header.active_at)));
        Ok(ConversationsView {
            conversations: chats.into_iter().map(Chat::summary).collect(),
            backends: backends::list(&context.paths().home, &context.config.chat),
            full_auto_limit: driga_words::chat::time_limit(context.config.chat.full_auto.millis()),
            message_retention: message_retention(context.policy()).into(),
            title_retention: if context.policy() < Policy::Titles { TITLES_ARE_LOST } else { "" }.into(),
        })
    }
}

const TITLES_ARE_LOST: &str = "The title lasts until the collector restarts, because capture_text is \"none\".";

fn message_retention(policy: Policy) -> &'static str {
    if policy < Policy::Snippets {
        "Messages lose their text when the collector restarts. To keep the first 200 characters of each, run `driga \
         config edit` and set `capture_text = \"snippets\"`."
    } else {
        "When the collector restarts, only the first 200 characters of each message are kept. That is the most that \
         `capture_text` allows."
    }
}

/// Every way to a conversation leads through here, so every one checks its caller.
pub fn all(context: &Context, caller: Caller) -> Result<MappedMutexGuard<'_, ById>> {
    caller.require_user(context, "use Chat")?;
    let read_stored = || {
        let stored = context.history.read(|reader| reader.conversations())?.into_iter();
        let project_of = |path: &str| context.project_of(path);
        Ok(stored
            .map(|(header, entries)| Conversation::new(header.under(context.policy()), entries, project_of))
            .collect())
    };
    context.collector.conversations.all(now() - context.history.status().clock_lead - KEPT_FOR, read_stored)
}

pub fn find(context: &Context, caller: Caller, id: &str) -> Result<Chat> {
    let chats = all(context, caller)?;
    Ok(chats[unique("conversation", id, chats.keys())?].clone())
}
