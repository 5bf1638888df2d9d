//! What fails a test: a finding above low that is not tolerated, or a broken property.

use std::sync::Arc;

use super::Call;
use crate::campaign::Amendment;
use crate::case::transcript::Transcript;
use crate::oracle::{Oracle, Sign};
use crate::panics;
use crate::protocol::revision::Span;
use crate::protocol::rules::{Kind, Level, Rule, Severity};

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
};

/// Leaves in a judgement only what fails a test, so that nothing else is shrunk or saved.
pub fn amendment(properties: Vec<Property>, tolerated: Vec<String>) -> Amendment {
    Arc::new(move |oracle, transcript, judgement| {
        judgement.signs.retain(|sign| {
            sign.severity > Some(Severity::Low) && tolerated.iter().all(|id| id != sign.rule.id)
        });
        let breaches = (properties.iter().zip(1..))
            .filter_map(|(property, number)| breach(property, number, oracle, transcript));
        judgement.signs.extend(breaches);
    })
}

fn breach(
    property: &Property,
    number: usize,
    oracle: &Oracle,
    transcript: &Transcript,
) -> Option<Sign> {
    Call::all_in(transcript, oracle).find_map(|(call, exchange, reply)| {
        let complaint = panics::quietly(|| property(&call)).err()?;
        Some(Sign {
            rule: &PROPERTY_HOLDS,
            kind: PROPERTY_HOLDS.kind,
            severity: PROPERTY_HOLDS.severity(transcript.revision),
            symptom: format!("{} {number} {}", PROPERTY_HOLDS.id, call.tool()),
            subject: None,
            title: format!("A property does not hold for tool {}", call.tool()),
            evidence: format!(
                "sent: {}\ngot: {}\nproperty: {complaint}",
                exchange.quote(),
                reply.quote()
            ),
            step: exchange.step(),
            needs_proof: false,
        })
    })
}
