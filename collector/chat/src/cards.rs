//! A tool call's card, from its opening to its result. Its entry is streaming for as long as it is pending or running.

use driga_agents::chat::protocol::Call;
use driga_agents::chat::tools::fields;
use driga_proto::time::{Millis, millis};
use driga_proto::v1::{Card, CardStatus, Decider, EntryKind, EntryState, Preview, Trust};
use tonic::Status;

use crate::conversation::{Conversation, new_id};

const LONGEST_RESULT: usize = 4096;

impl Conversation {
    /// Only the running turn has cards that are pending or running.
    pub(crate) fn cards(&self, status: CardStatus) -> impl Iterator<Item = usize> {
        let turn = self.turn.unwrap_or(self.entries.len())..self.entries.len();
        turn.filter(move |&index| self.card(index).is_some_and(|card| card.status() == status))
    }

    pub(crate) fn card(&self, index: usize) -> Option<&Card> {
        self.entries[index].card.as_ref()
    }

    pub(crate) fn pending_card(&self, id: &str) -> Option<(usize, Card)> {
        self.cards(CardStatus::Pending)
            .find_map(|index| Some((index, self.card(index).filter(|it| it.id == id)?.clone())))
    }

    pub(crate) fn show_preview(&mut self, index: usize, preview: Preview) {
        let card = self.edit_unsaved(index).card.get_or_insert_default();
        (card.fields, card.preview) = (fields(&card.tool, card.input(), Some(&preview)), Some(preview));
    }

    /// Adds a card for a call. `judged` has the fields that say how the call was judged.
    pub(crate) fn open_card(&mut self, call: &Call, judged: Card, now: Millis) -> usize {
        let index = self.add(EntryKind::Tool, state_of(judged.status()), None, now);
        self.entries[index].card = Some(Card {
            id: new_id(),
            tool: call.tool.name().into(),
            fields: fields(call.tool.name(), &call.input, judged.preview.as_ref()),
            input: Some(call.input.clone()),
            directory: self.header.directory.clone(),
            ..judged
        });
        index
    }

    pub(crate) fn settle(&mut self, index: usize, status: CardStatus, by: Decider) {
        let entry = self.edit(index);
        entry.set_state(state_of(status));
        let card = entry.card.get_or_insert_default();
        (card.status, card.decided_by, card.expires_at) = (status.into(), by.into(), None);
    }

    pub(crate) fn record_result(&mut self, index: usize, text: &str, outcome: Option<String>, failed: bool) {
        let open = self.card(index).filter(|card| state_of(card.status()) == EntryState::Streaming);
        let Some(by) = open.map(Card::decided_by) else { return };
        self.settle(index, if failed { CardStatus::Failed } else { CardStatus::Succeeded }, by);
        let card = self.entries[index].card.get_or_insert_default();
        let start = &text[..text.floor_char_boundary(LONGEST_RESULT)];
        (card.result, card.result_cut, card.outcome) = (Some(start.into()), start.len() < text.len(), outcome);
    }

    pub(crate) fn next_expiry(&self) -> Option<(Millis, usize)> {
        self.cards(CardStatus::Pending).filter_map(|index| Some((millis(self.card(index)?.expires_at?), index))).min()
    }

    pub(crate) fn expire_cards(&mut self, now: Millis) {
        while let Some((_, index)) = self.next_expiry().filter(|&(at, _)| at <= now) {
            self.settle(index, CardStatus::Expired, Decider::Expiry);
        }
    }

    /// Propose runs only reads, and no read waits on a card.
    pub(crate) fn refuse_pending_cards(&mut self) {
        for index in self.cards(CardStatus::Pending).collect::<Vec<_>>() {
            self.settle(index, CardStatus::Denied, Decider::Mode);
            self.entries[index].card.get_or_insert_default().set_trust(Trust::Propose);
        }
    }

    pub(crate) fn decide(&mut self, card_id: &str, allow: bool, now: Millis) -> Result<(), Status> {
        self.expire_cards(now);
        let mut cards = (0..self.entries.len()).filter_map(|index| Some((index, self.card(index)?)));
        let (index, card) = cards
            .rfind(|(_, card)| card.id == card_id)
            .ok_or_else(|| Status::not_found("this conversation has no card with that id"))?;
        let past = match (card.status(), card.decided_by()) {
            (CardStatus::Pending, _) => {
                self.settle(index, if allow { CardStatus::Running } else { CardStatus::Denied }, Decider::User);
                return Ok(());
            }
            (CardStatus::Expired, _) => "has expired",
            (CardStatus::Denied, Decider::Mode) => "was denied by Propose mode",
            (CardStatus::Denied, _) => "has been denied already",
            (_, Decider::Unspecified) => "was cut off",
            _ => "has been allowed already",
        };
        Err(Status::failed_precondition(format!("that card {past}")))
    }
}

fn state_of(status: CardStatus) -> EntryState {
    if matches!(status, CardStatus::Pending | CardStatus::Running) { EntryState::Streaming } else { EntryState::Done }
}
