//! Reads thread names from Codex's catalog and its session index.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use driga_host::containers::is_inside;
use driga_host::files;
use driga_host::files::{Stamp, names_in, read_small};
use driga_model::capture::{Kept, Policy};
use driga_proto::gap;
use driga_proto::paths::{Paths, variable};
use driga_proto::v1::Gap;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::TitleCatalog;
use crate::reading::json::{
    record, {self},
};
use crate::reading::sqlite::{self, Access, LOG_SUFFIX, beside};

pub const INDEX: &str = "session_index.jsonl";
const RETRY_AFTER: Duration = Duration::from_secs(2);

record!(IndexLine { id, thread_name });

/// One catalog for each root, the default root's first.
struct Catalogs(Vec<(PathBuf, Catalog)>, Policy);

pub fn open_titles(roots: Vec<PathBuf>, policy: Policy) -> Box<dyn TitleCatalog> {
    Box::new(Catalogs(roots.into_iter().map(|root| (root, Catalog::default())).collect(), policy))
}

impl TitleCatalog for Catalogs {
    fn refresh(&mut self) {
        for (index, (root, catalog)) in self.0.iter_mut().enumerate() {
            catalog.refresh(root, index == 0, self.1);
        }
    }

    fn title(&self, native_id: &str) -> Option<Kept> {
        self.0.iter().find_map(|(_, catalog)| catalog.titles.get(native_id).cloned())
    }

    fn gaps(&self, paths: &Paths) -> Vec<Gap> {
        let describe = |(path, error): &(PathBuf, String)| {
            let message =
                format!("could not read the catalog {}: {error}; titles may be missing", paths.abbreviate(path));
            gap(super::AGENT, message, "Try again once Codex has unlocked that file")
        };
        self.0.iter().filter_map(|(_, catalog)| catalog.failure.as_ref()).map(describe).collect()
    }
}

#[derive(Default)]
struct Catalog {
    titles: FxHashMap<String, Kept>,
    /// The catalog that could not be read, and why.
    failure: Option<(PathBuf, String)>,
    /// Codex appends to the index on every naming, so its stamp says when to read again.
    read_at: Option<Option<Stamp>>,
    tried: Option<Instant>,
}

impl Catalog {
    fn refresh(&mut self, root: &Path, is_default_root: bool, policy: Policy) {
        let index = root.join(INDEX);
        let stamp = Some(Stamp::at(&index));
        let should_retry = self.failure.is_some() && self.tried.is_none_or(|tried| tried.elapsed() > RETRY_AFTER);
        if policy == Policy::None || (self.read_at == stamp && !should_retry) {
            return;
        }
        (self.read_at, self.failure, self.tried) = (stamp, None, Some(Instant::now()));
        let mut keep = |id: &str, name: &str| self.titles.extend(policy.title(name).map(|title| (id.into(), title)));
        let directory = variable("CODEX_SQLITE_HOME").filter(|_| is_default_root).unwrap_or_else(|| root.into());
        // In a container the index is enough, and a catalog on the host is not that container's.
        if let Some(catalog) = newest_catalog(&directory).filter(|_| !is_inside(root)) {
            self.failure = read_names(&catalog, &mut keep).err().map(|error| (catalog, error.to_string()));
        }
        // The index goes second: it may be a moment ahead of the catalog.
        for line in read_small(&index).unwrap_or_default().lines() {
            let line: IndexLine = json::parse(line).unwrap_or_default();
            keep(line.id.word(), &line.thread_name.text().unwrap_or_default());
        }
    }
}

fn newest_catalog(directory: &Path) -> Option<PathBuf> {
    let generation = |name: String| name.strip_prefix("state_")?.strip_suffix(".sqlite")?.parse::<u32>().ok();
    names_in(directory).filter_map(generation).max().map(|newest| directory.join(format!("state_{newest}.sqlite")))
}

/// The column `title` holds the whole first prompt, so it is never read.
fn read_names(catalog: &Path, keep: &mut impl FnMut(&str, &str)) -> anyhow::Result<()> {
    let connection = open(catalog)?;
    let has_names = "SELECT count(*) > 0 FROM pragma_table_info('threads') WHERE name = 'name'";
    if connection.query_row(has_names, [], |row| row.get(0))? {
        let mut statement = connection.prepare("SELECT id, name FROM threads WHERE typeof(name) = 'text'")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let text = |column| row.get_ref(column).ok()?.as_bytes().ok().map(String::from_utf8_lossy);
            keep(&text(0).unwrap_or_default(), &text(1).unwrap_or_default());
        }
    }
    Ok(())
}

fn open(catalog: &Path) -> anyhow::Result<Connection> {
    let mut header = [0; 20];
    let _ = files::open(catalog)?.0.read(&mut header)?;
    let is_at_rest = header[19] == 2 && !beside(catalog, LOG_SUFFIX).exists();
    Ok(sqlite::open(catalog, if is_at_rest { Access::Immutable } else { Access::Shared })?)
}
