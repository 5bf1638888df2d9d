//! Judging: the oracles on one execution, and the experiments that take several.
//!
//! A symptom says which check shows it, so confirming, shrinking and replaying need nothing but the case.

mod era;
pub mod growth;
mod long_wait;
pub mod orders;
mod probed;
mod runner;
mod slow_call;
mod slowdown;
mod trial;
mod working_call;
mod writes;

pub use era::{Era, MANY_TOOLS};
pub use long_wait::long_wait;
pub use runner::{Check, OnePlay, Rigour, Runner};
pub use slow_call::SlowCall;
pub use trial::Trial;
pub use working_call::WorkingCall;

use crate::finding::{Cause, Symptom};
use crate::oracle::{probed_exceptions, programs};
use crate::protocol::rules::{self, Rule, Trait};
use crate::settings::Settings;

/// Whether the check for `rule` decides on `other`. A silent API may show retries, where a timeout was in doubt.
pub fn is_verdict_on(rule: &'static Rule, other: &'static Rule) -> bool {
    rule == other || (rule.is(Trait::LongWait) && other.is(Trait::LongWait))
}

/// The check that shows `symptom`.
pub fn showing(symptom: &Symptom, settings: &Settings) -> Box<dyn Check> {
    match &symptom.cause {
        Cause::Growth(resource) => Box::new(growth::Growth::of(*resource)),
        _ if symptom.is_of(&rules::TIME_IN_PROPORTION) => Box::new(slowdown::Slowdown),
        _ if rules::all().any(|rule| rule.is(Trait::LongWait) && symptom.is_of(rule)) => {
            Box::new(long_wait::LongWait)
        }
        _ if rules::all().any(|rule| rule.is(Trait::OnceInProcess) && symptom.is_of(rule)) => {
            Box::new(runner::OnlyPlay)
        }
        _ if symptom.is_of(&rules::CALLS_SERIALIZE) => Box::new(orders::Orders::default()),
        _ if symptom.is_of(&rules::TOOL_ANNOTATIONS_ARE_HINTS) => {
            let tops = settings.target.folders().unwrap_or_default().tops();
            Box::new(writes::Writes { tops })
        }
        _ if probed_exceptions::is_shown_by_probe(symptom)
            || programs::is_shown_by_probe(symptom) =>
        {
            Box::new(probed::ProbedPlay)
        }
        _ => Box::new(OnePlay),
    }
}
