//! Tells apart the projects that have the same name.

use std::collections::HashMap;

use driga_proto::v1::ProjectsView;

use crate::{AddWords, paths};

/// A listed project, and the machines that have it.
pub struct Listed<'a> {
    pub name: &'a str,
    pub path: &'a str,
    pub machines: &'a [String],
}

impl AddWords for ProjectsView {
    fn add_words(&mut self) {
        self.projects.add_words();
        let listed = self.projects.iter().map(|it| Listed {
            name: &it.name,
            path: &it.path,
            machines: std::slice::from_ref(&it.machine),
        });
        let names = distinct_names(&listed.collect::<Vec<_>>());
        self.projects.iter_mut().zip(names).for_each(|(project, name)| project.display_name = name);
    }
}

/// Each project's name, or its path if another project on one of its machines has that name. `--project` takes either.
pub fn distinct_names(projects: &[Listed]) -> Vec<String> {
    // The one path that has a name on a machine, or None if there are several.
    let mut owners = HashMap::new();
    for &Listed { name, path, machines } in projects {
        for machine in machines {
            owners.entry((name, machine)).or_insert(Some(path)).take_if(|owner| *owner != path);
        }
    }
    let distinct = |&Listed { name, path, machines }: &Listed| {
        if machines.iter().all(|machine| owners[&(name, machine)].is_some()) {
            return name.to_owned();
        }
        paths::shorten(path, false)
    };
    projects.iter().map(distinct).collect()
}
