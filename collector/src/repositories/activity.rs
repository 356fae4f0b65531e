//! Where sessions have worked lately and what they spent, kept so that a view need not read the history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use driga_proto::time::{self, DAY, Millis};
use driga_proto::v1::Gap;
use rustc_hash::FxHashMap;

use crate::engine::{Observer, Reach};
use crate::sources::reading::Depth;
use crate::store::Requests;
use crate::views::spend::{Pricer, Sum};

const LOOKS_BACK: Millis = 30 * DAY;

#[derive(Default)]
pub struct Activity {
    /// By `Project.path`: how many sessions, and their spend.
    pub projects: BTreeMap<PathBuf, (u32, Sum)>,
    pub price_gaps: Vec<Gap>,
    /// When a session was last active in each directory.
    directories: BTreeMap<PathBuf, Millis>,
    read_at: Option<Instant>,
}

impl Activity {
    /// The history that must have been read first.
    pub fn reach() -> Reach {
        Reach { since: time::now() - LOOKS_BACK, depth: Depth::Usage }
    }

    pub fn read(observer: &mut Observer) -> Result<Self> {
        let since = Self::reach().since;
        let (mut activity, mut spent) = (Self::default(), FxHashMap::<_, Sum>::default());
        let sessions = observer.history_since(since)?;
        let mut pricer = Pricer::new(&observer.config.prices);
        let store = &mut observer.library.store;
        let recent = Requests::Between(since, Millis::MAX);
        store.spend(recent, &mut |it| spent.entry(it.session).or_default().add(&pricer.sum(&it)))?;
        for session in sessions.values() {
            let Some(cwd) = session.cwd() else { continue };
            let (count, sum) = activity.projects.entry(observer.projects.of(cwd).path.clone().into()).or_default();
            *count += 1;
            sum.add(&spent.get(&session.key).copied().unwrap_or_default());
            let latest = activity.directories.entry(cwd.into()).or_default();
            *latest = session.active_at().unwrap_or_default().max(*latest);
        }
        Ok(Self { price_gaps: pricer.gaps().collect(), read_at: Some(Instant::now()), ..activity })
    }

    pub fn is_older(&self, age: Duration) -> bool {
        self.read_at.is_none_or(|at| at.elapsed() >= age)
    }

    pub fn latest_in(&self, directory: &Path) -> Option<Millis> {
        let inside = self.directories.range(directory.to_path_buf()..).take_while(|it| it.0.starts_with(directory));
        inside.map(|(_, at)| *at).max()
    }
}
