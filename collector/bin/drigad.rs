fn main() -> std::process::ExitCode {
    driga_collector::main()
}
