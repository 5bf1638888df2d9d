//! One sighting of a broken rule.

use super::evidence::Evidence;
use super::origin::{Origin, SourceLine};
use super::signature::{Anchor, Cause, Signature, Symptom};
use crate::protocol::rules::{Kind, Rule, Severity, Trait};
use crate::secrets::Redactor;

/// A fault as one execution showed it, or a note.
#[derive(Clone, Debug)]
pub struct Violation {
    pub rule: &'static Rule,
    pub kind: Kind,
    /// None for a note.
    pub severity: Option<Severity>,
    pub signature: Signature,
    pub anchor: Option<Anchor>,
    /// What earlier releases called it. Reproducers and baselines may have these.
    pub former_symptoms: Vec<Symptom>,
    /// The tool that was called and, where one is to blame, its argument.
    pub tool: Option<String>,
    pub argument: Option<String>,
    pub title: String,
    pub evidence: Evidence,
    pub origin: Origin,
    pub location: Option<SourceLine>,
    /// The step that it followed.
    pub step: Option<usize>,
    /// Late replies to earlier cases could also explain it, so it counts only if it reproduces.
    pub needs_proof: bool,
}

impl Violation {
    pub fn symptom(&self) -> &Symptom {
        &self.signature.symptom
    }

    /// Whether the two cannot be told apart before triage.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.signature, self.severity) == (&other.signature, other.severity)
    }

    /// Whether the server was of no more use afterwards.
    pub fn is_fatal(&self) -> bool {
        self.rule.is(Trait::Fatal)
    }

    /// Whether it counts also behind an API's answer that we made up.
    pub fn holds_on_any_answer(&self) -> bool {
        matches!(self.kind, Kind::Escape | Kind::Leak) || self.rule.is(Trait::TrueOnAnyAnswer)
    }

    /// Whether it is an exception that a probe would tell of too, and better.
    pub fn is_reported_exception(&self) -> bool {
        matches!(self.symptom().cause, Cause::Reported(_))
    }

    /// For output. Nothing is judged or compared in this form.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let subject = self.signature.subject.as_deref();
        Self {
            signature: Signature {
                symptom: self.symptom().masked(redactor),
                subject: subject.map(|subject| redactor.text(subject)),
            },
            anchor: None,
            former_symptoms: Vec::new(),
            tool: self.tool.as_deref().map(|tool| redactor.text(tool)),
            argument: self.argument.as_deref().map(|name| redactor.text(name)),
            title: redactor.text(&self.title),
            evidence: self.evidence.masked(redactor),
            location: self.location.as_ref().map(|line| line.masked(redactor)),
            ..*self
        }
    }
}
