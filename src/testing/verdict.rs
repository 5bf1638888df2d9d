//! What fails a test: a finding above low that is not tolerated, or a broken property.

use std::sync::Arc;

use super::Call;
use crate::case::transcript::{Exchange, Phase, Transcript};
use crate::finding::Origin;
use crate::finding::Violation;
use crate::finding::{Cause, Evidence, Label, Signature, Symptom};
use crate::oracle::Oracle;
use crate::panics;
use crate::protocol::revision::Span;
use crate::protocol::rules::{Kind, Level, Rule, Severity};
use crate::settings::Amendment;

pub type Property = Arc<dyn Fn(&Call) + Send + Sync>;

/// Not in the registry, since the command line can never check it.
static PROPERTY_HOLDS: Rule = Rule {
    id: "property-holds",
    level: Level::Harm(Severity::Medium),
    kind: Kind::Contract,
    span: Span::ALL,
    summary: "The test's own property holds for every call.",
    impact: "The server does what its maintainer says it never does.",
    fix: "Correct the tool, or the property.",
    traits: &[],
    effect: None,
};

/// Leaves in a judgement only what fails a test, so that nothing else is shrunk or saved.
pub fn amendment(
    properties: Vec<Property>,
    tolerated: Vec<String>,
    is_in_memory: bool,
) -> Amendment {
    Arc::new(move |oracle, transcript, judgement| {
        let is_excused = is_in_memory && declined_to_open(transcript);
        judgement.violations.retain(|violation| {
            violation.severity > Some(Severity::Low)
                && tolerated.iter().all(|id| id != violation.rule.id)
                && !(is_excused && violation.kind == Kind::Crash)
        });
        let breaches = (properties.iter().zip(1..))
            .filter_map(|(property, number)| breach(property, number, oracle, transcript));
        judgement.violations.extend(breaches);
    })
}

/// Whether the server calmly hung up on a response that came while no session was established, as
/// `rmcp` does. Only its `main`, which does not run in memory, decides whether that ends the process.
fn declined_to_open(transcript: &Transcript) -> bool {
    let is_early_response = |sent: &Exchange| {
        (sent.phase != Phase::Ready || transcript.revision.is_stateless())
            && (sent.message.get("result").or(sent.message.get("error"))).is_some()
    };
    transcript.stderr.is_empty() && transcript.exchanges.iter().any(is_early_response)
}

fn breach(
    property: &Property,
    number: usize,
    oracle: &Oracle,
    transcript: &Transcript,
) -> Option<Violation> {
    Call::all_in(transcript, oracle).find_map(|(call, exchange, reply)| {
        let complaint = panics::quietly(|| property(&call)).err()?;
        Some(Violation {
            anchor: None,
            former_symptoms: Vec::new(),
            tool: None,
            argument: None,
            rule: &PROPERTY_HOLDS,
            kind: PROPERTY_HOLDS.kind,
            severity: PROPERTY_HOLDS.severity(transcript.revision),
            signature: Signature {
                symptom: Symptom::new(
                    &PROPERTY_HOLDS,
                    Cause::Named(format!("{number} {}", call.tool())),
                ),
                subject: None,
            },
            title: format!("A property does not hold for tool {}", call.tool()),
            evidence: Evidence::default()
                .with(Label::Sent, exchange.quote())
                .with(Label::Got, reply.quote())
                .with("property", complaint),
            origin: Origin::Own,
            location: None,
            step: exchange.step(),
            needs_proof: false,
        })
    })
}
