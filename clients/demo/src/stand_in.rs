//! This program, started under another name to play one role.

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs, thread};

use driga_proto::time::{self, MINUTE, SECOND};
use serde_json::{Value, json};

use crate::actor::Actor;
use crate::cast::{self, Agent, Ask, Part, Scene};
use crate::clock::Clock;
use crate::formats::claude::Claude;
use crate::formats::codex::Codex;
use crate::formats::gemini::Gemini;
use crate::formats::{Format, Header, PROGRAMS, ROLE_VARIABLE, create_parent, uuid};
use crate::stage::{SIMULATED_MAC, Stage};
use crate::{codex_approvals, codex_daemon, inbox, probe};

pub const READY: &str = "ready";
/// A larger crowd is slowed down to write no more than this many would.
const BRISK_CROWD: usize = 50;

pub enum Role {
    Session { index: usize, of: usize },
    CodexDaemon,
    Probe,
    Orphan { session: String },
}

impl Role {
    pub fn command(&self, stage: &Stage) -> io::Result<Command> {
        let home = &stage.paths.home;
        alias(home, "driga")?;
        let named = |name, role: String| {
            let mut command = stage.command(alias(home, name)?)?;
            command.env(ROLE_VARIABLE, role);
            io::Result::Ok(command)
        };
        let mut command;
        match self {
            Self::Session { index, of } => {
                let (part, id) = (cast::part(*index), uuid());
                command = named(part.agent.program(), format!("session {index} {of} {id}"))?;
                command.current_dir(part.checkout.path(home));
                if part.agent == Agent::Gemini {
                    // Its process is younger than its transcript, and only this ties the two.
                    command.args(["--yolo", "--resume", &id]);
                }
            }
            Self::CodexDaemon => command = named("codex-daemon", "daemon".into())?,
            Self::Probe => command = named(Agent::Codex.program(), probe::ROLE.into())?,
            Self::Orphan { session } => {
                command = named("vite", "orphan".into())?;
                command.env("CLAUDE_CODE_SESSION_ID", session).current_dir(cast::LOST.checkout.path(home));
            }
        }
        Ok(command)
    }
}

fn alias(home: &Path, name: &str) -> io::Result<std::path::PathBuf> {
    let alias = home.join(PROGRAMS).join(name);
    if !alias.exists() {
        create_parent(&alias)?;
        // macOS names a process after the file that a link leads to.
        if env::consts::OS == "linux" && !(cfg!(debug_assertions) && env::var_os(SIMULATED_MAC).is_some()) {
            symlink(env::current_exe()?, &alias)?;
        } else {
            fs::copy(env::current_exe()?, &alias)?;
        }
    }
    Ok(alias)
}

/// None unless a demo started this process as a stand-in.
pub fn play_if_cast() -> Option<ExitCode> {
    let role = env::var(ROLE_VARIABLE).ok()?;
    // A variable that has strayed from a demo must not put sample files in anyone's home.
    let home = env::home_dir().filter(|home| home.join(PROGRAMS).join("driga").exists())?;
    let outcome = match role.split(' ').collect::<Vec<_>>()[..] {
        ["session", index, of, id] => play_session(&home, index.parse().ok()?, of.parse().ok()?, id),
        [probe::ROLE] => probe::play(&home),
        ["daemon"] => {
            codex_daemon::listen(&home).and_then(|it| report_ready().map(|()| codex_daemon::serve(&it, &home)))
        }
        _ => report_ready(),
    };
    let Err(error) = outcome else { linger() };
    let _ = writeln!(io::stderr(), "{error}");
    Some(ExitCode::FAILURE)
}

/// Stays, with whatever files are open, until the demo ends.
fn linger() -> ! {
    loop {
        thread::park();
    }
}

/// In one write, since every stand-in shares the pipe.
fn report_ready() -> io::Result<()> {
    io::stderr().write_all(format!("{READY}\n").as_bytes())
}

/// The cue is the end of standard input. It comes when the collector is up, so that what follows is news to it.
fn await_cue(actor: &mut Actor<impl Format>) -> io::Result<()> {
    actor.save()?;
    report_ready()?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    actor.clock.go_live();
    Ok(())
}

fn play_session(home: &Path, index: usize, of: usize, id: &str) -> io::Result<()> {
    let part = cast::part(index);
    let (header, clock) = (part.header(home, id.into()), Clock::from(time::now() - part.minutes_old * MINUTE));
    let inbox = inbox::listen(home, id)?;
    match (part.agent, part.scene) {
        (Agent::Codex, Scene::Asks(asks)) => {
            let mut actor = enter(Codex::new(header.clone(), clock)?, clock, &part, of)?.with(inbox);
            await_cue(&mut actor)?;
            // The first prompts come in the cast's order.
            actor.clock.pass(index as i64 * SECOND / 5);
            codex_approvals::keep_asking(actor, asks, &header)
        }
        (Agent::Codex, Scene::Offers(ask)) => {
            offer(enter(Codex::new(header.clone(), clock)?, clock, &part, of)?.with(inbox), ask, &header)
        }
        (Agent::Codex, scene) => work(enter(Codex::new(header, clock)?, clock, &part, of)?.with(inbox), scene),
        (Agent::Gemini, _) => work(enter(Gemini::new(header, clock)?, clock, &part, of)?, part.scene),
        (Agent::Claude, scene) => {
            let actor = enter(Claude::new(header, clock), clock, &part, of)?.with(inbox);
            match scene {
                Scene::Asks(asks) => keep_asking(actor, asks, index, &part.checkout.path(home)),
                Scene::Leads => lead(actor),
                Scene::Fails => fail(actor),
                _ => work(actor, scene),
            }
        }
    }
}

/// Writes the session's past, which ends in the middle of a turn.
fn enter<F: Format>(format: F, clock: Clock, part: &Part, of: usize) -> io::Result<Actor<F>> {
    let mut actor = Actor::new(format, clock, part.job);
    let steps = part.job.steps.len();
    let quiet_for = match part.scene {
        Scene::Stalls => 14 * MINUTE,
        Scene::Leads => 5 * MINUTE,
        _ => 0,
    };
    actor.live_until(time::now() - quiet_for - steps as i64 * 25 * SECOND)?;
    (actor.has_process, actor.slowness) = (true, of.div_ceil(BRISK_CROWD) as i64);
    actor.begin_turn()?;
    actor.work(steps)?;
    Ok(actor)
}

fn work(mut actor: Actor<impl Format>, scene: Scene) -> io::Result<()> {
    await_cue(&mut actor)?;
    match scene {
        Scene::Stalls => linger(),
        _ => loop {
            actor.work(fastrand::usize(20..60))?;
            actor.end_turn(actor.job.report)?;
            actor.rest(15..45)?;
            actor.begin_turn()?;
        },
    }
}

fn offer(mut actor: Actor<Codex>, ask: &Ask, header: &Header) -> io::Result<()> {
    await_cue(&mut actor)?;
    actor.pause(1..2)?;
    actor.end_turn(actor.job.report)?;
    actor.take_message(Duration::MAX)?;
    codex_approvals::ask_and_finish(
        &mut actor,
        ask,
        header,
        "That is done. (The demo has no model, and takes any reply for a yes.)",
    )?;
    rest_for_ever(actor)
}

fn fail(mut actor: Actor<Claude>) -> io::Result<()> {
    await_cue(&mut actor)?;
    actor.pause(0..1)?;
    actor.format.hit_rate_limit(actor.clock);
    actor.set_busy(false)?;
    rest_for_ever(actor)
}

fn rest_for_ever(mut actor: Actor<impl Format>) -> io::Result<()> {
    loop {
        actor.rest(3600..7200)?;
    }
}

/// Asks, acts on the answer, rests, and asks the next thing. Nothing that is allowed is really run.
fn keep_asking(mut actor: Actor<Claude>, asks: &[Ask], index: usize, cwd: &Path) -> io::Result<()> {
    await_cue(&mut actor)?;
    // The first prompts come in the cast's order, which begins with the simplest.
    actor.clock.pass(index as i64 * SECOND / 5);
    for ask in asks.iter().cycle() {
        let ((tool, input), request) = (ask.call(cwd), actor.request());
        let call = actor.format.use_tool(actor.clock, tool, &input, request);
        let decision = actor.format.ask(actor.clock, tool, &input)?;
        actor.clock.go_live();
        let is_allowed = decision["behavior"] == "allow";
        actor.set_busy(true)?;
        actor.pause(if is_allowed { 1..3 } else { 0..1 })?;
        let refusal = decision["message"].as_str().unwrap_or("Nobody answered");
        actor.format.settle(actor.clock, &call, if is_allowed { Ok("ok") } else { Err(refusal) });
        actor.work(1)?;
        // A prompt that has expired is followed by another at once, so there is always one to try.
        if !decision.is_null() {
            actor.end_turn(&reaction(&decision, actor.job.report))?;
            actor.rest(8..14)?;
            actor.begin_turn()?;
            actor.work(1)?;
        }
    }
    Ok(())
}

fn reaction(decision: &Value, report: &str) -> String {
    let answers = decision["updatedInput"]["answers"].as_object();
    let answers = answers.map(|answers| answers.values().filter_map(Value::as_str).collect::<Vec<_>>().join("; "));
    match (decision["message"].as_str(), answers) {
        (Some(refusal), _) => format!("I left that alone ({refusal}). Tell me how you would like to go on."),
        (None, Some(answers)) => format!("Going with your answer: {answers}. {report}"),
        (None, None) => report.into(),
    }
}

/// Hands out the jobs, waits for the workers, and has them go round again.
fn lead(mut lead: Actor<Claude>) -> io::Result<()> {
    let delegate = |lead: &mut Actor<Claude>, worker: &cast::Worker| {
        let (input, request) = (json!({"description": worker.job.title, "subagent_type": worker.kind}), lead.request());
        lead.format.use_tool(lead.clock, "Agent", &input, request)
    };
    let mut team = Vec::new();
    for worker in cast::WORKERS {
        let call = delegate(&mut lead, worker);
        let format = lead.format.subagent(&call, worker.kind, worker.job.title, worker.model)?;
        let mut actor = Actor::new(format, lead.clock, worker.job);
        actor.begin_turn()?;
        actor.work(8)?;
        actor.save()?;
        team.push((worker, actor, call));
    }
    await_cue(&mut lead)?;
    loop {
        thread::scope(|scope| {
            for (worker, actor, _) in &mut team {
                scope.spawn(|| {
                    actor.clock.go_live();
                    actor.work(worker.steps)?;
                    actor.end_turn(worker.job.report)?;
                    actor.save()
                });
            }
        });
        lead.clock.go_live();
        team.iter().for_each(|(worker, _, call)| lead.format.settle(lead.clock, call, Ok(worker.job.report)));
        lead.work(4)?;
        for (worker, actor, call) in &mut team {
            *call = delegate(&mut lead, worker);
            actor.clock.go_live();
            actor.begin_turn()?;
        }
        lead.save()?;
    }
}
