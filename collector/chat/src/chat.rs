//! A conversation as the service, its watchers and its driver share it.

use std::sync::Arc;
use std::time::Duration;

use driga_agents::chat::tools;
use driga_agents::prompts::OUTDATED;
use driga_model::capture::Policy;
use driga_proto::time::{Millis, now};
use driga_proto::v1::{self, Trust};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::conversation::Conversation;
use crate::host::Host;

#[derive(Clone)]
pub struct Chat {
    state: watch::Sender<Conversation>,
    /// Tells the driver of a message or a decision.
    pub(crate) wake: Arc<Notify>,
}

impl Chat {
    pub fn new(conversation: Conversation) -> Self {
        Self { state: watch::Sender::new(conversation), wake: Arc::default() }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Conversation) -> T) -> T {
        read(&self.state.borrow())
    }

    pub fn summary(&self) -> v1::Conversation {
        self.read(|conversation| conversation.summary(now()))
    }

    pub fn follow(&self) -> watch::Receiver<Conversation> {
        self.state.subscribe()
    }

    /// Applies a change, tells the watchers, and saves what changed.
    pub(crate) fn change<T>(&self, host: &dyn Host, change: impl FnOnce(&mut Conversation) -> T) -> T {
        let mut outcome = None;
        self.state.send_modify(|conversation| {
            let before = (conversation.header.clone(), conversation.full_auto_until);
            outcome = Some(change(conversation));
            let (header, entries) = (conversation.header.clone(), conversation.take_unsaved());
            if !entries.is_empty() || before.0 != header || before.1 != conversation.full_auto_until {
                host.save(header, entries);
            }
        });
        outcome.expect("the closure has run")
    }

    pub(crate) fn restrict(&self, policy: Policy) {
        self.state.send_modify(|conversation| conversation.restrict(policy));
    }

    pub fn rename(&self, host: &dyn Host, title: &str) -> Result<(), Status> {
        self.change(host, |conversation| conversation.rename(title))
    }

    pub fn set_trust(&self, host: &Arc<dyn Host>, trust: Trust, full_auto_for: Millis) -> Result<(), Status> {
        self.read(Conversation::require_open)?;
        let until = (trust == Trust::FullAuto).then(|| now() + full_auto_for);
        self.change(&**host, |conversation| {
            conversation.full_auto_until = until;
            if until.is_none() {
                conversation.header.trust = trust;
            }
            if trust == Trust::Propose {
                conversation.refuse_pending_cards();
            }
        });
        self.wake.notify_one();
        // Full auto ends by the wall clock, which runs during a suspend, or by this timer if the clock is set back.
        if until.is_some() {
            let (chat, host) = (self.clone(), host.clone());
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(full_auto_for.cast_unsigned())).await;
                chat.change(&*host, |conversation| conversation.full_auto_until.take_if(|it| Some(*it) == until));
            });
        }
        Ok(())
    }

    pub async fn decide(&self, host: &dyn Host, card_id: &str, allow: bool) -> Result<(), Status> {
        if let Some((index, card)) = self.read(|conversation| conversation.pending_card(card_id)).filter(|_| allow)
            && let Some(shown) = &card.preview
            && let Some(renewed) =
                tools::preview(&card.tool, card.input(), &card.directory, self.read(|it| it.matching)).await
            && renewed.file_version != shown.file_version
        {
            self.change(host, |conversation| conversation.show_preview(index, renewed));
            return Err(Status::failed_precondition(OUTDATED));
        }
        let decided = self.change(host, |conversation| conversation.decide(card_id, allow, now()));
        self.wake.notify_one();
        decided
    }

    /// Stops the turn, and returns when the processes are gone.
    pub async fn stop(&self, host: &dyn Host, close: bool) {
        self.change(host, |conversation| {
            conversation.stop(now());
            conversation.header.is_closed |= close;
        });
        let _ = self.follow().wait_for(|it| it.driver.is_none() || it.has_process()).await;
    }

    /// Ends the process of a conversation that is idle, to make room for another.
    pub(crate) fn end_idle_process(&self) {
        self.read(|it| it.driver.iter().filter(|_| !it.is_busy()).for_each(CancellationToken::cancel));
    }
}
