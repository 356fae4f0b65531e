//! Formats times and amounts, and picks the terminal's symbols. Words for states come from the collector.

use driga_proto::time::{DAY, HOUR, MINUTE, Millis, SECOND, millis};
use driga_proto::v1::{ItemKind, Mode, Project, Quota, Reason, Session, Spend, State, UsageView};
use prost_types::Timestamp;

use crate::quota_words::{join, outlook};
use crate::width::{truncate, truncate_middle, width};

/// Stands for a number that is not known.
pub const MISSING: &str = "-";

/// Which kind of collector answered. A snapshot's label goes on to say how to get the history.
pub fn mode(mode: Mode) -> &'static str {
    if mode == Mode::Collector { "collector · live" } else { "snapshot · no history · run `driga setup`" }
}

pub fn shape(session: &Session) -> &'static str {
    match (session.state(), session.reason()) {
        (State::Waiting, _) => "◆",
        (State::Working, _) => "●",
        (State::Idle, Reason::Finished) => "✓",
        (State::Idle, _) => "○",
        (State::Failed, _) => "✗",
        (State::Stalled, _) => "?",
        (State::Ended, _) => "·",
        (State::Dead, _) => "†",
        (State::Unknown | State::Unspecified, _) => "◌",
    }
}

pub fn item_shape(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Permission | ItemKind::Question | ItemKind::Plan | ItemKind::Unspecified => "◆",
        ItemKind::Finished | ItemKind::QuotaReset => "✓",
        ItemKind::Quota => "!",
        ItemKind::Failed | ItemKind::Undelivered => "✗",
        ItemKind::Overlap | ItemKind::WorktreeOverlap | ItemKind::LowDisk | ItemKind::LowMemory => "!",
        ItemKind::Dead | ItemKind::CutOff => "†",
        ItemKind::Stalled | ItemKind::LongCall => "?",
    }
}

pub fn project(project: Option<&Project>) -> String {
    match project.map(|project| (&project.name, &project.worktree)) {
        Some((name, Some(worktree))) => format!("{name} ({worktree})"),
        Some((name, None)) => name.clone(),
        None => MISSING.into(),
    }
}

/// Where room is short, the worktree's name is kept rather than the project's, since it tells sessions apart.
pub fn project_within(place: Option<&Project>, room: usize) -> String {
    let whole = project(place);
    match place {
        Some(Project { name, worktree: Some(worktree), .. }) if width(&whole) > room => {
            let own_part = worktree.strip_prefix(name.as_str()).and_then(|rest| rest.strip_prefix(['-', '_', '.']));
            let own_part = own_part.filter(|part| !part.is_empty() && width(worktree) > room);
            truncate_middle(own_part.unwrap_or(worktree), room).into()
        }
        _ => truncate(&whole, room).into(),
    }
}

pub fn duration(length: Millis) -> String {
    match length.max(0) {
        length if length < MINUTE => format!("{}s", length / SECOND),
        length if length < HOUR => format!("{}m", length / MINUTE),
        length if length < 2 * DAY => format!("{}h", length / HOUR),
        length => format!("{}d", length / DAY),
    }
}

pub fn age(since: Option<Timestamp>, now: Millis) -> String {
    since.map_or(MISSING.into(), |since| duration(now.saturating_sub(millis(since))))
}

/// For a row from a machine that is unreachable.
pub fn stale(since: Option<Timestamp>, now: Millis) -> Option<String> {
    since.map(|_| format!("stale {}", age(since, now)))
}

/// Three figures: 950, 12.3k, 1.20M.
pub fn amount(count: u64) -> String {
    let scaled = ["k", "M", "B", "T"].iter().zip(1..).map(|(unit, power)| (count as f64 / 1000f64.powi(power), unit));
    match scaled.filter(|(value, _)| *value >= 0.9995).last() {
        None => count.to_string(),
        Some((value, unit)) if value < 9.995 => format!("{value:.2}{unit}"),
        Some((value, unit)) if value < 99.95 => format!("{value:.1}{unit}"),
        Some((value, unit)) => format!("{value:.0}{unit}"),
    }
}

/// Every digit, in groups of three.
pub fn exact(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn dollars(amount: Option<f64>) -> String {
    match amount.map(|amount| (amount, (amount * 100.0).round() as u64)) {
        None => MISSING.into(),
        Some((amount, 0)) if amount > 0.0 => "<$0.01".into(),
        Some((_, cents)) => format!("${}.{:02}", exact(cents / 100), cents % 100),
    }
}

/// A cost that leaves out unpriced tokens is only a lower bound.
pub fn cost(spend: &Spend) -> String {
    match (spend.cost_usd, dollars(spend.cost_usd)) {
        (Some(cost), known) if spend.unpriced_tokens > 0 => {
            format!("at least {}", if known.starts_with('<') { format!("${cost:.4}") } else { known })
        }
        (_, whole) => whole,
    }
}

/// Adds which machines a total lacks, from a view's `display_missing`.
pub fn with_missing(total: String, missing: &str) -> String {
    if missing.is_empty() { total } else { format!("{total} ({missing})") }
}

/// Says why a report has no rows. A machine that has not answered may have made requests.
pub fn no_usage(view: &UsageView) -> String {
    let period = view.period.as_ref().map_or("that time", |period| &period.description);
    match (view.total, &*view.display_missing) {
        (Some(_), missing) | (None, missing @ "") => {
            with_missing(format!("No model requests in {period}"), missing) + "."
        }
        (None, missing) => format!("Nothing is known of {period} {missing}."),
    }
}

/// How much of the window is used, where 1 is all of it.
pub fn context_share(session: &Session) -> Option<f64> {
    Some(session.context_tokens? as f64 / session.context_window.filter(|&window| window > 0)? as f64)
}

/// The share of the window that is used, or the size when the window is not known.
pub fn context(session: &Session) -> String {
    match context_share(session) {
        Some(share) => format!("{:.0}%", share * 100.0),
        None => session.context_tokens.map_or(MISSING.into(), amount),
    }
}

/// One window in full, with the age of its reading.
pub fn quota(quota: &Quota, now: Millis) -> String {
    let name = join(&[&quota.display_account, &quota.display_window], " ");
    let used = if quota.expired { String::new() } else { format!("{} used", quota.display_used) };
    format!("{name} quota: {} (read {} ago)", join(&[&used, &outlook(quota)], ", "), age(quota.read_at, now))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_round_without_spilling() {
        let shown = [0, 999, 1000, 12_345, 99_960, 999_499, 999_500, 5_472_099_085].map(amount);
        assert_eq!(shown, ["0", "999", "1.00k", "12.3k", "100k", "999k", "1.00M", "5.47B"]);
        assert_eq!(exact(5_472_099_085), "5,472,099,085");
        assert_eq!([None, Some(0.0), Some(0.003), Some(1234.567)].map(dollars), ["-", "$0.00", "<$0.01", "$1,234.57"]);
    }

    #[test]
    fn a_narrow_column_keeps_what_tells_worktrees_apart() {
        let shop = Project { name: "shop".into(), worktree: Some("shop-fix-login-form".into()), ..Project::default() };
        let shown = [26, 19, 14, 10].map(|room| project_within(Some(&shop), room));
        assert_eq!(shown, ["shop (shop-fix-login-form)", "shop-fix-login-form", "fix-login-form", "fix-…-form"]);
    }

    #[test]
    fn a_cost_that_leaves_out_unpriced_tokens_says_so_in_words() {
        let partly = |cost_usd| cost(&Spend { cost_usd, unpriced_tokens: 9, ..Spend::default() });
        assert_eq!([None, Some(0.0031), Some(12.5)].map(partly), ["-", "at least $0.0031", "at least $12.50"]);
        assert_eq!(cost(&Spend { cost_usd: Some(0.003), ..Spend::default() }), "<$0.01");
    }
}
