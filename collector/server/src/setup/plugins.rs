//! Installs, removes and checks a hook that is a whole file of Driga's.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use driga_agents::Agent;
use driga_agents::hooks::plugin::{Plugin, is_drigas, text_of};
use driga_host::private_files as files;
use driga_model::capture::scrub;
use driga_proto::paths::Paths;
use driga_proto::v1::{Finding, HookAction, HookChange, HookFile, HookState, Level};

use super::replace::replace;
use super::status::fix_for_missing;
use super::{Setup, backup, diff};

/// The place of one agent's plugin.
#[derive(Clone)]
pub struct PluginFile {
    pub agent: &'static dyn Agent,
    plugin: &'static dyn Plugin,
    pub path: PathBuf,
    /// What this installation writes there.
    wanted: String,
}

/// None stands for no file.
#[derive(Hash)]
pub struct PluginEdit {
    before: Option<String>,
    after: Option<String>,
}

impl PluginFile {
    /// One file for each of these roots, unless they share it. There are none for an agent without a plugin.
    pub fn all(agent: &'static dyn Agent, roots: &[PathBuf], paths: &Paths) -> Result<Vec<Self>> {
        let Some(plugin) = agent.plugin() else { return Ok(Vec::new()) };
        let (wanted, mut all) = (text_of(plugin, agent.name(), paths)?, Vec::<Self>::new());
        for path in roots.iter().map(|root| plugin.file(root, paths)) {
            if !all.iter().any(|other| files::destination(&other.path) == files::destination(&path)) {
                all.push(Self { agent, plugin, path, wanted: wanted.clone() });
            }
        }
        Ok(all)
    }

    pub fn edit(&self, action: HookAction) -> Result<PluginEdit> {
        let before = files::read(&self.path)?.filter(|text| action == HookAction::Install || is_drigas(text));
        ensure!(before.as_deref().is_none_or(is_drigas), "Driga did not write it, so rename it first");
        Ok(PluginEdit { before, after: (action == HookAction::Install).then(|| self.wanted.clone()) })
    }

    pub fn describe(&self, setup: &Setup, edit: &Result<PluginEdit>) -> HookChange {
        let shown = setup.shown(&self.path);
        let change = HookChange {
            agent: self.agent.name().into(),
            path: self.path.to_string_lossy().into(),
            display_subject: format!("Driga's {}", self.plugin.noun()),
            ..HookChange::default()
        };
        let edit = match edit {
            Ok(edit) => edit,
            Err(error) => return HookChange { error: Some(format!("{shown} is left alone: {error:#}")), ..change },
        };
        // A line that is not Driga's own may hold a secret of the user's.
        let hide = |line: &str| if self.wanted.contains(line) { line.to_owned() } else { scrub(line).to_string() };
        let without_secrets = |text: &str| text.split_inclusive('\n').map(hide).collect();
        HookChange {
            diff: diff::between(&shown, edit.before.as_deref(), edit.after.as_deref(), without_secrets),
            warnings: edit.after.as_ref().and_then(|_| self.plugin.caution(&self.path)).into_iter().collect(),
            ..change
        }
    }

    /// Returns the backup, which is made when the file was not as this installation writes it.
    pub fn write(&self, setup: &Setup, PluginEdit { before, after }: &PluginEdit) -> Result<Option<PathBuf>> {
        let backups = backup::directory(&setup.paths.data_dir, self.agent.name(), &self.path);
        let edited = before.as_deref().filter(|text| *text != self.wanted);
        let backup = backups.join("backup");
        edited.map(|text| files::write_private(&backup, text)).transpose()?;
        replace(&self.path, before.as_deref(), after.as_deref(), &backups)?;
        let _ = std::fs::remove_dir(&backups);
        Ok(edited.map(|_| backup))
    }

    pub fn status(&self, setup: &Setup) -> HookFile {
        let (agent, noun, shown) = (self.agent.name(), self.plugin.noun(), setup.shown(&self.path));
        let install = Some(format!("Run `driga hooks install {agent}`"));
        let (state, level, message, fix) = match files::read(&self.path) {
            Ok(None) => {
                (HookState::Missing, Level::Note, format!("no {noun} in {shown}"), Some(fix_for_missing(agent)))
            }
            Ok(Some(text)) if text == self.wanted => {
                (HookState::Installed, Level::Ok, format!("the {noun} is installed in {shown}"), None)
            }
            Ok(Some(text)) if is_drigas(&text) => {
                let message = format!("the {noun} in {shown} is stale: its binary, data directory or code differ");
                (HookState::Stale, Level::Warning, message, install)
            }
            Ok(Some(_)) => {
                let fix = format!("Rename it, then run `driga hooks install {agent}`");
                (HookState::Foreign, Level::Note, format!("{shown} is not Driga's {noun}"), Some(fix))
            }
            Err(error) => {
                let message = format!("cannot check the {noun} in {shown}: {error:#}");
                (HookState::Unreadable, Level::Warning, message, Some("Correct or remove the file".into()))
            }
        };
        let caution =
            self.plugin.caution(&self.path).filter(|_| matches!(state, HookState::Installed | HookState::Stale));
        let mut findings = vec![Finding::new(level, agent, message, fix.as_deref())];
        findings.extend(caution.map(|caution| Finding::new(Level::Note, agent, caution, None)));
        HookFile { agent: agent.into(), path: self.path.to_string_lossy().into(), state: state.into(), findings }
    }
}
