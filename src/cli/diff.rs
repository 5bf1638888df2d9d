//! `shakedown diff`: what a change has broken.

use std::process::ExitCode;

use anyhow::ensure;

use super::fuzz::{self, FuzzArgs};
use crate::options::BaseArgs;

/// Run a base version beside the working tree, and report what callers lose and which faults are new.
#[derive(clap::Args)]
pub struct DiffArgs {
    #[command(flatten)]
    base: BaseArgs,
    /// Builds the base, in a copy; the working tree is taken as it is [default: `build` under [qa]]
    #[arg(long, value_name = "COMMAND", conflicts_with = "base_command")]
    build: Option<String>,
    #[command(flatten)]
    fuzz: FuzzArgs,
}

pub fn run(args: DiffArgs) -> anyhow::Result<ExitCode> {
    ensure!(
        args.base.is_given(),
        "no base was named; give --base with a git ref such as main, or --base-command"
    );
    let report = fuzz::fuzz(&args.fuzz, (&args.base, &args.build))?;
    Ok(report.exit_status.into())
}
