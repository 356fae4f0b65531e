//! Fills in the schema's `display_` fields, so that every client shows the same words and sorts rows the same way.
//!
//! Each is a function of the message's other fields. The collector adds them last, after it has merged paired
//! machines' rows, so they are never stored or sent to a peer.

pub mod chat;
mod checkouts;
mod diffs;
mod inbox;
mod kills;
mod log;
mod orphans;
mod outbox;
mod overlaps;
mod paths;
mod projects;
mod prompts;
pub mod quiet;
pub mod quota;
mod ranks;
mod removals;
mod reopenings;
mod sessions;
mod usage;

use driga_proto::v1::*;

pub trait AddWords {
    /// Sets the `display_` fields of this message, and of the messages inside it.
    fn add_words(&mut self);

    fn with_words(mut self) -> Self
    where
        Self: Sized,
    {
        self.add_words();
        self
    }
}

impl<T: AddWords> AddWords for Option<T> {
    fn add_words(&mut self) {
        self.iter_mut().for_each(T::add_words);
    }
}

impl<T: AddWords> AddWords for Vec<T> {
    fn add_words(&mut self) {
        self.iter_mut().for_each(T::add_words);
    }
}

/// For messages that have no words of their own: the fields that lead to some.
macro_rules! containers {
    ($($message:ident { $($field:ident),* })*) => {$(
        impl AddWords for $message {
            fn add_words(&mut self) {
                $(self.$field.add_words();)*
            }
        }
    )*};
}

containers! {
    Acknowledged { items }
    Card { target }
    CardTarget { prompt, kill }
    CleanupView { candidates, actions }
    FlowGroup { checkout, rows, overlaps }
    FlowRow { session }
    InboxView { items, prompts, quiet, mutes }
    Jumped { session }
    KillPlan { targets }
    Machine { sessions }
    MachinesView { machines }
    OrphansView { orphans }
    OutboxView { messages, recipient }
    OverlapSide { sessions }
    OverlapsView { overlaps }
    PromptsView { prompts }
    Recipient { session }
    Removals { actions }
    Reopening { session }
    ReopenPlan { sessions, uncertain }
    SearchView { sessions }
    SessionLoad { session }
    Unacknowledged { items }
}

impl AddWords for FlowView {
    fn add_words(&mut self) {
        self.groups.add_words();
        quota::add_words_to_all(&mut self.quotas);
        self.display_missing = usage::missing(&self.missing_machines);
        ranks::assign(self.groups.iter_mut().flat_map(|group| &mut group.rows).collect());
    }
}
