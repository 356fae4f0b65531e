//! The real Gemini, going through its own steps for the macOS sandbox.

use std::fs;

use super::install_scripts;
use crate::support::lab::{Lab, kill};
use crate::support::{Watch, assert_contains, eventually_eq, gaps, sessions, states, text, total};

/// Runs the command after `-f PROFILE`. As under Gemini's profile, its own directory and Driga's cannot be written.
/// The `sh` of macOS is bash, which gives its process to the command.
const SANDBOX_EXEC: &str = r#"while [ "$1" != sh ]; do shift; done
exec unshare --mount sh -c '
  for closed in "$HOME/.gemini" "$HOME/data"; do mount --bind -o ro "$closed" "$closed" || exit; done
  exec bash --posix -c "$0"' "$3""#;

#[test]
#[ignore = "needs the real CLIs"]
fn a_sandboxed_session_has_its_state_tokens_conversation_and_resume_command() {
    for has_hooks in [false, true] {
        let mut lab = Lab::new();
        install_scripts(&mut lab.home, &[("sandbox-exec", SANDBOX_EXEC), ("getconf", "echo /tmp")]);
        let home = &lab.home;
        home.write(".cache/.gemini/trustedFolders.json", fs::read(home.join(".gemini/trustedFolders.json")).unwrap());
        if has_hooks {
            home.json("hooks install gemini --yes");
        }
        let (_collector, watch) = (home.collect(), Watch::start(home, ""));
        let terminal = lab
            .open("one", "PATH=~/bin:$PATH GEMINI_SANDBOX=sandbox-exec gemini -i 'Xylophone [[shell: touch marker]]'");
        terminal.shows("Allow once");
        let answer = watch.until_states(&[if has_hooks { "waiting/permission" } else { "waiting/permission~" }]);
        assert_eq!(gaps(&answer), "");
        assert!(home.files(".gemini/tmp/project/chats").is_empty());
        terminal.answer("Allow once", "Enter");
        let session = sessions(&watch.until_states(&["idle/finished"]))[0].clone();

        let id = text(&session["id"]);
        assert!(total(&session["tokens"]) > 0);
        eventually_eq(|| home.total_tokens(), lab.served(false).iter().sum::<u64>());
        assert_contains(&home.driga(&format!("log {id}")).stdout, &["Xylophone", "touch marker"]);
        assert_eq!(sessions(&home.json("search xylophone"))[0]["id"], id);
        kill(session["pid"].as_u64().unwrap());
        eventually_eq(|| states(&home.json("agents --all")), ["ended"]);
        let command = home.driga(&format!("resume --dry-run {id}")).stdout;
        assert_contains(&command, &[&format!("&& gemini --resume {}", text(&session["native_id"])), " --sandbox"]);
    }
}
