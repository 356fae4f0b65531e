//! Where the agent loads Driga's plugin from.

use std::path::{Path, PathBuf};

use driga_host::files::read_small;
use driga_proto::paths::{Paths, variable};

use crate::hooks::Plugin;

pub struct PluginFile {
    pub agent: &'static str,
    pub display_name: &'static str,
    /// The npm package that the agent installs before it loads any plugin.
    pub package: &'static str,
}

impl Plugin for PluginFile {
    fn file(&self, _: &Path, paths: &Paths) -> PathBuf {
        let config = variable("XDG_CONFIG_HOME").unwrap_or_else(|| paths.home.join(".config"));
        config.join(self.agent).join("plugins/driga.js")
    }

    fn source(&self) -> &'static str {
        include_str!("plugin.js")
    }

    /// Driga could fake the package's installation, but the user's own tools and plugins import it.
    fn caution(&self, file: &Path) -> Option<String> {
        let (Self { display_name: name, package, .. }, config) = (self, file.parent()?.parent()?);
        let lock = read_small(&config.join("package-lock.json")).unwrap_or_default();
        (!lock.contains(package) || !config.join("node_modules").exists()).then(|| {
            format!(
                "With any plugin, {name} waits at start-up until it has fetched {package} from npm, which it has not \
                 done yet. Offline, every start then takes about 70 seconds. To avoid that, start it once while online."
            )
        })
    }
}
