//! `shakedown demo`: a first run that needs nothing else.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;

use super::fuzz::{self, FuzzArgs};
use crate::options::{GateArgs, RunArgs, ServerArgs, TargetArgs};
use crate::report::TROUBLE;
use crate::report::terminal::say;

/// Fuzz a small, deliberately faulty server that is built in.
#[derive(clap::Args)]
pub struct DemoArgs {
    /// Where report.md and report.json go
    #[arg(long, value_name = "DIR", default_value = "shakedown-out/demo")]
    out: PathBuf,
    /// Where reproducers are kept [default: corpus in the --out folder]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
}

pub fn run(args: DemoArgs) -> anyhow::Result<ExitCode> {
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let report = fuzz::fuzz(
        &FuzzArgs {
            seed: Some(1),
            cases: NonZeroU64::new(3000),
            run: RunArgs {
                corpus: Some(args.corpus.unwrap_or_else(|| args.out.join("corpus"))),
                out: Some(args.out),
                gate: GateArgs::for_demo(),
                server: ServerArgs {
                    no_config: true,
                    target: TargetArgs {
                        timeout: Some(Duration::from_millis(500)),
                        start_timeout: Some(Duration::from_secs(5)),
                        // Its tools touch nothing, so they may be called where there is no sandbox.
                        tools: vec!["*".into()],
                        command: vec![program.into(), "demo-server".into()],
                        ..TargetArgs::default()
                    },
                    ..ServerArgs::default()
                },
                ..RunArgs::default()
            },
            ..FuzzArgs::default()
        },
        (&Default::default(), &None),
    )?;
    if !report.has_findings() || report.exit_status != 0 {
        return Ok(TROUBLE.into());
    }
    say(
        "\nThe demo server's faults are planted, so this FAIL is the demo working. Now try your own:",
    );
    say("    shakedown fuzz -- python -m my_server");
    Ok(ExitCode::SUCCESS)
}
