//! The `lxopt` command.

fn main() -> std::process::ExitCode {
    lxopt::main(lxopt::registry())
}
