//! Tells the user from an agent that runs `driga`. This is a guard, not a sandbox.

use std::path::Path;

use driga_agents::marks::is_marked_by;
use driga_chat::keeper::{is_keeper, is_marked};
use driga_host::processes::{Entry, Environment, MOST_ANCESTORS, applications_among, system};
use driga_model::capture::Policy;
use driga_model::evidence::Presence;
use driga_proto::namespaces::{Standing, standing};
use tonic::Status;

use crate::records::Records;

/// Who is asking. A listener that knows puts this among a request's extensions.
#[derive(Clone, Copy)]
pub enum Caller {
    /// The process at the other end of the socket. It has the collector's user, or it was not let in.
    Process(u32),
    /// The user, as a browser's login shows.
    Browser,
    /// The user, as a decision in Chat or a paired machine's grant shows.
    User,
    /// A caller that gets what an agent gets: the read views, without live text.
    Reader,
}

impl Caller {
    pub fn process(self) -> Option<Entry> {
        let Self::Process(pid) = self else { return None };
        system::entry(pid)
    }

    pub fn require_user(self, records: &Records, to: &str) -> Result<(), Status> {
        let refusal = || {
            let why = if self.is_contained(&records.paths().home) {
                "runs in a container or a sandbox".into()
            } else if let Some(name) = self.application_opened_by_an_agent(records) {
                format!(
                    "runs in {name}, which an agent opened; use another terminal, or quit {name} and open it yourself"
                )
            } else {
                "was started by an agent".into()
            };
            Status::permission_denied(format!("only the user may {to}, and this command {why}"))
        };
        self.is_user(records).then_some(()).ok_or_else(refusal)
    }

    /// Conversations are for the user's own clients. Chat and a paired machine act for the user, and get none.
    pub fn require_conversations(self, records: &Records) -> Result<(), Status> {
        let client = if matches!(self, Self::User) { Self::Reader } else { self };
        client.require_user(records, "read a conversation")?;
        let hidden = || Status::failed_precondition(r#"conversations are hidden, because `capture_text` is "none""#);
        records.policy().shows_replies().then_some(()).ok_or_else(hidden)
    }

    /// Whether it is in a container or a sandbox.
    pub fn is_contained(self, home: &Path) -> bool {
        matches!(self, Self::Process(pid) if standing(pid, home) != Standing::Host)
    }

    /// A caller that cannot be examined is taken for an agent.
    pub fn is_user(self, records: &Records) -> bool {
        let Some(entry) = self.process() else { return matches!(self, Self::Browser | Self::User) };
        if with_ancestors(entry.clone()).any(|it| is_agent(records, &it))
            || is_marked(entry.id.pid)
            || self.is_contained(&records.paths().home)
        {
            return false;
        }

        // A command that an agent started and let go of still carries its marks.
        !is_marked_by(&Environment::of(entry.id.pid), &live(records).collect::<Vec<_>>())
    }

    /// An application passes its opener's marks on to the user's commands. These stay refused, since the agent can have
    /// the application run a command too.
    fn application_opened_by_an_agent(self, records: &Records) -> Option<String> {
        let (ancestors, live): (Vec<_>, Vec<_>) = (with_ancestors(self.process()?).collect(), live(records).collect());
        if ancestors.iter().any(|it| is_agent(records, it)) {
            return None;
        }
        let may_be_marked = |&pid: &u32| {
            let environment = Environment::of(pid);
            environment.is_hidden() || is_marked_by(&environment, &live)
        };
        let applications =
            applications_among(&Vec::from_iter(ancestors.iter().map(|it| it.id.pid).filter(may_be_marked)));
        Policy::name(&ancestors.iter().rfind(|it| applications.iter().any(|(pid, _)| *pid == it.id.pid))?.name)
    }
}

fn live(records: &Records) -> impl Iterator<Item = &Presence> {
    records.presences().filter(|presence| !presence.departed)
}

fn is_agent(records: &Records, entry: &Entry) -> bool {
    let mut runners = live(records).flat_map(|presence| [presence.process, presence.host]).flatten();
    runners.any(|runner| runner.pid == entry.id.pid) || records.processes.is_agent(entry) || is_keeper(entry)
}

pub fn with_ancestors(entry: Entry) -> impl Iterator<Item = Entry> {
    std::iter::successors(Some(entry), |entry| system::entry(entry.parent)).take(MOST_ANCESTORS)
}
