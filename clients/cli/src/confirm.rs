//! Asks before a command changes something. A command that was given `--yes` calls none of this.

use std::fmt;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use driga_proto::text::visible;

use crate::ui::Ui;

/// Ends a command because the user said no. Its sentence is not shown as an error.
#[derive(Debug)]
pub struct Declined(pub &'static str);

impl fmt::Display for Declined {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Cancelled. {}", self.0)
    }
}

/// Fails when nobody could answer, so that a command can refuse before it does any work.
pub fn ensure_possible(ui: &Ui) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "this needs confirmation and there is no terminal to ask on; pass --yes");
    ensure!(!ui.json, "this needs confirmation, which --json cannot ask for; pass --yes");
    Ok(())
}

/// Shows what has been printed so far, and fails unless the answer is yes.
pub fn confirm(ui: &mut Ui, question: &str) -> Result<()> {
    ensure_agreed(agrees(ui, question)?)
}

pub fn ensure_agreed(has_agreed: bool) -> Result<()> {
    ensure!(has_agreed, Declined("Nothing was changed."));
    Ok(())
}

/// For a question to which no is also a way forward.
pub fn agrees(ui: &mut Ui, question: &str) -> Result<bool> {
    Ok(is_yes(&answer(ui, question, "[y/N]")?))
}

pub fn is_yes(answer: &str) -> bool {
    matches!(answer, "y" | "yes")
}

/// The line that is typed, trimmed and in lower case.
pub fn answer(ui: &mut Ui, question: &str, choices: &str) -> Result<String> {
    ensure_possible(ui)?;
    ui.flush()?;
    write!(io::stderr(), "{} {choices} ", visible(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_lowercase())
}
