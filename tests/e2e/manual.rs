//! The reference and the man pages, which are made from the help.

use std::fs;

use crate::support::{Home, assert_contains};

#[test]
fn the_page_of_commands_is_current() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md")).unwrap();
    let is_current = page == Home::new().driga("manual").stdout;
    assert!(is_current, "the help has changed; run: cargo run -q -- manual > docs/commands.md");
}

#[test]
fn every_command_and_option_in_the_help_is_in_the_reference_and_has_a_man_page() {
    let home = Home::new();
    let reference = home.driga("manual").stdout;
    assert_eq!(home.driga("manual --man man").status, 0);
    let (mut pending, mut seen) = (vec![String::new()], 0);
    while let Some(command) = pending.pop() {
        let help = home.driga(&format!("{command} -h")).stdout;
        let page = fs::read_to_string(home.join(format!("project/man/driga{}.1", command.replace(' ', "-")))).unwrap();
        let options = help.lines().filter_map(|line| line.get(6..)?.strip_prefix("--")?.split(' ').next());
        for option in options {
            assert_contains(&reference, &[&format!("--{option}")]);
            assert_contains(&page, &[&option.replace('-', r"\-")]);
        }
        let listed = help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for name in names.filter(|name| !matches!(*name, "" | "help")) {
            assert_contains(&reference, &[&format!("`driga{command} {name}")]);
            pending.push(format!("{command} {name}"));
            seen += 1;
        }
    }
    assert!(seen > 40, "only {seen} commands were found in the help");
}
