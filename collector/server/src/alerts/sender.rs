//! Sends each alert when it is due. Only the shared collector does, or every client would.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use driga_host::tmux::Attachments;
use driga_host::{log, notifications, user_command};
use driga_model::config::Config;
use driga_model::inbox::Item;
use driga_proto::time::{self, Millis};
use driga_proto::v1::InboxItem;
use tokio::time::sleep;
use tonic::Status;

use super::event::Event;
use super::schedule::{Due, HOLD, Schedule};
use super::screening::screen;
use crate::context::Collector;
use crate::errors::refused;
use crate::quiet::LONGEST_SLEEP;
use crate::tasks;

/// How soon an item is screened again while its tmux server is being asked.
const TMUX_POLL: Millis = 15;

/// Returns when the engine has stopped.
pub async fn keep_alerting(collector: Arc<Collector>) -> Result<Infallible, Status> {
    let (mut viewer, mut remote) = (collector.source.engine.viewer(false), collector.fleet.item_changes());
    let (mut schedule, attachments) = (Schedule::default(), Attachments::default());
    loop {
        let (snapshot, now) = (viewer.read(), time::now());
        let (due, next_at) = schedule.due(&snapshot, &collector.fleet, &collector.quiet.rules(), now);
        drop(snapshot);
        if due.is_empty() {
            let rest = next_at.map(|at| Duration::from_millis(at.saturating_sub(now).max(0).cast_unsigned()));
            tokio::select! {
                changed = viewer.state_changed() => changed.map_err(refused)?,
                _ = remote.changed() => {}
                () = sleep(rest.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)), if rest.is_some() => {}
            }
            continue;
        }
        let (records, attachments) = (collector.source.latest(), attachments.clone());
        let screened = collector.run_on(records, move |context| Ok(screen(context, due, &attachments))).await?;
        schedule.hold(&screened.held, time::now() + HOLD);
        schedule.hold(&screened.undecided, time::now() + TMUX_POLL);
        if !screened.dropped.is_empty() {
            note(&collector, screened.dropped).await?;
        }
        for items in schedule.admit(screened.to_send, time::now()) {
            send(collector.clone(), note(&collector, items).await?);
        }
    }
}

/// The local items of an alert, and the remote ones with their descriptions and last replies.
type Noted = (Vec<Item>, Vec<(Item, InboxItem, Option<String>)>);

/// Counts an alert for each item.
async fn note(collector: &Collector, items: Vec<Due>) -> Result<Noted, Status> {
    let (mut local, mut remote) = (Vec::new(), Vec::new());
    for (id, item) in items {
        match id {
            Some(id) => remote.push((id, item)),
            None => local.push(item),
        }
    }
    let remote = collector.fleet.note_alerts(remote, time::now());
    collector.source.engine.note_alerted(local.iter().map(|item| item.key).collect()).await.map_err(refused)?;
    Ok((local, remote))
}

fn send(collector: Arc<Collector>, (local, remote): Noted) {
    // A task of its own, since naming the project can wait on a mount, and the next alert must not.
    tasks::spawn(async move {
        // Stored as sent before it is sent, so that a crash cannot repeat it.
        collector.source.flush().await;
        let records = collector.source.latest();
        let config = records.config.clone();
        match collector.run_on(records, move |context| Event::of(context, &local, remote)).await {
            Ok(event) => event.iter().for_each(|event| deliver(&config, event)),
            Err(status) => log(&format!("drigad: cannot describe an alert: {}", status.message())),
        }
    });
}

fn deliver(config: &Config, event: &Event) {
    if config.alerts.desktop {
        // Many machines have no desktop, and `driga doctor` says when the program is missing.
        tasks::spawn(user_command::run(notifications::command(&event.summary, &event.message), ""));
    }
    if let Some(command) = &config.notify_command {
        let (command, json) = (user_command::prepare(command), driga_proto::json::to_json(event) + "\n");
        tasks::spawn(async move {
            if let Err(error) = user_command::run(command, &json).await {
                log(&format!("drigad: notify_command did not work: {error:#}"));
            }
        });
    }
}
