fn main() -> std::process::ExitCode {
    driga_cli::main()
}
