//! The standard report: one model, and a file for each format.

mod gaps;
mod markdown;
mod session;
pub mod terminal;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{self, Path};

use serde::Serialize;
use serde_json::Value;

use crate::campaign::Redactor;
use crate::campaign::outcome::{self, Outcome};
use crate::corpus::{self, CorpusError, Reproduced};
use crate::protocol::rules::{Kind, Severity};
use crate::text::counted;

const FORMAT_VERSION: u32 = 1;

/// What the command line knows of a run, and the run does not.
pub struct Context {
    pub candidate: String,
    pub transport: &'static str,
    /// The command that was run, and the words that name its target. Both are quoted for a shell.
    pub command: String,
    pub target: String,
    pub seed: u64,
    pub is_sandboxed: bool,
    /// What was ruled out before the run began.
    pub gaps: Vec<String>,
    /// What might let a server start that did not.
    pub start_advice: Vec<String>,
    pub redactor: Redactor,
}

/// `report.json`, field for field.
#[derive(Serialize)]
pub struct Report {
    format: u32,
    pub verdict: Verdict,
    pub reason: String,
    pub exit_status: u8,
    candidate: String,
    transport: &'static str,
    command: String,
    seed: u64,
    sandboxed: bool,
    interrupted: bool,
    revisions: Vec<&'static str>,
    session: session::Session,
    findings: Vec<Finding>,
    notes: Vec<Note>,
    missing_evidence: Vec<String>,
    stats: Stats,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Verdict {
    #[serde(rename = "PASS")]
    Pass,
    #[serde(rename = "PASS WITH CAVEATS")]
    Caveats,
    #[serde(rename = "FAIL")]
    Fail,
}

#[derive(Serialize)]
struct Finding {
    id: String,
    kind: Kind,
    rule: Option<&'static str>,
    severity: Severity,
    title: String,
    evidence: String,
    impact: &'static str,
    fix: &'static str,
    revision: &'static str,
    /// The smallest input, as in the reproducer. A long history is cut to its end.
    steps: Vec<Value>,
    reproduced: Reproduced,
    sightings: u64,
    reproducer: String,
    replay: String,
    #[serde(skip)]
    step_lines: Vec<String>,
}

#[derive(Serialize)]
struct Note {
    rule: Option<&'static str>,
    title: String,
    evidence: String,
    sightings: u64,
}

#[derive(Serialize)]
struct Stats {
    requests: u64,
    seconds: f64,
    requests_per_second: f64,
    cases: u64,
    latency_ms: Latency,
    restarts: u64,
    triage_requests: u64,
    triage_seconds: f64,
    tools: BTreeMap<String, ToolStats>,
}

#[derive(Serialize)]
struct Latency {
    p50: f64,
    p90: f64,
    p99: f64,
    max: f64,
}

#[derive(Serialize)]
struct ToolStats {
    calls: u64,
    succeeded: u64,
}

impl Report {
    pub fn new(outcome: &Outcome, context: &Context) -> Self {
        let (verdict, exit_status, reason) = judge(outcome);
        let mut findings: Vec<_> = outcome
            .findings
            .iter()
            .map(|finding| Finding::new(finding, context))
            .collect();
        findings.sort_by(|one, other| {
            other
                .severity
                .cmp(&one.severity)
                .then(one.id.cmp(&other.id))
        });
        let notes = outcome.notes.values().map(|note| Note {
            rule: note.sign.rule.cited(),
            title: note.sign.title.clone(),
            evidence: note.sign.evidence.clone(),
            sightings: note.sightings,
        });
        Self {
            format: FORMAT_VERSION,
            verdict,
            reason,
            exit_status,
            candidate: context.candidate.clone(),
            transport: context.transport,
            command: context.redactor.text(&context.command),
            seed: context.seed,
            sandboxed: context.is_sandboxed,
            interrupted: outcome.was_interrupted,
            revisions: outcome
                .catalogs
                .iter()
                .map(|catalog| catalog.revision.date())
                .collect(),
            session: session::Session::new(outcome, context),
            findings,
            notes: notes.collect(),
            missing_evidence: gaps::of(outcome, context)
                .iter()
                .map(|gap| context.redactor.text(gap))
                .collect(),
            stats: Stats::new(outcome),
        }
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// Writes `report.md` and `report.json` into `folder`.
    pub fn write(&self, folder: &Path) -> Result<(), CorpusError> {
        let json = serde_json::to_string_pretty(self).unwrap_or_default();
        corpus::write_atomically(&folder.join("report.json"), &(json + "\n"))?;
        corpus::write_atomically(&folder.join("report.md"), &markdown::render(self))
    }
}

/// The verdict, the exit status, and the reason for both.
fn judge(outcome: &Outcome) -> (Verdict, u8, String) {
    let count = |wanted: fn(&outcome::Finding) -> bool| {
        outcome
            .findings
            .iter()
            .filter(|finding| wanted(finding))
            .count()
    };
    let serious = count(|finding| finding.severity > Severity::Low);
    let caveats = count(|finding| finding.sign.kind == Kind::Contract);
    let has_idle_tools =
        !outcome.tools.is_empty() && outcome.tools.values().all(|tool| tool.succeeded == 0);
    match &outcome.refusal {
        Some(refusal) => (
            Verdict::Fail,
            1,
            format!("no session could be opened: {}", refusal.reason),
        ),
        _ if serious > 0 => (
            Verdict::Fail,
            1,
            format!("{} above low", counted(serious, "finding")),
        ),
        _ if has_idle_tools => (
            Verdict::Fail,
            2,
            "no tool had a successful call, so the run proves nothing; see Missing evidence".into(),
        ),
        _ if outcome.stats.cases == 0 => (
            Verdict::Fail,
            2,
            "the run ended before its first case".into(),
        ),
        _ if caveats > 0 => (
            Verdict::Caveats,
            0,
            "what the server publishes differs harmlessly from what it does".into(),
        ),
        _ => (Verdict::Pass, 0, "no finding above low".into()),
    }
}

/// One word for a POSIX shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-./:=@,+".contains(letter));
    if is_plain {
        word.to_owned()
    } else {
        shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
    }
}

impl Finding {
    fn new(finding: &outcome::Finding, context: &Context) -> Self {
        const SHOWN_STEPS: usize = 8;
        let (sign, steps) = (&finding.sign, &finding.case.steps);
        let shown = &steps[steps.len().saturating_sub(SHOWN_STEPS)..];
        let mut step_lines: Vec<_> = shown
            .iter()
            .map(|step| crate::text::clip(&step.to_line(), 400))
            .collect();
        if steps.len() > shown.len() {
            step_lines.insert(
                0,
                format!(
                    "({} before these)",
                    counted(steps.len() - shown.len(), "step")
                ),
            );
        }
        if !finding.case.open {
            step_lines.insert(0, "(with no session opened first)".into());
        } else if steps.is_empty() {
            step_lines.push("(only opening a session)".into());
        }
        let path = &finding.reproducer;
        let replay = format!(
            "shakedown replay {} {}",
            shell_word(&path.to_string_lossy()),
            context.target
        );
        Self {
            id: finding.id.clone(),
            kind: sign.kind,
            rule: sign.rule.cited(),
            severity: finding.severity,
            title: sign.title.clone(),
            evidence: sign.evidence.clone(),
            impact: sign.rule.impact,
            fix: sign.rule.fix,
            revision: finding.case.revision.date(),
            steps: shown
                .iter()
                .filter_map(|step| serde_json::to_value(step).ok())
                .collect(),
            reproduced: finding.reproduced,
            sightings: finding.sightings,
            reproducer: path::absolute(path)
                .as_ref()
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned(),
            replay: context.redactor.text(&replay),
            step_lines,
        }
    }

    fn reproduction(&self) -> String {
        match self.reproduced {
            Reproduced { times: 0, of } => {
                format!(
                    "NOT REPRODUCED in {} on a fresh server; the reproducer holds the history that led to it",
                    counted(of, "attempt")
                )
            }
            Reproduced { times, of } => format!(
                "reproduced {times} of {} on a fresh server, in {}",
                counted(of, "time"),
                self.revision
            ),
        }
    }
}

impl Stats {
    fn new(outcome: &Outcome) -> Self {
        let stats = &outcome.stats;
        let rounded = |number: f64| (number * 1000.0).round() / 1000.0;
        let latency = |share| rounded(stats.latency_at(share).as_secs_f64() * 1000.0);
        let tools = outcome.tools.iter().map(|(name, tally)| {
            (
                name.clone(),
                ToolStats {
                    calls: tally.calls,
                    succeeded: tally.succeeded,
                },
            )
        });
        Self {
            requests: stats.requests,
            seconds: rounded(stats.searched.as_secs_f64()),
            requests_per_second: stats.rate().round(),
            cases: stats.cases,
            latency_ms: Latency {
                p50: latency(0.5),
                p90: latency(0.9),
                p99: latency(0.99),
                max: latency(1.0),
            },
            restarts: stats.starts.saturating_sub(1),
            triage_requests: stats.triage_requests,
            triage_seconds: rounded(stats.triaged.as_secs_f64()),
            tools: tools.collect(),
        }
    }

    fn summary(&self) -> String {
        let (requests, restarts) = (
            counted(self.requests, "request"),
            counted(self.restarts, "restart"),
        );
        format!(
            "{requests} in {:.1} s ({:.0} a second), {restarts}",
            self.seconds, self.requests_per_second
        )
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
