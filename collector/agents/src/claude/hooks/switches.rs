//! Finds what turns off the hooks in a user's Claude settings. The rules are those observed in Claude Code 2.1.358.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use driga_host::files::{names_in, read_small};
use driga_host::git::layout::{checkout_of, main_checkout};
use driga_host::private_files::destination;
use driga_host::processes::variables;
use driga_proto::paths::Paths;
use driga_proto::time::{Millis, SECOND};
use serde_json::Value;

use crate::claude::AGENT;
use crate::hooks::status_line::reaches_driga;
use crate::processes::AgentProcess;

/// Where an administrator puts the settings that Claude's users cannot override.
const MANAGED_DIRECTORY: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
pub const STATUS_LINE: &str = "statusLine";
const DISABLE: &str = "disableAllHooks";
const MANAGED_ONLY: &str = "allowManagedHooksOnly";
const PLUGINS_ONLY: &str = "strictPluginOnlyCustomization";
const OFF_OPTIONS: [&str; 3] = ["--bare", "--safe-mode", "--restricted"];
const OFF_VARIABLES: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
pub const SHARED: &str = ".claude/settings.json";
const LOCAL: &str = ".claude/settings.local.json";

/// Something that turns Driga's hooks off.
#[derive(PartialEq)]
pub struct Switch {
    /// Completes "no hook runs while …".
    pub cause: String,
    pub fix: String,
    /// It has been in place since then, or longer.
    pub since: Millis,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    User,
    Project,
    Local,
    CommandLine,
    Managed,
}

struct Layer {
    scope: Scope,
    /// The file's path as it is shown, or the option's name.
    name: String,
    /// Null if it is missing or does not parse, since Claude then ignores it.
    settings: Value,
    changed_at: Millis,
}

/// The settings that apply to Claude in one place.
pub struct Layers<'a> {
    /// Each overrides those before it.
    layers: Vec<Layer>,
    process: Option<&'a AgentProcess>,
}

impl<'a> Layers<'a> {
    /// With no directory, only what applies everywhere is read.
    pub fn read(paths: &Paths, user: &Path, directory: Option<&Path>, process: Option<&'a AgentProcess>) -> Self {
        let file = |scope, path: &Path| Layer {
            scope,
            name: paths.abbreviate(path),
            settings: serde_json::from_str(&read_small(path).unwrap_or_default()).unwrap_or_default(),
            changed_at: changed_at(path),
        };
        let is_loaded = |source| process.is_none_or(|process| loads(process, source));
        let mut layers = vec![file(Scope::User, user)];
        if let Some(directory) = directory {
            // In the home directory, a project's file would be the user's own.
            let project = Some(directory.join(SHARED)).filter(|it| destination(it) != destination(user));
            layers.extend(project.filter(|_| is_loaded("project")).map(|it| file(Scope::Project, &it)));
            let repository = checkout_of(directory).map(|it| main_checkout(it).unwrap_or(it.into()));
            let locals = [Some(directory.into()), repository.filter(|it| *it != paths.home)].into_iter().flatten();
            layers.extend(locals.filter(|_| is_loaded("local")).map(|it| file(Scope::Local, &it.join(LOCAL))));
        }
        if let Some((process, given)) = process.and_then(|it| Some((it, last_option(it, "--settings")?))) {
            let layer = match serde_json::from_str(given) {
                Ok(settings) => Layer { scope: Scope::CommandLine, name: "--settings".into(), settings, changed_at: 0 },
                Err(_) => file(Scope::CommandLine, &directory.unwrap_or(Path::new("/")).join(given)),
            };
            layers.push(Layer { changed_at: layer.changed_at.max(process.started_at), ..layer });
        }
        layers.extend(managed_files().iter().map(|path| file(Scope::Managed, path)));
        Self { layers, process }
    }

    /// No layer has changed since then.
    pub fn changed_at(&self) -> Millis {
        self.layers.iter().map(|layer| layer.changed_at).max().unwrap_or_default()
    }

    pub fn switch(&self) -> Option<Switch> {
        self.in_managed().or_else(|| self.disabled()).or_else(|| self.in_user_variables()).or_else(|| self.in_process())
    }

    /// Where the status line that applies is set, if that is not the user's file and it does not run Driga.
    pub fn other_status_line(&self) -> Option<String> {
        let layer = self.layers.iter().rfind(|layer| layer.settings[STATUS_LINE].is_object())?;
        let command = layer.settings[STATUS_LINE]["command"].as_str().unwrap_or_default();
        (layer.scope != Scope::User && !reaches_driga(command, AGENT)).then(|| layer.name.clone())
    }

    fn in_managed(&self) -> Option<Switch> {
        let managed = || self.layers.iter().rev().filter(|layer| layer.scope == Scope::Managed);
        let managed_only = managed().find(|it| it.settings[MANAGED_ONLY].is_boolean());
        if let Some(layer) = managed_only.filter(|it| it.settings[MANAGED_ONLY] == true) {
            return Some(layer.switch(MANAGED_ONLY, "is true"));
        }
        let covers_hooks = |it: &Value| *it == true || it.as_array().is_some_and(|all| all.contains(&"hooks".into()));
        let plugins_only = managed().take_while(|it| it.settings[PLUGINS_ONLY] != false);
        let mut plugins_only = plugins_only.filter(|it| covers_hooks(&it.settings[PLUGINS_ONLY]));
        Some(plugins_only.next()?.switch(PLUGINS_ONLY, "covers hooks"))
    }

    fn disabled(&self) -> Option<Switch> {
        // A project's shared settings can turn hooks off, but cannot turn them on again.
        let decides = |it: &&Layer| it.settings[DISABLE].as_bool().is_some_and(|off| off || it.scope != Scope::Project);
        let layer = self.layers.iter().rev().find(decides)?;
        (layer.settings[DISABLE] == true).then(|| layer.switch(DISABLE, "is true"))
    }

    fn in_user_variables(&self) -> Option<Switch> {
        let user = self.layers.first()?;
        let name = OFF_VARIABLES.into_iter().find(|name| user.settings["env"][name].as_str().is_some_and(is_on))?;
        Some(user.switch(name, "is set"))
    }

    fn in_process(&self) -> Option<Switch> {
        let process = self.process?;
        let option = OFF_OPTIONS.into_iter().find(|option| process.has_argument(&[option]));
        let sources = (!loads(process, "user")).then_some("--setting-sources that leave out `user`");
        let variable = || {
            let mut values = OFF_VARIABLES.into_iter().zip(variables(process.id.pid, OFF_VARIABLES));
            values.find_map(|(name, value)| is_on(&value?).then_some(name))
        };
        let culprit = option.or(sources).or_else(variable)?;
        let (cause, fix) = (format!("Claude is started with {culprit}"), format!("Restart it without {culprit}"));
        Some(Switch { cause, fix, since: process.started_at })
    }
}

impl Layer {
    fn switch(&self, setting: &str, value: &str) -> Switch {
        let fix = match self.scope {
            Scope::Managed => format!("Ask your administrator to remove {setting} from {}", self.name),
            Scope::Project => format!("Remove {setting} from {}, or set it to false in {LOCAL}", self.name),
            Scope::CommandLine => format!("Restart it without {setting} in {}", self.name),
            Scope::User | Scope::Local => format!("Remove {setting} from {}", self.name),
        };
        Switch { cause: format!("{setting} {value} in {}", self.name), fix, since: self.changed_at }
    }
}

/// The main file, and then the drop-in files in the order of their names.
fn managed_files() -> Vec<PathBuf> {
    let directory = Path::new(MANAGED_DIRECTORY);
    let drop_ins = directory.join("managed-settings.d");
    let mut names: Vec<_> = names_in(&drop_ins).filter(|it| it.ends_with(".json") && !it.starts_with('.')).collect();
    names.sort();
    [directory.join("managed-settings.json")].into_iter().chain(names.iter().map(|name| drop_ins.join(name))).collect()
}

/// Goes by the inode's change time, which a copy or a rename cannot backdate. A deletion shows in the directory's.
pub fn changed_at(path: &Path) -> Millis {
    let stamps = match path.symlink_metadata() {
        Ok(link) => [Some(link), path.metadata().ok()],
        Err(_) => [path.parent().and_then(|directory| directory.metadata().ok()), None],
    };
    stamps.iter().flatten().map(|it| it.ctime() * SECOND + it.ctime_nsec() / 1_000_000).max().unwrap_or_default()
}

fn loads(process: &AgentProcess, source: &str) -> bool {
    last_option(process, "--setting-sources").is_none_or(|sources| sources.split(',').any(|it| it.trim() == source))
}

/// When an option is repeated, Claude takes the last.
fn last_option<'a>(process: &'a AgentProcess, name: &str) -> Option<&'a str> {
    process.arguments.iter().enumerate().rev().find_map(|(index, argument)| match argument.strip_prefix(name)? {
        "" => process.arguments.get(index + 1).map(String::as_str),
        joined => joined.strip_prefix('='),
    })
}

fn is_on(value: &str) -> bool {
    matches!(value.trim().to_ascii_lowercase().as_str(), "1" | "true" | "yes" | "on")
}
