//! The rows of Flow's three views.

use driga_connect::session_words::twigs;
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::v1::{FlowGroup, Session, State};

use super::list::{Item, Row};
use super::{App, Pane, View};

/// A family with more workers starts folded.
const MOST_WORKERS: usize = 5;
pub const MOST_OVERLAPS: usize = 3;

impl App {
    /// A folded family always shows `kept`.
    pub(super) fn flow_rows(&self, kept: Option<&str>) -> Vec<Row> {
        let flow = self.known.flow.as_ref().map_or(&[][..], |flow| &flow.groups);
        let groups = flow.iter().enumerate();
        if self.view == View::Sessions {
            let all = groups.flat_map(|(group, it)| sessions(it).map(move |(row, session)| (group, row, session)));
            let mut all: Vec<_> = all.filter(|(.., session)| self.finds(session)).collect();
            all.sort_by_key(|&(group, row, _)| self.sort.key(&flow[group].rows[row], self.is_reversed));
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
            // Below a filtered group, an overlap of hidden sessions would seem to be about those that are shown.
            let is_about_found = |&overlap: &usize| {
                let ids = &group.overlaps[overlap].session_ids;
                sessions(group).all(|(_, it)| self.finds(it))
                    || sessions(group).any(|(_, it)| ids.contains(&it.id) && self.finds(it))
            };
            let overlaps =
                (0..group.overlaps.len().min(MOST_OVERLAPS)).filter(|_| self.view == View::Map).filter(is_about_found);
            rows.extend(overlaps.map(|overlap| Row::label(Item::GroupOverlap { group: index, overlap })));
        }
        rows
    }

    fn family_rows(&self, group: usize, family: &[(usize, &Session)], kept: Option<&str>) -> Vec<Row> {
        let lead = family[0].1;
        let is_folded = self.filter.is_empty() && (family.len() > MOST_WORKERS + 1) != self.toggled.contains(&lead.id);
        let is_wanted = |session: &Session| match is_folded {
            true => session.id == lead.id || session.needs_look || kept == Some(&session.id),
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
            let Session { display_name, agent, id, machine, display_state, display_reason, .. } = session;
            let project = words::project(session.project.as_ref());
            [
                display_name,
                &project,
                session.container.as_deref().unwrap_or_default(),
                agent,
                id,
                machine,
                session.branch(),
                session.model(),
                display_state,
                display_reason,
            ]
            .join(" ")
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
