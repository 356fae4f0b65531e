//! `driga hooks` neither leaks what is in an agent's settings nor loses a change to them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use driga_proto::v1::{HookAction, PlanHooksRequest};
use serde_json::{Value, json};

use crate::support::{Home, Output, Running, assert_contains, eventually_eq, list, text};

const CLAUDE: &str = ".claude/settings.json";
const ORIGINAL: &str = r#"{"env":{"ANTHROPIC_API_KEY":"hunter"}}"#;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o777
}

fn outside_data(home: &Home) -> Vec<PathBuf> {
    let is_drigas = |file: &PathBuf| file.starts_with(home.join("data")) || file.ends_with("collector.log");
    home.files("").into_iter().filter(|file| !is_drigas(file)).collect()
}

#[test]
fn backups_are_private_files_in_the_data_directory() {
    let home = Home::new();
    let settings = [CLAUDE, ".codex/hooks.json", ".copilot/hooks/driga.json", ".gemini/settings.json"];
    let settings = settings.map(|path| home.write(path, ORIGINAL));
    for command in ["hooks install --otlp --yes", "hooks install --yes"] {
        for change in list(&home.json(command)["data"]["changes"]) {
            let backup = Path::new(text(&change["backup"]));
            assert!(backup.starts_with(home.join("data")), "{change}");
            assert_eq!((read(backup), mode(backup), mode(backup.parent().unwrap())), (ORIGINAL.into(), 0o600, 0o700));
        }
        assert_eq!(outside_data(&home), settings);
    }
    home.json("hooks uninstall --yes");
    assert_eq!((settings.map(read), home.files("data")), ([ORIGINAL; 4].map(String::from), Vec::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_data_directory_on_another_file_system_leaves_nothing_beside_the_settings() {
    let (mut home, data) = (Home::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    assert_ne!(home.path.metadata().unwrap().dev(), data.path().metadata().unwrap().dev());
    home.set("DRIGA_DATA_DIR", data.path().display());
    let settings = home.write(CLAUDE, ORIGINAL);
    for agent in ["claude", "codex"] {
        home.json(&format!("hooks install {agent} --yes"));
    }
    assert_eq!(home.files(""), [settings.clone(), home.join(".codex/hooks.json")]);
    home.json("hooks uninstall --yes");
    assert_eq!((read(&settings), home.files("")), (ORIGINAL.into(), vec![settings]));
}

/// Linked settings with the hooks and an export to another port, and with what release 0.2.0 left around them.
fn as_installed_by_0_2_0(backup: &str) -> (Home, Vec<PathBuf>) {
    let home = Home::new();
    home.write("dotfiles/claude.json", ORIGINAL);
    home.write("dotfiles/.driga-config", "the user's own file");
    fs::create_dir(home.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", home.join(CLAUDE)).unwrap();
    home.configure("[intake]\nlisten = '127.0.0.1:7500'");
    let users_own = outside_data(&home);
    home.json("hooks install --yes");
    home.json("hooks install --otlp --yes");
    home.configure("");
    let _ = fs::remove_dir_all(home.join("data"));
    home.write(backup, ORIGINAL);
    home.write(".claude/settings.json.driga-otlp", "http://127.0.0.1:7500");
    home.write(".claude/settings.json.driga-backup.old", r#"{"older": 1}"#);
    home.write("dotfiles/.driga-a1B2c3", r#"{"unfinished": 1}"#);
    (home, users_own)
}

#[test]
fn what_an_earlier_release_left_is_moved_and_still_restores_the_exact_bytes() {
    for backup in [".claude/settings.json.driga-backup", "dotfiles/claude.json.driga-backup"] {
        for mover in ["hooks install --yes", "hooks uninstall --yes", "collect"] {
            let (home, users_own) = as_installed_by_0_2_0(backup);
            let before = home.files("");
            assert_contains(&home.json("hooks").to_string(), &[&format!("Driga left ~/{backup} beside")]);
            home.json("hooks uninstall --dry-run");
            assert_eq!(home.files(""), before);

            if mover == "collect" {
                let _collector = home.collect();
                eventually_eq(|| read(home.join("collector.log")).matches("Moved ").count(), 4);
            } else {
                assert_contains(&home.json(mover).to_string(), &[&format!("Moved ~/{backup}")]);
            }
            assert_eq!(outside_data(&home), users_own, "{mover}");
            assert!(home.files("data/backups").iter().all(|file| mode(file) == 0o600));
            assert!(home.has_stored("older") && home.has_stored("unfinished"));
            home.json("hooks uninstall --yes");
            assert_eq!(read(home.join(CLAUDE)), ORIGINAL, "{mover} {backup}");
        }
    }
}

#[tokio::test]
async fn no_output_shows_a_secret() {
    let settings = json!({
        "apiKeyHelper": "echo hunter", "model": "opus", "env": {"ODDLY_NAMED": "hunter", "ANTHROPIC_API_KEY": "hunter"},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify --password hunter"}]}]}, "zToken": "hunter",
    });
    for layout in [settings.to_string(), format!("{settings:#}")] {
        let home = Home::new();
        home.write(CLAUDE, &layout);
        home.write(".gemini/settings.json", format!("// old key: hunter\n{layout}"));
        let _collector = home.collect();
        let request = PlanHooksRequest { action: HookAction::Install.into(), ..PlanHooksRequest::default() };
        let mut shown = format!("{:?}", home.connect().await.setup().plan_hooks(request).await.unwrap());
        for command in ["install --otlp", "install", "uninstall"] {
            for options in ["--dry-run", "--dry-run --json", "--yes --json"] {
                let Output { status, stdout, stderr } = home.driga(&format!("hooks {command} {options}"));
                assert_eq!(status, 0, "{stderr}");
                shown += &(stdout + &stderr);
            }
        }
        assert!(!shown.contains("hunter"), "{shown}");
        assert_contains(&shown, &["[redacted]", "\"opus\"", "hook claude Stop", "\"http://127.0.0.1:7418\""]);
        assert_eq!(read(home.join(CLAUDE)), layout);
    }
}

#[test]
fn a_write_during_the_installation_is_never_lost() {
    const FILES: usize = 60;
    let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(7));
    // A larger file takes longer to replace.
    let original = json!({"padding": " ".repeat(32 * 1024)}).to_string();
    let paths: Vec<_> = (0..FILES).map(|index| home.write(format!("root{index}/settings.json"), &original)).collect();
    home.configure(&format!("[roots]\nclaude = {:?}", paths.iter().map(|it| it.parent().unwrap()).collect::<Vec<_>>()));
    let mut command = home.driga_command("hooks install --yes");
    let mut driga = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

    for (index, path) in paths.iter().enumerate() {
        // The backup is made just before the file is replaced, so the write is aimed at the moments after it.
        let backups = || home.join("data/backups").read_dir().map_or(0, Iterator::count);
        let has_begun = || backups() > index || path.with_added_extension("driga-backup").exists();
        while !has_begun() && driga.0.try_wait().unwrap().is_none() {}
        let at = Instant::now() + Duration::from_micros(random.u64(..300));
        while Instant::now() < at {}
        let changed = read(path).replacen('{', r#"{"mine": true,"#, 1);
        match random.bool() {
            true => fs::write(path, changed).unwrap(),
            false => fs::rename(home.write("next", changed), path).unwrap(),
        }
    }
    driga.status();
    let is_lost = |path: &&PathBuf| serde_json::from_str::<Value>(&read(path)).unwrap()["mine"] != true;
    assert_eq!(paths.iter().filter(is_lost).count(), 0);
    assert!((0..FILES).all(|index| home.files(format!("root{index}")).len() == 1));
}

#[test]
fn a_program_that_has_opened_the_file_and_writes_later_loses_nothing() {
    [Home::new(), Home::on_a_mac()].iter().for_each(write_after_installing);
}

fn write_after_installing(home: &Home) {
    let mut file = OpenOptions::new().write(true).open(home.write(CLAUDE, "{}")).unwrap();
    let refused = home.driga("hooks install --yes");
    file.write_all(ORIGINAL.as_bytes()).unwrap();
    drop(file);
    assert_eq!((read(home.join(CLAUDE)), refused.status), (ORIGINAL.into(), 1));
    assert_contains(&refused.stderr, &["another program is writing to it"]);
    home.json("hooks install --yes");
    assert_contains(&read(home.join(CLAUDE)), &["hunter", "hook claude Stop"]);
}
