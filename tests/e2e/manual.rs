//! The manual's links, and the reference and man pages, which are made from the help.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::{Home, assert_contains};

/// The names that are listed under any heading but those of the arguments and options.
fn commands_in(help: &str) -> Vec<&str> {
    let is_list = |heading: &str| heading.ends_with(':') && !["Arguments:", "Options:"].contains(&heading);
    let lists = help.split("\n\n").filter(|block| block.lines().next().is_some_and(is_list));
    let names = lists.flat_map(str::lines).filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !matches!(*name, "" | "help")).collect()
}

#[test]
fn the_help_has_every_command_in_exactly_one_group_and_fits_the_terminal() {
    let mut home = Home::new();
    let reference = home.driga("manual").stdout;
    let mut all: Vec<_> = reference.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    all.sort();
    for (arguments, columns) in [("--help", 80), ("-h", 50), ("help", 200)] {
        home.set("COLUMNS", columns);
        let help = home.driga(arguments).stdout;
        let mut grouped = commands_in(&help);
        assert_eq!(grouped[..3], ["top", "web", "setup"]);
        grouped.sort();
        assert_eq!(grouped, all, "each command belongs in one of the groups in clients/cli/src/help.rs");
        assert!(help.lines().all(|line| line.chars().count() <= columns), "{help}");
    }
    assert_contains(&home.driga("completions bash").stdout, &["setup", "--undo", "--self-test"]);
}

#[test]
fn the_manual_names_every_command() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let manual: String = pages.map(|path| fs::read_to_string(path).unwrap()).collect();
    let reference = Home::new().driga("manual").stdout;
    let commands: Vec<_> = reference.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert!(commands.len() > 20, "only {commands:?} were found in the reference");
    let missing: Vec<_> = commands.iter().filter(|name| !manual.contains(&format!("driga {name}"))).collect();
    assert!(missing.is_empty(), "no page in docs/ names {missing:?}");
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
        for name in commands_in(&help) {
            assert_contains(&reference, &[&format!("`driga{command} {name}")]);
            pending.push(format!("{command} {name}"));
            seen += 1;
        }
    }
    assert!(seen > 40, "only {seen} commands were found in the help");
}

#[test]
fn the_readme_lists_every_page_and_every_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    let files = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "md")).collect();
    for page in &pages {
        assert_contains(&read(&root.join("README.md")), &[&format!("(docs/{})", page.file_name().unwrap().display())]);
    }
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words.replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    for page in pages {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted| read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            let is_whole = target.exists() && found.get(2).is_none_or(|wanted| has(wanted.as_str()));
            assert!(is_whole, "{} has the broken link {}", page.display(), &found[0]);
        }
    }
}
