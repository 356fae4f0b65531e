//! `driga doctor --self-test`: checks what a real collector sees of a stand-in agent, in a scratch home.
//!
//! No watch is open and only the status is polled. The collector then samples processes once a minute, so within the
//! patience here only an event from the system can tell it of an append or an exit.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use driga_connect::Connection;
use driga_demo::{Probe, ProbeAgent};
use driga_proto::v1::{
    Finding, GetAgentsRequest, GetSessionRequest, GetStatusRequest, GetStatusResponse, Level, SessionQuery, StateCounts,
};

const PATIENCE: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(25);

struct Check {
    subject: &'static str,
    passed: &'static str,
    fix: &'static str,
}

const COLLECTOR: Check = Check {
    subject: "collector",
    passed: "started a collector in a scratch directory",
    fix: "Check that `driga` and `drigad` are of one release and in one directory, and that TMPDIR can be written",
};
const PROCESS: Check = Check {
    subject: "process",
    passed: "saw a stand-in agent start, and tied its process to its session",
    fix: "Run Driga as the agents' user and with their HOME, outside any sandbox that hides processes",
};
const APPEND: Check = Check {
    subject: "append",
    passed: "saw each line added to a transcript that is held open",
    fix: "Keep TMPDIR and the agents' directories on a local disk, since network file systems report no changes",
};
const CALLER: Check = Check {
    subject: "caller",
    passed: "told your command from one that the agent ran",
    fix: "Run this in your own terminal, outside any agent, container or sandbox. Until it passes, answer prompts in \
          the agents' own terminals",
};
const EXIT: Check = Check {
    subject: "exit",
    passed: "saw the agent exit",
    fix: "Run Driga outside any sandbox that restricts system calls; on Linux it needs kernel 5.3 or later",
};

impl Check {
    fn finding<T>(&self, outcome: &Result<T>) -> Finding {
        match outcome {
            Ok(_) => Finding::new(Level::Ok, self.subject, self.passed, None),
            Err(error) => Finding::new(Level::Error, self.subject, format!("{error:#}"), Some(self.fix)),
        }
    }

    fn skipped(&self, failed: &Self) -> Finding {
        let fix = format!("Correct the {} error, and run the self-test again", failed.subject);
        Finding::new(Level::Note, self.subject, "not checked", Some(&fix))
    }
}

pub async fn run() -> Vec<Finding> {
    let started = start().await;
    let mut findings = vec![COLLECTOR.finding(&started)];
    let Ok((probe, connection)) = started else {
        findings.extend([PROCESS, APPEND, CALLER, EXIT].map(|check| check.skipped(&COLLECTOR)));
        return findings;
    };
    let seen = see_process(&probe, &connection).await;
    findings.push(PROCESS.finding(&seen));
    let Ok((mut agent, id)) = seen else {
        findings.extend([APPEND, CALLER, EXIT].map(|check| check.skipped(&PROCESS)));
        return findings;
    };
    findings.push(APPEND.finding(&see_appends(&mut agent, &connection).await));
    findings.push(CALLER.finding(&tell_callers_apart(&mut agent, &id, &connection).await));
    findings.push(EXIT.finding(&see_exit(agent, &connection).await));
    // A collector that cannot watch files polls them, which passes the checks and is slow.
    let gaps = status(&connection).await.into_iter().flat_map(|it| it.envelope).flat_map(|envelope| envelope.gaps);
    let polling = gaps.filter(|gap| gap.source == "watcher");
    findings.extend(polling.map(|gap| Finding::new(Level::Warning, &gap.source, gap.message, Some(&gap.fix))));
    findings
}

async fn start() -> Result<(Probe, Connection)> {
    let probe = Probe::start()?;
    let connection = Connection::shared(probe.paths()).await.context("the collector does not answer")?;
    status(&connection).await?;
    Ok((probe, connection))
}

/// Returns the agent, and its session's id.
async fn see_process(probe: &Probe, connection: &Connection) -> Result<(ProbeAgent, String)> {
    let agent = probe.start_agent().context("cannot start a stand-in agent")?;
    let id = wait_for("see a stand-in agent's process", async || {
        let listed = connection.outcome(connection.views().get_agents(GetAgentsRequest::default()).await).await?;
        let mut sessions = listed.data.into_iter().flat_map(|view| view.sessions);
        Ok(sessions.find(|it| it.pid == Some(agent.pid()) && it.native_id.is_some()).map(|session| session.id))
    });
    let id = id.await?;
    Ok((agent, id))
}

/// Appends three times, because events left over from the agent's start could reveal the first append.
async fn see_appends(agent: &mut ProbeAgent, connection: &Connection) -> Result<()> {
    for is_working in [false, true, false] {
        agent.set_working(is_working)?;
        let shows = |counts: StateCounts| (if is_working { counts.working } else { counts.idle }) == 1;
        wait_for_counts("see a line added to an open transcript", connection, shows).await?;
    }
    Ok(())
}

/// The collector withholds a session's live text from exactly the callers that it takes for agents.
async fn tell_callers_apart(agent: &mut ProbeAgent, id: &str, connection: &Connection) -> Result<()> {
    let request = GetSessionRequest { query: Some(SessionQuery { id: id.into() }) };
    let own = connection.outcome(connection.views().get_session(request).await).await?.data.unwrap_or_default();
    ensure!(!own.live_text_withheld, "the collector took your command for an agent's, so it would refuse your answers");
    ensure!(agent.is_taken_for_an_agent(id)?, "the collector took an agent's command for yours, so it would obey it");
    Ok(())
}

async fn see_exit(agent: ProbeAgent, connection: &Connection) -> Result<()> {
    drop(agent);
    let is_gone = |it: StateCounts| it.working + it.idle + it.waiting + it.unknown == 0;
    wait_for_counts("see the agent exit", connection, is_gone).await
}

async fn status(connection: &Connection) -> Result<GetStatusResponse> {
    connection.outcome(connection.inbox().get_status(GetStatusRequest::default()).await).await
}

async fn wait_for_counts(to: &str, connection: &Connection, are_right: impl Fn(StateCounts) -> bool) -> Result<()> {
    let look = async || {
        let counts = status(connection).await?.data.and_then(|view| view.counts);
        Ok(are_right(counts.unwrap_or_default()).then_some(()))
    };
    wait_for(to, look).await
}

async fn wait_for<T>(to: &str, look: impl AsyncFn() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(found) = look().await.with_context(|| format!("could not {to}"))? {
            return Ok(found);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Err(anyhow!("the collector did not {to} within {} seconds", PATIENCE.as_secs()))
}
