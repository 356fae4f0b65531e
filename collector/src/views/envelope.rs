//! The envelope, and the gaps that several views share.

use std::collections::BTreeMap;

use driga_proto::text::count;
use driga_proto::time::{now, timestamp};
use driga_proto::v1::{Envelope, Gap, Source};

use crate::engine::Observer;
use crate::evidence::{Transcript, gap};
use crate::sources::unreadable;

const MOST_UNREADABLE_PATHS: usize = 10;

pub fn envelope(observer: &Observer, view_gaps: Vec<Gap>) -> Envelope {
    let observed_at = Some(timestamp(now()));
    let agents = observer.agents.iter().map(|agent| {
        let paths = agent.roots.iter().map(|root| root.to_string_lossy().into_owned()).collect();
        Source { name: agent.source.agent.into(), observed_at, paths }
    });
    let sampled_at = observer.processes.sampled_at.map(timestamp);
    let processes = sampled_at.map(|at| Source { name: "processes".into(), observed_at: Some(at), paths: Vec::new() });

    let paths = &observer.library.unreadable;
    let named = paths.iter().take(MOST_UNREADABLE_PATHS);
    let named = named.map(|(path, (agent, cause))| unreadable(agent, &observer.paths.abbreviate(path), cause));
    let rest = paths.values().nth(MOST_UNREADABLE_PATHS);
    let rest =
        rest.map(|(agent, cause)| unreadable(agent, &count(paths.len() - MOST_UNREADABLE_PATHS, "more path"), cause));
    let mut gaps = observer.own_gaps.clone();
    for gap in named.chain(rest).chain(observer.otlp.gap()).chain(observer.fleet.damage_gap()).chain(view_gaps) {
        if !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }
    Envelope {
        schema: driga_proto::SCHEMA,
        observed_at,
        mode: observer.mode.into(),
        sources: agents.chain(processes).collect(),
        gaps,
        collector_version: driga_proto::VERSION.into(),
        revision: None,
    }
}

/// What stands in the way of knowing the live sessions.
pub fn live_gaps(observer: &Observer) -> impl Iterator<Item = Gap> {
    let table = observer.processes.failure.iter().map(|error| {
        gap(
            "processes",
            format!("could not read the process table: {error}"),
            "Run Driga where it can see your processes",
        )
    });
    table.chain(observer.observations().flat_map(|found| found.gaps.iter().cloned()))
}

/// One gap for each agent that has lines which could not be read.
pub fn damage_gaps<'a>(observer: &Observer, transcripts: impl IntoIterator<Item = &'a Transcript>) -> Vec<Gap> {
    let mut damaged = BTreeMap::<&str, Vec<&Transcript>>::new();
    for transcript in transcripts.into_iter().filter(|transcript| transcript.is_damaged()) {
        damaged.entry(&transcript.agent).or_default().push(transcript);
    }
    let describe = |(agent, files): (&str, Vec<&Transcript>)| {
        let lines = files.iter().map(|file| u64::from(file.skipped_lines())).sum::<u64>();
        let lines = count(lines, "torn or unreadable line");
        let place = match files[..] {
            [only] => observer.paths.abbreviate(&only.path),
            _ => format!("{} transcripts", files.len()),
        };
        gap(
            agent,
            format!("skipped {lines} in {place}"),
            "None needed: a killed agent leaves one, and every other line is counted",
        )
    };
    damaged.into_iter().map(describe).collect()
}
