//! The `tidings` command.

fn main() -> std::process::ExitCode {
    tidings_cli::main()
}
