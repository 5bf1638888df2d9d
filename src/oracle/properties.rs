//! The properties that a case states: the user's own, and those that were inferred.

use globset::GlobMatcher;

use super::review::{Breach, Review};
use super::{Judgement, Oracle};
use crate::case::Case;
use crate::case::property::{Expectation, Proof, PropertyOutcome};
use crate::case::transcript::Transcript;
use crate::finding::Origin;
use crate::protocol::rules::{Kind, Trait};

/// The ids of inferred properties, each with the tools that it is switched off for.
#[derive(Clone, Default)]
pub struct SkippedProperties(pub Vec<(String, GlobMatcher)>);

impl SkippedProperties {
    pub fn has(&self, expectation: &Expectation) -> bool {
        let tool = expectation.inferred.as_ref().map(|it| &it.tool);
        (self.0.iter()).any(|(rule, tools)| {
            *rule == expectation.property && tool.is_some_and(|tool| tools.is_match(tool))
        })
    }
}

pub fn judge(
    oracle: &Oracle,
    (case, transcript): (&Case, &Transcript),
    skipped: &SkippedProperties,
) -> Judgement {
    let (mut review, mut outcomes) = (Review::new(oracle, transcript), Vec::new());
    for (index, expectation) in case.expectations().filter(|it| !skipped.has(it.1)) {
        let Some(rule) = expectation.rule() else {
            continue;
        };
        let outcome = expectation.outcome(&case.steps[..index], transcript);
        let proof = expectation.inferred.as_ref().map(|it| it.proof);
        match &outcome {
            PropertyOutcome::Held => review.pass(rule),
            PropertyOutcome::Broken { expected, got } if proof != Some(Proof::None) => {
                let breach = breach_of(expectation, index, transcript);
                let breach = match &expectation.inferred {
                    Some(it) if rule.kind == Kind::Breaking => (breach.cause(&it.title))
                        .line("the base", expected)
                        .line("but now", got),
                    _ => breach.line("expected", expected).line("but got", got),
                };
                let breach = breach
                    .origin(Origin::Own)
                    .low_if(proof == Some(Proof::Suspicion))
                    .note_if(proof == Some(Proof::Hint));
                match rule.is(Trait::Inferred) {
                    true => review.fail(rule, breach.needing_proof()),
                    false => review.fail(rule, breach),
                }
            }
            _ => {}
        }
        outcomes.push((index, outcome));
    }
    Judgement {
        properties: outcomes,
        ..review.close()
    }
}

fn breach_of(expectation: &Expectation, index: usize, transcript: &Transcript) -> Breach {
    let steps = index - expectation.steps.len()..index;
    let all = transcript
        .exchanges
        .iter()
        .filter(|sent| sent.sequel_of.is_none());
    let mut own = all.filter(|sent| sent.step().is_some_and(|at| steps.contains(&at)));
    match &expectation.inferred {
        Some(it) => Breach::new(&it.title)
            .cause(&it.tool)
            .argument(it.argument.as_deref())
            .sent(own.rfind(|sent| sent.tool().unwrap_or(sent.method()) == it.tool)),
        None => Breach::new(format!(
            "The property \"{}\" does not hold",
            expectation.property
        ))
        .cause(&expectation.property)
        .sent(own.next_back()),
    }
}
