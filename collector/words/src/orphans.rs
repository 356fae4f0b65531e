//! Words for the processes that sessions left behind.

use driga_proto::v1::Orphan;

use crate::{AddWords, paths};

impl AddWords for Orphan {
    /// An orphan's row has no columns for its session's project, branch and pane, so an untitled one is named by them.
    fn add_words(&mut self) {
        self.display_cwd = paths::shorten(self.cwd(), self.session.as_ref().is_some_and(|session| session.remote));
        self.session.add_words();
        let Some(session) = &mut self.session else { return };
        if [&session.title, &session.role, &session.display_first_message].iter().any(|name| name.is_some()) {
            return;
        }
        let mut name = match &session.project {
            Some(project) => format!("{} in {}", session.agent, project.name),
            None => format!("{} session {}", session.agent, session.id),
        };
        name.extend(self.branch.iter().map(|branch| format!(" ({branch})")));
        name.extend(session.terminal.iter().map(|pane| format!(", on {pane}")));
        session.display_name = name;
    }
}
