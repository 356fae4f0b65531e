//! Moves items to the history, and back.

use std::sync::Arc;

use anyhow::Result;
use driga_engine::Acknowledgment;
use driga_fleet::{IdKind, Peer, Place};
use driga_model::evidence::unique;
use driga_model::inbox::Item;
use driga_model::refusal::{Cause, Refusal};
use driga_proto::time::Millis;
use driga_proto::v1::{AcknowledgeRequest, Acknowledged, Envelope, Gap, InboxItem, Mode, Unacknowledged};
use driga_proto::{gap, time};
use driga_store::Items;
use driga_words::AddWords;
use tonic::{Code, Status};

use crate::caller::Caller;
use crate::context::{Collector, Context};
use crate::errors::{is_not_found, refused, status_of};
use crate::records::Need;
use crate::records::filter::Filter;
use crate::views::inbox::{describe, outline, remote_items};
use crate::views::{session, with_envelope};

/// An id may be that of an item in the history.
pub const NEED: Need = Need { stored: true, ..Need::FRESH };

/// What is left for paired machines to do.
#[derive(Default)]
pub struct Remote {
    pub items: Vec<InboxItem>,
    pub gaps: Vec<Gap>,
    pub waits_left: u32,
    /// The request names a paired machine, so this one's waits do not count.
    pub is_alone: bool,
}

/// Splits a request into what is for this machine and what is for others. It fails if any of the latter is refused.
pub fn divide(
    context: &Context,
    caller: Caller,
    mut request: AcknowledgeRequest,
) -> Result<(AcknowledgeRequest, Remote)> {
    caller.require_user(context, "acknowledge")?;
    request.ids = request.ids.iter().map(|name| id_for(context, name, Wanted::Unread)).collect::<Result<_>>()?;
    let mut remote = Remote::default();
    let peers = if context.mode() == Mode::Collector { context.collector.fleet.peers() } else { Vec::new() };
    for prefix in if peers.is_empty() { Vec::new() } else { std::mem::take(&mut request.ids) } {
        let here = unique("item", &prefix, context.inbox.unread().map(|item| item.key)).map_err(refused);
        match context.collector.fleet.locate(IdKind::Item, &prefix, here) {
            Ok(Place::There(peer, id)) => remote.items.push(peer.item_to_acknowledge(&id)?),
            Err(status) if status.code() != Code::NotFound => return Err(status.into()),
            _ => request.ids.push(prefix),
        }
    }
    let names_a_peer = request.machine.as_ref().is_some_and(|name| context.collector.fleet.peer(name).is_some());
    let mut waits = Vec::new();
    for peer in peers.iter().filter(|peer| peer.is_selected_by(request.machine.as_deref())) {
        let mut unread = remote_items(peer, &context.quiet);
        unread.retain(|item| !item.is_quiet());
        waits.extend(unread.extract_if(.., |item| item.is_wait()).filter(|wait| !wait.ack_pending));
        match peer.require_ack_grant() {
            _ if !request.all => {}
            Err(refusal) if names_a_peer => return Err(refusal.into()),
            Err(refusal) if !unread.is_empty() => {
                remote.gaps.push(gap("fleet", refusal.message(), format!("Acknowledge on {}", peer.name())));
            }
            _ => remote.items.extend(unread),
        }
    }
    remote.items.sort_by(|one, other| one.id.cmp(&other.id));
    remote.items.dedup_by(|one, other| one.id == other.id);
    waits.retain(|wait| remote.items.iter().all(|item| item.id != wait.id));

    if names_a_peer {
        (request.all, request.machine) = (false, None);
    }
    Ok((request, Remote { waits_left: waits.len() as u32, is_alone: names_a_peer, ..remote }))
}

pub async fn acknowledge(
    collector: &Arc<Collector>,
    caller: Caller,
    request: AcknowledgeRequest,
) -> Result<(Envelope, Acknowledged), Status> {
    let items = collector.run(NEED, move |context| select(context, caller, &request)).await?;
    let now = time::now();
    let items = change(collector, items, |item| (item.acknowledged_at.or(Some(now)), false)).await?;
    let report = move |context: &Context| {
        let waits_left = in_sight(context).filter(|item| item.is_wait()).count() as u32;
        Ok(Acknowledged { items: describe(context, &items, false)?, waits_left })
    };
    collector.run(Need::default(), with_envelope(report)).await
}

/// The unread items that are neither snoozed nor muted.
fn in_sight(context: &Context) -> impl Iterator<Item = &Item> {
    context.inbox.unread().filter(|item| !outline(context, item).is_quiet())
}

fn select(context: &Context, caller: Caller, request: &AcknowledgeRequest) -> Result<Vec<Item>> {
    caller.require_user(context, "acknowledge")?;
    require_collector(context)?;
    Filter::new(context, None, request.machine.as_deref())?;
    let mut items: Vec<_> = in_sight(context).filter(|item| request.all && !item.is_wait()).cloned().collect();
    for prefix in &request.ids {
        let needs_answer = |id| {
            let message = format!(
                "{id} needs an answer and cannot be acknowledged; see `driga prompts`, or `driga inbox jump {id}`"
            );
            Status::failed_precondition(message).into()
        };
        let item = match (find(context, prefix), context.prompts.find(prefix)) {
            (Err(_), Ok(prompt)) => return Err(needs_answer(prompt.key)),
            (item, _) => item?,
        };
        if item.is_unread() && !item.can_acknowledge() {
            return Err(needs_answer(item.key));
        }
        items.extend((!items.contains(&item)).then_some(item));
    }
    Ok(items)
}

/// What undoing would bring back, here and on paired machines.
#[derive(Default)]
pub struct Undo {
    pub local: Vec<String>,
    pub remote: Vec<(Arc<Peer>, String)>,
}

/// Finds each item's machine, and refuses all if it can tell that one cannot return.
pub fn plan_undo(context: &Context, caller: Caller, prefixes: &[String]) -> Result<Undo> {
    caller.require_user(context, "undo an acknowledgment")?;
    require_collector(context)?;
    let mut undo = Undo::default();
    for prefix in prefixes {
        let prefix = &id_for(context, prefix, Wanted::LastAcknowledged)?;
        let here = find(context, prefix).map(|item| item.key).map_err(status_of);
        match context.collector.fleet.locate(IdKind::Item, prefix, here)? {
            Place::Here(key) => undo.local.push(key.to_string()),
            Place::There(peer, id) => {
                peer.require_ack_grant()?;
                undo.remote.push((peer, id));
            }
        }
    }
    returnable(context, &undo.local)?;
    Ok(undo)
}

/// Brings local items back. The user has seen them, so they alert no more.
pub async fn undo(
    collector: &Arc<Collector>,
    caller: Caller,
    prefixes: Vec<String>,
) -> Result<(Envelope, Unacknowledged), Status> {
    let select = move |context: &Context| {
        caller.require_user(context, "undo an acknowledgment")?;
        returnable(context, &prefixes)
    };
    let items = collector.run(NEED, select).await?;
    let items = change(collector, items, |item| (None, item.acknowledged_at.is_some())).await?;
    let report = move |context: &Context| Ok(Unacknowledged { items: describe(context, &items, false)? });
    collector.run(Need::default(), with_envelope(report)).await
}

fn returnable(context: &Context, prefixes: &[String]) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for prefix in prefixes {
        let item = find(context, prefix)?;
        let session = context.recall(item.session)?.unwrap_or_default();
        if !item.is_unread() && context.inbox.is_over(&item, &context.sessions, session.transcript(), time::now()) {
            let message = format!("{} is no longer current, so it stays in the history", item.key);
            return Err(Status::failed_precondition(message).into());
        }
        items.extend((!items.contains(&item)).then_some(item));
    }
    Ok(items)
}

fn require_collector(context: &Context) -> Result<(), Status> {
    let message = "acknowledging needs a collector to remember it; run `driga setup`";
    if context.mode() == Mode::Snapshot { Err(Status::failed_precondition(message)) } else { Ok(()) }
}

/// Changes all of the items durably, or none of them. `edit` gives an item's new time, and whether to silence it.
async fn change(
    collector: &Collector,
    items: Vec<Item>,
    edit: impl Fn(&Item) -> (Option<Millis>, bool),
) -> Result<Vec<Item>, Status> {
    let changes = |edit: &dyn Fn(&Item) -> _| {
        items
            .iter()
            .map(|item| (item.clone(), edit(item)))
            .map(|(item, (at, silence))| Acknowledgment { item, at, silence })
            .collect()
    };
    let (wanted, as_before): (Vec<_>, Vec<_>) = (changes(&edit), changes(&|item| (item.acknowledged_at, false)));
    let changed = collector.source.engine.acknowledge(wanted).await.map_err(refused)?;
    if let Err(error) = collector.source.history.commit().await {
        collector.source.engine.acknowledge(as_before).await.map_err(refused)?;
        return Err(status_of(error));
    }
    Ok(changed)
}

/// Which of a session's items its name stands for.
enum Wanted {
    Unread,
    LastAcknowledged,
}

/// Replaces a name for a session with the id of its item. Anything else is returned as it is.
fn id_for(context: &Context, name: &str, wanted: Wanted) -> Result<String> {
    let history = || context.history.read(|reader| reader.items(Items::ALL));
    let starts_id = |item: &Item| item.key.to_string().starts_with(&name.to_lowercase());
    let starts_past_id = || history().is_ok_and(|items| items.iter().any(starts_id));
    // The history holds so many ids that one may start with any short word.
    if context.inbox.unread().any(starts_id) || (session::named_in_words(context, name).is_empty() && starts_past_id())
    {
        return Ok(name.into());
    }
    let key = match session::find(context, name, true) {
        Err(error) if is_not_found(&error) => return Ok(name.into()),
        key => key?,
    };
    let is_its = |item: &Item| item.has_session() && (item.session == key || item.worker == Some(key));
    let (items, adjective): (Vec<_>, _) = match wanted {
        Wanted::Unread => (context.inbox.unread().filter(|item| is_its(item)).cloned().collect(), "unread"),
        Wanted::LastAcknowledged => {
            let acknowledged = history()?.into_iter().filter(|item| is_its(item) && item.acknowledged_at.is_some());
            (acknowledged.max_by_key(|item| item.acknowledged_at).into_iter().collect(), "acknowledged")
        }
    };
    let candidate = |item: &Item| format!("{} ({})", item.key, outline(context, item).with_words().display_kind);
    match &items[..] {
        [] => Err(Refusal::precondition(format!("session {key} has no {adjective} item")).into()),
        [item] => Ok(item.key.to_string()),
        _ => Err(session::ambiguous("item", name, items.iter().map(candidate)).into()),
    }
}

/// An item in the inbox wins over one in the history.
pub fn find(context: &Context, prefix: &str) -> Result<Item> {
    let pick = |items: Vec<Item>| {
        let key = unique("item", prefix, items.iter().map(|item| item.key))?;
        Ok(items.into_iter().find(|item| item.key == key).unwrap_or_default())
    };
    Ok(match pick(context.inbox.unread().cloned().collect()) {
        Err(Refusal { cause: Cause::NotFound, .. }) => pick(context.history.read(|reader| reader.items(Items::ALL))?)?,
        item => item?,
    })
}
