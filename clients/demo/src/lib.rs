//! A scratch home of sample sessions, with a real collector on it.
//!
//! Each sample agent is this program, started under the agent's name. It writes the files that the real one would,
//! and asks through the real hook, so the collector cannot tell the difference.

mod actor;
mod cast;
mod clock;
mod codex_approvals;
mod codex_daemon;
mod dialogue;
mod formats;
mod history;
mod inbox;
mod past_jobs;
mod probe;
mod repositories;
mod sources;
mod stage;
mod stand_in;

use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use driga_proto::paths::Paths;

pub use self::probe::{Probe, ProbeAgent};
use self::stage::Stage;
pub use self::stand_in::play_if_cast;
use self::stand_in::{READY, Role};

pub const MOST_SESSIONS: u16 = 2000;
const COLLECTOR_PATIENCE: Duration = Duration::from_secs(60);

/// Everything else is the default, which listens on no port.
const CONFIG: &str = r#"orphan_min_age = "0s"

[alerts]
desktop = false

[chat]
disabled = true

# The sample agents have no terminal to leave a prompt to.
[prompts]
answerable_for = "1d"
"#;

/// A running demo. Its processes and its directory go when this is dropped, or when this process ends in any way.
pub struct Demo(Stage);

impl Demo {
    /// `sessions` cuts the usual cast short, or adds a crowd to it.
    pub fn start(sessions: Option<u16>) -> Result<Self> {
        let git = repositories::find_git()?;
        let mut stage = Stage::new().context("cannot make the demo's temporary directory")?;
        stage.offer_program(&git)?;
        formats::write(&stage.paths.config, CONFIG)?;
        let lost_session = thread::scope(|scope| {
            let history = scope.spawn(|| history::write(&stage.paths.home));
            repositories::create(&stage).context("cannot make the demo's repositories")?;
            history.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).context("cannot write the history")
        })?;

        let sessions = sessions.map_or(cast::PARTS.len(), usize::from);
        let parts = (0..sessions).map(|index| Role::Session { index, of: sessions });
        let roles: Vec<_> = parts.chain([Role::CodexDaemon, Role::Orphan { session: lost_session }]).collect();
        let ((cue, give_cue), (reports, report)) = (io::pipe()?, io::pipe()?);
        for role in &roles {
            let mut command = role.command(&stage)?;
            stage
                .start(command.stdin(cue.try_clone()?).stderr(report.try_clone()?))
                .context("cannot start a sample agent")?;
        }
        drop(report);
        let mut reports = BufReader::new(reports).lines();
        for _ in &roles {
            let report = reports.next().context("a sample agent ended at once")??;
            ensure!(report == READY, "a sample agent could not start: {report}");
        }
        start_collector(&mut stage)?;
        drop(give_cue);
        Ok(Self(stage))
    }

    pub fn paths(&self) -> &Paths {
        &self.0.paths
    }

    /// What points a `driga` command at this demo.
    pub fn environment(&self) -> [(&'static str, PathBuf); 3] {
        self.0.environment()
    }
}

impl Probe {
    pub fn start() -> Result<Self> {
        let mut stage = Stage::new().context("cannot make a scratch directory")?;
        formats::write(&stage.paths.config, CONFIG)?;
        // The collector watches only the directories that exist, and looks for new ones every few seconds.
        fs::create_dir_all(stage.paths.home.join(formats::codex::LOCKS))?;
        start_collector(&mut stage)?;
        Ok(Self { stage, agent_command: |stage| Role::Probe.command(stage) })
    }
}

fn start_collector(stage: &mut Stage) -> Result<()> {
    let (log, socket) = (stage.paths.home.join("collector.log"), stage.paths.socket());
    let mut command = stage.command(driga_proto::programs::find(driga_connect::drigad()).unwrap_or("drigad".into()))?;
    command.stderr(fs::File::create(&log)?);
    let collector = stage.start(&mut command).context("cannot start drigad, which must be installed beside driga")?;
    let deadline = Instant::now() + COLLECTOR_PATIENCE;
    while UnixStream::connect(&socket).is_err() {
        if collector.try_wait()?.is_some() || Instant::now() > deadline {
            bail!("the collector did not start: {}", fs::read_to_string(log)?.trim());
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
