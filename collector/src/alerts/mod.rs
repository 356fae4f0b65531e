//! Tells the user of new inbox items, on the desktop and through `notify_command`.

pub mod desktop;
mod event;

use anyhow::Result;
use driga_proto::time::{MINUTE, Millis, SECOND};
use tokio::runtime::Handle;

use self::event::Event;
use crate::actions::user_command;
use crate::config::Config;
use crate::engine::Observer;
use crate::inbox::Item;

/// Time for a wait's tool to become known, and for a guess to prove wrong.
const SETTLE: Millis = 300;
const SETTLE_INFERRED: Millis = SECOND;
/// A completion that was found later than this, as after a restart, goes to the inbox quietly.
const NEWS_FOR: Millis = 10 * MINUTE;
/// This many alerts may come at once. After that there is one in each `PACE`, for all that has gathered.
const BURST: Millis = 5;
const PACE: Millis = 10 * SECOND;

pub struct Alerts {
    runtime: Handle,
    /// When the allowance will be whole again.
    rested_at: Millis,
}

impl Alerts {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, rested_at: 0 }
    }

    pub fn due_at(&self, observer: &Observer) -> Option<Millis> {
        let mut earliest = observer.inbox.items().into_iter().filter_map(|item| due_at(item, &observer.config)).min();
        observer
            .fleet
            .each_alerting(|_, item| earliest = earliest.into_iter().chain(due_at(item, &observer.config)).min());
        Some(earliest?.max(self.rested_at - (BURST - 1) * PACE))
    }

    pub fn send_due(&mut self, observer: &mut Observer, now: Millis) -> Result<()> {
        self.rested_at = self.rested_at.clamp(now, now + BURST * PACE);
        let is_due = |item: &&Item| due_at(item, &observer.config).is_some_and(|due| due <= now);
        // A remote item comes with its id.
        let mut due: Vec<_> = observer.inbox.items().into_iter().filter(is_due).map(|it| (None, it.clone())).collect();
        observer.fleet.each_alerting(|id, item| due.extend(is_due(&item).then(|| (Some(id.to_owned()), item.clone()))));
        while !due.is_empty() && self.rested_at <= now + (BURST - 1) * PACE {
            self.rested_at += PACE;
            let is_last_allowed = self.rested_at > now + (BURST - 1) * PACE;
            let items: Vec<_> = due.drain(..if is_last_allowed { due.len() } else { 1 }).collect();
            let (mut local, mut remote) = (Vec::new(), Vec::new());
            for (id, item) in items {
                match id {
                    Some(id) => remote.push((id, item)),
                    None => local.push(item),
                }
            }
            let event = Event::of(observer, &local, observer.fleet.note_alerts(remote, now))?;
            for item in local {
                let alerted = Item { alerts: item.alerts + 1, alerted_at: Some(now), ..item };
                observer.inbox.put(&mut *observer.library.store, alerted)?;
            }
            // Noted first, so that a crash cannot repeat it.
            observer.save()?;
            event.inspect(|event| self.deliver(&observer.config, event));
        }
        Ok(())
    }

    fn deliver(&self, config: &Config, event: &Event) {
        if config.alerts.desktop {
            // Many machines have no desktop, and `driga doctor` says when the program is missing.
            self.runtime.spawn(user_command::run(desktop::command(&event.summary, &event.message), ""));
        }
        if let Some(command) = &config.notify_command {
            let (command, json) = (user_command::prepare(command), driga_proto::json::to_json(event) + "\n");
            self.runtime.spawn(async move {
                if let Err(error) = user_command::run(command, &json).await {
                    crate::log(&format!("drigad: notify_command did not work: {error:#}"));
                }
            });
        }
    }
}

fn due_at(item: &Item, config: &Config) -> Option<Millis> {
    let due = match (item.is_wait(), item.alerts) {
        (true, 0) => item.added_at + if item.inferred { SETTLE_INFERRED } else { SETTLE },
        (true, 1) => item.alerted_at?.saturating_add(config.alerts.repeat_after.millis),
        (false, 0) if !item.is_outcome() => item.added_at + SETTLE,
        (false, 0) if config.alerts.completions && item.added_at - item.at < NEWS_FOR => item.added_at,
        _ => return None,
    };
    item.is_unread().then_some(due)
}
