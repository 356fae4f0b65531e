//! A panic gives the terminal back before it is reported.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use crate::terminal::Terminal;

const IS_CHILD: &str = "DRIGA_TEST_PANICS";

#[test]
fn a_panic_gives_the_terminal_back() {
    if std::env::var_os(IS_CHILD).is_some() {
        // A release build aborts, and so drops nothing.
        std::mem::forget(Terminal::enter().unwrap());
        panic!("on purpose");
    }
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let terminal = || File::options().read(true).write(true).open(&name).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["a_panic_gives_the_terminal_back", "--nocapture"]).env(IS_CHILD, "1").env_remove("RUST_BACKTRACE");
    let mut child = command.stdin(terminal()).stdout(terminal()).stderr(terminal()).spawn().unwrap();
    drop(command);
    let (mut master, mut output) = (File::from(master), Vec::new());
    // Linux ends a terminal's output with an error.
    let _ = master.read_to_end(&mut output);
    assert!(!child.wait().unwrap().success());

    let output = String::from_utf8_lossy(&output);
    let places = ["\x1b[?1049h", "\x1b[?25h", "\x1b[?1049l", "on purpose"].map(|part| output.find(part).expect(part));
    assert!(places.is_sorted(), "{output:?}");
    assert!(tcgetattr(terminal()).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
}
