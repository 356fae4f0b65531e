//! For the self-test: an empty scratch home with a real collector, and one stand-in agent that does as it is told.
//!
//! The stand-in plays Codex, which holds its transcript open and is found by the files that it holds.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use anyhow::{Context, Result, ensure};
use driga_proto::paths::Paths;
use driga_proto::time;
use serde_json::Value;

use crate::clock::Clock;
use crate::formats::codex::Codex;
use crate::formats::{self, Format, Header, PROGRAMS, Request, uuid};
use crate::stage::Stage;

/// The name of the role, and the stand-in's answer to an order that it has carried out.
pub const ROLE: &str = "probe";
const DONE: &str = "done";
const BEGIN_TURN: &str = "begin";
const END_TURN: &str = "end";
const CALL: &str = "call ";

/// Its processes and its directory go when this is dropped, or when this process ends in any way.
pub struct Probe {
    pub(crate) stage: Stage,
    pub(crate) agent_command: fn(&Stage) -> io::Result<Command>,
}

impl Probe {
    pub fn paths(&self) -> &Paths {
        &self.stage.paths
    }

    /// Returns once the agent is in the middle of a turn.
    pub fn start_agent(&self) -> Result<ProbeAgent> {
        let mut process = (self.agent_command)(&self.stage)?.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stderr.take().context("it has no output")?).lines();
        let mut agent = ProbeAgent { process, answers };
        agent.set_working(true)?;
        Ok(agent)
    }
}

/// Its process is killed when this is dropped.
pub struct ProbeAgent {
    process: Child,
    answers: Lines<BufReader<ChildStderr>>,
}

impl ProbeAgent {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Begins or ends a turn, by appending to the transcript and changing no other file.
    pub fn set_working(&mut self, is_working: bool) -> Result<()> {
        let answer = self.order(if is_working { BEGIN_TURN } else { END_TURN })?;
        ensure!(answer == DONE, "the stand-in agent failed: {answer}");
        Ok(())
    }

    /// Has the agent run a `driga` command about this session, and returns what the collector made of that caller.
    pub fn is_taken_for_an_agent(&mut self, session: &str) -> Result<bool> {
        let answer = self.order(&format!("{CALL}{session}"))?;
        answer.parse().ok().with_context(|| format!("the stand-in agent's command failed: {answer}"))
    }

    fn order(&mut self, order: &str) -> Result<String> {
        // If the agent has ended, its last line says why.
        let _ = writeln!(self.process.stdin.as_ref().context("it has no input")?, "{order}");
        Ok(self.answers.next().context("the stand-in agent has ended")??)
    }
}

impl Drop for ProbeAgent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The stand-in's side. It takes an order from each line of standard input, and answers on standard error.
pub fn play(home: &Path) -> io::Result<()> {
    let mut clock = Clock::from(time::now());
    let header = Header {
        home: home.into(),
        id: uuid(),
        cwd: home.into(),
        branch: "main",
        title: "Self-test".into(),
        model: "",
    };
    let mut codex = Codex::new(header, clock)?;
    codex.log().hold_open()?;
    codex.set_busy(clock, true)?;
    for order in io::stdin().lines() {
        let order = order?;
        clock.go_live();
        let mut answer = DONE.to_owned();
        match order.strip_prefix(CALL) {
            Some(session) => answer = call(home, session)?,
            None if order == BEGIN_TURN => codex.prompt(clock, "Test"),
            None => codex.finish(clock, "Tested", Request { cached: 0, fresh: 1, output: 1 }),
        }
        codex.log().save(clock)?;
        io::stderr().write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}

/// "true" if the collector withheld what is only for the user, "false" if it did not, and otherwise the error.
fn call(home: &Path, session: &str) -> io::Result<String> {
    let mut driga = Command::new(home.join(PROGRAMS).join("driga"));
    let output = driga.args(["agents", "show", session, "--json"]).env_remove(formats::ROLE_VARIABLE).output()?;
    Ok(match serde_json::from_slice::<Value>(&output.stdout) {
        Ok(answer) => answer["data"]["live_text_withheld"].to_string(),
        Err(_) => String::from_utf8_lossy(&output.stderr).replace('\n', " "),
    })
}
