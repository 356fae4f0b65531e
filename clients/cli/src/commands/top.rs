use anyhow::{Result, ensure};
use driga_tui::Options;

use super::Scope;
use crate::ui::Ui;

/// Whether a bare `driga` has someone to show it to.
pub fn is_possible(ui: &Ui) -> bool {
    !ui.json && driga_tui::has_terminal()
}

pub async fn run(Scope { project, machine }: Scope, ui: &Ui) -> Result<()> {
    ensure!(!ui.json, "`driga top` prints no JSON; `driga watch` does");
    driga_tui::run(ui.paths.clone(), Options { demo: false, project, machine }).await
}
