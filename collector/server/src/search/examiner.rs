//! Decides whether one session matches, by steps that each cost more than the last and are needed less often: a sieve
//! over its raw bytes, its digest, and a replay of its conversation.

use std::sync::Arc;

use driga_agents::containment;
use driga_agents::conversation::{Conversation, Passages, Scope};
use driga_agents::reading::{Depth, Job, Reading};
use driga_model::capture::Policy;
use driga_model::evidence::{Transcript, Turn};
use driga_model::state::Session;
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::{FoundSession, Mode, Project};

use super::changed_file::normalize;
use super::excerpts::{Found, Matches, highlights};
use super::families::{Family, File, Listing};
use super::matcher::Matcher;
use super::order::Rank;
use super::plan::Plan;
use super::scratch::with_buffer;
use super::sifter::Sifter;
use crate::context::Context;
use crate::records::naming::title;
use crate::views::excerpts::first_message;
use crate::wire;

/// One thread's share of a search.
pub struct Examiner<'a> {
    context: &'a Context,
    plan: &'a Plan,
    listing: &'a Listing,
    is_cancelled: &'a dyn Fn() -> bool,
    pub sifter: Sifter<'a>,
}

impl<'a> Examiner<'a> {
    pub fn new(context: &'a Context, plan: &'a Plan, listing: &'a Listing, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        Self { context, plan, listing, is_cancelled, sifter: Sifter::new(plan, listing, is_cancelled) }
    }

    pub fn examine(&mut self, family: &'a Family) -> Option<(Rank, FoundSession)> {
        let (context, plan) = (self.context, self.plan);
        let live = context.sessions.get(&family.lead).filter(|session| session.is_live());
        let is_too_old = family.files.iter().all(|file| file.stamp.modified_at() < plan.period.start);
        if is_too_old || (plan.is_ended_only && live.is_some()) {
            return None;
        }
        let listed_title = || context.title_of(family.agent().name(), family.native_id()).as_ref().map(String::from);
        let known_title = live.and_then(|session| title(context, session)).or_else(listed_title);
        if !self.sifter.may_match(family, known_title) || (self.is_cancelled)() {
            return None;
        }
        let mut members = family.members();
        let lead_files = members.next()?;
        let recorded = self.session_in(lead_files)?;
        let lead = live.unwrap_or(&recorded);
        let rank = Rank(recorded.active_at().unwrap_or(Millis::MAX).min(family.modified_at), lead.key);
        // A private collector remembers no projects, and its store may be busy with an import.
        let project = match context.mode() {
            Mode::Collector => context.project_of_session(lead),
            _ => lead.cwd().map(|cwd| context.project_of(cwd)),
        };
        if plan.page.is_some_and(|page| rank >= page) || !plan.project.admits_project(project.as_ref()) {
            return None;
        }

        let mut matches = Matches::default();
        if plan.scope.said || plan.file.is_some() {
            self.read(&recorded, lead_files, project.as_ref(), &mut matches);
            while let Some(files) = members.next().filter(|_| matches.has_use_for(plan.wanted(), false)) {
                let worker = self.sifter.may_add_a_match(files).then(|| self.session_in(files)).flatten();
                if let Some(worker) = worker.filter(|worker| !self.is_copied_worker(worker, family)) {
                    self.read(&worker, files, project.as_ref(), &mut matches);
                }
            }
        }
        // The store may have yet to erase its titles after a change of policy.
        let title = title(context, lead).filter(|_| context.policy() >= Policy::Titles);
        let in_title = title.as_ref().map_or(0, |title| self.plan.terms.found_in(title));
        let has_everything = matches.has_all(Found { terms: plan.terms.all() & !in_title, ..plan.wanted() });
        (has_everything && (!matches.is_empty() || self.was_active(&recorded)))
            .then(|| (rank, self.describe(lead, title, project, matches)))
    }

    /// Whether the session had a turn, and was active during the period.
    fn was_active(&self, session: &Session) -> bool {
        let period = &self.plan.period;
        session.transcripts.iter().any(|it| it.turn != Turn::New || it.prompted_at.is_some() || it.title.is_some())
            && session.active_at().is_none_or(|at| at >= period.start)
            && session.started_at().is_none_or(|at| at < period.end)
    }

    /// `/branch` copies subagents' files, whose matches stay with the session that started them.
    fn is_copied_worker(&self, worker: &Session, family: &Family) -> bool {
        let is_elsewhere = |lead| self.listing.has(lead) && family.files.iter().all(|it| it.owner.session != lead);
        worker.transcripts.iter().all(|it| it.is_copy) && worker.parent().is_some_and(is_elsewhere)
    }

    fn session_in(&self, files: &[File]) -> Option<Session> {
        let transcripts = files.iter().filter_map(|file| self.digest(file)).collect();
        self.context.sessions_of(transcripts).into_values().max_by_key(Session::active_at)
    }

    /// Reads only what neither the shared collector nor an earlier search has.
    fn digest(&self, file: &File) -> Option<Arc<Transcript>> {
        let (context, reader, policy) = (self.context, file.agent.reader(), self.context.policy());
        let has_store = context.mode() == Mode::Collector;
        let stored = has_store.then(|| context.history.read(|it| it.file(&file.path, &mut Vec::new())).ok()?).flatten();
        let stored = stored.filter(|it| !it.transcript.gone && it.cursor.serves(reader.parser_version(), Depth::Full));
        let known = stored.or_else(|| context.collector.digests.get(&file.path, policy));
        if let Some(current) = known.as_ref().filter(|known| known.stamp == file.stamp) {
            return Some(current.transcript.clone());
        }
        let earlier = known.as_ref().map(|known| (&known.cursor, &*known.transcript));
        let job = Job { path: &file.path, earlier, depth: Depth::Full, policy, is_hurried: false };
        let reading = with_buffer(|buffer| containment::read(reader, job, buffer));
        let Reading { stamp, cursor, transcript, .. } =
            self.listing.unless_unreadable(file.agent, &file.path, reading)?;
        let transcript = Arc::new(transcript);
        context
            .collector
            .digests
            .put(Arc::new(driga_store::File { stamp, cursor, transcript: transcript.clone() }), policy);
        Some(transcript)
    }

    /// Adds the matches in one session's conversation.
    fn read(&mut self, session: &Session, files: &'a [File], project: Option<&Project>, matches: &mut Matches) {
        let Self { context, plan, is_cancelled, .. } = *self;
        for path in Conversation::new(files[0].agent, &session.transcripts).files() {
            let Some(transcript) = session.transcripts.iter().find(|it| it.path == *path) else { continue };
            let Some(file) = files.iter().find(|file| file.path == path) else { continue };
            let edits = plan.file.as_ref().is_some_and(|wanted| {
                let is_wanted = |path: &String| wanted.covers(context, &normalize(path.as_ref()), project);
                transcript.files_changed_cut || transcript.files_changed.keys().any(is_wanted)
            });
            let first = self.sifter.first_record_with_a_term(file);
            if first.is_none() && !edits {
                continue;
            }
            let passages =
                Passages { reader: file.agent.reader(), path, scope: Scope { edits, ..plan.scope_of(file.agent) } };
            let copied_until = self.copied_until(file, transcript);
            let matcher =
                &mut Matcher { context, plan, is_cancelled, session, project, transcript, copied_until, matches };
            // An edit is recorded by a call and its result together, so no sieve finds it.
            let outcome = match first.filter(|_| !edits) {
                Some(first) => with_buffer(|buffer| passages.visit_wanted(first, &plan.terms.sieve, buffer, matcher)),
                None => passages.visit_all(matcher),
            };
            self.listing.unless_unreadable(file.agent, path, outcome);
        }
    }

    fn copied_until(&self, file: &File, transcript: &Transcript) -> Option<u64> {
        (!transcript.hosted).then_some(())?;
        let copies = file.agent.reader().copied_history(&transcript.path);
        let copies = self.listing.unless_unreadable(file.agent, &transcript.path, copies)?;
        copies
            .into_iter()
            .filter(|(origin, _)| self.listing.has(containment::key_in(&transcript.path, *origin)))
            .map(|(_, last)| last.offset)
            .max()
    }

    fn describe(
        &self,
        lead: &Session,
        title: Option<String>,
        project: Option<Project>,
        matches: Matches,
    ) -> FoundSession {
        let (transcript, shown) = (lead.transcript(), title.as_deref().unwrap_or_default());
        let role = transcript.and_then(|transcript| transcript.role.clone());
        let needs_name = title.is_none() && role.is_none() && self.plan.may_read_conversations;
        FoundSession {
            id: lead.key.to_string(),
            native_id: lead.native_id().cloned().unwrap_or_default(),
            agent: lead.agent().into(),
            machine: self.context.machine().into(),
            title_highlights: highlights(shown, self.plan.terms.matches(shown, 0..shown.len())),
            title,
            role,
            project,
            cwd: lead.cwd().cloned(),
            branch: self.context.branch_of(lead),
            state: wire::state(lead.verdict.state).into(),
            live: lead.is_live(),
            started_at: lead.started_at().map(timestamp),
            active_at: lead.active_at().map(timestamp),
            forked_from_id: lead.either(|it| it.forked_from, |_| None).map(|origin| origin.to_string()),
            display_first_message: needs_name.then(|| first_message(self.context, lead)).flatten(),
            excerpts: matches.into_excerpts(),
            ..FoundSession::default()
        }
    }
}
