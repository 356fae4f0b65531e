//! Turns the passages of one transcript into a session's matches.

use std::path::Path;

use driga_agents::conversation::{Passage, Visitor};
use driga_model::evidence::{Locator, Transcript};
use driga_model::state::Session;
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::{ExcerptKind, Highlight, Project, SearchExcerpt};

use super::changed_file::{ChangedFile, normalize};
use super::excerpts::{Found, Matches, around_match, highlights};
use super::plan::Plan;
use crate::context::Context;
use crate::views::excerpts::relative_to;

pub struct Matcher<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub session: &'a Session,
    pub project: Option<&'a Project>,
    pub transcript: &'a Transcript,
    /// The offset of the last record that was copied from a session which is still on disk.
    pub copied_until: Option<u64>,
    pub matches: &'a mut Matches,
}

impl Visitor for Matcher<'_> {
    fn wants(&self, text: &str, record: Locator, at: Option<Millis>) -> bool {
        self.is_in_period(at) && self.matches.has_use_for(self.found_in(text), Some(record.offset) <= self.copied_until)
    }

    fn visit(&mut self, passage: Passage) {
        let (plan, session) = (self.plan, self.session);
        let edit = plan.file.as_ref().filter(|_| passage.kind == ExcerptKind::Edit);
        let edit = edit.map(|wanted| (wanted, normalize(&self.transcript.path_on_host(passage.text))));
        let found = match &edit {
            Some((wanted, path)) if wanted.covers(self.context, path, self.project) => Found::EDIT,
            Some(_) => return,
            None => self.found_in(passage.text),
        };
        let is_copied = Some(passage.entry.offset) <= self.copied_until;
        if !self.is_in_period(passage.at) || !self.matches.has_use_for(found, is_copied) {
            return;
        }
        if is_copied {
            return self.matches.add_copied(found);
        }
        self.matches.add(found, passage.entry, |shown| {
            let (text, highlights) = match &edit {
                Some((wanted, path)) => edited_path(session, path, wanted),
                None => around_match(passage.text, &plan.terms, shown),
            };
            SearchExcerpt { text, highlights, ..excerpt(plan, session, &passage) }
        });
    }

    fn is_done(&self) -> bool {
        !self.matches.has_use_for(self.plan.wanted(), false) || (self.is_cancelled)()
    }
}

impl Matcher<'_> {
    fn found_in(&self, text: &str) -> Found {
        Found { terms: self.plan.terms.found_in(text), edit: false }
    }

    fn is_in_period(&self, at: Option<Millis>) -> bool {
        at.is_none_or(|at| self.plan.period.contains(&at))
    }
}

/// All of an excerpt but its text.
fn excerpt(plan: &Plan, session: &Session, passage: &Passage) -> SearchExcerpt {
    let agent = driga_agents::named(session.agent());
    let source = match (passage.kind, session.parent()) {
        (ExcerptKind::Message, Some(_)) => "Lead",
        (ExcerptKind::Message | ExcerptKind::Command, _) => "You",
        (ExcerptKind::Reply, Some(_)) => "Worker",
        (ExcerptKind::Reply, None) => agent.map_or("", |agent| agent.display_name()),
        (ExcerptKind::Edit, _) => "Edited",
        _ => passage.tool.unwrap_or_default(),
    };
    let can_open = plan.may_read_conversations && agent.is_some_and(|agent| !agent.is_spooled());
    SearchExcerpt {
        kind: passage.kind.into(),
        at: passage.at.map(timestamp),
        session_id: session.key.to_string(),
        entry_id: can_open.then(|| passage.entry.to_string()),
        display_source: source.into(),
        ..SearchExcerpt::default()
    }
}

fn edited_path(session: &Session, path: &Path, wanted: &ChangedFile) -> (String, Vec<Highlight>) {
    let (text, part) = (relative_to(session, &path.to_string_lossy()).to_owned(), wanted.relative.to_string_lossy());
    let highlights = highlights(&text, text.rfind(&*part).map(|start| start..start + part.len()));
    (text, highlights)
}
