//! The release check, from a checkout to a verdict.

use anyhow::anyhow;

use super::base::PreparedBase;
use super::run;
use crate::campaign::Outcome;
use crate::case::{Step, shorthand};
use crate::finding::ReleaseGap;
use crate::options::{BaseArgs, Options, TargetArgs};
use crate::qa::{CampaignResult, Project, Recorder, ReleaseCheck, ReleasePlan, version_step};
use crate::report::terminal::mention;
use crate::report::{Report, shell_word};
use crate::stage::checklist::Checklist;
use crate::text::one_line;
use crate::{corpus, signals};

const TRANSCRIPT: &str = "transcript.jsonl";

pub fn run(mut options: Options, plan: ReleasePlan, base: &BaseArgs) -> anyhow::Result<Report> {
    let project = Project::find(&options.whole_folder(), &plan.sources);
    if let Some(command) = project.start_command().filter(|_| !options.names_server()) {
        mention(one_line(&format!(
            "no server was named, so starting the package's program: {}",
            spelled(&command)
        )));
        options.words = format!("{} -- {}", options.words, spelled(&command))
            .trim_start()
            .into();
        options.set_command(command, &project.root);
    }
    let options = &options;
    let build = plan.build.clone();
    let mut check = ReleaseCheck::new(plan, &project);
    if options.names_server() && !check.build()? {
        let settings = options.resolve_without_setup()?;
        check.checks.gaps.extend(settings.sandbox_gap.clone());
        corpus::write_atomically(&options.out.join(TRANSCRIPT), "")?;
        return run::publish(
            options,
            &Outcome::default(),
            &settings,
            &project,
            check.checks,
        );
    }

    let mut settings = options.resolve()?;
    super::tool_knowledge::add_to(&mut settings, &project.root);
    check.checks.gaps.extend(settings.sandbox_gap.clone());
    let prepared = PreparedBase::new(base, build, options, &mut settings)?;
    let opened = prepared
        .as_ref()
        .map(|it| it.open(options, &settings, &mut check.checks.gaps));
    let base = opened.transpose()?;
    let call = options.config.qa.failing_call.as_ref();
    let failing_call = call.map(|call| {
        Step::call(
            &call.tool,
            shorthand::literal(call.arguments.clone().into()),
        )
    });
    let (interrupt, mut recorder) = (signals::interrupt()?, Recorder::new(settings.redactor()));
    let listener = &mut |transcript: &_| recorder.record(transcript);
    let mut checklist = Checklist::new(&settings, failing_call.as_ref(), listener);
    let mut outcome = run::follow(options, &mut checklist, (&settings, base.as_ref()))?;
    outcome.note_checklist(checklist);
    corpus::write_atomically(&options.out.join(TRANSCRIPT), &recorder.transcript)?;

    let finished = check.finish(&CampaignResult {
        outcome: &outcome,
        recorder: &recorder,
        settings: &settings,
        command: &options.command,
        shown_command: options.server.as_ref().map_or_else(
            || spelled(&options.command),
            |name| format!("--server {}", shell_word(name)),
        ),
        interrupt: &interrupt,
        launch: &|command, hidden| {
            options.resolve_as(&TargetArgs {
                command,
                hidden,
                ..options.target.clone()
            })
        },
    });
    finished.map_err(|error| anyhow!(settings.redactor().text(&format!("{error:#}"))))?;
    if let Some((prepared, base)) = prepared.as_ref().zip(base.as_ref()) {
        let versions = prepared.versions(base, &project, &outcome);
        version_step::check(versions, &outcome, &mut check.checks);
    }
    outcome.was_interrupted = interrupt.is_raised();
    if settings.frame_sizes.limit.is_none() {
        check.checks.add_gap(ReleaseGap::NoFrameLimit);
    }
    if failing_call.is_none() {
        check.checks.add_gap(ReleaseGap::NoFailingCall);
    }
    run::publish(options, &outcome, &settings, &project, check.checks)
}

fn spelled(command: &[String]) -> String {
    command
        .iter()
        .map(|word| shell_word(word))
        .collect::<Vec<_>>()
        .join(" ")
}
