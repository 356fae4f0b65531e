use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    // An agent waits for its hook, so that goes before the command line is even parsed.
    if arguments.next().as_deref() == Some("hook") {
        driga_hook::run(&arguments.collect::<Vec<_>>());
        return ExitCode::SUCCESS;
    }
    driga_cli::main()
}
