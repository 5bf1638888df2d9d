//! `shakedown completions`: a completion script for a shell.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::report::terminal::say;

/// Print a completion script, as in: source <(shakedown completions bash)
#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Into memory first, as the library panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut super::Cli::command(),
        "shakedown",
        &mut script,
    );
    say(String::from_utf8(script)?.trim_end());
    Ok(ExitCode::SUCCESS)
}
