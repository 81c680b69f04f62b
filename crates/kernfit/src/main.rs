//! The `kernfit` program.

fn main() -> std::process::ExitCode {
    kernfit::cli::main(std::env::args_os()).into()
}
