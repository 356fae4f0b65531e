//! Recognises an agent by its command line.

use driga_host::platform::is_macos;
use driga_model::config::Signature;

use super::program::{KnownProgram, Sighted};
use super::subcommands::operands;

/// The kernel keeps only this much of a process's name.
const NAME_BYTES: usize = 15;
const PACKAGE_DIRECTORIES: [&str; 2] = ["node_modules/", "/nix/store/"];

pub struct Signatures {
    all: Vec<Signature>,
    known: Vec<KnownProgram>,
}

impl Signatures {
    /// The user's signatures come first, so they win over the built-in ones.
    pub fn new(known: Vec<KnownProgram>, extra: &[Signature]) -> Self {
        let built_in = known.iter().map(|KnownProgram { agent, program, .. }| Signature {
            agent: (*agent).into(),
            programs: vec![program.executable.into()],
            ignore_args: program.helper_arguments.split_whitespace().map(Into::into).collect(),
        });
        Self { all: extra.iter().cloned().chain(built_in).collect(), known }
    }

    pub fn known(&self, agent: &str) -> Option<&KnownProgram> {
        self.known.iter().find(|known| known.agent == agent)
    }

    pub fn options_with_values(&self, agent: &str) -> Option<&'static str> {
        self.known(agent)?.program.options_with_values
    }

    /// Judged from the name in the process table alone, which costs nothing more to read.
    pub fn could_match(&self, name: &str) -> bool {
        let mut programs = self.all.iter().flat_map(|signature| &signature.programs);
        programs.any(|program| name.starts_with(&program[..program.floor_char_boundary(NAME_BYTES)]))
            || is_runtime(name)
            // macOS names a script's process after its interpreter.
            || (is_macos() && is_shell(name))
            || name.ends_with("MainThread")
            || is_version(name)
    }

    /// The signature that a process's command line matches, and the arguments after the program.
    pub fn find<'a>(&self, pid: Option<u32>, command: &'a [String]) -> Option<(&Signature, &'a [String])> {
        let installed =
            |path: &str| self.known.iter().find(|it| it.program.installations.iter().any(|at| path.contains(at)));
        let first = base_name(command.first()?);
        let script = command[1..].iter().position(|word| !word.starts_with('-')).map(|index| index + 1);
        // A launcher may start the interpreter under its own name.
        let is_disguised = |index: usize| command[index].ends_with("/index.js") && installed(&command[index]).is_some();
        let is_interpreted = is_runtime(first) || is_shell(first) || script.is_some_and(is_disguised);
        let index = if is_interpreted { script? } else { 0 };
        let (path, arguments) = (&command[index], &command[index + 1..]);
        let name = installed(path).map_or(base_name(path), |it| it.program.executable);
        let stem = [".exe", ".js", ".mjs", ".py"].iter().find_map(|extension| name.strip_suffix(extension));
        let named = |program: &String| program == name || Some(program.as_str()) == stem;
        let place = self.all.iter().position(|signature| signature.programs.iter().any(named))?;
        // A line of code may end in a path.
        let is_code = is_interpreted && is_code_option(&command[index - 1]) && path.contains(char::is_whitespace);
        let is_agents = |known: &KnownProgram| {
            // Anyone may name a script after a model or a number, so a source file counts only inside a package.
            let is_source_file = stem.is_some() && !name.ends_with(".exe");
            (!is_source_file || PACKAGE_DIRECTORIES.iter().any(|directory| path.contains(directory)))
                && (known.is_python || !is_python(first))
                && known.confirm.is_none_or(|confirm| confirm(&Sighted { pid, command, arguments }))
        };
        let built_in = place.checked_sub(self.all.len() - self.known.len()).map(|place| &self.known[place]);
        (!is_code && built_in.is_none_or(is_agents)).then(|| (&self.all[place], arguments))
    }

    /// A subcommand counts only as the first operand, since a prompt may be any word. A flag counts anywhere, and so does
    /// a server's name: killing a server ends every session in it, so it must be recognised after an unknown option too.
    pub fn is_helper(&self, signature: &Signature, arguments: &[String]) -> bool {
        let operands = operands(self.options_with_values(&signature.agent), arguments);
        let servers = operands.iter().filter(|word| word.ends_with("-server"));
        let subcommands = operands.first().into_iter().chain(servers).copied();
        let flags = arguments.iter().enumerate().filter(|(index, word)| *index == 0 || word.starts_with("--"));
        let mut counted = subcommands.chain(flags.map(|(_, word)| word.as_str()));
        counted.any(|word| signature.ignore_args.iter().any(|it| it == word) || matches!(word, "--help" | "--version"))
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Such as `-c`, `-lc` and `-e`.
fn is_code_option(word: &str) -> bool {
    word == "--eval" || (word.starts_with('-') && !word.starts_with("--") && word.ends_with(['c', 'e']))
}

fn is_runtime(name: &str) -> bool {
    matches!(name, "node" | "nodejs" | "bun" | "deno") || is_python(name)
}

/// On macOS, Python's framework runs every script in a program named `Python`.
fn is_python(name: &str) -> bool {
    name.starts_with("python") || name == "Python"
}

fn is_shell(name: &str) -> bool {
    matches!(name, "sh" | "bash" | "dash")
}

/// Some installers name each executable after its version.
fn is_version(name: &str) -> bool {
    name.contains('.') && name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
