//! `shakedown fuzz`: the whole path from a command to a report.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::Context as _;

use super::hints::HintArgs;
use super::start_advice;
use super::target::{self, Resolved, TargetArgs};
use crate::campaign::{self, Budget, Redactor, Settings};
use crate::case::recipe::MAX_FRAME;
use crate::generate::FrameSizes;
use crate::protocol::revision::Revision;
use crate::report::terminal::{self, Progress, mention};
use crate::report::{Context, Report};

/// Smaller frames have no room for a request of the stateless era.
const SMALLEST_FRAME: usize = 512;

/// Fuzz a server, shrink what fails into reproducers, and write the report.
#[derive(clap::Args, Default)]
pub struct Args {
    /// With --cases, the same seed sends the same bytes [default: a new one, which is printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How long to search [default: 10s, and on until every boundary case is tried]
    #[arg(long, value_name = "DURATION", value_parser = target::duration)]
    pub time: Option<Duration>,
    /// How many cases to try
    #[arg(long, value_name = "N")]
    pub cases: Option<NonZeroU64>,
    /// Stop once the first finding above low is shrunk
    #[arg(long)]
    pub fail_fast: bool,
    /// Where report.md and report.json go
    #[arg(long, value_name = "DIR", default_value = "shakedown-out")]
    pub out: PathBuf,
    /// Where reproducers are kept; those already there are replayed first
    #[arg(long, value_name = "DIR", default_value = "corpus")]
    pub corpus: PathBuf,
    /// Speak only this revision, such as 2025-06-18 [default: the newest of each era]
    #[arg(long, value_name = "REVISION")]
    pub protocol: Option<Revision>,
    /// The top of the ladder of frame sizes [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = frame_size)]
    pub max_frame: Option<usize>,
    /// The server's documented limit: a frame of this size must be served, a larger one must not
    #[arg(long, value_name = "SIZE", value_parser = frame_size)]
    pub frame_limit: Option<usize>,
    /// How long one finding may be shrunk [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = target::duration)]
    pub shrink_time: Option<Duration>,
    /// How many servers to run side by side; this version runs one
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Whether to steer by the server's code coverage; this version has no probes, so both mean off
    #[arg(long, value_name = "MODE", value_parser = ["auto", "off"])]
    pub coverage: Option<String>,
    #[command(flatten)]
    pub hints: HintArgs,
    #[command(flatten)]
    pub target: TargetArgs,
}

fn frame_size(text: &str) -> Result<usize, String> {
    let size = target::size(text)?;
    let allowed = SMALLEST_FRAME..MAX_FRAME;
    allowed.contains(&size).then_some(size).ok_or_else(|| {
        format!(
            "it must be at least {SMALLEST_FRAME} bytes and under {} MiB",
            MAX_FRAME >> 20
        )
    })
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    Ok(fuzz(&args)?.exit_status.into())
}

/// Runs the campaign, then writes and prints its report.
pub fn fuzz(args: &Args) -> anyhow::Result<Report> {
    let Resolved { mut setup, gap } = args.target.resolve()?;
    setup.shrink_time = args.shrink_time.unwrap_or(setup.shrink_time);
    let is_sandboxed = setup.target.is_sandboxed();
    let settings = Settings {
        setup,
        protocol: args.protocol,
        seed: args.seed.unwrap_or_else(|| fastrand::u32(..).into()),
        budget: Budget {
            time: args.time,
            cases: args.cases.map(NonZeroU64::get),
        },
        fail_fast: args.fail_fast,
        is_brief: false,
        corpus: args.corpus.clone(),
        frame_sizes: FrameSizes {
            largest: args.max_frame.unwrap_or(FrameSizes::default().largest),
            limit: args.frame_limit,
        },
        hints: args.hints.read()?,
    };
    // Better now than after a night of fuzzing.
    for (flag, folder) in [("--out", &args.out), ("--corpus", &args.corpus)] {
        let existing = folder
            .ancestors()
            .find(|ancestor| ancestor.exists())
            .unwrap_or(".".as_ref());
        tempfile::tempfile_in(existing).with_context(|| {
            format!(
                "cannot write in {}; name another folder with {flag}",
                folder.display()
            )
        })?;
    }
    if args.jobs.is_some_and(|jobs| jobs.get() > 1) {
        mention("warning: this version runs one job, whatever --jobs says");
    }
    mention(format_args!("fuzzing with seed {}", settings.seed));
    let mut progress = Progress::start();
    let outcome = campaign::run(&settings, super::interrupt_on_signal()?, &mut |event| {
        progress.show(event)
    });
    drop(progress);
    let outcome =
        outcome.map_err(|error| start_advice::explained(error, &args.target, is_sandboxed))?;
    let advice = outcome
        .refusal
        .as_ref()
        .map(|refusal| start_advice::advice(refusal, &args.target, is_sandboxed));
    let context = Context {
        candidate: candidate(),
        transport: "STDIO",
        command: target::invocation(),
        target: args.target.to_words(),
        seed: settings.seed,
        is_sandboxed,
        gaps: gap.into_iter().collect(),
        start_advice: advice.unwrap_or_default(),
        redactor: Redactor::of(&settings.setup.target),
    };
    let report = Report::new(&outcome, &context);
    let written = report.write(&args.out);
    terminal::print(&report, &args.out);
    written?;
    Ok(report)
}

/// The commit of the working folder.
fn candidate() -> String {
    let described = Command::new("git")
        .args([
            "describe",
            "--always",
            "--abbrev=40",
            "--exclude=*",
            "--dirty= (with uncommitted changes)",
        ])
        .output();
    match described {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).trim().to_owned()
        }
        _ => "unknown (the working folder has no git commit)".into(),
    }
}
