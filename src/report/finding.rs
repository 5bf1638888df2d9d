//! A finding as it is shown: from a campaign, the release check, an earlier report or its reproducer alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::checks::{Checks, Mismatch};
use super::excerpt::{self, NumberedLine};
use super::shell::shell_word;
use super::standing::Status;
use crate::corpus::{self, Recorded};
use crate::finding::dialogue::Line;
use crate::finding::insight::Insight;
use crate::finding::{
    Evidence, Finding, Label, Origin, Place, Reproduced, Sdk, SourceLine, Violation,
};
use crate::protocol::rules::{self, Kind, Rule, Severity};
use crate::secrets::Redactor;
use crate::text::{clip, counted};
use crate::triage::past::Past;

const SHOWN_STEPS: usize = 8;

/// It is written as an entry of `findings` in `report.json`, and triage reads back the part that it needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReportedFinding {
    pub id: String,
    /// The id that the first release gave it, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_id: Option<String>,
    /// Those that other releases, or other tools with the same cause, gave it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub other_ids: BTreeSet<String>,
    #[serde(default)]
    pub status: Status,
    pub kind: Kind,
    #[serde(skip_deserializing)]
    pub rule: Option<&'static str>,
    /// The registry's id, which our own checks have too.
    pub check: Option<String>,
    pub severity: Severity,
    pub title: String,
    pub evidence: Option<Evidence>,
    #[serde(skip_deserializing)]
    pub impact: &'static str,
    #[serde(skip_deserializing)]
    pub fix: &'static str,
    /// The tool that its reproducer calls last.
    #[serde(skip_deserializing)]
    pub tool: Option<String>,
    /// Every tool that shows it, and for some of them the arguments that set it off.
    #[serde(default)]
    pub tools: Vec<String>,
    #[serde(default)]
    pub arguments: BTreeMap<String, BTreeSet<String>>,
    #[serde(default)]
    pub origin: Origin,
    pub sdk: Option<Sdk>,
    pub location: Option<Place>,
    /// Whether that is only where its tool is registered, for want of the line where it happens.
    #[serde(default)]
    pub location_is_registration: bool,
    /// The lines around its location.
    #[serde(default)]
    pub source: Vec<NumberedLine>,
    #[serde(skip_deserializing)]
    pub revision: Option<&'static str>,
    /// The smallest input, as in the reproducer. A long history is cut to its end.
    #[serde(skip_deserializing)]
    pub steps: Vec<Value>,
    /// What was said when the reproducer last failed.
    #[serde(default)]
    pub transcript: Vec<Line>,
    /// The frame of the server's stack to look at first.
    pub frame: Option<String>,
    pub insight: Option<Insight>,
    pub reproduced: Option<Reproduced>,
    /// Whether the time for shrinking ran out, so that a smaller input may do.
    #[serde(default)]
    pub partly_shrunk: bool,
    #[serde(skip_deserializing)]
    pub sightings: u64,
    pub reproducer: Option<PathBuf>,
    #[serde(skip_deserializing)]
    pub replay: Option<String>,
    /// Whether the base has it too. Nothing if there is no base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_base: Option<bool>,
    /// The baseline's reason for it.
    pub accepted: Option<String>,
    #[serde(skip_deserializing)]
    pub fails_gate: bool,
    #[serde(skip)]
    pub step_lines: Vec<String>,
    /// Why it has its status, where that needs saying.
    #[serde(skip_serializing)]
    pub remark: Option<String>,
}

impl ReportedFinding {
    /// `target` is the flags that name the server.
    pub fn of_campaign(
        finding: &Finding,
        checks: &Checks,
        target: &str,
        redactor: &Redactor,
    ) -> Self {
        let registered = finding
            .case
            .main_tool()
            .and_then(|tool| checks.tool_places.get(tool));
        let (place, source) = match (
            finding.violation.origin,
            &finding.violation.location,
            registered,
        ) {
            (Origin::Sdk, ..) | (_, None, None) => (None, Vec::new()),
            (_, Some(line), _) => (
                Some(place_of(line, redactor)),
                excerpt::around_frame(line, redactor),
            ),
            (_, None, Some(place)) => (Some(place.clone()), excerpt::around(place, redactor)),
        };
        let finding = &finding.masked(redactor);
        let (violation, steps) = (&finding.violation, Vec::from_iter(finding.case.to_lines()));
        let shown = &steps[steps.len().saturating_sub(SHOWN_STEPS)..];
        let mut step_lines: Vec<_> = shown.iter().map(|line| clip(line, 400)).collect();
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
        let (path, mut tools) = (&finding.reproducer, finding.tools.0.clone());
        if let Some(tool) = finding.case.main_tool().filter(|_| tools.is_empty()) {
            tools.insert(redactor.text(tool), BTreeSet::new());
        }
        let replay = format!(
            "shakedown replay {} {}",
            shell_word(&path.to_string_lossy()),
            target
        );
        Self {
            former_id: finding.former_id.clone(),
            other_ids: finding.other_ids.clone(),
            tools: tools.keys().cloned().collect(),
            arguments: tools
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .collect(),
            location_is_registration: place.is_some() && violation.location.is_none(),
            kind: violation.kind,
            title: violation.title.clone(),
            evidence: Some(violation.evidence.clone()),
            tool: finding.case.main_tool().map(|tool| redactor.text(tool)),
            origin: violation.origin,
            sdk: finding.sdk.clone(),
            location: place,
            source,
            revision: Some(finding.case.revision.date()),
            steps: shown
                .iter()
                .filter_map(|step| serde_json::to_value(step).ok())
                .collect(),
            transcript: finding.dialogue.clone(),
            frame: violation.evidence.frame().map(String::from),
            insight: finding.insight.clone(),
            reproduced: Some(finding.reproduced),
            partly_shrunk: finding.is_partly_shrunk || corpus::is_draft(path),
            sightings: finding.sightings,
            reproducer: Some(whole_path(path)),
            replay: Some(redactor.text(replay.trim_end())),
            step_lines,
            ..Self::under(violation.rule, finding.id.clone(), finding.severity())
        }
    }

    /// Nothing, if it is only a note.
    pub fn of_mismatch(mismatch: &Mismatch, redactor: &Redactor) -> Option<Self> {
        let rule = mismatch.rule;
        let digest = Sha256::digest(format!("{}\n{}", rule.id, mismatch.subject));
        let id = format!("{}-{}", rule.kind, hex::encode(&digest[..4]));
        Some(Self {
            title: redactor.text(&mismatch.title),
            evidence: Some(mismatch.evidence.masked(redactor)),
            origin: Origin::Own,
            location: mismatch.place.clone(),
            ..Self::under(rule, id, mismatch.severity?)
        })
    }

    /// From its reproducer alone.
    pub fn of_file(path: &Path, recorded: &Recorded) -> Self {
        Self {
            status: Status::Known,
            title: recorded.title.clone(),
            check: Some(recorded.symptom.check.to_string()),
            reproduced: Some(recorded.reproduced),
            reproducer: Some(path.into()),
            remark: Some("the last run did not replay it".into()),
            ..Self::bare(recorded.id.clone(), recorded.kind, recorded.severity)
        }
    }

    fn of_absent(past: &Past) -> Self {
        let mut finding = Self::of_file(&whole_path(&past.reproducer), &past.recorded);
        finding.note_absence(past);
        finding
    }

    fn under(rule: &'static Rule, id: String, severity: Severity) -> Self {
        Self {
            rule: rule.cited(),
            check: Some(rule.id.into()),
            impact: rule.impact,
            fix: rule.fix,
            ..Self::bare(id, rule.kind, severity)
        }
    }

    fn bare(id: String, kind: Kind, severity: Severity) -> Self {
        Self {
            id,
            former_id: None,
            other_ids: BTreeSet::new(),
            tools: Vec::new(),
            arguments: BTreeMap::new(),
            location_is_registration: false,
            status: Status::New,
            kind,
            rule: None,
            check: None,
            severity,
            title: String::new(),
            evidence: None,
            impact: "",
            fix: "",
            tool: None,
            origin: Origin::Unknown,
            sdk: None,
            location: None,
            source: Vec::new(),
            revision: None,
            steps: Vec::new(),
            transcript: Vec::new(),
            frame: None,
            insight: None,
            reproduced: None,
            partly_shrunk: false,
            sightings: 1,
            reproducer: None,
            replay: None,
            in_base: None,
            accepted: None,
            fails_gate: false,
            step_lines: Vec::new(),
            remark: None,
        }
    }

    pub fn is_in_base(&self) -> bool {
        self.in_base == Some(true)
    }

    /// Why it fails no job, whatever its severity.
    pub fn excuse(&self) -> Option<String> {
        let accepted = self
            .accepted
            .as_ref()
            .map(|reason| format!("accepted: {reason}"));
        accepted.or(self.is_in_base().then(|| "already in the base".into()))
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.ids().any(|own| own == id)
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let all = [&self.id].into_iter().chain(&self.former_id);
        all.chain(&self.other_ids).map(String::as_str)
    }

    /// Its location, for a reader.
    pub fn place(&self) -> Option<String> {
        let place = self.location.as_ref()?;
        Some(format!("{place}{}", self.mark_of_place()))
    }

    /// `step_lines`, but for what is expected of the replies.
    pub fn sent_lines(&self) -> impl Iterator<Item = &String> {
        (self.step_lines.iter()).filter(|line| !line.starts_with(r#"{"expect""#))
    }

    pub fn mark_of_place(&self) -> &'static str {
        match self.location_is_registration {
            true => " (where the tool is registered)",
            false => "",
        }
    }

    /// Such as "get_page (id), get_user". Nothing unless there are several.
    pub fn affected(&self) -> Option<String> {
        let each = |tool: &String| match self.arguments.get(tool) {
            Some(names) => format!(
                "{tool} ({})",
                Vec::from_iter(names.iter().cloned()).join(", ")
            ),
            None => tool.clone(),
        };
        let are_several = self.tools.len() > 1 || self.arguments.values().any(|all| all.len() > 1);
        let all = Vec::from_iter(self.tools.iter().map(each)).join(", ");
        are_several.then(|| format!("{}: {all}", counted(self.tools.len(), "tool")))
    }

    /// Takes in a replay that has just shown the recorded failure.
    pub fn note_failure(&mut self, violation: &Violation) {
        if matches!(self.status, Status::Fixed | Status::Stale) {
            self.status = Status::Known;
        }
        (self.frame, self.remark) = (violation.evidence.frame().map(String::from), None);
        self.evidence = Some(violation.evidence.clone());
    }

    /// Takes in a replay that has not shown the recorded failure.
    pub fn note_absence(&mut self, past: &Past) {
        let (status, remark) = match (&past.other_failure, &past.change) {
            (Some(title), _) => (
                Status::Known,
                format!("it now fails in another way: {title}"),
            ),
            (_, Some(change)) => (Status::Stale, change.clone()),
            _ if past.recorded.reproduced.times == 0 => (
                Status::Unconfirmed,
                "it never reproduced, so a pass proves nothing".into(),
            ),
            _ => (Status::Fixed, "its reproducer passes".into()),
        };
        (self.status, self.remark) = (status, Some(remark));
    }

    /// The baseline may have changed since the report was written.
    pub fn note_baseline(&mut self, reason: Option<&str>) {
        self.accepted = reason.map(String::from);
        self.status = match (self.status, reason) {
            (gone @ (Status::Fixed | Status::Stale), _) => gone,
            (_, Some(_)) => Status::Accepted,
            (Status::Accepted, None) => Status::Known,
            (status, None) => status,
        };
    }

    /// What a line of a list says after the title.
    pub fn aside(&self) -> Option<String> {
        let rate = self.reproduced.filter(|_| self.status == Status::Flaky);
        match (&self.remark, &self.accepted, self.status) {
            (_, Some(reason), Status::Accepted) => Some(reason.clone()),
            (Some(remark), Some(_), _) => Some(format!("{remark}; it is still in the baseline")),
            (Some(remark), ..) => Some(remark.clone()),
            _ => rate.map(|rate| format!("failed {} of {}", rate.times, counted(rate.of, "time"))),
        }
    }

    /// Such as "the SDK, mcp 1.30.0". Nothing unless the fault is the SDK's.
    pub fn faulty_sdk(&self) -> Option<String> {
        (self.origin == Origin::Sdk).then(|| match &self.sdk {
            Some(sdk) => format!("the SDK, {sdk}"),
            None => "the SDK".into(),
        })
    }

    /// Empty for one that a report lists as absent.
    pub fn check(&self) -> &str {
        self.check.as_deref().unwrap_or_default()
    }

    /// A file may name a rule that the registry does not have.
    pub fn entry(&self) -> Option<&'static Rule> {
        rules::all().find(|rule| rule.id == self.check())
    }

    /// The number and the text of the line at its location.
    pub fn source_line(&self) -> Option<(usize, &str)> {
        let number = self.location.as_ref()?.line;
        let lines = self.source.iter().map(|one| (one.line, one.text.trim()));
        let mut lines = lines.filter(|(line, _)| *line >= number).peekable();
        let own = *lines.peek()?;
        // A decorator says less than the function under it.
        let is_function =
            |(_, text): &(usize, &str)| text.starts_with("def ") || text.starts_with("async def ");
        Some(
            lines
                .find(is_function)
                .filter(|_| own.1.starts_with('@'))
                .unwrap_or(own),
        )
    }

    pub fn evidence_text(&self) -> String {
        self.evidence.iter().map(Evidence::to_string).collect()
    }

    /// The evidence, less what the transcript and the frame show anyway.
    pub fn further_evidence(&self) -> String {
        let transcript = &self.transcript;
        let is_shown = |label: &Label, text: &str| match label {
            Label::Frame | Label::Stderr => !transcript.is_empty(),
            Label::Sent | Label::Got | Label::Ended => {
                transcript.iter().any(|said| said.text == text)
            }
            _ => false,
        };
        let further = |evidence: &Evidence| evidence.without(is_shown).to_string();
        self.evidence.iter().map(further).collect()
    }

    pub fn reproduction(&self) -> Option<String> {
        Some(match self.reproduced? {
            Reproduced { of: 0, .. } => {
                "NOT CONFIRMED, as the run ended first; the reproducer holds what led to it".into()
            }
            Reproduced { times: 0, of } => format!(
                "NOT REPRODUCED in {} on a fresh server; the reproducer holds the history that led to it",
                counted(of, "attempt")
            ),
            Reproduced { times, of } => {
                format!(
                    "reproduced {times} of {} on a fresh server, in {}{}",
                    counted(of, "time"),
                    self.revision?,
                    match self.partly_shrunk {
                        true => "; not fully shrunk, which a longer --shrink-time would mend",
                        false => "",
                    }
                )
            }
        })
    }

    /// All that a reader needs, for formats that have one field for it.
    pub fn details(&self) -> String {
        let labelled = [
            ("in", self.faulty_sdk()),
            ("at", self.place()),
            ("shown by", self.affected()),
            ("fix", Some(self.fix.into())),
            ("replay", self.replay.clone()),
            ("accepted", self.accepted.clone()),
        ];
        let rest = labelled
            .into_iter()
            .filter_map(|(label, text)| Some(format!("{label}: {}", text?)));
        let evidence = self.evidence_text();
        let lines = evidence.lines().map(String::from).chain(rest);
        lines
            .map(|line| crate::text::one_line(&line))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Gives each finding its status, and lists those of the corpus that are not among them.
pub(super) fn assess(findings: &mut [ReportedFinding], past: &[Past]) -> Vec<ReportedFinding> {
    for finding in findings.iter_mut() {
        let past = past.iter().find(|past| finding.has_id(&past.recorded.id));
        finding.status = Status::of_present(finding.reproduced, past);
    }
    let is_absent = |past: &&Past| {
        findings
            .iter()
            .all(|finding| !finding.has_id(&past.recorded.id))
    };
    past.iter()
        .filter(is_absent)
        .map(ReportedFinding::of_absent)
        .collect()
}

/// From the working folder, if it is in that.
fn place_of(line: &SourceLine, redactor: &Redactor) -> Place {
    let (file, here) = (
        Path::new(&line.file),
        std::env::current_dir().unwrap_or_default(),
    );
    Place {
        file: redactor.text(&file.strip_prefix(here).unwrap_or(file).to_string_lossy()),
        line: line.line,
    }
}

/// Lossy, since JSON can hold only text.
fn whole_path(path: &Path) -> PathBuf {
    let whole = path::absolute(path).unwrap_or_else(|_| path.into());
    whole.to_string_lossy().into_owned().into()
}
