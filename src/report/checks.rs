//! What is known of a release beyond its running server, as the report takes it in.

use std::collections::BTreeMap;

use serde::Serialize;

use super::course::CampaignLayout;
use crate::campaign::state::About;
use crate::feedback::HandlerCoverage;
use crate::finding::{Evidence, Gap, Place};
use crate::protocol::rules::{Rule, Severity};

#[derive(Default)]
pub struct Checks {
    /// Set by the release check, which lists for itself what it could not do.
    pub release: Option<Release>,
    pub commands: Vec<CommandRun>,
    pub parity: Vec<ParityRow>,
    pub mismatches: Vec<Mismatch>,
    /// What was ruled out, or could not be done.
    pub gaps: Vec<Gap>,
    /// Whether the search stopped at a finding, so that it says nothing of those that it did not reach.
    pub is_cut_short: bool,
    /// Whether it stands for all shards, and not for one of them.
    pub is_merged: bool,
    /// Where the source registers each tool.
    pub tool_places: BTreeMap<String, Place>,
    pub handlers: BTreeMap<String, HandlerCoverage>,
    pub benchmark: Option<super::benchmark::Benchmark>,
    /// Set by a fuzzing run.
    pub campaign: Option<CampaignLayout>,
}

/// The candidate, as its files and the settings describe it.
#[derive(Clone, Default, Serialize)]
pub struct Release {
    pub packages: Vec<String>,
    pub build: Option<String>,
    pub entry_points: Vec<String>,
    pub claimed_transports: Vec<String>,
    pub claimed_revisions: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct CommandRun {
    pub purpose: &'static str,
    pub command: String,
    pub result: String,
    pub output: String,
    /// Whether it failed in a way that no finding stands for. That fails the run.
    pub failed: bool,
}

#[derive(Clone, Serialize)]
pub struct ParityRow {
    pub identifier: String,
    pub source: String,
    pub runtime: String,
    pub metadata: String,
    pub docs: String,
    pub result: String,
}

/// A finding, or with no severity a note, that has no reproducer.
pub struct Mismatch {
    pub rule: &'static Rule,
    pub severity: Option<Severity>,
    /// Its id is made of the rule and this, so it holds no line number and no path.
    pub subject: String,
    pub title: String,
    pub evidence: Evidence,
    pub place: Option<Place>,
}

impl Checks {
    pub fn add_gap(&mut self, gap: impl Into<Gap>) {
        self.gaps.push(gap.into());
    }

    /// What a report has to know of these shards of one campaign, beyond its figures.
    pub fn of_shards(shards: &[About], running: bool) -> Self {
        let mut gaps = Vec::from_iter(running.then_some(Gap::StillRunning));
        for gap in shards.iter().flat_map(|shard| &shard.gaps) {
            gaps.extend((!gaps.contains(gap)).then(|| gap.clone()));
        }
        let mut numbers: Vec<_> = shards.iter().map(|about| about.shard.0).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let shard_count = shards.iter().map(|about| about.shard.1).max().unwrap_or(1);
        let places = shards.iter().flat_map(|shard| shard.tool_places.clone());
        // The shard that got furthest has the last word.
        let mut handlers: Vec<_> = shards
            .iter()
            .flat_map(|shard| shard.handlers.clone())
            .collect();
        handlers.sort_by_key(|(_, handler)| handler.reached);
        Self {
            gaps,
            handlers: handlers.into_iter().collect(),
            tool_places: places
                .map(|(tool, (file, line))| (tool, Place { file, line }))
                .collect(),
            is_cut_short: running
                || numbers.len() < shard_count
                || shards.iter().any(|shard| shard.cut_short),
            campaign: Some(CampaignLayout {
                jobs: shards.iter().map(|shard| shard.jobs).sum(),
                shards: numbers,
                shard_count,
                resumes: shards.iter().map(|shard| shard.resumes).sum(),
                running,
            }),
            ..Self::default()
        }
    }
}

impl Mismatch {
    /// With the rule's usual severity, and no evidence or place yet.
    pub fn new(rule: &'static Rule, subject: impl Into<String>, title: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(crate::protocol::revision::Revision::NEWEST_HANDSHAKE),
            subject: subject.into(),
            title: title.into(),
            evidence: Evidence::default(),
            place: None,
        }
    }

    pub fn shown_by(self, evidence: impl Into<Evidence>, place: Option<Place>) -> Self {
        Self {
            evidence: evidence.into(),
            place,
            ..self
        }
    }
}

impl Release {
    pub(super) fn lines(&self) -> Vec<String> {
        let facts = [
            ("packages", &self.packages[..]),
            ("build command", self.build.as_slice()),
            ("entry points", &self.entry_points),
            ("claimed transports", &self.claimed_transports),
            ("claimed revisions", &self.claimed_revisions),
        ];
        let line = |(label, values): (&str, &[String])| match values {
            [] => format!("{label}: none found"),
            _ => format!("{label}: {}", values.join(", ")),
        };
        facts.map(line).into()
    }
}

impl ParityRow {
    pub(super) fn cells_mut(&mut self) -> [&mut String; 6] {
        [
            &mut self.identifier,
            &mut self.source,
            &mut self.runtime,
            &mut self.metadata,
            &mut self.docs,
            &mut self.result,
        ]
    }
}
