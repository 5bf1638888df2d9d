//! Faults that one play cannot show: they take repeats, a control, or a look at the server from outside.
//!
//! A finding's rule says which experiment shows it, so confirming, shrinking and replaying need
//! nothing but the case.

pub mod growth;
pub mod orders;
mod slowdown;
mod writes;

use super::era::Era;
use super::lab::{Lab, Trial};
use crate::case::Case;
use crate::case::effects::Resource;
use crate::protocol::rules;
use crate::session::{Halt, Timing};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Experiment {
    Writes,
    Growth(Resource),
    Slowdown,
    Orders,
}

/// How sure an experiment has to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Rigour {
    /// Enough to suspect a fault, or to accept a step of shrinking.
    Quick,
    Full,
}

impl Experiment {
    pub fn showing(symptom: &str) -> Option<Self> {
        let (rule, cause) = symptom.split_once(' ').unwrap_or((symptom, ""));
        let resource = Resource::ALL.into_iter().find(|one| one.name() == cause);
        let all = [
            (&rules::TOOL_ANNOTATIONS_ARE_HINTS, Some(Self::Writes)),
            (&rules::GROWTH_BOUNDED, resource.map(Self::Growth)),
            (&rules::TIME_IN_PROPORTION, Some(Self::Slowdown)),
            (&rules::CALLS_SERIALIZE, Some(Self::Orders)),
        ];
        all.into_iter().find(|(known, _)| known.id == rule)?.1
    }

    /// Runs on fresh servers. The trial is of the play that shows the most.
    pub fn run(
        self,
        lab: &mut Lab,
        era: &Era,
        case: &Case,
        timing: Timing,
        rigour: Rigour,
    ) -> Result<Trial, Halt> {
        lab.driver.reset();
        let timing = Timing {
            linger: None,
            ..timing
        };
        let trial = match self {
            Self::Writes => writes::audit(lab, era, case, timing, rigour),
            Self::Growth(resource) => growth::measure(lab, era, case, resource, rigour),
            Self::Slowdown => slowdown::measure(lab, era, case, rigour),
            Self::Orders => orders::compare(lab, era, case, timing, rigour),
        }?;
        lab.remember(&trial);
        Ok(trial)
    }
}
