//! Says whether each file's hooks will run, and how to fix those that will not.

use anyhow::Result;
use driga_agents::hooks::{Distrust, Hooks, PromptEvent};
use driga_host::private_files as files;
use driga_proto::v1::{Finding, HookFile, HookState, HooksView, Level};

use super::{Setup, Target};

impl Setup {
    pub fn status(&self) -> HooksView {
        let settings = self.targets.iter().map(|it| self.report(it, "the hooks", self.findings(it)));
        HooksView { files: settings.chain(self.plugins.iter().map(|plugin| plugin.status(self))).collect() }
    }

    pub(super) fn report(&self, target: &Target, subject: &str, found: Result<(HookState, Vec<Finding>)>) -> HookFile {
        let (state, findings) = found.unwrap_or_else(|error| {
            let message = format!("cannot check {subject} in {}: {error:#}", self.shown(&target.path));
            (HookState::Unreadable, vec![target.finding(Level::Warning, message, Some("Correct the file".into()))])
        });
        let path = target.path.to_string_lossy().into();
        HookFile { agent: target.agent.name().into(), path, state: state.into(), findings }
    }

    fn findings(&self, target: &Target) -> Result<(HookState, Vec<Finding>)> {
        let (agent, shown) = (target.agent, self.shown(&target.path));
        let hooks = Hooks::parse(&files::read(&target.path)?.unwrap_or_default(), target.format)?;
        let own = hooks.own();
        let install = Some(format!("Run `driga hooks install {}`", agent.name()));
        let (state, level, message, fix) = if own.is_empty() {
            (HookState::Missing, Level::Note, format!("no hooks in {shown}"), Some(fix_for_missing(agent.name())))
        } else if hooks.install(&self.wanted(target)) {
            let message =
                format!("the hooks in {shown} are stale: their binary, data directory, events or timeouts differ");
            (HookState::Stale, Level::Warning, message, install)
        } else if let Some(Distrust { effect, fix }) = target.hooks.distrust(&target.path, &own) {
            let message = format!("the hooks in {shown} are untrusted, so {effect}");
            (HookState::Untrusted, Level::Warning, message, Some(fix.into()))
        } else {
            (HookState::Installed, Level::Ok, format!("hooks are installed in {shown}"), None)
        };
        let mut findings = vec![target.finding(level, message, fix)];
        findings.extend(self.limits(target, &hooks));
        findings.extend(self.inspection(target).into_iter().flat_map(|it| it.session_findings(&target.path)));
        findings.extend(target.strays().into_iter().map(|(stray, _)| {
            let message = format!("Driga left {} beside the settings, and it may hold your keys", self.shown(&stray));
            let fix =
                "Start a collector, or run `driga hooks install` or `uninstall`: each moves it to the data directory";
            target.finding(Level::Warning, message, Some(fix.into()))
        }));
        Ok((state, findings))
    }

    /// What installing cannot put right.
    pub(super) fn limits(&self, target: &Target, hooks: &Hooks) -> Vec<Finding> {
        let off = target.format.off_switch.filter(|(setting, off)| hooks.document.flag(setting) == Some(*off));
        let off = off.map(|(setting, off)| {
            let (setting, shown) = (setting.join("."), self.shown(&target.path));
            let message = format!("no hook runs while {setting} is {off} in {shown}");
            target.finding(Level::Warning, message, Some(format!("Remove {setting} from that file")))
        });
        let too_old = self.unsupported_event(target).map(|(PromptEvent { name, since_version, .. }, version)| {
            let agent = target.agent.display_name();
            let message = format!(
                "{name} is left out, so prompts cannot be answered from Driga: \
                 it needs {agent} {since_version}, and the newest seen is {version}"
            );
            let fix = format!("Update {agent} and use it once, then run `driga hooks install {}`", target.agent.name());
            target.finding(Level::Note, message, Some(fix))
        });
        let switches = self.inspection(target).into_iter().flat_map(|it| it.switches(&target.path));
        off.into_iter().chain(switches).chain(too_old).chain(self.status_line_findings(target, hooks)).collect()
    }
}

pub(super) fn fix_for_missing(agent: &str) -> String {
    format!("Run `driga setup`, or for this agent alone `driga hooks install {agent}`")
}

impl Target {
    pub(super) fn finding(&self, level: Level, message: String, fix: Option<String>) -> Finding {
        Finding::new(level, self.agent.name(), message, fix.as_deref())
    }
}
