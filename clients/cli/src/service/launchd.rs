//! A launchd agent in the user's login session.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use plist::{Dictionary, Value};

use super::{Activity, Control, Definition, Manager, remove_file, tail, text};

const LABEL: &str = "dev.driga.collector";
/// launchd kills a job that takes 20 seconds to stop.
const STOP_PATIENCE: Duration = Duration::from_secs(25);

pub struct Launchd {
    file: PathBuf,
    log: PathBuf,
    domain: String,
    job: String,
    launchctl: Control,
}

impl Launchd {
    pub fn new(home: &Path, uid: u32, launchctl: Control) -> Self {
        Self {
            file: home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
            log: home.join("Library/Logs/driga.log"),
            domain: format!("gui/{uid}"),
            job: format!("gui/{uid}/{LABEL}"),
            launchctl,
        }
    }

    fn tell(&self, arguments: &[&str]) -> Result<()> {
        (self.launchctl)(arguments).map(drop)
    }

    fn is_loaded(&self) -> bool {
        self.tell(&["print", &self.job]).is_ok()
    }

    fn load(&self) -> Result<()> {
        self.tell(&["bootstrap", &self.domain, &text(&self.file)?])
    }
}

impl Manager for Launchd {
    fn name(&self) -> &'static str {
        "launchd"
    }

    fn file(&self) -> &Path {
        &self.file
    }

    fn render(&self, definition: &Definition) -> Result<String> {
        let environment: Dictionary = definition.environment.iter().cloned().collect();
        let job = Dictionary::from_iter::<[(&str, Value); 6]>([
            ("Label", LABEL.into()),
            ("ProgramArguments", vec![Value::from(definition.program.as_str())].into()),
            ("EnvironmentVariables", environment.into()),
            ("RunAtLoad", true.into()),
            ("KeepAlive", Dictionary::from_iter([("SuccessfulExit", false)]).into()),
            ("StandardErrorPath", text(&self.log)?.into()),
        ]);
        let mut xml = Vec::new();
        Value::from(job).to_writer_xml(&mut xml)?;
        Ok(String::from_utf8(xml)? + "\n")
    }

    fn probe(&self) -> Result<()> {
        self.tell(&["print", &self.domain])
    }

    fn enable(&self) -> Result<()> {
        self.stop()?;
        // launchd remembers that a job was disabled even after its file has gone, and then refuses to load it.
        self.tell(&["enable", &self.job])?;
        self.load()
    }

    fn remove(&self) -> Result<()> {
        self.stop()?;
        remove_file(&self.file)
    }

    fn start(&self) -> Result<()> {
        if self.is_loaded() { self.tell(&["kickstart", &self.job]) } else { self.load() }
    }

    /// `bootout` can return before the job is gone, and until then it cannot be loaded again.
    fn stop(&self) -> Result<()> {
        if self.is_loaded() {
            self.tell(&["bootout", &self.job])?;
            let deadline = Instant::now() + STOP_PATIENCE;
            while self.is_loaded() {
                ensure!(Instant::now() < deadline, "launchd has not stopped {}", self.job);
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        Ok(())
    }

    fn restart(&self) -> Result<()> {
        if self.is_loaded() { self.tell(&["kickstart", "-k", &self.job]) } else { self.load() }
    }

    fn activity(&self) -> Result<Activity> {
        let shown = (self.launchctl)(&["print", &self.job]).unwrap_or_default();
        let number =
            |name| shown.lines().find_map(|line| line.trim().strip_prefix(name)?.split(':').next()?.parse().ok());
        Ok(match (number("pid = "), number("last exit code = ")) {
            (Some(pid), _) => Activity::Running { pid },
            (None, Some(1..)) => Activity::Failed,
            _ => Activity::Stopped,
        })
    }

    fn logs(&self, lines: u32, follow: bool) -> Command {
        tail(&self.log, lines, follow)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};
    use std::rc::Rc;

    use super::*;

    /// Also returns the commands that changed something.
    fn fake(shown: &'static str) -> (Launchd, Rc<RefCell<Vec<String>>>) {
        let (calls, is_loaded) = (Rc::new(RefCell::new(Vec::new())), Cell::new(false));
        let record = calls.clone();
        let launchctl = move |arguments: &[&str]| {
            if arguments[0] == "print" {
                ensure!(is_loaded.get(), "no such job");
            } else {
                is_loaded.set(!["bootout", "enable"].contains(&arguments[0]));
                record.borrow_mut().push(arguments.join(" "));
            }
            Ok(shown.into())
        };
        (Launchd::new(Path::new("/Users/dev"), 501, Box::new(launchctl)), calls)
    }

    #[test]
    fn the_property_list_reads_back_as_it_was_meant() {
        let odd = "/a <b> & \"c\" $d 5%\ne";
        let definition = Definition { program: odd.into(), environment: vec![("CODEX_HOME", odd.into())] };
        let job = Value::from_reader_xml(fake("").0.render(&definition).unwrap().as_bytes()).unwrap();
        let job = job.as_dictionary().unwrap();
        assert_eq!(job["ProgramArguments"], Value::Array(vec![odd.into()]));
        assert_eq!(job["EnvironmentVariables"], Dictionary::from_iter([("CODEX_HOME", odd)]).into());
        assert_eq!(job["KeepAlive"], Dictionary::from_iter([("SuccessfulExit", false)]).into());
        assert_eq!(job["StandardErrorPath"], "/Users/dev/Library/Logs/driga.log".into());
    }

    #[test]
    fn a_job_is_loaded_only_when_it_is_not() {
        let (launchd, calls) = fake("");
        let steps = [Launchd::stop, Launchd::enable, Launchd::start, Launchd::restart, Launchd::enable];
        steps.iter().for_each(|step| step(&launchd).unwrap());
        let load = "bootstrap gui/501 /Users/dev/Library/LaunchAgents/dev.driga.collector.plist";
        let on_job = |verb| format!("{verb} gui/501/dev.driga.collector");
        let [enable, start, restart, stop] = ["enable", "kickstart", "kickstart -k", "bootout"].map(on_job);
        assert_eq!(*calls.borrow(), [&enable, load, &start, &restart, &stop, &enable, load]);
    }

    #[test]
    fn the_activity_is_read_from_the_printed_job() {
        for (shown, expected) in [
            ("\tstate = running\n\tpid = 42\n\tlast exit code = (never exited)\n", Activity::Running { pid: 42 }),
            ("\tstate = spawn scheduled\n\tlast exit code = 78: EX_CONFIG\n", Activity::Failed),
            ("\tstate = not running\n\tlast exit code = 0\n", Activity::Stopped),
        ] {
            let (launchd, _) = fake(shown);
            assert_eq!(launchd.activity().unwrap(), Activity::Stopped);
            launchd.start().unwrap();
            assert_eq!(launchd.activity().unwrap(), expected);
        }
    }
}
