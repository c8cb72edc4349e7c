//! The `tidings` command.

fn main() -> std::process::ExitCode {
    tidings::main()
}
