//! Items about overlaps and shortages: one for each episode, closed when the condition ends.

use std::collections::BTreeSet;

use driga_time::{MINUTE, Millis};

use super::{Inbox, Item, Kind};
use crate::evidence::{ItemKey, SessionKey, digest};
use crate::state::Sessions;

/// A problem that comes back this soon, as after a rebase that was aborted, keeps its item, its snooze and its alert.
const REOPENS_WITHIN: Millis = 15 * MINUTE;
/// An item remembers this many of its files. With more, only a higher count shows that one is new.
const MOST_KNOWN_PATHS: usize = 100;

/// The files on which two worktrees conflict, or which two sessions are both editing in one checkout.
#[derive(Clone, Default, PartialEq)]
pub struct Overlap {
    pub is_across_worktrees: bool,
    /// Tells this pair from every other.
    pub between: String,
    /// The names of the worktrees, or of the one checkout.
    pub sides: Vec<String>,
    pub paths: BTreeSet<String>,
    pub sessions: BTreeSet<SessionKey>,
}

impl Overlap {
    /// None if none of its sessions is known.
    fn item(&self, sessions: &Sessions, now: Millis) -> Option<Item> {
        let mut involved = self.sessions.iter().filter_map(|key| sessions.get(key));
        let first = involved.next()?;
        let kind = if self.is_across_worktrees { Kind::WorktreeOverlap } else { Kind::Overlap };
        Some(Item {
            key: ItemKey(digest(&[&format!("{kind:?} {} {now} {}", self.between, self.paths.len())])),
            kind,
            at: now,
            added_at: now,
            subject: digest(&[&self.between]),
            session: first.key,
            agent: first.agent().into(),
            others: involved.map(|it| (it.key, it.agent().into())).collect(),
            detail: self.paths.first().cloned(),
            sides: self.sides.clone(),
            file_count: self.paths.len() as u32,
            known_paths: self.paths.iter().take(MOST_KNOWN_PATHS).map(|path| digest(&[path])).collect(),
            ..Item::default()
        })
    }

    fn has_file_unknown_to(&self, item: &Item) -> bool {
        match item.known_paths.len() {
            // An earlier release stored the item, without its files.
            0 => false,
            MOST_KNOWN_PATHS.. => self.paths.len() > MOST_KNOWN_PATHS.max(item.file_count as usize),
            _ => self.paths.iter().any(|path| !item.known_paths.contains(&digest(&[path]))),
        }
    }
}

/// The machine is low on disk or on memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortage {
    pub is_disk: bool,
    pub detail: String,
}

impl Inbox {
    /// A conflict that no live session has a part in is no news. While `is_partial`, no item is closed.
    pub fn warn_of_overlaps(&mut self, overlaps: &[Overlap], is_partial: bool, sessions: &Sessions, now: Millis) {
        let is_overlap = |item: &&Item| matches!(item.kind, Kind::Overlap | Kind::WorktreeOverlap);
        let mut over: BTreeSet<_> = self.items.open.values().filter(is_overlap).map(|item| item.key).collect();
        for overlap in overlaps {
            let Some(mut item) = overlap.item(sessions, now) else { continue };
            match self.last_item_about(&item, now).cloned() {
                // An acknowledgment covers the files that the user saw, so a further one makes a new item.
                Some(known) if known.acknowledged_at.is_some() && overlap.has_file_unknown_to(&known) => {
                    self.close(now, |it| it.key == known.key);
                }
                Some(known) => {
                    let Item { key, at, added_at, acknowledged_at, alerts, alerted_at, mut known_paths, .. } = known;
                    let room = MOST_KNOWN_PATHS.saturating_sub(known_paths.len());
                    known_paths.extend((&item.known_paths - &known_paths).into_iter().take(room));
                    item = Item { key, at, added_at, acknowledged_at, alerts, alerted_at, known_paths, ..item };
                }
                None => {}
            }
            over.remove(&item.key);
            self.put(item);
        }
        if !is_partial {
            self.close(now, |item| over.contains(&item.key));
        }
    }

    /// The pair's open item, or else one that was closed a moment ago.
    fn last_item_about(&self, item: &Item, now: Millis) -> Option<&Item> {
        let is_same = |other: &&Item| (other.kind, other.subject) == (item.kind, item.subject);
        self.items.open.values().find(is_same).or_else(|| {
            let recent = self.closed.whole.values().filter(|it| it.closed_at > Some(now - REOPENS_WITHIN));
            recent.filter(is_same).max_by_key(|it| (it.closed_at, it.added_at))
        })
    }

    pub fn warn_of_shortages(&mut self, shortages: &[Shortage], now: Millis) {
        let item = |shortage: &Shortage| {
            let kind = if shortage.is_disk { Kind::LowDisk } else { Kind::LowMemory };
            let key = ItemKey(digest(&[&format!("{kind:?} {now}")]));
            Item { key, kind, at: now, detail: Some(shortage.detail.clone()), ..Item::default() }
        };
        self.follow([Kind::LowDisk, Kind::LowMemory], shortages.iter().map(item).collect(), now)
    }
}
