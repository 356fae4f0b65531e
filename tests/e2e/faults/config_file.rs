//! The configuration file is moved, emptied or half written, as editors and dotfile managers do.

use std::fs;
use std::os::unix::fs::symlink;

use super::stop;
use crate::support::claude::Claude;
use crate::support::{Home, Output, assert_contains, eventually_eq, gaps, sessions};

const FILE: &str = ".config/driga/config.toml";
const SNIPPETS: &str = "capture_text = 'snippets'";

const ABSENCES: [fn(&Home); 5] = [
    |home| fs::remove_file(home.join(FILE)).unwrap(),
    |home| drop(home.write(FILE, "")),
    |home| drop(home.write(FILE, "\u{feff} \r\n")),
    |home| fs::remove_file(home.join(FILE)).and_then(|()| symlink("nowhere", home.join(FILE))).unwrap(),
    |home| fs::rename(home.join(".config"), home.join(format!("moved-{}", fastrand::u64(..)))).unwrap(),
];

/// Leaves a snippet that is nowhere but in the database, so erasing it could not be undone.
fn store_snippet(home: &Home) {
    let (claude, collector) = (Claude::ended(home, 1), home.collect());
    claude.prompt("SNIPPET").say("done");
    eventually_eq(|| has_snippet(home), true);
    stop(collector);
    fs::remove_file(&claude.transcript).unwrap();
}

fn has_snippet(home: &Home) -> bool {
    home.driga("agents show 00000001 --json").stdout.contains("SNIPPET")
}

#[test]
fn stored_text_outlasts_a_missing_or_empty_file_and_a_restart_in_that_moment() {
    let home = Home::new();
    home.configure(SNIPPETS);
    store_snippet(&home);
    let mut collector = home.collect();
    for make_absent in ABSENCES {
        make_absent(&home);
        assert!(has_snippet(&home));
        stop(collector);
        collector = home.collect();
        assert!(has_snippet(&home));
        assert_contains(&gaps(&home.json("agents")), &["config.toml is missing or empty; the earlier settings are"]);
        home.configure(SNIPPETS);
        assert_eq!(gaps(&home.json("agents")), "");
    }
}

#[test]
fn none_is_not_lifted_even_when_only_the_database_remembers_it() {
    let home = Home::new();
    home.configure("capture_text = 'none'\nnotify_command = 'true TOKEN'");
    let (claude, mut collector) = (Claude::live(&home, 1), home.collect());
    claude.title("TITLE").prompt("go");
    fs::remove_file(home.join(FILE)).unwrap();
    for _ in 0..3 {
        assert!(sessions(&home.json("agents"))[0]["title"].is_null());
        stop(collector);
        assert!(!home.has_stored("TITLE") && !home.has_stored("TOKEN"));
        // 0.2 kept no copy of the settings.
        fs::remove_file(home.join("data/last-config.toml")).unwrap();
        collector = home.collect();
    }
}

#[test]
fn a_long_retention_outlasts_a_restart_without_the_file() {
    let home = Home::new();
    home.configure("retention = '1000d'");
    let (mut old, collector) = (Claude::ended(&home, 1), home.collect());
    old.age = 500 * 86400;
    old.say("long ago");
    eventually_eq(|| home.total_tokens() > 0, true);
    stop(collector);
    [home.join(FILE), old.transcript].iter().for_each(|path| fs::remove_file(path).unwrap());
    for _ in 0..2 {
        let collector = home.collect();
        assert!(home.total_tokens() > 0);
        stop(collector);
    }
}

#[test]
fn a_half_written_file_erases_nothing_and_a_removed_setting_applies_soon() {
    let home = Home::new();
    home.configure(SNIPPETS);
    store_snippet(&home);
    let _collector = home.collect();
    home.write(FILE, "stalled_after = '20m'\n");
    assert!(has_snippet(&home));
    home.append(FILE, SNIPPETS);
    assert!(has_snippet(&home));
    home.write(FILE, "stalled_after = '20m'\n");
    eventually_eq(|| (has_snippet(&home), home.has_stored("SNIPPET")), (false, false));
}

#[test]
fn show_and_edit_start_from_the_kept_settings_and_reset_gives_them_up() {
    let home = Home::new();
    home.configure(SNIPPETS);
    store_snippet(&home);
    let _collector = home.collect();
    fs::remove_file(home.join(FILE)).unwrap();
    assert_contains(&home.driga("config").stdout, &["keeps these earlier settings", r#"capture_text = "snippets""#]);
    assert_contains(&home.driga("doctor").stdout, &["driga config reset"]);
    assert_contains(&Output::of(home.driga_command("config edit").env("EDITOR", "cat")).stdout, &[r#"= "snippets""#]);
    assert_contains(&home.driga("config reset").stderr, &["--yes"]);
    assert!(has_snippet(&home));

    assert_eq!(home.driga("config reset --yes").status, 0);
    assert_contains(&fs::read_to_string(home.join(FILE)).unwrap(), &[r#"# capture_text = "snippets""#]);
    eventually_eq(|| (has_snippet(&home), home.has_stored("SNIPPET")), (false, false));
    fs::remove_file(home.join(FILE)).unwrap();
    assert_eq!(gaps(&home.json("agents")), "");
}
