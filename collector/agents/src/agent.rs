//! The one seam between Driga and a coding agent.

use std::io;
use std::path::{Path, PathBuf};

use driga_host::Waker;
use driga_model::capture::{Kept, Policy};
use driga_model::config::Config;
use driga_model::evidence::{Presence, SessionKey};
use driga_proto::paths::{Paths, variable};
use driga_proto::v1::Gap;

use crate::chat::ChatProgram;
use crate::containment::key_in;
use crate::hooks::{HookSetup, Plugin};
use crate::layout::{Layout, resolve};
use crate::messages::Messages;
use crate::processes::{MarkVariables, Program, Sighted};
use crate::prompts::Approvals;
use crate::reading::Reader;
use crate::reopening::Reopening;
use crate::scan::Monitor;

/// Everything that is particular to one coding agent. A method with a default is optional.
pub trait Agent: Layout {
    /// The name in sentences.
    fn display_name(&self) -> &'static str;

    /// The newest release that Driga is tested against.
    fn tested_version(&self) -> &'static str;

    fn program(&self) -> Program;

    /// Tells the agent from another program of the same name.
    fn confirm(&self) -> Option<fn(&Sighted) -> bool> {
        None
    }

    /// The environment variables that the agent sets for the commands that it runs.
    fn marks(&self) -> MarkVariables {
        MarkVariables::default()
    }

    /// The shell command that reopens a session. The id is already quoted.
    fn resume_command(&self, id: &str) -> String;

    /// Whether that command also finds the sessions in [`Layout::other_roots`].
    fn resumes_from_other_roots(&self) -> bool {
        false
    }

    /// The option that makes that command look there.
    fn option_for_other_roots(&self) -> Option<&'static str> {
        None
    }

    /// For an agent whose sessions are reopened with their options, and restored after a crash.
    fn reopening(&self) -> Option<&'static dyn Reopening> {
        None
    }

    /// Reads the agent's history.
    fn reader(&self) -> &'static dyn Reader;

    /// Whether its history names the branch. Otherwise the session's directory is asked.
    fn records_branch(&self) -> bool {
        false
    }

    /// Whether a session's later transcripts go on from its earlier ones. Otherwise the newest holds it all.
    fn splits_conversations(&self) -> bool {
        false
    }

    /// A short cut for `owner_of`, which a search asks of every transcript before it gives a result.
    fn owner_at_a_glance(&self, _transcript: &Path) -> Option<Owner> {
        None
    }

    fn monitor(&self, waker: Waker) -> Box<dyn Monitor>;

    /// Whether the agent is known only through its hooks. The spool is then its root, and its tokens are unknown.
    fn is_spooled(&self) -> bool {
        false
    }

    /// Whether its status files name the process that wrote them, so that a change needs no new sample.
    fn status_names_process(&self) -> bool {
        false
    }

    /// For an agent that keeps titles outside its transcripts.
    fn titles(&self, _roots: Vec<PathBuf>, _policy: Policy) -> Option<Box<dyn TitleCatalog>> {
        None
    }

    /// How to install Driga's hooks in the agent's settings.
    fn hooks(&self) -> Option<&'static dyn HookSetup> {
        None
    }

    /// For an agent that loads a file of Driga's, and has no hooks in its settings.
    fn plugin(&self) -> Option<&'static dyn Plugin> {
        None
    }

    /// For an agent whose prompts can be answered from Driga.
    fn approvals(&self) -> Option<&'static dyn Approvals> {
        None
    }

    /// For an agent whose sessions can be sent a message from Driga.
    fn messages(&self) -> Option<&'static dyn Messages> {
        None
    }

    /// For an agent that can run several sessions in one server, with each terminal as a client.
    fn daemon(&self) -> Option<&'static dyn Daemon> {
        None
    }

    /// Whether a worktree's lock, by the reason that it gives, was the agent's and its process has ended.
    fn has_abandoned_worktree_lock(&self, _reason: &str) -> bool {
        false
    }

    /// Whether the commands that the agent is still running outlive it when it gets SIGKILL.
    fn leaves_commands_on_sigkill(&self) -> bool {
        false
    }

    /// For an agent whose program can answer in Chat.
    fn chat(&self) -> Option<&'static dyn ChatProgram> {
        None
    }

    /// Whether a session with this id is one of Chat's conversations, and not the user's.
    fn is_chat_session(&self, _id: &str) -> bool {
        false
    }
}

/// The session that a transcript belongs to.
pub struct Owner {
    pub session: SessionKey,
    pub native_id: String,
    /// For a worker that ran inside another session's process.
    pub host: Option<SessionKey>,
}

/// An agent's shared server. Driga never kills it, and interrupts a session's turn instead.
pub trait Daemon: Sync {
    /// Whether this session's server is one that Driga can reach.
    fn can_interrupt(&self, presence: &Presence) -> bool;

    /// Interrupts the turns of the sessions with these ids, and returns the ids of those that had one. It may block.
    fn interrupt(&self, roots: &[PathBuf], ids: &[String]) -> anyhow::Result<Vec<String>>;

    /// Whether a client's tmux pane shows the session that has this title.
    fn pane_shows(&self, pane_title: &str, title: &str) -> bool;
}

pub trait TitleCatalog: Send {
    /// Reads the titles again if they may have changed.
    fn refresh(&mut self);
    /// As of the last [`Self::refresh`].
    fn title(&self, native_id: &str) -> Option<Kept>;
    /// What stood in the way of [`Self::refresh`].
    fn gaps(&self, paths: &Paths) -> Vec<Gap>;
}

impl dyn Agent {
    /// None for a transcript that does not say yet. `buffer` is scratch space.
    pub fn owner_of(&self, transcript: &Path, buffer: &mut Vec<u8>) -> io::Result<Option<Owner>> {
        let key = |key| key_in(transcript, key);
        if let Some(owner) = self.owner_at_a_glance(transcript) {
            return Ok(Some(Owner { session: key(owner.session), host: owner.host.map(key), ..owner }));
        }
        let found = self.reader().identify(transcript, buffer)?;
        let host = found.parent.filter(|_| found.hosted).map(key);
        Ok(found.session.map(key).map(|session| Owner { session, native_id: found.native_id, host }))
    }

    /// The directories that hold the agent's history, with the default first. The `unresponsive` ones are left out.
    pub fn roots(&self, paths: &Paths, config: &Config, unresponsive: &[PathBuf]) -> Vec<PathBuf> {
        if self.is_spooled() {
            return vec![resolve(paths.data_dir.clone()).join(driga_proto::spool::DIRECTORY)];
        }
        let mut roots = vec![self.home().root_for(variable(self.home().variable), &paths.home)];
        let configured = config.roots.of(self.name()).iter().map(|root| root.expand(&paths.home));
        let configured = self.history_variable().and_then(variable).into_iter().chain(configured);
        for root in configured.filter(|root| !unresponsive.contains(root)).map(resolve) {
            if !roots.contains(&root) {
                roots.push(root);
            }
        }
        roots
    }

    /// `roots`, followed by those of [`Layout::other_roots`] that are not among them.
    pub fn history_roots(&self, roots: &[PathBuf], paths: &Paths) -> Vec<PathBuf> {
        let mut all = roots.to_vec();
        for root in self.other_roots(&paths.home).into_iter().map(resolve) {
            if !all.contains(&root) {
                all.push(root);
            }
        }
        all
    }
}
