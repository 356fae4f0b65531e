//! Decides whether each process belongs to a live session, is an orphan, or is none of Driga's business.

use std::collections::BTreeMap;

use driga_agents::marks::{Mark, Origin};
use driga_host::platform::is_macos;
use driga_host::processes::shared::{Shared, shared};
use driga_host::processes::{Entry, MOST_ANCESTORS, same_directory};
use driga_model::capture::Policy;
use driga_model::evidence::{ItemKey, ProcessId, SessionKey, digest};
use driga_proto::v1::SparedProcess;
use rustc_hash::{FxHashMap, FxHashSet};

use super::applications::Applications;
use super::lineage::{Ancestor, Lineage};
use super::origins::Origins;
use crate::records::Records;

/// Processes with their depths, each parent before its children.
pub type Tree = Vec<(Entry, u32)>;

pub struct Orphan {
    pub root: Entry,
    pub session: SessionKey,
    pub agent: String,
    pub evidence: String,
    pub tree: Tree,
    pub spared: Vec<SparedProcess>,
}

impl Orphan {
    pub fn name(&self) -> String {
        Policy::name(&self.root.name).unwrap_or_default()
    }

    pub fn key(&self) -> ItemKey {
        ItemKey(digest(&["orphan", &self.root.id.pid.to_string(), &self.root.id.start.to_string()]))
    }
}

#[derive(Default)]
pub struct Survey {
    pub sessions: BTreeMap<SessionKey, Tree>,
    /// What each live session started that is not part of its tree.
    pub spared: BTreeMap<SessionKey, Vec<SparedProcess>>,
    /// Oldest first.
    pub orphans: Vec<Orphan>,
    pub applications: Applications,
}

/// What is remembered from one survey to the next.
#[derive(Default)]
pub struct Surveyor {
    applications: Applications,
    lineage: Lineage,
    origins: Origins,
}

/// What a process hands down to its children.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Open,
    Session(SessionKey),
    /// An index into the orphans.
    Orphan(usize),
    /// Below an agent's daemon or helper: a live session's if marked so, and never an orphan.
    Hosted,
    /// The process's marks were passed on by something other than a session.
    Spared,
}

impl Surveyor {
    /// Cheap enough to do with no viewer: it reads nothing but the table and, on macOS, each new process's environment.
    pub fn note_descendants(&mut self, records: &Records) {
        if is_macos() {
            self.origins.update(&records.processes, &records.paths().home);
        }
        let table = Table::new(records, self);
        let mut seen = Vec::new();
        for (id, ancestor) in &table.runners {
            let is_ours = records.processes.get(id.pid).is_some_and(|runner| self.is_ours(runner, false));
            let mut pending: Vec<_> = table.children(id.pid).map(|child| (child, is_ours)).collect();
            while let Some((entry, is_parent_ours)) = pending.pop() {
                if !table.is_agent(entry) && !table.is_shared(entry) {
                    let is_ours = self.is_ours(entry, is_parent_ours);
                    // Once its parent has gone, only this record says that a hidden process has the collector's home.
                    if is_ours || !table.is_hidden(entry) {
                        seen.push((entry.id, ancestor.clone()));
                    }
                    // The user may be typing in a terminal that one of the session's programs opened.
                    let children = table.children(entry.id.pid).filter(|child| !has_own_terminal(child, entry));
                    pending.extend(children.map(|child| (child, is_ours)));
                }
            }
        }
        self.lineage.retain(|id, _| records.processes.get(id.pid).is_some_and(|entry| entry.id == *id));
        self.lineage.extend(seen);
    }

    /// Whether a process has this collector's user and home directory. One that shows no `HOME` has its parent's.
    fn is_ours(&self, entry: &Entry, is_parent_ours: bool) -> bool {
        self.origins.is(entry, |origin| origin.is_ours || (origin.is_bare && is_parent_ours))
    }

    pub fn survey(&mut self, records: &Records) -> Survey {
        self.note_descendants(records);
        self.origins.update(&records.processes, &records.paths().home);
        if self.applications.table_at != records.processes.table_at() {
            self.applications = Table::new(records, self).find_applications();
        }
        let (table, mut survey) = (Table::new(records, self), Survey::default());
        let mut pending: Vec<_> = table.roots().map(|entry| (entry, Claim::Open, 0, false)).collect();
        while let Some((entry, inherited, depth, is_parent_ours)) = pending.pop() {
            let claim = table.judge(entry, inherited, &mut survey.orphans);
            if matches!(claim, Claim::Spared | Claim::Hosted) && claim != inherited && inherited != Claim::Spared {
                table.note_spared(entry, inherited, &mut survey);
            }
            let is_same_tree = matches!((claim, inherited), (Claim::Session(one), Claim::Session(other)) if one == other)
                || matches!(inherited, Claim::Orphan(_));
            let depth = if is_same_tree { depth } else { 0 };
            let tree = match claim {
                Claim::Session(session) => Some(survey.sessions.entry(session).or_default()),
                Claim::Orphan(index) => Some(&mut survey.orphans[index].tree),
                _ => None,
            };
            let is_ours = table.origin(entry).is_some() || self.is_ours(entry, is_parent_ours && depth > 0);
            if let Some(tree) = tree.filter(|_| is_ours) {
                tree.push((entry.clone(), depth));
            }
            pending.extend(table.children(entry.id.pid).rev().map(|child| (child, claim, depth + 1, is_ours)));
        }
        survey.orphans.sort_by_key(|orphan| (orphan.root.id.start, orphan.root.id.pid));
        Survey { applications: self.applications.clone(), ..survey }
    }
}

fn has_own_terminal(entry: &Entry, ancestor: &Entry) -> bool {
    entry.terminal != 0 && entry.terminal != ancestor.terminal
}

struct Table<'a> {
    records: &'a Records,
    known: &'a Surveyor,
    /// Sorted by parent.
    entries: Vec<&'a Entry>,
    /// Live sessions' own processes.
    runners: FxHashMap<ProcessId, Ancestor>,
    agents: FxHashSet<ProcessId>,
    own_pid: u32,
}

impl<'a> Table<'a> {
    fn new(records: &'a Records, known: &'a Surveyor) -> Self {
        let live = || records.presences().filter(|presence| !presence.departed);
        let runners = live().filter_map(|presence| {
            let process = presence.process?;
            Some((process, Ancestor { session: presence.session, agent: presence.agent.clone(), process }))
        });
        let agents = live().flat_map(|presence| [presence.process, presence.host]).flatten();
        let agents = agents.chain(records.processes.agents().map(|process| process.id)).collect();
        let mut entries: Vec<_> = records.processes.entries().filter(|entry| entry.id.pid > 0).collect();
        entries.sort_unstable_by_key(|entry| (entry.parent, entry.id.pid));
        Self { records, known, entries, runners: runners.collect(), agents, own_pid: std::process::id() }
    }

    /// Only what a session may have started is examined, and nothing inside a headless browser.
    fn find_applications(&self) -> Applications {
        let (mut candidates, mut pending): (_, Vec<_>) = (Vec::new(), self.roots().map(|it| (it, false)).collect());
        while let Some((entry, is_parent_tied)) = pending.pop() {
            let is_tied = is_parent_tied || self.is_tied(entry) || self.runners.contains_key(&entry.id);
            if !self.is_headless(entry) {
                candidates.extend((is_tied && !self.is_agent(entry)).then_some(entry));
                pending.extend(self.children(entry.id.pid).map(|child| (child, is_tied)));
            }
        }
        Applications::find(&candidates, |entry| self.children(entry.id.pid), self.records.processes.table_at())
    }

    /// Lists a process under the session or the orphan that it would otherwise be part of.
    fn note_spared(&self, entry: &Entry, inherited: Claim, survey: &mut Survey) {
        let list = match inherited {
            Claim::Orphan(index) => &mut survey.orphans[index].spared,
            Claim::Session(session) => survey.spared.entry(session).or_default(),
            _ => {
                let marks: Vec<_> = self.origin(entry).iter().flat_map(|origin| &origin.marks).collect();
                let owner = self.live_owner(entry, &marks, self.known.lineage.get(&entry.id));
                let Some(session) = owner else { return };
                survey.spared.entry(session).or_default()
            }
        };
        let reason = match self.known.applications.reason_to_spare(entry) {
            Some(reason) => reason,
            None if self.is_agent(entry) => "it is another agent, or an agent's server".into(),
            None if self.is_shared(entry) => "you or other programs may be using it".into(),
            None => "you may have started it yourself".into(),
        };
        let name = Policy::name(&entry.name).unwrap_or_default();
        list.push(SparedProcess { pid: entry.id.pid, start: entry.id.start, name, reason });
    }

    fn judge(&self, entry: &Entry, inherited: Claim, orphans: &mut Vec<Orphan>) -> Claim {
        if let Some(runner) = self.runners.get(&entry.id) {
            return Claim::Session(runner.session);
        }
        if self.is_agent(entry) {
            return Claim::Hosted;
        }
        let (origin, ancestor) = (self.origin(entry), self.known.lineage.get(&entry.id));
        let is_tied = self.is_tied(entry);
        if self.is_shared(entry) {
            return if is_tied || !matches!(inherited, Claim::Open) { Claim::Spared } else { Claim::Open };
        }
        let Some(origin) = origin.filter(|_| is_tied && matches!(inherited, Claim::Open | Claim::Hosted)) else {
            return inherited;
        };
        if ancestor.is_none() && self.may_be_the_users(entry, origin) {
            return Claim::Spared;
        }
        // An agent that another started passes that one's marks on to its own sessions' processes.
        let is_hosted = matches!(inherited, Claim::Hosted);
        let is_nested = is_hosted || origin.marks.len() > 1 || !origin.flagged_by.is_empty();
        let marks: Vec<_> = origin.marks.iter().filter(|mark| !(is_nested && self.marks_an_agent(mark))).collect();
        if let Some(session) = self.live_owner(entry, &marks, ancestor) {
            return Claim::Session(session);
        }
        if is_hosted {
            return inherited;
        }
        let is_uncertain = origin.marks.iter().any(|mark| self.may_be_live(entry, mark))
            || origin.flagged_by.iter().any(|agent| self.records.processes.of(agent).next().is_some())
            || ancestor.is_some_and(|ancestor| self.agents.contains(&ancestor.process));
        if is_uncertain || self.is_in_use(entry) {
            return Claim::Spared;
        }
        let (session, agent, evidence) = match (ancestor, origin.marks.first()) {
            (_, Some(mark)) if ancestor.is_none_or(|ancestor| ancestor.agent == mark.agent) => {
                (mark.session, mark.agent.into(), format!("it has that session's id in its {} variable", mark.variable))
            }
            (Some(Ancestor { session, agent, process }), _) => {
                (*session, agent.clone(), format!("seen descending from the session's pid {}", process.pid))
            }
            (None, _) => return inherited,
        };
        orphans.push(Orphan { root: entry.clone(), session, agent, evidence, tree: Tree::new(), spared: Vec::new() });
        Claim::Orphan(orphans.len() - 1)
    }

    /// A resumed session keeps its id, and a cleared one keeps its process.
    fn live_owner(&self, entry: &Entry, marks: &[&Mark], ancestor: Option<&Ancestor>) -> Option<SessionKey> {
        let named = ancestor.map(|it| it.session).into_iter().chain(marks.iter().map(|mark| mark.session));
        let marked = marks.iter().filter_map(|mark| self.marker(mark, entry).map(|it| it.id));
        let processes = ancestor.map(|ancestor| ancestor.process).into_iter().chain(marked);
        let mut sessions = named.chain(processes.filter_map(|id| Some(self.runners.get(&id)?.session)));
        sessions.find(|&session| self.is_live(session))
    }

    fn is_live(&self, session: SessionKey) -> bool {
        self.records.sessions.get(&session).is_some_and(|session| session.is_live())
    }

    fn marks_an_agent(&self, mark: &Mark) -> bool {
        let mut origins = self.agents.iter().filter_map(|id| self.origin(self.records.processes.get(id.pid)?));
        origins.any(|origin| origin.marks.iter().any(|theirs| theirs.session == mark.session))
    }

    /// The process that the mark names. A process that is younger than the marked one has merely reused the pid.
    fn marker(&self, mark: &Mark, marked: &Entry) -> Option<&Entry> {
        self.records.processes.get(mark.pid?).filter(|marker| marker.id.start <= marked.id.start)
    }

    /// Whether the marked session is running, or could be where Driga cannot see it.
    fn may_be_live(&self, entry: &Entry, mark: &Mark) -> bool {
        let is_read = |profile| self.records.roots_of(mark.agent).any(|root| same_directory(root, profile));
        let mut nameless = self.records.presences().filter(|it| !it.departed && it.native_id.is_none());
        self.is_live(mark.session)
            || self.marker(mark, entry).is_some()
            || mark.profile.as_deref().is_some_and(|profile| !is_read(profile))
            || (mark.pid.is_none() && nameless.any(|presence| presence.agent == mark.agent))
    }

    /// Whether an agent started a tmux server or an editor, which passes its marks to what the user starts there.
    fn may_be_the_users(&self, entry: &Entry, origin: &Origin) -> bool {
        // When a tmux server has exited, only its pid says whether it started before the agent.
        let gone_server = origin.tmux_server.filter(|server| self.records.processes.get(*server).is_none());
        // Apple's Terminal hides the marks that it passes on.
        let mut ancestors = std::iter::successors(self.parent(entry), |it| self.parent(it)).take(MOST_ANCESTORS);
        gone_server.is_some_and(|server| origin.marks.iter().any(|mark| mark.pid.is_none_or(|agent| agent < server)))
            || ancestors.any(|ancestor| self.is_hidden(ancestor) && has_own_terminal(entry, ancestor))
            || self.entries.iter().any(|other| {
                other.started_at <= entry.started_at
                    && self.origin(other).is_some_and(|theirs| theirs.marks == origin.marks)
                    && (origin.tmux_server == Some(other.id.pid) || self.is_workplace(other))
            })
    }

    fn is_workplace(&self, entry: &Entry) -> bool {
        shared(&entry.name) == Some(Shared::Workplace)
            || (self.known.applications.includes(entry) && self.is_in_use(entry))
    }

    /// Whether the tree runs a live agent or a job for someone else, or has opened a terminal that someone may be typing in.
    fn is_in_use(&self, root: &Entry) -> bool {
        let mut pending: Vec<_> = self.children(root.id.pid).collect();
        while let Some(entry) = pending.pop() {
            let is_marked = |it: &Entry| self.origin(it).filter(|it| !it.is_hidden).map(|it| !it.marks.is_empty());
            let is_anothers =
                entry.group != root.group && (is_marked(root), is_marked(entry)) == (Some(true), Some(false));
            if self.is_agent(entry) || is_anothers || has_own_terminal(entry, root) {
                return true;
            }
            pending.extend(self.children(entry.id.pid));
        }
        false
    }

    fn roots(&self) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().copied().filter(|entry| self.parent(entry).is_none())
    }

    fn children(&self, pid: u32) -> impl DoubleEndedIterator<Item = &'a Entry> {
        let first = self.entries.partition_point(|entry| entry.parent < pid);
        let count = self.entries[first..].partition_point(|entry| entry.parent == pid);
        self.entries[first..first + count].iter().copied().filter(|child| self.parent(child).is_some())
    }

    /// The table is not read all at once, so the parent's pid may already be a later process's.
    fn parent(&self, entry: &Entry) -> Option<&Entry> {
        self.records.processes.get(entry.parent).filter(|parent| parent.id.pid > 0 && parent.id.start <= entry.id.start)
    }

    /// None unless the process has this collector's user and home directory. If its environment is hidden, it must have
    /// been seen to descend from a session, and none of its children may show another home.
    fn origin(&self, entry: &Entry) -> Option<&'a Origin> {
        let is_vouched_for = || {
            self.known.lineage.contains_key(&entry.id)
                && !self.children(entry.id.pid).any(|child| self.known.origins.is(child, |it| it.has_other_home))
        };
        self.known.origins.get(entry).filter(|origin| origin.is_ours || (origin.is_hidden && is_vouched_for()))
    }

    fn is_hidden(&self, entry: &Entry) -> bool {
        self.known.origins.is(entry, |origin| origin.is_hidden)
    }

    /// Whether the process carries a session's mark, or was seen to descend from one.
    fn is_tied(&self, entry: &Entry) -> bool {
        self.known.lineage.contains_key(&entry.id) || self.origin(entry).is_some_and(|it| !it.marks.is_empty())
    }

    fn is_agent(&self, entry: &Entry) -> bool {
        self.agents.contains(&entry.id)
    }

    fn is_shared(&self, entry: &Entry) -> bool {
        entry.id.pid == self.own_pid
            || self.known.applications.includes(entry)
            || (shared(&entry.name).is_some() && !self.is_headless(entry))
    }

    /// A browser passes its flags on to only some of its helper processes, which have its name.
    fn is_headless(&self, entry: &Entry) -> bool {
        let mut namesakes = std::iter::successors(Some(entry), |it| self.parent(it).filter(|up| up.name == it.name));
        namesakes.any(|it| self.known.origins.is(it, |origin| origin.is_headless))
    }
}
