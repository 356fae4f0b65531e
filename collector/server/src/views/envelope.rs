//! The envelope, and the gaps that several views share.

use driga_agents::{AGENTS, unreadable};
use driga_proto::gap;
use driga_proto::text::count;
use driga_proto::time::{now, timestamp};
use driga_proto::v1::{Envelope, Gap, Source};

use crate::context::Context;

const MOST_UNREADABLE_PATHS: usize = 10;

pub fn envelope(context: &Context, view_gaps: Vec<Gap>) -> Envelope {
    let observed_at = Some(timestamp(now()));
    let agents = AGENTS.iter().copied().map(|source| {
        let paths = context.history_roots_of(source.name()).map(|root| root.to_string_lossy().into_owned()).collect();
        Source { name: source.name().into(), observed_at, paths }
    });
    let sampled_at = context.processes.sampled_at.map(timestamp);
    let processes = sampled_at.map(|at| Source { name: "processes".into(), observed_at: Some(at), paths: Vec::new() });

    let paths = &context.history.status().unreadable;
    let named = paths.iter().take(MOST_UNREADABLE_PATHS);
    let named = named.map(|(path, (agent, cause))| unreadable(agent, &context.paths().abbreviate(path), cause));
    let rest = paths.values().nth(MOST_UNREADABLE_PATHS);
    let rest =
        rest.map(|(agent, cause)| unreadable(agent, &count(paths.len() - MOST_UNREADABLE_PATHS, "more path"), cause));
    let mut gaps = own_gaps(context).collect::<Vec<_>>();
    let view_gaps = context.directories.gaps(context.paths()).into_iter().chain(view_gaps);
    for gap in named
        .chain(rest)
        .chain(context.collector.otlp.gap())
        .chain(context.collector.web_status.gap())
        .chain(context.collector.fleet.damage_gap())
        .chain(context.collector.quiet.gap())
        .chain(view_gaps)
    {
        if !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }
    Envelope {
        schema: driga_proto::SCHEMA,
        observed_at,
        mode: context.mode().into(),
        sources: agents.chain(processes).collect(),
        gaps,
        collector_version: driga_proto::VERSION.into(),
        revision: None,
    }
}

/// Wraps an action so that it also returns an envelope.
pub fn with_envelope<T>(
    action: impl FnOnce(&Context) -> anyhow::Result<T>,
) -> impl FnOnce(&Context) -> anyhow::Result<(Envelope, T)> {
    |context| action(context).map(|outcome| (envelope(context, Vec::new()), outcome))
}

/// Gaps in the collector itself, which every answer carries.
pub fn own_gaps(context: &Context) -> impl Iterator<Item = Gap> {
    context.own_gaps.iter().cloned().chain(context.history.status().gaps.clone())
}

/// Gaps in what is known about the live sessions.
pub fn live_gaps(context: &Context) -> impl Iterator<Item = Gap> {
    let table = context.processes.failure.iter().map(|error| {
        gap(
            "processes",
            format!("could not read the process table: {error}"),
            "Run Driga where it can see your processes",
        )
    });
    table.chain(context.monitor_gaps().cloned())
}
