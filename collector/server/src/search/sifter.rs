//! Rules sessions out from their raw bytes. It passes every session that matches, and a few that do not.

use std::ops::ControlFlow;
use std::path::Path;

use driga_agents::reading::SHORTEST_CUT_TEXT;
use driga_model::evidence::Locator;
use driga_model::history::{Detail, Event};
use rustc_hash::FxHashMap;

use super::families::{Family, File, Listing};
use super::plan::Plan;
use super::scratch::with_buffer;
use super::terms::Term;

pub struct Sifter<'a> {
    plan: &'a Plan,
    listing: &'a Listing,
    is_cancelled: &'a dyn Fn() -> bool,
    /// What is known of this family: a file, a term's index, and the first record there that may match the term.
    sifted: FxHashMap<(&'a Path, usize), Option<Locator>>,
    /// The files with a text that was too long to search whole.
    pub cut: Vec<&'a File>,
}

impl<'a> Sifter<'a> {
    pub fn new(plan: &'a Plan, listing: &'a Listing, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        Self { plan, listing, is_cancelled, sifted: FxHashMap::default(), cut: Vec::new() }
    }

    /// `known_title` is one that the agent may keep outside its transcripts.
    pub fn may_match(&mut self, family: &'a Family, known_title: Option<String>) -> bool {
        let plan = self.plan;
        self.sifted.clear();
        let is_in_title = |term: &Term| known_title.as_ref().is_some_and(|title| term.pattern.is_match(title));
        let mut terms = plan.terms.iter().enumerate().filter(|(_, term)| plan.may_sift_terms && !is_in_title(term));
        terms.all(|(index, _)| family.files.iter().any(|file| self.first_record_with(file, index).is_some()))
            && (plan.file.is_none() || family.files.iter().any(|file| self.may_have_edit(file)))
    }

    pub fn may_add_a_match(&mut self, files: &'a [File]) -> bool {
        files.iter().any(|file| self.first_record_with_a_term(file).is_some() || self.may_have_edit(file))
    }

    /// No earlier text of the file's conversation matches.
    pub fn first_record_with_a_term(&mut self, file: &'a File) -> Option<Locator> {
        self.plan.scope_of(file.agent).said.then_some(())?;
        (0..self.plan.terms.len()).filter_map(|index| self.first_record_with(file, index)).min_by_key(|it| it.offset)
    }

    fn first_record_with(&mut self, file: &'a File, index: usize) -> Option<Locator> {
        if let Some(&known) = self.sifted.get(&(&*file.path, index)) {
            return known;
        }
        let (term, scope) = (&self.plan.terms[index], self.plan.scope_of(file.agent));
        let (mut shortened_record, mut has_cut_text) = (None, false);
        let first = self.sift(file, term, |record, event| match event {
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
        self.sifted.insert((&file.path, index), first);
        first
    }

    fn may_have_edit(&mut self, file: &File) -> bool {
        let Some(wanted) = &self.plan.file else { return false };
        let Some(name) = &wanted.name else { return true };
        let first = self.sift(file, name, |_, event| match event {
            Event::FileChanged(path) => name.pattern.is_match(path),
            Event::Call { edits: Some(path), .. } => name.pattern.is_match(path),
            _ => false,
        });
        first.is_some()
    }

    /// The first record that passes the term's sieve and has an event for which `is_match` holds.
    fn sift(&self, file: &File, term: &Term, mut is_match: impl FnMut(Locator, &Event) -> bool) -> Option<Locator> {
        let (mut first, is_cancelled) = (None, self.is_cancelled);
        if is_cancelled() {
            return None;
        }
        let outcome = with_buffer(|buffer| {
            file.agent.reader().sift(&file.path, Locator::default(), &term.sieve, buffer, &mut |record, event| {
                first = first.or_else(|| is_match(record, event).then_some(record));
                if first.is_some() || is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        self.listing.unless_unreadable(file.agent, &file.path, outcome);
        first
    }
}
