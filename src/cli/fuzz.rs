//! `shakedown fuzz`: the whole path from a command to a report.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{self, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::campaign::Deadline;
use crate::options::file::CoverageMode;
use crate::options::{BaseArgs, Options, RunArgs, ensure_writable, parse, shard};
use crate::report::Report;
use crate::report::terminal::mention;
use crate::settings::{self, Budget, Part, Settings};
use crate::workflow::base::PreparedBase;
use crate::{signals, workflow};

const MOST_JOBS: usize = 256;

/// Fuzz a server, shrink what fails into reproducers, and write the report.
///
/// A run with a budget that was interrupted or killed is resumed by the same command.
#[derive(clap::Args, Default)]
pub struct FuzzArgs {
    /// With --cases, the same seed sends the same bytes [default: a new one, which is printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How long to search [default: 10s, and on until every boundary case is tried]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub time: Option<Duration>,
    /// How many cases to try, in all jobs and shards together
    #[arg(long, value_name = "N")]
    pub cases: Option<NonZeroU64>,
    /// End the whole process by then, with a report; findings may be left unshrunk
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub deadline: Option<Duration>,
    /// Stop once the first finding that fails the job is shrunk
    #[arg(long)]
    pub fail_fast: bool,
    /// The top of the ladder of frame sizes [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse::frame_size)]
    pub max_frame: Option<usize>,
    /// How many servers to run side by side [default: one for each core; with --cases, one]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Do one part of the work: 2/4, auto/4 in a Kubernetes Indexed Job, or auto under Slurm
    #[arg(long, value_name = "I/N", value_parser = shard::parse)]
    pub shard: Option<Part>,
    /// Where inputs worth exploring are kept; shards that share it trade them [default: inputs in the corpus]
    #[arg(long, value_name = "DIR")]
    pub inputs: Option<PathBuf>,
    /// Start over, even if an unfinished run could be resumed
    #[arg(long)]
    pub fresh: bool,
    /// Whether to steer by the server's code coverage, with probes in its process [default: auto]
    #[arg(long, value_name = "MODE")]
    pub coverage: Option<CoverageMode>,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(args: FuzzArgs) -> anyhow::Result<ExitCode> {
    Ok(fuzz(&args, (&BaseArgs::default(), &None))?
        .exit_status
        .into())
}

/// With a base, and the command that builds it, this is `diff`.
pub fn fuzz(
    args: &FuzzArgs,
    (base, build): (&BaseArgs, &Option<String>),
) -> anyhow::Result<Report> {
    let began = Instant::now();
    // Resolving runs the set-up command, which must not disturb another run.
    let (options, _lock) = workflow::claim(args.read(), args.run.out.as_deref())?;
    let interrupt = signals::interrupt()?;
    let deadline = args
        .deadline
        .or(options.config.fuzz.deadline)
        .map(|length| Deadline::new(began, length));
    deadline.inspect(|deadline| interrupt.raise_at(deadline.for_triage));
    let mut settings = args.resolve(&options, base.is_given())?;
    settings.budget.ends_by = deadline.map(|deadline| deadline.for_search);
    let build = options.command_of(build, &options.config.qa.build);
    let base = PreparedBase::new(base, build, &options, &mut settings)?;
    workflow::fuzz::run(&options, (settings, base.as_ref()), args.fresh)
}

impl FuzzArgs {
    fn read(&self) -> anyhow::Result<Options> {
        let mut options = self.run.read()?;
        let shard = self.shard.unwrap_or_default();
        if shard.count > 1 && self.run.out.is_none() {
            options.out.push(format!("shard-{}", shard.index + 1));
        }
        Ok(options)
    }

    fn resolve(&self, options: &Options, has_base: bool) -> anyhow::Result<Settings> {
        let file = &options.config.fuzz;
        let mut settings = options.resolve()?;
        settings.seed = self
            .seed
            .or(file.seed)
            .unwrap_or_else(|| fastrand::u32(..).into());
        // Either flag replaces the file's whole budget, or `--time 8h` would end after the file's few cases.
        let (time, cases) = match (self.time, self.cases) {
            (None, None) => (file.time, file.cases),
            given => given,
        };
        let shard = self.shard.unwrap_or_default();
        settings.budget = Budget {
            time,
            cases: cases.map(|cases| shard.share_of(cases.get()).max(1)),
            ends_by: None,
        };
        settings.shard = shard;
        settings.frame_sizes.largest = self
            .max_frame
            .or(file.max_frame)
            .unwrap_or(settings.frame_sizes.largest);
        settings.follows_coverage = self.coverage.or(file.coverage) != Some(CoverageMode::Off);
        settings.allows_probes = settings.follows_coverage;
        if self.fail_fast || file.fail_fast {
            // Stopping at an accepted finding would hide the new ones.
            let gate = options.gate.clone();
            settings.stops_at = Some(Arc::new(move |found| {
                gate.fails(found.ids(), found.violation.rule.id, found.severity())
            }));
        }
        let inputs = options.inputs(&self.inputs);
        ensure_writable("--inputs", &inputs)?;
        settings.inputs = Some(path::absolute(&inputs)?);
        settings.jobs = self.jobs(options, &settings, has_base)?;
        Ok(settings)
    }

    /// Servers that are not isolated could trip each other up, and that would look like a fault of theirs.
    fn jobs(
        &self,
        options: &Options,
        settings: &Settings,
        has_base: bool,
    ) -> anyhow::Result<usize> {
        let wanted = self
            .jobs
            .or(options.config.fuzz.jobs)
            .map(NonZeroUsize::get);
        anyhow::ensure!(
            wanted <= Some(MOST_JOBS),
            "--jobs can be at most {MOST_JOBS}; use --shard for more machines"
        );
        let obstacle = match () {
            () if options.target.command.is_empty() => {
                Some("there is only the one server at --url")
            }
            () if settings.reset.is_some() => {
                Some("the reset command of one job would undo the state of another")
            }
            () => None,
        };
        if let Some(obstacle) = obstacle {
            if wanted > Some(1) {
                mention(format_args!("warning: running one job, since {obstacle}"));
            }
            return Ok(1);
        }
        let is_isolated = settings.target.is_sandboxed() && !options.target.allow_net;
        if !is_isolated && wanted > Some(1) {
            mention(
                "warning: the servers are not isolated from each other; a clash over a port or a file may look like a fault",
            );
        }
        Ok(match (wanted, settings.budget.cases) {
            (Some(jobs), Some(cases)) => jobs.min(cases.try_into().unwrap_or(jobs)),
            (Some(jobs), None) => jobs,
            // The comparison takes a core.
            (None, None) if is_isolated => {
                (settings::cores() - usize::from(has_base)).clamp(1, MOST_JOBS)
            }
            (None, _) => 1,
        })
    }
}
