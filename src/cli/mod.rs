//! The command line: a file for each verb.

mod values;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A fuzzing and property-testing lab for Model Context Protocol servers.
#[derive(Parser)]
#[command(name = "shakedown", version)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Gen(values::Args),
}

/// Runs the command line and gives its exit status.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().verb {
        Verb::Gen(args) => values::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
