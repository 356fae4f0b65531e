//! Joins the collector's words for quota into lines.

use driga_proto::time::with_local_times;
use driga_proto::v1::Quota;

use crate::Tone;

/// The windows whose figures still hold, account by account.
pub fn accounts(quotas: &[Quota]) -> impl Iterator<Item = Vec<&Quota>> {
    let accounts = quotas.chunk_by(|one, next| one.display_account == next.display_account);
    accounts.map(|all| all.iter().filter(|quota| !quota.expired).collect::<Vec<_>>()).filter(|open| !open.is_empty())
}

pub fn tone(quota: &Quota) -> Tone {
    if quota.display_caution { Tone::Caution } else { Tone::Plain }
}

/// When the window resets, and whether it will last until then.
pub fn outlook(quota: &Quota) -> String {
    with_local_times(&join(&[&quota.display_reset, &quota.display_pace], ", "))
}

/// One account in a few words: every window's figure, and the outlook of the tightest.
pub fn brief(account: &[&Quota]) -> String {
    let window = |quota: &&Quota| {
        let outlook = Some(outlook(quota)).filter(|it| quota.display_first && !it.is_empty());
        let outlook = outlook.map(|outlook| format!("({outlook})")).unwrap_or_default();
        join(&[&quota.display_window, &quota.display_used, &outlook], " ")
    };
    let name = account.first().map_or("", |quota| &quota.display_account);
    format!("{name} {}", account.iter().map(window).collect::<Vec<_>>().join(" "))
}

pub(crate) fn join(parts: &[&str], separator: &str) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}
