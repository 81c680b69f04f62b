//! The `kernfit` program.

fn main() -> std::process::ExitCode {
    let program = std::env::current_exe().map(Into::into);
    kernfit::cli::main(std::env::args_os(), Vec::from_iter(program)).into()
}
