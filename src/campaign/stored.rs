//! An outcome as the state file holds it, with no secret in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::comparison::Comparison;
use super::outcome::{Note, Outcome, Sample, Stats, ToolTally};
use super::property_tally::PropertyTally;
use crate::corpus::Reproducer;
use crate::feedback::CoverageSummary;
use crate::finding::dialogue::Line;
use crate::finding::insight::Insight;
use crate::finding::{AffectedTools, Origin, Sdk, SourceLine};
use crate::finding::{Evidence, Finding, Gap, Reproduced, Signature, Symptom, Violation};
use crate::protocol::catalog::{Catalog, Listing};
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Kind, Rule, Severity};
use crate::protocol::transport::Transport;
use crate::schedule::FirstPass;
use crate::secrets::Redactor;
use crate::triage::past::Past;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredOutcome {
    findings: Vec<StoredFinding>,
    past: Vec<Past>,
    notes: Vec<(StoredViolation, u64)>,
    gaps: Vec<String>,
    catalogs: Vec<StoredCatalog>,
    stats: StoredStats,
    tools: BTreeMap<String, ToolTally>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    properties: Vec<PropertyTally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<Comparison>,
    tested: Vec<String>,
    sample_calls: Vec<(String, String)>,
    negative_paths: BTreeMap<String, BTreeSet<String>>,
    timeline: Vec<Sample>,
    coverage: Option<CoverageSummary>,
    first_pass: FirstPass,
    has_tried_boundaries: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredFinding {
    id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    former_id: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    other_ids: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "AffectedTools::is_empty")]
    tools: AffectedTools,
    #[serde(rename = "sign")]
    violation: StoredViolation,
    #[serde(default)]
    sdk: Option<Sdk>,
    reproduced: Reproduced,
    sightings: u64,
    dialogue: Vec<Line>,
    insight: Option<Insight>,
    path: PathBuf,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_base: bool,
    /// The text of its file.
    reproducer: String,
}

#[derive(Serialize, Deserialize)]
struct StoredViolation {
    check: String,
    kind: Kind,
    severity: Option<Severity>,
    symptom: Symptom,
    subject: Option<String>,
    title: String,
    evidence: Evidence,
    #[serde(default)]
    origin: Origin,
    #[serde(default)]
    location: Option<SourceLine>,
    step: Option<usize>,
}

/// What a report says of a server: the names of what it offers, without schemas.
#[derive(Serialize, Deserialize)]
struct StoredCatalog {
    revision: Revision,
    transport: String,
    has_authorization: bool,
    name: String,
    version: String,
    capabilities: Value,
    tools: Vec<String>,
    resources: Vec<String>,
    templates: Vec<String>,
    prompts: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredStats {
    cases: u64,
    requests: u64,
    searched_ms: u64,
    triaged_ms: u64,
    triage_requests: u64,
    starts: u64,
    /// Microseconds, and how many replies took them.
    latency: Vec<(u32, u32)>,
}

impl StoredOutcome {
    pub fn new(figures: &Outcome, redactor: &Redactor) -> Self {
        let hide = |text: &String| redactor.text(text);
        let tool = |(name, tally): (&String, &ToolTally)| {
            let mut tally = tally.clone();
            tally.first_refusal = tally.first_refusal.as_ref().map(hide);
            tally.upstream = tally.upstream.masked(|text| redactor.text(text));
            tally.working_call = tally.working_call.map(|call| call.masked(redactor));
            let closest = tally.closest_call.take().filter(|_| !tally.is_working());
            tally.closest_call = closest.and_then(|call| {
                serde_json::from_str(&hide(&serde_json::to_string(&call).ok()?)).ok()
            });
            tally.left_out = tally.left_out.as_ref().map(hide);
            tally.errors = tally.errors.masked(|text| redactor.text(text));
            (hide(name), tally)
        };
        let finding = |finding: &Finding| {
            let (reproducer, violation) = (
                Reproducer::of(finding, redactor).to_text(),
                StoredViolation::new(&finding.violation, redactor),
            );
            let Finding {
                id,
                former_id,
                other_ids,
                tools,
                sdk,
                reproduced,
                sightings,
                dialogue,
                insight,
                reproducer: path,
                ..
            } = finding.masked(redactor);
            StoredFinding {
                id,
                former_id,
                other_ids,
                tools,
                sdk,
                violation,
                reproduced,
                sightings,
                dialogue,
                insight,
                path,
                in_base: finding.is_in_base,
                reproducer,
            }
        };
        let note = |note: &Note| {
            (
                StoredViolation::new(&note.violation, redactor),
                note.sightings,
            )
        };
        let refusal = figures.refusal.iter();
        let refusal =
            refusal.map(|refusal| format!("One start opened no session: {}", refusal.reason));
        let mut coverage = figures.coverage.clone();
        for file in coverage.iter_mut().flat_map(|coverage| &mut coverage.files) {
            file.path = hide(&file.path);
        }
        Self {
            findings: figures.findings.iter().map(finding).collect(),
            past: figures.past.clone(),
            notes: figures.notes.values().map(note).collect(),
            gaps: figures
                .gaps
                .iter()
                .map(Gap::to_string)
                .chain(refusal)
                .map(|gap| hide(&gap))
                .collect(),
            catalogs: (figures.catalogs.iter())
                .map(|catalog| StoredCatalog::new(catalog, redactor))
                .collect(),
            stats: StoredStats::new(&figures.stats),
            tools: figures.tools.iter().map(tool).collect(),
            properties: figures
                .properties
                .values()
                .map(|it| it.masked(redactor))
                .collect(),
            comparison: figures.comparison.clone(),
            tested: figures.tested.iter().map(|id| (*id).into()).collect(),
            sample_calls: (figures.sample_calls.iter())
                .map(|(sent, got)| (hide(sent), hide(got)))
                .collect(),
            negative_paths: (figures.negative_paths.iter())
                .map(|(input, fates)| (hide(input), fates.iter().map(hide).collect()))
                .collect(),
            timeline: figures.timeline.clone(),
            coverage,
            first_pass: figures.first_pass,
            has_tried_boundaries: figures.has_tried_boundaries,
        }
    }

    pub fn into_outcome(self) -> Result<Outcome, String> {
        let note = |(violation, sightings): (StoredViolation, u64)| {
            let violation = violation.into_violation().ok()?;
            Some((
                violation.symptom().clone(),
                Note {
                    violation,
                    sightings,
                },
            ))
        };
        let findings = self.findings.into_iter().map(StoredFinding::into_finding);
        Ok(Outcome {
            findings: findings.collect::<Result<_, _>>()?,
            catalogs: self
                .catalogs
                .into_iter()
                .map(StoredCatalog::into_catalog)
                .collect(),
            past: self.past,
            notes: self.notes.into_iter().filter_map(note).collect(),
            gaps: self.gaps.into_iter().map(Gap::from_stored).collect(),
            stats: self.stats.into_stats(),
            tools: self.tools,
            properties: self
                .properties
                .into_iter()
                .map(|it| (it.key(), it))
                .collect(),
            comparison: self.comparison,
            tested: self
                .tested
                .iter()
                .filter_map(|id| Some(rule(id).ok()?.id))
                .collect(),
            sample_calls: self.sample_calls,
            negative_paths: self.negative_paths,
            timeline: self.timeline,
            coverage: self.coverage,
            first_pass: self.first_pass,
            has_tried_boundaries: self.has_tried_boundaries,
            ..Outcome::default()
        })
    }
}

impl StoredFinding {
    fn into_finding(self) -> Result<Finding, String> {
        if !crate::corpus::is_file_name(&self.id) {
            return Err(format!("{:?} is not the id of a finding", self.id));
        }
        let document = serde_json::from_str(&self.reproducer).map_err(|error| error.to_string())?;
        let (reproducer, violation) = (
            Reproducer::from_json(document)?,
            self.violation.into_violation()?,
        );
        Ok(Finding {
            id: self.id,
            former_id: self.former_id,
            other_ids: self.other_ids,
            tools: self.tools,
            sdk: self.sdk,
            dialogue: self.dialogue,
            sightings: self.sightings,
            insight: self.insight,
            frame_limit: reproducer.frame_limit,
            schemas: reproducer.schemas,
            reproducer: self.path,
            is_in_base: self.in_base,
            ..Finding::new(violation, reproducer.case, self.reproduced)
        })
    }
}

fn rule(id: &str) -> Result<&'static Rule, String> {
    let found = rules::all().find(|rule| rule.id == id);
    found.ok_or_else(|| format!("it names a rule {id} that this version does not have"))
}

impl StoredViolation {
    fn new(violation: &Violation, redactor: &Redactor) -> Self {
        let Violation {
            rule,
            kind,
            severity,
            signature: Signature { symptom, subject },
            title,
            evidence,
            origin,
            location,
            step,
            ..
        } = violation.masked(redactor);
        Self {
            check: rule.id.into(),
            kind,
            severity,
            symptom,
            subject,
            title,
            evidence,
            origin,
            location,
            step,
        }
    }

    fn into_violation(self) -> Result<Violation, String> {
        Ok(Violation {
            rule: rule(&self.check)?,
            kind: self.kind,
            severity: self.severity,
            signature: Signature {
                symptom: self.symptom,
                subject: self.subject,
            },
            anchor: None,
            former_symptoms: Vec::new(),
            tool: None,
            argument: None,
            title: self.title,
            evidence: self.evidence,
            origin: self.origin,
            location: self.location,
            step: self.step,
            needs_proof: false,
        })
    }
}

impl StoredCatalog {
    fn new(catalog: &Catalog, redactor: &Redactor) -> Self {
        let hide = |text: &String| redactor.text(text);
        let word =
            |member: &str| redactor.text(catalog.server_info[member].as_str().unwrap_or("?"));
        let capabilities = redactor.text(&catalog.capabilities.to_string()).parse();
        Self {
            revision: catalog.revision,
            transport: catalog.transport.name().into(),
            has_authorization: catalog.access.has_authorization,
            name: word("name"),
            version: word("version"),
            capabilities: capabilities.unwrap_or_default(),
            tools: catalog.tools.iter().map(|tool| hide(&tool.name)).collect(),
            resources: catalog.resources.iter().map(hide).collect(),
            templates: catalog.templates.iter().map(hide).collect(),
            prompts: catalog
                .prompts
                .iter()
                .map(|prompt| hide(&prompt.name))
                .collect(),
        }
    }

    fn into_catalog(self) -> Catalog {
        let mut catalog = Catalog::new(self.revision);
        catalog.server_info = json!({"name": self.name, "version": self.version});
        catalog.capabilities = self.capabilities;
        let mut transports = [Transport::Streamable, Transport::Sse].into_iter();
        catalog.transport = transports
            .find(|one| one.name() == self.transport)
            .unwrap_or_default();
        catalog.access.has_authorization = self.has_authorization;
        (catalog.resources, catalog.templates) = (self.resources, self.templates);
        for (listing, names) in [
            (Listing::TOOLS, self.tools),
            (Listing::PROMPTS, self.prompts),
        ] {
            let items: Value = names.iter().map(|name| json!({"name": name})).collect();
            catalog.add_page(listing, &json!({listing.items: items}));
        }
        catalog
    }
}

impl StoredStats {
    fn new(stats: &Stats) -> Self {
        let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        let latency = stats.latency.iter_recorded();
        Self {
            cases: stats.cases,
            requests: stats.requests,
            searched_ms: stats.searched.as_millis() as u64,
            triaged_ms: stats.triaged.as_millis() as u64,
            triage_requests: stats.triage_requests,
            starts: stats.starts,
            latency: latency
                .map(|bar| {
                    (
                        narrow(bar.value_iterated_to()),
                        narrow(bar.count_at_value()),
                    )
                })
                .collect(),
        }
    }

    fn into_stats(self) -> Stats {
        let mut stats = Stats {
            cases: self.cases,
            requests: self.requests,
            searched: Duration::from_millis(self.searched_ms),
            triaged: Duration::from_millis(self.triaged_ms),
            triage_requests: self.triage_requests,
            starts: self.starts,
            ..Stats::default()
        };
        for (microseconds, count) in self.latency {
            // An auto-sized histogram takes any value.
            let _ = stats.latency.record_n(microseconds.into(), count.into());
        }
        stats
    }
}
