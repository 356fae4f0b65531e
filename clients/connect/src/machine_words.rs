//! Words for machines and processes.

use driga_proto::text::bytes;
use driga_proto::v1::{KillPlan, Killed, MachineHealth, MachineProcess};

use crate::Tone;

pub const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
pub const GAP: char = '·';

pub fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{share:.0}%")).unwrap_or_default()
}

pub fn ports(ports: &[u32]) -> String {
    ports.iter().map(|port| format!(":{port}")).collect::<Vec<_>>().join(" ")
}

/// CPU, load, memory, swap and disk.
pub fn figures(health: &MachineHealth) -> [String; 5] {
    let share = |used, total| if total == 0 { "none".into() } else { format!("{} / {}", bytes(used), bytes(total)) };
    [
        percent(Some(health.cpu_percent)),
        health.load.map(|load| format!("{load:.2}")).unwrap_or_default(),
        share(health.memory_total_bytes.saturating_sub(health.memory_available_bytes), health.memory_total_bytes),
        share(health.swap_used_bytes, health.swap_total_bytes),
        health.disks.first().map(|disk| format!("{} free", bytes(disk.available_bytes))).unwrap_or_default(),
    ]
}

pub fn sparkline(values: impl Iterator<Item = Option<f64>>, full: f64) -> String {
    let bar = |value: f64| BARS[((value / full * BARS.len() as f64) as usize).min(BARS.len() - 1)];
    values.map(|value| value.map_or(GAP, bar)).collect()
}

/// A process's name, indented below its parent.
pub fn process(process: &MachineProcess) -> String {
    let kind = if process.mcp_server { " (MCP)" } else { "" };
    let indent = process.depth.min(40).checked_sub(1).map(|steps| "  ".repeat(steps as usize) + "↳ ");
    format!("{}{}{kind}", indent.unwrap_or_default(), process.name)
}

pub fn names(processes: &[MachineProcess]) -> String {
    processes.iter().map(|process| format!("{} ({})", process.name, process.pid)).collect::<Vec<_>>().join(", ")
}

pub fn process_count(plan: &KillPlan) -> usize {
    plan.targets.iter().map(|target| target.processes.len()).sum()
}

pub fn signals(plan: &KillPlan) -> &'static str {
    if plan.force { "Send SIGTERM, then SIGKILL, to:" } else { "Send SIGTERM to:" }
}

/// What a kill did, apart from its survivors.
pub fn outcome(killed: &Killed) -> impl Iterator<Item = (Tone, &String)> {
    let left_alone = Some((Tone::Caution, &killed.display_left_alone)).filter(|(_, sentence)| !sentence.is_empty());
    let plain = |sentence| (Tone::Plain, sentence);
    killed.display_done.iter().map(plain).chain(left_alone).chain(killed.display_spared.iter().map(plain))
}
