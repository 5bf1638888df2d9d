//! `shakedown fuzz`: the whole path from a command to a report.

use std::num::{NonZeroU64, NonZeroUsize};
use std::process::ExitCode;
use std::time::Duration;

use super::configured::or_else;
use super::run::{Run, RunArgs, frame_size};
use super::target;
use crate::campaign::{Budget, Event, Plan};
use crate::qa::{self, Project};
use crate::report::Report;
use crate::report::checks::Checks;
use crate::report::terminal::mention;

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
    /// Stop once the first finding that fails the job is shrunk
    #[arg(long)]
    pub fail_fast: bool,
    /// The top of the ladder of frame sizes [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = frame_size)]
    pub max_frame: Option<usize>,
    /// How many servers to run side by side; this version runs one
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Whether to steer by the server's code coverage; this version has no probes, so both mean off
    #[arg(long, value_name = "MODE", value_parser = ["auto", "off"])]
    pub coverage: Option<String>,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    Ok(fuzz(&args)?.exit_status.into())
}

/// Runs the campaign, then writes and prints its report.
pub fn fuzz(args: &Args) -> anyhow::Result<Report> {
    let run = Run::new(&args.run)?;
    let (configured, mut checks) = (&run.configured, Checks::default());
    let file = &configured.config.fuzz;
    let mut settings = run.settings(configured.resolve()?, &mut checks);
    settings.seed = args
        .seed
        .or(file.seed)
        .unwrap_or_else(|| fastrand::u32(..).into());
    // Either flag replaces the file's whole budget, or `--time 8h` would end after the file's few cases.
    let (time, cases) = match (args.time, args.cases) {
        (None, None) => (file.time, file.cases),
        given => given,
    };
    settings.budget = Budget {
        time,
        cases: cases.map(NonZeroU64::get),
    };
    settings.frame_sizes.largest = args
        .max_frame
        .or(file.max_frame)
        .unwrap_or(settings.frame_sizes.largest);
    let fail_fast = args.fail_fast || file.fail_fast;
    settings.fail_fast = fail_fast && run.gate.is_plain();
    if args.jobs.is_some_and(|jobs| jobs.get() > 1) {
        mention("warning: this version runs one job, whatever --jobs says");
    }
    mention(format_args!("fuzzing with seed {}", settings.seed));

    let (interrupt, mut has_stopped) = (super::interrupt_on_signal()?, false);
    let mut outcome = run.campaign(Plan::Search, &settings, &interrupt, &mut |event| {
        // The campaign knows no baseline, and stopping at an accepted finding would hide the new ones.
        if let Event::Found(finding) = event
            && fail_fast
            && !settings.fail_fast
            && run
                .gate
                .fails(&finding.id, finding.sign.rule.id, finding.severity)
        {
            has_stopped = true;
            interrupt.raise();
        }
    })?;
    outcome.was_interrupted &= !has_stopped;

    let sources = configured.paths(&configured.config.qa.source);
    let project = Project::find(&configured.whole_folder(), &sources);
    if outcome
        .findings
        .iter()
        .any(|finding| !finding.case.tools_called().is_empty())
    {
        checks.tool_places = qa::tool_places(&or_else(&sources, || {
            project.usual_sources(&configured.command)
        }));
    }
    checks.is_cut_short = fail_fast && !outcome.findings.is_empty();
    run.report(&outcome, &settings, &project, checks)
}
