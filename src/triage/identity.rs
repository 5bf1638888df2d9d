//! The one answer to "is this the same bug?"

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::case::Step;
use crate::check::Era;
use crate::corpus::Recorded;
use crate::finding::{Anchor, Cause, Finding, SharedCause, Symptom, Violation};
use crate::secrets::Redactor;

pub fn is_same_bug(one: &Finding, other: &Finding) -> bool {
    let (this, that) = (&one.violation, &other.violation);
    // One that never reproduced has no smallest case, so its signature is all there is to go by.
    let is_vague = !one.has_reproduced() || !other.has_reproduced();
    // One call can leave a server silent in several ways, by what else it is doing.
    let is_same_call = [this, that]
        .iter()
        .all(|seen| seen.is_fatal() && seen.signature.subject.is_some())
        && this.kind == that.kind
        && one
            .case
            .last_call()
            .is_some_and(|call| Some(call) == other.case.last_call());
    let shares_an_id = |a: &Finding, b: &Finding| a.id == b.id || a.other_ids.contains(&b.id);
    // Earlier releases gave one id to several lines of a bundle.
    let has_own_site =
        |it: &Finding| it.violation.symptom().site().is_some() && it.shared_cause.is_none();
    let are_two_lines =
        has_own_site(one) && has_own_site(other) && this.symptom() != that.symptom();
    shares_an_id(one, other)
        || shares_an_id(other, one)
        || !(are_two_lines || one.other_ids.is_disjoint(&other.other_ids))
        || if is_vague {
            this.signature == that.signature
        } else {
            is_same_call
        }
}

/// Gives `finding` its id, and those that a baseline may know it by.
pub fn name(finding: &mut Finding, era: &Era, redactor: &Redactor) {
    let (violation, of_signature) = (&finding.violation, id_of(finding, era, redactor));
    let mut others: BTreeSet<_> = former_ids_of(finding, era, redactor).collect();
    let first = first_release_id(finding, violation.symptom(), era, redactor);
    finding.former_id = Some(first).filter(|former| *former != of_signature);
    finding.id = match &finding.shared_cause {
        Some(cause) => {
            others.insert(of_signature);
            id_of_cause(violation, cause, era)
        }
        None => of_signature,
    };
    others.remove(&finding.id);
    finding.other_ids = others;
}

/// As [`name`], for a finding that keeps the id which its reproducer has.
pub fn name_as_recorded(
    finding: &mut Finding,
    recorded: &Recorded,
    era: &Era,
    redactor: &Redactor,
) {
    name(finding, era, redactor);
    let first = first_release_id(finding, &recorded.symptom, era, redactor);
    finding.former_id = Some(first).filter(|former| *former != recorded.id);
    let new = std::mem::replace(&mut finding.id, recorded.id.clone());
    finding.other_ids.insert(new);
    finding.other_ids.remove(&recorded.id);
}

fn id_of_cause(violation: &Violation, cause: &SharedCause, era: &Era) -> String {
    let cause = match cause {
        SharedCause::Line(site) => {
            let file = Path::new(&site.file).file_name().unwrap_or_default();
            let line = era.oracle.sources.fingerprint(&site.file, site.line);
            let line = line.unwrap_or_else(|| site.text.clone());
            format!("at {}: {line}", file.display())
        }
        SharedCause::Requests => "requests".into(),
        SharedCause::NoFolder => "no folder".into(),
        SharedCause::UncheckedArguments => "unchecked arguments".into(),
    };
    hashed(violation, &format!("{} {cause}", violation.rule.id))
}

fn former_ids_of(
    finding: &Finding,
    era: &Era,
    redactor: &Redactor,
) -> impl Iterator<Item = String> {
    let all = finding.violation.former_symptoms.iter();
    all.map(move |symptom| digest(finding, &symptom.masked(redactor), era))
}

/// The ids that earlier releases gave a sighting which is no crash or hang, whatever its case.
pub fn former_ids_of_sighting(seen: &Violation) -> impl Iterator<Item = String> {
    let subject = seen.signature.subject.as_deref().unwrap_or_default();
    let all = seen.former_symptoms.iter().filter(|_| !seen.is_fatal());
    all.map(move |symptom| hashed(seen, &format!("{symptom}\n{subject}")))
}

/// Stable across runs and edits: made of the signature and, where that is not enough, of what sets the fault off.
/// It is written to files, so no secret goes into it.
fn id_of(finding: &Finding, era: &Era, redactor: &Redactor) -> String {
    let mut symptom = finding.violation.symptom().clone();
    if let Some(anchor) = &finding.violation.anchor {
        symptom.cause = anchor.in_place_of(symptom.cause, &era.oracle.sources);
    }
    digest(finding, &symptom.masked(redactor), era)
}

/// What the first release made of `symptom`, with its line and with every setting masked.
fn first_release_id(
    finding: &Finding,
    symptom: &Symptom,
    era: &Era,
    redactor: &Redactor,
) -> String {
    let mut symptom = symptom.clone();
    if let Cause::Named(_) | Cause::At(_) = symptom.cause {
        symptom.cause = Cause::Named(redactor.as_released(&symptom.cause.text()));
    }
    digest(finding, &symptom, era)
}

/// Two lines of one run that nothing but their numbers tells apart are still two bugs.
pub fn keep_apart(finding: &mut Finding, known: &[Finding]) {
    let line_of = |one: &Finding| match &one.violation.anchor {
        Some(Anchor::Line { site, .. }) => Some(site.line),
        _ => None,
    };
    let clashes = |other: &Finding| {
        other.id == finding.id
            && line_of(other)
                .zip(line_of(finding))
                .is_some_and(|(one, other)| one != other)
    };
    if finding.shared_cause.is_none()
        && known.iter().any(clashes)
        && let Some(former) = finding.former_id.take()
    {
        finding.id = former;
    }
}

fn digest(finding: &Finding, symptom: &Symptom, era: &Era) -> String {
    let violation = &finding.violation;
    let subject = &violation.signature.subject;
    let mut identity = format!("{symptom}\n{}", subject.as_deref().unwrap_or_default());
    let call = violation
        .step
        .and_then(|step| finding.case.steps.get(step))
        .and_then(Step::tool_call);
    if let Some((tool, arguments)) =
        call.filter(|_| subject.is_some() && violation.is_fatal() && finding.has_reproduced())
    {
        let simplest = era
            .generator(tool)
            .map(|generator| generator.simplest())
            .unwrap_or_default();
        let arguments = arguments.as_object().into_iter().flatten();
        let mut telling: Vec<_> = arguments
            .filter(|(name, value)| simplest[name] != **value)
            .collect();
        telling.sort_by_key(|(name, _)| *name);
        identity.extend(telling.into_iter().map(|(name, _)| format!("\n{name}")));
    }
    hashed(violation, &identity)
}

fn hashed(violation: &Violation, identity: &str) -> String {
    format!(
        "{}-{}",
        violation.kind,
        hex::encode(&Sha256::digest(identity)[..4])
    )
}
