//! What `doctor` and `driga hooks` say of Claude's hooks beyond the state of its settings file.

use std::collections::BTreeSet;
use std::path::Path;

use driga_host::private_files as files;
use driga_proto::paths::Paths;
use driga_proto::v1::{Finding, Level};

use super::session::{ClaudeSession, Obstacle};
use super::switches::{Layers, SHARED, STATUS_LINE, Switch};
use crate::claude::AGENT;
use crate::hooks::Inspection;

pub struct ClaudeInspection {
    pub paths: Paths,
    pub sessions: Vec<ClaudeSession>,
    pub projects: BTreeSet<String>,
}

impl Inspection for ClaudeInspection {
    fn switches(&self, settings: &Path) -> Vec<Finding> {
        let finding = |level, switch: &Switch| {
            Finding::new(level, AGENT, format!("no hook runs while {}", switch.cause), Some(&switch.fix))
        };
        let switch_in = |directory| Layers::read(&self.paths, settings, directory, None).switch();
        if let Some(switch) = switch_in(None) {
            return vec![finding(Level::Warning, &switch)];
        }
        // A running session is judged by itself, with its command line and what its hooks have shown.
        let is_idle = |cwd: &&String| self.sessions.iter().all(|it| it.cwd.as_ref() != Some(cwd));
        let switches = self.projects.iter().filter(is_idle).filter_map(|cwd| switch_in(Some(Path::new(cwd))));
        let mut findings: Vec<_> = switches.map(|switch| finding(Level::Note, &switch)).collect();
        findings.sort_by(|a, b| a.message.cmp(&b.message));
        findings.dedup();
        findings
    }

    fn status_line_overrides(&self, settings: &Path) -> Vec<Finding> {
        let running = self.sessions_of(settings).filter_map(|session| session.cwd.as_ref());
        let directories = self.projects.iter().chain(running).map(|cwd| Some(Path::new(cwd))).chain([None]);
        let files = directories.filter_map(|it| Layers::read(&self.paths, settings, it, None).other_status_line());
        // Other profiles read the default one's file as the home directory's project, and Driga wraps that line too.
        let default_profile = self.paths.abbreviate(self.paths.home.join(SHARED));
        let files = files.filter(|file| *file != default_profile);
        let finding = |file| {
            let message = format!("sessions that use the status line in {file} report no quota");
            let fix = format!("If no other session does, remove {STATUS_LINE} from that file");
            Finding::new(Level::Note, AGENT, message, Some(&fix))
        };
        files.collect::<BTreeSet<_>>().into_iter().map(finding).collect()
    }

    fn session_findings(&self, settings: &Path) -> Vec<Finding> {
        let everywhere = Layers::read(&self.paths, settings, None, None).switch();
        let is_its_own = |obstacle: &Obstacle| match obstacle {
            Obstacle::Off(switch) => everywhere.as_ref() != Some(switch),
            obstacle => matches!(obstacle, Obstacle::NeedsRestart | Obstacle::Unexplained),
        };
        let gaps = self
            .sessions_of(settings)
            .filter_map(|it| Some(it.hooks_gap(&it.obstacle(&self.paths).filter(is_its_own)?)));
        gaps.map(|gap| Finding::new(Level::Warning, AGENT, gap.message, Some(&gap.fix))).collect()
    }

    fn steps_after_install(&self, settings: &Path) -> Vec<String> {
        let step = |session: &ClaudeSession| match session.obstacle(&self.paths)? {
            Obstacle::AskedEarlier => Some(format!("Answer {} in its terminal: it was already waiting.", session.name)),
            obstacle => Some(session.hooks_gap(&obstacle)).map(|gap| format!("Claude's {}. {}.", gap.message, gap.fix)),
        };
        let mut steps: Vec<_> = self.sessions_of(settings).filter_map(step).collect();
        let reload = "Running Claude sessions normally load the hooks by themselves. \
                      If one does not, `driga hooks` names it.";
        steps.extend(self.sessions_of(settings).next().map(|_| reload.into()));
        steps
    }
}

impl ClaudeInspection {
    fn sessions_of(&self, settings: &Path) -> impl Iterator<Item = &ClaudeSession> {
        let path = files::destination(settings);
        self.sessions.iter().filter(move |it| files::destination(&it.settings) == path)
    }
}
