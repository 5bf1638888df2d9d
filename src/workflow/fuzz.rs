//! A fuzzing campaign, from its settings to its report.

use std::time::{Duration, Instant};

use super::base::PreparedBase;
use super::checkpoint::{self, Checkpoints};
use super::start_advice::explained;
use super::{run, tool_knowledge};
use crate::campaign::state::{self, About};
use crate::campaign::{Campaign, Earlier, Plan};
use crate::finding::Gap;
use crate::options::{Options, invocation};
use crate::protocol::rules::Severity;
use crate::qa::Project;
use crate::report::Report;
use crate::report::live::Live;
use crate::report::terminal::{self, mention};
use crate::settings::{Budget, Part, Settings};
use crate::signals;
use crate::text::counted;
use crate::triage::Replayer;

/// After the search, one part in this many of its time goes to examining the findings.
const EXAMINING_SHARE: u32 = 20;
const SHORTEST_EXAMINATION: Duration = Duration::from_secs(2);
/// If triage goes on for so long after the search, starts are slow, and the report should not wait for more.
const LATEST_EXAMINATION: Duration = Duration::from_secs(20);

/// Runs the campaign or resumes it, then writes and prints its report.
pub fn run(
    options: &Options,
    (mut settings, base): (Settings, Option<&PreparedBase>),
    is_fresh: bool,
) -> anyhow::Result<Report> {
    let interrupt = signals::interrupt()?;
    let sources = options.paths(&options.config.qa.source);
    let project = Project::find(&options.whole_folder(), &sources);
    tool_knowledge::add_to(&mut settings, &project.root);
    let (mut about, released_key) = about(options, &settings, project.candidate());
    let opened = base
        .map(|it| it.open(options, &settings, &mut about.gaps))
        .transpose()?;

    let budget = settings.budget;
    let may_resume = !is_fresh && (budget.time.is_some() || budget.cases.is_some());
    let earlier = may_resume
        .then(|| checkpoint::resume(&options.out, &mut about, &released_key, &settings.corpus));
    let earlier = earlier.flatten();
    (settings.seed, settings.budget) = (about.seed, what_is_left(budget, earlier.as_ref()));
    let campaign = Campaign::open((&settings, opened.as_ref()), interrupt.clone(), earlier)?;
    about.known = campaign.known();
    mention(format_args!(
        "fuzzing with seed {} and {}",
        about.seed,
        counted(about.jobs, "job")
    ));
    if about.jobs > 1 && !options.target.allow_write.is_empty() {
        mention(
            "the jobs share the folders of --allow-write; add --jobs 1 if the server keeps its state there",
        );
    }

    let mut checkpoints = Checkpoints::new(options, &settings, &project, about);
    checkpoints.live = Some(Live::start(budget, settings.redactor()));
    checkpoints.checkpoint(&campaign);
    let began = Instant::now();
    let ended = campaign.run(Plan::Search, &mut checkpoints);
    checkpoints.live = None;
    checkpoints.about.cut_short |= campaign.is_stopped();
    checkpoints.make_room(&campaign);
    let mut outcome = campaign.outcome();
    let ended = ended.map_err(|error| explained(error, &options.target, &settings));
    let has_begun = outcome.stats.cases > 0 || !outcome.findings.is_empty();
    if !has_begun {
        ended.as_ref().map_err(|error| anyhow::anyhow!("{error}"))?;
    }
    outcome.was_interrupted |= ended.is_err();
    let is_whole = !outcome.was_interrupted
        && outcome.refusal.is_none()
        && !outcome.gaps.contains(&Gap::DeadlineReached);
    let fails = outcome.findings.iter().any(|finding| {
        finding.has_reproduced() && !finding.is_in_base && finding.severity() > Severity::Low
    });
    let is_late = budget
        .time
        .is_some_and(|time| began.elapsed() > time + LATEST_EXAMINATION.max(time / 3));
    if is_whole && fails && !is_late && settings.stops_at.is_none() && budget.cases.is_none() {
        checkpoints.checkpoint(&campaign);
        mention("examining what the findings depend on");
        let time = SHORTEST_EXAMINATION.max(budget.time.unwrap_or_default() / EXAMINING_SHARE);
        Replayer::new(settings.clone(), interrupt)?
            .explain_all(&mut outcome.findings, Instant::now() + time);
    }
    // Until every reproducer is in the corpus, the state is the only place that holds it.
    checkpoints.about.finished =
        (is_whole || !has_begun) && outcome.findings.iter().all(|one| one.is_saved);
    let can_resume =
        !checkpoints.about.finished && (budget.time.is_some() || budget.cases.is_some());
    let (report, written) = checkpoints.finish(&campaign, &outcome);
    run::print(&report, options);
    if can_resume && !options.prints_json {
        terminal::say("The run is unfinished: the same command resumes it.");
    }
    ended.and(written).map(|()| report)
}

/// The campaign at its start, and the key that the first release gave it.
fn about(options: &Options, settings: &Settings, candidate: String) -> (About, String) {
    let Part { index, count } = settings.shard;
    let inputs = settings.inputs.clone().unwrap_or_default();
    let command = invocation().replacen(" --fresh", "", 1);
    let [key, released_key] = state::keys_of((
        &command,
        &options.command,
        options.settings_text.as_deref(),
        index,
        &candidate,
    ));
    let about = About {
        key,
        sandboxed: settings.target.is_sandboxed(),
        seed: settings.seed,
        jobs: settings.jobs,
        shard: (index + 1, count),
        inputs: inputs.to_string_lossy().into(),
        gaps: Vec::from_iter(settings.sandbox_gap.clone()),
        candidate,
        ..About::default()
    };
    (about, released_key)
}

fn what_is_left(budget: Budget, earlier: Option<&Earlier>) -> Budget {
    let Some(Earlier { spent, outcome, .. }) = earlier else {
        return budget;
    };
    Budget {
        time: budget.time.map(|time| time.saturating_sub(*spent)),
        cases: budget
            .cases
            .map(|cases| cases.saturating_sub(outcome.stats.cases)),
        ..budget
    }
}
