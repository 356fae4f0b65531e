//! `driga service` against a stand-in for systemd. The launchd side is tested beside its code.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Home, Output, assert_contains};

pub const UNIT: &str = ".config/systemd/user/driga.service";

/// A home whose PATH holds only the stand-ins.
pub fn with_fake_systemd() -> Home {
    let mut home = Home::new();
    fs::create_dir(home.join("bin")).unwrap();
    for program in ["systemctl", "journalctl"] {
        let fake = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/fake-systemd");
        std::os::unix::fs::symlink(fake, home.join("bin").join(program)).unwrap();
    }
    home.set("PATH", home.join("bin").display());
    home.set("SERVICE_PROGRAM", env!("CARGO_BIN_EXE_drigad"));
    home
}

/// Leaves no collector behind, even when a test fails.
pub struct StopsService<'a>(pub &'a Home);

impl Drop for StopsService<'_> {
    fn drop(&mut self) {
        self.0.driga("service stop");
    }
}

pub fn main_pid(home: &Home) -> Option<u32> {
    fs::read_to_string(home.join("pid")).unwrap().trim().parse().ok().filter(|&pid| pid != 0)
}

/// What systemd was told to do since the last look.
pub fn calls(home: &Home) -> Vec<String> {
    let calls = fs::read_to_string(home.join("calls")).unwrap_or_default();
    home.write("calls", "");
    calls.lines().map(String::from).collect()
}

#[test]
fn the_service_goes_from_install_to_uninstall() {
    let mut home = with_fake_systemd();
    home.set("CODEX_HOME", "relative");
    home.set("COPILOT_HOME", "");
    home.set("ANTHROPIC_API_KEY", "secret");
    assert_eq!(home.json("service")["data"]["state"], "not_installed");
    let early = home.driga("service start");
    assert_eq!((early.status, early.stderr.contains("`driga service install`")), (1, true));

    let preview = home.driga("service install --dry-run").stdout;
    assert_eq!((home.join(UNIT).exists(), calls(&home)), (false, vec![]));
    let (drigad, root) = (Path::new(env!("CARGO_BIN_EXE_drigad")).canonicalize().unwrap(), home.path.display());
    let service = format!(
        "[Service]\nExecStart={drigad:?}\nRestart=on-failure\nRestartSec=5\nEnvironment=\"PATH={root}/bin\"\n\
         Environment=\"CODEX_HOME={root}/project/relative\"\nEnvironment=\"DRIGA_DATA_DIR={root}/data\"\n\n[Install]"
    );
    assert_contains(&preview, &[&service]);

    let (_stop, installed) = (StopsService(&home), home.driga("service install --yes"));
    let pid = main_pid(&home).unwrap();
    assert_eq!(installed.stdout, format!("The systemd service is running as process {pid} (~/{UNIT})\n"));
    assert_eq!((installed.stderr, fs::read_to_string(home.join(UNIT)).unwrap()), (String::new(), preview));
    assert_eq!(calls(&home), ["daemon-reload", &format!("enable {root}/{UNIT}"), "restart driga.service"]);

    for (verb, state, mode) in
        [("stop", "stopped", "snapshot"), ("start", "running", "collector"), ("restart", "running", "collector")]
    {
        let data = home.json(&format!("service {verb}"))["data"].clone();
        assert_eq!((&data["state"], &data["pid"]), (&json!(state), &json!(main_pid(&home))));
        assert_eq!(home.json("agents")["mode"], mode);
        assert_eq!(calls(&home), [format!("{verb} driga.service")]);
    }
    assert_eq!(
        home.driga("service logs -n 5 -f").stdout,
        "--user-unit=driga.service --no-pager --quiet --lines=5 --follow\n"
    );

    for expected in [&["stop driga.service", "disable driga.service", "daemon-reload"][..], &[]] {
        assert_eq!(home.json("service uninstall")["data"]["state"], "not_installed");
        assert_eq!(calls(&home), expected);
    }
    assert!(!home.join(UNIT).exists());
}

#[test]
fn a_collector_that_dies_at_once_is_a_failure() {
    let mut home = with_fake_systemd();
    home.set("SERVICE_PROGRAM", "/bin/false");
    for verb in ["install", "start", "restart"] {
        let output = home.driga(&format!("service {verb}"));
        assert_eq!((output.status, output.stdout.contains("has failed")), (1, true), "{verb}: {output:?}");
    }
    assert_eq!(home.driga("service status").status, 0);
}

#[test]
fn a_mistake_in_the_configuration_stops_no_collector() {
    let home = with_fake_systemd();
    let (_stop, pid) = (StopsService(&home), home.json("service install")["data"]["pid"].clone());
    calls(&home);
    home.configure("web.origins = 'https://a.test'");
    for command in ["service restart", "service install", "service start", "setup --yes"] {
        let output = home.driga(command);
        assert_eq!((output.status, calls(&home)), (1, vec![]), "{command}: {output:?}");
        assert_contains(&output.stderr, &["line 1", r#"as a list: ["https://a.test"]"#, "`driga config edit`"]);
    }
    assert_eq!(home.json("service")["data"]["pid"], pid);
}

#[test]
fn install_names_a_collector_that_already_holds_the_data() {
    let home = with_fake_systemd();
    let collector = home.collect();
    let (_stop, output) = (StopsService(&home), home.driga("service install"));
    assert_eq!(output.status, 0);
    assert_contains(
        &output.stderr,
        &[&format!("another collector, process {}, already holds ~/data", collector.0.id())],
    );
    home.write("pid", format!("{}\n", collector.0.id()));
    assert_eq!(home.driga("service status").stderr, "");
}

#[test]
fn with_no_manager_it_points_to_collect_and_writes_nothing() {
    let home = with_fake_systemd();
    let marker = home.write("no-bus", "");
    for cause in ["Failed to connect to bus", "cannot run systemctl"] {
        for verb in ["install", "uninstall", "start", "stop", "restart", "status", "logs"] {
            let output = home.driga(&format!("service {verb}"));
            assert_eq!((output.status, output.stdout.as_str()), (1, ""), "{verb}");
            assert_contains(&output.stderr, &["no user service manager answers", "`driga collect`", cause]);
        }
        let _ = fs::remove_file(home.join("bin/systemctl"));
    }
    let written: Vec<PathBuf> = home.files("").into_iter().filter(|file| !file.is_symlink()).collect();
    assert_eq!(written, [marker]);
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit_and_reads_odd_values_back() {
    for directory in ["my bin 5%h", "it's \"a\" ${dir} [5%h]\\"] {
        let mut home = with_fake_systemd();
        let odd = "/a \"b\" 'c' 5%h $d ${e} \\ é\nUser=root";
        home.set("CODEX_HOME", odd);
        let (bin, real_path) = (home.join(directory), std::env::var_os("PATH").unwrap());
        fs::create_dir(&bin).unwrap();
        let binaries = [env!("CARGO_BIN_EXE_driga"), env!("CARGO_BIN_EXE_drigad")];
        assert_eq!(Output::of(home.command("cp").env("PATH", &real_path).args(binaries).arg(&bin)).status, 0);
        let _stop = StopsService(&home);
        assert_eq!(Output::of(home.command(bin.join("driga")).args(["service", "install"])).status, 0);

        let verify = |level| {
            let mut command = home.command("systemd-analyze");
            command.env("PATH", &real_path).env("XDG_RUNTIME_DIR", &home.path).env("SYSTEMD_LOG_LEVEL", level);
            Output::of(command.args(["--user", "verify"]).arg(home.join(UNIT)))
        };
        let verdict = verify("warning");
        assert_eq!((verdict.status, verdict.stderr.contains("driga.service")), (0, false), "{verdict:?}");
        // At this level it prints the unit as it understood it.
        assert_contains(&verify("debug").stdout, &[&format!("Environment: CODEX_HOME={odd}\n")]);
    }
}

/// launchd refuses to load a file that others can write.
#[test]
fn only_the_user_can_write_the_services_file() {
    let home = with_fake_systemd();
    home.write(UNIT, "");
    fs::set_permissions(home.join(UNIT), fs::Permissions::from_mode(0o666)).unwrap();
    let _stop = StopsService(&home);
    home.json("service install");
    assert_eq!(home.join(UNIT).metadata().unwrap().permissions().mode() & 0o777, 0o644);
}
