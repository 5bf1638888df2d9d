//! A case, played and judged.

use crate::case::property::PropertyOutcome;
use crate::case::transcript::Transcript;
use crate::exec::Execution;
use crate::finding::{Symptom, Violation};
use crate::oracle::Judgement;
use crate::protocol::rules::{self, Kind};

pub struct Trial {
    pub execution: Execution,
    pub judgement: Judgement,
}

impl Trial {
    pub fn transcript(&self) -> &Transcript {
        &self.execution.transcript
    }

    /// The fault with this symptom.
    pub fn shows(&self, symptom: &Symptom) -> Option<&Violation> {
        self.judgement
            .faults()
            .find(|fault| fault.symptom() == symptom)
    }

    /// A crash or a hang.
    pub fn fatal_violation(&self) -> Option<&Violation> {
        self.judgement.faults().find(|fault| fault.is_fatal())
    }

    pub fn has_leak(&self) -> bool {
        self.judgement
            .faults()
            .any(|fault| fault.kind == Kind::Leak)
    }

    pub fn has_leaked_secret(&self) -> bool {
        let mut faults = self.judgement.faults();
        faults.any(|fault| *fault.rule == rules::SECRET_LEAKED)
    }

    /// Whether every step succeeded.
    pub fn has_succeeded(&self) -> bool {
        let transcript = self.transcript();
        let mut steps = transcript
            .exchanges
            .iter()
            .filter(|sent| sent.step().is_some() && sent.sequel_of.is_none());
        steps.all(|sent| transcript.has_worked(sent))
    }

    /// That of the case's last property.
    pub fn outcome(&self) -> Option<&PropertyOutcome> {
        self.judgement.properties.last().map(|(_, outcome)| outcome)
    }

    /// Whether the process was running before the case, and still is.
    pub fn has_kept_its_process(&self) -> bool {
        self.execution.process.is_alive && self.transcript().starts == 0
    }
}
