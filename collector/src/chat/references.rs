//! Finds the sessions that a reply names.

use anyhow::Result;
use driga_proto::v1::SessionBrief;
use tonic::Status;

use crate::engine::{Handle, Need, Observer};
use crate::evidence::could_be_id;
use crate::views::brief::{brief, recall};
use crate::views::session::find;

const MOST_WORDS: usize = 50;

pub async fn in_reply(engine: &Handle, reply: &str) -> Vec<SessionBrief> {
    let mut words = Vec::new();
    for word in reply.split(|it: char| !it.is_alphanumeric()).filter(|word| could_be_id(word)) {
        if words.len() < MOST_WORDS && !words.iter().any(|known| known == word) {
            words.push(word.to_owned());
        }
    }
    if words.is_empty() {
        return Vec::new();
    }
    let look_up = move |observer: &mut Observer| {
        words.iter().filter_map(|word| session(observer, word).transpose()).collect::<Result<Vec<_>>>()
    };
    engine.ask(Need::default(), look_up).await.unwrap_or_default()
}

/// None unless exactly one session on this machine has such an id.
pub fn session(observer: &mut Observer, id: &str) -> Result<Option<SessionBrief>> {
    let key = match find(observer, id, true) {
        Err(error) if error.is::<Status>() => return Ok(None),
        found => found?,
    };
    recall(observer, key)?.map(|session| brief(observer, key, session.agent())).transpose()
}
