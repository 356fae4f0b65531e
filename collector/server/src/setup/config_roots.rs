//! The step of a plan that adds profiles under `[roots]` in Driga's own configuration, or removes them again.

use std::path::PathBuf;

use anyhow::Result;
use driga_host::private_files as files;
use driga_model::capture::scrub;
use driga_proto::v1::{HookAction, HookChange};

use super::record::Record;
use super::replace::{is_read_only, replace};
use super::{Setup, backup, diff, marked_roots};

const OWNER: &str = "driga";

/// None stands for no file.
#[derive(Hash)]
pub struct RootsEdit {
    before: Option<String>,
    after: Option<String>,
    added: Vec<String>,
    warnings: Vec<String>,
}

impl Setup {
    /// None when there is nothing to change or to say.
    pub(super) fn roots_edit(&self, action: HookAction) -> Option<RootsEdit> {
        // The collector has started, so it could read the file.
        let before = files::read(&self.paths.config).ok()?;
        // While the file is missing, a collector keeps its last settings. A new file would reset them to the defaults,
        // which can erase history.
        let would_reset =
            before.as_deref().is_none_or(marked_roots::is_blank) && driga_engine::keeps_earlier_settings(&self.paths);
        let may_add = !would_reset && !is_read_only(&self.paths.config);
        let mut edit = RootsEdit { after: before.clone(), before, added: Vec::new(), warnings: Vec::new() };
        if action == HookAction::Uninstall {
            edit.after = edit.before.as_deref().map(marked_roots::remove_all);
            // A file that holds nothing of the user's is blank again or is removed, unless that would break a link.
            if let Some(bare) = edit.after.take_if(|text| text == marked_roots::FIRST_LINE) {
                edit.after = Record::read(&self.paths).blank_config.or(self.paths.config.is_symlink().then_some(bare));
            }
        }
        for (agent, root) in self.unread_profiles.iter().filter(|_| action == HookAction::Install) {
            let (agent, root) = (agent.name(), self.shown(root));
            match marked_roots::add(edit.after.as_deref().unwrap_or_default(), agent, &root).filter(|_| may_add) {
                Some(text) => {
                    edit.after = Some(text);
                    edit.added.push(root);
                }
                None => edit.warnings.push(format!(
                    "{root} is not read until you add it to your `{agent}` list under [roots], with `driga config edit`"
                )),
            }
        }
        (edit.before != edit.after || !edit.warnings.is_empty()).then_some(edit)
    }
}

impl RootsEdit {
    pub fn describe(&self, setup: &Setup) -> HookChange {
        let without_secrets = |text: &str| text.split_inclusive('\n').map(|line| scrub(line).to_string()).collect();
        let path = &setup.paths.config;
        HookChange {
            agent: OWNER.into(),
            path: path.to_string_lossy().into(),
            diff: diff::between(&setup.shown(path), self.before.as_deref(), self.after.as_deref(), without_secrets),
            warnings: self.warnings.clone(),
            display_subject: match &self.added[..] {
                [] => "profiles".into(),
                [root] => format!("the profile {root}"),
                roots => format!("the profiles {}", roots.join(", ")),
            },
            ..HookChange::default()
        }
    }

    pub fn write(&self, setup: &Setup) -> Result<()> {
        let private: PathBuf = backup::directory(&setup.paths.data_dir, OWNER, &setup.paths.config);
        if self.after.as_deref().is_none_or(marked_roots::is_blank) {
            driga_engine::forget_earlier_settings(&setup.paths)?;
        }
        replace(&setup.paths.config, self.before.as_deref(), self.after.as_deref(), &private)?;
        let _ = std::fs::remove_dir(private);
        Record::update(&setup.paths, |record| match &self.before {
            _ if self.added.is_empty() => record.blank_config = None,
            Some(text) if !marked_roots::is_blank(text) => {}
            blank => record.blank_config = blank.clone(),
        });
        Ok(())
    }
}
