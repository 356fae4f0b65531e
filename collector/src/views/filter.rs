//! The `project` and `machine` fields of a query.

use std::path::Path;

use anyhow::Result;
use driga_proto::v1::Project;
use tonic::Status;

use super::projects::project;
use crate::engine::Observer;
use crate::sources::projects::Projects;
use crate::state::Session;

pub enum Filter {
    All,
    Path(String),
    Name(String),
}

pub fn includes_this_machine(observer: &Observer, machine: &str) -> bool {
    ["all", "local", &observer.machine].contains(&machine)
}

impl Filter {
    pub fn new(observer: &mut Observer, project: Option<&str>, machine: Option<&str>) -> Result<Self> {
        if let Some(unknown) = machine.filter(|name| !includes_this_machine(observer, name)) {
            let hint = "`driga machines` lists them";
            let message = format!(
                "no machine is named {unknown:?}; use all, local or a name such as {} ({hint})",
                observer.machine
            );
            return Err(Status::not_found(message).into());
        }
        Ok(match project {
            None => Self::All,
            Some(path) if path.starts_with('/') => Self::Path(observer.projects.of(path).path.clone()),
            Some(name) => Self::Name(name.into()),
        })
    }

    /// The repository that was named by a path, which Driga may not know otherwise.
    pub fn path(&self) -> Option<&str> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    pub fn admits_repository(&self, path: &Path) -> bool {
        matches!(self, Self::All) || self.admits_project(Some(&project(path)))
    }

    pub fn admits(&self, projects: &mut Projects, cwd: Option<&String>) -> bool {
        matches!(self, Self::All) || self.admits_project(cwd.map(|cwd| projects.of(cwd)))
    }

    /// A family is in or out as a whole, wherever its workers went.
    pub fn keep_families(&self, projects: &mut Projects, arranged: &mut Vec<(&Session, u32)>) {
        let mut admitted = true;
        arranged.retain(|(session, depth)| {
            admitted = if *depth == 0 { self.admits(projects, session.cwd()) } else { admitted };
            admitted
        });
    }

    pub fn admits_project(&self, project: Option<&Project>) -> bool {
        match self {
            Self::All => true,
            Self::Path(path) => project.is_some_and(|project| project.path == *path),
            Self::Name(name) => project.is_some_and(|project| project.name == *name),
        }
    }
}
