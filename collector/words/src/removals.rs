//! Words for the removal of a worktree.

use driga_proto::text::{bytes, count};
use driga_proto::v1::{Candidate, CleanupAction, CleanupOutcome, IgnoredFiles};

use crate::{AddWords, paths};

/// A Python project has ignored files in every directory, so a longer list is summed up.
const MOST_LISTED: usize = 20;

impl AddWords for Candidate {
    fn add_words(&mut self) {
        self.display_path = paths::shorten(&self.path, self.remote);
    }
}

impl AddWords for CleanupAction {
    fn add_words(&mut self) {
        self.candidate.add_words();
        let ignored = self.candidate.as_ref().map_or(&[][..], |candidate| &candidate.ignored);
        self.display_fate = fate(self, self.trashed, ignored);
        self.display_fate_if_deleted = fate(self, false, ignored);
        self.display_ignored = phrases(ignored);
    }
}

fn fate(action: &CleanupAction, is_trashed: bool, ignored: &[IgnoredFiles]) -> String {
    let trash = action.trash_path.as_ref().map(|path| format!(" ({path})")).unwrap_or_default();
    let space = "The space comes back when the trash is emptied.";
    match (action.outcome(), is_trashed) {
        (_, false) if ignored.is_empty() => String::new(),
        (CleanupOutcome::WouldRemove, true) => format!("Its files go to the trash{trash}. {space}"),
        (CleanupOutcome::Removed, true) => format!("Its files are in the trash{trash}. {space}"),
        (CleanupOutcome::WouldRemove, false) => "Its ignored files will be deleted for good.".into(),
        (CleanupOutcome::Removed, false) => "Its ignored files were deleted for good.".into(),
        _ => String::new(),
    }
}

fn phrases(ignored: &[IgnoredFiles]) -> Vec<String> {
    let phrase = |path: &str, places: &[IgnoredFiles]| {
        let files: u64 = places.iter().map(|place| place.files).sum();
        format!("{path} ({}, {})", count(files, "file"), bytes(places.iter().map(|it| it.size_bytes).sum()))
    };
    let (listed, rest) = ignored.split_at(ignored.len().min(MOST_LISTED));
    let rest = (!rest.is_empty()).then(|| phrase(&count(rest.len(), "smaller path"), rest));
    listed.iter().map(|place| phrase(&place.path, std::slice::from_ref(place))).chain(rest).collect()
}
