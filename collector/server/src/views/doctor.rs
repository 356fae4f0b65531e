//! Checks everything Driga relies on, and says how to fix what is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use driga_agents::reading::Depth;
use driga_agents::{AGENTS, Agent};
use driga_engine::Reach;
use driga_host::containers::{self, launch};
use driga_host::version::release;
use driga_host::{guarded_folders, notifications};
use driga_model::evidence::Transcript;
use driga_proto::text::count;
use driga_proto::time::{
    DAY, Millis, {self},
};
use driga_proto::v1::{DiagnoseRequest, Diagnosis, Finding, Gap, Grouping, Level, Mode, UsageQuery};
use driga_store::Files;

use super::envelope::{live_gaps, own_gaps};
use super::{View, envelope, telemetry};
use crate::caller::Caller;
use crate::context::Context;
use crate::records::Need;
use crate::setup::Setup;

const LOOKS_BACK: Millis = 30 * DAY;
const UPDATE: &str = "Update Driga; if states or totals look wrong after that, report it";

impl View for DiagnoseRequest {
    type Data = Diagnosis;

    fn need(&self) -> Need {
        Need {
            live: true,
            history: Some(Reach { since: time::now() - LOOKS_BACK, depth: Depth::Full }),
            ..Need::default()
        }
    }

    fn build(&self, context: &Context, caller: Caller, gaps: &mut Vec<Gap>) -> Result<Diagnosis> {
        UsageQuery { by: Grouping::Model.into(), ..UsageQuery::default() }.build(context, caller, gaps)?;
        context.read_titles();
        gaps.extend(live_gaps(context).chain(context.title_gaps()));
        let transcripts = context.history.transcripts(Files::ActiveSince(time::now() - LOOKS_BACK))?;
        // A folder that macOS keeps closed becomes a gap once something in it is wanted.
        let directories = transcripts.iter().filter_map(|transcript| transcript.cwd.as_ref());
        directories.for_each(|directory| drop(guarded_folders::check_resolved(directory.as_ref())));
        let damaged = context.history.transcripts(Files::Damaged)?;

        let mut findings = vec![collector(context)];
        findings.extend(config(context));
        findings.extend(alerts(context));
        for &source in AGENTS {
            let own: Vec<&Transcript> =
                transcripts.iter().map(AsRef::as_ref).filter(|it| it.agent == source.name()).collect();
            let roots = context.history_roots_of(source.name()).filter(|it| !containers::is_inside(it)).enumerate();
            findings.extend(roots.map(|(index, path)| root(context, source, path, index == 0, &own)));
            findings.extend(unfamiliar(context, source, &own));
            findings.extend(skipped_lines(context, source, &damaged));
        }
        findings.extend(in_containers(context));
        let setup = Setup::of(context, None)?;
        findings.extend(setup.status().files.into_iter().flat_map(|file| file.findings));
        findings.extend(telemetry::findings(context, &setup));
        findings.extend(context.collector.fleet.findings());
        gaps.extend(context.collector.fleet.gaps());
        findings.extend(envelope(context, gaps.clone()).gaps.into_iter().map(of_gap));
        for finding in &mut findings {
            finding.fix = guarded_folders::fix_for(&finding.message).map(Into::into).or(finding.fix.take());
        }
        Ok(Diagnosis { findings, otlp: telemetry::counters(context) })
    }
}

fn collector(context: &Context) -> Finding {
    if context.mode() == Mode::Collector {
        let directory = context.paths().abbreviate(&context.paths().data_dir);
        let message = format!("drigad {} runs as process {} in {directory}", driga_proto::VERSION, std::process::id());
        return Finding::new(Level::Ok, "collector", message, None);
    }
    let message = "none is running, so each command takes a snapshot and no history is kept";
    let fix = "Run `driga setup` to get alerts, answer prompts and keep history";
    Finding::new(Level::Note, "collector", message, Some(fix))
}

/// A mistake in the file is a gap, and reported as one.
fn config(context: &Context) -> Option<Finding> {
    let path = context.paths().abbreviate(&context.paths().config);
    let exists = context.paths().config.exists();
    let message = if exists { format!("{path} is valid") } else { format!("no {path}, so the defaults apply") };
    own_gaps(context).all(|gap| gap.source != "config").then(|| Finding::new(Level::Ok, "config", message, None))
}

fn root(context: &Context, source: &dyn Agent, path: &Path, is_default: bool, transcripts: &[&Transcript]) -> Finding {
    let (agent, shown) = (source.name(), context.paths().abbreviate(path));
    let files = transcripts.iter().filter(|it| !it.gone && it.path.starts_with(path)).count();
    // Driga makes the spool itself, so an empty one does not show that the agent is installed.
    if path.exists() && (files > 0 || !source.is_spooled()) {
        let message = format!("{} from the last 30 days in {shown}", count(files, "transcript"));
        return Finding::new(Level::Ok, agent, message, None);
    }
    if source.is_spooled() {
        let fix = "If you use it, run `driga setup`";
        return Finding::new(Level::Note, agent, "no hook has reported a session in the last 30 days", Some(fix));
    }
    let (level, fix) = if is_default {
        (Level::Note, format!("If you use it, set {} or add its directory under [roots]", source.home().variable))
    } else {
        (Level::Warning, "Correct [roots] with `driga config edit`".into())
    };
    Finding::new(level, agent, format!("{shown} does not exist"), Some(&fix))
}

/// The containers that are read, and whether an engine runs whose containers cannot be.
fn in_containers(context: &Context) -> Vec<Finding> {
    let names: Vec<_> = containers::all().iter().map(|it| it.name.clone()).collect();
    let read = format!("reading the agents in {}", names.join(", "));
    let read = (!names.is_empty()).then(|| Finding::new(Level::Ok, "containers", read, None));
    let hidden = context.processes.entries().any(launch::runs_virtual_machine).then(|| {
        let fix = "If an agent runs in one, run Driga there too, and pair it with `driga fleet enroll`";
        Finding::new(
            Level::Note,
            "containers",
            "Driga cannot see into containers that run in a virtual machine",
            Some(fix),
        )
    });
    read.into_iter().chain(hidden).collect()
}

fn of_gap(gap: Gap) -> Finding {
    let is_grave = matches!(gap.source.as_str(), "config" | "processes" | "store");
    Finding::new(if is_grave { Level::Error } else { Level::Warning }, &gap.source, gap.message, Some(&gap.fix))
}

/// Lines that could not be read. The user can do nothing about them, so they are no gap in other answers.
fn skipped_lines(context: &Context, source: &dyn Agent, damaged: &[Arc<Transcript>]) -> Option<Finding> {
    let is_recent = |file: &Transcript| file.modified_at >= time::now() - LOOKS_BACK;
    let files: Vec<_> = damaged.iter().filter(|file| file.agent == source.name() && is_recent(file)).collect();
    let lines = files.iter().map(|file| u64::from(file.skipped_lines())).sum::<u64>();
    let place = match files[..] {
        [] => return None,
        [only] => context.paths().abbreviate(&only.path),
        _ => format!("{} transcripts", files.len()),
    };
    let message = format!("skipped {} in {place}", count(lines, "torn or unreadable line"));
    let fix = "Nothing to do: an agent that is killed leaves a half-written line, and all the other lines are counted";
    Some(Finding::new(Level::Note, source.name(), message, Some(fix)))
}

/// Record types and releases that the parser has not met.
fn unfamiliar(context: &Context, source: &dyn Agent, transcripts: &[&Transcript]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut types = BTreeMap::<&str, u64>::new();
    // A file that is gone is never read again, so it keeps the types that an earlier release did not know.
    for (name, times) in transcripts.iter().filter(|it| !it.gone).flat_map(|transcript| &transcript.unknown_types) {
        *types.entry(name).or_default() += u64::from(*times);
    }
    if !types.is_empty() {
        let list: Vec<_> = types.iter().map(|(name, times)| format!("{name} ({times})")).collect();
        findings.push(Finding::new(
            Level::Note,
            source.name(),
            format!("skipped unknown record types: {}", list.join(", ")),
            Some(UPDATE),
        ));
    }

    let running =
        context.presences().filter(|presence| presence.agent == source.name()).map(|presence| &presence.version);
    let versions = transcripts.iter().map(|transcript| &transcript.version).chain(running).flatten();
    let is_untested =
        |version: &&String| release(version).is_none() || release(version) > release(source.tested_version());
    let untested: BTreeSet<_> = versions.filter(is_untested).map(String::as_str).collect();
    if !untested.is_empty() {
        let list = untested.into_iter().collect::<Vec<_>>().join(", ");
        let message =
            format!("version {list} is newer than {}, the last that Driga was tested with", source.tested_version());
        findings.push(Finding::new(Level::Note, source.name(), message, Some(UPDATE)));
    }
    findings
}

fn alerts(context: &Context) -> Option<Finding> {
    let doubt = notifications::doubt().filter(|_| context.config.alerts.desktop)?;
    Some(Finding::new(Level::Note, "alerts", doubt, Some(notifications::advice())))
}
