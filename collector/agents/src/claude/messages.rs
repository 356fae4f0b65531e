//! Posts a message to the inbox socket that each Claude process listens on, and finds it again in a transcript.
//!
//! Claude decides for itself whether to take what arrives there. Driga sends no token and claims no permission mode,
//! so the user's `crossSessionInbound` setting holds.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use driga_model::evidence::{ID_LENGTH, Presence};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::messages::{Doubts, Handover, Letter, Messages};

/// Claude records this as the `origin.from` of the message's row.
pub const SENDER: &str = "driga";
const OPENING: &str = "From Driga (message ";
/// Claude drops a longer line without a word.
const LONGEST_LINE: usize = 1_000_000;
const PATIENCE: Duration = Duration::from_secs(10);

static DOUBTS: Doubts = Doubts {
    held: "Claude asks in its terminal whether to take it, as it does when permission prompts are bypassed; \
           \"crossSessionInbound\": \"accept\" in Claude's settings skips that question",
    ignored: "it is unconfirmed, and may still arrive while the session runs. \"crossSessionInbound\" in Claude's \
              settings may hold or refuse messages, or this one was declined or came too fast after others",
};

pub struct ClaudeMessages;

#[tonic::async_trait]
impl Messages for ClaudeMessages {
    fn obstacle(&self, presence: &Presence) -> Option<&'static str> {
        if presence.is_scripted {
            Some("a script or another program runs it, and owns its input")
        } else if presence.process.is_none() {
            Some("it runs in a container or as another user, out of Driga's reach")
        } else if presence.message_socket.is_none() {
            Some("it has no inbox for messages, which needs Claude Code 2.1.224 or later")
        } else {
            None
        }
    }

    async fn deliver(&self, Letter { id, text, to, .. }: Letter) -> Result<Handover> {
        // With `session_id`, Claude drops the message if `/clear` has just begun another conversation. With `later`,
        // the message waits if a turn has just begun.
        let message = json!({"role": "user", "content": wrap(&id, &text)});
        let line = json!({"type": "user", "from": SENDER, "session_id": to.native_id, "priority": "later", "message": message});
        let line = format!("{line}\n");
        ensure!(line.len() <= LONGEST_LINE, "it is too long for Claude's inbox");
        let post = async {
            let path = to.message_socket.context("it has no inbox for messages")?;
            let mut socket = UnixStream::connect(path).await.context("Claude's inbox cannot be reached")?;
            let listener = socket.peer_cred()?.pid().map(i32::cast_unsigned);
            ensure!(listener == to.process.map(|it| it.pid), "another process listens at Claude's inbox");
            socket.write_all(line.as_bytes()).await.context("Claude closed its inbox")
        };
        timeout(PATIENCE, post).await.ok().context("Claude does not read its inbox")??;
        Ok(Handover::Posted(&DOUBTS))
    }
}

/// Claude adds words of its own on both sides, and keeps no id but one that is in the text.
fn wrap(id: &str, text: &str) -> String {
    format!("{OPENING}{id}):\n{text}{}", closing(id))
}

fn closing(id: &str) -> String {
    format!("\n(End of message {id}. Answer in this conversation.)")
}

/// The message's id and the user's own text, from the text of the row that records it.
pub fn unwrap(recorded: &str) -> Option<(&str, &str)> {
    let (id, rest) = recorded.split_once(OPENING)?.1.split_at_checked(ID_LENGTH)?;
    let rest = rest.strip_prefix("):\n")?;
    // The reader cuts the end off a very long row.
    Some((id, rest.rsplit_once(&closing(id)).map_or(rest, |(text, _)| text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_found_again_inside_claudes_own_words() {
        let pieces = [OPENING, "abcd1234", "):\n", &closing("abcd1234"), "\n", " ", "größe", "\"", "yes"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let row = format!("Another Claude session sent a message:\n{}\n\nThis came from…", wrap("abcd1234", &text));
            assert_eq!(unwrap(&row), Some(("abcd1234", text.as_str())));
        }
        assert_eq!(unwrap("Another Claude session sent a message:\nFrom Driga (message 日本語"), None);
    }
}
