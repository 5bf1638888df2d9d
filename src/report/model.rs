//! The one model behind every format. Secrets are masked as it is made.

use std::cmp::Reverse;

use serde::Serialize;

use super::basis::Basis;
use super::checks::{CommandRun, ParityRow, Release};
use super::clients::ReportedClients;
use super::context::Context;
use super::finding::{self, ReportedFinding};
use super::gate::Gate;
use super::note::{self, ReportedNote};
use super::standing::Status;
use super::stats::ReportedStats;
use super::verdict::{Verdict, judge, unfinished};
use super::{benchmark, comparison, course, gaps, json, properties, rules, session, unreached};
use crate::campaign::Outcome;
use crate::campaign::comparison::Comparison;
use crate::campaign::outcome::Sample;
use crate::feedback::CoverageSummary;
use crate::finding::{Gap, Origin};
use crate::text::clip;

/// Goes up only when a field changes its meaning or goes away; `docs/report.schema.json` describes it.
pub const FORMAT_VERSION: u32 = 1;

/// `report.json`, field for field.
#[derive(Serialize)]
pub struct Report {
    pub(super) format: u32,
    pub verdict: Verdict,
    pub reason: String,
    /// The reason, less what the verdict rests on.
    #[serde(skip)]
    pub(super) short_reason: String,
    pub(super) basis: Basis,
    pub(super) unfinished: bool,
    pub exit_status: u8,
    /// Its name and version, as it gives them.
    pub(super) server: Option<String>,
    pub(super) candidate: String,
    pub(super) transport: &'static str,
    pub(super) command: String,
    pub(super) target: String,
    pub(super) seed: u64,
    pub(super) sandboxed: bool,
    pub(super) interrupted: bool,
    pub(super) campaign: Option<course::CampaignLayout>,
    pub(super) revisions: Vec<&'static str>,
    pub(super) release: Option<Release>,
    pub(super) commands: Vec<CommandRun>,
    pub(super) session: session::Session,
    pub(super) parity: Vec<ParityRow>,
    pub(super) clients: Option<ReportedClients>,
    pub(super) comparison: Option<Comparison>,
    pub(super) gate: Gate,
    pub(super) findings: Vec<ReportedFinding>,
    /// Faults that the search saw, and no fresh server showed. They fail no job.
    pub(super) unconfirmed: Vec<ReportedFinding>,
    /// Findings of the corpus that this run did not show.
    #[serde(serialize_with = "json::absent")]
    pub(super) absent: Vec<ReportedFinding>,
    pub(super) notes: Vec<ReportedNote>,
    pub(super) rules: rules::RuleResults,
    pub(super) properties: Vec<properties::ReportedProperty>,
    pub(super) missing_evidence: Vec<String>,
    /// The same, less what every fuzzing run lacks.
    #[serde(skip)]
    pub(super) own_gaps: Vec<String>,
    pub(super) stats: ReportedStats,
    pub(super) benchmark: Option<benchmark::Benchmark>,
    pub(super) coverage: Option<CoverageSummary>,
    #[serde(skip)]
    pub(super) unreached: Vec<unreached::UnreachedFile>,
    #[serde(skip)]
    pub(super) lcov: String,
    pub(super) timeline: Vec<Sample>,
}

impl Report {
    pub fn new(outcome: &Outcome, context: &Context) -> Self {
        let (checks, hide) = (&context.checks, |text: &mut String| {
            *text = context.redactor.text(text)
        });
        let redactor = &context.redactor;
        let found = outcome.findings.iter().map(|finding| ReportedFinding {
            in_base: outcome.comparison.as_ref().map(|_| finding.is_in_base),
            ..ReportedFinding::of_campaign(finding, checks, &context.target, redactor)
        });
        let mismatched = checks
            .mismatches
            .iter()
            .filter_map(|mismatch| ReportedFinding::of_mismatch(mismatch, redactor));
        let mut findings: Vec<_> = found.chain(mismatched).collect();
        let mut notes = note::all(outcome, checks, redactor);
        let absent = finding::assess(&mut findings, &outcome.past);
        let mut gate = context.gate.clone();
        if outcome.stats.cases > 0
            && !outcome.was_interrupted
            && !checks.is_cut_short
            && !outcome.gaps.contains(&Gap::DeadlineReached)
        {
            gate.note_what_is_gone(&findings, &absent, outcome, checks);
        }
        let is_unconfirmed = |one: &mut ReportedFinding| one.status == Status::Unconfirmed;
        let unconfirmed = findings.extract_if(.., is_unconfirmed).collect();
        gate.apply(&mut findings, &mut notes);
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.accepted.is_some())
        {
            finding.status = Status::Accepted;
        }
        let basis = Basis::new(outcome);
        let (verdict, exit_status, short_reason) =
            judge(outcome, checks, &findings, (&gate, &basis));
        let has_searched =
            outcome.refusal.is_none() && checks.commands.iter().all(|run| !run.failed);
        let reason = match has_searched {
            true => format!("{short_reason}; it rests on {basis}"),
            false => short_reason.clone(),
        };
        let (mut commands, mut parity) = (checks.commands.clone(), checks.parity.clone());
        commands
            .iter_mut()
            .flat_map(|run| [&mut run.command, &mut run.result, &mut run.output])
            .for_each(hide);
        parity
            .iter_mut()
            .flat_map(ParityRow::cells_mut)
            .for_each(hide);
        let mut release = checks.release.clone();
        release
            .iter_mut()
            .flat_map(|release| &mut release.build)
            .for_each(hide);
        findings.sort_by_key(|one| {
            (
                one.origin == Origin::Sdk,
                one.is_in_base(),
                Reverse(one.severity),
                one.id.clone(),
            )
        });
        let gaps = gaps::of(outcome, checks);
        let sentence = |gap: &Gap| redactor.text(&gap.to_string());
        Self {
            format: FORMAT_VERSION,
            verdict,
            reason: redactor.text(&reason),
            short_reason: redactor.text(&short_reason),
            basis,
            unfinished: unfinished(outcome, checks).is_some(),
            exit_status,
            server: outcome.catalogs.first().and_then(|catalog| {
                let [name, version] =
                    ["name", "version"].map(|it| catalog.server_info[it].as_str());
                let both = redactor.text(&format!("{} {}", name?, version.unwrap_or_default()));
                Some(clip(both.trim(), 120))
            }),
            candidate: context.candidate.clone(),
            transport: context.transport,
            command: redactor.text(&context.command),
            target: redactor.text(&context.target),
            seed: context.seed,
            sandboxed: context.is_sandboxed,
            interrupted: outcome.was_interrupted,
            campaign: checks.campaign.clone(),
            revisions: outcome
                .catalogs
                .iter()
                .map(|catalog| catalog.revision.date())
                .collect(),
            session: session::Session::new(outcome, context),
            rules: rules::RuleResults::new(outcome, checks, &findings, &notes),
            properties: properties::all(outcome, redactor),
            findings,
            unconfirmed,
            absent,
            notes,
            release,
            commands,
            parity,
            comparison: outcome.comparison.clone(),
            gate,
            missing_evidence: gaps.iter().map(sentence).collect(),
            own_gaps: gaps
                .iter()
                .filter(|gap| !gap.is_standing())
                .map(sentence)
                .collect(),
            clients: ReportedClients::new(outcome, redactor),
            benchmark: checks.benchmark.clone(),
            stats: ReportedStats::new(outcome, checks, redactor),
            coverage: (outcome.coverage.as_ref()).map(|whole| course::coverage(whole, redactor)),
            unreached: (outcome.coverage.iter())
                .flat_map(|it| unreached::files(it, redactor))
                .collect(),
            lcov: (outcome.coverage.iter())
                .map(|it| unreached::lcov(it, redactor))
                .collect(),
            timeline: outcome.timeline.clone(),
        }
    }

    /// The server's findings, and those of its SDK.
    pub(super) fn findings_apart(&self) -> (&[ReportedFinding], &[ReportedFinding]) {
        let own = self
            .findings
            .partition_point(|one| one.origin != Origin::Sdk);
        self.findings.split_at(own)
    }

    /// Whether the baseline, the base or `--fail-on` lets the job pass, though the verdict is FAIL.
    pub(super) fn passes_by_gate(&self) -> bool {
        self.verdict == Verdict::Fail && self.exit_status == 0 && !self.gate.expects_findings
    }

    /// What a job's log and its page lead with.
    pub(super) fn headline(&self) -> String {
        match self.passes_by_gate() {
            true => "No new finding fails the job".into(),
            false => self.verdict.to_string(),
        }
    }

    /// What the comparison with a base came to, and what the gate did, in sentences.
    pub(super) fn gate_remarks(&self) -> Vec<String> {
        let of_base = self
            .comparison
            .iter()
            .map(|it| comparison::remark(it, self));
        of_base.chain(self.gate.remarks(&self.findings)).collect()
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }
}
