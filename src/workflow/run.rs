//! What the verbs with a campaign share: going through one stage, and making the report.

use super::start_advice;
use crate::campaign::{Campaign, Outcome, Plan};
use crate::finding::Gap;
use crate::options::{Options, invocation};
use crate::protocol::transport::Transport;
use crate::qa::Project;
use crate::report::checks::Checks;
use crate::report::terminal::{Progress, say};
use crate::report::{self, Context, Report};
use crate::settings::Settings;
use crate::signals;
use crate::stage::Stage;
use crate::text::nearest;
use crate::triage::Base;

/// Goes through one stage, and confirms and shrinks what fails.
pub fn follow(
    options: &Options,
    stage: &mut (dyn Stage + Send),
    (settings, base): (&Settings, Option<&Base>),
) -> anyhow::Result<Outcome> {
    let (interrupt, mut progress) = (signals::interrupt()?, Progress::start(settings.redactor()));
    let outcome = Campaign::complete(
        (settings, base),
        &interrupt,
        Plan::Only(stage),
        &mut progress,
    );
    outcome.map_err(|error| start_advice::explained(error, &options.target, settings))
}

/// Writes and prints the report.
pub fn publish(
    options: &Options,
    outcome: &Outcome,
    settings: &Settings,
    project: &Project,
    checks: Checks,
) -> anyhow::Result<Report> {
    let context = context(options, outcome, settings, project.candidate(), checks);
    let report = Report::new(outcome, &context);
    let written = report::write(&report, &options.out);
    print(&report, options);
    written.map(|()| report)
}

pub fn print(report: &Report, options: &Options) {
    match options.prints_json {
        true => say(report::json::brief_report(report)),
        false => report::ending::print(report, &options.out),
    }
}

pub fn context(
    options: &Options,
    outcome: &Outcome,
    settings: &Settings,
    candidate: String,
    mut checks: Checks,
) -> Context {
    let is_sandboxed = settings.target.is_sandboxed();
    let unlisted = settings
        .examples
        .keys()
        .filter(|tool| !outcome.tools.is_empty() && !outcome.tools.contains_key(*tool));
    checks.gaps.extend(unlisted.map(|tool| Gap::ExamplesUnused {
        tool: tool.clone(),
        nearest: nearest(tool, outcome.tools.keys().map(String::as_str)).into(),
    }));
    let has_idle_tool =
        (outcome.tools.values()).any(|it| !it.is_working() && it.left_out.is_none());
    let missing =
        start_advice::missing_service(&options.target, settings).filter(|_| has_idle_tool);
    checks.gaps.splice(..0, missing);
    let advice =
        (outcome.refusal.as_ref()).map(|it| start_advice::advice(it, &options.target, settings));
    Context {
        candidate,
        transport: match (outcome.catalogs.first(), settings.target.endpoint()) {
            (Some(catalog), _) => catalog.transport,
            (None, Some(_)) => Transport::Streamable,
            (None, None) => Transport::Stdio,
        }
        .name(),
        command: invocation(),
        target: options.words.clone(),
        seed: settings.seed,
        is_sandboxed,
        checks,
        gate: options.gate.clone(),
        start_advice: advice.unwrap_or_default(),
        redactor: settings.redactor(),
    }
}
