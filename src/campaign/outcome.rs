//! Everything that a run learned, as plain data for the report.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::comparison::Comparison;
use super::property_tally::PropertyTally;
use super::tool_errors::ToolErrors;
use super::tool_upstream::ToolUpstream;
use crate::case::property::PropertyDefinition;
use crate::case::transcript::{Content, Received};
use crate::case::upstream::Fate;
use crate::check::{Era, WorkingCall};
use crate::exec::Execution;
use crate::exec::survey::Refusal;
use crate::feedback::CoverageSummary;
use crate::finding::{Finding, Gap, Symptom, Violation};
use crate::generate::guided::unlock::ClosestCall;
use crate::generate::is_on_real_host;
use crate::oracle;
use crate::protocol::catalog::{Catalog, Listing};
use crate::schedule::FirstPass;
use crate::stage::checklist::Checklist;
use crate::text;
use crate::triage::past::Past;

pub(super) const MOST_NOTES: usize = 200;
const MOST_SAMPLE_CALLS: usize = 3;
const MOST_UNSERVED: usize = 12;
const MOST_NEGATIVE_PATHS: usize = 40;
pub(super) const MOST_SAMPLES: usize = 512;
/// In seconds. Samples start this far apart, and spread out as the run goes on.
const SHORTEST_SAMPLE_GAP: f64 = 0.25;

/// Something odd but lawful.
#[derive(Clone, Debug)]
pub struct Note {
    pub violation: Violation,
    pub sightings: u64,
}

/// How the calls of one tool went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolTally {
    pub calls: u64,
    pub succeeded: u64,
    /// A success that came again when its call was replayed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_call: Option<WorkingCall>,
    /// The first reply to a valid call that was no success, to show why none was.
    pub first_refusal: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closest_call: Option<ClosestCall>,
    #[serde(default)]
    pub errors: ToolErrors,
    #[serde(default, skip_serializing_if = "ToolUpstream::is_empty")]
    pub upstream: ToolUpstream,
    /// Why it was not called, if it was not.
    pub left_out: Option<String>,
    /// Whether that was for its schema, and not by the user's choice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unusable: bool,
}

impl ToolTally {
    pub fn is_working(&self) -> bool {
        (self.working_call.as_ref()).is_some_and(|call| self.would_work_with(call))
    }

    /// What a wrapper does without its API, as for an empty list or from a cached failure, is not its work.
    pub fn would_work_with(&self, call: &WorkingCall) -> bool {
        !self.upstream.calls_api || call.has_success_of_api()
    }

    pub fn offer_working_call(&mut self, call: WorkingCall) {
        if !self.is_working() {
            self.working_call = Some(call);
        }
    }
}

/// The figures of the search.
#[derive(Debug)]
pub struct Stats {
    pub cases: u64,
    pub requests: u64,
    pub searched: Duration,
    pub triaged: Duration,
    pub triage_requests: u64,
    pub starts: u64,
    /// In microseconds.
    pub latency: Histogram<u64>,
}

/// The state of the search at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// On the search's clock, which stops for triage.
    pub seconds: f64,
    /// All that were sent until then.
    pub requests: u64,
    /// As [`CoverageSummary::reached`]; none with `--coverage off`.
    pub coverage: Option<u64>,
    /// The memory of the server's processes; none where it cannot be read.
    pub resident_bytes: Option<u64>,
}

/// The result of a run, or its state so far.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Set if no session could be opened.
    pub refusal: Option<Refusal>,
    pub catalogs: Vec<Catalog>,
    pub findings: Vec<Finding>,
    /// The corpus's reproducers that were played, whether or not they still fail.
    pub past: Vec<Past>,
    pub notes: BTreeMap<Symptom, Note>,
    /// What could not be checked, and why.
    pub gaps: Vec<Gap>,
    pub stats: Stats,
    pub tools: BTreeMap<String, ToolTally>,
    /// By tool and name. The user's own have no tool.
    pub properties: BTreeMap<(Option<String>, String), PropertyTally>,
    /// Set if there is a base.
    pub comparison: Option<Comparison>,
    /// The ids of the rules that were put to the test.
    pub tested: BTreeSet<&'static str>,
    /// A few successful exchanges, as sent and as answered.
    pub sample_calls: Vec<(String, String)>,
    /// For each kind of wrong input, the ways in which the server met it.
    pub negative_paths: BTreeMap<String, BTreeSet<String>>,
    /// Oldest first, evenly spread, and at most [`MOST_SAMPLES`] however long the run is.
    pub timeline: Vec<Sample>,
    /// None with `--coverage off`.
    pub coverage: Option<CoverageSummary>,
    pub first_pass: FirstPass,
    pub has_tried_boundaries: bool,
    pub was_interrupted: bool,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            cases: 0,
            requests: 0,
            searched: Duration::ZERO,
            triaged: Duration::ZERO,
            triage_requests: 0,
            starts: 0,
            latency: Histogram::new(2).expect("two significant digits are allowed"),
        }
    }
}

impl Stats {
    /// Requests a second.
    pub fn rate(&self) -> f64 {
        self.requests as f64 / self.searched.as_secs_f64().max(1e-3)
    }

    /// The time within which this share of the replies came.
    pub fn latency_at(&self, share: f64) -> Duration {
        Duration::from_micros(self.latency.value_at_quantile(share))
    }
}

impl Outcome {
    pub(super) fn add_note(&mut self, violation: &Violation) {
        if let Some(note) = self.notes.get_mut(violation.symptom()) {
            note.sightings += 1;
        } else if self.notes.len() < MOST_NOTES {
            self.notes.insert(
                violation.symptom().clone(),
                Note {
                    violation: violation.clone(),
                    sightings: 1,
                },
            );
        }
    }

    pub(super) fn add_gap(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub(super) fn add_property(&mut self, tally: &PropertyTally) {
        let known = self.properties.entry(tally.key());
        known
            .and_modify(|it| it.merge(tally))
            .or_insert_with(|| tally.clone());
    }

    /// Lists a property of the user's before any case, so that one which gets none is missed.
    pub(super) fn expect_property(&mut self, property: &PropertyDefinition, era: &Era) {
        let mut tools = property.steps.iter().map(|step| &step.call);
        let left_out = tools.find_map(|tool| era.left_out.get_key_value(tool));
        self.add_property(&PropertyTally {
            name: property.name.clone(),
            obstacle: left_out
                .map(|(tool, reason)| format!("tool {tool} was not called: {reason}")),
            is_left_out: left_out.is_some_and(|(tool, _)| era.is_forbidden(tool)),
            ..PropertyTally::default()
        });
    }

    /// Takes in what the server offers, and what of it will be left out.
    pub(super) fn note_offer(&mut self, eras: &[Era]) {
        for era in eras {
            let catalog = &era.oracle.catalog;
            self.catalogs.push(catalog.clone());
            for tool in &catalog.tools {
                let tally = self.tools.entry(tool.name.clone()).or_default();
                tally.left_out = era.left_out.get(&tool.name).cloned();
                tally.is_unusable = tally.left_out.is_some() && !era.is_forbidden(&tool.name);
            }
            era.unfit_examples
                .iter()
                .for_each(|gap| self.add_gap(gap.clone()));
            for listing in Listing::ALL
                .into_iter()
                .filter(|listing| *listing != Listing::TEMPLATES)
            {
                if catalog.declares(listing.capability) && !catalog.complete.contains(&listing) {
                    self.add_gap(Gap::ListUnfinished(listing.method));
                }
            }
            let uris = catalog.resources.iter().chain(&catalog.templates);
            if let remote @ 1.. = uris.filter(|uri| is_on_real_host(uri)).count() {
                self.add_gap(Gap::ResourcesOnRealHosts(remote));
            }
        }
    }

    pub fn note_checklist(&mut self, checklist: Checklist) {
        checklist.gaps.into_iter().for_each(|gap| self.add_gap(gap));
        for (input, was_served) in checklist.wrong_inputs {
            let fate = if was_served {
                "a success"
            } else {
                "no success"
            };
            self.negative_paths
                .entry(input)
                .or_default()
                .insert(fate.into());
        }
    }

    /// Whether the timeline has room for a sample at this time.
    pub(super) fn wants_sample(&self) -> bool {
        let seconds = self.stats.searched.as_secs_f64();
        let gap = SHORTEST_SAMPLE_GAP.max(seconds / MOST_SAMPLES as f64);
        self.timeline
            .last()
            .is_none_or(|last| seconds - last.seconds >= gap)
    }

    /// Adds the present figures to the timeline. A full one first loses its most crowded sample.
    pub(super) fn add_sample(&mut self, resident_bytes: Option<u64>) {
        if self.timeline.len() >= MOST_SAMPLES {
            let room = |at: &usize| self.timeline[at + 1].seconds - self.timeline[at - 1].seconds;
            let crowded = (1..self.timeline.len() - 1).min_by(|a, b| room(a).total_cmp(&room(b)));
            self.timeline.remove(crowded.unwrap_or(0));
        }
        self.timeline.push(Sample {
            seconds: self.stats.searched.as_secs_f64(),
            requests: self.stats.requests,
            coverage: self.coverage.as_ref().map(|coverage| coverage.reached),
            resident_bytes,
        });
    }

    /// Counts what was sent and answered.
    pub(super) fn tally(&mut self, execution: &Execution, has_invalid_arguments: bool) {
        let transcript = &execution.transcript;
        self.stats.starts += transcript.starts;
        if transcript.has_lost_service() {
            self.add_gap(Gap::ServiceEnded);
        }
        self.stats.requests += transcript.exchanges.len() as u64;
        for exchange in transcript
            .exchanges
            .iter()
            .filter(|exchange| exchange.step().is_some() && exchange.sequel_of.is_none())
        {
            let reply = transcript.last_reply_to(exchange);
            let is_partial =
                |reply: &Received| matches!(reply.content, Content::Lossy | Content::Unread);
            if reply.is_some_and(is_partial) && exchange.is_owed() {
                self.add_gap(Gap::RepliesReadInPart(text::clip(exchange.method(), 40)));
            }
            let is_timed = transcript.starts == 0 && !exchange.waited.is_zero();
            if reply.is_some() && exchange.is_owed() && is_timed {
                // An auto-sized histogram takes any value.
                let _ = self
                    .stats
                    .latency
                    .record(exchange.waited.as_micros() as u64);
            }
            for call in transcript.upstream_of(exchange) {
                let known = self
                    .gaps
                    .iter()
                    .filter(|gap| matches!(gap, Gap::UpstreamUnserved(..)));
                if let Fate::Unserved(obstacle) = call.fate
                    && known.count() < MOST_UNSERVED
                    && !call.is_named_by(exchange.params())
                {
                    self.add_gap(Gap::UpstreamUnserved(call.origin(), obstacle));
                }
            }
            let abandoned = execution.process.abandoned.iter();
            let foreign: Vec<_> = abandoned
                .filter(|tool| !transcript.upstream.is_empty() && Some(&***tool) != exchange.tool())
                .filter_map(|tool| self.tools.get(tool))
                .flat_map(|other| other.upstream.endpoints.iter().cloned())
                .collect();
            if let Some(tally) = exchange.tool().and_then(|tool| self.tools.get_mut(tool)) {
                tally.calls += 1;
                tally.upstream.record(transcript, exchange, &foreign);
                let success = transcript.working_reply(exchange);
                tally.succeeded += u64::from(success.is_some());
                if let Some(failure) =
                    reply.filter(|reply| success.is_none() && !reply.is_interim())
                {
                    tally
                        .errors
                        .record(failure.gist(), &exchange.params()["arguments"]);
                }
                let is_sound = || {
                    !has_invalid_arguments
                        && exchange.is_owed()
                        && exchange.fits_its_method(transcript.revision)
                };
                match success {
                    Some(reply)
                        if tally.succeeded == 1 && self.sample_calls.len() < MOST_SAMPLE_CALLS =>
                    {
                        self.sample_calls.push((
                            text::clip(&exchange.quote(), 200),
                            text::clip(&reply.text, 200),
                        ));
                    }
                    None if tally.first_refusal.is_none() && is_sound() => {
                        tally.first_refusal = Some(
                            reply.map_or("no reply".into(), |reply| text::clip(reply.gist(), 200)),
                        );
                    }
                    _ => {}
                }
            } else if let Some((input, fate)) = oracle::negative_path(transcript, exchange)
                && self.negative_paths.len() < MOST_NEGATIVE_PATHS
            {
                let fates = self.negative_paths.entry(input).or_default();
                fates.extend((fates.len() < 6).then_some(fate));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_timeline_stays_bounded_and_evenly_spread() {
        let mut outcome = Outcome::default();
        for second in 0..8 * 3600 {
            outcome.stats.searched = Duration::from_secs(second);
            if outcome.wants_sample() {
                outcome.add_sample(None);
            }
        }
        let timeline = &outcome.timeline;
        assert_eq!((timeline.len(), timeline[0].seconds), (MOST_SAMPLES, 0.0));
        let even_gap = 8.0 * 3600.0 / MOST_SAMPLES as f64;
        for pair in timeline.windows(2) {
            assert!(pair[1].seconds - pair[0].seconds < 3.0 * even_gap);
        }
    }
}
