//! Checks a query and its caller, and says what to look for.

use std::ops::Range;

use driga_agents::conversation::Scope;
use driga_agents::{AGENTS, Agent};
use driga_proto::time::{Millis, millis};
use driga_proto::v1::SearchQuery;
use tonic::Status;

use super::changed_file::ChangedFile;
use super::excerpts::Found;
use super::order::Rank;
use super::terms::Terms;
use crate::caller::Caller;
use crate::records::Records;
use crate::records::filter::Filter;

pub struct Plan {
    pub terms: Terms,
    /// Where the terms are looked for, besides titles.
    pub scope: Scope,
    pub file: Option<ChangedFile>,
    pub agent: Option<&'static dyn Agent>,
    pub project: Filter,
    pub period: Range<Millis>,
    pub is_ended_only: bool,
    pub limit: usize,
    /// Only what ranks below this is wanted.
    pub page: Option<Rank>,
    pub may_read_conversations: bool,
    /// A sieve sees titles before they are scrubbed. With an expression such as `secret|redacted`, a caller that may
    /// not read conversations could learn from it what was scrubbed.
    pub may_sift_terms: bool,
}

impl Plan {
    pub fn new(records: &Records, caller: Caller, query: &SearchQuery, terms: Option<Terms>) -> Result<Self, Status> {
        let may_read_conversations = match caller.require_conversations(records) {
            Err(refusal) if terms.is_some() && (query.tools || !records.policy().shows_replies()) => {
                return Err(refusal);
            }
            outcome => outcome.is_ok(),
        };
        let period = query.since.map_or(Millis::MIN, millis)..query.until.map_or(Millis::MAX, millis);
        if period.is_empty() {
            return Err(Status::invalid_argument("`since` must be before `until`"));
        }
        let page =
            |token: &str| Rank::parse(token).ok_or_else(|| Status::invalid_argument("`page` is not a `next_page`"));
        let said = terms.is_some() && may_read_conversations;
        Ok(Self {
            terms: terms.unwrap_or_default(),
            scope: Scope { said, tools: said && query.tools, edits: false },
            file: query.file.as_ref().map(|path| ChangedFile::new(records, path)).transpose()?,
            agent: agent_of(query)?,
            project: Filter::new(records, query.project.as_deref(), None)?,
            period,
            is_ended_only: query.ended_only,
            limit: if query.limit == 0 { usize::MAX } else { query.limit as usize },
            page: query.page.as_deref().map(page).transpose()?,
            may_read_conversations,
            may_sift_terms: may_read_conversations || !query.regex,
        })
    }

    /// What an agent's hooks have spooled is not its conversation.
    pub fn scope_of(&self, agent: &dyn Agent) -> Scope {
        if agent.is_spooled() { Scope::default() } else { self.scope }
    }

    /// What a session must have.
    pub fn wanted(&self) -> Found {
        Found { terms: self.terms.all(), edit: self.file.is_some() }
    }

    pub fn withholds_text(&self) -> bool {
        self.terms.all() != 0 && !self.may_read_conversations
    }
}

/// None when the query is for every agent.
pub fn agent_of(query: &SearchQuery) -> Result<Option<&'static dyn Agent>, Status> {
    let Some(name) = &query.agent else { return Ok(None) };
    match driga_agents::named(&name.to_lowercase()) {
        Some(agent) if agent.is_spooled() && query.text.is_some() => Err(Status::failed_precondition(format!(
            "Driga never reads {}'s session files, so it cannot search them",
            agent.display_name()
        ))),
        Some(agent) => Ok(Some(agent)),
        None => {
            let known: Vec<_> = AGENTS.iter().map(|agent| agent.name()).collect();
            Err(Status::invalid_argument(format!("no agent is named {name:?}; use one of {}", known.join(", "))))
        }
    }
}
