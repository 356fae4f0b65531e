//! Rules sessions out from their raw bytes. It passes every session that matches, and a few that do not.

use std::cell::Cell;
use std::ops::ControlFlow;

use driga_agents::reading::SHORTEST_CUT_TEXT;
use driga_model::history::{Detail, Event};

use super::families::{Family, File, Listing};
use super::plan::Plan;
use super::terms::Term;

/// One long line would otherwise leave each thread's buffer at megabytes.
const LARGEST_IDLE_BUFFER: usize = 512 * 1024;

pub struct Sifter<'a> {
    plan: &'a Plan,
    listing: &'a Listing,
    is_cancelled: &'a dyn Fn() -> bool,
    buffer: Cell<Vec<u8>>,
    /// The files with a text that was too long to search whole.
    pub cut: Vec<&'a File>,
}

impl<'a> Sifter<'a> {
    pub fn new(plan: &'a Plan, listing: &'a Listing, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        Self { plan, listing, is_cancelled, buffer: Cell::default(), cut: Vec::new() }
    }

    /// `known_title` is one that the agent may keep outside its transcripts.
    pub fn may_match(&mut self, family: &'a Family, known_title: Option<String>) -> bool {
        let plan = self.plan;
        let is_in_title = |term: &Term| known_title.as_ref().is_some_and(|title| term.pattern.is_match(title));
        let mut terms = plan.terms.iter().filter(|_| plan.may_sift_terms);
        terms.all(|term| is_in_title(term) || family.files.iter().any(|it| self.may_have_term(it, term)))
            && (plan.file.is_none() || family.files.iter().any(|file| self.may_have_edit(file)))
    }

    pub fn may_add_a_match(&mut self, files: &'a [File]) -> bool {
        let plan = self.plan;
        files.iter().any(|file| {
            (plan.scope.said && plan.terms.iter().any(|term| self.may_have_term(file, term)))
                || self.may_have_edit(file)
        })
    }

    fn may_have_term(&mut self, file: &'a File, term: &Term) -> bool {
        let (scope, mut shortened_record, mut has_cut_text) = (self.plan.scope_of(file.agent), None, false);
        let is_found = self.sift(file, term, |record, event| match event {
            Event::Title(Some(title)) => term.pattern.is_match(title),
            Event::Detail(Detail::Shortened) => {
                shortened_record = Some(record);
                false
            }
            _ => scope.text_of(event).is_some_and(|(_, text)| {
                has_cut_text |= shortened_record == Some(record) && text.len() >= SHORTEST_CUT_TEXT;
                term.pattern.is_match(&text)
            }),
        });
        self.cut.extend(has_cut_text.then_some(file));
        is_found
    }

    fn may_have_edit(&mut self, file: &File) -> bool {
        let Some(wanted) = &self.plan.file else { return false };
        let Some(name) = &wanted.name else { return true };
        self.sift(file, name, |_, event| match event {
            Event::FileChanged(path) => name.pattern.is_match(path),
            Event::Call { edits: Some(path), .. } => name.pattern.is_match(path),
            _ => false,
        })
    }

    /// Whether `is_match` holds for an event of a record that passes the term's sieve. Its number tells records apart.
    fn sift(&mut self, file: &File, term: &Term, mut is_match: impl FnMut(u64, &Event) -> bool) -> bool {
        let (mut is_found, is_cancelled) = (false, self.is_cancelled);
        if is_cancelled() {
            return false;
        }
        let outcome = self.with_buffer(|buffer| {
            file.agent.reader().sift(&file.path, &term.sieve, buffer, &mut |locator, event| {
                is_found = is_found || is_match(locator.offset, event);
                if is_found || is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        self.listing.unless_unreadable(file.agent, &file.path, outcome);
        is_found
    }

    /// Lends the thread's scratch space for reading a file.
    pub fn with_buffer<T>(&self, read: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut buffer = self.buffer.take();
        let outcome = read(&mut buffer);
        buffer.truncate(LARGEST_IDLE_BUFFER);
        buffer.shrink_to(LARGEST_IDLE_BUFFER);
        self.buffer.set(buffer);
        outcome
    }
}
