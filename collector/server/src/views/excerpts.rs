//! Lines of live text for lists: a first message, what a call is doing, and the start of a completion's reply.
//!
//! They go only in `display_` fields, which reach neither JSON nor a peer, and only for a caller that may read
//! conversations.

use std::cell::{LazyCell, OnceCell};

use anyhow::Result;
use driga_agents::conversation::{Amount, Conversation, Position};
use driga_agents::prompts::call_input::{fields, summary};
use driga_agents::recorded_input;
use driga_model::evidence::{SessionKey, State};
use driga_model::inbox::Item;
use driga_model::state::Session;
use driga_proto::time::{SECOND, millis};
use driga_proto::v1::{self, InboxItem, LogEntry, LogKind, SessionBrief};

use crate::caller::Caller;
use crate::context::Context;
use crate::excerpt_cache::{Excerpt, Source};
use crate::records::naming::{brief, title};

/// Of the sessions that are gone and the items in the history, only this many cost a read of their files.
const MOST_FROM_THE_PAST: usize = 200;
/// Commands and marks may come before the first message.
const OPENING_ENTRIES: usize = 12;

/// Names sessions as their rows do: an untitled one by its first message, if the caller may read that.
pub struct Namer<'a> {
    context: &'a Context,
    caller: Caller,
    may_read: OnceCell<bool>,
}

impl<'a> Namer<'a> {
    pub fn new(context: &'a Context, caller: Caller) -> Self {
        Self { context, caller, may_read: OnceCell::new() }
    }

    pub fn brief(&self, key: SessionKey, agent: &str) -> Result<SessionBrief> {
        let mut brief = brief(self.context, key, agent)?;
        if brief.title.is_none() && self.may_read() {
            add_to_brief(self.context, &mut brief, key)?;
        }
        Ok(brief)
    }

    pub fn name(&self, session: &Session) -> Option<String> {
        let role = || session.either(|transcript| transcript.role.clone(), |presence| presence.role.clone());
        title(self.context, session)
            .or_else(role)
            .or_else(|| self.may_read().then(|| first_message(self.context, session))?)
    }

    fn may_read(&self) -> bool {
        *self.may_read.get_or_init(|| self.caller.require_conversations(self.context).is_ok())
    }
}

pub fn add_to_sessions(context: &Context, caller: Caller, described: &mut [v1::Session], sessions: &[(&Session, u32)]) {
    let may_read = LazyCell::new(|| caller.require_conversations(context).is_ok());
    for (index, (shown, (session, _))) in described.iter_mut().zip(sessions).enumerate() {
        if shown.title.is_none() && shown.role.is_none() && (shown.live || index < MOST_FROM_THE_PAST) && *may_read {
            shown.display_first_message = first_message(context, session);
        }
        if session.verdict.state == State::Working && session.verdict.call.is_some() && *may_read {
            shown.display_activity = activity(context, session).unwrap_or_default();
        }
    }
}

/// The caller must have been checked.
pub fn add_to_brief(context: &Context, brief: &mut SessionBrief, key: SessionKey) -> Result<()> {
    if brief.title.is_none() && brief.role.is_none() {
        brief.display_first_message = context.recall(key)?.and_then(|session| first_message(context, &session));
    }
    Ok(())
}

pub fn add_to_prompts(context: &Context, caller: Caller, prompts: &mut [v1::Prompt]) {
    let may_read = LazyCell::new(|| caller.require_conversations(context).is_ok());
    let leads = prompts.iter_mut().filter_map(|prompt| prompt.session.as_mut());
    for lead in leads.filter(|lead| lead.title.is_none() && *may_read) {
        let session = context.sessions.values().find(|session| session.key.to_string() == lead.id);
        lead.display_first_message = session.and_then(|session| first_message(context, session));
    }
}

pub fn add_to_items(context: &Context, caller: Caller, described: &mut [InboxItem], items: &[Item]) -> Result<()> {
    if items.is_empty() || caller.require_conversations(context).is_err() {
        return Ok(());
    }
    let wanted = items.iter().filter(|item| item.is_unread()).count() + MOST_FROM_THE_PAST;
    for (shown, item) in described.iter_mut().zip(items).take(wanted) {
        if let Some(session) = &mut shown.session {
            add_to_brief(context, session, item.session)?;
        }
        if let Some(reply) = own_reply(context, item) {
            (shown.entry_id, shown.display_reply) = (Some(reply.entry_id), reply.text);
        }
    }
    Ok(())
}

/// A path inside the session's directory is shown from there.
pub fn relative_to<'a>(session: &Session, text: &'a str) -> &'a str {
    session.cwd().and_then(|cwd| text.strip_prefix(cwd.as_str())?.strip_prefix('/')).unwrap_or(text)
}

/// The caller must have been checked.
pub fn first_message(context: &Context, session: &Session) -> Option<String> {
    session
        .transcripts
        .iter()
        .find_map(|transcript| transcript.prompted_at)
        .filter(|_| is_readable(context, session))?;
    let read = || {
        let entries = entries(session, Position::Start, OPENING_ENTRIES);
        let first = entries.into_iter().find(|entry| entry.kind() == LogKind::Message)?;
        Excerpt::new(first.id, &first.text)
    };
    context.collector.excerpts.get(session.key, Source::FirstMessage, read).map(|excerpt| excerpt.text)
}

fn activity(context: &Context, session: &Session) -> Option<String> {
    let (transcript, call) = (session.transcript()?, session.verdict.call.as_ref()?);
    let read = || {
        let input = recorded_input(transcript, call).0?;
        Excerpt::new(String::new(), relative_to(session, &summary(&input, &fields(&input, &[]))))
    };
    context.collector.excerpts.get(session.key, Source::Call(call.id.clone()), read).map(|excerpt| excerpt.text)
}

fn own_reply(context: &Context, item: &Item) -> Option<Excerpt> {
    let id = item.reply?;
    let read = || {
        let session = context.recall(item.session).ok()?.filter(|it| is_readable(context, it))?;
        let reply = entries(&session, Position::From(id), 1).pop()?;
        // In a file that was rewritten, the same place may hold something later.
        let is_own = reply.kind() == LogKind::Reply && reply.at.map(millis) <= Some(item.at + SECOND);
        is_own.then(|| Excerpt::new(reply.id, &without_markup(&reply.text)))?
    };
    context.collector.excerpts.get(item.session, Source::Reply(id, item.at), read)
}

/// A list must not wait for a file in a root that hangs.
fn is_readable(context: &Context, session: &Session) -> bool {
    let unreadable = &context.history.status().unreadable;
    !session.transcripts.iter().any(|it| it.path.ancestors().skip(1).any(|above| unreadable.contains_key(above)))
}

fn entries(session: &Session, position: Position, entries: usize) -> Vec<LogEntry> {
    let Some(agent) = driga_agents::named(session.agent()).filter(|agent| !agent.is_spooled()) else {
        return Vec::new();
    };
    let page = Conversation::new(agent, &session.transcripts).page(position, Amount { entries, details: false });
    page.unwrap_or_default().entries.into_iter().map(|entry| entry.shown).collect()
}

/// Drops the commonest Markdown, which is only noise on one line.
fn without_markup(reply: &str) -> String {
    let lines: Vec<_> = reply.lines().map(|line| line.trim_start_matches('#')).collect();
    lines.join(" ").replace("**", "").replace('`', "")
}
