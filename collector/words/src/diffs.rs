//! Words for a diff.

use driga_proto::text::count;
use driga_proto::v1::{DiffScope, DiffView};

use crate::AddWords;

impl AddWords for DiffView {
    fn add_words(&mut self) {
        self.session.add_words();
        self.shared_with.add_words();
        self.display_scope = match self.scope() {
            DiffScope::Uncommitted => "not yet committed",
            DiffScope::All => "everything since the starting commit",
            DiffScope::Session | DiffScope::Unspecified => "since the session began",
        }
        .into();
        self.display_summary = match self.files.len() + self.unlisted_files as usize {
            0 => "No changes".into(),
            files => format!("{} · +{} −{}", count(files, "file"), self.added, self.removed),
        };
        if self.commit_count > 0 {
            self.display_summary += &format!(" · {}", count(self.commit_count, "commit"));
        }
        for file in &mut self.files {
            file.display_name = file.old_path.iter().map(|old| format!("{old} → ")).collect::<String>() + &file.path;
            let others = self.shared_with.iter().filter(|other| file.edited_by_others.contains(&other.id));
            let names = others.map(|other| other.display_name.as_str()).collect::<Vec<_>>().join(", ");
            file.display_author = match (file.edited, names.is_empty()) {
                _ if self.shared_with.is_empty() => String::new(),
                (true, true) => "edited by this session".into(),
                (true, false) => format!("edited by this session and by {names}"),
                (false, false) => format!("edited by {names}"),
                (false, true) => "may be another session's".into(),
            };
        }
    }
}
