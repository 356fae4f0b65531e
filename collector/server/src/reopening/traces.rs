//! Works out from the agents' files which sessions were cut off while no collector ran.

use std::cmp::Reverse;

use anyhow::Result;
use driga_host::processes::system;
use driga_model::evidence::{SessionKey, Turn};
use driga_model::state::Session;
use driga_model::terminals::{OFFERED_FOR, TOGETHER};
use driga_proto::time::{self, DAY, MINUTE, Millis};
use rustc_hash::FxHashMap;

use crate::records::Records;

const MOST_UNCERTAIN: usize = 20;

/// The engine's offers, without those that have been used since. The engine reads no large transcript to see that.
pub fn still_offered(records: &Records) -> Result<Vec<SessionKey>> {
    let mut offered = Vec::new();
    for key in records.terminals.cut_off.iter().map(|it| it.session) {
        let prompted_at = records.recall(key)?.and_then(|session| session.transcript()?.prompted_at);
        offered.extend(records.terminals.runs.of(key).filter(|run| !run.is_outdated_by(prompted_at)).map(|_| key));
    }
    Ok(offered)
}

/// The sessions that were cut off, and those that may have been. Both lists leave out those that are `offered` already.
pub fn find(records: &Records, offered: &[SessionKey]) -> Result<(Vec<SessionKey>, Vec<SessionKey>)> {
    let since = time::now() - OFFERED_FOR;
    let sessions = records.sessions_since(since)?;
    let histories = records
        .history_roots
        .iter()
        .filter_map(|(source, root)| Some((source.name(), source.reopening()?.last_typed(root))));
    let typed: FxHashMap<_, _> = histories
        .flat_map(|(agent, all)| all.into_iter().map(move |(id, it)| (SessionKey::of(agent, &id), it)))
        .collect();
    let has_status_file =
        |session: &Session| session.presence.as_ref().is_some_and(|it| !it.is_scripted && !it.is_unseen);
    let unseen = sessions.values().filter_map(|session| {
        let transcript = session.surviving_transcript().filter(|it| it.has_conversation() && it.parent.is_none())?;
        let at =
            transcript.active_at.filter(|&at| at > since && !session.is_live() && session.placement().is_none())?;
        // Only an interactive session has anything typed in it.
        let is_left_open = typed.get(&session.key).map_or(has_status_file(session), |it| !it.ended(Some(at)));
        let was_seen = records.terminals.runs.covers(session.key, at, &records.stops);
        (is_left_open && !was_seen).then_some((session, transcript, at))
    });
    let mut unseen: Vec<_> = unseen.collect();
    unseen.sort_by_key(|&(session, _, at)| (Reverse(at), session.key));

    // The last time that several sessions recorded their exits at once.
    let exits: Vec<Millis> = unseen.iter().filter(|(_, transcript, _)| transcript.closed).map(|&(.., at)| at).collect();
    let hung_up_at = exits.windows(2).find(|pair| pair[0] - pair[1] <= TOGETHER).map(|pair| pair[0]);
    let newest = unseen.first().map_or(0, |&(.., at)| at);
    let (mut cut_off, mut uncertain) = (Vec::new(), Vec::new());
    for (session, transcript, at) in unseen {
        if offered.contains(&session.key) || records.stops.of(session.key) >= Some(at - MINUTE) {
            continue;
        }
        let is_certain = match transcript.closed {
            true => hung_up_at.is_some_and(|moment| (0..=3 * TOGETHER).contains(&(moment - at))),
            false => has_status_file(session) || (transcript.turn == Turn::Open && at < system::booted_at()),
        };
        if is_certain {
            cut_off.push(session.key);
        } else if newest - at < DAY && (!transcript.closed || hung_up_at < Some(at)) && uncertain.len() < MOST_UNCERTAIN
        {
            uncertain.push(session.key);
        }
    }
    Ok((cut_off, uncertain))
}
