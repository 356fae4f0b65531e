//! Follows the configuration file. Editors and dotfile managers remove, empty or half write it for a moment, and
//! applying the defaults in that moment would erase or reveal text.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use anyhow::{Context, Result};
use driga_host::files::Stamp;
use driga_host::guarded_folders;
use driga_host::private_files::write_private;
use driga_model::capture::Policy;
use driga_model::config::Config;
use driga_proto::gap;
use driga_proto::paths::Paths;
use driga_proto::time::{
    Millis, SECOND, {self},
};
use driga_proto::v1::{Gap, Mode};
use toml::Table;

/// In the data directory, for a collector that starts while the file is missing.
const COPY: &str = "last-config.toml";
/// A command may hold a token, so these are not copied.
const NOT_COPIED: [&str; 4] = ["notify_command", "jump_command", "diff_command", "open_command"];
/// Going back to the default of one of these can erase or reveal something for good.
const GUARDED: [&[&str]; 3] = [&["capture_text"], &["retention"], &["fleet", "share_text"]];
/// A file that has lost a guarded setting is taken to be complete once it has been unchanged for this long.
const SETTLE: Millis = 3 * SECOND;

static DEFAULTS: LazyLock<Config> = LazyLock::new(Config::default);

#[derive(PartialEq)]
enum State {
    Applied,
    /// The file is missing or empty.
    Absent,
    /// The file may be only partly written.
    Settling,
    Invalid(String),
}

/// What a collector does if the file has a mistake as it starts.
#[derive(Clone, Copy, PartialEq)]
pub enum OnMistake {
    Fail,
    /// For a collector that only removes hooks. The other settings take their defaults.
    KeepWhatLocatesHooks,
}

pub struct ConfigFile {
    path: PathBuf,
    stamp: Option<Stamp>,
    state: State,
    /// What the user set, in the last file that was applied.
    applied: Table,
    /// Only the shared collector keeps a copy.
    copy: Option<PathBuf>,
    is_copied: bool,
}

impl ConfigFile {
    pub fn open(paths: &Paths, mode: Mode, on_mistake: OnMistake) -> Result<(Self, Config)> {
        let copy = (mode == Mode::Collector).then(|| paths.data_dir.join(COPY));
        let copied = copy.as_ref().and_then(|copy| parse(&fs::read_to_string(copy).ok()?).ok());
        let is_copied = copied.is_some();
        let (applied, earlier) = copied.unwrap_or_default();
        let mut file = Self { path: paths.config.clone(), stamp: None, state: State::Absent, applied, copy, is_copied };
        // A service must not wait for a dialog, so it starts from its copy if macOS keeps the file from it.
        let config =
            if is_copied && guarded_folders::check(&file.path).is_err() { Ok(file.poll()) } else { file.read() };
        if config.is_err() && on_mistake == OnMistake::KeepWhatLocatesHooks {
            let usable = hook_settings(&file.path).or_else(|| hook_settings(&paths.data_dir.join(COPY)));
            return Ok((Self { state: State::Applied, ..file }, usable.unwrap_or_default()));
        }
        Ok((file, config?.unwrap_or(earlier)))
    }

    /// With neither a file nor a copy, as after an upgrade from 0.2, the database's policy is all that is known.
    pub fn fall_back_on(&mut self, stored: Option<Policy>, config: &mut Config) -> Result<()> {
        let is_unknown = self.state == State::Absent && !self.is_copied;
        if let Some(policy) = stored.filter(|it| is_unknown && *it != config.capture_text) {
            config.capture_text = policy;
            self.applied.insert("capture_text".into(), toml::Value::try_from(policy)?);
        }
        self.keep_copy();
        Ok(())
    }

    /// Returns the new settings, if the file has changed and can be applied.
    pub fn poll(&mut self) -> Option<Config> {
        let should_read = Stamp::at(&self.path) != self.stamp || self.state == State::Settling;
        let config = if should_read { self.read() } else { Ok(None) };
        self.keep_copy();
        config.inspect_err(|error| self.state = State::Invalid(format!("{error:#}"))).ok()?
    }

    /// Says so when the settings in force are not the file's.
    pub fn gap(&self, paths: &Paths, in_force: &Config) -> Option<Gap> {
        let (cause, fix) = match &self.state {
            State::Invalid(error) => {
                (error.clone(), guarded_folders::fix_for(error).unwrap_or("Correct it with `driga config edit`"))
            }
            State::Absent if *in_force != *DEFAULTS => (
                format!("{} is missing or empty", paths.abbreviate(&self.path)),
                "Put it back, or run `driga config reset` to return to the defaults",
            ),
            _ => return None,
        };
        Some(gap("config", format!("{cause}; the earlier settings are still in use"), fix))
    }

    fn read(&mut self) -> Result<Option<Config>> {
        let name = || self.path.display().to_string();
        // This comes before the stamp is taken, so that the next poll tries again.
        guarded_folders::check(&self.path).with_context(name)?;
        self.stamp = Stamp::at(&self.path);
        let text = read_bounded(&self.path).with_context(name)?;
        if text.trim_start_matches('\u{feff}').trim().is_empty() {
            self.state = State::Absent;
            if self.has_forgotten_roots() {
                self.applied.clear();
                return Ok(Some(Config::default()));
            }
            return Ok(None);
        }
        let (settings, config) = parse(&text).with_context(name)?;
        let is_lost = |key: &&[&str]| sets(&self.applied, key) && !sets(&settings, key);
        let is_settled = |stamp: Stamp| Some(stamp) == self.stamp && (time::now() - stamp.modified_at()).abs() > SETTLE;
        if GUARDED.iter().any(is_lost) && !Stamp::at(&self.path).is_some_and(is_settled) {
            self.state = State::Settling;
            return Ok(None);
        }
        (self.state, self.applied, self.is_copied) = (State::Applied, settings, false);
        Ok(Some(config))
    }

    /// Whether the file set nothing but roots, and [`forget_earlier_settings`] has been called since.
    fn has_forgotten_roots(&self) -> bool {
        let is_emptied = |copy: &PathBuf| self.is_copied && copy.metadata().is_ok_and(|it| it.len() == 0);
        self.applied.keys().eq(["roots"]) && self.copy.as_ref().is_some_and(is_emptied)
    }

    /// On a full disk this fails, and is tried again at the next poll.
    fn keep_copy(&mut self) {
        if let Some(copy) = self.copy.as_ref().filter(|copy| !self.is_copied || !copy.exists()) {
            let mut settings = self.applied.clone();
            settings.retain(|key, _| !NOT_COPIED.contains(&key));
            // The data directory may have been deleted, and only its holder makes it again.
            self.is_copied =
                copy.parent().is_some_and(|it| it.exists()) && write_private(copy, &settings.to_string()).is_ok();
        }
    }
}

/// Whether a collector would go on with earlier settings, rather than the defaults, while the file is missing.
pub fn keeps_earlier_settings(paths: &Paths) -> bool {
    paths.data_dir.join(COPY).metadata().is_ok_and(|copy| copy.len() > 0)
}

/// For a file that sets nothing but roots and is about to be emptied or removed. A collector then takes the defaults.
pub fn forget_earlier_settings(paths: &Paths) -> io::Result<()> {
    if keeps_earlier_settings(paths) { write_private(&paths.data_dir.join(COPY), "") } else { Ok(()) }
}

/// The settings that say where hooks and exports were installed, unless the mistake is in them or in the syntax.
fn hook_settings(path: &Path) -> Option<Config> {
    let mut settings: Table = read_bounded(path).ok()?.parse().ok()?;
    settings.retain(|key, _| ["roots", "intake"].contains(&key));
    Some(parse(&settings.to_string()).ok()?.1)
}

/// A missing file reads as an empty one.
fn read_bounded(path: &Path) -> io::Result<String> {
    const LARGEST: u64 = 1024 * 1024;
    let text = match fs::File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        file => io::read_to_string(io::Read::take(file?, LARGEST + 1))?,
    };
    if text.len() as u64 > LARGEST { Err(io::Error::other("it is over 1 MiB")) } else { Ok(text) }
}

fn parse(text: &str) -> Result<(Table, Config)> {
    let config = Config::parse(text, &driga_agents::names_with_roots())?;
    Ok((text.parse()?, config))
}

fn sets(settings: &Table, key: &[&str]) -> bool {
    match key {
        [] => false,
        [name] => settings.contains_key(*name),
        [name, rest @ ..] => settings.get(*name).and_then(|it| it.as_table()).is_some_and(|inner| sets(inner, rest)),
    }
}
