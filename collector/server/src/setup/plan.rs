//! Works out what each file should become, and makes it so. A plan holds the user's settings: never log one.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Result, ensure};
use driga_agents::hooks::status_line::Standing;
use driga_agents::hooks::{Format, Hooks};
use driga_host::private_files as files;
use driga_proto::time;
use driga_proto::v1::{HookAction, HookChange, HookPlan};
use xxhash_rust::xxh3::Xxh3;

use super::backup::Saved;
use super::config_roots::RootsEdit;
use super::original::{Original, strip};
use super::plugins::{PluginEdit, PluginFile};
use super::record::Record;
use super::replace::{is_read_only, replace};
use super::{Setup, Target, diff};

/// What a command is about. Uninstalling the hooks takes the export with them.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Hooks,
    Export { traces: bool },
}

pub struct Plan {
    setup: Setup,
    action: HookAction,
    part: Part,
    edits: Vec<(Target, Result<Edit>)>,
    plugins: Vec<(PluginFile, Result<PluginEdit>)>,
    roots: Option<RootsEdit>,
}

/// None stands for no file.
struct Edit {
    before: Option<String>,
    after: Option<String>,
    /// The backup already holds all that is the user's in `before`.
    is_backed_up: bool,
    /// `after` holds nothing of Driga's.
    is_clean: bool,
    /// Where `after` has the agent export to, if that is Driga.
    endpoint: Option<String>,
    changes_export: bool,
    /// Driga's part of the status line is being added, or was there.
    has_quota: bool,
    warnings: Vec<String>,
}

impl Setup {
    pub fn plan(self, action: HookAction, part: Part) -> Plan {
        // Roots may share one file through links.
        let mut seen = BTreeSet::new();
        let distinct = self.targets.iter().filter(|it| seen.insert((it.agent.name(), files::destination(&it.path))));
        let mut edits: Vec<_> = distinct.map(|target| (target.clone(), self.edit(target, action, part))).collect();
        if self.discovers && action == HookAction::Uninstall {
            // A broken file that never had the hooks does not keep `driga setup --undo` from succeeding.
            edits.retain(|(target, edit)| edit.is_ok() || target.may_hold_hooks());
        }
        let plugins = self.plugins.iter().filter(|_| part == Part::Hooks);
        let plugins = plugins.map(|file| (file.clone(), file.edit(action))).collect();
        let roots = self.discovers.then(|| self.roots_edit(action)).flatten();
        Plan { setup: self, action, part, edits, plugins, roots }
    }

    fn edit(&self, target: &Target, action: HookAction, part: Part) -> Result<Edit> {
        let (before, wanted) = (files::read(&target.path)?, self.wanted(target));
        let mut hooks = Hooks::parse(before.as_deref().unwrap_or_default(), target.format)?;
        let (export, line) = (self.export(target), self.status_line(target));
        let original = before.as_ref().and_then(|text| target.original(text, &wanted, &export, line.as_ref()));
        let (entries, is_backed_up) = (hooks.entries(), original.is_some());

        let had_export = export.installed_endpoint(&hooks.document).is_some();
        let reads_quota = |hooks: &Hooks| line.iter().any(|it| it.standing(&hooks.document) == Standing::Installed);
        let had_quota = reads_quota(&hooks);
        let is_install = action == HookAction::Install;
        let has_changed = match part {
            Part::Hooks if is_install => hooks.install(&wanted) | line.iter().any(|it| it.install(&hooks.document)),
            Part::Hooks => strip(&mut hooks, &export, line.as_ref()),
            Part::Export { traces } if is_install => {
                export.ensure_unopposed(&hooks.document)?;
                export.install(&hooks.document, traces)?
            }
            Part::Export { .. } => export.uninstall(&hooks.document),
        };
        let endpoint = export.installed_endpoint(&hooks.document);
        let changes_export = part != Part::Hooks || had_export != endpoint.is_some();
        let is_clean = !strip(&mut Hooks::parse(&hooks.text(), target.format)?, &export, line.as_ref());
        let is_spent = target.format.is_own_file && hooks.entries().is_empty() && !target.path.is_symlink();
        let after = match original.filter(|_| is_clean) {
            Some(Original::Absent) => None,
            Some(Original::Text(text)) => Some(text),
            None if has_changed && is_spent => None,
            None if has_changed => Some(hooks.text()),
            None => before.clone(),
        };
        ensure!(!(self.discovers && is_install && after != before && is_read_only(&target.path)), "it is read-only");
        // Whatever an edit does, it must not cost the user their settings.
        Hooks::parse(after.as_deref().unwrap_or_default(), target.format)
            .map_err(|error| error.context("Driga's edit would break it"))?;

        let limits = match part {
            _ if !is_install => Vec::new(),
            Part::Hooks => self.limits(target, &hooks),
            Part::Export { .. } => self.intake_is_off(target).into_iter().collect(),
        };
        let mut warnings: Vec<_> = limits.into_iter().map(|limit| limit.message).collect();
        warnings.extend(target.hooks.warning_for_edit(&entries, &hooks.entries()).map(Into::into));
        let has_quota = had_quota || reads_quota(&hooks);
        Ok(Edit { before, after, is_backed_up, is_clean, endpoint, changes_export, has_quota, warnings })
    }
}

impl Target {
    /// Judged from the text alone, for a file that does not parse.
    fn may_hold_hooks(&self) -> bool {
        let command = format!(" hook {} ", self.agent.name());
        std::fs::metadata(&self.path).is_ok_and(|it| it.is_file())
            && files::read(&self.path).map_or(true, |text| text.is_some_and(|it| it.contains(&command)))
    }
}

impl Plan {
    pub fn fingerprint(&self) -> String {
        let mut hasher = Xxh3::new();
        for (target, edit) in &self.edits {
            (&target.path, edit.as_ref().ok().map(|edit| (&edit.before, &edit.after))).hash(&mut hasher);
        }
        self.plugins.iter().for_each(|(file, edit)| (&file.path, edit.as_ref().ok()).hash(&mut hasher));
        self.roots.hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    pub fn describe(&self) -> HookPlan {
        let describe = |(target, edit): &(Target, Result<Edit>)| {
            let (path, shown) = (target.path.to_string_lossy().into(), self.setup.shown(&target.path));
            let change = HookChange { agent: target.agent.name().into(), path, ..HookChange::default() };
            match edit {
                Ok(edit) => HookChange {
                    diff: diff::scrubbed(target.format, &shown, edit.before.as_deref(), edit.after.as_deref()),
                    warnings: edit.warnings.clone(),
                    display_subject: if edit.has_quota { "hooks and quota" } else { "hooks" }.into(),
                    ..change
                },
                Err(error) => HookChange { error: Some(format!("{shown} is left alone: {error:#}")), ..change },
            }
        };
        let plugins = self.plugins.iter().map(|(file, edit)| file.describe(&self.setup, edit));
        let roots = self.roots.iter().map(|edit| edit.describe(&self.setup));
        let changes = self.edits.iter().map(describe).chain(plugins).chain(roots).collect();
        HookPlan { changes, fingerprint: self.fingerprint(), ..HookPlan::default() }
    }

    /// A file that cannot be written does not hold up the others.
    pub fn apply(self) -> HookPlan {
        let (mut outcome, mut installed) = (self.describe(), BTreeMap::new());
        let mut to_restart = BTreeSet::new();
        let mut next_steps = self.setup.move_strays();
        Record::update(&self.setup.paths, |record| self.note_intent(record, &outcome));
        for ((target, edit), change) in self.edits.iter().zip(&mut outcome.changes) {
            let Some(edit) = edit.as_ref().ok().filter(|edit| edit.before != edit.after) else { continue };
            match self.setup.lock().and_then(|_lock| edit.write(target)) {
                Ok(()) => {
                    if self.action == HookAction::Install {
                        installed.insert(target.agent.name(), target.hooks);
                        if let Some(inspection) = self.setup.inspection(target).filter(|_| self.part == Part::Hooks) {
                            next_steps.extend(inspection.steps_after_install(&target.path));
                        }
                    }
                    // Even an agent that reloads its hooks sets up its telemetry only when it starts.
                    if !target.format.reloads || edit.changes_export {
                        to_restart.insert(target.agent.name());
                    }
                    let backup = target.saved_path(Saved::Backup);
                    change.backup = backup.exists().then(|| backup.to_string_lossy().into());
                }
                Err(error) => change.error = Some(self.cannot_write(&target.path, &error)),
            }
        }
        let mut has_answering_plugin = false;
        for ((file, edit), change) in self.plugins.iter().zip(&mut outcome.changes[self.edits.len()..]) {
            let Some(edit) = edit.as_ref().ok().filter(|_| change.diff.is_some()) else { continue };
            match self.setup.lock().and_then(|_lock| file.write(&self.setup, edit)) {
                Ok(backup) => {
                    change.backup = backup.map(|backup| backup.to_string_lossy().into());
                    to_restart.insert(file.agent.name());
                    has_answering_plugin |= self.action == HookAction::Install && file.agent.approvals().is_some();
                }
                Err(error) => change.error = Some(self.cannot_write(&file.path, &error)),
            }
        }
        if let Some((edit, change)) = self.roots.as_ref().zip(outcome.changes.last_mut())
            && change.diff.is_some()
            && let Err(error) = self.setup.lock().and_then(|_lock| edit.write(&self.setup))
        {
            change.error = Some(self.cannot_write(&self.setup.paths.config, &error));
        }
        Record::update(&self.setup.paths, |record| self.note_outcome(record, &outcome, &to_restart));
        // `driga setup` lists the sessions themselves, and goes on to start a collector.
        let is_guided = self.setup.discovers;
        if !to_restart.is_empty() && !is_guided {
            let agents = Vec::from_iter(to_restart).join(", ");
            next_steps.push(format!("Restart running sessions of {agents}, so that they pick up the change."));
        }
        next_steps.extend(installed.values().filter_map(|hooks| hooks.step_after_install()).map(Into::into));
        let (has_prompts, has_export) = (|it: &Format| it.prompt_event.is_some(), |it: &Format| it.export.is_some());
        let (feature, uses_collector): (_, fn(&Format) -> bool) = match self.part {
            Part::Hooks => ("Answering prompts", has_prompts),
            Part::Export { .. } => ("Receiving OTLP", has_export),
        };
        if (has_answering_plugin || installed.values().any(|hooks| uses_collector(hooks.format())))
            && !is_guided
            && UnixStream::connect(self.setup.paths.socket()).is_err()
        {
            next_steps.push(format!("{feature} needs a collector, which `driga setup` starts."));
        }
        HookPlan { applied: true, next_steps, ..outcome }
    }

    /// Comes before the writes, so that an installation that is interrupted can be undone too.
    fn note_intent(&self, record: &mut Record, plan: &HookPlan) {
        if self.action != HookAction::Install {
            return;
        }
        plan.changes
            .iter()
            .filter(|it| it.diff.is_some())
            .for_each(|it| record.note_missing_directories(it.path.as_ref()));
        if self.setup.discovers {
            record.profiles.extend(self.setup.profiles.iter().cloned());
        }
    }

    fn note_outcome(&self, record: &mut Record, outcome: &HookPlan, to_restart: &BTreeSet<&str>) {
        record.remove_empty_directories();
        if self.action == HookAction::Install && self.setup.discovers {
            record.changed_at.extend(to_restart.iter().map(|&agent| (agent.into(), time::now())));
        } else if self.action == HookAction::Uninstall && self.part == Part::Hooks {
            let has_failed = |agent: &String| outcome.changes.iter().any(|it| it.agent == *agent && it.error.is_some());
            let agents = self.setup.profiles.iter().map(|(agent, _)| agent);
            agents.filter(|agent| !has_failed(agent)).for_each(|agent| record.forget(agent));
        }
    }

    fn cannot_write(&self, path: &Path, error: &anyhow::Error) -> String {
        format!("cannot write {}: {error:#}", self.setup.shown(path))
    }
}

impl Edit {
    fn write(&self, target: &Target) -> Result<()> {
        if !self.is_backed_up {
            target.back_up(self.before.as_deref())?;
        }
        replace(&target.path, self.before.as_deref(), self.after.as_deref(), &target.backups)?;
        target.save(Saved::Endpoint, self.endpoint.as_deref())?;
        if self.is_backed_up && self.is_clean {
            // The file is the same as its backup again.
            let _ = target.save(Saved::Backup, None).and_then(|()| std::fs::remove_dir(&target.backups));
        }
        Ok(())
    }
}
