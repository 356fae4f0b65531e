//! Words for checkouts and the space they take.

use driga_proto::v1::{Checkout, DirtyCounts, Repository};

use crate::words;

const MOST_PATHS: usize = 10;

pub fn branch(checkout: &Checkout) -> String {
    match (&checkout.branch, &checkout.head) {
        (Some(branch), Some(_)) => branch.clone(),
        (Some(branch), None) => format!("{branch} (no commits)"),
        (None, Some(head)) => format!("detached at {head:.8}"),
        (None, None) => "unknown".into(),
    }
}

/// The branch, and its upstream.
pub fn tracking(checkout: &Checkout) -> String {
    branch(checkout) + &checkout.upstream.as_ref().map(|name| format!(", tracking {name}")).unwrap_or_default()
}

/// The first of the changed paths.
pub fn files(checkout: &Checkout) -> String {
    let more = checkout.changed.len().saturating_sub(MOST_PATHS);
    let paths = checkout.changed.iter().take(MOST_PATHS).cloned();
    paths.chain((more > 0).then(|| format!("and {more} more"))).collect::<Vec<_>>().join(", ")
}

/// Of the last 30 days, if there were requests.
pub fn cost(project: &Repository) -> Option<String> {
    project.spend.as_ref().filter(|spend| spend.requests > 0).map(words::cost)
}

pub fn changes(checkout: &Checkout) -> String {
    let Some(DirtyCounts { staged, modified, untracked, conflicted, unknown }) = checkout.dirty else {
        return "unknown".into();
    };
    let kinds = ["conflicted", "staged", "modified", "untracked", "unknown"];
    let counts = counted([conflicted, staged, modified, untracked, unknown], kinds);
    let phrases: Vec<_> = checkout.operation.iter().map(|it| format!("mid-{it}")).chain(counts).collect();
    if phrases.is_empty() { "clean".into() } else { phrases.join(", ") }
}

/// Against the upstream, or else against every remote.
pub fn standing(checkout: &Checkout) -> String {
    let unpushed = checkout.unpushed.filter(|_| checkout.ahead.is_none());
    let numbers = [checkout.ahead, checkout.behind, unpushed].map(Option::unwrap_or_default);
    counted(numbers, ["ahead", "behind", "unpushed"]).collect::<Vec<_>>().join(", ")
}

fn counted<const N: usize>(numbers: [u32; N], kinds: [&'static str; N]) -> impl Iterator<Item = String> {
    numbers.into_iter().zip(kinds).filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}"))
}
