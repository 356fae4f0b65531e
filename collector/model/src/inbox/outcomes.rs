//! Items for turns that have finished or failed: one for each message from the user.

use std::sync::Arc;

use driga_time::{MINUTE, Millis, SECOND};

use super::{Inbox, Item, Kind, NEWS_FOR, SETTLE};
use crate::evidence::{Doubt, EntryId, ItemKey, SessionKey, State, Transcript, Turn, digest};
use crate::state::{Session, Sessions, lead_of};

/// A hook reports each failed attempt alike, whether or not another follows.
const RETRY_WITHIN: Millis = 30 * SECOND;
/// A record may reach the disk this long after its own time.
const LATE_WRITE: Millis = 5 * MINUTE;

impl Inbox {
    pub(super) fn update_outcomes(
        &mut self,
        sessions: &Sessions,
        read: &[Arc<Transcript>],
        may_retry: fn(&str) -> bool,
        now: Millis,
    ) {
        let live = |key: &SessionKey| sessions.get(key).filter(|session| session.is_live());
        let current =
            sessions.values().filter(|it| it.is_live()).filter_map(|session| session.transcripts.first().cloned());
        for transcript in read.iter().cloned().chain(current).filter(|transcript| transcript.parent.is_none()) {
            let Some(key) = transcript.session else { continue };
            if self.leads.get(&key).is_none_or(|known| known.active_at <= transcript.active_at) {
                self.leads.insert(key, transcript);
            }
        }
        for (key, transcript) in self.leads.clone() {
            self.close(now, |item| item.session == key && is_superseded(item, &transcript, now));
            let settle = settle_time(&transcript, may_retry(&transcript.agent));
            match live(&key).map(|session| rests_from(session, sessions)) {
                Some(None) => {}
                Some(Some(since)) if (0..settle).contains(&(now - since)) => self.wake_by(since + settle),
                _ => self.complete(key, &transcript, now),
            }
        }
        self.leads.retain(|key, _| live(key).is_some());
        self.announced.retain(|key, _| live(key).is_some());
    }

    /// Turns that the agent starts by itself, as when a background command ends, belong to the user's last message.
    /// They are news only when its item has already been acknowledged.
    fn complete(&mut self, session: SessionKey, transcript: &Transcript, now: Millis) {
        let (kind, outcome) = match transcript.turn {
            Turn::Finished => (Kind::Finished, "finished"),
            Turn::Failed => (Kind::Failed, "failed"),
            Turn::RateLimited => (Kind::RateLimited, "failed"),
            Turn::New | Turn::Open | Turn::Interrupted => return,
        };
        let Some(at) = transcript.turn_at.filter(|at| now - at < NEWS_FOR) else { return };
        let is_late = at >= self.began_at - LATE_WRITE && transcript.modified_at > self.began_at;
        let is_after_clock_went_back = now < self.began_at && (0..LATE_WRITE).contains(&(now - at));
        let is_news = at >= self.began_at || is_late || is_after_clock_went_back;
        let mut key =
            ItemKey(digest(&[&session.0.to_string(), outcome, &transcript.prompted_at.unwrap_or(at).to_string()]));
        if !is_news || self.announced.insert(session, (key, at)) == Some((key, at)) {
            return;
        }
        while let Some(earlier) = self.times_of(key) {
            if earlier.acknowledged_at.is_none_or(|seen_at| seen_at.max(earlier.at) >= at) {
                return;
            }
            key = ItemKey(digest(&[&key.0.to_string()]));
        }
        let reply = transcript.reply.filter(|_| kind == Kind::Finished);
        let reply = reply.map(|locator| EntryId::of_record(&transcript.path, locator));
        self.put(Item {
            key,
            kind,
            at,
            session,
            reply,
            agent: transcript.agent.clone(),
            added_at: now,
            ..Item::default()
        })
    }
}

/// A new message from the user shows that they have seen the earlier result, and a later success undoes a failure.
pub(super) fn is_superseded(item: &Item, transcript: &Transcript, now: Millis) -> bool {
    let succeeded_at = transcript.turn_at.filter(|_| transcript.turn == Turn::Finished);
    // When the clock has gone back, an item is ahead of a transcript that has moved on from it.
    let is_ahead = item.at > now + LATE_WRITE && transcript.turn_at.is_some_and(|at| at <= now);
    let is_older = |time: Option<Millis>| time > Some(item.at) || is_ahead;
    let is_failure = item.kind != Kind::Finished;
    item.is_outcome() && (is_older(transcript.prompted_at) || (is_failure && is_older(succeeded_at)))
}

fn settle_time(transcript: &Transcript, may_retry: bool) -> Millis {
    let may_retry = may_retry || transcript.doubt == Some(Doubt::MayBeRetried);
    if may_retry && matches!(transcript.turn, Turn::Failed | Turn::RateLimited) { RETRY_WITHIN } else { SETTLE }
}

/// Since when nothing has happened in a family, if its lead is at rest.
fn rests_from(lead: &Session, sessions: &Sessions) -> Option<Millis> {
    let family = sessions.values().filter(|session| lead_of(sessions, session).key == lead.key);
    let is_at_rest = matches!(lead.verdict.state, State::Idle | State::Failed);
    is_at_rest.then(|| family.filter_map(Session::active_at).max().unwrap_or_default())
}
