//! A picture of each tab, view and dialog, at both sizes. `INSTA_UPDATE=always cargo test screens` renews them.

use driga_proto::time::SECOND;

use super::{Sample, Screen};
use crate::link::Update;

const SIZES: [(u16, u16); 2] = [(80, 24), (160, 48)];
const VIEWS: [(&str, &str); 6] =
    [("map", ""), ("timeline", "v"), ("sessions", "v v"), ("projects", "1"), ("machines", "2"), ("usage", "3")];

/// Takes one picture for each name, after its keys and then `finish`.
fn check(state: &str, sample: &Sample, screens: &[(&str, &str)], finish: impl Fn(&mut Screen)) {
    for size in SIZES {
        let picture = |(name, keys): &(&str, &str)| {
            let mut screen = Screen::new(sample.clone(), size);
            for key in keys.split_whitespace() {
                screen.now += if key == "y" { SECOND } else { 0 };
                screen.press(key).answer().answer();
            }
            finish(&mut screen);
            format!("## {name}\n{}", screen.text())
        };
        let pictures: Vec<_> = screens.iter().map(picture).collect();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{state}_{}x{}", size.0, size.1), pictures.join("\n"));
        });
    }
}

#[test]
fn busy() {
    check("busy", &Sample::busy(), &VIEWS, |_| {});
}

#[test]
fn empty() {
    check("empty", &Sample::empty(), &VIEWS, |_| {});
}

#[test]
fn stale() {
    check("stale", &Sample::busy(), &VIEWS, |screen| {
        screen.wait(25 * SECOND).shows("stale · last heard 25s ago");
    });
}

#[test]
fn disconnected() {
    check("disconnected", &Sample::busy(), &VIEWS, |screen| {
        screen.update(Update::Lost("the collector has stopped answering".into())).wait(12 * SECOND).shows("12s old");
    });
}

#[test]
fn dialogs() {
    let screens = [
        ("edit", "tab j"),
        ("question", "tab j j enter"),
        ("plan", "tab j j j enter"),
        ("reason", "tab N enter n o"),
        ("armed", "tab y"),
        ("plan mode", "tab j j j enter y →"),
        ("typing", "tab i t"),
        ("no focus", "y"),
        ("history", "h"),
        ("cleanup", "2 tab tab j"),
        ("session", "enter"),
        ("filter", "/ a u t h"),
        ("machine", "M"),
        ("gaps", "!"),
        ("help", "?"),
    ];
    check("dialogs", &Sample::busy(), &screens, |_| {});
}

#[test]
fn chat() {
    let screens = [
        ("card", "c"),
        ("tools", "c tab t"),
        ("trust", "c tab m"),
        ("new", "c tab N"),
        ("history", "c tab h"),
        ("title", "c tab T H i"),
        ("rename", "c f2"),
        ("close", "c tab X"),
        ("full auto", "c tab m j j enter"),
    ];
    check("chat", &Sample::busy().chatting(), &screens, |_| {});
}

#[test]
fn before_the_first_answer() {
    Screen::unconnected(Sample::busy(), SIZES[0]).shows("Reading…").shows("connecting").lacks("Nobody needs you");
}
