//! `shakedown replay`: plays reproducers, each on a fresh server.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::options::{FindingGateArgs, ServerArgs};
use crate::workflow::replay;

/// Play reproducers again: exit status 1 if one still fails, 0 if none does.
///
/// Those of a folder count only if they would fail a run: by the baseline and --fail-on.
#[derive(clap::Args)]
pub struct ReplayArgs {
    /// Reproducers, or folders of them
    #[arg(value_name = "FILE_OR_DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Print a short record for each reproducer as JSON, and nothing else on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: FindingGateArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: ReplayArgs) -> anyhow::Result<ExitCode> {
    let reproducers = replay::read(&args.paths)?;
    let mut options = args.server.read()?;
    options.prints_json = args.json;
    let gate = args.gate.read(&options)?;
    replay::run(&options, &reproducers, &args.paths, &gate)
}
