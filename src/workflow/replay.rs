//! Plays reproducers, each on a fresh server.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use serde_json::{Value, json};

use super::start_advice::explained;
use crate::corpus::{self, Reproducer};
use crate::finding::{Finding, Reproduced, Violation};
use crate::options::Options;
use crate::protocol::rules::Severity;
use crate::report::checks::Checks;
use crate::report::gate::Gate;
use crate::report::terminal::{say, say_indented};
use crate::report::{ReportedFinding, Status, TROUBLE, json};
use crate::secrets::Redactor;
use crate::signals;
use crate::text::{counted, one_line};
use crate::triage::{Replayed, Replayer, on_several_servers};

/// One that is among `named` fails at any severity. The others come from a folder, and go by `gate`.
pub fn run(
    options: &Options,
    reproducers: &[(PathBuf, Reproducer)],
    named: &[PathBuf],
    gate: &Gate,
) -> anyhow::Result<ExitCode> {
    let settings = options.resolve()?;
    let (mut failed, mut stale, mut skipped) = (0, 0, 0);
    let (mut failing_job, mut is_in_doubt) = (0, false);
    let mut records = Vec::new();
    let play = |replayer: &mut Replayer, (path, reproducer): &(PathBuf, Reproducer)| {
        let replayed = replayer.replay(reproducer)?;
        let counts = named.contains(path) || is_gated(gate, replayer, reproducer, &replayed);
        Ok((replayed, counts))
    };
    let means = (&settings, &signals::interrupt()?);
    on_several_servers(means, reproducers, play, |(path, reproducer), played| {
        let (replayed, counts) =
            played.map_err(|error| explained(error, &options.target, &settings))?;
        match replayed {
            Replayed::Fails { .. } => {
                (failed, failing_job) = (failed + 1, failing_job + usize::from(counts))
            }
            Replayed::Skipped(_) => (skipped, is_in_doubt) = (skipped + 1, is_in_doubt || counts),
            Replayed::Stale(_) => stale += 1,
            Replayed::Passes(_) => {}
        }
        match options.prints_json {
            true => records.push(record(
                (path, reproducer),
                (&replayed, counts),
                options,
                &settings.redactor(),
            )),
            false => print(path, &replayed.masked(&settings.redactor())),
        }
        anyhow::Ok(())
    })?;
    let status = match (failing_job, is_in_doubt) {
        (0, false) => 0,
        (0, true) => TROUBLE,
        _ => 1,
    };
    if options.prints_json {
        say(json!({"exit_status": status, "findings": records}));
        return Ok(status.into());
    }
    let passed = reproducers.len() - failed - stale - skipped;
    let stale = if stale > 0 {
        format!(", {stale} stale")
    } else {
        String::new()
    };
    say(format_args!(
        "{}: {failed} failing, {passed} passing, {skipped} not played{stale}",
        counted(reproducers.len(), "reproducer")
    ));
    if failing_job < failed {
        say(format_args!(
            "Of those failing, {} no reason to fail the job: below --fail-on {}, as the faults of an SDK usually are, or accepted",
            match failed - failing_job {
                1 => "1 is".into(),
                count => format!("{count} are"),
            },
            gate.fail_on
        ));
    }
    Ok(status.into())
}

/// As a run's `--json` has it, with the `result` of this replay.
fn record(
    (path, reproducer): (&Path, &Reproducer),
    (replayed, counts): (&Replayed, bool),
    options: &Options,
    redactor: &Redactor,
) -> Value {
    let recorded = reproducer.finding.as_ref();
    let (result, reason) = match replayed {
        Replayed::Fails { violation, .. } => {
            let once = Reproduced { times: 1, of: 1 };
            let mut finding =
                Finding::new(Violation::clone(violation), reproducer.case.clone(), once);
            (finding.id, finding.reproducer) = (
                recorded.map(|it| it.id.clone()).unwrap_or_default(),
                path.into(),
            );
            let mut shown = ReportedFinding::of_campaign(
                &finding,
                &Checks::default(),
                &options.words,
                redactor,
            );
            (shown.status, shown.fails_gate) = (Status::Known, counts);
            let mut record = json::brief(&shown);
            record["result"] = "fails".into();
            return record;
        }
        Replayed::Passes(_) => ("passes", None),
        Replayed::Stale(reason) => ("stale", Some(reason)),
        Replayed::Skipped(reason) => ("not played", Some(reason)),
    };
    json!({
        "id": recorded.map(|it| &it.id),
        "title": recorded.map(|it| &it.title),
        "result": result,
        "reason": reason.map(|it| redactor.text(it)),
    })
}

/// Whether the failure that was seen, or else the recorded one, is one that fails the job.
fn is_gated(gate: &Gate, replayer: &Replayer, reproducer: &Reproducer, seen: &Replayed) -> bool {
    let other_ids = match seen {
        Replayed::Fails {
            violation,
            is_recorded: false,
        } => {
            let severity = violation.severity.unwrap_or(Severity::Low);
            return gate.fails([].into_iter(), violation.rule.id, severity);
        }
        Replayed::Fails { violation, .. } => replayer.other_ids(reproducer, violation),
        _ => Vec::new(),
    };
    // The file has the severity that the finding got once its origin was known.
    reproducer.finding.as_ref().is_none_or(|recorded| {
        let ids = [&recorded.id]
            .into_iter()
            .chain(&other_ids)
            .map(String::as_str);
        gate.fails(ids, &recorded.symptom.check, recorded.severity)
    })
}

/// Reads every reproducer before any is played, so that a mistake in one shows at once.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<(PathBuf, Reproducer)>> {
    let mut reproducers = Vec::new();
    for path in paths {
        reproducers.extend(corpus::read_all(path)?);
    }
    ensure!(
        !reproducers.is_empty(),
        "no reproducer was found there; `shakedown fuzz` writes them into its --corpus"
    );
    Ok(reproducers)
}

pub fn print(path: &Path, replayed: &Replayed) {
    let headline =
        |word: &str, words: &str| say(one_line(&format!("{word} {}{words}", path.display())));
    match replayed {
        Replayed::Fails {
            violation,
            is_recorded,
        } => {
            let how = if *is_recorded {
                ""
            } else {
                " (not the recorded failure)"
            };
            headline("FAILS ", &format!(": {}{how}", violation.title));
            say_indented(&violation.evidence.to_string());
        }
        Replayed::Passes(others) => {
            headline("passes", "");
            others.iter().for_each(|violation| {
                say_indented(&one_line(&format!(
                    "also seen: {} ({})",
                    violation.title, violation.rule.id
                )))
            });
        }
        Replayed::Stale(reason) => headline("stale ", &format!(": {reason}")),
        Replayed::Skipped(reason) => headline("not played:", &format!(": {reason}")),
    }
}
