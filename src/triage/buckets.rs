//! One finding for each cause: which sightings are of a known one, and which cases would only set it off again.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::rc::Rc;

use super::identity::{former_ids_of_sighting, is_same_bug};
use super::late_faults::LATE_HISTORY;
use super::pattern::{self, FatalPattern, Traits};
use super::sighting::Sighting;
use crate::case::{Action, Case, Step};
use crate::check::Era;
use crate::finding::{AffectedTools, Finding, Signature, Violation};
use crate::oracle::probed_exceptions::is_shown_by_probe;
use crate::protocol::rules::Severity;

/// How often a signature is triaged when that finds no cause, or none that explains each sighting.
pub const MOST_TRIAGES: u32 = 3;
/// More findings than this under one rule have one cause, whatever their signatures say.
const MOST_PER_RULE: usize = 50;

const MOST_IDS: usize = 2000;

/// What has come of the sightings that cannot be told apart before triage.
#[derive(Default)]
struct Bucket {
    /// The indices of the findings that they have led to.
    findings: Vec<usize>,
    triages: u32,
    /// Those that came while triage was under way.
    uncounted: u64,
    /// Their tools, and the ids that earlier releases gave them.
    tools: AffectedTools,
    former_ids: BTreeSet<String>,
}

#[derive(Default)]
pub struct Buckets {
    pub findings: Vec<Finding>,
    buckets: HashMap<(Signature, Option<Severity>), Bucket>,
    /// By the index of their finding; only for crashes and hangs, which cost time.
    patterns: Vec<(usize, FatalPattern)>,
}

impl Buckets {
    fn bucket(&mut self, violation: &Violation) -> &mut Bucket {
        self.buckets
            .entry((violation.signature.clone(), violation.severity))
            .or_default()
    }

    /// The patterns that `case` could fit, with its traits. Most calls are spared working those out.
    fn patterns_for<'s>(
        &'s mut self,
        case: &'s Case,
    ) -> impl Iterator<Item = (&'s mut FatalPattern, Rc<Traits>)> {
        let traits = LazyCell::new(|| Rc::new(pattern::traits(case)));
        let is_near = |pattern: &&mut FatalPattern| {
            pattern.tool.as_deref() == case.last_tool() || !case.is_plain_call()
        };
        let patterns = self.patterns.iter_mut().map(|(_, pattern)| pattern);
        patterns
            .filter(is_near)
            .map(move |pattern| (pattern, (*traits).clone()))
    }

    pub fn looks_doomed(&mut self, case: &Case) -> bool {
        self.patterns_for(case)
            .any(|(pattern, traits)| pattern.dooms(&traits))
    }

    pub fn advises_skipping(&mut self, case: &Case) -> bool {
        self.patterns_for(case)
            .any(|(pattern, traits)| pattern.advises_skipping(&traits))
    }

    pub fn note_harmless(&mut self, case: &Case) {
        self.patterns_for(case)
            .for_each(|(pattern, traits)| pattern.unlearn(&traits));
    }

    /// Counts a sighting towards a known finding, or says that it needs triage instead.
    pub fn needs_triage(&mut self, violation: &Violation, suspect: &Case) -> bool {
        let of_rule = self
            .findings
            .iter()
            .filter(|finding| finding.violation.rule == violation.rule);
        let weight: usize = of_rule
            .map(|finding| if finding.has_reproduced() { 1 } else { 10 })
            .sum();
        let is_saturated = weight >= MOST_PER_RULE;
        let Some(bucket) = self
            .buckets
            .get(&(violation.signature.clone(), violation.severity))
        else {
            return !is_saturated;
        };
        let traits = LazyCell::new(|| pattern::traits(suspect));
        // With no trace to go by, two faults of one tool look alike until they are shrunk.
        let explains = |index: &&usize| {
            let mut patterns = self.patterns.iter().filter(|(owner, _)| owner == *index);
            let is_told_by_input = |pattern: &FatalPattern| {
                violation.signature.subject.is_some() && pattern.tool.is_some()
            };
            self.findings[**index].has_reproduced()
                && patterns
                    .all(|(_, pattern)| !is_told_by_input(pattern) || pattern.explains(&traits))
        };
        let explained = bucket.findings.iter().find(explains);
        if explained.is_none() && bucket.triages < MOST_TRIAGES && !is_saturated {
            return true;
        }
        if let Some(&index) = explained.or(bucket.findings.first()) {
            let finding = &mut self.findings[index];
            finding.sightings += 1;
            take_in(
                violation,
                suspect,
                &mut finding.tools,
                &mut finding.other_ids,
            );
            self.learn(index, suspect);
        }
        false
    }

    /// Counts it towards a crash or a hang that comes some time after its call, if its process had that call.
    pub fn is_late_repeat(&mut self, sighting: &Sighting) -> bool {
        let is_cause = |(index, pattern): &&(usize, FatalPattern)| {
            let known = &self.findings[*index];
            let is_late = (known.case.steps.last())
                .is_some_and(|it| matches!(it.action, Action::Pause { .. }));
            let earlier = sighting.history.newest_first().flat_map(|case| {
                let steps = case.flat_steps().cloned();
                Vec::from_iter(steps.map(|step| Case::new(case.revision, [step])))
            });
            is_late
                && known.violation.symptom() == sighting.violation.symptom()
                && (earlier.take(LATE_HISTORY)).any(|case| has_cause(&case, known, pattern))
        };
        let index = self.patterns.iter().find(is_cause).map(|(index, _)| *index);
        index
            .inspect(|index| self.findings[*index].sightings += 1)
            .is_some()
    }

    /// Keeps count of a sighting that is like one in triage.
    pub fn note_repeat(&mut self, violation: &Violation, suspect: &Case) {
        let bucket = self.bucket(violation);
        bucket.uncounted += 1;
        take_in(
            violation,
            suspect,
            &mut bucket.tools,
            &mut bucket.former_ids,
        );
    }

    /// Records a triage of `sighting` that led nowhere.
    pub fn dismiss(&mut self, sighting: &Violation) {
        self.bucket(sighting).triages += 1;
    }

    /// The index of the finding that `finding`, which `sighting` led to, repeats or improves on.
    pub fn twin_of(&mut self, sighting: &Violation, finding: &Finding, era: &Era) -> Option<usize> {
        let is_unfinished_twin = |known: &Finding| {
            may_shrink_to(finding, known, era) || may_shrink_to(known, finding, era)
        };
        let all = || self.findings.iter();
        let twin = (all().position(|known| is_same_bug(known, finding)))
            .or_else(|| all().position(is_unfinished_twin));
        let earlier = self.bucket(sighting).findings.clone();
        twin.or(earlier
            .into_iter()
            .find(|index| !self.findings[*index].has_reproduced()))
    }

    /// Records that `sighting`, in `suspect`, came to the finding of this index.
    pub fn link(&mut self, sighting: &Violation, suspect: &Case, index: usize, era: &Era) {
        for violation in [sighting, &self.findings[index].violation.clone()] {
            let bucket = self.bucket(violation);
            bucket
                .findings
                .extend((!bucket.findings.contains(&index)).then_some(index));
            let (count, tools) = (take(&mut bucket.uncounted), take(&mut bucket.tools));
            let (mut ids, finding) = (take(&mut bucket.former_ids), &mut self.findings[index]);
            finding.sightings += count;
            finding.tools.merge(&tools);
            finding.other_ids.append(&mut ids);
        }
        self.dismiss(sighting);
        let finding = &self.findings[index];
        if finding.violation.is_fatal()
            && finding.has_reproduced()
            && self.patterns.iter().all(|(owner, _)| *owner != index)
        {
            self.patterns.push((index, pattern_of(finding, era)));
        }
        self.learn(index, suspect);
    }

    fn learn(&mut self, index: usize, suspect: &Case) {
        let own = self
            .patterns
            .iter_mut()
            .filter(|(owner, _)| *owner == index)
            // A call that was only under way when the fault of another showed says nothing of that.
            .filter(|(_, pattern)| {
                pattern.tool.is_none()
                    || !suspect.is_plain_call()
                    || pattern.tool.as_deref() == suspect.last_tool()
            });
        own.for_each(|(_, pattern)| pattern.learn(&pattern::traits(suspect)));
    }
}

fn pattern_of(finding: &Finding, era: &Era) -> FatalPattern {
    let simplest = finding.case.last_call().and_then(|(tool, _)| {
        let call = Step::call(tool, era.generator(tool)?.simplest());
        Some(Case::new(finding.case.revision, [call]))
    });
    FatalPattern::new(&finding.case, simplest.as_ref())
}

/// Whether a crash or a hang that there was no time to shrink has all that sets off `small`.
fn may_shrink_to(large: &Finding, small: &Finding, era: &Era) -> bool {
    large.is_partly_shrunk
        && large.violation.is_fatal()
        && small.has_reproduced()
        && large.violation.symptom() == small.violation.symptom()
        && has_cause(&large.case, small, &pattern_of(small, era))
}

fn has_cause(case: &Case, known: &Finding, pattern: &FatalPattern) -> bool {
    known.case.last_call().is_some_and(|(tool, arguments)| {
        case.tools_called().iter().any(|one| one == tool)
            && (arguments.is_null() || pattern.explains(&pattern::traits(case)))
    })
}

/// A crash or a hang often shows during another call than its cause, so only triage names its tool.
/// Nor does a probe say which call raised an exception.
fn take_in(
    seen: &Violation,
    suspect: &Case,
    tools: &mut AffectedTools,
    ids: &mut BTreeSet<String>,
) {
    let is_guess = is_shown_by_probe(seen.symptom()) && suspect.calls_several_tools();
    if !seen.is_fatal() && !is_guess && ids.len() < MOST_IDS {
        tools.add(seen);
        ids.extend(former_ids_of_sighting(seen));
    }
}
