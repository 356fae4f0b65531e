//! The sample's projects, machines and conversation.

use driga_proto::time::{DAY, MINUTE};
use driga_proto::v1::*;
use jiff::tz::TimeZone;

use super::{Author, NOW, Sample, ago};

const GIB: u64 = 1 << 30;

impl Sample {
    pub(super) fn add_projects(&mut self, say: Author) {
        let sessions: Vec<_> = ["auth", "limits"].iter().flat_map(|id| self.brief(id)).collect();
        let overlap = Overlap {
            path: say("src/auth.rs"),
            session_ids: vec!["auth".into(), "limits".into()],
            kind: OverlapKind::SameCheckout.into(),
            project: self.flow.groups[0].project.clone(),
            sides: vec![OverlapSide {
                checkout: Some(say("/home/dev/api")),
                sessions: sessions.clone(),
                ..OverlapSide::default()
            }],
            ..Overlap::default()
        };
        (self.flow.groups[0].overlaps, self.overlaps.overlaps) = (vec![overlap.clone()], vec![overlap.clone()]);
        let side = |name, line| {
            let lines = ConflictLines { line: 12, lines: vec![say(line)], omitted_lines: 0 };
            (OverlapSide { name: say(name), ..OverlapSide::default() }, lines)
        };
        let (sides, lines) =
            [side("api", "const LIMIT: u32 = 100;"), side("api-quotas", "const LIMIT: u32 = 250;")].into_iter().unzip();
        self.overlaps.overlaps.push(Overlap {
            path: say("src/limits.rs"),
            kind: OverlapKind::AcrossWorktrees.into(),
            merge: MergeOutcome::Conflict.into(),
            reason: Some(say("both changed the same lines")),
            hunks: vec![ConflictHunk { sides: lines, before: vec![say("/// Requests a minute.")], after: Vec::new() }],
            hunk_count: 1,
            sides,
            ..overlap
        });
        let spend = |cost| Some(Spend { cost_usd: Some(cost), requests: 1, ..Spend::default() });
        for FlowGroup { project, machine, checkout, .. } in self.flow.groups.clone() {
            let (Project { name, path, .. }, checkouts) = (project.unwrap(), vec![checkout.unwrap()]);
            let project = Repository {
                name,
                path,
                machine,
                checkouts,
                recent_sessions: 12,
                spend: spend(48.5),
                ..Default::default()
            };
            self.projects.projects.push(project);
        }
        let [api, web, infra] = &mut self.projects.projects[..] else { unreachable!() };
        api.summary =
            Some(ProjectSummary { text: say("Auth is being made safe under load."), written_at: ago(130 * MINUTE) });
        api.checkouts[0].sessions = sessions;
        api.checkouts[0].commits =
            vec![Commit { id: "4f2a91c07".into(), subject: Some(say("Cache tokens")), at: ago(DAY) }];
        web.checkouts.push(Checkout {
            path: say("/home/dev/web-search"),
            linked: true,
            at_risk: true,
            unpushed: Some(2),
            ..web.checkouts[0].clone()
        });
        (web.at_risk, infra.remote, infra.stale_since) = (true, true, ago(2 * MINUTE));
        (api.at_risk, api.stashes) = (true, 2);
        api.unpushed_branches = vec![UnpushedBranch { name: say("spike"), commits: 3 }];
        self.projects.at_risk = 2;
        let today = jiff::Timestamp::from_millisecond(NOW).unwrap().to_zoned_datetime(TimeZone::system()).date();
        let days = today.series(jiff::Span::new().days(-1)).zip(1..24).filter(|(_, number)| number % 7 > 0);
        let row = |(day, number): (jiff::civil::Date, u32)| UsageRow {
            key: day.to_string(),
            spend: spend(f64::from(number * 5 % 13)),
            ..UsageRow::default()
        };
        (self.usage.rows, self.usage.total) = (days.map(row).collect(), spend(145.5));
        let first = today - jiff::Span::new().days(29);
        let (first_day, description) = (Some(first.to_string()), format!("{first} to {today} (30 days)"));
        self.usage.period =
            Some(driga_proto::v1::Period { first_day, days: Some(30), description, ..Default::default() });
    }

    fn tree(say: Author, name: &str, memory: u64) -> ProcessTree {
        let process = |pid, depth, name| MachineProcess {
            pid,
            name: say(name),
            depth,
            started_at: ago(50 * MINUTE),
            cpu_percent: Some(4.0),
            memory_bytes: Some(memory / 2),
            ..MachineProcess::default()
        };
        let processes = vec![process(4100, 0, name), process(4188, 1, "node")];
        ProcessTree { processes, cpu_percent: Some(8.0), memory_bytes: Some(memory), ports: vec![5173], mcp_servers: 0 }
    }

    pub(super) fn add_machines(&mut self, say: Author) {
        let health = Some(MachineHealth {
            sampled_at: ago(2 * MINUTE),
            cores: 8,
            cpu_percent: 34.0,
            load: Some(2.4),
            memory_total_bytes: 32 * GIB,
            memory_available_bytes: 12 * GIB,
            swap_total_bytes: 8 * GIB,
            swap_used_bytes: GIB - GIB / 64,
            disks: vec![MachineDisk { path: "/".into(), total_bytes: 500 * GIB, available_bytes: 40 * GIB }],
        });
        let point = |number: u32| {
            let share = |value: u32| Some(f64::from(value)).filter(|_| !(10..22).contains(&number));
            HealthPoint {
                cpu_percent: share(number * 17 % 90),
                memory_percent: share(20 + number),
                swap_percent: share(number / 4),
                disk_percent: share(90),
                ..Default::default()
            }
        };
        let load =
            |(id, memory)| SessionLoad { session: self.brief(id), tree: Some(Self::tree(say, "claude", memory)) };
        let sessions = [("auth", GIB), ("checkout", GIB / 3)].map(load).into();
        let (history, warnings) = ((0..48).map(point).collect(), vec![say("low disk: 40 GiB free")]);
        self.machines.machines = vec![
            Machine {
                name: "laptop".into(),
                local: true,
                reachable: true,
                health: health.clone(),
                warnings,
                sessions,
                history,
                ..Machine::default()
            },
            Machine { name: say("vm-1"), health, stale_since: ago(2 * MINUTE), ..Machine::default() },
        ];
        self.orphans.orphans = vec![Orphan {
            id: "vite".into(),
            pid: 4100,
            session: self.brief("images"),
            name: say("vite"),
            started_at: ago(50 * MINUTE),
            evidence: say("its environment names the session"),
            tree: Some(Self::tree(say, "vite", GIB / 8)),
            ..Orphan::default()
        }];
        let ready = Candidate {
            id: "ready".into(),
            path: say("/home/dev/api-fix"),
            ready: true,
            size_bytes: Some(GIB),
            ..Default::default()
        };
        let kept = Candidate {
            id: "kept".into(),
            path: say("/home/dev/web-search"),
            reasons: vec![say("2 unpushed commits")],
            ..Default::default()
        };
        (self.cleanup.candidates, self.cleanup.ready_bytes) = (vec![ready, kept], GIB);
    }

    pub(super) fn add_chat(&mut self, say: Author) {
        self.conversations.backends = vec![ChatBackend { name: "Claude Code".into(), supported: true }];
        self.conversations.full_auto_limit = "5 minutes".into();
        self.conversations.message_retention = "Set `capture_text` to keep text.".into();
        let entry =
            |kind: EntryKind, text| ChatEntry { kind: kind.into(), text: Some(say(text)), ..ChatEntry::default() };
        let call = |id: &str, tool, status: CardStatus, target: Option<CardTarget>| {
            let (asked, directory) = (target.is_some(), say("/home/dev/api"));
            let fields = vec![InputField { name: say("id"), value: say("vite"), ..InputField::default() }];
            let (result, expires_at) = (Some(say("2 sessions")).filter(|_| !asked), ago(-9 * MINUTE).filter(|_| asked));
            let card = Card {
                id: id.into(),
                tool: say(tool),
                status: status.into(),
                fields,
                directory,
                asked,
                target,
                result,
                expires_at,
                ..Card::default()
            };
            ChatEntry { card: Some(card), ..entry(EntryKind::Tool, "") }
        };
        let processes = Self::tree(say, "vite", GIB / 8).processes;
        let kill = Some(KillPlan {
            targets: vec![KillTarget { id: "vite".into(), label: say("vite"), processes, ..Default::default() }],
            ..Default::default()
        });
        let entries = [
            entry(EntryKind::User, "Who is stuck?"),
            call("read", "agents", CardStatus::Succeeded, None),
            ChatEntry {
                sessions: self.brief("de").into_iter().collect(),
                answered_by: "Claude Code".into(),
                ..entry(EntryKind::Reply, "Only **one** worker, and it left `vite` running.")
            },
            call(
                "card",
                "kill",
                CardStatus::Pending,
                Some(CardTarget { summary: say("End the orphan vite"), kill, ..Default::default() }),
            ),
        ];
        self.entries = entries.into_iter().zip(0..).map(|(entry, index)| ChatEntry { index, ..entry }).collect();
    }

    /// Adds the conversation that the entries belong to.
    pub fn chatting(mut self) -> Self {
        self.conversations.conversations = vec![Conversation {
            id: "talk".into(),
            title: self.entries[0].text.clone(),
            directory: "/home/dev/api".into(),
            project: self.flow.groups[0].project.clone(),
            trust: Trust::Confirm.into(),
            state: ConversationState::Waiting.into(),
            pending_cards: 1,
            active_at: ago(MINUTE),
            answered_by: "Claude Code".into(),
            ..Conversation::default()
        }];
        self
    }
}
