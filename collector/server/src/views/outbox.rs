//! The user's messages, and whether a session can take another.

use std::time::Duration;

use anyhow::Result;
use driga_agents::{recorded_error, recorded_reply};
use driga_model::evidence::State;
use driga_model::state::Session;
use driga_proto::time::timestamp;
use driga_proto::v1::{Delivery, Gap, Mode, OutboxMessage, OutboxQuery, OutboxView, Recipient};

use super::View;
use super::excerpts::Namer;
use super::session::addressee;
use crate::caller::Caller;
use crate::context::Context;
use crate::outbox::{Message, Stage, situation};
use crate::records::Need;
use crate::wire;

pub const QUEUE_NEEDS_COLLECTOR: &str =
    "it is in the middle of a turn, and queueing needs a collector; run `driga setup`";
const OUT_OF_SIGHT: &str = "Driga knows of no terminal that shows this session, so read its reply with `driga log`";

impl View for OutboxQuery {
    type Data = OutboxView;

    fn need(&self) -> Need {
        Need::LIVE
    }

    fn pace(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn build(&self, context: &Context, caller: Caller, _: &mut Vec<Gap>) -> Result<OutboxView> {
        caller.require_user(context, "read the outbox")?;
        let (outbox, namer) = (&context.collector.outbox, Namer::new(context, caller));
        let session = self.session_id.as_deref().map(|id| addressee::find(context, caller, id)).transpose()?;
        let mut messages = match &self.id {
            Some(id) => vec![outbox.find(id)?],
            None => outbox.messages(),
        };
        messages.retain(|message| session.as_ref().is_none_or(|session| session.key == message.session));
        Ok(OutboxView {
            messages: messages
                .iter()
                .map(|it| describe(context, &namer, it, self.id.is_some()))
                .collect::<Result<_>>()?,
            recipient: session.map(|session| recipient(context, &namer, &session)).transpose()?,
        })
    }
}

pub fn recipient(context: &Context, namer: &Namer, session: &Session) -> Result<Recipient> {
    let busy = !situation::is_resting(session) || context.collector.outbox.pending_for(session.key).1;
    let cannot_queue = (busy && context.mode() == Mode::Snapshot).then(|| QUEUE_NEEDS_COLLECTOR.into());
    let last_reply = context.policy().shows_replies().then(|| session.either(recorded_reply, |_| None));
    Ok(Recipient {
        session: Some(namer.brief(session.key, session.agent())?),
        refusal: situation::route(session).err().or(cannot_queue),
        busy,
        can_jump: session.live_presence().and_then(|it| it.process).or(session.host).is_some(),
        last_reply: last_reply.flatten().map(|(text, _)| text),
    })
}

pub fn describe(context: &Context, namer: &Namer, message: &Message, with_reply: bool) -> Result<OutboxMessage> {
    let shows_text = context.policy().shows_replies();
    let (delivery, detail) = match &message.stage {
        Stage::Queued => (Delivery::Queued, None),
        Stage::Posted { doubts, is_held: true, .. } => (Delivery::Held, Some(doubts.held.into())),
        Stage::Handing | Stage::Posted { .. } => (Delivery::Sending, None),
        Stage::Delivered | Stage::Answered { .. } => {
            (Delivery::Delivered, (message.is_out_of_sight && !with_reply).then(|| OUT_OF_SIGHT.into()))
        }
        Stage::Unconfirmed(doubts) => (Delivery::Unconfirmed, Some(doubts.ignored.into())),
        Stage::Withdrawn => (Delivery::Withdrawn, None),
        Stage::Undelivered(why) => (Delivery::Undelivered, Some(why.clone())),
    };
    let mut described = OutboxMessage {
        id: message.key.to_string(),
        session: Some(namer.brief(message.session, &message.agent)?),
        text: message.text.as_deref().filter(|_| shows_text).map(Into::into),
        delivery: delivery.into(),
        detail,
        sent_at: Some(timestamp(message.sent_at)),
        ..OutboxMessage::default()
    };
    if let Stage::Answered { state, reason, reply } = &message.stage {
        described.set_outcome(wire::state(*state));
        described.set_outcome_reason(wire::reason(*reason));
        let transcript = reply.as_deref().filter(|_| with_reply && shows_text);
        described.detail = transcript.filter(|_| *state == State::Failed).and_then(recorded_error).or(described.detail);
        if let Some((text, is_cut)) = transcript.and_then(recorded_reply) {
            (described.reply, described.reply_cut) = (Some(text), is_cut);
        }
    }
    Ok(described)
}
