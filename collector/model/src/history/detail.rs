//! What only a reader of the conversation needs to know of a record.

use super::Text;

/// A parser emits these only when [`super::Sink::is_conversation`], so they cost an import nothing.
pub enum Detail<'a> {
    CallResult {
        id: &'a str,
        outcome: Outcome,
        output: Text<'a>,
    },
    /// The call started the worker that has this native id, result id or role.
    CallSpawned {
        id: &'a str,
        worker: &'a str,
    },
    /// Something that the user ran in the agent's terminal, and that asked nothing of the model.
    Command(Text<'a>),
    /// News that the agent was given of a worker or a background command.
    Notice(Text<'a>),
    Compacted,
    Rewound,
    Forked,
    /// The reply that follows in this record is no entry of its own: it repeats one, or the model never wrote it.
    RedundantReply,
    /// The reply that follows in this record is redundant if the parser has missed an earlier one of the same turn.
    PerhapsRedundantReply,
    /// The record was too large to read whole, and its texts were cut.
    Shortened,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Denied,
    /// The call returned, and its work goes on.
    Background,
    /// The user stopped it while it ran.
    Interrupted,
}
