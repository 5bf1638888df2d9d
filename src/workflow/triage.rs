//! Lists findings and shows one, brought up to date if there is a server to ask.

use std::time::{Duration, Instant};

use console::style;

use super::finding_list::{FindingList, reproducer_of};
use crate::corpus::{self, Reproducer};
use crate::error::RunError;
use crate::finding::Origin;
use crate::report::json::TriageJson;
use crate::report::terminal::{mention, say, say_indented, styled};
use crate::report::{ReportedFinding, Status, detail, shell_word};
use crate::text::{clip, one_line};
use crate::triage::{Replayed, Replayer};

pub const EXAMINING_TIME: Duration = Duration::from_secs(45);

/// An empty list of `statuses` or `origins` stands for all.
pub fn list(
    mut list: FindingList,
    statuses: &[Status],
    origins: &[Origin],
    replays: bool,
    as_json: bool,
) -> anyhow::Result<()> {
    list.ensure_not_empty()?;
    let is_live = replays || list.is_server_given;
    if is_live {
        let mut findings = std::mem::take(&mut list.findings);
        list.with_server(|replayer| {
            findings.iter_mut().try_for_each(|finding| {
                match finding.reproducer.as_deref().map(corpus::read) {
                    Some(Ok(reproducer)) => replay(replayer, finding, &reproducer).map(drop),
                    Some(Err(error)) => {
                        finding.remark = Some(format!("not played: {error}"));
                        Ok(())
                    }
                    None => Ok(()),
                }
            })
        })?;
        list.findings = findings;
        list.put_in_order();
    }
    let is_wanted = |finding: &&ReportedFinding| {
        (statuses.is_empty() || statuses.contains(&finding.status))
            && (origins.is_empty() || origins.contains(&finding.origin))
    };
    let wanted: Vec<_> = list.findings.iter().filter(is_wanted).collect();
    if as_json {
        let wanted: Vec<_> = wanted.into_iter().map(TriageJson).collect();
        say(serde_json::to_string_pretty(&wanted)?);
        return Ok(());
    }
    let width = wanted
        .iter()
        .map(|finding| finding.id.len())
        .max()
        .unwrap_or(0)
        .min(40);
    for finding in &wanted {
        let status = style(format!("{:8}", finding.status.to_string()));
        let status = if finding.status == Status::New {
            status.bold()
        } else {
            status
        };
        let gap = " ".repeat(8 - finding.severity.to_string().len());
        let aside = finding
            .aside()
            .or(finding.faulty_sdk().map(|sdk| format!("in {sdk}")))
            .map(|aside| format!(" ({})", clip(&aside, 200)));
        say(format_args!(
            "{status}  {}{gap}  {:width$}  {}{}",
            styled(finding.severity),
            one_line(&finding.id),
            one_line(&clip(&finding.title, 110)),
            style(one_line(&aside.unwrap_or_default())).dim()
        ));
    }
    say(one_line(&summary(&list, is_live)));
    if let Some(first) = wanted.first() {
        say(one_line(&format!(
            "Next: shakedown triage show {}{}",
            shell_word(&first.id),
            list.folder_words
        )));
    }
    Ok(())
}

fn summary(list: &FindingList, is_live: bool) -> String {
    let groups = list
        .findings
        .chunk_by(|one, next| one.status == next.status);
    let counts: Vec<_> = groups
        .map(|group| format!("{} {}", group.len(), group[0].status))
        .collect();
    let counts = if counts.is_empty() {
        "No findings".into()
    } else {
        counts.join(", ")
    };
    let source = match &list.last_run {
        _ if is_live => "replayed just now".into(),
        None => "from the corpus alone; name the server to replay them".into(),
        Some(run)
            if run.interrupted
                || run
                    .campaign
                    .as_ref()
                    .is_some_and(|campaign| campaign.running) =>
        {
            format!("from an unfinished run, so far a {}", run.verdict)
        }
        Some(run) => format!("from the last run, a {}", run.verdict),
    };
    format!("{counts}; {source}")
}

/// Brings a finding up to date, and says whether its failure still happens.
fn replay(
    replayer: &mut Replayer,
    finding: &mut ReportedFinding,
    reproducer: &Reproducer,
) -> Result<bool, RunError> {
    match replayer.replay(reproducer)?.masked(&replayer.redactor()) {
        Replayed::Fails {
            violation,
            is_recorded: true,
        } => {
            finding.note_failure(&violation);
            return Ok(true);
        }
        Replayed::Fails { violation, .. } => {
            finding.status = finding.status.min(Status::Known);
            finding.remark = Some(format!("it now fails in another way: {}", violation.title));
        }
        Replayed::Passes(_) | Replayed::Stale(_) => {
            let path = finding.reproducer.clone().unwrap_or_default();
            if let Some(past) = replayer.past_of(&path, reproducer)? {
                finding.note_absence(&past);
            }
        }
        Replayed::Skipped(reason) => finding.remark = Some(format!("not played: {reason}")),
    }
    Ok(false)
}

/// Adds what only the server can tell, if one is named and the run has not told it already.
pub fn complete(
    list: &FindingList,
    finding: &mut ReportedFinding,
    reproducer: &Reproducer,
    time: Duration,
) -> anyhow::Result<()> {
    let is_complete = finding
        .insight
        .as_ref()
        .is_some_and(|insight| insight.complete);
    if !list.is_server_given && (is_complete || !list.options.names_server()) {
        return Ok(());
    }
    mention("examining the finding on the server");
    list.with_server(|replayer| {
        if replay(replayer, finding, reproducer)?
            && let Some((dialogue, insight)) =
                replayer.explain(reproducer, Instant::now() + time)?
        {
            let redactor = replayer.redactor();
            finding.transcript = dialogue.iter().map(|line| line.masked(&redactor)).collect();
            finding.insight = Some(insight.masked(&redactor));
        }
        Ok(())
    })?;
    finding.note_baseline(finding.accepted.clone().as_deref());
    Ok(())
}

pub fn show(list: &FindingList, name: &str, time: Duration, as_json: bool) -> anyhow::Result<()> {
    let mut finding = list.find(name)?;
    let reproducer = reproducer_of(&finding)
        .inspect_err(|error| mention(one_line(&format!("warning: {error:#}"))))
        .unwrap_or_default();
    if let Some(reproducer) = &reproducer {
        complete(list, &mut finding, reproducer, time)?;
    }
    if as_json {
        say(serde_json::to_string_pretty(&TriageJson(&finding))?);
        return Ok(());
    }
    detail::print(&finding, reproducer.as_ref());
    let (id, target) = (
        shell_word(&finding.id) + &list.folder_words,
        list.target_words(),
    );
    let mut next = Vec::new();
    if let Some(path) = finding.reproducer.as_ref().filter(|_| reproducer.is_some()) {
        if finding.insight.is_none() && !list.options.names_server() {
            next.push(format!(
                "see which steps and values it needs: shakedown triage show {id} {target}"
            ));
        }
        next.push(format!(
            "replay it: shakedown replay {} {target}",
            shell_word(&path.to_string_lossy())
        ));
    }
    next.push(format!(
        "hand it on: shakedown export {id} --format markdown"
    ));
    if finding.accepted.is_none() {
        next.push(format!(
            "accept it: shakedown triage accept {id} --reason '…'"
        ));
    }
    say(format_args!("\n{}", style("Next").bold()));
    next.iter().for_each(|line| say_indented(&one_line(line)));
    Ok(())
}
