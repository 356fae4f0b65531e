//! Each project's newest summary.

use anyhow::Result;
use driga_proto::time::{Millis, timestamp};
use driga_proto::v1::ProjectSummary;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::capture::{Kept, Policy};

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub text: Kept,
    /// The lowest policy that allows all that it was written from.
    pub needs: Policy,
    pub written_at: Millis,
}

impl From<&Summary> for ProjectSummary {
    fn from(summary: &Summary) -> Self {
        Self { text: (&summary.text).into(), written_at: Some(timestamp(summary.written_at)) }
    }
}

pub fn put(connection: &Connection, project: &str, summary: &Summary) -> Result<()> {
    connection.execute("REPLACE INTO summaries VALUES (?, ?)", params![project, serde_json::to_string(summary)?])?;
    Ok(())
}

pub fn get(connection: &Connection, project: &str) -> Result<Option<Summary>> {
    let mut select = connection.prepare_cached("SELECT summary FROM summaries WHERE project = ?")?;
    let json: Option<String> = select.query_row([project], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

pub fn restrict(connection: &Connection, policy: Policy) -> Result<()> {
    for needs in [Policy::Titles, Policy::Snippets].into_iter().filter(|needs| *needs > policy) {
        connection.execute("DELETE FROM summaries WHERE summary -> 'needs' = ?", [serde_json::to_string(&needs)?])?;
    }
    Ok(())
}

pub fn prune(connection: &Connection, before: Millis) -> Result<()> {
    connection.execute("DELETE FROM summaries WHERE summary ->> 'written_at' < ?", [before])?;
    Ok(())
}
