//! Reads live text from the agents' files on demand. None of it is kept.

use driga_proto::time::timestamp;
use driga_proto::v1;
use serde_json::Value;

use crate::evidence::{Call, Excerpt, Transcript};
use crate::sources::Source;
use crate::sources::reading::Quotes;

fn quotes(transcript: &Transcript, line: Excerpt) -> Quotes {
    let source = Source::named(&transcript.agent).filter(|_| !transcript.gone);
    source.and_then(|source| (source.reader.quote)(&transcript.path, line).ok()).unwrap_or_default()
}

/// The reply, and whether it was cut.
pub fn last_reply(transcript: &Transcript) -> Option<(String, bool)> {
    let quotes = quotes(transcript, transcript.reply?);
    Some((quotes.reply?, quotes.cut))
}

pub fn call(transcript: &Transcript, call: &Call, with_input: bool) -> v1::Call {
    let quotes = if with_input { quotes(transcript, call.line) } else { Quotes::default() };
    let input =
        quotes.inputs.into_iter().find(|(id, input)| *id == call.id && !input.is_empty()).map(|(_, input)| input);
    let fields: Value = input.as_deref().and_then(|input| serde_json::from_str(input).ok()).unwrap_or_default();
    let command = fields["command"].as_str().or(fields["cmd"].as_str()).map(Into::into);
    v1::Call { tool: call.tool.clone(), input, command, cut: quotes.cut, at: call.at.map(timestamp) }
}
