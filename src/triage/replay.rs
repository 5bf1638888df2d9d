//! Plays a saved reproducer until it fails, or has passed often enough.

use std::borrow::Cow;
use std::time::Duration;

use crate::case::shorthand::{Canary, Shorthand};
use crate::check::{self, Check, Era, OnePlay, Runner, Trial};
use crate::corpus::Reproducer;
use crate::exec::{Executor, Halt, Placement, Start};
use crate::finding::{Cause, Reproduced, Symptom, Violation};
use crate::generate::guided::costly;
use crate::protocol::clients::RESTRICTIONS;
use crate::protocol::rules::{self, Kind};
use crate::secrets::{OWN_CREDENTIAL, secret_named};
use crate::settings::{Isolation, Settings};

/// Steps in flight together may fail every time under one load, and only now and then under another.
const TRIES_OF_A_RACE: u32 = 12;
/// A flaky reproducer gets fresh servers for so long, and at least so many. Its further tries share one.
const TIME_FOR_RESTARTS: Duration = Duration::from_secs(5);
const FEWEST_RESTARTS: u32 = 3;
/// And then it has passed, however many tries its rate calls for.
const TIME_FOR_TRIES: Duration = Duration::from_secs(15);

/// The symptom that `reproducer` records, as a trial would show it.
pub fn symptom_of(reproducer: &Reproducer, settings: &Settings) -> Option<Symptom> {
    Some(
        reproducer
            .finding
            .as_ref()?
            .symptom
            .unmasked(&settings.redactor()),
    )
}

pub fn check_of(reproducer: &Reproducer, settings: &Settings) -> Box<dyn Check> {
    let symptom = symptom_of(reproducer, settings);
    symptom.map_or(Box::new(OnePlay), |symptom| {
        check::showing(&symptom, settings)
    })
}

/// The failure that `reproducer` records, if `trial` shows it.
pub fn recorded_failure<'t>(
    trial: &'t Trial,
    reproducer: &Reproducer,
    settings: &Settings,
) -> Option<&'t Violation> {
    let stored = &reproducer.finding.as_ref()?.symptom;
    let mut faults = trial.judgement.faults();
    let exact = trial.shows(&symptom_of(reproducer, settings)?);
    let fits = |fault: &&Violation| {
        let mut all = [fault.symptom()].into_iter().chain(&fault.former_symptoms);
        all.any(|symptom| stored.fits(symptom))
    };
    exact.or_else(|| faults.find(fits))
}

/// The recorded failure, or a crash or a hang of another kind.
pub fn failure<'t>(
    trial: &'t Trial,
    reproducer: &Reproducer,
    settings: &Settings,
) -> Option<&'t Violation> {
    recorded_failure(trial, reproducer, settings).or(trial.fatal_violation())
}

/// `era`, with the frame limit that the failure depends on.
pub fn era_for<'e>(era: &'e Era, reproducer: &Reproducer) -> Cow<'e, Era> {
    let mut era = Cow::Borrowed(era);
    if reproducer.frame_limit.is_some() {
        era.to_mut().oracle.frame_limit = reproducer.frame_limit;
    }
    era
}

/// As [`play`], on a fresh server.
pub fn afresh(
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
    reproducer: &Reproducer,
) -> Result<(Trial, Reproduced), Halt> {
    play(
        executor,
        settings,
        era,
        reproducer,
        Placement::Fresh(Start::Plain),
    )
}

/// Plays a reproducer as often as its recorded rate calls for, until it fails. The first try goes to `placement`.
pub fn play(
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
    reproducer: &Reproducer,
    mut placement: Placement,
) -> Result<(Trial, Reproduced), Halt> {
    let (era, symptom) = (era_for(era, reproducer), symptom_of(reproducer, settings));
    let (mut check, start) = (check_of(reproducer, settings), executor.now());
    let is_race = reproducer
        .case
        .steps
        .iter()
        .any(|step| step.members().len() > 1);
    let tries = reproducer.finding.as_ref().map_or(1, |recorded| {
        let fewest = if is_race { TRIES_OF_A_RACE } else { 1 };
        recorded.reproduced.tries_needed().max(fewest)
    });
    let (timing, mut of) = (settings.timing.patient_after(reproducer.case.size().0), 0);
    loop {
        let mut runner = Runner {
            placement,
            ..Runner::new(executor, &era, timing)
        };
        if placement == Placement::Reuse(Start::Plain) && symptom.is_none() {
            // The next case on this process shows what this one has left behind.
            runner.rigour = check::Rigour::Quick;
        }
        let trial = check.run(&mut runner, &reproducer.case)?;
        of += 1;
        let (has_failed, took) = (
            failure(&trial, reproducer, settings).is_some(),
            executor.now() - start,
        );
        if has_failed || of >= tries || (of >= FEWEST_RESTARTS && took > TIME_FOR_TRIES) {
            return Ok((
                trial,
                Reproduced {
                    times: has_failed.into(),
                    of,
                },
            ));
        }
        if of >= FEWEST_RESTARTS && took > TIME_FOR_RESTARTS && !check.profile().is_experiment {
            placement = Placement::Reuse(Start::Plain);
        }
    }
}

/// Why `trial` could not have shown the failure of `reproducer`, if it showed none.
pub fn blindness(trial: &Trial, reproducer: &Reproducer, settings: &Settings) -> Option<String> {
    let needs_probes = check_of(reproducer, settings).profile().needs_probes
        && !reproducer.case.has_computed_canary();
    let reason = match () {
        () if failure(trial, reproducer, settings).is_some() => return None,
        () if trial.transcript().failed_to_open() => "the server no longer opens a session",
        () if needs_probes && !trial.execution.is_watched => {
            "only a probe shows it, and none could watch all of this server's code; start the server as it was when this was found"
        }
        () => return None,
    };
    Some(reason.into())
}

/// Why `reproducer` must not be played, or why its failure could not show. A pass would then mean nothing.
pub fn objection(reproducer: &Reproducer, settings: &Settings, era: &Era) -> Option<String> {
    let profile = check_of(reproducer, settings).profile();
    let holds = |wanted: &[Canary]| {
        reproducer
            .case
            .holds(&|shorthand| matches!(shorthand, Shorthand::Canary(one) if wanted.contains(one)))
    };
    let recorded = reproducer.finding.as_ref();
    let is_stall = recorded.is_some_and(|one| matches!(one.kind, Kind::Hang | Kind::Resource));
    let is_costly = is_stall
        && reproducer
            .case
            .to_lines()
            .any(|line| costly::is_costly(&line));
    let secret = recorded.and_then(|recorded| match &recorded.symptom.cause {
        Cause::Named(name) if recorded.symptom.is_of(&rules::SECRET_LEAKED) => Some(name),
        _ => None,
    });
    let is_given = |name: &str| {
        let mut written = settings.learned_secrets.written().iter();
        name == OWN_CREDENTIAL
            || written.any(|secret| secret.name == name)
            || (settings.private_values().iter()).any(|(given, _)| given == name)
    };
    if let Some(name) = secret.filter(|name| !name.is_empty() && !is_given(name)) {
        return Some(format!("it shows only with a secret in {name}"));
    }
    let is_retired = |check: &str| rules::RETIRED.iter().any(|(id, _)| *id == check);
    let of_compat =
        recorded.filter(|one| one.kind == Kind::Compat && !is_retired(&one.symptom.check));
    let mut restrictions = RESTRICTIONS
        .iter()
        .filter(|one| one.is_refusal_by(&settings.clients));
    if of_compat.is_some_and(|recorded| !restrictions.any(|one| recorded.symptom.is_of(one.rule))) {
        return Some("it is a finding only if --client names a client that refuses it".into());
    }
    let mut variables = reproducer.case.variables().into_iter();
    let given = settings
        .target
        .environment()
        .map(|environment| environment.given());
    if let Some(name) =
        variables.find(|name| given.and_then(|given| secret_named(name, given)).is_none())
    {
        return Some(format!(
            "it sends the value of {name}, which --env does not give"
        ));
    }
    let needs_sandbox = profile.needs_sandbox
        || is_costly
        || holds(&[Canary::Link, Canary::Sibling])
        || reproducer.case.has_sample();
    let needs_probes = profile.needs_probes && !reproducer.case.has_computed_canary();
    let writes =
        symptom_of(reproducer, settings).is_some_and(|one| one.is_of(&rules::READ_ONLY_SQL_KEPT));
    let needs_process = profile.measures_process
        || holds(&[Canary::Folder, Canary::EncodedFolder, Canary::Listener]);
    let guard = settings.shell_guard();
    let has_shell_text = guard.is_some_and(|guard| guard.defused(&reproducer.case).is_some());
    era.objection(&reproducer.case).or_else(|| match () {
        () if needs_sandbox && !settings.target.is_sandboxed() => {
            Some("it shows only in the sandbox".into())
        }
        () if has_shell_text => Some(
            "it sends characters that a shell acts on, so it is played only in the sandbox".into(),
        ),
        () if needs_process && settings.target.environment().is_none() => {
            Some("it shows only on a server that Shakedown starts".into())
        }
        () if needs_probes && !settings.can_probe() => {
            Some("it shows only on a server that Shakedown starts with its probes".into())
        }
        () if writes && settings.isolation() != Isolation::Full => {
            Some("it writes to a database, so it is played only in a closed sandbox".into())
        }
        () => None,
    })
}
