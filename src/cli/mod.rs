//! The command line: a file for each verb.

use std::process::ExitCode;

use clap::Parser;

/// A fuzzing and property-testing lab for Model Context Protocol servers.
#[derive(Parser)]
#[command(name = "shakedown", version)]
struct Cli {}

/// Runs the command line and gives its exit status.
pub fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
