//! Driga's API: the `driga.v1` stubs, their JSON form, and where a collector serves them.

pub mod json;
pub mod namespaces;
pub mod paths;
pub mod period;
pub mod programs;
pub mod relay;
pub mod spool;
pub mod status_line;
pub mod text;
pub mod time;

/// Generated from `proto/driga/v1`.
pub mod v1 {
    tonic::include_proto!("driga.v1");
}

/// The schema with its comments, for the reflection service.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The value of `Envelope.schema`.
pub const SCHEMA: u32 = 2;

/// This release. Clients compare it with `Envelope.collector_version`.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The fix for a gap that exists because no shared collector is running.
pub const START_A_COLLECTOR: &str = "Run `driga setup`, which starts a collector";

pub fn gap(source: &str, message: impl Into<String>, fix: impl Into<String>) -> v1::Gap {
    v1::Gap { source: source.into(), message: message.into(), fix: fix.into() }
}

impl v1::Tokens {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output).saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl v1::Grouping {
    /// As the command line and JSON spell it.
    pub fn word(self) -> String {
        self.as_str_name().trim_start_matches("GROUPING_").to_lowercase()
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

impl v1::Finding {
    pub fn new(level: v1::Level, subject: &str, message: impl Into<String>, fix: Option<&str>) -> Self {
        Self { level: level.into(), subject: subject.into(), message: message.into(), fix: fix.map(Into::into) }
    }
}

impl v1::SearchResponse {
    /// Adds a stream's next answer to those before it.
    pub fn append(&mut self, later: Self) {
        let (mut sessions, view) = (self.data.take().unwrap_or_default().sessions, later.data.unwrap_or_default());
        sessions.extend(view.sessions);
        *self = Self { envelope: later.envelope, data: Some(v1::SearchView { sessions, ..view }) };
    }
}

impl v1::InboxItem {
    pub fn is_wait(&self) -> bool {
        matches!(self.kind(), v1::ItemKind::Permission | v1::ItemKind::Question | v1::ItemKind::Plan)
    }

    pub fn is_history(&self) -> bool {
        self.closed_at.is_some() || self.acknowledged_at.is_some()
    }

    /// Whether it is snoozed or muted.
    pub fn is_quiet(&self) -> bool {
        self.muted || self.snoozed_until.is_some()
    }
}

impl v1::Prompt {
    /// Whether it is snoozed or muted.
    pub fn is_quiet(&self) -> bool {
        self.muted || self.snoozed_until.is_some()
    }
}

impl v1::KillPlan {
    /// Asks for a fresh plan with the same targets. A turn that has begun since gives a warning and not a refusal.
    pub fn to_request(&self) -> v1::PlanKillRequest {
        let ids =
            |is_session| self.targets.iter().filter(move |it| it.is_session == is_session).map(|it| it.id.clone());
        v1::PlanKillRequest {
            orphan_ids: ids(false).collect(),
            session_id: ids(true).next(),
            force: self.force,
            force_if_needed: true,
        }
    }
}

impl v1::MuteTarget {
    pub fn of_session(id: &str) -> Self {
        Self { session_ids: vec![id.into()], ..Self::default() }
    }

    pub fn of_project(path: &str, machine: &str) -> Self {
        Self { project: Some(path.into()), machine: Some(machine.into()), ..Self::default() }
    }
}
