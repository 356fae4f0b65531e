//! Words for inbox items.

use driga_proto::time::millis;
use driga_proto::v1::{Client, Decision, InboxItem, ItemKind};

use crate::{AddWords, overlaps, quiet, quota, sessions};

impl AddWords for InboxItem {
    fn add_words(&mut self) {
        self.others.add_words();
        let asker = self.session.is_some().then(|| sessions::name_asker(&mut self.session, &mut self.worker));
        // The sessions that were cut off are too many to name, and `detail` counts them.
        let others =
            self.others.iter().filter(|_| self.kind() != ItemKind::CutOff).map(|other| other.display_name.clone());
        self.display_names = asker.into_iter().chain(others).collect::<Vec<_>>().join(" + ");
        self.display_kind = kind(self.kind()).into();
        self.display_reason = sessions::reason(self.reason()).into();
        self.display_trouble = trouble(self.kind()).into();
        self.display_answer = answer(self.decision(), self.decided_in());
        self.display_quiet = quiet::note(self.muted, self.snoozed_until.map(millis));
        if matches!(self.kind(), ItemKind::Overlap | ItemKind::WorktreeOverlap) {
            overlaps::add_to_item(self);
        }
        if let Some(at) = self.limit_resets_at {
            self.display_reason = quota::rate_limit(millis(at));
        }
        if let Some(window) = &mut self.quota {
            window.add_words();
            self.display_names = quota::warning(window);
            let outlook = [&window.display_reset, &window.display_pace].map(String::as_str);
            self.display_trouble = outlook.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", ");
        }
    }
}

fn kind(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Permission | ItemKind::Unspecified => "permission",
        ItemKind::Question => "question",
        ItemKind::Plan => "plan",
        ItemKind::Finished => "finished",
        ItemKind::Failed => "failed",
        ItemKind::Overlap => overlaps::SAME_FILE,
        ItemKind::WorktreeOverlap => overlaps::CONFLICTS,
        ItemKind::LowDisk => "low disk",
        ItemKind::LowMemory => "low memory",
        ItemKind::Dead => "dead",
        ItemKind::Stalled => "stalled?",
        ItemKind::LongCall => "long call",
        ItemKind::Quota => "quota",
        ItemKind::QuotaReset => "quota reset",
        ItemKind::Undelivered => "undelivered",
        ItemKind::CutOff => "cut off",
    }
}

fn trouble(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Dead => "died mid-turn",
        ItemKind::Stalled => "no output",
        ItemKind::LongCall => "ran for over an hour",
        ItemKind::QuotaReset => "can continue",
        _ => "",
    }
}

fn answer(decision: Decision, client: Client) -> String {
    let place = match client {
        Client::Unspecified => return String::new(),
        Client::Cli => "in the CLI",
        Client::Tui => "in the TUI",
        Client::Web => "in the browser",
        Client::Chat => "in Chat",
        Client::Api => "through the API",
        Client::Terminal => "in the terminal",
    };
    let decision = match decision {
        Decision::Allow => "allowed",
        Decision::Deny => "denied",
        Decision::Answer | Decision::Unspecified => "answered",
    };
    format!("{decision} {place}")
}
