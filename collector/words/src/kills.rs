//! Words for a kill: what it would do, and what it did.

use driga_proto::text::count;
use driga_proto::v1::{KillTarget, Killed, MachineProcess, SparedProcess};

use crate::AddWords;

impl AddWords for KillTarget {
    fn add_words(&mut self) {
        let (turns, Self { id, label, .. }) = (self.interrupts.len(), &self);
        self.display_interruption = match turns {
            0 => String::new(),
            _ => format!(
                "Interrupt {} of {id} ({label}) through its agent's daemon, which keeps running.",
                count(turns, "turn")
            ),
        };
        self.display_spared = self.spared.iter().map(spared).collect();
    }
}

impl AddWords for Killed {
    fn add_words(&mut self) {
        let turns = self.interrupted.len();
        let interrupted = (turns > 0).then(|| format!("Interrupted {}.", count(turns, "turn")));
        self.display_done = interrupted.into_iter().chain(sentence("Ended", &self.ended)).collect();
        self.display_left_alone =
            sentence("Left running, because the processes changed after you confirmed:", &self.left_alone)
                .unwrap_or_default();
        self.display_survivors = sentence("Survived:", &self.survivors).unwrap_or_default();
        self.display_spared = self.spared.iter().map(spared).collect();
    }
}

fn sentence(opening: &str, processes: &[MachineProcess]) -> Option<String> {
    let names: Vec<_> = processes.iter().map(|process| format!("{} ({})", process.name, process.pid)).collect();
    (!names.is_empty()).then(|| format!("{opening} {}.", names.join(", ")))
}

fn spared(process: &SparedProcess) -> String {
    format!("Spared: {} ({}), because {}.", process.name, process.pid, process.reason)
}
