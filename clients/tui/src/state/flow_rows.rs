//! The rows of Flow's three views.

use std::cmp::Reverse;

use driga_connect::session_words::twigs;
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::time::millis;
use driga_proto::v1::{FlowGroup, Session, State};

use super::list::{Item, Row};
use super::{App, Pane, View};

/// A family with more workers starts folded.
const MOST_WORKERS: usize = 5;
pub const MOST_OVERLAPS: usize = 3;
const MOST_PRESSING_FIRST: [State; 5] = [State::Waiting, State::Failed, State::Stalled, State::Working, State::Idle];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    State,
    Age,
    Name,
    Agent,
    Project,
    Context,
    Tokens,
    Cost,
}

impl Sort {
    pub const ALL: [Self; 8] =
        [Self::State, Self::Age, Self::Name, Self::Agent, Self::Project, Self::Context, Self::Tokens, Self::Cost];

    /// Figures start with the largest.
    fn key(self, session: &Session) -> (Reverse<i64>, i64, String) {
        let since = session.state_since.map_or(i64::MAX, millis);
        let figure =
            |figure: Option<f64>| (Reverse(figure.map_or(-1, |figure| (figure * 1e4) as i64)), 0, String::new());
        let text = |text: String| (Reverse(0), 0, text.to_lowercase());
        match self {
            Self::State => (Reverse(-(Self::urgency(session.state()) as i64)), since, String::new()),
            Self::Age => (Reverse(0), since, String::new()),
            Self::Name => text(words::name(session)),
            Self::Agent => text(session.agent.clone()),
            Self::Project => text(words::project(session.project.as_ref())),
            Self::Context => {
                figure(session.context_tokens.zip(session.context_window).map(|(a, b)| a as f64 / b as f64))
            }
            Self::Tokens => figure(session.tokens.map(|tokens| tokens.total() as f64)),
            Self::Cost => figure(session.cost_usd),
        }
    }

    /// 0 is the most pressing.
    pub fn urgency(state: State) -> usize {
        MOST_PRESSING_FIRST.iter().position(|it| *it == state).unwrap_or(MOST_PRESSING_FIRST.len())
    }
}

impl App {
    /// A folded family always shows `kept`.
    pub(super) fn flow_rows(&self, kept: Option<&str>) -> Vec<Row> {
        let groups = self.known.flow.iter().flat_map(|flow| &flow.groups).enumerate();
        if self.view == View::Sessions {
            let all = groups.flat_map(|(group, it)| sessions(it).map(move |(row, session)| (group, row, session)));
            let mut all: Vec<_> = all.filter(|(.., session)| self.finds(session)).collect();
            all.sort_by_cached_key(|(.., session)| self.sort.key(session));
            if self.is_reversed {
                all.reverse();
            }
            let row =
                |(group, row, it): (_, _, &Session)| Row::new(&it.id, Item::Session { group, row, twigs: "".into() });
            return all.into_iter().map(row).collect();
        }
        let mut rows = Vec::new();
        for (index, group) in groups {
            let members: Vec<_> = sessions(group).collect();
            let families = members.chunk_by(|_, (_, next)| next.depth > 0);
            let members: Vec<_> = families.flat_map(|family| self.family_rows(index, family, kept)).collect();
            if members.is_empty() {
                continue;
            }
            rows.extend((!rows.is_empty()).then(|| Row::label(Item::Gap)));
            rows.push(Row::label(Item::Group(index)));
            rows.extend(members);
            let overlaps = (0..group.overlaps.len().min(MOST_OVERLAPS)).filter(|_| self.view == View::Map);
            rows.extend(overlaps.map(|overlap| Row::label(Item::GroupOverlap { group: index, overlap })));
        }
        rows
    }

    fn family_rows(&self, group: usize, family: &[(usize, &Session)], kept: Option<&str>) -> Vec<Row> {
        let lead = family[0].1;
        let is_folded = self.filter.is_empty() && (family.len() > MOST_WORKERS + 1) != self.toggled.contains(&lead.id);
        let is_wanted = |session: &Session| match is_folded {
            true => session.id == lead.id || Sort::urgency(session.state()) < 3 || kept == Some(&session.id),
            false => self.finds(session),
        };
        // Backwards, so that a row which is shown keeps its ancestors.
        let (mut shown, mut hidden, mut needed_above) = (Vec::new(), Vec::new(), 0);
        for &(row, session) in family.iter().rev() {
            if is_wanted(session) || session.depth < needed_above {
                needed_above = session.depth;
                shown.push((row, session));
            } else {
                hidden.push(session.state());
            }
        }
        shown.reverse();
        let folded = (is_folded && !hidden.is_empty()).then(|| {
            let working = hidden.iter().filter(|state| **state == State::Working).count();
            let workers = count(hidden.len(), if shown.len() > 1 { "more worker" } else { "worker" });
            let summary = if working > 0 { format!("{workers}, {working} working") } else { workers };
            Row::new(format!("+{}", lead.id), Item::Folded { lead: lead.id.clone(), summary })
        });
        let depths: Vec<_> = shown.iter().map(|(_, it)| it.depth).chain(folded.is_some().then_some(1)).collect();
        let rows = shown.into_iter().zip(twigs(&depths));
        rows.map(|((row, it), twigs)| Row::new(&it.id, Item::Session { group, row, twigs })).chain(folded).collect()
    }

    fn finds(&self, session: &Session) -> bool {
        self.matches(|| {
            let (name, project) = (words::name(session), words::project(session.project.as_ref()));
            let texts = [&name, &project, &session.agent, &session.id, &session.machine].map(String::as_str);
            [&texts[..], &[session.branch(), session.model(), words::state(session.state())]].concat().join(" ")
        })
    }

    pub(super) fn toggle_family(&mut self) {
        let lead = match self.list(Pane::Sessions).selected() {
            _ if self.view == View::Sessions => None,
            Some(Item::Folded { lead, .. }) => Some(lead.clone()),
            Some(&Item::Session { group, row, .. }) => self.known.flow.as_ref().and_then(|flow| {
                let leads = sessions(&flow.groups[group]).filter(|(index, it)| *index <= row && it.depth == 0);
                leads.last().map(|(_, lead)| lead.id.clone())
            }),
            _ => None,
        };
        if let Some(lead) = lead {
            self.list_mut(Pane::Sessions).select(&lead);
            if !self.toggled.remove(&lead) {
                self.toggled.insert(lead);
            }
            self.refresh(Pane::Sessions);
        }
    }
}

fn sessions(group: &FlowGroup) -> impl Iterator<Item = (usize, &Session)> {
    group.rows.iter().enumerate().filter_map(|(index, row)| Some((index, row.session.as_ref()?)))
}
