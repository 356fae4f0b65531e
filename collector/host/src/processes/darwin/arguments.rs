//! Parses what the sysctl `KERN_PROCARGS2` says of a process.
//!
//! The buffer holds the number of arguments, the program's path padded to eight bytes, the arguments, the variables, and
//! the kernel's notes to the loader. Each string ends in a NUL, and only the number says where the arguments end.

use bstr::ByteSlice;

const ALIGNMENT: usize = 8;
/// The notes that follow the variables look like variables. Any of these may be the first that has not been erased.
const LOADER_NOTES: [&str; 6] =
    ["pfz=", "stack_guard=", "malloc_entropy=", "ptr_munge=", "main_stack=", "executable_file="];

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    /// Without empty words, as on Linux.
    pub command_line: Vec<String>,
    pub environment: Vec<String>,
    /// The kernel ends the buffer after the arguments of Apple's own programs, such as `/bin/zsh`.
    pub is_environment_hidden: bool,
}

impl Arguments {
    pub fn parse(buffer: &[u8]) -> Option<Self> {
        let (count, strings) = buffer.split_first_chunk()?;
        let count = usize::try_from(i32::from_ne_bytes(*count)).ok()?;
        let path = &strings[..strings.find_byte(0)?];
        let after_path = strings.get((path.len() + 1).next_multiple_of(ALIGNMENT)..)?;
        let words: Vec<_> = after_path.strip_suffix(b"\0").unwrap_or(after_path).split_str("\0").collect();
        let is_note = |word: &[u8]| LOADER_NOTES.iter().any(|note| word.starts_with_str(note));
        let is_environment_hidden = words.len() <= count && !words.iter().any(|word| is_note(word));
        let counted = &words[..count.min(words.len())];
        let (command_line, rest) = words.split_at(if is_retitled(path, counted) { 1 } else { counted.len() });

        let rest = rest.iter().skip_while(|word| word.is_empty());
        let variables = rest.take_while(|word| !word.is_empty() && !is_note(word));
        let text = |word: &&[u8]| word.to_str_lossy().into_owned();
        Some(Self {
            command_line: command_line.iter().filter(|word| !word.is_empty()).map(text).collect(),
            environment: variables.filter(|_| !is_environment_hidden).map(text).collect(),
            is_environment_hidden,
        })
    }

    /// None when it is hidden.
    pub fn into_environment(self) -> Option<Vec<String>> {
        (!self.is_environment_hidden).then_some(self.environment)
    }
}

/// A title, such as Node's `process.title`, overwrites the NULs between the arguments. The old number of arguments then
/// reaches into the variables. In `make CC=clang`, which looks the same, the first word still names the program.
fn is_retitled(path: &[u8], counted: &[&[u8]]) -> bool {
    let Some((first, rest)) = counted.split_first() else { return false };
    let is_variable = |word: &&[u8]| !word.starts_with(b"-") && word.contains(&b'=');
    let names_program = first.rsplit_str("/").next() == path.rsplit_str("/").next();
    !names_program && rest.iter().filter(|word| !word.is_empty()).all(is_variable)
}

/// The buffer that the kernel would give. `arguments` and `variables` are strings that each end in a NUL.
#[cfg(any(test, all(debug_assertions, target_os = "linux")))]
pub(crate) fn simulate(path: &[u8], count: usize, arguments: &[u8], variables: Option<&[u8]>) -> Vec<u8> {
    let padded = |mut strings: Vec<u8>| {
        strings.resize(strings.len().next_multiple_of(ALIGNMENT), 0);
        strings
    };
    let mut strings = [&padded([path, b"\0"].concat()), arguments].concat();
    if let Some(variables) = variables {
        strings = padded([&strings, variables].concat());
        strings.extend(b"ptr_munge=\0main_stack=\0executable_file=0x1a01,0x2b\0th_port=\0");
    }
    [&(count as i32).to_ne_bytes()[..], &strings].concat()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const NODE: &str = "/opt/homebrew/bin/node";

    fn strings(words: &[impl AsRef<str>]) -> Vec<u8> {
        words.iter().flat_map(|word| word.as_ref().bytes().chain([0])).collect()
    }

    fn some(random: &mut Rng, most: usize, choices: &[&str]) -> Vec<String> {
        (0..random.usize(..=most)).map(|_| choices[random.usize(..choices.len())].into()).collect()
    }

    #[test]
    fn a_buffer_as_the_kernel_lays_it_out() {
        let buffer = [&2i32.to_ne_bytes()[..], b"/bin/sleep\0\0\0\0\0\0", b"sleep\0", b"600\0"].concat();
        let command_line = vec!["sleep".into(), "600".into()];
        let expected = Arguments { command_line, environment: Vec::new(), is_environment_hidden: true };
        assert_eq!(Arguments::parse(&buffer), Some(expected));
    }

    #[test]
    fn no_variable_is_taken_for_an_argument_and_none_is_lost() {
        for seed in 0..5000 {
            let mut random = Rng::with_seed(seed);
            let path = format!("/{}{NODE}", "x".repeat(random.usize(..ALIGNMENT)));
            let mut words = vec![random.choice(["node", NODE]).unwrap().to_owned()];
            words.extend(some(&mut random, 6, &["", "a", "-p", "--model=m", "CC=clang", "two words", "café.js"]));
            let mut environment = some(&mut random, 6, &["TOKEN=secret", "EMPTY=", "npm_@scope/x=1", "A=b=c"]);
            environment.insert(random.usize(..=environment.len()), "HOME=/Users/dev".into());
            let (count, mut arguments) = (words.len(), strings(&words));
            let is_environment_hidden = random.u8(..4) == 0;
            if !is_environment_hidden && random.bool() {
                // libuv cuts a title to the room that the arguments had, and fills what is left with NULs.
                let title = random.choice(["pi", "claude", "npm run dev", "next-server (v15.1.0)"]).unwrap();
                words = vec![title[..title.len().min(arguments.len() - 1)].into()];
                arguments.fill(0);
                arguments[..words[0].len()].copy_from_slice(words[0].as_bytes());
            }
            let variables = (!is_environment_hidden).then(|| strings(&environment));
            let buffer = simulate(path.as_bytes(), count, &arguments, variables.as_deref());

            words.retain(|word| !word.is_empty());
            environment.retain(|_| !is_environment_hidden);
            let expected = Arguments { command_line: words, environment, is_environment_hidden };
            assert_eq!(Arguments::parse(&buffer), Some(expected), "seed {seed}: {:?}", buffer.as_bstr());
        }
    }

    #[test]
    fn an_empty_first_argument_is_not_padding_and_an_empty_environment_is_not_hidden() {
        let parse =
            |variables| Arguments::parse(&simulate(NODE.as_bytes(), 2, b"\0app.js\0", Some(variables))).unwrap();
        let (full, empty) = (parse(b"TOKEN=secret\0"), parse(b""));
        assert_eq!((full.command_line, full.environment), (vec!["app.js".into()], vec!["TOKEN=secret".into()]));
        assert_eq!((empty.environment.len(), empty.is_environment_hidden), (0, false));
    }

    #[test]
    fn a_buffer_that_is_cut_short_shows_no_variable_as_an_argument() {
        let buffer = simulate(NODE.as_bytes(), 3, b"node\0\0app.js\0", Some(b"TOKEN=secret\0"));
        for parsed in (0..=buffer.len()).filter_map(|length| Arguments::parse(&buffer[..length])) {
            assert!("node app.js".starts_with(&parsed.command_line.join(" ")), "{parsed:?}");
        }
    }
}
