//! Which processes are desktop applications on macOS: those that run an application bundle's program, and what they
//! started and let go of. Their children need no rule, since whatever is below an application is spared with it.

use crate::processes::shared::is_driven;
use crate::processes::{Desktop, Entry, system, variables};

const LAUNCHD: u32 = 1;

struct Process {
    entry: Entry,
    program: String,
    /// The application that it, or an ancestor, was opened as. Everything that an application starts inherits this.
    opened_as: Option<String>,
    /// Whether it may be that application itself, rather than something started from it.
    was_opened: bool,
    /// Electron can be told to be a plain Node.
    runs_as_node: bool,
}

impl Process {
    fn of(pid: u32) -> Option<Self> {
        let (entry, program) = (system::entry(pid)?, system::executable(pid)?.to_string_lossy().into_owned());
        let [opened_as, job, as_node] =
            variables(pid, ["__CFBundleIdentifier", "XPC_SERVICE_NAME", "ELECTRON_RUN_AS_NODE"]);
        let is_its_job =
            job.zip(opened_as.as_ref()).is_some_and(|(job, id)| job.starts_with(&format!("application.{id}.")));
        let was_opened = is_its_job && entry.parent == LAUNCHD;
        Some(Self { entry, program, opened_as, was_opened, runs_as_node: as_node.is_some() })
    }

    fn is_application(&self) -> bool {
        is_main_program(&self.program) && !self.runs_as_node && !is_driven(&system::command_line(self.entry.id.pid))
    }

    /// Whether this application started a process that now has launchd for its parent, as a crash reporter does.
    fn started_detached(&self, other: &Self) -> bool {
        let bundle = self.program.split_inclusive(".app/").next().unwrap_or_default();
        let is_helper = other.program.strip_prefix(bundle).is_some_and(|it| it.starts_with("Contents/Frameworks/"));
        let is_later_and_detached = other.entry.parent == LAUNCHD && other.entry.id.start >= self.entry.id.start;
        is_later_and_detached && (is_helper || (self.was_opened && other.opened_as == self.opened_as))
    }
}

pub fn applications_among(pids: &[u32]) -> Vec<(u32, Desktop)> {
    let processes = pids.iter().copied().filter_map(Process::of);
    let (applications, mut others): (Vec<_>, Vec<_>) = processes.partition(Process::is_application);
    others.retain(|other| applications.iter().any(|application| application.started_detached(other)));
    let with = |processes: Vec<Process>, evidence| processes.into_iter().map(move |it| (it.entry.id.pid, evidence));
    with(applications, Desktop::Certain).chain(with(others, Desktop::StartedByOne)).collect()
}

/// A bundle inside a framework is a helper or a runtime. Every Python script, a web server too, runs in a Python.app.
fn is_main_program(path: &str) -> bool {
    path.split_once(".app/Contents/MacOS/").is_some_and(|(bundle, _)| {
        let is_python = bundle.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("python"));
        !is_python && !bundle.contains(".framework/") && !bundle.contains("/Contents/Frameworks/")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helpers_runtimes_and_tools_in_a_bundle_are_not_applications() {
        for (path, expected) in [
            ("Docker.app/Contents/MacOS/com.docker.backend", true),
            ("Docker.app/Contents/MacOS/Docker Desktop.app/Contents/MacOS/Docker Desktop", true),
            ("Xcode.app/Contents/Developer/Applications/Simulator.app/Contents/MacOS/Simulator", true),
            ("Docker.app/Contents/Resources/bin/docker", false),
            ("Xcode.app/Contents/Developer/usr/bin/make", false),
            ("Slack.app/Contents/Frameworks/Slack Helper.app/Contents/MacOS/Slack Helper", false),
            ("Python.framework/Versions/3.13/Resources/Python.app/Contents/MacOS/Python", false),
            ("miniconda3/python.app/Contents/MacOS/python", false),
        ] {
            assert_eq!(is_main_program(&format!("/Applications/{path}")), expected, "{path}");
        }
    }
}
